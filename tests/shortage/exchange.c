/* The exchange of exchange.h. Both sides do the same. A call that opens something is repeated while
 * it reports a shortage, and at any other error the side closes its worker. No wait has a timeout,
 * so that a lost wake-up shows. */
#include "shortage/exchange.h"

#include "support/check.h"
#include "support/payload.h"

#include <string.h>
#include <unistd.h>

enum { SIZES = 4, CROWD = 24, VOLLEYS = 20, REQUESTS_MAX = 256, TERMS = 4096 };
enum { TAG_MEET = 1000, TAG_NOTE, TAG_SIGNAL, TAG_CROWD = 2000 };
enum { LARGE = 80 * 1024, LARGEST = 640 * 1024 };

/* Inline, eager, in fragments and by rendezvous, under choose_settings. */
static const size_t sizes[SIZES] = {8, 1000, 20000, LARGE};

static struct desk *desk, *others_desk;
static jmp_buf giving_up;

static plait_context *context;
static plait_pool *pool;
static plait_worker *worker;
static plait_endpoint *endpoint;
static plait_key *keys[2];
static plait_call *call;
static const plait_am *kept[SIZES];
static size_t kept_count;

static plait_request requests[REQUESTS_MAX];
static size_t request_count;
static unsigned char sent[LARGEST + SIZES], received[SIZES][LARGEST];

/* Errors. */

static void note(plait_status status, const char *error)
{
    static const plait_status fitting[] = {PLAIT_ERR_NO_MEMORY,   PLAIT_ERR_SYSTEM,
                                           PLAIT_ERR_UNREACHABLE, PLAIT_ERR_PEER_LOST,
                                           PLAIT_ERR_PEER_CLOSED, PLAIT_ERR_REJECTED};
    /* A side that gives up closes its regions. */
    bool fits = status == PLAIT_ERR_ACCESS && others_desk->status != PLAIT_OK;
    for (size_t i = 0; i < COUNT(fitting); i++)
        fits |= status == fitting[i];
    if (!fits || !strchr(error, ' '))
        fail_msg("an unclear error, \"%s\": %s", plait_status_text(status), error);
    if (desk->status != PLAIT_OK)
        return;
    desk->status = status;
    assert_true(snprintf(desk->error, sizeof desk->error, "%s", error) > 0);
}

static void must(plait_status status)
{
    if (status == PLAIT_OK || status == PLAIT_PENDING)
        return;
    note(status, plait_last_error());
    longjmp(giving_up, 1);
}

static bool is_short(plait_status status)
{
    static unsigned tries;
    bool is_shortage = status == PLAIT_ERR_NO_MEMORY || status == PLAIT_ERR_SYSTEM ||
                       status == PLAIT_ERR_BUSY; /* No port is free. */
    desk->is_stuck = is_shortage && ++tries > TRIES_MAX;
    if (!is_shortage || desk->is_stuck) {
        must(status);
        return false;
    }
    assert_contains(plait_last_error(), " ");
    usleep(500);
    return true;
}

#define INSIST(opening) while (is_short(opening))

/* Requests. None is used twice, so that all can be seen to have ended. */

static plait_request *fresh(void)
{
    assert_in_range(request_count, 0, REQUESTS_MAX - 1);
    return &requests[request_count++];
}

/* Waits for the latest requests, oldest first. */
static void finish(size_t count)
{
    for (size_t i = request_count - count; i < request_count; i++) {
        plait_status status = plait_wait(worker, &requests[i], PLAIT_FOREVER);
        assert_int_not_equal(status, PLAIT_PENDING);
        must(status);
    }
}

static void post(plait_endpoint *source, uint64_t tag, void *data, size_t size)
{
    must(plait_tag_receive(worker, source, tag, PLAIT_TAG_EXACT, plait_bytes(data, size), fresh()));
}

static void swap(uint64_t tag, const void *own, void *theirs, size_t size)
{
    post(endpoint, tag, theirs, size);
    must(plait_tag_send(endpoint, tag, plait_bytes(own, size), fresh()));
    finish(2);
}

static void meet(void)
{
    swap(TAG_MEET, NULL, NULL, 0);
}

/* Each size starts at another byte, so that no message can pass for another. */
static plait_buffer payload(size_t index)
{
    return plait_bytes(sent + index, sizes[index]);
}

static void check_received(void)
{
    for (size_t i = 0; i < SIZES; i++) {
        assert_true(memcmp(received[i], sent + i, sizes[i]) == 0);
        memset(received[i], 0, sizes[i]);
    }
}

