/* Sleeping on the lock of lock.h. */
#include "base/lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each sleeper says so anew before it sleeps, so one that has been woken and has yet to run costs
 * the holder no further system call. */
void pl_lock_sleep(struct lock *lock)
{
    const struct timespec longest = pl_timespec(MILLISECOND);
    while (!pl_lock_try(lock)) {
        atomic_store(&lock->sleepers, 1);
        syscall(SYS_futex, &lock->taken, FUTEX_WAIT_PRIVATE, 1, &longest, NULL, 0);
        /* For those who still sleep. */
        atomic_store(&lock->sleepers, 1);
    }
}

void pl_lock_wake(struct lock *lock)
{
    POKE(lock->sleepers, 0);
    syscall(SYS_futex, &lock->taken, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
