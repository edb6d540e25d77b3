/* Building and checking addresses. */
#include "link/address.h"

_Static_assert(ADDRESS_HEAD + DEVICES_MAX * (2 + ADDRESS_ENTRY_MAX) + RECORD_CHECK <=
                   PLAIT_ADDRESS_MAX,
               "every device has room in an address");

static const struct record_format format = {"address", ADDRESS_VERSION, ADDRESS_HEAD,
                                            PLAIT_ADDRESS_MAX};

struct location pl_location_here(plait_id worker)
{
    struct location location;
    return pl_sys_location(&location) == 0 ? location : (struct location){.host = worker};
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
    uint8_t *head = pl_write(bytes + RECORD_FIELDS, 8, site->id);
    head = pl_write(head, 8, location.host);
    pl_write(head, 4, location.network);
    pl_record_finish(&format, bytes, at);
    return pl_address_view(bytes);
}

struct address pl_address_view(const uint8_t *bytes)
{
    struct address address = {.bytes = bytes, .size = pl_record_size(bytes)};
    struct reader head = pl_reader(bytes + RECORD_FIELDS, ADDRESS_HEAD - RECORD_FIELDS);
    address.worker = pl_read(&head, 8);
    address.location.host = pl_read(&head, 8);
    address.location.network = (uint32_t)pl_read(&head, 4);
    return address;
}

static bool looks_like_text(const char *bytes, size_t limit)
{
    return bytes && limit > 0 && (bytes[0] == 'p' || bytes[0] == 'P');
}

plait_status pl_address_parse(const void *bytes, size_t limit, struct address *address)
{
    plait_status status = pl_record_check(&format, bytes, limit);
    if (status != PLAIT_OK && looks_like_text(bytes, limit))
        return FAIL(PLAIT_ERR_INVALID,
                    "the address looks like text; read it with plait_address_from_text");
    if (status != PLAIT_OK)
        return status;
    *address = pl_address_view(bytes);
    return address->worker != 0 ? PLAIT_OK : pl_record_damaged(&format);
}
