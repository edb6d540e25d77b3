/* The older calls that do not block, each written on the call that has replaced it. Their callbacks
 * take no user data, so that field carries the callback itself. */
#include "objects.h"

union carried {
    void *user_data;
    ucp_send_callback_t send;
    ucp_tag_recv_callback_t tag;
    ucp_stream_recv_callback_t stream;
};

static void call_send(void *request, ucs_status_t status, void *user_data)
{
    (union carried){user_data}.send(request, status);
}

static void call_tag(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                     void *user_data)
{
    ucp_tag_recv_info_t writable = *info;
    (union carried){user_data}.tag(request, status, &writable);
}

static void call_stream(void *request, ucs_status_t status, size_t length, void *user_data)
{
    (union carried){user_data}.stream(request, status, length);
}

/* Only the fields that the mask names are set: clearing the others would show in a short send. */
static inline void describe(ucp_request_param_t *param, ucp_datatype_t datatype,
                            union carried callback, uint32_t more)
{
    param->op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_USER_DATA | more |
                          (callback.user_data ? UCP_OP_ATTR_FIELD_CALLBACK : 0);
    param->datatype = datatype;
    param->user_data = callback.user_data;
}

static inline ucp_request_param_t *sending(ucp_request_param_t *param, ucp_datatype_t datatype,
                                           ucp_send_callback_t callback, uint32_t more)
{
    describe(param, datatype, (union carried){.send = callback}, more);
    param->cb.send = call_send;
    return param;
}

static inline ucp_request_param_t *receiving(ucp_request_param_t *param, ucp_datatype_t datatype,
                                             ucp_tag_recv_callback_t callback)
{
    describe(param, datatype, (union carried){.tag = callback},
             UCP_OP_ATTR_FLAG_NO_IMM_CMPL | LEGACY_RECEIVE);
    param->cb.recv = call_tag;
    return param;
}

#define BYTES ucp_dt_make_contig(1)

/* For an operation that only a flush tells the end of. */
static ucs_status_t forget(ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request))
        return UCS_PTR_RAW_STATUS(request);
    ucp_request_free(request);
    return UCS_INPROGRESS;
}

ucs_status_ptr_t ucp_tag_send_nb(ucp_ep_h ep, const void *buffer, size_t count,
                                 ucp_datatype_t datatype, ucp_tag_t tag, ucp_send_callback_t cb)
{
    ucp_request_param_t param;
    return ucp_tag_send_nbx(ep, buffer, count, tag, sending(&param, datatype, cb, 0));
}

ucs_status_t ucp_tag_send_nbr(ucp_ep_h ep, const void *buffer, size_t count,
                              ucp_datatype_t datatype, ucp_tag_t tag, void *req)
{
    ucp_request_param_t param;
    sending(&param, datatype, NULL, UCP_OP_ATTR_FIELD_REQUEST)->request = req;
    ucs_status_ptr_t request = ucp_tag_send_nbx(ep, buffer, count, tag, &param);
    return UCS_PTR_STATUS(request);
}

ucs_status_ptr_t ucp_tag_send_sync_nb(ucp_ep_h ep, const void *buffer, size_t count,
                                      ucp_datatype_t datatype, ucp_tag_t tag,
                                      ucp_send_callback_t cb)
{
    ucp_request_param_t param;
    return ucp_tag_send_sync_nbx(ep, buffer, count, tag,
                                 sending(&param, datatype, cb, UCP_OP_ATTR_FLAG_NO_IMM_CMPL));
}

ucs_status_ptr_t ucp_tag_recv_nb(ucp_worker_h worker, void *buffer, size_t count,
                                 ucp_datatype_t datatype, ucp_tag_t tag, ucp_tag_t tag_mask,
                                 ucp_tag_recv_callback_t cb)
{
    ucp_request_param_t param;
    return ucp_tag_recv_nbx(worker, buffer, count, tag, tag_mask, receiving(&param, datatype, cb));
}

