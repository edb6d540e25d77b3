/* The table of tests. A new test is its loops and a row in tests.c. */
#ifndef PERF_TESTS_H
#define PERF_TESTS_H

#include "perf/side.h"

/* Runs `iterations`, at least one, on a prepared side, and leaves nothing pending if it succeeds.
 * The client's loop is what is timed: it returns only once every message is known to be there. */
typedef bool test_loop(struct side *side, uint64_t iterations);

struct test {
    const char *name;
    bool by_default; /* It runs when no test is named. */
    bool round_trip; /* One message is in flight at a time, and an iteration has two of them. */
    test_loop *client;
    test_loop *server;
    test_loop *alone; /* Both sides in one worker, with one message an iteration. */
};

/* Ends with a row whose name is NULL. */
extern const struct test tests[];

/* NULL if there is no such test. */
const struct test *test_find(const char *name);

/* All the names, for an error message. */
const char *test_names(void);

#endif
