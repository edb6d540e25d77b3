/* PLAIT_PROGRESS_THREAD, for a program with one thread that knows nothing of it. */
#include "pair.h"

#include <sched.h>
#include <unistd.h>

static const size_t sizes[] = SIZES;

static pthread_t program;
static bool in_call;
static unsigned callbacks;

static void called_back(void)
{
    assert_true(pthread_equal(pthread_self(), program) && in_call);
    callbacks++;
}

/* The far side only sleeps meanwhile. */
static ucs_status_t complete_near(ucs_status_ptr_t request)
{
    while (UCS_PTR_IS_PTR(request) && !ucp_request_is_completed(request))
        if (ucp_worker_progress(near.worker) == 0)
            sched_yield();
    return complete(request);
}

static ucp_rkey_h open_window(void *data, size_t size, ucp_mem_h *memory)
{
    void *packed;
    ucp_rkey_h key;
    *memory = map_far(data, size, &packed);
    assert_ucs(ucp_ep_rkey_unpack(near.ep, packed, &key), UCS_OK);
    ucp_rkey_buffer_release(packed);
    return key;
}

TEST(accesses_end_against_a_target_that_only_sleeps)
{
    ucp_mem_h memory;
    unsigned char *window = filled(LARGE, 1);
    unsigned char *own = filled(LARGE, 2);
    ucp_rkey_h key = open_window(window, LARGE, &memory);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_ucs(ucp_get(near.ep, own, sizes[i], (uintptr_t)window, key), UCS_OK);
        payload_check(own, sizes[i], 1);
    }
    payload_fill(own, LARGE, 3);
    assert_ucs(ucp_put(near.ep, own, LARGE, (uintptr_t)window, key), UCS_OK);
    assert_ucs(ucp_ep_flush(near.ep), UCS_OK);
    memset(own, 0, LARGE);
    assert_ucs(ucp_get(near.ep, own, LARGE, (uintptr_t)window, key), UCS_OK);
    payload_check(own, LARGE, 3);
    ucp_rkey_destroy(key);
    assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
    free(window);
    free(own);
}

/* The get is either refused or whole, though the memory is overwritten straight after the unmap. */
TEST(an_unmap_waits_for_an_access_under_way)
{
    enum { SIZE = 8 * MIB };
    ucp_mem_h memory;
    unsigned char *window = filled(SIZE, 1);
    unsigned char *own = allocate(1, SIZE);
    ucp_rkey_h key = open_window(window, SIZE, &memory);
    connect_pair();
    void *get = ucp_get_nbx(near.ep, own, SIZE, (uintptr_t)window, key, &plain);
    void *send = ucp_tag_send_nbx(near.ep, NULL, 0, 1, &plain);
    await_tag(1);
    assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
    explicit_bzero(window, SIZE);
    ucs_status_t status = complete(get);
    if (status == UCS_OK)
        payload_check(own, SIZE, 1);
    else
        assert_ucs(status, UCS_ERR_INVALID_ADDR);
    assert_done(send);
    ucp_rkey_destroy(key);
    free(window);
    free(own);
}

/* A generic datatype of plain bytes. */
struct cursor {
    unsigned char *data;
    size_t size;
};

static void *start_unpack(void *context, void *buffer, size_t count)
{
    (void)context;
    called_back();
    struct cursor *cursor = allocate(1, sizeof *cursor);
    *cursor = (struct cursor){buffer, count};
    return cursor;
}

static void *start_pack(void *context, const void *buffer, size_t count)
{
    return start_unpack(context, (void *)(uintptr_t)buffer, count);
}

static size_t packed_size(void *state)
{
    called_back();
    return ((struct cursor *)state)->size;
}

static size_t pack(void *state, size_t offset, void *to, size_t room)
{
    const struct cursor *cursor = state;
    called_back();
    if (!cursor->data)
        return 0;
    memcpy(to, cursor->data + offset, room);
    return room;
}

static ucs_status_t unpack(void *state, size_t offset, const void *from, size_t size)
{
    called_back();
    memcpy(((struct cursor *)state)->data + offset, from, size);
    return UCS_OK;
}

