/* The budget of budget.h, at the receiver and at the sender. */
#include "protocol/budget.h"

/* So that one peer's flood does not make the others' short sends wait for their receives. */
enum { ALLOWANCE = 64 * 1024 };

static bool is_swamped(const struct budget *budget)
{
    return budget->held > budget->soft + (budget->hard - budget->soft) / 16;
}

void pl_budget_begin(struct link *link)
{
    struct engine *engine = pl_engine(link);
    if (!is_swamped(&engine->budget))
        return;
    engine->budget.exceeded = true;
    link->connection->began_full = link->connection->told_full = true;
    pl_counters(engine)->groups[COUNTERS_MATCHING].values[PEERS_HELD_BACK]++;
}

/* Whether the peer may go on although the budget is exceeded. */
static bool is_even(const struct budget *budget, const struct connection *connection)
{
    return connection->excess == 0 && !(connection->began_full && is_swamped(budget));
}

bool pl_budget_exceed(struct link *link, size_t size, bool is_message)
{
    struct budget *budget = &pl_engine(link)->budget;
    struct connection *connection = link->connection;
    budget->exceeded = true;
    if (!link->outlet || pl_link_failed(link))
        return true;
    if (!pl_budget_allows(budget, connection->excess, size)) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY,
                     "was given up: this worker holds %zu bytes for its peers, and %zu more would "
                     "pass this one's share of PLAIT_UNEXPECTED_LIMIT; receive sooner, have the "
                     "peer keep fewer operations pending, or raise that",
                     budget->held, size);
        return false;
    }
    connection->excess += size;
    if (is_message && connection->excess > ALLOWANCE && !connection->told_full) {
        connection->told_full = true;
        pl_counters(pl_engine(link))->groups[COUNTERS_MATCHING].values[PEERS_HELD_BACK]++;
        /* The notice's refund must not find the budget free of the message. */
        budget->held += size;
        pl_link_tell(link, FRAME_FULL, 1);
        budget->held -= size;
    }
    return true;
}

/* It may be called in the middle of anything, so it leaves the writing to a task. */
void pl_budget_relax(struct engine *engine, plait_id peer, size_t size)
{
    struct budget *budget = &engine->budget;
    struct link *link = pl_link_find(&engine->links, peer);
    struct connection *connection = link ? link->connection : NULL;
    if (connection)
        connection->excess -= pl_min(connection->excess, size);
    budget->exceeded = budget->held > budget->soft - budget->soft / 4;
    if (!budget->exceeded || (connection && connection->told_full && is_even(budget, connection)))
        pl_task_defer(&engine->links.site.loop, &budget->relief);
}

static void tell_of_room(struct task *task)
{
    struct engine *engine = CONTAINER_OF(task, struct engine, budget.relief);
    bool for_all = !engine->budget.exceeded;
    LIST_EACH (node, &engine->links.all) {
        struct link *link = CONTAINER_OF(node, struct link, node);
        struct connection *connection = link->connection;
        /* One that is still connecting hears of it in its first frame. */
        if (!connection || !(for_all || is_even(&engine->budget, connection)))
            continue;
        bool was_told = connection->told_full;
        connection->told_full = false;
        connection->excess = 0;
        if (was_told && link->state < LINK_AGREED)
            pl_link_tell(link, FRAME_FULL, 0);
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
