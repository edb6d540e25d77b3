/* Completing and checking the records of record.h. */
#include "memory/record.h"

#include "base/error.h"
#include "base/hash.h"

static uint32_t check_of(const uint8_t *bytes, size_t size)
{
    return (uint32_t)pl_hash_bytes(bytes, size - RECORD_CHECK);
}

size_t pl_record_finish(const struct record_format *format, uint8_t *bytes, uint8_t *end)
{
    size_t size = (size_t)(end - bytes) + RECORD_CHECK;
    pl_write(pl_write(bytes, 1, format->version), 2, size);
    pl_write(end, RECORD_CHECK, check_of(bytes, size));
    return size;
}

bool pl_record_next(struct reader *entries, struct record_entry *entry)
{
    if (entries->left == 0)
        return false;
    entry->transport = (unsigned)pl_read(entries, 1);
    entry->size = pl_read(entries, 1);
    entry->bytes = pl_read_bytes(entries, entry->size);
    return !entries->overrun;
}

static bool entries_fit(const struct record_format *format, const uint8_t *bytes, size_t size)
{
    struct reader entries = pl_record_entries(bytes, format->head, size);
    struct record_entry entry;
    while (pl_record_next(&entries, &entry))
        continue;
    return !entries.overrun;
}

static bool is_whole(const struct record_format *format, const uint8_t *bytes, size_t size)
{
    return size >= pl_max(format->head, RECORD_FIELDS) + RECORD_CHECK && size <= format->size_max &&
           (format->head == 0 || entries_fit(format, bytes, size)) &&
           pl_load(bytes + size - RECORD_CHECK, RECORD_CHECK) == check_of(bytes, size);
}

plait_status pl_record_damaged(const struct record_format *format)
{
    return FAIL(PLAIT_ERR_INVALID, "the %s is damaged; get it from the peer again", format->noun);
}

plait_status pl_record_check(const struct record_format *format, const void *bytes, size_t limit)
{
    if (!bytes)
        return FAIL(PLAIT_ERR_INVALID, "the %s is NULL", format->noun);
    struct reader reader = pl_reader(bytes, limit);
    unsigned version = (unsigned)pl_read(&reader, 1);
    if (!reader.overrun && version != format->version)
        return FAIL(PLAIT_ERR_INVALID,
                    "the %s has version %u, and this library reads version %u; it is damaged, or "
                    "from a later release",
                    format->noun, version, format->version);
    size_t size = pl_read(&reader, 2);
    if (reader.overrun || (size > limit && size <= format->size_max))
        return FAIL(PLAIT_ERR_INVALID, "the %s is cut short after %zu bytes", format->noun, limit);
    return is_whole(format, bytes, size) ? PLAIT_OK : pl_record_damaged(format);
}
