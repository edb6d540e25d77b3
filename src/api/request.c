/* plait/request.h, but for waiting. */
#include "api/crew.h"
#include "collective/team.h"
#include "protocol/receive.h"
#include "protocol/send.h"
#include "protocol/stream.h"

void plait_request_init(plait_request *request, plait_callback callback, void *user_data)
{
    if (!request)
        return;
    request->callback = callback;
    request->user_data = user_data;
    pl_request_set(pl_request(request), PLAIT_OK, REQUEST_IDLE, REQUEST_OTHER);
}

plait_status plait_request_status(const plait_request *request)
{
    const struct request *inside = (const struct request *)request;
    if (UNLIKELY(!inside))
        return pl_request_refuse(request);
    return pl_request_report(inside);
}

const char *plait_request_error(const plait_request *request)
{
    const struct request *inside = (const struct request *)request;
    return inside && pl_request_status(inside) < 0 ? inside->error : "";
}

static enum request_kind running_kind(const struct request *request)
{
    return request->state.phase == REQUEST_RUNNING ? request->state.kind : REQUEST_OTHER;
}

/* False only for a request that could be canceled on another worker. */
static bool belongs_to(const struct request *request, const struct engine *engine)
{
    switch (running_kind(request)) {
    case REQUEST_SEND:
        return request->flow->engine == engine;
    case REQUEST_STREAM:
        return request->receive.stream->engine == engine;
    case REQUEST_COLLECTIVE:
        return request->collective.team->engine == engine;
    case REQUEST_POSTED:
        return pl_match_holds(&engine->inbox.posted, &request->item);
    default:
        return true;
    }
}

/* NULL if it is too late. Any of the workers may be ending the request. */
static plait_worker *find_in_pool(struct crew *crew, const struct request *request)
{
    pl_crew_freeze(crew);
    enum request_kind kind = running_kind(request);
    bool may_be_canceled = kind == REQUEST_SEND || kind == REQUEST_STREAM ||
                           kind == REQUEST_COLLECTIVE || kind == REQUEST_POSTED;
    plait_worker *found = NULL;
    for (size_t index = 0; index < crew->count && !found; index++) {
        const struct engine *engine = &crew->workers[index]->engine;
        /* The last one says so if the request is none of the pool's. */
        if (may_be_canceled ? index + 1 == crew->count || belongs_to(request, engine)
                            : pl_completions_hold(&engine->completions, request))
            found = crew->workers[index];
    }
    pl_crew_thaw(crew);
    return found;
}

static plait_status fail_too_late(void)
{
    return FAIL(PLAIT_ERR_BUSY,
                "only a send or a receive that has not matched can be canceled, or a collective");
}

plait_status plait_cancel(plait_worker *worker, plait_request *request)
{
    struct request *inside = pl_request(request);
    if (!worker || !inside)
        return pl_fail_null(__func__, worker ? "the request" : "the worker");
    if (worker->guard && worker->guard->crew->count > 1)
        worker = find_in_pool(worker->guard->crew, inside);
    if (!worker)
        return fail_too_late();
    HOLD(worker);
    struct engine *engine = &worker->engine;
    if (!request->callback && pl_request_end_early(&engine->completions, inside) && worker->guard)
        worker->guard->happened = worker->guard->ended = true;
    if (!belongs_to(inside, engine))
        return FAIL(PLAIT_ERR_INVALID, "the request was started on another worker");
    switch (running_kind(inside)) {
    case REQUEST_SEND:
        return pl_send_cancel(inside);
    case REQUEST_STREAM:
        return pl_stream_cancel(inside);
    case REQUEST_COLLECTIVE:
        pl_team_cancel_request(inside);
        return PLAIT_OK;
    case REQUEST_POSTED:
        pl_receive_end_posted(engine, inside, PLAIT_ERR_CANCELED, "the receive was canceled");
        return PLAIT_OK;
    default:
        return fail_too_late();
    }
}
