/* What the public handles point at, and the checks that several public calls share. */
#ifndef PLAIT_API_HANDLES_H
#define PLAIT_API_HANDLES_H

#include "base/fork.h"
#include "base/options.h"
#include "base/stats.h"
#include "protocol/flow.h"

#include <plait/plait.h>
#include <stdatomic.h>

struct plait_context {
    struct inventory inventory;
    char *stats_directory; /* absolute, or NULL */
    unsigned generation;   /* see fork.h */
    atomic_size_t workers;
    struct regions regions;
    void *hold; /* on the library, as its threads may run while a context is open */
};

/* A wait spins before it sleeps, which pays only while the peer runs on another core. If it shares
 * this one, spinning just keeps it from running. So each spin in vain doubles the number of spins
 * that are skipped, and one that pays resets it. */
struct spin_backoff {
    unsigned to_skip, next;
};

enum { SPIN_BACKOFF_MAX = 128 };

static inline bool pl_backoff_allows(struct spin_backoff *backoff)
{
    if (backoff->to_skip == 0)
        return true;
    backoff->to_skip--;
    return false;
}

static inline void pl_backoff_learn(struct spin_backoff *backoff, bool paid)
{
    backoff->to_skip = paid ? 0 : backoff->next;
    backoff->next = paid ? 0 : (unsigned)pl_min(2 * backoff->next + 1, SPIN_BACKOFF_MAX);
}

struct plait_worker {
    struct engine engine;
    struct guard *guard; /* NULL unless it is shared */
    plait_context *context;
    struct stats_source stats;
    struct spin_backoff backoff;
    struct list listeners;

    plait_lane_callback on_lane;
    void *on_lane_data;
};

struct plait_endpoint {
    struct flow flow;
    struct bundle *bundle; /* of a pool's endpoint, and of its parts; see pool.h */
    plait_error_callback on_error;
    void *user_data;
};

struct plait_key {
    plait_id peer;
    /* What a mapped access needs comes first. The rights are 0 unless the region is mapped. */
    unsigned mapped_rights;
    uint8_t *data;
    const struct region_page *page;
    struct key key;
    struct mapping *mapping;
    const char *why_unmapped;
};

static inline plait_worker *pl_worker_of(struct engine *engine)
{
    return CONTAINER_OF(engine, plait_worker, engine);
}

/* An endpoint's worker, or NULL for NULL. */
static inline plait_worker *pl_owner(const plait_endpoint *endpoint)
{
    return endpoint ? pl_worker_of(endpoint->flow.engine) : NULL;
}

static inline struct loop *pl_loop_of(plait_worker *worker)
{
    return &worker->engine.links.site.loop;
}

static inline uint64_t pl_spin_time(const plait_worker *worker)
{
    return pl_setting(&worker->engine.links.site, SETTING_SPIN);
}

/* Polling that goes on until a deadline, or until nothing has happened for PLAIT_SPIN. */
struct spin {
    uint64_t patience, deadline, end;
    bool paid; /* something has happened */
};

static inline struct spin pl_spin_start(const plait_worker *worker, uint64_t deadline)
{
    return (struct spin){.patience = pl_spin_time(worker), .deadline = deadline};
}

/* `count` is how much was done since it was last asked. */
static inline bool pl_spin_goes_on(struct spin *spin, unsigned count)
{
    uint64_t now = pl_sys_now();
    if (count > 0 || spin->end == 0)
        spin->end = now + spin->patience;
    spin->paid |= count > 0;
    return now < spin->end && now < spin->deadline;
}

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

/* Closing a parent's handle would write to memory that the child shares with it. */
static inline plait_status pl_check_generation(const plait_context *context)
{
    if (context->generation == pl_fork_generation())
        return PLAIT_OK;
    return FAIL(PLAIT_ERR_INVALID, "the context was opened before this process was forked, and is "
                                   "still its parent's; leave it, and open another");
}

/* A request's status, and for an error its sentence in plait_last_error. */
static inline plait_status pl_request_report(const struct request *request)
{
    plait_status status = pl_request_status(request);
    if (UNLIKELY(status < 0))
        pl_set_error("%s", request->error);
    return status;
}

/* A numbered endpoint takes over one use of the link. Returns NULL when memory has run out. */
plait_endpoint *pl_endpoint_create(struct link *link, bool numbered);
void pl_endpoint_free(struct flow *flow);
/* The two ends of every call that opens an endpoint: checking its arguments and reading its options
 * into `own`; and making the endpoint, which takes over one use of the link. */
plait_status pl_endpoint_check(const char *function, const plait_worker *worker,
                               const plait_endpoint_options *options, plait_endpoint_options *own,
                               plait_endpoint **out);
plait_status pl_endpoint_open(struct link *link, const plait_endpoint_options *own,
                              plait_endpoint **out);

void pl_listeners_close(plait_worker *worker);

/* A caller's options, with what the settings add to them. */
struct worker_options {
    plait_worker_options given;
    unsigned cpu;
};

plait_status pl_worker_options_read(const plait_context *context,
                                    const plait_worker_options *options,
                                    struct worker_options *own);
/* Opens a worker that has no lock. */
plait_status pl_worker_create(plait_context *context, const char *name, plait_worker **worker);
/* These take one worker without a lock, or all of a crew's, of which no lock is held. */
plait_status pl_workers_check_closable(plait_worker *const *workers, size_t count);
/* Frees the crew too. */
plait_status pl_workers_close(plait_worker *const *workers, size_t count, bool gracefully,
                              int timeout_ms);
void pl_workers_destroy(plait_worker *const *workers, size_t count);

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
