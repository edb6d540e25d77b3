/* cmocka, and assertions that explain a failure in Plait's words. */
#ifndef SUPPORT_CHECK_H
#define SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <plait/plait.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

enum { EXIT_SKIPPED = 77 };

#define assert_status(actual, expected) check_status(actual, expected, __FILE__, __LINE__)
#define assert_ok(actual) assert_status(actual, PLAIT_OK)
#define assert_ok_or(actual, excuse) check_ok_or(actual, excuse, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

/* The call returned this error, and plait_last_error has a sentence of several words for it. */
#define assert_refused(actual, expected) check_refused(actual, expected, __FILE__, __LINE__)
#define assert_invalid(call) assert_refused(call, PLAIT_ERR_INVALID)

void check_status(plait_status actual, plait_status expected, const char *file, int line);
void check_ok_or(plait_status actual, plait_status excuse, const char *file, int line);
void check_refused(plait_status actual, plait_status expected, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);

/* Zeroed memory, never NULL. */
void *allocate(size_t count, size_t size);

/* Ends the process as skipped, or as failed where CI=true. */
_Noreturn void skip_because(const char *reason);

#endif
