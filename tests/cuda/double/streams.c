/* The double's streams. A copy runs after some queries, at a wait, or on the double's own thread if
 * a callback follows it. So copies end late, and those of different streams out of order. */
#include "base/hash.h"
#include "state.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

struct place {
    uint8_t *bytes;
    struct range *range; /* NULL for pageable memory */
};

struct work {
    struct list node;
    struct place to, from;
    size_t size;
    cuda_callback callback; /* NULL for a copy */
    void *argument;
    cuda_result result;
};

struct CUstream_st {
    struct list node, queue;
    cuda_context context; /* NULL once it is destroyed, and left only for its callbacks */
    size_t callbacks, waiters;
    uint64_t denials; /* how many more queries will find it busy */
};

static struct list streams = {&streams, &streams};
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static cuda_stream calling; /* the one whose callback is running */
static bool is_held;

static struct work *work_at(struct list *node)
{
    return CONTAINER_OF(node, struct work, node);
}

static cuda_stream stream_at(struct list *node)
{
    return CONTAINER_OF(node, struct CUstream_st, node);
}

static void end_copy(struct work *work)
{
    if (work->to.range)
        work->to.range->copies--;
    if (work->from.range)
        work->from.range->copies--;
    pl_list_remove(&work->node);
    free(work);
}

static void run_copies(cuda_stream stream)
{
    LIST_EACH (node, &stream->queue) {
        struct work *work = work_at(node);
        if (work->callback || calling == stream)
            return;
        memcpy(work->to.bytes, work->from.bytes, work->size);
        end_copy(work);
    }
}

static void abandon(cuda_stream stream, cuda_result error)
{
    LIST_EACH (node, &stream->queue) {
        work_at(node)->result = error;
        if (!work_at(node)->callback)
            end_copy(work_at(node));
    }
}

void drop_copies(cuda_result error)
{
    LIST_EACH (node, &streams)
        abandon(stream_at(node), error);
}

static void free_if_done(cuda_stream stream)
{
    if (stream->context || stream->callbacks > 0)
        return;
    pl_list_remove(&stream->node);
    free(stream);
}

static void destroy(cuda_stream stream)
{
    census.streams--;
    stream->context = NULL;
    free_if_done(stream);
}

void destroy_streams(cuda_context context)
{
    LIST_EACH (node, &streams) {
        if (stream_at(node)->context == context) {
            abandon(stream_at(node), ERROR_CONTEXT_IS_DESTROYED);
            destroy(stream_at(node));
        }
    }
}

/* The stream is still busy for one query afterwards, as if the callback were slow to return. */
static void call_back(cuda_stream stream)
{
    run_copies(stream);
    struct work *work = work_at(pl_list_pop(&stream->queue));
    calling = stream;
    pthread_mutex_unlock(&lock);
    work->callback(stream, work->result, work->argument);
    pthread_mutex_lock(&lock);
    free(work);
    calling = NULL;
    stream->callbacks--;
    stream->denials = 1;
    free_if_done(stream);
    pthread_cond_broadcast(&changed);
}

static void *serve(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        cuda_stream due = NULL;
        LIST_EACH (node, &streams)
            if (!due && stream_at(node)->callbacks > 0 &&
                (!is_held || stream_at(node)->waiters > 0))
                due = stream_at(node);
        if (due)
            call_back(due);
        else /* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c): it loops */
            pthread_cond_wait(&changed, &lock);
    }
    return unused;
}

