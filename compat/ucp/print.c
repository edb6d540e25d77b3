/* The calls that describe an object for people. */
#include "objects.h"

#include <inttypes.h>
#include <plait_private.h>

/* Open MPI reads the lines of resources, to decide whether to use this library. */
void ucp_context_print_info(ucp_context_h context, FILE *stream)
{
    fprintf(stream, "#\n# UCP context %s, on Plait %s\n#\n", context->name, plait_version());
    plait_device_info info = {.struct_size = sizeof info};
    for (size_t i = 0; plait_context_query_device(context->native, i, &info) == PLAIT_OK; i++)
        fprintf(stream, "#      resource %-2zu :  md %-2zu dev %-2zu flags -- %s/%s\n", i, i, i,
                info.transport, info.device);
    fputs("#\n", stream);
}

void ucp_worker_print_info(ucp_worker_h worker, FILE *stream)
{
    size_t size;
    plait_worker_address(worker->native, &size);
    fprintf(stream, "#\n# UCP worker %s: Plait's worker %016" PRIx64 ", address of %zu bytes\n#\n",
            worker->name, plait_worker_id(worker->native), size);
}

void ucp_ep_print_info(ucp_ep_h ep, FILE *stream)
{
    plait_endpoint_info info = {.struct_size = sizeof info};
    dropin_take_turn(ep->worker);
    plait_endpoint_query(ep->native, &info);
    fprintf(stream, "#\n# UCP endpoint %s: to Plait's worker %016" PRIx64 " on %s/%s\n", ep->name,
            info.peer, info.transport, info.device);
    fprintf(stream, "#   inline to %zu bytes, eager to %zu, fragments to %zu, then rendezvous\n",
            info.inline_max, info.eager_max, info.fragments_max);
    if (info.status != PLAIT_OK)
        fprintf(stream, "#   failed: %s\n", info.error);
    fputs("#\n", stream);
    dropin_end_turn(ep->worker);
}

/* The text is "SIZE" or "SIZE,host". */
static bool read_size(const char *text, size_t *size)
{
    char number[32];
    size_t length = strcspn(text, ",");
    if (length >= sizeof number || (text[length] && strcasecmp(text + length, ",host") != 0))
        return false;
    snprintf(number, sizeof number, "%.*s", (int)length, text);
    return plait_parse_size(number, size) == PLAIT_OK;
}

void ucp_mem_print_info(const char *mem_size, ucp_context_h context, FILE *stream)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .flags = UCP_MEM_MAP_ALLOCATE,
    };
    ucp_mem_h memory;
    if (!read_size(mem_size, &params.length) || ucp_mem_map(context, &params, &memory) != UCS_OK) {
        fprintf(stream, "# cannot allocate '%s'; give a size of the host's memory, such as 1m\n",
                mem_size);
        return;
    }
    size_t key_size;
    plait_region_key(memory->region, &key_size);
    fprintf(stream, "#\n# UCP memory: %zu bytes at %p, %s, key of %zu bytes\n#\n", memory->length,
            memory->data, memory->own_pages ? "private" : "shared with local peers", key_size);
    ucp_mem_unmap(context, memory);
}
