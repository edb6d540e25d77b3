/* The CUDA kind against the double: recognising memory, copies, contexts, and the driver's errors.
 */
#include "rig.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 5000, THREADS = 4 };

static const struct kind *const kind = &pl_cuda_kind;

struct waiter {
    struct copier *copier;
    sem_t woken;
};

static void wake(void *argument)
{
    sem_post(&((struct waiter *)argument)->woken);
}

static void open_waiter(struct waiter *waiter)
{
    sem_init(&waiter->woken, 0, 0);
    waiter->copier = kind->open(wake, waiter);
    assert_non_null(waiter->copier);
}

static void await_wake(struct waiter *waiter)
{
    assert_int_equal(sem_timedwait(&waiter->woken, &(struct timespec){time(NULL) + 60, 0}), 0);
}

enum way { BY_POLLING, BY_WAITING, BY_ALARM, WAYS };

/* Gives the cause. After an alarm, the first question has to find the copier idle. */
static const char *finish(struct waiter *waiter, enum way way)
{
    const char *cause = "unset";
    bool is_alarmed = way == BY_ALARM && kind->alarm(waiter->copier);
    if (is_alarmed)
        await_wake(waiter);
    time_t deadline = time(NULL) + 60;
    while (!kind->is_idle(waiter->copier, way == BY_WAITING, &cause)) {
        assert_true(way != BY_WAITING && !is_alarmed && time(NULL) < deadline);
        sched_yield();
    }
    return cause;
}

/* Out of one allocation and into another, by each kind of copy. */
static void pass_through(struct waiter *waiter, cuda_context context, enum variety variety,
                         uint64_t seed)
{
    uint8_t host[SIZE] = {0};
    uint8_t *from = allocate_in(context, variety, SIZE, seed);
    uint8_t *to = allocate_in(context, variety, SIZE, 0);
    assert_true(kind->recognise(from) && kind->recognise(to + SIZE - 1));
    assert_null(kind->copy_now(host, from, 100, COPY_TO_HOST));
    assert_null(kind->copy_now(to, host, 100, COPY_FROM_HOST));
    kind->copy(waiter->copier, host + 100, from + 100, 900, COPY_TO_HOST);
    kind->copy(waiter->copier, host + 1000, from + 1000, SIZE - 1000, COPY_TO_HOST);
    assert_null(finish(waiter, (enum way)(seed % WAYS)));
    kind->copy(waiter->copier, to + 100, host + 100, SIZE - 100, COPY_FROM_HOST);
    assert_null(finish(waiter, (enum way)(seed % WAYS)));
    assert_true(has_bytes(to, SIZE, seed, 0));
    free_memory(from);
    free_memory(to);
}

TEST(memory_of_every_variety_context_and_device_is_copied)
{
    struct waiter waiter;
    open_waiter(&waiter);
    uint64_t seed = 0;
    for (int ordinal = 0; ordinal < 2; ordinal++) {
        cuda_context own = double_create_context(ordinal);
        for (int turn = 0; turn < 3 * WAYS; turn++) {
            pass_through(&waiter, primary(ordinal), (enum variety)(turn / WAYS), ++seed);
            pass_through(&waiter, own, (enum variety)(turn / WAYS), ++seed);
        }
        double_destroy_context(own);
    }
    kind->close(waiter.copier);
    assert_int_equal(double_census().streams, 2);
}

TEST(host_memory_is_not_a_devices_even_if_it_is_pinned)
{
    static uint8_t host[SIZE];
    uint8_t *memory = allocate_on(1, SIZE, 1);
    assert_false(kind->recognise(host) || kind->recognise(host) || kind->recognise(NULL));
    assert_true(kind->pin(host, SIZE, memory));
    assert_false(kind->pin(host, SIZE, memory));
    assert_int_equal(double_census().pins, 1);
    assert_false(kind->recognise(host));
    assert_contains(kind->copy_now(host, host + 8, 8, COPY_TO_HOST), "not in device or managed");
    kind->unpin(host, SIZE);
    free_memory(memory);
    assert_false(kind->recognise(memory));
}

TEST(a_failed_copy_is_told_only_once_those_before_it_have_ended)
{
    uint8_t host[SIZE + 1] = {0};
    uint8_t *memory = allocate_on(0, SIZE, 1);
    const char *cause = NULL;
    struct waiter waiter;
    open_waiter(&waiter);
    double_hold(true);
    kind->copy(waiter.copier, host, memory, 8, COPY_TO_HOST);
    kind->copy(waiter.copier, host + 8, memory + 8, SIZE - 7, COPY_TO_HOST);
    for (int i = 0; i < 10; i++)
        assert_false(kind->is_idle(waiter.copier, false, &cause));
    assert_string_equal(finish(&waiter, BY_WAITING), "CUDA_ERROR_INVALID_VALUE");
    assert_true(has_bytes(host, 8, 1, 0));
    assert_null(finish(&waiter, BY_POLLING));
    kind->close(waiter.copier);
}

