/* The text helpers of text.h. */
#include "base/text.h"

#include <string.h>

struct text pl_text(char *data, size_t capacity)
{
    data[0] = '\0';
    return (struct text){data, capacity, 0};
}

void pl_text_add_list(struct text *text, const char *format, va_list arguments)
{
    size_t start = text->length;
    int wanted = vsnprintf(text->data + start, text->capacity - start, format, arguments);
    if (wanted < 0) {
        text->data[start] = '\0';
        return;
    }
    text->length += (size_t)wanted;
    if (text->length >= text->capacity) {
        text->length = text->capacity - 1;
        memcpy(text->data + text->length - 3, "...", 4);
    }
    for (size_t i = start; i < text->length; i++)
        if ((uint8_t)text->data[i] < ' ' || text->data[i] == '\x7f')
            text->data[i] = '?';
}

void pl_text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(text, format, arguments);
    va_end(arguments);
}

void pl_text_add_item(struct text *text, const char *item)
{
    pl_text_add(text, "%s%s", text->length ? ", " : "", item);
}

bool pl_spells(const char *text, size_t length, const char *word)
{
    for (size_t i = 0; i < length; i++) {
        if (pl_is_space(text[i]))
            continue;
        if (!*word || pl_lower(text[i]) != pl_lower(*word))
            return false;
        word++;
    }
    return !*word;
}

/* The length of the well-formed UTF-8 sequence of two or more bytes at `at`, or 0. */
static size_t multibyte_length(const uint8_t *at)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    uint32_t point = at[0] & (0x7fU >> length);
    if (at[0] < 0xc0 || at[0] >= 0xf8)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

void pl_print_json_string(FILE *stream, const char *string)
{
    fputc('"', stream);
    for (const uint8_t *at = (const uint8_t *)string; *at;) {
        size_t length = *at < 0x80 ? 1 : multibyte_length(at);
        if (length == 0)
            fputs("\\ufffd", stream);
        else if (*at < ' ')
            fprintf(stream, "\\u%04x", *at);
        else if (*at == '"' || *at == '\\')
            fprintf(stream, "\\%c", *at);
        else
            fwrite(at, 1, length, stream);
        at += pl_max(length, 1);
    }
    fputc('"', stream);
}

const char *pl_errno_text(int error)
{
    static _Thread_local char buffer[80];
    return strerror_r(error, buffer, sizeof buffer);
}
