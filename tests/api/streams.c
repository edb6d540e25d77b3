/* Streams: any cutting of the bytes on either side, borrowing, readiness, and how a stream ends. */
#include "support/support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TOTAL = 12 * 1024 * 1024, IN_FLIGHT = 8 };

/* Over self an endpoint is its own partner, so both roles use the first one opened. */
static plait_endpoint *shared_endpoint(struct role *me)
{
    plait_endpoint *endpoint = me->endpoint;
    if (!me->board->one_worker)
        return endpoint;
    share(me, SENDER, &endpoint, sizeof endpoint);
    return endpoint;
}

static struct transfer *start_write(plait_endpoint *endpoint, const void *data, size_t size)
{
    struct transfer *transfer = transfer_new(size, 0);
    memcpy(transfer->buffer.data, data, size);
    return transfer_started(transfer,
                            plait_stream_send(endpoint, transfer->buffer, &transfer->request));
}

static struct transfer *start_read(plait_endpoint *endpoint, size_t size, bool all)
{
    struct transfer *transfer = transfer_new(size, 3);
    return transfer_started(transfer, (all ? plait_stream_receive_all : plait_stream_receive)(
                                          endpoint, transfer->buffer, &transfer->request));
}

static void write_text(struct role *me, plait_endpoint *endpoint, const char *text)
{
    assert_ok(end_transfer(me, start_write(endpoint, text, strlen(text))));
}

/* Reads until the stream is over, which must be with these bytes and this status. */
static void expect_text(struct role *me, plait_endpoint *endpoint, const char *text,
                        plait_status status)
{
    struct transfer *read = start_read(endpoint, 100, true);
    assert_status(finish(me, &read->request), status);
    assert_int_equal(plait_request_stream_size(&read->request), strlen(text));
    assert_memory_equal(read->buffer.data, text, strlen(text));
    end_transfer(me, read);
}

static size_t draw_size(uint64_t *seed, const struct sizes *sizes)
{
    return random_below(seed, 30) == 0 ? random_below(seed, MIB) : random_size(seed, sizes);
}

static void write_all(struct role *me, plait_endpoint *endpoint, const unsigned char *bytes,
                      const struct sizes *sizes)
{
    struct transfer *writes[IN_FLIGHT] = {NULL};
    uint64_t seed = 1;
    for (size_t i = 0, done = 0; done < TOTAL; i = (i + 1) % IN_FLIGHT) {
        size_t size = draw_size(&seed, sizes);
        size = size < TOTAL - done ? size : TOTAL - done;
        if (writes[i])
            assert_ok(end_transfer(me, writes[i]));
        writes[i] = start_write(endpoint, bytes + done, size);
        done += size;
    }
    plait_request end = PLAIT_REQUEST_INIT;
    assert_ok(finish_call(me, plait_stream_end(endpoint, &end), &end));
    assert_refused(plait_stream_send(endpoint, plait_bytes(bytes, 1), &end), PLAIT_ERR_INVALID);
    for (size_t i = 0; i < IN_FLIGHT; i++)
        assert_ok(end_transfer(me, writes[i]));
}

/* Returns how many bytes it consumed. */
static size_t borrow_some(struct role *me, plait_endpoint *endpoint, const unsigned char *expected,
                          size_t most)
{
    const void *data = NULL;
    size_t size = 0;
    plait_status status;
    while ((status = plait_stream_borrow(endpoint, &data, &size)) == PLAIT_NONE)
        advance(me);
    assert_ok(status);
    assert_refused(plait_stream_consume(endpoint, size + 1), PLAIT_ERR_INVALID);
    size = size < most ? size : most;
    assert_int_equal(memcmp(data, expected, size), 0);
    assert_ok(plait_stream_consume(endpoint, size));
    return size;
}

/* Reads into two pieces in the opposite order, and returns how many bytes came. */
static size_t read_scattered(struct role *me, plait_endpoint *endpoint,
                             const unsigned char *expected, size_t size)
{
    unsigned char *memory = allocate(1, size + 1);
    size_t second = size / 3;
    struct iovec iov[] = {{memory + second, size - second}, {memory, second}};
    plait_layout layout = {
        .struct_size = sizeof layout, .kind = PLAIT_LAYOUT_IOV, .count = 2, .iov = iov};
    plait_request request = PLAIT_REQUEST_INIT;
    assert_ok(finish_call(me, plait_stream_receive_all(endpoint, plait_laid_out(&layout), &request),
                          &request));
    assert_int_equal(memcmp(memory + second, expected, size - second), 0);
    assert_int_equal(memcmp(memory, expected + size - second, second), 0);
    free(memory);
    return plait_request_stream_size(&request);
}

