/* The library of library.h on Plait, with a team from the launcher. */
#include "library.h"

#include <plait/plait.h>
#include <stdlib.h>

enum { TIMEOUT_MS = 60000 };

static plait_context *context;
static plait_worker *worker;
static plait_team *team;
static plait_request request = PLAIT_REQUEST_INIT;

static void check(plait_status status)
{
    if (status != PLAIT_OK) {
        fprintf(stderr, "allreduce: %s\n", plait_last_error());
        exit(EXIT_FAILURE);
    }
}

void library_open(size_t *rank, size_t *ranks)
{
    check(plait_context_open(NULL, &context));
    check(plait_worker_open(context, NULL, &worker));
    check(plait_team_open_pmix(worker, TIMEOUT_MS, NULL, &team));
    *rank = plait_team_rank(team);
    *ranks = plait_team_size(team);
}

void library_close(void)
{
    check(plait_worker_close(worker, TIMEOUT_MS));
    check(plait_context_close(context));
}

void library_sum(const float *input, float *output, size_t count)
{
    library_start(input, output, count);
    library_wait();
}

void library_start(const float *input, float *output, size_t count)
{
    plait_allreduce(team, input, output, count, PLAIT_FLOAT, PLAIT_OP_SUM, &request);
}

/* This makes no progress, where MPI_Test makes some. */
bool library_test(void)
{
    return plait_request_status(&request) == PLAIT_OK;
}

void library_wait(void)
{
    check(plait_wait(worker, &request, TIMEOUT_MS));
}
