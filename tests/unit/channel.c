/* The TCP channel and the handshake as a peer sees them on the wire: numbering, acknowledgements,
 * credits, what is retained, a stream that is cut anywhere, and what is refused. */
#include "puppet.h"

enum { PATIENCE_MS = 20000, OFFER = 99 };
enum {
    FRAME_TAG_INLINE = 1,
    FRAME_TAG_FIRST = 3,
    FRAME_TAG_ANNOUNCE = 4,
    FRAME_AM_INLINE = 5,
    FRAME_STREAM_INLINE = 9,
    FRAME_STREAM_ANNOUNCE = 12
};

static void acknowledge(struct puppet *puppet, uint64_t position, uint64_t credit, unsigned flags)
{
    puppet_send(puppet,
                (struct packet){.kind = PACKET_FRAMES,
                                .flags = flags,
                                .acknowledged = position,
                                .credit = credit,
                                .position = puppet->sent},
                NULL);
}

static size_t free_blocks(const struct puppet *puppet)
{
    size_t count = 0;
    for (void **block = puppet->worker->engine.links.blocks.first; block; block = *block)
        count++;
    return count;
}

TEST(frames_are_retained_until_they_are_acknowledged)
{
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    plait_tag_send(puppet->endpoint, 0x1122, plait_bytes("abc", 3), &request);
    assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_OK);
    assert_int_equal(puppet_read(puppet).size, FRAME_HEADER + 3);
    assert_memory_equal(puppet->body, "\3\0\0\0\1\0\0\0\x22\x11\0\0\0\0\0\0abc", FRAME_HEADER + 3);

    assert_int_equal(plait_endpoint_flush(puppet->endpoint, &request), PLAIT_PENDING);
    assert_int_equal(puppet_read(puppet).flags, PACKET_WANTS_ACK);
    acknowledge(puppet, puppet->received - 1, PUPPET_WINDOW, 0);
    assert_true(puppet_hears_nothing(puppet));
    assert_int_equal(plait_request_status(&request), PLAIT_PENDING);
    assert_int_equal(free_blocks(puppet), 0);

    acknowledge(puppet, puppet->received, PUPPET_WINDOW, 0);
    assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_OK);
    assert_int_equal(free_blocks(puppet), 1);
}

static void read_up_to(struct puppet *puppet, uint64_t position)
{
    while (puppet->received < position)
        assert_int_equal(puppet_read(puppet).kind, PACKET_FRAMES);
    assert_int_equal(puppet->received, position);
    assert_true(puppet_hears_nothing(puppet));
}

TEST(the_sender_stops_at_its_credit_and_at_its_own_window)
{
    enum { SPAN = 4096, SENDS = 48 };
    static uint8_t data[SPAN - FRAME_HEADER];
    static plait_request requests[SENDS];
    struct puppet *puppet = *state;
    for (size_t i = 0; i < SENDS; i++)
        plait_tag_send(puppet->endpoint, i, plait_bytes(data, sizeof data), &requests[i]);
    read_up_to(puppet, PUPPET_WINDOW);
    assert_int_equal(plait_request_status(&requests[15]), PLAIT_OK);
    assert_int_equal(plait_request_status(&requests[16]), PLAIT_PENDING);

    acknowledge(puppet, PUPPET_WINDOW, PUPPET_WINDOW + 2 * SPAN - 1, 0);
    read_up_to(puppet, PUPPET_WINDOW + SPAN);
    acknowledge(puppet, PUPPET_WINDOW, GIB, 0);
    read_up_to(puppet, 2 * PUPPET_WINDOW);
}

TEST(the_receiver_acknowledges_when_asked_and_in_the_end_unasked)
{
    struct puppet *puppet = *state;
    acknowledge(puppet, 0, PUPPET_WINDOW, PACKET_WANTS_ACK);
    assert_int_equal(puppet_read(puppet).credit, PUPPET_WINDOW);
    puppet_frame(puppet, FRAME_TAG_INLINE, 1, NULL, 0);
    struct packet packet = puppet_read(puppet);
    assert_int_equal(packet.acknowledged, FRAME_HEADER);
    assert_int_equal(packet.credit, FRAME_HEADER + PUPPET_WINDOW);
    assert_true(puppet_hears_nothing(puppet));
}

static void await_frame(struct puppet *puppet, unsigned type)
{
    for (;;) {
        struct packet packet = puppet_read(puppet);
        assert_int_equal(packet.kind, PACKET_FRAMES);
        if (packet.size > 0 && pl_load(puppet->body + 4, 4) == type)
            return;
    }
}

