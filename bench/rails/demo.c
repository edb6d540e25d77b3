/* Shows a transfer over two rails, second by second, while one is cut and plugged in again. */
#include "rails/pair.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MEGABITS = 1000, CUT_AFTER = 2, REPAIR_AFTER = 4, SECONDS = 7 };

struct reading {
    double time;
    uint64_t rail_bytes[RAILS + 1], bytes;
    unsigned downs, backs;
};

static struct reading take_reading(const struct pair *pair)
{
    struct reading reading = {now(), {0}, pair->bytes, pair->downs, pair->backs};
    for (unsigned rail = 1; rail <= RAILS; rail++)
        reading.rail_bytes[rail] = pair->rail_bytes[rail];
    return reading;
}

static void print_second(const struct pair *pair, int second, struct reading *previous)
{
    struct reading latest = take_reading(pair);
    double scale = 8e-6 / (latest.time - previous->time);
    printf("%6d", second);
    for (unsigned rail = 1; rail <= RAILS; rail++)
        printf(" %10.0f", (double)(latest.rail_bytes[rail] - previous->rail_bytes[rail]) * scale);
    printf(" %10.0f", (double)(latest.bytes - previous->bytes) * scale);
    if (latest.downs > previous->downs)
        printf("   lane down: %s", pair->cause);
    if (latest.backs > previous->backs)
        printf("   lane back");
    putchar('\n');
    *previous = latest;
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!sandbox_enter() || !make_rails(MEGABITS, MEGABITS)) {
        printf("A transfer that survives a cut rail cannot be shown: %s.\n", sandbox_error());
        return EXIT_SUCCESS;
    }
    printf("A transfer between two network namespaces over two rails of %d Mb/s, in Mb/s:\n\n"
           "second %10s %10s %10s\n",
           MEGABITS, rail_name(1), rail_name(2), "delivered");

    struct pair *pair = pair_start(0);
    struct fault cut = {FAULT_LINK_DOWN, pair->main_rail, 0};
    struct reading reading = take_reading(pair);
    double start = reading.time;
    pair->longest_pause = 0;
    for (int second = 1; second <= SECONDS; second++) {
        rest(start + second - now());
        print_second(pair, second, &reading);
        if (second == CUT_AFTER) {
            require(testbed_break(cut));
            printf("       -- %s is cut\n", rail_name(cut.rail));
        } else if (second == REPAIR_AFTER) {
            require(testbed_repair(cut));
            printf("       -- %s is plugged in again\n", rail_name(cut.rail));
        }
    }
    double pause = pair->longest_pause;
    printf("\nAll %" PRIu64 " messages of 1 MiB arrived once, in order and intact. "
           "The longest pause was %.0f ms.\n",
           pair_stop(pair), pause * 1e3);
    return EXIT_SUCCESS;
}
