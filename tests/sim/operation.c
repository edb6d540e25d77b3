/* Operations: each ends exactly once, and with an error only where the model has a reason. */
#include "sim/model.h"

#include <inttypes.h>
#include <stdlib.h>

size_t draw_size(void)
{
    if (one_in(world.largest > 256 * KIB ? 6 : 16))
        return world.largest - below(world.largest / 2);
    return spread(1, one_in(4) ? world.largest : pl_min(world.largest, 4 * KIB)) - 1;
}

static void end(struct operation *operation, plait_status status)
{
    TRACE("%c: %s %" PRIu64 " ends: %s %s", operation->actor->process.name, operation->name,
          operation->number, plait_status_text(status), plait_request_error(&operation->request));
    REQUIRE(status >= 0 || plait_request_error(&operation->request)[0], "an error has no sentence");
    if (operation->side)
        bond_hear_error(operation->side, plait_request_error(&operation->request));
    seed_note(operation->number + (uint64_t)status);
    pl_list_remove(&operation->node);
    world.busy -= !operation->waits;
    world.progressed = kernel.now;
    world.totals.operations++;
    if (operation->ended)
        operation->ended(operation, status);
    else
        operation_expect_success(operation, status);
    memory_close(&operation->memory);
    free(operation->expected);
    free(operation->header);
    free(operation);
}

static void called_back(plait_request *request, plait_status status)
{
    struct operation *operation = request->user_data;
    REQUIRE(pl_list_linked(&operation->node), "a callback runs inside the call that started it");
    end(operation, status);
}

struct operation *operation_open(struct actor *actor, struct side *side, const char *name,
                                 void (*ended)(struct operation *, plait_status))
{
    struct operation *operation = zeroed(sizeof *operation);
    plait_request_init(&operation->request, called_back, operation);
    pl_list_init(&operation->node);
    operation->number = ++world.count;
    operation->name = name;
    operation->actor = actor;
    operation->side = side;
    operation->ended = ended;
    return operation;
}

void operation_started(struct operation *operation, plait_status status)
{
    TRACE("%c: %s %" PRIu64 " of %zu bytes, on bond %d, for message %" PRIu64,
          operation->actor->process.name, operation->name, operation->number,
          operation->memory.size, operation->side ? (int)operation->side->bond->index : -1,
          operation->message ? operation->message->number : 0);
    pl_list_append(&world.operations, &operation->node);
    world.busy += !operation->waits;
    if (status != PLAIT_PENDING)
        end(operation, status);
}

bool is_peer_failure(plait_status status)
{
    return status == PLAIT_ERR_PEER_LOST || status == PLAIT_ERR_PEER_CLOSED ||
           status == PLAIT_ERR_UNREACHABLE || status == PLAIT_ERR_REJECTED;
}

void operation_expect_success(const struct operation *operation, plait_status status)
{
    bool may_fail = operation->side && operation->side->bond->fate != SOUND;
    REQUIRE(status == PLAIT_OK || operation->actor->leaving ||
                (status == PLAIT_ERR_CANCELED && (operation->aborted || operation->canceled)) ||
                (may_fail && is_peer_failure(status)),
            "%c's %s %" PRIu64 " ends with \"%s\": %s", operation->actor->process.name,
            operation->name, operation->number, plait_status_text(status),
            plait_request_error(&operation->request));
}

static void cancel(struct operation *operation)
{
    plait_status status = plait_cancel(operation->actor->worker, &operation->request);
    TRACE("%c: cancels %" PRIu64 ": %s", operation->actor->process.name, operation->number,
          plait_status_text(status));
    operation->canceled |= status >= 0;
    if (status == PLAIT_OK && !operation->waits)
        operation->message->withdrawn = true;
}

void operations_cancel_one(struct actor *actor)
{
    struct operation *chosen = NULL;
    size_t seen = 0;
    LIST_EACH (node, &world.operations) {
        struct operation *operation = operation_at(node);
        const struct message *message = operation->message;
        bool is_send = message && operation->side == message->from && !message->signal;
        if (operation->actor == actor && (is_send || (message && operation->waits)) &&
            one_in(++seen))
            chosen = operation;
    }
    if (chosen)
        cancel(chosen);
}

void operations_cancel_waiting(void *actor)
{
    LIST_EACH (node, &world.operations)
        if (operation_at(node)->actor == actor && operation_at(node)->waits)
            cancel(operation_at(node));
}

void operations_print(void)
{
    LIST_EACH (node, &world.operations)
        TRACE("pending: %c's %s %" PRIu64, operation_at(node)->actor->process.name,
              operation_at(node)->name, operation_at(node)->number);
    LIST_EACH (node, &world.messages)
        if (message_at(node)->owed)
            TRACE("owed: message %" PRIu64, message_at(node)->number);
}
