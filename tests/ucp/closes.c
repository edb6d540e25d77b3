/* Closing endpoints, destroying workers, and what a peer sees of both. */
#include "pair.h"

#include <time.h>

enum { BURST = 50, DESTROY_SECONDS = 5 };

static ucs_status_t close_near(uint32_t flags)
{
    ucp_request_param_t param = flagged(flags);
    void *request = ucp_ep_close_nbx(near.ep, &param);
    near.ep = NULL;
    while (UCS_PTR_IS_PTR(request) && !ucp_request_is_completed(request))
        ucp_worker_progress(near.worker);
    return complete(request);
}

TEST(a_close_needs_no_progress_of_the_peer_and_loses_nothing)
{
    connect_pair();
    static uint64_t words[BURST];
    for (uint64_t i = 0; i < BURST; i++) {
        words[i] = i;
        void *send = ucp_tag_send_nbx(near.ep, &words[i], sizeof *words, 1, &plain);
        if (UCS_PTR_IS_PTR(send))
            ucp_request_free(send);
    }
    assert_ucs(close_near(0), UCS_OK);
    close_side(&near);
    for (uint64_t i = 0; i < BURST; i++) {
        uint64_t word = BURST;
        assert_done(ucp_tag_recv_nbx(far.worker, &word, sizeof word, 1, EVERY_BIT, &plain));
        assert_int_equal(word, i);
    }
}

TEST(only_an_error_mode_hears_of_a_peer_that_has_closed)
{
    struct side watcher = {.worker = near.worker};
    ucp_ep_h watching = open_ep(&watcher, &far, (ucp_err_handling_mode_t)LATER_ERROR_MODE_FAILOVER);
    connect_pair();
    close_side(&far);
    AWAIT(watcher.failures == 1);
    assert_ucs(watcher.failure, UCS_ERR_CONNECTION_RESET);
    assert_int_equal(near.failures, 0);
    assert_ucs(complete(ucp_tag_send_nbx(watching, NULL, 0, 1, &plain)), UCS_ERR_CONNECTION_RESET);
    assert_done(ucp_ep_close_nb(watching, UCP_EP_CLOSE_MODE_FORCE));
    assert_done(ucp_worker_flush_nbx(near.worker, &plain));
    assert_ucs(close_near(0), UCS_OK);
}

TEST(a_peer_that_cannot_be_reached_is_an_error_in_every_mode)
{
    close_side(&far);
    assert_ucs(complete(ucp_tag_send_nbx(near.ep, NULL, 0, 1, &plain)), UCS_ERR_UNREACHABLE);
    AWAIT(near.failures == 1);
    assert_ucs(near.failure, UCS_ERR_UNREACHABLE);
}

static ucs_status_t close_on_message(void *argument, void *data, size_t size, ucp_ep_h reply,
                                     unsigned flags)
{
    (void)data;
    (void)size;
    (void)flags;
    assert_ptr_equal(reply, far.ep);
    assert_int_equal(far.failures, 0);
    *(void **)argument = ucp_ep_close_nb(far.ep, UCP_EP_CLOSE_MODE_FORCE);
    far.ep = NULL;
    return UCS_OK;
}

TEST(a_peers_last_message_comes_before_the_news_of_its_end)
{
    void *closing = NULL;
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER};
    assert_null(ucp_ep_modify_nb(far.ep, &params));
    assert_ucs(ucp_worker_set_am_handler(far.worker, 1, close_on_message, &closing, 0), UCS_OK);
    connect_pair();
    void *send =
        ucp_am_send_nb(near.ep, 1, NULL, 0, ucp_dt_make_contig(1), NULL, UCP_AM_SEND_FLAG_REPLY);
    assert_ucs(close_near(0), UCS_OK);
    assert_done(send);
    close_side(&near);
    AWAIT(!far.ep);
    assert_done(closing);
    assert_int_equal(far.failures, 0);
}

