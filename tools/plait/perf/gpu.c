/* Loads CUDA's driver, and calls it. */
#include "perf/gpu.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define MEMBER(member, name, suffix, parameters) unsigned(*member) parameters;
#define SYMBOL(member, name, suffix, parameters) {#name #suffix, &driver.member},

static struct {
    GPU_CALLS(MEMBER)
} driver;

static const struct {
    const char *name;
    void *member;
} symbols[] = {GPU_CALLS(SYMBOL)};

static struct CUctx_st *context;

static const char *explain(const char *action, const char *cause)
{
    static char text[512];
    snprintf(text, sizeof text, "cannot %s: %s", action, cause ? cause : "an unknown error");
    return text;
}

static const char *check(const char *action, unsigned result)
{
    const char *cause = NULL;
    if (result == 0)
        return NULL;
    driver.error_text(result, &cause);
    return explain(action, cause);
}

static const char *load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    for (size_t i = 0; library && i < sizeof symbols / sizeof *symbols; i++) {
        void *symbol = dlsym(library, symbols[i].name);
        memcpy(symbols[i].member, &symbol, sizeof symbol);
        library = symbol ? library : NULL;
    }
    if (!library)
        return explain("load CUDA's driver", dlerror());
    int device = 0;
    unsigned result = driver.initialise(0);
    result = result ? result : driver.get_device(&device, 0);
    return check("start CUDA", result ? result : driver.retain_primary(&context, device));
}

const char *gpu_open(void)
{
    const char *failure = context ? NULL : load();
    return failure ? failure : check("start CUDA", driver.set_context(context));
}

const char *gpu_allocate(void **memory, size_t size, bool managed)
{
    unsigned long long address = 0;
    unsigned result = managed ? driver.allocate_managed(&address, size, GPU_ATTACH_GLOBAL)
                              : driver.allocate(&address, size);
    *memory = result == 0 ? (void *)(uintptr_t)address : NULL;
    return check("allocate the GPU's memory", result);
}

void gpu_free(void *memory)
{
    if (memory)
        driver.free((uintptr_t)memory);
}

/* cuMemcpy may return while its bytes are still on their way to the device. */
const char *gpu_copy(void *to, const void *from, size_t size)
{
    if (size == 0)
        return NULL;
    unsigned result = driver.copy((uintptr_t)to, (uintptr_t)from, size);
    return check("copy the GPU's memory", result ? result : driver.await_stream(NULL));
}
