/* The library of library.h on any MPI, whose errors are fatal by default. */
#include "library.h"

#include <mpi.h>

static MPI_Request request;

void library_open(size_t *rank, size_t *ranks)
{
    int number;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &number);
    *rank = (size_t)number;
    MPI_Comm_size(MPI_COMM_WORLD, &number);
    *ranks = (size_t)number;
}

void library_close(void)
{
    MPI_Finalize();
}

void library_sum(const float *input, float *output, size_t count)
{
    MPI_Allreduce(input, output, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

void library_start(const float *input, float *output, size_t count)
{
    MPI_Iallreduce(input, output, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request);
}

bool library_test(void)
{
    int ended;
    MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
    return ended;
}

void library_wait(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): library_start has begun it */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
