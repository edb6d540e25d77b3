/* The flows of flow.h. A flush or a close takes its place among the pending sends. When it is the
 * oldest, every earlier send has ended, and it asks the link whether the peer has reached
 * its mark. Sends that end by the peer's DONE need no mark: that is the proof. A flush that
 * follows accesses asks the peer itself instead (fence.c). */
#include "protocol/flow.h"

#include "protocol/access.h"
#include "protocol/receive.h"
#include "protocol/send.h"
#include "protocol/stream.h"

static struct request *oldest(const struct flow *flow)
{
    return CONTAINER_OF(flow->pending.next, struct request, node);
}

struct flow *pl_flow_find(struct link *link, uint32_t number)
{
    LIST_EACH (node, &pl_peer(link)->flows)
        if (pl_flow_at(node)->number >= number)
            return pl_flow_at(node)->number == number ? pl_flow_at(node) : NULL;
    return NULL;
}

/* Gives the flow the lowest free number. Without a gap, that takes no search. */
static void enlist_numbered(struct peer *peer, struct flow *flow)
{
    struct list *before = peer->flows.previous;
    while (before != &peer->flows && pl_flow_at(before)->number == FLOW_UNNUMBERED)
        before = before->previous;
    flow->number = peer->link.numbered++;
    if (before != &peer->flows && pl_flow_at(before)->number >= flow->number) {
        flow->number = 0;
        for (before = &peer->flows; pl_flow_at(before->next)->number == flow->number;
             before = before->next)
            flow->number++;
    }
    pl_list_append(before->next, &flow->peer_node);
}

static void renew_origin(struct flow *flow)
{
    flow->origin = (struct origin){.number = ++flow->engine->accesses.origins & INT32_MAX};
}

void pl_flow_open(struct flow *flow, struct link *link, bool numbered,
                  void (*notify)(struct task *))
{
    *flow = (struct flow){.link = link,
                          .gate = pl_engine(link)->gated ? &pl_closed_gate : link,
                          .engine = pl_engine(link),
                          .number = FLOW_UNNUMBERED};
    renew_origin(flow);
    pl_list_init(&flow->unflushed_node);
    pl_list_init(&flow->pending);
    pl_task_init(&flow->notice, notify);
    if (numbered) {
        enlist_numbered(pl_peer(link), flow);
        pl_stream_adopt(flow);
    } else {
        pl_list_append(&pl_peer(link)->flows, &flow->peer_node);
    }
}

/* Another thread may be about to reply on it, so it becomes one of the worker's own. */
static void keep_for_replies(struct flow *flow)
{
    flow->number = FLOW_UNNUMBERED;
    flow->stream = NULL;
    flow->closing = false;

    pl_list_append(&pl_peer(flow->link)->flows, &flow->peer_node);
}

static void destroy(struct flow *flow)
{
    struct link *link = flow->link;
    bool numbered = flow->number != FLOW_UNNUMBERED;
    if (flow->stream)
        pl_stream_leave(flow->stream);
    pl_list_remove(&flow->unflushed_node);
    pl_list_remove(&flow->peer_node);
    if (flow->replies > 0 && !flow->engine->links.closing)
        keep_for_replies(flow);
    else
        flow->engine->free_flow(flow);
    if (numbered) {
        link->numbered--;
        pl_link_release(link);
    }
}

void pl_flow_end_reply(struct flow *flow)
{
    struct list *before = flow->peer_node.previous;
    bool is_spare = flow->number == FLOW_UNNUMBERED && before != &pl_peer(flow->link)->flows &&
                    pl_flow_at(before)->number == FLOW_UNNUMBERED;
    if (--flow->replies == 0 && is_spare && pl_list_empty(&flow->pending) &&
        pl_accesses_applied(flow) && pl_flow_reached(flow, false) == PLAIT_OK)
        destroy(flow);
}

void pl_flow_add(struct flow *flow, struct request *request)
{
    request->flow = flow;
    request->mark = flow->mark;
    pl_list_append(&flow->pending, &request->node);
    pl_link_hold(flow->link);
}

/* The position that a wait is for, or 0 if the peer has said that it has handled so much. It may
 * say that before the link's own acknowledgement shows it. */
static uint64_t goal(const struct flow *flow, uint64_t mark)
{
    const struct dealings *dealings = pl_peer(flow->link)->dealings;
    uint64_t position = pl_link_failed(flow->link) ? mark : pl_max(mark, flow->soft_mark);
    return dealings && position <= dealings->applied ? 0 : position;
}

plait_status pl_flow_reached(struct flow *flow, bool kernel_suffices)
{
    return flow->lost ? flow->link->status
                      : pl_link_reached(flow->link, goal(flow, flow->mark), kernel_suffices);
}

