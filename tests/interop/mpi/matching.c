/* Which receive gets which message: wildcards, probes, cancels, and a receive that is too short. */
#include "mpi/parts.h"

/* A small message follows a larger one, which it must not overtake. */
static const int sizes[] = {LARGE, TINY, MEDIUM, 0, SMALL};

enum { SIZES = COUNT(sizes) };

/* One message of each size to one rank. Its tag is the size's index. */
struct volley {
    void *data[SIZES];
    MPI_Request requests[SIZES];
};

static int seed_of(int source, int tag)
{
    return source * SIZES + tag;
}

static void start_volley(struct volley *volley, struct ring ring, int target)
{
    for (int tag = 0; tag < SIZES; tag++) {
        volley->data[tag] = pattern_new((size_t)sizes[tag], seed_of(ring.rank, tag));
        MPI_Isend(volley->data[tag], sizes[tag], MPI_BYTE, target, tag, MPI_COMM_WORLD,
                  &volley->requests[tag]);
    }
}

static void end_volley(struct volley *volley)
{
    MPI_Status statuses[SIZES];
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it loses track of the starting loop */
    MPI_Waitall(SIZES, volley->requests, statuses);
    for (int tag = 0; tag < SIZES; tag++)
        free(volley->data[tag]);
}

static void expect_envelope(const MPI_Status *status, int source, int tag)
{
    EXPECT(status->MPI_SOURCE == source && status->MPI_TAG == tag);
    EXPECT(count_of(status, MPI_BYTE) == sizes[tag]);
}

static void expect_message(const void *place, const MPI_Status *status, int source, int tag)
{
    expect_envelope(status, source, tag);
    EXPECT(pattern_holds(place, (size_t)sizes[tag], seed_of(source, tag)));
}

static void receive_from_anyone(struct ring ring, void *place)
{
    int *next_tags = zeroed((size_t)ring.size * sizeof *next_tags);
    for (int i = 0; i < ring.size * SIZES; i++) {
        MPI_Status status;
        MPI_Recv(place, LARGE, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        int source = status.MPI_SOURCE;
        EXPECT(source >= 0 && source < ring.size && next_tags[source] < SIZES);
        expect_message(place, &status, source, next_tags[source]++);
    }
    free(next_tags);
}

void check_wildcards(struct ring ring)
{
    void *place = zeroed(LARGE);
    struct volley volley;
    start_volley(&volley, ring, 0);
    if (ring.rank == 0)
        receive_from_anyone(ring, place);
    end_volley(&volley);
    MPI_Barrier(MPI_COMM_WORLD);

    /* The last is taken by its tag, which leaves the others unexpected and in their order. */
    MPI_Status status;
    start_volley(&volley, ring, ring.right);
    MPI_Recv(place, LARGE, MPI_BYTE, MPI_ANY_SOURCE, SIZES - 1, MPI_COMM_WORLD, &status);
    expect_message(place, &status, ring.left, SIZES - 1);
    for (int tag = 0; tag < SIZES - 1; tag++) {
        MPI_Recv(place, LARGE, MPI_BYTE, ring.left, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        expect_message(place, &status, ring.left, tag);
    }
    end_volley(&volley);
    free(place);
}

static void probe_then_receive(struct ring ring, void *place)
{
    for (int tag = 0; tag < SIZES; tag++) {
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        expect_envelope(&status, ring.left, tag);
        for (int found = 0; !found;)
            MPI_Iprobe(ring.left, tag, MPI_COMM_WORLD, &found, &status);
        expect_envelope(&status, ring.left, tag);
        MPI_Recv(place, sizes[tag], MPI_BYTE, ring.left, tag, MPI_COMM_WORLD, &status);
        expect_message(place, &status, ring.left, tag);
    }
}

/* A matched probe hides its message from later ones, and the messages may be taken in any order. */
static void claim_then_receive(struct ring ring, void *place)
{
    MPI_Message messages[SIZES];
    MPI_Status status;
    for (int tag = 0; tag < SIZES; tag++) {
        if (tag % 2)
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &messages[tag], &status);
        for (int found = tag % 2; !found;)
            MPI_Improbe(ring.left, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &messages[tag], &status);
        expect_envelope(&status, ring.left, tag);
    }
    int found = 1;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    EXPECT(!found);
    for (int tag = SIZES - 1; tag >= 0; tag--) {
        MPI_Mrecv(place, sizes[tag], MPI_BYTE, &messages[tag], &status);
        expect_message(place, &status, ring.left, tag);
    }
}

void check_probes(struct ring ring)
{
    void *place = zeroed(LARGE);
    struct volley volley;
    start_volley(&volley, ring, ring.right);
    probe_then_receive(ring, place);
    end_volley(&volley);
    start_volley(&volley, ring, ring.right);
    claim_then_receive(ring, place);
    end_volley(&volley);
    free(place);
}

static int was_canceled(MPI_Request *request, MPI_Status *status)
{
    int canceled = -1;
    MPI_Wait(request, status);
    MPI_Test_cancelled(status, &canceled);
    return canceled;
}

/* A canceled receive takes nothing: the message that comes later goes to the next one. */
static void cancel_receive(struct ring ring, int source)
{
    int abandoned = -1;
    int from = -1;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&abandoned, 1, MPI_INT, source, 0, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    EXPECT(was_canceled(&request, &status));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Sendrecv(&ring.rank, 1, MPI_INT, ring.right, 0, &from, 1, MPI_INT, source, 0,
                 MPI_COMM_WORLD, &status);
    EXPECT(from == ring.left && abandoned == -1);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Either the cancel works and nothing arrives, or it does not and all of the message does. */
static void cancel_send(struct ring ring, int tag)
{
    void *data = pattern_new((size_t)sizes[tag], seed_of(ring.rank, tag));
    void *place = zeroed((size_t)sizes[tag]);
    MPI_Request send;
    MPI_Request receive;
    MPI_Status status;
    MPI_Isend(data, sizes[tag], MPI_BYTE, ring.right, tag, MPI_COMM_WORLD, &send);
    MPI_Cancel(&send);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Irecv(place, sizes[tag], MPI_BYTE, ring.left, tag, MPI_COMM_WORLD, &receive);
    int canceled = was_canceled(&send, &status);
    MPI_Sendrecv_replace(&canceled, 1, MPI_INT, ring.right, SIZES, ring.left, SIZES, MPI_COMM_WORLD,
                         &status);
    if (canceled)
        MPI_Cancel(&receive);
    EXPECT(was_canceled(&receive, &status) == canceled);
    if (!canceled)
        expect_message(place, &status, ring.left, tag);
    free(place);
    free(data);
}

void check_cancels(struct ring ring)
{
    cancel_receive(ring, ring.left);
    cancel_receive(ring, MPI_ANY_SOURCE);
    for (int tag = 0; tag < SIZES; tag++)
        cancel_send(ring, tag);
}

/* The receive fails, writes nothing past its end, and leaves the next message whole. */
void check_truncation(struct ring ring)
{
    struct volley volley;
    start_volley(&volley, ring, ring.right);
    for (int tag = 0; tag < SIZES; tag++) {
        int room = sizes[tag] / 2;
        size_t rest = (size_t)(sizes[tag] - room);
        char *place = zeroed((size_t)sizes[tag]);
        pattern_fill(place + room, rest, -1);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        int error =
            MPI_Recv(place, room, MPI_BYTE, ring.left, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
        MPI_Error_class(error, &error);
        EXPECT(error == (rest ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
        EXPECT(pattern_holds(place + room, rest, -1));
        free(place);
    }
    end_volley(&volley);
}