ucs_status_t ucp_tag_recv_nbr(ucp_worker_h worker, void *buffer, size_t count,
                              ucp_datatype_t datatype, ucp_tag_t tag, ucp_tag_t tag_mask, void *req)
{
    ucp_request_param_t param;
    receiving(&param, datatype, NULL)->request = req;
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_REQUEST;
    ucs_status_ptr_t request = ucp_tag_recv_nbx(worker, buffer, count, tag, tag_mask, &param);
    return UCS_PTR_IS_ERR(request) ? UCS_PTR_RAW_STATUS(request) : UCS_OK;
}

ucs_status_ptr_t ucp_tag_msg_recv_nb(ucp_worker_h worker, void *buffer, size_t count,
                                     ucp_datatype_t datatype, ucp_tag_message_h message,
                                     ucp_tag_recv_callback_t cb)
{
    ucp_request_param_t param;
    return ucp_tag_msg_recv_nbx(worker, buffer, count, message, receiving(&param, datatype, cb));
}

/* The handler of such a message cannot fetch its payload. */
ucs_status_ptr_t ucp_am_send_nb(ucp_ep_h ep, uint16_t id, const void *buffer, size_t count,
                                ucp_datatype_t datatype, ucp_send_callback_t cb, unsigned flags)
{
    ucp_request_param_t param;
    sending(&param, datatype, cb, UCP_OP_ATTR_FIELD_FLAGS)->flags =
        (flags & UCP_AM_SEND_FLAG_REPLY) | UCP_AM_SEND_FLAG_EAGER;
    return ucp_am_send_nbx(ep, id, NULL, 0, buffer, count, &param);
}

ucs_status_ptr_t ucp_stream_send_nb(ucp_ep_h ep, const void *buffer, size_t count,
                                    ucp_datatype_t datatype, ucp_send_callback_t cb, unsigned flags)
{
    (void)flags;
    ucp_request_param_t param;
    return ucp_stream_send_nbx(ep, buffer, count, sending(&param, datatype, cb, 0));
}

ucs_status_ptr_t ucp_stream_recv_nb(ucp_ep_h ep, void *buffer, size_t count,
                                    ucp_datatype_t datatype, ucp_stream_recv_callback_t cb,
                                    size_t *length, unsigned flags)
{
    ucp_request_param_t param = {.flags = flags, .cb.recv_stream = call_stream};
    describe(&param, datatype, (union carried){.stream = cb}, UCP_OP_ATTR_FIELD_FLAGS);
    return ucp_stream_recv_nbx(ep, buffer, count, length, &param);
}

ucs_status_ptr_t ucp_put_nb(ucp_ep_h ep, const void *buffer, size_t length, uint64_t remote_addr,
                            ucp_rkey_h rkey, ucp_send_callback_t cb)
{
    ucp_request_param_t param;
    return ucp_put_nbx(ep, buffer, length, remote_addr, rkey, sending(&param, BYTES, cb, 0));
}

ucs_status_t ucp_put_nbi(ucp_ep_h ep, const void *buffer, size_t length, uint64_t remote_addr,
                         ucp_rkey_h rkey)
{
    return forget(ucp_put_nb(ep, buffer, length, remote_addr, rkey, NULL));
}

ucs_status_ptr_t ucp_get_nb(ucp_ep_h ep, void *buffer, size_t length, uint64_t remote_addr,
                            ucp_rkey_h rkey, ucp_send_callback_t cb)
{
    ucp_request_param_t param;
    return ucp_get_nbx(ep, buffer, length, remote_addr, rkey, sending(&param, BYTES, cb, 0));
}

ucs_status_t ucp_get_nbi(ucp_ep_h ep, void *buffer, size_t length, uint64_t remote_addr,
                         ucp_rkey_h rkey)
{
    return forget(ucp_get_nb(ep, buffer, length, remote_addr, rkey, NULL));
}

