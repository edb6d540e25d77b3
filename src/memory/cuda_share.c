/* Lets local processes and RDMA cards reach a device's memory, and keeps the handles that this
 * process has opened, since opening one costs far more than a copy. */
#include "base/fork.h"
#include "base/system.h"
#include "memory/cuda.h"
#include "memory/segment.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* An allocation, as its owner sees it. */
struct origin {
    uint64_t process; /* random, since a process's id is used again, and differs by namespace */
    uint64_t id, start, size;
};

struct ticket {
    cuda_handle handle;
    struct origin origin;
    uint64_t offset;
};

_Static_assert(sizeof(struct ticket) <= HANDLE_SIZE, "a ticket is a kind's handle");

struct import {
    struct origin origin;
    struct cuda_device device;
    cuda_pointer start; /* 0 if the entry is vacant */
    size_t size;        /* as this process's driver has it */
    size_t users;
    uint64_t last_use;
    bool is_stale; /* its owner has freed it, so it closes with its last user */
};

/* LOCK_CUDA_IMPORTS guards these three. */
static struct import imports[CUDA_IMPORTS_MAX];
static uint64_t uses;
static uint64_t this_process; /* 0 before the first export */

static bool holds(uint64_t limit, uint64_t offset, size_t size)
{
    return offset <= limit && size <= limit - offset;
}

static uint64_t name_this_process(void)
{
    pl_process_lock(LOCK_CUDA_IMPORTS);
    if (!this_process && pl_sys_random(&this_process) < 0)
        this_process = 0;
    uint64_t name = this_process;
    pl_process_unlock(LOCK_CUDA_IMPORTS);
    return name;
}

/* Only what cuMemAlloc has made is exportable: not managed memory, a pool's, or cuMemCreate's. */
bool pl_cuda_export(const void *data, size_t size, uint8_t *handle)
{
    struct cuda_allocation allocation;
    struct cuda_device device;
    if (pl_cuda_find(data, &allocation, &device) || !allocation.is_exportable)
        return false;
    struct ticket ticket = {
        .origin = {name_this_process(), allocation.id, allocation.start, allocation.size},
        .offset = (uintptr_t)data - allocation.start};
    if (!ticket.origin.process || !holds(allocation.size, ticket.offset, size) ||
        pl_cuda_enter(allocation.owner))
        return false;
    cuda_result result = pl_cuda.get_handle(&ticket.handle, allocation.start);
    pl_cuda_leave();
    memset(handle, 0, HANDLE_SIZE);
    memcpy(handle, &ticket, sizeof ticket);
    return result == CUDA_OK;
}

static void close_import(struct import *import)
{
    if (import->start && !pl_cuda_return_to(&import->device)) {
        pl_cuda.close_handle(import->start);
        pl_cuda_leave();
    }
    *import = (struct import){0};
}

/* Two allocations of one process overlap only if the earlier has been freed. */
static bool is_replaced(const struct origin *old, const struct origin *origin)
{
    return old->process == origin->process && old->id != origin->id &&
           (old->start - origin->start < origin->size || origin->start - old->start < old->size);
}

/* Returns the entry that has the allocation open, or else the best one to open it in, or NULL. */
static struct import *look_up(const struct origin *origin, const struct cuda_device *device)
{
    struct import *oldest = NULL;
    for (struct import *import = imports; import < imports + CUDA_IMPORTS_MAX; import++) {
        if (import->start && !import->is_stale && import->device.context == device->context &&
            import->device.id == device->id && memcmp(&import->origin, origin, sizeof *origin) == 0)
            return import;
        import->is_stale |= import->start && is_replaced(&import->origin, origin);
        if (import->is_stale && import->users == 0)
            close_import(import);
        if (import->users == 0 && (!oldest || import->last_use < oldest->last_use))
            oldest = import;
    }
    if (oldest)
        close_import(oldest);
    return oldest;
}

static void open_import(struct import *import, const struct ticket *ticket,
                        const struct cuda_device *device)
{
    cuda_pointer start = 0;
    if (pl_cuda_enter(device->context))
        return;
    cuda_result result = pl_cuda.open_handle(&start, ticket->handle, CUDA_IMPORT_WITH_PEER_ACCESS);
    pl_cuda_leave();
    if (result != CUDA_OK)
        return;
    *import = (struct import){.origin = ticket->origin, .device = *device, .start = start};
    struct cuda_allocation mapped;
    if (!pl_cuda_describe((void *)(uintptr_t)start, &mapped) && start - mapped.start < mapped.size)
        import->size = mapped.size - (size_t)(start - mapped.start);
    else
        close_import(import);
}

/* The driver opens no handle in the process that made it. */
void *pl_cuda_import(const uint8_t *handle, size_t size, const void *near)
{
    struct ticket ticket;
    struct cuda_allocation allocation;
    struct cuda_device device;
    memcpy(&ticket, handle, sizeof ticket);
    if (pl_cuda_find(near, &allocation, &device))
        return NULL;
    void *imported = NULL;
    pl_process_lock(LOCK_CUDA_IMPORTS);
    struct import *import =
        ticket.origin.process == this_process ? NULL : look_up(&ticket.origin, &device);
    if (import && !import->start)
        open_import(import, &ticket, &device);
    if (import && import->start && holds(import->size, ticket.offset, size)) {
        import->users++;
        import->last_use = ++uses;
        imported = (void *)(uintptr_t)(import->start + ticket.offset);
    }
    pl_process_unlock(LOCK_CUDA_IMPORTS);
    return imported;
}

void pl_cuda_release(void *imported)
{
    pl_process_lock(LOCK_CUDA_IMPORTS);
    for (struct import *import = imports; import < imports + CUDA_IMPORTS_MAX; import++) {
        if (import->users > 0 && (uintptr_t)imported - import->start < import->size) {
            if (--import->users == 0 && import->is_stale)
                close_import(import);
            break;
        }
    }
    pl_process_unlock(LOCK_CUDA_IMPORTS);
}

void pl_cuda_forget_imports(void)
{
    pl_process_lock(LOCK_CUDA_IMPORTS);
    for (struct import *import = imports; import < imports + CUDA_IMPORTS_MAX; import++)
        if (import->users == 0)
            close_import(import);
    pl_process_unlock(LOCK_CUDA_IMPORTS);
}

int pl_cuda_open_dma_buf(const void *data, size_t size, uint64_t *offset)
{
    struct cuda_allocation allocation;
    struct cuda_device device;
    if (pl_cuda_find(data, &allocation, &device) || allocation.is_managed ||
        pl_cuda_enter(allocation.owner ? allocation.owner : device.context))
        return -1;
    size_t page = pl_page_size();
    size_t before = (uintptr_t)data % page;
    int fd = -1;
    cuda_result result = pl_cuda.get_range_handle(
        &fd, (uintptr_t)data - before, pl_round_up(before + size, page), CUDA_RANGE_DMA_BUF, 0);
    pl_cuda_leave();
    if (result != CUDA_OK)
        return -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    *offset = before;
    return fd;
}
