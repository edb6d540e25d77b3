/* From tasks in a list to steps in a graph. Each slot is divided into cells at every place where an
 * operand starts or ends, and a cell remembers its latest writer and its readers since. */
#include "base/hash.h"
#include "collective/graph.h"

/* Both sides of a message cut it by these, so they are part of the wire protocol. */
enum { FRAGMENT_MIN = 1024 * 1024, FRAGMENTS_MAX = 32 };
/* Within a host, a few frames of a ring's largest cost less than an offer. */
enum { NEARBY_FRAGMENT = 8 * 1024, NEARBY_MAX = 32 * 1024 };

/* An array that grows. */
struct pile {
    void *items;
    size_t count, capacity;
};

struct builder {
    struct pile steps, edges;
    struct pile readers; /* edges too: each cell has a chain of them */
    uint32_t *counts;    /* of the sends to each rank, and the receives from it */
    const struct placement *placement;
    size_t scratch_size, element;
    bool in_place, failed;
};

struct cell {
    uint64_t start;
    int32_t writer, readers;
};

/* Returns NULL if the builder has failed. */
static void *push(struct builder *builder, struct pile *pile, size_t item_size, size_t most)
{
    if (!builder->failed && pile->count == pile->capacity) {
        size_t capacity = pl_max(2 * pile->capacity, 4);
        void *items = capacity <= most ? realloc(pile->items, capacity * item_size) : NULL;
        builder->failed = !items;
        if (items)
            *pile = (struct pile){items, pile->count, capacity};
    }
    return builder->failed ? NULL : (uint8_t *)pile->items + pile->count++ * item_size;
}

void pl_build_fail(struct builder *builder)
{
    builder->failed = true;
}

plait_place pl_build_scratch(struct builder *builder, size_t size)
{
    plait_place place = {SLOT_SCRATCH, builder->scratch_size};
    if (size > SLOT_SIZE_MAX - builder->scratch_size)
        builder->failed = true;
    else
        builder->scratch_size += pl_round_up(size, CACHE_LINE);
    return place;
}

/* Listing. */

static plait_place resolve(const struct builder *builder, plait_place place, size_t offset)
{
    unsigned slot = builder->in_place && place.slot == SLOT_INPUT ? SLOT_OUTPUT : place.slot;
    return (plait_place){slot, place.offset + offset};
}

static size_t fragment_size(const struct builder *builder, const plait_task *task)
{
    const unsigned *host_of = builder->placement->host_of;
    size_t element = builder->element;
    if (pl_is_message(task->kind) && task->size <= NEARBY_MAX && element <= NEARBY_FRAGMENT &&
        host_of[task->peer] == host_of[builder->placement->rank])
        return NEARBY_FRAGMENT / element * element;
    size_t least = pl_round_up(pl_max(FRAGMENT_MIN, task->size / FRAGMENTS_MAX), 4096);
    return (least + element - 1) / element * element;
}

static void add_step(struct builder *builder, const plait_task *task, size_t offset, size_t size,
                     bool absorbs)
{
    struct step *step = push(builder, &builder->steps, sizeof *step, STEPS_MAX);
    if (!step)
        return;
    *step = (struct step){.kind = (uint8_t)task->kind,
                          .absorbs = absorbs,
                          .first_edge = NO_EDGE,
                          .size = size,
                          .to = resolve(builder, task->to, offset),
                          .from = resolve(builder, task->from, offset),
                          .with = resolve(builder, task->with, offset),
                          .peer = task->peer,
                          .sizemark = (uint32_t)pl_hash(task->size)};
    if (pl_is_message(task->kind))
        step->index = builder->counts[2 * task->peer + (task->kind == PLAIT_TASK_SEND)]++;
}

/* `reduction` absorbs what the task receives, or is NULL. */
static void add(struct builder *builder, plait_task task, const plait_task *reduction)
{
    size_t fragment = fragment_size(builder, &task);
    size_t offset = 0;
    do {
        size_t size = pl_min(task.size - offset, fragment);
        add_step(builder, &task, offset, size, reduction);
        if (reduction)
            add_step(builder, reduction, offset, size, false);
        offset += size;
    } while (offset < task.size);
}

void pl_build_send(struct builder *builder, unsigned peer, plait_place from, size_t size)
{
    add(builder, (plait_task){.kind = PLAIT_TASK_SEND, .peer = peer, .from = from, .size = size},
        NULL);
}

