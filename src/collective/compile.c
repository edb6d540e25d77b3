/* Checking a collective's arguments, and having an algorithm build its schedule. A team keeps the
 * latest schedules, so that repeating a collective costs only a comparison. */
#include "base/hash.h"
#include "base/options.h"
#include "collective/graph.h"

#include <inttypes.h>

/* Beyond the one that was used last, and those that are running. */
enum { CACHED_MAX = 15, CACHED_BYTES_MAX = 64 * 1024 * 1024 };

enum shape { SHAPE_NONE, SHAPE_BLOCK, SHAPE_EACH };

static const struct manner {
    const char *name;
    enum shape input, output;
    bool input_at_root, output_at_root; /* and nowhere else */
    bool rooted, reduces;
} manners[] = {
    [0] = {.name = "the caller's own schedule"},
    [PLAIT_BARRIER] = {.name = "a barrier"},
    [PLAIT_BROADCAST] = {"a broadcast", SHAPE_NONE, SHAPE_BLOCK, .rooted = true},
    [PLAIT_REDUCE] = {"a reduce", SHAPE_BLOCK, SHAPE_BLOCK, false, true, true, true},
    [PLAIT_ALLREDUCE] = {"an allreduce", SHAPE_BLOCK, SHAPE_BLOCK, .reduces = true},
    [PLAIT_GATHER] = {"a gather", SHAPE_BLOCK, SHAPE_EACH, .output_at_root = true, .rooted = true},
    [PLAIT_SCATTER] = {"a scatter", SHAPE_EACH, SHAPE_BLOCK, .input_at_root = true, .rooted = true},
    [PLAIT_ALLGATHER] = {.name = "an allgather", SHAPE_BLOCK, SHAPE_EACH},
    [PLAIT_ALLTOALL] = {.name = "an alltoall", SHAPE_EACH, SHAPE_EACH},
    [PLAIT_REDUCE_SCATTER] = {"a reduce-scatter", SHAPE_EACH, SHAPE_BLOCK, .reduces = true},
};

void pl_schedule_describe(const plait_schedule *schedule, struct text *text)
{
    const struct recipe *recipe = &schedule->recipe;
    const struct manner *manner = &manners[recipe->kind];
    pl_text_add(text, "%s", manner->name);
    if (recipe->flags & PLAIT_COLLECTIVE_PER_RANK)
        pl_text_add(text, " with counts per rank");
    else if (manner->output != SHAPE_NONE)
        pl_text_add(text, " of %zu x %zu bytes", recipe->count, schedule->reduction.element);
    if (schedule->reduction.function)
        pl_text_add(text, " (type %u, operator %u)", recipe->type, recipe->op);
    if (manner->rooted)
        pl_text_add(text, " with root %u", recipe->root);
}

void pl_schedule_sign(plait_schedule *schedule, size_t size)
{
    const struct recipe *recipe = &schedule->recipe;
    bool reduces = schedule->reduction.function;
    uint64_t parts[] = {recipe->kind,
                        recipe->flags,
                        size,
                        manners[recipe->kind].rooted ? recipe->root : 0,
                        reduces ? recipe->type : 0,
                        reduces ? recipe->op : 0,
                        reduces ? schedule->reduction.element : 0};
    uint64_t hash = schedule->team->roster->hash;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = pl_hash(hash + parts[i]);
    schedule->signature = (uint32_t)hash;
}

static plait_status measure(size_t count, size_t element, size_t *size)
{
    if (__builtin_mul_overflow(count, element, size) || *size > SLOT_SIZE_MAX)
        return FAIL(PLAIT_ERR_INVALID, "%zu x %zu bytes is larger than any memory", count, element);
    return PLAIT_OK;
}

size_t pl_type_size(plait_type type)
{
    static const uint8_t sizes[] = {
        [PLAIT_BYTE] = 1,   [PLAIT_INT8] = 1,    [PLAIT_UINT8] = 1,    [PLAIT_INT16] = 2,
        [PLAIT_UINT16] = 2, [PLAIT_INT32] = 4,   [PLAIT_UINT32] = 4,   [PLAIT_INT64] = 8,
        [PLAIT_UINT64] = 8, [PLAIT_FLOAT16] = 2, [PLAIT_BFLOAT16] = 2, [PLAIT_FLOAT] = 4,
        [PLAIT_DOUBLE] = 8};
    return (unsigned)type < COUNT_OF(sizes) ? sizes[type] : 0;
}

