/* A shared worker's turn, and its record of each thread. */
#include "sharing.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* These outlast a progress that finds nothing to do. */
enum { TRIES_BEFORE_SLEEP = 100 };

_Thread_local char dropin_thread;

ucs_status_t dropin_sharing_open(struct ucp_worker *worker)
{
    uint64_t flags = plait_worker_flags(worker->native);
    if (!(flags & PLAIT_WORKER_SHARED))
        return UCS_OK;
    struct sharing *sharing = aligned_alloc(CACHE_LINE, sizeof *sharing);
    if (!sharing)
        return NO_MEMORY("a worker");
    *sharing = (struct sharing){.has_thread = flags & PLAIT_WORKER_PROGRESS_THREAD,
                                .turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                .nudge = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                .unwatched = PTHREAD_COND_INITIALIZER};
    worker->sharing = sharing;
    if (sharing->nudge < 0)
        return REFUSE(UCS_ERR_IO_ERROR, "cannot make a descriptor to wake a worker's threads: %s",
                      strerror(errno));
    return UCS_OK;
}

void dropin_sharing_close(struct sharing *sharing)
{
    if (!sharing)
        return;
    for (size_t i = 0; i < 1 << VISITOR_BITS; i++)
        for (struct visitor *visitor = sharing->visitors[i], *next; visitor; visitor = next) {
            next = visitor->next;
            free(visitor);
        }
    if (sharing->nudge >= 0)
        close(sharing->nudge);
    pthread_mutex_destroy(&sharing->turn);
    pthread_mutex_destroy(&sharing->lock);
    pthread_cond_destroy(&sharing->unwatched);
    free(sharing);
}

/* A thread that polls gives way to those that wait, but only once, or they could stop progress. */
bool dropin_try_turn(struct sharing *sharing)
{
    if (UNLIKELY(atomic_load_explicit(&sharing->waiting, memory_order_relaxed) > 0))
        sched_yield();
    return pthread_mutex_trylock(&sharing->turn) == 0;
}

void dropin_await_turn(struct sharing *sharing)
{
    if (pthread_mutex_trylock(&sharing->turn) == 0)
        return;
    atomic_fetch_add_explicit(&sharing->waiting, 1, memory_order_relaxed);
    unsigned tries = 0;
    while (tries < TRIES_BEFORE_SLEEP && pthread_mutex_trylock(&sharing->turn) != 0)
        tries++;
    if (tries == TRIES_BEFORE_SLEEP)
        pthread_mutex_lock(&sharing->turn);
    atomic_fetch_sub_explicit(&sharing->waiting, 1, memory_order_relaxed);
}

void dropin_pass_turn(struct sharing *sharing)
{
    pthread_mutex_unlock(&sharing->turn);
}

struct visitor *dropin_admit(_Atomic(struct visitor *) *chain)
{
    struct visitor *visitor = aligned_alloc(CACHE_LINE, sizeof *visitor);
    if (!visitor)
        return NULL;
    *visitor = (struct visitor){.thread = &dropin_thread, .next = atomic_load(chain)};
    while (!atomic_compare_exchange_weak(chain, &visitor->next, visitor))
        continue;
    return visitor;
}
