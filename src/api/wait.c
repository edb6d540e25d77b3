/* Making progress: by polling, by waiting, or from the caller's own event loop. A shared worker
 * leaves all three to its crew. */
#include "api/crew.h"

#include <limits.h>

enum { RUNS_PER_CLOCK_READ = 128 };

static bool is_in_handler(const plait_worker *worker)
{
    return worker->guard ? pl_crew_in_handler(worker->guard->crew) : worker->engine.ams.detours;
}

unsigned plait_progress(plait_worker *worker)
{
    if (LIKELY(worker && !worker->engine.ams.detours))
        return pl_progress(worker);
    return worker && worker->guard ? pl_crew_progress(worker->guard) : 0;
}

int plait_worker_fd(const plait_worker *worker)
{
    if (!worker)
        return -1;
    return worker->guard ? worker->guard->crew->fd : worker->engine.links.site.loop.fd;
}

plait_status plait_worker_arm(plait_worker *worker)
{
    if (!worker)
        return pl_fail_null(__func__, "the worker");
    struct engine *engine = &worker->engine;
    if (is_in_handler(worker))
        return pl_fail_in_handler();
    if (worker->guard)
        return pl_crew_arm(worker->guard->crew);
    bool armed = !pl_completions_due(&engine->completions) && pl_loop_arm(&engine->links.site.loop);
    return armed ? PLAIT_OK : PLAIT_PENDING;
}

void plait_worker_wake(plait_worker *worker)
{
    if (worker)
        pl_loop_wake(&worker->engine.links.site.loop);
}

static int milliseconds_until(uint64_t deadline)
{
    if (deadline == UINT64_MAX)
        return -1;
    uint64_t now = pl_sys_now();
    return now >= deadline ? 0
                           : (int)pl_min((deadline - now + MILLISECOND - 1) / MILLISECOND, INT_MAX);
}

unsigned pl_doze(plait_worker *worker, uint64_t deadline)
{
    struct engine *engine = &worker->engine;
    if (worker->guard)
        return pl_crew_wait(worker->guard, NULL, milliseconds_until(deadline));
    if (plait_worker_arm(worker) != PLAIT_OK)
        return pl_progress(worker);
    unsigned count = pl_loop_sleep(&engine->links.site.loop, milliseconds_until(deadline));
    return count + pl_run_callbacks(worker);
}

static inline bool is_over(const struct request *request, unsigned count)
{
    return request ? request->state.phase == REQUEST_IDLE : count > 0;
}

/* Makes a few runs without reading the clock. Adds what they did to `count`. */
static inline bool spin_briefly(plait_worker *worker, const struct request *request, unsigned runs,
                                unsigned *count)
{
    for (unsigned done = pl_progress(worker);;) {
        *count += done;
        if (is_over(request, *count))
            return true;
        /* Work may take any time, so the clock is read after it. */
        if (--runs == 0 || done > 0)
            return false;
        done = pl_loop_run_again(&worker->engine.links.site.loop);
        done += pl_run_callbacks(worker);
    }
}

enum spinning { SPIN_IDLE, SPIN_BUSY, SPIN_OVER };

static enum spinning spin(plait_worker *worker, const struct request *request, uint64_t deadline)
{
    struct spin spin = pl_spin_start(worker, deadline);
    for (unsigned count = 0; pl_spin_goes_on(&spin, count);) {
        count = 0;
        if (spin_briefly(worker, request, RUNS_PER_CLOCK_READ, &count))
            return SPIN_OVER;
    }
    return spin.paid ? SPIN_BUSY : SPIN_IDLE;
}

static bool should_stay_awake(plait_worker *worker)
{
    return pl_spin_time(worker) > 0 && pl_loop_is_streaming(&worker->engine.links.site.loop);
}

/* A long wait may be serving a peer's accesses or messages, so it spins again after being woken. */
static bool sleep_for(plait_worker *worker, const struct request *request, uint64_t deadline)
{
    struct spin_backoff backoff = worker->backoff;
    do {
        if (is_over(request,
                    should_stay_awake(worker) ? pl_progress(worker) : pl_doze(worker, deadline)))
            return true;
        if (!pl_backoff_allows(&backoff))
            continue;
        enum spinning spinning = spin(worker, request, deadline);
        if (spinning == SPIN_OVER)
            return true;
        pl_backoff_learn(&backoff, spinning == SPIN_BUSY);
    } while (pl_sys_now() < deadline);
    return false;
}

static bool wait_for(plait_worker *worker, const struct request *request, int timeout_ms)
{
    unsigned count = 0;
    bool spins = worker->backoff.to_skip == 0 && timeout_ms != 0 && pl_spin_time(worker) > 0;
    if (spin_briefly(worker, request, spins ? RUNS_PER_CLOCK_READ : 1, &count))
        return true;
    uint64_t deadline = pl_deadline(timeout_ms);
    if (spins && spin(worker, request, deadline) == SPIN_OVER) {
        pl_backoff_learn(&worker->backoff, true);
        return true;
    }
    if (spins)
        pl_backoff_learn(&worker->backoff, false);
    else
        pl_backoff_allows(&worker->backoff);
    return sleep_for(worker, request, deadline);
}

static plait_status fail_late(const struct request *request, int timeout_ms)
{
    return FAIL(PLAIT_PENDING,
                "%s within %d ms; wait again, or check that the peer makes progress%s",
                request ? "the request did not end" : "nothing happened", timeout_ms,
                request ? " and that the request was started on this worker" : "");
}

static inline plait_status outcome(const struct request *request)
{
    return request ? pl_request_report(request) : PLAIT_OK;
}

static OUT_OF_LINE plait_status wait_shared(const plait_worker *worker,
                                            const struct request *request, int timeout_ms)
{
    struct guard *guard = worker->guard;
    if (request && pl_crew_has_ended(guard->crew, request))
        return outcome(request);
    if (pl_crew_in_handler(guard->crew))
        return pl_fail_in_handler();
    return pl_crew_wait(guard, request, timeout_ms) ? outcome(request)
                                                    : fail_late(request, timeout_ms);
}

static OUT_OF_LINE plait_status wait_unshared(plait_worker *worker, const struct request *request,
                                              int timeout_ms)
{
    if (!is_over(request, 0) && worker->engine.ams.detours)
        return pl_fail_in_handler();
    if (!is_over(request, 0) && !wait_for(worker, request, timeout_ms))
        return fail_late(request, timeout_ms);
    return outcome(request);
}

plait_status plait_wait(plait_worker *worker, plait_request *request, int timeout_ms)
{
    if (UNLIKELY(!worker))
        return pl_fail_null(__func__, "the worker");
    /* One test finds that it has succeeded, and that no other thread can be in its callback. */
    if (request && !((uintptr_t)worker->guard | (uint16_t)pl_request_status(pl_request(request))))
        return PLAIT_OK;
    return worker->guard ? wait_shared(worker, pl_request(request), timeout_ms)
                         : wait_unshared(worker, pl_request(request), timeout_ms);
}