/* For what no request stands for. */
static void await_news(plait_endpoint *other)
{
    plait_endpoint *endpoints[] = {endpoint, other};
    for (size_t i = 0; i < COUNT(endpoints) && endpoints[i]; i++) {
        plait_endpoint_info info = {.struct_size = sizeof info};
        assert_ok(plait_endpoint_query(endpoints[i], &info));
        if (info.status != PLAIT_OK)
            note(info.status, info.error);
    }
    if (desk->status != PLAIT_OK)
        longjmp(giving_up, 1);
    assert_ok(plait_wait(worker, NULL, PLAIT_FOREVER));
}

/* The steps. */

static void pass_expected(void)
{
    for (size_t i = 0; i < SIZES; i++)
        post(endpoint, i, received[i], sizes[i]);
    meet();
    size_t first = request_count;
    for (size_t i = 0; i < SIZES; i++)
        must(plait_tag_send(endpoint, i, payload(i), fresh()));
    finish(request_count - first + 2 + SIZES);
    check_received();
    swap(TAG_NOTE, sent, received[0], LARGEST);
    assert_true(memcmp(received[0], sent, LARGEST) == 0);
    memset(received[0], 0, LARGE);
}

/* Enough of them, and far enough out of order, for matching to build an index. */
static void pass_unexpected(void)
{
    size_t first = request_count;
    for (size_t i = 0; i < SIZES; i++)
        must(plait_tag_send_sync(endpoint, i, payload(i), fresh()));
    for (size_t i = 0; i < CROWD; i++)
        must(plait_tag_send(endpoint, TAG_CROWD + i, plait_bytes(sent + i, 8), fresh()));
    meet();
    static unsigned char words[CROWD][8];
    for (size_t i = CROWD; i-- > 0;)
        post(endpoint, TAG_CROWD + i, words[i], 8);
    for (size_t i = 0; i < SIZES; i++)
        post(endpoint, i, received[i], sizes[i]);
    finish(request_count - first);
    check_received();
    for (size_t i = 0; i < CROWD; i++)
        assert_memory_equal(words[i], sent + i, 8);
}

/* A lane that is busy without a sleep gets polled, and has to be armed again for the next. */
static void volley(void)
{
    for (size_t i = 0; i < VOLLEYS; i++) {
        must(plait_tag_send(endpoint, TAG_MEET, payload(0), fresh()));
        post(endpoint, TAG_MEET, received[0], sizes[0]);
        while (plait_request_status(&requests[request_count - 1]) == PLAIT_PENDING)
            if (plait_progress(worker) == 0)
                usleep(1);
        finish(2);
    }
}

static void keep(plait_worker *own, const plait_am *am, void *user_data)
{
    (void)user_data;
    assert_in_range(kept_count, 0, SIZES - 1);
    assert_int_equal(am->header_size, sizeof sizes[0]);
    assert_memory_equal(am->header, &sizes[kept_count], sizeof sizes[0]);
    plait_status status = plait_am_keep(own, am, &kept[kept_count]);
    if (status == PLAIT_OK) {
        kept_count++;
        return;
    }
    note(status, plait_last_error());
    plait_am_give_up(own, am);
}

/* The first is held, since it comes before the handler. */
static void pass_active_messages(void)
{
    size_t first = request_count;
    for (size_t i = 0; i < SIZES; i++) {
        must(plait_am_send(endpoint, 1, &sizes[i], sizeof sizes[i], payload(i), fresh()));
        if (i > 0)
            continue;
        meet();
        INSIST(plait_am_set_handler(worker, 1, keep, NULL));
    }
    while (kept_count < SIZES)
        await_news(NULL);
    for (size_t i = 0; i < SIZES; i++)
        must(plait_am_receive(worker, kept[i], plait_bytes(received[i], sizes[i]), fresh()));
    finish(request_count - first);
    check_received();
    for (size_t i = 0; i < SIZES; i++)
        plait_am_release(worker, kept[i]);
}

/* The large send is read in two parts, so it has to be held. */
static void pass_stream(void)
{
    size_t first = request_count;
    for (size_t i = 0; i < SIZES; i++)
        must(plait_stream_send(endpoint, payload(i), fresh()));
    meet();
    for (size_t i = 0; i < SIZES; i++) {
        size_t half = sizes[i] / 2;
        must(plait_stream_receive_all(endpoint, plait_bytes(received[i], half), fresh()));
        must(plait_stream_receive_all(endpoint, plait_bytes(received[i] + half, half), fresh()));
    }
    finish(request_count - first);
    check_received();
}

