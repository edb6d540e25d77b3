/* Touching a region's bytes, which other threads and processes may be watching. Initiators do so in
 * mapped memory and targets in their own, with the same instructions, which makes an atomic atomic
 * across every path. */
#ifndef PLAIT_MEMORY_WORD_H
#define PLAIT_MEMORY_WORD_H

#include "base/bytes.h"

#include <plait/access.h>

/* As pl_copy, but a word moves in one instruction. Written twice, a flag that its reader had seen
 * and cleared meanwhile would come back. */
static inline void pl_copy_word(uint8_t *to, const uint8_t *from, size_t size)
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

/* What the word becomes. Only its low `size` bytes count. */
static inline uint64_t pl_atomic_result(const struct atomic *atomic, uint64_t old)
{
    /* Shifted to the top, words of either size compare alike. */
    unsigned shift = atomic->size == 4 ? 32 : 0;
    uint64_t word = old << shift;
    uint64_t operand = atomic->operand << shift;
    switch (atomic->kind) {
    case PLAIT_ATOMIC_ADD:
        return old + atomic->operand;
    case PLAIT_ATOMIC_AND:
        return old & atomic->operand;
    case PLAIT_ATOMIC_OR:
        return old | atomic->operand;
    case PLAIT_ATOMIC_XOR:
        return old ^ atomic->operand;
    case PLAIT_ATOMIC_SWAP:
        return atomic->operand;
    case PLAIT_ATOMIC_COMPARE_SWAP:
        return word == atomic->expected << shift ? atomic->operand : old;
    case PLAIT_ATOMIC_MIN:
        return (int64_t)operand < (int64_t)word ? atomic->operand : old;
    case PLAIT_ATOMIC_MAX:
        return (int64_t)operand > (int64_t)word ? atomic->operand : old;
    case PLAIT_ATOMIC_MIN_UNSIGNED:
        return operand < word ? atomic->operand : old;
    case PLAIT_ATOMIC_MAX_UNSIGNED:
        return operand > word ? atomic->operand : old;
    }
    return old;
}

/* Add, swap and compare-and-swap are one instruction each, and the other kinds a loop. */
static inline uint64_t pl_atomic_apply_8(const struct atomic *atomic, uint64_t *word)
{
    uint64_t old = atomic->expected;
    if (atomic->kind == PLAIT_ATOMIC_ADD)
        return __atomic_fetch_add(word, atomic->operand, __ATOMIC_SEQ_CST);
    if (atomic->kind == PLAIT_ATOMIC_SWAP)
        return __atomic_exchange_n(word, atomic->operand, __ATOMIC_SEQ_CST);
    bool once = atomic->kind == PLAIT_ATOMIC_COMPARE_SWAP;
    if (!once)
        old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(word, &old, pl_atomic_result(atomic, old), false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) &&
           !once)
        continue;
    return old;
}

static inline uint32_t pl_atomic_apply_4(const struct atomic *atomic, uint32_t *word)
{
    uint32_t old = (uint32_t)atomic->expected;
    if (atomic->kind == PLAIT_ATOMIC_ADD)
        return __atomic_fetch_add(word, (uint32_t)atomic->operand, __ATOMIC_SEQ_CST);
    if (atomic->kind == PLAIT_ATOMIC_SWAP)
        return __atomic_exchange_n(word, (uint32_t)atomic->operand, __ATOMIC_SEQ_CST);
    bool once = atomic->kind == PLAIT_ATOMIC_COMPARE_SWAP;
    if (!once)
        old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(word, &old, (uint32_t)pl_atomic_result(atomic, old), false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) &&
           !once)
        continue;
    return old;
}

/* The atomic is valid and the word aligned. `fetched` may be NULL, and needs no alignment. */
static inline void pl_atomic_apply(const struct atomic *atomic, void *word, void *fetched)
{
    if (atomic->size == 8) {
        uint64_t old = pl_atomic_apply_8(atomic, word);
        if (fetched)
            memcpy(fetched, &old, sizeof old);
    } else {
        uint32_t old = pl_atomic_apply_4(atomic, word);
        if (fetched)
            memcpy(fetched, &old, sizeof old);
    }
}

#endif
