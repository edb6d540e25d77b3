/* plait/region.h. */
#include "api/pool.h"
#include "base/hash.h"
#include "transport/pin.h"

_Static_assert((int)KEY_FILE_ENTRY == TRANSPORT_SHM && (int)KEY_CARDS_ENTRY == TRANSPORT_VERBS,
               "a key's entries are named by transport");

static plait_status read_options(const plait_context *context, const plait_region_options *options,
                                 plait_region_options *own, plait_region **region)
{
    if (region)
        *region = NULL;
    if (!context || !region)
        return pl_fail_null("opening a region", context ? "its place" : "the context");
    plait_status status = pl_read_options(options, own, sizeof *own, "plait_region_options");
    if (status == PLAIT_OK && own->reserved != 0)
        return FAIL(PLAIT_ERR_INVALID, "plait_region_options.reserved must be 0");
    if (status == PLAIT_OK && own->rights != 0 && !pl_rights_are_valid(own->rights))
        return FAIL(PLAIT_ERR_INVALID,
                    "the rights are %#x; combine PLAIT_RIGHT_GET, _PUT and _ATOMIC, or give "
                    "PLAIT_RIGHT_NONE alone",
                    own->rights);
    if (status != PLAIT_OK || own->flags == 0)
        return status;
    if (own->flags != PLAIT_REGION_HARDWARE_ATOMICS)
        return FAIL(PLAIT_ERR_INVALID, "the region's flags, %#" PRIx64 ", are unknown", own->flags);
    if (own->rights != 0 && !(own->rights & PLAIT_RIGHT_ATOMIC))
        return FAIL(PLAIT_ERR_INVALID, "hardware atomics need PLAIT_RIGHT_ATOMIC");
    if (!pl_pin_has_atomics(&context->inventory))
        return FAIL(PLAIT_ERR_INVALID,
                    "hardware atomics need RDMA cards that all have atomics, and the "
                    "context has none or others; see `plait info` and PLAIT_DEVICES");
    return PLAIT_OK;
}

/* Settles the kind of memory, and with it the rights. */
static plait_status place(plait_region_options *own, const void *data, bool detects)
{
    plait_memory memory = own->memory;
    plait_status status = pl_kind_resolve(&memory, data, detects);
    const struct kind *kind = pl_kind(memory);
    own->memory = memory;
    if (status == PLAIT_OK && kind && (own->rights & PLAIT_RIGHT_ATOMIC || own->flags))
        return FAIL(PLAIT_ERR_INVALID,
                    "atomics on %s memory are not supported; keep their words in a region of host "
                    "memory",
                    kind->name);
    if (own->rights == 0)
        own->rights = kind ? PLAIT_RIGHT_GET | PLAIT_RIGHT_PUT : RIGHTS_ALL;
    return status;
}

/* Registers a region that has just been opened. One that the cards cannot have works in software,
 * unless they are to run its atomics. */
static plait_status show_to_cards(plait_context *context, const plait_region_options *options,
                                  plait_region **region)
{
    size_t size = (*region)->key.length;
    bool atomics = options->flags & PLAIT_REGION_HARDWARE_ATOMICS;
    unsigned rights = (options->rights & PLAIT_RIGHT_GET ? PIN_PEER_READ : 0) |
                      (options->rights & PLAIT_RIGHT_PUT ? PIN_PEER_WRITE : 0) |
                      (atomics ? PIN_PEER_ATOMIC : 0);
    struct pin *pin = pl_pin_open(&context->inventory, pl_kind((*region)->memory),
                                  pl_region_at(*region, 0), size, rights);
    if (pin) {
        struct key_cards cards = {.present = rights != 0, .run_atomics = atomics};
        memcpy(cards.keys, pin->remote, sizeof cards.keys);
        pl_region_add_cards(*region, pin, &cards);
    }
    if (pin || !atomics || size == 0)
        return PLAIT_OK;
    pl_region_close(*region);
    *region = NULL;
    return FAIL(PLAIT_ERR_SYSTEM,
                "the cards cannot register %zu bytes for hardware atomics; check that the memory "
                "is writable, and the limit of locked memory (ulimit -l)",
                size);
}

plait_status plait_region_register(plait_context *context, void *data, size_t size,
                                   const plait_region_options *options, plait_region **region)
{
    plait_region_options own = {0};
    plait_status status = read_options(context, options, &own, region);
    if (status != PLAIT_OK)
        return status;
    if (!data && size > 0)
        return FAIL(PLAIT_ERR_INVALID, "the region has a size of %zu, but its data is NULL", size);
    if (size > PTRDIFF_MAX || size > UINTPTR_MAX - (uintptr_t)data)
        return FAIL(PLAIT_ERR_INVALID, "the region's size, %zu, is larger than any memory", size);
    if (own.address)
        return FAIL(PLAIT_ERR_INVALID, "the option `address` is only for plait_region_allocate");
    status = place(&own, data, context->inventory.detects_memory && size > 0);
    if (status == PLAIT_OK)
        status = pl_region_register(&context->regions, own.memory, data, size, own.rights, region);
    return status == PLAIT_OK ? show_to_cards(context, &own, region) : status;
}

