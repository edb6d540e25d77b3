/* Buffers: the memory that an operation sends from or receives into. A message is a sequence of
 * bytes, so the two sides may lay it out in different ways. */
#ifndef PLAIT_BUFFER_H
#define PLAIT_BUFFER_H

#include <plait/types.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Made by plait_bytes, plait_bytes_in or plait_laid_out. The memory belongs to Plait until the
 *  operation ends. Sizes above PTRDIFF_MAX are reserved. Only in a buffer from plait_bytes are the
 *  fields a pointer and a length: the other two encode more in them. */
typedef struct plait_buffer {
    void *data;
    size_t size;
} plait_buffer;

/** A buffer of `size` contiguous bytes. `data` may be NULL if `size` is 0. Sends only read it. */
static inline plait_buffer plait_bytes(const void *data, size_t size)
{
    union {
        const void *given;
        void *kept;
    } pointer = {data};
    plait_buffer buffer = {pointer.kept, size};
    return buffer;
}

/** Where memory is (docs/device-memory.md). Work that the program has started on a device must be
 *  done with a buffer before Plait is given it. */
typedef enum plait_memory {
    PLAIT_MEMORY_UNSTATED = 0, /**< Plait looks it up, as PLAIT_DETECT_MEMORY says. */
    PLAIT_MEMORY_HOST = 1,
    PLAIT_MEMORY_CUDA = 2 /**< Device or managed memory. */
} plait_memory;

/** Not for programs. A `size` that has its top bit set holds a plait_memory from this bit on. */
#define PLAIT_BUFFER_MEMORY_SHIFT 56

/** As plait_bytes, for fewer than 2^56 bytes of a stated kind, which saves the look-up. */
static inline plait_buffer plait_bytes_in(plait_memory memory, const void *data, size_t size)
{
    if (memory == PLAIT_MEMORY_UNSTATED)
        return plait_bytes(data, size);
    size_t mark = ((size_t)memory | 0x80) << PLAIT_BUFFER_MEMORY_SHIFT;
    return plait_bytes(data, size >> PLAIT_BUFFER_MEMORY_SHIFT || (unsigned)memory >= 0x80
                                 ? SIZE_MAX
                                 : mark | size);
}

typedef enum plait_layout_kind {
    PLAIT_LAYOUT_IOV = 1, /**< `count` pieces at `iov`, of which any may be empty. */
    PLAIT_LAYOUT_STRIDED =
        2,                  /**< `count` blocks of `block` bytes, `stride` apart from `base` on. */
    PLAIT_LAYOUT_PACKED = 3 /**< `count` bytes, which `pack` gives or `unpack` takes. */
} plait_layout_kind;

/** Describes a buffer that is not contiguous. It, and its `iov` array, must not change until the
 *  operation ends; several operations may share it. Large messages move faster between contiguous
 *  buffers, which need no copy through Plait's memory.
 *
 *  The callbacks get each byte once, in order from offset 0, and are never offered none. They run
 *  inside the starting call or inside progress, and must not call Plait. If one fails, it is not
 *  called again, and the operation ends with PLAIT_ERR_CALLBACK. The peer then sees a failed send
 *  as if it had been aborted, and does not see a failed receive at all. */
typedef struct plait_layout {
    size_t struct_size;
    plait_layout_kind kind;
    size_t count;
    const struct iovec *iov;
    void *base;
    size_t block;
    ptrdiff_t stride; /**< From the start of one block to the start of the next; may be negative. */
    /** Writes up to `size` bytes, and returns how many. It may return 0 for lack of room, and is
     *  then offered a fresh fragment, or all that is left if that is less; 0 for that is a failure.
     */
    size_t (*pack)(void *user_data, size_t offset, void *to, size_t size);
    /** Takes `size` bytes, which may start and end anywhere. Returns 0, or else it has failed. */
    int (*unpack)(void *user_data, size_t offset, const void *from, size_t size);
    void *user_data;
    /** For all pieces or blocks alike. Callbacks always work on host memory. */
    plait_memory memory;
    uint32_t reserved; /**< Must be 0. */
} plait_layout;

/** Not for programs. The reserved size of a buffer whose `data` is a plait_layout. */
#define PLAIT_BUFFER_LAID_OUT ((size_t)PTRDIFF_MAX + 0x706c)

static inline plait_buffer plait_laid_out(const plait_layout *layout)
{
    return plait_bytes(layout, PLAIT_BUFFER_LAID_OUT);
}

#ifdef __cplusplus
}
#endif

#endif
