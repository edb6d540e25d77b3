/* Results on standard output, as a table or as JSON lines. Each appears as soon as it is known. */
#ifndef PERF_OUTPUT_H
#define PERF_OUTPUT_H

#include "perf/options.h"

struct result {
    const struct test *test;
    const char *transport;
    size_t size;
    double seconds_per_message;
    unsigned ranks; /* Of a collective test, whose messages are whole collectives; else 0. */
};

/* `first` says that the result starts a new table. */
void output_result(const struct options *options, const struct result *result, bool first);

#endif
