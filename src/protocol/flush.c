/* A worker's flush: a flush of each flow that has something outstanding. */
#include "protocol/access.h"

struct flush_part {
    struct request request;
    struct task ended;
    struct worker_flush *flush;
};

struct worker_flush {
    struct request *whole;
    struct completions *completions;
    size_t parts_left;
    plait_status status; /* the first error among the parts */
    const char *error;   /* in that part */
    struct flush_part parts[];
};

static void part_ended(struct task *task)
{
    struct flush_part *part = CONTAINER_OF(task, struct flush_part, ended);
    struct worker_flush *flush = part->flush;
    plait_status status = pl_request_status(&part->request);
    if (status != PLAIT_OK && flush->status == PLAIT_OK) {
        flush->status = status;
        flush->error = part->request.error;
    }
    if (--flush->parts_left > 0)
        return;
    pl_request_end_in_turn(flush->completions, flush->whole, flush->status, flush->error);
    free(flush);
}

static struct flow *flow_at(struct list *node)
{
    return CONTAINER_OF(node, struct flow, unflushed_node);
}

/* Forgets the flows that have nothing outstanding, and counts the others. */
static size_t count_unflushed(struct engine *engine)
{
    size_t count = 0;
    LIST_EACH (node, &engine->unflushed) {
        struct flow *flow = flow_at(node);
        if (pl_list_empty(&flow->pending) && pl_accesses_applied(flow) && !flow->origin.refused &&
            pl_flow_reached(flow, false) == PLAIT_OK)
            pl_list_remove(node);
        else
            count++;
    }
    return count;
}

plait_status pl_flush_all(struct engine *engine, enum flush_scope scope, struct request *request)
{
    pl_mapped_barrier();
    size_t count = count_unflushed(engine);
    pl_request_start(request, REQUEST_FLUSH);
    if (count == 0) {
        pl_request_end_in_turn(&engine->completions, request, PLAIT_OK, NULL);
        return pl_request_started(request);
    }
    struct worker_flush *flush = malloc(sizeof *flush + count * sizeof *flush->parts);
    if (!flush)
        return pl_request_reject(request, pl_fail_memory("a flush"));
    *flush = (struct worker_flush){request, &engine->completions, count, PLAIT_OK, NULL};
    struct list *node = engine->unflushed.next;
    for (size_t i = 0; i < count; i++) {
        struct flow *flow = flow_at(node);
        node = node->next; /* the flush may let a close end, and take the flow with it */
        struct flush_part *part = &flush->parts[i];
        part->flush = flush;
        pl_task_init(&part->ended, part_ended);
        pl_request_own(&part->request, &part->ended);
        if (pl_flow_flush(flow, scope, &part->request) != PLAIT_PENDING)
            part_ended(&part->ended);
    }
    return pl_request_started(request);
}
