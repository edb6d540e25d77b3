/* Buffers in every layout, which check what they receive and that nothing around it changes. */
#ifndef SUPPORT_SHAPE_H
#define SUPPORT_SHAPE_H

#include <plait/plait.h>
#include <stdbool.h>

struct role;

enum shape { CONTIGUOUS, IOV, STRIDED, BACKWARDS, PACKED, SHAPES };
enum { SHAPE_BLOCK = 24, SHAPE_PIECES = 9 };

/* `size` bytes in some shape, somewhere in `memory`. */
struct shaped {
    enum shape shape;
    size_t size, memory_size;
    unsigned char *memory;
    struct iovec iov[SHAPE_PIECES];
    plait_layout layout;
    size_t next;    /* The offset that a callback must be given. */
    size_t failure; /* The offset from which callbacks fail. */
    bool failed;
    plait_request request;
};

/* `size` is a multiple of SHAPE_BLOCK. */
struct shaped *shaped_new(enum shape shape, size_t size);

plait_buffer shaped_buffer(const struct shaped *shaped);

/* The byte that belongs at an offset: the one that shaped_fill writes and shaped_end expects. */
unsigned char shaped_value(size_t offset);

void shaped_fill(struct shaped *shaped);

/* Waits for the request, checks the first `received` bytes and frees the buffer. */
plait_status shaped_end(struct role *me, struct shaped *shaped, size_t received);

#endif
