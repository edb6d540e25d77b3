/* Each kind of operation is a strand, which keeps a few of them going. An operation's number
 * decides its size and its bytes, so one that is lost, repeated, reordered or damaged fails a
 * check. */
#include "traffic.h"

#include <stdlib.h>
#include <string.h>

/* Operation N of a strand uses slot N % SLOTS, and waits until that is free. */
enum { SLOTS = 4, SIZE_BITS = 21 };

/* A strand that receives comes just after the one that feeds it. */
enum strand_kind {
    TAG_SENDS,
    TAG_RECEIVES,
    AM_SENDS,
    AM_RECEIVES,
    STREAM_SENDS,
    STREAM_RECEIVES,
    FENCED,
    FLUSHED,
    ATOMICS,
    STRANDS
};

/* What each side opens to the other. */
struct window {
    uint64_t words[SLOTS];
    uint64_t total;
    unsigned char fenced[SLOTS][1 << SIZE_BITS];
    unsigned char flushed[SLOTS][1 << SIZE_BITS];
};

struct strand {
    uint64_t started, ended, mark;
    bool busy[SLOTS];
};

struct traffic {
    struct role *me;
    plait_endpoint *endpoint;
    unsigned id;
    struct window *window;
    plait_region *region;
    plait_key *key;
    struct strand strands[STRANDS];
    uint64_t limits[STRANDS]; /* The number at which each strand stops. */
    uint64_t words[SLOTS];    /* What the peer's hold once the atomics in flight have run. */
    bool doomed;
    unsigned failures;
};

struct operation {
    struct traffic *traffic;
    enum strand_kind kind;
    uint64_t number;
    uint64_t seed;
    size_t size;
    void *source;
    void *target; /* Must end up with the seed's payload. */
    uint64_t fetched, expected;
    plait_request requests[2];
    unsigned pending;
    bool failed;
};

static void pump(struct traffic *traffic);

static bool receives(enum strand_kind kind)
{
    return kind == TAG_RECEIVES || kind == AM_RECEIVES || kind == STREAM_RECEIVES;
}

/* Sizes are spread evenly over the powers of two, so that every protocol has its share. */
static void choose_payload(struct operation *operation, uint64_t number)
{
    const struct role *me = operation->traffic->me;
    bool incoming = receives(operation->kind);
    unsigned sender = incoming ? me->partner : me->index;
    operation->seed =
        number << 8 | (operation->kind - incoming) << 4 | operation->traffic->id << 1 | sender;
    uint64_t state = operation->seed;
    size_t bits = 4 + random_below(&state, SIZE_BITS - 3);
    operation->size = 1 + random_below(&state, (size_t)1 << bits);
}

static plait_buffer source_of(struct operation *operation)
{
    operation->source = allocate(operation->size, 1);
    payload_fill(operation->source, operation->size, operation->seed);
    return plait_bytes(operation->source, operation->size);
}

static plait_buffer target_of(struct operation *operation)
{
    operation->target = allocate(operation->size, 1);
    return plait_bytes(operation->target, operation->size);
}

static void judge(struct operation *operation, plait_status status, const char *error)
{
    if (status == PLAIT_OK)
        return;
    if (status != PLAIT_ERR_PEER_LOST || !operation->traffic->doomed)
        fail_msg("operation %llu of strand %d, of %zu bytes, ended with \"%s\": %s",
                 (unsigned long long)operation->number, operation->kind, operation->size,
                 plait_status_text(status), error);
    assert_contains(error, " ");
    operation->failed = true;
    operation->traffic->failures++;
}

static void verify(const struct operation *operation)
{
    if (operation->kind == TAG_RECEIVES) {
        const plait_tag_info *info = plait_request_tag_info(&operation->requests[0]);
        assert_int_equal(info->tag, operation->number);
        assert_int_equal(info->size, operation->size);
    }
    if (operation->target)
        payload_check(operation->target, operation->size, operation->seed);
    assert_int_equal(operation->fetched, operation->expected);
}

static void end_if_done(struct operation *operation)
{
    if (operation->pending > 0)
        return;
    if (!operation->failed)
        verify(operation);
    /* Whatever is sent again from this buffer will now be wrong. */
    if (operation->source)
        explicit_bzero(operation->source, operation->size);
    struct strand *strand = &operation->traffic->strands[operation->kind];
    strand->busy[operation->number % SLOTS] = false;
    strand->ended++;
    free(operation->source);
    free(operation->target);
    free(operation);
}

static void on_end(plait_request *request, plait_status status)
{
    struct operation *operation = request->user_data;
    struct traffic *traffic = operation->traffic;
    judge(operation, status, plait_request_error(request));
    operation->pending--;
    end_if_done(operation);
    pump(traffic);
}

