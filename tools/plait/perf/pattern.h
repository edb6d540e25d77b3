/* The bytes of a message under --verify: a function of its sender and its number, so that a lost,
 * repeated, misplaced or reflected message differs as surely as a damaged one. */
#ifndef PERF_PATTERN_H
#define PERF_PATTERN_H

#include <plait/plait.h>
#include <stdbool.h>

/* Both take a buffer of memory_buffer. */
bool pattern_fill(plait_buffer buffer, plait_id sender, uint64_t number);

/* Fails, naming the first byte that differs, unless pattern_fill would have written these. */
bool pattern_check(plait_buffer buffer, plait_id sender, uint64_t number);

#endif
