/* What holds for memory of every kind, at addresses that the kind itself has allocated. */
#include "block.h"

#include <string.h>

static void every_size_in_every_pairing(struct role *me)
{
    join_with_kind(me, NULL);
    const struct kind *kind = chosen_kind()->kind;
    size_t sizes[] = {1,          48,           kind->eager_max,      kind->eager_max + 1,
                      MIB + 4097, 9 * MIB + 11, kind->export_min - 1, kind->export_min};
    uint64_t tag = 0;
    for (size_t i = 0; i < COUNT(sizes); i++)
        for (unsigned pairing = 1; pairing < 4; pairing++)
            block_pass(me, pairing & 1 ? ON_DEVICE : ON_HOST, pairing & 2 ? ON_DEVICE : ON_HOST,
                       pl_max(sizes[i], 1), ++tag);
}

static void the_kind_has_a_threshold_of_its_own(struct role *me)
{
    join_with_kind(me, (const char *[]){"RENDEZVOUS_THRESHOLD=64m", NULL});
    size_t most = chosen_kind()->kind->eager_max;
    const char *side = me->index == SENDER ? "sent" : "received";
    block_pass(me, ON_DEVICE, ON_DEVICE, most, 1);
    block_pass(me, ON_HOST, ON_DEVICE, most + 1, 2);
    assert_int_equal(counter(me, "protocols.rendezvous.%s_messages", side), 0);
    meet(me);
    block_pass(me, ON_DEVICE, ON_HOST, most + 1, 3);
    assert_int_equal(counter(me, "protocols.rendezvous.%s_messages", side), 1);
}

static void stated_buffers_need_no_detection(struct role *me)
{
    join_with_kind(me, (const char *[]){"DETECT_MEMORY=off", NULL});
    for (size_t size = 8; size <= 8 * MIB; size *= 32) {
        struct block *block = block_new(ON_DEVICE, size, me->index == SENDER);
        plait_buffer buffer = plait_bytes_in(chosen_kind()->memory, block->data, size);
        if (me->index == SENDER)
            plait_tag_send(me->endpoint, 0, buffer, &block->request);
        else
            plait_tag_receive(me->worker, NULL, 0, 0, buffer, &block->request);
        block_end(me, block, 1);
    }
    assert_int_equal(fixture.look_ups, 0);
}

static void a_gibibyte_takes_little_staging(struct role *me)
{
    fixture.refuses_export = true;
    join_with_kind(me, NULL);
    block_pass(me, ON_DEVICE, ON_DEVICE, GIB, 1);
    assert_in_range(counter(me, "staging.pool_bytes"), counter(me, "staging.peak_bytes"), 32 * MIB);
    if (me->index == RECEIVER)
        assert_true(counter(me, "staging.received_bytes") + counter(me, "staging.borrowed_bytes") +
                        counter(me, "staging.imported_bytes") +
                        counter(me, "staging.bypassed_bytes") ==
                    GIB);
    else if (fixture_is_chosen())
        assert_int_equal(counter(me, "staging.sent_bytes"), GIB);
}

static void all_send_to_all_through_one_parcel(struct role *me)
{
    enum { ROLES = 4, EACH = 6, SIZE = 700 * 1024 };
    struct block *blocks[ROLES][EACH][2];
    plait_endpoint *endpoints[ROLES];
    join_with_kind(me, (const char *[]){"STAGING_SIZE=1m", NULL});
    for (unsigned peer = 0; peer < ROLES; peer++) {
        endpoints[peer] = peer == me->index ? NULL : open_endpoint(me, peer, NULL);
        for (unsigned i = 0; endpoints[peer] && i < EACH; i++) {
            blocks[peer][i][0] =
                block_send(endpoints[peer], i % 3 ? ON_DEVICE : ON_HOST, SIZE, me->index << 8 | i);
            blocks[peer][i][1] =
                block_receive(me, i % 2 ? ON_DEVICE : ON_HOST, SIZE, peer << 8 | i);
        }
    }
    for (unsigned peer = 0; peer < ROLES; peer++) {
        for (unsigned i = 0; endpoints[peer] && i < EACH; i++) {
            block_end(me, blocks[peer][i][0], me->index << 8 | i);
            block_end(me, blocks[peer][i][1], peer << 8 | i);
        }
    }
    assert_int_equal(counter(me, "staging.peak_bytes"), MIB);
    meet(me);
    for (unsigned peer = 0; peer < ROLES; peer++)
        if (endpoints[peer])
            close_endpoint(me, endpoints[peer]);
}

