/* plait/lane.h. */
#include "api/pool.h"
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
    plait_lane_callback callback = worker->on_lane;
    void *user_data = worker->on_lane_data;
    pl_completions_step_out(&worker->engine.completions);
    if (callback)
        callback(worker, &notice->event, user_data);
    pl_completions_step_in(&worker->engine.completions);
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
    notice->worker = pl_worker_of(engine);
    notice->event = *event;
    notice->event.cause = memcpy(notice->cause, event->cause, size);
    pl_completions_notify(&engine->completions, &notice->task);
}

plait_status plait_worker_set_lane_callback(plait_worker *worker, plait_lane_callback callback,
                                            void *user_data)
{
    if (!worker)
        return pl_fail_null(__func__, "the worker");
    HOLD(worker);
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

plait_status plait_endpoint_query_lane(const plait_endpoint *endpoint, size_t index,
                                       plait_lane_info *info)
{
    if (!endpoint || !info)
        return pl_fail_null(__func__, endpoint ? "the info" : "the endpoint");
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    const struct link *link = endpoint->flow.link;
    if (!link->outlet || pl_link_failed(link))
        return PLAIT_NONE;
    LIST_EACH (node, &link->connection->histories) {
        struct history *history = CONTAINER_OF(node, struct history, node);
        if (index-- > 0)
            continue;
        plait_lane_info own = {.struct_size = info->struct_size,
                               .state = state_of(link->connection, history),
                               .transport = history->device->transport->name,
                               .device = history->device->name,
                               .failures = history->failures};
        snprintf(own.remote, sizeof own.remote, "%s", history->remote);
        snprintf(own.cause, sizeof own.cause, "%s", history->cause);
        return pl_write_info(info, &own, sizeof own, "plait_lane_info");
    }
    return PLAIT_NONE;
}