TEST(an_alarm_does_not_vouch_for_a_later_copy)
{
    uint8_t host[16] = {0};
    uint8_t *memory = allocate_on(0, SIZE, 1);
    const char *cause = NULL;
    struct waiter waiter;
    open_waiter(&waiter);
    kind->copy(waiter.copier, host, memory, 8, COPY_TO_HOST);
    assert_true(kind->alarm(waiter.copier));
    await_wake(&waiter);
    double_hold(true);
    kind->copy(waiter.copier, host + 8, memory + 8, 8, COPY_TO_HOST);
    assert_false(kind->is_idle(waiter.copier, false, &cause));
    assert_true(kind->alarm(waiter.copier));
    assert_false(kind->is_idle(waiter.copier, false, &cause));
    assert_null(finish(&waiter, BY_WAITING));
    assert_true(has_bytes(host, 16, 1, 0));
    kind->close(waiter.copier);
}

TEST(an_alarm_that_rings_after_the_close_wakes_nobody)
{
    uint8_t host[8];
    uint8_t *memory = allocate_on(0, SIZE, 1);
    struct waiter closed;
    struct waiter other;
    open_waiter(&closed);
    double_hold(true);
    kind->copy(closed.copier, host, memory, 8, COPY_TO_HOST);
    assert_true(kind->alarm(closed.copier));
    double_fail(CALL_query_stream, 0, ERROR_ILLEGAL_ADDRESS);
    assert_string_equal(finish(&closed, BY_POLLING), "CUDA_ERROR_ILLEGAL_ADDRESS");
    kind->close(closed.copier);
    double_hold(false);
    open_waiter(&other); /* The double rings for older streams first. */
    pass_through(&other, primary(0), PLAIN, BY_ALARM);
    kind->close(other.copier);
    assert_int_not_equal(sem_trywait(&closed.woken), 0);
}

TEST(the_callers_context_and_graph_are_left_alone)
{
    uint8_t host[SIZE];
    uint8_t *memory = allocate_on(0, SIZE, 1);
    unsigned long long before = 0;
    unsigned long long after = 1;
    unsigned attribute = CUDA_ATTRIBUTE_SYNCHRONOUS;
    bool is_synchronous = false;
    struct waiter waiter;
    open_waiter(&waiter);
    cuCtxSetCurrent(primary(1));
    cuCtxGetId(NULL, &before);
    double_capture(true);
    assert_null(kind->copy_now(host, memory, SIZE, COPY_TO_HOST));
    kind->copy(waiter.copier, memory, host, SIZE, COPY_FROM_HOST);
    assert_null(finish(&waiter, BY_POLLING));
    kind->close(waiter.copier);
    cuCtxGetId(NULL, &after);
    assert_int_equal(after, before);
    cuCtxSetCurrent(NULL);
    cuPointerGetAttributes(1, &attribute, (void *[]){&is_synchronous}, (uintptr_t)memory);
    assert_true(is_synchronous);
}

TEST(nothing_from_before_a_reset_is_used_after_it)
{
    static uint8_t host[SIZE];
    struct offer offer = owner_allocate(SIZE, 1);
    struct waiter waiter;
    open_waiter(&waiter);
    for (uint64_t round = 1; round <= 2; round++) {
        pass_through(&waiter, primary(0), PLAIN, round);
        uint8_t *memory = allocate_on(0, SIZE, 0);
        void *imported = kind->import(offer.handle, 8, memory);
        assert_null(kind->copy_now(memory, imported, 8, COPY_WITHIN));
        assert_true(has_bytes(memory, 8, 1, OFFER_OFFSET));
        kind->release(imported);
        assert_true(kind->pin(host, SIZE, memory));
        kind->copy(waiter.copier, host, memory, SIZE, COPY_TO_HOST);
        double_destroy_context(primary(0));
        if (round == 1)
            primary(0);
        assert_contains(finish(&waiter, BY_ALARM), round == 1 ? "reset" : "CONTEXT_IS_DESTROYED");
        kind->unpin(host, SIZE);
    }
    kind->close(waiter.copier);
    owner_free(&offer);
}

TEST(a_dma_buf_has_the_bytes_at_its_offset)
{
    for (enum variety variety = PLAIN; variety <= POOLED; variety++) {
        uint8_t *memory = allocate_in(primary(1), variety, 3 * SIZE, 7);
        uint8_t host[SIZE];
        uint64_t offset = 0;
        int fd = kind->open_dma_buf(memory + SIZE, SIZE, &offset);
        free_memory(memory);
        assert_true((fd < 0) == (variety == MANAGED));
        if (fd < 0)
            continue;
        assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
        assert_int_equal(pread(fd, host, SIZE, (off_t)offset), SIZE);
        assert_true(has_bytes(host, SIZE, 7, SIZE));
        close(fd);
    }
}

