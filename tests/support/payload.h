/* Seeded numbers, and payloads in which a misplaced, stale or foreign byte shows. */
#ifndef SUPPORT_PAYLOAD_H
#define SUPPORT_PAYLOAD_H

#include <stddef.h>
#include <stdint.h>

uint64_t random_next(uint64_t *state);
size_t random_below(uint64_t *state, size_t limit);

/* A shorter payload is the start of a longer one with the same seed. */
void payload_fill(void *data, size_t size, uint64_t seed);
void payload_check(const void *data, size_t size, uint64_t seed);

#endif
