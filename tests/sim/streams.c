/* The streams of a paired bond. Each side sends a run of noise, and reads the other's to its end.
 */
#include "sim/model.h"

#include <string.h>

static void count_read(struct side *side, size_t size, bool is_right)
{
    REQUIRE(is_right && size <= side->other->stream_sent - side->stream_received,
            "bond %u's stream is wrong in the %zu bytes at %zu", side->bond->index, size,
            side->stream_received);
    side->stream_received += size;
}

static const uint8_t *next_bytes(const struct side *side)
{
    return side->other->stream + side->stream_received;
}

static void received(struct operation *operation, plait_status status)
{
    struct side *side = operation->side;
    const struct side *other = side->other;
    size_t size = plait_request_stream_size(&operation->request);
    count_read(side, size, memory_starts_with(&operation->memory, next_bytes(side), size));
    if (status == PLAIT_OK) {
        chore_soon(side->actor, stream_read, side);
        return;
    }
    if (status == PLAIT_END)
        REQUIRE((other->stream_ended || other->state != SIDE_OPEN || other->actor->leaving) &&
                    (side->stream_received == other->stream_sent),
                "bond %u's stream ends after %zu of %zu bytes", side->bond->index,
                side->stream_received, other->stream_sent);
    else if (status != PLAIT_ERR_CANCELED || side->bond->fate == SOUND)
        operation_expect_success(operation, status);
    side->stream_over = true;
    side_review(side);
}

static void borrow(struct side *side)
{
    const void *data;
    size_t size;
    if (plait_stream_borrow(side->endpoint, &data, &size) != PLAIT_OK)
        return;
    size = spread(1, size);
    count_read(side, size, memcmp(data, next_bytes(side), size) == 0);
    REQUIRE(plait_stream_consume(side->endpoint, size) == PLAIT_OK, "%s", plait_last_error());
}

void stream_read(void *subject)
{
    struct side *side = subject;
    if (!side->endpoint)
        return;
    if (one_in(4))
        borrow(side);
    struct operation *operation = operation_open(side->actor, side, "stream receive", received);
    size_t left = side->other->stream_sent - side->stream_received;
    memory_open(&operation->memory, 1 + (one_in(2) ? draw_size() : below(2 * left + 1)), NULL);
    operation->waits = true;
    operation_started(operation,
                      (one_in(4) ? plait_stream_receive_all : plait_stream_receive)(
                          side->endpoint, operation->memory.buffer, &operation->request));
}

void stream_send(struct side *side)
{
    if (!side->bond->paired)
        return;
    struct operation *operation = operation_open(side->actor, side, "stream send", NULL);
    size_t size = pl_min(draw_size(), NOISE_RUN - side->stream_sent);
    memory_open(&operation->memory, size, side->stream + side->stream_sent);
    side->stream_sent += size;
    operation_started(operation, plait_stream_send(side->endpoint, operation->memory.buffer,
                                                   &operation->request));
}

void stream_end(void *subject)
{
    struct side *side = subject;
    if (!side->endpoint || side->stream_ended)
        return;
    struct operation *operation = operation_open(side->actor, side, "stream end", NULL);
    side->stream_ended = true;
    operation_started(operation, plait_stream_end(side->endpoint, &operation->request));
    side_review(side);
}