static void *pass_many(void *number)
{
    struct waiter waiter;
    for (uint64_t turn = 0; turn < 60; turn++) {
        open_waiter(&waiter);
        pass_through(&waiter, primary((int)(turn % 2)), PLAIN, (uintptr_t)number * 100 + turn);
        kind->close(waiter.copier);
    }
    assert_int_equal(double_census().depth, 0);
    return NULL;
}

TEST(several_threads_copy_at_once)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, pass_many, (void *)(i + 1)), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(double_census().streams, 2);
}

/* A copy either has its bytes or names the error. Returns whether it has failed. */
static bool has_failed(const char *cause, const void *memory, uint64_t seed, size_t offset)
{
    if (cause)
        assert_string_equal(cause, "CUDA_ERROR_OUT_OF_MEMORY");
    return cause || (assert_true(has_bytes(memory, 8, seed, offset)), false);
}

/* Uses every function of the kind on a fresh device, with this call failing. Returns how many of
 * them failed or refused, and sets `made` to how many such calls they made. */
static unsigned use_everything(const struct offer *offer, enum call call, size_t spared,
                               size_t *made)
{
    static uint8_t host[SIZE];
    uint8_t handle[HANDLE_SIZE];
    uint8_t *memory = allocate_on(0, SIZE, 1);
    const char *causes[WAYS + 2] = {0};
    uint64_t offset;
    struct waiter waiter;
    memset(host, 0, SIZE);
    open_waiter(&waiter);

    *made = double_calls(call);
    double_fail(call, spared, ERROR_OUT_OF_MEMORY);
    causes[WAYS] = kind->copy_now(host + 8 * WAYS, memory + 8 * WAYS, 8, COPY_TO_HOST);
    bool is_pinned = kind->pin(host, SIZE, memory);
    for (size_t way = 0; way < WAYS; way++) {
        kind->copy(waiter.copier, host + 8 * way, memory + 8 * way, 4, COPY_TO_HOST);
        kind->copy(waiter.copier, host + 8 * way + 4, memory + 8 * way + 4, 4, COPY_TO_HOST);
        causes[way] = finish(&waiter, (enum way)way);
    }
    bool is_exported = kind->export(memory, SIZE, handle);
    int fd = kind->open_dma_buf(memory, SIZE, &offset);
    void *imported = kind->import(offer->handle, 8, memory);
    if (imported) {
        causes[WAYS + 1] = kind->copy_now(memory, imported, 8, COPY_WITHIN);
        kind->release(imported);
    }
    if (is_pinned)
        kind->unpin(host, SIZE);
    kind->close(waiter.copier);
    double_fail(call, 0, CUDA_OK);
    *made = double_calls(call) - *made;

    unsigned failures = (unsigned)(!is_pinned + !is_exported + (fd < 0 || close(fd)) + !imported);
    for (size_t i = 0; i <= WAYS; i++)
        failures += has_failed(causes[i], host + 8 * i, 1, 8 * i);
    failures += imported && has_failed(causes[WAYS + 1], memory, 2, OFFER_OFFSET);
    free_memory(memory); /* It aborts if a copy is left. */
    assert_int_equal(double_census().depth, 0);
    double_destroy_context(primary(0));
    return failures;
}

/* The capture mode is lost if the call that exchanges it fails. */
TEST(each_call_fails_in_turn)
{
    struct offer offer = owner_allocate(SIZE, 2);
    for (enum call call = CALL_get_attributes; call < CALL_OTHER; call++) {
        size_t made;
        size_t spared = 0;
        do {
            unsigned failures = use_everything(&offer, call, spared, &made);
            assert_in_range(failures, 0, made > spared);
            if (call == CALL_exchange_capture_mode)
                cuThreadExchangeStreamCaptureMode(&(unsigned){0});
        } while (made > spared++);
        assert_true(spared > 1);
    }
    owner_free(&offer);
}

TEST(an_error_without_a_name_is_still_one)
{
    uint8_t host[8];
    uint8_t *memory = allocate_on(0, SIZE, 1);
    double_fail(CALL_copy, 0, 12345);
    assert_contains(kind->copy_now(host, memory, 8, COPY_TO_HOST), "no name");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(memory_of_every_variety_context_and_device_is_copied),
        RIGGED(host_memory_is_not_a_devices_even_if_it_is_pinned),
        RIGGED(a_failed_copy_is_told_only_once_those_before_it_have_ended),
        RIGGED(an_alarm_does_not_vouch_for_a_later_copy),
        RIGGED(an_alarm_that_rings_after_the_close_wakes_nobody),
        RIGGED(the_callers_context_and_graph_are_left_alone),
        RIGGED(nothing_from_before_a_reset_is_used_after_it),
        RIGGED(a_dma_buf_has_the_bytes_at_its_offset),
        RIGGED(several_threads_copy_at_once),
        RIGGED(each_call_fails_in_turn),
        RIGGED(an_error_without_a_name_is_still_one),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
