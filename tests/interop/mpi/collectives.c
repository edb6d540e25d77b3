/* Collectives, with a few elements and with many, on the world and on halves of it. */
#include "mpi/parts.h"

/* `mine` and `all` have a block of `count` ints for each rank. */
struct team {
    MPI_Comm comm;
    int rank;
    int size;
    int count;
    int *mine;
    int *all;
};

/* What a rank has at an index of `mine`. */
static int value_of(int rank, int index)
{
    return (rank + 1) * (index + 3);
}

static int sum_below(int ranks, int index)
{
    return ranks * (ranks + 1) / 2 * (index + 3);
}

static void wipe(const struct team *team)
{
    memset(team->all, 0, (size_t)team->size * (size_t)team->count * sizeof(int));
}

/* `all` has the given block of every rank. */
static void expect_blocks(const struct team *team, int block)
{
    for (int i = 0; i < team->size * team->count; i++)
        EXPECT(team->all[i] == value_of(i / team->count, block * team->count + i % team->count));
    wipe(team);
}

static void expect_block_of(const struct team *team, int rank, int block)
{
    for (int i = 0; i < team->count; i++)
        EXPECT(team->all[i] == value_of(rank, block * team->count + i));
    wipe(team);
}

static void expect_sums(const struct team *team, int ranks, int block)
{
    for (int i = 0; i < team->count; i++)
        EXPECT(team->all[i] == sum_below(ranks, block * team->count + i));
    wipe(team);
}

static void check_movement(const struct team *team)
{
    int root = team->size - 1;
    int count = team->count;
    MPI_Bcast(team->rank == root ? team->mine : team->all, count, MPI_INT, root, team->comm);
    if (team->rank != root)
        expect_block_of(team, root, 0);
    MPI_Scatter(team->mine, count, MPI_INT, team->all, count, MPI_INT, root, team->comm);
    expect_block_of(team, root, team->rank);
    MPI_Gather(team->mine, count, MPI_INT, team->all, count, MPI_INT, root, team->comm);
    if (team->rank == root)
        expect_blocks(team, 0);
    MPI_Allgather(team->mine, count, MPI_INT, team->all, count, MPI_INT, team->comm);
    expect_blocks(team, 0);
    MPI_Alltoall(team->mine, count, MPI_INT, team->all, count, MPI_INT, team->comm);
    expect_blocks(team, team->rank);
}

static void check_reductions(const struct team *team)
{
    int count = team->count;
    MPI_Reduce(team->mine, team->all, count, MPI_INT, MPI_SUM, 0, team->comm);
    if (team->rank == 0)
        expect_sums(team, team->size, 0);
    MPI_Allreduce(team->mine, team->all, count, MPI_INT, MPI_SUM, team->comm);
    expect_sums(team, team->size, 0);
    MPI_Scan(team->mine, team->all, count, MPI_INT, MPI_SUM, team->comm);
    expect_sums(team, team->rank + 1, 0);
    MPI_Reduce_scatter_block(team->mine, team->all, count, MPI_INT, MPI_SUM, team->comm);
    expect_sums(team, team->size, team->rank);

    MPI_Request request;
    MPI_Iallreduce(team->mine, team->all, count, MPI_INT, MPI_MAX, team->comm, &request);
    MPI_Barrier(team->comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_block_of(team, team->size - 1, 0);
}

static void check_team(MPI_Comm comm, int count)
{
    struct team team = {.comm = comm, .count = count};
    MPI_Comm_rank(comm, &team.rank);
    MPI_Comm_size(comm, &team.size);
    size_t bytes = (size_t)team.size * (size_t)count * sizeof(int);
    team.mine = zeroed(bytes);
    team.all = zeroed(bytes);
    for (int i = 0; i < team.size * count; i++)
        team.mine[i] = value_of(team.rank, i);
    check_movement(&team);
    check_reductions(&team);
    free(team.all);
    free(team.mine);
}

void check_collectives(struct ring ring)
{
    check_team(MPI_COMM_WORLD, TINY);
    check_team(MPI_COMM_WORLD, MEDIUM);
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, ring.rank % 2, -ring.rank, &half);
    check_team(half, SMALL);
    MPI_Comm_free(&half);
}
