/* What holds for tagged and active messages alike: each comes once, whole and to the right worker,
 * unless its send was called off. */
#include "sim/model.h"

#include <inttypes.h>

struct message *message_open(struct operation *operation, size_t size)
{
    struct message *message = zeroed(sizeof *message);
    message->number = operation->number;
    message->from = operation->side;
    message->content = noise();
    message->size = size;
    message->sending = true;
    pl_list_append(&world.messages, &message->node);
    operation->message = message;
    message_review(message);
    return message;
}

struct message *message_numbered(uint64_t number)
{
    for (struct list *node = world.messages.previous; node != &world.messages;
         node = node->previous)
        if (message_at(node)->number == number)
            return message_at(node);
    fail_seed("message %" PRIu64 " comes, and was never sent", number);
}

void message_review(struct message *message)
{
    world.busy -= message->owed;
    message->owed = !message->taken && !message->withdrawn && !message->optional &&
                    message->from->bond->fate == SOUND;
    world.busy += message->owed;
}

void message_sent(struct operation *operation, plait_status status)
{
    struct message *message = operation->message;
    operation_expect_success(operation, status);
    REQUIRE(status != PLAIT_OK || !message->withdrawn,
            "send %" PRIu64 " succeeds after it was canceled", message->number);
    message->sending = false;
    message->optional &= status != PLAIT_OK || message->signal;
    /* The peer may have agreed to a cancel, and the answer been lost with it. */
    message->optional |= status != PLAIT_OK && operation->canceled;
    message->withdrawn |= status == PLAIT_ERR_CANCELED && operation->canceled &&
                          !operation->aborted && !operation->actor->leaving;
    REQUIRE(!message->withdrawn || !message->taken, "message %" PRIu64 " came, and is canceled",
            message->number);
    message_review(message);
}

void message_take(struct message *message, const struct actor *actor, plait_id source)
{
    const struct side *to = message->from->other;
    uint64_t number = message->number;
    TRACE("%c: takes message %" PRIu64, actor->process.name, number);
    REQUIRE(to->actor == actor, "%c gets message %" PRIu64 ", which was sent to %c",
            actor->process.name, number, to->actor->process.name);
    REQUIRE(!message->taken, "message %" PRIu64 " comes twice", number);
    REQUIRE(!message->withdrawn, "message %" PRIu64 " comes after it was canceled", number);
    REQUIRE(source == to->peer, "message %" PRIu64 " names the wrong source", number);
    message->taken = true;
    world.progressed = kernel.now;
    message_review(message);
}

void message_received(const struct operation *operation, const struct message *message,
                      plait_status status)
{
    const struct memory *memory = &operation->memory;
    const struct bond *bond = message->from->bond;
    if (status == (message->size > memory->size ? PLAIT_ERR_TRUNCATED : PLAIT_OK)) {
        REQUIRE(memory_starts_with(memory, message->content, pl_min(memory->size, message->size)),
                "message %" PRIu64 " of %zu bytes is damaged", message->number, message->size);
        return;
    }
    REQUIRE(operation->actor->leaving || (status == PLAIT_ERR_PEER_CLOSED && message->optional) ||
                (bond->fate != SOUND &&
                 (is_peer_failure(status) || (status == PLAIT_ERR_CANCELED && bond->by_call))),
            "%s %" PRIu64 " of message %" PRIu64 " ends with \"%s\": %s", operation->name,
            operation->number, message->number, plait_status_text(status),
            plait_request_error(&operation->request));
}

bool message_precedes(const struct message *earlier, const struct message *later)
{
    const struct side *to = earlier->from->other;
    bool same_link = earlier->from == later->from ||
                     (to->actor == later->from->other->actor &&
                      to->peer == later->from->other->peer && to->bond->fate == SOUND);
    return same_link && earlier->number < later->number && earlier->active == later->active &&
           !earlier->signal && !later->signal;
}
