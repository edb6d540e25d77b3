/* What the tests of the CUDA kind share: memory with known bytes, and a second process that owns
 * some. A test's thread has no current context, as a progress thread has none. */
#ifndef CUDA_RIG_H
#define CUDA_RIG_H

#include "double/double.h"
#include "memory/cuda.h"
#include "unit/unit.h"

/* Starts the owner, and then the driver; and ends the owner. */
int rig_open(void **state);
int rig_close(void **state);

/* A teardown: checks that the thread is as it was, and resets both devices. */
int rig_check(void **state);
#define RIGGED(test) cmocka_unit_test_teardown(test, rig_check)

cuda_context primary(int ordinal);

enum variety { PLAIN, MANAGED, POOLED };

/* Memory that is filled from `seed`. It lasts until it is freed, or its context ends. */
uint8_t *allocate_in(cuda_context context, enum variety variety, size_t size, uint64_t seed);
uint8_t *allocate_on(int ordinal, size_t size, uint64_t seed);
void free_memory(void *memory);

/* Whether memory of any kind has the bytes that `seed` gives from `offset` on. */
bool has_bytes(const void *memory, size_t size, uint64_t seed, size_t offset);

/* The owner's allocation, and the handle for all of it from OFFER_OFFSET on. */
enum { OFFER_OFFSET = 24 };

struct offer {
    uint8_t *memory;
    uint8_t handle[HANDLE_SIZE];
};

struct offer owner_allocate(size_t size, uint64_t seed);
void owner_free(const struct offer *offer);

#endif
