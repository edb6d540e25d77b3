/* Active messages: every protocol, keeping, fetching, dropping, replying, and late handlers. */
#include "support/support.h"

#include <plait_private.h>

enum { DATA = 0, REPLY = PLAIT_AM_ID_MAX, CASES = 3 * (PROTOCOLS + 2), KEPT_MAX = 64 };

/* Over self both roles share the worker, so each registers ids of its own. */
struct listener {
    struct role *me;
    size_t calls;
    const plait_am *kept[KEPT_MAX];
    struct transfer *transfers[KEPT_MAX];
    plait_endpoint *reply;
};

static void await_calls(struct listener *listener, size_t calls)
{
    while (listener->calls < calls)
        advance(listener->me);
    assert_int_equal(listener->calls, calls);
}

/* The serial number decides the bytes of the header and of the payload. */
static struct transfer *start_am(plait_endpoint *endpoint, unsigned id, size_t header_size,
                                 size_t size, uint64_t serial)
{
    struct transfer *transfer = transfer_new(header_size + size, 0);
    unsigned char *header = transfer->buffer.data;
    payload_fill(header, header_size, ~serial);
    payload_fill(header + header_size, size, serial);
    return transfer_started(transfer, plait_am_send(endpoint, id, header, header_size,
                                                    plait_bytes(header + header_size, size),
                                                    &transfer->request));
}

static size_t header_of_case(size_t index)
{
    static const size_t sizes[] = {0, 13, PLAIT_AM_HEADER_MAX};
    return sizes[index % 3];
}

static size_t size_of_case(const struct sizes *sizes, size_t index)
{
    size_t step = index / 3;
    return step < PROTOCOLS ? sizes->of[step] : (step - PROTOCOLS) * 7;
}

static void send_cases(struct role *me, const struct sizes *sizes)
{
    struct transfer *sends[CASES];
    for (size_t i = 0; i < CASES; i++)
        sends[i] = start_am(me->endpoint, DATA, header_of_case(i), size_of_case(sizes, i), i);
    for (size_t i = 0; i < CASES; i++)
        assert_ok(end_transfer(me, sends[i]));
}

static void check_am(const plait_am *am, uint64_t serial)
{
    assert_int_equal(am->header_size, header_of_case(serial));
    payload_check(am->header, am->header_size, ~serial);
    if (am->data)
        payload_check(am->data, am->size, serial);
}

static struct transfer *start_fetch(plait_worker *worker, const plait_am *am)
{
    struct transfer *transfer = transfer_new(am->size, 1);
    return transfer_started(transfer,
                            plait_am_receive(worker, am, transfer->buffer, &transfer->request));
}

static void end_fetch(struct role *me, struct transfer *transfer, size_t size, uint64_t serial)
{
    assert_ok(finish(me, &transfer->request));
    assert_int_equal(transfer->buffer.size, size);
    payload_check(transfer->buffer.data, size, serial);
    assert_ok(end_transfer(me, transfer));
}

static void fetch_in_handler(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct listener *listener = user_data;
    assert_int_equal(am->source, id_of(listener->me, SENDER));
    check_am(am, listener->calls);
    listener->transfers[listener->calls++] = start_fetch(worker, am);
    plait_request again = PLAIT_REQUEST_INIT;
    if (!am->data)
        assert_refused(plait_am_receive(worker, am, plait_bytes(NULL, 0), &again),
                       PLAIT_ERR_INVALID);
}

static void run_cases(struct role *me, bool handler_is_late)
{
    struct sizes sizes = connect_roles(me);
    struct listener listener = {.me = me};
    if (me->index == RECEIVER && !handler_is_late)
        assert_ok(plait_am_set_handler(me->worker, DATA, fetch_in_handler, &listener));
    meet(me);
    if (me->index == SENDER) {
        send_cases(me, &sizes);
        return;
    }
    if (handler_is_late) {
        await_counter(me, "protocols.rendezvous.received_messages", 3);
        assert_ok(plait_am_set_handler(me->worker, DATA, fetch_in_handler, &listener));
        assert_int_equal(listener.calls, 0);
    }
    await_calls(&listener, CASES);
    for (size_t i = 0; i < CASES; i++)
        end_fetch(me, listener.transfers[i], size_of_case(&sizes, i), i);
}

static void every_size_arrives_in_order(struct role *me)
{
    run_cases(me, false);
}

static void messages_wait_for_their_handler(struct role *me)
{
    run_cases(me, true);
}

static void keep(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct listener *listener = user_data;
    assert_ok(plait_am_keep(worker, am, &listener->kept[listener->calls++]));
}

