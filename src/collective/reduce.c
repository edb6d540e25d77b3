/* The reductions for the baseline vector set, the choice of a set, and the floating-point modes. */
#include "collective/reduce.h"

#include "collective/schedule.h"

#include <stdatomic.h>
#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#define HALVES float16x4_t
#define FROM_HALVES vcvt_f32_f16
#define TO_HALVES(value) vcvt_f16_f32((float32x4_t)(value))
#define JOIN_HALVES vcombine_f16
#endif

#define VECTOR_BYTES 16
#define TARGET
#define TABLE pl_kernels_baseline
#include "collective/reduce_kernels.h"

/* A thread may round otherwise, trap, or flush subnormals, as one linked with -ffast-math does.
 * Writing the register is slow, so it is done only for such a thread. */
#if defined(__x86_64__)
enum { DEFAULT_MODES = 0x1f80, STICKY_FLAGS = 0x3f };

static unsigned read_modes(void)
{
    return __builtin_ia32_stmxcsr();
}

static void write_modes(unsigned modes)
{
    __builtin_ia32_ldmxcsr(modes);
}
#elif defined(__aarch64__)
enum { DEFAULT_MODES = 0, STICKY_FLAGS = 0 };

static unsigned read_modes(void)
{
    uint64_t modes;
    __asm__ volatile("mrs %0, fpcr" : "=r"(modes));
    return (unsigned)modes;
}

static void write_modes(unsigned modes)
{
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)modes) : "memory");
}
#else
enum { DEFAULT_MODES = 0, STICKY_FLAGS = 0 };

static unsigned read_modes(void)
{
    return DEFAULT_MODES;
}

static void write_modes(unsigned modes)
{
    (void)modes;
}
#endif

static bool unusual(unsigned modes)
{
    return (modes & ~(unsigned)STICKY_FLAGS) != DEFAULT_MODES;
}

/* These two are out of line, so that no kernel's loads or stores move across them. */
OUT_OF_LINE unsigned pl_modes_enter(void)
{
    unsigned modes = read_modes();
    if (unusual(modes))
        write_modes(DEFAULT_MODES);
    return modes;
}

OUT_OF_LINE void pl_modes_leave(unsigned modes)
{
    if (unusual(modes))
        write_modes(modes);
}

/* The compiler's own test would ask the processor while the library loads. */
static enum vector_set ask_processor(void)
{
#ifdef __x86_64__
    enum {
        AVX_STATE = 0x6,
        AVX512_STATE = 0xe6,
        AVX512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ
    };
    unsigned a;
    unsigned b;
    unsigned c;
    unsigned d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !(c & bit_F16C) ||
        !__get_cpuid_count(7, 0, &a, &b, &c, &d))
        return VECTORS_BASELINE;
    unsigned saved; /* Which registers the kernel keeps for each thread. */
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    if ((b & AVX512) == AVX512 && (saved & AVX512_STATE) == AVX512_STATE)
        return VECTORS_AVX512;
    if ((b & bit_AVX2) && (saved & AVX_STATE) == AVX_STATE)
        return VECTORS_AVX2;
#endif
    return VECTORS_BASELINE;
}

enum vector_set pl_best_vector_set(void)
{
    /* Threads that race all store the same value. */
    static atomic_int known = -1;
    int set = atomic_load_explicit(&known, memory_order_relaxed);
    if (set < 0) {
        set = (int)ask_processor();
        atomic_store_explicit(&known, set, memory_order_relaxed);
    }
    return (enum vector_set)set;
}

plait_reducer pl_reduce_kernel_of(enum vector_set set, plait_type type, plait_operator op)
{
    static const kernel_table *const tables[] = {
        &pl_kernels_baseline,
#ifdef __x86_64__
        &pl_kernels_avx2,
        &pl_kernels_avx512,
#endif
    };
    /* A sign matters only to the order. Each unsigned type follows its signed one. */
    bool is_signed = formats[type].is_signed && !formats[type].infinity;
    if (is_signed && op != PLAIT_OP_MIN && op != PLAIT_OP_MAX)
        type++;
    return (*tables[set])[type == PLAIT_BYTE ? PLAIT_UINT8 : type][op];
}

plait_reducer pl_reduce_kernel(plait_type type, plait_operator op)
{
    return pl_reduce_kernel_of(pl_best_vector_set(), type, op);
}
