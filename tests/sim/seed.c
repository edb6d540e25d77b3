/* The numbers, trace and verdict of seed.h. */
#include "sim/seed.h"

#include "base/hash.h"
#include "sim/kernel.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool tracing;
static uint64_t number, state, digest;

void seed_begin(uint64_t seed, bool traced)
{
    number = seed;
    state = pl_hash(seed);
    digest = 0;
    tracing = traced;
}

uint64_t seed_digest(void)
{
    return digest ^ state;
}

void seed_note(uint64_t value)
{
    digest = pl_hash(digest + value);
}

uint64_t draw(void)
{
    return pl_hash(++state);
}

size_t below(size_t limit)
{
    return draw() % limit;
}

bool one_in(size_t chances)
{
    return below(chances) == 0;
}

uint64_t spread(uint64_t least, uint64_t most)
{
    size_t doublings = 0;
    while (most >> doublings > least)
        doublings++;
    uint64_t top = doublings ? most >> below(doublings) : most;
    uint64_t bottom = pl_max(top / 2, least);
    return bottom + below(top - bottom + 1);
}

__attribute__((format(printf, 1, 0))) static void print_list(const char *format, va_list arguments)
{
    uint64_t time = kernel.now - BOOT_TIME;
    fprintf(stderr, "%3" PRIu64 ".%06" PRIu64 " ", time / SECOND, time % SECOND / MICROSECOND);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_list(format, arguments);
    va_end(arguments);
}

void fail_seed(const char *format, ...)
{
    va_list arguments;
    fprintf(stderr, "seed %" PRIu64 " fails at ", number);
    va_start(arguments, format);
    print_list(format, arguments);
    va_end(arguments);
    abort();
}

void *uncleared(size_t size)
{
    void *memory = malloc(pl_max(size, 1));
    if (!memory)
        abort();
    return memory;
}

void *zeroed(size_t size)
{
    return memset(uncleared(size), 0, size);
}
