/* Usage: PROGRAM PART...  Runs those parts on every rank. Rank 0 names each one that has passed. */
#include "mpi/parts.h"

#include <stdio.h>

static const struct {
    const char *name;
    void (*check)(struct ring ring);
} parts[] = {
    {"modes", check_modes},
    {"wildcards", check_wildcards},
    {"probes", check_probes},
    {"cancels", check_cancels},
    {"truncation", check_truncation},
    {"datatypes", check_datatypes},
    {"collectives", check_collectives},
    {"windows", check_windows},
    {"threads", check_threads},
    {"overlap", check_overlap},
};

static void run_part(const char *name, struct ring ring)
{
    size_t index = 0;
    while (index < COUNT(parts) && strcmp(parts[index].name, name) != 0)
        index++;
    EXPECT(index < COUNT(parts));
    parts[index].check(ring);
    MPI_Barrier(MPI_COMM_WORLD);
    if (ring.rank == 0)
        printf("%s\n", name);
    fflush(stdout);
}

int main(int count, char **arguments)
{
    int wanted = MPI_THREAD_SINGLE;
    for (int i = 1; i < count; i++)
        if (strcmp(arguments[i], "threads") == 0)
            wanted = MPI_THREAD_MULTIPLE;
    int provided = -1;
    MPI_Init_thread(NULL, NULL, wanted, &provided);
    EXPECT(provided >= wanted);

    struct ring ring = join_ring();
    for (int i = 1; i < count; i++)
        run_part(arguments[i], ring);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
