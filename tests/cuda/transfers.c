/* Whole transfers against the double, where it takes its counts or its errors to see what happened.
 */
#include "double/double.h"
#include "kinds/block.h"

#include <plait_private.h>

enum { LARGE = 3 * 1024 * 1024 + 5 };

static void a_reused_address_gives_its_new_bytes(struct role *me)
{
    join_with_kind(me, NULL);
    for (uint64_t tag = 1; tag <= 4; tag++) {
        struct block *block = me->index == SENDER ? block_send(me->endpoint, ON_DEVICE, LARGE, tag)
                                                  : block_receive(me, ON_DEVICE, LARGE, tag);
        static const void *first;
        first = first ? first : block->data;
        if (me->index == SENDER)
            assert_ptr_equal(block->data, first);
        block_end(me, block, tag);
        if (me->index == RECEIVER) {
            assert_int_equal(counter(me, "staging.imported_bytes"), tag * LARGE);
            assert_int_equal(double_census().imports, 1);
        }
    }
    meet(me);
    assert_ok(leave(me, PLAIT_FOREVER));
    struct census left = double_census();
    assert_true(left.imports == 0 && left.pins == 0 && left.streams == 1);
}

static void what_the_driver_refuses_is_staged(struct role *me)
{
    static const enum call calls[] = {CALL_get_handle, CALL_open_handle, CALL_pin};
    join_with_kind(me, NULL);
    for (size_t i = 0; i < COUNT(calls); i++)
        double_fail(calls[i], 0, ERROR_NOT_SUPPORTED);
    for (uint64_t tag = 1; tag <= 3; tag++) {
        block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, tag);
        if (me->index == RECEIVER)
            assert_int_equal(counter(me, "staging.imported_bytes"), tag == 3 ? LARGE : 0);
    }
}

static void exporting_can_be_turned_off(struct role *me)
{
    join_with_kind(me, (const char *[]){"SHM_DIRECT=off", NULL});
    block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, 1);
    assert_int_equal(double_calls(CALL_get_handle) + double_calls(CALL_open_handle), 0);
}

static void a_failed_copy_names_the_error_and_spares_the_link(struct role *me)
{
    join_with_kind(me, NULL);
    for (size_t size = 8; size <= LARGE; size += LARGE - 8) {
        struct block *block = block_new(me->index == SENDER ? ON_HOST : ON_DEVICE, size, 1);
        if (me->index == SENDER) {
            plait_tag_send(me->endpoint, 1, block->buffer, &block->request);
            assert_ok(finish(me, &block->request));
        } else {
            double_fail(CALL_copy, 0, ERROR_ILLEGAL_ADDRESS);
            plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, block->buffer, &block->request);
            assert_status(finish(me, &block->request), PLAIT_ERR_DEVICE);
            assert_contains(plait_request_error(&block->request), "CUDA_ERROR_ILLEGAL_ADDRESS");
        }
        block_free(block);
        block_pass(me, ON_DEVICE, ON_DEVICE, size, 2);
    }
}

static void the_device_may_be_reset_before_the_worker_closes(struct role *me)
{
    join_with_kind(me, NULL);
    for (uint64_t tag = 0; tag < 4; tag += 2) {
        int device = 0;
        cuda_context context = NULL;
        cuDeviceGet(&device, 0);
        cuDevicePrimaryCtxRetain(&context, device);
        block_pass(me, ON_DEVICE, ON_DEVICE, LARGE, tag);
        block_pass(me, ON_DEVICE, ON_HOST, LARGE, tag + 1);
        meet(me);
        double_destroy_context(context);
    }
}

static void a_buffer_is_found_and_filled(struct role *me)
{
    join_with_kind(me, NULL);
    struct block *from = block_new(ON_HOST, 100, 1);
    struct block *to = block_new(ON_DEVICE, 100, 0);
    assert_int_equal(plait_memory_at(me->context, from->data), PLAIT_MEMORY_HOST);
    assert_int_equal(plait_memory_at(me->context, to->data + 99), PLAIT_MEMORY_CUDA);
    assert_int_equal(plait_memory_at(NULL, to->data), PLAIT_MEMORY_UNSTATED);
    assert_invalid(plait_buffer_fill(NULL, to->buffer, from->data, 100));
    assert_invalid(plait_buffer_fill(me->context, to->buffer, NULL, 100));
    assert_invalid(plait_buffer_fill(me->context, plait_bytes(NULL, 1), from->data, 1));
    assert_ok(plait_buffer_fill(me->context, to->buffer, NULL, 0));
    double_fail(CALL_copy, 0, ERROR_ILLEGAL_ADDRESS);
    assert_refused(plait_buffer_fill(me->context, to->buffer, from->data, 100), PLAIT_ERR_DEVICE);
    assert_refused(plait_buffer_fill(me->context, plait_bytes(to->data, 60), from->data, 100),
                   PLAIT_ERR_TRUNCATED);
    assert_ok(plait_buffer_fill(me->context, plait_bytes(to->data + 60, 40), from->data + 60, 40));
    block_check(to, 1);
    block_free(from);
    block_free(to);
    block_pass(me, ON_HOST, ON_HOST, 8, 1);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SCENARIO(a_reused_address_gives_its_new_bytes), .bare = true, .transport = "shm"},
        {SCENARIO(what_the_driver_refuses_is_staged), .bare = true, .transport = "shm"},
        {SCENARIO(exporting_can_be_turned_off), .bare = true, .transport = "shm"},
        {SCENARIO(a_failed_copy_names_the_error_and_spares_the_link), .bare = true},
        {SCENARIO(the_device_may_be_reset_before_the_worker_closes), .bare = true},
        {SCENARIO(a_buffer_is_found_and_filled), .bare = true, .transport = "shm"},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
