/* How many copies are made and when, and what follows if they are slow or fail. Only the fixture
 * can show that. */
#include "block.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

/* The fixture exports from 2 MiB on. */
enum { STAGED = 1536 * 1024, LARGE = 12 * 1024 * 1024, LANE_OVERHEAD_MAX = 64 * 1024 };

static void assert_nothing_is_left(struct role *me)
{
    meet(me);
    meet_idle(me);
    assert_ok(leave(me, PLAIT_FOREVER));
    assert_int_equal(fixture.under_way + fixture.pins + fixture.imports, 0);
}

static void the_fixture_is_untouchable_late_and_out_of_order(struct role *me)
{
    (void)me;
    char host[] = "..";
    const struct kind *kind = &fixture.kind;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_true(write(ends[1], disguise(host), 1) < 0 && errno == EFAULT);
    assert_int_equal(close(ends[0]) + close(ends[1]), 0);

    const char *cause = NULL;
    struct copier *copier = kind->open(NULL, NULL);
    kind->copy(copier, disguise(host), "1", 1, COPY_FROM_HOST);
    kind->copy(copier, disguise(host), "22", 2, COPY_FROM_HOST);
    assert_string_equal(host, "..");
    assert_false(kind->is_idle(copier, false, &cause));
    assert_true(kind->is_idle(copier, true, &cause));
    assert_string_equal(host, "12");
    kind->close(copier);
}

static uint64_t through_the_ring(const struct role *me)
{
    return counter(me, "lanes.shm/memory.%s_bytes", me->index == SENDER ? "sent" : "received");
}

static void local_peers_make_two_copies(struct role *me)
{
    fixture.refuses_export = true;
    join_with_kind(me, NULL);
    block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, 1);
    block_pass(me, ON_DEVICE, ON_HOST, LARGE, 2);
    block_pass(me, ON_HOST, ON_DEVICE, LARGE, 3);
    assert_int_equal(fixture.copied, 2 * LARGE);
    assert_int_equal(fixture.waited, 0);
    assert_int_equal(fixture.pins, 1);
    assert_int_equal(counter(me, "staging.%s_bytes", me->index == SENDER ? "sent" : "borrowed"),
                     3 * LARGE);
    assert_int_equal(counter(me, "staging.received_bytes"), 0);
    assert_in_range(through_the_ring(me), 1, LANE_OVERHEAD_MAX);
    assert_nothing_is_left(me);
}

static void local_devices_make_one_copy(struct role *me)
{
    join_with_kind(me, NULL);
    char byte;
    if (process_vm_readv(me->board->seats[me->partner].process, &(struct iovec){&byte, 1}, 1,
                         &(struct iovec){&fixture, 1}, 1, 0) != 1)
        skip_because("the fixture imports by cross-process copy, which this machine denies");
    block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, 1);
    assert_int_equal(fixture.copied, me->index == SENDER ? 0 : LARGE);
    assert_int_equal(counter(me, "staging.imported_bytes"), fixture.copied);
    assert_int_equal(counter(me, "staging.pool_bytes"), 0);
    assert_nothing_is_left(me);
}

static void a_refused_import_is_staged(struct role *me)
{
    fixture.refuses_import = true;
    join_with_kind(me, NULL);
    block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, 1);
    assert_int_equal(counter(me, "staging.%s_bytes", me->index == SENDER ? "sent" : "borrowed"),
                     LARGE);
    assert_nothing_is_left(me);
}

/* Without a free descriptor, a pool can neither be made nor be mapped. */
static void pass_without_descriptors(struct role *me, unsigned deprived)
{
    struct rlimit before;
    join_with_kind(me, NULL);
    connect_roles(me);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    if (me->index == deprived)
        assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max}), 0);
    struct block *blocks[6];
    for (unsigned i = 0; i < COUNT(blocks); i++)
        blocks[i] = me->index == SENDER
                        ? block_send(me->endpoint, i % 3 == 1 ? ON_HOST : ON_DEVICE, STAGED, i)
                        : block_receive(me, i % 3 == 2 ? ON_HOST : ON_DEVICE, STAGED, i);
    for (unsigned i = 0; i < COUNT(blocks); i++)
        block_end(me, blocks[i], i);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(counter(me, "staging.borrowed_bytes"), 0);
    if (me->index == deprived)
        assert_true(counter(me, "staging.bypassed_bytes") > 0);
    assert_nothing_is_left(me);
}

