/* The reductions, written once in the compiler's vector extensions. Each kernel has all of this
 * inlined, with a constant format and operator, which leaves one tight loop.
 *
 * A file defines VECTOR_BYTES, TARGET and the name of its TABLE, and includes this. If its set can
 * convert half-precision numbers, it also defines HALVES, the type of half a vector of them, with
 * FROM_HALVES, TO_HALVES and JOIN_HALVES. */
#include "base/common.h"
#include "collective/reduce.h"

#include <string.h>

#define LANES(type) __typeof__(__typeof__((type)0) __attribute__((vector_size(VECTOR_BYTES))))
#define INLINE static inline ALWAYS_INLINE TARGET

typedef LANES(uint64_t) vector;
typedef LANES(uint32_t) words;
typedef LANES(float) floats;

struct format {
    size_t size;
    bool is_signed;
    uint64_t infinity; /* Its bits, or 0 for an integer. */
};

enum { HALF_INFINITY = 0x7c00, BFLOAT16_INFINITY = 0x7f80, FLOAT_INFINITY = 0x7f800000 };
enum { BASELINE_BYTES = 16 };

static const struct format formats[] = {
    [PLAIT_INT8] = {1, true, 0},
    [PLAIT_UINT8] = {1, false, 0},
    [PLAIT_INT16] = {2, true, 0},
    [PLAIT_UINT16] = {2, false, 0},
    [PLAIT_INT32] = {4, true, 0},
    [PLAIT_UINT32] = {4, false, 0},
    [PLAIT_INT64] = {8, true, 0},
    [PLAIT_UINT64] = {8, false, 0},
    [PLAIT_FLOAT16] = {2, true, HALF_INFINITY},
    [PLAIT_BFLOAT16] = {2, true, BFLOAT16_INFINITY},
    [PLAIT_FLOAT] = {4, true, FLOAT_INFINITY},
    [PLAIT_DOUBLE] = {8, true, UINT64_C(0x7ff) << 52},
};

INLINE vector repeat(size_t size, uint64_t value)
{
    uint64_t ones = UINT64_MAX / (UINT64_MAX >> (64 - 8 * size));
    return (vector){0} + value * ones;
}

INLINE vector signs(size_t size)
{
    return repeat(size, UINT64_C(1) << (8 * size - 1));
}

INLINE vector choose(vector mask, vector if_set, vector otherwise)
{
    return (if_set & mask) | (otherwise & ~mask);
}

/* A mask of the lanes in which `a` is greater, as a signed integer. */
INLINE vector above(size_t size, vector a, vector b)
{
    switch (size) {
    case 1:
        return (vector)((LANES(int8_t))a > (LANES(int8_t))b);
    case 2:
        return (vector)((LANES(int16_t))a > (LANES(int16_t))b);
    case 4:
        return (vector)((LANES(int32_t))a > (LANES(int32_t))b);
    default:
        return (vector)((LANES(int64_t))a > (LANES(int64_t))b);
    }
}

INLINE vector is_nan(struct format format, vector a)
{
    return above(format.size, a & ~signs(format.size), repeat(format.size, format.infinity));
}

INLINE vector quiet_nan(struct format format)
{
    return repeat(format.size, format.infinity | format.infinity >> 1);
}

/* Signed integers that are in the same order as the values. */
INLINE vector sort_key(struct format format, vector a)
{
    if (format.infinity)
        return a ^ (above(format.size, (vector){0}, a) & ~signs(format.size));
    return format.is_signed ? a : a ^ signs(format.size);
}

INLINE vector extreme(struct format format, plait_operator op, vector a, vector b)
{
    vector greater = above(format.size, sort_key(format, a), sort_key(format, b));
    vector result = op == PLAIT_OP_MAX ? choose(greater, a, b) : choose(greater, b, a);
    if (!format.infinity)
        return result;
    return choose(is_nan(format, a) | is_nan(format, b), quiet_nan(format), result);
}