/* A region has a word for atomics, and then room for each size. */
static void access_region(plait_region *region, plait_key **key)
{
    static unsigned char own[PLAIT_KEY_MAX];
    static unsigned char theirs[PLAIT_KEY_MAX];
    static uint64_t fetched;
    size_t size = 0;
    const void *packed = plait_region_key(region, &size);
    memcpy(own, packed, size);
    swap(TAG_NOTE, own, theirs, sizeof own);
    INSIST(plait_key_open(endpoint, theirs, sizeof theirs, key));
    if (pool)
        INSIST(plait_pool_bind(pool, 1));
    for (size_t i = 0; i < SIZES; i++)
        must(plait_put(endpoint, *key, 8 + i * LARGE, payload(i), fresh()));
    must(plait_atomic(endpoint, *key, 0, PLAIT_ATOMIC_ADD, 8, 3, 0, NULL, fresh()));
    must(plait_endpoint_fence(endpoint));
    must(plait_atomic(endpoint, *key, 0, PLAIT_ATOMIC_ADD, 8, 4, 0, &fetched, fresh()));
    for (size_t i = 0; i < SIZES; i++)
        must(plait_get(endpoint, *key, 8 + i * LARGE, plait_bytes(received[i], sizes[i]), fresh()));
    must(plait_endpoint_flush(endpoint, fresh()));
    finish(2 * SIZES + 3);
    check_received();
    assert_int_equal(fetched, 3);
    if (pool)
        INSIST(plait_pool_bind(pool, 0));
    post(endpoint, TAG_SIGNAL, NULL, 0);
    must(plait_put_signal(endpoint, *key, 8, payload(1), TAG_SIGNAL, fresh()));
    must(plait_worker_flush(worker, fresh()));
    finish(3);
    plait_region_info info = {.struct_size = sizeof info};
    assert_ok(plait_region_query(region, &info));
    assert_int_equal(*(uint64_t *)info.data, 7);
    assert_memory_equal((char *)info.data + 8, sent + 1, sizes[1]);
}

static void access_regions(void)
{
    static uint64_t memory[1 + SIZES * LARGE / 8];
    plait_region *region = NULL;
    INSIST(plait_region_register(context, memory, sizeof memory, NULL, &region));
    access_region(region, &keys[0]);
    INSIST(plait_region_allocate(context, sizeof memory, NULL, &region));
    access_region(region, &keys[1]);
    meet();
    assert_ok(plait_region_close(region));
}

static void hear(plait_listener *listener, plait_call *heard, void *user_data)
{
    (void)listener, (void)user_data;
    assert_null(call);
    call = heard;
}

/* A shared worker calls by name, which takes a thread. */
static void call_each_other(void)
{
    static unsigned ports[2];
    plait_listener *listener = NULL;
    plait_listener_options options = {.struct_size = sizeof options, .on_call = hear};
    plait_listener_info info = {.struct_size = sizeof info};
    INSIST(plait_listener_open(worker, "127.0.0.1:0", &options, &listener));
    assert_ok(plait_listener_query(listener, &info));
    assert_int_not_equal(ports[0] = info.port, 0);
    swap(TAG_NOTE, &ports[0], &ports[1], sizeof ports[0]);

    char address[PLAIT_SOCKET_TEXT_MAX];
    assert_true(snprintf(address, sizeof address, "%s:%u",
                         plait_worker_flags(worker) ? "localhost" : "127.0.0.1", ports[1]) > 0);
    plait_endpoint *client = NULL;
    plait_endpoint *server = NULL;
    INSIST(plait_endpoint_connect(worker, address, sent, 100, NULL, &client));
    must(plait_tag_send(client, 0, payload(SIZES - 1), fresh()));
    while (!call)
        await_news(client);
    plait_call_info called = {.struct_size = sizeof called};
    assert_ok(plait_call_query(call, &called));
    assert_int_equal(called.data_size, 100);
    assert_memory_equal(called.data, sent, 100);
    plait_call *taken = call;
    call = NULL;
    must(plait_call_accept(worker, taken, NULL, &server));
    post(server, 0, received[0], LARGE);
    finish(2);
    assert_true(memcmp(received[0], sent + SIZES - 1, LARGE) == 0);
    plait_listener_close(listener);
    meet();
    must(plait_endpoint_close(client, PLAIT_FOREVER, fresh()));
    finish(1);
    plait_endpoint_abort(server);
}

