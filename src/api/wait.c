/* Making progress: by polling, by waiting, or from the caller's own event loop.
 *
 * A wait spins before it sleeps, which pays only while the peer runs on another core. If it shares
 * this one, spinning just keeps it from running. So each spin that ends in sleep doubles the number
 * of waits that skip theirs, and one that succeeds resets it. */
#include "api/handles.h"

#include <limits.h>

enum { RUNS_PER_CLOCK_READ = 128, SPIN_BACKOFF_MAX = 128 };

unsigned plait_progress(plait_worker *worker)
{
    return worker && !worker->engine.ams.in_handler ? pl_progress(worker) : 0;
}

int plait_worker_fd(const plait_worker *worker)
{
    return worker ? worker->engine.links.site.loop.fd : -1;
}

plait_status plait_worker_arm(plait_worker *worker)
{
    if (!worker)
        return pl_fail_null(__func__, "the worker");
    struct engine *engine = &worker->engine;
    if (engine->ams.in_handler)
        return pl_fail_in_handler();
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

/* Polls until the wait is over, the deadline has passed, or nothing has happened for a while. */
static enum spinning spin(plait_worker *worker, const struct request *request, uint64_t deadline)
{
    enum spinning result = SPIN_IDLE;
    uint64_t patience = pl_setting(&worker->engine.links.site, SETTING_SPIN);
    uint64_t now = pl_sys_now();
    for (uint64_t end = now + patience; now < end && now < deadline;) {
        unsigned count = 0;
        if (spin_briefly(worker, request, RUNS_PER_CLOCK_READ, &count))
            return SPIN_OVER;
        now = pl_sys_now();
        if (count > 0) {
            end = now + patience;
            result = SPIN_BUSY;
        }
    }
    return result;
}

static void back_off(struct spin_backoff *backoff)
{
    backoff->to_skip = backoff->next;
    backoff->next = (unsigned)pl_min(2 * backoff->next + 1, SPIN_BACKOFF_MAX);
}

/* A long wait may be serving a peer's accesses or messages, so it spins again after being woken. */
static bool sleep_for(plait_worker *worker, const struct request *request, uint64_t deadline)
{
    struct spin_backoff backoff = worker->backoff;
    do {
        if (is_over(request, pl_doze(worker, deadline)))
            return true;
        if (backoff.to_skip > 0) {
            backoff.to_skip--;
            continue;
        }
        enum spinning spinning = spin(worker, request, deadline);
        if (spinning == SPIN_OVER)
            return true;
        if (spinning == SPIN_BUSY)
            backoff.next = 0;
        back_off(&backoff);
    } while (pl_sys_now() < deadline);
    return false;
}

static bool wait_for(plait_worker *worker, const struct request *request, int timeout_ms)
{
    unsigned count = 0;
    bool spins = worker->backoff.to_skip == 0 && timeout_ms != 0 &&
                 pl_setting(&worker->engine.links.site, SETTING_SPIN) > 0;
    if (spin_briefly(worker, request, spins ? RUNS_PER_CLOCK_READ : 1, &count))
        return true;
    uint64_t deadline = pl_deadline(timeout_ms);
    if (spins && spin(worker, request, deadline) == SPIN_OVER) {
        worker->backoff.next = 0;
        return true;
    }
    if (spins)
        back_off(&worker->backoff);
    else if (worker->backoff.to_skip > 0)
        worker->backoff.to_skip--;
    return sleep_for(worker, request, deadline);
}

static OUT_OF_LINE plait_status wait_checked(plait_worker *worker, plait_request *request,
                                             int timeout_ms)
{
    const struct request *inside = pl_request(request);
    if (!worker)
        return pl_fail_null("plait_wait", "the worker");
    if (!is_over(inside, 0) && worker->engine.ams.in_handler)
        return pl_fail_in_handler();
    if (!is_over(inside, 0) && !wait_for(worker, inside, timeout_ms))
        return FAIL(PLAIT_PENDING,
                    "%s within %d ms; wait again, or check that the peer makes progress",
                    inside ? "the request did not end" : "nothing happened", timeout_ms);
    if (inside && UNLIKELY(inside->state.status < 0))
        pl_set_error("%s", inside->error);
    return inside ? inside->state.status : PLAIT_OK;
}

plait_status plait_wait(plait_worker *worker, plait_request *request, int timeout_ms)
{
    if (worker && request && pl_request(request)->state.status == PLAIT_OK)
        return PLAIT_OK;
    return wait_checked(worker, request, timeout_ms);
}
