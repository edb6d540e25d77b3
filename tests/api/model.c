/* Matching, compared step by step with a naive model on seeded traffic from two senders.
 *
 * A round is a batch of messages from one sender, and then operations at the receiver. The batch
 * ends with a tag of its own, so the receiver can tell when all of it is there. */
#include "support/support.h"

#include <stdlib.h>
#include <string.h>

enum { MATCHER = 0, ROLES = 3, QUEUE_MAX = 40000, CAPACITY = 48 };

/* Random tags use a few bits from all over the word, so that they repeat often. */
#define FEW_BITS UINT64_C(0x8000000100000003)
#define MANY_BITS UINT64_C(0xc00100030000801f)
#define BATCH_SHIFT 36

static const uint64_t masks[] = {
    PLAIT_TAG_EXACT,
    UINT64_C(0xffffffff00000000),
    UINT64_C(0x00000000ffffffff),
    ~UINT64_C(1),
    ~(UINT64_C(1) << 63),
    UINT64_C(0x7ffffffefffffffd),
    UINT64_C(3),
    UINT64_C(0xffff0000ffff0000),
    UINT64_C(0x5555555555555555),
    UINT64_C(1) << 63,
    UINT64_C(0xaaaaaaaaaaaaaaaa),
    UINT64_C(0x00ffffffffffff0f),
    ~UINT64_C(0x8010),
    PLAIT_TAG_ANY,
};

struct round {
    size_t messages;
    size_t operations;
};

struct plan {
    uint64_t seed;
    uint64_t tag_bits;
    size_t mask_count;
    const struct round *rounds; /* Repeated as needed. */
    size_t round_kinds;
    size_t round_count;
    size_t peak; /* Both queues must grow at least this long. */
};

/* A waiting message, or a receive that is posted or about to be. */
struct entry {
    struct message message; /* Of a receive, the tag alone. */
    uint64_t mask;
    unsigned source; /* MATCHER stands for any. */
    struct transfer *transfer;
};

struct queue {
    struct entry *entries;
    size_t count;
    size_t peak;
};

struct model {
    struct role *me;
    const struct plan *plan;
    uint64_t random;
    plait_endpoint *sources[ROLES];
    struct queue posted;
    struct queue waiting;
};

static void append(struct queue *queue, struct entry entry)
{
    assert_true(queue->count < QUEUE_MAX);
    queue->entries[queue->count++] = entry;
    if (queue->count > queue->peak)
        queue->peak = queue->count;
}

static struct entry take(struct queue *queue, size_t index)
{
    struct entry entry = queue->entries[index];
    queue->count--;
    memmove(&queue->entries[index], &queue->entries[index + 1],
            (queue->count - index) * sizeof entry);
    return entry;
}

static bool fits(const struct model *model, const struct entry *receive, const struct entry *sent)
{
    return ((receive->message.tag ^ sent->message.tag) & receive->mask) == 0 &&
           (receive->source == MATCHER ||
            id_of(model->me, receive->source) == id_of(model->me, sent->source));
}

static size_t find_waiting(const struct model *model, const struct entry *receive)
{
    size_t index = 0;
    while (index < model->waiting.count && !fits(model, receive, &model->waiting.entries[index]))
        index++;
    return index;
}

static void end_match(struct model *model, struct transfer *receive, struct entry sent)
{
    assert_status(plait_cancel(model->me->worker, &receive->request), PLAIT_ERR_BUSY);
    end_receive_from(model->me, receive, sent.message, sent.source);
}

static void model_batch(struct model *model, struct entry *batch, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t index = 0;
        while (index < model->posted.count &&
               !fits(model, &model->posted.entries[index], &batch[i]))
            index++;
        if (index < model->posted.count)
            batch[i].transfer = take(&model->posted, index).transfer;
        else
            append(&model->waiting, batch[i]);
    }
    if (batch[count - 1].transfer)
        finish(model->me, &batch[count - 1].transfer->request);
    else
        await_message(model->me, batch[count - 1].message.tag);
    for (size_t i = 0; i < count; i++)
        if (batch[i].transfer)
            end_match(model, batch[i].transfer, batch[i]);
}

static void model_receive(struct model *model, struct entry receive)
{
    receive.transfer = start_receive(model->me, model->sources[receive.source], receive.message.tag,
                                     receive.mask, CAPACITY);
    size_t index = find_waiting(model, &receive);
    if (index < model->waiting.count) {
        end_match(model, receive.transfer, take(&model->waiting, index));
    } else {
        assert_true(is_pending(receive.transfer));
        append(&model->posted, receive);
    }
}

static void model_probe(struct model *model, struct entry receive, bool claim)
{
    plait_worker *worker = model->me->worker;
    plait_endpoint *source = model->sources[receive.source];
    uint64_t tag = receive.message.tag;
    plait_tag_info info;
    plait_message *claimed = NULL;
    plait_status status = claim
                              ? plait_tag_claim(worker, source, tag, receive.mask, &info, &claimed)
                              : plait_tag_probe(worker, source, tag, receive.mask, &info);

    size_t index = find_waiting(model, &receive);
    assert_status(status, index < model->waiting.count ? PLAIT_OK : PLAIT_NONE);
    if (status != PLAIT_OK)
        return;
    const struct entry *sent = &model->waiting.entries[index];
    assert_int_equal(info.tag, sent->message.tag);
    assert_int_equal(info.size, sent->message.size);
    assert_int_equal(info.source, id_of(model->me, sent->source));
    if (claim)
        end_match(model, start_claimed(model->me, claimed, info.size),
                  take(&model->waiting, index));
}

