/* Streams. */
#include "pair.h"

/* Returns how many bytes it got. */
static size_t receive(void *data, size_t count, size_t element, uint32_t flags)
{
    size_t length = 0;
    void *request =
        ucp_stream_recv_nb(far.ep, data, count, ucp_dt_make_contig(element), NULL, &length, flags);
    if (UCS_PTR_IS_PTR(request))
        AWAIT(ucp_stream_recv_request_test(request, &length) != UCS_INPROGRESS);
    assert_done(request);
    return length;
}

TEST(bytes_keep_their_order_across_sends_and_receives)
{
    static const size_t cuts[] = {0, 1, 50, 20000, LARGE};
    unsigned char *out = filled(LARGE, 1);
    unsigned char *in = filled(LARGE, 2);
    void *sends[COUNT(cuts) - 1];
    for (size_t i = 0; i < COUNT(sends); i++)
        sends[i] = ucp_stream_send_nbx(near.ep, out + cuts[i], cuts[i + 1] - cuts[i], &plain);
    size_t some = receive(in, 100, 1, 0);
    assert_in_range(some, 1, 100);
    assert_int_equal(receive(in + some, LARGE - some, 1, UCP_STREAM_RECV_FLAG_WAITALL),
                     LARGE - some);
    for (size_t i = 0; i < COUNT(sends); i++)
        assert_done(sends[i]);
    payload_check(in, LARGE, 1);
    free(in);
    free(out);
}

TEST(a_pending_receive_calls_back_with_its_length)
{
    struct note note;
    ucp_request_param_t param = noting(&note, RECEIVES_BYTES, 0);
    char in[16];
    size_t length;
    void *request = ucp_stream_recv_nbx(far.ep, in, sizeof in, &length, &param);
    assert_done(ucp_stream_send_nb(near.ep, "hello", 6, ucp_dt_make_contig(1), NULL, 0));
    assert_done(request);
    assert_true(note.calls == 1 && note.info.length == 6);
    assert_string_equal(in, "hello");
}

TEST(a_receive_gets_whole_elements)
{
    unsigned char *out = filled(24, 1);
    unsigned char in[64];
    assert_done(ucp_stream_send_nbx(near.ep, out, 13, &plain));
    assert_int_equal(receive(in, 8, 8, 0), 8);
    assert_done(ucp_stream_send_nbx(near.ep, out + 13, 11, &plain));
    for (size_t got = 8; got < 24;) {
        got += receive(in + got, 4, 8, 0);
        assert_int_equal(got % 8, 0);
    }
    payload_check(in, 24, 1);
    free(out);
}

TEST(a_poll_finds_data_that_is_taken_as_it_lies)
{
    static const size_t sizes[] = SIZES;
    ucp_stream_poll_ep_t ready[4];
    size_t length;
    assert_int_equal(ucp_stream_worker_poll(far.worker, ready, COUNT(ready), 0), 0);
    assert_null(ucp_stream_recv_data_nb(far.ep, &length));
    for (size_t i = 0; i < COUNT(sizes); i++) {
        unsigned char *out = filled(sizes[i], i);
        void *send = ucp_stream_send_nbx(near.ep, out, sizes[i], &plain);
        AWAIT(ucp_stream_worker_poll(far.worker, ready, COUNT(ready), 0) == 1);
        assert_true(ready[0].ep == far.ep && ((struct side *)ready[0].user_data)->ep == far.ep);
        void *data = ucp_stream_recv_data_nb(far.ep, &length);
        assert_true(UCS_PTR_IS_PTR(data) && length == sizes[i]);
        payload_check(data, length, i);
        ucp_stream_data_release(far.ep, data);
        assert_done(send);
        free(out);
    }
}

TEST(a_poll_for_one_endpoint_looks_past_streams_that_have_ended)
{
    enum { ENDED = 3 };
    ucp_stream_poll_ep_t ready;
    ucp_ep_h ending[ENDED];
    size_t count = 0;
    char byte = 'b';
    size_t length;
    for (unsigned i = 0; i < ENDED && near.worker != far.worker; i++) {
        ucp_ep_h from = open_ep(&near, &far, UCP_ERR_HANDLING_MODE_NONE);
        ucp_ep_h to = open_ep(&far, &near, UCP_ERR_HANDLING_MODE_NONE);
        assert_done(ucp_stream_send_nbx(from, &byte, 1, &plain));
        assert_done(ucp_stream_recv_nbx(to, &byte, 1, &length, &plain));
        ending[count++] = from;
    }
    while (count > 0)
        assert_done(ucp_ep_close_nbx(ending[--count], &plain));
    assert_done(ucp_stream_send_nbx(near.ep, &byte, 1, &plain));
    AWAIT(ucp_stream_worker_poll(far.worker, &ready, 1, 0) == 1);
    for (unsigned i = 0; i <= ENDED; i++) {
        assert_int_equal(ucp_stream_worker_poll(far.worker, &ready, 1, 0), 1);
        assert_ptr_equal(ready.ep, far.ep);
    }
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(bytes_keep_their_order_across_sends_and_receives),
        PAIRED(a_pending_receive_calls_back_with_its_length),
        PAIRED(a_receive_gets_whole_elements),
        PAIRED(a_poll_finds_data_that_is_taken_as_it_lies),
        PAIRED(a_poll_for_one_endpoint_looks_past_streams_that_have_ended),
    };
    choose_transport(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
