/* The part of CUDA's driver API that Plait uses, declared here so that every build has CUDA.
 * tests/cuda/declarations.c holds all of it to cuda.h, where that is installed. */
#ifndef PLAIT_MEMORY_CUDA_CALLS_H
#define PLAIT_MEMORY_CUDA_CALLS_H

#include <stddef.h>

#define CUDA_LIBRARY "libcuda.so.1"

typedef unsigned cuda_result;
typedef unsigned long long cuda_pointer;
typedef struct CUctx_st *cuda_context;
typedef struct CUstream_st *cuda_stream;
typedef void (*cuda_callback)(cuda_stream stream, cuda_result result, void *argument);

enum {
    CUDA_OK = 0,
    CUDA_NOT_READY = 600,

    CUDA_TYPE_HOST = 1,
    CUDA_TYPE_DEVICE = 2,

    CUDA_ATTRIBUTE_CONTEXT = 1,
    CUDA_ATTRIBUTE_TYPE = 2,
    CUDA_ATTRIBUTE_SYNCHRONOUS = 6,
    CUDA_ATTRIBUTE_ID = 7,
    CUDA_ATTRIBUTE_MANAGED = 8,
    CUDA_ATTRIBUTE_ORDINAL = 9,
    CUDA_ATTRIBUTE_EXPORTABLE = 10,
    CUDA_ATTRIBUTE_START = 11,
    CUDA_ATTRIBUTE_SIZE = 12,

    CUDA_CAPTURE_RELAXED = 2,
    CUDA_STREAM_NON_BLOCKING = 1,
    CUDA_PIN_FOR_ALL_CONTEXTS = 1,
    CUDA_IMPORT_WITH_PEER_ACCESS = 1,
    CUDA_RANGE_DMA_BUF = 1,
    CUDA_HANDLE_SIZE = 64
};

#ifndef CUDA_VERSION
struct CUipcMemHandle_st {
    char reserved[CUDA_HANDLE_SIZE];
};
#endif
typedef struct CUipcMemHandle_st cuda_handle;

/* Each row has Plait's name, the documented one, what the symbol adds to that, and the parameters.
 * The first two rows are in every driver, and the newest call is of CUDA 12.0. */
#define CUDA_CALLS(ROW)                                                                          \
    ROW(error_name, cuGetErrorName, , (cuda_result, const char **))                              \
    ROW(get_attributes, cuPointerGetAttributes, , (unsigned, unsigned *, void **, cuda_pointer)) \
    ROW(set_attribute, cuPointerSetAttribute, , (const void *, unsigned, cuda_pointer))          \
    ROW(get_device, cuDeviceGet, , (int *, int))                                                 \
    ROW(retain_primary, cuDevicePrimaryCtxRetain, , (cuda_context *, int))                       \
    ROW(context_id, cuCtxGetId, , (cuda_context, unsigned long long *))                          \
    ROW(push_context, cuCtxPushCurrent, _v2, (cuda_context))                                     \
    ROW(pop_context, cuCtxPopCurrent, _v2, (cuda_context *))                                     \
    ROW(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, , (unsigned *))                \
    ROW(create_stream, cuStreamCreate, , (cuda_stream *, unsigned))                              \
    ROW(destroy_stream, cuStreamDestroy, _v2, (cuda_stream))                                     \
    ROW(query_stream, cuStreamQuery, , (cuda_stream))                                            \
    ROW(await_stream, cuStreamSynchronize, , (cuda_stream))                                      \
    ROW(add_callback, cuStreamAddCallback, , (cuda_stream, cuda_callback, void *, unsigned))     \
    ROW(copy, cuMemcpyAsync, , (cuda_pointer, cuda_pointer, size_t, cuda_stream))                \
    ROW(pin, cuMemHostRegister, _v2, (void *, size_t, unsigned))                                 \
    ROW(unpin, cuMemHostUnregister, , (void *))                                                  \
    ROW(get_handle, cuIpcGetMemHandle, , (cuda_handle *, cuda_pointer))                          \
    ROW(open_handle, cuIpcOpenMemHandle, _v2, (cuda_pointer *, cuda_handle, unsigned))           \
    ROW(close_handle, cuIpcCloseMemHandle, , (cuda_pointer))                                     \
    ROW(get_range_handle, cuMemGetHandleForAddressRange, ,                                       \
        (void *, cuda_pointer, size_t, unsigned, unsigned long long))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define CUDA_MEMBER(member, name, suffix, parameters) cuda_result(*member) parameters;

struct cuda_calls {
    CUDA_CALLS(CUDA_MEMBER)
};

#endif
