/* Finds the driver that the program has loaded, asks it about addresses, and enters its contexts.
 * Plait neither loads nor initialises it: a program with a device's memory has done both. */
#include "memory/cuda.h"

#include "base/fork.h"
#include "base/thread.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define SYMBOL(member, name, suffix, parameters)         \
    {#name #suffix, offsetof(struct cuda_calls, member), \
     "the driver lacks " #name "; Plait needs one for CUDA 12.0 or later"},

static const struct {
    const char *name;
    size_t offset;
    const char *if_absent;
} symbols[] = {CUDA_CALLS(SYMBOL)};

struct cuda_calls pl_cuda;

/* LOCK_CUDA_DEVICES guards `devices`, and the writing of `pl_cuda` and `defect`, which `is_bound`
 * then releases. */
static struct cuda_device devices[CUDA_DEVICES_MAX];
static const char *defect;
static atomic_bool is_bound;

static _Thread_local unsigned callers_capture_mode;

/* How many libraries the program has ever loaded: now, and when the driver was last missed. */
struct search {
    unsigned long long loads, loads_before;
};

/* Stops with 1 at the driver, or with -1 if nothing has been loaded since. */
static int seek_driver(struct dl_phdr_info *info, size_t size, void *user_data)
{
    (void)size;
    struct search *search = user_data;
    search->loads = info->dlpi_adds;
    return search->loads == search->loads_before ? -1
                                                 : strstr(info->dlpi_name, "libcuda.so") != NULL;
}

static void bind_calls(void *library)
{
    struct cuda_calls calls;
    const char *absent = NULL;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        void *symbol = dlsym(library, symbols[i].name);
        memcpy((char *)&calls + symbols[i].offset, &symbol, sizeof symbol);
        absent = symbol || absent ? absent : symbols[i].if_absent;
    }
    pl_process_lock(LOCK_CUDA_DEVICES);
    if (!atomic_load_explicit(&is_bound, memory_order_relaxed)) {
        pl_cuda = calls;
        defect = absent;
        atomic_store_explicit(&is_bound, true, memory_order_release);
    }
    pl_process_unlock(LOCK_CUDA_DEVICES);
}

/* dlopen waits for any other thread's, and searches the disk for a library that is not loaded. So
 * it is asked only once the driver is there. Its reference is kept, so that the driver stays. */
static bool has_driver(void)
{
    static atomic_ullong loads_without;
    if (atomic_load_explicit(&is_bound, memory_order_acquire))
        return true;
    struct search search = {.loads_before = PEEK(loads_without)};
    int found = dl_iterate_phdr(seek_driver, &search);
    if (found < 0)
        return false;
    void *library = found ? dlopen(CUDA_LIBRARY, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library)
        bind_calls(library);
    else
        POKE(loads_without, search.loads);
    if (found)
        dlerror(); /* Its message is not for the program. */
    return library;
}

/* Where the kernel has a driver, the program may load the library at any time. The last is WSL's.
 */