void pl_build_receive(struct builder *builder, unsigned peer, plait_place to, size_t size)
{
    add(builder, (plait_task){.kind = PLAIT_TASK_RECEIVE, .peer = peer, .to = to, .size = size},
        NULL);
}

static uint64_t key_of(plait_place place)
{
    return (uint64_t)place.slot << OFFSET_BITS | place.offset;
}

void pl_build_copy(struct builder *builder, plait_place to, plait_place from, size_t size)
{
    if (size > 0 && key_of(resolve(builder, to, 0)) != key_of(resolve(builder, from, 0)))
        add(builder, (plait_task){.kind = PLAIT_TASK_COPY, .to = to, .from = from, .size = size},
            NULL);
}

void pl_build_reduce(struct builder *builder, plait_place to, plait_place left, plait_place right,
                     size_t size)
{
    if (size > 0)
        add(builder,
            (plait_task){
                .kind = PLAIT_TASK_REDUCE, .to = to, .from = left, .with = right, .size = size},
            NULL);
}

void pl_build_absorb(struct builder *builder, unsigned peer, plait_place via, plait_place to,
                     plait_place own, bool own_first, size_t size)
{
    plait_task reduction = {.kind = PLAIT_TASK_REDUCE,
                            .to = to,
                            .from = own_first ? own : via,
                            .with = own_first ? via : own,
                            .size = size};
    add(builder, (plait_task){.kind = PLAIT_TASK_RECEIVE, .peer = peer, .to = via, .size = size},
        size > 0 ? &reduction : NULL);
}

void pl_build_fence(struct builder *builder)
{
    add(builder, (plait_task){.kind = PLAIT_TASK_FENCE}, NULL);
}

/* Finding the graph. */

/* Steps are visited in order, so a repeat of an edge can only be the latest. */
static void depend(struct builder *builder, int32_t later, int32_t earlier)
{
    struct step *steps = builder->steps.items;
    struct edge *edges = builder->edges.items;
    if (earlier == NO_EDGE || earlier == later ||
        (steps[earlier].first_edge != NO_EDGE && edges[steps[earlier].last_edge].to == later))
        return;
    int32_t index = (int32_t)builder->edges.count;
    struct edge *edge = push(builder, &builder->edges, sizeof *edge, INT32_MAX);
    if (!edge)
        return;
    *edge = (struct edge){later, NO_EDGE};
    if (steps[earlier].first_edge == NO_EDGE)
        steps[earlier].first_edge = index;
    else
        ((struct edge *)builder->edges.items)[steps[earlier].last_edge].next = index;
    steps[earlier].last_edge = index;
    steps[later].dependencies++;
}

static void touch(struct builder *builder, struct cell *cell, int32_t step, bool writes)
{
    depend(builder, step, cell->writer);
    if (writes) {
        const struct edge *readers = builder->readers.items;
        for (; cell->readers != NO_EDGE; cell->readers = readers[cell->readers].next)
            depend(builder, step, readers[cell->readers].to);
        cell->writer = step;
        return;
    }
    struct edge *reader = push(builder, &builder->readers, sizeof *reader, INT32_MAX);
    if (reader) {
        *reader = (struct edge){step, cell->readers};
        cell->readers = (int32_t)builder->readers.count - 1;
    }
}

enum operand { OPERAND_FROM, OPERAND_WITH, OPERAND_TO, OPERAND_COUNT };

/* NULL if the step has no such operand. */
static const plait_place *operand_of(const struct step *step, enum operand operand)
{
    if (step->size == 0)
        return NULL;
    if (operand == OPERAND_TO)
        return step->kind == PLAIT_TASK_SEND ? NULL : &step->to;
    if (operand == OPERAND_FROM)
        return step->kind == PLAIT_TASK_RECEIVE ? NULL : &step->from;
    return step->kind == PLAIT_TASK_REDUCE ? &step->with : NULL;
}

/* Cells and inlets both start with the word that orders them. */
static int compare_words(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Returns how many there are. The last only marks an end. */
static size_t divide(const struct builder *builder, struct cell *cells)
{
    const struct step *steps = builder->steps.items;
    size_t count = 0;
    for (size_t i = 0; i < builder->steps.count; i++)
        for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
            const plait_place *place = operand_of(&steps[i], operand);
            for (size_t side = 0; place && side < 2; side++)
                cells[count++] =
                    (struct cell){key_of(*place) + side * steps[i].size, NO_EDGE, NO_EDGE};
        }
    qsort(cells, count, sizeof *cells, compare_words);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (distinct == 0 || cells[i].start != cells[distinct - 1].start)
            cells[distinct++] = cells[i];
    return distinct;
}

