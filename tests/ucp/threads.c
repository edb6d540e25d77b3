/* MULTI workers, used by many threads at once. A check that fails on one of those ends the process.
 * What callbacks share is plain memory, so that ThreadSanitizer sees it if they overlap. */
#include "pair.h"

#include <sched.h>
#include <unistd.h>

enum { THREADS = 8, ROUNDS = 24, RELAY_ROUNDS = 100, SLOT = 300000, AM_ID = 3 };
enum { UNSENT = 1 << 8, UNRECEIVED = 1 << 9 }; /* bits of tags */

static const size_t sizes[] = {8, 1000, 12000, SLOT};

static void start_threads(pthread_t *threads, void *(*body)(void *))
{
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, body, (void *)i), 0);
}

static void join_threads(const pthread_t *threads)
{
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
}

static void run_threads(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    start_threads(threads, body);
    join_threads(threads);
}

/* Everything at once. */

static unsigned far_callbacks;
static _Atomic(void *) descriptors[THREADS];
static uint64_t window_address;
static void *packed_key;

/* The program has seen the request end by now, and may be freeing it. */
static void received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                     void *user_data)
{
    struct note *note = user_data;
    unsigned before = far_callbacks;
    sched_yield();
    far_callbacks = before + 1;
    *note = (struct note){note->calls + 1, status, *info, request};
}

