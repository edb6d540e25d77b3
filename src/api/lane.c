/* plait/lane.h. */
#include "api/handles.h"
#include "link/rails.h"

/* An event that waits among the callbacks. */
struct lane_notice {
    struct task task;
    plait_worker *worker;
    plait_lane_event event;
    char cause[];
};

static void notify(struct task *task)
{
    struct lane_notice *notice = CONTAINER_OF(task, struct lane_notice, task);
    plait_worker *worker = notice->worker;
    if (worker->on_lane)
        worker->on_lane(worker, &notice->event, worker->on_lane_data);
    free(notice);
}

/* Without memory, the event reaches only the log and the counters. */
static void lane_changed(struct engine *engine, const plait_lane_event *event)
{
    size_t size = strlen(event->cause) + 1;
    struct lane_notice *notice = malloc(sizeof *notice + size);
    if (!notice)
        return;
    pl_task_init(&notice->task, notify);
    notice->worker = CONTAINER_OF(engine, plait_worker, engine);
    notice->event = *event;
    notice->event.cause = memcpy(notice->cause, event->cause, size);
    pl_completions_notify(&engine->completions, &notice->task);
}

plait_status plait_worker_on_lane(plait_worker *worker, plait_lane_callback callback,
                                  void *user_data)
{
    if (!worker)
        return pl_fail_null(__func__, "the worker");
    worker->on_lane = callback;
    worker->on_lane_data = user_data;
    worker->engine.lane_changed = callback ? lane_changed : NULL;
    return PLAIT_OK;
}

static plait_lane_state state_of(const struct connection *connection, struct history *history)
{
    if (!history->lane)
        return PLAIT_LANE_IS_DOWN;
    if (history->lane == pl_rails_main(connection))
        return PLAIT_LANE_IS_MAIN;
    const struct lane *current = pl_rails_main(connection);
    if (!pl_lane_carries(history->lane) ||
        (!history->lane->ops->rdma && (!current || current->ops->rdma)))
        return PLAIT_LANE_IS_AUXILIARY;
    return pl_history_is_reserved(history) ? PLAIT_LANE_IS_RESERVE : PLAIT_LANE_IS_UP;
}

plait_status plait_endpoint_lane(const plait_endpoint *endpoint, size_t index,
                                 plait_lane_info *info)
{
    if (!endpoint || !info)
        return pl_fail_null(__func__, endpoint ? "the info" : "the endpoint");
    const struct link *link = endpoint->flow.link;
    if (!link->outlet || pl_link_failed(link))
        return PLAIT_NONE;
    LIST_EACH (node, &link->connection->histories) {
        struct history *history = CONTAINER_OF(node, struct history, node);
        if (index-- > 0)
            continue;
        plait_lane_info own = {.size = info->size,
                               .state = state_of(link->connection, history),
                               .transport = history->device->transport->name,
                               .device = history->device->name,
                               .remote = history->remote,
                               .cause = history->cause,
                               .failures = history->failures};
        return pl_write_info(info, &own, sizeof own, "plait_lane_info");
    }
    return PLAIT_NONE;
}
