/* Device memory between RDMA cards: direct where they can register it, and staged where not. */
#include "block.h"

enum { LARGE = 3 * 1024 * 1024, SHORT = 32 * 1024 };

static uint64_t staged(const struct role *me)
{
    return counter(me, "staging.sent_bytes") + counter(me, "staging.received_bytes");
}

static void a_large_message_goes_from_card_to_card(struct role *me)
{
    join_with_kind(me, NULL);
    connect_roles(me);
    block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, 1);
    block_pass(me, ON_DEVICE, ON_HOST, LARGE, 2);
    block_pass(me, ON_HOST, ON_DEVICE, LARGE, 3);
    assert_int_equal(fixture.copied, 0);
    if (me->index == RECEIVER)
        assert_int_equal(counter(me, "lanes.verbs/rxe0:1.direct_bytes"), 3 * LARGE);
}

static void an_iov_is_written_to_the_device(struct role *me)
{
    join_with_kind(me, NULL);
    connect_roles(me);
    struct block *block = block_new(me->index == SENDER ? ON_HOST : ON_DEVICE, LARGE, me->index);
    struct iovec halves[] = {{block->data, MIB}, {block->data + MIB, LARGE - MIB}};
    plait_layout iov = {
        .struct_size = sizeof iov, .kind = PLAIT_LAYOUT_IOV, .count = 2, .iov = halves};
    if (me->index == SENDER)
        plait_tag_send(me->endpoint, 0, plait_laid_out(&iov), &block->request);
    else
        plait_tag_receive(me->worker, NULL, 0, 0, block->buffer, &block->request);
    block_end(me, block, SENDER);
    assert_int_equal(fixture.copied, 0);
}

static void what_is_not_worth_registering_is_staged(struct role *me)
{
    join_with_kind(me, NULL);
    connect_roles(me);
    block_pass(me, ON_DEVICE, ON_DEVICE, SHORT, 1);
    assert_int_equal(staged(me), SHORT);
}

static void what_one_side_cannot_register_is_staged(struct role *me)
{
    join_with_kind(me, NULL);
    connect_roles(me);
    __typeof__(fixture.kind.open_dma_buf) open_dma_buf = fixture.kind.open_dma_buf;
    for (unsigned unable = SENDER; unable <= RECEIVER; unable++) {
        fixture.kind.open_dma_buf = me->index == unable ? NULL : open_dma_buf;
        block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, unable);
    }
    assert_int_equal(staged(me) + counter(me, "staging.bypassed_bytes"), 2 * LARGE);
    assert_int_equal(counter(me, "registration.refused"), 1);
}

static void a_region_needs_no_progress(struct role *me)
{
    join_with_kind(me, NULL);
    connect_roles(me);
    struct block *block = block_new(ON_DEVICE, LARGE, me->index);
    plait_region *region = NULL;
    plait_key *key = block_expose(me, block, &region);
    meet_idle(me);
    if (key) {
        struct block *back = block_new(ON_DEVICE, LARGE, RECEIVER);
        assert_ok(finish_call(me, plait_put(me->endpoint, key, 0, block->buffer, &block->request),
                              &block->request));
        plait_get(me->endpoint, key, 0, back->buffer, &back->request);
        block_end(me, back, SENDER);
    }
    meet_idle(me);
    block_check(block, SENDER);
    assert_int_equal(fixture.copied, 0);
    block_conceal(me, key, region);
    block_free(block);
}

static const struct scenario scenarios[] = {
    {WITH_KIND(a_large_message_goes_from_card_to_card)},
    {WITH_KIND(an_iov_is_written_to_the_device)},
    {WITH_KIND(what_is_not_worth_registering_is_staged)},
    {WITH_KIND(what_one_side_cannot_register_is_staged)},
    {WITH_KIND(a_region_needs_no_progress)},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
