/* A crew is the shared workers that threads wait on together: a pool's, or just one.
 *
 *     crew.c      opening and closing one, polling it, and its descriptor
 *     lookout.c   sleeping in the kernel on behalf of a crew, and the progress thread
 *     sleepers.c  the threads in plait_wait
 *
 * A *lookout* arms the workers' loops and sleeps on their descriptors. Any run disarms a loop, so
 * whoever makes one *nudges* the lookouts that trusted it. A lookout leaves alone a worker that the
 * program's threads keep visiting, and takes naps to see whether they still do. A crew has three:
 * one of its sleepers, its progress thread, and the program's own poll on the crew's descriptor. */
#ifndef PLAIT_API_CREW_H
#define PLAIT_API_CREW_H

#include "api/guard.h"
#include "base/thread.h"

#include <poll.h>

enum lookout_id { LOOKOUT_SLEEPER, LOOKOUT_THREAD, LOOKOUT_DESCRIPTOR, LOOKOUT_COUNT };

/* What a lookout keeps from one round to the next. */
struct lookout {
    struct crew *crew;
    enum lookout_id id;
    uint64_t nap;
    uint64_t visits[PLAIT_POOL_MAX];
    struct pollfd ready[PLAIT_POOL_MAX + 1]; /* by worker, and then its nudge */
};

struct crew {
    size_t count;
    plait_worker *workers[PLAIT_POOL_MAX];
    bool is_pool;
    pthread_key_t key; /* see struct standing */
    int fd;            /* all the loops' descriptors, and the nudge of LOOKOUT_DESCRIPTOR */
    int nudges[LOOKOUT_COUNT];
    pthread_t thread;
    bool has_thread;
    atomic_bool stopping;
    atomic_size_t bindings; /* how many threads have been given a worker */

    /* A bit for each worker. An orphan is one that no thread has polled as its own for a tick. */
    _Atomic uint64_t tick, unclaimed, orphans;

    atomic_uint sleeper_count;
    pthread_mutex_t mutex; /* of these two; it may be held while a worker's lock is taken */
    struct list sleepers;
    struct sleeper *lookout;

    struct guard guards[];
};

/* What a crew keeps for each thread, in one word. */
struct standing {
    uintptr_t worker : 8;                       /* 1 + the index of the one that it is bound to */
    uintptr_t news : 8 * sizeof(uintptr_t) - 8; /* as much as it has been told of */
};

struct news {
    bool happened, ended, due;
};

/* In crew.c. */

/* Opens `count` shared workers. */
plait_status pl_crew_open(plait_context *context, size_t count, const plait_worker_options *options,
                          struct crew **crew);
/* Its workers have been freed. */
void pl_crew_free(struct crew *crew);
struct standing pl_crew_standing(const struct crew *crew);
void pl_crew_set_standing(const struct crew *crew, struct standing standing);
/* The index of the calling thread's worker, to which this may bind it. */
size_t pl_crew_index(struct crew *crew);
uint64_t pl_crew_news(const struct crew *crew);
/* Whether anything has happened since this last said so to the calling thread. */
bool pl_crew_take_news(const struct crew *crew);
/* Whether this thread is inside a handler of any of its workers. */
bool pl_crew_in_handler(const struct crew *crew);
/* Take and release all the workers' locks, for a step that makes no news. Nothing else holds two.
 */
void pl_crew_freeze(struct crew *crew);
void pl_crew_thaw(struct crew *crew);
/* As plait_progress and plait_worker_arm. */
unsigned pl_crew_progress(struct guard *guard);
plait_status pl_crew_arm(struct crew *crew);
/* Runs the callbacks that are due on any of its workers. */
unsigned pl_crew_call_back(struct crew *crew);

/* In lookout.c. */

void pl_lookout_init(struct lookout *lookout, struct crew *crew, enum lookout_id id);
/* Runs the workers that need it. If none has work, it sleeps until one may, or it is nudged. */
unsigned pl_lookout_round(struct lookout *lookout, uint64_t deadline);
/* With the lock: arms the loop for a lookout, unless it has work. */
bool pl_lookout_trust(struct guard *guard, enum lookout_id id);
/* `cpu` may be NULL. */
plait_status pl_progress_thread_start(struct crew *crew, const unsigned *cpu);
void pl_progress_thread_stop(struct crew *crew);

/* In sleepers.c. */

/* Whether the request has ended, and no other thread is in its callback. */
bool pl_crew_has_ended(struct crew *crew, const struct request *request);
/* As plait_wait. Returns whether the wait is over. */
bool pl_crew_wait(struct guard *guard, const struct request *request, int timeout_ms);
/* After a worker's lock has been released: wakes those for whom there is news. */
void pl_crew_tell(const struct guard *guard, struct news news, unsigned lookouts);

#endif
