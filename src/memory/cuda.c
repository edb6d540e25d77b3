/* The CUDA kind's copies. A copier is a stream of its own, which waits for none of the program's.
 */
#include "memory/cuda.h"

#include "base/fork.h"
#include "base/library.h"

#include <stdlib.h>

struct copier {
    struct cuda_device device; /* of the latest buffer */
    cuda_stream stream;        /* NULL until it has one there */
    bool is_busy;
    bool is_alarmed; /* no copy has followed the latest alarm */
    const char *cause;

    /* The rest is shared with the driver's thread. The last alarm frees a closed copier. */
    unsigned alarms; /* those that have yet to ring */
    cuda_result rung;
    void (*wake)(void *argument); /* NULL once it is closed */
    void *argument;
};

/* LOCK_CUDA_COPIERS guards that part of every copier, and their number. It is never held in a call
 * to the driver. */
static size_t copiers;

static const char *find_device(const void *to, const void *from, enum direction direction,
                               struct cuda_device *device)
{
    struct cuda_allocation allocation;
    return pl_cuda_find(direction == COPY_TO_HOST ? from : to, &allocation, device);
}

static const char *copy_now(void *to, const void *from, size_t size, enum direction direction)
{
    struct cuda_device device;
    const char *cause = find_device(to, from, direction, &device);
    cause = cause ? cause : pl_cuda_enter(device.context);
    if (cause)
        return cause;
    cuda_result result = pl_cuda.copy((uintptr_t)to, (uintptr_t)from, size, device.stream);
    if (result == CUDA_OK)
        result = pl_cuda.await_stream(device.stream);
    pl_cuda_leave();
    return pl_cuda_cause(result);
}

static struct copier *open_copier(void (*wake)(void *argument), void *argument)
{
    void *hold; /* for good, as the driver's thread may ring after the copier has closed */
    struct copier *copier = pl_library_hold(&hold) ? malloc(sizeof *copier) : NULL;
    if (!copier)
        return NULL;
    *copier = (struct copier){.wake = wake, .argument = argument};
    pl_process_lock(LOCK_CUDA_COPIERS);
    copiers++;
    pl_process_unlock(LOCK_CUDA_COPIERS);
    return copier;
}

static void drop_stream(struct copier *copier)
{
    if (copier->stream && !pl_cuda_return_to(&copier->device)) {
        pl_cuda.destroy_stream(copier->stream);
        pl_cuda_leave();
    }
    copier->stream = NULL;
}

static void close_copier(struct copier *copier)
{
    drop_stream(copier);
    pl_process_lock(LOCK_CUDA_COPIERS);
    copier->wake = NULL;
    if (copier->alarms == 0)
        free(copier);
    bool was_last = --copiers == 0;
    pl_process_unlock(LOCK_CUDA_COPIERS);
    if (was_last)
        pl_cuda_forget_imports();
}

static const char *enqueue(struct copier *copier, void *to, const void *from, size_t size)
{
    const char *cause = pl_cuda_enter(copier->device.context);
    if (cause)
        return cause;
    cuda_stream stream = copier->stream;
    cuda_result result =
        stream ? CUDA_OK : pl_cuda.create_stream(&stream, CUDA_STREAM_NON_BLOCKING);
    if (result == CUDA_OK) {
        copier->stream = stream;
        result = pl_cuda.copy((uintptr_t)to, (uintptr_t)from, size, stream);
    }
    pl_cuda_leave();
    if (result == CUDA_OK) {
        copier->is_busy = true;
        copier->is_alarmed = false;
    }
    return pl_cuda_cause(result);
}

static void copy(struct copier *copier, void *to, const void *from, size_t size,
                 enum direction direction)
{
    struct cuda_device device = copier->device;
    if (!copier->cause && !copier->is_busy)
        copier->cause = find_device(to, from, direction, &device);
    else if (!copier->cause)
        copier->cause = pl_cuda_prepare(direction == COPY_TO_HOST ? from : to);
    if (copier->cause)
        return;
    if (device.context != copier->device.context || device.id != copier->device.id) {
        drop_stream(copier);
        copier->device = device;
    }
    copier->cause = enqueue(copier, to, from, size);
}

/* A stream counts as busy until its callback has returned, which may be after the worker has woken
 * and asked. So the callback's own word is taken first. */
