/* Puts and gets that succeed: every size, layout and list, signals, and both sides at once. */
#include "support/shape.h"
#include "support/support.h"
#include "support/target.h"

#include <stdlib.h>
#include <string.h>

/* Between the ranges that a scenario uses, so that they lie at every alignment. */
enum { GAP = 3 };

/* An access has a longer header than a message, so its limits lie somewhat below the endpoint's. */
static size_t list_sizes(const struct sizes *sizes, size_t *list)
{
    size_t count = 0;
    for (size_t size = 0; size <= sizes->of[INLINE] + 1; size++)
        list[count++] = size;
    for (size_t below = 0; below <= 49; below += below % 8 == 1 ? 7 : 1)
        list[count++] = sizes->of[EAGER] + 1 - below;
    list[count++] = 2 * sizes->of[EAGER];
    list[count++] = sizes->of[FRAGMENTS];
    list[count++] = sizes->of[FRAGMENTS] + 1;
    list[count++] = sizes->of[RENDEZVOUS];
    return count;
}

/* All that are started are under way together, unless they go `singly`. */
static void move_every_size(struct role *me, enum backing backing, const struct sizes *sizes,
                            bool singly)
{
    size_t list[128] = {0};
    size_t offsets[COUNT(list) + 1] = {0};
    size_t count = list_sizes(sizes, list);
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + list[i] + GAP;
    struct target *target =
        open_target(me, (struct target){.backing = backing, .size = offsets[count] - GAP});

    struct transfer *transfers[COUNT(list)] = {NULL};
    size_t mine = me->index == INITIATOR ? count : 0;
    for (size_t started = 0, ended = 0; ended < mine; ended++) {
        for (; started < (singly ? ended + 1 : mine); started++)
            transfers[started] = start_put(target, offsets[started], list[started]);
        assert_ok(end_transfer(me, transfers[ended]));
    }
    check_target(me, target);
    for (size_t started = 0, ended = 0; ended < mine; ended++) {
        for (; started < (singly ? ended + 1 : mine); started++)
            transfers[started] = start_get(target, offsets[started], list[started]);
        end_get(me, target, transfers[ended], offsets[ended]);
    }
    close_target(me, target);
}

static void every_size_one_at_a_time(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (enum backing backing = 0; backing < BACKINGS; backing++)
        move_every_size(me, backing, &sizes, true);
}

static void every_size_at_once_before_connecting(struct role *me)
{
    plait_endpoint_info info = query(me->endpoint);
    struct sizes sizes = {{info.inline_max, info.eager_max, info.fragments_max, 2 * MIB}};
    move_every_size(me, REGISTERED, &sizes, false);
}

static void every_size_in_small_fragments(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    sizes.of[RENDEZVOUS] = 300 * KIB;
    move_every_size(me, REGISTERED, &sizes, false);
}

/* Each side decides for what it sends: the initiator for puts, and the owner for gets. */
static void every_size_with_opposite_thresholds(struct role *me)
{
    const struct sizes sizes = {{48, 8 * KIB, 32 * KIB, 300 * KIB}};
    for (unsigned eager = 0; eager < 2; eager++) {
        assert_ok(leave(me, PLAIT_FOREVER));
        join(me,
             (const char *[]){
                 me->index == eager ? "RENDEZVOUS_THRESHOLD=1m" : "RENDEZVOUS_THRESHOLD=1", NULL});
        move_every_size(me, REGISTERED, &sizes, false);
        meet_idle(me);
    }
}

/* Only the initiator holds the link, which may retire between the rounds. */
static void the_owner_needs_no_endpoint(struct role *me)
{
    if (me->index == OWNER)
        abort_endpoint(me, me->endpoint);
    struct target *target = open_target(me, (struct target){.size = 2 * MIB});
    for (size_t size = 2; me->index == INITIATOR && size <= 2 * MIB; size *= 32) {
        put_bytes(me, target, 0, size);
        assert_ok(flush_endpoint(me, me->endpoint));
        get_bytes(me, target, 0, size);
        close_endpoint(me, me->endpoint);
        target->endpoint = me->endpoint = open_endpoint(me, OWNER, NULL);
    }
    check_target(me, target);
    close_target(me, target);
}

struct list {
    plait_range *ranges;
    size_t count;
    size_t size;
};

/* Ranges that run backwards through the region. Some are empty, and one has half of the bytes. */
static struct list cut_into_ranges(size_t size, size_t count)
{
    struct list list = {allocate(count, sizeof(plait_range)), count, size};
    size_t end = size + count * GAP;
    for (size_t i = 0, left = size; i < count; i++) {
        size_t length = i % 5 == 3 ? 0 : left / (count - i);
        if (i == count / 2 || i == count - 1)
            length = i == count - 1 ? left : left / 2;
        left -= length;
        end -= length + GAP;
        list.ranges[i] = (plait_range){end, length};
    }
    return list;
}