bool pl_cuda_is_possible(void)
{
    return has_driver() || access("/dev/nvidiactl", F_OK) == 0 ||
           access("/proc/driver/nvidia", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

const char *pl_cuda_attach(void)
{
    return has_driver() ? defect : "the program has not loaded " CUDA_LIBRARY;
}

const char *pl_cuda_cause(cuda_result result)
{
    const char *name = NULL;
    if (result == CUDA_OK)
        return NULL;
    return pl_cuda.error_name(result, &name) == CUDA_OK ? name : "an error that has no name";
}

/* It needs no context. A boolean is at most as wide as the zeroed word that takes it. */
static cuda_result ask(const void *address, struct cuda_allocation *allocation, bool in_full)
{
    unsigned attributes[] = {
        CUDA_ATTRIBUTE_TYPE,        CUDA_ATTRIBUTE_MANAGED, CUDA_ATTRIBUTE_EXPORTABLE,
        CUDA_ATTRIBUTE_SYNCHRONOUS, CUDA_ATTRIBUTE_ORDINAL, CUDA_ATTRIBUTE_CONTEXT,
        CUDA_ATTRIBUTE_START,       CUDA_ATTRIBUTE_SIZE,    CUDA_ATTRIBUTE_ID};
    void *answers[] = {
        &allocation->type,           &allocation->is_managed, &allocation->is_exportable,
        &allocation->is_synchronous, &allocation->ordinal,    &allocation->owner,
        &allocation->start,          &allocation->size,       &allocation->id};
    *allocation = (struct cuda_allocation){0};
    return pl_cuda.get_attributes(in_full ? COUNT_OF(attributes) : 2, attributes, answers,
                                  (uintptr_t)address);
}

/* The processor may touch managed memory only on some devices, and then pulls its pages over. */
static bool is_on_device(const struct cuda_allocation *allocation)
{
    return allocation->type == CUDA_TYPE_DEVICE || allocation->is_managed;
}

/* A driver that is too old is asked as well, so that its memory gives an error and not a crash. */
bool pl_cuda_recognise(const void *address)
{
    struct cuda_allocation allocation;
    return has_driver() && pl_cuda.get_attributes && ask(address, &allocation, false) == CUDA_OK &&
           is_on_device(&allocation);
}

const char *pl_cuda_describe(const void *address, struct cuda_allocation *allocation)
{
    const char *cause = pl_cuda_attach();
    return cause ? cause : pl_cuda_cause(ask(address, allocation, true));
}

/* Without the relaxed mode, a wait here would spoil a graph that any thread is capturing.
 * Setting the mode fails only in a driver that has shut down, as the next call then does. */
const char *pl_cuda_enter(cuda_context context)
{
    cuda_result result = pl_cuda.push_context(context);
    callers_capture_mode = CUDA_CAPTURE_RELAXED;
    if (result == CUDA_OK)
        pl_cuda.exchange_capture_mode(&callers_capture_mode);
    return pl_cuda_cause(result);
}

void pl_cuda_leave(void)
{
    cuda_context left;
    pl_cuda.exchange_capture_mode(&callers_capture_mode);
    pl_cuda.pop_context(&left);
}

static const char *check(const struct cuda_device *device)
{
    unsigned long long id = 0;
    const char *cause = pl_cuda_cause(pl_cuda.context_id(device->context, &id));
    return cause || id == device->id ? cause : "the program has reset the device";
}

const char *pl_cuda_return_to(const struct cuda_device *device)
{
    const char *cause = check(device);
    return cause ? cause : pl_cuda_enter(device->context);
}

/* The context is never released: Plait cannot know that the program is done with the device. */
static const char *open_device(int ordinal, struct cuda_device *device)
{
    struct cuda_device opened = {0};
    int number = 0;
    cuda_result result = pl_cuda.get_device(&number, ordinal);
    if (result == CUDA_OK)
        result = pl_cuda.retain_primary(&opened.context, number);
    if (result == CUDA_OK)
        result = pl_cuda.context_id(opened.context, &opened.id);
    const char *cause = result == CUDA_OK ? pl_cuda_enter(opened.context) : pl_cuda_cause(result);
    if (cause)
        return cause;
    result = pl_cuda.create_stream(&opened.stream, CUDA_STREAM_NON_BLOCKING);
    pl_cuda_leave();
    if (result == CUDA_OK)
        *device = opened;
    return pl_cuda_cause(result);
}

/* A cuMemcpy or cuMemset can return before its bytes are there, and neither Plait's streams nor a
 * card would wait for them. This waits for those under way, and makes later ones wait themselves.
 */
static void make_synchronous(const struct cuda_allocation *allocation)
{
    unsigned yes = 1;
    if (allocation->is_synchronous || !allocation->owner || pl_cuda_enter(allocation->owner))
        return;
    pl_cuda.set_attribute(&yes, CUDA_ATTRIBUTE_SYNCHRONOUS, allocation->start);
    pl_cuda_leave();
}

const char *pl_cuda_prepare(const void *address)
{
    struct cuda_allocation allocation;
    const char *cause = pl_cuda_describe(address, &allocation);
    if (!cause && is_on_device(&allocation))
        make_synchronous(&allocation);
    return cause;
}

const char *pl_cuda_find(const void *address, struct cuda_allocation *allocation,
                         struct cuda_device *device)
{
    const char *cause = pl_cuda_describe(address, allocation);
    if (cause || !is_on_device(allocation))
        return cause ? cause : "the address is not in device or managed memory";
    if ((unsigned)allocation->ordinal >= CUDA_DEVICES_MAX)
        return "Plait uses only the first 64 devices";
    make_synchronous(allocation);
    struct cuda_device *known = &devices[allocation->ordinal];
    pl_process_lock(LOCK_CUDA_DEVICES);
    if (!known->context || check(known))
        cause = open_device(allocation->ordinal, known);
    *device = *known;
    pl_process_unlock(LOCK_CUDA_DEVICES);
    return cause;
}
