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

plait_status plait_request_status(const plait_request *given)
{
    const struct request *request = (const struct request *)given;
    if (UNLIKELY(!request))
        return pl_request_refuse(given);
    if (UNLIKELY(request->state.status < 0))
        pl_set_error("%s", request->error);
    return request->state.status;
}

const char *plait_request_error(const plait_request *given)
{
    const struct request *request = (const struct request *)given;
    return request && request->state.status < 0 ? request->error : "";
}

plait_status plait_cancel(plait_worker *worker, plait_request *given)
{
    struct request *request = pl_request(given);
    if (!worker || !request)
        return pl_fail_null(__func__, worker ? "the request" : "the worker");
    if (request->state.kind != REQUEST_POSTED || request->state.phase != REQUEST_RUNNING)
        return FAIL(PLAIT_ERR_BUSY, "only a receive that no message has matched can be canceled");
    if (!pl_match_holds(&worker->engine.inbox.posted, &request->item))
        return FAIL(PLAIT_ERR_INVALID, "the receive was posted on another worker");
    pl_receive_end_posted(&worker->engine, request, PLAIT_ERR_CANCELED, "the receive was canceled");
    return PLAIT_OK;
}
