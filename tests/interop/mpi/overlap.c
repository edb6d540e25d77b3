/* A large send ends while its receiver, which has posted, makes no call. That needs a progress
 * thread. The sender tells of it by removing a file, so the ranks must share one host. */
#include "mpi/parts.h"

#include <stdio.h>
#include <unistd.h>

enum { NAME_TAG = 1, DATA_TAG = 2, NAME_SIZE = 1024, NAP_MICROSECONDS = 2000, NAPS = 100000 };

static void receive_asleep(void *place, int count, MPI_Datatype type, int sender)
{
    const char *folder = getenv("TMPDIR");
    char name[NAME_SIZE] = "";
    snprintf(name, sizeof name, "%s/asleep-XXXXXX", folder ? folder : "/tmp");
    int file = mkstemp(name);
    EXPECT(file >= 0 && close(file) == 0);
    MPI_Request receive;
    MPI_Request send;
    MPI_Irecv(place, count, type, sender, DATA_TAG, MPI_COMM_WORLD, &receive);
    MPI_Isend(name, sizeof name, MPI_CHAR, sender, NAME_TAG, MPI_COMM_WORLD, &send);
    for (int naps = 0; access(name, F_OK) == 0; naps++) {
        EXPECT(naps < NAPS);
        usleep(NAP_MICROSECONDS);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
}

static void send_and_wake(int receiver, int seed)
{
    char name[NAME_SIZE];
    void *data = pattern_new(LARGE, seed);
    MPI_Recv(name, sizeof name, MPI_CHAR, receiver, NAME_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Ssend(data, LARGE, MPI_BYTE, receiver, DATA_TAG, MPI_COMM_WORLD);
    EXPECT(unlink(name) == 0);
    free(data);
}

void check_overlap(struct ring ring)
{
    if (ring.rank % 2 == 0) {
        send_and_wake(ring.right, 1);
        send_and_wake(ring.right, 2);
        return;
    }
    char *place = zeroed(2 * (size_t)LARGE);
    receive_asleep(place, LARGE, MPI_BYTE, ring.left);
    EXPECT(pattern_holds(place, LARGE, 1));

    MPI_Datatype every_other;
    MPI_Type_vector(LARGE, 1, 2, MPI_BYTE, &every_other);
    MPI_Type_commit(&every_other);
    receive_asleep(place, 1, every_other, ring.left);
    MPI_Type_free(&every_other);
    for (size_t i = 0; i < LARGE; i++)
        place[i] = place[2 * i];
    EXPECT(pattern_holds(place, LARGE, 2));
    free(place);
}
