/* The steps in concluding and ending an operation that do not depend on threads. */
#ifndef DROPIN_ENDING_H
#define DROPIN_ENDING_H

#include "operation.h"

/* Returns NULL when memory has run out. The caller chains it to the worker's others. */
struct operation *dropin_new_operation(struct ucp_worker *worker, plait_callback ended);
/* The part of dropin_settle for an elaborate operation. */
ucs_status_t dropin_tidy(struct operation *operation, ucs_status_t status);

static inline void dropin_publish(struct handle *handle, ucs_status_t status)
{
    atomic_store_explicit(&handle->status, status, memory_order_release);
}

static inline bool dropin_receives(const struct operation *operation)
{
    return operation->kind >= KIND_TAG_RECEIVE;
}

/* A flush or a close vouches for earlier operations, and so ends after their callbacks. */
static inline bool dropin_vouches(const struct operation *operation)
{
    return operation->kind >= KIND_FLUSH && !dropin_receives(operation);
}

static inline bool dropin_has_buffer(const struct operation *operation)
{
    return operation->kind < KIND_POST || dropin_receives(operation);
}

static inline struct handle *dropin_attach(struct operation *operation, enum kind kind,
                                           const ucp_request_param_t *param)
{
    uint32_t given = param->op_attr_mask;
    struct handle *handle = &operation->own;
    operation->released = given & UCP_OP_ATTR_FIELD_REQUEST;
    if (given & UCP_OP_ATTR_FIELD_REQUEST) {
        handle = dropin_handle(param->request);
        handle->worker = operation->own.worker;
    }
    handle->operation = operation;
    atomic_store_explicit(&handle->status, UCS_INPROGRESS, memory_order_relaxed);
    operation->kind = (uint8_t)kind;
    operation->handle = handle;
    operation->callback.send = given & UCP_OP_ATTR_FIELD_CALLBACK ? param->cb.send : NULL;
    operation->user_data = given & UCP_OP_ATTR_FIELD_USER_DATA ? param->user_data : NULL;
    return handle;
}

/* For a pending operation that the program wants done now, or not at all. A send has copied its
 * data (datatype.h), and so goes on alone. Returns whether it is one. */
static inline bool dropin_detach(struct operation *operation)
{
    if (operation->kind != KIND_SEND && operation->kind != KIND_POST)
        return false;
    operation->handle->operation = NULL;
    dropin_publish(operation->handle, UCS_OK);
    dropin_attach(operation, KIND_POST, &(ucp_request_param_t){0});
    operation->released = true;
    return true;
}

static inline void dropin_read_tag_info(const struct operation *operation,
                                        ucp_tag_recv_info_t *info)
{
    const plait_tag_info *matched = plait_request_tag_info(&operation->request);
    *info = (ucp_tag_recv_info_t){.sender_tag = matched->tag, .length = matched->size};
}

static inline void dropin_read_info(const struct operation *operation, ucp_tag_recv_info_t *info)
{
    if (operation->kind == KIND_STREAM_RECEIVE)
        info->length = plait_request_stream_size(&operation->request);
    else if (operation->kind == KIND_AM_RECEIVE)
        *info = operation->own.info;
    else
        dropin_read_tag_info(operation, info);
}

/* Turns Plait's outcome into UCP's, and frees what only the work needed. */
static inline ucs_status_t dropin_settle(struct operation *operation, plait_status ended)
{
    /* A peer that has said farewell wants nothing more, and a forced close promises nothing. */
    bool excused = operation->kind == KIND_FORCED_CLOSE ||
                   (operation->kind == KIND_CLOSE && ended == PLAIT_ERR_PEER_CLOSED);
    ucs_status_t status = UCS_OK;
    if (UNLIKELY(ended != PLAIT_OK) && !excused)
        status = dropin_status(ended);
    if (dropin_receives(operation))
        dropin_read_info(operation, &operation->handle->info);
    return UNLIKELY(operation->elaborate) ? dropin_tidy(operation, status) : status;
}

/* How the program hears of an operation that has ended in its call. */
enum telling { TELL_BY_RESULT, TELL_NOW, TELL_IN_PROGRESS };

/* Settles such an operation. `owes` says whether other operations' callbacks are due. */
static inline enum telling dropin_settle_at_once(struct operation *operation,
                                                 const ucp_request_param_t *param,
                                                 plait_status ended, bool owes,
                                                 ucs_status_t *status)
{
    bool refused = ended == PLAIT_ERR_INVALID || ended == PLAIT_ERR_ACCESS;
    if (UNLIKELY(refused) && operation->fault == UCS_OK)
        dropin_report("%s", plait_last_error());
    *status = dropin_settle(operation, ended);
    bool wants_request = param->op_attr_mask & UCP_OP_ATTR_FLAG_NO_IMM_CMPL && !refused;
    if (owes && dropin_vouches(operation))
        return TELL_IN_PROGRESS;
    if (!wants_request || (*status != UCS_OK && !dropin_receives(operation)))
        return TELL_BY_RESULT;
    bool calls_at_once = operation->kind == KIND_TAG_RECEIVE && !operation->answers_late;
    return calls_at_once || !operation->callback.send ? TELL_NOW : TELL_IN_PROGRESS;
}

/* The call itself gives the result. Some programs read it from their own request all the same. */
static inline ucs_status_ptr_t dropin_answer(struct operation *operation,
                                             const ucp_request_param_t *param, ucs_status_t status)
{
    struct handle *handle = operation->handle;
    if (param->op_attr_mask & UCP_OP_ATTR_FIELD_RECV_INFO) {
        if (operation->kind == KIND_TAG_RECEIVE)
            *param->recv_info.tag_info = handle->info;
        else if (operation->kind == KIND_AM_RECEIVE)
            *param->recv_info.length = handle->info.length;
    }
    if (handle != &operation->own)
        handle->operation = NULL;
    operation->released = true;
    dropin_publish(handle, status);
    return UCS_STATUS_PTR(status);
}

/* Once the status is stored, a handle in the program's memory may be gone. */
static inline void dropin_tell(const struct operation *operation, enum kind kind,
                               ucs_status_t status, bool calls)
{
    struct handle *handle = operation->handle;
    /* Field by field: one wide load would wait for the two stores, and for all before them. */
    ucp_tag_recv_info_t info = {handle->info.sender_tag, handle->info.length};
    dropin_publish(handle, status);
    if (calls && kind == KIND_TAG_RECEIVE)
        operation->callback.tag(handle + 1, status, &info, operation->user_data);
    else if (calls && kind > KIND_TAG_RECEIVE)
        operation->callback.bytes(handle + 1, status, info.length, operation->user_data);
    else if (calls)
        operation->callback.send(handle + 1, status, operation->user_data);
}

#endif
