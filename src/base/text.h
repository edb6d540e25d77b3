/* Building sentences in fixed buffers, and printing users' text safely. */
#ifndef PLAIT_BASE_TEXT_H
#define PLAIT_BASE_TEXT_H

#include "base/common.h"

#include <stdarg.h>
#include <stdio.h>

/* Always NUL-terminated and on one line: control characters become '?'. What does not fit is cut,
 * and marked by "...". */
struct text {
    char *data;
    size_t capacity, length;
};

/* `capacity` is at least 4. */
struct text pl_text(char *data, size_t capacity);
void pl_text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void pl_text_add_list(struct text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* Adds `item`, after ", " unless the text is empty. */
void pl_text_add_item(struct text *text, const char *item);

/* These two mean the same in every locale. */
static inline char pl_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

static inline bool pl_is_space(char letter)
{
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

/* Whether the `length` bytes at `text` spell `word`, letter case and white space aside. */
bool pl_spells(const char *text, size_t length, const char *word);

/* Prints a quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void pl_print_json_string(FILE *stream, const char *string);

/* The system's words for an errno value. Valid until the thread's next call. */
const char *pl_errno_text(int error);

#endif
