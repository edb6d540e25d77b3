/* Contiguous, iov and generic datatypes. */
#include "pair.h"

static const size_t sizes[] = SIZES;

/* A generic datatype that moves whole elements only, as MPICH's does. */
struct codec {
    size_t element;
    size_t most; /* that one pack gives */
    ucs_status_t verdict;
    unsigned started, finished;
};

struct cursor {
    struct codec *codec;
    unsigned char *data;
    size_t size, next;
};

static void *start_unpack(void *context, void *buffer, size_t count)
{
    struct cursor *cursor = allocate(1, sizeof *cursor);
    *cursor = (struct cursor){context, buffer, count, 0};
    cursor->codec->started++;
    return cursor;
}

static void *start_pack(void *context, const void *buffer, size_t count)
{
    return start_unpack(context, (void *)(uintptr_t)buffer, count);
}

static size_t packed_size(void *state)
{
    return ((struct cursor *)state)->size;
}

static size_t pack(void *state, size_t offset, void *to, size_t room)
{
    struct cursor *cursor = state;
    size_t size = room < cursor->codec->most ? room : cursor->codec->most;
    size -= size % cursor->codec->element;
    assert_int_equal(offset, cursor->next);
    memcpy(to, cursor->data + offset, size);
    cursor->next += size;
    return size;
}

static ucs_status_t unpack(void *state, size_t offset, const void *from, size_t size)
{
    struct cursor *cursor = state;
    assert_int_equal(offset, cursor->next);
    if (size % cursor->codec->element != 0)
        return UCS_ERR_MESSAGE_TRUNCATED;
    memcpy(cursor->data + offset, from, size);
    cursor->next += size;
    return cursor->codec->verdict;
}

static void finish(void *state)
{
    ((struct cursor *)state)->codec->finished++;
    free(state);
}

static ucp_datatype_t generic(struct codec *codec)
{
    ucp_generic_dt_ops_t calls = {start_pack, start_unpack, packed_size, pack, unpack, finish};
    ucp_datatype_t datatype;
    assert_ucs(ucp_dt_create_generic(&calls, codec, &datatype), UCS_OK);
    return datatype;
}

/* Returns the receive's status. */
static ucs_status_t pass(ucp_datatype_t sent_as, ucp_datatype_t received_as, size_t size)
{
    ucp_request_param_t sending = typed(sent_as);
    ucp_request_param_t receiving = typed(received_as);
    unsigned char *out = filled(size, size);
    unsigned char *in = filled(size, 1);
    void *receive = ucp_tag_recv_nbx(far.worker, in, size, 0, 0, &receiving);
    assert_done(ucp_tag_send_nbx(near.ep, out, size, 1, &sending));
    ucs_status_t status = complete(receive);
    if (status == UCS_OK)
        payload_check(in, size, size);
    free(in);
    free(out);
    return status;
}

TEST(a_generic_datatype_packs_less_than_offered_and_is_finished_once)
{
    struct codec codec = {.element = 1, .most = 777};
    ucp_datatype_t datatype = generic(&codec);
    for (size_t i = 0; i < COUNT(sizes); i++)
        assert_ucs(pass(datatype, datatype, sizes[i]), UCS_OK);
    assert_ucs(pass(datatype, datatype, 0), UCS_OK);
    assert_true(codec.started == 2 * (COUNT(sizes) + 1) && codec.finished == codec.started);
    ucp_dt_destroy(datatype);
}

TEST(a_datatype_of_whole_elements_takes_bytes_that_are_cut_anywhere)
{
    struct codec codec = {.element = 9};
    ucp_datatype_t datatype = generic(&codec);
    for (size_t i = 0; i < COUNT(sizes); i++)
        assert_ucs(pass(ucp_dt_make_contig(1), datatype, 9 * (sizes[i] / 2)), UCS_OK);
    assert_ucs(pass(ucp_dt_make_contig(1), datatype, 10), UCS_ERR_MESSAGE_TRUNCATED);
    assert_int_equal(codec.finished, codec.started);
    ucp_dt_destroy(datatype);
}

TEST(a_receive_ends_with_the_error_of_its_unpack)
{
    struct codec codec = {.element = 1, .verdict = UCS_ERR_OUT_OF_RANGE};
    ucp_datatype_t datatype = generic(&codec);
    for (size_t i = 0; i < COUNT(sizes); i++)
        assert_ucs(pass(ucp_dt_make_contig(1), datatype, sizes[i]), UCS_ERR_OUT_OF_RANGE);
    assert_int_equal(codec.finished, COUNT(sizes));
    ucp_dt_destroy(datatype);
}

TEST(pieces_meet_one_huge_element)
{
    ucp_request_param_t pieces = typed(ucp_dt_make_iov());
    ucp_request_param_t element = typed(ucp_dt_make_contig(LARGE));
    unsigned char *out = filled(LARGE, 4);
    unsigned char *in = filled(LARGE, 5);
    ucp_dt_iov_t iov[] = {{out, 3}, {NULL, 0}, {out + 3, LARGE - 3}};
    void *receive = ucp_tag_recv_nbx(far.worker, in, 1, 0, 0, &element);
    assert_done(ucp_tag_send_nbx(near.ep, iov, COUNT(iov), 1, &pieces));
    assert_done(receive);
    payload_check(in, LARGE, 4);
    free(in);
    free(out);
}

TEST(impossible_buffers_are_refused)
{
    static const ucp_datatype_t datatypes[] = {ucp_dt_make_contig(SIZE_MAX >> 4),
                                               UCP_DATATYPE_STRIDED, LATER_DATATYPE_SGL};
    for (size_t i = 0; i < COUNT(datatypes); i++) {
        ucp_request_param_t param = typed(datatypes[i]);
        assert_ucs(complete(ucp_tag_send_nbx(near.ep, "x", 32, 1, &param)), UCS_ERR_INVALID_PARAM);
    }
    assert_ucs(complete(ucp_tag_recv_nbx(far.worker, NULL, 1, 0, 0, &plain)),
               UCS_ERR_INVALID_PARAM);
}

static size_t size_of(ucp_datatype_t datatype, const void *buffer, size_t count)
{
    struct later_datatype_query query = {
        LATER_QUERY_PACKED_SIZE | LATER_QUERY_BUFFER | LATER_QUERY_COUNT, 0, buffer, count};
    assert_ucs(later_datatype_query(datatype, &query), UCS_OK);
    return query.packed_size;
}

TEST(a_query_gives_the_packed_size)
{
    struct codec codec = {0};
    ucp_datatype_t datatype = generic(&codec);
    ucp_dt_iov_t iov[] = {{NULL, 3}, {NULL, 4}};
    assert_int_equal(size_of(ucp_dt_make_contig(12), NULL, 3), 36);
    assert_int_equal(size_of(ucp_dt_make_iov(), iov, 2), 7);
    assert_int_equal(size_of(datatype, NULL, 11), 11);
    assert_int_equal(codec.finished, 1);
    ucp_dt_destroy(datatype);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(a_generic_datatype_packs_less_than_offered_and_is_finished_once),
        PAIRED(a_datatype_of_whole_elements_takes_bytes_that_are_cut_anywhere),
        PAIRED(a_receive_ends_with_the_error_of_its_unpack),
        PAIRED(pieces_meet_one_huge_element),
        PAIRED(impossible_buffers_are_refused),
        PAIRED(a_query_gives_the_packed_size),
    };
    choose_transport(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
