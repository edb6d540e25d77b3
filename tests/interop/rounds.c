/* Usage: PROGRAM FILE  An MPI job that works in numbered rounds until the file exists. Each round
 * checks its messages, and adds to two totals. Rank 0 prints the rounds and the totals. */
#include "mpi/parts.h"

#include <stdio.h>
#include <unistd.h>

enum { BULK = 3 * LARGE, TERMS = 50000 };

static void exchange(struct ring ring, int round)
{
    static const int sizes[] = {TINY, BULK, SMALL, LARGE, MEDIUM};
    enum { MESSAGES = COUNT(sizes) };
    void *sent[MESSAGES];
    void *received[MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    MPI_Status statuses[2 * MESSAGES];
    int first_seed = round * MESSAGES * ring.size;
    for (int i = 0; i < MESSAGES; i++) {
        sent[i] = pattern_new((size_t)sizes[i], first_seed + ring.rank * MESSAGES + i);
        received[i] = zeroed((size_t)sizes[i]);
        MPI_Irecv(received[i], sizes[i], MPI_BYTE, ring.left, MPI_ANY_TAG, MPI_COMM_WORLD,
                  &requests[i]);
        MPI_Isend(sent[i], sizes[i], MPI_BYTE, ring.right, i, MPI_COMM_WORLD,
                  &requests[MESSAGES + i]);
    }
    MPI_Waitall(2 * MESSAGES, requests, statuses);
    for (int i = 0; i < MESSAGES; i++) {
        EXPECT(statuses[i].MPI_TAG == i && count_of(&statuses[i], MPI_BYTE) == sizes[i]);
        EXPECT(pattern_holds(received[i], (size_t)sizes[i], first_seed + ring.left * MESSAGES + i));
        free(sent[i]);
        free(received[i]);
    }
}

/* Returns the round's number times the number of ranks. */
static long reduce(struct ring ring, int round)
{
    static long terms[TERMS];
    static long sums[TERMS];
    for (long i = 0; i < TERMS; i++)
        terms[i] = round + i;
    MPI_Allreduce(terms, sums, TERMS, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    for (long i = 0; i < TERMS; i++)
        EXPECT(sums[i] == (round + i) * ring.size);
    return sums[0];
}

int main(int count, char **arguments)
{
    EXPECT(count == 2);
    MPI_Init(NULL, NULL);
    struct ring ring = join_ring();
    long reduced = 0;
    long accumulated = 0;
    MPI_Win window;
    MPI_Win_create(&accumulated, sizeof accumulated, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);

    int round = 0;
    for (int last = 0; !last;) {
        long amount = ++round;
        exchange(ring, round);
        reduced += reduce(ring, round);
        MPI_Accumulate(&amount, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window);
        MPI_Win_fence(0, window);
        last = access(arguments[1], F_OK) == 0;
        MPI_Bcast(&last, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    MPI_Win_free(&window);
    if (ring.rank == 0)
        printf("%d %ld %ld\n", round, reduced, accumulated);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