static void connect_steps(struct builder *builder, struct cell *cells)
{
    const struct step *steps = builder->steps.items;
    size_t cell_count = divide(builder, cells);
    int32_t fence = NO_EDGE;
    for (int32_t i = 0; i < (int32_t)builder->steps.count; i++) {
        /* Nothing shows when a signal was received, so it need not land. */
        if (steps[i].kind != PLAIT_TASK_RECEIVE || steps[i].size > 0)
            depend(builder, i, fence);
        for (; steps[i].kind == PLAIT_TASK_FENCE && fence < i; fence++)
            depend(builder, i, fence);
        for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
            const plait_place *place = operand_of(&steps[i], operand);
            if (!place)
                continue;
            uint64_t start = key_of(*place);
            for (struct cell *cell =
                     bsearch(&start, cells, cell_count, sizeof *cells, compare_words);
                 cell && cell->start < start + steps[i].size; cell++)
                touch(builder, cell, i, operand == OPERAND_TO);
        }
    }
}

/* Takes the builder's steps and edges over, and returns false if memory has run out. */
static bool complete(struct builder *builder, plait_schedule *schedule, size_t slot_count)
{
    size_t count = builder->steps.count;
    struct cell *cells = malloc((count * 2 * OPERAND_COUNT + 1) * sizeof *cells);
    if (cells && !builder->failed)
        connect_steps(builder, cells);
    builder->failed |= !cells;
    free(cells);
    schedule->steps = builder->steps.items;
    schedule->step_count = count;
    schedule->edges = builder->edges.items;
    schedule->inlets = malloc((count + 1) * sizeof *schedule->inlets);
    schedule->slots = calloc(slot_count, sizeof *schedule->slots);
    if (builder->failed || !schedule->inlets || !schedule->slots)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct step *step = &schedule->steps[i];
        step->schedule = schedule;
        step->count = step->size / schedule->reduction.unit;
        if (step->kind == PLAIT_TASK_RECEIVE)
            schedule->inlets[schedule->inlet_count++] =
                (struct inlet){pl_inlet_key(step->peer, step->index), step};
    }
    qsort(schedule->inlets, schedule->inlet_count, sizeof *schedule->inlets, compare_words);
    schedule->scratch_size = builder->scratch_size;
    if (builder->scratch_size > 0)
        schedule->slots[SLOT_SCRATCH] = aligned_alloc(CACHE_LINE, builder->scratch_size);
    return builder->scratch_size == 0 || schedule->slots[SLOT_SCRATCH];
}

plait_status pl_schedule_build(plait_team *team, const struct reduction *reduction,
                               size_t slot_count, bool in_place,
                               void (*list)(struct builder *, const void *), const void *argument,
                               plait_schedule **schedule)
{
    plait_schedule *made = malloc(sizeof *made);
    if (!made)
        return pl_fail_memory("a schedule");
    *made = (plait_schedule){.team = team, .reduction = *reduction};
    pl_list_init(&made->node);
    pl_task_init(&made->chore, pl_run_chore);
    /* Members may count the bytes of other collectives in different types. */
    struct builder builder = {.placement = &team->roster->placement,
                              .element = reduction->function ? reduction->element : 1,
                              .in_place = in_place};
    builder.counts = calloc(2 * (size_t)pl_team_size(team), sizeof *builder.counts);
    builder.failed = !builder.counts;
    list(&builder, argument);
    bool is_whole = complete(&builder, made, slot_count);
    free(builder.counts);
    free(builder.readers.items);
    if (!is_whole) {
        pl_schedule_free(made);
        return FAIL(PLAIT_ERR_NO_MEMORY,
                    "no memory is left for a schedule, or it has more than %d steps", STEPS_MAX);
    }
    *schedule = made;
    return PLAIT_OK;
}

void pl_schedule_free(plait_schedule *schedule)
{
    pl_list_remove(&schedule->node);
    pl_mirrors_free(schedule);
    if (schedule->slots)
        free(schedule->slots[SLOT_SCRATCH]);
    free((void *)schedule->slots);
    free(schedule->inlets);
    free(schedule->edges);
    free(schedule->steps);
    free(schedule);
}
