/* Active messages. A handler's first messages reach it by another way than its later ones, so most
 * tests send several hundred. */
#include "footprint/usage.h"
#include "pair.h"

#include <time.h>

enum { ASK = 3, ANSWER = 65535, MANY = 300, HEADER = 200 };

static const size_t sizes[] = SIZES;

/* What the handlers have seen, and what they are to do. */
static struct inbox {
    size_t calls, answers;
    ucp_am_recv_param_t param;
    void *data;
    size_t size;
    ucs_status_t verdict;
    size_t alignment;
} inbox;

static void set_handler(struct side *side, unsigned id, ucp_am_recv_callback_t handler,
                        uint32_t flags)
{
    inbox = (struct inbox){.alignment = 1};
    set_am_handler(side, id, handler, &inbox, flags);
}

/* Both the header and the payload of a message depend on how many came before it. */
static ucs_status_t take(void *argument, const void *header, size_t header_size, void *data,
                         size_t size, const ucp_am_recv_param_t *param)
{
    assert_ptr_equal(argument, &inbox);
    assert_int_equal(header_size, inbox.calls % HEADER);
    payload_check(header, header_size, ~inbox.calls);
    if (!(param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV))
        payload_check(data, size, inbox.calls);
    assert_int_equal((uintptr_t)data % inbox.alignment, 0);
    inbox.calls++;
    inbox.param = *param;
    inbox.data = data;
    inbox.size = size;
    return inbox.verdict;
}

/* Returns once the handler has run. The header is overwritten as soon as the call has returned. */
static void *send_next(unsigned char *payload, size_t size, uint32_t flags)
{
    size_t serial = inbox.calls;
    ucp_request_param_t param = flagged(flags | LATER_AM_COPY_HEADER);
    unsigned char header[HEADER];
    payload_fill(header, serial % HEADER, ~serial);
    payload_fill(payload, size, serial);
    void *send = ucp_am_send_nbx(near.ep, ASK, header, serial % HEADER, payload, size, &param);
    payload_fill(header, HEADER, 0);
    AWAIT(inbox.calls > serial);
    assert_int_equal(inbox.size, size);
    return send;
}

static void send_many(uint32_t flags, uint64_t expected)
{
    unsigned char payload[2000];
    for (size_t i = 0; i < MANY; i++) {
        assert_done(send_next(payload, i * 6, flags));
        assert_int_equal(inbox.param.recv_attr, expected);
        if (flags & UCP_AM_SEND_FLAG_REPLY)
            assert_ptr_equal(inbox.param.reply_ep, far.ep);
    }
}

TEST(messages_arrive_with_their_copied_headers)
{
    set_handler(&far, ASK, take, 0);
    send_many(0, 0);
    send_many(UCP_AM_SEND_FLAG_REPLY, UCP_AM_RECV_ATTR_FIELD_REPLY_EP);
}

TEST(data_is_aligned_as_the_worker_asks)
{
    reopen_pair(&(ucp_worker_params_t){.field_mask = UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT,
                                       .am_alignment = 256});
    set_handler(&far, ASK, take, 0);
    inbox.alignment = 256;
    send_many(0, 0);
}

TEST(persistent_data_outlives_its_handler)
{
    set_handler(&far, ASK, take, UCP_AM_FLAG_PERSISTENT_DATA);
    inbox.verdict = UCS_INPROGRESS;
    unsigned char *payload = filled(LARGE, 0);
    void *kept[COUNT(sizes)];
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_done(send_next(payload, sizes[i], UCP_AM_SEND_FLAG_EAGER));
        assert_int_equal(inbox.param.recv_attr, UCP_AM_RECV_ATTR_FLAG_DATA);
        kept[i] = inbox.data;
    }
    for (size_t i = 0; i < COUNT(sizes); i++)
        payload_check(kept[i], sizes[i], i);
    ucp_am_data_release(far.worker, kept[0]);

    size_t length = 0;
    ucp_dt_iov_t iov[] = {{payload, 10}, {payload + 10, sizes[1]}};
    ucp_request_param_t param = typed(ucp_dt_make_iov());
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_RECV_INFO;
    param.recv_info.length = &length;
    assert_null(ucp_am_recv_data_nbx(far.worker, kept[1], iov, COUNT(iov), &param));
    assert_int_equal(length, sizes[1]);
    payload_check(payload, length, 1);

    struct note note;
    param = noting(&note, RECEIVES_BYTES, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
    void *receive = ucp_am_recv_data_nbx(far.worker, kept[2], payload, LARGE, &param);
    assert_int_equal(note.calls, 0);
    assert_done(receive);
    assert_true(note.calls == 1 && note.info.length == sizes[2]);
    free(payload);
}

