/* Ordering accesses, and learning that they have been applied.
 *
 * The channel's acknowledgement says that frames have arrived, not that they have been handled. So
 * a flush that follows accesses takes a round trip of its own, FLUSH and FLUSHED. Refusals travel
 * the same way back, and so are known by then.
 *
 * Frames are handled in order, so between short accesses a fence is nothing at all. Two things can
 * overtake, and both are held back in the link's queue, where messages keep their order too:
 *
 *   - anything can overtake a loose access, so the fence leaves a gate that waits for those to end;
 *   - a mapped access or an errand can overtake any frame, so it waits there for the round trip. */
#include "protocol/access.h"

static void ask_to_flush(struct link *link, uint64_t position)
{
    struct dealings *dealings = pl_peer(link)->dealings;
    if (position <= dealings->asked)
        return;
    dealings->asked = link->outlet->position;
    pl_link_tell(link, FRAME_FLUSH, dealings->asked);
}

plait_status pl_accesses_await(struct flow *flow, struct operation *operation)
{
    struct link *link = flow->link;
    if (pl_link_failed(link))
        return link->status;
    /* A link that has retired had handled everything. */
    if (!link->outlet)
        return PLAIT_OK;
    operation->position = pl_max(operation->position, flow->access_mark);
    pl_list_append(&pl_peer(link)->dealings->flushing, &operation->node);
    ask_to_flush(link, operation->position);
    return PLAIT_PENDING;
}

void pl_fence_wake(struct link *link)
{
    struct dealings *dealings = pl_peer(link)->dealings;
    if (dealings->gated)
        pl_link_schedule(link);
    dealings->gated = false;
}

static enum reading flush_frame(struct link *link, const struct frame *frame)
{
    pl_link_tell(link, FRAME_FLUSHED, frame->word);
    return READ_ON;
}

static enum reading flushed_frame(struct link *link, const struct frame *frame)
{
    struct dealings *dealings = pl_peer(link)->dealings;
    if (!dealings || frame->word > dealings->asked)
        return pl_link_refuse(link, "an answer to a flush that was not asked for");
    dealings->applied = pl_max(dealings->applied, frame->word);
    pl_fence_wake(link);
    struct list waiting;
    pl_list_move(&waiting, &dealings->flushing);
    while (!pl_list_empty(&waiting)) {
        struct operation *operation = CONTAINER_OF(pl_list_pop(&waiting), struct operation, node);
        if (operation->position <= dealings->applied)
            operation->end(operation, PLAIT_OK);
        else
            pl_list_append(&dealings->flushing, &operation->node);
    }
    return READ_ON;
}

static struct origin *find_origin(struct flow *flow, uint64_t number)
{
    if (flow->origin.number == number)
        return &flow->origin;
    LIST_EACH (node, &flow->pending) {
        struct request *request = CONTAINER_OF(node, struct request, node);
        if (request->state.kind == REQUEST_FLUSH && request->flush.number == number)
            return &request->flush;
    }
    return NULL;
}

/* The endpoint may have been closed meanwhile. */
static enum reading refused_frame(struct link *link, const struct frame *frame)
{
    /* The frame names no region, but a short put that a card has refused is repeated just so. */
    struct dealings *dealings = pl_peer(link)->dealings;
    if (dealings && dealings->undone)
        dealings->refused = dealings->undone;
    LIST_EACH (node, &pl_peer(link)->flows) {
        struct origin *origin = find_origin(pl_flow_at(node), frame->word);
        if (origin)
            origin->refused = true;
    }
    return READ_ON;
}

static void drop_gate(struct operation *gate, plait_status status)
{
    (void)status;
    free(gate);
}

/* While a gate is at the head of the queue no access is written, so the loose ones only get fewer.
 */
static enum writing write_gate(struct operation *gate, struct link *link)
{
    struct dealings *dealings = pl_peer(link)->dealings;
    if (dealings->loose > 0) {
        dealings->gated = true;
        return WRITE_BLOCKED;
    }
    free(gate);
    return WRITE_LEFT;
}

/* Any other operation at the head may have written some of its frames, and has to finish. */
void pl_fence_slip_ahead(struct link *link, struct operation *operation)
{
    struct list *next = link->queue.next;
    if (next != &link->queue && CONTAINER_OF(next, struct operation, node)->write != write_gate)
        next = next->next;
    pl_link_submit_before(link, operation, next);
}

plait_status pl_fence(struct flow *flow)
{
    flow->fenced = flow->accesses > 0 || !pl_accesses_applied(flow);
    if (flow->fenced)
        atomic_store_explicit(&flow->clear, false, memory_order_relaxed);
    if (flow->accesses == 0)
        return PLAIT_OK;
    struct operation *gate = malloc(sizeof *gate);
    if (!gate)
        return pl_fail_memory("a fence");
    *gate = (struct operation){.write = write_gate, .end = drop_gate};
    pl_list_init(&gate->node);
    pl_link_submit(flow->link, gate);
    return PLAIT_OK;
}

bool pl_fence_holds(struct flow *flow)
{
    bool holds =
        flow->held > 0 || (flow->fenced && (flow->accesses > 0 || !pl_accesses_applied(flow)));
    flow->fenced = false;
    return holds;
}

bool pl_fence_is_passed(struct flow *flow)
{
    if (pl_accesses_applied(flow))
        return true;
    pl_peer(flow->link)->dealings->gated = true;
    ask_to_flush(flow->link, flow->access_mark);
    return false;
}

void pl_fences_open(struct engine *engine)
{
    frame_handler *handlers = engine->links.site.frame_handlers;
    handlers[FRAME_FLUSH] = flush_frame;
    handlers[FRAME_FLUSHED] = flushed_frame;
    handlers[FRAME_REFUSED] = refused_frame;
}
