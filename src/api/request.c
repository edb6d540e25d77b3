/* plait/request.h, but for waiting. */
#include "api/handles.h"
#include "protocol/receive.h"
#include "protocol/send.h"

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
    bool sends = inside->state.kind == REQUEST_SEND;
    if (inside->state.phase != REQUEST_RUNNING || (!sends && inside->state.kind != REQUEST_POSTED))
        return FAIL(PLAIT_ERR_BUSY,
                    "only a send or a receive that has not matched can be canceled");
    if (sends ? inside->flow->engine != &worker->engine
              : !pl_match_holds(&worker->engine.inbox.posted, &inside->item))
        return FAIL(PLAIT_ERR_INVALID, "the request was started on another worker");
    if (sends)
        return pl_send_cancel(inside);
    pl_receive_end_posted(&worker->engine, inside, PLAIT_ERR_CANCELED, "the receive was canceled");
    return PLAIT_OK;
}
