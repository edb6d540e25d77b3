/* The oldest calls, which return when their operation has ended. */
#include "progress.h"

static const ucp_request_param_t plain;

ucs_status_t ucp_put(ucp_ep_h ep, const void *buffer, size_t length, uint64_t remote_addr,
                     ucp_rkey_h rkey)
{
    if (!dropin_may_block(ep->worker))
        return UCS_ERR_BUSY;
    return dropin_block(ep->worker, ucp_put_nbx(ep, buffer, length, remote_addr, rkey, &plain));
}

ucs_status_t ucp_get(ucp_ep_h ep, void *buffer, size_t length, uint64_t remote_addr,
                     ucp_rkey_h rkey)
{
    if (!dropin_may_block(ep->worker))
        return UCS_ERR_BUSY;
    return dropin_block(ep->worker, ucp_get_nbx(ep, buffer, length, remote_addr, rkey, &plain));
}

ucs_status_t ucp_ep_flush(ucp_ep_h ep)
{
    struct ucp_worker *worker = ep->worker;
    return dropin_may_block(worker) ? dropin_block(worker, ucp_ep_flush_nbx(ep, &plain))
                                    : UCS_ERR_BUSY;
}

ucs_status_t ucp_worker_flush(ucp_worker_h worker)
{
    return dropin_may_block(worker) ? dropin_block(worker, ucp_worker_flush_nbx(worker, &plain))
                                    : UCS_ERR_BUSY;
}

/* Where it cannot wait, the close goes on by itself. */
void ucp_ep_destroy(ucp_ep_h ep)
{
    struct ucp_worker *worker = ep->worker;
    ucs_status_ptr_t request = ucp_ep_close_nbx(ep, &plain);
    if (UCS_PTR_IS_PTR(request) && !dropin_may_block(worker))
        ucp_request_free(request);
    else
        dropin_block(worker, request);
}

ucs_status_t ucp_atomic_add32(ucp_ep_h ep, uint32_t add, uint64_t remote_addr, ucp_rkey_h rkey)
{
    return ucp_atomic_post(ep, UCP_ATOMIC_POST_OP_ADD, add, sizeof add, remote_addr, rkey);
}

ucs_status_t ucp_atomic_add64(ucp_ep_h ep, uint64_t add, uint64_t remote_addr, ucp_rkey_h rkey)
{
    return ucp_atomic_post(ep, UCP_ATOMIC_POST_OP_ADD, add, sizeof add, remote_addr, rkey);
}

static ucs_status_t fetch(ucp_ep_h ep, ucp_atomic_fetch_op_t opcode, uint64_t value, void *result,
                          size_t size, uint64_t address, ucp_rkey_h key)
{
    if (!dropin_may_block(ep->worker))
        return UCS_ERR_BUSY;
    return dropin_block(ep->worker,
                        ucp_atomic_fetch_nb(ep, opcode, value, result, size, address, key, NULL));
}

ucs_status_t ucp_atomic_fadd32(ucp_ep_h ep, uint32_t add, uint64_t remote_addr, ucp_rkey_h rkey,
                               uint32_t *result)
{
    return fetch(ep, UCP_ATOMIC_FETCH_OP_FADD, add, result, sizeof *result, remote_addr, rkey);
}

ucs_status_t ucp_atomic_fadd64(ucp_ep_h ep, uint64_t add, uint64_t remote_addr, ucp_rkey_h rkey,
                               uint64_t *result)
{
    return fetch(ep, UCP_ATOMIC_FETCH_OP_FADD, add, result, sizeof *result, remote_addr, rkey);
}

ucs_status_t ucp_atomic_swap32(ucp_ep_h ep, uint32_t swap, uint64_t remote_addr, ucp_rkey_h rkey,
                               uint32_t *result)
{
    return fetch(ep, UCP_ATOMIC_FETCH_OP_SWAP, swap, result, sizeof *result, remote_addr, rkey);
}

ucs_status_t ucp_atomic_swap64(ucp_ep_h ep, uint64_t swap, uint64_t remote_addr, ucp_rkey_h rkey,
                               uint64_t *result)
{
    return fetch(ep, UCP_ATOMIC_FETCH_OP_SWAP, swap, result, sizeof *result, remote_addr, rkey);
}

ucs_status_t ucp_atomic_cswap32(ucp_ep_h ep, uint32_t compare, uint32_t swap, uint64_t remote_addr,
                                ucp_rkey_h rkey, uint32_t *result)
{
    *result = swap;
    return fetch(ep, UCP_ATOMIC_FETCH_OP_CSWAP, compare, result, sizeof *result, remote_addr, rkey);
}

ucs_status_t ucp_atomic_cswap64(ucp_ep_h ep, uint64_t compare, uint64_t swap, uint64_t remote_addr,
                                ucp_rkey_h rkey, uint64_t *result)
{
    *result = swap;
    return fetch(ep, UCP_ATOMIC_FETCH_OP_CSWAP, compare, result, sizeof *result, remote_addr, rkey);
}
