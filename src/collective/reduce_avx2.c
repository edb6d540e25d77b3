/* The reductions, compiled for AVX2. */
#include "collective/reduce.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c")))
#define TABLE pl_kernels_avx2
#define HALVES __m128i
#define FROM_HALVES _mm256_cvtph_ps
#define TO_HALVES(value) _mm256_cvtps_ph((__m256)(value), _MM_FROUND_TO_NEAREST_INT)
#define JOIN_HALVES _mm256_setr_m128i
#include "collective/reduce_kernels.h"
#endif
