/* Flushes: when one ends, all that its endpoint started before has ended, messages are with the
 * peer's worker, and accesses are applied. */
#include "sim/model.h"

#include <inttypes.h>

static void check_ended(const struct side *side, uint64_t number)
{
    LIST_EACH (node, &world.operations) {
        const struct operation *operation = operation_at(node);
        REQUIRE(operation->side != side || operation->waits ||
                    (operation->message && operation->message->is_reply) ||
                    operation->memory.data == NULL || operation->number < side->opened ||
                    operation->number > number,
                "flush %" PRIu64 " ends before %s %" PRIu64, number, operation->name,
                operation->number);
    }
}

static void check_taken_in(const struct side *side, uint64_t number)
{
    LIST_EACH (node, &world.messages) {
        const struct message *message = message_at(node);
        if (message->from != side || message->number < side->opened || message->number > number ||
            message->taken || message->withdrawn || message->optional || message->is_reply)
            continue;
        REQUIRE(!message->active && (tag_may_be_matched(message) || tag_is_held(message)),
                "flush %" PRIu64 " ends before the peer has message %" PRIu64, number,
                message->number);
    }
}

static void check_flushed(struct side *side, uint64_t number)
{
    if (side->opened == 0 || side->opened > number || side->other->actor->leaving)
        return;
    check_ended(side, number);
    check_taken_in(side, number);
    access_flushed(side, number);
}

static void endpoint_flushed(struct operation *operation, plait_status status)
{
    operation_expect_success(operation, status);
    if (status == PLAIT_OK)
        check_flushed(operation->side, operation->number);
}

static void start(struct side *side, void (*ended)(struct operation *, plait_status))
{
    struct operation *operation = operation_open(side->actor, side, "flush", ended);
    operation_started(operation, plait_endpoint_flush(side->endpoint, &operation->request));
}

void flush_endpoint(struct side *side)
{
    start(side, endpoint_flushed);
}

static void flushed_before_end(struct operation *operation, plait_status status)
{
    endpoint_flushed(operation, status);
    chore_soon(operation->actor, stream_end, operation->side);
}

void flush_then_end_stream(struct side *side)
{
    start(side, flushed_before_end);
}

/* It covers the endpoints that were open at its start, and still are. */
static void worker_flushed(struct operation *operation, plait_status status)
{
    bool may_fail = false;
    for (size_t i = 0; i < 2 * world.bond_count; i++) {
        struct side *side = &world.bonds[i / 2].sides[i % 2];
        if (side->actor != operation->actor)
            continue;
        may_fail |= side->bond->fate != SOUND || (side->bond->by_call && side->bond->winding);
        if (status == PLAIT_OK && side->endpoint)
            check_flushed(side, operation->number);
    }
    operation->aborted = operation->actor->last_abort > operation->number;
    if (!may_fail || !is_peer_failure(status))
        operation_expect_success(operation, status);
}

void flush_worker(struct side *side)
{
    struct operation *operation = operation_open(side->actor, NULL, "worker flush", worker_flushed);
    operation_started(operation, plait_worker_flush(side->actor->worker, &operation->request));
}
