/* Small helpers that every layer uses. Functions shared between files carry the prefix pl_, so that
 * the static library claims no other names. */
#ifndef PLAIT_BASE_COMMON_H
#define PLAIT_BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Tells the compiler of an invariant that it cannot see. */
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
/* Keeps a slow path out of the fast path that calls it, which then needs no stack frame. */
#define OUT_OF_LINE __attribute__((noinline))
/* Gives each caller of a fast path a copy of its own, in which its constants fold. */
#define ALWAYS_INLINE __attribute__((always_inline))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* Times are in nanoseconds. */
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

enum { CACHE_LINE = 64 };

static inline size_t pl_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t pl_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* `unit` is a power of two. */
static inline size_t pl_round_up(size_t value, size_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

/* Starts taking a cache line for writing. On x86 the builtin would only read it, unless the whole
 * build asked for an extension that every 64-bit processor either has or ignores. */
static inline void pl_prefetch_to_write(const void *address)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Drops const for interfaces such as struct iovec, which use one type to read and to write. */
static inline void *pl_unconst(const void *pointer)
{
    union {
        const void *given;
        void *kept;
    } both = {pointer};
    return both.kept;
}

#endif
