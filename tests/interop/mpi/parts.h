/* The parts of an MPI program that checks what it receives. Every rank runs each part. MPI's own
 * errors are fatal, so no call's result needs a check. */
#ifndef INTEROP_MPI_PARTS_H
#define INTEROP_MPI_PARTS_H

#include "expect.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* A rank's place in a ring of an even number of ranks. */
struct ring {
    int rank;
    int size;
    int left;
    int right;
};

static inline struct ring join_ring(void)
{
    struct ring ring;
    MPI_Comm_rank(MPI_COMM_WORLD, &ring.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ring.size);
    EXPECT(ring.size % 2 == 0);
    ring.left = (ring.rank + ring.size - 1) % ring.size;
    ring.right = (ring.rank + 1) % ring.size;
    return ring;
}

/* Sizes for each of Plait's protocols on either transport, none a multiple of anything. */
enum { TINY = 7, SMALL = 1001, MEDIUM = 40003, LARGE = 1200007 };

static inline int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count = -1;
    MPI_Get_count(status, type, &count);
    return count;
}

void check_modes(struct ring ring);
void check_wildcards(struct ring ring);
void check_probes(struct ring ring);
void check_cancels(struct ring ring);
void check_truncation(struct ring ring);
void check_datatypes(struct ring ring);
void check_collectives(struct ring ring);
void check_windows(struct ring ring);
void check_threads(struct ring ring);
void check_overlap(struct ring ring);

#endif
