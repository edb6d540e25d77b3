/* A rank that makes teams from PMIx. It does what its arguments say, in their order:
 *
 *     team              makes one, and checks its ranks and a sum
 *     init, finalize    starts MPI in the same process; checks it and ends it
 *     stagger           rank 0 gives up on the others, which come once it has made $SIGN */
#include "expect.h"

#include <mpi.h>
#include <plait/plait.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TIMEOUT_MS = 120000 };

static unsigned variable(const char *name)
{
    const char *text = getenv(name);
    EXPECT(text);
    return (unsigned)strtoul(text, NULL, 10);
}

static void nap(int naps)
{
    EXPECT(naps < TIMEOUT_MS);
    usleep(1000);
}

static void make_team(plait_worker *worker)
{
    plait_team *team;
    plait_status status;
    for (int naps = 0;
         (status = plait_team_open_pmix(worker, TIMEOUT_MS, NULL, &team)) == PLAIT_ERR_BUSY; naps++)
        nap(naps);
    if (status != PLAIT_OK)
        disappoint(plait_last_error(), __FILE__, __LINE__);
    unsigned size = plait_team_size(team);
    EXPECT(size == variable("OMPI_COMM_WORLD_SIZE"));
    EXPECT(plait_team_rank(team) == variable("OMPI_COMM_WORLD_RANK"));
    uint32_t bits = 1U << plait_team_rank(team);
    plait_request request = PLAIT_REQUEST_INIT;
    plait_allreduce(team, &bits, &bits, 1, PLAIT_UINT32, PLAIT_OP_SUM, &request);
    EXPECT(plait_wait(worker, &request, TIMEOUT_MS) == PLAIT_OK && bits == (1U << size) - 1);
    puts("has a team");
}

static void stagger(plait_worker *worker)
{
    const char *sign = getenv("SIGN");
    plait_team *team;
    EXPECT(sign);
    if (variable("OMPI_COMM_WORLD_RANK") > 0) {
        for (int naps = 0; access(sign, F_OK) != 0; naps++)
            nap(naps);
        EXPECT(plait_team_open_pmix(worker, TIMEOUT_MS, NULL, &team) == PLAIT_OK);
        return;
    }
    EXPECT(plait_team_open_pmix(NULL, 0, NULL, &team) == PLAIT_ERR_INVALID);
    EXPECT(plait_team_open_pmix(worker, 0, NULL, NULL) == PLAIT_ERR_INVALID);
    EXPECT(plait_team_open_pmix(worker, 100, NULL, &team) == PLAIT_ERR_TIMEOUT && !team);
    puts(plait_last_error());
    EXPECT(plait_team_open_pmix(worker, TIMEOUT_MS, NULL, &team) == PLAIT_ERR_BUSY);
    puts(plait_last_error());
    EXPECT(mkdir(sign, 0700) == 0);
}

int main(int count, char **arguments)
{
    plait_context *context;
    EXPECT(plait_context_open(NULL, &context) == PLAIT_OK);
    for (int i = 1; i < count; i++) {
        plait_worker *worker;
        EXPECT(plait_worker_open(context, NULL, &worker) == PLAIT_OK);
        if (strcmp(arguments[i], "team") == 0)
            make_team(worker);
        else if (strcmp(arguments[i], "init") == 0)
            MPI_Init(NULL, NULL);
        else if (strcmp(arguments[i], "finalize") == 0)
            EXPECT(MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS && MPI_Finalize() == MPI_SUCCESS);
        else
            stagger(worker);
        EXPECT(plait_worker_close(worker, TIMEOUT_MS) == PLAIT_OK);
    }
    EXPECT(plait_context_close(context) == PLAIT_OK);
    return EXIT_SUCCESS;
}