static void model_operation(struct model *model)
{
    uint64_t *random = &model->random;
    struct entry receive = {.message.tag = random_next(random) & model->plan->tag_bits};
    receive.mask = masks[random_below(random, model->plan->mask_count)];
    receive.source = (unsigned)random_below(random, ROLES);

    size_t choice = random_below(random, 10);
    if (choice < 6)
        model_receive(model, receive);
    else if (choice < 9)
        model_probe(model, receive, choice == 8);
    else if (model->posted.count > 0)
        cancel_receive(model->me,
                       take(&model->posted, random_below(random, model->posted.count)).transfer);
}

static void model_drain(struct model *model)
{
    while (model->posted.count > 0)
        cancel_receive(model->me, take(&model->posted, model->posted.count - 1).transfer);
    struct entry anything = {.mask = PLAIT_TAG_ANY, .source = MATCHER};
    while (model->waiting.count > 0)
        model_receive(model, anything);
    model_probe(model, anything, false);
}

/* Every role makes the same batch. The scenarios' settings spread its sizes over all protocols. */
static struct entry *make_batch(const struct plan *plan, size_t round, size_t count)
{
    uint64_t random = plan->seed << 32 | round;
    unsigned source = 1 + (unsigned)random_below(&random, ROLES - 1);
    struct entry *batch = allocate(count, sizeof *batch);
    for (size_t i = 0; i < count; i++) {
        batch[i].source = source;
        batch[i].message.tag = random_next(&random) & plan->tag_bits;
        batch[i].message.size = random_below(&random, random_below(&random, 10) ? CAPACITY : 1500);
        batch[i].message.serial = round << 32 | i;
        batch[i].message.synchronous = random_below(&random, 30) == 0;
    }
    batch[count - 1].message.tag |= (round + 1) << BATCH_SHIFT;
    return batch;
}

static void run_round(struct model *model, struct queue *sends, size_t round)
{
    struct role *me = model->me;
    struct round size = model->plan->rounds[round % model->plan->round_kinds];
    struct entry *batch = make_batch(model->plan, round, size.messages);
    if (me->index == MATCHER) {
        model_batch(model, batch, size.messages);
        for (size_t i = 0; i < size.operations; i++)
            model_operation(model);
    } else if (me->index == batch->source) {
        for (size_t i = 0; i < size.messages; i++)
            append(sends, (struct entry){.transfer = start_send(me->endpoint, batch[i].message)});
    }
    free(batch);
    meet(me);
}

static void compare_with_model(struct role *me, struct plan plan)
{
    struct model model = {.me = me, .plan = &plan, .random = ~plan.seed};
    struct queue sends = {0};
    struct queue *queues[] = {&model.posted, &model.waiting, &sends};
    for (size_t i = 0; i < COUNT(queues); i++)
        queues[i]->entries = allocate(QUEUE_MAX, sizeof(struct entry));
    for (unsigned source = 1; me->index == MATCHER && source < ROLES; source++)
        model.sources[source] = open_endpoint(me, source, NULL);

    for (size_t round = 0; round < plan.round_count; round++)
        run_round(&model, &sends, round);
    if (me->index == MATCHER) {
        assert_in_range(model.posted.peak, plan.peak, QUEUE_MAX);
        assert_in_range(model.waiting.peak, plan.peak, QUEUE_MAX);
        model_drain(&model);
    }
    for (size_t i = 0; i < sends.count; i++)
        assert_ok(end_transfer(me, sends.entries[i].transfer));
    for (size_t i = 0; i < COUNT(queues); i++)
        free(queues[i]->entries);
    meet(me);
}

static void short_queues(struct role *me)
{
    static const struct round rounds[] = {{1, 2}, {3, 1}, {1, 6}, {2, 3}, {4, 4}};
    for (uint64_t seed = 1; seed <= 12; seed++)
        compare_with_model(me, (struct plan){.seed = seed,
                                             .tag_bits = FEW_BITS,
                                             .mask_count = COUNT(masks),
                                             .rounds = rounds,
                                             .round_kinds = COUNT(rounds),
                                             .round_count = 40,
                                             .peak = 2});
}

static void compare_long_queues(struct role *me, uint64_t tag_bits, size_t mask_count)
{
    static const struct round rounds[] = {{1, 4500},   {1500, 300},  {1500, 300},
                                          {2500, 500}, {1500, 7000}, {500, 500}};
    compare_with_model(me, (struct plan){.seed = mask_count,
                                         .tag_bits = tag_bits,
                                         .mask_count = mask_count,
                                         .rounds = rounds,
                                         .round_kinds = COUNT(rounds),
                                         .round_count = COUNT(rounds),
                                         .peak = 2000});
}

static void long_queues_with_four_masks(struct role *me)
{
    compare_long_queues(me, MANY_BITS, 4);
}

static void long_queues_with_many_masks(struct role *me)
{
    compare_long_queues(me, MANY_BITS, COUNT(masks));
}

static void long_queues_of_duplicate_tags(struct role *me)
{
    compare_long_queues(me, FEW_BITS, COUNT(masks) - 1);
}

#define MODEL .roles = ROLES, .settings = {"FRAGMENT_SIZE=512", "RENDEZVOUS_THRESHOLD=1k"}

static const struct scenario scenarios[] = {
    {SCENARIO(short_queues), MODEL},
    {SCENARIO(long_queues_with_four_masks), MODEL},
    {SCENARIO(long_queues_with_many_masks), MODEL},
    {SCENARIO(long_queues_of_duplicate_tags), MODEL},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
