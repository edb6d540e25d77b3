/* Touching a region's bytes, which other threads and processes may be watching. Initiators do so in
 * mapped memory and targets in their own, with the same instructions, which makes an atomic atomic
 * across every path. */
#ifndef PLAIT_MEMORY_WORD_H
#define PLAIT_MEMORY_WORD_H

#include "base/bytes.h"

#include <plait/access.h>
#include <stdatomic.h>

/* As pl_copy, but a word moves in one instruction. Written twice, a flag that its reader had seen
 * and cleared meanwhile would come back. */
static inline ALWAYS_INLINE void pl_copy_word(uint8_t *to, const uint8_t *from, size_t size)
{
    if (LIKELY(size == 8))
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else if (size == 2)
        memcpy(to, from, 2);
    else if (size == 1)
        *to = *from;
    else
        pl_copy(to, from, size);
}

struct atomic {
    plait_atomic_kind kind;
    size_t size;
    uint64_t operand, expected;
};

static inline bool pl_atomic_is_valid(plait_atomic_kind kind, size_t size)
{
    return kind >= PLAIT_ATOMIC_ADD && kind <= PLAIT_ATOMIC_MAX_UNSIGNED &&
           (size == 4 || size == 8);
}

/* What the word becomes, for the kinds that take a loop. Only its low `size` bytes count. */
static inline uint64_t pl_atomic_result(const struct atomic *atomic, uint64_t old)
{
    /* Shifted to the top, words of either size compare alike. */
    unsigned shift = atomic->size == 4 ? 32 : 0;
    uint64_t word = old << shift;
    uint64_t operand = atomic->operand << shift;
    switch (atomic->kind) {
    case PLAIT_ATOMIC_AND:
        return old & atomic->operand;
    case PLAIT_ATOMIC_OR:
        return old | atomic->operand;
    case PLAIT_ATOMIC_XOR:
        return old ^ atomic->operand;
    case PLAIT_ATOMIC_MIN:
        return (int64_t)operand < (int64_t)word ? atomic->operand : old;
    case PLAIT_ATOMIC_MAX:
        return (int64_t)operand > (int64_t)word ? atomic->operand : old;
    case PLAIT_ATOMIC_MIN_UNSIGNED:
        return operand < word ? atomic->operand : old;
    case PLAIT_ATOMIC_MAX_UNSIGNED:
        return operand > word ? atomic->operand : old;
    default:
        return old;
    }
}

/* Stores `value` if the word equals `*old`, and otherwise loads it into that. */
static inline bool pl_word_replace(void *word, size_t size, uint64_t *old, uint64_t value)
{
    if (size == 8)
        return atomic_compare_exchange_strong((_Atomic uint64_t *)word, old, value);
    uint32_t narrow = (uint32_t)*old;
    bool stored =
        atomic_compare_exchange_strong((_Atomic uint32_t *)word, &narrow, (uint32_t)value);
    *old = narrow;
    return stored;
}

/* Add, swap and compare-and-swap are one instruction each, and the other kinds a loop. */
static inline uint64_t pl_word_change(const struct atomic *atomic, void *word)
{
    _Atomic uint64_t *wide = word;
    _Atomic uint32_t *narrow = word;
    uint64_t operand = atomic->operand;
    uint64_t old = atomic->expected;
    switch (atomic->kind) {
    case PLAIT_ATOMIC_ADD:
        return atomic->size == 8 ? atomic_fetch_add(wide, operand)
                                 : atomic_fetch_add(narrow, (uint32_t)operand);
    case PLAIT_ATOMIC_SWAP:
        return atomic->size == 8 ? atomic_exchange(wide, operand)
                                 : atomic_exchange(narrow, (uint32_t)operand);
    case PLAIT_ATOMIC_COMPARE_SWAP:
        pl_word_replace(word, atomic->size, &old, operand);
        return old;
    default:
        old = atomic->size == 8 ? atomic_load(wide) : atomic_load(narrow);
        while (!pl_word_replace(word, atomic->size, &old, pl_atomic_result(atomic, old)))
            continue;
        return old;
    }
}

/* The atomic is valid and the word aligned. `fetched` may be NULL, and needs no alignment. */
static inline void pl_atomic_apply(const struct atomic *atomic, void *word, void *fetched)
{
    uint64_t old = pl_word_change(atomic, word);
    if (fetched && atomic->size == 8)
        memcpy(fetched, &old, 8);
    else if (fetched)
        memcpy(fetched, &(uint32_t){(uint32_t)old}, 4);
}

#endif
