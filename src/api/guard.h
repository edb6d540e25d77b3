/* The lock of a shared worker. It is not recursive, since the program's callbacks run outside it.
 *
 * A thread that has something to start *takes* it, and waits if it must. One that only polls
 * *tries*, and gives way to the others. Whoever releases it tells the sleepers (crew.h) what has
 * happened meanwhile. */
#ifndef PLAIT_API_GUARD_H
#define PLAIT_API_GUARD_H

#include "api/handles.h"
#include "base/lock.h"

/* A thread, as the shared workers know it. */
struct caller {
    const struct guard *aside; /* the lock that it leaves alone, */
    uint64_t aside_until;      /* and for how long */
    struct spin_backoff backoff;
    unsigned number; /* 0 until it needs one */
    unsigned turns;  /* at running callbacks, which it is inside */
};

/* Counts the mapped accesses that some threads make without the lock. */
struct tally {
    _Alignas(CACHE_LINE) _Atomic uint64_t values[RECEIVED_BYTES + 1];
};

enum { TALLIES = 16 };

/* The fields that are not atomic belong to the lock's holder. The others are written only by it. */
struct guard {
    _Alignas(CACHE_LINE) struct lock lock;
    _Atomic(const void *) holder; /* the latest */
    atomic_uint streak;  /* how often in a row that thread has taken it; 0 if it only polled */
    atomic_uint waiting; /* threads that want to take it, each of which counts itself */

    _Alignas(CACHE_LINE) _Atomic uint64_t news; /* counts the holds in which something happened */
    _Atomic uint64_t visits;                    /* counts the runs by the program's threads */
    _Atomic(const struct caller *) calling;     /* whose turn it is to run callbacks, or NULL */
    atomic_bool due;                            /* callbacks are */
    atomic_uint lookouts; /* a bit for each that sleeps, and trusts the loop to stay armed */
    bool happened, ended; /* in this hold: anything, and the end of a request or its callback */
    unsigned polls;

    _Alignas(CACHE_LINE) plait_worker *worker;
    struct crew *crew;
    size_t index; /* in the crew */

    struct tally tallies[TALLIES]; /* any thread adds to these */
};

struct caller *pl_caller(void);

void pl_guard_init(struct guard *guard, plait_worker *worker, struct crew *crew, size_t index);
bool pl_guard_try(struct guard *guard);
/* The slow halves of the next two. */
void pl_guard_change_hands(struct guard *guard, bool is_taken);
void pl_guard_release_slowly(struct guard *guard);

static inline void pl_guard_take(struct guard *guard)
{
    bool is_taken = pl_lock_try(&guard->lock);
    unsigned streak = PEEK(guard->streak);
    if (LIKELY(is_taken && streak > 0 && PEEK(guard->holder) == pl_thread_identity()))
        POKE(guard->streak, streak + 1);
    else
        pl_guard_change_hands(guard, is_taken);
}

static inline void pl_guard_release(struct guard *guard)
{
    if (UNLIKELY(pl_completions_due(&guard->worker->engine.completions) || guard->happened ||
                 PEEK(guard->due) || PEEK(guard->lookouts)))
        pl_guard_release_slowly(guard);
    else
        pl_lock_release(&guard->lock);
}

/* With the lock: one run of the event loop. Returns how many things it did. */
unsigned pl_guard_run(struct guard *guard, bool by_program);
/* With the lock: runs the callbacks that are due, unless another thread is running some. */
unsigned pl_guard_call_back(struct guard *guard);
/* Without the lock: whether this thread is inside one of the worker's handlers. */
bool pl_guard_in_handler(const struct guard *guard);
/* Without the lock: whether another thread is running the request's callback. */
bool pl_guard_is_calling(struct guard *guard, const struct request *request);

/* Without the lock: counts one access, whose bytes have the field after `field`. */
void pl_guard_tally(struct guard *guard, size_t field, size_t bytes);
/* With the lock: moves the tallies into the worker's counters. */
void pl_guard_collect(struct guard *guard);

static inline ALWAYS_INLINE struct guard *pl_hold(const plait_worker *worker)
{
    struct guard *guard = worker ? worker->guard : NULL;
    if (UNLIKELY(guard))
        pl_guard_take(guard);
    return guard;
}

static inline ALWAYS_INLINE void pl_let_go(struct guard *const *guard)
{
    if (UNLIKELY(*guard))
        pl_guard_release(*guard);
}

/* Holds the worker's lock, if it is not NULL and has one, to the end of the enclosing block. */
#define HOLD(worker) \
    struct guard *const held __attribute__((cleanup(pl_let_go), unused)) = pl_hold(worker)

#endif