plait_status pl_reduction_read(plait_type type, plait_operator op, size_t width,
                               plait_reducer reducer, struct reduction *reduction)
{
    *reduction =
        (struct reduction){.unit = pl_type_size(type),
                           .custom = op == PLAIT_OP_CUSTOM || op == PLAIT_OP_CUSTOM_ORDERED};
    if (reduction->unit == 0)
        return FAIL(PLAIT_ERR_INVALID, "%d is not a plait_type", (int)type);
    plait_status status = measure(width ? width : 1, reduction->unit, &reduction->element);
    if (status != PLAIT_OK || op == 0)
        return status;
    if ((unsigned)op > PLAIT_OP_CUSTOM_ORDERED)
        return FAIL(PLAIT_ERR_INVALID, "%d is not a plait_operator", (int)op);
    if (reduction->custom != (reducer != NULL))
        return FAIL(PLAIT_ERR_INVALID,
                    "a reducer goes with PLAIT_OP_CUSTOM or PLAIT_OP_CUSTOM_ORDERED: "
                    "give both, or neither");
    if (reduction->custom)
        reduction->unit = reduction->element;
    reduction->function = reduction->custom ? reducer : pl_reduce_kernel(type, op);
    if (!reduction->function)
        return FAIL(PLAIT_ERR_INVALID, "the bitwise operators are for integer types only");
    return PLAIT_OK;
}

/* One of a collective's two buffers, on this member. */
struct side {
    const char *name;
    enum shape shape;
    const size_t *counts, *offsets;
    size_t size; /* up to the end of its last block */
};

/* `table` has room for two numbers for each member. */
static plait_status lay_out(const struct collective *collective, struct side *side, size_t *table,
                            struct blocks *blocks)
{
    unsigned members = collective->placement->size;
    side->size = side->shape == SHAPE_BLOCK ? collective->size : 0;
    if (side->shape != SHAPE_EACH)
        return PLAIT_OK;
    if (collective->per_rank ? !side->counts : side->counts || side->offsets)
        return FAIL(PLAIT_ERR_INVALID,
                    "%s_counts goes with PLAIT_COLLECTIVE_PER_RANK: give both, or neither",
                    side->name);
    size_t *sizes = table;
    size_t *offsets = table + members;
    plait_status status = PLAIT_OK;
    for (unsigned rank = 0; rank < members && status == PLAIT_OK; rank++) {
        sizes[rank] = collective->size;
        offsets[rank] = side->size;
        if (side->counts)
            status = measure(side->counts[rank], collective->element, &sizes[rank]);
        if (side->offsets && status == PLAIT_OK)
            status = measure(side->offsets[rank], collective->element, &offsets[rank]);
        if (sizes[rank] > 0 && status == PLAIT_OK)
            status = measure(pl_max(side->size, offsets[rank] + sizes[rank]), 1, &side->size);
    }
    *blocks = (struct blocks){sizes, offsets};
    return status;
}

static plait_status check_manner(const plait_team *team, const plait_collective *given)
{
    if (given->kind < PLAIT_BARRIER || given->kind > PLAIT_REDUCE_SCATTER)
        return FAIL(PLAIT_ERR_INVALID, "%d is not a plait_collective_kind", (int)given->kind);
    const struct manner *manner = &manners[given->kind];
    bool has_blocks = manner->input == SHAPE_EACH || manner->output == SHAPE_EACH;
    if (given->flags & ~(uint64_t)(has_blocks ? PLAIT_COLLECTIVE_PER_RANK : 0))
        return FAIL(PLAIT_ERR_INVALID, "%s does not take the flags %#" PRIx64, manner->name,
                    given->flags);
    if (manner->rooted && given->root >= pl_team_size(team))
        return FAIL(PLAIT_ERR_INVALID, "the root is %u, but the team's ranks end at %u",
                    given->root, pl_team_size(team) - 1);
    if (manner->reduces && given->op == 0)
        return FAIL(PLAIT_ERR_INVALID, "%s needs an operator, such as PLAIT_OP_SUM", manner->name);
    if (given->kind == PLAIT_REDUCE_SCATTER && given->input_offsets)
        return FAIL(PLAIT_ERR_INVALID, "a reduce-scatter takes no offsets");
    if (given->kind == PLAIT_ALLTOALL && given->input && given->input == given->output &&
        ((given->input_counts && given->input_counts != given->output_counts) ||
         (given->input_offsets && given->input_offsets != given->output_offsets)))
        return FAIL(PLAIT_ERR_INVALID, "an alltoall in place takes only the output's counts and "
                                       "offsets; give it two buffers, or leave out the input's");
    return PLAIT_OK;
}

