/* One rank of a collective test. */
#ifndef PERF_MEMBER_H
#define PERF_MEMBER_H

#include "perf/options.h"

struct member {
    const struct options *options;
    plait_context *context;
    plait_worker *worker;
    plait_team *team;
    plait_team *aside; /* The same members, for a barrier's --verify. */
    unsigned rank, ranks;
    plait_request request, aside_request;
    size_t size;
    unsigned char *input, *output;
    uint64_t number; /* Of the next collective, which gives it its root and its content. */
    double
        seconds; /* Of the latest run. A failed collective may hold it until the worker closes. */
    int wait_ms;
};

/* member.c */

/* Opens the worker. The caller then gives the member its team. */
bool member_open(struct member *member, const struct options *options);

/* Runs the test at every size. Rank 0 prints the results. */
bool member_run(struct member *member);

/* Waits for a collective, and records why if it does not succeed. */
bool member_finish(struct member *member, plait_request *request);

/* Closes gracefully if `ok`, else at once. Returns whether all is still well. */
bool member_close(struct member *member, bool ok);

/* collectives.c */

/* Runs the options' test once, and checks it under --verify. */
bool collective_step(struct member *member);

#endif
