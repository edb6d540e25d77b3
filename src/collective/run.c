/* Running a schedule. Whatever ends a step goes straight on to those that waited for it, so a run
 * needs nothing but the event loop. Long copies and reductions are left to a task, one at a time,
 * so that starting costs the caller little and the lanes are served in between. */
#include "collective/graph.h"

static inline ALWAYS_INLINE void perform(struct list *steps)
{
    struct step *step = CONTAINER_OF(pl_list_pop(steps), struct step, node);
    const struct reduction *reduction = &step->schedule->reduction;
    switch (step->kind) {
    case PLAIT_TASK_SEND:
        pl_step_send(step, pl_step_write(step));
        return;
    case PLAIT_TASK_RECEIVE:
        pl_step_receive(step);
        return;
    case PLAIT_TASK_COPY:
        pl_copy(pl_step_at(step, step->to), pl_step_at(step, step->from), step->size);
        break;
    case PLAIT_TASK_REDUCE:
        reduction->function(pl_step_at(step, step->to), pl_step_at(step, step->from),
                            pl_step_at(step, step->with), step->count, reduction->user_data);
        break;
    default:
        break;
    }
    pl_step_done(step);
}

/* Members that only hear of these would take them for their own doing. */
static plait_status status_of(const plait_team *team)
{
    plait_status status = team->fault.status;
    bool is_local = status == PLAIT_ERR_CANCELED || status == PLAIT_ERR_NO_MEMORY;
    return is_local && team->fault.culprit != team->engine->links.site.id ? PLAIT_ERR_PEER_CLOSED
                                                                          : status;
}

static OUT_OF_LINE void end_slowly(plait_schedule *schedule, struct request *request,
                                   plait_status status)
{
    plait_team *team = schedule->team;
    struct completions *completions = &team->engine->completions;
    plait_status result = schedule->conclude ? schedule->conclude(schedule, status) : status;
    if (schedule->mirrors && result == PLAIT_OK)
        result = pl_mirrors_copy(schedule, COPY_FROM_HOST);
    const char *error = team->error ? team->error : plait_status_text(status);
    if (result == PLAIT_OK)
        pl_request_end(completions, request, PLAIT_OK);
    else
        pl_request_fail(completions, request, result,
                        "collective %" PRIu64 " of the team failed: %s", schedule->sequence,
                        status == PLAIT_OK ? plait_last_error() : error);
}

static inline void end(plait_schedule *schedule, plait_status status)
{
    struct request *request = schedule->request;
    schedule->request = NULL;
    pl_list_remove(&schedule->run_node);
    if (LIKELY(status == PLAIT_OK && !schedule->conclude && !schedule->mirrors))
        pl_request_end(&schedule->team->engine->completions, request, PLAIT_OK);
    else
        end_slowly(schedule, request, status);
}

static void drain(plait_schedule *schedule)
{
    schedule->advancing = true;
    while (!pl_list_empty(&schedule->ready) && !pl_run_is_doomed(schedule))
        perform(&schedule->ready);
    schedule->advancing = false;
}

void pl_run_advance(plait_schedule *schedule)
{
    if (schedule->advancing || !schedule->request)
        return;
    if (!pl_list_empty(&schedule->ready))
        drain(schedule);
    if (UNLIKELY(pl_run_is_doomed(schedule)))
        return;
    if (schedule->left == 0)
        end(schedule, PLAIT_OK);
    else if (!pl_list_empty(&schedule->chores))
        pl_task_defer(&schedule->team->engine->links.site.loop, &schedule->chore);
}

void pl_run_chore(struct task *task)
{
    plait_schedule *schedule = CONTAINER_OF(task, plait_schedule, chore);
    if (pl_run_is_doomed(schedule))
        return;
    perform(&schedule->chores);
    pl_run_advance(schedule);
}

void pl_run_check(plait_schedule *schedule)
{
    for (size_t i = 0; i < schedule->step_count && !pl_run_is_doomed(schedule); i++) {
        const struct step *step = &schedule->steps[i];
        if (pl_is_message(step->kind) && step->state != STEP_DONE && step->news != NEWS_LANDED &&
            (step->partner->lost || step->partner->fault.from <= schedule->sequence))
            pl_partner_blame(step->partner, schedule->sequence);
    }
}

