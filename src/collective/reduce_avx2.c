/* The reductions, compiled for AVX2. */
#include "collective/reduce.h"

#ifdef __x86_64__
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2")))
#define TABLE pl_kernels_avx2
#include "collective/reduce_kernels.h"
#endif