/* The third role asks for more than any lane holds, and then leaves the only parcel waiting. */
static void a_peer_that_is_away_holds_up_no_other(struct role *me)
{
    enum { AWAY = 2, SIZE = 48 * 1024 * 1024 };
    join_with_kind(me, (const char *[]){"STAGING_SIZE=1m", NULL});
    connect_roles(me);
    struct block *slow = NULL;
    plait_endpoint *endpoint = me->index == SENDER ? open_endpoint(me, AWAY, NULL) : NULL;
    if (me->index == SENDER)
        slow = block_send(endpoint, ON_DEVICE, SIZE, 1);
    if (me->index == AWAY)
        await_message(me, 1);
    meet(me);
    if (me->index == AWAY) {
        slow = block_receive(me, ON_HOST, SIZE, 1);
        while (counter(me, "staging.borrowed_bytes") == 0 &&
               counter(me, "lanes.%s/%s.received_bytes", me->setup->transport, me->setup->device) <
                   MIB / 2)
            advance(me);
    }
    while (me->index == SENDER && counter(me, "staging.sent_bytes") == 0)
        advance(me);
    for (uint64_t tag = 2; tag < 6; tag++)
        block_pass(me, ON_DEVICE, ON_DEVICE, MIB, tag);
    if (me->index == SENDER)
        assert_status(plait_request_status(&slow->request), PLAIT_PENDING);
    (me->index == AWAY ? meet_idle : meet)(me);
    if (slow)
        block_end(me, slow, 1);
    if (endpoint)
        close_endpoint(me, endpoint);
}

static void move_through(struct role *me, const plait_key *key, enum place place, size_t size)
{
    struct block *from = block_new(place, size, size + 1);
    struct block *to = block_new(place, size, 0);
    plait_put(me->endpoint, key, 0, from->buffer, &from->request);
    assert_ok(plait_endpoint_fence(me->endpoint));
    plait_get(me->endpoint, key, 0, to->buffer, &to->request);
    block_end(me, from, size + 1);
    block_end(me, to, size + 1);
}

static void regions_in_every_pairing(struct role *me)
{
    join_with_kind(me, NULL);
    for (enum place place = ON_HOST; place <= ON_DEVICE; place++) {
        struct block *block = block_new(place, 8 * MIB, 0);
        plait_region *region = NULL;
        plait_key *key = block_expose(me, block, &region);
        for (size_t size = 8; key && size <= block->size; size *= 32) {
            move_through(me, key, ON_DEVICE, size);
            move_through(me, key, ON_HOST, size);
        }
        plait_region_info info = {.struct_size = sizeof info};
        if (region && plait_region_query(region, &info) == PLAIT_OK)
            assert_int_equal(info.memory,
                             place == ON_HOST ? PLAIT_MEMORY_HOST : chosen_kind()->memory);
        block_conceal(me, key, region);
        if (region)
            block_check(block, block->size + 1);
        block_free(block);
    }
}

static void the_last_of_overlapping_ranges_wins(struct role *me)
{
    enum { COPIES = 8, SIZE = 64 * 1024 };
    join_with_kind(me, NULL);
    struct block *block = block_new(ON_DEVICE, SIZE, 0);
    plait_region *region = NULL;
    plait_key *key = block_expose(me, block, &region);
    if (key) {
        static unsigned char bytes[COPIES][SIZE];
        plait_range ranges[COPIES];
        for (uint64_t i = 0; i < COPIES; i++) {
            payload_fill(bytes[i], SIZE, (i + 1) << 32);
            ranges[i] = (plait_range){0, SIZE};
        }
        plait_put_list(me->endpoint, key, ranges, COPIES, plait_bytes(bytes, sizeof bytes),
                       &block->request);
        assert_ok(finish(me, &block->request));
        assert_ok(flush_endpoint(me, me->endpoint));
    }
    block_conceal(me, key, region);
    block_check(block, me->index == SENDER ? 0 : COPIES);
    block_free(block);
}

