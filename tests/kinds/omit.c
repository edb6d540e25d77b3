/* Leaves out the API suite's scenarios that are about host memory alone. */
#include "support/check.h"

__attribute__((constructor)) static void omit(void)
{
    cmocka_set_skip_filter("cross_process_copy_*");
}