static void the_sender_has_no_pool(struct role *me)
{
    pass_without_descriptors(me, SENDER);
}

static void the_receiver_can_map_no_pool(struct role *me)
{
    pass_without_descriptors(me, RECEIVER);
}

/* Sleeping. */

static void an_alarm_wakes_a_sleeping_worker(struct role *me)
{
    fixture.pace = PACE_ALARMED;
    join_with_kind(me, NULL);
    block_pass(me, ON_DEVICE, ON_DEVICE, STAGED, 1);
    block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, 2);
    assert_true(fixture.alarms > 0);
}

static void end_unattended(struct role *me, struct block *block, uint64_t tag)
{
    while (plait_request_status(&block->request) == PLAIT_PENDING)
        usleep(1000);
    block_end(me, block, tag);
}

static void an_alarm_wakes_a_progress_thread(struct role *me)
{
    fixture.pace = PACE_ALARMED;
    join_with_kind(me, (const char *[]){"PROGRESS_THREAD=on", NULL});
    for (size_t size = 6; size <= LARGE; size *= 8)
        end_unattended(me,
                       me->index == SENDER ? block_send(me->endpoint, ON_DEVICE, size, size)
                                           : block_receive(me, ON_DEVICE, size, size),
                       size);
    assert_true(fixture.alarms > 0);
}

static void a_kind_needs_no_alarm(struct role *me)
{
    fixture.has_no_alarm = true;
    join_with_kind(me, (const char *[]){"SPIN=0", NULL});
    block_pass(me, ON_DEVICE, ON_DEVICE, STAGED, 1);
}

static void a_kind_needs_no_copier(struct role *me)
{
    fixture.has_no_copier = true;
    join_with_kind(me, NULL);
    block_pass(me, ON_DEVICE, ON_DEVICE, STAGED, 1);
    block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, 2);
    assert_int_equal(fixture.waited, fixture.copied);
    assert_nothing_is_left(me);
}

/* Giving buffers back. */

/* Returns once several of the holder's copies are under way, or the one of an import. */
static struct block *start_and_hold(struct role *me, unsigned holder, size_t size)
{
    fixture.refuses_export = holder == SENDER;
    fixture.pace = me->index == holder ? PACE_HELD : PACE_POLLED;
    join_with_kind(me, NULL);
    struct block *block = me->index == SENDER ? block_send(me->endpoint, ON_DEVICE, size, 1)
                                              : block_receive(me, ON_DEVICE, size, 1);
    while (me->index == holder && fixture.under_way < (size == STAGED ? 2 : 1))
        plait_progress(me->worker);
    meet(me);
    meet_idle(me);
    if (me->index == holder)
        assert_status(plait_request_status(&block->request), PLAIT_PENDING);
    return block;
}

static void end_given_back(struct role *me, struct block *block, plait_status expected)
{
    assert_status(me->worker ? finish(me, &block->request) : plait_request_status(&block->request),
                  expected);
    assert_int_equal(fixture.under_way + fixture.imports, 0);
    block_free(block);
}

static void abort_while_held(struct role *me, unsigned holder, size_t size)
{
    struct block *block = start_and_hold(me, holder, size);
    plait_status expected = me->index == SENDER ? PLAIT_ERR_CANCELED : PLAIT_ERR_PEER_CLOSED;
    if (me->index == SENDER) {
        plait_endpoint *other = open_endpoint(me, RECEIVER, NULL);
        abort_endpoint(me, me->endpoint);
        me->endpoint = other;
    }
    end_given_back(me, block, expected);
    fixture.pace = PACE_POLLED;
    block_pass(me, ON_DEVICE, ON_DEVICE, STAGED, 2);
    assert_nothing_is_left(me);
}

