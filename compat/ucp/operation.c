/* An operation's life: from the pool, through Plait, to the program's callback. */
#include "operation.h"

#include "datatype.h"
#include "progress.h"

static void native_ended(plait_request *request, plait_status status)
{
    dropin_end(request->user_data, status);
}

struct operation *dropin_grow_pool(struct ucp_worker *worker)
{
    const struct ucp_context *context = worker->context;
    struct operation *operation = calloc(1, sizeof *operation + context->request_size);
    if (!operation) {
        dropin_unlock(worker);
        return NULL;
    }
    plait_request_init(&operation->request, native_ended, operation);
    operation->own.worker = worker;
    operation->own.operation = operation;
    operation->older = worker->newest;
    worker->newest = operation;
    if (context->request_init)
        context->request_init(&operation->own + 1);
    return operation;
}

static void publish(struct handle *handle, ucs_status_t status)
{
    atomic_store_explicit(&handle->status, status, memory_order_release);
}

ucs_status_ptr_t dropin_exhausted(const ucp_request_param_t *param)
{
    if (param->op_attr_mask & UCP_OP_ATTR_FIELD_REQUEST)
        publish(dropin_handle(param->request), UCS_ERR_NO_MEMORY);
    return UCS_STATUS_PTR(NO_MEMORY("a request"));
}

static ucs_status_t tidy(struct operation *operation, ucs_status_t status)
{
    if (operation->packing.finish)
        status = dropin_finish_packing(&operation->packing, status);
    if (operation->fault != UCS_OK)
        status = operation->fault;
    free(operation->allocation);
    operation->allocation = NULL;
    operation->fault = UCS_OK;
    operation->elaborate = false;
    return status;
}

static void read_info(const struct operation *operation, ucp_tag_recv_info_t *info)
{
    if (operation->kind == KIND_STREAM_RECEIVE) {
        info->length = plait_request_received(&operation->request);
    } else if (operation->kind == KIND_AM_RECEIVE) {
        *info = operation->own.info;
    } else {
        const plait_tag_info *matched = plait_request_tag_info(&operation->request);
        *info = (ucp_tag_recv_info_t){.sender_tag = matched->tag, .length = matched->size};
    }
}

/* Turns Plait's outcome into UCP's, and frees what only the work needed. */
static inline ucs_status_t settle(struct operation *operation, plait_status ended)
{
    /* A peer that has said farewell wants nothing more, and a forced close promises nothing. */
    bool excused = operation->kind == KIND_FORCED_CLOSE ||
                   (operation->kind == KIND_CLOSE && ended == PLAIT_ERR_PEER_CLOSED);
    ucs_status_t status = UCS_OK;
    if (UNLIKELY(ended != PLAIT_OK) && !excused)
        status = dropin_status(ended);
    if (operation->kind >= KIND_TAG_RECEIVE)
        read_info(operation, &operation->handle->info);
    return UNLIKELY(operation->elaborate) ? tidy(operation, status) : status;
}

/* Once the status is stored, a handle in the program's memory may be gone. */
static void deliver(struct operation *operation, ucs_status_t status)
{
    struct handle *handle = operation->handle;
    ucp_tag_recv_info_t info = handle->info;
    if (handle != &operation->own)
        handle->operation = NULL;
    operation->phase = PHASE_CALLING;
    publish(handle, status);
    if (operation->callback.send && operation->kind == KIND_TAG_RECEIVE)
        operation->callback.tag(handle + 1, status, &info, operation->user_data);
    else if (operation->callback.send && operation->kind > KIND_TAG_RECEIVE)
        operation->callback.bytes(handle + 1, status, info.length, operation->user_data);
    else if (operation->callback.send)
        operation->callback.send(handle + 1, status, operation->user_data);
    operation->phase = PHASE_IDLE;
    if (operation->released)
        dropin_recycle(operation);
}

void dropin_end(struct operation *operation, plait_status status)
{
    deliver(operation, settle(operation, status));
}

static void make_due(struct operation *operation, ucs_status_t status)
{
    struct ucp_worker *worker = operation->own.worker;
    operation->phase = PHASE_DUE;
    operation->result = status;
    STAILQ_INSERT_TAIL(&worker->due, operation, due_node);
    worker->due_count++;
    dropin_alert(worker);
}

unsigned dropin_run_due(struct ucp_worker *worker)
{
    unsigned count = 0;
    for (size_t due = worker->due_count; count < due && worker->due_count > 0; count++) {
        struct operation *operation = STAILQ_FIRST(&worker->due);
        STAILQ_REMOVE_HEAD(&worker->due, due_node);
        worker->due_count--;
        deliver(operation, operation->result);
    }
    return count;
}

/* Without a callback, Plait ends a canceled request at once, and one whose callback was due. */
bool dropin_withdraw(struct operation *operation)
{
    if (plait_request_status(&operation->request) != PLAIT_PENDING)
        return false;
    plait_callback callback = operation->request.callback;
    operation->request.callback = NULL;
    plait_cancel(operation->own.worker->native, &operation->request);
    operation->request.callback = callback;
    return plait_request_status(&operation->request) != PLAIT_PENDING;
}

