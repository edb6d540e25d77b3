/* Active messages. A header starts with the message's number. The handler checks the order, and
 * takes the payload at once, later or never; sometimes it replies. */
#include "sim/model.h"

#include <inttypes.h>
#include <string.h>

enum { AM_IDS = 3, NUMBER_SIZE = sizeof(uint64_t) };

static void send_on(struct side *side, plait_endpoint *endpoint, bool is_reply)
{
    struct operation *operation =
        operation_open(side->actor, side, is_reply ? "reply" : "active message", message_sent);
    struct message *message = message_open(operation, draw_size());
    message->is_reply = is_reply;
    message->active = true;
    message->tag = below(AM_IDS);
    message->header_size = spread(NUMBER_SIZE, one_in(8) ? PLAIT_AM_HEADER_MAX : 32);
    operation->header = uncleared(message->header_size);
    memcpy(operation->header, message->content, message->header_size);
    memcpy(operation->header, &message->number, NUMBER_SIZE);
    memory_open(&operation->memory, message->size, message->content);
    if (!is_reply)
        access_find_witness(message);
    operation_started(operation, plait_am_send(endpoint, (unsigned)message->tag, operation->header,
                                               message->header_size, operation->memory.buffer,
                                               &operation->request));
}

void am_send(struct side *side)
{
    send_on(side, side->endpoint, false);
}

static void fetched(struct operation *operation, plait_status status)
{
    message_received(operation, operation->message, status);
}

static void fetch(struct message *message, const plait_am *am)
{
    struct actor *actor = message->from->other->actor;
    struct operation *operation = operation_open(actor, NULL, "fetch", fetched);
    operation->message = message;
    memory_open(&operation->memory, one_in(16) ? below(message->size + 1) : message->size, NULL);
    operation_started(operation, plait_am_receive(actor->worker, am, operation->memory.buffer,
                                                  &operation->request));
}

static void fetch_kept(void *subject)
{
    struct message *message = subject;
    if (!one_in(8))
        fetch(message, message->kept);
    plait_am_release(message->from->other->actor->worker, message->kept);
}

static void check_order(const struct message *message)
{
    LIST_EACH (node, &world.messages) {
        const struct message *other = message_at(node);
        REQUIRE(!message_precedes(other, message) || other->taken || other->withdrawn ||
                    other->optional,
                "active message %" PRIu64 " overtakes %" PRIu64, message->number, other->number);
        REQUIRE(!message_precedes(message, other) || !other->taken,
                "active message %" PRIu64 " comes after %" PRIu64, message->number, other->number);
    }
}

static void check_content(const struct message *message, const plait_am *am)
{
    REQUIRE(message->active && am->id == message->tag && am->size == message->size &&
                am->header_size == message->header_size &&
                memcmp((const uint8_t *)am->header + NUMBER_SIZE, message->content + NUMBER_SIZE,
                       am->header_size - NUMBER_SIZE) == 0 &&
                (!am->data || memcmp(am->data, message->content, am->size) == 0),
            "active message %" PRIu64 " is damaged", message->number);
}

static void handle(plait_worker *worker, const plait_am *am, void *actor)
{
    uint64_t number;
    REQUIRE(am->header_size >= NUMBER_SIZE, "an active message has lost its header");
    memcpy(&number, am->header, NUMBER_SIZE);
    struct message *message = message_numbered(number);
    struct side *to = message->from->other;
    message_take(message, actor, am->source);
    check_content(message, am);
    check_order(message);
    access_check_witness(message);
    if (to->actor->leaving)
        return;
    if (one_in(3)) {
        REQUIRE(plait_am_keep(worker, am, &message->kept) == PLAIT_OK, "%s", plait_last_error());
        chore_soon(actor, fetch_kept, message);
    } else if (!am->data && !one_in(8)) {
        fetch(message, am);
    }
    plait_endpoint *endpoint;
    if (to->bond->winding || to->bond->fate != SOUND || !one_in(6))
        return;
    REQUIRE(plait_am_reply_endpoint(worker, am, &endpoint) == PLAIT_OK, "%s", plait_last_error());
    send_on(to, endpoint, true);
}

void ams_open(struct actor *actor)
{
    for (unsigned id = 0; id < AM_IDS; id++)
        REQUIRE(plait_am_set_handler(actor->worker, id, handle, actor) == PLAIT_OK, "%s",
                plait_last_error());
}
