/* Memory on the first CUDA device, through the driver's library, which only gpu_open loads. A
 * function that gives text has failed, and that says why until the next one does. */
#ifndef PERF_GPU_H
#define PERF_GPU_H

#include <stdbool.h>
#include <stddef.h>

/* Each row has the name here, the documented one, what the symbol adds, and the parameters. */
#define GPU_CALLS(ROW)                                                                   \
    ROW(error_text, cuGetErrorString, , (unsigned, const char **))                       \
    ROW(initialise, cuInit, , (unsigned))                                                \
    ROW(get_device, cuDeviceGet, , (int *, int))                                         \
    ROW(retain_primary, cuDevicePrimaryCtxRetain, , (struct CUctx_st **, int))           \
    ROW(set_context, cuCtxSetCurrent, , (struct CUctx_st *))                             \
    ROW(allocate, cuMemAlloc, _v2, (unsigned long long *, size_t))                       \
    ROW(allocate_managed, cuMemAllocManaged, , (unsigned long long *, size_t, unsigned)) \
    ROW(free, cuMemFree, _v2, (unsigned long long))                                      \
    ROW(copy, cuMemcpy, , (unsigned long long, unsigned long long, size_t))              \
    ROW(await_stream, cuStreamSynchronize, , (struct CUstream_st *))

struct CUctx_st;
struct CUstream_st;

enum { GPU_ATTACH_GLOBAL = 1 };

/* Makes the device's context current on this thread. A process that has done so must not fork. */
const char *gpu_open(void);

const char *gpu_allocate(void **memory, size_t size, bool managed);
/* NULL is ignored. */
void gpu_free(void *memory);

/* In either direction. The bytes are there when it returns. */
const char *gpu_copy(void *to, const void *from, size_t size);

#endif
