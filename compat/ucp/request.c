/* What a program does with a request: test, cancel and free it. */
#include "progress.h"
#include "shared_operation.h"

ucs_status_t ucp_request_check_status(void *request)
{
    return (ucs_status_t)atomic_load_explicit(&dropin_handle(request)->status,
                                              memory_order_acquire);
}

int ucp_request_is_completed(void *request)
{
    return ucp_request_check_status(request) != UCS_INPROGRESS;
}

ucs_status_t ucp_tag_recv_request_test(void *request, ucp_tag_recv_info_t *info)
{
    ucs_status_t status = ucp_request_check_status(request);
    if (status != UCS_INPROGRESS && info)
        *info = dropin_handle(request)->info;
    return status;
}

ucs_status_t ucp_request_test(void *request, ucp_tag_recv_info_t *info)
{
    return ucp_tag_recv_request_test(request, info);
}

ucs_status_t ucp_stream_recv_request_test(void *request, size_t *length_p)
{
    ucs_status_t status = ucp_request_check_status(request);
    if (status != UCS_INPROGRESS && length_p)
        *length_p = dropin_handle(request)->info.length;
    return status;
}

static void describe(void *request, char *text, size_t capacity)
{
    struct handle *handle = dropin_handle(request);
    ucs_status_t status = ucp_request_check_status(request);
    dropin_take_turn(handle->worker);
    /* An operation that never came to Plait leaves an earlier one's sentence there. */
    const plait_request *native = handle->operation ? &handle->operation->request : NULL;
    bool is_its_own = native && dropin_status(plait_request_status(native)) == status;
    const char *error = is_its_own ? plait_request_error(native) : "";
    /* A shared worker tells of a cancel before Plait's request has its sentence. */
    if (status == UCS_ERR_CANCELED && !*error)
        error = "it was canceled";
    if (status >= 0)
        snprintf(text, capacity, "%s", status == UCS_OK ? "done" : "pending");
    else
        snprintf(text, capacity, "failed with status %d%s%s", status, *error ? ": " : "", error);
    dropin_end_turn(handle->worker);
}

ucs_status_t ucp_request_query(void *request, ucp_request_attr_t *attr)
{
    if (attr->field_mask & UCP_REQUEST_ATTR_FIELD_INFO_STRING) {
        if (!(attr->field_mask & UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE))
            return INVALID("ucp_request_query was given a string without its size");
        describe(request, attr->debug_string, attr->debug_string_size);
    }
    if (attr->field_mask & UCP_REQUEST_ATTR_FIELD_STATUS)
        attr->status = ucp_request_check_status(request);
    if (attr->field_mask & UCP_REQUEST_ATTR_FIELD_MEM_TYPE)
        attr->mem_type = UCS_MEMORY_TYPE_HOST;
    return UCS_OK;
}

void ucp_request_cancel(ucp_worker_h worker, void *request)
{
    if (UNLIKELY(worker->sharing)) {
        dropin_shared_cancel(worker, dropin_handle(request));
        return;
    }
    struct operation *operation = dropin_handle(request)->operation;
    if (operation && operation->phase == PHASE_RUNNING && dropin_withdraw(operation)) {
        dropin_end(operation, plait_request_status(&operation->request));
        dropin_alert(worker);
    }
}

static inline void release(void *request, bool keeps_callback)
{
    struct handle *handle = dropin_handle(request);
    if (UNLIKELY(handle->worker->sharing)) {
        dropin_shared_release(handle, keeps_callback);
        return;
    }
    struct operation *operation = handle->operation;
    if (operation && !keeps_callback)
        operation->callback.send = NULL;
    if (operation && !operation->released) {
        operation->released = true;
        if (operation->phase == PHASE_IDLE)
            dropin_recycle(operation);
    }
}

void ucp_request_free(void *request)
{
    release(request, false);
}

void ucp_request_release(void *request)
{
    release(request, true);
}

/* UCP defines this call as always giving NULL. */
void *ucp_request_alloc(ucp_worker_h worker)
{
    (void)worker;
    return NULL;
}