static ucs_status_ptr_t atomic(ucp_ep_h ep, ucp_atomic_op_t opcode, uint64_t value, void *result,
                               size_t size, uint64_t address, ucp_rkey_h key,
                               ucp_send_callback_t callback)
{
    uint32_t narrow = (uint32_t)value;
    const void *operand = size == sizeof narrow ? (const void *)&narrow : &value;
    ucp_request_param_t param;
    sending(&param, ucp_dt_make_contig(size), callback, UCP_OP_ATTR_FIELD_REPLY_BUFFER);
    param.reply_buffer = result;
    return ucp_atomic_op_nbx(ep, opcode, operand, 1, address, key, &param);
}

ucs_status_t ucp_atomic_post(ucp_ep_h ep, ucp_atomic_post_op_t opcode, uint64_t value,
                             size_t op_size, uint64_t remote_addr, ucp_rkey_h rkey)
{
    static const ucp_atomic_op_t opcodes[UCP_ATOMIC_POST_OP_LAST] = {
        [UCP_ATOMIC_POST_OP_ADD] = UCP_ATOMIC_OP_ADD,
        [UCP_ATOMIC_POST_OP_AND] = UCP_ATOMIC_OP_AND,
        [UCP_ATOMIC_POST_OP_OR] = UCP_ATOMIC_OP_OR,
        [UCP_ATOMIC_POST_OP_XOR] = UCP_ATOMIC_OP_XOR,
    };
    ucp_atomic_op_t known = opcode < UCP_ATOMIC_POST_OP_LAST ? opcodes[opcode] : UCP_ATOMIC_OP_LAST;
    ucs_status_t status = forget(atomic(ep, known, value, NULL, op_size, remote_addr, rkey, NULL));
    return status == UCS_INPROGRESS ? UCS_OK : status;
}

ucs_status_ptr_t ucp_atomic_fetch_nb(ucp_ep_h ep, ucp_atomic_fetch_op_t opcode, uint64_t value,
                                     void *result, size_t op_size, uint64_t remote_addr,
                                     ucp_rkey_h rkey, ucp_send_callback_t cb)
{
    static const ucp_atomic_op_t opcodes[UCP_ATOMIC_FETCH_OP_LAST] = {
        [UCP_ATOMIC_FETCH_OP_FADD] = UCP_ATOMIC_OP_ADD,
        [UCP_ATOMIC_FETCH_OP_SWAP] = UCP_ATOMIC_OP_SWAP,
        [UCP_ATOMIC_FETCH_OP_CSWAP] = UCP_ATOMIC_OP_CSWAP,
        [UCP_ATOMIC_FETCH_OP_FAND] = UCP_ATOMIC_OP_AND,
        [UCP_ATOMIC_FETCH_OP_FOR] = UCP_ATOMIC_OP_OR,
        [UCP_ATOMIC_FETCH_OP_FXOR] = UCP_ATOMIC_OP_XOR,
    };
    ucp_atomic_op_t known =
        opcode < UCP_ATOMIC_FETCH_OP_LAST ? opcodes[opcode] : UCP_ATOMIC_OP_LAST;
    return atomic(ep, known, value, result, op_size, remote_addr, rkey, cb);
}

ucs_status_ptr_t ucp_ep_flush_nb(ucp_ep_h ep, unsigned flags, ucp_send_callback_t cb)
{
    (void)flags;
    ucp_request_param_t param;
    return ucp_ep_flush_nbx(ep, sending(&param, BYTES, cb, 0));
}

ucs_status_ptr_t ucp_worker_flush_nb(ucp_worker_h worker, unsigned flags, ucp_send_callback_t cb)
{
    (void)flags;
    ucp_request_param_t param;
    return ucp_worker_flush_nbx(worker, sending(&param, BYTES, cb, 0));
}

ucs_status_ptr_t ucp_ep_close_nb(ucp_ep_h ep, unsigned mode)
{
    ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
        .flags = mode == UCP_EP_CLOSE_MODE_FORCE ? UCP_EP_CLOSE_FLAG_FORCE : 0,
    };
    return ucp_ep_close_nbx(ep, &param);
}

ucs_status_ptr_t ucp_disconnect_nb(ucp_ep_h ep)
{
    return ucp_ep_close_nb(ep, UCP_EP_CLOSE_MODE_FLUSH);
}