static void an_abort_waits_for_the_senders_copies(struct role *me)
{
    abort_while_held(me, SENDER, STAGED);
}

static void a_withdrawal_waits_for_the_receivers_copies(struct role *me)
{
    abort_while_held(me, RECEIVER, STAGED);
}

static void a_withdrawal_waits_for_an_import(struct role *me)
{
    abort_while_held(me, RECEIVER, LARGE);
}

/* The receiver copies all four parcels only after the sender has needed some for a third role. */
static void a_withdrawn_loan_is_not_filled_again(struct role *me)
{
    enum { THIRD = 2 };
    fixture.pace = me->index == RECEIVER ? PACE_HELD : PACE_POLLED;
    join_with_kind(me, NULL);
    struct block *block = me->index == SENDER ? block_send(me->endpoint, ON_DEVICE, STAGED, 1)
                                              : block_receive(me, ON_DEVICE, STAGED, me->index);
    while (me->index == RECEIVER && counter(me, "staging.borrowed_bytes") < STAGED)
        plait_progress(me->worker);
    meet(me);
    meet_idle(me);
    if (me->index == SENDER) {
        abort_endpoint(me, me->endpoint);
        end_given_back(me, block, PLAIT_ERR_CANCELED);
        me->endpoint = open_endpoint(me, THIRD, NULL);
        block = block_send(me->endpoint, ON_DEVICE, STAGED, THIRD);
    }
    if (me->index != RECEIVER)
        block_end(me, block, THIRD);
    meet_idle(me);
    if (me->index == RECEIVER) {
        assert_status(finish(me, &block->request), PLAIT_ERR_PEER_CLOSED);
        block_check(block, 1);
        block_free(block);
    }
    assert_nothing_is_left(me);
}

static void a_match_is_not_canceled_under_its_copies(struct role *me)
{
    struct block *block = start_and_hold(me, RECEIVER, STAGED);
    assert_status(plait_cancel(me->worker, &block->request), PLAIT_ERR_BUSY);
    fixture.pace = PACE_POLLED;
    block_end(me, block, 1);
}

static void close_while_held(struct role *me, unsigned holder)
{
    struct block *block = start_and_hold(me, holder, STAGED);
    if (me->index == holder) {
        assert_ok(plait_worker_abort(me->worker));
        me->worker = NULL;
        assert_ok(leave(me, 0));
        end_given_back(me, block, PLAIT_ERR_CANCELED);
        assert_int_equal(fixture.pins, 0);
        return;
    }
    plait_status status = finish(me, &block->request);
    assert_true(status == PLAIT_ERR_PEER_CLOSED || status == PLAIT_ERR_PEER_LOST);
    end_given_back(me, block, status);
    abort_endpoint(me, me->endpoint);
}

static void closing_waits_for_the_senders_copies(struct role *me)
{
    close_while_held(me, SENDER);
}

static void closing_waits_for_the_receivers_copies(struct role *me)
{
    close_while_held(me, RECEIVER);
}

static void lose_peer_while_held(struct role *me, unsigned holder)
{
    struct block *block = start_and_hold(me, holder, STAGED);
    if (me->index != holder)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, me->partner);
    end_given_back(me, block, PLAIT_ERR_PEER_LOST);
    await_failure(me, PLAIT_ERR_PEER_LOST);
}

static void a_failed_link_waits_for_the_senders_copies(struct role *me)
{
    lose_peer_while_held(me, SENDER);
}

static void a_failed_link_waits_for_the_receivers_copies(struct role *me)
{
    lose_peer_while_held(me, RECEIVER);
}

/* Failing. */

static void fail_within(size_t size)
{
    fixture.failing_from = fixture.copied + size / 2;
}

static void end_failed(struct role *me, struct block *block, plait_status expected)
{
    assert_status(finish(me, &block->request), expected);
    if (expected == PLAIT_ERR_DEVICE)
        assert_contains(plait_request_error(&block->request), FIXTURE_CAUSE);
    end_given_back(me, block, expected);
    fixture.failing_from = 0;
}