/* Announces a message for the posted receive, and returns the id under which it is fetched. */
static uint64_t announce(struct puppet *puppet, size_t size)
{
    puppet_frame(puppet, FRAME_TAG_ANNOUNCE, 7, (uint64_t[]){size, OFFER, 0, 0}, 4);
    await_frame(puppet, FRAME_FETCH);
    return pl_load(puppet->body + FRAME_HEADER + 8, 8);
}

static void send_chunk(struct puppet *puppet, uint64_t fetch, const uint8_t *data, size_t offset,
                       size_t size)
{
    puppet_send(puppet, (struct packet){size, PACKET_CHUNK, 0, 0, PUPPET_WINDOW, offset, fetch},
                data + offset);
}

TEST(the_stream_may_be_cut_at_any_byte)
{
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    uint8_t data[200];
    for (puppet->cut = 1; puppet->cut < 100; puppet->cut++) {
        uint64_t words[3] = {0};
        uint8_t got[sizeof data] = {0};
        for (size_t i = 0; i < sizeof data; i++)
            data[i] = (uint8_t)(i * 7 + puppet->cut);
        plait_tag_receive(puppet->worker, NULL, 7, PLAIT_TAG_EXACT, plait_bytes(got, sizeof got),
                          &request);
        uint64_t fetch = announce(puppet, sizeof data);
        send_chunk(puppet, fetch, data, 0, 70);
        puppet_frame(puppet, FRAME_TAG_FIRST, 8, (uint64_t[]){24, 0, 1}, 3);
        send_chunk(puppet, fetch, data, 70, sizeof data - 70);
        puppet_frame(puppet, FRAME_FRAGMENT, 8, (uint64_t[]){2, puppet->cut}, 2);
        assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_OK);
        assert_memory_equal(got, data, sizeof data);

        plait_tag_receive(puppet->worker, NULL, 8, PLAIT_TAG_EXACT,
                          plait_bytes(words, sizeof words), &request);
        assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_OK);
        assert_true(words[0] == 1 && words[1] == 2 && words[2] == puppet->cut);
    }
}

TEST(frames_that_come_again_are_dropped)
{
    struct puppet *puppet = *state;
    uint8_t frames[3 * FRAME_HEADER] = {0};
    for (size_t i = 0; i < 3; i++)
        pl_write(pl_write(frames + i * FRAME_HEADER + 4, 4, FRAME_TAG_INLINE), 8, i);
    static const size_t counts[] = {2, 1, 3};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        puppet_send(
            puppet,
            (struct packet){counts[i] * FRAME_HEADER, PACKET_FRAMES, .credit = PUPPET_WINDOW},
            frames);
    for (uint64_t tag = 0; tag < 3; tag++) {
        plait_request request = PLAIT_REQUEST_INIT;
        plait_tag_receive(puppet->worker, NULL, 0, PLAIT_TAG_ANY, plait_bytes(NULL, 0), &request);
        assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_OK);
        assert_int_equal(plait_request_tag_info(&request)->tag, tag);
    }
    assert_int_equal(plait_tag_probe(puppet->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
}

TEST(after_a_lost_lane_exactly_the_missing_ranges_are_asked_for)
{
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    uint8_t data[100];
    uint8_t got[sizeof data] = {0};
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)(i + 1);
    plait_tag_receive(puppet->worker, NULL, 7, PLAIT_TAG_EXACT, plait_bytes(got, sizeof got),
                      &request);
    uint64_t fetch = announce(puppet, sizeof data);
    send_chunk(puppet, fetch, data, 40, 30);
    send_chunk(puppet, fetch, data, 0, 10);
    send_chunk(puppet, fetch, data, 20, 60);
    puppet_frame(puppet, FRAME_LOST, 77, NULL, 0);
    await_frame(puppet, FRAME_REFETCH);
    static const uint64_t holes[] = {10, 10, 80, 20};
    assert_int_equal(pl_load(puppet->body, 4), sizeof holes);
    for (size_t i = 0; i < COUNT_OF(holes); i++)
        assert_int_equal(pl_load(puppet->body + FRAME_HEADER + 8 * i, 8), holes[i]);
    assert_int_equal(plait_request_status(&request), PLAIT_PENDING);

    send_chunk(puppet, fetch, data, 80, 20);
    send_chunk(puppet, fetch, data, 5, 20);
    assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_OK);
    assert_memory_equal(got, data, sizeof data);
}

/* Lends all of a message to a posted receive, and returns its fetch once the worker has said DONE.
 */
