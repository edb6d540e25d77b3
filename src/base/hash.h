/* Hashes for tables and for noticing damage. Neither resists an attacker. */
#ifndef PLAIT_BASE_HASH_H
#define PLAIT_BASE_HASH_H

#include "base/common.h"

/* A bijection in which each input bit reaches each output bit. The multiplier is 2^64 / phi. */
static inline uint64_t pl_hash(uint64_t value)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 32)) * golden;
    value = (value ^ (value >> 29)) * golden;
    return value ^ (value >> 32);
}

/* Addresses carry this hash, so it is part of their format. */
static inline uint64_t pl_hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++)
        hash = pl_hash(hash + ((const uint8_t *)bytes)[i] + 1);
    return hash;
}

#endif