/* Takes a request out of the pending list. It may have been staged after the next one started,
 * which therefore inherits its mark. */
static void leave_line(struct request *request)
{
    if (request->node.next != &request->flow->pending) {
        struct request *next = CONTAINER_OF(request->node.next, struct request, node);
        next->mark = pl_max(next->mark, request->mark);
    }
    pl_list_remove(&request->node);
}

static void detach(struct request *request)
{
    leave_line(request);
    pl_link_let_go(request->flow->link);
    if (request->state.kind == REQUEST_FLUSH)
        request->flow->passing -= request->transfer.operation.kernel_suffices;
    if (request->state.kind == REQUEST_CLOSE) {
        pl_timer_stop(&request->close.deadline);
        pl_task_cancel(&request->close.give_up);
    }
}

/* Returns false if the flow is gone. */
static bool end_oldest_wait(struct flow *flow, plait_status status)
{
    struct request *request = oldest(flow);
    const char *error = pl_link_error(flow->link);
    detach(request);
    if (status == PLAIT_OK && request->state.kind == REQUEST_FLUSH && request->flush.refused) {
        status = PLAIT_ERR_ACCESS;
        error = "the peer refused an earlier put or atomic: " REFUSAL_CAUSES;
    }
    pl_request_end_in_turn(&flow->engine->completions, request, status, error);
    if (request->state.kind != REQUEST_CLOSE)
        return true;
    destroy(flow);
    return false;
}

static bool is_wait(const struct request *request)
{
    return request->state.kind == REQUEST_FLUSH || request->state.kind == REQUEST_CLOSE;
}

static plait_status await(struct flow *flow, struct request *request)
{
    struct operation *operation = &request->transfer.operation;
    operation->position = goal(flow, request->mark);
    if (flow->lost)
        return flow->link->status;
    if (request->state.kind == REQUEST_FLUSH && !pl_accesses_applied(flow))
        return pl_accesses_await(flow, operation);
    return pl_link_await(flow->link, operation);
}

static void advance(struct flow *flow)
{
    while (!pl_list_empty(&flow->pending) && is_wait(oldest(flow))) {
        if (pl_list_linked(&oldest(flow)->transfer.operation.node))
            return;
        plait_status status = await(flow, oldest(flow));
        if (status == PLAIT_PENDING || !end_oldest_wait(flow, status))
            return;
    }
}

static void wait_ended(struct operation *operation, plait_status status)
{
    struct flow *flow = pl_request_of(operation)->flow;
    /* After an error, the link is asked again for the hard mark alone. */
    if (status != PLAIT_OK || end_oldest_wait(flow, status))
        advance(flow);
}

void pl_flow_end_send(struct request *request, plait_status status)
{
    struct flow *flow = request->flow;
    struct completions *completions = &flow->engine->completions;
    /* Its operation has a position if it was staged. */
    const struct operation *operation = &request->transfer.operation;
    uint64_t *mark = operation->expendable ? &flow->soft_mark : &request->mark;
    *mark = pl_max(*mark, operation->position);
    flow->mark = pl_max(flow->mark, request->mark);
    detach(request);
    if (status == PLAIT_OK) {
        pl_request_end(completions, request, status);
    } else if (status == flow->link->status) {
        flow->lost = true;
        pl_request_fail(completions, request, status, "%s", pl_link_error(flow->link));
    } else if (status == PLAIT_ERR_ACCESS) {
        pl_request_fail(completions, request, status,
                        PEER_FORMAT " refused the access: " REFUSAL_CAUSES,
                        pl_link_peer(flow->link));
    } else if (status == PLAIT_ERR_UNREACHABLE) {
        pl_request_fail(completions, request, status,
                        "the atomic did not run: its region takes only hardware atomics, and no "
                        "RDMA lane leads to the first card of " PEER_FORMAT
                        "; between local processes, leave shm out of PLAIT_TRANSPORTS",
                        pl_link_peer(flow->link));
    } else if (status == PLAIT_ERR_OUTCOME_UNKNOWN) {
        pl_request_fail(completions, request, status,
                        "a hardware atomic may or may not have run: its lane to " PEER_FORMAT
                        " was lost, which an access to a closed region also causes",
                        pl_link_peer(flow->link));
    } else {
        pl_request_fail(completions, request, status, "%s to " PEER_FORMAT " was given up: %s",
                        request->state.kind == REQUEST_SEND ? "a send" : "an access",
                        pl_link_peer(flow->link),
                        status == PLAIT_ERR_DEVICE ? pl_buffer_cause(&request->buffer)
                                                   : plait_status_text(status));
    }
    advance(flow);
}

static void add_wait(struct flow *flow, struct request *request, enum request_kind kind)
{
    pl_request_start(request, kind);
    pl_request_operation(request, wait_ended)->kernel_suffices = kind == REQUEST_CLOSE;
    pl_flow_add(flow, request);
}

