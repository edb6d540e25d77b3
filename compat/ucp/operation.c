/* An operation's life: from the pool, through Plait, to the program's callback. Where a shared
 * worker's differs, that is in shared_operation.c. */
#include "datatype.h"
#include "ending.h"
#include "progress.h"

static void native_ended(plait_request *request, plait_status status);

struct operation *dropin_new_operation(struct ucp_worker *worker, plait_callback ended)
{
    const struct ucp_context *context = worker->context;
    struct operation *operation = calloc(1, sizeof *operation + context->request_size);
    if (!operation)
        return NULL;
    plait_request_init(&operation->request, ended, operation);
    operation->own.worker = worker;
    operation->own.operation = operation;
    if (context->request_init)
        context->request_init(&operation->own + 1);
    return operation;
}

struct operation *dropin_grow_pool(struct ucp_worker *worker)
{
    struct operation *operation = dropin_new_operation(worker, native_ended);
    if (operation) {
        operation->pool = &worker->spare;
        operation->older = worker->newest;
        worker->newest = operation;
    }
    return operation;
}

ucs_status_ptr_t dropin_exhausted(const ucp_request_param_t *param)
{
    if (param->op_attr_mask & UCP_OP_ATTR_FIELD_REQUEST)
        dropin_publish(dropin_handle(param->request), UCS_ERR_NO_MEMORY);
    return UCS_STATUS_PTR(NO_MEMORY("a request"));
}

ucs_status_t dropin_tidy(struct operation *operation, ucs_status_t status)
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

static inline void deliver(struct operation *operation, enum kind kind, ucs_status_t status)
{
    if (operation->handle != &operation->own)
        operation->handle->operation = NULL;
    operation->phase = PHASE_CALLING;
    dropin_tell(operation, kind, status, operation->callback.send);
    operation->phase = PHASE_IDLE;
    if (operation->released)
        dropin_recycle(operation);
}

static OUT_OF_LINE void end_any(struct operation *operation, plait_status status)
{
    if (dropin_vouches(operation))
        dropin_run_due(operation->own.worker);
    deliver(operation, operation->kind, dropin_settle(operation, status));
}

/* The commonest end has a copy of its own, in which the cases fold. */
static void native_ended(plait_request *request, plait_status status)
{
    struct operation *operation = request->user_data;
    if (operation->kind != KIND_TAG_RECEIVE || status != PLAIT_OK || operation->elaborate) {
        end_any(operation, status);
        return;
    }
    dropin_read_tag_info(operation, &operation->handle->info);
    deliver(operation, KIND_TAG_RECEIVE, UCS_OK);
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
        deliver(operation, operation->kind, operation->result);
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

static ucs_status_ptr_t answer(struct operation *operation, const ucp_request_param_t *param,
                               ucs_status_t status)
{
    operation->phase = PHASE_IDLE;
    dropin_recycle(operation);
    return dropin_answer(operation, param, status);
}

/* A receive that has matched has to stay pending. */
static OUT_OF_LINE ucs_status_ptr_t force(struct operation *operation,
                                          const ucp_request_param_t *param)
{
    if (dropin_detach(operation))
        return NULL;
    if (!dropin_receives(operation) || !dropin_withdraw(operation))
        return operation->handle + 1;
    dropin_settle(operation, PLAIT_ERR_CANCELED);
    return answer(operation, param, UCS_ERR_NO_RESOURCE);
}

static OUT_OF_LINE ucs_status_ptr_t conclude_ended(struct operation *operation,
                                                   const ucp_request_param_t *param,
                                                   plait_status ended)
{
    ucs_status_t status;
    bool owes = dropin_vouches(operation) && operation->own.worker->due_count > 0;
    enum telling telling = dropin_settle_at_once(operation, param, ended, owes, &status);
    if (telling == TELL_BY_RESULT)
        return answer(operation, param, status);
    void *request = operation->handle + 1;
    if (telling == TELL_NOW)
        deliver(operation, operation->kind, status);
    else
        make_due(operation, status);
    return request;
}

ucs_status_ptr_t dropin_conclude_fully(struct operation *operation, enum kind kind,
                                       const ucp_request_param_t *param, plait_status started)
{
    if (UNLIKELY(operation->home))
        return dropin_shared_conclude(operation, kind, param, started);
    dropin_attach(operation, kind, param);
    if (started != PLAIT_PENDING)
        return conclude_ended(operation, param, started);
    operation->phase = PHASE_RUNNING;
    if (UNLIKELY(param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL))
        return force(operation, param);
    return operation->handle + 1;
}

bool dropin_disown_operations(struct ucp_worker *worker)
{
    bool all = true;
    for (struct operation *operation = worker->newest; operation; operation = operation->older)
        operation->request.callback = NULL;
    for (struct operation *operation = worker->newest; operation; operation = operation->older)
        if (dropin_has_buffer(operation) &&
            plait_request_status(&operation->request) == PLAIT_PENDING)
            all &= dropin_withdraw(operation);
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