TEST(a_rendezvous_is_held_and_fetched_or_dropped)
{
    set_handler(&far, ASK, take, 0);
    unsigned char *out = filled(LARGE, 0);
    unsigned char *in = filled(LARGE, 99);
    inbox.verdict = UCS_INPROGRESS;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct note note;
        ucp_request_param_t param = noting(&note, RECEIVES_BYTES, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
        void *send = send_next(out, sizes[i], sizes[i] < LARGE ? UCP_AM_SEND_FLAG_RNDV : 0);
        assert_int_equal(inbox.param.recv_attr, UCP_AM_RECV_ATTR_FLAG_RNDV);
        assert_done(ucp_am_recv_data_nbx(far.worker, inbox.data, in, LARGE, &param));
        assert_done(send);
        assert_true(note.calls == 1 && note.info.length == sizes[i]);
        payload_check(in, sizes[i], i);
    }
    void *send = send_next(out, LARGE, 0);
    ucp_am_data_release(far.worker, inbox.data);
    assert_done(send);
    inbox.verdict = UCS_OK;
    assert_done(send_next(out, LARGE, 0));
    free(in);
    free(out);
}

static ucs_status_t count_answer(void *argument, void *data, size_t size, ucp_ep_h reply,
                                 unsigned flags)
{
    (void)argument;
    assert_true(!reply && flags & UCP_CB_PARAM_FLAG_DATA);
    payload_check(data, size, 7);
    inbox.answers++;
    inbox.size = size;
    return UCS_OK;
}

TEST(a_legacy_handler_gets_every_size_whole)
{
    inbox = (struct inbox){0};
    unsigned char *out = filled(LARGE, 7);
    assert_ucs(ucp_worker_set_am_handler(far.worker, ANSWER, count_answer, NULL, 0), UCS_OK);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_done(ucp_am_send_nb(near.ep, ANSWER, out, sizes[i], ucp_dt_make_contig(1), NULL, 0));
        AWAIT(inbox.answers > i);
        assert_int_equal(inbox.size, sizes[i]);
    }
    free(out);
}

/* It waits for its own answer to have been handled. */
static ucs_status_t answer_and_wait(void *argument, const void *header, size_t header_size,
                                    void *data, size_t size, const ucp_am_recv_param_t *param)
{
    assert_done(ucp_am_send_nb(param->reply_ep, ANSWER, NULL, 0, ucp_dt_make_contig(1), NULL, 0));
    AWAIT(inbox.answers > inbox.calls);
    if (inbox.calls % 100 == 99)
        assert_ucs(ucp_ep_flush(param->reply_ep), UCS_OK);
    return take(argument, header, header_size, data, size, param);
}

TEST(a_handler_makes_progress_and_blocks)
{
    set_handler(&far, ASK, answer_and_wait, 0);
    assert_ucs(ucp_worker_set_am_handler(near.worker, ANSWER, count_answer, NULL, 0), UCS_OK);
    send_many(UCP_AM_SEND_FLAG_REPLY, UCP_AM_RECV_ATTR_FIELD_REPLY_EP);
}

/* Leaves the far side with no endpoint but the one that a handler has been given. */
static ucp_ep_h unclaimed_reply(void)
{
    if (far.worker == near.worker)
        skip();
    ucp_ep_destroy(far.ep);
    set_handler(&far, ASK, take, 0);
    unsigned char none;
    assert_done(send_next(&none, 0, UCP_AM_SEND_FLAG_REPLY));
    return inbox.param.reply_ep;
}

TEST(a_reply_endpoint_lasts_and_becomes_the_programs)
{
    far.ep = unclaimed_reply();
    assert_ucs(ucp_worker_set_am_handler(near.worker, ANSWER, count_answer, NULL, 0), UCS_OK);
    send_many(UCP_AM_SEND_FLAG_REPLY, UCP_AM_RECV_ATTR_FIELD_REPLY_EP);
    assert_done(ucp_am_send_nb(far.ep, ANSWER, NULL, 0, ucp_dt_make_contig(1), NULL, 0));
    AWAIT(inbox.answers == 1);
    assert_ptr_equal(open_ep(&far, &near, UCP_ERR_HANDLING_MODE_NONE), far.ep);
}

TEST(ids_and_headers_have_limits)
{
    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER};
    assert_ucs(ucp_worker_query(near.worker, &attr), UCS_OK);
    char *header = allocate(1, attr.max_am_header + 1);
    assert_done(ucp_am_send_nbx(near.ep, 0, header, attr.max_am_header, NULL, 0, &plain));
    assert_ucs(
        complete(ucp_am_send_nbx(near.ep, 0, header, attr.max_am_header + 1, NULL, 0, &plain)),
        UCS_ERR_INVALID_PARAM);
    assert_ucs(complete(ucp_am_send_nbx(near.ep, ANSWER + 1, NULL, 0, NULL, 0, &plain)),
               UCS_ERR_INVALID_PARAM);
    free(header);
}