#define ARITHMETIC(type, op, a, b)                                       \
    ((vector)((op) == PLAIT_OP_SUM ? (LANES(type))(a) + (LANES(type))(b) \
                                   : (LANES(type))(a) * (LANES(type))(b)))

INLINE vector integer_arithmetic(size_t size, plait_operator op, vector a, vector b)
{
    switch (size) {
    case 1:
        return ARITHMETIC(uint8_t, op, a, b);
    case 2:
        return ARITHMETIC(uint16_t, op, a, b);
    case 4:
        return ARITHMETIC(uint32_t, op, a, b);
    default:
        return ARITHMETIC(uint64_t, op, a, b);
    }
}

/* Drops the low bits, rounding to nearest even. */
INLINE words round_off(words value, unsigned bits)
{
    return (value + ((1U << (bits - 1)) - 1) + (value >> bits & 1)) >> bits;
}

/* A float's exponent has a bias that is greater than a half's by this. */
enum { REBIAS = (127 - 15) << 23 };

/* Makes a float of the upper 16 bits of each word. */
INLINE vector widen(struct format format, words upper)
{
    if (format.infinity == BFLOAT16_INFINITY)
        return (vector)(upper & 0xffff0000);
    words magnitude = (upper & 0x7fff0000) >> 3;
    words normal = magnitude + REBIAS;
    normal |=
        (words)above(4, (vector)magnitude, repeat(4, (HALF_INFINITY << 13) - 1)) & FLOAT_INFINITY;
    /* Read with the least normal exponent, a subnormal has gained a leading 1, which is taken off.
     */
    floats subnormal = (floats)(normal + (1U << 23)) - 0x1p-14F;
    vector small = above(4, repeat(4, 1U << 23), (vector)magnitude);
    return choose(small, (vector)subnormal, (vector)normal) | ((vector)upper & signs(4));
}

/* Rounds floats into the lower 16 bits of each word. A NaN that the arithmetic made of widened
 * operands stays one: its low bits are clear, so rounding carries nothing into the rest. */
INLINE words narrow(struct format format, vector value)
{
    if (format.infinity == BFLOAT16_INFINITY)
        return round_off((words)value, 16);
    vector magnitude = value & ~signs(4);
    vector normal = (vector)round_off((words)magnitude - REBIAS, 13);
    /* Beside 0.5, a float's last bit is worth what a subnormal half's is. */
    vector subnormal = (vector)((floats)magnitude + 0.5F) & repeat(4, 0xffff);
    vector infinity = repeat(4, HALF_INFINITY);
    vector result = choose(above(4, normal, infinity), infinity, normal);
    result = choose(above(4, repeat(4, REBIAS + (1 << 23)), magnitude), subnormal, result);
    result |= above(4, magnitude, repeat(4, FLOAT_INFINITY)) & repeat(4, 1);
    return (words)result | (words)(value & signs(4)) >> 16;
}

/* A float has more than twice their precision, so rounding twice gives what rounding once would. */
INLINE vector short_arithmetic(struct format format, plait_operator op, words a, words b)
{
#ifdef HALVES
    if (format.infinity == HALF_INFINITY) {
        union {
            words whole;
            HALVES parts[2];
        } x = {a}, y = {b};
        vector low = ARITHMETIC(float, op, FROM_HALVES(x.parts[0]), FROM_HALVES(y.parts[0]));
        vector high = ARITHMETIC(float, op, FROM_HALVES(x.parts[1]), FROM_HALVES(y.parts[1]));
        return (vector)JOIN_HALVES(TO_HALVES(low), TO_HALVES(high));
    }
#endif
    vector lower = ARITHMETIC(float, op, widen(format, a << 16), widen(format, b << 16));
    vector upper = ARITHMETIC(float, op, widen(format, a), widen(format, b));
    return (vector)(narrow(format, lower) | narrow(format, upper) << 16);
}