static void *receive(void *in, size_t size, ucp_tag_t tag, struct note *note)
{
    ucp_request_param_t param = noting(note, RECEIVES_TAG, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
    param.cb.recv = received;
    return ucp_tag_recv_nbx(far.worker, in, size, tag, EVERY_BIT, &param);
}

static ucs_status_t keep(void *argument, const void *header, size_t header_size, void *data,
                         size_t size, const ucp_am_recv_param_t *param)
{
    (void)argument;
    (void)size;
    assert_true(header_size == 1 && param->reply_ep);
    far_callbacks++;
    descriptors[*(const uint8_t *)header] = data;
    return UCS_INPROGRESS;
}

struct round {
    uint8_t thread;
    unsigned number;
    ucp_ep_h ep;
    size_t size;
    uint64_t seed;
    unsigned char *out, *in;
};

static void check_arrival(const struct round *round)
{
    payload_check(round->in, round->size, round->seed);
    memset(round->in, 0, round->size);
}

static void pass_tagged(const struct round *round)
{
    struct note sent;
    struct note got;
    ucp_request_param_t param = noting(&sent, SENDS, UCP_OP_ATTR_FLAG_NO_IMM_CMPL);
    void *send = ucp_tag_send_nbx(round->ep, round->out, round->size, round->thread, &param);
    if (round->number % 3 == 0)
        await_tag(round->thread);
    assert_done(receive(round->in, round->size, round->thread, &got));
    assert_done(send);
    assert_true(sent.calls == 1 && got.calls == 1 && got.info.length == round->size);
    check_arrival(round);
}

static void pass_active(const struct round *round)
{
    _Alignas(16) char own[256];
    ucp_request_param_t param = flagged(UCP_AM_SEND_FLAG_REPLY);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_REQUEST;
    param.request = own + sizeof own;
    ucp_am_send_nbx(round->ep, AM_ID, &round->thread, 1, round->out, round->size, &param);
    AWAIT(descriptors[round->thread]);
    void *descriptor = atomic_exchange(&descriptors[round->thread], NULL);
    assert_done(ucp_am_recv_data_nbx(far.worker, descriptor, round->in, round->size, &plain));
    AWAIT(ucp_request_is_completed(param.request));
    assert_ucs(ucp_request_check_status(param.request), UCS_OK);
    check_arrival(round);
}

static void put_and_get(const struct round *round)
{
    ucp_rkey_h key;
    uint64_t address = window_address + (uint64_t)round->thread * SLOT;
    assert_ucs(ucp_ep_rkey_unpack(round->ep, packed_key, &key), UCS_OK);
    assert_true(ucp_put_nbi(round->ep, round->out, round->size, address, key) >= 0);
    assert_done(ucp_ep_flush_nbx(round->ep, &plain));
    assert_done(ucp_get_nbx(round->ep, round->in, round->size, address, key, &plain));
    ucp_rkey_destroy(key);
    check_arrival(round);
}

static void cancel_and_close(const struct round *round)
{
    struct note note;
    void *request = receive(NULL, 0, UNSENT, &note);
    ucp_request_cancel(far.worker, request);
    assert_true(note.calls == 1 && note.status == UCS_ERR_CANCELED);
    ucp_request_free(request);
    if (round->number % 2) {
        assert_done(ucp_ep_close_nbx(round->ep, &plain));
        return;
    }
    ucp_request_param_t param = noting(&note, SENDS, 0);
    ucp_request_release(
        ucp_tag_send_sync_nbx(round->ep, round->out, round->size, UNRECEIVED, &param));
    assert_done(ucp_ep_close_nb(round->ep, UCP_EP_CLOSE_MODE_FORCE));
    assert_true(note.calls == 1 && note.status == UCS_ERR_CANCELED);
}

static void *do_everything(void *argument)
{
    struct round round = {.thread = (uint8_t)(uintptr_t)argument, .in = allocate(1, SLOT)};
    for (; round.number < ROUNDS; round.number++) {
        round.ep = open_ep(&near, &far, UCP_ERR_HANDLING_MODE_PEER);
        round.size = sizes[(round.number / 2 + round.thread) % COUNT(sizes)];
        round.seed = round.number * THREADS + round.thread;
        round.out = filled(round.size, round.seed);
        pass_tagged(&round);
        pass_active(&round);
        put_and_get(&round);
        cancel_and_close(&round);
        free(round.out);
    }
    free(round.in);
    return NULL;
}

TEST(threads_do_everything_while_endpoints_close)
{
    void *window = allocate(THREADS, SLOT);
    ucp_mem_h memory = map_far(window, (size_t)THREADS * SLOT, &packed_key);
    window_address = (uintptr_t)window;
    far_callbacks = 0;
    set_am_handler(&far, AM_ID, keep, NULL, UCP_AM_FLAG_PERSISTENT_DATA);
    run_threads(do_everything);
    assert_int_equal(far_callbacks, 3 * THREADS * ROUNDS);
    assert_int_equal(near.failures + far.failures, 0);
    connect_pair();
    ucp_rkey_buffer_release(packed_key);
    assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
    close_side(&far);
    free(window);
}

/* A cancel and a message race for a receive. Whichever wins, no message is lost. */
static void *race_to_cancel(void *argument)
{
    ucp_tag_t tag = (uintptr_t)argument;
    for (uint64_t out = 1; out <= ROUNDS; out++) {
        uint64_t in = 0;
        struct note note;
        void *request = receive(&in, sizeof in, tag, &note);
        assert_done(ucp_tag_send_nbx(near.ep, &out, sizeof out, tag, &plain));
        if (out % 2)
            sched_yield();
        ucp_request_cancel(far.worker, request);
        ucs_status_t status = complete(request);
        assert_true(note.calls == 1 && note.status == status);
        if (status == UCS_ERR_CANCELED)
            status = complete(receive(&in, sizeof in, tag, &note));
        assert_true(status == UCS_OK && in == out);
    }
    return NULL;
}

TEST(a_cancel_races_with_a_message)
{
    run_threads(race_to_cancel);
}

/* Callbacks and other threads. */

static atomic_bool in_callback, others_done;

static void linger(void *request, ucs_status_t status, void *user_data)
{
    (void)request;
    (void)status;
    (void)user_data;
    in_callback = true;
    while (!others_done)
        usleep(100);
}

static void *send_beside_a_callback(void *unused)
{
    ucp_tag_recv_info_t info;
    while (!in_callback)
        usleep(100);
    assert_int_equal(ucp_worker_progress(near.worker), 0);
    assert_null(ucp_tag_probe_nb(near.worker, UNSENT, EVERY_BIT, 0, &info));
    ucp_request_free(ucp_tag_recv_nbx(near.worker, NULL, 0, UNSENT, EVERY_BIT, &plain));
    ucp_request_free(ucp_tag_send_sync_nbx(near.ep, "x", 1, 2, &plain));
    others_done = true;
    return unused;
}

TEST(a_callback_holds_up_no_sender)
{
    pthread_t thread;
    ucp_request_param_t param = {.op_attr_mask =
                                     UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                 .cb.send = linger};
    assert_int_equal(pthread_create(&thread, NULL, send_beside_a_callback, NULL), 0);
    assert_done(ucp_tag_send_nbx(near.ep, NULL, 0, 1, &param));
    pthread_join(thread, NULL);
    assert_done(ucp_tag_recv_nbx(far.worker, (char[1]){0}, 1, 2, EVERY_BIT, &plain));
}

static _Atomic(void *) handed;

static void *free_handed(void *unused)
{
    for (unsigned i = 0; i < RELAY_ROUNDS; i++) {
        AWAIT(handed);
        assert_done(handed);
        handed = NULL;
    }
    return unused;
}

TEST(requests_that_another_thread_frees_are_used_again)
{
    pthread_t thread;
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL};
    assert_int_equal(pthread_create(&thread, NULL, free_handed, NULL), 0);
    for (unsigned i = 0; i < RELAY_ROUNDS; i++) {
        handed = ucp_tag_send_nbx(near.ep, NULL, 0, 1, &param);
        while (handed)
            sched_yield();
    }
    pthread_join(thread, NULL);
    assert_int_equal(live_areas, 1);
}

