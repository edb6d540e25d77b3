/* Starting one of the library's own threads. */
#ifndef PLAIT_BASE_THREAD_H
#define PLAIT_BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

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