static void reduce(void)
{
    const struct desk *other = others_desk;
    static int64_t terms[TERMS * 4];
    static int64_t sums[COUNT(terms)];
    const void *addresses[] = {desk < other ? desk->address : other->address,
                               desk < other ? other->address : desk->address};
    unsigned members = desk == other ? 1 : 2;
    plait_team *team = NULL;
    INSIST(plait_team_open(worker, addresses, members, NULL, &team));
    for (size_t i = 0; i < COUNT(terms); i++)
        terms[i] = (int64_t)i + plait_team_rank(team);
    for (size_t count = 4; count <= COUNT(terms); count *= TERMS) {
        must(plait_allreduce(team, terms, sums, count, PLAIT_INT64, PLAIT_OP_SUM, fresh()));
        finish(1);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(sums[i], members * i + members - 1);
    }
    plait_team_close(team);
}

/* Nothing waits for the last message to arrive but the close. */
static void part(void)
{
    meet();
    post(endpoint, TAG_NOTE, received[1], sizes[1]);
    must(plait_tag_send(endpoint, TAG_NOTE, payload(1), fresh()));
    finish(2);
    assert_memory_equal(received[1], sent + 1, sizes[1]);
    desk->has_everything = true;
    must(plait_endpoint_close(endpoint, PLAIT_FOREVER, fresh()));
    finish(1);
}

static void open_worker(enum build build)
{
    plait_worker_options options = {.struct_size = sizeof options,
                                    .flags =
                                        build == BUILD_PLAIN ? 0 : PLAIT_WORKER_PROGRESS_THREAD};
    INSIST(plait_context_open(NULL, &context));
    INSIST(build == BUILD_POOL ? plait_pool_open(context, 2, &options, &pool)
                               : plait_worker_open(context, &options, &worker));
    if (pool) {
        worker = plait_pool_worker_at(pool, 0);
        INSIST(plait_pool_bind(pool, 0));
    }
    size_t size = 0;
    const void *address =
        pool ? plait_pool_address(pool, &size) : plait_worker_address(worker, &size);
    assert_in_range(size, 1, sizeof desk->address);
    memcpy(desk->address, address, size);
    desk->has_address = true;
    assert_int_equal(sem_post(&desk->ready), 0);
}

static void open_endpoint(void)
{
    struct desk *other = others_desk;
    assert_int_equal(sem_wait(&other->ready), 0);
    if (!other->has_address) {
        note(PLAIT_ERR_UNREACHABLE, "the other side has no worker");
        longjmp(giving_up, 1);
    }
    const size_t limit = sizeof other->address;
    plait_status status;
    do {
        status = pool ? plait_pool_endpoint_open(pool, other->address, limit, NULL, &endpoint)
                      : plait_endpoint_open(worker, other->address, limit, NULL, &endpoint);
        /* No shortage may have left an address that misleads. */
        assert_int_not_equal(status, PLAIT_ERR_UNREACHABLE);
    } while (is_short(status));
}

static void close_all(void)
{
    if (!desk->has_address)
        assert_int_equal(sem_post(&desk->ready), 0);
    bool is_whole = desk->status == PLAIT_OK;
    int timeout_ms = is_whole ? PLAIT_FOREVER : 0;
    plait_status status =
        pool ? plait_pool_close(pool, timeout_ms) : plait_worker_close(worker, timeout_ms);
    if (is_whole && status != PLAIT_OK)
        note(status, plait_last_error());
    plait_call_reject(call, NULL);
    for (size_t i = 0; i < COUNT(keys); i++)
        plait_key_close(keys[i]);
    assert_ok(plait_context_close(context));
    for (size_t i = 0; i < request_count; i++)
        assert_int_not_equal(plait_request_status(&requests[i]), PLAIT_PENDING);
}

void exchange(enum build build, struct desk *own, struct desk *other)
{
    desk = own;
    others_desk = other;
    payload_fill(sent, sizeof sent, 1);
    if (setjmp(giving_up) == 0) {
        STEP(open_worker(build));
        STEP(open_endpoint());
        STEP(pass_expected());
        STEP(pass_unexpected());
        STEP(volley());
        STEP(pass_active_messages());
        STEP(pass_stream());
        STEP(access_regions());
        STEP(call_each_other());
        STEP(reduce());
        STEP(part());
    }
    close_all();
}
