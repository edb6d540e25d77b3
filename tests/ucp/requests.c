/* Requests and their callbacks, by way of tagged messages. */
#include "pair.h"

static const size_t sizes[] = SIZES;

TEST(every_size_arrives_with_its_tag_and_length)
{
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct note note;
        ucp_request_param_t param = noting(&note, RECEIVES_TAG, 0);
        unsigned char *out = filled(sizes[i], i);
        unsigned char *in = filled(sizes[i] + 5, 99);
        void *receive = ucp_tag_recv_nbx(far.worker, in, sizes[i] + 5, 0x100, 0xf00, &param);
        assert_int_equal(((struct area *)receive)->initialised, 1);
        assert_done(ucp_tag_send_nbx(near.ep, out, sizes[i], 0x120 + i, &plain));
        assert_done(receive);
        assert_true(note.calls == 1 && note.request == receive);
        assert_true(note.info.sender_tag == 0x120 + i && note.info.length == sizes[i]);
        payload_check(in, sizes[i], i);
        free(in);
        free(out);
    }
    assert_in_range(live_areas, 1, 2);
}

TEST(a_send_never_calls_back_inside_its_call)
{
    connect_pair();
    struct note note;
    struct note flushed;
    ucp_request_param_t param = noting(&note, SENDS, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
    void *send = ucp_tag_send_nbx(near.ep, "x", 1, 1, &param);
    assert_true(UCS_PTR_IS_PTR(send));
    assert_int_equal(note.calls, 0);
    param = noting(&flushed, SENDS, 0);
    assert_done(ucp_ep_flush_nbx(near.ep, &param));
    assert_true(note.calls == 1 && flushed.calls == 1);
    assert_done(send);
}

TEST(a_receive_that_matches_at_once_answers_in_the_way_asked)
{
    for (ucp_tag_t tag = 1; tag <= 2; tag++)
        assert_done(ucp_tag_send_nbx(near.ep, "abc", 3, tag, &plain));
    await_tag(2);
    char in[8];
    struct note note;
    ucp_request_param_t param = noting(&note, RECEIVES_TAG, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
    void *receive = ucp_tag_recv_nbx(far.worker, in, sizeof in, 1, EVERY_BIT, &param);
    assert_true(UCS_PTR_IS_PTR(receive) && note.calls == 1 && note.info.length == 3);
    assert_done(receive);

    ucp_tag_recv_info_t info;
    param = noting(&note, RECEIVES_TAG, UCP_OP_ATTR_FIELD_RECV_INFO);
    param.recv_info.tag_info = &info;
    assert_null(ucp_tag_recv_nbx(far.worker, in, sizeof in, 0, 0, &param));
    assert_true(note.calls == 0 && info.sender_tag == 2 && info.length == 3);
}

TEST(a_wildcard_receive_calls_back_after_its_call)
{
    assert_done(ucp_tag_send_nbx(near.ep, NULL, 0, 1, &plain));
    await_tag(1);
    struct note note;
    ucp_request_param_t param = noting(&note, RECEIVES_TAG, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
    void *receive = ucp_tag_recv_nbx(far.worker, NULL, 0, 0, 0, &param);
    ucp_request_cancel(far.worker, receive);
    assert_int_equal(note.calls, 0);
    assert_ucs(ucp_worker_arm(far.worker), UCS_ERR_BUSY);
    assert_done(receive);
    assert_true(note.calls == 1 && note.info.sender_tag == 1);
}

/* Uninitialised, and no longer than it has to be. */
static char *own_request(char **block)
{
    ucp_context_attr_t attr = {.field_mask = UCP_ATTR_FIELD_REQUEST_SIZE};
    assert_ucs(ucp_context_query(near.context, &attr), UCS_OK);
    *block = memset(allocate(1, attr.request_size), 0xdb, attr.request_size);
    return *block + attr.request_size;
}

TEST(a_request_in_the_programs_memory_holds_the_result)
{
    char *blocks[2];
    char *send = own_request(&blocks[0]);
    char *receive = own_request(&blocks[1]);
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST, .request = receive};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        unsigned char *out = filled(sizes[i], i);
        unsigned char *in = filled(sizes[i], 99);
        assert_true(ucp_tag_send_nbr(near.ep, out, sizes[i], ucp_dt_make_contig(1), i, send) >= 0);
        await_tag(i);
        if (i % 2)
            ucp_tag_recv_nbr(far.worker, in, sizes[i], ucp_dt_make_contig(1), 0, 0, receive);
        else
            ucp_tag_recv_nbx(far.worker, in, sizes[i], 0, 0, &param);
        ucp_tag_recv_info_t info;
        AWAIT(ucp_request_test(receive, &info) == UCS_OK);
        AWAIT(ucp_request_check_status(send) == UCS_OK);
        assert_true(info.sender_tag == i && info.length == sizes[i]);
        payload_check(in, sizes[i], i);
        free(in);
        free(out);
    }
    free(blocks[0]);
    free(blocks[1]);
}

TEST(release_keeps_the_callback_and_free_drops_it)
{
    struct note kept;
    struct note dropped;
    ucp_request_param_t param = noting(&dropped, RECEIVES_TAG, 0);
    char in = 0;
    ucp_request_free(ucp_tag_recv_nbx(far.worker, &in, 1, 1, EVERY_BIT, &param));
    param = noting(&kept, RECEIVES_TAG, 0);
    ucp_request_release(ucp_tag_recv_nbx(far.worker, NULL, 0, 1, EVERY_BIT, &param));
    assert_done(ucp_tag_send_nbx(near.ep, "x", 1, 1, &plain));
    assert_done(ucp_tag_send_nbx(near.ep, NULL, 0, 1, &plain));
    AWAIT(kept.calls == 1);
    assert_true(dropped.calls == 0 && in == 'x');
}

static unsigned rounds_left;

static void receive_again(void *request, ucs_status_t status, ucp_tag_recv_info_t *info)
{
    assert_true(status == UCS_OK && info->sender_tag == 7);
    ucp_request_free(request);
    if (--rounds_left == 0)
        return;
    void *next =
        ucp_tag_recv_nb(far.worker, NULL, 0, ucp_dt_make_contig(1), 7, EVERY_BIT, receive_again);
    assert_true(UCS_PTR_IS_PTR(next) && next != request);
    ucp_worker_progress(far.worker);
}

TEST(a_callback_frees_its_request_starts_another_and_makes_progress)
{
    rounds_left = 100;
    ucp_tag_recv_nb(far.worker, NULL, 0, ucp_dt_make_contig(1), 7, EVERY_BIT, receive_again);
    for (unsigned i = 0; i < 100; i++)
        assert_done(ucp_tag_send_nb(near.ep, NULL, 0, ucp_dt_make_contig(1), 7, NULL));
    AWAIT(rounds_left == 0);
}

TEST(a_canceled_receive_calls_back_inside_the_call)
{
    struct note note;
    ucp_request_param_t param = noting(&note, RECEIVES_TAG, 0);
    void *receive = ucp_tag_recv_nbx(far.worker, NULL, 0, 1, EVERY_BIT, &param);
    ucp_request_cancel(far.worker, receive);
    assert_true(note.calls == 1 && note.status == UCS_ERR_CANCELED);
    ucp_request_cancel(far.worker, receive);

    char text[256];
    ucp_request_attr_t attr = {.field_mask = UCP_REQUEST_ATTR_FIELD_STATUS |
                                             UCP_REQUEST_ATTR_FIELD_INFO_STRING |
                                             UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE,
                               .debug_string = text,
                               .debug_string_size = sizeof text};
    assert_ucs(ucp_request_query(receive, &attr), UCS_OK);
    assert_ucs(attr.status, UCS_ERR_CANCELED);
    assert_contains(text, "canceled");
    assert_ucs(complete(receive), UCS_ERR_CANCELED);
    assert_int_equal(note.calls, 1);
}

TEST(an_unmatched_send_is_canceled)
{
    connect_pair();
    ucp_tag_recv_info_t info;
    void *send = ucp_tag_send_sync_nb(near.ep, "x", 1, ucp_dt_make_contig(1), 1, NULL);
    await_tag(1);
    ucp_request_cancel(near.worker, send);
    assert_ucs(complete(send), UCS_ERR_CANCELED);
    assert_null(ucp_tag_probe_nb(far.worker, 0, 0, 0, &info));
}

TEST(a_truncation_gives_the_senders_tag_and_length)
{
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct note note;
        ucp_request_param_t param = noting(&note, RECEIVES_TAG, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
        unsigned char *out = filled(sizes[i], i);
        char in[4];
        void *send = ucp_tag_send_nbx(near.ep, out, sizes[i], 5, &plain);
        await_tag(5);
        assert_ucs(complete(ucp_tag_recv_nbx(far.worker, in, sizeof in, 0, 0, &param)),
                   UCS_ERR_MESSAGE_TRUNCATED);
        assert_true(note.calls == 1 && note.info.sender_tag == 5 && note.info.length == sizes[i]);
        assert_done(send);
        free(out);
    }
}

TEST(a_probe_leaves_or_removes_its_message)
{
    ucp_tag_recv_info_t info;
    char in[4] = "";
    assert_done(ucp_tag_send_nbx(near.ep, "abc", 4, 9, &plain));
    await_tag(9);
    ucp_tag_message_h left = ucp_tag_probe_nb(far.worker, 0, 0, 0, &info);
    assert_ucs(complete(ucp_tag_msg_recv_nbx(far.worker, in, 4, left, &plain)),
               UCS_ERR_INVALID_PARAM);
    ucp_tag_message_h message = ucp_tag_probe_nb(far.worker, 0, 0, 1, &info);
    assert_true(message && info.sender_tag == 9 && info.length == 4);
    assert_null(ucp_tag_probe_nb(far.worker, 0, 0, 0, &info));
    assert_done(ucp_tag_msg_recv_nb(far.worker, in, 4, ucp_dt_make_contig(1), message, NULL));
    assert_string_equal(in, "abc");
}

TEST(a_forced_operation_ends_at_once_or_not_at_all)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    char *out = (char *)filled(LARGE, 1);
    char in[8];
    assert_ucs(UCS_PTR_STATUS(ucp_tag_recv_nbx(far.worker, in, sizeof in, 0, 0, &param)),
               UCS_ERR_NO_RESOURCE);
    assert_ucs(UCS_PTR_STATUS(ucp_tag_send_nbx(near.ep, out, LARGE, 1, &param)),
               UCS_ERR_NO_RESOURCE);
    assert_null(ucp_tag_send_nbx(near.ep, out, sizeof in, 2, &param));
    free(memset(out, 0, sizeof in));
    await_tag(2);
    assert_null(ucp_tag_recv_nbx(far.worker, in, sizeof in, 0, 0, &param));
    payload_check(in, sizeof in, 1);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(every_size_arrives_with_its_tag_and_length),
        PAIRED(a_send_never_calls_back_inside_its_call),
        PAIRED(a_receive_that_matches_at_once_answers_in_the_way_asked),
        PAIRED(a_wildcard_receive_calls_back_after_its_call),
        PAIRED(a_request_in_the_programs_memory_holds_the_result),
        PAIRED(release_keeps_the_callback_and_free_drops_it),
        PAIRED(a_callback_frees_its_request_starts_another_and_makes_progress),
        PAIRED(a_canceled_receive_calls_back_inside_the_call),
        PAIRED(an_unmatched_send_is_canceled),
        PAIRED(a_truncation_gives_the_senders_tag_and_length),
        PAIRED(a_probe_leaves_or_removes_its_message),
        PAIRED(a_forced_operation_ends_at_once_or_not_at_all),
    };
    choose_transport(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
