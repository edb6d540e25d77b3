/* cmocka with the headers that it needs first, and seeded numbers. */
#ifndef PLAIT_TESTS_UNIT_H
#define PLAIT_TESTS_UNIT_H

#include "base/hash.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

static inline uint64_t draw_below(uint64_t *seed, uint64_t limit)
{
    return pl_hash(++*seed) % limit;
}

#define assert_contains(text, part)                      \
    do {                                                 \
        if (!strstr(text, part))                         \
            fail_msg("'%s' is not in '%s'", part, text); \
    } while (0)

#endif
