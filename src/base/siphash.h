/* SipHash-2-4 with a result of 128 bits (Aumasson and Bernstein, 2012): a keyed hash, whose results
 * tell nothing of the key or of each other. */
#ifndef PLAIT_BASE_SIPHASH_H
#define PLAIT_BASE_SIPHASH_H

#include "base/common.h"

enum { SIPHASH_SIZE = 16 }; /* of a key, and of a result */

/* `result` may be `key`. */
void pl_siphash(const uint8_t *key, const uint8_t *bytes, size_t size, uint8_t *result);

#endif
