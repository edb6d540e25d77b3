/* Sends and receives that check themselves. */
#include "support/transfer.h"

#include "support/check.h"
#include "support/meeting.h"
#include "support/observe.h"
#include "support/payload.h"
#include "support/role.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD_SIZE = 64, UNTOUCHED = 0xa5, SCRIBBLE = 0x3c };

static void count_callback(plait_request *request, plait_status status)
{
    struct transfer *transfer = request->user_data;
    assert_status(transfer->started, PLAIT_PENDING);
    assert_status(plait_request_status(request), status);
    assert_int_not_equal(status, PLAIT_PENDING);
    transfer->callbacks++;
}

struct transfer *transfer_new(size_t size, size_t misalignment)
{
    struct transfer *transfer = allocate(1, sizeof *transfer);
    transfer->block_size = GUARD_SIZE + misalignment + size + GUARD_SIZE;
    transfer->block = allocate(1, transfer->block_size);
    memset(transfer->block, UNTOUCHED, transfer->block_size);
    transfer->buffer = plait_bytes(transfer->block + GUARD_SIZE + misalignment, size);
    memset(&transfer->request, SCRIBBLE, sizeof transfer->request);
    plait_request_init(&transfer->request, count_callback, transfer);
    return transfer;
}

struct transfer *transfer_started(struct transfer *transfer, plait_status status)
{
    assert_status(plait_request_status(&transfer->request), status);
    transfer->started = status;
    return transfer;
}

static uint64_t seed_of(struct message message)
{
    return random_next(&message.tag) ^ message.serial;
}

struct transfer *start_send_from(struct transfer *transfer, plait_endpoint *endpoint,
                                 struct message message)
{
    payload_fill(transfer->buffer.data, message.size, seed_of(message));
    return transfer_started(transfer,
                            (message.synchronous ? plait_tag_send_sync : plait_tag_send)(
                                endpoint, message.tag, transfer->buffer, &transfer->request));
}

struct transfer *start_send(plait_endpoint *endpoint, struct message message)
{
    return start_send_from(transfer_new(message.size, 0), endpoint, message);
}

struct transfer *start_receive(struct role *me, plait_endpoint *source, uint64_t tag, uint64_t mask,
                               size_t capacity)
{
    struct transfer *transfer = transfer_new(capacity, 0);
    return transfer_started(transfer, plait_tag_receive(me->worker, source, tag, mask,
                                                        transfer->buffer, &transfer->request));
}

struct transfer *start_claimed(struct role *me, plait_message *claimed, size_t capacity)
{
    struct transfer *transfer = transfer_new(capacity, 0);
    return transfer_started(
        transfer, plait_message_receive(me->worker, claimed, transfer->buffer, &transfer->request));
}

struct transfer *start_flush(plait_endpoint *endpoint)
{
    struct transfer *transfer = transfer_new(0, 0);
    return transfer_started(transfer, plait_endpoint_flush(endpoint, &transfer->request));
}

struct transfer *start_close(struct role *me, plait_endpoint *endpoint, int timeout_ms)
{
    if (endpoint == me->endpoint)
        me->endpoint = NULL;
    struct transfer *transfer = transfer_new(0, 0);
    return transfer_started(transfer,
                            plait_endpoint_close(endpoint, timeout_ms, &transfer->request));
}

struct transfer *expect_message(struct role *me, struct message message)
{
    return start_receive(me, NULL, message.tag, PLAIT_TAG_EXACT, message.size);
}

bool is_pending(const struct transfer *transfer)
{
    return plait_request_status(&transfer->request) == PLAIT_PENDING;
}

static void assert_untouched(const unsigned char *start, const unsigned char *end)
{
    if (start[0] != UNTOUCHED || memcmp(start, start + 1, (size_t)(end - start) - 1) != 0)
        fail_msg("%s", "a byte outside the message has changed");
}

static void assert_only_start_written(const struct transfer *transfer, size_t size)
{
    const unsigned char *data = transfer->buffer.data;
    assert_untouched(transfer->block, data);
    assert_untouched(data + size, transfer->block + transfer->block_size);
}

plait_status end_transfer(struct role *me, struct transfer *transfer)
{
    plait_status status =
        me->worker ? finish(me, &transfer->request) : plait_request_status(&transfer->request);
    assert_int_equal(transfer->callbacks, transfer->started == PLAIT_PENDING);
    assert_only_start_written(transfer, transfer->buffer.size);
    /* Unlike memset, this is not optimised away before a free. */
    explicit_bzero(transfer->block, transfer->block_size);
    free(transfer->block);
    explicit_bzero(transfer, sizeof *transfer);
    free(transfer);
    return status;
}

