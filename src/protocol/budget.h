/* Bounding the memory of held messages, without ever ceasing to read a lane.
 *
 * While a worker holds more than its budget, a peer that adds more than a small allowance is told
 * FULL. That peer's messages then stay with it until they are taken, so its sends wait. All are
 * told the opposite when a quarter of the budget is free again. Each such message still costs a
 * header, and what was on its way still comes; so past a second limit, the link of such a peer
 * fails. */
#ifndef PLAIT_PROTOCOL_BUDGET_H
#define PLAIT_PROTOCOL_BUDGET_H

#include "protocol/engine.h"

void pl_budget_open(struct engine *engine);

/* The slow halves of the two functions below. */
bool pl_budget_exceed(struct link *link, size_t size);
void pl_budget_relax(struct engine *engine);

/* Counts memory that a peer's message is about to take. Returns false if its link has failed. */
static inline bool pl_budget_take(struct link *link, size_t size)
{
    struct budget *budget = &pl_engine(link)->budget;
    if (UNLIKELY(budget->held + size > budget->soft) && !pl_budget_exceed(link, size))
        return false;
    budget->held += size;
    return true;
}

static inline void pl_budget_give(struct engine *engine, size_t size)
{
    struct budget *budget = &engine->budget;
    budget->held -= size;
    if (UNLIKELY(budget->exceeded) && budget->held <= budget->soft - budget->soft / 4)
        pl_budget_relax(engine);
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