/* A list of one range stands for the plain put and get. */
static void move_shaped(struct role *me, struct target *target, struct list list, enum shape shape)
{
    if (me->index == INITIATOR) {
        for (size_t i = 0, at = 0; i < list.count; i++)
            for (size_t byte = 0; byte < list.ranges[i].size; byte++)
                target->model[list.ranges[i].offset + byte] = shaped_value(at++);
        struct shaped *from = shaped_new(shape, list.size);
        shaped_fill(from);
        if (list.count == 1)
            plait_put(me->endpoint, target->key, 0, shaped_buffer(from), &from->request);
        else
            plait_put_list(me->endpoint, target->key, list.ranges, list.count, shaped_buffer(from),
                           &from->request);
        assert_ok(shaped_end(me, from, 0));
    }
    check_target(me, target);
    if (me->index == INITIATOR) {
        struct shaped *to = shaped_new(shape, list.size);
        if (list.count == 1)
            plait_get(me->endpoint, target->key, 0, shaped_buffer(to), &to->request);
        else
            plait_get_list(me->endpoint, target->key, list.ranges, list.count, shaped_buffer(to),
                           &to->request);
        assert_ok(shaped_end(me, to, list.size));
        memset(target->model, 0xff, target->size);
    }
    load_model(me, target);
}

static void move_every_shape(struct role *me, const struct sizes *sizes, size_t count)
{
    for (unsigned i = 0; i < BACKINGS * (PROTOCOLS + 1); i++) {
        enum protocol protocol = i / BACKINGS;
        size_t size = protocol < RENDEZVOUS ? sizes->of[protocol] : 0;
        if (protocol == RENDEZVOUS)
            size = 2 * sizes->of[FRAGMENTS] + 100 * KIB;
        struct list list = cut_into_ranges(size - size % SHAPE_BLOCK, count);
        struct target *target =
            open_target(me, (struct target){.backing = i % BACKINGS, .size = size + count * GAP});
        for (enum shape shape = 0; shape < SHAPES; shape++)
            move_shaped(me, target, list, shape);
        close_target(me, target);
        free(list.ranges);
    }
}

static void every_layout_in_every_protocol(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    move_every_shape(me, &sizes, 1);
}

static void short_lists_in_every_layout(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    move_every_shape(me, &sizes, 7);
}

static void lists_longer_than_a_frame_in_every_layout(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    move_every_shape(me, &sizes, 700);
}

static void a_list_may_be_empty_or_repeat_a_range(struct role *me)
{
    static const plait_range ranges[] = {{10, 20}, {10, 20}, {0, 15}, {100, 0}};
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = 100});
        if (me->index == INITIATOR) {
            unsigned char bytes[55];
            plait_buffer buffer = plait_bytes(bytes, sizeof bytes);
            plait_request request = PLAIT_REQUEST_INIT;
            plait_put_list(me->endpoint, target->key, NULL, 0, plait_bytes(NULL, 0), &request);
            assert_ok(finish(me, &request));
            plait_get_list(me->endpoint, target->key, NULL, 0, plait_bytes(NULL, 0), &request);
            assert_ok(finish(me, &request));

            plait_get_list(me->endpoint, target->key, ranges, COUNT(ranges), buffer, &request);
            assert_ok(finish(me, &request));
            assert_memory_equal(bytes, target->model + 10, 20);
            assert_memory_equal(bytes + 20, target->model + 10, 20);
            assert_memory_equal(bytes + 40, target->model, 15);

            payload_fill(bytes, sizeof bytes, 1);
            memcpy(target->model + 10, bytes + 20, 20);
            memcpy(target->model, bytes + 40, 15);
            plait_put_list(me->endpoint, target->key, ranges, COUNT(ranges), buffer, &request);
            assert_ok(finish(me, &request));
        }
        check_target(me, target);
        close_target(me, target);
    }
}

static void signal_once(struct role *me, struct target *target, size_t size, bool expected)
{
    struct message signal = {.tag = UINT64_MAX - size};
    struct transfer *receive = me->index == OWNER && expected ? expect_message(me, signal) : NULL;
    struct transfer *put = me->index == INITIATOR ? prepare_put(target, 1, size) : NULL;
    meet(me);
    if (put) {
        transfer_started(put, plait_put_signal(me->endpoint, target->key, 1, put->buffer,
                                               signal.tag, &put->request));
        assert_ok(end_transfer(me, put));
    } else {
        if (!receive)
            assert_int_equal(await_message(me, signal.tag).size, 0);
        else
            assert_ok(finish(me, &receive->request));
        assert_holds_model(target);
        end_receive(me, receive ? receive : expect_message(me, signal), signal);
    }
    meet(me);
}

