/* The measuring loops. A message can cost under 20 ns, so they read no clock, allocate nothing and
 * divide nothing, and --verify is a branch that is never taken without it. */
#include "perf/tests.h"

#include "failure.h"
#include "perf/am.h"
#include "perf/pattern.h"

#include <inttypes.h>
#include <string.h>

static bool verify(const struct side *side, const struct slot *slot)
{
    /* Only one of the two applies to a request, and the other is 0. */
    size_t size =
        plait_request_tag_info(&slot->request)->size + plait_request_received(&slot->request);
    if (size != slot->buffer.size)
        return fail("message %" PRIu64 " differs in length: %zu bytes instead of %zu", slot->number,
                    size, slot->buffer.size);
    return pattern_check(slot->buffer, side->peer, slot->number);
}

static inline bool ended(struct side *side, const struct window *window, const struct slot *slot,
                         plait_status status)
{
    if (status != PLAIT_OK)
        return side_fail(side, &slot->request, status);
    return window == &side->sends || !side->shape.verify || verify(side, slot);
}

static inline bool started(struct side *side, struct window *window, plait_status status)
{
    if (status != PLAIT_PENDING)
        return ended(side, window, window->vacant, status);
    window_push(window);
    return true;
}

static inline bool wait_oldest(struct side *side, struct window *window)
{
    struct slot *slot = window_pop(window);
    return ended(side, window, slot, plait_wait(side->worker, &slot->request, side->wait_ms));
}

static inline bool wait_all(struct side *side, struct window *window)
{
    while (window->pending > 0)
        if (!wait_oldest(side, window))
            return false;
    return true;
}

/* Each loop is written once, and compiled once for each kind of message. */
#define FOR_EACH_KIND __attribute__((always_inline)) static inline

enum kind { TAG, AM, STREAM };

FOR_EACH_KIND bool send_next(struct side *side, enum kind kind)
{
    struct window *window = &side->sends;
    if (window_is_full(window) && !wait_oldest(side, window))
        return false;
    struct slot *slot = window->vacant;
    if (side->shape.verify)
        pattern_fill(slot->buffer, plait_worker_id(side->worker), window->numbered++);
    return started(
        side, window,
        kind == TAG  ? plait_tag_send(side->endpoint, TAG_DATA, slot->buffer, &slot->request)
        : kind == AM ? plait_am_send(side->endpoint, AM_DATA, NULL, 0, slot->buffer, &slot->request)
                     : plait_stream_send(side->endpoint, slot->buffer, &slot->request));
}

/* A tagged receive names its source, so that it fails as soon as the other side dies. */
FOR_EACH_KIND bool receive_next(struct side *side, enum kind kind)
{
    struct window *window = &side->receives;
    const plait_am *am = NULL;
    if (kind == AM && !am_next(side, &am))
        return false;
    if (kind == AM && !am)
        return true;
    if (window_is_full(window) && !wait_oldest(side, window))
        return false;
    struct slot *slot = window->vacant;
    if (side->shape.verify)
        slot->number = window->numbered++;
    plait_status status =
        kind == TAG  ? plait_tag_receive(side->worker, side->endpoint, TAG_DATA, PLAIT_TAG_EXACT,
                                         slot->buffer, &slot->request)
        : kind == AM ? plait_am_receive(side->worker, am, slot->buffer, &slot->request)
                     : plait_stream_receive_all(side->endpoint, slot->buffer, &slot->request);
    if (kind == AM)
        plait_am_release(side->worker, am);
    return started(side, window, status);
}

FOR_EACH_KIND bool ping(struct side *side, uint64_t iterations, enum kind kind)
{
    for (; iterations > 0; iterations--)
        if (!send_next(side, kind) || !receive_next(side, kind) || !wait_all(side, &side->sends) ||
            !wait_all(side, &side->receives))
            return false;
    return true;
}

/* As ping, half a turn later. */
FOR_EACH_KIND bool pong(struct side *side, uint64_t iterations, enum kind kind)
{
    return receive_next(side, kind) && wait_all(side, &side->receives) &&
           ping(side, iterations - 1, kind) && send_next(side, kind) &&
           wait_all(side, &side->sends);
}

FOR_EACH_KIND bool source(struct side *side, uint64_t iterations, enum kind kind)
{
    for (; iterations > 0; iterations--)
        if (!send_next(side, kind))
            return false;
    return wait_all(side, &side->sends) && side_await_signal(side);
}

FOR_EACH_KIND bool sink(struct side *side, uint64_t iterations, enum kind kind)
{
    for (; iterations > 0; iterations--)
        if (!receive_next(side, kind))
            return false;
    return wait_all(side, &side->receives) && side_signal(side);
}

FOR_EACH_KIND bool both(struct side *side, uint64_t iterations, enum kind kind)
{
    for (; iterations > 0; iterations--)
        if (!send_next(side, kind) || !receive_next(side, kind))
            return false;
    return wait_all(side, &side->sends) && wait_all(side, &side->receives);
}

#define LOOP(loop, kind)                                              \
    static bool loop##_##kind(struct side *side, uint64_t iterations) \
    {                                                                 \
        return loop(side, iterations, kind);                          \
    }

LOOP(ping, TAG)
LOOP(pong, TAG)
LOOP(source, TAG)
LOOP(sink, TAG)
LOOP(both, TAG)
LOOP(ping, AM)
LOOP(pong, AM)
LOOP(source, AM)
LOOP(sink, AM)
LOOP(both, AM)
LOOP(source, STREAM)
LOOP(sink, STREAM)
LOOP(both, STREAM)

const struct test tests[] = {
    {"tag-latency", true, true, ping_TAG, pong_TAG, ping_TAG},
    {"tag-bandwidth", true, false, source_TAG, sink_TAG, both_TAG},
    {"am-latency", false, true, ping_AM, pong_AM, ping_AM},
    {"am-bandwidth", false, false, source_AM, sink_AM, both_AM},
    {"stream-bandwidth", false, false, source_STREAM, sink_STREAM, both_STREAM},
    {NULL, false, false, NULL, NULL, NULL},
};

const struct test *test_find(const char *name)
{
    for (const struct test *test = tests; test->name; test++)
        if (strcmp(test->name, name) == 0)
            return test;
    return NULL;
}

const char *test_names(void)
{
    static char names[512];
    names[0] = '\0';
    for (const struct test *test = tests; test->name; test++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used > 0 ? ", " : "", test->name);
    }
    return names;
}