static plait_status describe(const plait_collective *given, size_t *tables, struct side sides[2],
                             struct collective *collective)
{
    const struct manner *manner = &manners[given->kind];
    unsigned rank = collective->placement->rank;
    bool is_root = rank == given->root;
    struct side *input = &sides[SLOT_INPUT];
    struct side *output = &sides[SLOT_OUTPUT];
    *input = (struct side){"input", is_root || !manner->input_at_root ? manner->input : SHAPE_NONE,
                           given->input_counts, given->input_offsets, 0};
    *output =
        (struct side){"output", is_root || !manner->output_at_root ? manner->output : SHAPE_NONE,
                      given->output_counts, given->output_offsets, 0};
    collective->in_place = given->kind == PLAIT_BROADCAST ||
                           (given->input == given->output && input->shape && output->shape);
    if (collective->in_place && given->kind == PLAIT_ALLTOALL) {
        input->counts = output->counts;
        input->offsets = output->offsets;
    }
    bool has_count = output->shape + input->shape > 0 &&
                     !(collective->per_rank && given->kind == PLAIT_ALLTOALL);
    plait_status status =
        measure(has_count ? given->count : 0, collective->element, &collective->size);
    if (status == PLAIT_OK)
        status = lay_out(collective, input, tables, &collective->input);
    if (status == PLAIT_OK)
        status = lay_out(collective, output, tables + 2 * (size_t)collective->placement->size,
                         &collective->output);
    if (status != PLAIT_OK)
        return status;
    const struct blocks *each = collective->input.sizes ? &collective->input : &collective->output;
    if (!each->sizes)
        return PLAIT_OK;
    size_t own = given->kind == PLAIT_ALLTOALL && collective->output.sizes
                     ? collective->output.sizes[rank]
                     : collective->size;
    if (each->sizes[rank] != own)
        return FAIL(PLAIT_ERR_INVALID,
                    "the counts give this member's own block two sizes, of %zu and %zu bytes",
                    each->sizes[rank], own);
    if (collective->in_place && given->kind != PLAIT_ALLTOALL && !manner->reduces)
        collective->own_offset = each->offsets[rank];
    return PLAIT_OK;
}

static void list_tasks(struct builder *builder, const void *collective)
{
    pl_algorithm_build(builder, collective);
}

static plait_status build(plait_team *team, const plait_collective *given, plait_schedule **out)
{
    struct reduction reduction;
    plait_status status = check_manner(team, given);
    if (status == PLAIT_OK)
        status = pl_reduction_read(given->type, manners[given->kind].reduces ? given->op : 0,
                                   given->width, given->reducer, &reduction);
    if (status != PLAIT_OK)
        return status;
    struct collective collective = {.kind = given->kind,
                                    .placement = &team->roster->placement,
                                    .settings = &team->engine->links.site.inventory->settings,
                                    .root = manners[given->kind].rooted ? given->root : 0,
                                    .element = reduction.element,
                                    .per_rank = given->flags & PLAIT_COLLECTIVE_PER_RANK,
                                    .ordered = reduction.custom && given->op != PLAIT_OP_CUSTOM};
    struct side sides[2];
    size_t *tables = malloc(4 * sizeof *tables * pl_team_size(team));
    status = tables ? describe(given, tables, sides, &collective) : pl_fail_memory("a schedule");
    if (status == PLAIT_OK)
        status = pl_schedule_build(team, &reduction, SLOT_SCRATCH + 1, collective.in_place,
                                   list_tasks, &collective, out);
    free(tables);
    if (status != PLAIT_OK)
        return status;
    plait_schedule *schedule = *out;
    schedule->recipe = (struct recipe){given->count,
                                       given->width,
                                       given->reducer,
                                       given->kind,
                                       (unsigned)given->flags,
                                       given->type,
                                       given->op,
                                       given->root,
                                       given->input == given->output};
    schedule->reusable = !collective.per_rank;
    schedule->input_size = sides[SLOT_INPUT].size;
    schedule->output_size = sides[SLOT_OUTPUT].size;
    schedule->may_interleave = given->input_offsets || given->output_offsets;
    pl_schedule_sign(schedule, collective.per_rank ? 0 : collective.size);
    return PLAIT_OK;
}

