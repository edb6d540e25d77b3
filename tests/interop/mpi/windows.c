/* One-sided operations on windows of each flavour, under each kind of synchronization. */
#include "mpi/parts.h"

#include <stddef.h>
#include <stdint.h>

enum { SUMS = 300, ROUNDS = 3 };

/* What each rank exposes. */
struct exposed {
    int64_t tickets;
    int64_t guarded;
    int64_t winner;
    int64_t sums[SUMS];
    char small[SMALL];
    char large[LARGE];
};

enum flavour { ALLOCATED, CREATED, DYNAMIC, FLAVOURS };

struct window {
    struct ring ring;
    MPI_Win handle;
    struct exposed *own;
    MPI_Aint *bases; /* each rank's displacement of its struct */
};

#define AT(window, rank, field) ((window)->bases[rank] + (MPI_Aint)offsetof(struct exposed, field))

static void open_window(struct window *window, enum flavour flavour)
{
    MPI_Aint size = sizeof *window->own;
    MPI_Aint base = 0;
    if (flavour == ALLOCATED) {
        MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window->own, &window->handle);
        memset(window->own, 0, sizeof *window->own);
    } else if (flavour == CREATED) {
        window->own = zeroed(sizeof *window->own);
        MPI_Win_create(window->own, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window->handle);
    } else {
        window->own = zeroed(sizeof *window->own);
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window->handle);
        MPI_Win_attach(window->handle, window->own, size);
        MPI_Get_address(window->own, &base);
    }
    window->bases = zeroed((size_t)window->ring.size * sizeof base);
    MPI_Allgather(&base, 1, MPI_AINT, window->bases, 1, MPI_AINT, MPI_COMM_WORLD);
}

static void close_window(struct window *window, enum flavour flavour)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (flavour == DYNAMIC)
        MPI_Win_detach(window->handle, window->own);
    MPI_Win_free(&window->handle);
    if (flavour != ALLOCATED)
        free(window->own);
    free(window->bases);
}

static void put_and_get_between_fences(const struct window *window)
{
    struct ring ring = window->ring;
    void *data = pattern_new(LARGE, ring.rank);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window->handle);
    MPI_Put(data, LARGE, MPI_BYTE, ring.right, AT(window, ring.right, large), LARGE, MPI_BYTE,
            window->handle);
    MPI_Win_fence(0, window->handle);
    EXPECT(pattern_holds(window->own->large, LARGE, ring.left));
    memset(data, 0, LARGE);
    MPI_Get(data, LARGE, MPI_BYTE, ring.right, AT(window, ring.right, large), LARGE, MPI_BYTE,
            window->handle);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window->handle);
    EXPECT(pattern_holds(data, LARGE, ring.rank));
    free(data);
}

static MPI_Group group_of(int rank)
{
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &group);
    MPI_Group_free(&world);
    return group;
}

static void put_between_post_and_wait(const struct window *window)
{
    struct ring ring = window->ring;
    void *data = pattern_new(SMALL, ring.rank);
    MPI_Group origin = group_of(ring.left);
    MPI_Group target = group_of(ring.right);
    MPI_Win_post(origin, 0, window->handle);
    MPI_Win_start(target, 0, window->handle);
    MPI_Put(data, SMALL, MPI_BYTE, ring.right, AT(window, ring.right, small), SMALL, MPI_BYTE,
            window->handle);
    MPI_Win_complete(window->handle);
    MPI_Win_wait(window->handle);
    EXPECT(pattern_holds(window->own->small, SMALL, ring.left));
    MPI_Group_free(&target);
    MPI_Group_free(&origin);
    free(data);
}

/* A plain read and write, which only the lock keeps from losing an update. */
static void count_under_an_exclusive_lock(const struct window *window)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t value = -1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->handle);
        MPI_Get(&value, 1, MPI_INT64_T, 0, AT(window, 0, guarded), 1, MPI_INT64_T, window->handle);
        MPI_Win_flush(0, window->handle);
        value++;
        MPI_Put(&value, 1, MPI_INT64_T, 0, AT(window, 0, guarded), 1, MPI_INT64_T, window->handle);
        MPI_Win_unlock(0, window->handle);
    }
}

/* Every ticket is drawn once, and one rank alone finds the winner's place empty. */
static void accumulate_under_a_shared_lock(const struct window *window)
{
    const int64_t one = 1;
    const int64_t empty = 0;
    int64_t terms[SUMS];
    for (int i = 0; i < SUMS; i++)
        terms[i] = i;
    int64_t tickets[ROUNDS];
    int64_t found = -1;
    MPI_Win_lock_all(0, window->handle);
    MPI_Accumulate(terms, SUMS, MPI_INT64_T, 0, AT(window, 0, sums), SUMS, MPI_INT64_T, MPI_SUM,
                   window->handle);
    for (int round = 0; round < ROUNDS; round++)
        MPI_Fetch_and_op(&one, &tickets[round], MPI_INT64_T, 0, AT(window, 0, tickets), MPI_SUM,
                         window->handle);
    MPI_Compare_and_swap(&one, &empty, &found, MPI_INT64_T, 0, AT(window, 0, winner),
                         window->handle);
    MPI_Win_unlock_all(window->handle);

    int64_t totals[] = {0, found == empty};
    for (int round = 0; round < ROUNDS; round++) {
        EXPECT(tickets[round] >= 0 && tickets[round] < (int64_t)window->ring.size * ROUNDS);
        totals[0] += INT64_C(1) << tickets[round];
    }
    MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(totals[0] == (INT64_C(1) << window->ring.size * ROUNDS) - 1);
    EXPECT(totals[1] == 1);
}

static void read_the_totals(const struct window *window)
{
    int64_t guarded = -1;
    int64_t sums[SUMS] = {0};
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->handle);
    MPI_Get(&guarded, 1, MPI_INT64_T, 0, AT(window, 0, guarded), 1, MPI_INT64_T, window->handle);
    MPI_Get_accumulate(NULL, 0, MPI_INT64_T, sums, SUMS, MPI_INT64_T, 0, AT(window, 0, sums), SUMS,
                       MPI_INT64_T, MPI_NO_OP, window->handle);
    MPI_Win_unlock(0, window->handle);
    EXPECT(guarded == (int64_t)window->ring.size * ROUNDS);
    for (int64_t i = 0; i < SUMS; i++)
        EXPECT(sums[i] == i * window->ring.size);
}

void check_windows(struct ring ring)
{
    for (enum flavour flavour = ALLOCATED; flavour < FLAVOURS; flavour++) {
        struct window window = {.ring = ring};
        open_window(&window, flavour);
        put_and_get_between_fences(&window);
        put_between_post_and_wait(&window);
        MPI_Barrier(MPI_COMM_WORLD);
        count_under_an_exclusive_lock(&window);
        accumulate_under_a_shared_lock(&window);
        read_the_totals(&window);
        close_window(&window, flavour);
    }
}
