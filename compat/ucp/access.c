/* Put, get and atomics. UCP names remote addresses where Plait takes offsets. An address below the
 * region gives a huge offset, which Plait refuses as it does any other out of bounds. */
#include "datatype.h"
#include "scatter.h"

/* An empty access succeeds whatever its key, and programs pass none for an empty window. */
static inline plait_status move(ucp_ep_h ep, plait_buffer data, uint64_t address, ucp_rkey_h key,
                                bool puts, plait_request *request)
{
    if (UNLIKELY(data.size == 0))
        return PLAIT_OK;
    const plait_key *native = key ? key->native : NULL;
    size_t offset = key ? address - key->info.address : 0;
    return puts ? plait_put(ep->native, native, offset, data, request)
                : plait_get(ep->native, native, offset, data, request);
}

static OUT_OF_LINE ucs_status_ptr_t access_any(ucp_ep_h ep, const void *buffer, size_t count,
                                               uint64_t address, ucp_rkey_h key,
                                               const ucp_request_param_t *param, bool puts)
{
    struct operation *operation = dropin_begin(ep->worker);
    if (!operation)
        return dropin_exhausted(param);
    if (puts && dropin_datatype(param) == LATER_DATATYPE_SGL)
        return dropin_scatter(operation, ep, buffer, count, param);
    if (!puts && param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL)
        return dropin_refuse(operation, param, UCS_ERR_NO_RESOURCE);
    plait_buffer data = dropin_buffer(operation, buffer, count, param, puts);
    return dropin_conclude(operation, puts ? KIND_SEND : KIND_FETCH, param,
                           move(ep, data, address, key, puts, &operation->request));
}

static inline ALWAYS_INLINE ucs_status_ptr_t start(ucp_ep_h ep, const void *buffer, size_t count,
                                                   uint64_t address, ucp_rkey_h key,
                                                   const ucp_request_param_t *param, bool puts)
{
    size_t size;
    struct ucp_worker *worker = ep->worker;
    if (!dropin_is_usual(worker, count, param, &size))
        return access_any(ep, buffer, count, address, key, param, puts);
    return dropin_conclude_spare(
        worker, puts ? KIND_SEND : KIND_FETCH, param,
        move(ep, plait_bytes(buffer, size), address, key, puts, &worker->spare->request));
}

ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void *buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    return start(ep, buffer, count, remote_addr, rkey, param, true);
}

ucs_status_ptr_t ucp_get_nbx(ucp_ep_h ep, void *buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    return start(ep, buffer, count, remote_addr, rkey, param, false);
}

static uint64_t load(const void *word, size_t size)
{
    uint32_t narrow;
    uint64_t wide;
    if (size == sizeof wide) {
        memcpy(&wide, word, sizeof wide);
        return wide;
    }
    memcpy(&narrow, word, sizeof narrow);
    return narrow;
}

static ucs_status_t check_atomic(ucp_atomic_op_t opcode, const void *operand, size_t count,
                                 ucp_rkey_h key, const ucp_request_param_t *param, bool fetches)
{
    ucp_datatype_t datatype = dropin_datatype(param);
    if (count != 1 || (datatype != ucp_dt_make_contig(4) && datatype != ucp_dt_make_contig(8)))
        return INVALID("an atomic takes one contiguous element of 4 or 8 bytes");
    if (opcode >= UCP_ATOMIC_OP_LAST)
        return INVALID("there is no such atomic operation");
    if (!operand || !key)
        return INVALID("an atomic needs an operand and a key");
    if (!fetches && opcode == UCP_ATOMIC_OP_CSWAP)
        return INVALID("a compare-and-swap takes its new value from the reply buffer");
    return fetches && param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL ? UCS_ERR_NO_RESOURCE
                                                                            : UCS_OK;
}

ucs_status_ptr_t ucp_atomic_op_nbx(ucp_ep_h ep, ucp_atomic_op_t opcode, const void *buffer,
                                   size_t count, uint64_t remote_addr, ucp_rkey_h rkey,
                                   const ucp_request_param_t *param)
{
    static const plait_atomic_kind kinds[UCP_ATOMIC_OP_LAST] = {
        [UCP_ATOMIC_OP_ADD] = PLAIT_ATOMIC_ADD,
        [UCP_ATOMIC_OP_SWAP] = PLAIT_ATOMIC_SWAP,
        [UCP_ATOMIC_OP_CSWAP] = PLAIT_ATOMIC_COMPARE_SWAP,
        [UCP_ATOMIC_OP_AND] = PLAIT_ATOMIC_AND,
        [UCP_ATOMIC_OP_OR] = PLAIT_ATOMIC_OR,
        [UCP_ATOMIC_OP_XOR] = PLAIT_ATOMIC_XOR,
    };
    struct operation *operation = dropin_begin(ep->worker);
    if (!operation)
        return dropin_exhausted(param);
    void *reply = OPTION(param, UCP_OP_ATTR_FIELD_REPLY_BUFFER, reply_buffer, NULL);
    ucs_status_t fault = dropin_is_foreign(operation, param)
                             ? UCS_ERR_UNSUPPORTED
                             : check_atomic(opcode, buffer, count, rkey, param, reply);
    if (UNLIKELY(dropin_on_device(operation, param, buffer) ||
                 (reply && dropin_on_device(operation, param, reply))))
        fault = REFUSE(UCS_ERR_UNSUPPORTED,
                       "an atomic's operand and reply have to be in the host's memory");
    if (UNLIKELY(fault != UCS_OK))
        return dropin_refuse(operation, param, fault);
    size_t size = dropin_element_size(param->datatype);
    uint64_t given = load(buffer, size);
    /* A compare-and-swap is given what to expect, and finds what to store in its reply buffer. */
    uint64_t operand = opcode == UCP_ATOMIC_OP_CSWAP ? load(reply, size) : given;
    plait_status status =
        plait_atomic(ep->native, rkey->native, remote_addr - rkey->info.address, kinds[opcode],
                     size, operand, given, reply, &operation->request);
    return dropin_conclude(operation, reply ? KIND_FETCH : KIND_POST, param, status);
}