void end_receive_from(struct role *me, struct transfer *transfer, struct message message,
                      unsigned sender)
{
    bool fits = message.size <= transfer->buffer.size;
    assert_status(finish(me, &transfer->request), fits ? PLAIT_OK : PLAIT_ERR_TRUNCATED);
    const plait_tag_info *info = plait_request_tag_info(&transfer->request);
    assert_int_equal(info->tag, message.tag);
    assert_int_equal(info->size, message.size);
    assert_int_equal(info->source, id_of(me, sender));

    size_t placed = fits ? message.size : transfer->buffer.size;
    payload_check(transfer->buffer.data, placed, seed_of(message));
    assert_only_start_written(transfer, placed);
    end_transfer(me, transfer);
}

void end_receive(struct role *me, struct transfer *transfer, struct message message)
{
    end_receive_from(me, transfer, message, me->partner);
}

bool end_receive_unless(struct role *me, struct transfer *transfer, struct message message,
                        plait_status excuse)
{
    bool excused = finish(me, &transfer->request) == excuse;
    if (excused)
        end_transfer(me, transfer);
    else
        end_receive(me, transfer, message);
    return !excused;
}

void cancel_receive(struct role *me, struct transfer *transfer)
{
    assert_ok(plait_cancel(me->worker, &transfer->request));
    assert_int_equal(transfer->callbacks, 0);
    assert_status(finish(me, &transfer->request), PLAIT_ERR_CANCELED);
    const plait_tag_info *info = plait_request_tag_info(&transfer->request);
    assert_true(info->tag == 0 && info->size == 0 && info->source == 0);
    assert_only_start_written(transfer, 0);
    end_transfer(me, transfer);
}

void send_message(struct role *me, struct message message)
{
    assert_ok(end_transfer(me, start_send(me->endpoint, message)));
}

void receive_message(struct role *me, struct message message)
{
    end_receive(me, expect_message(me, message), message);
}

void pass_message(struct role *me, struct message message)
{
    if (me->index == SENDER)
        send_message(me, message);
    else if (me->index == RECEIVER)
        receive_message(me, message);
}

plait_tag_info await_message(struct role *me, uint64_t tag)
{
    plait_tag_info info;
    while (plait_tag_probe(me->worker, NULL, tag, PLAIT_TAG_EXACT, &info) == PLAIT_NONE)
        advance(me);
    return info;
}

struct sizes connect_roles(struct role *me)
{
    const uint64_t greeting = 0xc0ffee00;
    struct sizes sizes = {{0}};
    if (me->index <= RECEIVER) {
        send_message(me, (struct message){.tag = greeting + me->index});
        receive_message(me, (struct message){.tag = greeting + me->partner});
        assert_ok(flush_endpoint(me, me->endpoint));
        plait_endpoint_info info = query(me->endpoint);
        assert_int_equal(info.state, PLAIT_ENDPOINT_CONNECTED);
        sizes = (struct sizes){
            {info.inline_max, info.eager_max, info.fragments_max, info.fragments_max + 3 * MIB}};
    }
    share(me, SENDER, &sizes, sizeof sizes);
    return sizes;
}

size_t random_size(uint64_t *state, const struct sizes *sizes)
{
    size_t choice = random_below(state, 20);
    if (choice == 0)
        return random_below(state, 2 * sizes->of[FRAGMENTS] + 2);
    if (choice < 4)
        return random_below(state, 2 * sizes->of[EAGER] + 2);
    return random_below(state, 2 * sizes->of[INLINE] + 2);
}

struct burst overflowing_burst(struct message message)
{
    return (struct burst){.message = message, .count = 24 * MIB / message.size};
}

void start_burst(struct burst *burst, plait_endpoint *endpoint)
{
    burst->transfers = allocate(burst->count, sizeof(struct transfer *));
    struct message message = burst->message;
    for (message.serial = 0; message.serial < burst->count; message.serial++)
        burst->transfers[message.serial] = start_send(endpoint, message);
}

void end_burst(struct role *me, struct burst *burst)
{
    for (size_t i = 0; i < burst->count; i++)
        assert_ok(end_transfer(me, burst->transfers[i]));
    free(burst->transfers);
}

void receive_burst(struct role *me, const struct burst *burst)
{
    struct message message = burst->message;
    for (message.serial = 0; message.serial < burst->count; message.serial++)
        receive_message(me, message);
}