static void finish(void *state)
{
    called_back();
    free(state);
}

static ucp_request_param_t generic(void)
{
    ucp_generic_dt_ops_t calls = {start_pack, start_unpack, packed_size, pack, unpack, finish};
    ucp_datatype_t datatype;
    assert_ucs(ucp_dt_create_generic(&calls, NULL, &datatype), UCS_OK);
    return typed(datatype);
}

static void received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                     void *user_data)
{
    (void)request;
    (void)status;
    (void)info;
    (void)user_data;
    called_back();
}

TEST(a_generic_datatype_is_called_only_inside_the_programs_calls)
{
    ucp_request_param_t sending = generic();
    ucp_request_param_t receiving = sending;
    receiving.op_attr_mask |= UCP_OP_ATTR_FIELD_CALLBACK;
    receiving.cb.recv = received;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        unsigned char *out = filled(sizes[i], i);
        unsigned char *in = filled(sizes[i], 99);
        in_call = true;
        void *receive = ucp_tag_recv_nbx(far.worker, in, sizes[i], 1, EVERY_BIT, &receiving);
        void *send = ucp_tag_send_sync_nbx(near.ep, out, sizes[i], 1, &sending);
        assert_ucs(complete_near(send), UCS_OK);
        in_call = false;
        usleep(1000);
        assert_false(ucp_request_is_completed(receive));
        in_call = true;
        assert_done(receive);
        payload_check(in, sizes[i], i);
        free(in);
        free(out);
    }
    assert_ucs(complete(ucp_tag_send_nbx(near.ep, NULL, 8, 1, &sending)), UCS_ERR_IO_ERROR);
    ucp_dt_destroy(sending.datatype);
}

static ucs_status_t handle(void *argument, const void *header, size_t header_size, void *data,
                           size_t size, const ucp_am_recv_param_t *param)
{
    (void)argument;
    (void)header;
    (void)header_size;
    (void)data;
    (void)size;
    (void)param;
    called_back();
    return UCS_OK;
}

static void failed(void *argument, ucp_ep_h ep, ucs_status_t status)
{
    called_back();
    note_failure(argument, ep, status);
}

TEST(handlers_run_only_in_the_programs_progress)
{
    enum { MESSAGES = 200 }; /* more than a handler's trial */
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLER |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {failed, &far}};
    in_call = false;
    callbacks = 0;
    assert_null(ucp_ep_modify_nb(far.ep, &params));
    set_am_handler(&far, 1, handle, NULL, 0);
    for (unsigned i = 0; i < MESSAGES; i++)
        assert_ucs(complete_near(ucp_am_send_nbx(near.ep, 1, NULL, 0, "x", 1, &plain)), UCS_OK);
    close_side(&near);
    while (far.failures == 0) {
        assert_ucs(ucp_worker_wait(far.worker), UCS_OK);
        in_call = true;
        ucp_worker_progress(far.worker);
        in_call = false;
    }
    assert_int_equal(callbacks, MESSAGES + 1);
}

/* Their callbacks are still due, which must not pass for transfers that are under way. */
TEST(a_destroy_is_orderly_after_sends_that_the_thread_has_ended)
{
    ucp_request_param_t forced = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    ucp_tag_recv_info_t info;
    ucp_request_free(ucp_tag_send_nbx(near.ep, "x", 1, 1, &plain));
    while (!ucp_tag_probe_nb(far.worker, 1, EVERY_BIT, 0, &info))
        assert_ucs(ucp_worker_wait(far.worker), UCS_OK);
    assert_null(ucp_tag_send_nbx(near.ep, "y", 1, 2, &forced));
    close_side(&near);
    await_tag(2);
    assert_int_equal(far.failures, 0);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(accesses_end_against_a_target_that_only_sleeps),
        PAIRED(an_unmap_waits_for_an_access_under_way),
        PAIRED(a_generic_datatype_is_called_only_inside_the_programs_calls),
        PAIRED(handlers_run_only_in_the_programs_progress),
        PAIRED(a_destroy_is_orderly_after_sends_that_the_thread_has_ended),
    };
    choose_transport(argc, argv);
    program = pthread_self();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
