/* Bad arguments are refused with a sentence, and leave everything usable. */
#include "support/support.h"

#include <string.h>

static void bad_buffers(struct role *me)
{
    char byte = 0;
    struct message message = {.tag = 1, .size = 8};
    send_message(me, message);
    await_message(me, message.tag);
    plait_message *claimed = NULL;
    assert_ok(plait_tag_claim(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL, &claimed));

    plait_buffer buffers[] = {{NULL, 1}, {&byte, (size_t)PTRDIFF_MAX + 1}, {&byte, SIZE_MAX}};
    plait_request request = PLAIT_REQUEST_INIT;
    for (size_t i = 0; i < COUNT(buffers); i++) {
        assert_invalid(plait_tag_send(me->endpoint, 1, buffers[i], &request));
        assert_invalid(plait_tag_send_sync(me->endpoint, 1, buffers[i], &request));
        assert_invalid(plait_tag_receive(me->worker, NULL, 1, 0, buffers[i], &request));
        assert_invalid(plait_message_receive(me->worker, claimed, buffers[i], &request));
        assert_status(plait_request_status(&request), PLAIT_ERR_INVALID);
        assert_contains(plait_request_error(&request), "buffer");
    }
    end_receive(me, start_claimed(me, claimed, message.size), message);
}

static void missing_requests(struct role *me)
{
    plait_buffer none = plait_bytes(NULL, 0);
    assert_invalid(plait_tag_send(me->endpoint, 1, none, NULL));
    assert_invalid(plait_tag_send_sync(me->endpoint, 1, none, NULL));
    assert_invalid(plait_tag_receive(me->worker, NULL, 1, 0, none, NULL));
    assert_invalid(plait_endpoint_flush(me->endpoint, NULL));
    assert_invalid(plait_worker_flush(me->worker, NULL));
    assert_invalid(plait_endpoint_close(me->endpoint, 0, NULL));
    assert_invalid(plait_cancel(me->worker, NULL));
    assert_contains(plait_last_error(), "request");
}

static void missing_handles(struct role *me)
{
    plait_buffer none = plait_bytes(NULL, 0);
    plait_request request = PLAIT_REQUEST_INIT;
    plait_endpoint_info info = {.struct_size = sizeof info};
    plait_worker *worker = NULL;
    plait_endpoint *endpoint = NULL;
    assert_invalid(plait_worker_open(NULL, NULL, &worker));
    assert_invalid(
        plait_endpoint_open(NULL, address_of(me, 0), PLAIT_ADDRESS_MAX, NULL, &endpoint));
    assert_invalid(plait_endpoint_open(me->worker, NULL, PLAIT_ADDRESS_MAX, NULL, &endpoint));
    assert_invalid(plait_endpoint_query(NULL, &info));
    assert_invalid(plait_tag_send(NULL, 1, none, &request));
    assert_invalid(plait_tag_send_sync(NULL, 1, none, &request));
    assert_invalid(plait_tag_receive(NULL, NULL, 1, 0, none, &request));
    assert_invalid(plait_tag_probe(NULL, NULL, 1, 0, NULL));
    assert_invalid(plait_message_receive(me->worker, NULL, none, &request));
    assert_invalid(plait_endpoint_flush(NULL, &request));
    assert_invalid(plait_endpoint_close(NULL, 0, &request));
    assert_invalid(plait_worker_flush(NULL, &request));
    assert_invalid(plait_wait(NULL, &request, 0));

    plait_endpoint_abort(NULL);
    assert_ok(plait_worker_close(NULL, 0));
    assert_ok(plait_context_close(NULL));
}

static void missing_results(struct role *me)
{
    assert_invalid(plait_context_open(NULL, NULL));
    assert_invalid(plait_worker_open(me->context, NULL, NULL));
    assert_invalid(
        plait_endpoint_open(me->worker, address_of(me, 0), PLAIT_ADDRESS_MAX, NULL, NULL));
    assert_invalid(plait_endpoint_query(me->endpoint, NULL));
    assert_invalid(plait_tag_claim(me->worker, NULL, 1, 0, NULL, NULL));
    assert_invalid(plait_worker_counter(me->worker, "links.opened", NULL));
}

static void a_source_of_another_worker(struct role *me)
{
    plait_worker *other = NULL;
    assert_ok(plait_worker_open(me->context, NULL, &other));
    assert_int_not_equal(plait_worker_id(other), plait_worker_id(me->worker));
    plait_request request = PLAIT_REQUEST_INIT;
    assert_invalid(plait_tag_receive(other, me->endpoint, 1, 0, plait_bytes(NULL, 0), &request));
    assert_invalid(plait_tag_probe(other, me->endpoint, 1, 0, NULL));
    assert_ok(plait_worker_close(other, PLAIT_FOREVER));
}

static void a_context_with_a_worker_stays_open(struct role *me)
{
    assert_refused(plait_context_close(me->context), PLAIT_ERR_BUSY);
}

static void unknown_counters(struct role *me)
{
    static const char *const names[] = {"", "links", "links.opened.x", "protocols.eager",
                                        "lanes.tcp/absent0.sent_bytes"};
    uint64_t value;
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_invalid(plait_worker_counter(me->worker, names[i], &value));
        assert_contains(plait_last_error(), names[i]);
    }
}

static void a_query_writes_only_the_size_it_is_given(struct role *me)
{
    plait_endpoint_info info = {.struct_size = offsetof(plait_endpoint_info, eager_max),
                                .eager_max = 1};
    assert_ok(plait_endpoint_query(me->endpoint, &info));
    assert_int_equal(info.peer, plait_worker_id(me->worker));
    assert_int_equal(info.eager_max, 1);
}

static void every_status_has_its_own_words(struct role *me)
{
    (void)me;
    for (int first = PLAIT_ERR_DEVICE; first <= PLAIT_END + 1; first++)
        for (int second = PLAIT_ERR_DEVICE; second < first; second++)
            assert_string_not_equal(plait_status_text((plait_status)first),
                                    plait_status_text((plait_status)second));
}

static const struct scenario scenarios[] = {
    {SCENARIO(bad_buffers), .roles = 1},
    {SCENARIO(missing_requests), .roles = 1},
    {SCENARIO(missing_handles), .roles = 1},
    {SCENARIO(missing_results), .roles = 1},
    {SCENARIO(a_source_of_another_worker), .roles = 1},
    {SCENARIO(a_context_with_a_worker_stays_open), .roles = 1},
    {SCENARIO(unknown_counters), .roles = 1},
    {SCENARIO(a_query_writes_only_the_size_it_is_given), .roles = 1},
    {SCENARIO(every_status_has_its_own_words), .roles = 1, .bare = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
