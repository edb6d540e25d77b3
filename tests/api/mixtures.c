/* Seeded mixtures, from both sides at once: accesses, fences and flushes on several endpoints, with
 * messages between them, and beside an endpoint that keeps being aborted. */
#include "support/support.h"
#include "support/target.h"

#include <stdlib.h>
#include <string.h>

enum { STRANDS = 3, SLICE = 256 * 1024, STEPS = 1200, UNDER_WAY = 48, SPOILED = 12 };

/* An endpoint, which has a slice of each of the peer's two regions to itself. */
struct strand {
    plait_endpoint *endpoint;
    plait_range unfenced[BACKINGS]; /* Around all that it has touched since its last fence. */
};

struct step {
    struct transfer *transfer;
    unsigned char *expected; /* In its buffer, or NULL. */
};

struct mixture {
    uint64_t random;
    struct sizes sizes;
    struct target *targets[BACKINGS];
    struct strand strands[STRANDS];
    struct step steps[UNDER_WAY];
    struct target *spoiled; /* By the endpoint that is aborted. */
    struct transfer *victims[SPOILED];
    plait_range victim_ranges[SPOILED];
    size_t victim_count;
    uint64_t sent;
};

static struct message nth_message(const struct sizes *sizes, unsigned sender, uint64_t serial)
{
    uint64_t random = serial;
    return (struct message){sender, random_size(&random, sizes) % sizes->of[FRAGMENTS],
                            .serial = serial};
}

/* Fences only where the result would otherwise be open. */
static void claim(struct strand *strand, enum backing backing, plait_range range)
{
    plait_range *around = &strand->unfenced[backing];
    size_t end = range.offset + range.size;
    if (range.offset < around->offset + around->size && around->offset < end) {
        assert_ok(plait_endpoint_fence(strand->endpoint));
        memset(strand->unfenced, 0, sizeof strand->unfenced);
    }
    if (around->size > 0) {
        end = end > around->offset + around->size ? end : around->offset + around->size;
        range.offset = range.offset < around->offset ? range.offset : around->offset;
    }
    *around = (plait_range){range.offset, end - range.offset};
}

static struct step start_access(struct mixture *mixture, size_t strand, size_t choice)
{
    struct target *target = mixture->targets[random_below(&mixture->random, 4) == 0];
    size_t size = choice < 4 ? random_size(&mixture->random, &mixture->sizes) : 8;
    size_t offset = strand * SLICE + random_below(&mixture->random, SLICE - size) / 8 * 8;
    claim(&mixture->strands[strand], target->backing, (plait_range){offset, size});
    target->endpoint = mixture->strands[strand].endpoint;
    if (choice < 2)
        return (struct step){start_put(target, offset, size), NULL};
    struct step step = {NULL, memcpy(allocate(1, size + 1), target->model + offset, size)};
    if (choice < 4) {
        step.transfer = start_get(target, offset, size);
        return step;
    }
    uint64_t operand = random_next(&mixture->random);
    step.transfer = start_atomic(
        target, (struct atomic){offset, PLAIT_ATOMIC_ADD, 8, operand, .fetching = choice == 4});
    store_word(target->model + offset, 8, load_word(step.expected, 8) + operand);
    return step;
}

static struct step start_step(struct role *me, struct mixture *mixture)
{
    size_t strand = random_below(&mixture->random, STRANDS);
    size_t choice = random_below(&mixture->random, 20);
    plait_endpoint *endpoint = mixture->strands[strand].endpoint;
    if (choice < 18)
        return start_access(mixture, strand, choice % 6);
    if (choice == 18)
        return (struct step){start_flush(endpoint), NULL};
    struct message message = nth_message(&mixture->sizes, me->index, mixture->sent++);
    return (struct step){start_send(endpoint, message), NULL};
}

static void end_step(struct role *me, struct step *step)
{
    if (!step->transfer)
        return;
    assert_ok(finish(me, &step->transfer->request));
    plait_buffer buffer = step->transfer->buffer;
    assert_true(!step->expected || memcmp(buffer.data, step->expected, buffer.size) == 0);
    end_transfer(me, step->transfer);
    free(step->expected);
    *step = (struct step){0};
}

