/* The table of tests, and the loops of those that send messages. One can cost under 20 ns, so they
 * read no clock, allocate nothing and divide nothing, and --verify is a branch that is never taken
 * without it. */
#include "perf/tests.h"

#include "perf/access.h"
#include "perf/am.h"
#include "perf/flight.h"
#include "perf/pattern.h"

#include <string.h>

/* Each loop is written once, and compiled once for each kind of message. */
#define FOR_EACH_KIND __attribute__((always_inline)) static inline

enum kind { TAG, AM, STREAM };

FOR_EACH_KIND bool send_next(struct side *side, enum kind kind)
{
    struct window *window = &side->sends;
    if (!flight_make_room(side, window))
        return false;
    struct slot *slot = window->vacant;
    if (side->shape.verify &&
        !pattern_fill(slot->buffer, plait_worker_id(side->worker), window->numbered++))
        return false;
    return flight_started(
        side, window,
        kind == TAG  ? plait_tag_send(side->part, TAG_DATA, slot->buffer, &slot->request)
        : kind == AM ? plait_am_send(side->endpoint, AM_DATA, NULL, 0, slot->buffer, &slot->request)
                     : plait_stream_send(side->part, slot->buffer, &slot->request));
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
    if (!flight_make_room(side, window))
        return false;
    struct slot *slot = window->vacant;
    if (side->shape.verify)
        slot->number = window->numbered++;
    plait_status status =
        kind == TAG  ? plait_tag_receive(side->worker, side->endpoint, TAG_DATA, PLAIT_TAG_EXACT,
                                         slot->buffer, &slot->request)
        : kind == AM ? plait_am_receive(side->worker, am, slot->buffer, &slot->request)
                     : plait_stream_receive_all(side->part, slot->buffer, &slot->request);
    if (kind == AM)
        plait_am_release(side->worker, am);
    return flight_started(side, window, status);
}

FOR_EACH_KIND bool ping(struct side *side, uint64_t iterations, enum kind kind)
{
    for (; iterations > 0; iterations--)
        if (!send_next(side, kind) || !receive_next(side, kind) ||
            !flight_wait_all(side, &side->sends) || !flight_wait_all(side, &side->receives))
            return false;
    return true;
}

/* As ping, half a turn later. */
FOR_EACH_KIND bool pong(struct side *side, uint64_t iterations, enum kind kind)
{
    return receive_next(side, kind) && flight_wait_all(side, &side->receives) &&
           ping(side, iterations - 1, kind) && send_next(side, kind) &&
           flight_wait_all(side, &side->sends);
}

FOR_EACH_KIND bool source(struct side *side, uint64_t iterations, enum kind kind)
{
    for (; iterations > 0; iterations--)
        if (!send_next(side, kind))
            return false;
    return flight_wait_all(side, &side->sends) && side_await_signal(side);
}

FOR_EACH_KIND bool sink(struct side *side, uint64_t iterations, enum kind kind)
{
    for (; iterations > 0; iterations--)
        if (!receive_next(side, kind))
            return false;
    return flight_wait_all(side, &side->receives) && side_signal(side);
}

FOR_EACH_KIND bool both(struct side *side, uint64_t iterations, enum kind kind)
{
    for (; iterations > 0; iterations--)
        if (!send_next(side, kind) || !receive_next(side, kind))
            return false;
    return flight_wait_all(side, &side->sends) && flight_wait_all(side, &side->receives);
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

static const struct loops tag_latency = {ping_TAG, pong_TAG, ping_TAG};
static const struct loops tag_bandwidth = {source_TAG, sink_TAG, both_TAG};
static const struct loops am_latency = {ping_AM, pong_AM, ping_AM};
static const struct loops am_bandwidth = {source_AM, sink_AM, both_AM};
static const struct loops stream_bandwidth = {source_STREAM, sink_STREAM, both_STREAM};

const struct test tests[] = {
    {"tag-latency", &tag_latency, &tag_latency, BY_DEFAULT | SERIAL | TO_AND_FRO, 0},
    {"tag-bandwidth", &tag_bandwidth, &tag_bandwidth, BY_DEFAULT, 0},
    {"am-latency", &am_latency, &am_latency, SERIAL | TO_AND_FRO, 0},
    {"am-bandwidth", &am_bandwidth, &am_bandwidth, 0, 0},
    {"stream-bandwidth", &stream_bandwidth, &stream_bandwidth, 0, 0},
    {"put-latency", &put_latency, &put_latency_checked, ONE_SIDED | SERIAL | TO_AND_FRO, 0},
    {"put-bandwidth", &put_bandwidth, &put_bandwidth_checked, ONE_SIDED, 0},
    {"get-bandwidth", &get_bandwidth, &get_bandwidth_checked, ONE_SIDED, 0},
    {"atomic-latency", &atomic_latency, &atomic_latency_checked, ONE_SIDED | SERIAL | ON_WORDS, 0},
    {"barrier", NULL, NULL, SERIAL, PLAIT_BARRIER},
    {"allreduce", NULL, NULL, SERIAL, PLAIT_ALLREDUCE},
    {"broadcast", NULL, NULL, SERIAL, PLAIT_BROADCAST},
    {"alltoall", NULL, NULL, SERIAL, PLAIT_ALLTOALL},
    {NULL, NULL, NULL, 0, 0},
};

const char *test_refuses_size(const struct test *test, size_t size)
{
    if (test->collective == PLAIT_BARRIER)
        return size == 0 ? NULL : "0 bytes";
    if (test->collective == PLAIT_ALLREDUCE)
        return size % sizeof(float) == 0 ? NULL : "a multiple of 4 bytes";
    if (test->traits & ON_WORDS)
        return size == sizeof(uint32_t) || size == sizeof(uint64_t) ? NULL : "4 or 8 bytes";
    return test->plain == &put_latency && size == 0 ? "at least 1 byte" : NULL;
}

bool test_takes_memory(const struct test *test, enum memory memory)
{
    return memory == MEMORY_HOST ||
           (!test->collective && test->plain != &put_latency && test->plain != &atomic_latency);
}

bool test_takes_threads(const struct test *test, enum memory memory)
{
    return !(test->traits & SERIAL) && memory == MEMORY_HOST;
}

struct shape test_shape(const struct test *test, size_t size, unsigned window, bool verify)
{
    return (struct shape){.size = size,
                          .window = test->traits & SERIAL ? 1 : window,
                          .verify = verify,
                          .one_sided = (test->traits & ONE_SIDED) != 0};
}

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