static uint64_t lend(struct puppet *puppet, plait_request *request)
{
    static uint8_t data[100];
    plait_tag_receive(puppet->worker, NULL, 7, PLAIT_TAG_EXACT, plait_bytes(data, sizeof data),
                      request);
    uint64_t fetch = announce(puppet, sizeof data);
    puppet_send(puppet,
                (struct packet){sizeof data, PACKET_CHUNK, PACKET_LENT, 0, PUPPET_WINDOW, 0, fetch},
                data);
    await_frame(puppet, FRAME_DONE);
    assert_int_equal(plait_wait(puppet->worker, request, 0), PLAIT_PENDING);
    return fetch;
}

TEST(lent_data_counts_only_once_it_is_sealed)
{
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    puppet_frame(puppet, FRAME_SEAL, lend(puppet, &request), NULL, 0);
    assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_OK);
    lend(puppet, &request);
    puppet_frame(puppet, FRAME_WITHDRAW, OFFER, NULL, 0);
    assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_ERR_PEER_CLOSED);
}

TEST(a_withdrawal_takes_the_unfinished_message_even_if_another_has_its_offer)
{
    struct puppet *puppet = *state;
    plait_tag_info info;
    puppet_frame(puppet, FRAME_TAG_ANNOUNCE, 1, (uint64_t[]){100, OFFER, 0, 0}, 4);
    puppet_frame(puppet, FRAME_TAG_FIRST, 2, (uint64_t[]){16, OFFER, 0}, 3);
    puppet_frame(puppet, FRAME_WITHDRAW, OFFER, NULL, 0);
    puppet_frame(puppet, FRAME_TAG_INLINE, 3, NULL, 0);
    while (plait_tag_probe(puppet->worker, NULL, 3, PLAIT_TAG_EXACT, &info) == PLAIT_NONE)
        assert_int_equal(plait_wait(puppet->worker, NULL, PATIENCE_MS), PLAIT_OK);
    assert_int_equal(plait_tag_probe(puppet->worker, NULL, 2, PLAIT_TAG_EXACT, &info), PLAIT_NONE);
}

static void send_fault(struct puppet *puppet, unsigned fault)
{
    static const uint8_t junk[64] = {0xff, 0xff, 0, 0, 1};
    struct packet packet = {.kind = PACKET_FRAMES, .credit = PUPPET_WINDOW};
    const struct {
        unsigned type;
        uint64_t word, body[4];
        size_t count;
    } frames[] = {{0, 0, {0}, 0},
                  {200, 0, {0}, 0},
                  {FRAME_FRAGMENT, 0, {0}, 1},
                  {FRAME_TAG_FIRST, 1, {0}, 1},
                  {FRAME_TAG_FIRST, 1, {4, 0, 0}, 3},
                  {FRAME_TAG_FIRST, 1, {UINT64_MAX, 0}, 2},
                  {FRAME_TAG_ANNOUNCE, 1, {100, 0, 0, 0}, 4},
                  {FRAME_FETCH, 1, {8, 1, 4096, 1}, 4},
                  {FRAME_CHUNK, 1, {0, 0}, 2},
                  {FRAME_SEAL, 1, {0}, 0},
                  {FRAME_AM_INLINE, 9 << 16, {0}, 1},
                  {FRAME_STREAM_INLINE, 0, {0}, 0},
                  {FRAME_STREAM_INLINE, UINT64_C(9) << 32, {0}, 0},
                  {FRAME_RETIRE, RETIRE_AGREE, {0}, 0}};
    if (fault < COUNT_OF(frames)) {
        puppet_frame(puppet, frames[fault].type, frames[fault].word, frames[fault].body,
                     frames[fault].count);
        return;
    }
    fault -= (unsigned)COUNT_OF(frames);
    packet.position = fault == 0;
    packet.acknowledged = fault == 1;
    packet.size = fault == 1 ? 0 : sizeof junk;
    packet.kind = fault == 3 ? PACKET_GREETING : packet.kind;
    puppet_send(puppet, packet, junk);
}

static void expect_refusal(struct puppet *puppet, plait_request *request)
{
    assert_int_equal(plait_wait(puppet->worker, request, PATIENCE_MS), PLAIT_ERR_PROTOCOL);
    assert_contains(plait_request_error(request), "peer 0000000000000001 on tcp/lo sent");
    while (puppet_read(puppet).kind != 0)
        continue;
}