static void a_signal_comes_once_and_after_its_data(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target =
            open_target(me, (struct target){.backing = backing, .size = sizes.of[RENDEZVOUS] + 2});
        for (unsigned i = 0; i < 2 * (PROTOCOLS + 1); i++)
            signal_once(me, target, i / 2 < PROTOCOLS ? sizes.of[i / 2] : 0, i % 2);
        check_target(me, target);
        assert_status(plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
        close_target(me, target);
    }
}

static void fail_callbacks(struct role *me, struct target *target, size_t size)
{
    struct shaped *to = shaped_new(PACKED, size);
    to->failure = size / 4;
    plait_get(me->endpoint, target->key, 0, shaped_buffer(to), &to->request);
    assert_status(shaped_end(me, to, 0), PLAIT_ERR_CALLBACK);

    /* It puts what is there already, since any part of it may arrive. */
    struct shaped *from = shaped_new(PACKED, size);
    memcpy(from->memory, target->model, size);
    from->failure = size - SHAPE_BLOCK;
    plait_put_signal(me->endpoint, target->key, 0, shaped_buffer(from), 1, &from->request);
    assert_status(shaped_end(me, from, 0), PLAIT_ERR_CALLBACK);
    get_bytes(me, target, 0, size);
}

static void a_failed_callback_fails_only_its_access(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    sizes.of[RENDEZVOUS] = sizes.of[FRAGMENTS] + 300 * KIB;
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target =
            open_target(me, (struct target){.backing = backing, .size = sizes.of[RENDEZVOUS]});
        for (unsigned i = 0; me->index == INITIATOR && i < PROTOCOLS; i++)
            fail_callbacks(me, target, sizes.of[i] - sizes.of[i] % SHAPE_BLOCK);
        check_target(me, target);
        assert_status(plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
        close_target(me, target);
    }
}

enum { STORM_ACCESSES = 1500, STORM_SIZE = 6 << 20 };

/* Puts fill the region's first half from its start, and gets read anywhere in the second. Each
 * side asks for far more than a lane holds before it takes in anything. */
static void storm(struct role *me, struct target *target, const struct sizes *sizes)
{
    struct transfer *transfers[STORM_ACCESSES];
    size_t offsets[STORM_ACCESSES];
    uint64_t random = me->index;
    for (size_t i = 0, filled = 0; i < STORM_ACCESSES; i++) {
        size_t size = i % 2 ? sizes->of[EAGER] / 2 : random_size(&random, sizes);
        bool puts = i % 3 == 0 && filled + size <= STORM_SIZE;
        offsets[i] = puts ? filled : STORM_SIZE + random_below(&random, STORM_SIZE - size);
        transfers[i] = puts ? start_put(target, filled, size) : start_get(target, offsets[i], size);
        filled += puts ? size : 0;
    }
    meet_idle(me);
    for (size_t i = 0; i < STORM_ACCESSES; i++) {
        if (offsets[i] < STORM_SIZE)
            assert_ok(end_transfer(me, transfers[i]));
        else
            end_get(me, target, transfers[i], offsets[i]);
    }
}

static void both_sides_access_each_other_heavily(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct target *targets[2];
    for (unsigned owner = 0; owner < 2; owner++)
        targets[owner] = open_target(me, (struct target){.owner = owner, .size = 2 * STORM_SIZE});
    storm(me, targets[me->partner], &sizes);
    for (unsigned owner = 0; owner < 2; owner++) {
        check_target(me, targets[owner]);
        close_target(me, targets[owner]);
    }
}

static const struct scenario scenarios[] = {
    {SCENARIO(every_size_one_at_a_time)},
    {SCENARIO(every_size_at_once_before_connecting)},
    {SCENARIO(every_size_in_small_fragments), .settings = {"FRAGMENT_SIZE=256"}},
    {SCENARIO(every_size_with_opposite_thresholds), .separate = true, .bare = true},
    {SCENARIO(the_owner_needs_no_endpoint)},
    {SCENARIO(every_layout_in_every_protocol), .settings = {"RENDEZVOUS_THRESHOLD=70k"}},
    {SCENARIO(short_lists_in_every_layout), .settings = {"RENDEZVOUS_THRESHOLD=70k"}},
    {SCENARIO(lists_longer_than_a_frame_in_every_layout),
     .settings = {"FRAGMENT_SIZE=1k", "RENDEZVOUS_THRESHOLD=8k"}},
    {SCENARIO(a_list_may_be_empty_or_repeat_a_range)},
    {SCENARIO(a_signal_comes_once_and_after_its_data)},
    {SCENARIO(a_failed_callback_fails_only_its_access), .settings = {"FRAGMENT_SIZE=1k"}},
    {SCENARIO(both_sides_access_each_other_heavily),
     .settings = {"WINDOW_SIZE=64k", "RENDEZVOUS_THRESHOLD=70k"}},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
