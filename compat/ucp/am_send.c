/* Sending active messages. */
#include "datatype.h"

#include <plait_private.h>

static uint64_t native_flags(uint32_t flags)
{
    return (flags & UCP_AM_SEND_FLAG_REPLY ? PLAIT_AM_WANTS_REPLY : 0U) |
           (flags & UCP_AM_SEND_FLAG_EAGER ? PLAIT_AM_EAGER : 0U) |
           (flags & UCP_AM_SEND_FLAG_RNDV ? PLAIT_AM_RENDEZVOUS : 0U);
}

/* Returns NULL when memory has run out. */
static const void *copy_header(struct operation *operation, const void *header, size_t size)
{
    if (size <= sizeof operation->header)
        return memcpy(operation->header, header, size);
    operation->elaborate = true;
    operation->allocation = malloc(size);
    return operation->allocation ? memcpy(operation->allocation, header, size) : NULL;
}

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_length,
                                 const void *buffer, size_t count, const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(ep->worker);
    if (!operation)
        return dropin_exhausted(param);
    uint32_t flags = OPTION(param, UCP_OP_ATTR_FIELD_FLAGS, flags, 0);
    bool lets_go =
        flags & LATER_AM_COPY_HEADER || param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL;
    if (lets_go && header && header_length <= PLAIT_AM_HEADER_MAX) {
        header = copy_header(operation, header, header_length);
        if (!header)
            return dropin_refuse(operation, param, NO_MEMORY("an active message's header"));
    }
    plait_buffer data = dropin_buffer(operation, buffer, count, param, true);
    return dropin_conclude(operation, KIND_SEND, param,
                           plait_am_send_flagged(ep->native, id, header, header_length, data,
                                                 native_flags(flags), &operation->request));
}
