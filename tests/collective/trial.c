/* The naive reference for every operation, and the series of trials. */
#include "trial.h"

#include "../unit/unit.h"

#include <inttypes.h>

/* What is in a buffer before anything is put there. Each also ends with some of it. */
enum { BLANK = 0xa5, TAIL = 24 };

uint64_t trial_hash(uint64_t a, uint64_t b)
{
    return pl_hash(pl_hash(a + 1) + b + 1);
}

static void add(void *to, const void *left, const void *right, size_t count, void *user_data)
{
    (void)user_data;
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)to)[i] = ((const uint32_t *)left)[i] + ((const uint32_t *)right)[i];
}

/* Its size divides no cache line or fragment, and a cut through one would mix up its fields. */
struct triple {
    uint32_t a, b, c;
};

static void mix_fields(void *to, const void *left, const void *right, size_t count, void *user_data)
{
    assert_ptr_equal(user_data, arithmetics);
    for (size_t i = 0; i < count; i++) {
        struct triple x = ((const struct triple *)left)[i];
        struct triple y = ((const struct triple *)right)[i];
        ((struct triple *)to)[i] = (struct triple){x.a + y.a, x.b ^ y.b, x.c > y.c ? x.c : y.c};
    }
}

/* The product of triangular matrices. An odd diagonal keeps any factor from vanishing. */
static void multiply(void *to, const void *left, const void *right, size_t count, void *user_data)
{
    assert_ptr_equal(user_data, arithmetics);
    for (size_t i = 0; i < count; i++) {
        struct triple x = ((const struct triple *)left)[i];
        struct triple y = ((const struct triple *)right)[i];
        ((struct triple *)to)[i] = (struct triple){
            (x.a | 1) * (y.a | 1), (x.a | 1) * y.b + x.b * (y.c | 1), (x.c | 1) * (y.c | 1)};
    }
}

const struct arithmetic arithmetics[ARITHMETICS] = {
    {PLAIT_UINT32, PLAIT_OP_SUM, 0, sizeof(uint32_t), add, NULL},
    {PLAIT_UINT32, PLAIT_OP_CUSTOM, 3, sizeof(struct triple), mix_fields, NULL},
    {PLAIT_BYTE, PLAIT_OP_CUSTOM_ORDERED, sizeof(struct triple), sizeof(struct triple), multiply,
     NULL}};

static bool reduces(plait_collective_kind kind)
{
    return kind == PLAIT_REDUCE || kind == PLAIT_ALLREDUCE || kind == PLAIT_REDUCE_SCATTER;
}

static bool is_scatter(plait_collective_kind kind)
{
    return kind == PLAIT_SCATTER || kind == PLAIT_REDUCE_SCATTER;
}

/* The elements in the block that goes from one rank to another. */
static size_t count_between(const struct trial *trial, unsigned from, unsigned to)
{
    if (!trial->per_rank)
        return trial->count;
    uint64_t which = is_scatter(trial->kind) ? to : from;
    if (trial->kind == PLAIT_ALLTOALL) /* In place, the two directions must be alike. */
        which = trial->in_place && from > to ? to * trial->ranks + from : from * trial->ranks + to;
    uint64_t drawn = trial_hash(trial->seed, which);
    return drawn % 5 == 0 ? 0 : (drawn >> 8) % (trial->count + 1) + (trial->count * 3 + 3) / 4;
}

static void write_block(const struct trial *trial, unsigned from, unsigned to, uint8_t *block)
{
    const struct arithmetic *arithmetic = trial->arithmetic;
    bool differs_by_target = is_scatter(trial->kind) || trial->kind == PLAIT_ALLTOALL;
    uint64_t word = trial_hash(trial->seed + from, differs_by_target ? to : 0);
    size_t size = count_between(trial, from, to) * arithmetic->element;
    size_t at = 0;
    for (; arithmetic->values && at < size; at += arithmetic->element)
        memcpy(block + at, &arithmetic->values[pl_hash(++word) % 4], arithmetic->element);
    for (; at + sizeof word <= size; at += sizeof word)
        memcpy(block + at, &(uint64_t){pl_hash(++word)}, sizeof word);
    memcpy(block + at, &word, size - at);
}

/* From the lowest rank to the highest, one at a time. */
static void write_reduction(const struct trial *trial, unsigned to, uint8_t *result)
{
    size_t count = count_between(trial, 0, to);
    uint8_t *operand = malloc(count * trial->arithmetic->element + 1);
    assert_non_null(operand);
    write_block(trial, 0, to, result);
    for (unsigned from = 1; from < trial->ranks; from++) {
        write_block(trial, from, to, operand);
        trial->arithmetic->reference(result, result, operand, count,
                                     (void *)(uintptr_t)arithmetics);
    }
    free(operand);
}

