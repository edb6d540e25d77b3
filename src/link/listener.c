/* A user's listening socket, and the calls that come in at it. */
#include "link/admission.h"
#include "link/call.h"
#include "link/greeting.h"
#include "transport/door.h"

#include <errno.h>

enum { UNSEEN_MAX = 1024 };

static void accepted(struct acceptor *acceptor, int fd)
{
    struct listener *listener = CONTAINER_OF(acceptor, struct listener, acceptor);
    struct lane *lane = NULL;
    if (pl_door_adopt(listener->links->transports[TRANSPORT_TCP], fd, &lane) != PLAIT_OK) {
        pl_log(&acceptor->site->log, LOG_WARN, "cannot take a call: %s", plait_last_error());
        return;
    }
    lane->listener = listener;
    pl_handshake_accepted(lane);
}

static plait_status fail_to_listen(const union socket_address *address, int error)
{
    char action[16 + PLAIT_SOCKET_TEXT_MAX];
    struct text text = pl_text(action, sizeof action);
    pl_text_add(&text, "listen at ");
    pl_text_add_socket(&text, &address->any);
    plait_status status = pl_fail_system(action, error);
    return error == EADDRINUSE      ? PLAIT_ERR_BUSY
           : error == EADDRNOTAVAIL ? PLAIT_ERR_INVALID
                                    : status;
}

plait_status pl_listener_open(struct listener *listener, struct links *links,
                              const struct place *place,
                              void (*called)(struct listener *, plait_call *))
{
    if (place->count == 0)
        return FAIL(PLAIT_ERR_INVALID, "the host '%s' cannot be found: %s", place->name,
                    place->failure);
    listener->links = links;
    listener->called = called;
    int result = -EADDRNOTAVAIL;
    for (size_t i = 0; i < place->count && (result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT);
         i++) {
        listener->address = place->addresses[i];
        result =
            pl_acceptor_open(&listener->acceptor, &links->site, SOCK_STREAM, &listener->address.any,
                             pl_socket_size(&listener->address), accepted);
    }
    if (result < 0)
        return fail_to_listen(&listener->address, -result);
    result = pl_sys_local_name(listener->acceptor.watch.fd, &listener->address.any,
                               sizeof listener->address);
    if (result < 0)
        pl_acceptor_close(&listener->acceptor);
    return result < 0 ? fail_to_listen(&listener->address, -result) : PLAIT_OK;
}

void pl_listener_close(struct listener *listener)
{
    pl_acceptor_close(&listener->acceptor);
    pl_strangers_close(listener->links, listener);
}

/* A client says nothing more until it is answered, so the lane holds nothing that would be lost. */
void pl_listener_hear(struct lane *lane, struct reader *reader)
{
    struct listener *listener = lane->listener;
    struct calling calling;
    const char *fault = pl_greeting_call(lane, reader, &calling);
    if (fault) {
        pl_greet_refuse(lane, REFUSAL_UNFIT, fault);
        return;
    }
    bool is_full = listener->unseen >= UNSEEN_MAX;
    plait_call *call = is_full ? NULL : calloc(1, sizeof *call + calling.data_size);
    if (!call) {
        pl_greet_refuse(lane, REFUSAL_LATER,
                        is_full ? "the server has 1,024 calls that its program has yet to see"
                                : "the peer has no memory left");
        return;
    }
    listener->unseen++;
    call->id = calling.call;
    call->data_size = calling.data_size;
    pl_copy(call->data, calling.data, calling.data_size);
    memcpy(call->address, calling.address.bytes, calling.address.size);
    pl_door_ends(lane, &call->local, &call->remote);
    call->fd = pl_door_release(lane);
    pl_link_close_lane(lane);
    listener->called(listener, call);
}

void pl_call_reject(plait_call *call, const char *reason)
{
    char greeting[REFUSAL_MAX];
    pl_door_dismiss(call->fd, greeting, pl_greeting_refusal(greeting, REFUSAL_REJECTED, reason));
    free(call);
}
