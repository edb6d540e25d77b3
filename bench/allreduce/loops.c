/* Times an allreduce with the same loops and the same heap buffers on every library. A launcher
 * starts it, and rank 0 prints a JSON object for each size.
 *
 *     PROGRAM time SECONDS BYTES...      sums back to back, for about that long
 *     PROGRAM overlap TRIALS BYTES...    single sums, during which the ranks sleep or compute
 *
 * Every figure is the slowest rank's, and every run's result is checked. */
#include "../machine.h"
#include "library.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { RANKS_MAX = 64, TRIALS_MAX = 1000, BYTES_MAX = 1 << 30, PAGE = 4096, PERIOD = 251 };

static size_t rank, ranks;

static struct {
    float *input, *output;
    size_t count;
    size_t round; /* Each has other numbers. */
} data;

static void require(bool ok, const char *why)
{
    if (!ok) {
        fprintf(stderr, "allreduce: %s\n", why);
        exit(EXIT_FAILURE);
    }
}

/* The largest of the ranks' values, which also makes it a barrier. */
static double largest(double value)
{
    float own[RANKS_MAX] = {0};
    float all[RANKS_MAX];
    own[rank] = (float)value;
    library_sum(own, all, ranks);
    float most = all[0];
    for (size_t i = 1; i < ranks; i++)
        most = all[i] > most ? all[i] : most;
    return most;
}

/* Small whole numbers, whose sum is exact in any order. */
static size_t term(size_t index)
{
    return (index + data.round) % PERIOD;
}

/* Returns when it started, which is at about the same moment on every rank. */
static double begin_round(void)
{
    data.round++;
    for (size_t i = 0; i < data.count; i++)
        data.input[i] = (float)(term(i) + rank);
    largest(0);
    return seconds_now();
}

/* The ranks meet first: a library may still need this one's calls to finish the others' sums. */
static double end_round(double figure)
{
    figure = largest(figure);
    size_t sum_of_ranks = ranks * (ranks - 1) / 2;
    for (size_t i = 0; i < data.count; i++)
        require(data.output[i] == (float)(term(i) * ranks + sum_of_ranks), "a sum is wrong");
    return figure;
}

static double time_sums(size_t iterations)
{
    double start = begin_round();
    for (size_t i = 0; i < iterations; i++)
        library_sum(data.input, data.output, data.count);
    return end_round(seconds_now() - start);
}

/* Runs of doubling length warm up, until one takes over half of the time. That one counts. */
static double seconds_per_sum(double time)
{
    time_sums(1);
    for (size_t iterations = 2, long_runs = 0;; iterations *= 2) {
        double seconds = time_sums(iterations);
        /* A stall can make one short run long, and so the run before has to agree. */
        long_runs = seconds >= time / 4 ? long_runs + 1 : 0;
        if (long_runs >= 2 && seconds >= time / 2)
            return seconds / (double)iterations;
    }
}

static int by_value(const void *a, const void *b)
{
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

/* Returns the seconds inside the library's calls, and counts a sum that was complete everywhere. */
static double sleep_beside_sum(double seconds, size_t *complete)
{
    double start = begin_round();
    library_start(data.input, data.output, data.count);
    double inside = seconds_now() - start;
    usleep((useconds_t)(seconds * 1e6));
    start = seconds_now();
    bool ended = library_test();
    if (!ended)
        library_wait();
    inside = end_round(inside + seconds_now() - start);
    *complete += largest(!ended) == 0;
    return inside;
}

/* Work that needs a core and no memory. Returns its seconds. */
static double compute(size_t steps)
{
    double start = seconds_now();
    for (uint64_t value = 1; steps > 0; steps--) {
        value = value * value + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return seconds_now() - start;
}

static size_t steps_for(double seconds)
{
    enum { STEPS = 1000 * 1000 };
    double times[9];
    for (size_t i = 0; i < sizeof times / sizeof *times; i++)
        times[i] = largest(compute(STEPS));
    return (size_t)(STEPS * seconds / median(times, sizeof times / sizeof *times)) + 1;
}

/* Returns how many times as long the work takes with a sum around it. */
static double compute_beside_sum(size_t steps)
{
    double alone = largest(compute(steps));
    double start = begin_round();
    library_start(data.input, data.output, data.count);
    compute(steps);
    library_wait();
    return end_round(seconds_now() - start) / alone;
}

static void measure_overlap(size_t trials, size_t bytes)
{
    static double figures[TRIALS_MAX];
    time_sums(2);
    for (size_t i = 0; i < trials; i++)
        figures[i] = time_sums(1);
    double usual = median(figures, trials);

    size_t complete = 0;
    for (size_t i = 0; i < trials; i++)
        figures[i] = sleep_beside_sum(2 * usual, &complete);
    double inside = median(figures, trials);

    size_t steps = steps_for(2 * usual);
    for (size_t i = 0; i < trials; i++)
        figures[i] = compute_beside_sum(steps);
    if (rank == 0)
        printf("{\"bytes\": %zu, \"usual_us\": %.6g, \"trials\": %zu, \"complete\": %zu, "
               "\"inside_us\": %.6g, \"slowdown\": %.6g}\n",
               bytes, usual * 1e6, trials, complete, inside * 1e6, median(figures, trials));
}

static void measure_time(double time, size_t bytes)
{
    double seconds = seconds_per_sum(time);
    if (rank == 0)
        printf("{\"bytes\": %zu, \"latency_us\": %.6g}\n", bytes, seconds * 1e6);
}

static double number_within(const char *text, double least, double most, const char *why)
{
    char *end;
    double number = strtod(text, &end);
    require(*end == '\0' && number >= least && number <= most, why);
    return number;
}

int main(int count, char **arguments)
{
    require(count >= 4 &&
                (strcmp(arguments[1], "time") == 0 || strcmp(arguments[1], "overlap") == 0),
            "give 'time SECONDS' or 'overlap TRIALS', and then sizes in bytes");
    bool overlaps = strcmp(arguments[1], "overlap") == 0;
    double amount = overlaps
                        ? number_within(arguments[2], 1, TRIALS_MAX, "trials are 1 to 1000")
                        : number_within(arguments[2], 0.001, 3600, "seconds are 0.001 to 3600");
    require(pin_launched_rank(), "cannot pin a rank; start this with mpirun");
    library_open(&rank, &ranks);
    require(ranks <= RANKS_MAX, "it takes up to 64 ranks");
    for (int i = 3; i < count; i++) {
        data.count =
            (size_t)number_within(arguments[i], 4, BYTES_MAX, "sizes are 4 B to 1 GiB") / 4;
        size_t bytes = data.count * sizeof(float);
        size_t pages = (bytes + PAGE - 1) / PAGE;
        data.input = aligned_alloc(PAGE, pages * PAGE);
        data.output = aligned_alloc(PAGE, pages * PAGE);
        require(data.input && data.output, "no memory is left for the buffers");
        memset(data.output, 0xff, bytes);
        if (overlaps)
            measure_overlap((size_t)amount, bytes);
        else
            measure_time(amount, bytes);
        free(data.input);
        free(data.output);
    }
    library_close();
    return EXIT_SUCCESS;
}