static uint8_t *blank(size_t size)
{
    uint8_t *data = malloc(size);
    assert_non_null(data);
    return memset(data, BLANK, size);
}

/* How many blocks the member's input or output has. A broadcast's root counts as in place. */
static unsigned blocks_of(const struct part *part, bool input)
{
    unsigned all = part->trial.ranks;
    unsigned root = part->rank == part->trial.root;
    const unsigned blocks[][2] = {
        [PLAIT_BARRIER] = {0, 0},         [PLAIT_BROADCAST] = {root, 1},
        [PLAIT_REDUCE] = {1, root},       [PLAIT_ALLREDUCE] = {1, 1},
        [PLAIT_GATHER] = {1, root * all}, [PLAIT_SCATTER] = {root * all, 1},
        [PLAIT_ALLGATHER] = {1, all},     [PLAIT_ALLTOALL] = {all, all},
        [PLAIT_REDUCE_SCATTER] = {all, 1}};
    return blocks[part->trial.kind][!input];
}

static bool has_block_for_each(plait_collective_kind kind, bool input)
{
    return kind == PLAIT_ALLTOALL ||
           (input ? is_scatter(kind) : kind == PLAIT_GATHER || kind == PLAIT_ALLGATHER);
}

/* Each member chooses for itself whether its blocks lie backwards and with gaps. */
static void lay_out(struct part *part, bool input)
{
    const struct trial *trial = &part->trial;
    struct side *side = input ? &part->input : &part->output;
    unsigned blocks = blocks_of(part, input);
    bool each = has_block_for_each(trial->kind, input);
    side->scattered = each && trial->per_rank && trial->kind != PLAIT_REDUCE_SCATTER &&
                      trial_hash(part->rank, trial->seed) % 2;
    size_t end = 0;
    for (unsigned i = 0; i < blocks; i++) {
        unsigned block = side->scattered ? blocks - 1 - i : i;
        unsigned other = each ? block : part->rank;
        side->counts[block] = input ? count_between(trial, part->rank, other)
                                    : count_between(trial, other, part->rank);
        side->offsets[block] = end + (side->scattered ? (i + 1) % 3 : 0);
        end = side->offsets[block] + side->counts[block];
    }
    side->size = end * trial->arithmetic->element + TAIL;
}

static uint8_t *block_in(const struct part *part, const struct side *side, uint8_t *data,
                         unsigned block)
{
    return data + side->offsets[block] * part->trial.arithmetic->element;
}

static bool is_in_place(const struct part *part)
{
    return blocks_of(part, true) && blocks_of(part, false) &&
           (part->trial.kind == PLAIT_BROADCAST || (part->trial.in_place >> part->rank & 1));
}

/* In place, both sides are one buffer, in which the single block lies where it belongs. */
static void make_buffers(struct part *part)
{
    struct side *input = &part->input;
    struct side *output = &part->output;
    plait_collective_kind kind = part->trial.kind;
    if (is_in_place(part) && (kind == PLAIT_GATHER || kind == PLAIT_ALLGATHER))
        input->offsets[0] = output->offsets[part->rank];
    if (is_in_place(part) && kind == PLAIT_SCATTER)
        output->offsets[0] = input->offsets[part->rank];
    if (is_in_place(part))
        input->size = output->size = input->size > output->size ? input->size : output->size;

    input->data = blank(input->size);
    for (unsigned block = 0; block < blocks_of(part, true); block++)
        write_block(&part->trial, part->rank, block, block_in(part, input, input->data, block));
    input->expected = memcpy(blank(input->size), input->data, input->size);
    output->data = is_in_place(part) ? input->data : blank(output->size);
    output->expected = memcpy(blank(output->size), output->data, output->size);

    for (unsigned block = 0; block < blocks_of(part, false); block++) {
        uint8_t *to = block_in(part, output, output->expected, block);
        unsigned from = has_block_for_each(kind, false) ? block : part->trial.root;
        if (reduces(kind))
            write_reduction(&part->trial, part->rank, to);
        else
            write_block(&part->trial, from, part->rank, to);
    }
}