INLINE vector arithmetic(struct format format, plait_operator op, vector a, vector b)
{
    if (!format.infinity)
        return integer_arithmetic(format.size, op, a, b);
    vector result;
    if (format.size == 2)
        result = short_arithmetic(format, op, (words)a, (words)b);
    else
        result = format.size == 4 ? ARITHMETIC(float, op, a, b) : ARITHMETIC(double, op, a, b);
    return choose(is_nan(format, result), quiet_nan(format), result);
}

INLINE vector combine(struct format format, plait_operator op, vector a, vector b)
{
    switch (op) {
    case PLAIT_OP_AND:
        return a & b;
    case PLAIT_OP_OR:
        return a | b;
    case PLAIT_OP_XOR:
        return a ^ b;
    case PLAIT_OP_MIN:
    case PLAIT_OP_MAX:
        return extreme(format, op, a, b);
    default:
        return arithmetic(format, op, a, b);
    }
}

INLINE vector load(const char *from)
{
    vector whole;
    memcpy(&whole, from, sizeof whole);
    return whole;
}

INLINE vector load_one(struct format format, const char *from)
{
    uint64_t first = 0;
    memcpy(&first, from, format.size);
    return (vector){first};
}

INLINE void sweep(struct format format, plait_operator op, char *to, const char *left,
                  const char *right, size_t count)
{
    bool rounds = format.infinity && (op == PLAIT_OP_SUM || op == PLAIT_OP_PRODUCT);
    unsigned modes = rounds ? pl_modes_enter() : 0;
    size_t size = count * format.size;
    size_t at = 0;
    for (; size - at >= VECTOR_BYTES; at += VECTOR_BYTES) {
        vector result = combine(format, op, load(left + at), load(right + at));
        memcpy(to + at, &result, sizeof result);
    }
    for (; VECTOR_BYTES == BASELINE_BYTES && at < size; at += format.size) {
        vector result =
            combine(format, op, load_one(format, left + at), load_one(format, right + at));
        memcpy(to + at, &result, format.size);
    }
    if (rounds)
        pl_modes_leave(modes);
}

/* Only the baseline takes less than a vector, since some processors slow down to use wide ones. */
INLINE void reduce(plait_type type, plait_operator op, char *to, const char *left,
                   const char *right, size_t count)
{
    struct format format = formats[type];
    size_t rest = VECTOR_BYTES == BASELINE_BYTES ? 0 : count % (VECTOR_BYTES / format.size);
    size_t at = (count - rest) * format.size;
    if (count > rest)
        sweep(format, op, to, left, right, count - rest);
    if (rest > 0)
        pl_kernels_baseline[type][op](to + at, left + at, right + at, rest, NULL);
}

/* Every kernel, as a type and an operator. */
#define ORDER(EACH, type) \
    EACH (type, MIN)      \
        EACH (type, MAX)
#define REAL(EACH, type) ORDER(EACH, type) EACH (type, SUM) EACH (type, PRODUCT)
#define UNSIGNED(EACH, type) REAL(EACH, type) EACH (type, AND) EACH (type, OR) EACH (type, XOR)
/* clang-format off */
#define KERNELS(EACH)                                                                       \
    UNSIGNED(EACH, UINT8) UNSIGNED(EACH, UINT16) UNSIGNED(EACH, UINT32) UNSIGNED(EACH, UINT64) \
    ORDER(EACH, INT8) ORDER(EACH, INT16) ORDER(EACH, INT32) ORDER(EACH, INT64)              \
    REAL(EACH, FLOAT16) REAL(EACH, BFLOAT16) REAL(EACH, FLOAT) REAL(EACH, DOUBLE)
/* clang-format on */

#define DEFINE(type, op)                                                                   \
    static TARGET void reduce_##type##_##op(void *to, const void *left, const void *right, \
                                            size_t count, void *user_data)                 \
    {                                                                                      \
        (void)user_data;                                                                   \
        reduce(PLAIT_##type, PLAIT_OP_##op, to, left, right, count);                       \
    }
#define ENTRY(type, op) [PLAIT_##type][PLAIT_OP_##op] = reduce_##type##_##op,

KERNELS(DEFINE)

const kernel_table TABLE = {KERNELS(ENTRY)};
