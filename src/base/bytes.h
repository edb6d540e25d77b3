/* Little-endian integers at any alignment, and checked cursors for bytes that peers exchange. */
#ifndef PLAIT_BASE_BYTES_H
#define PLAIT_BASE_BYTES_H

#include "base/common.h"

#include <endian.h>
#include <string.h>

/* `size` is 1 to 8. With a constant size these compile to one move. */
static inline uint64_t pl_load(const uint8_t *from, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, from, size);
    return le64toh(value);
}

static inline void pl_store(uint8_t *to, size_t size, uint64_t value)
{
    value = htole64(value);
    memcpy(to, &value, size);
}

enum { SMALL_COPY_MAX = 48 };

/* Copies up to SMALL_COPY_MAX bytes without a call, in moves that may overlap each other. */
static inline void pl_copy_small(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size > 16) {
        size_t middle = size / 2 - 8;
        memcpy(to, from, 16);
        memcpy(to + middle, from + middle, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size > 0) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

/* As memcpy, but either pointer may be NULL if `size` is 0. */
static inline void pl_copy(void *to, const void *from, size_t size)
{
    if (size <= SMALL_COPY_MAX)
        pl_copy_small(to, from, size);
    else
        memcpy(to, from, size);
}

/* Whether two addresses start with the same `bits` bits. */
static inline bool pl_same_prefix(const uint8_t *a, const uint8_t *b, size_t bits)
{
    return memcmp(a, b, bits / 8) == 0 &&
           (bits % 8 == 0 || (a[bits / 8] ^ b[bits / 8]) >> (8 - bits % 8) == 0);
}

/* As memcmp for equality, in a time that does not tell where they differ. */
static inline bool pl_same_secret(const uint8_t *a, const uint8_t *b, size_t size)
{
    volatile unsigned difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}

/* Reading past the end gives zeros and sets `overrun`, so that one check serves a whole decode. */
struct reader {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

static inline struct reader pl_reader(const void *bytes, size_t size)
{
    return (struct reader){bytes, size, false};
}

/* Returns NULL on overrun. */
static inline const uint8_t *pl_read_bytes(struct reader *reader, size_t size)
{
    const uint8_t *bytes = reader->at;
    if (size > reader->left) {
        reader->overrun = true;
        reader->left = 0;
        return NULL;
    }
    reader->at += size;
    reader->left -= size;
    return bytes;
}

static inline uint64_t pl_read(struct reader *reader, size_t size)
{
    const uint8_t *bytes = pl_read_bytes(reader, size);
    return bytes ? pl_load(bytes, size) : 0;
}

/* Writers know their sizes in advance. Each returns the place after what it wrote. */
static inline uint8_t *pl_write(uint8_t *to, size_t size, uint64_t value)
{
    pl_store(to, size, value);
    return to + size;
}

static inline uint8_t *pl_write_bytes(uint8_t *to, const void *from, size_t size)
{
    pl_copy(to, from, size);
    return to + size;
}

#endif
