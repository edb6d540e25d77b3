/* Contexts, and what the library says of itself. */
#include "config.h"
#include "operation.h"

#include <plait_private.h>

void ucp_get_version(unsigned *major_version, unsigned *minor_version, unsigned *release_number)
{
    *major_version = LATER_MAJOR;
    *minor_version = LATER_MINOR;
    *release_number = 0;
}

const char *ucp_get_version_string(void)
{
    _Static_assert(LATER_MAJOR == 1 && LATER_MINOR == 22, "the string below is the same version");
    return "1.22.0";
}

ucs_status_t ucp_lib_query(ucp_lib_attr_t *attr)
{
    if (attr->field_mask & UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL)
        attr->max_thread_level = UCS_THREAD_MODE_MULTI;
    return UCS_OK;
}

static ucs_status_t open_native(const ucp_config_t *config, plait_context **native)
{
    if (config)
        return dropin_open_native(config, native);
    ucp_config_t *own;
    ucs_status_t status = ucp_config_read(NULL, NULL, &own);
    if (status != UCS_OK)
        return status;
    status = dropin_open_native(own, native);
    ucp_config_release(own);
    return status;
}

/* Any version will do, since every struct says which of its fields are there. */
ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                              const ucp_params_t *params, const ucp_config_t *config,
                              ucp_context_h *context_p)
{
    if (!params || !context_p)
        return INVALID("ucp_init was given NULL");
    uint64_t features = FIELD(params, UCP_PARAM_FIELD_FEATURES, features, 0);
    size_t request_size = FIELD(params, UCP_PARAM_FIELD_REQUEST_SIZE, request_size, 0);
    if (features & (LATER_FEATURE_EXPORTED_MEMORY | LATER_FEATURE_DEVICE))
        return REFUSE(UCS_ERR_UNSUPPORTED,
                      "exported memory handles and device-side operations are not supported");
    if (request_size > PTRDIFF_MAX)
        return INVALID("a request cannot have %zu bytes", request_size);
    struct ucp_context *context = malloc(sizeof *context);
    if (!context)
        return NO_MEMORY("a context");
    *context = (struct ucp_context){
        .features = features,
        .request_size = request_size,
        .request_init = FIELD(params, UCP_PARAM_FIELD_REQUEST_INIT, request_init, NULL),
        .request_cleanup = FIELD(params, UCP_PARAM_FIELD_REQUEST_CLEANUP, request_cleanup, NULL),
        .shared = FIELD(params, UCP_PARAM_FIELD_MT_WORKERS_SHARED, mt_workers_shared, 0),
        .knows_later = api_major_version > LATER_MAJOR || api_minor_version >= LATER_MINOR,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    dropin_name(context->name, FIELD(params, UCP_PARAM_FIELD_NAME, name, NULL), context);
    ucs_status_t status = open_native(config, &context->native);
    context->detects_memory = plait_memory_at(context->native, context) != PLAIT_MEMORY_UNSTATED;
    if (status == UCS_OK)
        *context_p = context;
    else
        free(context);
    return status;
}

/* A context whose workers the program has left open stays, for their sake. */
void ucp_cleanup(ucp_context_h context_p)
{
    if (!context_p)
        return;
    dropin_finish_unmapping(context_p);
    if (plait_context_close(context_p->native) == PLAIT_OK)
        free(context_p);
}

ucs_status_t ucp_context_query(ucp_context_h context_p, ucp_context_attr_t *attr)
{
    if (attr->field_mask & UCP_ATTR_FIELD_REQUEST_SIZE)
        attr->request_size = sizeof(struct handle);
    if (attr->field_mask & UCP_ATTR_FIELD_THREAD_MODE)
        attr->thread_mode = context_p->shared ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SINGLE;
    if (attr->field_mask & UCP_ATTR_FIELD_MEMORY_TYPES)
        attr->memory_types = UCS_BIT(UCS_MEMORY_TYPE_HOST) |
                             (context_p->detects_memory ? UCS_BIT(UCS_MEMORY_TYPE_CUDA) |
                                                              UCS_BIT(UCS_MEMORY_TYPE_CUDA_MANAGED)
                                                        : 0);
    if (attr->field_mask & UCP_ATTR_FIELD_NAME)
        memcpy(attr->name, context_p->name, sizeof attr->name);
    if (attr->field_mask & LATER_CONTEXT_COUNTER_SIZE)
        memset((char *)attr + LATER_CONTEXT_TAIL, 0, sizeof(size_t));
    return UCS_OK;
}
