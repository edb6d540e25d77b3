/* Formats results. */
#include "perf/output.h"

#include <stdio.h>

static void print_heading(const struct options *options, const struct result *result)
{
    static const char *separator = "";
    printf("%s%s", separator, result->test->name);
    if (result->ranks > 0)
        printf(" of %u rank%s", result->ranks, result->ranks > 1 ? "s" : "");
    printf(" over %s", result->transport);
    if (options_use_device(options))
        printf(", %s memory here and %s there", memory_names[options->memories[0]],
               memory_names[options->memories[1]]);
    if (options->threads > 0)
        printf(", the total of %u thread%s over a pool", options->threads,
               options->threads == 1 ? "" : "s");
    printf("%s\n", options->verify ? ", every byte verified" : "");
    printf("%12s %14s %12s %14s\n", "size",
           result->test->traits & SERIAL ? "latency (us)" : "us/message", "MiB/s",
           result->ranks > 0 ? "collectives/s" : "messages/s");
    separator = "\n";
}

/* Uses the largest unit that keeps the number whole. */
static void print_size(size_t size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    size_t unit = 0;
    for (; size > 0 && size % 1024 == 0 && unit + 1 < sizeof units / sizeof *units; unit++)
        size /= 1024;
    printf("%8zu %-3s", size, units[unit]);
}

void output_result(const struct options *options, const struct result *result, bool first)
{
    double latency_us = result->seconds_per_message * 1e6;
    double rate = 1 / result->seconds_per_message;
    double mib_per_s = rate * (double)result->size / (1 << 20);
    if (options->json) {
        printf("{\"test\": \"%s\", \"transport\": \"%s\", \"bytes\": %zu, \"latency_us\": %.6g, "
               "\"mib_per_s\": %.6g, \"msg_per_s\": %.9g",
               result->test->name, result->transport, result->size, latency_us, mib_per_s, rate);
        if (options_use_device(options))
            printf(", \"memory\": \"%s,%s\"", memory_names[options->memories[0]],
                   memory_names[options->memories[1]]);
        if (result->ranks > 0)
            printf(", \"ranks\": %u", result->ranks);
        if (options->threads > 0)
            printf(", \"threads\": %u", options->threads);
        printf("}\n");
    } else {
        if (first)
            print_heading(options, result);
        print_size(result->size);
        printf(" %14.3f %12.1f %14.0f\n", latency_us, mib_per_s, rate);
    }
    fflush(stdout);
}
