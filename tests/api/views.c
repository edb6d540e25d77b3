/* Messages from allocated regions, which a local receiver reads where they lie. Where cross-process
 * copy is denied, the receiver's direct bytes can only have come that way. */
#include "support/support.h"

#include <string.h>
#include <sys/mman.h>

enum { LISTED_MAX = 32, REGION_SIZE = 4 * MIB, SIZE = 100 * KIB };

static unsigned char *open_source(struct role *me, void *address, plait_region **region)
{
    if (me->index != SENDER)
        return NULL;
    plait_region_options options = {.struct_size = sizeof options, .address = address};
    plait_region_info info = {.struct_size = sizeof info};
    assert_ok(plait_region_allocate(me->context, REGION_SIZE, &options, region));
    assert_ok(plait_region_query(*region, &info));
    return info.data;
}

static uint64_t direct_bytes(const struct role *me)
{
    return counter(me, "lanes.shm/memory.direct_bytes");
}

/* Only the sender has `data`. */
static void pass(struct role *me, unsigned char *data, size_t offset, size_t size, bool viewed)
{
    static uint64_t serial;
    plait_request request = PLAIT_REQUEST_INIT;
    uint64_t before = direct_bytes(me);
    serial++;
    if (me->index == SENDER) {
        payload_fill(data + offset, size, serial);
        plait_buffer buffer = plait_bytes(data + offset, size);
        assert_ok(finish_call(me, plait_tag_send(me->endpoint, 1, buffer, &request), &request));
        return;
    }
    static unsigned char got[REGION_SIZE + 1];
    got[size] = 'g';
    plait_status started = plait_tag_receive(me->worker, me->endpoint, 1, PLAIT_TAG_EXACT,
                                             plait_bytes(got, sizeof got), &request);
    assert_ok(finish_call(me, started, &request));
    payload_check(got, size, serial);
    assert_int_equal(got[size], 'g');
    if (me->setup->denied[RECEIVER] & COPY_READ)
        assert_int_equal(direct_bytes(me) - before, viewed ? size : 0);
}

static void any_part_of_a_region_is_read_in_place(struct role *me)
{
    plait_region *region = NULL;
    uint64_t seed = 1;
    size_t least = connect_roles(me).of[FRAGMENTS] + 1;
    unsigned char *data = open_source(me, NULL, &region);
    pass(me, data, 0, REGION_SIZE, true);
    pass(me, data, REGION_SIZE - least, least, true);
    for (unsigned i = 0; i < 40; i++) {
        size_t size = least + random_below(&seed, (size_t)(REGION_SIZE / 2) >> i % 8);
        pass(me, data, random_below(&seed, REGION_SIZE - size), size, true);
    }
}

static void a_message_too_short_for_a_copy_between_processes_is_read_in_place(struct role *me)
{
    static unsigned char plain[SIZE];
    plait_region *region = NULL;
    size_t most = connect_roles(me).of[FRAGMENTS];
    unsigned char *data = open_source(me, NULL, &region);
    pass(me, plain, 0, most, false);
    pass(me, data, 0, 12 * KIB - 1, false);
    assert_int_equal(direct_bytes(me), 0);
    pass(me, data, 0, 12 * KIB, true);
    pass(me, data, 0, most, true);
}

static void whatever_takes_a_closed_regions_place_is_read_instead(struct role *me)
{
    plait_region *region = NULL;
    connect_roles(me);
    unsigned char *data = open_source(me, NULL, &region);
    pass(me, data, 0, SIZE, true);
    if (me->index == SENDER)
        assert_ok(plait_region_close(region));
    assert_ptr_equal(open_source(me, data, &region), data);
    pass(me, data, 0, SIZE, true);
    if (me->index == SENDER) {
        assert_ok(plait_region_close(region));
        assert_ptr_equal(mmap(data, SIZE, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
                         data);
    }
    pass(me, data, 0, SIZE, false);
}

static void a_region_inside_anothers_place_is_read_instead(struct role *me)
{
    plait_region *outer = NULL;
    plait_region *inner = NULL;
    connect_roles(me);
    unsigned char *data = open_source(me, NULL, &outer);
    pass(me, data, 0, SIZE, true);
    if (me->index == SENDER)
        assert_int_equal(munmap(data, REGION_SIZE), 0);
    open_source(me, data, &inner);
    pass(me, data, 0, SIZE, true);
}

static void regions_past_the_limit_send_as_the_heap_does(struct role *me)
{
    plait_region *regions[LISTED_MAX + 1] = {NULL};
    connect_roles(me);
    for (size_t i = 0; i <= LISTED_MAX; i++)
        pass(me, open_source(me, NULL, &regions[i]), i, SIZE, i < LISTED_MAX);
    if (me->index == SENDER)
        assert_ok(plait_region_close(regions[7]));
    pass(me, open_source(me, NULL, &regions[7]), 0, SIZE, true);
}

static void a_buffer_that_was_taken_back_is_not_trusted(struct role *me)
{
    plait_region *region = NULL;
    connect_roles(me);
    unsigned char *data = open_source(me, NULL, &region);
    pass(me, data, 0, SIZE, true);
    if (me->index == RECEIVER) {
        plait_message *message = NULL;
        meet_idle(me);
        await_message(me, 2);
        assert_ok(plait_tag_claim(me->worker, NULL, 2, PLAIT_TAG_EXACT, NULL, &message));
        meet_idle(me);
        meet_idle(me);
        assert_status(end_transfer(me, start_claimed(me, message, SIZE)), PLAIT_ERR_PEER_CLOSED);
        return;
    }
    plait_request request = PLAIT_REQUEST_INIT;
    plait_endpoint *endpoint = open_endpoint(me, RECEIVER, NULL);
    assert_status(plait_tag_send(endpoint, 2, plait_bytes(data, SIZE), &request), PLAIT_PENDING);
    meet(me);
    meet(me);
    plait_endpoint_abort(endpoint);
    assert_status(finish(me, &request), PLAIT_ERR_CANCELED);
    memset(data, 0, SIZE);
    meet(me);
}

static void the_setting_turns_it_off(struct role *me)
{
    plait_region *region = NULL;
    connect_roles(me);
    pass(me, open_source(me, NULL, &region), 0, SIZE, false);
    assert_int_equal(direct_bytes(me), 0);
}

static const struct scenario scenarios[] = {
    {SCENARIO(any_part_of_a_region_is_read_in_place)},
    {SCENARIO(a_message_too_short_for_a_copy_between_processes_is_read_in_place)},
    {SCENARIO(whatever_takes_a_closed_regions_place_is_read_instead)},
    {SCENARIO(a_region_inside_anothers_place_is_read_instead)},
    {SCENARIO(regions_past_the_limit_send_as_the_heap_does)},
    {SCENARIO(a_buffer_that_was_taken_back_is_not_trusted)},
    {SCENARIO(the_setting_turns_it_off), .settings = {"SHM_DIRECT=off"}},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
