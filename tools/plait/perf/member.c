/* Opens a rank, and times a collective with the others. They all take the slowest one's time, and
 * so choose the same numbers of iterations. */
#include "perf/member.h"

#include "failure.h"
#include "perf/clock.h"
#include "perf/output.h"
#include "perf/pace.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFERS_PER_RANK = 3 }; /* An input, an output, and the library's scratch. */

bool member_open(struct member *member, const struct options *options)
{
    *member = (struct member){.options = options, .wait_ms = milliseconds(options->timeout)};
    plait_status status = plait_context_open(NULL, &member->context);
    if (status == PLAIT_OK)
        status = plait_worker_open(member->context, NULL, &member->worker);
    return status == PLAIT_OK || fail_call(status);
}

bool member_finish(struct member *member, plait_request *request)
{
    plait_status status = plait_wait(member->worker, request, member->wait_ms);
    if (status == PLAIT_PENDING)
        return fail("the other ranks have been silent for %.1f s", member->wait_ms / 1000.0);
    return status == PLAIT_OK ||
           fail("%s: %s", plait_status_text(status), plait_request_error(request));
}

static bool prepare(struct member *member, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t blocks = member->options->test->collective == PLAIT_ALLTOALL ? member->ranks : 1;
    size_t here = member->options->mode == MODE_LOCAL ? member->ranks : 1;
    /* An allocation that the kernel grants and cannot back would end in the OOM killer. */
    if (size / page > (size_t)sysconf(_SC_PHYS_PAGES) / (BUFFERS_PER_RANK * blocks * here))
        return fail("blocks of %zu bytes need more memory than this host has", size);
    size_t total = (size * blocks / page + 1) * page;
    free(member->input);
    free(member->output);
    member->input = aligned_alloc(page, total);
    member->output = aligned_alloc(page, total);
    if (!member->input || !member->output)
        return fail("cannot allocate %zu bytes of buffers", 2 * total);
    /* Untouched pages would all be the kernel's one page of zeros, and flatter every copy. */
    memset(member->input, 0x3c, total);
    memset(member->output, 0x3c, total);
    member->size = size;
    double moving = (double)size * (double)(blocks * here) / SLOWEST_BYTES_PER_SECOND;
    member->wait_ms = milliseconds(member->options->timeout + moving);
    return true;
}

static bool time_run(void *subject, uint64_t iterations, double *seconds)
{
    struct member *member = subject;
    plait_barrier(member->team, &member->request);
    if (!member_finish(member, &member->request))
        return false;
    double start = clock_now();
    for (; iterations > 0; iterations--)
        if (!collective_step(member))
            return false;
    member->seconds = clock_now() - start;
    plait_allreduce(member->team, &member->seconds, &member->seconds, 1, PLAIT_DOUBLE, PLAIT_OP_MAX,
                    &member->request);
    bool ok = member_finish(member, &member->request);
    *seconds = member->seconds;
    return ok;
}

/* Those by which this rank is linked to others, such as "shm+tcp". */
static void name_transports(const struct member *member, char *names, size_t capacity)
{
    snprintf(names, capacity, "%s", member->ranks == 1 ? "self" : "");
    for (unsigned rank = 0; rank < member->ranks; rank++) {
        plait_endpoint *endpoint;
        plait_endpoint_info info = {.struct_size = sizeof info};
        plait_id peer = plait_team_member(member->team, rank);
        if (rank == member->rank ||
            plait_endpoint_open_id(member->worker, peer, NULL, &endpoint) != PLAIT_OK)
            continue;
        plait_endpoint_query(endpoint, &info);
        size_t used = strlen(names);
        if (!strstr(names, info.transport))
            snprintf(names + used, capacity - used, "%s%s", used > 0 ? "+" : "", info.transport);
        plait_endpoint_abort(endpoint);
    }
}

static bool run_size(struct member *member, size_t size, bool first)
{
    const struct options *options = member->options;
    char transports[64];
    struct result result = {
        .test = options->test, .transport = transports, .size = size, .ranks = member->ranks};
    if (!prepare(member, size) ||
        !pace_measure(time_run, member, options->time, &result.seconds_per_message))
        return false;
    if (member->rank == 0) {
        name_transports(member, transports, sizeof transports);
        output_result(options, &result, first);
    }
    /* The others stay until rank 0 has seen its links. */
    plait_barrier(member->team, &member->request);
    return member_finish(member, &member->request);
}

bool member_run(struct member *member)
{
    const struct options *options = member->options;
    member->rank = plait_team_rank(member->team);
    member->ranks = plait_team_size(member->team);
    if (!options->sweep || options->test->collective == PLAIT_BARRIER)
        return run_size(member, options->size, true);
    for (size_t i = 0; i < SWEEP_COUNT; i++)
        if (!run_size(member, sweep[i], i == 0))
            return false;
    return true;
}

bool member_close(struct member *member, bool ok)
{
    if (!ok)
        plait_worker_abort(member->worker);
    else if (plait_worker_close(member->worker, member->wait_ms) != PLAIT_OK)
        ok = fail("cannot close the worker: %s", plait_last_error());
    plait_context_close(member->context);
    free(member->input);
    free(member->output);
    return ok;
}
