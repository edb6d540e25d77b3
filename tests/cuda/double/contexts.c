/* The double's devices and contexts, and what every call checks first. */
#include "state.h"

#include <stdio.h>
#include <stdlib.h>

enum { DEVICES = 2, CONTEXTS_MAX = 16, DEPTH_MAX = 8 };

/* A device's handle is not its ordinal, so that one cannot pass for the other. */
enum { FIRST_DEVICE = 100 };

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
struct census census;

static bool is_initialised, is_forked, is_capturing;
static struct CUctx_st contexts[CONTEXTS_MAX]; /* the primary ones come first */
static size_t context_count = DEVICES;
static unsigned long long last_id;

static struct {
    size_t count, failing;
    cuda_result error;
} calls[CALL_OTHER + 1];

static _Thread_local const char *called;
static _Thread_local cuda_context stack[DEPTH_MAX];
static _Thread_local size_t depth;
static _Thread_local unsigned capture_mode;

void misused(const char *rule)
{
    fprintf(stderr, "The CUDA double was misused, in %s: %s.\n", called ? called : "its thread",
            rule);
    abort();
}

cuda_context current(void)
{
    demand(depth > 0 && stack[depth - 1]->id, "it needs a current context");
    return stack[depth - 1];
}

cuda_result begin(const char *name, enum call call, unsigned needs)
{
    pthread_mutex_lock(&lock);
    called = name;
    if (!is_initialised || is_forked)
        return ERROR_NOT_INITIALIZED;
    if (needs & NEEDS_CONTEXT)
        current();
    demand(!(needs & SPOILS_CAPTURE) || !is_capturing || capture_mode == CUDA_CAPTURE_RELAXED,
           "a graph is being captured");
    if (++calls[call].count != calls[call].failing || calls[call].error == CUDA_OK)
        return CUDA_OK;
    if (needs & FAILS_IF_LOST)
        drop_copies(calls[call].error);
    return calls[call].error;
}

void unlock(const cuda_result *ignored)
{
    (void)ignored;
    pthread_mutex_unlock(&lock);
}

/* A child can use nothing of a driver that its parent has started. */
static void disown(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    is_forked = true;
}

cuda_result cuInit(unsigned flags)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (flags != 0 || is_forked)
        return flags != 0 ? ERROR_INVALID_VALUE : ERROR_NOT_INITIALIZED;
    if (visible && *visible == '\0')
        return ERROR_NO_DEVICE;
    pthread_mutex_lock(&lock);
    if (!is_initialised) {
        start_memory();
        start_streams();
        pthread_atfork(NULL, NULL, disown);
    }
    is_initialised = true;
    pthread_mutex_unlock(&lock);
    return CUDA_OK;
}

#define NAME(name, number) [number] = ("CUDA_ERROR_" #name),

cuda_result cuGetErrorName(cuda_result error, const char **name)
{
    static const char *const names[] = {DOUBLE_ERRORS(NAME)};
    *name = error < COUNT_OF(names) ? names[error] : NULL;
    return *name ? CUDA_OK : ERROR_INVALID_VALUE;
}

cuda_result cuGetErrorString(cuda_result error, const char **text)
{
    return cuGetErrorName(error, text);
}

cuda_result cuDeviceGet(int *device, int ordinal)
{
    BEGIN(CALL_get_device, 0);
    *device = FIRST_DEVICE + ordinal;
    return ordinal >= 0 && ordinal < DEVICES ? CUDA_OK : ERROR_INVALID_DEVICE;
}

cuda_result cuDevicePrimaryCtxRetain(cuda_context *context, int device)
{
    BEGIN(CALL_retain_primary, 0);
    int ordinal = device - FIRST_DEVICE;
    demand(ordinal >= 0 && ordinal < DEVICES, "a device comes from cuDeviceGet");
    *context = &contexts[ordinal];
    if (!contexts[ordinal].id)
        contexts[ordinal] = (struct CUctx_st){ordinal, ++last_id};
    return CUDA_OK;
}

/* Only a primary context's handle outlives it. */
cuda_result cuCtxGetId(cuda_context context, unsigned long long *id)
{
    BEGIN(CALL_context_id, FAILS_IF_LOST);
    context = context ? context : current();
    demand(context->id || context < contexts + DEVICES, "the context has been destroyed");
    *id = context->id;
    return context->id ? CUDA_OK : ERROR_CONTEXT_IS_DESTROYED;
}

static void push(cuda_context context)
{
    demand(context && context->id, "the context does not exist");
    demand(depth < DEPTH_MAX, "pushed contexts are popped again");
    stack[depth++] = context;
}

cuda_result cuCtxPushCurrent_v2(cuda_context context)
{
    BEGIN(CALL_push_context, FAILS_IF_LOST);
    push(context);
    return CUDA_OK;
}

cuda_result cuCtxPopCurrent_v2(cuda_context *context)
{
    demand(depth > 0, "no context has been pushed");
    *context = stack[--depth]; /* even if it fails, since nobody could recover from that */
    BEGIN(CALL_pop_context, 0);
    return CUDA_OK;
}

cuda_result cuCtxSetCurrent(cuda_context context)
{
    BEGIN(CALL_OTHER, 0);
    depth -= depth > 0;
    if (context)
        push(context);
    return CUDA_OK;
}

cuda_result cuThreadExchangeStreamCaptureMode(unsigned *mode)
{
    BEGIN(CALL_exchange_capture_mode, 0);
    unsigned previous = capture_mode;
    demand(*mode <= CUDA_CAPTURE_RELAXED, "there is no such mode");
    capture_mode = *mode;
    *mode = previous;
    return CUDA_OK;
}

void double_fail(enum call call, size_t spared, cuda_result error)
{
    pthread_mutex_lock(&lock);
    calls[call].failing = calls[call].count + spared + 1;
    calls[call].error = error;
    pthread_mutex_unlock(&lock);
}

size_t double_calls(enum call call)
{
    pthread_mutex_lock(&lock);
    size_t count = calls[call].count;
    pthread_mutex_unlock(&lock);
    return count;
}

struct census double_census(void)
{
    pthread_mutex_lock(&lock);
    struct census taken = {census.streams, census.pins, census.imports, depth, capture_mode};
    pthread_mutex_unlock(&lock);
    return taken;
}

void double_capture(bool captures)
{
    pthread_mutex_lock(&lock);
    is_capturing = captures;
    pthread_mutex_unlock(&lock);
}

cuda_context double_create_context(int ordinal)
{
    pthread_mutex_lock(&lock);
    demand(context_count < CONTEXTS_MAX, "there are too many contexts");
    cuda_context context = &contexts[context_count++];
    *context = (struct CUctx_st){ordinal, ++last_id};
    pthread_mutex_unlock(&lock);
    return context;
}

void double_destroy_context(cuda_context context)
{
    pthread_mutex_lock(&lock);
    destroy_streams(context);
    destroy_ranges(context);
    context->id = 0;
    pthread_mutex_unlock(&lock);
}
