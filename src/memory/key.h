/* What a key says, and its packed form, which transport/wire.h describes. */
#ifndef PLAIT_MEMORY_KEY_H
#define PLAIT_MEMORY_KEY_H

#include "memory/record.h"

#include <plait/region.h>

enum {
    KEY_VERSION = 129, /* no address passes for a key */
    KEY_HEAD = RECORD_FIELDS + 33,
    KEY_FILE_ENTRY = 1, /* shm's id */
    KEY_FILE_SIZE = 16,
    KEY_CARDS_ENTRY = 3, /* verbs' id */
    KEY_CARDS_SIZE = 1 + 4 * CARDS_MAX,
    KEY_WRITTEN_MAX = KEY_HEAD + 2 + KEY_FILE_SIZE + 2 + KEY_CARDS_SIZE + RECORD_CHECK,
    RIGHTS_ALL = PLAIT_RIGHT_GET | PLAIT_RIGHT_PUT | PLAIT_RIGHT_ATOMIC
};

/* Where a local peer finds an allocated region. */
struct key_file {
    uint32_t process; /* 0 if there is no file */
    uint32_t descriptor;
    uint64_t inode;
};

/* How the owner's cards know the region. */
struct key_cards {
    bool present;
    bool run_atomics; /* and nothing else may */
    uint32_t keys[CARDS_MAX];
};

struct key {
    uint64_t region, secret;
    uint64_t address;
    size_t length;
    struct key_file file;
    unsigned rights; /* never 0 */
    struct key_cards cards;
};

/* Writes up to KEY_WRITTEN_MAX bytes. */
void pl_key_pack(const struct key *key, uint8_t *bytes);
plait_status pl_key_parse(const void *bytes, size_t limit, struct key *key);

static inline bool pl_rights_are_valid(unsigned rights)
{
    return rights > 0 && rights <= PLAIT_RIGHT_NONE;
}

static inline bool pl_key_covers(const struct key *key, uint64_t offset, uint64_t size)
{
    return offset <= key->length && size <= key->length - offset;
}

#endif
