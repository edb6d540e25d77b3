/* Failing requests, and running the callbacks that are due. */
#include "protocol/engine.h"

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
    if (completions->request_count > 0 || completions->turn)
        pl_request_make_due(completions, request, status);
    else
        pl_request_end(completions, request, status);
}

static void run_own(plait_request *request, plait_status status)
{
    (void)status;
    struct task *task = request->user_data;
    if (!task) {
        free(request);
        return;
    }
    pl_task_cancel(task);
    task->run(task);
}

void pl_request_own(struct request *request, struct task *task)
{
    request->callback = run_own;
    request->user_data = task;
    pl_request_set(request, PLAIT_OK, REQUEST_IDLE, REQUEST_OTHER);
}

void pl_request_disown(struct request *request)
{
    pl_request_own(request, NULL);
}

bool pl_request_is_disowned(const struct request *request)
{
    return request->callback == run_own && !request->user_data;
}

static struct request *request_at(struct list *node)
{
    return CONTAINER_OF(node, struct request, node);
}

/* Another thread may free the request from here on, unless it has a callback. */
static inline plait_status take_due(struct completions *completions, struct request *request)
{
    int16_t result = request->state.result;
    pl_list_remove(&request->node);
    completions->request_count--;
    request->state.phase = REQUEST_IDLE;
    __atomic_store_n(&request->state.status, result, __ATOMIC_RELEASE);
    return (plait_status)result;
}

static plait_status take_sorted(struct completions *completions, struct request *request)
{
    if (completions->sorted == &request->node)
        completions->sorted = request->node.previous;
    return take_due(completions, request);
}

static bool keeps_its_turn(const struct request *request)
{
    return request->state.kind == REQUEST_FLUSH || request->state.kind == REQUEST_CLOSE;
}

bool pl_completions_hold(const struct completions *completions, const struct request *request)
{
    if (request->state.phase != REQUEST_DUE)
        return false;
    const struct list *node = completions->requests.previous;
    while (node != &completions->requests && node != &request->node)
        node = node->previous;
    return node == &request->node;
}

bool pl_request_end_early(struct completions *completions, struct request *request)
{
    if (keeps_its_turn(request) || !pl_completions_hold(completions, request))
        return false;
    take_sorted(completions, request);
    return true;
}

void pl_completions_init(struct completions *completions, struct loop *loop)
{
    *completions = (struct completions){.loop = loop, .sorted = &completions->requests};
    pl_list_init(&completions->requests);
    pl_list_init(&completions->notices);
}

static void run_notice(struct completions *completions)
{
    struct task *notice = CONTAINER_OF(pl_list_pop(&completions->notices), struct task, node);
    notice->run(notice);
}

/* A callback may make progress itself, and so run those behind it. */
unsigned pl_completions_run(struct completions *completions)
{
    unsigned count = 0;
    completions->depth++;
    for (size_t due = completions->request_count; count < due && completions->request_count > 0;
         count++) {
        struct request *request = request_at(completions->requests.next);
        plait_status status = take_due(completions, request);
        if (request->callback)
            request->callback((plait_request *)request, status);
    }
    for (; !pl_list_empty(&completions->notices); count++)
        run_notice(completions);
    completions->depth--;
    return count;
}

/* With a lock. */

void pl_completions_step_out(struct completions *completions)
{
    if (completions->lock)
        completions->lock->release(CONTAINER_OF(completions, struct engine, completions));
}

void pl_completions_step_in(struct completions *completions)
{
    if (completions->lock)
        completions->lock->take(CONTAINER_OF(completions, struct engine, completions));
}

bool pl_completions_sort(struct completions *completions)
{
    bool any = false;
    for (; completions->sorted->next != &completions->requests; any = true) {
        struct request *request = request_at(completions->sorted->next);
        bool others_first = completions->sorted != &completions->requests || completions->turn;
        plait_callback callback = request->callback;
        if ((callback && callback != run_own) || (others_first && keeps_its_turn(request)))
            completions->sorted = &request->node;
        else if (callback)
            callback((plait_request *)request, take_due(completions, request));
        else
            take_due(completions, request);
    }
    return any;
}

/* Other threads add to both queues meanwhile, so it takes no more than were there at the start. */
unsigned pl_completions_take_turn(struct completions *completions)
{
    struct turn turn = {.outer = completions->turn};
    completions->turn = &turn;
    unsigned count = 0;
    size_t notices = 0;
    LIST_EACH (node, &completions->notices)
        notices++;
    for (size_t due = completions->request_count;
         count < due && completions->sorted != &completions->requests; count++) {
        struct request *request = request_at(completions->requests.next);
        plait_callback callback = request->callback;
        turn.request = callback ? request : NULL;
        plait_status status = take_sorted(completions, request);
        bool steps_out = callback && callback != run_own;
        if (steps_out)
            pl_completions_step_out(completions);
        if (callback)
            callback((plait_request *)request, status);
        if (steps_out)
            pl_completions_step_in(completions);
    }
    turn.request = NULL;
    for (; notices > 0 && !pl_list_empty(&completions->notices); notices--, count++)
        run_notice(completions);
    completions->turn = turn.outer;
    return count;
}
