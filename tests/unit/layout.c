/* The sizes of the structs that the fast path touches, or that there are many of. Growing one is a
 * decision, which this test makes visible. */
#include "unit.h"

#include "api/handles.h"
#include "protocol/receive.h"
#include "transport/shm/shm.h"

TEST(requests_keep_their_size_and_a_receive_touches_two_lines)
{
    assert_int_equal(sizeof(plait_request), 512);
    assert_int_equal(offsetof(struct request, callback), offsetof(plait_request, callback));
    assert_int_equal(offsetof(struct request, user_data), offsetof(plait_request, user_data));
    assert_true(offsetof(struct request, buffer.start) <= 2 * CACHE_LINE);
    assert_int_equal(sizeof(struct request_state), 8);
}

TEST(the_send_path_is_compact)
{
    assert_int_equal(sizeof(struct match_entry), 32);
    assert_int_equal(FRAME_HEADER + SMALL_COPY_MAX, CACHE_LINE);
    assert_true(sizeof(struct outlet) <= CACHE_LINE);
    assert_true(offsetof(struct flow, pending) <= CACHE_LINE);
    assert_true(offsetof(struct link, thresholds) <= CACHE_LINE);
}

TEST(what_there_are_many_of_is_small)
{
    /* With these and the peer's address, an unused endpoint stays under 512 bytes. */
    assert_true(sizeof(struct peer) <= 168);
    assert_true(sizeof(plait_endpoint) <= 184);
    assert_true(sizeof(plait_message) <= 96);
    assert_int_equal(offsetof(struct segment, rings), 4096);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_keep_their_size_and_a_receive_touches_two_lines),
        cmocka_unit_test(the_send_path_is_compact),
        cmocka_unit_test(what_there_are_many_of_is_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
