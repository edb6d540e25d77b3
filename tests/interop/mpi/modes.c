/* Every send mode, blocking, nonblocking and persistent, at every size. */
#include "mpi/parts.h"

typedef int (*blocking_send)(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int (*starting_send)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static const struct mode {
    blocking_send blocking;
    starting_send nonblocking;
    starting_send persistent;
} modes[] = {
    {MPI_Send, MPI_Isend, MPI_Send_init},
    {MPI_Ssend, MPI_Issend, MPI_Ssend_init},
    {MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
    {MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
};

static const int sizes[] = {0, TINY, SMALL, MEDIUM, LARGE};

/* Each size goes once blocking, once nonblocking, and twice by one persistent request. */
enum { SIZES = COUNT(sizes), WAYS = 4, MESSAGES = SIZES * WAYS };

static void send_each_way(struct ring ring, const struct mode *mode, int tag)
{
    int size = sizes[tag];
    void *data = pattern_new((size_t)size, ring.rank * WAYS);
    mode->blocking(data, size, MPI_BYTE, ring.right, tag, MPI_COMM_WORLD);

    MPI_Request request;
    pattern_fill(data, (size_t)size, ring.rank * WAYS + 1);
    mode->nonblocking(data, size, MPI_BYTE, ring.right, tag, MPI_COMM_WORLD, &request);
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it cannot see through the pointer */
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    mode->persistent(data, size, MPI_BYTE, ring.right, tag, MPI_COMM_WORLD, &request);
    for (int way = 2; way < WAYS; way++) {
        pattern_fill(data, (size_t)size, ring.rank * WAYS + way);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    free(data);
}

/* All receives are posted first, as the ready mode requires. */
static void check_mode(struct ring ring, const struct mode *mode)
{
    void *places[MESSAGES];
    MPI_Request requests[MESSAGES];
    MPI_Status statuses[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        int size = sizes[i / WAYS];
        places[i] = zeroed((size_t)size);
        MPI_Irecv(places[i], size, MPI_BYTE, ring.left, i / WAYS, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = 0; tag < SIZES; tag++)
        send_each_way(ring, mode, tag);
    MPI_Waitall(MESSAGES, requests, statuses);
    for (int i = 0; i < MESSAGES; i++) {
        int size = sizes[i / WAYS];
        EXPECT(count_of(&statuses[i], MPI_BYTE) == size);
        EXPECT(pattern_holds(places[i], (size_t)size, ring.left * WAYS + i % WAYS));
        free(places[i]);
    }
}

/* No rank can post the receive before every rank has looked at its send. */
static void check_synchronous_send_waits(struct ring ring)
{
    int done = 1;
    int from = -1;
    MPI_Request request;
    MPI_Issend(&ring.rank, 1, MPI_INT, ring.right, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(&from, 1, MPI_INT, ring.left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(!done && from == ring.left);
}

static void check_exchanges(struct ring ring)
{
    void *data = pattern_new(LARGE, ring.rank);
    void *copy = zeroed(LARGE);
    MPI_Sendrecv(data, LARGE, MPI_BYTE, ring.rank, 0, copy, LARGE, MPI_BYTE, ring.rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT(pattern_holds(copy, LARGE, ring.rank));
    MPI_Sendrecv_replace(data, LARGE, MPI_BYTE, ring.right, 0, ring.left, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    EXPECT(pattern_holds(data, LARGE, ring.left));
    free(copy);
    free(data);
}

void check_modes(struct ring ring)
{
    int room = 0;
    for (int i = 0; i < MESSAGES; i++)
        room += sizes[i / WAYS] + MPI_BSEND_OVERHEAD;
    void *buffer = zeroed((size_t)room);
    MPI_Buffer_attach(buffer, room);
    for (size_t i = 0; i < COUNT(modes); i++)
        check_mode(ring, &modes[i]);
    MPI_Buffer_detach(&buffer, &room);
    free(buffer);
    check_synchronous_send_waits(ring);
    check_exchanges(ring);
}
