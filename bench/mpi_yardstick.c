/* One MPI program with heap buffers, so that every stack is timed on the same work.
 *
 *     mpirun -np 2 PROGRAM SECONDS TEST,BYTES...
 *
 * TEST is send-latency, send-bandwidth or allreduce-latency. Rank 0 prints each row and its
 * messages a second, of which a ping-pong has two. Each run's last payload is checked. */
#include "machine.h"

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW = 64, BYTES_MAX = 16 << 20, PING = 1, STREAM, DONE };

/* Returns how many messages it was. */
typedef int step_function(int bytes);

static int rank;
static unsigned char *source, *target;

static void require(bool ok, const char *why)
{
    if (!ok) {
        fprintf(stderr, "mpi_yardstick: %s\n", why);
        exit(EXIT_FAILURE);
    }
}

static int ping_pong(int bytes)
{
    if (rank == 0)
        MPI_Send(source, bytes, MPI_BYTE, 1, PING, MPI_COMM_WORLD);
    MPI_Recv(target, bytes, MPI_BYTE, !rank, PING, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(source, bytes, MPI_BYTE, 0, PING, MPI_COMM_WORLD);
    return 2;
}

static int stream(int bytes)
{
    static MPI_Request requests[WINDOW];
    static MPI_Status statuses[WINDOW];
    int window = bytes > (1 << 20) ? 4 : WINDOW;
    for (int i = 0; i < window; i++) {
        if (rank == 0)
            MPI_Isend(source, bytes, MPI_BYTE, 1, STREAM, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(target, bytes, MPI_BYTE, 0, STREAM, MPI_COMM_WORLD, &requests[i]);
    }
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it takes the whole array as meant */
    MPI_Waitall(window, requests, statuses);
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_BYTE, 0, DONE, MPI_COMM_WORLD);
    else
        MPI_Recv(NULL, 0, MPI_BYTE, 1, DONE, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return window;
}

static int allreduce(int bytes)
{
    MPI_Allreduce(source, target, bytes / 4, MPI_UNSIGNED, MPI_MAX, MPI_COMM_WORLD);
    return 1;
}

/* Rank 0's clock decides how many steps both take. */
static double rate_of(step_function *step, int bytes, double seconds)
{
    static unsigned char fill;
    double rate = 0;
    struct pace pace = {.seconds = seconds};
    for (size_t count = 1; count > 0;) {
        memset(source, ++fill, (size_t)bytes);
        MPI_Barrier(MPI_COMM_WORLD);
        long messages = 0;
        double start = seconds_now();
        for (size_t i = 0; i < count; i++)
            messages += step(bytes);
        double took = seconds_now() - start;
        require(rank == 0 || memcmp(source, target, (size_t)bytes) == 0, "a payload is wrong");
        MPI_Bcast(&took, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        rate = (double)messages / took;
        count = next_count(&pace, count, took);
    }
    return rate;
}

static void measure(const char *row, double seconds)
{
    step_function *step = starts_with(row, "send-latency,")        ? ping_pong
                          : starts_with(row, "send-bandwidth,")    ? stream
                          : starts_with(row, "allreduce-latency,") ? allreduce
                                                                   : NULL;
    require(step, "a row is send-latency, send-bandwidth or allreduce-latency, a comma and a size");
    long bytes = strtol(strchr(row, ',') + 1, NULL, 10);
    require(bytes > 0 && bytes <= BYTES_MAX && bytes % 4 == 0,
            "a size is a multiple of 4, up to 16 MiB");
    double rate = rate_of(step, (int)bytes, seconds);
    if (rank == 0)
        printf("%s %g\n", row, rate);
}

static void leave(int number)
{
    (void)number;
    _exit(EXIT_SUCCESS);
}

int main(int count, char **arguments)
{
    double seconds = count > 2 ? strtod(arguments[1], NULL) : 0;
    require(seconds > 0 && pin_launched_rank(),
            "usage: mpirun -np 2 PROGRAM SECONDS TEST,BYTES...");
    int ranks;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks == 2, "it takes 2 ranks");
    source = aligned_alloc(4096, BYTES_MAX);
    target = aligned_alloc(4096, BYTES_MAX);
    require(source && target, "out of memory");
    for (int i = 2; i < count; i++)
        measure(arguments[i], seconds);
    /* Some MPIs never return from this over TCP. A run on Plait that did not would leave no
     * counters, and so still fail. */
    fflush(stdout);
    signal(SIGALRM, leave);
    alarm(2);
    return MPI_Finalize();
}