/* One cached schedule meets each kind of memory in turn. */
static void a_collective_moves_between_kinds(struct role *me)
{
    join_with_kind(me, NULL);
    plait_team *team = open_pair(me);
    for (unsigned round = 0; round < 6; round++) {
        enum place place = round >> me->index & 1 ? ON_HOST : ON_DEVICE;
        struct block *block = block_new(place, MIB, me->index == SENDER ? round : 9);
        plait_broadcast(team, block->data, MIB, SENDER, &block->request);
        block_end(me, block, round);
    }
    meet(me);
    plait_team_close(team);
}

/* The two swap a block twice. */
static void a_schedule_runs_on_the_device(struct role *me)
{
    join_with_kind(me, NULL);
    plait_team *team = open_pair(me);
    struct block *own = block_new(ON_DEVICE, MIB, me->index);
    struct block *other = block_new(ON_DEVICE, MIB, 9);
    plait_buffer slots[] = {own->buffer, plait_bytes_in(chosen_kind()->memory, other->data, MIB)};
    plait_task tasks[] = {
        {.kind = PLAIT_TASK_SEND, .peer = me->partner, .size = MIB},
        {.kind = PLAIT_TASK_RECEIVE, .peer = me->partner, .to = {1, 0}, .size = MIB},
        {.kind = PLAIT_TASK_COPY, .from = {1, 0}, .size = MIB}};
    plait_schedule_plan plan = {.struct_size = sizeof plan,
                                .tasks = tasks,
                                .task_count = COUNT(tasks),
                                .slots = slots,
                                .slot_count = COUNT(slots)};
    plait_schedule *schedule = NULL;
    assert_ok(plait_schedule_open(team, &plan, &schedule));
    for (unsigned round = 1; round <= 2; round++) {
        assert_ok(finish_call(me, plait_schedule_start(schedule, &own->request), &own->request));
        block_check(own, (me->index + round) % 2);
        block_check(other, (me->index + round) % 2);
    }
    meet(me);
    plait_schedule_close(schedule);
    plait_team_close(team);
    block_free(own);
    block_free(other);
}

static void a_pools_endpoint_detects_memory(struct role *me)
{
    join_with_kind(me, NULL);
    struct block *block = block_new(ON_DEVICE, 8, me->index);
    plait_region *region = NULL;
    plait_key *unused = block_expose(me, block, &region);
    unsigned char packed[PLAIT_KEY_MAX] = {0};
    size_t size = 0;
    const void *bytes = plait_region_key(region, &size);
    if (bytes)
        memcpy(packed, bytes, size);
    share(me, RECEIVER, packed, sizeof packed);
    plait_pool *pool = NULL;
    if (me->index == SENDER) {
        plait_endpoint *endpoint = NULL;
        plait_key *key = NULL;
        assert_ok(plait_pool_open(me->context, 2, NULL, &pool));
        assert_ok(plait_pool_endpoint_open(pool, address_of(me, RECEIVER), PLAIT_ADDRESS_MAX, NULL,
                                           &endpoint));
        assert_ok(plait_key_open(endpoint, packed, sizeof packed, &key));
        plait_request *request = &block->request;
        plait_put(endpoint, key, 0, block->buffer, request);
        assert_ok(plait_wait(plait_pool_worker(pool), request, PLAIT_FOREVER));
        assert_ok(plait_endpoint_fence(endpoint));
        plait_get(endpoint, key, 0, block->buffer, request);
        assert_ok(plait_wait(plait_pool_worker(pool), request, PLAIT_FOREVER));
        plait_am_send(endpoint, 1, NULL, 0, block->buffer, request);
        assert_ok(plait_wait(plait_pool_worker(pool), request, PLAIT_FOREVER));
        plait_stream_send(endpoint, block->buffer, request);
        assert_ok(plait_wait(plait_pool_worker(pool), request, PLAIT_FOREVER));
        plait_tag_send(endpoint, SENDER, block->buffer, request);
        assert_ok(plait_wait(plait_pool_worker(pool), request, PLAIT_FOREVER));
        plait_key_close(key);
        assert_ok(plait_pool_close(pool, PLAIT_FOREVER));
    } else {
        block_end(me, block_receive(me, ON_DEVICE, block->size, SENDER), SENDER);
    }
    block_conceal(me, unused, region);
    block_check(block, SENDER);
    block_free(block);
}