static void describe(struct part *part)
{
    const struct trial *trial = &part->trial;
    const struct arithmetic *arithmetic = trial->arithmetic;
    plait_collective *collective = &part->collective;
    *collective = (plait_collective){.struct_size = sizeof *collective,
                                     .kind = trial->kind,
                                     .flags = trial->per_rank ? PLAIT_COLLECTIVE_PER_RANK : 0,
                                     .input = blocks_of(part, true) ? part->input.data : NULL,
                                     .output = blocks_of(part, false) ? part->output.data : NULL,
                                     .count = count_between(trial, part->rank, part->rank),
                                     .type = arithmetic->type,
                                     .root = trial->root,
                                     .width = arithmetic->width};
    if (reduces(trial->kind)) {
        collective->op = arithmetic->op;
    } else if (!trial->per_rank && part->rank % 3 == 1) {
        /* Where nothing is reduced, members need agree only on the bytes. */
        collective->count *= arithmetic->element;
        collective->type = PLAIT_BYTE;
        collective->width = 0;
    }
    if (reduces(trial->kind) && arithmetic->op >= PLAIT_OP_CUSTOM) {
        collective->reducer = arithmetic->reference;
        collective->user_data = (void *)(uintptr_t)arithmetics;
    }
    bool mirrored = trial->kind == PLAIT_ALLTOALL && is_in_place(part);
    if (trial->per_rank && collective->input && has_block_for_each(trial->kind, true) &&
        !mirrored) {
        collective->input_counts = part->input.counts;
        collective->input_offsets = part->input.scattered ? part->input.offsets : NULL;
    }
    if (trial->per_rank && collective->output && has_block_for_each(trial->kind, false)) {
        collective->output_counts = part->output.counts;
        collective->output_offsets = part->output.scattered ? part->output.offsets : NULL;
    }
}

struct part *part_open(const struct trial *trial, unsigned rank)
{
    struct part *part = calloc(1, sizeof *part);
    assert_non_null(part);
    part->trial = *trial;
    part->rank = rank;
    lay_out(part, true);
    lay_out(part, false);
    make_buffers(part);
    describe(part);
    return part;
}

static void complain(const struct part *part, const char *what)
{
    const struct trial *trial = &part->trial;
    fail_msg(
        "rank %u of %u, kind %d, root %u, type %d, operator %d, count %zu%s, in place %#" PRIx64
        ", seed %" PRIu64 ": %s",
        part->rank, trial->ranks, trial->kind, trial->root, trial->arithmetic->type,
        trial->arithmetic->op, trial->count, trial->per_rank ? " per rank" : "", trial->in_place,
        trial->seed, what);
}

void part_close(struct part *part)
{
    struct side *input = &part->input;
    struct side *output = &part->output;
    plait_status status = plait_request_status(&part->request);
    if (status != PLAIT_OK)
        complain(part, status == PLAIT_PENDING ? "it hangs" : plait_request_error(&part->request));

    /* Such a one may leave anything in the blocks after its result. */
    if (is_in_place(part) && part->trial.kind == PLAIT_REDUCE_SCATTER) {
        size_t result = output->counts[0] * part->trial.arithmetic->element;
        memcpy(output->expected + result, output->data + result, output->size - TAIL - result);
    }
    if (memcmp(output->data, output->expected, output->size) != 0)
        complain(part, "the output is wrong");
    if (!is_in_place(part)) {
        if (memcmp(input->data, input->expected, input->size) != 0)
            complain(part, "the input has changed");
        free(input->data);
    }
    free(input->expected);
    free(output->data);
    free(output->expected);
    free(part);
}

void try_every_operation(unsigned ranks, size_t block, uint64_t seed, trial_runner *run,
                         void *argument)
{
    uint64_t series = trial_hash(ranks, block) + seed / 2;
    for (plait_collective_kind kind = PLAIT_BARRIER; kind <= PLAIT_REDUCE_SCATTER; kind++) {
        unsigned layouts = kind >= PLAIT_GATHER ? 2 : 1;
        unsigned variants = layouts * (reduces(kind) ? ARITHMETICS : 1);
        for (unsigned variant = 0; variant < variants; variant++) {
            series = trial_hash(series, variant);
            const struct arithmetic *arithmetic =
                &arithmetics[reduces(kind) ? variant / layouts : series % ARITHMETICS];
            /* A quarter of the time, all ranks choose alike. */
            uint64_t in_place = (series >> 8) % 4 ? trial_hash(series, 0) : 0;
            run(&(struct trial){.kind = kind,
                                .ranks = ranks,
                                .root = (unsigned)((series >> 16) % ranks),
                                .arithmetic = arithmetic,
                                .count = (block + arithmetic->element - 1) / arithmetic->element,
                                .per_rank = variant % layouts,
                                .in_place = seed % 2 ? ~in_place : in_place,
                                .seed = series + seed % 2},
                argument);
        }
    }
}

void try_every_size(unsigned ranks, trial_runner *run, void *argument)
{
    static const size_t blocks[] = {0, 1, 100, 1900, 5000, 13000};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        for (uint64_t seed = 0; seed < 2; seed++)
            try_every_operation(ranks, blocks[i], seed, run, argument);
    try_every_operation(ranks, 70001, ranks, run, argument);
}