static inline void attach(struct operation *operation, enum kind kind,
                          const ucp_request_param_t *param)
{
    bool external = param->op_attr_mask & UCP_OP_ATTR_FIELD_REQUEST;
    struct handle *handle = external ? dropin_handle(param->request) : &operation->own;
    handle->worker = operation->own.worker;
    handle->operation = operation;
    atomic_store_explicit(&handle->status, UCS_INPROGRESS, memory_order_relaxed);
    operation->kind = (uint8_t)kind;
    operation->released = external;
    operation->handle = handle;
    operation->callback.send = OPTION(param, UCP_OP_ATTR_FIELD_CALLBACK, cb.send, NULL);
    operation->user_data = OPTION(param, UCP_OP_ATTR_FIELD_USER_DATA, user_data, NULL);
}

/* The call itself gives the result. Some programs read it from their own request all the same. */
static ucs_status_ptr_t answer(struct operation *operation, const ucp_request_param_t *param,
                               ucs_status_t status)
{
    const ucp_tag_recv_info_t *info = &operation->handle->info;
    if (param->op_attr_mask & UCP_OP_ATTR_FIELD_RECV_INFO) {
        if (operation->kind == KIND_TAG_RECEIVE)
            *param->recv_info.tag_info = *info;
        else if (operation->kind == KIND_AM_RECEIVE)
            *param->recv_info.length = info->length;
    }
    operation->callback.send = NULL;
    operation->released = true;
    deliver(operation, status);
    return UCS_STATUS_PTR(status);
}

/* For a pending operation that the program wants done now, or not at all. A send has copied its
 * data (datatype.h), and so goes on alone. A receive that has matched has to stay pending. */
static ucs_status_ptr_t force(struct operation *operation, const ucp_request_param_t *param)
{
    struct handle *handle = operation->handle;
    if (operation->kind == KIND_SEND || operation->kind == KIND_POST) {
        handle->operation = NULL;
        publish(handle, UCS_OK);
        attach(operation, KIND_POST, &(ucp_request_param_t){0});
        operation->released = true;
        return NULL;
    }
    if (operation->kind < KIND_TAG_RECEIVE || !dropin_withdraw(operation))
        return handle + 1;
    settle(operation, PLAIT_ERR_CANCELED);
    return answer(operation, param, UCS_ERR_NO_RESOURCE);
}

static ucs_status_ptr_t conclude_ended(struct operation *operation,
                                       const ucp_request_param_t *param, plait_status ended)
{
    bool refused = ended == PLAIT_ERR_INVALID || ended == PLAIT_ERR_ACCESS;
    if (UNLIKELY(refused) && operation->fault == UCS_OK)
        dropin_report("%s", plait_last_error());
    ucs_status_t status = settle(operation, ended);
    void *request = operation->handle + 1;
    bool wants_request = param->op_attr_mask & UCP_OP_ATTR_FLAG_NO_IMM_CMPL && !refused;
    bool receives = operation->kind >= KIND_TAG_RECEIVE;
    /* A flush or a close vouches for earlier operations, and so ends after their callbacks. */
    bool overtakes =
        operation->kind >= KIND_FLUSH && !receives && operation->own.worker->due_count > 0;
    if (!overtakes && (!wants_request || (status != UCS_OK && !receives)))
        return answer(operation, param, status);
    bool calls_at_once = operation->kind == KIND_TAG_RECEIVE && !operation->answers_late;
    if (!overtakes && (calls_at_once || !operation->callback.send))
        deliver(operation, status);
    else
        make_due(operation, status);
    return request;
}

ucs_status_ptr_t dropin_conclude_fully(struct operation *operation, enum kind kind,
                                       const ucp_request_param_t *param, plait_status started)
{
    struct ucp_worker *worker = operation->own.worker;
    attach(operation, kind, param);
    ucs_status_ptr_t result = operation->handle + 1;
    if (started == PLAIT_PENDING) {
        operation->phase = PHASE_RUNNING;
        if (UNLIKELY(param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL))
            result = force(operation, param);
    } else {
        result = conclude_ended(operation, param, started);
    }
    dropin_unlock(worker);
    return result;
}

bool dropin_disown_operations(struct ucp_worker *worker)
{
    bool all = true;
    for (struct operation *operation = worker->newest; operation; operation = operation->older)
        operation->request.callback = NULL;
    for (struct operation *operation = worker->newest; operation; operation = operation->older) {
        bool has_buffer = operation->kind < KIND_POST || operation->kind >= KIND_TAG_RECEIVE;
        if (has_buffer && plait_request_status(&operation->request) == PLAIT_PENDING)
            all &= dropin_withdraw(operation);
    }
    return all;
}

void dropin_free_operations(struct ucp_worker *worker)
{
    while (worker->newest) {
        struct operation *operation = worker->newest;
        worker->newest = operation->older;
        if (worker->context->request_cleanup)
            worker->context->request_cleanup(&operation->own + 1);
        free(operation->packing.spill);
        free(operation->allocation);
        free(operation);
    }
}
