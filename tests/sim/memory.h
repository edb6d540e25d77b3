/* The programs' buffers, in every layout, and the bytes that fill them. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include "sim/seed.h"

#include <plait/plait.h>

enum { BLOCKS_MAX = 8 };
#define NOISE_RUN (6 * MIB)

struct memory {
    plait_buffer buffer;
    plait_layout layout;
    uint8_t *data;
    size_t size, extent;
    struct iovec blocks[BLOCKS_MAX];
    size_t block_count;
    size_t packed; /* how far the callbacks have come */
};

/* One of a million runs of NOISE_RUN bytes, in which a misplaced or stale byte shows. */
const uint8_t *noise(void);

/* Draws a layout, and fills it with `content` unless that is NULL. The struct must not move. */
void memory_open(struct memory *memory, size_t size, const uint8_t *content);
bool memory_starts_with(const struct memory *memory, const uint8_t *content, size_t size);
/* Spoils the bytes, as a program that reuses its buffer would, and frees them. */
void memory_close(struct memory *memory);

#endif
