/* Remote keys: packing them at a region's owner, and unpacking them at its peers. */
#include "objects.h"

ucs_status_t ucp_rkey_pack(ucp_context_h context, ucp_mem_h memh, void **rkey_buffer_p,
                           size_t *size_p)
{
    (void)context;
    if (!memh || !rkey_buffer_p || !size_p)
        return INVALID("packing a key needs a memory handle, and places for the key and its size");
    const void *key = plait_region_key(memh->region, size_p);
    void *copy = malloc(*size_p);
    if (!copy)
        return NO_MEMORY("a packed key");
    *rkey_buffer_p = memcpy(copy, key, *size_p);
    return UCS_OK;
}

void ucp_rkey_buffer_release(void *rkey_buffer)
{
    free(rkey_buffer);
}

ucs_status_t later_memory_pack(ucp_mem_h memory, const struct later_pack_options *options,
                               void **packed, size_t *size)
{
    if (options && options->mask & LATER_PACK_HAS_FLAGS && options->flags & LATER_PACK_EXPORT)
        return REFUSE(UCS_ERR_UNSUPPORTED, "exported memory handles are not supported");
    return ucp_rkey_pack(NULL, memory, packed, size);
}

void later_packed_release(void *packed, const void *options)
{
    (void)options;
    free(packed);
}

ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void *rkey_buffer, ucp_rkey_h *rkey_p)
{
    struct ucp_rkey *key = malloc(sizeof *key);
    if (!key)
        return NO_MEMORY("a key");
    *key = (struct ucp_rkey){.info.struct_size = sizeof key->info};
    plait_status status = plait_key_open(ep->native, rkey_buffer, PLAIT_KEY_MAX, &key->native);
    if (status == PLAIT_OK)
        status = plait_key_query(key->native, &key->info);
    ucs_status_t result = dropin_check(status);
    if (status == PLAIT_OK)
        *rkey_p = key;
    else
        ucp_rkey_destroy(key);
    return result;
}

void ucp_rkey_destroy(ucp_rkey_h rkey)
{
    if (rkey)
        plait_key_close(rkey->native);
    free(rkey);
}

ucs_status_t ucp_rkey_ptr(ucp_rkey_h rkey, uint64_t raddr, void **addr_p)
{
    uint64_t offset = raddr - rkey->info.address;
    if (!rkey->info.data)
        return UCS_ERR_UNREACHABLE;
    if (offset >= rkey->info.size)
        return UCS_ERR_INVALID_ADDR;
    *addr_p = (char *)rkey->info.data + offset;
    return UCS_OK;
}

ucs_status_t later_key_compare(ucp_worker_h worker, ucp_rkey_h first, ucp_rkey_h second,
                               const uint64_t *options, int *order)
{
    (void)worker;
    if (!first || !second || !order || (options && *options != 0))
        return INVALID("ucp_rkey_compare needs two keys, a place for the result and no options");
    *order =
        (first->info.region > second->info.region) - (first->info.region < second->info.region);
    return UCS_OK;
}
