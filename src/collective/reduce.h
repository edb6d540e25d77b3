/* The built-in reductions. A result's bits depend on the operands alone: not on their order or
 * alignment, the processor, or the thread's floating-point modes.
 *
 * Integers wrap. Floating-point sums and products are rounded to nearest even, in the type itself,
 * and keep subnormals. Minimum and maximum put -0 below +0, and give NaN if either operand is one.
 * Every NaN that comes out is the positive quiet one with no payload. */
#ifndef PLAIT_COLLECTIVE_REDUCE_H
#define PLAIT_COLLECTIVE_REDUCE_H

#include <plait/collective.h>

/* Each set includes those before it. The baseline is SSE2 on x86-64, and NEON on aarch64. */
enum vector_set { VECTORS_BASELINE, VECTORS_AVX2, VECTORS_AVX512 };

enum vector_set pl_best_vector_set(void);

/* As pl_reduce_kernel, for a set that the processor has. */
plait_reducer pl_reduce_kernel_of(enum vector_set set, plait_type type, plait_operator op);

/* What reduce_kernels.h makes for each set. */
typedef plait_reducer kernel_table[PLAIT_DOUBLE + 1][PLAIT_OP_XOR + 1];
extern const kernel_table pl_kernels_baseline, pl_kernels_avx2, pl_kernels_avx512;

/* Gives the thread the default floating-point modes, and returns those that it had. */
unsigned pl_modes_enter(void);
void pl_modes_leave(unsigned modes);

#endif
