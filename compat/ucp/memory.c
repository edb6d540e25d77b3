/* Mapping memory as Plait's regions.
 *
 * Plait cannot close a region while some worker still moves a large transfer of it, as one does
 * when a peer has all of a get and the word of that has yet to be read. UCP's unmap cannot fail,
 * and the worker may be another thread's. Such a region, which takes no new access, is closed at a
 * later map or unmap, or when the worker is destroyed. But progress threads end such transfers by
 * themselves, and would go on using memory that the program frees, so an unmap waits for them. */
#include "objects.h"

#include <errno.h>
#include <plait_private.h>
#include <sys/mman.h>
#include <unistd.h>

enum { UNMAP_NAPS = 25000, NAP_MICROSECONDS = 200 };

static bool try_to_free(struct ucp_mem *memory)
{
    if (plait_region_close(memory->region) == PLAIT_ERR_BUSY)
        return false;
    if (memory->own_pages)
        munmap(memory->data, memory->length);
    free(memory);
    return true;
}

/* Frees `memory`, unless that is NULL, and all that was left before. */
static void unmap(struct ucp_context *context, struct ucp_mem *memory)
{
    pthread_mutex_lock(&context->lock);
    if (memory)
        SLIST_INSERT_HEAD(&context->unmapping, memory, node);
    for (struct ucp_mem **at = &SLIST_FIRST(&context->unmapping); *at;) {
        struct ucp_mem *next = SLIST_NEXT(*at, node);
        if (try_to_free(*at))
            *at = next;
        else
            at = &SLIST_NEXT(*at, node);
    }
    pthread_mutex_unlock(&context->lock);
}

void dropin_finish_unmapping(struct ucp_context *context)
{
    unmap(context, NULL);
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh)
{
    for (unsigned naps = 0; memh && context->has_threads && naps < UNMAP_NAPS; naps++) {
        if (try_to_free(memh))
            memh = NULL;
        else
            usleep(NAP_MICROSECONDS);
    }
    unmap(context, memh);
    return UCS_OK;
}

/* For a fixed map, which takes these addresses over. An earlier map whose unmapping was left for
 * later must not remove them then, and so keeps all of its pages. */
static void take_over(struct ucp_context *context, uintptr_t start, size_t length)
{
    pthread_mutex_lock(&context->lock);
    for (struct ucp_mem *at = SLIST_FIRST(&context->unmapping); at; at = SLIST_NEXT(at, node))
        if ((uintptr_t)at->data - start < length || start - (uintptr_t)at->data < at->length)
            at->own_pages = false;
    pthread_mutex_unlock(&context->lock);
}

static unsigned rights_of(const ucp_mem_map_params_t *params)
{
    unsigned allowed = FIELD(params, UCP_MEM_MAP_PARAM_FIELD_PROT, prot, ~0U);
    unsigned rights = allowed & UCP_MEM_MAP_PROT_REMOTE_READ ? PLAIT_RIGHT_GET : 0;
    if (allowed & UCP_MEM_MAP_PROT_REMOTE_WRITE)
        rights |= PLAIT_RIGHT_PUT | PLAIT_RIGHT_ATOMIC;
    return rights ? rights : PLAIT_RIGHT_NONE;
}

/* A device's memory takes no atomics. */
static ucs_status_t enrol(plait_context *context, struct ucp_mem *memory, unsigned rights)
{
    plait_region_options options = {
        .struct_size = sizeof options, .rights = rights, .memory = dropin_memory(memory->type)};
    if (options.memory == PLAIT_MEMORY_CUDA)
        options.rights &= ~(unsigned)PLAIT_RIGHT_ATOMIC;
    return dropin_check(
        plait_region_register(context, memory->data, memory->length, &options, &memory->region));
}

/* An allocated region takes a file descriptor, and a program may want more regions than it has. */
static ucs_status_t allocate_privately(plait_context *context, struct ucp_mem *memory,
                                       const plait_region_options *options)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (options->address ? MAP_FIXED : 0);
    void *data = mmap(options->address, memory->length, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (data == MAP_FAILED)
        return REFUSE(UCS_ERR_NO_MEMORY, "cannot map %zu bytes: %s", memory->length,
                      strerror(errno));
    memory->data = data;
    memory->own_pages = true;
    return enrol(context, memory, options->rights);
}

static ucs_status_t allocate(plait_context *context, struct ucp_mem *memory, unsigned rights,
                             bool fixed)
{
    plait_region_options options = {
        .struct_size = sizeof options, .rights = rights, .address = fixed ? memory->data : NULL};
    plait_status status = plait_region_allocate(context, memory->length, &options, &memory->region);
    /* A fixed map takes the place of what is there: programs reserve the range beforehand. */
    if (status == PLAIT_ERR_BUSY && munmap(options.address, memory->length) == 0)
        status = plait_region_allocate(context, memory->length, &options, &memory->region);
    if (status == PLAIT_ERR_SYSTEM)
        return allocate_privately(context, memory, &options);
    plait_region_info info = {.struct_size = sizeof info};
    if (status == PLAIT_OK)
        status = plait_region_query(memory->region, &info);
    memory->data = info.data;
    return dropin_check(status);
}

/* The unknown type is looked up. Its number is that of the last type plus one, so it
 * depends on the release that the program was built with. */
