/* Each element of the lists has a key of its own, so each block is a put of its own. The whole
 * counts those that are pending, and ends with the first error among them. */
#include "scatter.h"

#include "datatype.h"

static void note(struct operation *whole, ucs_status_t status)
{
    if (status != UCS_OK && whole->fault == UCS_OK)
        dropin_fault(whole, status);
}

static void part_ended(void *request, ucs_status_t status, void *user_data)
{
    (void)request;
    struct operation *whole = user_data;
    note(whole, status);
    if (--whole->parts == 0)
        dropin_end(whole, PLAIT_OK);
}

static size_t blocks_of(const struct later_local_list *local, size_t index)
{
    return local->mask & LATER_LOCAL_COUNTS ? local->counts[index] : 1;
}

static void put_element(struct operation *whole, ucp_ep_h ep, const struct later_local_list *local,
                        const struct later_remote_list *remote, size_t index, plait_memory memory)
{
    ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        (memory == PLAIT_MEMORY_CUDA ? UCP_OP_ATTR_FIELD_MEMORY_TYPE : 0),
        .memory_type = UCS_MEMORY_TYPE_CUDA,
        .cb.send = part_ended,
        .user_data = whole,
    };
    size_t length = local->lengths[index];
    size_t stride = local->mask & LATER_LOCAL_STRIDES ? local->strides[index] : 0;
    for (size_t block = 0; block < blocks_of(local, index) && length > 0 && whole->fault == UCS_OK;
         block++) {
        ucs_status_ptr_t part =
            ucp_put_nbx(ep, (const char *)local->buffers[index] + block * stride, length,
                        remote->addresses[index] + block * length, remote->keys[index], &param);
        if (UCS_PTR_IS_PTR(part)) {
            whole->parts++;
            ucp_request_release(part);
        } else {
            note(whole, UCS_PTR_RAW_STATUS(part));
        }
    }
}

static bool has_all(uint64_t mask, uint64_t bits)
{
    return (mask & bits) == bits;
}

static ucs_status_t check_lists(const struct later_local_list *local, size_t count,
                                const struct later_param_tail *tail)
{
    const struct later_remote_list *remote = tail->remote;
    if (tail->remote_datatype != LATER_DATATYPE_SGL || tail->remote_count != count)
        return INVALID("a put from a list needs a remote list with as many elements");
    if (!local || !has_all(local->mask, LATER_LOCAL_BUFFERS_AND_LENGTHS) || !remote ||
        !has_all(remote->mask, LATER_REMOTE_ADDRESSES_AND_KEYS))
        return INVALID("a put from a list needs buffers, lengths, remote addresses and keys");
    for (size_t i = 0; i < count && remote->mask & LATER_REMOTE_LENGTHS; i++)
        if (remote->lengths[i] != local->lengths[i] &&
            remote->lengths[i] != local->lengths[i] * blocks_of(local, i))
            return INVALID("the two lists of a put differ in the length of element %zu", i);
    return UCS_OK;
}

ucs_status_ptr_t dropin_scatter(struct operation *operation, ucp_ep_h ep,
                                const struct later_local_list *local, size_t count,
                                const ucp_request_param_t *param)
{
    const struct later_param_tail *tail = (const void *)((const char *)param + LATER_PARAM_TAIL);
    ucs_status_t status = has_all(param->op_attr_mask, LATER_PARAM_REMOTE)
                              ? check_lists(local, count, tail)
                              : INVALID("a put from a list needs a remote list");
    if (status == UCS_OK && dropin_is_foreign(operation, param))
        status = UCS_ERR_UNSUPPORTED;
    if (status == UCS_OK && param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL)
        status = UCS_ERR_NO_RESOURCE;
    if (status != UCS_OK)
        return dropin_refuse(operation, param, status);
    /* No part may end before all have been counted. */
    struct ucp_worker *worker = ep->worker;
    dropin_take_turn(worker);
    for (size_t i = 0; i < count; i++)
        put_element(operation, ep, local, tail->remote, i, dropin_stated_memory(param));
    plait_status started = operation->parts > 0 ? PLAIT_PENDING : PLAIT_OK;
    ucs_status_ptr_t result = dropin_conclude(operation, KIND_SEND, param, started);
    dropin_end_turn(worker);
    return result;
}