/* Several receives at once. Returns how many bytes came. */
static size_t read_queued(struct role *me, plait_endpoint *endpoint, const unsigned char *expected,
                          size_t size, uint64_t *seed)
{
    struct transfer *reads[3];
    bool all[COUNT(reads)];
    size_t done = 0;
    for (size_t i = 0; i < COUNT(reads); i++) {
        all[i] = random_below(seed, 2);
        reads[i] = start_read(endpoint, (size + i) / COUNT(reads), all[i]);
    }
    for (size_t i = 0; i < COUNT(reads); i++) {
        size_t capacity = reads[i]->buffer.size;
        assert_ok(finish(me, &reads[i]->request));
        size_t got = plait_request_stream_size(&reads[i]->request);
        assert_in_range(got, all[i] ? capacity : capacity > 0, capacity);
        assert_int_equal(memcmp(reads[i]->buffer.data, expected + done, got), 0);
        done += got;
        end_transfer(me, reads[i]);
    }
    return done;
}

static void bytes_keep_their_order_however_they_are_cut(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    plait_endpoint *endpoint = shared_endpoint(me);
    unsigned char *bytes = allocate(1, TOTAL);
    payload_fill(bytes, TOTAL, 7);
    uint64_t seed = 2;
    for (size_t done = 0; me->index == RECEIVER && done < TOTAL;) {
        size_t size = 3 * draw_size(&seed, &sizes);
        size = size < TOTAL - done ? size : TOTAL - done;
        size_t way = random_below(&seed, 4);
        done += way == 0   ? borrow_some(me, endpoint, bytes + done, size)
                : way == 1 ? read_scattered(me, endpoint, bytes + done, size)
                           : read_queued(me, endpoint, bytes + done, size, &seed);
    }
    if (me->index == SENDER)
        write_all(me, endpoint, bytes, &sizes);
    for (int i = 0; me->index == RECEIVER && i < 2; i++)
        expect_text(me, endpoint, "", PLAIT_END);
    free(bytes);
    meet(me);
}

static void ready_names_the_endpoints_with_bytes_in_turn(struct role *me)
{
    plait_endpoint *endpoints[4];
    plait_endpoint *ready[COUNT(endpoints)];
    for (size_t i = 0; i < COUNT(endpoints); i++)
        endpoints[i] = open_endpoint(me, me->partner, NULL);
    assert_int_equal(plait_stream_ready(me->worker, ready, COUNT(ready)), 0);
    meet(me);
    if (me->index == SENDER) {
        write_text(me, endpoints[3], "d");
        write_text(me, endpoints[1], "b");
    }
    pass_message(me, (struct message){.tag = 1});
    if (me->index == RECEIVER) {
        assert_int_equal(plait_stream_ready(me->worker, ready, 1), 1);
        assert_ptr_equal(ready[0], endpoints[3]);
        assert_int_equal(plait_stream_ready(me->worker, ready, COUNT(ready)), 2);
        assert_true(ready[0] == endpoints[1] && ready[1] == endpoints[3]);
        assert_int_equal(borrow_some(me, endpoints[1], (const unsigned char *)"b", 9), 1);
        assert_int_equal(plait_stream_ready(me->worker, ready, COUNT(ready)), 1);

        struct transfer *idle = start_read(endpoints[0], 1, false);
        assert_ok(plait_cancel(me->worker, &idle->request));
        assert_status(end_transfer(me, idle), PLAIT_ERR_CANCELED);
    }
    meet(me);
}

/* Each side opens and closes at its own pace, always with the same number. */
static void each_endpoint_reads_only_its_partners_stream(struct role *me)
{
    static const unsigned char large[MIB];
    connect_roles(me);
    close_endpoint(me, me->endpoint);
    for (char round = 0; round < 40; round++) {
        char text[] = {(char)('A' + round), '\0'};
        plait_endpoint *endpoint = open_endpoint(me, me->partner, NULL);
        if (me->index == SENDER)
            write_text(me, endpoint, text);
        if (me->index == SENDER && round % 4 == 3)
            assert_ok(end_transfer(me, start_write(endpoint, large, sizeof large)));
        if (me->index == RECEIVER && round % 2)
            assert_int_equal(borrow_some(me, endpoint, (unsigned char *)text, 1), 1);
        else if (me->index == RECEIVER)
            expect_text(me, endpoint, text, PLAIT_END);
        close_endpoint(me, endpoint);
    }
    meet(me);
}

