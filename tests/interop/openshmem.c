/* An OpenSHMEM program that checks puts, gets, atomics, locks and collectives, on the symmetric
 * heap and on static data. The first process names each part that has passed. */
#include "expect.h"

#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE = 1200007, STRIDED = 50, ROUNDS = 3 };

struct ring {
    int rank;
    int size;
    int left;
    int right;
};

/* The variables that atomics work on. One set is static, and one is on the heap. */
struct cells {
    long tickets;
    long guarded;
    long lock;
    long winner; /* Open MPI 4.1.4 overruns its own stack in a compare-and-swap on an int. */
    unsigned long bits;
    int total;
    int swapped;
};

static void passed(struct ring ring, const char *part)
{
    shmem_barrier_all();
    if (ring.rank == 0)
        printf("%s\n", part);
    fflush(stdout);
}

static void put_and_get(struct ring ring, void *symmetric, size_t size)
{
    void *data = pattern_new(size, ring.rank);
    shmem_putmem(symmetric, data, size, ring.right);
    shmem_barrier_all();
    EXPECT(pattern_holds(symmetric, size, ring.left));
    memset(data, 0, size);
    shmem_getmem_nbi(data, symmetric, size, ring.right);
    shmem_quiet();
    EXPECT(pattern_holds(data, size, ring.rank));
    shmem_barrier_all();
    free(data);
}

/* A fence keeps the flag behind the data. */
static void put_then_flag(struct ring ring, void *symmetric)
{
    static long flag;
    void *data = pattern_new(LARGE, ring.size + ring.rank);
    shmem_putmem_nbi(symmetric, data, LARGE, ring.right);
    shmem_fence();
    shmem_long_p(&flag, 1, ring.right);
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
    EXPECT(pattern_holds(symmetric, LARGE, ring.size + ring.left));
    shmem_quiet();
    free(data);
}

static void put_strided(struct ring ring)
{
    static int spread[2 * STRIDED];
    int dense[STRIDED];
    for (int i = 0; i < STRIDED; i++)
        dense[i] = ring.rank * STRIDED + i + 1;
    shmem_int_iput(spread, dense, 2, 1, STRIDED, ring.right);
    shmem_barrier_all();
    for (int i = 0; i < 2 * STRIDED; i++)
        EXPECT(spread[i] == (i % 2 ? 0 : ring.left * STRIDED + i / 2 + 1));
}

/* Every ticket is drawn once, and one process alone finds the winner's place empty. */
static void run_atomics(struct ring ring, struct cells *cells)
{
    for (int round = 0; round < ROUNDS; round++) {
        long ticket = shmem_long_atomic_fetch_inc(&cells->tickets, 0);
        EXPECT(ticket >= 0 && ticket < (long)ring.size * ROUNDS);
        shmem_ulong_atomic_xor(&cells->bits, 1UL << ticket, 0);
    }
    if (shmem_long_atomic_compare_swap(&cells->winner, 0, ring.rank + 1, 0) == 0)
        shmem_int_atomic_add(&cells->total, 1, 0);
    EXPECT(shmem_int_atomic_swap(&cells->swapped, ring.rank + 1, ring.right) == 0);
    shmem_barrier_all();
    EXPECT(cells->swapped == ring.left + 1);
    EXPECT(shmem_ulong_atomic_fetch(&cells->bits, 0) == (1UL << ring.size * ROUNDS) - 1);
    EXPECT(shmem_int_g(&cells->total, 0) == 1);
}

static void count_under_a_lock(struct ring ring, struct cells *cells)
{
    for (int round = 0; round < ROUNDS; round++) {
        shmem_set_lock(&cells->lock);
        shmem_long_p(&cells->guarded, shmem_long_g(&cells->guarded, 0) + 1, 0);
        shmem_quiet();
        shmem_clear_lock(&cells->lock);
    }
    shmem_barrier_all();
    EXPECT(shmem_long_g(&cells->guarded, 0) == (long)ring.size * ROUNDS);
}

static void reduce(struct ring ring)
{
    static long sync[SHMEM_REDUCE_SYNC_SIZE];
    static int work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1];
    static int term;
    static int sum;
    for (size_t i = 0; i < COUNT(sync); i++)
        sync[i] = SHMEM_SYNC_VALUE;
    term = ring.rank + 1;
    shmem_barrier_all();
    shmem_int_sum_to_all(&sum, &term, 1, 0, 0, ring.size, work, sync);
    EXPECT(sum == ring.size * (ring.size + 1) / 2);
}

int main(void)
{
    static char static_bytes[1001];
    static struct cells static_cells;
    shmem_init();
    struct ring ring = {.rank = shmem_my_pe(), .size = shmem_n_pes()};
    ring.left = (ring.rank + ring.size - 1) % ring.size;
    ring.right = (ring.rank + 1) % ring.size;
    void *heap_bytes = shmem_malloc(LARGE);
    struct cells *heap_cells = shmem_malloc(sizeof *heap_cells);
    EXPECT(heap_bytes && heap_cells);
    memset(heap_cells, 0, sizeof *heap_cells);

    put_and_get(ring, static_bytes, sizeof static_bytes);
    put_and_get(ring, heap_bytes, 7);
    put_and_get(ring, heap_bytes, LARGE);
    put_then_flag(ring, heap_bytes);
    put_strided(ring);
    passed(ring, "transfers");
    run_atomics(ring, &static_cells);
    run_atomics(ring, heap_cells);
    passed(ring, "atomics");
    count_under_a_lock(ring, &static_cells);
    passed(ring, "locks");
    reduce(ring);
    passed(ring, "collectives");

    shmem_free(heap_cells);
    shmem_free(heap_bytes);
    shmem_finalize();
    return EXIT_SUCCESS;
}
