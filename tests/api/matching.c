/* Probe, claim, cancel and named sources, one rule at a time. */
#include "support/support.h"

static plait_status probe(struct role *me, plait_endpoint *source, uint64_t tag)
{
    return plait_tag_probe(me->worker, source, tag, PLAIT_TAG_EXACT, NULL);
}

static plait_message *claim(struct role *me, struct message message)
{
    await_message(me, message.tag);
    plait_tag_info info;
    plait_message *claimed = NULL;
    assert_ok(plait_tag_claim(me->worker, NULL, message.tag, PLAIT_TAG_EXACT, &info, &claimed));
    assert_int_equal(info.tag, message.tag);
    assert_int_equal(info.size, message.size);
    assert_int_equal(info.source, id_of(me, SENDER));
    return claimed;
}

static void a_probe_describes_a_message_and_leaves_it(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        struct message message = {.tag = 0xab00 + protocol, .size = sizes.of[protocol]};
        if (me->index == RECEIVER) {
            await_message(me, message.tag);
            plait_tag_info info;
            assert_ok(plait_tag_probe(me->worker, me->endpoint, 0xabff, 0xff00, &info));
            assert_int_equal(info.tag, message.tag);
            assert_int_equal(info.size, message.size);
            assert_int_equal(info.source, id_of(me, SENDER));
            assert_status(probe(me, NULL, 0xabff), PLAIT_NONE);
        }
        pass_message(me, message);
        if (me->index == RECEIVER)
            assert_status(probe(me, NULL, message.tag), PLAIT_NONE);
    }
}

static void a_probe_makes_no_progress(struct role *me)
{
    connect_roles(me);
    struct message message = {.tag = 1, .size = 8};
    if (me->index == SENDER)
        send_message(me, message);
    meet_idle(me);
    if (me->index == RECEIVER) {
        assert_status(probe(me, NULL, message.tag), PLAIT_NONE);
        receive_message(me, message);
    }
}

static void a_claim_takes_a_message_out_of_matching(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned variant = 0; variant < 2 * PROTOCOLS; variant++) {
        struct message first = {
            .tag = variant, .size = sizes.of[variant / 2], .synchronous = variant % 2};
        struct message second = {.tag = variant, .size = 5, .serial = 1};
        if (me->index == SENDER) {
            struct transfer *send = start_send(me->endpoint, first);
            send_message(me, second);
            assert_ok(end_transfer(me, send));
        } else {
            plait_message *claimed = claim(me, first);
            receive_message(me, second);
            assert_status(probe(me, NULL, first.tag), PLAIT_NONE);
            end_receive(me, start_claimed(me, claimed, first.size), first);
        }
    }
}

static void a_claimed_message_can_be_cut_or_discarded(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned variant = 0; variant < 2 * PROTOCOLS; variant++) {
        struct message message = {.tag = variant, .size = sizes.of[variant / 2]};
        size_t capacity = variant % 2 ? message.size / 2 : 0;
        if (me->index == SENDER)
            send_message(me, message);
        else
            end_receive(me, start_claimed(me, claim(me, message), capacity), message);
    }
}

static void a_canceled_receive_takes_no_message(struct role *me)
{
    struct message message = {.tag = 1, .size = 8};
    struct transfer *kept = NULL;
    if (me->index == RECEIVER) {
        char byte;
        plait_request plain = PLAIT_REQUEST_INIT;
        assert_status(
            plait_tag_receive(me->worker, NULL, 0, PLAIT_TAG_ANY, plait_bytes(&byte, 1), &plain),
            PLAIT_PENDING);
        struct transfer *with_callback = expect_message(me, message);
        kept = expect_message(me, message);

        assert_ok(plait_cancel(me->worker, &plain));
        assert_status(plait_request_status(&plain), PLAIT_ERR_CANCELED);
        assert_status(plait_cancel(me->worker, &plain), PLAIT_ERR_BUSY);
        assert_ok(plait_cancel(me->worker, &with_callback->request));
        assert_int_equal(with_callback->callbacks, 0);
        plait_progress(me->worker);
        assert_int_equal(with_callback->callbacks, 1);
        assert_status(end_transfer(me, with_callback), PLAIT_ERR_CANCELED);
    }
    meet(me);
    if (me->index == SENDER)
        send_message(me, message);
    else
        end_receive(me, kept, message);
}

static void cancel_leaves_what_has_matched_or_ended(struct role *me)
{
    struct message message = {.tag = 1, .size = connect_roles(me).of[RENDEZVOUS]};
    struct transfer *transfer;
    if (me->index == SENDER) {
        transfer = start_send(me->endpoint, message);
    } else {
        await_message(me, message.tag);
        transfer = expect_message(me, message);
        assert_status(plait_cancel(me->worker, &transfer->request), PLAIT_ERR_BUSY);
    }
    assert_ok(finish(me, &transfer->request));
    assert_status(plait_cancel(me->worker, &transfer->request), PLAIT_ERR_BUSY);
    if (me->index == SENDER)
        assert_ok(end_transfer(me, transfer));
    else
        end_receive(me, transfer, message);
}

static struct message message_from(unsigned role)
{
    return (struct message){.tag = 7, .size = 100, .serial = role};
}

/* Role 1's message arrives at role 0, and then role 2's. */
static void send_in_turn(struct role *me)
{
    for (unsigned sender = 1; sender <= 2; sender++) {
        meet(me);
        if (me->index == sender) {
            send_message(me, message_from(sender));
            assert_ok(flush_endpoint(me, me->endpoint));
        }
    }
    meet(me);
}

static struct transfer *receive_from(struct role *me, plait_endpoint *source)
{
    return start_receive(me, source, 7, PLAIT_TAG_EXACT, 100);
}

static void a_posted_receive_waits_for_its_source(struct role *me)
{
    if (me->index != 0) {
        send_in_turn(me);
        return;
    }
    struct transfer *named = receive_from(me, open_endpoint(me, 2, NULL));
    struct transfer *any = receive_from(me, NULL);
    send_in_turn(me);
    end_receive_from(me, named, message_from(2), 2);
    end_receive_from(me, any, message_from(1), 1);
}

static void a_named_source_passes_over_older_messages(struct role *me)
{
    send_in_turn(me);
    if (me->index != 0)
        return;
    plait_endpoint *second = open_endpoint(me, 2, NULL);
    end_receive_from(me, receive_from(me, second), message_from(2), 2);
    assert_status(probe(me, second, 7), PLAIT_NONE);
    assert_ok(probe(me, me->endpoint, 7));
    end_receive_from(me, receive_from(me, NULL), message_from(1), 1);
}

static const struct scenario scenarios[] = {
    {SCENARIO(a_probe_describes_a_message_and_leaves_it)},
    {SCENARIO(a_probe_makes_no_progress), .unshared = true, .separate = true},
    {SCENARIO(a_claim_takes_a_message_out_of_matching)},
    {SCENARIO(a_claimed_message_can_be_cut_or_discarded)},
    {SCENARIO(a_canceled_receive_takes_no_message), .unshared = true},
    {SCENARIO(cancel_leaves_what_has_matched_or_ended)},
    {SCENARIO(a_posted_receive_waits_for_its_source), .roles = 3, .separate = true},
    {SCENARIO(a_named_source_passes_over_older_messages), .roles = 3, .separate = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
