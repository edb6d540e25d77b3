/* Measures what a fault costs a transfer of 1 MiB messages over two rails, and whether unequal
 * rails add up. Every trial has fresh hosts and processes, and the default settings.
 *
 *     bench_rails [TRIALS] */
#include "rails/pair.h"

#include <stdlib.h>

enum { TRIALS_DEFAULT = 5, TRIALS_MAX = 100, SLOW_MEGABITS = 1000, FAST_MEGABITS = 2000 };

enum row {
    PAUSE_UNBROKEN,
    PAUSE_RESET,
    PAUSE_LINK_DOWN,
    PAUSE_DROP,
    RETURN_RESET,
    RETURN_LINK_DOWN,
    RETURN_DROP,
    KILLED_SHM,
    KILLED_TCP,
    SHARE,
    ROWS
};

static const struct {
    const char *what;
    double target; /* Or 0. */
} rows[ROWS] = {
    [PAUSE_UNBROKEN] = {"longest pause with no fault", 0},
    [PAUSE_RESET] = {"pause after a reset", 100},
    [PAUSE_LINK_DOWN] = {"pause after a link-down", 100},
    [PAUSE_DROP] = {"pause after a silent drop", 1000},
    [RETURN_RESET] = {"rail carries data again after a reset", 2000},
    [RETURN_LINK_DOWN] = {"rail carries data again after a link-up", 2000},
    [RETURN_DROP] = {"rail carries data again after dropping ends", 2000},
    [KILLED_SHM] = {"killed peer reported, shm", 100},
    [KILLED_TCP] = {"killed peer reported, TCP", 100},
    [SHARE] = {"payload over 1 and 2 Gb/s rails, of their sum", 90},
};

/* In milliseconds, but for SHARE, which is in percent. */
static double samples[ROWS][TRIALS_MAX];

static struct pair *start_between(unsigned sender_host)
{
    require(make_rails(SLOW_MEGABITS, FAST_MEGABITS));
    return pair_start(sender_host);
}

static void measure_unbroken(unsigned trial)
{
    struct pair *pair = start_between(0);
    pair->longest_pause = 0;
    uint64_t bytes = pair->bytes;
    double start = now();
    rest(2);
    double megabits = (double)(pair->bytes - bytes) * 8e-6 / (now() - start);
    samples[SHARE][trial] = 100 * megabits / (SLOW_MEGABITS + FAST_MEGABITS);
    samples[PAUSE_UNBROKEN][trial] = pair->longest_pause * 1e3;
    samples[KILLED_TCP][trial] = pair_kill_sender(pair) * 1e3;
}

/* The fault hits the rail that carries the sender's messages, from each host in turn. */
static void measure_fault(enum fault_kind kind, double outage, unsigned trial, enum row pause,
                          enum row recovery)
{
    struct pair *pair = start_between(0);
    struct fault fault = {kind, pair->main_rail, trial % HOSTS};
    pair->longest_pause = 0;
    double repaired = now();
    require(testbed_break(fault));
    if (kind != FAULT_RESET) {
        double broken = now();
        pair_await_flow(pair);
        rest(broken + outage - now());
        repaired = now();
        require(testbed_repair(fault));
    }
    samples[recovery][trial] = (pair_await_rail(pair, fault.rail) - repaired) * 1e3;
    pair_await_flow(pair);
    samples[pause][trial] = pair->longest_pause * 1e3;
    require(pair->downs > 0 || sandbox_fail("the fault took no lane down"));
    pair_stop(pair);
}

static int compare(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static void print_row(enum row row, unsigned trials)
{
    double *sorted = samples[row];
    qsort(sorted, trials, sizeof *sorted, compare);
    bool share = row == SHARE;
    const char *unit = share ? "%" : " ms";
    double median = (sorted[trials / 2] + sorted[(trials - 1) / 2]) / 2;
    double worst = sorted[share ? 0 : trials - 1];
    double target = rows[row].target;
    printf("| %s | %.1f%s | %.1f%s | ", rows[row].what, median, unit, worst, unit);
    if (target > 0)
        printf("%s %.0f%s | %s |\n", share ? "at least" : "at most", target, unit,
               (share ? worst >= target : worst <= target) ? "yes" : "no");
    else
        puts("| |");
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long count = argc > 1 ? strtol(argv[1], &end, 10) : TRIALS_DEFAULT;
    require((argc <= 2 && !(end && *end) && count >= 1 && count <= TRIALS_MAX) ||
            sandbox_fail("the only argument is a number of trials, from 1 to %d", TRIALS_MAX));
    require(sandbox_enter());

    unsigned trials = (unsigned)count;
    for (unsigned trial = 0; trial < trials; trial++) {
        /* Long enough for the back-off to reach its limit, and ending at different points of it. */
        double outage = 2.5 + (double)trial / trials;
        measure_unbroken(trial);
        measure_fault(FAULT_RESET, 0, trial, PAUSE_RESET, RETURN_RESET);
        measure_fault(FAULT_LINK_DOWN, outage, trial, PAUSE_LINK_DOWN, RETURN_LINK_DOWN);
        measure_fault(FAULT_DROP_BOTH, outage, trial, PAUSE_DROP, RETURN_DROP);
        samples[KILLED_SHM][trial] = pair_kill_sender(start_between(1)) * 1e3;
    }
    printf("| what | median of %u | worst | target | met |\n|---|---|---|---|---|\n", trials);
    for (enum row row = 0; row < ROWS; row++)
        print_row(row, trials);
    return EXIT_SUCCESS;
}
