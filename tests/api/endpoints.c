/* Endpoints and the links under them: connecting, sharing, retiring and reopening. */
#include "support/support.h"

static struct message message_from(unsigned role, uint64_t serial)
{
    return (struct message){.tag = role, .size = 200, .serial = serial};
}

static void exchange(struct role *me, uint64_t serial)
{
    struct transfer *send = start_send(me->endpoint, message_from(me->index, serial));
    receive_message(me, message_from(me->partner, serial));
    assert_ok(end_transfer(me, send));
}

static void an_endpoint_connects_on_first_use(struct role *me)
{
    unsigned descriptors = count_descriptors().open;
    plait_endpoint *endpoint = open_endpoint(me, me->partner, NULL);
    plait_progress(me->worker);
    plait_endpoint_info info = query(me->endpoint);
    assert_int_equal(info.state, PLAIT_ENDPOINT_IDLE);
    assert_int_equal(info.peer, id_of(me, me->partner));
    assert_ptr_equal(info.user_data, &me->failure);
    assert_ok(info.status);
    assert_string_equal(info.transport, me->setup->transport);
    assert_int_equal(count_descriptors().open, descriptors);
    close_endpoint(me, endpoint);
    meet_idle(me);

    struct burst burst = {.message = {.size = 100}, .count = 50};
    if (me->index == SENDER) {
        start_burst(&burst, me->endpoint);
        assert_status(plait_wait(me->worker, &burst.transfers[0]->request, 5), PLAIT_PENDING);
        assert_int_equal(query(me->endpoint).state, PLAIT_ENDPOINT_CONNECTING);
        meet_idle(me);
        end_burst(me, &burst);
        assert_int_equal(query(me->endpoint).state, PLAIT_ENDPOINT_CONNECTED);
    } else {
        meet_idle(me);
        receive_burst(me, &burst);
    }
}

static void naming_a_source_connects_it(struct role *me)
{
    if (me->index == SENDER)
        assert_status(plait_tag_probe(me->worker, me->endpoint, 0, PLAIT_TAG_ANY, NULL),
                      PLAIT_NONE);
    while (me->index == SENDER && query(me->endpoint).state != PLAIT_ENDPOINT_CONNECTED)
        advance(me);
}

static void a_reply_needs_only_the_source_id(struct role *me)
{
    struct message question = {.tag = 1, .size = 10};
    struct message answer = {.tag = 2, .size = 2 * MIB};
    if (me->index == SENDER) {
        send_message(me, question);
        receive_message(me, answer);
        return;
    }
    abort_endpoint(me, me->endpoint);
    plait_id source = await_message(me, question.tag).source;
    assert_ok(plait_endpoint_open_id(me->worker, source, NULL, &me->endpoint));
    assert_int_equal(query(me->endpoint).peer, id_of(me, SENDER));
    end_receive(me, start_receive(me, me->endpoint, 0, PLAIT_TAG_ANY, question.size), question);
    send_message(me, answer);
}

static void an_id_without_a_link_is_unreachable(struct role *me)
{
    plait_endpoint *endpoint = NULL;
    assert_refused(plait_endpoint_open_id(me->worker, ~id_of(me, me->partner), NULL, &endpoint),
                   PLAIT_ERR_UNREACHABLE);
    exchange(me, 0);
    close_endpoint(me, me->endpoint);
    await_counter(me, "links.retired", 1);
    assert_refused(plait_endpoint_open_id(me->worker, id_of(me, me->partner), NULL, &endpoint),
                   PLAIT_ERR_UNREACHABLE);
}

static void endpoints_to_one_peer_share_a_link(struct role *me)
{
    enum { ENDPOINTS = 20 };
    plait_endpoint *endpoints[ENDPOINTS];
    for (size_t i = 0; i < ENDPOINTS; i++)
        endpoints[i] = open_endpoint(me, me->partner, NULL);
    for (size_t i = 0; i < ENDPOINTS; i++) {
        struct transfer *send = start_send(endpoints[i], message_from(me->index, i));
        struct message reply = message_from(me->partner, i);
        end_receive(
            me, start_receive(me, endpoints[ENDPOINTS - 1], reply.tag, PLAIT_TAG_EXACT, reply.size),
            reply);
        close_endpoint(me, endpoints[i]);
        assert_ok(end_transfer(me, send));
    }
    exchange(me, ENDPOINTS);
    assert_int_equal(counter(me, "links.opened"), 1);
    assert_int_equal(counter(me, "links.retired"), 0);
}

