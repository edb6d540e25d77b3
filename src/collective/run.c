/* Running a schedule. Whatever ends a step goes straight on to those that waited for it, so a run
 * needs nothing but the event loop. Long copies and reductions are left to a task, one at a time,
 * so that starting costs the caller little and the lanes are served in between. */
#include "collective/graph.h"

enum { CHORE_MIN = 32 * 1024 };

static bool is_message(const struct step *step)
{
    return step->kind == PLAIT_TASK_SEND || step->kind == PLAIT_TASK_RECEIVE;
}

static void make_ready(struct step *step)
{
    plait_schedule *schedule = step->schedule;
    bool is_chore = step->size >= CHORE_MIN && !is_message(step) && step->state != STEP_FUSED;
    pl_list_append(is_chore ? &schedule->chores : &schedule->ready, &step->node);
}

void pl_step_done(struct step *step)
{
    plait_schedule *schedule = step->schedule;
    step->state = STEP_DONE;
    schedule->left--;
    for (int32_t edge = step->first_edge; edge != NO_EDGE; edge = schedule->edges[edge].next) {
        struct step *next = &schedule->steps[schedule->edges[edge].to];
        if (--next->waiting == 0)
            make_ready(next);
    }
}

static void perform(struct list *steps)
{
    struct step *step = CONTAINER_OF(pl_list_pop(steps), struct step, node);
    const struct reduction *reduction = &step->schedule->reduction;
    switch (step->kind) {
    case PLAIT_TASK_SEND:
        pl_step_send(step);
        return;
    case PLAIT_TASK_RECEIVE:
        pl_step_receive(step);
        return;
    case PLAIT_TASK_COPY:
        pl_copy(pl_step_at(step, step->to), pl_step_at(step, step->from), step->size);
        break;
    case PLAIT_TASK_REDUCE:
        if (step->state != STEP_FUSED)
            reduction->function(pl_step_at(step, step->to), pl_step_at(step, step->from),
                                pl_step_at(step, step->with), step->size / reduction->unit,
                                reduction->user_data);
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

static void end(plait_schedule *schedule, plait_status status)
{
    plait_team *team = schedule->team;
    struct completions *completions = &team->engine->completions;
    struct request *request = schedule->request;
    plait_status result = schedule->conclude ? schedule->conclude(schedule, status) : status;
    if (UNLIKELY(schedule->mirrors) && result == PLAIT_OK)
        result = pl_mirrors_copy(schedule, COPY_FROM_HOST);
    schedule->request = NULL;
    pl_list_remove(&schedule->run_node);
    if (LIKELY(result == PLAIT_OK)) {
        pl_request_end(completions, request, PLAIT_OK);
        return;
    }
    const char *error = team->error ? team->error : plait_status_text(status);
    pl_request_fail(completions, request, result, "collective %" PRIu64 " of the team failed: %s",
                    schedule->sequence, status == PLAIT_OK ? plait_last_error() : error);
}

static void drain(plait_schedule *schedule)
{
    while (!pl_list_empty(&schedule->ready) && !pl_run_is_doomed(schedule))
        perform(&schedule->ready);
}

void pl_run_advance(plait_schedule *schedule)
{
    if (schedule->advancing || !schedule->request)
        return;
    schedule->advancing = true;
    drain(schedule);
    schedule->advancing = false;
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
        if (is_message(step) && step->state != STEP_DONE && step->news != NEWS_LANDED &&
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
        if (is_message(step) && !(step->partner = pl_partner_of(team, step->peer))) {
            struct fault fault = {schedule->sequence, PLAIT_ERR_NO_MEMORY,
                                  team->engine->links.site.id};
            pl_team_break(team, fault, "no memory is left for the messages of rank %u", step->peer);
            return;
        }
    }
    schedule->bound = true;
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
        step->state = STEP_WAITING;
        step->news = NEWS_NONE;
        step->waiting = step->dependencies;
        if (step->waiting == 0)
            make_ready(step);
    }
}

/* Sends go first, as others wait for them; but not before it is known that they have a link. */
static void begin(plait_schedule *schedule)
{
    plait_team *team = schedule->team;
    schedule->advancing = true;
    if (UNLIKELY(team->troubled)) {
        pl_run_sweep(schedule);
        pl_run_check(schedule);
    } else {
        drain(schedule);
        if (!pl_list_empty(&team->landed))
            pl_run_sweep(schedule);
    }
    schedule->advancing = false;
    pl_run_advance(schedule);
    if (UNLIKELY(team->asked))
        answer_partners(team);
}

plait_status pl_run_start(plait_schedule *schedule, struct request *request)
{
    plait_team *team = schedule->team;
    if (UNLIKELY(schedule->mirrors) && pl_mirrors_copy(schedule, COPY_TO_HOST) != PLAIT_OK)
        return pl_request_reject(request, PLAIT_ERR_DEVICE);
    pl_request_start(request, REQUEST_COLLECTIVE);
    request->collective.team = team;
    request->collective.sequence = schedule->sequence = team->next++;
    schedule->request = request;
    pl_list_append(&team->runs, &schedule->run_node);
    reset(schedule);
    if (UNLIKELY(!schedule->bound) && !pl_run_is_doomed(schedule))
        find_partners(schedule);
    if (LIKELY(!pl_run_is_doomed(schedule)))
        begin(schedule);
    if (UNLIKELY(pl_run_is_doomed(schedule)))
        pl_team_reap(team);
    return pl_request_started(request);
}
