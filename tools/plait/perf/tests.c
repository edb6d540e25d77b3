/* The measuring loops. A message can cost under 20 ns, so they read no clock, allocate nothing and
 * divide nothing, and --verify is a branch that is never taken without it. */
#include "perf/tests.h"

#include "failure.h"
#include "perf/pattern.h"

#include <inttypes.h>
#include <string.h>

static bool verify(const struct side *side, const struct slot *slot)
{
    size_t size = plait_request_tag_info(&slot->request)->size;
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

__attribute__((always_inline)) static inline bool send_next(struct side *side)
{
    struct window *window = &side->sends;
    if (window_is_full(window) && !wait_oldest(side, window))
        return false;
    struct slot *slot = window->vacant;
    if (side->shape.verify)
        pattern_fill(slot->buffer, plait_worker_id(side->worker), window->numbered++);
    return started(side, window,
                   plait_tag_send(side->endpoint, TAG_DATA, slot->buffer, &slot->request));
}

/* The receive names its source, so that it fails as soon as the other side dies. */
__attribute__((always_inline)) static inline bool receive_next(struct side *side)
{
    struct window *window = &side->receives;
    if (window_is_full(window) && !wait_oldest(side, window))
        return false;
    struct slot *slot = window->vacant;
    if (side->shape.verify)
        slot->number = window->numbered++;
    return started(side, window,
                   plait_tag_receive(side->worker, side->endpoint, TAG_DATA, PLAIT_TAG_EXACT,
                                     slot->buffer, &slot->request));
}

static bool tag_ping(struct side *side, uint64_t iterations)
{
    for (; iterations > 0; iterations--)
        if (!send_next(side) || !receive_next(side) || !wait_all(side, &side->sends) ||
            !wait_all(side, &side->receives))
            return false;
    return true;
}

/* As tag_ping, half a turn later. */
static bool tag_pong(struct side *side, uint64_t iterations)
{
    return receive_next(side) && wait_all(side, &side->receives) &&
           tag_ping(side, iterations - 1) && send_next(side) && wait_all(side, &side->sends);
}

static bool tag_source(struct side *side, uint64_t iterations)
{
    for (; iterations > 0; iterations--)
        if (!send_next(side))
            return false;
    return wait_all(side, &side->sends) && side_await_signal(side);
}

static bool tag_sink(struct side *side, uint64_t iterations)
{
    for (; iterations > 0; iterations--)
        if (!receive_next(side))
            return false;
    return wait_all(side, &side->receives) && side_signal(side);
}

static bool tag_source_and_sink(struct side *side, uint64_t iterations)
{
    for (; iterations > 0; iterations--)
        if (!receive_next(side) || !send_next(side))
            return false;
    return wait_all(side, &side->sends) && wait_all(side, &side->receives);
}

const struct test tests[] = {
    {"tag-latency", true, tag_ping, tag_pong, tag_ping},
    {"tag-bandwidth", false, tag_source, tag_sink, tag_source_and_sink},
    {NULL, false, NULL, NULL, NULL},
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
