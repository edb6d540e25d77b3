/* What threads need: starting one of the library's own, spinning, and values that are only hints.
 */
#ifndef PLAIT_BASE_THREAD_H
#define PLAIT_BASE_THREAD_H

#include "base/common.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

/* An atomic's load and store, where they order nothing. */
#define PEEK(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define POKE(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)

/* As pthread_self, without a call. */
static inline const void *pl_thread_identity(void)
{
    return __builtin_thread_pointer();
}

/* One step of a spin. */
static inline void pl_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static inline struct timespec pl_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

/* Returns 0 or an errno value. The thread inherits a full mask, so that none of the program's
 * signals goes to it. */
static inline int pl_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

#endif
