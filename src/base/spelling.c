/* The parsers of spelling.h. They use no libc function that depends on the locale. */
#include "base/spelling.h"

#include "base/error.h"

#include <plait_private.h>
#include <string.h>

struct unit {
    const char *spellings; /* separated by '|' */
    uint64_t scale;
};

static const struct unit size_units[] = {
    {"|b|byte|bytes", 1}, {"k|kb|ki|kib", KIB},        {"m|mb|mi|mib", MIB},
    {"g|gb|gi|gib", GIB}, {"t|tb|ti|tib", 1024 * GIB}, {NULL, 0},
};

static const struct unit time_units[] = {
    {"ns", 1},
    {"us|usec|\xc2\xb5s|\xce\xbcs", MICROSECOND},
    {"ms|msec", MILLISECOND},
    {"s|sec|second|seconds", SECOND},
    {"m|min|minute|minutes", 60 * SECOND},
    {"h|hour|hours", 3600 * SECOND},
    {NULL, 0},
};

/* The scale of the unit that `text` spells, or 0. */
static uint64_t scale_of(const char *text, const struct unit *unit)
{
    for (; unit->spellings; unit++) {
        for (const char *at = unit->spellings; at;) {
            char spelling[16] = "";
            size_t length = strcspn(at, "|");
            memcpy(spelling, at, length);
            if (pl_spells(text, strlen(text), spelling))
                return unit->scale;
            at = at[length] ? at + length + 1 : NULL;
        }
    }
    return 0;
}

/* A decimal number and a unit. A fraction rounds down, and is refused of the smallest unit. */
static bool parse_quantity(const char *text, const struct unit *units, uint64_t *result)
{
    uint64_t number = 0;
    uint64_t divisor = 1;
    bool has_digits = false;
    bool has_point = false;
    for (;; text++) {
        if (*text >= '0' && *text <= '9') {
            if (__builtin_mul_overflow(number, 10, &number) ||
                __builtin_add_overflow(number, *text - '0', &number) ||
                (has_point && __builtin_mul_overflow(divisor, 10, &divisor)))
                return false;
            has_digits = true;
        } else if (*text == '.' && !has_point) {
            has_point = true;
        } else if (!pl_is_space(*text)) {
            break;
        }
    }
    uint64_t scale = number == 0 && !*text ? 1 : scale_of(text, units);
    if (!has_digits || scale == 0 || (scale == 1 && has_point) ||
        __builtin_mul_overflow(number, scale, &number))
        return false;
    *result = number / divisor;
    return true;
}

bool pl_parse_size(const char *text, uint64_t *bytes)
{
    return parse_quantity(text, size_units, bytes);
}

bool pl_parse_duration(const char *text, uint64_t *nanoseconds)
{
    return parse_quantity(text, time_units, nanoseconds);
}

plait_status plait_parse_size(const char *text, size_t *size)
{
    uint64_t bytes;
    if (!text || !size)
        return FAIL(PLAIT_ERR_INVALID, "plait_parse_size needs a text and a place for the size");
    if (!pl_parse_size(text, &bytes))
        return FAIL(PLAIT_ERR_INVALID, "'%s' is not a size: write it as 4096, 64k or 1.5 MiB",
                    text);
    *size = bytes;
    return PLAIT_OK;
}

/* "mlx5_0" stands for each "mlx5_0:PORT" too. */
static bool stands_for(const char *word, size_t length, const char *name)
{
    char stem[64];
    snprintf(stem, sizeof stem, "%.*s", (int)strcspn(name, ":"), name);
    return pl_spells(word, length, name) || pl_spells(word, length, stem);
}

/* Sets the flag of each name that the word spells. A name in the very same letter case wins, since
 * the kernel tells interfaces apart by case. */
static bool mark(const char *word, size_t length, const char *const *names, size_t count,
                 bool *flags, bool value)
{
    bool found = false;
    for (int exact = 1; exact >= 0 && !found; exact--) {
        for (size_t i = 0; i < count; i++) {
            if (pl_spells(word, length, "all") || (stands_for(word, length, names[i]) &&
                                                   (!exact || !strncmp(word, names[i], length)))) {
                flags[i] = value;
                found = true;
            }
        }
    }
    return found || pl_spells(word, length, "all");
}

static plait_status refuse_name(const char *setting, const char *word, size_t length,
                                const char *const *names, size_t count)
{
    char buffer[ERROR_MAX / 2];
    struct text valid = pl_text(buffer, sizeof buffer);
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (strcmp(names[first], names[i]) != 0)
            first++;
        if (first == i)
            pl_text_add_item(&valid, names[i]);
    }
    pl_text_add_item(&valid, "all");
    return FAIL(PLAIT_ERR_INVALID,
                "PLAIT_%s names '%.*s', which is not here; the valid names are %s", setting,
                (int)length, word, buffer);
}

plait_status pl_choose_names(const char *setting, const char *list, const char *const *names,
                             size_t count, bool *chosen)
{
    static const char separators[] = ",; \t\n\v\f\r";
    const char *at = list + strspn(list, separators);
    bool excluding = *at == '^';
    for (size_t i = 0; i < count; i++)
        chosen[i] = excluding;
    do {
        at += excluding && *at == '^';
        at += strspn(at, separators);
        size_t length = strcspn(at, separators);
        if (!mark(at, length, names, count, chosen, !excluding))
            return refuse_name(setting, at, length, names, count);
        at += length;
        at += strspn(at, separators);
    } while (*at);
    return PLAIT_OK;
}
