/* Where a side's buffers are: in the host's memory, or in the first CUDA device's. */
#ifndef PERF_MEMORY_H
#define PERF_MEMORY_H

#include <plait/plait.h>
#include <stdbool.h>

enum memory { MEMORY_HOST, MEMORY_CUDA, MEMORY_CUDA_MANAGED, MEMORIES };

extern const char *const memory_names[MEMORIES];

/* Reads the first `length` characters. It records no reason. */
bool memory_parse(const char *name, size_t length, enum memory *memory);

/* Gives pages that are all filled with `byte`. `size` is a whole number of pages for the host. */
bool memory_allocate(enum memory memory, size_t size, int byte, unsigned char **data);
/* NULL is ignored. */
void memory_free(enum memory memory, void *data);

/* Only a device's memory is stated, so that the host's is measured as most programs give it. */
static inline plait_buffer memory_buffer(enum memory memory, const void *data, size_t size)
{
    return plait_bytes_in(memory == MEMORY_HOST ? PLAIT_MEMORY_UNSTATED : PLAIT_MEMORY_CUDA, data,
                          size);
}

#endif
