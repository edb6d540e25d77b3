/* Holds Plait's own declarations of CUDA's driver API to cuda.h: each call's type and versioned
 * name, and each constant. Without that header there is no such test. */
#ifdef HAS_CUDA_H
#include <cuda.h>
#endif

#include "memory/cuda_calls.h"
#include "perf/gpu.h"
#include "unit/unit.h"

#ifdef HAS_CUDA_H
#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours " is " #theirs)

SAME(CUDA_OK, CUDA_SUCCESS);
SAME(CUDA_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(CUDA_TYPE_HOST, CU_MEMORYTYPE_HOST);
SAME(CUDA_TYPE_DEVICE, CU_MEMORYTYPE_DEVICE);
SAME(CUDA_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_CONTEXT);
SAME(CUDA_ATTRIBUTE_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME(CUDA_ATTRIBUTE_SYNCHRONOUS, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
SAME(CUDA_ATTRIBUTE_ID, CU_POINTER_ATTRIBUTE_BUFFER_ID);
SAME(CUDA_ATTRIBUTE_MANAGED, CU_POINTER_ATTRIBUTE_IS_MANAGED);
SAME(CUDA_ATTRIBUTE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME(CUDA_ATTRIBUTE_EXPORTABLE, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE);
SAME(CUDA_ATTRIBUTE_START, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
SAME(CUDA_ATTRIBUTE_SIZE, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
SAME(CUDA_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(CUDA_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
SAME(CUDA_PIN_FOR_ALL_CONTEXTS, CU_MEMHOSTREGISTER_PORTABLE);
SAME(CUDA_IMPORT_WITH_PEER_ACCESS, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
SAME(CUDA_RANGE_DMA_BUF, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
SAME(CUDA_HANDLE_SIZE, sizeof(CUipcMemHandle));
SAME(GPU_ATTACH_GLOBAL, CU_MEM_ATTACH_GLOBAL);

/* cuda.h's macros turn a name into its symbol, which # sees only through a second macro. */
#define SPELLED(name) #name
/* NOLINTBEGIN(bugprone-macro-parentheses): `parameters` is part of a type */
#define CHECK(member, name, suffix, parameters)                                            \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), cuda_result parameters), \
                   #name " has this type");                                                \
    assert_string_equal(#name #suffix, SPELLED(name));
/* NOLINTEND(bugprone-macro-parentheses) */

TEST(every_call_has_the_type_and_the_symbol_of_cuda_h)
{
    CUDA_CALLS(CHECK)
    GPU_CALLS(CHECK)
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_has_the_type_and_the_symbol_of_cuda_h)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
