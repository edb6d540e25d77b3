/* Tagged messages. */
#include "datatype.h"
#include "ending.h"

static OUT_OF_LINE ucs_status_ptr_t send_any(ucp_ep_h ep, const void *buffer, size_t count,
                                             ucp_tag_t tag, const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(ep->worker);
    if (!operation)
        return dropin_exhausted(param);
    plait_buffer data = dropin_buffer(operation, buffer, count, param, true);
    return dropin_conclude(operation, KIND_SEND, param,
                           plait_tag_send(ep->native, tag, data, &operation->request));
}

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h ep, const void *buffer, size_t count, ucp_tag_t tag,
                                  const ucp_request_param_t *param)
{
    size_t size;
    struct ucp_worker *worker = ep->worker;
    if (!dropin_is_usual(worker, count, param, &size))
        return send_any(ep, buffer, count, tag, param);
    return dropin_conclude_spare(
        worker, KIND_SEND, param,
        plait_tag_send(ep->native, tag, plait_bytes(buffer, size), &worker->spare->request));
}

ucs_status_ptr_t ucp_tag_send_sync_nbx(ucp_ep_h ep, const void *buffer, size_t count, ucp_tag_t tag,
                                       const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(ep->worker);
    if (!operation)
        return dropin_exhausted(param);
    if (param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL)
        return dropin_refuse(operation, param, UCS_ERR_NO_RESOURCE);
    plait_buffer data = dropin_buffer(operation, buffer, count, param, true);
    return dropin_conclude(operation, KIND_SEND, param,
                           plait_tag_send_sync(ep->native, tag, data, &operation->request));
}

static inline plait_status post(struct operation *operation, ucp_worker_h worker, plait_buffer data,
                                ucp_tag_t tag, ucp_tag_t tag_mask, const ucp_request_param_t *param)
{
    /* UCP may call back inside this call, and UCX does. But MPICH 5 prepares a receive from any
     * source for its callback only afterwards, and would wait for ever. */
    operation->answers_late =
        tag_mask != PLAIT_TAG_EXACT && !(param->op_attr_mask & LEGACY_RECEIVE);
    return plait_tag_receive(worker->native, NULL, tag, tag_mask, data, &operation->request);
}

static OUT_OF_LINE ucs_status_ptr_t receive_any(ucp_worker_h worker, void *buffer, size_t count,
                                                ucp_tag_t tag, ucp_tag_t tag_mask,
                                                const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(worker);
    if (!operation)
        return dropin_exhausted(param);
    plait_buffer data = dropin_buffer(operation, buffer, count, param, false);
    return dropin_conclude(operation, KIND_TAG_RECEIVE, param,
                           post(operation, worker, data, tag, tag_mask, param));
}

ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *buffer, size_t count, ucp_tag_t tag,
                                  ucp_tag_t tag_mask, const ucp_request_param_t *param)
{
    size_t size;
    if (!dropin_is_usual(worker, count, param, &size))
        return receive_any(worker, buffer, count, tag, tag_mask, param);
    struct operation *operation = dropin_begin(worker);
    plait_status started = post(operation, worker, plait_bytes(buffer, size), tag, tag_mask, param);
    if (UNLIKELY(started != PLAIT_PENDING))
        return dropin_conclude_fully(operation, KIND_TAG_RECEIVE, param, started);
    operation->phase = PHASE_RUNNING;
    return dropin_attach(operation, KIND_TAG_RECEIVE, param) + 1;
}

ucp_tag_message_h ucp_tag_probe_nb(ucp_worker_h worker, ucp_tag_t tag, ucp_tag_t tag_mask,
                                   int remove, ucp_tag_recv_info_t *info)
{
    plait_tag_info found;
    plait_message *message = NULL;
    plait_status status =
        remove ? plait_tag_claim(worker->native, NULL, tag, tag_mask, &found, &message)
               : plait_tag_probe(worker->native, NULL, tag, tag_mask, &found);
    if (status != PLAIT_OK)
        return NULL;
    if (info)
        *info = (ucp_tag_recv_info_t){.sender_tag = found.tag, .length = found.size};
    /* For a message that stays where it is, any address but NULL will do. */
    return remove ? (void *)message : (void *)worker;
}

ucs_status_ptr_t ucp_tag_msg_recv_nbx(ucp_worker_h worker, void *buffer, size_t count,
                                      ucp_tag_message_h message, const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(worker);
    if (!operation)
        return dropin_exhausted(param);
    if ((void *)message == worker)
        return dropin_refuse(operation, param,
                             INVALID("a message can be received only if its probe removed it"));
    plait_buffer data = dropin_buffer(operation, buffer, count, param, false);
    operation->answers_late = false;
    return dropin_conclude(
        operation, KIND_TAG_RECEIVE, param,
        plait_message_receive(worker->native, (plait_message *)message, data, &operation->request));
}
