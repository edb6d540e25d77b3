/* The budget of budget.h, at the receiver and at the sender. */
#include "protocol/budget.h"

/* So that one peer's flood does not make the others' short sends wait for their receives. */
enum { ALLOWANCE = 64 * 1024 };

bool pl_budget_exceed(struct link *link, size_t size)
{
    struct budget *budget = &pl_engine(link)->budget;
    struct connection *connection = link->connection;
    budget->exceeded = true;
    if (pl_link_failed(link))
        return true;
    bool told = connection->excess > ALLOWANCE;
    connection->excess = (uint32_t)pl_min(connection->excess + size, ALLOWANCE + 1);
    if (connection->excess <= ALLOWANCE)
        return true;
    if (budget->held + size > budget->hard) {
        pl_link_fail(
            link, PLAIT_ERR_NO_MEMORY,
            "was given up: this worker holds %zu bytes of messages that it has not taken, "
            "and %zu more would pass PLAIT_UNEXPECTED_LIMIT; receive sooner, have the peer "
            "keep fewer sends pending, or raise that",
            budget->held, size);
        return false;
    }
    if (!told) {
        pl_counters(pl_engine(link))->groups[COUNTERS_MATCHING].values[PEERS_HELD_BACK]++;
        pl_link_tell(link, FRAME_FULL, 1);
    }
    return true;
}

/* It may be called in the middle of anything, so it leaves the writing to a task. */
void pl_budget_relax(struct engine *engine)
{
    engine->budget.exceeded = false;
    pl_task_defer(&engine->links.site.loop, &engine->budget.relief);
}

static void tell_of_room(struct task *task)
{
    struct engine *engine = CONTAINER_OF(task, struct engine, budget.relief);
    if (engine->budget.exceeded)
        return;
    LIST_EACH (node, &engine->links.all) {
        struct link *link = CONTAINER_OF(node, struct link, node);
        if (!link->outlet)
            continue;
        if (link->connection->excess > ALLOWANCE && link->state < LINK_AGREED)
            pl_link_tell(link, FRAME_FULL, 0);
        link->connection->excess = 0;
    }
}

static enum reading full_frame(struct link *link, const struct frame *frame)
{
    link->connection->peer_is_full = frame->word != 0;
    link->inline_limit = 0;
    pl_link_schedule(link);
    return READ_ON;
}

/* A handler is promised its payload, so an active message takes that along, and then waits. */
bool pl_budget_hold_back(struct envelope *envelope, size_t size)
{
    if (size > 0 && (envelope->service == SERVICE_TAG || envelope->service == SERVICE_STREAM))
        envelope->protocol = SEND_RENDEZVOUS;
    else if (envelope->service == SERVICE_TAG || envelope->service == SERVICE_AM)
        envelope->synchronous = true;
    else
        return false;
    return true;
}

void pl_budget_open(struct engine *engine)
{
    struct budget *budget = &engine->budget;
    struct site *site = &engine->links.site;
    budget->hard = pl_setting(site, SETTING_UNEXPECTED_LIMIT);
    budget->soft = pl_min(pl_setting(site, SETTING_UNEXPECTED_BUDGET), budget->hard / 2);
    pl_task_init(&budget->relief, tell_of_room);
    site->frame_handlers[FRAME_FULL] = full_frame;
}
