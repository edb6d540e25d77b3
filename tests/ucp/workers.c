/* Workers: waking them, and sharing them among threads. */
#include "pair.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 200 };

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

static int arm(ucp_worker_h worker)
{
    int fd;
    assert_ucs(ucp_worker_get_efd(worker, &fd), UCS_OK);
    AWAIT(ucp_worker_arm(worker) == UCS_OK);
    return fd;
}

TEST(a_message_wakes_an_armed_worker_even_after_a_progress)
{
    connect_pair();
    for (ucp_tag_t tag = 1; tag <= 2; tag++) {
        int fd = arm(far.worker);
        if (tag == 2)
            ucp_worker_progress(far.worker);
        void *send = ucp_tag_send_nbx(near.ep, NULL, 0, tag, &plain);
        while (UCS_PTR_IS_PTR(send) && !ucp_request_is_completed(send))
            ucp_worker_progress(near.worker);
        assert_true(is_readable(fd, -1));
        assert_done(send);
        await_tag(tag);
    }
}

TEST(a_signal_is_not_lost_in_a_progress)
{
    int fd = arm(near.worker);
    assert_ucs(ucp_worker_signal(near.worker), UCS_OK);
    progress();
    assert_true(is_readable(fd, 0));
    assert_ucs(ucp_worker_arm(near.worker), UCS_ERR_BUSY);
    AWAIT(!is_readable(arm(near.worker), 0));
}

static atomic_bool woken;

static void *wake_near(void *unused)
{
    woken = true;
    ucp_worker_signal(near.worker);
    return unused;
}

TEST(another_thread_ends_a_wait)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, wake_near, NULL), 0);
    do
        assert_ucs(ucp_worker_wait(near.worker), UCS_OK);
    while (!woken);
    pthread_join(thread, NULL);
}

TEST(an_address_that_is_not_plaits_is_refused)
{
    static const unsigned char foreign[1024] = {32, 1, 2, 3};
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)foreign};
    ucp_ep_h ep;
    assert_ucs(ucp_ep_create(near.worker, &params, &ep), UCS_ERR_INVALID_PARAM);
    params.address = NULL;
    assert_ucs(ucp_ep_create(near.worker, &params, &ep), UCS_ERR_INVALID_PARAM);
}

TEST(events_go_to_the_programs_epoll_set)
{
    int set = epoll_create1(EPOLL_CLOEXEC);
    reopen_pair(&(ucp_worker_params_t){.field_mask = UCP_WORKER_PARAM_FIELD_EVENT_FD |
                                                     UCP_WORKER_PARAM_FIELD_USER_DATA,
                                       .event_fd = set,
                                       .user_data = &set});
    int fd;
    struct epoll_event event;
    assert_ucs(ucp_worker_get_efd(near.worker, &fd), UCS_ERR_INVALID_PARAM);
    assert_ucs(ucp_worker_signal(near.worker), UCS_OK);
    assert_int_equal(epoll_wait(set, &event, 1, -1), 1);
    assert_ptr_equal(event.data.ptr, &set);
    close(set);
}

/* cmocka cannot fail a test from another thread, so this returns whether all went well. */
static void *exchange(void *argument)
{
    ucp_tag_t tag = (uintptr_t)argument;
    bool well = true;
    for (uint64_t out = 0; out < ROUNDS; out++) {
        uint64_t in = ROUNDS;
        void *receive = ucp_tag_recv_nbx(far.worker, &in, sizeof in, tag, EVERY_BIT, &plain);
        well &= complete(ucp_tag_send_sync_nbx(near.ep, &out, sizeof out, tag, &plain)) == UCS_OK;
        well &= complete(receive) == UCS_OK && in == out && ucp_worker_flush(near.worker) == UCS_OK;
    }
    return well ? argument : NULL;
}

TEST(threads_share_workers)
{
    reopen_pair(&(ucp_worker_params_t){.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                       .thread_mode = UCS_THREAD_MODE_MULTI});
    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE};
    ucp_lib_attr_t library = {.field_mask = UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL};
    assert_true(ucp_worker_query(near.worker, &attr) == UCS_OK &&
                ucp_lib_query(&library) == UCS_OK);
    assert_int_equal(attr.thread_mode, UCS_THREAD_MODE_MULTI);
    assert_int_equal(library.max_thread_level, UCS_THREAD_MODE_MULTI);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, exchange, (void *)(i + 1)), 0);
    for (size_t i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
}

static uint64_t id_of(ucp_worker_h worker)
{
    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    ucp_worker_address_attr_t address = {.field_mask = UCP_WORKER_ADDRESS_ATTR_FIELD_UID};
    assert_ucs(ucp_worker_query(worker, &attr), UCS_OK);
    assert_ucs(ucp_worker_address_query(attr.address, &address), UCS_OK);
    ucp_worker_release_address(worker, attr.address);
    return address.worker_uid;
}

TEST(workers_and_endpoints_describe_themselves)
{
    assert_int_equal(id_of(near.worker) == id_of(far.worker), near.worker == far.worker);
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_NAME, .name = "renamed"};
    ucp_ep_attr_t attr = {.field_mask = UCP_EP_ATTR_FIELD_NAME};
    assert_null(ucp_ep_modify_nb(near.ep, &params));
    assert_ucs(ucp_ep_query(near.ep, &attr), UCS_OK);
    assert_string_equal(attr.name, "renamed");
    ucp_ep_evaluate_perf_param_t size = {UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE, MIB};
    ucp_ep_evaluate_perf_attr_t time = {UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME, 0};
    assert_ucs(ucp_ep_evaluate_perf(near.ep, &size, &time), UCS_OK);
    assert_true(time.estimated_time > 0 && time.estimated_time < 1);
}

TEST(a_cancel_wakes_an_armed_worker)
{
    void *receive = ucp_tag_recv_nbx(near.worker, NULL, 0, 1, EVERY_BIT, &plain);
    int fd = arm(near.worker);
    ucp_request_cancel(near.worker, receive);
    assert_true(is_readable(fd, 0));
    assert_ucs(complete(receive), UCS_ERR_CANCELED);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(a_message_wakes_an_armed_worker_even_after_a_progress),
        PAIRED(a_signal_is_not_lost_in_a_progress),
        PAIRED(another_thread_ends_a_wait),
        PAIRED(an_address_that_is_not_plaits_is_refused),
        PAIRED(events_go_to_the_programs_epoll_set),
        PAIRED(threads_share_workers),
        PAIRED(workers_and_endpoints_describe_themselves),
        PAIRED(a_cancel_wakes_an_armed_worker),
    };
    choose_transport(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
