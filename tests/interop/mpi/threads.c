/* Several threads of each rank send and receive at once, each with its own tag. */
#include "mpi/parts.h"

#include <pthread.h>

static const int sizes[] = {TINY, SMALL, MEDIUM, LARGE};

enum { THREADS = 3, MESSAGES = 2 * COUNT(sizes) };

struct thread {
    pthread_t id;
    struct ring ring;
    int tag;
};

static int size_of(int message)
{
    return sizes[(size_t)message % COUNT(sizes)];
}

static int seed_of(int rank, int tag, int message)
{
    return (rank * THREADS + tag) * MESSAGES + message;
}

static void *exchange(void *argument)
{
    const struct thread *me = argument;
    void *data[MESSAGES];
    MPI_Request sends[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        data[i] = pattern_new((size_t)size_of(i), seed_of(me->ring.rank, me->tag, i));
        MPI_Isend(data[i], size_of(i), MPI_BYTE, me->ring.right, me->tag, MPI_COMM_WORLD,
                  &sends[i]);
    }
    void *place = zeroed(LARGE);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Status status;
        MPI_Recv(place, LARGE, MPI_BYTE, me->ring.left, me->tag, MPI_COMM_WORLD, &status);
        EXPECT(count_of(&status, MPI_BYTE) == size_of(i));
        EXPECT(pattern_holds(place, (size_t)size_of(i), seed_of(me->ring.left, me->tag, i)));
    }
    free(place);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
        free(data[i]);
    }
    return NULL;
}

void check_threads(struct ring ring)
{
    struct thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        threads[i] = (struct thread){.ring = ring, .tag = i};
        EXPECT(pthread_create(&threads[i].id, NULL, exchange, &threads[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_join(threads[i].id, NULL) == 0);
}