static void kept_messages_are_fetched_or_dropped_later(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct listener listener = {.me = me};
    if (me->index == SENDER) {
        send_cases(me, &sizes);
        return;
    }
    assert_ok(plait_am_set_handler(me->worker, DATA, keep, &listener));
    await_calls(&listener, CASES);
    /* The last, a short one, is left for the worker's close. */
    for (size_t i = CASES - 1; i-- > 0;) {
        const plait_am *am = listener.kept[i];
        assert_int_equal(am->data == NULL, am->size > sizes.of[FRAGMENTS]);
        check_am(am, i);
        struct transfer *fetch = i % 3 ? start_fetch(me->worker, am) : NULL;
        plait_am_release(me->worker, am);
        if (fetch)
            end_fetch(me, fetch, size_of_case(&sizes, i), i);
    }
}

static void try_to_make_progress(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct listener *listener = user_data;
    check_am(am, listener->calls++);
    assert_int_equal(plait_progress(worker), 0);
    assert_refused(plait_wait(worker, NULL, 0), PLAIT_ERR_BUSY);
    assert_refused(plait_worker_arm(worker), PLAIT_ERR_BUSY);
    assert_refused(plait_worker_close(worker, 0), PLAIT_ERR_BUSY);
}

static void a_handler_drops_what_it_leaves_and_cannot_make_progress(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct listener listener = {.me = me};
    if (me->index == SENDER) {
        send_cases(me, &sizes);
        return;
    }
    assert_ok(plait_am_set_handler(me->worker, DATA, try_to_make_progress, &listener));
    await_calls(&listener, CASES);
}

static void reply(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct listener *listener = user_data;
    assert_ok(plait_am_reply_endpoint(worker, am, &listener->reply));
    listener->transfers[listener->calls % KEPT_MAX] =
        start_am(listener->reply, REPLY, header_of_case(0), am->size, 0);
    listener->calls++;
}

/* An endpoint that the worker owns survives being aborted, and cannot be a source. */
static void reply_carelessly(plait_worker *worker, const plait_am *am, void *user_data)
{
    reply(worker, am, user_data);
    plait_endpoint *endpoint = ((struct listener *)user_data)->reply;
    plait_endpoint_abort(endpoint);
    assert_refused(plait_tag_probe(worker, endpoint, 0, PLAIT_TAG_ANY, NULL), PLAIT_ERR_INVALID);
}

static void count_reply(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker;
    check_am(am, 0);
    ((struct listener *)user_data)->calls++;
}

/* The client closes each endpoint, so the link retires and is dialed again at any moment. */
static void a_server_without_an_endpoint_replies(struct role *me)
{
    enum { CALLS = 60 };
    struct sizes sizes = connect_roles(me);
    struct listener listener = {.me = me};
    bool serves = me->index == RECEIVER;
    assert_ok(plait_am_set_handler(me->worker, serves ? DATA : REPLY,
                                   serves ? reply_carelessly : count_reply, &listener));
    close_endpoint(me, me->endpoint);
    meet(me);
    for (size_t i = 0; i < CALLS && !serves; i++) {
        plait_endpoint *endpoint = open_endpoint(me, RECEIVER, NULL);
        assert_ok(end_transfer(me, start_am(endpoint, DATA, 0, sizes.of[i % PROTOCOLS] % MIB, i)));
        if (i % 3)
            await_calls(&listener, i + 1);
        close_endpoint(me, endpoint);
    }
    await_calls(&listener, CALLS);
    for (size_t i = 0; i < CALLS && serves; i++)
        assert_ok(end_transfer(me, listener.transfers[i]));
    meet(me);
    while (counter(me, "links.retired") == 0)
        advance(me);
}

static void a_reply_goes_by_the_partner_of_the_sending_endpoint(struct role *me)
{
    struct listener listener = {.me = me};
    plait_endpoint *endpoints[] = {open_endpoint(me, me->partner, NULL),
                                   open_endpoint(me, me->partner, NULL)};
    bool serves = me->index == RECEIVER;
    assert_ok(plait_am_set_handler(me->worker, serves ? DATA : REPLY, serves ? reply : count_reply,
                                   &listener));
    for (size_t i = 0; i < COUNT(endpoints); i++) {
        if (!serves)
            assert_ok(end_transfer(me, start_am(endpoints[i], DATA, 0, 8, 0)));
        await_calls(&listener, i + 1);
        if (serves) {
            assert_ptr_equal(listener.reply, endpoints[i]);
            assert_ok(end_transfer(me, listener.transfers[i]));
        }
        meet(me);
    }
}