static ucs_status_t take_and_leave(void *argument, const void *header, size_t header_size,
                                   void *data, size_t size, const ucp_am_recv_param_t *param)
{
    assert_ucs(ucp_worker_set_am_handler(far.worker, ASK, NULL, NULL, 0), UCS_OK);
    return take(argument, header, header_size, data, size, param);
}

TEST(messages_are_held_while_their_handler_is_away)
{
    enum { BURST = 5 };
    unsigned char headers[BURST][HEADER];
    set_handler(&far, ASK, NULL, 0);
    for (size_t i = 0; i < BURST; i++) {
        payload_fill(headers[i], i, ~i);
        assert_done(ucp_am_send_nbx(near.ep, ASK, headers[i], i, NULL, 0, &plain));
    }
    connect_pair();
    /* The last is left for the worker to free. */
    for (size_t i = 0; i < BURST - 1; i++) {
        set_handler(&far, ASK, take_and_leave, 0);
        inbox.calls = i;
        AWAIT(inbox.calls > i);
        assert_int_equal(inbox.calls, i + 1);
    }
}

TEST(a_poll_names_a_reply_endpoint_only_once_it_is_the_programs)
{
    ucp_stream_poll_ep_t ready;
    ucp_ep_h reply = unclaimed_reply();
    assert_done(ucp_stream_send_nbx(near.ep, "x", 1, &plain));
    connect_pair();
    assert_int_equal(ucp_stream_worker_poll(far.worker, &ready, 1, 0), 0);
    far.ep = open_ep(&far, &near, UCP_ERR_HANDLING_MODE_NONE);
    AWAIT(ucp_stream_worker_poll(far.worker, &ready, 1, 0) == 1);
    assert_ptr_equal(ready.ep, reply);
}

TEST(a_reply_endpoint_outlives_its_peer_until_it_is_closed)
{
    ucp_ep_h reply = unclaimed_reply();
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLER | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {note_failure, &far},
    };
    assert_null(ucp_ep_modify_nb(reply, &params));
    close_side(&near);
    AWAIT(far.failures == 1);
    assert_ucs(complete(ucp_tag_send_nbx(reply, NULL, 0, 1, &plain)), UCS_ERR_CONNECTION_RESET);
    assert_done(ucp_ep_close_nb(reply, UCP_EP_CLOSE_MODE_FORCE));
}

static _Atomic time_t seconds;

/* The drop-in's clock. */
time_t time(time_t *timer)
{
    return timer ? *timer = seconds : seconds;
}

static ucs_status_t reply_on(ucp_ep_h reply)
{
    return complete(ucp_am_send_nbx(reply, ANSWER, NULL, 0, NULL, 0, &plain));
}

/* The near worker asks and goes, and another takes its place. */
static ucp_ep_h ask_and_depart(void)
{
    unsigned char none;
    assert_done(send_next(&none, 0, UCP_AM_SEND_FLAG_REPLY));
    ucp_ep_h reply = inbox.param.reply_ep;
    ucp_worker_destroy(near.worker);
    assert_ucs(ucp_worker_create(near.context, &(ucp_worker_params_t){0}, &near.worker), UCS_OK);
    near.ep = open_ep(&near, &far, UCP_ERR_HANDLING_MODE_NONE);
    AWAIT(reply_on(reply) != UCS_OK);
    return reply;
}

TEST(reply_endpoints_of_departed_peers_go_after_a_while)
{
    ucp_ep_h watched = unclaimed_reply();
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLER,
                              .err_handler = {note_failure, &far}};
    assert_null(ucp_ep_modify_nb(watched, &params));
    assert_ptr_equal(ask_and_depart(), watched);
    ucp_ep_h first = ask_and_depart();
    for (size_t i = 0; i < 350; i++)
        ask_and_depart();
    assert_ucs(reply_on(first), UCS_ERR_CONNECTION_RESET);

    size_t heap = usage_heap();
    seconds += 61;
    for (size_t i = 0; i < 50; i++)
        ask_and_depart();
    assert_true(usage_heap() < heap);
    assert_ucs(reply_on(watched), UCS_ERR_CONNECTION_RESET);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(messages_arrive_with_their_copied_headers),
        PAIRED(data_is_aligned_as_the_worker_asks),
        PAIRED(persistent_data_outlives_its_handler),
        PAIRED(a_rendezvous_is_held_and_fetched_or_dropped),
        PAIRED(a_legacy_handler_gets_every_size_whole),
        PAIRED(a_handler_makes_progress_and_blocks),
        PAIRED(a_reply_endpoint_lasts_and_becomes_the_programs),
        PAIRED(ids_and_headers_have_limits),
        PAIRED(messages_are_held_while_their_handler_is_away),
        PAIRED(a_poll_names_a_reply_endpoint_only_once_it_is_the_programs),
        PAIRED(a_reply_endpoint_outlives_its_peer_until_it_is_closed),
        PAIRED(reply_endpoints_of_departed_peers_go_after_a_while),
    };
    choose_transport(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