void start_streams(void)
{
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    demand(pthread_create(&thread, NULL, serve, NULL) == 0, "it needs a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_detach(thread);
}

void double_hold(bool holds)
{
    pthread_mutex_lock(&lock);
    is_held = holds;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void check(cuda_stream stream)
{
    bool exists = false;
    LIST_EACH (node, &streams)
        exists |= stream_at(node) == stream;
    demand(exists && stream->context == current(), "the current context has no such stream");
}

static void add(cuda_stream stream, struct work given)
{
    static uint64_t count;
    struct work *work = malloc(sizeof *work);
    demand(work, "it needs memory");
    *work = given;
    pl_list_append(&stream->queue, &work->node);
    stream->denials = 1 + pl_hash(++count) % 4;
}

cuda_result cuStreamCreate(cuda_stream *stream, unsigned flags)
{
    BEGIN(CALL_create_stream, NEEDS_CONTEXT);
    demand(flags == CUDA_STREAM_NON_BLOCKING, "it would wait for the program's own work");
    cuda_stream made = calloc(1, sizeof *made);
    demand(made, "it needs memory");
    made->context = current();
    pl_list_init(&made->queue);
    pl_list_append(&streams, &made->node);
    census.streams++;
    *stream = made;
    return CUDA_OK;
}

cuda_result cuStreamDestroy_v2(cuda_stream stream)
{
    BEGIN(CALL_destroy_stream, NEEDS_CONTEXT);
    check(stream);
    LIST_EACH (node, &stream->queue)
        demand(work_at(node)->callback, "a copy would go on that nobody can wait for");
    destroy(stream);
    return CUDA_OK;
}

cuda_result cuStreamQuery(cuda_stream stream)
{
    BEGIN(CALL_query_stream, NEEDS_CONTEXT | SPOILS_CAPTURE | FAILS_IF_LOST);
    check(stream);
    if (stream->denials > 0) {
        stream->denials--;
        return CUDA_NOT_READY;
    }
    if (!is_held)
        run_copies(stream);
    return pl_list_empty(&stream->queue) && stream->callbacks == 0 ? CUDA_OK : CUDA_NOT_READY;
}

/* The default stream has only cuMemcpy's copies, which have ended. */
cuda_result cuStreamSynchronize(cuda_stream stream)
{
    BEGIN(stream ? CALL_await_stream : CALL_OTHER, NEEDS_CONTEXT | SPOILS_CAPTURE | FAILS_IF_LOST);
    if (!stream)
        return CUDA_OK;
    check(stream);
    if (stream->callbacks > 0) {
        stream->waiters++;
        pthread_cond_broadcast(&changed);
        while (stream->callbacks > 0)
            pthread_cond_wait(&changed, &lock);
        stream->waiters--;
    }
    run_copies(stream);
    stream->denials = 0;
    return CUDA_OK;
}

cuda_result cuStreamAddCallback(cuda_stream stream, cuda_callback callback, void *argument,
                                unsigned flags)
{
    BEGIN(CALL_add_callback, NEEDS_CONTEXT);
    check(stream);
    demand(callback && flags == 0, "it takes a function and no flags");
    add(stream, (struct work){.callback = callback, .argument = argument});
    stream->callbacks++;
    pthread_cond_broadcast(&changed);
    return CUDA_OK;
}

/* False for bytes that lie partly in a range. */
static bool locate(struct place *place, cuda_pointer start, size_t size)
{
    struct range *range = range_at(start, size);
    *place = (struct place){(uint8_t *)(uintptr_t)start, range};
    if (!range)
        return true;
    demand(range->sort != IMPORTED || range->context == current(), "another context opened it");
    if (start < range->start || size > range->size - (start - range->start))
        return false;
    place->bytes = range->bytes + (start - range->start);
    return true;
}

static bool is_near(const struct range *range)
{
    return range && range->sort != PINNED && range->context->ordinal == current()->ordinal;
}

cuda_result cuMemcpyAsync(cuda_pointer to, cuda_pointer from, size_t size, cuda_stream stream)
{
    BEGIN(CALL_copy, NEEDS_CONTEXT);
    check(stream);
    struct work work = {.size = size};
    if (!locate(&work.to, to, size) || !locate(&work.from, from, size))
        return ERROR_INVALID_VALUE;
    demand(is_near(work.to.range) || is_near(work.from.range), "neither end is on this device");
    if (work.to.range)
        work.to.range->copies++;
    if (work.from.range)
        work.from.range->copies++;
    add(stream, work);
    return CUDA_OK;
}

cuda_result cuMemcpy(cuda_pointer to, cuda_pointer from, size_t size)
{
    BEGIN(CALL_OTHER, NEEDS_CONTEXT);
    struct work work;
    if (!locate(&work.to, to, size) || !locate(&work.from, from, size))
        return ERROR_INVALID_VALUE;
    memmove(work.to.bytes, work.from.bytes, size);
    return CUDA_OK;
}
