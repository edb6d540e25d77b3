/* A test double of CUDA's driver library, with two devices. It is no GPU, and its speed means
 * nothing. Where cuda.h allows several behaviours it takes the least convenient: the processor
 * faults on device memory, copies run only once someone asks for them, freed addresses come back at
 * once. What cuda.h leaves undefined, and any call without a context that may need one, aborts.
 *
 * This is what tests can do beyond the driver's calls. */
#ifndef DOUBLE_H
#define DOUBLE_H

#include "memory/cuda_calls.h"
#include "perf/gpu.h"

#include <stdbool.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a function */
#define DOUBLE_DECLARE(member, name, suffix, parameters) cuda_result name##suffix parameters;
#define DOUBLE_NUMBER(member, name, suffix, parameters) CALL_##member,

/* NOLINTBEGIN(readability-redundant-declaration,readability-named-parameter): from two tables */
CUDA_CALLS(DOUBLE_DECLARE)
GPU_CALLS(DOUBLE_DECLARE)
/* NOLINTEND(readability-redundant-declaration,readability-named-parameter) */

/* Those that Plait makes, and then any other. */
enum call { CUDA_CALLS(DOUBLE_NUMBER) CALL_OTHER };

#define DOUBLE_ERRORS(ROW)                   \
    ROW(INVALID_VALUE, 1)                    \
    ROW(OUT_OF_MEMORY, 2)                    \
    ROW(NOT_INITIALIZED, 3)                  \
    ROW(NO_DEVICE, 100)                      \
    ROW(INVALID_DEVICE, 101)                 \
    ROW(INVALID_CONTEXT, 201)                \
    ROW(INVALID_HANDLE, 400)                 \
    ROW(ILLEGAL_ADDRESS, 700)                \
    ROW(CONTEXT_IS_DESTROYED, 709)           \
    ROW(HOST_MEMORY_ALREADY_REGISTERED, 712) \
    ROW(NOT_SUPPORTED, 801)

#define DOUBLE_ERROR(name, number) ERROR_##name = (number),
enum { DOUBLE_ERRORS(DOUBLE_ERROR) };

/* Lets `spared` more of these calls pass, and fails the next. An error of a call that fails only
 * where the context is lost also drops all copies that have yet to run. CUDA_OK disarms. */
void double_fail(enum call call, size_t spared, cuda_result error);
size_t double_calls(enum call call);

struct census {
    size_t streams, pins, imports;
    size_t depth;          /* of this thread's stack of contexts */
    unsigned capture_mode; /* this thread's */
};

struct census double_census(void);

/* While it is held, a stream moves only for cuStreamSynchronize. */
void double_hold(bool holds);
/* Has some thread capture a graph in the global mode, which a wait would spoil. */
void double_capture(bool captures);

/* As cuCtxCreate, but it does not become current. */
cuda_context double_create_context(int ordinal);
/* As cuCtxDestroy, or for a primary context cuDevicePrimaryCtxReset. */
void double_destroy_context(cuda_context context);
/* As cuMemAllocAsync and cuMemCreate: memory of the current device that no context owns. */
void *double_allocate_pooled(size_t size);

#endif
