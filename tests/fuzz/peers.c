/* Real processes: one damages its link to a server, in the midst of another's traffic. */
#include "fuzz/vandal.h"
#include "support/support.h"

enum { SERVER, VANDAL, CLIENT };
enum { MESSAGES = 60, UNSENT_TAG = 1000 };

static struct message numbered(size_t number)
{
    static const size_t sizes[] = {8, 3000, 20 * KIB, MIB};
    return (struct message){.tag = number, .size = sizes[number % COUNT(sizes)]};
}

static void serve(struct role *me, const char *cause)
{
    struct failure failure = {0};
    plait_endpoint *client = open_endpoint(me, CLIENT, &failure);
    struct transfer *receive = start_receive(me, me->endpoint, UNSENT_TAG, PLAIT_TAG_EXACT, 8);
    struct transfer *send = start_send(me->endpoint, (struct message){.size = 4 * MIB});
    assert_ok(end_transfer(me, start_send(me->endpoint, (struct message){.tag = 1})));
    for (size_t i = 0; i < MESSAGES; i++) {
        if (i == MESSAGES / 2) {
            meet(me);
            meet_idle(me);
            meet_idle(me);
            assert_status(finish(me, &receive->request), PLAIT_ERR_PROTOCOL);
        }
        end_receive_from(me, expect_message(me, numbered(i)), numbered(i), CLIENT);
    }
    assert_contains(plait_request_error(&receive->request), cause);
    assert_status(end_transfer(me, receive), PLAIT_ERR_PROTOCOL);
    assert_status(end_transfer(me, send), PLAIT_ERR_PROTOCOL);
    await_failure(me, PLAIT_ERR_PROTOCOL);
    assert_ok(end_transfer(me, start_send(client, numbered(MESSAGES))));
    assert_int_equal(failure.calls, 0);
    assert_int_equal(counter(me, "links.failed"), 1);
    close_endpoint(me, client);
}

/* Half of its sends are under way when the damage is done. */
static void keep_sending(struct role *me)
{
    struct transfer *sends[MESSAGES];
    for (size_t i = 0; i < MESSAGES; i++)
        sends[i] = start_send(me->endpoint, numbered(i));
    for (int i = 0; i < 3; i++)
        meet(me);
    for (size_t i = 0; i < MESSAGES; i++)
        assert_ok(end_transfer(me, sends[i]));
    receive_message(me, numbered(MESSAGES));
}

static void run(struct role *me, void (*damage)(plait_endpoint *endpoint), const char *cause)
{
    if (me->index == SERVER) {
        serve(me, cause);
    } else if (me->index == CLIENT) {
        keep_sending(me);
    } else {
        receive_message(me, (struct message){.tag = 1});
        meet(me);
        meet(me);
        damage(me->endpoint);
        meet(me);
        while (me->failure.calls == 0)
            advance(me);
        abort_endpoint(me, me->endpoint);
    }
    meet(me);
}

static void an_overlong_ring_record(struct role *me)
{
    run(me, write_overlong_record, "a ring record is too long");
}

static void an_unknown_frame(struct role *me)
{
    run(me, write_unknown_frame, "a frame of an unknown type");
}

static void a_stray_fragment(struct role *me)
{
    run(me, write_stray_fragment, "a fragment that continues no message");
}

static void an_overlong_frame(struct role *me)
{
    run(me, write_overlong_frame, "a frame that is longer than its packet");
}

static void an_unknown_packet(struct role *me)
{
    run(me, write_unknown_packet, "not a Plait packet");
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SCENARIO(an_overlong_ring_record), .roles = 3, .transport = "shm"},
        {SCENARIO(an_unknown_frame), .roles = 3},
        {SCENARIO(a_stray_fragment), .roles = 3},
        {SCENARIO(an_overlong_frame), .roles = 3, .transport = "tcp"},
        {SCENARIO(an_unknown_packet), .roles = 3, .transport = "tcp"},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
