/* The reductions of every vector set that the processor has, beside a scalar reference that shares
 * nothing with them: it decodes to doubles, computes, and rounds with the maths library. */
#include "unit.h"

#include "base/common.h"
#include "collective/reduce.h"
#include "collective/schedule.h"

#include <fenv.h>
#include <inttypes.h>
#include <math.h>

struct kind {
    plait_type type;
    unsigned bits;
    bool is_signed;
    int fraction; /* Its bits, or 0 for an integer. */
};

static const struct kind kinds[] = {
    {PLAIT_BYTE, 8, false, 0},     {PLAIT_INT8, 8, true, 0},      {PLAIT_UINT8, 8, false, 0},
    {PLAIT_INT16, 16, true, 0},    {PLAIT_UINT16, 16, false, 0},  {PLAIT_INT32, 32, true, 0},
    {PLAIT_UINT32, 32, false, 0},  {PLAIT_INT64, 64, true, 0},    {PLAIT_UINT64, 64, false, 0},
    {PLAIT_FLOAT16, 16, true, 10}, {PLAIT_BFLOAT16, 16, true, 7}, {PLAIT_FLOAT, 32, true, 23},
    {PLAIT_DOUBLE, 64, true, 52}};

/* The first four apply to every type. */
static const plait_operator operators[] = {PLAIT_OP_SUM, PLAIT_OP_PRODUCT, PLAIT_OP_MIN,
                                           PLAIT_OP_MAX, PLAIT_OP_AND,     PLAIT_OP_OR,
                                           PLAIT_OP_XOR};

static size_t operators_of(const struct kind *kind)
{
    return kind->fraction ? 4 : COUNT_OF(operators);
}

static uint64_t bit(int index)
{
    return UINT64_C(1) << index;
}

static uint64_t sign_of(const struct kind *kind)
{
    return bit((int)kind->bits - 1);
}

static uint64_t cut(const struct kind *kind, uint64_t value)
{
    return value & (sign_of(kind) * 2 - 1);
}

static uint64_t infinity_of(const struct kind *kind)
{
    return sign_of(kind) - bit(kind->fraction);
}

static int bias_of(const struct kind *kind)
{
    return (int)(infinity_of(kind) >> kind->fraction) / 2;
}

static double decode(const struct kind *kind, uint64_t bits)
{
    uint64_t magnitude = bits & ~sign_of(kind);
    uint64_t fraction = magnitude % bit(kind->fraction);
    int exponent = (int)(magnitude >> kind->fraction);
    double value = magnitude == infinity_of(kind) ? INFINITY : NAN;
    if (magnitude < infinity_of(kind))
        value = ldexp((double)(exponent ? fraction + bit(kind->fraction) : fraction),
                      (exponent ? exponent : 1) - bias_of(kind) - kind->fraction);
    return bits & sign_of(kind) ? -value : value;
}

static uint64_t encode(const struct kind *kind, double value)
{
    if (isnan(value))
        return infinity_of(kind) + bit(kind->fraction - 1);
    uint64_t sign = signbit(value) ? sign_of(kind) : 0;
    int least = 1 - bias_of(kind);
    int exponent = value == 0 || ilogb(value) < least ? least : ilogb(value);
    if (exponent > bias_of(kind))
        return sign | infinity_of(kind);
    uint64_t units = (uint64_t)nearbyint(ldexp(fabs(value), kind->fraction - exponent));
    return sign | ((uint64_t)(exponent - least) * bit(kind->fraction) + units);
}

static uint64_t expected_real(const struct kind *kind, plait_operator op, double a, double b)
{
    if (op == PLAIT_OP_SUM || isnan(a) || isnan(b))
        return encode(kind, a + b);
    if (op == PLAIT_OP_PRODUCT)
        return encode(kind, a * b);
    bool less = a < b || (a == b && signbit(a));
    return encode(kind, less == (op == PLAIT_OP_MIN) ? a : b);
}

