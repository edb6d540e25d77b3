/* A sliding window: the operations in flight in one direction, with their buffers.
 *
 * Slots form a ring. Only an operation that returned PLAIT_PENDING keeps its slot, so one that ends
 * at once is never waited for, and the next one reuses a request that is still in the cache. */
#ifndef PERF_WINDOW_H
#define PERF_WINDOW_H

#include "perf/memory.h"

enum {
    WINDOW_MAX = 65536,
    SEPARATE_BYTES_MAX = 32 << 20 /* For all of a window's buffers, unless one alone is larger. */
};

struct slot {
    plait_request request;
    plait_buffer buffer;
    uint64_t number; /* Of its message. Kept only when verifying. */
    struct slot *next;
};

struct window {
    struct slot *vacant; /* Where the next operation starts. It is the oldest if all are pending. */
    struct slot *oldest;
    unsigned pending;
    unsigned capacity;
    uint64_t numbered; /* Messages so far. Kept only when verifying. */
    struct slot *slots;
    unsigned char *memory;
    enum memory kind;
};

/* The slots share one page-aligned buffer, unless `separate`: then each has its own, and there are
 * fewer of them than `capacity` if that would take too much memory. */
bool window_open(struct window *window, unsigned capacity, size_t size, bool separate,
                 enum memory kind);

/* No operation may be pending. A zeroed or closed window is ignored. */
void window_close(struct window *window);

static inline bool window_is_full(const struct window *window)
{
    return window->pending == window->capacity;
}

/* Keeps the vacant slot for the operation that has just started in it. */
static inline void window_push(struct window *window)
{
    window->vacant = window->vacant->next;
    window->pending++;
}

static inline struct slot *window_pop(struct window *window)
{
    struct slot *slot = window->oldest;
    window->oldest = slot->next;
    window->pending--;
    return slot;
}

#endif
