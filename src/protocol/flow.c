/* The flows of flow.h. A flush or a close takes its place among the pending sends. When it is the
 * oldest, every earlier send has ended, and it asks the link whether the peer has reached
 * its mark. Sends that end by the peer's DONE need no mark: that is the proof. */
#include "protocol/flow.h"

#include "protocol/receive.h"
#include "protocol/send.h"

static struct request *oldest(const struct flow *flow)
{
    return CONTAINER_OF(flow->pending.next, struct request, node);
}

void pl_flow_open(struct flow *flow, struct link *link, void (*notify)(struct task *),
                  void (*destroy)(struct flow *))
{
    *flow = (struct flow){.link = link, .engine = pl_engine(link), .destroy = destroy};
    pl_list_init(&flow->unflushed_node);
    pl_list_init(&flow->pending);
    pl_task_init(&flow->notice, notify);
    pl_list_append(&pl_peer(link)->flows, &flow->peer_node);
}

static void destroy(struct flow *flow)
{
    struct link *link = flow->link;
    pl_list_remove(&flow->unflushed_node);
    pl_list_remove(&flow->peer_node);
    flow->destroy(flow);
    pl_link_release(link);
}

void pl_flow_add(struct flow *flow, struct request *request)
{
    request->flow = flow;
    request->mark = flow->mark;
    pl_list_append(&flow->pending, &request->node);
}

plait_status pl_flow_reached(struct flow *flow, bool kernel_suffices)
{
    return flow->lost ? flow->link->status
                      : pl_link_reached(flow->link, flow->mark, kernel_suffices);
}

/* Takes a request out of the flow. It may have been staged after the next one started, which
 * therefore inherits its mark. */
static void detach(struct request *request)
{
    if (request->node.next != &request->flow->pending) {
        struct request *next = CONTAINER_OF(request->node.next, struct request, node);
        next->mark = pl_max(next->mark, request->mark);
    }
    pl_list_remove(&request->node);
    if (request->state.kind == REQUEST_CLOSE) {
        pl_timer_stop(&request->close.deadline);
        pl_task_cancel(&request->close.give_up);
    }
}

/* Returns false if the flow is gone. */
static bool end_oldest_wait(struct flow *flow, plait_status status)
{
    struct request *request = oldest(flow);
    detach(request);
    pl_request_end_in_turn(&flow->engine->completions, request, status, pl_link_error(flow->link));
    if (request->state.kind != REQUEST_CLOSE)
        return true;
    destroy(flow);
    return false;
}

static void advance(struct flow *flow)
{
    while (!pl_list_empty(&flow->pending) && oldest(flow)->state.kind != REQUEST_SEND) {
        struct operation *operation = &oldest(flow)->transfer.operation;
        if (pl_list_linked(&operation->node))
            return;
        operation->position = oldest(flow)->mark;
        plait_status status =
            flow->lost ? flow->link->status : pl_link_await(flow->link, operation);
        if (status == PLAIT_PENDING || !end_oldest_wait(flow, status))
            return;
    }
}

static void wait_ended(struct operation *operation, plait_status status)
{
    struct flow *flow = pl_request_of(operation)->flow;
    if (end_oldest_wait(flow, status))
        advance(flow);
}

void pl_flow_end_send(struct request *request, plait_status status)
{
    struct flow *flow = request->flow;
    struct completions *completions = &flow->engine->completions;
    /* Its operation has a position if it was staged. */
    request->mark = pl_max(request->mark, request->transfer.operation.position);
    flow->mark = pl_max(flow->mark, request->mark);
    detach(request);
    if (status == PLAIT_OK) {
        pl_request_end(completions, request, status);
    } else if (status == flow->link->status) {
        flow->lost = true;
        pl_request_fail(completions, request, status, "%s", pl_link_error(flow->link));
    } else {
        pl_request_fail(completions, request, status, "a send to " PEER_FORMAT " was given up: %s",
                        pl_link_peer(flow->link), plait_status_text(status));
    }
    advance(flow);
}

static void add_wait(struct flow *flow, struct request *request, enum request_kind kind)
{
    pl_request_start(request, kind);
    pl_request_operation(request, wait_ended)->kernel_suffices = kind == REQUEST_CLOSE;
    pl_flow_add(flow, request);
}

plait_status pl_flow_flush(struct flow *flow, struct request *request)
{
    struct request *last = CONTAINER_OF(flow->pending.previous, struct request, node);
    bool behind_close = !pl_list_empty(&flow->pending) && last->state.kind == REQUEST_CLOSE;
    add_wait(flow, request, REQUEST_FLUSH);
    /* A worker's flush covers endpoints that are closing, whose close has to stay last. */
    if (behind_close) {
        pl_link_recall(flow->link, &last->transfer.operation);
        pl_list_remove(&last->node);
        pl_flow_add(flow, last);
    }
    advance(flow);
    return pl_request_started(request);
}

void pl_flow_stop_receiving(struct flow *flow)
{
    flow->closing = true;
    pl_task_cancel(&flow->notice);
    pl_receive_end_named(flow, PLAIT_ERR_CANCELED,
                         "the endpoint that the receive names was closed");
}

void pl_flow_link_failed(struct flow *flow)
{
    pl_receive_end_named(flow, flow->link->status, pl_link_error(flow->link));
    if (!flow->closing)
        pl_list_append(&flow->engine->completions.notices, &flow->notice.node);
}

void pl_flow_abort(struct flow *flow)
{
    pl_flow_stop_receiving(flow);
    while (!pl_list_empty(&flow->pending)) {
        struct request *request = oldest(flow);
        detach(request);
        if (request->state.kind == REQUEST_SEND)
            pl_send_withdraw(request);
        pl_link_recall(flow->link, &request->transfer.operation);
        if (request->state.kind == REQUEST_CLOSE)
            pl_request_fail(&flow->engine->completions, request, PLAIT_ERR_TIMEOUT,
                            "the close timed out before " PEER_FORMAT
                            " had all that was sent; check "
                            "that the peer makes progress and receives it",
                            pl_link_peer(flow->link));
        else
            pl_request_fail(&flow->engine->completions, request, PLAIT_ERR_CANCELED,
                            "the endpoint to " PEER_FORMAT " was closed by force",
                            pl_link_peer(flow->link));
    }
    destroy(flow);
}

static void give_up(struct task *task)
{
    pl_flow_abort(CONTAINER_OF(task, struct request, close.give_up)->flow);
}

/* The caller may have been away, so what the peer has done meanwhile is looked at first. */
static void deadline_passed(struct timer *timer)
{
    struct request *request = CONTAINER_OF(timer, struct request, close.deadline);
    pl_link_schedule(request->flow->link);
    pl_task_defer(&request->flow->engine->links.site.loop, &request->close.give_up);
}

plait_status pl_flow_close(struct flow *flow, int timeout_ms, struct request *request)
{
    struct loop *loop = &flow->engine->links.site.loop;
    pl_flow_stop_receiving(flow);
    add_wait(flow, request, REQUEST_CLOSE);
    pl_timer_init(&request->close.deadline, deadline_passed);
    pl_task_init(&request->close.give_up, give_up);
    advance(flow);
    if (request->state.phase == REQUEST_STARTING && timeout_ms >= 0)
        pl_timer_start(loop, &request->close.deadline, (uint64_t)timeout_ms * MILLISECOND);
    return pl_request_started(request);
}
