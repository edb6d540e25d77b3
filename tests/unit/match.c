/* The match queue against a plain list, while it swells and drains, with few and many kinds of
 * pattern. */
#include "unit.h"

#include "protocol/match.h"

enum { ITEMS_MAX = 1500, STEPS = 12000, SWELL = 2000 };

struct item {
    struct match_item item;
    struct pattern pattern;
};

struct trial {
    struct match_queue queue;
    struct item *list[ITEMS_MAX];
    size_t count;
    uint64_t seed, tags, masks;
    uint32_t most_indexes;
};

static struct pattern draw_pattern(struct trial *trial, bool of_receive)
{
    struct pattern pattern = {draw_below(&trial->seed, trial->tags) * 0x0101010101, UINT64_MAX,
                              1 + draw_below(&trial->seed, 3)};
    if (of_receive) {
        pattern.mask = ~(draw_below(&trial->seed, trial->masks) * 0x0101010101);
        pattern.source = draw_below(&trial->seed, 2) ? pattern.source : 0;
    }
    return pattern;
}

static bool fits(struct pattern receive, struct pattern message)
{
    return (message.tag & receive.mask) == (receive.tag & receive.mask) &&
           (receive.source == 0 || receive.source == message.source);
}

static void add(struct trial *trial)
{
    struct item *item = malloc(sizeof *item);
    item->pattern = draw_pattern(trial, trial->queue.of_receives);
    trial->list[trial->count++] = item;
    assert_true(pl_match_ensure_room(&trial->queue));
    pl_match_append(&trial->queue, item->pattern, &item->item);
}

static void remove_at(struct trial *trial, size_t at)
{
    assert_true(pl_match_holds(&trial->queue, &trial->list[at]->item));
    pl_match_remove(&trial->queue, &trial->list[at]->item);
    free(trial->list[at]);
    memmove(&trial->list[at], &trial->list[at + 1], (--trial->count - at) * sizeof *trial->list);
}

static void search(struct trial *trial, bool takes)
{
    bool of_receives = trial->queue.of_receives;
    struct pattern wanted = draw_pattern(trial, !of_receives);
    size_t at = 0;
    while (at < trial->count && !(of_receives ? fits(trial->list[at]->pattern, wanted)
                                              : fits(wanted, trial->list[at]->pattern)))
        at++;
    assert_ptr_equal(pl_match_find(&trial->queue, wanted),
                     at < trial->count ? &trial->list[at]->item : NULL);
    if (trial->queue.index_count > trial->most_indexes)
        trial->most_indexes = trial->queue.index_count;
    if (takes && at < trial->count)
        remove_at(trial, at);
}

static void run_trial(struct trial *trial)
{
    for (size_t step = 0; step < STEPS; step++) {
        uint64_t roll = draw_below(&trial->seed, 100);
        if (roll < (step / SWELL % 2 ? 15 : 65) && trial->count < ITEMS_MAX)
            add(trial);
        else if (roll % 3 == 0 && trial->count > 0)
            remove_at(trial, draw_below(&trial->seed, trial->count));
        else
            search(trial, roll % 7 != 0);
        assert_int_equal(trial->queue.count, trial->count);
    }
    while (trial->count > 0)
        remove_at(trial, 0);
    pl_match_close(&trial->queue);
}

static void compare(bool of_receives)
{
    static const uint64_t masks[] = {1, 3, 20};
    static const uint64_t tags[] = {4, 200, 5000};
    for (size_t i = 0; i < 18; i++) {
        struct trial trial = {.queue.of_receives = of_receives,
                              .seed = i << 32,
                              .masks = masks[i % 3],
                              .tags = tags[i / 3 % 3]};
        run_trial(&trial);
        assert_int_equal(trial.most_indexes, pl_min(2 * trial.masks, MATCH_KINDS_MAX + 1));
    }
}

TEST(posted_receives_match_as_a_list_does)
{
    compare(true);
}

TEST(unexpected_messages_match_as_a_list_does)
{
    compare(false);
}

TEST(taking_the_oldest_builds_no_index)
{
    static struct match_item items[1000];
    struct match_queue queue = {0};
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        assert_true(pl_match_ensure_room(&queue));
        pl_match_append(&queue, (struct pattern){i, UINT64_MAX, 1}, &items[i]);
    }
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        assert_ptr_equal(pl_match_find(&queue, (struct pattern){i, UINT64_MAX, 0}), &items[i]);
        assert_int_equal(queue.index_count, 0);
        pl_match_remove(&queue, &items[i]);
    }
    pl_match_close(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(posted_receives_match_as_a_list_does),
        cmocka_unit_test(unexpected_messages_match_as_a_list_does),
        cmocka_unit_test(taking_the_oldest_builds_no_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
