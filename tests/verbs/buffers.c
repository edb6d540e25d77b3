/* What only RDMA does with buffers: registering them, reading them from afar, and running out of
 * posted receives. */
#include "support/cards.h"
#include "support/support.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define SIZE (2 * MIB)

enum { ROUNDS = 5 };

/* `place` may be NULL. */
static void *map_at(void *place)
{
    void *data = mmap(place, SIZE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED_NOREPLACE : 0), -1, 0);
    assert_ptr_not_equal(data, MAP_FAILED);
    return data;
}

static void pass_buffer(struct role *me, void *data, uint64_t seed)
{
    plait_buffer buffer = plait_bytes(data, SIZE);
    plait_request request = PLAIT_REQUEST_INIT;
    if (me->index == SENDER) {
        payload_fill(data, SIZE, seed);
        assert_ok(finish_call(me, plait_tag_send(me->endpoint, 1, buffer, &request), &request));
    } else {
        plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, buffer, &request);
        assert_ok(finish(me, &request));
        payload_check(data, SIZE, seed);
    }
    meet(me);
}

/* Neither side has copied the rounds' payload, and the cards have seen all of it go by. */
static void assert_read_by_cards(const struct role *me, uint64_t packets_before)
{
    assert_in_range(counter(me, "lanes.verbs/rxe0:1.received_bytes"), 1, SIZE / 16);
    assert_int_equal(counter(me, "registration.refused"), 0);
    if (me->index == RECEIVER)
        assert_int_equal(counter(me, "lanes.verbs/rxe0:1.direct_bytes"), ROUNDS * SIZE);
    await_cards_counter("rcvd_pkts", packets_before + ROUNDS * SIZE / CARD_MTU);
}

static void a_reused_buffer_is_registered_once(struct role *me)
{
    uint64_t packets = cards_counter("rcvd_pkts");
    connect_roles(me);
    void *data = map_at(NULL);
    for (unsigned round = 0; round < ROUNDS; round++)
        pass_buffer(me, data, round);
    assert_int_equal(counter(me, "registration.made"), 1);
    assert_int_equal(counter(me, "registration.reused"), ROUNDS - 1);
    assert_read_by_cards(me, packets);
    munmap(data, SIZE);
}

/* A stale registration would send the old pages, or receive into them. */
static void a_remapped_buffer_has_its_new_contents(struct role *me)
{
    uint64_t packets = cards_counter("rcvd_pkts");
    connect_roles(me);
    void *data = map_at(NULL);
    for (unsigned round = 0; round < ROUNDS; round++) {
        pass_buffer(me, data, round);
        assert_int_equal(munmap(data, SIZE), 0);
        assert_ptr_equal(map_at(data), data);
    }
    assert_int_equal(counter(me, "registration.made"), ROUNDS);
    assert_read_by_cards(me, packets);
    munmap(data, SIZE);
}

/* The messages are more than the receives that are posted, and fit in the link's window. The
 * receiver stays away for far more than any finite count of retries, and then for longer than the
 * sender waits for a lane that completes nothing, which is twice the scenario's VERBS_TIMEOUT. */
static void a_receiver_without_receives_only_holds_the_sender_up(struct role *me)
{
    enum { MESSAGES = 600, REFUSALS = 200, AWAY_SECONDS = 12 };
    struct burst burst = {.message = {.size = 64}, .count = MESSAGES};
    connect_roles(me);
    uint64_t refusals = cards_counter("rcvd_rnr_err");
    meet_idle(me);
    if (me->index == SENDER) {
        /* Progress after each keeps them from being gathered into a few sends. */
        struct transfer *sends[MESSAGES];
        for (struct message message = burst.message; message.serial < MESSAGES; message.serial++) {
            sends[message.serial] = start_send(me->endpoint, message);
            plait_wait(me->worker, NULL, 1);
        }
        meet(me);
        for (size_t i = 0; i < MESSAGES; i++)
            assert_ok(end_transfer(me, sends[i]));
    } else {
        await_cards_counter("rcvd_rnr_err", refusals + REFUSALS);
        sleep(AWAY_SECONDS);
        meet_idle(me);
        receive_burst(me, &burst);
    }
    assert_ok(flush_endpoint(me, me->endpoint));
    assert_int_equal(counter(me, "lanes.verbs/rxe0:1.failures"), 0);
    assert_int_equal(counter(me, "lanes.verbs/rxe0:1.connections"), 1);
}

/* The limit has room for five crates of parcels, of the nine that a worker would like. */
static void little_locked_memory_means_fewer_receives_and_room_to_spare(struct role *me)
{
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){1400 * KIB, before.rlim_max}), 0);
    join(me, NULL);
    connect_roles(me);
    assert_string_equal(query(me->endpoint).transport, "verbs");
    static char spare[192 * KIB];
    plait_region *region = NULL;
    plait_region_options options = {.struct_size = sizeof options,
                                    .flags = PLAIT_REGION_HARDWARE_ATOMICS};
    assert_ok(plait_region_register(me->context, spare, sizeof spare, &options, &region));
    assert_ok(plait_region_close(region));
    for (uint64_t serial = 0; serial < 300; serial++)
        pass_message(me, (struct message){.size = serial % 50 ? 8 : SIZE, .serial = serial});
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &before), 0);
}

static const struct scenario scenarios[] = {
    {SCENARIO(little_locked_memory_means_fewer_receives_and_room_to_spare), .bare = true},
    {SCENARIO(a_reused_buffer_is_registered_once)},
    {SCENARIO(a_remapped_buffer_has_its_new_contents)},
    {SCENARIO(a_receiver_without_receives_only_holds_the_sender_up),
     .settings = {"VERBS_TIMEOUT=5s"}},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
