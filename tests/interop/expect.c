/* Checks and payloads for programs that know nothing of Plait. */
#include "expect.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void disappoint(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    /* A library's exit handler might wait for the other processes. */
    _exit(EXIT_FAILURE);
}

void *zeroed(size_t size)
{
    void *memory = calloc(size ? size : 1, 1);
    EXPECT(memory);
    return memory;
}

static unsigned char byte_at(size_t offset, int seed)
{
    uint64_t place = offset + ((uint64_t)seed << 32) + 1;
    return (unsigned char)(place * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

void pattern_fill(void *data, size_t size, int seed)
{
    unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_at(i, seed);
}

void *pattern_new(size_t size, int seed)
{
    void *data = zeroed(size);
    pattern_fill(data, size, seed);
    return data;
}

bool pattern_holds(const void *data, size_t size, int seed)
{
    const unsigned char *bytes = data;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != byte_at(i, seed))
            return false;
    return true;
}
