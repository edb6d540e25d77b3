/* Progress on a shared worker, and any number of threads that sleep on it.
 *
 * They cannot use plait_wait, which runs callbacks. One of them watches Plait's descriptor, and the
 * others wait for it to stop. Whatever a thread may be waiting for *stirs* the worker: it counts an
 * event, and nudges those who watch.
 *
 * A watcher writes `watchers` and then reads `events`, and a stir does the opposite. All four
 * accesses are sequentially consistent, so one side sees the other. */
#include "sharing.h"

#include "am_receive.h"
#include "progress.h"
#include "shared_operation.h"

#include <poll.h>
#include <sched.h>

enum { WATCHER_PROGRAM = 1, WATCHER_THREAD = 2 };
enum { IDLE_RUNS_BEFORE_SLEEP = 64 };

void dropin_stir(struct ucp_worker *worker)
{
    struct sharing *sharing = worker->sharing;
    atomic_fetch_add(&sharing->events, 1);
    unsigned watchers =
        atomic_load(&sharing->watchers) ? atomic_exchange(&sharing->watchers, 0) : 0;
    if (watchers & WATCHER_PROGRAM)
        eventfd_write(worker->wakeup.event, 1);
    if (watchers & WATCHER_THREAD)
        eventfd_write(sharing->nudge, 1);
}

unsigned dropin_shared_progress(struct ucp_worker *worker)
{
    if (!dropin_try_turn(worker->sharing))
        return 0;
    unsigned count = 0;
    if (dropin_enter(worker)) {
        count = UNLIKELY(worker->sharing->owed > 0) ? dropin_shared_run_due(worker) : 0;
        count += plait_progress(worker->native);
        if (!TAILQ_EMPTY(&worker->inbox.waiting))
            count += dropin_run_handlers(worker);
    }
    dropin_pass_turn(worker->sharing);
    if (count > 0)
        dropin_stir(worker);
    return count;
}

/* Active messages that wait for their handlers are the business of whoever has the turn. Only
 * Plait's answer tells of what its progress thread has done, so that is passed on to the others. */
static bool arm(struct ucp_worker *worker, unsigned watcher)
{
    struct sharing *sharing = worker->sharing;
    atomic_fetch_or(&sharing->watchers, watcher);
    pthread_mutex_lock(&sharing->lock);
    bool idle = STAILQ_EMPTY(&worker->due);
    pthread_mutex_unlock(&sharing->lock);
    if (idle && plait_worker_arm(worker->native) == PLAIT_OK)
        return true;
    dropin_stir(worker);
    return false;
}

bool dropin_shared_arm(struct ucp_worker *worker)
{
    return arm(worker, WATCHER_PROGRAM);
}

/* Any thread's progress makes the descriptor readable, though it found nothing. If that ended a
 * wait, threads would wake each other for ever. So it counts only if arming does not clear it. */
static void watch(struct ucp_worker *worker, uint64_t seen)
{
    struct sharing *sharing = worker->sharing;
    struct pollfd watched[] = {{.fd = plait_worker_fd(worker->native), .events = POLLIN},
                               {.fd = sharing->nudge, .events = POLLIN}};
    while (atomic_load(&sharing->events) == seen && arm(worker, WATCHER_THREAD) &&
           atomic_load(&sharing->events) == seen && poll(watched, 1, 0) == 0 &&
           poll(watched, 2, -1) > 0) {
        eventfd_t nudges;
        if (watched[1].revents)
            eventfd_read(sharing->nudge, &nudges);
    }
    atomic_fetch_and(&sharing->watchers, ~(unsigned)WATCHER_THREAD);
}

/* The count is all that the watcher has seen or more, so whatever changes it ends the watch. */
static void sleep_after(struct ucp_worker *worker, uint64_t seen)
{
    struct sharing *sharing = worker->sharing;
    pthread_mutex_lock(&sharing->lock);
    while (sharing->watched && atomic_load(&sharing->events) == seen)
        pthread_cond_wait(&sharing->unwatched, &sharing->lock);
    if (!sharing->watched && atomic_load(&sharing->events) == seen) {
        sharing->watched = true;
        pthread_mutex_unlock(&sharing->lock);
        watch(worker, seen);
        pthread_mutex_lock(&sharing->lock);
        sharing->watched = false;
        pthread_cond_broadcast(&sharing->unwatched);
    }
    pthread_mutex_unlock(&sharing->lock);
}

ucs_status_t dropin_shared_wait(struct ucp_worker *worker)
{
    struct visitor *visitor = dropin_visitor(worker->sharing);
    if (!visitor)
        return NO_MEMORY("a thread's record");
    sleep_after(worker, visitor->seen);
    visitor->seen = atomic_load(&worker->sharing->events);
    return UCS_OK;
}

void dropin_shared_block(struct ucp_worker *worker, void *request)
{
    for (unsigned idle = 0;;) {
        uint64_t seen = atomic_load(&worker->sharing->events);
        if (ucp_request_is_completed(request))
            return;
        if (dropin_shared_progress(worker) > 0) {
            idle = 0;
        } else if (++idle < IDLE_RUNS_BEFORE_SLEEP) {
            sched_yield();
        } else {
            sleep_after(worker, seen);
            idle = 0;
        }
    }
}