void pl_run_abandon(plait_schedule *schedule)
{
    for (size_t i = 0; i < schedule->step_count; i++)
        if (schedule->steps[i].state == STEP_ACTIVE)
            pl_step_withdraw(&schedule->steps[i]);
    pl_task_cancel(&schedule->chore);
    end(schedule, status_of(schedule->team));
}

static OUT_OF_LINE void find_partners(plait_schedule *schedule)
{
    plait_team *team = schedule->team;
    for (size_t i = 0; i < schedule->step_count; i++) {
        struct step *step = &schedule->steps[i];
        if (pl_is_message(step->kind) && !(step->partner = pl_partner_of(team, step->peer))) {
            struct fault fault = {schedule->sequence, PLAIT_ERR_NO_MEMORY,
                                  team->engine->links.site.id};
            pl_team_break(team, fault, "no memory is left for the messages of rank %u", step->peer);
            return;
        }
    }
    schedule->bound = true;
    schedule->opens_with_send =
        schedule->step_count > 0 && schedule->steps->kind == PLAIT_TASK_SEND;
}

static OUT_OF_LINE void answer_partners(plait_team *team)
{
    team->asked = false;
    LIST_EACH (node, &team->partners) {
        struct partner *partner = CONTAINER_OF(node, struct partner, team_node);
        if (partner->wanted < team->next)
            pl_partner_tell(partner);
        else
            team->asked |= partner->wanted != NO_SEQUENCE;
    }
}

static void reset(plait_schedule *schedule)
{
    pl_list_init(&schedule->ready);
    pl_list_init(&schedule->chores);
    schedule->left = schedule->step_count;
    for (size_t i = 0; i < schedule->step_count; i++) {
        struct step *step = &schedule->steps[i];
        bool is_posted = step->kind == PLAIT_TASK_RECEIVE && step->dependencies == 0;
        step->state = is_posted ? STEP_POSTED : STEP_WAITING;
        step->news = NEWS_NONE;
        step->waiting = step->dependencies;
        if (step->waiting == 0 && !is_posted)
            pl_step_ready(step);
    }
}

/* A partner that has a fault may have no link, so nothing is sent before the run is checked. */
static void begin(plait_schedule *schedule)
{
    plait_team *team = schedule->team;
    if (!pl_list_empty(&schedule->ready) && LIKELY(!team->troubled))
        drain(schedule);
    if (!pl_list_empty(&team->landed)) {
        schedule->advancing = true;
        pl_run_sweep(schedule);
        schedule->advancing = false;
    }
    if (UNLIKELY(team->troubled))
        pl_run_check(schedule);
    pl_run_advance(schedule);
    if (UNLIKELY(team->asked))
        answer_partners(team);
}

plait_status pl_run_start(plait_schedule *schedule, struct request *request)
{
    plait_team *team = schedule->team;
    if (UNLIKELY(schedule->mirrors) && pl_mirrors_copy(schedule, COPY_TO_HOST) != PLAIT_OK)
        return pl_request_reject(request, PLAIT_ERR_DEVICE);
    schedule->sequence = team->next++;
    /* Another member waits for the first message, so the run is set up while that is on its way. */
    bool is_written = schedule->opens_with_send && !team->troubled && !pl_run_is_doomed(schedule) &&
                      pl_step_write(schedule->steps);
    pl_request_start(request, REQUEST_COLLECTIVE);
    request->collective.team = team;
    request->collective.sequence = schedule->sequence;
    schedule->request = request;
    pl_list_append(&team->runs, &schedule->run_node);
    reset(schedule);
    if (is_written) {
        pl_list_pop(&schedule->ready);
        pl_step_send(schedule->steps, true);
    }
    if (UNLIKELY(!schedule->bound) && !pl_run_is_doomed(schedule))
        find_partners(schedule);
    if (LIKELY(!pl_run_is_doomed(schedule)))
        begin(schedule);
    if (UNLIKELY(pl_run_is_doomed(schedule)))
        pl_team_reap(team);
    return pl_request_started(request);
}
