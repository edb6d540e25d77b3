/* An endpoint's pending operations, and the three ways of waiting for them: flush, close, abort. */
#ifndef PLAIT_PROTOCOL_FLOW_H
#define PLAIT_PROTOCOL_FLOW_H

#include "protocol/engine.h"

/* A numbered flow takes over one use of the link. `notify` runs among the callbacks if the peer
 * fails. */
void pl_flow_open(struct flow *flow, struct link *link, bool numbered,
                  void (*notify)(struct task *));

/* The flow with this number, or NULL. */
struct flow *pl_flow_find(struct link *link, uint32_t number);

/* What a flush is for. See plait_endpoint_flush_accesses. */
enum flush_scope { FLUSH_ALL, FLUSH_ACCESSES };

/* These start an idle request. */
plait_status pl_flow_flush(struct flow *flow, enum flush_scope scope, struct request *request);
plait_status pl_flow_close(struct flow *flow, int timeout_ms, struct request *request);
/* In flush.c: flushes every flow of the worker. */
plait_status pl_flush_all(struct engine *engine, enum flush_scope scope, struct request *request);

/* Cancels all that is pending, and destroys the flow. */
void pl_flow_abort(struct flow *flow);

/* For the files of this layer. */

/* An active message that was given the flow has gone. A peer keeps one unnumbered flow for good,
 * and others only while they are in use. */
void pl_flow_end_reply(struct flow *flow);
/* Adds a request that has started to the pending ones. */
void pl_flow_add(struct flow *flow, struct request *request);
/* Ends a pending send. Only the link's own error makes later flushes fail. */
void pl_flow_end_send(struct request *request, plait_status status);
/* Lets the flushes of accesses pass a pending send that has come to need its receiver. */
void pl_flow_let_pass(struct request *request);
/* As pl_link_reached, for all that the flow has sent. */
plait_status pl_flow_reached(struct flow *flow, bool kernel_suffices);
/* The first step of a graceful close: ends its stream, and cancels its receives. */
void pl_flow_wind_down(struct flow *flow);
void pl_flow_link_lost(struct flow *flow);

static inline void pl_flow_touch(struct flow *flow)
{
    if (UNLIKELY(!pl_list_linked(&flow->unflushed_node)))
        pl_list_append(&flow->engine->unflushed, &flow->unflushed_node);
}

#endif
