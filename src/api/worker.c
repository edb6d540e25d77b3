/* plait/worker.h, but for addresses and waiting. */
#include "api/crew.h"
#include "collective/team.h"

/* Opening. */

plait_status pl_worker_options_read(const plait_context *context,
                                    const plait_worker_options *options, struct worker_options *own)
{
    const uint64_t *settings = context->inventory.settings.number;
    plait_worker_options *given = &own->given;
    *own = (struct worker_options){.cpu = (unsigned)settings[SETTING_PROGRESS_CPU]};
    plait_status status = pl_check_generation(context);
    if (status == PLAIT_OK)
        status = pl_read_options(options, given, sizeof *given, "plait_worker_options");
    if (status != PLAIT_OK)
        return status;
    if (given->flags & ~(uint64_t)(PLAIT_WORKER_SHARED | PLAIT_WORKER_PROGRESS_THREAD))
        return FAIL(PLAIT_ERR_INVALID, "the worker's flags, %#" PRIx64 ", are unknown",
                    given->flags);
    if (settings[SETTING_PROGRESS_THREAD])
        given->flags |= PLAIT_WORKER_PROGRESS_THREAD;
    if (!given->progress_cpu && settings[SETTING_PROGRESS_CPU] != SETTING_AUTO)
        given->progress_cpu = &own->cpu;
    return PLAIT_OK;
}

plait_status pl_worker_create(plait_context *context, const char *name, plait_worker **worker)
{
    pl_error_prepare();
    plait_worker *opened = calloc(1, sizeof *opened);
    if (!opened)
        return pl_fail_memory("a worker");
    opened->context = context;
    opened->engine.links.site.regions = &context->regions;
    opened->engine.ams.worker = opened;
    opened->engine.free_flow = pl_endpoint_free;
    pl_list_init(&opened->listeners);
    atomic_fetch_add(&context->workers, 1);
    plait_status status = pl_engine_open(&opened->engine, &context->inventory, name);
    pl_teams_open(&opened->engine);
    if (status == PLAIT_OK && context->stats_directory)
        status =
            pl_stats_join(&opened->stats, context->stats_directory, pl_counters(&opened->engine));
    if (status == PLAIT_OK)
        *worker = opened;
    else
        pl_workers_destroy(&opened, 1);
    return status;
}

plait_status plait_worker_open(plait_context *context, const plait_worker_options *options,
                               plait_worker **worker)
{
    if (worker)
        *worker = NULL;
    if (!context || !worker)
        return pl_fail_null(__func__, context ? "the place of the worker" : "the context");
    struct worker_options own;
    plait_status status = pl_worker_options_read(context, options, &own);
    if (status != PLAIT_OK)
        return status;
    if (own.given.flags == 0)
        return pl_worker_create(context, own.given.name, worker);
    struct crew *crew = NULL;
    status = pl_crew_open(context, 1, &own.given, &crew);
    *worker = crew ? crew->workers[0] : NULL;
    return status;
}

/* Closing. A pool's workers close side by side, since a peer may need one of them to finish with
 * another, and a callback may call any. */

static unsigned run_last_callbacks(plait_worker *worker)
{
    HOLD(worker);
    unsigned count = pl_loop_run_tasks(pl_loop_of(worker));
    return count + (worker->guard ? pl_guard_call_back(worker->guard) : pl_run_callbacks(worker));
}

void pl_workers_destroy(plait_worker *const *workers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        HOLD(workers[i]);
        pl_listeners_close(workers[i]);
        pl_teams_stop(&workers[i]->engine);
        pl_engine_shut(&workers[i]->engine);
    }
    for (unsigned done = 1; done > 0;) {
        done = 0;
        for (size_t i = 0; i < count; i++)
            done += run_last_callbacks(workers[i]);
    }
    for (size_t i = 0; i < count; i++) {
        plait_worker *worker = workers[i];
        pl_engine_close(&worker->engine);
        pl_teams_close(&worker->engine);
        if (worker->guard)
            pl_guard_collect(worker->guard);
        pl_stats_leave(&worker->stats, &worker->engine.links.site.log);
        atomic_fetch_sub(&worker->context->workers, 1);
        free(worker);
    }
}

plait_status pl_workers_check_closable(plait_worker *const *workers, size_t count)
{
    if (pl_check_generation(workers[0]->context) != PLAIT_OK)
        return PLAIT_ERR_INVALID;
    for (size_t i = 0; i < count; i++) {
        const struct guard *guard = workers[i]->guard;
        if (guard ? pl_guard_in_handler(guard) : workers[i]->engine.ams.detours)
            return pl_fail_in_handler();
        if (guard ? PEEK(guard->calling) != NULL : workers[i]->engine.completions.depth > 0)
            return FAIL(PLAIT_ERR_BUSY, "a worker cannot be closed from one of its own callbacks");
    }
    return PLAIT_OK;
}

