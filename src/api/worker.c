/* plait/worker.h, but for addresses and waiting. */
#include "api/handles.h"
#include "collective/team.h"

static void destroy(plait_worker *worker)
{
    pl_listeners_close(worker);
    pl_teams_stop(&worker->engine);
    pl_engine_close(&worker->engine);
    pl_teams_close(&worker->engine);
    pl_stats_leave(&worker->stats, &worker->engine.links.site.log);
    atomic_fetch_sub(&worker->context->workers, 1);
    free(worker);
}

plait_status plait_worker_open(plait_context *context, const plait_worker_options *options,
                               plait_worker **worker)
{
    if (worker)
        *worker = NULL;
    if (!context || !worker)
        return pl_fail_null(__func__, context ? "the place of the worker" : "the context");
    plait_worker_options own = {0};
    plait_status status = pl_read_options(options, &own, sizeof own, "plait_worker_options");
    if (status != PLAIT_OK)
        return status;
    plait_worker *opened = calloc(1, sizeof *opened);
    if (!opened)
        return pl_fail_memory("a worker");
    opened->context = context;
    opened->engine.accesses.regions = &context->regions;
    pl_list_init(&opened->listeners);
    atomic_fetch_add(&context->workers, 1);
    status = pl_engine_open(&opened->engine, &context->inventory, own.name);
    pl_teams_open(&opened->engine);
    if (status == PLAIT_OK && context->stats_directory)
        status =
            pl_stats_join(&opened->stats, context->stats_directory, pl_counters(&opened->engine));
    if (status == PLAIT_OK)
        *worker = opened;
    else
        destroy(opened);
    return status;
}

static plait_status check_closable(const plait_worker *worker)
{
    if (worker->engine.ams.in_handler)
        return pl_fail_in_handler();
    if (worker->engine.completions.depth > 0)
        return FAIL(PLAIT_ERR_BUSY, "a worker cannot be closed from one of its own callbacks");
    return PLAIT_OK;
}

plait_status plait_worker_abort(plait_worker *worker)
{
    plait_status status = worker ? check_closable(worker) : PLAIT_OK;
    if (worker && status == PLAIT_OK)
        destroy(worker);
    return status;
}

plait_status plait_worker_close(plait_worker *worker, int timeout_ms)
{
    if (!worker)
        return PLAIT_OK;
    if (check_closable(worker) != PLAIT_OK)
        return PLAIT_ERR_BUSY;
    struct engine *engine = &worker->engine;
    uint64_t deadline = pl_deadline(timeout_ms);

    pl_listeners_close(worker);
    pl_teams_stop(engine);
    pl_engine_wind_down(engine);
    pl_progress(worker);
    plait_status status;
    while ((status = pl_engine_settled(engine)) == PLAIT_PENDING && pl_sys_now() < deadline)
        pl_doze(worker, deadline);
    /* The last callbacks may make calls that fail. */
    char error[ERROR_MAX];
    snprintf(error, sizeof error, "%s", plait_last_error());
    destroy(worker);
    pl_set_error("%s", error);
    return status == PLAIT_PENDING ? PLAIT_ERR_TIMEOUT : status;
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
    const uint64_t *counter = pl_counters_find(&worker->engine.links.site.counters, name);
    if (!counter)
        return FAIL(PLAIT_ERR_INVALID,
                    "the worker has no counter '%s'; the file that PLAIT_STATS writes lists them",
                    name);
    *value = *counter;
    return PLAIT_OK;
}