static void abort_victims(struct role *me, struct mixture *mixture)
{
    plait_endpoint_abort(mixture->spoiled->endpoint);
    while (mixture->victim_count > 0)
        assert_ok_or(end_transfer(me, mixture->victims[--mixture->victim_count]),
                     PLAIT_ERR_CANCELED);
    mixture->spoiled->endpoint = open_endpoint(me, me->partner, NULL);
}

static void add_victim(struct role *me, struct mixture *mixture)
{
    static const enum form forms[] = {PUT, PUT_LIST, ATOMIC, GET, GET, GET_LIST, FETCH};
    if (random_below(&mixture->random, SPOILED - mixture->victim_count + 1) == 0)
        abort_victims(me, mixture);
    if (random_below(&mixture->random, 4) == 0)
        assert_ok(plait_endpoint_fence(mixture->spoiled->endpoint));
    plait_range *range = &mixture->victim_ranges[mixture->victim_count];
    *range = (plait_range){0, SLICE >> random_below(&mixture->random, 8)};
    enum form form = forms[random_below(&mixture->random, COUNT(forms))];
    mixture->victims[mixture->victim_count++] = start_form(mixture->spoiled, form, range);
}

static void mix(struct role *me, struct mixture *mixture)
{
    for (size_t i = 0; i < STRANDS; i++)
        mixture->strands[i].endpoint = open_endpoint(me, me->partner, NULL);
    mixture->spoiled->endpoint = open_endpoint(me, me->partner, NULL);
    for (unsigned i = 0; i < STEPS; i++) {
        struct step *step = &mixture->steps[random_below(&mixture->random, UNDER_WAY)];
        end_step(me, step);
        *step = start_step(me, mixture);
        if (i % 8 == 0)
            add_victim(me, mixture);
    }
    abort_victims(me, mixture);
    for (size_t i = 0; i < UNDER_WAY; i++)
        end_step(me, &mixture->steps[i]);
    plait_request request = PLAIT_REQUEST_INIT;
    assert_ok(finish_call(me, plait_worker_flush(me->worker, &request), &request));
}

static void run_mixture(struct role *me, uint64_t seed)
{
    struct mixture mixture = {.random = 2 * seed + me->index, .sizes = connect_roles(me)};
    struct target *targets[2][BACKINGS + 1];
    for (unsigned owner = 0; owner < 2; owner++)
        for (unsigned i = 0; i <= BACKINGS; i++)
            targets[owner][i] = open_target(
                me,
                (struct target){.owner = owner, .backing = i % BACKINGS, .size = STRANDS * SLICE});
    memcpy(mixture.targets, targets[me->partner], sizeof mixture.targets);
    mixture.spoiled = targets[me->partner][BACKINGS];
    mix(me, &mixture);

    uint64_t sent[] = {mixture.sent, mixture.sent};
    for (unsigned owner = 0; owner < 2; owner++)
        share(me, owner, &sent[owner], sizeof sent[owner]);
    for (uint64_t serial = 0; serial < sent[me->partner]; serial++)
        receive_message(me, nth_message(&mixture.sizes, me->partner, serial));
    for (unsigned i = 0; i < BACKINGS; i++)
        assert_holds_model(targets[me->index][i]);
    for (unsigned owner = 0; owner < 2; owner++)
        for (unsigned i = 0; i <= BACKINGS; i++)
            close_target(me, targets[owner][i]);
}

static void with_whole_fragments(struct role *me)
{
    run_mixture(me, 1);
}

static void with_small_fragments_and_a_small_window(struct role *me)
{
    run_mixture(me, 2);
}

static const struct scenario scenarios[] = {
    {SCENARIO(with_whole_fragments), .settings = {"RENDEZVOUS_THRESHOLD=70k"}},
    {SCENARIO(with_small_fragments_and_a_small_window),
     .settings = {"FRAGMENT_SIZE=512", "RENDEZVOUS_THRESHOLD=20k", "WINDOW_SIZE=64k",
                  "SHM_BUDGET=0"}},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
