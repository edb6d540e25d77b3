/* Runs seeds and says which fail, or checks how teams grow: see `usage`.
 *
 * A range runs in a child process, so that the seeds after a failure or a crash still run. */
#include "sim/job.h"
#include "sim/model.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REPLAY_EVERY = 50,
    SEED_SECONDS_MAX = 20,
    ENOUGH_TO_JUDGE = 500,
    ENOUGH_TEAMS = 200,
    EXIT_USAGE = 2
};

static const char usage[] = "usage: test_sim [--teams | --team SIZE] FIRST COUNT [--trace]\n"
                            "       test_sim --growth\n";

static bool runs_teams;
static uint64_t team_size; /* 0 lets each seed draw one */

static struct totals run(void)
{
    return runs_teams ? job_run(team_size) : world_run();
}

/* How many seeds did each thing. */
struct tally {
    uint64_t next, operations;
    uint64_t replayed, refetched, lent, retired, failed;
};

static void run_seed(uint64_t seed, bool traced, struct tally *tally)
{
    /* A loop that never returns to the scheduler ends the process. This counts processor time. */
    time_t seconds = SEED_SECONDS_MAX + (time_t)team_size / 4;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
    seed_begin(seed, traced);
    struct totals totals = run();
    tally->operations += totals.operations;
    tally->replayed += totals.replayed_bytes > 0;
    tally->refetched += totals.refetched_bytes > 0;
    tally->lent += totals.lent_bytes > 0;
    tally->retired += totals.retired > 0;
    tally->failed += totals.failed > 0;
    if (traced || seed % REPLAY_EVERY != 0)
        return;
    uint64_t digest = seed_digest();
    seed_begin(seed, false);
    run();
    REQUIRE(seed_digest() == digest, "a second run of the seed went another way");
}

/* Returns how many seeds failed. */
static uint64_t run_range(uint64_t end, bool traced, struct tally *tally)
{
    uint64_t failures = 0;
    while (tally->next < end) {
        int status = 0;
        pid_t child = fork();
        if (child == 0) {
            for (; tally->next < end; tally->next++)
                run_seed(tally->next, traced, tally);
            exit(EXIT_SUCCESS);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0)
            abort();
        if (status == 0)
            break;
        if (tally->next == end)
            fprintf(stderr, "the check for leaks fails after these seeds\n");
        else
            fprintf(stderr, "to see it, run the one seed: %" PRIu64 " 1 --trace\n", tally->next++);
        failures++;
    }
    return failures;
}

/* A simulator whose faults hit nothing would pass every seed. */
static bool faults_have_hit(const struct tally *tally, uint64_t count)
{
    if (runs_teams)
        return tally->replayed >= count / 4 && tally->refetched > 0 && tally->failed >= count / 4;
    return tally->replayed >= count / 4 && tally->refetched >= count / 20 && tally->lent > 0 &&
           tally->retired >= count / 4 && tally->failed >= count / 20;
}

static bool read_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && *end == '\0' && *number <= INT64_MAX;
}

/* Returns how many arguments choose the kind of seed. */
static int read_kind(int argc, char **argv)
{
    runs_teams = argc > 2 && strcmp(argv[1], "--teams") == 0;
    if (runs_teams)
        return 1;
    runs_teams = argc > 2 && strcmp(argv[1], "--team") == 0 && read_number(argv[2], &team_size) &&
                 team_size >= 1 && team_size <= PROCESSES_MAX;
    return runs_teams ? 2 : 0;
}

int main(int argc, char **argv)
{
    uint64_t first;
    uint64_t count;
    /* Settings would change what a seed does. */
    clearenv();
    if (argc == 2 && strcmp(argv[1], "--growth") == 0) {
        seed_begin(1, false);
        job_check_growth();
        return EXIT_SUCCESS;
    }
    int skipped = read_kind(argc, argv);
    argc -= skipped;
    argv += skipped;
    bool traced = argc == 4 && strcmp(argv[3], "--trace") == 0;
    if (argc != 3 + traced || !read_number(argv[1], &first) || !read_number(argv[2], &count)) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    /* Fresh pages would cost more than all else. */
    mallopt(M_MMAP_THRESHOLD, (int)(32 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)GIB);
    struct tally *tally =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tally == MAP_FAILED)
        abort();
    tally->next = first;
    uint64_t failures = 0;
    if (count == 1)
        run_seed(first, traced, tally);
    else
        failures = run_range(first + count, traced, tally);
    printf("%" PRIu64 " of %" PRIu64 " seeds failed; %" PRIu64 " operations\n"
           "seeds that replayed: %" PRIu64 ", refetched: %" PRIu64 ", lent pages: %" PRIu64
           ", retired a link: %" PRIu64 ", met a failure: %" PRIu64 "\n",
           failures, count, tally->operations, tally->replayed, tally->refetched, tally->lent,
           tally->retired, tally->failed);
    if (count >= (runs_teams ? ENOUGH_TEAMS : ENOUGH_TO_JUDGE) && !faults_have_hit(tally, count)) {
        printf("that is too few: the faults no longer hit\n");
        return EXIT_FAILURE;
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
