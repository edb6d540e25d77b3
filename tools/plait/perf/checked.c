/* The one-sided loops under --verify. An access tells its target nothing, so the sides take turns
 * with a batch of them: one side writes and signals, the other checks and signals back. */
#include "perf/access.h"

#include "failure.h"
#include "perf/flight.h"
#include "perf/pattern.h"

#include <inttypes.h>
#include <string.h>

/* It is odd, and changes every byte of the word. */
#define ADDEND UINT64_C(0x0123456789abcdef)

enum { ADDITIONS_PER_BATCH = 64 };

static plait_buffer place(const struct side *side, uint64_t index)
{
    return memory_buffer(side->target.memory, side->target.data + index * side->shape.size,
                         side->shape.size);
}

static bool put_batch(struct side *side, uint64_t count)
{
    struct window *window = &side->sends;
    for (uint64_t i = 0; i < count; i++) {
        if (!flight_make_room(side, window))
            return false;
        struct slot *slot = window->vacant;
        if (!pattern_fill(slot->buffer, plait_worker_id(side->worker), window->numbered++))
            return false;
        plait_status status = plait_put(side->endpoint, side->target.key, i * side->shape.size,
                                        slot->buffer, &slot->request);
        if (!flight_started(side, window, status))
            return false;
    }
    if (plait_endpoint_fence(side->endpoint) != PLAIT_OK)
        return fail("lost the other side: %s", plait_last_error());
    return side_signal(side) && flight_wait_all(side, window);
}

static bool check_batch(struct side *side, uint64_t count)
{
    if (!side_await_signal(side))
        return false;
    for (uint64_t i = 0; i < count; i++)
        if (!pattern_check(place(side, i), side->peer, side->receives.numbered++))
            return false;
    return true;
}

static bool fill_batch(struct side *side, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        if (!pattern_fill(place(side, i), plait_worker_id(side->worker), side->sends.numbered++))
            return false;
    return side_signal(side);
}

static bool get_batch(struct side *side, uint64_t count)
{
    struct window *window = &side->receives;
    if (!side_await_signal(side))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        if (!flight_make_room(side, window))
            return false;
        struct slot *slot = window->vacant;
        slot->number = window->numbered++;
        plait_status status = plait_get(side->endpoint, side->target.key, i * side->shape.size,
                                        slot->buffer, &slot->request);
        if (!flight_started(side, window, status))
            return false;
    }
    return flight_wait_all(side, window);
}

static bool check_word(const struct side *side, const void *word, uint64_t additions)
{
    uint64_t found;
    uint64_t expected = additions * ADDEND;
    if (side->shape.size == sizeof(uint32_t)) {
        uint32_t narrow;
        memcpy(&narrow, word, sizeof narrow);
        found = narrow;
        expected = (uint32_t)expected;
    } else {
        memcpy(&found, word, sizeof found);
    }
    return found == expected ||
           fail("the word differs after %" PRIu64 " additions: 0x%" PRIx64 " instead of 0x%" PRIx64,
                additions, found, expected);
}

/* Additions are numbered as messages are: as sends here, and as receives at the target. */
static bool add_batch(struct side *side, uint64_t count)
{
    for (; count > 0; count--)
        if (!access_fetch_add(side, ADDEND) ||
            !check_word(side, &side->target.fetched, side->sends.numbered++))
            return false;
    return side_signal(side);
}

static bool check_sum(struct side *side, uint64_t count)
{
    side->receives.numbered += count;
    return side_await_signal(side) && check_word(side, side->target.data, side->receives.numbered);
}

static bool confirm(struct side *side, uint64_t count)
{
    (void)count;
    return side_signal(side);
}

static bool await_confirmation(struct side *side, uint64_t count)
{
    (void)count;
    return side_await_signal(side);
}

static bool in_batches(struct side *side, uint64_t iterations, uint64_t most, test_loop *first,
                       test_loop *second)
{
    while (iterations > 0) {
        uint64_t count = iterations < most ? iterations : most;
        if (!first(side, count) || !second(side, count))
            return false;
        iterations -= count;
    }
    return true;
}

#define LOOP(name, most, first, second)                           \
    static bool name(struct side *side, uint64_t iterations)      \
    {                                                             \
        return in_batches(side, iterations, most, first, second); \
    }

LOOP(put_and_check, side->target.places, put_batch, check_batch)
LOOP(check_and_put, side->target.places, check_batch, put_batch)
LOOP(put_source, side->target.places, put_batch, await_confirmation)
LOOP(put_sink, side->target.places, check_batch, confirm)
LOOP(get_source, side->target.places, fill_batch, await_confirmation)
LOOP(get_sink, side->target.places, get_batch, confirm)
LOOP(get_alone, side->target.places, fill_batch, get_batch)
LOOP(add_source, ADDITIONS_PER_BATCH, add_batch, await_confirmation)
LOOP(add_sink, ADDITIONS_PER_BATCH, check_sum, confirm)
LOOP(add_alone, ADDITIONS_PER_BATCH, add_batch, check_sum)

const struct loops put_latency_checked = {put_and_check, check_and_put, put_and_check};
const struct loops put_bandwidth_checked = {put_source, put_sink, put_and_check};
const struct loops get_bandwidth_checked = {get_sink, get_source, get_alone};
const struct loops atomic_latency_checked = {add_source, add_sink, add_alone};