static cuda_result ask_stream(struct copier *copier, bool waits)
{
    cuda_result result = CUDA_NOT_READY;
    if (copier->is_alarmed) {
        pl_process_lock(LOCK_CUDA_COPIERS);
        result = copier->alarms == 0 ? copier->rung : result;
        pl_process_unlock(LOCK_CUDA_COPIERS);
    }
    if (result != CUDA_NOT_READY)
        return result;
    return waits ? pl_cuda.await_stream(copier->stream) : pl_cuda.query_stream(copier->stream);
}

/* These calls fail only where the context is lost, and its work with it. */
static bool is_idle(struct copier *copier, bool waits, const char **cause)
{
    if (copier->is_busy) {
        const char *lost = pl_cuda_return_to(&copier->device);
        if (!lost) {
            cuda_result result = ask_stream(copier, waits);
            pl_cuda_leave();
            if (result == CUDA_NOT_READY)
                return false;
            lost = pl_cuda_cause(result);
        }
        copier->is_busy = false;
        copier->cause = copier->cause ? copier->cause : lost;
    }
    *cause = copier->cause;
    copier->cause = NULL;
    return true;
}

static void ring(cuda_stream stream, cuda_result result, void *argument)
{
    (void)stream;
    struct copier *copier = argument;
    pl_process_lock(LOCK_CUDA_COPIERS);
    copier->alarms--;
    copier->rung = result;
    if (copier->wake)
        copier->wake(copier->argument);
    else if (copier->alarms == 0)
        free(copier);
    pl_process_unlock(LOCK_CUDA_COPIERS);
}

static void count_alarm(struct copier *copier, bool adds)
{
    pl_process_lock(LOCK_CUDA_COPIERS);
    copier->alarms = adds ? copier->alarms + 1 : copier->alarms - 1;
    pl_process_unlock(LOCK_CUDA_COPIERS);
}

/* Not cuLaunchHostFunc, which stays silent if the device fails. */
static bool set_alarm(struct copier *copier)
{
    if (!copier->is_busy) {
        copier->wake(copier->argument);
        return true;
    }
    const char *lost = pl_cuda_return_to(&copier->device);
    copier->cause = copier->cause ? copier->cause : lost;
    if (lost)
        return false;
    count_alarm(copier, true);
    bool is_set = pl_cuda.add_callback(copier->stream, ring, copier, 0) == CUDA_OK;
    pl_cuda_leave();
    if (!is_set)
        count_alarm(copier, false);
    copier->is_alarmed |= is_set;
    return is_set;
}

static bool pin(void *host, size_t size, const void *near)
{
    struct cuda_allocation allocation;
    struct cuda_device device;
    if (pl_cuda_find(near, &allocation, &device) || pl_cuda_enter(device.context))
        return false;
    cuda_result result = pl_cuda.pin(host, size, CUDA_PIN_FOR_ALL_CONTEXTS);
    pl_cuda_leave();
    return result == CUDA_OK;
}

/* After a reset, the driver no longer knows the memory. */
static void unpin(void *host, size_t size)
{
    (void)size;
    struct cuda_allocation allocation;
    if (pl_cuda_describe(host, &allocation) || allocation.type != CUDA_TYPE_HOST ||
        pl_cuda_enter(allocation.owner))
        return;
    pl_cuda.unpin(host);
    pl_cuda_leave();
}

/* The thresholds are estimates: a copy takes some 10 us to start and end whatever its size, and a
 * dma-buf about a millisecond to register. */
const struct kind pl_cuda_kind = {.name = "CUDA",
                                  .eager_max = 8 * KIB,
                                  .export_min = 64 * KIB,
                                  .cards_min = 16 * MIB,
                                  .is_possible = pl_cuda_is_possible,
                                  .recognise = pl_cuda_recognise,
                                  .attach = pl_cuda_attach,
                                  .copy_now = copy_now,
                                  .open = open_copier,
                                  .close = close_copier,
                                  .copy = copy,
                                  .is_idle = is_idle,
                                  .alarm = set_alarm,
                                  .pin = pin,
                                  .unpin = unpin,
                                  .export = pl_cuda_export,
                                  .import = pl_cuda_import,
                                  .release = pl_cuda_release,
                                  .open_dma_buf = pl_cuda_open_dma_buf};