static void assert_says(plait_status status, plait_status expected, const char *words)
{
    assert_status(status, expected);
    assert_contains(plait_last_error(), words);
}

static void atomics_on_device_memory_are_refused(struct role *me)
{
    join_with_kind(me, NULL);
    struct block *device = block_new(ON_DEVICE, 64, 0);
    struct block *host = block_new(ON_HOST, 64, 0);
    plait_region *region = NULL;
    plait_region_options options = {.struct_size = sizeof options, .rights = PLAIT_RIGHT_ATOMIC};
    assert_says(plait_region_register(me->context, device->data, 64, &options, &region),
                PLAIT_ERR_INVALID, "atomics on");
    for (struct block *block = device; block; block = block == device ? host : NULL) {
        plait_key *key = block_expose(me, block, &region);
        if (key)
            assert_says(plait_atomic(me->endpoint, key, 0, PLAIT_ATOMIC_ADD, 8, 1, 0,
                                     block == host ? device->data : NULL, &block->request),
                        block == host ? PLAIT_ERR_INVALID : PLAIT_ERR_ACCESS, "device memory");
        block_conceal(me, key, region);
        block_check(block, 0);
    }
    block_free(device);
    block_free(host);
}

static size_t pack_nothing(void *user_data, size_t offset, void *to, size_t size)
{
    (void)user_data, (void)offset, (void)to;
    return size;
}

static void what_cannot_be_is_refused(struct role *me)
{
    join_with_kind(me, NULL);
    struct block *block = block_new(ON_DEVICE, 64, 0);
    plait_memory memory = chosen_kind()->memory;
    char host[8] = {0};
    struct iovec mixed[] = {{block->data, 8}, {host, 8}};
    plait_layout iov = {
        .struct_size = sizeof iov, .kind = PLAIT_LAYOUT_IOV, .count = 2, .iov = mixed};
    plait_layout packed = {.struct_size = sizeof packed,
                           .kind = PLAIT_LAYOUT_PACKED,
                           .pack = pack_nothing,
                           .memory = memory};
    plait_layout unknown = iov;
    unknown.memory = (plait_memory)(1 << 16 | PLAIT_MEMORY_HOST);
    const struct {
        plait_buffer buffer;
        const char *words;
    } cases[] = {{plait_laid_out(&iov), "different kinds"},
                 {plait_laid_out(&packed), "host memory"},
                 {plait_laid_out(&unknown), "no plait_memory"},
                 {plait_bytes_in((plait_memory)3, host, 8), "no plait_memory"},
                 {plait_bytes_in((plait_memory)100, host, 8), "no plait_memory"},
                 {plait_bytes_in((plait_memory)257, host, 8), "no plait_memory"},
                 {plait_bytes_in(memory, NULL, 8), "NULL"},
                 {plait_bytes_in(memory, block->data, (size_t)1 << 56), "larger than any"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_says(plait_tag_send(me->endpoint, 0, cases[i].buffer, &block->request),
                    PLAIT_ERR_INVALID, cases[i].words);
    plait_region *region = NULL;
    plait_region_options options = {.struct_size = sizeof options, .memory = memory};
    assert_says(plait_region_allocate(me->context, 64, &options, &region), PLAIT_ERR_INVALID,
                "only host memory");
    block_free(block);
}

static const struct scenario scenarios[] = {
    {WITH_KIND(every_size_in_every_pairing)},
    {WITH_KIND(the_kind_has_a_threshold_of_its_own)},
    {WITH_KIND(stated_buffers_need_no_detection)},
    {WITH_KIND(a_gibibyte_takes_little_staging)},
    {WITH_KIND(all_send_to_all_through_one_parcel), .roles = 4},
    {WITH_KIND(a_peer_that_is_away_holds_up_no_other), .roles = 3},
    {WITH_KIND(regions_in_every_pairing)},
    {WITH_KIND(the_last_of_overlapping_ranges_wins)},
    {WITH_KIND(a_collective_moves_between_kinds)},
    {WITH_KIND(a_schedule_runs_on_the_device)},
    {WITH_KIND(a_pools_endpoint_detects_memory)},
    {WITH_KIND(atomics_on_device_memory_are_refused)},
    {WITH_KIND(what_cannot_be_is_refused)},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