static uint64_t expected(const struct kind *kind, plait_operator op, uint64_t a, uint64_t b)
{
    if (kind->fraction)
        return expected_real(kind, op, decode(kind, a), decode(kind, b));
    bool signs_differ = kind->is_signed && ((a ^ b) & sign_of(kind));
    bool less = signs_differ ? a > b : a < b;
    switch (op) {
    case PLAIT_OP_SUM:
        return cut(kind, a + b);
    case PLAIT_OP_PRODUCT:
        return cut(kind, a * b);
    case PLAIT_OP_MIN:
        return less ? a : b;
    case PLAIT_OP_MAX:
        return less ? b : a;
    case PLAIT_OP_AND:
        return a & b;
    case PLAIT_OP_OR:
        return a | b;
    default:
        return a ^ b;
    }
}

static uint64_t element(const struct kind *kind, const uint8_t *array, size_t index)
{
    uint64_t value = 0;
    memcpy(&value, array + index * kind->bits / 8, kind->bits / 8);
    return value;
}

static void set_element(const struct kind *kind, uint8_t *array, size_t index, uint64_t value)
{
    memcpy(array + index * kind->bits / 8, &value, kind->bits / 8);
}

enum place { APART, OVER_LEFT, OVER_RIGHT, PLACES };
enum { GUARD = 0xa5, GUARD_SIZE = 64 };

struct trial {
    const struct kind *kind;
    size_t count;
    size_t misalignment;
    enum place place;
    void (*set_modes)(void);
    uint64_t (*operand)(const struct kind *kind, size_t index, bool right);
};

static void run_kernel(const struct trial *trial, enum vector_set set, plait_operator op,
                       uint8_t *to, const uint8_t *left, const uint8_t *right)
{
    if (trial->place != APART)
        memcpy(to, trial->place == OVER_LEFT ? left : right, trial->count * trial->kind->bits / 8);
    fenv_t usual;
    fegetenv(&usual);
    if (trial->set_modes)
        trial->set_modes();
    int rounding = fegetround();
    plait_reducer kernel = pl_reduce_kernel_of(set, trial->kind->type, op);
    kernel(to, trial->place == OVER_LEFT ? to : left, trial->place == OVER_RIGHT ? to : right,
           trial->count, NULL);
    int rounding_after = fegetround();
    fesetenv(&usual);
    assert_int_equal(rounding_after, rounding);
}

static void compare(const struct trial *trial, plait_operator op, const uint8_t *left,
                    const uint8_t *right)
{
    const struct kind *kind = trial->kind;
    size_t size = trial->count * kind->bits / 8;
    size_t whole = GUARD_SIZE + trial->misalignment + size + GUARD_SIZE;
    uint8_t *wanted = malloc(whole);
    uint8_t *got = malloc(whole);
    size_t start = GUARD_SIZE + trial->misalignment;
    memset(wanted, GUARD, whole);
    for (size_t i = 0; i < trial->count; i++)
        set_element(kind, wanted + start, i,
                    expected(kind, op, element(kind, left, i), element(kind, right, i)));
    for (enum vector_set set = VECTORS_BASELINE; set <= pl_best_vector_set(); set++) {
        memset(got, GUARD, whole);
        run_kernel(trial, set, op, got + start, left, right);
        if (memcmp(got, wanted, whole) == 0)
            continue;
        size_t i = 0;
        while (i < trial->count &&
               element(kind, got + start, i) == element(kind, wanted + start, i))
            i++;
        assert_true(i < trial->count); /* Or it wrote outside. */
        fail_msg("set %d, type %d, operator %d: %" PRIx64 " and %" PRIx64 " gave %" PRIx64
                 ", not %" PRIx64,
                 set, kind->type, op, element(kind, left, i), element(kind, right, i),
                 element(kind, got + start, i), element(kind, wanted + start, i));
    }
    free(wanted);
    free(got);
}

/* The operands end where their blocks do, so that a sanitizer sees a read beyond them. */
static void attempt(struct trial trial)
{
    const struct kind *kind = trial.kind;
    size_t size = trial.count * kind->bits / 8;
    size_t skew = 1 + trial.misalignment * 3;
    uint8_t *left = malloc(skew + size);
    uint8_t *right = malloc(2 * skew + size);
    for (size_t i = 0; i < trial.count; i++) {
        set_element(kind, left + skew, i, trial.operand(kind, i, false));
        set_element(kind, right + 2 * skew, i, trial.operand(kind, i, true));
    }
    for (size_t i = 0; i < operators_of(kind); i++)
        compare(&trial, operators[i], left + skew, right + 2 * skew);
    free(left);
    free(right);
}

