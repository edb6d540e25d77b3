/* UCP's datatypes as Plait's buffers. */
#ifndef DROPIN_DATATYPE_H
#define DROPIN_DATATYPE_H

#include "operation.h"

#include <plait_private.h>

static inline ucp_datatype_t dropin_datatype(const ucp_request_param_t *param)
{
    return OPTION(param, UCP_OP_ATTR_FIELD_DATATYPE, datatype, ucp_dt_make_contig(1));
}

static inline unsigned dropin_class(ucp_datatype_t datatype)
{
    return datatype & UCP_DATATYPE_CLASS_MASK;
}

/* Of a contiguous datatype. */
static inline size_t dropin_element_size(ucp_datatype_t datatype)
{
    return datatype >> UCP_DATATYPE_SHIFT;
}

static inline bool dropin_may_be_device(const ucp_request_param_t *param)
{
    return UNLIKELY(param->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE) &&
           param->memory_type != UCS_MEMORY_TYPE_HOST;
}

/* Whether the operation names a type of memory that Plait does not have. If so, that has been
 * reported. */
static inline bool dropin_is_foreign(const struct operation *operation,
                                     const ucp_request_param_t *param)
{
    return dropin_may_be_device(param) &&
           dropin_check_memory(operation->own.worker->context, param->memory_type) != UCS_OK;
}

static inline plait_memory dropin_stated_memory(const ucp_request_param_t *param)
{
    return dropin_may_be_device(param) ? dropin_memory(param->memory_type) : PLAIT_MEMORY_UNSTATED;
}

/* Whether the drop-in must not touch this memory of an operation's. */
static inline bool dropin_on_device(const struct operation *operation,
                                    const ucp_request_param_t *param, const void *data)
{
    const struct ucp_context *context = operation->own.worker->context;
    return dropin_stated_memory(param) == PLAIT_MEMORY_CUDA ||
           (UNLIKELY(context->detects_memory) &&
            plait_memory_at(context->native, data) == PLAIT_MEMORY_CUDA);
}

plait_buffer dropin_describe(struct operation *operation, const void *data, size_t count,
                             const ucp_request_param_t *param, bool sends);

/* Whether the data is a run of the host's bytes, and the parameters have none of the `unusual`
 * attributes. If so, it gives their number. */
static inline bool dropin_is_plain(size_t count, const ucp_request_param_t *param, uint32_t unusual,
                                   size_t *size)
{
    ucp_datatype_t datatype = dropin_datatype(param);
    *size = count;
    return LIKELY(!(param->op_attr_mask & unusual) && !dropin_may_be_device(param) &&
                  (LIKELY(datatype == ucp_dt_make_contig(1)) ||
                   (dropin_class(datatype) == UCP_DATATYPE_CONTIG &&
                    !__builtin_mul_overflow(count, dropin_element_size(datatype), size))) &&
                  *size <= PTRDIFF_MAX);
}

/* Whether the operation can start with no call but Plait's, which spares saving its arguments. */
static inline bool dropin_is_usual(const struct ucp_worker *worker, size_t count,
                                   const ucp_request_param_t *param, size_t *size)
{
    return LIKELY(worker->spare) &&
           dropin_is_plain(count, param, UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL, size);
}

/* The buffer of an operation that has begun. A send that may not stay pending gets a copy. If
 * something is wrong, the operation has a fault, and the buffer is one that Plait refuses. */
static inline plait_buffer dropin_buffer(struct operation *operation, const void *data,
                                         size_t count, const ucp_request_param_t *param, bool sends)
{
    size_t size;
    return dropin_is_plain(count, param, sends ? UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL : 0, &size)
               ? plait_bytes(data, size)
               : dropin_describe(operation, data, count, param, sends);
}

/* Ends the use of a generic datatype, and returns the status of its operation. */
ucs_status_t dropin_finish_packing(struct packing *packing, ucs_status_t status);

#endif
