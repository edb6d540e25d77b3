/* The hash of siphash.h. */
#include "base/siphash.h"

#include "base/bytes.h"

static uint64_t rotate(uint64_t value, unsigned bits)
{
    return value << bits | value >> (64 - bits);
}

static void stir(uint64_t *v, unsigned rounds)
{
    while (rounds-- > 0) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[0] = rotate(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

static void absorb(uint64_t *v, uint64_t word)
{
    v[3] ^= word;
    stir(v, 2);
    v[0] ^= word;
}

static uint64_t squeeze(uint64_t *v)
{
    stir(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

void pl_siphash(const uint8_t *key, const uint8_t *bytes, size_t size, uint8_t *result)
{
    uint64_t v[] = {0x736f6d6570736575, 0x646f72616e646f6d ^ 0xee, 0x6c7967656e657261,
                    0x7465646279746573};
    for (size_t i = 0; i < COUNT_OF(v); i++)
        v[i] ^= pl_load(key + i % 2 * 8, 8);
    size_t done = 0;
    for (; size - done >= 8; done += 8)
        absorb(v, pl_load(bytes + done, 8));
    absorb(v, (uint64_t)size << 56 | (done < size ? pl_load(bytes + done, size - done) : 0));
    v[2] ^= 0xee;
    pl_store(result, 8, squeeze(v));
    v[1] ^= 0xdd;
    pl_store(result + 8, 8, squeeze(v));
}
