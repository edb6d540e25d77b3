/* What an atomic computes, written apart from the library. The simulator uses it too. */
#ifndef SUPPORT_ATOMIC_H
#define SUPPORT_ATOMIC_H

#include <plait/plait.h>
#include <stdlib.h>

/* `word` has `size` bytes, and only so many of the result count. */
static inline uint64_t atomic_result(plait_atomic_kind kind, size_t size, uint64_t word,
                                     uint64_t operand, uint64_t expected)
{
    uint64_t mask = size == 4 ? UINT32_MAX : UINT64_MAX;
    uint64_t sign = mask / 2 + 1;
    operand &= mask;
    switch (kind) {
    case PLAIT_ATOMIC_ADD:
        return word + operand;
    case PLAIT_ATOMIC_AND:
        return word & operand;
    case PLAIT_ATOMIC_OR:
        return word | operand;
    case PLAIT_ATOMIC_XOR:
        return word ^ operand;
    case PLAIT_ATOMIC_SWAP:
        return operand;
    case PLAIT_ATOMIC_COMPARE_SWAP:
        return word == (expected & mask) ? operand : word;
    case PLAIT_ATOMIC_MIN:
        return (operand ^ sign) < (word ^ sign) ? operand : word;
    case PLAIT_ATOMIC_MAX:
        return (operand ^ sign) > (word ^ sign) ? operand : word;
    case PLAIT_ATOMIC_MIN_UNSIGNED:
        return operand < word ? operand : word;
    case PLAIT_ATOMIC_MAX_UNSIGNED:
        return operand > word ? operand : word;
    }
    abort();
}

#endif
