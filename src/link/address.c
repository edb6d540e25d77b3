/* Building and checking addresses. */
#include "link/address.h"

#include "base/hash.h"

_Static_assert(ADDRESS_HEAD + DEVICES_MAX * (2 + ADDRESS_ENTRY_MAX) + ADDRESS_CHECK <=
                   PLAIT_ADDRESS_MAX,
               "every device has room in an address");

struct location pl_location_here(plait_id worker)
{
    struct location location;
    return pl_sys_location(&location) == 0 ? location : (struct location){.host = worker};
}

static uint32_t check_of(const uint8_t *bytes, size_t size)
{
    return (uint32_t)pl_hash_bytes(bytes, size - ADDRESS_CHECK);
}

struct address pl_address_build(uint8_t *bytes, const struct site *site, struct location location,
                                struct transport *const *transports)
{
    uint8_t *at = bytes + ADDRESS_HEAD;
    for (size_t i = 0; i < site->inventory->device_count; i++) {
        const struct device *device = &site->inventory->devices[i];
        const struct transport_class *class = device->transport;
        size_t size = 0;
        if (!class->advertise || class->advertise(transports[class->id], device, at + 2, &size))
            at = pl_write(pl_write(at, 1, class->id), 1, size) + size;
    }
    size_t size = (size_t)(at - bytes) + ADDRESS_CHECK;
    uint8_t *head = pl_write(bytes, 1, ADDRESS_VERSION);
    head = pl_write(head, 2, size);
    head = pl_write(head, 8, site->id);
    head = pl_write(head, 8, location.host);
    pl_write(head, 4, location.network);
    pl_write(at, ADDRESS_CHECK, check_of(bytes, size));
    return pl_address_view(bytes);
}

struct address pl_address_view(const uint8_t *bytes)
{
    struct address address = {.bytes = bytes};
    struct reader head = pl_reader(bytes + 1, ADDRESS_HEAD - 1);
    address.size = pl_read(&head, 2);
    address.worker = pl_read(&head, 8);
    address.location.host = pl_read(&head, 8);
    address.location.network = (uint32_t)pl_read(&head, 4);
    return address;
}

bool pl_address_next(struct reader *entries, struct address_entry *entry)
{
    if (entries->left == 0)
        return false;
    entry->transport = (unsigned)pl_read(entries, 1);
    entry->size = pl_read(entries, 1);
    entry->bytes = pl_read_bytes(entries, entry->size);
    return !entries->overrun;
}

static bool is_whole(const struct address *address)
{
    struct reader entries = pl_address_entries(address);
    struct address_entry entry;
    while (pl_address_next(&entries, &entry))
        continue;
    return !entries.overrun && address->worker != 0 &&
           pl_load(address->bytes + address->size - ADDRESS_CHECK, ADDRESS_CHECK) ==
               check_of(address->bytes, address->size);
}

plait_status pl_address_parse(const void *bytes, size_t limit, struct address *address)
{
    if (!bytes)
        return FAIL(PLAIT_ERR_INVALID, "the address is NULL");
    struct reader reader = pl_reader(bytes, limit);
    unsigned version = (unsigned)pl_read(&reader, 1);
    if (version == 'p' || version == 'P')
        return FAIL(PLAIT_ERR_INVALID,
                    "the address looks like text; read it with plait_address_from_text");
    if (!reader.overrun && version != ADDRESS_VERSION)
        return FAIL(PLAIT_ERR_INVALID,
                    "the address has version %u, and this library reads version %d; it is damaged, "
                    "or from a later release",
                    version, ADDRESS_VERSION);
    size_t size = pl_read(&reader, 2);
    if (reader.overrun || (size > limit && size <= PLAIT_ADDRESS_MAX))
        return FAIL(PLAIT_ERR_INVALID, "the address is cut short after %zu bytes", limit);
    if (size >= ADDRESS_HEAD + ADDRESS_CHECK && size <= PLAIT_ADDRESS_MAX) {
        *address = pl_address_view(bytes);
        if (is_whole(address))
            return PLAIT_OK;
    }
    return FAIL(PLAIT_ERR_INVALID, "the address is damaged; get it from the peer again");
}