static struct operation *next_operation(struct traffic *traffic, enum strand_kind kind)
{
    struct strand *strand = &traffic->strands[kind];
    struct operation *operation = allocate(1, sizeof *operation);
    operation->traffic = traffic;
    operation->kind = kind;
    operation->number = strand->started++;
    strand->busy[operation->number % SLOTS] = true;
    choose_payload(operation, operation->number);
    for (size_t i = 0; i < COUNT(operation->requests); i++)
        plait_request_init(&operation->requests[i], on_end, operation);
    return operation;
}

/* Takes what a call returned that was given one of the operation's requests. */
static void track(struct operation *operation, plait_status status)
{
    if (status == PLAIT_PENDING)
        operation->pending++;
    else
        judge(operation, status, plait_last_error());
}

static void on_active_message(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct operation *operation = next_operation(user_data, AM_RECEIVES);
    uint64_t number;
    assert_int_equal(am->header_size, sizeof number);
    memcpy(&number, am->header, sizeof number);
    assert_int_equal(number, operation->number);
    assert_int_equal(am->size, operation->size);
    track(operation, plait_am_receive(worker, am, target_of(operation), operation->requests));
    end_if_done(operation);
}

/* The get must see the put, with only a fence between them. */
static void start_fenced(struct operation *operation)
{
    const struct traffic *traffic = operation->traffic;
    size_t offset = offsetof(struct window, fenced) + (operation->number % SLOTS << SIZE_BITS);
    track(operation, plait_put(traffic->endpoint, traffic->key, offset, source_of(operation),
                               &operation->requests[0]));
    track(operation, plait_endpoint_fence(traffic->endpoint));
    track(operation, plait_get(traffic->endpoint, traffic->key, offset, target_of(operation),
                               &operation->requests[1]));
}

/* Each slot takes turns: a put with a flush, and then a get that must see it. */
static void start_flushed(struct operation *operation)
{
    const struct traffic *traffic = operation->traffic;
    size_t offset = offsetof(struct window, flushed) + (operation->number % SLOTS << SIZE_BITS);
    if (operation->number / SLOTS % 2 == 0) {
        track(operation, plait_put(traffic->endpoint, traffic->key, offset, source_of(operation),
                                   &operation->requests[0]));
        track(operation, plait_endpoint_flush(traffic->endpoint, &operation->requests[1]));
    } else {
        choose_payload(operation, operation->number - SLOTS);
        track(operation, plait_get(traffic->endpoint, traffic->key, offset, target_of(operation),
                                   &operation->requests[0]));
    }
}

/* Operation N adds N + 1 to its slot's word, whose former value is known, and to the total. */
static void start_atomics(struct operation *operation)
{
    struct traffic *traffic = operation->traffic;
    size_t slot = operation->number % SLOTS;
    uint64_t amount = operation->number + 1;
    operation->fetched = UINT64_MAX;
    operation->expected = traffic->words[slot];
    traffic->words[slot] += amount;
    track(operation,
          plait_atomic(traffic->endpoint, traffic->key, slot * sizeof amount, PLAIT_ATOMIC_ADD,
                       sizeof amount, amount, 0, &operation->fetched, &operation->requests[0]));
    track(operation,
          plait_atomic(traffic->endpoint, traffic->key, offsetof(struct window, total),
                       PLAIT_ATOMIC_ADD, sizeof amount, amount, 0, NULL, &operation->requests[1]));
}

static void start(struct operation *operation)
{
    const struct traffic *traffic = operation->traffic;
    plait_endpoint *endpoint = traffic->endpoint;
    plait_request *request = operation->requests;
    switch (operation->kind) {
    case TAG_SENDS:
        track(operation, (operation->number % 7 ? plait_tag_send : plait_tag_send_sync)(
                             endpoint, operation->number, source_of(operation), request));
        break;
    case TAG_RECEIVES:
        track(operation, plait_tag_receive(traffic->me->worker, endpoint, 0, PLAIT_TAG_ANY,
                                           target_of(operation), request));
        break;
    case AM_SENDS:
        track(operation, plait_am_send(endpoint, traffic->id, &operation->number,
                                       sizeof operation->number, source_of(operation), request));
        break;
    case STREAM_SENDS:
        track(operation, plait_stream_send(endpoint, source_of(operation), request));
        break;
    case STREAM_RECEIVES:
        track(operation, plait_stream_receive_all(endpoint, target_of(operation), request));
        break;
    case FENCED:
        start_fenced(operation);
        break;
    case FLUSHED:
        start_flushed(operation);
        break;
    default:
        start_atomics(operation);
    }
    end_if_done(operation);
}

static void pump(struct traffic *traffic)
{
    for (enum strand_kind kind = 0; kind < STRANDS; kind++) {
        const struct strand *strand = &traffic->strands[kind];
        while (kind != AM_RECEIVES && traffic->failures == 0 &&
               strand->started < traffic->limits[kind] && !strand->busy[strand->started % SLOTS])
            start(next_operation(traffic, kind));
    }
}

