/* Building and checking addresses. */
#include "link/address.h"

#include <stdlib.h>

_Static_assert(ADDRESS_HEAD + DEVICES_MAX * (2 + ADDRESS_ENTRY_MAX) + RECORD_CHECK <=
                   PLAIT_ADDRESS_MAX - 1,
               "every device has room in an address, and every worker in a pool's");

static const struct record_format format = {"address", ADDRESS_VERSION, ADDRESS_HEAD,
                                            PLAIT_ADDRESS_MAX};

static const struct record_format pool_format = {"pool's address", POOL_ADDRESS_VERSION, 0,
                                                 PLAIT_POOL_ADDRESS_MAX};

plait_status pl_location_here(plait_id worker, struct location *location)
{
    *location = (struct location){.host = worker};
    int error = -pl_sys_location(location);
    return pl_is_shortage(error) ? pl_fail_system("find out which host this is", error) : PLAIT_OK;
}

struct address pl_address_build(uint8_t *bytes, const struct site *site, struct location location,
                                const uint8_t *secret, struct transport *const *transports)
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
    pl_write_bytes(pl_write(head, 4, location.network), secret, SECRET_SIZE);
    pl_record_finish(&format, bytes, at);
    return pl_address_view(bytes);
}

uint8_t *pl_address_write(uint8_t *bytes, const struct address *address, const uint8_t *secret)
{
    uint8_t *end = pl_write_bytes(bytes, address->bytes, address->size - RECORD_CHECK);
    memcpy(bytes + ADDRESS_SECRET_AT, secret, SECRET_SIZE);
    return bytes + pl_record_finish(&format, bytes, end);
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

/* Whether it begins as an address's text form or a HOST:PORT may, and as no version does. */
static bool looks_like_text(const char *bytes, size_t limit)
{
    return bytes && limit > 0 && bytes[0] &&
           (strchr("P[:0123456789", bytes[0]) || (bytes[0] >= 'a' && bytes[0] <= 'z'));
}

plait_status pl_address_parse(const void *bytes, size_t limit, struct address *address)
{
    plait_status status = pl_record_check(&format, bytes, limit);
    if (status != PLAIT_OK && looks_like_text(bytes, limit))
        return FAIL(PLAIT_ERR_INVALID,
                    "the address looks like text; read a worker's with plait_address_from_text, "
                    "or give HOST:PORT to plait_endpoint_connect");
    if (status != PLAIT_OK)
        return status;
    *address = pl_address_view(bytes);
    return address->worker != 0 && !(address->worker & CALL_ID) ? PLAIT_OK
                                                                : pl_record_damaged(&format);
}

static bool is_pools(const uint8_t *bytes, size_t limit)
{
    return bytes && limit > 0 && bytes[0] == POOL_ADDRESS_VERSION;
}

static plait_status parse_pool(const uint8_t *bytes, size_t limit, struct addresses *addresses)
{
    plait_status status = pl_record_check(&pool_format, bytes, limit);
    if (status != PLAIT_OK)
        return status;
    addresses->size = pl_record_size(bytes);
    struct reader reader = pl_record_entries(bytes, RECORD_FIELDS, addresses->size);
    addresses->count = pl_read(&reader, 1);
    if (addresses->count == 0 || addresses->count > PLAIT_POOL_MAX)
        return pl_record_damaged(&pool_format);
    for (size_t i = 0; i < addresses->count; i++) {
        struct address address = {0};
        if (pl_address_parse(reader.at, reader.left, &address) != PLAIT_OK)
            return pl_record_damaged(&pool_format);
        addresses->workers[i] = pl_read_bytes(&reader, address.size);
    }
    return PLAIT_OK;
}

plait_status pl_addresses_parse(const void *bytes, size_t limit, struct addresses *addresses)
{
    if (is_pools(bytes, limit))
        return parse_pool(bytes, limit, addresses);
    struct address address = {0};
    plait_status status = pl_address_parse(bytes, limit, &address);
    addresses->size = address.size;
    addresses->count = 1;
    addresses->workers[0] = bytes;
    return status;
}

plait_status pl_address_parse_first(const void *bytes, size_t limit, struct address *address)
{
    if (!is_pools(bytes, limit))
        return pl_address_parse(bytes, limit, address);
    struct addresses addresses = {0};
    plait_status status = parse_pool(bytes, limit, &addresses);
    if (status == PLAIT_OK && addresses.workers[0])
        *address = pl_address_view(addresses.workers[0]);
    return status;
}

uint8_t *pl_addresses_join(const struct addresses *addresses)
{
    size_t size = POOL_ADDRESS_HEAD + RECORD_CHECK;
    for (size_t i = 0; i < addresses->count; i++)
        size += pl_record_size(addresses->workers[i]);
    uint8_t *bytes = malloc(size);
    if (!bytes)
        return NULL;
    uint8_t *at = pl_write(bytes + RECORD_FIELDS, 1, addresses->count);
    for (size_t i = 0; i < addresses->count; i++)
        at = pl_write_bytes(at, addresses->workers[i], pl_record_size(addresses->workers[i]));
    pl_record_finish(&pool_format, bytes, at);
    return bytes;
}
