/* plait/pool.h, but for endpoints. A pool is a crew with an address. */
#include "api/pool.h"

plait_status plait_pool_open(plait_context *context, size_t workers,
                             const plait_worker_options *options, plait_pool **pool)
{
    if (pool)
        *pool = NULL;
    if (!context || !pool)
        return pl_fail_null(__func__, context ? "the place of the pool" : "the context");
    if (workers < 1 || workers > PLAIT_POOL_MAX)
        return FAIL(PLAIT_ERR_INVALID, "a pool has from 1 to %d workers, not %zu", PLAIT_POOL_MAX,
                    workers);
    struct worker_options own;
    struct crew *crew = NULL;
    plait_status status = pl_worker_options_read(context, options, &own);
    if (status == PLAIT_OK)
        status = pl_crew_open(context, workers, &own.given, &crew);
    if (!crew)
        return status;
    crew->is_pool = true;
    struct addresses addresses = {.count = workers};
    for (size_t i = 0; i < workers; i++)
        addresses.workers[i] = crew->workers[i]->engine.links.address.bytes;
    plait_pool *opened = malloc(sizeof *opened);
    uint8_t *address = opened ? pl_addresses_join(&addresses) : NULL;
    if (!address) {
        free(opened);
        pl_workers_close(crew->workers, workers, false, 0);
        return pl_fail_memory("a pool");
    }
    *opened = (plait_pool){crew, address};
    *pool = opened;
    return PLAIT_OK;
}

plait_status plait_pool_close(plait_pool *pool, int timeout_ms)
{
    if (!pool)
        return PLAIT_OK;
    plait_status status = pl_workers_check_closable(pool->crew->workers, pool->crew->count);
    if (status != PLAIT_OK)
        return status;
    status = pl_workers_close(pool->crew->workers, pool->crew->count, true, timeout_ms);
    free(pool->address);
    free(pool);
    return status;
}

const void *plait_pool_address(const plait_pool *pool, size_t *size)
{
    if (size)
        *size = pool ? pl_record_size(pool->address) : 0;
    return pool ? pool->address : NULL;
}

plait_worker *plait_pool_worker_at(const plait_pool *pool, size_t index)
{
    return pool && index < pool->crew->count ? pool->crew->workers[index] : NULL;
}

plait_worker *plait_pool_worker(plait_pool *pool)
{
    return pool ? pool->crew->workers[pl_crew_index(pool->crew)] : NULL;
}

plait_status plait_pool_bind(plait_pool *pool, size_t index)
{
    if (!pool)
        return pl_fail_null(__func__, "the pool");
    struct crew *crew = pool->crew;
    if (index == PLAIT_POOL_NEXT)
        index = (pl_crew_index(crew) + 1) % crew->count;
    if (index >= crew->count)
        return FAIL(PLAIT_ERR_INVALID, "the pool's workers are 0 to %zu, and not %zu",
                    crew->count - 1, index);
    struct standing standing = pl_crew_standing(crew);
    standing.worker = (uint8_t)(index + 1);
    pl_crew_set_standing(crew, standing);
    return pl_crew_index(crew) == index ? PLAIT_OK : pl_fail_memory("a thread's binding");
}

plait_status plait_pool_set_am_handler(plait_pool *pool, unsigned id, plait_am_handler handler,
                                       void *user_data)
{
    plait_status status = pool ? PLAIT_OK : pl_fail_null(__func__, "the pool");
    for (size_t i = 0; pool && status == PLAIT_OK && i < pool->crew->count; i++)
        status = plait_am_set_handler(pool->crew->workers[i], id, handler, user_data);
    return status;
}

/* Gathering. */

struct gathered {
    struct request request;
    struct task ended;
    struct gathering *gathering;
    plait_worker *worker;
};

struct gathering {
    struct request *whole;
    atomic_size_t left; /* the parts, and one for the call that starts them */
    size_t count;
    struct gathered parts[];
};

/* The caller holds the worker's lock. The first error among the parts is the whole's. */
static void finish(struct gathering *gathering, plait_worker *worker)
{
    const struct request *failed = &gathering->parts[0].request;
    for (size_t i = 1; i < gathering->count && pl_request_status(failed) == PLAIT_OK; i++)
        failed = &gathering->parts[i].request;
    pl_request_end_in_turn(&worker->engine.completions, gathering->whole, pl_request_status(failed),
                           failed->error);
    free(gathering);
}

static void part_ended(struct task *task)
{
    struct gathered *part = CONTAINER_OF(task, struct gathered, ended);
    struct gathering *gathering = part->gathering;
    plait_worker *worker = part->worker;
    if (atomic_fetch_sub(&gathering->left, 1) == 1)
        finish(gathering, worker);
}

plait_status pl_gather(struct crew *crew, size_t count, part_starter start, void *argument,
                       plait_request *request)
{
    struct gathering *gathering = malloc(sizeof *gathering + count * sizeof *gathering->parts);
    struct request *whole = pl_request(request);
    if (!gathering)
        return pl_request_reject(whole, pl_fail_memory("an operation on a whole pool"));
    *gathering = (struct gathering){whole, count + 1, count};
    pl_request_set(whole, PLAIT_PENDING, REQUEST_RUNNING, REQUEST_FLUSH);
    size_t ended = 1;
    for (size_t i = 0; i < count; i++) {
        struct gathered *part = &gathering->parts[i];
        part->worker = crew->workers[i % crew->count];
        part->gathering = gathering;
        pl_task_init(&part->ended, part_ended);
        pl_request_own(&part->request, &part->ended);
        ended += start(argument, i, (plait_request *)&part->request) != PLAIT_PENDING;
    }
    if (atomic_fetch_sub(&gathering->left, ended) > ended)
        return PLAIT_PENDING;
    HOLD(crew->workers[0]);
    whole->state.phase = REQUEST_STARTING;
    finish(gathering, crew->workers[0]);
    return pl_request_started(whole);
}

static plait_status flush_worker(void *crew, size_t index, plait_request *request)
{
    return plait_worker_flush(((struct crew *)crew)->workers[index], request);
}

plait_status plait_pool_flush(plait_pool *pool, plait_request *request)
{
    if (!pl_request_is_idle(request))
        return pl_request_refuse(request);
    if (!pool)
        return pl_request_reject(pl_request(request), pl_fail_null(__func__, "the pool"));
    return pl_gather(pool->crew, pool->crew->count, flush_worker, pool->crew, request);
}
