/* The lookouts of crew.h, and the progress thread, which is one. */
#include "api/crew.h"

#include <errno.h>

/* Once the program stops polling, a lookout takes over within two naps. */
#define NAP_MIN (50 * MICROSECOND)
#define NAP_MAX MILLISECOND

void pl_lookout_init(struct lookout *lookout, struct crew *crew, enum lookout_id id)
{
    *lookout = (struct lookout){.crew = crew, .id = id, .nap = NAP_MIN};
    for (size_t i = 0; i < crew->count; i++) {
        lookout->visits[i] = PEEK(crew->guards[i].visits);
        lookout->ready[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    }
    lookout->ready[crew->count] = (struct pollfd){.fd = crew->nudges[id], .events = POLLIN};
}

bool pl_lookout_trust(struct guard *guard, enum lookout_id id)
{
    struct loop *loop = pl_loop_of(guard->worker);
    if (!loop->armed && !pl_loop_arm(loop))
        return false;
    POKE(guard->lookouts, PEEK(guard->lookouts) | 1U << id);
    return true;
}

enum finding { FOUND_ARMED = 0, FOUND_VISITED = 1, FOUND_WORK = 2 };

/* A loop that another lookout has armed is not run for nothing, or each would keep nudging the
 * other. */
static enum finding tend(struct lookout *lookout, struct guard *guard, bool rests, unsigned *count)
{
    unsigned bit = 1U << lookout->id;
    bool ready = lookout->ready[guard->index].revents;
    if (rests && !ready && PEEK(guard->lookouts) & bit)
        return FOUND_ARMED;
    if (rests)
        pl_guard_take(guard);
    else if (!pl_guard_try(guard))
        return FOUND_WORK;
    POKE(guard->lookouts, PEEK(guard->lookouts) & ~bit);
    unsigned done = 0;
    if (ready || !rests || !pl_loop_of(guard->worker)->armed)
        done = pl_guard_run(guard, lookout->id == LOOKOUT_SLEEPER);
    bool armed = rests && !guard->happened && pl_lookout_trust(guard, lookout->id);
    lookout->visits[guard->index] = PEEK(guard->visits);
    pl_guard_release(guard);
    *count += done;
    return armed ? FOUND_ARMED : FOUND_WORK;
}

/* Returns all that it found. */
static unsigned tend_all(struct lookout *lookout, bool rests, unsigned *count)
{
    struct crew *crew = lookout->crew;
    unsigned findings = 0;
    for (size_t i = 0; i < crew->count; i++) {
        struct guard *guard = &crew->guards[i];
        uint64_t visits = PEEK(guard->visits);
        enum finding finding = FOUND_VISITED;
        if (visits == lookout->visits[i])
            finding = tend(lookout, guard, rests, count);
        else
            lookout->visits[i] = visits;
        lookout->ready[i].fd = finding == FOUND_ARMED ? pl_loop_of(guard->worker)->fd : -1;
        lookout->ready[i].revents = 0;
        findings |= finding;
    }
    return findings;
}

static void sleep_until(struct lookout *lookout, uint64_t deadline)
{
    size_t count = lookout->crew->count;
    struct timespec timeout = pl_timespec(deadline - pl_min(deadline, pl_sys_now()));
    if (ppoll(lookout->ready, count + 1, deadline == UINT64_MAX ? NULL : &timeout, NULL) > 0 &&
        lookout->ready[count].revents)
        pl_sys_drain(lookout->ready[count].fd);
}

static void nap_until(struct lookout *lookout, uint64_t deadline)
{
    sleep_until(lookout, pl_min(deadline, pl_sys_now() + lookout->nap));
    lookout->nap = pl_min(2 * lookout->nap, NAP_MAX);
}

unsigned pl_lookout_round(struct lookout *lookout, uint64_t deadline)
{
    unsigned count = 0;
    unsigned findings = tend_all(lookout, true, &count);
    if (findings == FOUND_VISITED) {
        nap_until(lookout, deadline);
    } else if (findings == FOUND_ARMED) {
        lookout->nap = NAP_MIN;
        sleep_until(lookout, deadline);
    } else if (lookout->crew->count > 1) {
        /* One busy worker must not hide the others' descriptors. */
        sleep_until(lookout, 0);
    }
    return count;
}

/* The progress thread. */

/* Polls until nothing has happened for PLAIT_SPIN, or the program is back. Returns whether that
 * was worth it. */
static bool linger(struct lookout *lookout)
{
    struct crew *crew = lookout->crew;
    uint64_t patience = pl_spin_time(crew->workers[0]);
    bool paid = false;
    for (uint64_t end = pl_sys_now() + patience; pl_sys_now() < end && !PEEK(crew->stopping);) {
        unsigned count = 0;
        if (tend_all(lookout, false, &count) & FOUND_VISITED) {
            lookout->nap = NAP_MIN;
            nap_until(lookout, UINT64_MAX);
            return false;
        }
        if (count > 0) {
            end = pl_sys_now() + patience;
            paid = true;
        }
    }
    return paid;
}

static void *keep_watch(void *argument)
{
    struct crew *crew = argument;
    struct spin_backoff backoff = {0};
    struct lookout lookout;
    pl_error_prepare();
    pl_lookout_init(&lookout, crew, LOOKOUT_THREAD);
    while (!atomic_load(&crew->stopping))
        if (pl_lookout_round(&lookout, UINT64_MAX) > 0 && pl_backoff_allows(&backoff))
            pl_backoff_learn(&backoff, linger(&lookout));
    return NULL;
}

static int pin(pthread_t thread, unsigned cpu)
{
    if (cpu >= CPU_SETSIZE)
        return EINVAL;
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    return pthread_setaffinity_np(thread, sizeof set, &set);
}

plait_status pl_progress_thread_start(struct crew *crew, const unsigned *cpu)
{
    int error = pl_thread_start(&crew->thread, keep_watch, crew);
    if (error)
        return pl_fail_system("start a progress thread", error);
    crew->has_thread = true;
    pthread_setname_np(crew->thread, "plait-progress");
    error = cpu ? pin(crew->thread, *cpu) : 0;
    if (!cpu || !error)
        return PLAIT_OK;
    pl_progress_thread_stop(crew);
    return FAIL(
        PLAIT_ERR_INVALID,
        "cannot pin the progress thread to processor %u: %s; choose one that is online, and "
        "in this process's cpuset",
        *cpu, pl_errno_text(error));
}

void pl_progress_thread_stop(struct crew *crew)
{
    if (!crew->has_thread)
        return;
    atomic_store(&crew->stopping, true);
    pl_sys_event_signal(crew->nudges[LOOKOUT_THREAD]);
    pthread_join(crew->thread, NULL);
    crew->has_thread = false;
}
