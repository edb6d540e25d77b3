/* Writes and checks the pattern a word at a time, in one byte order on every host. */
#include "perf/pattern.h"

#include "failure.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

enum { WORD = sizeof(uint64_t) };

static uint64_t scramble(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return value ^ (value >> 32);
}

static uint64_t seed_of(plait_id sender, uint64_t number)
{
    return scramble(sender ^ scramble(number));
}

static uint64_t word_at(uint64_t seed, size_t offset)
{
    return htole64(scramble(seed + offset));
}

static unsigned char byte_at(uint64_t seed, size_t offset)
{
    uint64_t word = word_at(seed, offset - offset % WORD);
    return ((const unsigned char *)&word)[offset % WORD];
}

void pattern_fill(plait_buffer buffer, plait_id sender, uint64_t number)
{
    unsigned char *bytes = buffer.data;
    uint64_t seed = seed_of(sender, number);
    size_t offset = 0;
    for (; buffer.size - offset >= WORD; offset += WORD) {
        uint64_t word = word_at(seed, offset);
        memcpy(bytes + offset, &word, WORD);
    }
    for (; offset < buffer.size; offset++)
        bytes[offset] = byte_at(seed, offset);
}

bool pattern_check(plait_buffer buffer, plait_id sender, uint64_t number)
{
    const unsigned char *bytes = buffer.data;
    uint64_t seed = seed_of(sender, number);
    size_t offset = 0;
    for (; buffer.size - offset >= WORD; offset += WORD) {
        uint64_t word = word_at(seed, offset);
        if (memcmp(bytes + offset, &word, WORD) != 0)
            break;
    }
    for (; offset < buffer.size; offset++)
        if (bytes[offset] != byte_at(seed, offset))
            return fail("message %" PRIu64 " differs at byte %zu of %zu: 0x%02x instead of 0x%02x",
                        number, offset, buffer.size, bytes[offset], byte_at(seed, offset));
    return true;
}
