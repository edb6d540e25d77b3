/* A worker's address, whose format is in transport/wire.h. */
#ifndef PLAIT_LINK_ADDRESS_H
#define PLAIT_LINK_ADDRESS_H

#include "memory/record.h"
#include "transport/transport.h"

#include <plait/pool.h>

/* A checked view of an address's bytes, which it does not own. */
struct address {
    const uint8_t *bytes;
    size_t size;
    plait_id worker;
    struct location location;
};

/* Where the calling thread runs. Without /proc it is a random place, which no peer shares. */
plait_status pl_location_here(plait_id worker, struct location *location);

/* Writes the address of the site's worker in up to PLAIT_ADDRESS_MAX bytes. */
struct address pl_address_build(uint8_t *bytes, const struct site *site, struct location location,
                                const uint8_t *secret, struct transport *const *transports);
/* Writes a copy with another secret, and returns its end. */
uint8_t *pl_address_write(uint8_t *bytes, const struct address *address, const uint8_t *secret);
plait_status pl_address_parse(const void *bytes, size_t limit, struct address *address);
/* For bytes that pl_address_parse has accepted. */
struct address pl_address_view(const uint8_t *bytes);

/* The workers that a caller's address names: a pool's, or just one. */
struct addresses {
    size_t size; /* in bytes */
    size_t count;
    const uint8_t *workers[PLAIT_POOL_MAX]; /* for pl_address_view */
};

plait_status pl_addresses_parse(const void *bytes, size_t limit, struct addresses *addresses);
/* The first of them. */
plait_status pl_address_parse_first(const void *bytes, size_t limit, struct address *address);
/* Gives a pool's address, which the caller frees, or NULL when memory has run out. */
uint8_t *pl_addresses_join(const struct addresses *addresses);

/* For pl_record_next. */
static inline struct reader pl_address_entries(const struct address *address)
{
    return pl_record_entries(address->bytes, ADDRESS_HEAD, address->size);
}

#endif