static OUT_OF_LINE plait_status set_mirrors(plait_schedule *schedule, const plait_collective *given)
{
    plait_memory output_memory = given->input == given->output && !given->output_memory
                                     ? given->input_memory
                                     : given->output_memory;
    plait_status status =
        pl_mirror_set(schedule, SLOT_INPUT, given->input_memory, pl_unconst(given->input));
    return status == PLAIT_OK ? pl_mirror_set(schedule, SLOT_OUTPUT, output_memory, given->output)
                              : status;
}

static inline plait_status set_buffers(plait_schedule *schedule, const plait_collective *given)
{
    uintptr_t input = (uintptr_t)given->input;
    uintptr_t output = (uintptr_t)given->output;
    if (UNLIKELY((!input && schedule->input_size) || (!output && schedule->output_size)))
        return FAIL(PLAIT_ERR_INVALID, "%s was given NULL for its %s", manners[given->kind].name,
                    !input && schedule->input_size ? "input" : "output");
    if (UNLIKELY(input != output && input < output + schedule->output_size &&
                 output < input + schedule->input_size && schedule->input_size &&
                 schedule->output_size && !schedule->may_interleave))
        return FAIL(PLAIT_ERR_INVALID,
                    "the input and the output overlap; for %s in place, give one pointer for both",
                    manners[given->kind].name);
    schedule->slots[SLOT_INPUT] = pl_unconst(given->input);
    schedule->slots[SLOT_OUTPUT] = given->output;
    schedule->reduction.user_data = given->user_data;
    if (UNLIKELY(given->input_memory || given->output_memory || schedule->mirrors ||
                 pl_detects_memory(schedule->team->engine)))
        return set_mirrors(schedule, given);
    return PLAIT_OK;
}

static plait_schedule *schedule_at(struct list *node)
{
    return CONTAINER_OF(node, plait_schedule, node);
}

static bool follows(const struct recipe *recipe, const plait_collective *given)
{
    return recipe->count == given->count && recipe->kind == given->kind &&
           recipe->type == given->type && recipe->op == given->op && recipe->root == given->root &&
           recipe->flags == given->flags && recipe->width == given->width &&
           recipe->reducer == given->reducer &&
           recipe->same_buffer == (given->input == given->output);
}

static plait_schedule *find_cached(plait_team *team, const plait_collective *given)
{
    if (given->struct_size != sizeof *given || given->input_counts || given->input_offsets ||
        given->output_counts || given->output_offsets)
        return NULL;
    LIST_EACH (node, &team->cache) {
        plait_schedule *schedule = schedule_at(node);
        if (!schedule->request && schedule->reusable && follows(&schedule->recipe, given))
            return schedule;
    }
    return NULL;
}

/* A run ends in the midst of its link's work, so its schedule is only freed here. */
static void trim_cache(plait_team *team)
{
    size_t count = 0;
    size_t bytes = 0;
    LIST_EACH (node, &team->cache) {
        plait_schedule *schedule = schedule_at(node);
        size_t size = schedule->scratch_size + schedule->mirrored_size +
                      schedule->step_count * sizeof(struct step);
        if (schedule->request)
            continue;
        if (!schedule->reusable || count == CACHED_MAX || size > CACHED_BYTES_MAX - bytes) {
            pl_schedule_free(schedule);
        } else {
            count++;
            bytes += size;
        }
    }
}

static OUT_OF_LINE plait_status compile(plait_team *team, const plait_collective *given,
                                        bool persistent, plait_schedule **schedule)
{
    plait_collective own = {0};
    plait_status status = pl_read_options(given, &own, sizeof own, "plait_collective");
    if (status != PLAIT_OK)
        return status;
    if (!persistent)
        trim_cache(team);
    plait_schedule *made = NULL;
    status = build(team, &own, &made);
    if (status != PLAIT_OK)
        return status;
    status = set_buffers(made, &own);
    if (status != PLAIT_OK) {
        pl_schedule_free(made);
        return status;
    }
    pl_list_append(persistent ? &team->schedules : team->cache.next, &made->node);
    *schedule = made;
    return PLAIT_OK;
}

plait_status pl_collective_compile(plait_team *team, const plait_collective *given, bool persistent,
                                   plait_schedule **schedule)
{
    plait_schedule *found = persistent ? NULL : find_cached(team, given);
    if (UNLIKELY(!found))
        return compile(team, given, persistent, schedule);
    if (team->cache.next != &found->node) {
        pl_list_remove(&found->node);
        pl_list_append(team->cache.next, &found->node);
    }
    *schedule = found;
    return set_buffers(found, given);
}