static const size_t failing_sizes[] = {8, 12 * 1024, STAGED, LARGE};

static void a_failed_copy_fails_the_send(struct role *me)
{
    join_with_kind(me, NULL);
    for (size_t i = 0; i < COUNT(failing_sizes); i++) {
        size_t size = failing_sizes[i];
        struct block *receive = me->index == RECEIVER ? block_receive(me, ON_HOST, size, 1) : NULL;
        meet(me);
        if (!receive) {
            fail_within(size);
            end_failed(me, block_send(me->endpoint, ON_DEVICE, size, 1), PLAIT_ERR_DEVICE);
        }
        block_pass(me, ON_DEVICE, ON_DEVICE, size, 2);
        if (receive)
            end_failed(me, receive,
                       plait_cancel(me->worker, &receive->request) == PLAIT_OK && size < STAGED
                           ? PLAIT_ERR_CANCELED
                           : PLAIT_ERR_PEER_CLOSED);
    }
    assert_nothing_is_left(me);
}

static void a_failed_copy_fails_the_receive(struct role *me)
{
    join_with_kind(me, NULL);
    for (size_t i = 0; i < COUNT(failing_sizes); i++) {
        size_t size = failing_sizes[i];
        if (me->index == SENDER) {
            block_end(me, block_send(me->endpoint, ON_DEVICE, size, 1), 1);
        } else {
            fail_within(size);
            end_failed(me, block_receive(me, ON_DEVICE, size, 1), PLAIT_ERR_DEVICE);
        }
        block_pass(me, ON_DEVICE, ON_DEVICE, size, 2);
    }
    assert_nothing_is_left(me);
}

static void a_failed_copy_fails_a_streams_receive(struct role *me)
{
    join_with_kind(me, NULL);
    struct block *block = block_new(ON_DEVICE, STAGED, 1);
    if (me->index == SENDER) {
        plait_stream_send(me->endpoint, block->buffer, &block->request);
        block_end(me, block, 1);
    } else {
        fail_within(STAGED);
        plait_stream_receive_all(me->endpoint, block->buffer, &block->request);
        end_failed(me, block, PLAIT_ERR_DEVICE);
    }
}

/* The put has to fail, or else the flush after it; and it must not signal. */
static void access_in_vain(struct role *me, const plait_key *key, size_t size)
{
    struct block *block = block_new(ON_HOST, size, 1);
    plait_put_signal(me->endpoint, key, 0, block->buffer, 1, &block->request);
    plait_status status = finish(me, &block->request);
    assert_status(status == PLAIT_OK ? flush_endpoint(me, me->endpoint) : status, PLAIT_ERR_ACCESS);
    plait_get(me->endpoint, key, 0, block->buffer, &block->request);
    end_failed(me, block, size < STAGED ? PLAIT_ERR_ACCESS : PLAIT_ERR_PEER_CLOSED);
}

static void a_failed_copy_at_the_target_fails_the_access(struct role *me)
{
    join_with_kind(me, NULL);
    struct block *block = block_new(ON_DEVICE, LARGE, 0);
    plait_region *region = NULL;
    fixture.failing_from = 1;
    plait_key *key = block_expose(me, block, &region);
    for (size_t i = 0; key && i < COUNT(failing_sizes); i++)
        access_in_vain(me, key, failing_sizes[i]);
    block_conceal(me, key, region);
    assert_status(plait_tag_probe(me->worker, NULL, 0, 0, NULL), PLAIT_NONE);
    block_free(block);
}

/* The root's failure starts nothing, and the other's leaves the team whole. */
static void a_failed_copy_fails_the_collective(struct role *me)
{
    join_with_kind(me, NULL);
    plait_team *team = open_pair(me);
    for (unsigned round = 0; round < 3; round++) {
        bool fails = round == me->index;
        if (round == SENDER && !fails)
            continue;
        struct block *block = block_new(ON_DEVICE, STAGED, me->index);
        size_t before = fixture.copied;
        fixture.failing_from = fails;
        plait_broadcast(team, block->data, STAGED, SENDER, &block->request);
        if (fails)
            end_failed(me, block, PLAIT_ERR_DEVICE);
        else
            block_end(me, block, SENDER);
        assert_int_equal(fixture.copied - before, fails ? 0 : STAGED);
    }
    meet(me);
    plait_team_close(team);
}

