/* Datatypes that are not plain bytes: vectors of pieces, and those that the program packs. */
#include "datatype.h"

#include "sharing.h"

_Static_assert(sizeof(ucp_dt_iov_t) == sizeof(struct iovec) &&
                   offsetof(ucp_dt_iov_t, length) == offsetof(struct iovec, iov_len),
               "UCP's pieces are passed on as they are");

/* A generic datatype is the address of one of these, with its class in the low bits. */
struct generic {
    ucp_generic_dt_ops_t calls;
    void *context;
};

static struct generic *generic_of(ucp_datatype_t datatype)
{
    return (struct generic *)(uintptr_t)(datatype & ~(ucp_datatype_t)UCP_DATATYPE_CLASS_MASK);
}

ucs_status_t ucp_dt_create_generic(const ucp_generic_dt_ops_t *ops, void *context,
                                   ucp_datatype_t *datatype_p)
{
    if (!ops || !datatype_p)
        return INVALID("ucp_dt_create_generic was given NULL");
    struct generic *generic = malloc(sizeof *generic);
    if (!generic)
        return NO_MEMORY("a datatype");
    *generic = (struct generic){*ops, context};
    *datatype_p = (uintptr_t)generic + UCP_DATATYPE_GENERIC;
    return UCS_OK; /* NOLINT(clang-analyzer-unix.Malloc): the datatype is its address */
}

void ucp_dt_destroy(ucp_datatype_t datatype)
{
    if (dropin_class(datatype) == UCP_DATATYPE_GENERIC)
        free(generic_of(datatype));
}

static ucs_status_t spill(struct packing *packing, const void *from, size_t size)
{
    size_t needed = packing->spill_size + size;
    if (!packing->spill || needed > packing->spill_capacity) {
        uint8_t *larger = realloc(packing->spill, 2 * needed);
        if (!larger)
            return UCS_ERR_NO_MEMORY;
        packing->spill = larger;
        packing->spill_capacity = 2 * needed;
    }
    memcpy(packing->spill + packing->spill_size, from, size);
    packing->spill_size = needed;
    return UCS_OK;
}

/* Plait may cut a message anywhere, and some programs unpack only whole elements: MPICH calls a
 * piece that ends inside one truncated. That piece and all after it are then gathered, and
 * unpacked in one call at the end. */
static int unpack(void *user_data, size_t offset, const void *from, size_t size)
{
    struct packing *packing = user_data;
    bool spills = packing->spill || packing->deferred;
    if (!spills) {
        packing->status = packing->unpack(packing->state, offset, from, size);
        packing->spill_offset = offset;
    }
    if (spills || packing->status == UCS_ERR_MESSAGE_TRUNCATED)
        packing->status = spill(packing, from, size);
    return packing->status != UCS_OK;
}

ucs_status_t dropin_finish_packing(struct packing *packing, ucs_status_t status)
{
    bool has_all = status == UCS_OK || status == UCS_ERR_MESSAGE_TRUNCATED;
    if (packing->spill_size > 0 && packing->status == UCS_OK && (has_all || packing->deferred))
        packing->status = packing->unpack(packing->state, packing->spill_offset, packing->spill,
                                          packing->spill_size);
    if (packing->status != UCS_OK)
        status = packing->status;
    packing->finish(packing->state);
    free(packing->spill);
    *packing = (struct packing){0};
    return status;
}

static plait_buffer refuse(struct operation *operation, ucs_status_t status)
{
    dropin_fault(operation, status);
    return plait_bytes(NULL, 1);
}

static plait_buffer pack_now(struct operation *operation)
{
    const plait_layout *layout = &operation->layout;
    uint8_t *packed = operation->packing.spill = malloc(layout->count ? layout->count : 1);
    if (!packed)
        return refuse(operation, NO_MEMORY("a packed message"));
    for (size_t done = 0, more; done < layout->count; done += more) {
        more = layout->pack(layout->user_data, done, packed + done, layout->count - done);
        if (more == 0 || more > layout->count - done)
            return refuse(operation, REFUSE(UCS_ERR_IO_ERROR,
                                            "a datatype's pack gave %zu bytes when %zu were left",
                                            more, layout->count - done));
    }
    return plait_bytes_in(PLAIT_MEMORY_HOST, packed, layout->count);
}

