/* The double's memory. A device's addresses are mapped without any rights, and their bytes lie in
 * one sparse file for each process, whose places are never used twice. A page before each
 * allocation holds its handle, and both turn to zeros when it is freed. */
#include "state.h"

#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_SIZE (256 * GIB)

/* Allocations are aligned to no more than the driver's are. */
enum { SKEW = 256 };

union handle {
    cuda_handle opaque;
    struct {
        long process, file;
        size_t place, size;
        cuda_pointer start;
    } of;
};

static size_t page;
static int file;
static uint8_t *file_bytes;
static size_t file_used;
static void *tree;
static struct list ranges = {&ranges, &ranges};
static unsigned long long last_id;
static struct {
    uint8_t *pages;
    size_t size;
} freed; /* the latest addresses, kept for the next allocation that fits them exactly */

void start_memory(void)
{
    page = (size_t)sysconf(_SC_PAGESIZE);
    file = memfd_create("double", MFD_CLOEXEC);
    demand(file >= 0 && ftruncate(file, FILE_SIZE) == 0, "it needs a file");
    file_bytes = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    demand(file_bytes != MAP_FAILED, "it needs address space");
    madvise(file_bytes, FILE_SIZE, MADV_DONTDUMP);
}

static int compare(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return (a->start >= b->start + b->size) - (b->start >= a->start + a->size);
}

struct range *range_at(cuda_pointer start, size_t size)
{
    struct range **found = tfind(&(struct range){.start = start, .size = size}, &tree, compare);
    return found ? *found : NULL;
}

static size_t pages_for(size_t size)
{
    return pl_round_up(SKEW + size, page);
}

static union handle *handle_of(const struct range *range)
{
    return (void *)(range->bytes - SKEW - page);
}

