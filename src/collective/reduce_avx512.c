/* The reductions, compiled for AVX-512. */
#include "collective/reduce.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#define TABLE pl_kernels_avx512
#define HALVES __m256i
#define FROM_HALVES _mm512_cvtph_ps
#define TO_HALVES(value) _mm512_maskz_cvtps_ph(0xffff, (__m512)(value), _MM_FROUND_TO_NEAREST_INT)
#define JOIN_HALVES(low, high) _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1)
#include "collective/reduce_kernels.h"
#endif
