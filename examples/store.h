/* What store_server.c and store_client.c agree on: a hash table in a region, which clients read
 * with gets and only the server writes.
 *
 * A get is not atomic, and reads its bytes in no set order. One that overlaps a write may bring any
 * mix of the old entry and the new, which version numbers at the two ends would not reveal. So each
 * entry carries a checksum, and a reader that finds it wrong reads again. */
#ifndef STORE_H
#define STORE_H

#include <stdint.h>
#include <string.h>

enum { STORE_ENTRIES = 1024 };

/* An active message to the server. Its header is a struct entry. */
enum { STORE_SET = 1 };

/* Tagged messages to a client: the table's packed key, once, and a byte in answer to each
 * STORE_SET, which is 1 if the entry was stored. */
enum { TAG_KEY = 1, TAG_STORED = 2 };

/* Both strings are padded with zeros. An entry without a name is free, and none is ever removed. */
struct entry {
    char name[32];
    char value[216];
    uint64_t checksum;
};

/* FNV-1a. */
static inline uint64_t hash(const void *data, size_t size)
{
    uint64_t sum = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return sum;
}

static inline uint64_t checksum(const struct entry *entry)
{
    return hash(entry, sizeof *entry - sizeof entry->checksum);
}

/* Where a search for the entry's name looks after `step` misses. */
static inline size_t position(const struct entry *wanted, size_t step)
{
    return (hash(wanted->name, sizeof wanted->name) + step) % STORE_ENTRIES;
}

static inline int ends_search(const struct entry *entry, const struct entry *wanted)
{
    return entry->name[0] == '\0' || memcmp(entry->name, wanted->name, sizeof entry->name) == 0;
}

#endif