static void bytes_wait_for_an_endpoint_that_opens_after_the_peer_has_gone(struct role *me)
{
    connect_roles(me);
    if (me->index == SENDER) {
        write_text(me, open_endpoint(me, RECEIVER, NULL), "late");
        assert_ok(leave(me, PLAIT_FOREVER));
        return;
    }
    while (me->failure.calls == 0)
        advance(me);
    plait_endpoint *first = open_endpoint(me, SENDER, NULL);
    plait_endpoint *second = open_endpoint(me, SENDER, NULL);
    expect_text(me, second, "late", PLAIT_END);
    plait_endpoint_abort(first);
    plait_endpoint_abort(second);
    await_failure(me, PLAIT_ERR_PEER_CLOSED);
}

static void bytes_that_a_failed_link_cut_short_end_in_an_error(struct role *me)
{
    connect_roles(me);
    if (me->index == SENDER) {
        write_text(me, open_endpoint(me, RECEIVER, NULL), "cut");
        wait_to_be_killed(me);
    }
    meet(me);
    kill_role(me, SENDER);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    plait_endpoint *first = open_endpoint(me, SENDER, NULL);
    plait_endpoint *second = open_endpoint(me, SENDER, NULL);
    expect_text(me, second, "cut", PLAIT_ERR_PEER_CLOSED);
    assert_status(end_transfer(me, start_write(second, "x", 1)), PLAIT_ERR_PEER_LOST);
    plait_endpoint_abort(first);
    plait_endpoint_abort(second);
}

static size_t refuse_to_pack(void *user_data, size_t offset, void *to, size_t size)
{
    (void)user_data, (void)offset, (void)to, (void)size;
    return 0;
}

static void an_abort_or_a_failed_send_breaks_the_stream(struct role *me)
{
    plait_endpoint *aborted = open_endpoint(me, me->partner, NULL);
    plait_endpoint *holed = open_endpoint(me, me->partner, NULL);
    if (me->index == SENDER) {
        plait_layout layout = {.struct_size = sizeof layout,
                               .kind = PLAIT_LAYOUT_PACKED,
                               .count = 9,
                               .pack = refuse_to_pack};
        plait_request request = PLAIT_REQUEST_INIT;
        write_text(me, aborted, "half");
        plait_endpoint_abort(aborted);
        write_text(me, holed, "before");
        assert_status(
            finish_call(me, plait_stream_send(holed, plait_laid_out(&layout), &request), &request),
            PLAIT_ERR_CALLBACK);
        write_text(me, holed, "after");
    } else {
        expect_text(me, aborted, "half", PLAIT_ERR_PEER_CLOSED);
        expect_text(me, holed, "before", PLAIT_ERR_PEER_CLOSED);
    }
    meet(me);
}

static void a_dead_peer_is_no_clean_end(struct role *me)
{
    static const unsigned char large[8 * MIB];
    if (me->index == SENDER) {
        write_text(me, me->endpoint, "last words");
        start_write(me->endpoint, large, sizeof large);
        meet(me);
        wait_to_be_killed(me);
    }
    await_counter(me, "protocols.rendezvous.received_messages", 1);
    meet(me);
    meet(me);
    kill_role(me, SENDER);
    expect_text(me, me->endpoint, "last words", PLAIT_ERR_PEER_LOST);
    expect_text(me, me->endpoint, "", PLAIT_ERR_PEER_LOST);
    await_failure(me, PLAIT_ERR_PEER_LOST);
}

static void a_close_succeeds_after_a_reader_that_had_everything_has_gone(struct role *me)
{
    if (me->index == RECEIVER) {
        assert_int_equal(borrow_some(me, me->endpoint, (const unsigned char *)"x", 1), 1);
        meet(me);
        assert_ok(leave(me, PLAIT_FOREVER));
        _exit(0);
    }
    write_text(me, me->endpoint, "x");
    meet_idle(me);
    await_end(me, RECEIVER);
    close_endpoint(me, me->endpoint);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SCENARIO(bytes_keep_their_order_however_they_are_cut)},
        {SCENARIO(ready_names_the_endpoints_with_bytes_in_turn), .separate = true},
        {SCENARIO(each_endpoint_reads_only_its_partners_stream), .unshared = true,
         .separate = true},
        {SCENARIO(bytes_wait_for_an_endpoint_that_opens_after_the_peer_has_gone), .separate = true},
        {SCENARIO(bytes_that_a_failed_link_cut_short_end_in_an_error), .separate = true},
        {SCENARIO(an_abort_or_a_failed_send_breaks_the_stream), .separate = true},
        {SCENARIO(a_dead_peer_is_no_clean_end), .separate = true},
        {SCENARIO(a_close_succeeds_after_a_reader_that_had_everything_has_gone), .separate = true},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
