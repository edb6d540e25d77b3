/* Kinds of memory that the processor cannot touch, or should not: all that the rest of Plait knows
 * of a GPU. Any thread may call any function, but only one at a time uses a copier.
 *
 * A *cause* is NULL for success, or else a few words that stay valid for good. No function here
 * calls Plait, and none loads a driver that the program has not loaded. */
#ifndef PLAIT_MEMORY_KIND_H
#define PLAIT_MEMORY_KIND_H

#include "base/common.h"

#include <plait/buffer.h>
#include <plait/status.h>

enum { KINDS_MAX = 8, HANDLE_SIZE = 128 };

/* Host memory is any, pinned or not. In COPY_WITHIN, the source has been imported. */
enum direction { COPY_TO_HOST, COPY_FROM_HOST, COPY_WITHIN };

/* Runs copies, which may end in any order. Each kind has a type of its own behind this one. */
struct copier;

struct kind {
    const char *name;
    /* Its thresholds. A send of up to `eager_max` bytes may go in frames, each filled by
     * `copy_now`; a longer one is staged. Exporting pays from `export_min` bytes on, and
     * registering with the cards for a single transfer from `cards_min`. */
    size_t eager_max, export_min, cards_min;

    /* Whether the process has such memory, or may come to. Asked when a context opens. */
    bool (*is_possible)(void);
    /* Asked of every buffer whose kind is not stated, also before the program has a driver. */
    bool (*recognise)(const void *address);
    /* Asked of every buffer that is stated to be of this kind: why none can be, or NULL. */
    const char *(*attach)(void);

    /* Returns once the bytes are there, and gives a cause. No size here is 0. */
    const char *(*copy_now)(void *to, const void *from, size_t size, enum direction direction);

    /* NULL if there is none to be had, and then `copy_now` serves. `wake` may be called on any
     * thread, until `close` returns. Only an idle copier is closed. */
    struct copier *(*open)(void (*wake)(void *argument), void *argument);
    void (*close)(struct copier *copier);
    /* Starts a copy. Until the copier is next idle, all are of one buffer. `is_idle` tells of a
     * failure. */
    void (*copy)(struct copier *copier, void *to, const void *from, size_t size,
                 enum direction direction);
    /* Whether no copy touches memory any more, which with `waits` is always so. It then gives the
     * cause of the first that has failed since it was last idle. */
    bool (*is_idle)(struct copier *copier, bool waits, const char **cause);
    /* Has `wake` called once `is_idle` would say so of the copies so far. False if it cannot. */
    bool (*alarm)(struct copier *copier);

    /* Makes whole pages of shared host memory fast to copy, for all devices. `near` is memory of
     * this kind. Copies work without it, and `unpin` follows only success. */
    bool (*pin)(void *host, size_t size, const void *near);
    void (*unpin)(void *host, size_t size);

    /* The rest may be NULL, or fail, and the data is then staged. */

    /* Writes HANDLE_SIZE bytes, by which another process of this host reaches the memory. */
    bool (*export)(const void *data, size_t size, uint8_t *handle);
    /* Where the exported bytes can be copied from, to memory at `near`, until `release`; or NULL.
     * The handle is a peer's, and may be damaged, or this process's own. The memory stays
     * harmless to read even if its owner frees it. */
    void *(*import)(const uint8_t *handle, size_t size, const void *near);
    void (*release)(void *imported);
    /* A dma-buf for the cards, which the caller closes, and where `data` lies in it; or -1. */
    int (*open_dma_buf)(const void *data, size_t size, uint64_t *offset);
};

/* Adds a kind, before any context opens, and gives the number that states it. Peers have to add
 * the same kinds in the same order. Returns PLAIT_MEMORY_UNSTATED if there is no room. */
plait_memory pl_kind_register(const struct kind *kind);

/* NULL for host memory, and for a number that names no kind. */
const struct kind *pl_kind(plait_memory memory);
bool pl_kinds_are_possible(void);
plait_memory pl_kind_detect(const void *address);
/* Checks what a caller has stated. If that is nothing, it becomes what is at the address with
 * `detects`, and otherwise PLAIT_MEMORY_HOST. */
plait_status pl_kind_resolve(plait_memory *memory, const void *address, bool detects);

#endif