plait_status plait_region_allocate(plait_context *context, size_t size,
                                   const plait_region_options *options, plait_region **region)
{
    plait_region_options own = {0};
    plait_status status = read_options(context, options, &own, region);
    if (status != PLAIT_OK)
        return status;
    if (size > PTRDIFF_MAX)
        return FAIL(PLAIT_ERR_INVALID, "the region's size, %zu, is larger than any memory", size);
    if ((uintptr_t)own.address % pl_page_size() != 0)
        return FAIL(PLAIT_ERR_INVALID, "the region's address, %p, is not on a page boundary",
                    own.address);
    if (own.memory > PLAIT_MEMORY_HOST)
        return FAIL(PLAIT_ERR_INVALID, "Plait allocates only host memory; allocate a device's with "
                                       "its driver, and register that");
    status = place(&own, NULL, false);
    if (status == PLAIT_OK)
        status = pl_region_allocate(&context->regions, own.address, size, own.rights, region);
    return status == PLAIT_OK ? show_to_cards(context, &own, region) : status;
}

plait_status plait_region_close(plait_region *region)
{
    if (!region)
        return PLAIT_OK;
    plait_status status =
        pl_check_generation(CONTAINER_OF(region->regions, plait_context, regions));
    return status == PLAIT_OK ? pl_region_close(region) : status;
}

plait_status plait_region_query(const plait_region *region, plait_region_info *info)
{
    if (!region || !info)
        return pl_fail_null(__func__, region ? "the info" : "the region");
    plait_region_info own = {.struct_size = info->struct_size,
                             .data = pl_region_at(region, 0),
                             .size = region->key.length,
                             .rights = region->key.rights,
                             .memory = region->memory};
    return pl_write_info(info, &own, sizeof own, "plait_region_info");
}

const void *plait_region_key(const plait_region *region, size_t *size)
{
    if (size)
        *size = region ? pl_record_size(region->packed) : 0;
    return region ? region->packed : NULL;
}

plait_status plait_key_size(const void *packed, size_t limit, size_t *size)
{
    if (!size)
        return pl_fail_null(__func__, "the place of the size");
    struct key key;
    plait_status status = pl_key_parse(packed, limit, &key);
    *size = status == PLAIT_OK ? pl_record_size(packed) : 0;
    return status;
}

static bool shares_memory(const struct link *link)
{
    return pl_link_device(link)->transport->id == TRANSPORT_SELF ||
           pl_link_device(link)->transport->id == TRANSPORT_SHM;
}

/* Returns "", or why not. A region that cannot be mapped is reached through its owner's worker. */
static const char *map(plait_key *key, struct flow *flow)
{
    if (!key->key.file.process)
        return "only a region of plait_region_allocate can be, whose owner may call memfd_create";
    if (key->key.rights == PLAIT_RIGHT_NONE)
        return "the region grants no right";
    if (pl_link_failed(flow->link) || !shares_memory(flow->link))
        return "the endpoint was not on shared memory when the key was opened";
    int error = 0;
    key->mapping = pl_mapping_acquire(&flow->engine->accesses.mappings, pl_link_peer(flow->link),
                                      &key->key, &error);
    if (!key->mapping) {
        const char *cause = pl_mapping_explain(error);
        pl_log(&flow->engine->links.site.log, LOG_INFO,
               "cannot map a region of " PEER_FORMAT
               " (%s), so its worker will apply the accesses: %s",
               key->peer, pl_errno_text(-error), cause);
        return cause;
    }
    key->mapped_rights = key->key.rights & ~(key->key.cards.run_atomics ? PLAIT_RIGHT_ATOMIC : 0U);
    key->data = key->mapping->data;
    key->page = key->mapping->page;
    /* For the fast paths, as protocol/access.c does for the others. */
    pl_link_connect(flow->link);
    return "";
}

plait_status plait_key_open(plait_endpoint *endpoint, const void *packed, size_t limit,
                            plait_key **key)
{
    if (key)
        *key = NULL;
    if (!endpoint || !key)
        return pl_fail_null(__func__, endpoint ? "the place of the key" : "the endpoint");
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    struct key parsed;
    plait_status status = pl_key_parse(packed, limit, &parsed);
    if (status != PLAIT_OK)
        return status;
    *key = malloc(sizeof **key);
    if (!*key)
        return pl_fail_memory("a key");
    **key = (plait_key){.peer = pl_key_peer(endpoint), .key = parsed};
    (*key)->why_unmapped = map(*key, &endpoint->flow);
    return PLAIT_OK;
}

void plait_key_close(plait_key *key)
{
    if (key && key->mapping)
        pl_mapping_release(key->mapping);
    free(key);
}

plait_status plait_key_query(const plait_key *key, plait_key_info *info)
{
    if (!key || !info)
        return pl_fail_null(__func__, key ? "the info" : "the key");
    plait_key_info own = {.struct_size = info->struct_size,
                          .region = pl_hash(key->key.secret),
                          .address = key->key.address,
                          .size = key->key.length,
                          .rights = key->key.rights,
                          .data = key->data,
                          .why_unmapped = key->why_unmapped};
    return pl_write_info(info, &own, sizeof own, "plait_key_info");
}
