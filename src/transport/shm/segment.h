/* The layout of the memory that local workers share, in the files of memory/segment.h. Every field
 * may hold anything: the peer can write it. */
#ifndef PLAIT_TRANSPORT_SHM_SEGMENT_H
#define PLAIT_TRANSPORT_SHM_SEGMENT_H

#include "memory/listing.h"
#include "memory/segment.h"

#include <stdatomic.h>
#include <sys/uio.h>

enum {
    RING_LARGEST = 256 * 1024,
    MILESTONE = 2048,
    COPY_SLOTS = 8,
    /* Processors fetch cache lines in pairs, so fields with different readers stay this far apart.
     */
    APART = 2 * CACHE_LINE
};

/* What a side must do after it publishes something for the other. See bell.c. */
enum attention {
    ATTENTION_RING,   /* ring the bell */
    ATTENTION_FENCE,  /* fence, and look at this again */
    ATTENTION_POLLED, /* nothing */
};

/* A large copy that both sides work on. See copy.c. */
struct copy_slot {
    _Alignas(APART) _Atomic uint64_t claims;
    struct iovec target; /* where the sender is about to write */
};

/* What one side tells the other. */
struct side {
    _Alignas(APART) _Atomic uint32_t attention;
    _Atomic uint64_t epoch;
    _Alignas(APART) _Atomic uint64_t taken; /* its position in the other's ring */
    _Atomic uint64_t helped;                /* counts the chunks that it has written to the other */
    /* Follows `taken` in steps of MILESTONE or more. A writer that polled `taken` itself would take
     * its line away from the reader after each message. */
    _Alignas(APART) _Atomic uint64_t milestone;
    _Alignas(APART) _Atomic uint32_t waiting; /* for the other's `taken` or `helped` to move */
    struct copy_slot slots[COPY_SLOTS];       /* for copies that it receives */
};

/* One for each lane. Index 0 is the dialer's, and a side writes the ring with its index. */
struct segment {
    struct side sides[2];
    _Alignas(4096) uint8_t rings[2][RING_LARGEST];
};

/* One for each worker, mapped by all its local peers. */
struct bell {
    _Atomic uint64_t rung;  /* a bit for each group of lanes that has news */
    _Atomic uint64_t sleep; /* numbers the worker's present sleep; 0 while it is awake */
    uint8_t apart[APART - 2 * sizeof(uint64_t)];
    struct listing listing; /* its context's, as of its latest offer */
};

/* What goes over a lane's socket: kind:1, and then
 *
 *     WAKE      nothing
 *     INTRO     bell bit:1  has membarrier:1  cookie's place:8  cookie:8  a greeting
 *     GREETING  a greeting
 *
 * HELLO and WELCOME go as INTRO, which passes the files: its bell, then from the dialer the
 * segment.
 */
enum letter_kind { LETTER_WAKE = 1, LETTER_INTRO, LETTER_GREETING };
enum { INTRO_SIZE = 18, INTRO_FILES_MAX = 2 };

#endif
