/* More processes than cores. */
#include "support/support.h"

#include <sched.h>

enum { RING = 8, SENDERS = 24, MESSAGES = 60 };

static void pin_to_first_core(void)
{
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    size_t core = 0;
    while (!CPU_ISSET(core, &cores))
        core++;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    assert_int_equal(sched_setaffinity(0, sizeof cores, &cores), 0);
}

static void eight_processes_on_one_core_pass_a_token(struct role *me)
{
    pin_to_first_core();
    unsigned previous = (me->index + RING - 1) % RING;
    plait_endpoint *next = open_endpoint(me, (me->index + 1) % RING, NULL);
    for (uint64_t hop = 0; hop < UINT64_C(200) * RING; hop++) {
        struct message token = {.size = 16, .serial = hop};
        if (hop % RING == me->index)
            assert_ok(end_transfer(me, start_send(next, token)));
        if (hop % RING == previous)
            end_receive_from(me, expect_message(me, token), token, previous);
    }
}

static struct message message_from(unsigned sender, uint64_t serial)
{
    static const struct sizes sizes = {{100, 8 * KIB, 256 * KIB}};
    uint64_t random = serial * ROLES_MAX + sender;
    return (struct message){.tag = sender, .size = random_size(&random, &sizes), .serial = serial};
}

/* Every sender is answered, so rings and sockets are busy in both directions. */
static void serve_senders(struct role *me)
{
    uint64_t received[1 + SENDERS] = {0};
    for (unsigned i = 0; i < SENDERS * MESSAGES; i++) {
        plait_tag_info info;
        while (plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, &info) == PLAIT_NONE)
            assert_ok(plait_wait(me->worker, NULL, PLAIT_FOREVER));
        assert_in_range(info.tag, 1, SENDERS);
        unsigned sender = (unsigned)info.tag;
        end_receive_from(me, start_receive(me, NULL, 0, PLAIT_TAG_ANY, info.size),
                         message_from(sender, received[sender]++), sender);
        if (received[sender] % (MESSAGES / 3) == 0)
            assert_ok(end_transfer(
                me, start_send(open_endpoint(me, sender, NULL), message_from(0, sender))));
    }
    assert_int_equal(counter(me, "links.opened"), SENDERS);
}

static void one_receiver_serves_many_senders(struct role *me)
{
    if (me->index == 0) {
        serve_senders(me);
        return;
    }
    for (uint64_t serial = 0; serial < MESSAGES; serial++) {
        send_message(me, message_from(me->index, serial));
        if ((serial + 1) % (MESSAGES / 3) == 0)
            receive_message(me, message_from(0, me->index));
    }
}

static void all_connect_to_all_at_once(struct role *me)
{
    struct transfer *sends[RING];
    for (unsigned step = 1; step < RING; step++) {
        unsigned other = (me->index + step) % RING;
        sends[step] = start_send(open_endpoint(me, other, NULL), message_from(me->index, other));
    }
    for (unsigned step = 1; step < RING; step++) {
        unsigned other = (me->index + RING - step) % RING;
        struct message message = message_from(other, me->index);
        end_receive_from(me, expect_message(me, message), message, other);
    }
    for (unsigned step = 1; step < RING; step++)
        assert_ok(end_transfer(me, sends[step]));
    assert_int_equal(counter(me, "links.opened"), RING - 1);
}

static const struct scenario scenarios[] = {
    {SCENARIO(eight_processes_on_one_core_pass_a_token), .roles = RING},
    {SCENARIO(one_receiver_serves_many_senders), .roles = 1 + SENDERS},
    {SCENARIO(all_connect_to_all_at_once), .roles = RING},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
