/* Seeded numbers and payloads. */
#include "support/payload.h"

#include "support/check.h"

#include <string.h>

/* Odd, so that adding it repeats no word. */
#define STRIDE UINT64_C(0x9e3779b97f4a7c15)

uint64_t random_next(uint64_t *state)
{
    *state += STRIDE;
    uint64_t value = *state;
    for (int round = 0; round < 3; round++)
        value = (value ^ value >> 31) * STRIDE;
    return value ^ value >> 32;
}

size_t random_below(uint64_t *state, size_t limit)
{
    return (size_t)(random_next(state) % limit);
}

void payload_fill(void *data, size_t size, uint64_t seed)
{
    unsigned char *bytes = data;
    uint64_t word = random_next(&seed);
    size_t offset = 0;
    for (; size - offset >= sizeof word; offset += sizeof word, word += STRIDE)
        memcpy(bytes + offset, &word, sizeof word);
    memcpy(bytes + offset, &word, size - offset);
}

void payload_check(const void *data, size_t size, uint64_t seed)
{
    const unsigned char *bytes = data;
    uint64_t word = random_next(&seed);
    size_t offset = 0;
    for (; size - offset >= sizeof word; offset += sizeof word, word += STRIDE) {
        uint64_t found;
        memcpy(&found, bytes + offset, sizeof found);
        if (found != word)
            break;
    }
    if (size - offset >= sizeof word || memcmp(bytes + offset, &word, size - offset) != 0)
        fail_msg("a payload of %zu bytes is wrong in the word at %zu", size, offset);
}