/* Sleeping. */

static atomic_uint wakings;

static void doze(ucp_worker_h worker)
{
    if (ucp_worker_progress(worker) == 0) {
        assert_ucs(ucp_worker_wait(worker), UCS_OK);
        wakings++;
    }
}

/* Every other thread probes, so that what it waits for ends no request. */
static void sleep_for_tag(ucp_tag_t tag)
{
    ucp_tag_recv_info_t info;
    while (tag % 2 && !ucp_tag_probe_nb(far.worker, tag, EVERY_BIT, 0, &info))
        doze(far.worker);
    void *request = ucp_tag_recv_nbx(far.worker, NULL, 0, tag, EVERY_BIT, &plain);
    while (UCS_PTR_IS_PTR(request) && !ucp_request_is_completed(request))
        doze(far.worker);
    assert_done(request);
}

/* This makes no progress on the far side, where a missed wake-up then stops everything. */
static void send_tag(ucp_tag_t tag)
{
    void *request = ucp_tag_send_nbx(near.ep, NULL, 0, tag, &plain);
    while (UCS_PTR_IS_PTR(request) && !ucp_request_is_completed(request))
        doze(near.worker);
    assert_done(request);
}

static void *relay(void *argument)
{
    ucp_tag_t tag = (uintptr_t)argument;
    for (unsigned i = 0; i < RELAY_ROUNDS; i++) {
        sleep_for_tag(tag);
        send_tag((tag + 1) % THREADS);
    }
    return NULL;
}

TEST(sleepers_pass_a_message_round)
{
    pthread_t threads[THREADS];
    connect_pair();
    start_threads(threads, relay);
    send_tag(0);
    join_threads(threads);
    await_tag(0);
}

static atomic_bool released;

static void *sleep_until_released(void *unused)
{
    while (!released)
        doze(far.worker);
    return unused;
}

TEST(idle_sleepers_come_to_rest_and_one_signal_wakes_them_all)
{
    pthread_t threads[THREADS];
    connect_pair();
    start_threads(threads, sleep_until_released);
    unsigned before;
    do {
        before = wakings;
        usleep(50000);
    } while (wakings != before);
    released = true;
    assert_ucs(ucp_worker_signal(far.worker), UCS_OK);
    join_threads(threads);
}

static void *add_blocking(void *unused)
{
    ucp_rkey_h key;
    assert_ucs(ucp_ep_rkey_unpack(near.ep, packed_key, &key), UCS_OK);
    for (uint64_t i = 0, former; i < ROUNDS; i++) {
        assert_ucs(ucp_atomic_fadd64(near.ep, 1, window_address, key, &former), UCS_OK);
        assert_ucs(ucp_worker_flush(near.worker), UCS_OK);
    }
    ucp_rkey_destroy(key);
    return unused;
}

TEST(blocking_calls_sleep_together)
{
    pthread_t threads[THREADS];
    static uint64_t word;
    ucp_mem_h memory = map_far(&word, sizeof word, &packed_key);
    window_address = (uintptr_t)&word;
    start_threads(threads, add_blocking);
    usleep(20000); /* for them to fall asleep, since nobody answers yet */
    serve_far();
    join_threads(threads);
    stop_serving();
    assert_int_equal(__atomic_load_n(&word, __ATOMIC_ACQUIRE), THREADS * ROUNDS);
    ucp_rkey_buffer_release(packed_key);
    assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(threads_do_everything_while_endpoints_close),
        PAIRED(a_cancel_races_with_a_message),
        PAIRED(a_callback_holds_up_no_sender),
        PAIRED(requests_that_another_thread_frees_are_used_again),
        PAIRED(sleepers_pass_a_message_round),
        PAIRED(idle_sleepers_come_to_rest_and_one_signal_wakes_them_all),
        PAIRED(blocking_calls_sleep_together),
    };
    choose_transport(argc, argv);
    always_multi = true;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