ucs_status_t dropin_check_memory(const struct ucp_context *context, unsigned type)
{
    bool device =
        (type > UCS_MEMORY_TYPE_CUDA_MANAGED && type <= UCS_MEMORY_TYPE_ROCM_MANAGED) ||
        type == LATER_MEMORY_ZE_DEVICE || type == LATER_MEMORY_ZE_MANAGED ||
        (context->knows_later && (type == LATER_MEMORY_RDMA || type == LATER_MEMORY_GAUDI));
    return device ? REFUSE(UCS_ERR_UNSUPPORTED,
                           "only the host's and CUDA's memory are supported, not type %u", type)
                  : UCS_OK;
}

static ucs_status_t check_request(const struct ucp_context *context,
                                  const ucp_mem_map_params_t *params, const void *address,
                                  unsigned flags)
{
    ucs_memory_type_t type =
        FIELD(params, UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE, memory_type, UCS_MEMORY_TYPE_HOST);
    bool allocates = flags & UCP_MEM_MAP_ALLOCATE;
    if (params->field_mask & LATER_MAP_EXPORTED)
        return REFUSE(UCS_ERR_UNSUPPORTED, "exported memory handles are not supported");
    if (dropin_check_memory(context, type) != UCS_OK)
        return UCS_ERR_UNSUPPORTED;
    if (allocates && dropin_memory(type) == PLAIT_MEMORY_CUDA)
        return REFUSE(UCS_ERR_UNSUPPORTED, "ucp_mem_map allocates only the host's memory");
    if (!(params->field_mask & UCP_MEM_MAP_PARAM_FIELD_LENGTH))
        return INVALID("ucp_mem_map needs a length");
    if (flags & UCP_MEM_MAP_FIXED && !(allocates && address))
        return INVALID("UCP_MEM_MAP_FIXED needs an address and UCP_MEM_MAP_ALLOCATE");
    if (!allocates && !address && params->length > 0)
        return INVALID("ucp_mem_map needs an address or UCP_MEM_MAP_ALLOCATE");
    return UCS_OK;
}

static ucs_memory_type_t type_of(const struct ucp_context *context,
                                 const ucp_mem_map_params_t *params, const void *address)
{
    ucs_memory_type_t type =
        FIELD(params, UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE, memory_type, UCS_MEMORY_TYPE_HOST);
    if (dropin_memory(type) == PLAIT_MEMORY_CUDA)
        return type;
    return plait_memory_at(context->native, address) == PLAIT_MEMORY_CUDA ? UCS_MEMORY_TYPE_CUDA
                                                                          : UCS_MEMORY_TYPE_HOST;
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                         ucp_mem_h *memh_p)
{
    if (!context || !params || !memh_p)
        return INVALID("ucp_mem_map was given NULL");
    void *address = FIELD(params, UCP_MEM_MAP_PARAM_FIELD_ADDRESS, address, NULL);
    unsigned flags = FIELD(params, UCP_MEM_MAP_PARAM_FIELD_FLAGS, flags, 0);
    ucs_status_t status = check_request(context, params, address, flags);
    if (status != UCS_OK)
        return status;
    dropin_finish_unmapping(context);
    if (flags & UCP_MEM_MAP_FIXED)
        take_over(context, (uintptr_t)address, params->length);
    struct ucp_mem *memory = malloc(sizeof *memory);
    if (!memory)
        return NO_MEMORY("a memory handle");
    *memory = (struct ucp_mem){.data = address, .length = params->length};
    memory->type = type_of(context, params, flags & UCP_MEM_MAP_ALLOCATE ? NULL : address);
    if (flags & UCP_MEM_MAP_ALLOCATE && memory->length > 0)
        status = allocate(context->native, memory, rights_of(params), flags & UCP_MEM_MAP_FIXED);
    else
        status = enrol(context->native, memory, rights_of(params));
    if (status == UCS_OK)
        *memh_p = memory;
    else
        unmap(context, memory);
    return status;
}

ucs_status_t ucp_mem_query(ucp_mem_h memh, ucp_mem_attr_t *attr)
{
    if (attr->field_mask & UCP_MEM_ATTR_FIELD_ADDRESS)
        attr->address = memh->data;
    if (attr->field_mask & UCP_MEM_ATTR_FIELD_LENGTH)
        attr->length = memh->length;
    if (attr->field_mask & UCP_MEM_ATTR_FIELD_MEM_TYPE)
        attr->mem_type = memh->type;
    return UCS_OK;
}

/* Regions are not pinned, so the advice is for the kernel, which may ignore it. */
ucs_status_t ucp_mem_advise(ucp_context_h context, ucp_mem_h memh, ucp_mem_advise_params_t *params)
{
    (void)context;
    uint64_t needed = UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS | UCP_MEM_ADVISE_PARAM_FIELD_LENGTH |
                      UCP_MEM_ADVISE_PARAM_FIELD_ADVICE;
    if ((params->field_mask & needed) != needed)
        return INVALID("ucp_mem_advise needs an address, a length and the advice");
    uintptr_t start = (uintptr_t)params->address;
    size_t offset = start - (uintptr_t)memh->data;
    if (offset > memh->length || params->length > memh->length - offset)
        return INVALID("ucp_mem_advise was given a range outside the mapped memory");
    size_t before = start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(start - before), before + params->length,
            params->advice == UCP_MADV_WILLNEED ? MADV_WILLNEED : MADV_NORMAL);
    return UCS_OK;
}
