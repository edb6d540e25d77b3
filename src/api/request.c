/* plait/request.h, but for waiting. */
#include "api/guard.h"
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

plait_status plait_cancel(plait_worker *worker, plait_request *request)
{
    struct request *inside = pl_request(request);
    if (!worker || !inside)
        return pl_fail_null(__func__, worker ? "the request" : "the worker");
    HOLD(worker);
    struct engine *engine = &worker->engine;
    if (!request->callback)
        pl_request_end_early(&engine->completions, inside);
    switch (inside->state.phase == REQUEST_RUNNING ? inside->state.kind : REQUEST_OTHER) {
    case REQUEST_SEND:
        if (inside->flow->engine == engine)
            return pl_send_cancel(inside);
        break;
    case REQUEST_STREAM:
        if (inside->receive.stream->engine == engine)
            return pl_stream_cancel(inside);
        break;
    case REQUEST_COLLECTIVE:
        if (inside->collective.team->engine != engine)
            break;
        pl_team_cancel_request(inside);
        return PLAIT_OK;
    case REQUEST_POSTED:
        if (!pl_match_holds(&engine->inbox.posted, &inside->item))
            break;
        pl_receive_end_posted(engine, inside, PLAIT_ERR_CANCELED, "the receive was canceled");
        return PLAIT_OK;
    default:
        return FAIL(
            PLAIT_ERR_BUSY,
            "only a send or a receive that has not matched can be canceled, or a collective");
    }
    return FAIL(PLAIT_ERR_INVALID, "the request was started on another worker");
}