/* Detection. */

static void without_a_device_nothing_is_looked_up(struct role *me)
{
    fixture.undetectable = fixture.unusable = true;
    join_with_kind(me, NULL);
    for (size_t size = 8; size <= 8 * MIB; size *= 32)
        block_pass(me, ON_HOST, ON_HOST, size, size);
    assert_int_equal(fixture.look_ups + counter(me, "staging.pool_bytes"), 0);
    plait_request request = PLAIT_REQUEST_INIT;
    plait_buffer stated = plait_bytes_in(chosen_kind()->memory, disguise(me), 8);
    assert_status(plait_tag_send(me->endpoint, 0, stated, &request), PLAIT_ERR_DEVICE);
    assert_contains(plait_last_error(), FIXTURE_CAUSE);
}

static void detection_can_be_asked_for(struct role *me)
{
    fixture.undetectable = true;
    join_with_kind(me, (const char *[]){"DETECT_MEMORY=on", NULL});
    connect_roles(me);
    block_pass(me, ON_DEVICE, ON_DEVICE, 8, 1);
    assert_int_equal(fixture.look_ups, 1);
    struct block *block = block_new(ON_HOST, 8, me->index == SENDER);
    plait_buffer stated = plait_bytes_in(PLAIT_MEMORY_HOST, block->data, 8);
    if (me->index == SENDER)
        plait_tag_send(me->endpoint, 0, stated, &block->request);
    else
        plait_tag_receive(me->worker, NULL, 0, 0, stated, &block->request);
    block_end(me, block, 1);
    assert_int_equal(fixture.look_ups, 1);
}

static const struct scenario scenarios[] = {
    {SCENARIO(the_fixture_is_untouchable_late_and_out_of_order), .roles = 1, .bare = true},
    {WITH_KIND(local_peers_make_two_copies), .transport = "shm"},
    {WITH_KIND(local_devices_make_one_copy), .transport = "shm"},
    {WITH_KIND(a_refused_import_is_staged), .transport = "shm"},
    {WITH_KIND(the_sender_has_no_pool)},
    {WITH_KIND(the_receiver_can_map_no_pool)},
    {WITH_KIND(an_alarm_wakes_a_sleeping_worker)},
    {WITH_KIND(an_alarm_wakes_a_progress_thread)},
    {WITH_KIND(a_kind_needs_no_alarm)},
    {WITH_KIND(a_kind_needs_no_copier)},
    {WITH_KIND(an_abort_waits_for_the_senders_copies)},
    {WITH_KIND(a_withdrawal_waits_for_the_receivers_copies)},
    {WITH_KIND(a_withdrawal_waits_for_an_import), .transport = "shm"},
    {WITH_KIND(a_withdrawn_loan_is_not_filled_again), .roles = 3, .transport = "shm"},
    {WITH_KIND(a_match_is_not_canceled_under_its_copies)},
    {WITH_KIND(closing_waits_for_the_senders_copies)},
    {WITH_KIND(closing_waits_for_the_receivers_copies)},
    {WITH_KIND(a_failed_link_waits_for_the_senders_copies)},
    {WITH_KIND(a_failed_link_waits_for_the_receivers_copies)},
    {WITH_KIND(a_failed_copy_fails_the_send)},
    {WITH_KIND(a_failed_copy_fails_the_receive)},
    {WITH_KIND(a_failed_copy_fails_a_streams_receive)},
    {WITH_KIND(a_failed_copy_at_the_target_fails_the_access)},
    {WITH_KIND(a_failed_copy_fails_the_collective)},
    {WITH_KIND(without_a_device_nothing_is_looked_up)},
    {WITH_KIND(detection_can_be_asked_for)},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
