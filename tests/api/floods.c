/* More traffic than a lane holds: nothing is refused, lost or reordered, and nothing deadlocks. */
#include "support/support.h"

enum { FLOOD_COUNT = 1500, ENDPOINTS = 3 };

/* All of a flood has one tag, so only the order of arrival pairs a message with its receive. */
static void plan_flood(struct message *messages, const struct sizes *sizes, unsigned sender)
{
    uint64_t random = sender;
    for (size_t i = 0; i < FLOOD_COUNT; i++)
        messages[i] = (struct message){.tag = sender,
                                       .size = i % 500 == 250 ? sizes->of[RENDEZVOUS]
                                                              : random_size(&random, sizes),
                                       .serial = i,
                                       .synchronous = random_below(&random, 10) == 0};
}

/* Each side starts all of its sends while the other is away. The first `posted` receives are
 * waiting by then, and the rest are posted one at a time. */
static void flood_both_ways(struct role *me, size_t posted)
{
    struct sizes sizes = connect_roles(me);
    struct message outgoing[FLOOD_COUNT];
    struct message incoming[FLOOD_COUNT];
    plan_flood(outgoing, &sizes, me->index);
    plan_flood(incoming, &sizes, me->partner);
    plait_endpoint *endpoints[ENDPOINTS];
    for (size_t i = 0; i < ENDPOINTS; i++)
        endpoints[i] = open_endpoint(me, me->partner, NULL);

    struct transfer *receives[FLOOD_COUNT];
    struct transfer *sends[FLOOD_COUNT];
    for (size_t i = 0; i < posted; i++)
        receives[i] = expect_message(me, incoming[i]);
    for (size_t i = 0; i < FLOOD_COUNT; i++)
        sends[i] = start_send(endpoints[i % ENDPOINTS], outgoing[i]);
    meet_idle(me);

    for (size_t i = 0; i < FLOOD_COUNT; i++)
        end_receive(me, i < posted ? receives[i] : expect_message(me, incoming[i]), incoming[i]);
    for (size_t i = 0; i < FLOOD_COUNT; i++)
        assert_ok(end_transfer(me, sends[i]));
    for (size_t i = 0; i < ENDPOINTS; i++)
        close_endpoint(me, endpoints[i]);
}

static void expected_flood(struct role *me)
{
    flood_both_ways(me, FLOOD_COUNT);
}

static void unexpected_flood(struct role *me)
{
    flood_both_ways(me, 0);
}

static void flood_in_tiny_fragments(struct role *me)
{
    flood_both_ways(me, FLOOD_COUNT / 2);
}

static void flood_through_a_tiny_window(struct role *me)
{
    flood_both_ways(me, FLOOD_COUNT / 2);
}

static void flood_on_a_tiny_budget(struct role *me)
{
    flood_both_ways(me, FLOOD_COUNT / 2);
}

/* Room must return when a message arrives and not when it is matched, or this deadlocks. */
static void the_last_message_passes_unmatched_ones(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct burst outgoing =
        overflowing_burst((struct message){.tag = me->index, .size = sizes.of[FRAGMENTS]});
    struct burst incoming = outgoing;
    incoming.message.tag = me->partner;

    start_burst(&outgoing, me->endpoint);
    struct transfer *last = start_send(me->endpoint, (struct message){.tag = 10 + me->index});
    if (!me->board->one_worker)
        assert_true(is_pending(last));
    meet_idle(me);

    receive_message(me, (struct message){.tag = 10 + me->partner});
    receive_burst(me, &incoming);
    end_burst(me, &outgoing);
    assert_ok(end_transfer(me, last));
}

static void many_rendezvous_matched_in_reverse(struct role *me)
{
    enum { MESSAGES = 100 };
    struct sizes sizes = connect_roles(me);
    struct message messages[MESSAGES];
    struct transfer *transfers[MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++)
        messages[i] = (struct message){.tag = i, .size = sizes.of[FRAGMENTS] + 1 + i};

    if (me->index == SENDER) {
        for (size_t i = 0; i < MESSAGES; i++)
            transfers[i] = start_send(me->endpoint, messages[i]);
        for (size_t i = 0; i < MESSAGES; i++)
            assert_ok(end_transfer(me, transfers[i]));
        return;
    }
    await_message(me, MESSAGES - 1);
    for (size_t i = MESSAGES; i-- > 0;)
        transfers[i] = expect_message(me, messages[i]);
    for (size_t i = 0; i < MESSAGES; i++)
        end_receive(me, transfers[i], messages[i]);
}

static const struct scenario scenarios[] = {
    {SCENARIO(expected_flood)},
    {SCENARIO(unexpected_flood)},
    {SCENARIO(flood_in_tiny_fragments),
     .settings = {"FRAGMENT_SIZE=256", "RENDEZVOUS_THRESHOLD=20k"}},
    {SCENARIO(flood_through_a_tiny_window), .transport = "tcp",
     .settings = {"WINDOW_SIZE=64k", "RENDEZVOUS_THRESHOLD=256k"}},
    {SCENARIO(flood_on_a_tiny_budget), .transport = "shm", .settings = {"SHM_BUDGET=1"}},
    {SCENARIO(the_last_message_passes_unmatched_ones), .unshared = true},
    {SCENARIO(many_rendezvous_matched_in_reverse)},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