static void exchange_keys(struct traffic *traffic)
{
    struct role *me = traffic->me;
    unsigned char keys[2][PLAIT_KEY_MAX] = {0};
    size_t size = 0;
    const void *own = plait_region_key(traffic->region, &size);
    memcpy(keys[me->index], own, size);
    for (unsigned owner = 0; owner < COUNT(keys); owner++)
        share(me, owner, keys[owner], PLAIT_KEY_MAX);
    assert_ok(plait_key_open(traffic->endpoint, keys[me->partner], PLAIT_KEY_MAX, &traffic->key));
}

struct traffic *traffic_open(struct role *me, plait_endpoint *endpoint, unsigned id)
{
    struct traffic *traffic = allocate(1, sizeof *traffic);
    *traffic = (struct traffic){.me = me, .endpoint = endpoint, .id = id};
    traffic->window = allocate(1, sizeof *traffic->window);
    assert_ok(plait_region_register(me->context, traffic->window, sizeof *traffic->window, NULL,
                                    &traffic->region));
    assert_ok(plait_am_set_handler(me->worker, id, on_active_message, traffic));
    exchange_keys(traffic);
    return traffic;
}

void traffic_start(struct traffic *traffic)
{
    for (enum strand_kind kind = 0; kind < STRANDS; kind++)
        traffic->limits[kind] = UINT64_MAX;
    pump(traffic);
}

void traffic_mark(struct traffic *traffic)
{
    for (struct strand *strand = traffic->strands; strand < traffic->strands + STRANDS; strand++)
        strand->mark = strand->started;
}

void traffic_await_flow(struct traffic *traffic)
{
    for (struct strand *strand = traffic->strands; strand < traffic->strands + STRANDS; strand++)
        while (strand->ended < strand->mark + SLOTS)
            advance(traffic->me);
}

/* Both sides stop, and then each strand goes on to where it, or its counterpart, has come. */
static void agree_on_limits(struct traffic *traffic, uint64_t theirs[STRANDS])
{
    struct role *me = traffic->me;
    uint64_t counts[2][STRANDS];
    for (enum strand_kind kind = 0; kind < STRANDS; kind++)
        counts[me->index][kind] = traffic->limits[kind] = traffic->strands[kind].started;
    for (unsigned owner = 0; owner < COUNT(counts); owner++)
        share(me, owner, counts[owner], sizeof counts[owner]);
    memcpy(theirs, counts[me->partner], sizeof counts[0]);
    for (enum strand_kind kind = 0; kind < FENCED; kind++) {
        uint64_t counterpart = theirs[receives(kind) ? kind - 1 : kind + 1];
        if (traffic->limits[kind] < counterpart)
            traffic->limits[kind] = counterpart;
    }
}

static void assert_nothing_more_came(const struct traffic *traffic, uint64_t atomics)
{
    const void *data;
    size_t size;
    assert_status(plait_tag_probe(traffic->me->worker, traffic->endpoint, 0, PLAIT_TAG_ANY, NULL),
                  PLAIT_NONE);
    assert_status(plait_stream_borrow(traffic->endpoint, &data, &size), PLAIT_NONE);
    assert_int_equal(traffic->strands[AM_RECEIVES].started, traffic->limits[AM_RECEIVES]);

    uint64_t sum = 0;
    for (size_t slot = 0; slot < SLOTS; slot++)
        sum += traffic->window->words[slot];
    assert_int_equal(sum, atomics * (atomics + 1) / 2);
    assert_int_equal(traffic->window->total, sum);
}

static void release(struct traffic *traffic)
{
    assert_ok(plait_am_set_handler(traffic->me->worker, traffic->id, NULL, NULL));
    plait_key_close(traffic->key);
    plait_status status;
    while ((status = plait_region_close(traffic->region)) == PLAIT_ERR_BUSY)
        plait_wait(traffic->me->worker, NULL, 10);
    assert_ok(status);
    free(traffic->window);
    free(traffic);
}

void traffic_close(struct traffic *traffic)
{
    struct role *me = traffic->me;
    uint64_t theirs[STRANDS];
    agree_on_limits(traffic, theirs);
    pump(traffic);
    for (enum strand_kind kind = 0; kind < STRANDS; kind++)
        while (traffic->strands[kind].ended < traffic->limits[kind])
            advance(me);
    assert_ok(flush_endpoint(me, traffic->endpoint));
    meet(me);
    assert_nothing_more_came(traffic, theirs[ATOMICS]);
    release(traffic);
    meet(me);
}

void traffic_doom(struct traffic *traffic)
{
    traffic->doomed = true;
}

void traffic_await_doom(struct traffic *traffic)
{
    for (enum strand_kind kind = 0; kind < STRANDS; kind++)
        while (traffic->strands[kind].ended < traffic->strands[kind].started)
            advance(traffic->me);
    assert_true(traffic->failures > 0);
    release(traffic);
}
