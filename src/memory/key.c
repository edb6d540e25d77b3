/* Packing and parsing keys. */
#include "memory/key.h"

_Static_assert(KEY_WRITTEN_MAX <= PLAIT_KEY_MAX, "a key fits its public limit");

static const struct record_format format = {"key", KEY_VERSION, KEY_HEAD, PLAIT_KEY_MAX};

void pl_key_pack(const struct key *key, uint8_t *bytes)
{
    uint8_t *at = pl_write(bytes + RECORD_FIELDS, 8, key->region);
    at = pl_write(at, 8, key->secret);
    at = pl_write(at, 8, key->address);
    at = pl_write(at, 8, key->length);
    at = pl_write(at, 1, key->rights);
    if (key->file.process) {
        at = pl_write(pl_write(at, 1, KEY_FILE_ENTRY), 1, KEY_FILE_SIZE);
        at = pl_write(at, 4, key->file.process);
        at = pl_write(at, 4, key->file.descriptor);
        at = pl_write(at, 8, key->file.inode);
    }
    if (key->cards.present) {
        at = pl_write(pl_write(at, 1, KEY_CARDS_ENTRY), 1, KEY_CARDS_SIZE);
        at = pl_write(at, 1, key->cards.run_atomics);
        for (size_t i = 0; i < CARDS_MAX; i++)
            at = pl_write(at, 4, key->cards.keys[i]);
    }
    pl_record_finish(&format, bytes, at);
}

/* An entry may be longer than this release knows. One that is shorter is of no use. */
static const uint8_t *find_entry(const uint8_t *bytes, unsigned transport, size_t size)
{
    struct reader entries = pl_record_entries(bytes, KEY_HEAD, pl_record_size(bytes));
    for (struct record_entry entry; pl_record_next(&entries, &entry);)
        if (entry.transport == transport && entry.size >= size)
            return entry.bytes;
    return NULL;
}

static struct key_file file_in(const uint8_t *bytes)
{
    const uint8_t *entry = find_entry(bytes, KEY_FILE_ENTRY, KEY_FILE_SIZE);
    if (!entry)
        return (struct key_file){0};
    return (struct key_file){(uint32_t)pl_load(entry, 4), (uint32_t)pl_load(entry + 4, 4),
                             pl_load(entry + 8, 8)};
}

static struct key_cards cards_in(const uint8_t *bytes)
{
    const uint8_t *entry = find_entry(bytes, KEY_CARDS_ENTRY, KEY_CARDS_SIZE);
    struct key_cards cards = {.present = entry, .run_atomics = entry && entry[0] & 1};
    for (size_t i = 0; entry && i < CARDS_MAX; i++)
        cards.keys[i] = (uint32_t)pl_load(entry + 1 + 4 * i, 4);
    return cards;
}

plait_status pl_key_parse(const void *bytes, size_t limit, struct key *key)
{
    plait_status status = pl_record_check(&format, bytes, limit);
    if (status != PLAIT_OK)
        return status;
    struct reader fields =
        pl_reader((const uint8_t *)bytes + RECORD_FIELDS, KEY_HEAD - RECORD_FIELDS);
    key->region = pl_read(&fields, 8);
    key->secret = pl_read(&fields, 8);
    key->address = pl_read(&fields, 8);
    key->length = pl_read(&fields, 8);
    key->rights = (unsigned)pl_read(&fields, 1);
    key->file = file_in(bytes);
    key->cards = cards_in(bytes);
    bool sound = key->region != 0 && key->secret != 0 && key->length <= PTRDIFF_MAX &&
                 pl_rights_are_valid(key->rights);
    return sound ? PLAIT_OK : pl_record_damaged(&format);
}
