/* A party: what a role of a bare scenario has in place of its worker, which is a pool or one
 * worker. The role's `worker` is then the pool's worker 0. */
#ifndef THREADS_PARTY_H
#define THREADS_PARTY_H

#include "helper.h"

/* As the size of a pool: a worker that is in none. */
enum { NO_POOL = 0 };

struct party {
    struct role *me;
    plait_pool *pool;
    unsigned workers;
    unsigned char (*addresses)[PLAIT_POOL_ADDRESS_MAX]; /* Every role's. */
    plait_endpoint *endpoint;                           /* To the partner. */
    struct failure failure;                             /* Of that endpoint. */
};

/* Meetings. Closing must succeed, and leaves the role without a worker. */
void party_open(struct party *party, struct role *me, unsigned pool_size, uint64_t flags);
void party_close(struct party *party);

/* For the whole pool, if there is one. `options` may be NULL. */
plait_endpoint *party_connect(const struct party *party, unsigned other,
                              const plait_endpoint_options *options);

void party_set_handler(const struct party *party, unsigned id, plait_am_handler handler,
                       void *user_data);

plait_worker *party_worker_at(const struct party *party, unsigned index);

/* The calling thread's worker. */
plait_worker *party_worker(const struct party *party);

/* The index of a worker of the party. */
unsigned party_index(const struct party *party, const plait_worker *worker);

/* The counter of one worker, or 0 if that has not come to need it. */
uint64_t party_counter(const struct party *party, unsigned index, const char *name);

plait_endpoint *part_of(plait_endpoint *endpoint, unsigned index);

#endif