/* Moves the sends that wait for a receive behind the flush, as far back as the wait before it. */
static void pass_offers(struct flow *flow, struct request *flush)
{
    for (struct list *node = flush->node.previous; node != &flow->pending;) {
        struct request *request = CONTAINER_OF(node, struct request, node);
        node = node->previous;
        if (is_wait(request))
            return;
        if (request->state.kind == REQUEST_SEND && pl_send_needs_receiver(request)) {
            leave_line(request);
            pl_list_append(flush->node.next, &request->node);
        }
    }
}

void pl_flow_let_pass(struct request *request)
{
    struct flow *flow = request->flow;
    /* A flood's every send comes here, and would search all those behind it. */
    if (flow->passing == 0)
        return;
    for (struct list *node = request->node.next; node != &flow->pending;) {
        struct request *wait = CONTAINER_OF(node, struct request, node);
        node = node->next;
        if (!is_wait(wait))
            continue;
        if (wait->state.kind != REQUEST_FLUSH || !wait->transfer.operation.kernel_suffices)
            break;
        leave_line(request);
        pl_list_append(node, &request->node);
    }
    advance(flow);
}

plait_status pl_flow_flush(struct flow *flow, enum flush_scope scope, struct request *request)
{
    struct request *last = CONTAINER_OF(flow->pending.previous, struct request, node);
    bool behind_close = !pl_list_empty(&flow->pending) && last->state.kind == REQUEST_CLOSE;
    pl_mapped_barrier();
    add_wait(flow, request, REQUEST_FLUSH);
    request->flush = flow->origin;
    renew_origin(flow);
    /* A worker's flush covers endpoints that are closing, whose close has to stay last. */
    if (behind_close) {
        pl_link_recall(flow->link, &last->transfer.operation);
        pl_list_remove(&last->node);
        pl_list_append(&flow->pending, &last->node);
    }
    if (scope == FLUSH_ACCESSES) {
        request->transfer.operation.kernel_suffices = true;
        flow->passing++;
        pass_offers(flow, request);
    }
    advance(flow);
    return pl_request_started(request);
}

static void stop_receiving(struct flow *flow)
{
    if (flow->closing)
        return;
    flow->closing = true;
    pl_task_cancel(&flow->notice);
    pl_receive_end_named(flow, PLAIT_ERR_CANCELED,
                         "the endpoint that the receive names was closed");
    if (flow->stream)
        pl_stream_stop_receiving(flow->stream);
}

void pl_flow_wind_down(struct flow *flow)
{
    if (flow->stream && !flow->closing)
        pl_stream_wind_down(flow->stream);
    stop_receiving(flow);
}

void pl_flow_link_lost(struct flow *flow)
{
    atomic_store_explicit(&flow->clear, false, memory_order_relaxed);
    if (pl_link_failed(flow->link)) {
        pl_receive_end_named(flow, flow->link->status, pl_link_error(flow->link));
        if (!flow->closing && flow->number != FLOW_UNNUMBERED)
            pl_completions_notify(&flow->engine->completions, &flow->notice);
        return;
    }
    /* It has retired, and positions start again. */
    flow->mark = flow->soft_mark = 0;
    LIST_EACH (node, &flow->pending)
        CONTAINER_OF(node, struct request, node)->mark = 0;
}

void pl_flow_abort(struct flow *flow)
{
    stop_receiving(flow);
    /* Named receives may have been posted since a worker began to close. */
    pl_receive_end_named(flow, PLAIT_ERR_CANCELED, "the worker was closed");
    while (!pl_list_empty(&flow->pending)) {
        struct request *request = oldest(flow);
        detach(request);
        if (pl_access_adopt(request))
            continue;
        if (request->state.kind == REQUEST_SEND)
            pl_send_withdraw(request);
        else if (request->state.kind == REQUEST_ACCESS)
            pl_access_withdraw(request);
        pl_link_recall(flow->link, &request->transfer.operation);
        if (request->state.kind == REQUEST_CLOSE)
            pl_request_fail(
                &flow->engine->completions, request, PLAIT_ERR_TIMEOUT,
                "the close timed out before " PEER_FORMAT
                " had all that was sent; check that the peer makes progress and receives it",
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
    pl_flow_wind_down(flow);
    add_wait(flow, request, REQUEST_CLOSE);
    pl_timer_init(&request->close.deadline, deadline_passed);
    pl_task_init(&request->close.give_up, give_up);
    advance(flow);
    if (request->state.phase == REQUEST_STARTING && timeout_ms >= 0)
        pl_timer_start(loop, &request->close.deadline, (uint64_t)timeout_ms * MILLISECOND);
    return pl_request_started(request);
}