TEST(a_peer_that_breaks_the_protocol_loses_its_link)
{
    for (unsigned fault = 0; fault < 18; fault++) {
        void *own;
        assert_int_equal(puppet_connect(&own), 0);
        struct puppet *puppet = own;
        plait_request named = PLAIT_REQUEST_INIT;
        plait_request open = PLAIT_REQUEST_INIT;
        plait_buffer none = plait_bytes(NULL, 0);
        plait_tag_receive(puppet->worker, puppet->endpoint, 5, PLAIT_TAG_EXACT, none, &named);
        plait_tag_receive(puppet->worker, NULL, 6, PLAIT_TAG_EXACT, none, &open);
        send_fault(puppet, fault);
        puppet_frame(puppet, FRAME_TAG_INLINE, 6, NULL, 0);
        expect_refusal(puppet, &named);
        assert_int_equal(plait_request_status(&open), PLAIT_PENDING);
        puppet_close(&own);
    }
}

TEST(a_chunk_cannot_leave_the_receive_buffer)
{
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    uint8_t data[200];
    uint8_t got[sizeof data] = {0};
    memset(data, 1, sizeof data);
    plait_tag_receive(puppet->worker, NULL, 7, PLAIT_TAG_EXACT, plait_bytes(got, 100), &request);
    uint64_t fetch = announce(puppet, sizeof data);
    puppet->cut = 50;
    send_chunk(puppet, fetch, data, 0, sizeof data);
    expect_refusal(puppet, &request);
    assert_null(memchr(got + 100, 1, 100));
}

TEST(a_link_may_fail_between_two_large_parts_of_a_stream)
{
    enum { PART = 100, EMPTY_SENDS = PUPPET_WINDOW / FRAME_HEADER };
    static plait_request sends[EMPTY_SENDS];
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    uint8_t data[2 * PART] = {0};
    plait_stream_receive_all(puppet->endpoint, plait_bytes(data, sizeof data), &request);
    puppet_frame(puppet, FRAME_STREAM_ANNOUNCE, 0, (uint64_t[]){PART, OFFER, 0, 0}, 4);
    await_frame(puppet, FRAME_FETCH);
    uint64_t fetch = pl_load(puppet->body + FRAME_HEADER + 8, 8);
    /* With the credit used up, the first part's DONE still waits when the link fails. */
    for (size_t i = 0; i < EMPTY_SENDS; i++)
        plait_tag_send(puppet->endpoint, 0, plait_bytes(NULL, 0), &sends[i]);
    puppet_frame(puppet, FRAME_STREAM_ANNOUNCE, 0, (uint64_t[]){PART, OFFER + 1, 0, 0}, 4);
    send_chunk(puppet, fetch, data, 0, PART);
    puppet_frame(puppet, 0, 0, NULL, 0);
    assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_ERR_PROTOCOL);
    assert_int_equal(plait_request_stream_size(&request), PART);
}

TEST(an_active_message_with_too_long_a_header_is_refused)
{
    static uint8_t frame[FRAME_HEADER + PLAIT_AM_HEADER_MAX + 1];
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    uint64_t size = sizeof frame - FRAME_HEADER;
    plait_tag_receive(puppet->worker, puppet->endpoint, 0, 0, plait_bytes(NULL, 0), &request);
    pl_write(pl_write(pl_write(frame, 4, size), 4, FRAME_AM_INLINE), 8, size << 16);
    puppet_send(
        puppet,
        (struct packet){.size = sizeof frame, .kind = PACKET_FRAMES, .credit = PUPPET_WINDOW},
        frame);
    expect_refusal(puppet, &request);
}

#define CONNECTED(name) cmocka_unit_test_setup_teardown(name, puppet_connect, puppet_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(frames_are_retained_until_they_are_acknowledged),
        CONNECTED(the_sender_stops_at_its_credit_and_at_its_own_window),
        CONNECTED(the_receiver_acknowledges_when_asked_and_in_the_end_unasked),
        CONNECTED(the_stream_may_be_cut_at_any_byte),
        CONNECTED(frames_that_come_again_are_dropped),
        CONNECTED(after_a_lost_lane_exactly_the_missing_ranges_are_asked_for),
        CONNECTED(lent_data_counts_only_once_it_is_sealed),
        CONNECTED(a_withdrawal_takes_the_unfinished_message_even_if_another_has_its_offer),
        cmocka_unit_test(a_peer_that_breaks_the_protocol_loses_its_link),
        CONNECTED(a_chunk_cannot_leave_the_receive_buffer),
        CONNECTED(a_link_may_fail_between_two_large_parts_of_a_stream),
        CONNECTED(an_active_message_with_too_long_a_header_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