static void a_kept_offer_fails_with_its_sender(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct listener listener = {.me = me};
    if (me->index == SENDER) {
        start_am(me->endpoint, DATA, 0, sizes.of[RENDEZVOUS], 0);
        meet(me);
        wait_to_be_killed(me);
    }
    assert_ok(plait_am_set_handler(me->worker, DATA, keep, &listener));
    await_calls(&listener, 1);
    meet(me);
    meet(me);
    kill_role(me, SENDER);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    assert_status(end_transfer(me, start_fetch(me->worker, listener.kept[0])), PLAIT_ERR_PEER_LOST);
    plait_endpoint *endpoint = NULL;
    assert_ok(plait_am_reply_endpoint(me->worker, listener.kept[0], &endpoint));
    assert_status(end_transfer(me, start_am(endpoint, REPLY, 0, 1, 0)), PLAIT_ERR_PEER_LOST);
    plait_am_release(me->worker, listener.kept[0]);
}

struct flagged {
    size_t size;
    unsigned flags;
    bool has_data;
};

static const struct flagged flagged_cases[] = {
    {3 * MIB, PLAIT_AM_EAGER, true},
    {3 * MIB, PLAIT_AM_WANTS_REPLY, false},
    {1, PLAIT_AM_RENDEZVOUS | PLAIT_AM_WANTS_REPLY, false},
    {0, PLAIT_AM_RENDEZVOUS, true},
    {1, PLAIT_AM_WANTS_REPLY, true},
};

static void check_flagged(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct listener *listener = user_data;
    const struct flagged *expected = &flagged_cases[listener->calls];
    assert_int_equal(am->size, expected->size);
    assert_int_equal(am->data != NULL, expected->has_data);
    assert_int_equal(am->flags, expected->flags & PLAIT_AM_WANTS_REPLY);
    listener->transfers[listener->calls++] = start_fetch(worker, am);
}

static void flags_choose_the_protocol_and_reach_the_handler(struct role *me)
{
    struct listener listener = {.me = me};
    if (me->index == RECEIVER)
        assert_ok(plait_am_set_handler(me->worker, DATA, check_flagged, &listener));
    for (size_t i = 0; i < COUNT(flagged_cases); i++) {
        size_t size = flagged_cases[i].size;
        if (me->index == SENDER) {
            struct transfer *send = transfer_new(size, 0);
            payload_fill(send->buffer.data, size, i);
            transfer_started(send, plait_am_send_flagged(me->endpoint, DATA, NULL, 0, send->buffer,
                                                         flagged_cases[i].flags, &send->request));
            assert_ok(end_transfer(me, send));
        } else {
            while (listener.calls <= i)
                advance(me);
            end_fetch(me, listener.transfers[i], size, i);
        }
    }
}

static void bad_ids_and_headers_are_refused(struct role *me)
{
    static const char header[PLAIT_AM_HEADER_MAX + 1];
    plait_request request = PLAIT_REQUEST_INIT;
    plait_buffer none = plait_bytes(NULL, 0);
    assert_refused(plait_am_set_handler(me->worker, REPLY + 1, keep, NULL), PLAIT_ERR_INVALID);
    assert_refused(plait_am_send(me->endpoint, REPLY + 1, NULL, 0, none, &request),
                   PLAIT_ERR_INVALID);
    assert_refused(plait_am_send(me->endpoint, 0, header, sizeof header, none, &request),
                   PLAIT_ERR_INVALID);
    assert_refused(plait_am_send(me->endpoint, 0, NULL, 1, none, &request), PLAIT_ERR_INVALID);
    unsigned both = PLAIT_AM_EAGER | PLAIT_AM_RENDEZVOUS;
    assert_refused(plait_am_send_flagged(me->endpoint, 0, NULL, 0, none, both, &request),
                   PLAIT_ERR_INVALID);
    assert_refused(plait_am_send_flagged(me->endpoint, 0, NULL, 0, none, 8, &request),
                   PLAIT_ERR_INVALID);
    assert_refused(plait_am_send(NULL, 0, NULL, 0, none, &request), PLAIT_ERR_INVALID);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SCENARIO(every_size_arrives_in_order)},
        {SCENARIO(every_size_arrives_in_order), .settings = {"FRAGMENT_SIZE=256"}},
        {SCENARIO(messages_wait_for_their_handler)},
        {SCENARIO(kept_messages_are_fetched_or_dropped_later)},
        {SCENARIO(a_handler_drops_what_it_leaves_and_cannot_make_progress)},
        {SCENARIO(a_server_without_an_endpoint_replies), .separate = true},
        {SCENARIO(a_reply_goes_by_the_partner_of_the_sending_endpoint), .separate = true},
        {SCENARIO(a_kept_offer_fails_with_its_sender), .separate = true},
        {SCENARIO(flags_choose_the_protocol_and_reach_the_handler)},
        {SCENARIO(bad_ids_and_headers_are_refused)},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
