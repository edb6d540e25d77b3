/* The CUDA kind, and what its files share. Like the driver's own state, all of it is the process's.
 *
 *     cuda_calls.h    the driver's declarations
 *     cuda_driver.c   finding the driver, what it knows of an address, and its contexts
 *     cuda_share.c    handles for other processes and for cards
 *     cuda.c          copies, and the kind itself
 *
 * What outlives a call (streams, pins, imports) is made in a device's primary context, since that
 * is the only one which can be held. A program may still reset it, as many do before they exit,
 * which destroys all of these. So each remembers the context's id, and is dropped without a call
 * once that has changed. */
#ifndef PLAIT_MEMORY_CUDA_H
#define PLAIT_MEMORY_CUDA_H

#include "memory/cuda_calls.h"
#include "memory/kind.h"

enum { CUDA_DEVICES_MAX = 64, CUDA_IMPORTS_MAX = 64 };

extern const struct kind pl_cuda_kind;

/* Valid once pl_cuda_describe or pl_cuda_find has succeeded. */
extern struct cuda_calls pl_cuda;

struct cuda_allocation {
    unsigned type, is_managed, is_exportable, is_synchronous;
    int ordinal;
    cuda_context owner; /* NULL for memory of pools and of cuMemCreate */
    cuda_pointer start;
    size_t size;
    unsigned long long id; /* never used again in this process */
};

/* A device's primary context, between two resets. */
struct cuda_device {
    cuda_context context;
    unsigned long long id;
    cuda_stream stream; /* for copies that are waited for at once, on any thread */
};

/* These serve struct kind. */
bool pl_cuda_is_possible(void);
bool pl_cuda_recognise(const void *address);
const char *pl_cuda_attach(void);
bool pl_cuda_export(const void *data, size_t size, uint8_t *handle);
void *pl_cuda_import(const uint8_t *handle, size_t size, const void *near);
void pl_cuda_release(void *imported);
int pl_cuda_open_dma_buf(const void *data, size_t size, uint64_t *offset);

/* Closes the imports that are not in use. */
void pl_cuda_forget_imports(void);

/* The rest give a cause, as in kind.h. */
const char *pl_cuda_cause(cuda_result result);
/* The allocation's type is 0 if the driver does not know the address. */
const char *pl_cuda_describe(const void *address, struct cuda_allocation *allocation);
/* For a device's memory that is about to be used. */
const char *pl_cuda_find(const void *address, struct cuda_allocation *allocation,
                         struct cuda_device *device);
/* Does to an allocation what pl_cuda_find does, where the device is known. */
const char *pl_cuda_prepare(const void *address);

/* Makes a context current on this thread, until pl_cuda_leave. They do not nest. */
const char *pl_cuda_enter(cuda_context context);
/* The same for a device that was found earlier, unless it has been reset since. */
const char *pl_cuda_return_to(const struct cuda_device *device);
void pl_cuda_leave(void);

#endif
