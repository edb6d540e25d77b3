/* Allocates and frees each kind of memory. */
#include "perf/memory.h"

#include "failure.h"
#include "perf/gpu.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const memory_names[MEMORIES] = {"host", "cuda", "cuda-managed"};

bool memory_parse(const char *name, size_t length, enum memory *memory)
{
    for (int i = 0; i < MEMORIES; i++) {
        if (strlen(memory_names[i]) == length && strncmp(name, memory_names[i], length) == 0) {
            *memory = (enum memory)i;
            return true;
        }
    }
    return false;
}

bool memory_allocate(enum memory memory, size_t size, int byte, unsigned char **data)
{
    bool on_host = memory == MEMORY_HOST;
    unsigned char *bytes =
        on_host ? aligned_alloc((size_t)sysconf(_SC_PAGESIZE), size) : malloc(size);
    *data = NULL;
    if (!bytes)
        return fail("cannot allocate %zu bytes of buffers", size);
    /* Untouched pages would all be the kernel's one page of zeros, and flatter every copy. */
    memset(bytes, byte, size);
    if (on_host) {
        *data = bytes;
        return true;
    }
    void *on_device = NULL;
    const char *failure = gpu_open();
    failure = failure ? failure : gpu_allocate(&on_device, size, memory == MEMORY_CUDA_MANAGED);
    failure = failure ? failure : gpu_copy(on_device, bytes, size);
    free(bytes);
    if (failure) {
        gpu_free(on_device);
        return fail("%s", failure);
    }
    *data = on_device;
    return true;
}

void memory_free(enum memory memory, void *data)
{
    if (memory == MEMORY_HOST)
        free(data);
    else
        gpu_free(data);
}