/* Each round connects from both sides, a different number of steps apart, and retires the link. */
static void simultaneous_connects_give_one_link(struct role *me)
{
    uint64_t random = me->index;
    /* A worker may keep one descriptor, made for its first link, that all later ones share. On a
     * card it keeps three more: one for completions, and two for port events. */
    unsigned without_link = count_descriptors().open + 1 + (me->setup->in_guest ? 3 : 0);
    for (unsigned round = 1; round <= 100; round++) {
        meet_idle(me);
        struct transfer *send = start_send(me->endpoint, message_from(me->index, round));
        if (round % 2)
            meet_idle(me);
        for (size_t steps = random_below(&random, 3); steps > 0; steps--)
            plait_progress(me->worker);
        receive_message(me, message_from(me->partner, round));
        assert_ok(end_transfer(me, send));
        assert_int_equal(counter(me, "links.opened"), round);
        unsigned with_link = count_descriptors().open;

        close_endpoint(me, me->endpoint);
        await_counter(me, "links.retired", round);
        while (count_descriptors().open >= with_link || count_descriptors().open > without_link)
            advance(me);
        me->endpoint = open_endpoint(me, me->partner, &me->failure);
    }
    assert_int_equal(counter(me, "links.failed"), 0);
}

static void a_link_stays_while_one_side_has_an_endpoint(struct role *me)
{
    connect_roles(me);
    if (me->index == RECEIVER)
        close_endpoint(me, me->endpoint);
    progress_in_lockstep(me, 5);
    pass_message(me, (struct message){.size = MIB});
    assert_int_equal(counter(me, "links.opened"), 1);
    assert_int_equal(counter(me, "links.retired"), 0);
    meet(me);
    if (me->index == SENDER)
        close_endpoint(me, me->endpoint);
    await_counter(me, "links.retired", 1);
}

/* The sides are not kept in step, so opens meet every stage of a link's retirement. */
static void reopening_at_any_moment_loses_nothing(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    close_endpoint(me, me->endpoint);
    uint64_t common = 1;
    uint64_t own = 2 + me->index;
    for (uint64_t serial = 0; serial < 400; serial++) {
        size_t senders = 1 + random_below(&common, 3);
        struct message message = {.size = random_size(&common, &sizes), .serial = serial};
        struct transfer *send = NULL;
        struct transfer *close = NULL;
        if (senders >> me->index & 1) {
            plait_endpoint *endpoint = open_endpoint(me, me->partner, NULL);
            message.tag = me->index;
            send = start_send(endpoint, message);
            close = start_close(me, endpoint, PLAIT_FOREVER);
        }
        message.tag = me->partner;
        if (senders >> me->partner & 1)
            receive_message(me, message);
        if (send) {
            assert_ok(end_transfer(me, close));
            assert_ok(end_transfer(me, send));
        }
        for (size_t steps = random_below(&own, 20); steps > 0; steps--)
            plait_progress(me->worker);
    }
    assert_int_equal(counter(me, "links.failed"), 0);
}

static void a_message_outlives_its_link(struct role *me)
{
    struct message message = {.tag = 1, .size = connect_roles(me).of[FRAGMENTS]};
    if (me->index == SENDER)
        send_message(me, message);
    close_endpoint(me, me->endpoint);
    await_counter(me, "links.retired", 1);
    meet(me);
    if (me->index == RECEIVER)
        end_receive(me,
                    start_receive(me, open_endpoint(me, SENDER, NULL), message.tag, PLAIT_TAG_EXACT,
                                  message.size),
                    message);
}

static const struct scenario scenarios[] = {
    {SCENARIO(an_endpoint_connects_on_first_use), .separate = true},
    {SCENARIO(naming_a_source_connects_it)},
    {SCENARIO(a_reply_needs_only_the_source_id)},
    {SCENARIO(an_id_without_a_link_is_unreachable), .separate = true},
    {SCENARIO(endpoints_to_one_peer_share_a_link)},
    {SCENARIO(simultaneous_connects_give_one_link), .separate = true},
    {SCENARIO(a_link_stays_while_one_side_has_an_endpoint), .separate = true},
    {SCENARIO(reopening_at_any_moment_loses_nothing)},
    {SCENARIO(a_message_outlives_its_link), .separate = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