/* Every other pair is close in magnitude, so that sums cancel, carry and tie. */
static uint64_t random_operand(const struct kind *kind, size_t index, bool right)
{
    uint64_t left = pl_hash(2 * index + 1);
    uint64_t other = pl_hash(2 * index + 2);
    if (!right)
        return left;
    if (index % 2 || !kind->fraction)
        return other;
    return left ^ (other & (sign_of(kind) | (bit(kind->fraction + 2) - 1)));
}

enum { EDGES = 2 * 9 * 3, EDGE_PAIRS = EDGES * EDGES };

/* With either sign, these and their neighbours: zeros, subnormals, ties, infinities and NaNs. */
static uint64_t edge_operand(const struct kind *kind, size_t index, bool right)
{
    size_t edge = right ? index / EDGES : index % EDGES;
    uint64_t unit = bit(kind->fraction);
    uint64_t one = (uint64_t)(kind->fraction ? bias_of(kind) : 5) * unit;
    uint64_t half_its_last_bit = one - (uint64_t)(kind->fraction + 1) * unit;
    uint64_t values[] = {0,
                         3,
                         unit,
                         one,
                         one - unit,
                         half_its_last_bit,
                         infinity_of(kind) - (uint64_t)(kind->fraction + 2) * unit,
                         infinity_of(kind),
                         infinity_of(kind) + unit / 2};
    return (values[edge / 6] + edge % 3 - 1) ^ (edge / 3 % 2 ? sign_of(kind) : 0);
}

static uint64_t counting_operand(const struct kind *kind, size_t index, bool right)
{
    if (!right)
        return index;
    return kind->bits == 8 ? index >> 8 : pl_hash(index + 1);
}

TEST(every_pair_of_edge_values)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        attempt((struct trial){&kinds[i], EDGE_PAIRS, .operand = edge_operand});
}

TEST(random_values)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        attempt((struct trial){&kinds[i], 50001, .operand = random_operand});
}

TEST(every_pair_of_bytes_and_every_short_value)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].bits <= 16)
            attempt((struct trial){&kinds[i], 65536, .operand = counting_operand});
}

TEST(every_length_of_tail_at_any_address_and_in_place)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (size_t count = 0; count <= 130; count++)
            for (enum place place = APART; place < PLACES; place++)
                attempt((struct trial){&kinds[i], count, (count + place) % 17, place,
                                       .operand = random_operand});
}

static void round_upward(void)
{
    fesetround(FE_UPWARD);
}

static void trap_and_flush_subnormals(void)
{
    feenableexcept(FE_INVALID | FE_OVERFLOW);
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(bit(24)));
#endif
}

TEST(the_threads_modes_change_nothing)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct trial trial = {&kinds[i], EDGE_PAIRS, .operand = edge_operand};
        trial.set_modes = round_upward;
        attempt(trial);
        trial.set_modes = trap_and_flush_subnormals;
        attempt(trial);
    }
}

TEST(the_best_set_is_the_one_that_the_compiler_finds)
{
    enum vector_set best = VECTORS_BASELINE;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        best = VECTORS_AVX2;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        best = VECTORS_AVX512;
#endif
    assert_int_equal(pl_best_vector_set(), best);
}

TEST(bitwise_operators_take_only_integers)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (size_t j = 0; j < COUNT_OF(operators); j++)
            assert_int_equal(pl_reduce_kernel(kinds[i].type, operators[j]) != NULL,
                             j < operators_of(&kinds[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_of_edge_values),
        cmocka_unit_test(random_values),
        cmocka_unit_test(every_pair_of_bytes_and_every_short_value),
        cmocka_unit_test(every_length_of_tail_at_any_address_and_in_place),
        cmocka_unit_test(the_threads_modes_change_nothing),
        cmocka_unit_test(the_best_set_is_the_one_that_the_compiler_finds),
        cmocka_unit_test(bitwise_operators_take_only_integers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