/* As pl_engine_settled. All are asked, and the sentence is of the one whose status is returned. */
static plait_status settled(plait_worker *const *workers, size_t count, char *error)
{
    plait_status result = PLAIT_OK;
    for (size_t i = 0; i < count; i++) {
        HOLD(workers[i]);
        plait_status status = pl_engine_settled(&workers[i]->engine);
        if (status == PLAIT_PENDING || (status != PLAIT_OK && result == PLAIT_OK)) {
            result = status;
            snprintf(error, ERROR_MAX, "%s", plait_last_error());
        }
    }
    return result;
}

static plait_status wind_down(plait_worker *const *workers, size_t count, uint64_t deadline,
                              char *error)
{
    for (size_t i = 0; i < count; i++) {
        HOLD(workers[i]);
        pl_listeners_close(workers[i]);
        pl_teams_stop(&workers[i]->engine);
        pl_engine_wind_down(&workers[i]->engine);
    }
    for (size_t i = 0; i < count; i++)
        plait_progress(workers[i]);
    plait_status status;
    while ((status = settled(workers, count, error)) == PLAIT_PENDING && pl_sys_now() < deadline)
        pl_doze(workers[0], deadline);
    return status == PLAIT_PENDING ? PLAIT_ERR_TIMEOUT : status;
}

plait_status pl_workers_close(plait_worker *const *workers, size_t count, bool gracefully,
                              int timeout_ms)
{
    struct crew *crew = workers[0]->guard ? workers[0]->guard->crew : NULL;
    if (crew)
        pl_progress_thread_stop(crew);
    /* The last callbacks may make calls that fail. */
    char error[ERROR_MAX];
    snprintf(error, sizeof error, "%s", plait_last_error());
    plait_status status =
        gracefully ? wind_down(workers, count, pl_deadline(timeout_ms), error) : PLAIT_OK;
    pl_workers_destroy(workers, count);
    if (crew)
        pl_crew_free(crew);
    pl_set_error("%s", error);
    return status;
}

static plait_status close_alone(plait_worker *worker, bool gracefully, int timeout_ms)
{
    if (!worker)
        return PLAIT_OK;
    if (worker->guard && worker->guard->crew->is_pool)
        return FAIL(PLAIT_ERR_INVALID, "the worker is one of a pool's; use plait_pool_close");
    plait_status status = pl_workers_check_closable(&worker, 1);
    return status == PLAIT_OK ? pl_workers_close(&worker, 1, gracefully, timeout_ms) : status;
}

plait_status plait_worker_abort(plait_worker *worker)
{
    return close_alone(worker, false, 0);
}

plait_status plait_worker_close(plait_worker *worker, int timeout_ms)
{
    return close_alone(worker, true, timeout_ms);
}

/* The rest. */

uint64_t plait_worker_flags(const plait_worker *worker)
{
    if (!worker || !worker->guard)
        return 0;
    return PLAIT_WORKER_SHARED |
           (worker->guard->crew->has_thread ? PLAIT_WORKER_PROGRESS_THREAD : 0);
}

plait_id plait_worker_id(const plait_worker *worker)
{
    return worker ? worker->engine.links.site.id : 0;
}

const void *plait_worker_address(const plait_worker *worker, size_t *size)
{
    if (size)
        *size = worker ? worker->engine.links.address.size : 0;
    return worker ? worker->engine.links.address.bytes : NULL;
}

static plait_status flush(plait_worker *worker, enum flush_scope scope, plait_request *request)
{
    if (!pl_request_is_idle(request))
        return pl_request_refuse(request);
    if (!worker)
        return pl_request_reject(pl_request(request), pl_fail_null("a flush", "the worker"));
    HOLD(worker);
    return pl_flush_all(&worker->engine, scope, pl_request(request));
}

plait_status plait_worker_flush(plait_worker *worker, plait_request *request)
{
    return flush(worker, FLUSH_ALL, request);
}

plait_status plait_worker_flush_accesses(plait_worker *worker, plait_request *request)
{
    return flush(worker, FLUSH_ACCESSES, request);
}

plait_status plait_worker_counter(const plait_worker *worker, const char *name, uint64_t *value)
{
    if (!worker || !name || !value)
        return pl_fail_null(__func__, "the worker, the name or the place of the value");
    HOLD(worker);
    if (worker->guard)
        pl_guard_collect(worker->guard);
    const uint64_t *counter = pl_counters_find(&worker->engine.links.site.counters, name);
    if (!counter)
        return FAIL(
            PLAIT_ERR_INVALID,
            "the worker has no counter '%s'; the file that PLAIT_STATS_DIR writes lists them",
            name);
    *value = *counter;
    return PLAIT_OK;
}