/* A progress thread must not call the program. So with one, a send is packed before it starts, and
 * a receive unpacked when it has ended. */
static plait_buffer start_packing(struct operation *operation, const struct generic *generic,
                                  void *data, size_t count, bool sends)
{
    const ucp_generic_dt_ops_t *calls = &generic->calls;
    bool bounces = dropin_has_thread(operation->own.worker);
    void *state = sends ? calls->start_pack(generic->context, data, count)
                        : calls->start_unpack(generic->context, data, count);
    operation->elaborate = true;
    operation->packing = (struct packing){
        .state = state, .unpack = calls->unpack, .finish = calls->finish, .deferred = bounces};
    operation->layout = (plait_layout){.struct_size = sizeof(plait_layout),
                                       .kind = PLAIT_LAYOUT_PACKED,
                                       .count = calls->packed_size(state),
                                       .pack = calls->pack,
                                       .unpack = unpack,
                                       .user_data = sends ? state : &operation->packing};
    return sends && bounces ? pack_now(operation) : plait_laid_out(&operation->layout);
}

static ucs_status_t contiguous_size(ucp_datatype_t datatype, size_t count, size_t *size)
{
    size_t element = dropin_element_size(datatype);
    if (dropin_class(datatype) != UCP_DATATYPE_CONTIG)
        return INVALID("this call takes no datatype of class %u", dropin_class(datatype));
    if (__builtin_mul_overflow(count, element, size) || *size > PTRDIFF_MAX)
        return INVALID("%zu elements of %zu bytes are more than a buffer holds", count, element);
    return UCS_OK;
}

plait_buffer dropin_describe(struct operation *operation, const void *data, size_t count,
                             const ucp_request_param_t *param, bool sends)
{
    ucp_datatype_t datatype = dropin_datatype(param);
    unsigned class = dropin_class(datatype);
    bool forced = sends && param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL;
    if (dropin_is_foreign(operation, param))
        return refuse(operation, UCS_ERR_UNSUPPORTED);
    if (class == UCP_DATATYPE_IOV || class == UCP_DATATYPE_GENERIC) {
        if (forced)
            return refuse(operation, UCS_ERR_NO_RESOURCE);
        if (class == UCP_DATATYPE_GENERIC)
            return start_packing(operation, generic_of(datatype), plait_bytes(data, 0).data, count,
                                 sends);
        operation->layout = (plait_layout){.struct_size = sizeof(plait_layout),
                                           .kind = PLAIT_LAYOUT_IOV,
                                           .count = count,
                                           .iov = data,
                                           .memory = dropin_stated_memory(param)};
        return plait_laid_out(&operation->layout);
    }
    size_t size = 0;
    ucs_status_t status = contiguous_size(datatype, count, &size);
    if (status != UCS_OK || (forced && (size > ROOM || dropin_on_device(operation, param, data))))
        return refuse(operation, status != UCS_OK ? status : UCS_ERR_NO_RESOURCE);
    if (forced && data)
        return plait_bytes(memcpy(operation->payload, data, size), size);
    return plait_bytes_in(size > 0 ? dropin_stated_memory(param) : PLAIT_MEMORY_UNSTATED, data,
                          size);
}

ucs_status_t later_datatype_query(ucp_datatype_t datatype, struct later_datatype_query *query)
{
    if (!(query->mask & LATER_QUERY_PACKED_SIZE))
        return UCS_OK;
    const void *data = query->mask & LATER_QUERY_BUFFER ? query->buffer : NULL;
    size_t count = query->mask & LATER_QUERY_COUNT ? query->count : 1;
    if (dropin_class(datatype) == UCP_DATATYPE_GENERIC) {
        const struct generic *generic = generic_of(datatype);
        void *state = generic->calls.start_pack(generic->context, data, count);
        query->packed_size = generic->calls.packed_size(state);
        generic->calls.finish(state);
        return UCS_OK;
    }
    if (dropin_class(datatype) != UCP_DATATYPE_IOV)
        return contiguous_size(datatype, count, &query->packed_size);
    if (!data)
        return INVALID("ucp_dt_query needs the buffer of an iov datatype");
    query->packed_size = 0;
    for (size_t i = 0; i < count; i++)
        query->packed_size += ((const ucp_dt_iov_t *)data)[i].length;
    return UCS_OK;
}