static cuda_pointer reserve(size_t size)
{
    uint8_t *pages = freed.pages;
    if (pages && freed.size == pages_for(size))
        freed.pages = NULL;
    else
        pages = mmap(NULL, pages_for(size), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    demand(pages != MAP_FAILED, "it needs address space");
    return (uintptr_t)pages + SKEW;
}

static struct range *add(enum sort sort, void *bytes, size_t size)
{
    struct range *range = malloc(sizeof *range);
    demand(range, "it needs memory");
    *range = (struct range){.sort = sort,
                            .start = sort == MANAGED || sort == PINNED ? (uintptr_t)bytes
                                                                       : reserve(size),
                            .size = size,
                            .bytes = bytes,
                            .context = current(),
                            .id = ++last_id};
    pl_list_append(&ranges, &range->node);
    demand(tsearch(range, &tree, compare), "it needs memory");
    census.pins += sort == PINNED;
    census.imports += sort == IMPORTED;
    return range;
}

static void destroy(struct range *range)
{
    demand(range->copies == 0, "a copy of this memory has not ended");
    size_t size = pages_for(range->size);
    if (range->sort == IMPORTED)
        munmap(handle_of(range), page + size);
    else if (range->sort != PINNED)
        madvise(handle_of(range), page + size, MADV_REMOVE);
    if (range->start != (uintptr_t)range->bytes) {
        if (freed.pages)
            munmap(freed.pages, freed.size);
        freed.pages = (uint8_t *)(uintptr_t)range->start - SKEW;
        freed.size = size;
    }
    census.pins -= range->sort == PINNED;
    census.imports -= range->sort == IMPORTED;
    tdelete(range, &tree, compare);
    pl_list_remove(&range->node);
    free(range);
}

void destroy_ranges(cuda_context context)
{
    LIST_EACH (node, &ranges) {
        struct range *range = CONTAINER_OF(node, struct range, node);
        if (range->context == context && range->sort != POOLED)
            destroy(range);
    }
}

static cuda_result allocate(cuda_pointer *pointer, size_t size, enum sort sort)
{
    BEGIN(CALL_OTHER, NEEDS_CONTEXT);
    if (size == 0 || size > 4 * GIB || page + pages_for(size) > FILE_SIZE - file_used)
        return size == 0 ? ERROR_INVALID_VALUE : ERROR_OUT_OF_MEMORY;
    struct range *range = add(sort, file_bytes + file_used + page + SKEW, size);
    file_used += page + pages_for(size);
    *pointer = range->start;
    return CUDA_OK;
}

cuda_result cuMemAlloc_v2(cuda_pointer *pointer, size_t size)
{
    return allocate(pointer, size, DEVICE);
}

cuda_result cuMemAllocManaged(cuda_pointer *pointer, size_t size, unsigned flags)
{
    return flags == GPU_ATTACH_GLOBAL ? allocate(pointer, size, MANAGED) : ERROR_INVALID_VALUE;
}

void *double_allocate_pooled(size_t size)
{
    cuda_pointer pointer = 0;
    allocate(&pointer, size, POOLED);
    return (void *)(uintptr_t)pointer;
}

static struct range *range_from(cuda_pointer start)
{
    struct range *range = range_at(start, 1);
    demand(range && range->start == start, "it takes the address that was given out");
    return range;
}

cuda_result cuMemFree_v2(cuda_pointer pointer)
{
    BEGIN(CALL_OTHER, NEEDS_CONTEXT);
    struct range *range = range_from(pointer);
    demand(range->sort < IMPORTED, "the memory was not allocated here");
    destroy(range);
    return CUDA_OK;
}

static void answer(const struct range *range, unsigned attribute, void *to)
{
    switch (attribute) {
    case CUDA_ATTRIBUTE_CONTEXT:
        *(cuda_context *)to = range->sort == POOLED ? NULL : range->context;
        break;
    case CUDA_ATTRIBUTE_TYPE: /* cuda.h does not say which type managed memory has. */
        *(unsigned *)to =
            range->sort == PINNED || range->sort == MANAGED ? CUDA_TYPE_HOST : CUDA_TYPE_DEVICE;
        break;
    case CUDA_ATTRIBUTE_SYNCHRONOUS:
        *(bool *)to = range->is_synchronous;
        break;
    case CUDA_ATTRIBUTE_MANAGED:
        *(unsigned *)to = range->sort == MANAGED;
        break;
    case CUDA_ATTRIBUTE_EXPORTABLE:
        *(bool *)to = range->sort == DEVICE;
        break;
    case CUDA_ATTRIBUTE_ORDINAL:
        *(int *)to = range->context->ordinal;
        break;
    case CUDA_ATTRIBUTE_ID:
        *(unsigned long long *)to = range->id;
        break;
    case CUDA_ATTRIBUTE_START:
        *(cuda_pointer *)to = range->start;
        break;
    case CUDA_ATTRIBUTE_SIZE:
        *(size_t *)to = range->size;
        break;
    default:
        demand(false, "the double has no such attribute");
    }
}

/* For an unknown address cuda.h promises both zeros and an error, so it is each in turn. */
/* NOLINTNEXTLINE(readability-non-const-parameter): as in cuda.h */
cuda_result cuPointerGetAttributes(unsigned count, unsigned *attributes, void **answers,
                                   cuda_pointer pointer)
{
    static unsigned unknown;
    BEGIN(CALL_get_attributes, 0);
    const struct range *range = range_at(pointer, 1);
    for (unsigned i = 0; i < count; i++) {
        if (range)
            answer(range, attributes[i], answers[i]);
        else if (attributes[i] == CUDA_ATTRIBUTE_TYPE || attributes[i] == CUDA_ATTRIBUTE_MANAGED)
            *(unsigned *)answers[i] = 0;
    }
    return range || ++unknown % 2 ? CUDA_OK : ERROR_INVALID_CONTEXT;
}

cuda_result cuPointerSetAttribute(const void *value, unsigned attribute, cuda_pointer pointer)
{
    BEGIN(CALL_set_attribute, NEEDS_CONTEXT | SPOILS_CAPTURE);
    struct range *range = range_at(pointer, 1);
    demand(range && attribute == CUDA_ATTRIBUTE_SYNCHRONOUS, "there is no such attribute");
    if (range->sort == POOLED)
        return ERROR_NOT_SUPPORTED;
    range->is_synchronous = *(const unsigned *)value;
    return CUDA_OK;
}

cuda_result cuMemHostRegister_v2(void *host, size_t size, unsigned flags)
{
    BEGIN(CALL_pin, NEEDS_CONTEXT | SPOILS_CAPTURE);
    demand(size > 0 && flags == CUDA_PIN_FOR_ALL_CONTEXTS, "the double has only portable pins");
    if (range_at((uintptr_t)host, size))
        return ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    add(PINNED, host, size);
    return CUDA_OK;
}

cuda_result cuMemHostUnregister(void *host)
{
    BEGIN(CALL_unpin, NEEDS_CONTEXT | SPOILS_CAPTURE);
    struct range *range = range_from((uintptr_t)host);
    demand(range->sort == PINNED, "the memory is not registered");
    demand(msync((void *)((uintptr_t)host / page * page), 1, MS_ASYNC) == 0, "it is unmapped");
    destroy(range);
    return CUDA_OK;
}

cuda_result cuIpcGetMemHandle(cuda_handle *handle, cuda_pointer pointer)
{
    BEGIN(CALL_get_handle, NEEDS_CONTEXT);
    const struct range *range = range_from(pointer);
    demand(range->sort == DEVICE, "only what cuMemAlloc gives has a handle");
    demand(range->context == current(), "the memory is another context's");
    union handle *kept = handle_of(range);
    kept->of.process = getpid();
    kept->of.file = file;
    kept->of.place = (size_t)((uint8_t *)kept - file_bytes);
    kept->of.size = range->size;
    kept->of.start = range->start;
    *handle = kept->opaque;
    return CUDA_OK;
}

/* MAP_FAILED for a handle that is damaged, or whose memory has been freed. */
static uint8_t *map(const union handle *handle)
{
    char path[64];
    union handle kept;
    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", handle->of.process, handle->of.file);
    char target[32] = "";
    if (readlink(path, target, sizeof target - 1) < 0 || !strstr(target, "/memfd:double"))
        return MAP_FAILED;
    int other = open(path, O_RDWR | O_CLOEXEC);
    off_t place = (off_t)handle->of.place;
    uint8_t *pages = MAP_FAILED;
    if (other >= 0 && pread(other, &kept, sizeof kept, place) == sizeof kept &&
        memcmp(&kept.opaque, &handle->opaque, sizeof kept) == 0)
        pages = mmap(NULL, page + pages_for(kept.of.size), PROT_READ | PROT_WRITE, MAP_SHARED,
                     other, place);
    if (other >= 0)
        close(other);
    return pages;
}

cuda_result cuIpcOpenMemHandle_v2(cuda_pointer *pointer, cuda_handle given, unsigned flags)
{
    BEGIN(CALL_open_handle, NEEDS_CONTEXT | SPOILS_CAPTURE);
    union handle handle = {given};
    demand(flags == CUDA_IMPORT_WITH_PEER_ACCESS, "it has to be given its one flag");
    if (handle.of.process == getpid())
        return ERROR_INVALID_CONTEXT;
    LIST_EACH (node, &ranges) {
        struct range *open = CONTAINER_OF(node, struct range, node);
        if (open->sort != IMPORTED || open->context->ordinal != current()->ordinal)
            continue;
        demand(open->context == current(), "only one context of a device may open handles");
        if (memcmp(&handle_of(open)->opaque, &given, sizeof given) == 0) {
            open->openings++;
            *pointer = open->start;
            return CUDA_OK;
        }
    }
    uint8_t *pages = map(&handle);
    if (pages == MAP_FAILED)
        return ERROR_INVALID_HANDLE;
    struct range *range = add(IMPORTED, pages + page + SKEW, handle.of.size);
    range->openings = 1;
    *pointer = range->start;
    return CUDA_OK;
}

cuda_result cuIpcCloseMemHandle(cuda_pointer pointer)
{
    BEGIN(CALL_close_handle, NEEDS_CONTEXT | SPOILS_CAPTURE);
    struct range *range = range_from(pointer);
    demand(range->sort == IMPORTED && range->context == current(), "this context did not open it");
    if (--range->openings == 0)
        destroy(range);
    return CUDA_OK;
}

/* No card would take it: it is a plain file with what the pages hold now, left open on exec. */
cuda_result cuMemGetHandleForAddressRange(void *handle, cuda_pointer start, size_t size,
                                          unsigned type, unsigned long long flags)
{
    BEGIN(CALL_get_range_handle, NEEDS_CONTEXT);
    demand(type == CUDA_RANGE_DMA_BUF && flags == 0, "the double has only plain dma-bufs");
    demand(start % page == 0 && size % page == 0, "the range has to be whole pages");
    const struct range *range = range_at(start, size);
    demand(range && range->sort != MANAGED, "the memory has to be a device's");
    size_t offset = (size_t)(start - (range->start - SKEW));
    if (offset > pages_for(range->size) || size > pages_for(range->size) - offset)
        return ERROR_INVALID_VALUE;
    int made = memfd_create("dma-buf", 0);
    demand(write(made, range->bytes - SKEW + offset, size) == (ssize_t)size, "it needs a file");
    *(int *)handle = made;
    return CUDA_OK;
}
