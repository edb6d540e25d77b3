/* plait/collective.h and plait/schedule.h. */
#include "api/guard.h"
#include "collective/graph.h"

plait_status plait_collective_start(plait_team *team, const plait_collective *collective,
                                    plait_request *request)
{
    if (!pl_request_is_idle(request))
        return pl_request_refuse(request);
    if (!team || !collective)
        return pl_request_reject(pl_request(request),
                                 pl_fail_null("a collective", team ? "itself" : "the team"));
    HOLD(pl_worker_of(team->engine));
    plait_schedule *schedule;
    plait_status status = pl_collective_compile(team, collective, false, &schedule);
    return status == PLAIT_OK ? pl_run_start(schedule, pl_request(request))
                              : pl_request_reject(pl_request(request), status);
}

plait_status plait_barrier(plait_team *team, plait_request *request)
{
    plait_collective barrier = {.struct_size = sizeof barrier, .kind = PLAIT_BARRIER};
    return plait_collective_start(team, &barrier, request);
}

plait_status plait_broadcast(plait_team *team, void *data, size_t size, unsigned root,
                             plait_request *request)
{
    plait_collective broadcast = {.struct_size = sizeof broadcast,
                                  .kind = PLAIT_BROADCAST,
                                  .output = data,
                                  .count = size,
                                  .root = root};
    return plait_collective_start(team, &broadcast, request);
}

plait_status plait_allreduce(plait_team *team, const void *input, void *output, size_t count,
                             plait_type type, plait_operator op, plait_request *request)
{
    plait_collective allreduce = {.struct_size = sizeof allreduce,
                                  .kind = PLAIT_ALLREDUCE,
                                  .input = input,
                                  .output = output,
                                  .count = count,
                                  .type = type,
                                  .op = op};
    return plait_collective_start(team, &allreduce, request);
}

plait_status plait_collective_prepare(plait_team *team, const plait_collective *collective,
                                      plait_schedule **schedule)
{
    if (schedule)
        *schedule = NULL;
    if (!team || !collective || !schedule)
        return pl_fail_null(__func__, "the team, the collective or the place of the schedule");
    HOLD(pl_worker_of(team->engine));
    return pl_collective_compile(team, collective, true, schedule);
}

plait_status plait_schedule_open(plait_team *team, const plait_schedule_plan *plan,
                                 plait_schedule **schedule)
{
    if (schedule)
        *schedule = NULL;
    if (!team || !plan || !schedule)
        return pl_fail_null(__func__, "the team, the plan or the place of the schedule");
    HOLD(pl_worker_of(team->engine));
    return pl_plan_compile(team, plan, schedule);
}

plait_status plait_schedule_start(plait_schedule *schedule, plait_request *request)
{
    if (!pl_request_is_idle(request))
        return pl_request_refuse(request);
    if (!schedule)
        return pl_request_reject(pl_request(request), pl_fail_null(__func__, "the schedule"));
    HOLD(pl_worker_of(schedule->team->engine));
    if (schedule->request)
        return pl_request_reject(pl_request(request),
                                 FAIL(PLAIT_ERR_BUSY, "the schedule is still running; wait for it "
                                                      "to end, or prepare another"));
    return pl_run_start(schedule, pl_request(request));
}

void plait_schedule_close(plait_schedule *schedule)
{
    if (!schedule)
        return;
    HOLD(pl_worker_of(schedule->team->engine));
    if (schedule->request)
        pl_team_cancel(schedule->team, schedule->sequence,
                       "a schedule was closed while it ran; shrink or close the team");
    pl_schedule_free(schedule);
}
