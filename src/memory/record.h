/* The framing that addresses and keys share, so that each states its length and shows damage:
 *
 *     version:1  size:2  fields  entry...  check:4
 *
 * transport/wire.h has the rest. */
#ifndef PLAIT_MEMORY_RECORD_H
#define PLAIT_MEMORY_RECORD_H

#include "base/bytes.h"

#include <plait/status.h>

enum { RECORD_FIELDS = 3, RECORD_CHECK = 4 };
/* How many RDMA cards an address or a key can tell of. */
enum { CARDS_MAX = 8 };

struct record_format {
    const char *noun;
    unsigned version;
    size_t head; /* where the entries start; 0 if it has none */
    size_t size_max;
};

struct record_entry {
    unsigned transport;
    const uint8_t *bytes;
    size_t size;
};

/* Completes a record whose fields and entries have been written up to `end`. Returns its size. */
size_t pl_record_finish(const struct record_format *format, uint8_t *bytes, uint8_t *end);
/* Reads nothing past `limit`, or past the size that the record states. */
plait_status pl_record_check(const struct record_format *format, const void *bytes, size_t limit);
/* The error for a record whose fields make no sense. */
plait_status pl_record_damaged(const struct record_format *format);

static inline size_t pl_record_size(const uint8_t *bytes)
{
    return pl_load(bytes + 1, 2);
}

static inline struct reader pl_record_entries(const uint8_t *bytes, size_t head, size_t size)
{
    return pl_reader(bytes + head, size - head - RECORD_CHECK);
}

/* Walks the entries: go on while this returns true. */
bool pl_record_next(struct reader *entries, struct record_entry *entry);

#endif
