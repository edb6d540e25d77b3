/* Checks and payloads for programs that know nothing of Plait, and so cannot use tests/support. */
#ifndef INTEROP_EXPECT_H
#define INTEROP_EXPECT_H

#include <stdbool.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Ends the process with a failure unless the condition holds. */
#define EXPECT(condition) ((condition) ? (void)0 : disappoint(#condition, __FILE__, __LINE__))

_Noreturn void disappoint(const char *condition, const char *file, int line);

/* Zeroed memory, never NULL. */
void *zeroed(size_t size);

/* Bytes in which a misplaced, stale or foreign one shows. A shorter pattern is the start of a
 * longer one with the same seed. */
void pattern_fill(void *data, size_t size, int seed);
void *pattern_new(size_t size, int seed);
bool pattern_holds(const void *data, size_t size, int seed);

#endif
