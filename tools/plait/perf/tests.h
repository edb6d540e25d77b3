/* The table of tests. A new test is its loops and a row in tests.c. */
#ifndef PERF_TESTS_H
#define PERF_TESTS_H

#include "perf/side.h"

/* Runs `iterations`, at least one, on a prepared side, and leaves nothing pending if it succeeds.
 * The client's loop is what is timed: it returns only once every message is known to be there. */
typedef bool test_loop(struct side *side, uint64_t iterations);

struct loops {
    test_loop *client;
    test_loop *server;
    test_loop *alone; /* Both sides in one worker, with one message an iteration. */
};

enum trait {
    BY_DEFAULT = 1, /* It runs when no test is named. */
    SERIAL = 2,     /* One operation is in flight at a time. */
    TO_AND_FRO = 4, /* An iteration has two messages. */
    ONE_SIDED = 8,
    ON_WORDS = 16
};

struct test {
    const char *name;
    const struct loops *plain;
    const struct loops *checked; /* For --verify. */
    unsigned traits;
    plait_collective_kind collective; /* If not 0, ranks run this in place of any loops. */
};

/* Ends with a row whose name is NULL. */
extern const struct test tests[];

/* NULL if there is no such test. */
const struct test *test_find(const char *name);

/* NULL if the test can run at this size, and otherwise the sizes that it takes, in words. */
const char *test_refuses_size(const struct test *test, size_t size);

/* A device's memory has no atomics, and the processor cannot watch it for a put. */
bool test_takes_memory(const struct test *test, enum memory memory);

bool test_takes_threads(const struct test *test, enum memory memory);

struct shape test_shape(const struct test *test, size_t size, unsigned window, bool verify);

static inline const struct loops *test_loops(const struct test *test, struct shape shape)
{
    return shape.verify ? test->checked : test->plain;
}

/* All the names, for an error message. */
const char *test_names(void);

#endif
