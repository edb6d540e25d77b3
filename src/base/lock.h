/* A lock for short holds, whose release is a plain store: a second atomic instruction would wait
 * for the holder's writes to a ring to leave the processor. The price is that a release can miss a
 * thread that is just falling asleep, which therefore sleeps for no more than a millisecond. */
#ifndef PLAIT_BASE_LOCK_H
#define PLAIT_BASE_LOCK_H

#include "base/thread.h"

/* All zeros is a free lock. */
struct lock {
    atomic_uint taken;
    atomic_uint sleepers;
};

/* Takes it without spinning. */
void pl_lock_sleep(struct lock *lock);
void pl_lock_wake(struct lock *lock);

/* Pairs with the store in pl_lock_release. */
static inline bool pl_lock_try(struct lock *lock)
{
    return !atomic_exchange_explicit(&lock->taken, 1, memory_order_acquire);
}

static inline void pl_lock_release(struct lock *lock)
{
    atomic_store_explicit(&lock->taken, 0, memory_order_release);
    if (UNLIKELY(PEEK(lock->sleepers)))
        pl_lock_wake(lock);
}

#endif