TEST(a_forced_close_ends_after_what_it_cancels)
{
    connect_pair();
    struct note notes[2];
    ucp_request_param_t sending = noting(&notes[0], SENDS, 0);
    ucp_request_param_t receiving = noting(&notes[1], RECEIVES_BYTES, 0);
    char in;
    size_t length;
    ucp_request_release(ucp_tag_send_sync_nbx(near.ep, "x", 1, 1, &sending));
    ucp_request_release(ucp_stream_recv_nbx(near.ep, &in, 1, &length, &receiving));
    assert_ucs(close_near(UCP_EP_CLOSE_FLAG_FORCE), UCS_OK);
    for (size_t i = 0; i < COUNT(notes); i++)
        assert_true(notes[i].calls == 1 && notes[i].status == UCS_ERR_CANCELED);
}

/* The receive's request and buffer stand for memory that the program has freed. */
static void destroy_with_pending_work(bool with_send)
{
    connect_pair();
    struct note notes[2];
    _Alignas(16) char request[256];
    char before[sizeof request];
    char in = 0;
    ucp_request_param_t param = noting(&notes[0], RECEIVES_TAG, UCP_OP_ATTR_FIELD_REQUEST);
    param.request = request + sizeof request;
    ucp_tag_recv_nbx(far.worker, &in, 1, 1, EVERY_BIT, &param);
    param = noting(&notes[1], SENDS, 0);
    if (with_send) {
        unsigned char *out = filled(LARGE, 1);
        assert_true(UCS_PTR_IS_PTR(ucp_tag_send_nbx(far.ep, out, LARGE, 2, &param)));
        free(out);
    }
    void *send = ucp_tag_send_nbx(near.ep, "x", 1, 1, &plain);
    assert_ucs(close_near(0), UCS_OK);
    assert_done(send);
    memcpy(before, memset(request, 0xdb, sizeof request), sizeof request);
    close_side(&far);
    assert_memory_equal(request, before, sizeof request);
    assert_true(notes[0].calls == 0 && notes[1].calls == 0);
    /* A progress thread may have received the message before the destroy. */
    assert_true(in == 0 || progress_threads);
}

TEST(destroying_a_worker_leaves_a_posted_receive_alone)
{
    destroy_with_pending_work(false);
}

TEST(destroying_a_worker_does_not_wait_for_an_unmatched_send)
{
    destroy_with_pending_work(true);
}

/* Returns a receive that has ended, and whose callback has yet to run. */
static void *receive_and_close(struct note *note)
{
    static char in;
    size_t length;
    ucp_ep_h ep = open_ep(&near, &far, UCP_ERR_HANDLING_MODE_NONE);
    ucp_request_param_t param = noting(note, RECEIVES_BYTES, 0);
    void *receive = ucp_stream_recv_nbx(ep, &in, 1, &length, &param);
    void *closing = ucp_ep_close_nbx(ep, &plain);
    if (UCS_PTR_IS_PTR(closing))
        ucp_request_free(closing);
    return receive;
}

TEST(a_cancel_ends_a_receive_whose_callback_is_due)
{
    struct note note;
    void *receive = receive_and_close(&note);
    ucp_request_cancel(near.worker, receive);
    /* On a shared worker the callback keeps its place in the next progress. */
    assert_int_equal(note.calls, always_multi || progress_threads ? 0 : 1);
    progress();
    assert_ucs(complete(receive), UCS_ERR_CANCELED);
    assert_int_equal(note.calls, 1);
}

TEST(a_receive_that_has_ended_does_not_keep_a_destroy_from_waiting)
{
    struct note note;
    struct timespec before;
    struct timespec after;
    ucp_request_param_t forced = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    receive_and_close(&note);
    assert_null(ucp_tag_send_nbx(near.ep, "x", 1, 1, &forced));
    serve_far();
    clock_gettime(CLOCK_MONOTONIC, &before);
    close_side(&near);
    clock_gettime(CLOCK_MONOTONIC, &after);
    stop_serving();
    assert_int_equal(note.calls, 0);
    /* The message may be lost only if the wait for it has run out. */
    if (after.tv_sec - before.tv_sec < DESTROY_SECONDS)
        await_tag(1);
}

