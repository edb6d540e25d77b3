/* Checking and compiling a schedule of the caller's own. */
#include "base/options.h"
#include "collective/graph.h"

/* The caller's slots follow the builder's own. */
enum { FIRST_SLOT = SLOT_SCRATCH + 1 };

static plait_buffer slot_at(const plait_schedule_plan *plan, size_t index)
{
    plait_buffer slot = plan->slots[index];
    pl_buffer_unmark(&slot);
    return slot;
}

static plait_status check_slots(const plait_schedule_plan *plan)
{
    for (size_t i = 0; i < plan->slot_count; i++) {
        plait_buffer slot = slot_at(plan, i);
        if (slot.size > SLOT_SIZE_MAX)
            return FAIL(PLAIT_ERR_INVALID, "slot %zu is laid out, or is larger than any memory", i);
        for (size_t j = 0; j < i && slot.data && slot.size; j++) {
            plait_buffer other = slot_at(plan, j);
            if (other.data && other.size &&
                ((uintptr_t)slot.data - (uintptr_t)other.data < other.size ||
                 (uintptr_t)other.data - (uintptr_t)slot.data < slot.size))
                return FAIL(PLAIT_ERR_INVALID, "slots %zu and %zu overlap; make them one", j, i);
        }
    }
    return PLAIT_OK;
}

static bool fits(const plait_schedule_plan *plan, plait_place place, size_t size)
{
    return size == 0 || (place.slot < plan->slot_count && size <= slot_at(plan, place.slot).size &&
                         place.offset <= slot_at(plan, place.slot).size - size);
}

static bool overlap_partly(plait_place a, plait_place b, size_t size)
{
    return a.slot == b.slot && a.offset != b.offset &&
           pl_max(a.offset, b.offset) - pl_min(a.offset, b.offset) < size;
}

/* NULL if it has none. */
static const char *fault_of(const plait_team *team, const plait_schedule_plan *plan,
                            const struct reduction *reduction, const plait_task *task)
{
    bool reduces = task->kind == PLAIT_TASK_REDUCE;
    bool is_local = reduces || task->kind == PLAIT_TASK_COPY;
    size_t size = task->size;
    if (task->flags || task->reserved[0] || task->reserved[1])
        return "has flags or reserved words that are not 0";
    if (task->kind == PLAIT_TASK_FENCE)
        return NULL;
    if (task->kind < PLAIT_TASK_SEND || task->kind > PLAIT_TASK_FENCE)
        return "has a kind that is not a plait_task_kind";
    if (!is_local && (task->peer >= pl_team_size(team) || task->peer == pl_team_rank(team)))
        return "names a peer that is not the rank of another member";
    if ((task->kind != PLAIT_TASK_SEND && !fits(plan, task->to, size)) ||
        (task->kind != PLAIT_TASK_RECEIVE && !fits(plan, task->from, size)) ||
        (reduces && !fits(plan, task->with, size)))
        return "reaches outside its slot, or names one that the plan does not have";
    if ((is_local && overlap_partly(task->to, task->from, size)) ||
        (reduces && overlap_partly(task->to, task->with, size)))
        return "writes to a part of what it reads; go by way of another slot";
    if (reduces && !reduction->function)
        return "is a reduction, but the plan has no operator";
    if (reduces &&
        (size % reduction->element ||
         (task->to.offset | task->from.offset | task->with.offset) % pl_type_size(plan->type)))
        return "is a reduction that divides an element, or is not aligned for its type";
    return NULL;
}

static plait_place translate(const plait_schedule_plan *plan, const plait_place *starts,
                             plait_place place)
{
    return place.slot < plan->slot_count ? pl_past(starts[place.slot], place.offset) : place;
}

static void list_tasks(struct builder *builder, const void *argument)
{
    const plait_schedule_plan *plan = argument;
    plait_place *starts = calloc(plan->slot_count + 1, sizeof *starts);
    if (!starts) {
        pl_build_fail(builder);
        return;
    }
    for (unsigned i = 0; i < plan->slot_count; i++)
        starts[i] = plan->slots[i].data ? (plait_place){FIRST_SLOT + i, 0}
                                        : pl_build_scratch(builder, slot_at(plan, i).size);
    for (size_t i = 0; i < plan->task_count; i++) {
        const plait_task *task = &plan->tasks[i];
        plait_place to = translate(plan, starts, task->to);
        plait_place from = translate(plan, starts, task->from);
        if (task->kind == PLAIT_TASK_SEND)
            pl_build_send(builder, task->peer, from, task->size);
        else if (task->kind == PLAIT_TASK_RECEIVE)
            pl_build_receive(builder, task->peer, to, task->size);
        else if (task->kind == PLAIT_TASK_COPY)
            pl_build_copy(builder, to, from, task->size);
        else if (task->kind == PLAIT_TASK_REDUCE)
            pl_build_reduce(builder, to, from, translate(plan, starts, task->with), task->size);
        else
            pl_build_fence(builder);
    }
    free(starts);
}

static plait_status check(const plait_team *team, const plait_schedule_plan *plan,
                          struct reduction *reduction)
{
    if ((!plan->tasks && plan->task_count) || (!plan->slots && plan->slot_count))
        return FAIL(PLAIT_ERR_INVALID, "the plan counts tasks or slots whose array is NULL");
    if (plan->slot_count > SLOTS_MAX)
        return FAIL(PLAIT_ERR_INVALID, "the plan has %zu slots, and may have %d", plan->slot_count,
                    SLOTS_MAX);
    plait_status status = check_slots(plan);
    if (status == PLAIT_OK)
        status = pl_reduction_read(plan->type, plan->op, plan->width, plan->reducer, reduction);
    for (size_t i = 0; i < plan->task_count && status == PLAIT_OK; i++) {
        const char *fault = fault_of(team, plan, reduction, &plan->tasks[i]);
        if (fault)
            status = FAIL(PLAIT_ERR_INVALID, "task %zu of the plan %s", i, fault);
    }
    return status;
}

plait_status pl_plan_compile(plait_team *team, const plait_schedule_plan *given,
                             plait_schedule **schedule)
{
    plait_schedule_plan plan = {0};
    struct reduction reduction;
    plait_status status = pl_read_options(given, &plan, sizeof plan, "plait_schedule_plan");
    if (status == PLAIT_OK)
        status = check(team, &plan, &reduction);
    if (status == PLAIT_OK)
        status = pl_schedule_build(team, &reduction, FIRST_SLOT + plan.slot_count, false,
                                   list_tasks, &plan, schedule);
    if (status != PLAIT_OK)
        return status;
    plait_schedule *made = *schedule;
    for (unsigned i = 0; i < plan.slot_count && status == PLAIT_OK; i++) {
        plait_buffer slot = plan.slots[i];
        status = pl_mirror_set(made, FIRST_SLOT + i, pl_buffer_unmark(&slot), plan.slots[i].data);
    }
    if (status != PLAIT_OK) {
        pl_schedule_free(made);
        *schedule = NULL;
        return status;
    }
    made->reduction.user_data = plan.user_data;
    made->recipe = (struct recipe){.type = plan.type, .op = plan.op};
    pl_schedule_sign(made, 0);
    pl_list_append(&team->schedules, &made->node);
    return PLAIT_OK;
}
