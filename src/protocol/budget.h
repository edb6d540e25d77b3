/* Bounding the memory that peers make a worker take, without ever ceasing to read a lane.
 *
 * While a worker holds more than its budget, it counts each peer's *excess*: what that has added
 * since, less what has been taken. One with more than a small allowance is told FULL. Its messages
 * then stay with it until they are taken, so its sends wait. It is told the opposite when its
 * excess is gone, or a quarter of the budget is free again.
 *
 * An excess ends with its connection, while the messages stay. So a worker that is *swamped*, far
 * past its budget, gives new connections no allowance: they begin as told FULL, by their greetings.
 *
 * Each such message still costs a header, and a faulty peer goes on. So there is a second limit, of
 * which no peer may take more than it leaves. The link that fails is thus the culprit's. */
#ifndef PLAIT_PROTOCOL_BUDGET_H
#define PLAIT_PROTOCOL_BUDGET_H

#include "protocol/engine.h"

void pl_budget_open(struct engine *engine);
void pl_budget_begin(struct link *link);

/* Whether one that has `excess` may take `size` more. */
static inline bool pl_budget_allows(const struct budget *budget, size_t excess, size_t size)
{
    size_t left = budget->hard - pl_min(budget->held, budget->hard);
    return size <= left && excess + size <= left - size;
}

/* The slow halves of the functions below. */
bool pl_budget_exceed(struct link *link, size_t size, bool is_message);
void pl_budget_relax(struct engine *engine, plait_id peer, size_t size);

/* Counts memory that a peer's message is about to take. Returns false if its link has failed. */
static inline bool pl_budget_take(struct link *link, size_t size)
{
    struct budget *budget = &pl_engine(link)->budget;
    if (UNLIKELY(budget->held + size > budget->soft) && !pl_budget_exceed(link, size, true))
        return false;
    budget->held += size;
    return true;
}

/* Counts any other memory that has been taken for a peer, even if that fails its link. It writes no
 * frame. */
static inline void pl_budget_charge(struct link *link, size_t size)
{
    struct budget *budget = &pl_engine(link)->budget;
    if (UNLIKELY(budget->held + size > budget->soft))
        pl_budget_exceed(link, size, false);
    budget->held += size;
}

static inline void pl_budget_give(struct engine *engine, plait_id peer, size_t size)
{
    engine->budget.held -= size;
    if (UNLIKELY(engine->budget.exceeded))
        pl_budget_relax(engine, peer, size);
}

static inline void pl_budget_refund(struct link *link, size_t size)
{
    pl_budget_give(pl_engine(link), pl_link_peer(link), size);
}

/* Whether the link has written so much without a run that it may have missed FULL. The next send
 * then has to wait for one. */
static inline bool pl_budget_should_listen(struct link *link)
{
    struct connection *connection = link->connection;
    uint64_t run = link->links->site.loop.runs;
    if (connection->heard.run != run) {
        connection->heard.run = run;
        connection->heard.position = link->outlet->position;
    }
    return link->outlet->position - connection->heard.position > 2 * MIB;
}

/* Chooses the protocol of a message that is about to be written to a peer that is full. Returns
 * whether it now waits for its receiver. */
bool pl_budget_hold_back(struct envelope *envelope, size_t size);

#endif