TEST(user_data_replaces_an_error_handlers_argument)
{
    struct side unused = {0};
    struct side told = {0};
    ucp_ep_params_t params = {.field_mask =
                                  UCP_EP_PARAM_FIELD_ERR_HANDLER | UCP_EP_PARAM_FIELD_USER_DATA,
                              .err_handler = {note_failure, &unused},
                              .user_data = &told};
    assert_null(ucp_ep_modify_nb(near.ep, &params));
    close_side(&far);
    assert_ucs(complete(ucp_tag_send_nbx(near.ep, NULL, 0, 1, &plain)), UCS_ERR_UNREACHABLE);
    AWAIT(unused.failures + told.failures == 1);
    assert_int_equal(told.failures, 1);
}

/* A handler starts a send that ends at once, and then a close. A receive's callback is due
 * meanwhile, so Plait leaves the close pending, and ends it in the same progress. */
static struct note sent;
static unsigned closes;

static void closed(void *request, ucs_status_t status, void *user_data)
{
    (void)user_data;
    assert_ucs(status, UCS_OK);
    assert_int_equal(sent.calls, 1);
    closes++;
    ucp_request_free(request);
}

static ucs_status_t send_and_close(void *argument, const void *header, size_t header_size,
                                   void *data, size_t size, const ucp_am_recv_param_t *am)
{
    (void)header, (void)header_size, (void)data, (void)size, (void)am;
    ucp_request_param_t send = noting(&sent, SENDS, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
    ucp_request_param_t closing = {.op_attr_mask =
                                       UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                   .cb.send = closed};
    ucp_ep_h ep = open_ep(&far, &near, UCP_ERR_HANDLING_MODE_NONE);
    sent.calls = 0;
    *(void **)argument = ucp_tag_send_nbx(ep, NULL, 0, 2, &send);
    assert_true(UCS_PTR_IS_PTR(ucp_ep_close_nbx(ep, &closing)));
    return UCS_OK;
}

TEST(a_close_from_a_handler_calls_back_after_an_earlier_send)
{
    enum { ROUNDS = 100 }; /* enough for the handler to come to run in place */
    void *send = NULL;
    connect_pair();
    set_am_handler(&far, 1, send_and_close, &send, 0);
    closes = 0;
    /* With no receive left, the lane's reader would stop before the active message. */
    void *standing = ucp_tag_recv_nbx(far.worker, NULL, 0, 3, EVERY_BIT, &plain);
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct note received = {0};
        ucp_request_param_t param = noting(&received, RECEIVES_TAG, 0);
        void *receive = ucp_tag_recv_nbx(far.worker, NULL, 0, 1, EVERY_BIT, &param);
        void *first = ucp_tag_send_nbx(near.ep, NULL, 0, 1, &plain);
        void *second = ucp_am_send_nbx(near.ep, 1, NULL, 0, NULL, 0, &plain);
        AWAIT(closes > round);
        assert_done(first);
        assert_done(second);
        assert_done(receive);
        assert_done(send);
    }
    ucp_request_cancel(far.worker, standing);
    assert_ucs(complete(standing), UCS_ERR_CANCELED);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(a_close_needs_no_progress_of_the_peer_and_loses_nothing),
        PAIRED(only_an_error_mode_hears_of_a_peer_that_has_closed),
        PAIRED(a_peer_that_cannot_be_reached_is_an_error_in_every_mode),
        PAIRED(a_peers_last_message_comes_before_the_news_of_its_end),
        PAIRED(a_forced_close_ends_after_what_it_cancels),
        PAIRED(destroying_a_worker_leaves_a_posted_receive_alone),
        PAIRED(destroying_a_worker_does_not_wait_for_an_unmatched_send),
        PAIRED(a_cancel_ends_a_receive_whose_callback_is_due),
        PAIRED(a_receive_that_has_ended_does_not_keep_a_destroy_from_waiting),
        PAIRED(a_close_from_a_handler_calls_back_after_an_earlier_send),
        PAIRED(user_data_replaces_an_error_handlers_argument),
    };
    choose_transport(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
