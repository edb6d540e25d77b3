/* A build without libsodium must not run unguarded when it is asked for a shared key. */
#include "unit.h"

#include <plait/plait.h>

TEST(a_key_file_is_refused)
{
    (void)state;
    plait_context_options options = {.struct_size = sizeof options,
                                     .settings = (const char *[]){"AUTH_KEY_FILE=key", NULL}};
    plait_context *context = NULL;
    assert_int_equal(plait_context_open(&options, &context), PLAIT_ERR_INVALID);
    assert_contains(plait_last_error(), "built without libsodium");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_key_file_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
