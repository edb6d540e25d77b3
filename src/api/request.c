/* plait/request.h, but for waiting. */
#include "api/handles.h"
#include "protocol/receive.h"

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
    if (UNLIKELY(inside->state.status < 0))
        pl_set_error("%s", inside->error);
    return inside->state.status;
}

const char *plait_request_error(const plait_request *request)
{
    const struct request *inside = (const struct request *)request;
    return inside && inside->state.status < 0 ? inside->error : "";
}

plait_status plait_cancel(plait_worker *worker, plait_request *request)
{
    struct request *inside = pl_request(request);
    if (!worker || !inside)
        return pl_fail_null(__func__, worker ? "the request" : "the worker");
    if (inside->state.kind != REQUEST_POSTED || inside->state.phase != REQUEST_RUNNING)
        return FAIL(PLAIT_ERR_BUSY, "only a receive that no message has matched can be canceled");
    if (!pl_match_holds(&worker->engine.inbox.posted, &inside->item))
        return FAIL(PLAIT_ERR_INVALID, "the receive was posted on another worker");
    pl_receive_end_posted(&worker->engine, inside, PLAIT_ERR_CANCELED, "the receive was canceled");
    return PLAIT_OK;
}
