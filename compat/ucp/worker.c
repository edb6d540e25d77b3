/* Workers and their addresses. */
#include "am_receive.h"
#include "endpoint.h"
#include "progress.h"
#include "shared_operation.h"
#include "sharing.h"

/* How long a worker that is destroyed waits for its peers' hosts to take what has been sent. */
enum { CLOSE_TIMEOUT_MS = 5000, REQUEST_TEXT_MAX = 512 };

ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t *params,
                               ucp_worker_h *worker_p)
{
    if (!context || !params || !worker_p)
        return INVALID("ucp_worker_create was given NULL");
    ucs_thread_mode_t mode =
        FIELD(params, UCP_WORKER_PARAM_FIELD_THREAD_MODE, thread_mode, UCS_THREAD_MODE_SINGLE);
    size_t alignment = FIELD(params, UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT, am_alignment, 1);
    if (mode > UCS_THREAD_MODE_MULTI)
        return INVALID("there is no thread mode %u", mode);
    if (alignment & (alignment - 1))
        return INVALID("am_alignment must be a power of two, not %zu", alignment);
    struct ucp_worker *worker = malloc(sizeof *worker);
    if (!worker)
        return NO_MEMORY("a worker");
    *worker = (struct ucp_worker){
        .context = context,
        .thread_mode = mode,
        .wakeup = {.fd = -1, .event = -1},
        .client_id = FIELD(params, UCP_WORKER_PARAM_FIELD_CLIENT_ID, client_id, 0),
    };
    STAILQ_INIT(&worker->due);
    TAILQ_INIT(&worker->departed);
    dropin_inbox_open(&worker->inbox, alignment ? alignment : 1);
    plait_worker_options options = {
        .struct_size = sizeof options,
        .name = FIELD(params, UCP_WORKER_PARAM_FIELD_NAME, name, NULL),
        .flags = mode == UCS_THREAD_MODE_MULTI ? PLAIT_WORKER_SHARED : 0,
    };
    dropin_name(worker->name, options.name, worker);
    ucs_status_t status =
        dropin_check(plait_worker_open(context->native, &options, &worker->native));
    if (status == UCS_OK)
        status = dropin_sharing_open(worker);
    if (dropin_has_thread(worker))
        context->has_threads = true;
    if (status == UCS_OK)
        status = dropin_wakeup_open(worker, params);
    if (status == UCS_OK)
        *worker_p = worker;
    else
        ucp_worker_destroy(worker);
    return status;
}

/* The program may have freed the requests and the buffers of what is still pending. */
void ucp_worker_destroy(ucp_worker_h worker)
{
    if (!worker)
        return;
    worker->closing = true;
    while (!LIST_EMPTY(&worker->listeners))
        ucp_listener_destroy(LIST_FIRST(&worker->listeners));
    bool let_go =
        dropin_has_thread(worker) ? dropin_shared_disown(worker) : dropin_disown_operations(worker);
    plait_status status = let_go ? plait_worker_close(worker->native, CLOSE_TIMEOUT_MS)
                                 : plait_worker_abort(worker->native);
    if (status == PLAIT_ERR_BUSY || status == PLAIT_ERR_TIMEOUT)
        dropin_check(status);
    if (status == PLAIT_ERR_BUSY)
        return;
    dropin_free_endpoints(worker);
    dropin_inbox_close(&worker->inbox);
    dropin_free_operations(worker);
    dropin_wakeup_close(&worker->wakeup);
    dropin_finish_unmapping(worker->context);
    dropin_sharing_close(worker->sharing);
    free(worker);
}

ucs_status_t ucp_worker_get_address(ucp_worker_h worker, ucp_address_t **address_p,
                                    size_t *address_length_p)
{
    const void *address = plait_worker_address(worker->native, address_length_p);
    void *copy = malloc(*address_length_p);
    if (!copy)
        return NO_MEMORY("an address");
    *address_p = memcpy(copy, address, *address_length_p);
    return UCS_OK;
}

void ucp_worker_release_address(ucp_worker_h worker, ucp_address_t *address)
{
    (void)worker;
    free(address);
}

ucs_status_t ucp_worker_address_query(ucp_address_t *address, ucp_worker_address_attr_t *attr)
{
    plait_id id;
    ucs_status_t status = dropin_check(plait_address_id(address, PLAIT_ADDRESS_MAX, &id));
    if (status == UCS_OK && attr->field_mask & UCP_WORKER_ADDRESS_ATTR_FIELD_UID)
        attr->worker_uid = id;
    return status;
}

ucs_status_t ucp_worker_query(ucp_worker_h worker, ucp_worker_attr_t *attr)
{
    if (attr->field_mask & UCP_WORKER_ATTR_FIELD_THREAD_MODE)
        attr->thread_mode = worker->thread_mode;
    if (attr->field_mask & UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER)
        attr->max_am_header = PLAIT_AM_HEADER_MAX;
    if (attr->field_mask & UCP_WORKER_ATTR_FIELD_NAME)
        memcpy(attr->name, worker->name, sizeof attr->name);
    if (attr->field_mask & UCP_WORKER_ATTR_FIELD_MAX_INFO_STRING)
        attr->max_debug_string = REQUEST_TEXT_MAX;
    if (attr->field_mask & UCP_WORKER_ATTR_FIELD_ADDRESS)
        return ucp_worker_get_address(worker, &attr->address, &attr->address_length);
    return UCS_OK;
}

ucs_status_t ucp_worker_fence(ucp_worker_h worker)
{
    return dropin_check(plait_worker_fence(worker->native));
}

ucs_status_ptr_t ucp_worker_flush_nbx(ucp_worker_h worker, const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(worker);
    if (!operation)
        return dropin_exhausted(param);
    return dropin_conclude(operation, KIND_FLUSH, param,
                           plait_worker_flush_accesses(worker->native, &operation->request));
}
