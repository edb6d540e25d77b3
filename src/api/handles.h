/* What the public handles point at, and the checks that several public calls share. */
#ifndef PLAIT_API_HANDLES_H
#define PLAIT_API_HANDLES_H

#include "base/options.h"
#include "base/stats.h"
#include "protocol/flow.h"

#include <plait/plait.h>
#include <stdatomic.h>

struct plait_context {
    struct inventory inventory;
    char *stats_directory; /* absolute, or NULL */
    atomic_size_t workers;
    struct regions regions;
};

/* How many spins to skip now, and after the next one that fails. See wait.c. */
struct spin_backoff {
    unsigned to_skip, next;
};

struct plait_worker {
    struct engine engine;
    plait_context *context;
    struct stats_source stats;
    struct spin_backoff backoff;
    struct list listeners;

    plait_lane_callback on_lane;
    void *on_lane_data;
};

struct plait_endpoint {
    struct flow flow;
    plait_error_callback on_error;
    void *user_data;
};

struct plait_key {
    plait_id peer;
    /* What a mapped access needs comes first. The rights are 0 unless it may take the fast path. */
    unsigned mapped_rights;
    uint8_t *data;
    const struct region_page *page;
    struct key key;
    struct mapping *mapping;
};

static inline plait_status pl_fail_null(const char *function, const char *argument)
{
    return FAIL(PLAIT_ERR_INVALID, "%s was given NULL for %s", function, argument);
}

static inline struct engine *pl_engine_of(plait_worker *worker)
{
    return worker ? &worker->engine : NULL;
}

static inline struct engine *pl_engine_behind(const plait_endpoint *endpoint)
{
    return endpoint ? endpoint->flow.engine : NULL;
}

/* Checks the request, and opens the buffer in it. `fault` is what else is wrong, or NULL. */
static inline plait_status pl_prepare(const struct engine *engine, plait_request *request,
                                      plait_buffer buffer, bool sends, const char *fault)
{
    if (!pl_request_is_idle(request))
        return pl_request_refuse(request);
    plait_status status = fault ? FAIL(PLAIT_ERR_INVALID, "%s", fault)
                                : pl_buffer_open(&pl_request(request)->buffer, buffer, sends,
                                                 engine && pl_detects_memory(engine));
    return status == PLAIT_OK ? status : pl_request_reject(pl_request(request), status);
}

/* A numbered endpoint takes over one use of the link. Returns NULL when memory has run out. */
plait_endpoint *pl_endpoint_create(struct link *link, bool numbered);
/* The two ends of every call that opens an endpoint: checking its arguments and reading its options
 * into `own`; and making the endpoint, which takes over one use of the link. */
plait_status pl_endpoint_check(const char *function, const plait_worker *worker,
                               const plait_endpoint_options *options, plait_endpoint_options *own,
                               plait_endpoint **out);
plait_status pl_endpoint_open(struct link *link, const plait_endpoint_options *own,
                              plait_endpoint **out);

void pl_listeners_close(plait_worker *worker);

/* A handler runs in the middle of a run, which cannot be entered again. */
static inline plait_status pl_fail_in_handler(void)
{
    return FAIL(PLAIT_ERR_BUSY, "an active message's handler cannot make progress or close its "
                                "worker; use a request's callback");
}

static inline unsigned pl_run_callbacks(plait_worker *worker)
{
    struct completions *completions = &worker->engine.completions;
    return pl_completions_due(completions) ? pl_completions_run(completions) : 0;
}

static inline unsigned pl_progress(plait_worker *worker)
{
    unsigned count = pl_loop_run(&worker->engine.links.site.loop);
    return count + pl_run_callbacks(worker);
}

/* The time at which a timeout that starts now expires. */
static inline uint64_t pl_deadline(int timeout_ms)
{
    return timeout_ms < 0 ? UINT64_MAX : pl_sys_now() + (uint64_t)timeout_ms * MILLISECOND;
}

/* Makes progress, sleeping first if there is nothing to do, but not past the deadline. */
unsigned pl_doze(plait_worker *worker, uint64_t deadline);

#endif
