/* The reductions, compiled for AVX-512. */
#include "collective/reduce.h"

#ifdef __x86_64__
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#define TABLE pl_kernels_avx512
#include "collective/reduce_kernels.h"
#endif
