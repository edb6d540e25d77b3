/* Failing requests, and running the callbacks that are due. */
#include "protocol/request.h"

plait_status pl_request_refuse(const plait_request *request)
{
    if (!request)
        return FAIL(PLAIT_ERR_INVALID, "the request is NULL; pass one set to PLAIT_REQUEST_INIT");
    return FAIL(PLAIT_ERR_BUSY, "the request is still pending, or was never initialised; wait for "
                                "it to end, or use another");
}

plait_status pl_request_reject(struct request *request, plait_status status)
{
    struct text text = pl_text(request->error, sizeof request->error);
    pl_text_add(&text, "%s", plait_last_error());
    pl_request_set(request, status, REQUEST_IDLE, REQUEST_OTHER);
    return status;
}

void pl_request_fail(struct completions *completions, struct request *request, plait_status status,
                     const char *format, ...)
{
    struct text text = pl_text(request->error, sizeof request->error);
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(&text, format, arguments);
    va_end(arguments);
    pl_request_end(completions, request, status);
}

void pl_request_end_in_turn(struct completions *completions, struct request *request,
                            plait_status status, const char *error)
{
    if (status != PLAIT_OK) {
        struct text text = pl_text(request->error, sizeof request->error);
        pl_text_add(&text, "%s", error);
    }
    if (completions->request_count > 0)
        pl_request_make_due(completions, request, status);
    else
        pl_request_end(completions, request, status);
}

static void take_due(struct completions *completions, struct request *request)
{
    pl_list_remove(&request->node);
    completions->request_count--;
    request->state.status = request->state.result;
    request->state.phase = REQUEST_IDLE;
}

void pl_request_end_early(struct completions *completions, struct request *request)
{
    if (request->state.phase != REQUEST_DUE || request->state.kind == REQUEST_FLUSH ||
        request->state.kind == REQUEST_CLOSE)
        return;
    /* It may be another worker's. */
    struct list *node = completions->requests.previous;
    while (node != &completions->requests && node != &request->node)
        node = node->previous;
    if (node == &request->node)
        take_due(completions, request);
}

void pl_completions_init(struct completions *completions, struct loop *loop)
{
    *completions = (struct completions){.loop = loop};
    pl_list_init(&completions->requests);
    pl_list_init(&completions->notices);
}

/* A callback may make progress itself, and so run those behind it. */
unsigned pl_completions_run(struct completions *completions)
{
    unsigned count = 0;
    completions->depth++;
    for (size_t due = completions->request_count; count < due && completions->request_count > 0;
         count++) {
        struct request *request = CONTAINER_OF(completions->requests.next, struct request, node);
        take_due(completions, request);
        if (request->callback)
            request->callback((plait_request *)request, request->state.result);
    }
    for (; !pl_list_empty(&completions->notices); count++) {
        struct task *notice = CONTAINER_OF(pl_list_pop(&completions->notices), struct task, node);
        notice->run(notice);
    }
    completions->depth--;
    return count;
}
