/* Pools: which worker a call takes, and what an endpoint for a whole pool does. */
#include "party.h"

#include <string.h>

enum { ID = 1, WORKERS = 4 };

static plait_status await(const struct party *party, plait_request *request)
{
    return plait_wait(party->me->worker, request, PLAIT_FOREVER);
}

static void flush_thread(const struct party *party)
{
    plait_request flush = PLAIT_REQUEST_INIT;
    plait_endpoint_flush(party->endpoint, &flush);
    assert_ok(await(party, &flush));
}

static void send_active(const struct party *party, uint64_t word)
{
    plait_request send = PLAIT_REQUEST_INIT;
    plait_am_send(party->endpoint, ID, NULL, 0, plait_bytes(&word, sizeof word), &send);
    assert_ok(await(party, &send));
}

/* Binding. */

static void note_binding(struct helper *helper)
{
    struct party *party = helper->data;
    /* Half are bound by their first operation. */
    if (helper->index % 2)
        flush_thread(party);
    else
        assert_non_null(plait_pool_worker(party->pool));
    if (helper->index + 1 < THREADS)
        join_helper(start_helper(helper->me, note_binding, party, helper->index + 1));
    assert_int_equal(party_index(party, party_worker(party)), helper->index % party->workers);
}

static void threads_are_bound_round_robin(struct role *me)
{
    struct party party;
    party_open(&party, me, 3, 0);
    run_helpers(me, note_binding, &party, 1);
    party_close(&party);
}

static void a_thread_names_a_worker_or_rotates(struct role *me)
{
    struct party party;
    plait_pool *other;
    party_open(&party, me, 3, 0);
    assert_ok(plait_pool_open(me->context, 2, NULL, &other));
    assert_ok(plait_pool_bind(party.pool, 1));
    for (unsigned turn = 1; turn < 8; turn++) {
        assert_int_equal(party_index(&party, party_worker(&party)), turn % 3);
        assert_ptr_equal(plait_pool_worker(other), plait_pool_worker_at(other, 0));
        assert_ok(plait_pool_bind(party.pool, PLAIT_POOL_NEXT));
    }
    assert_invalid(plait_pool_bind(party.pool, 3));
    assert_int_equal(party_index(&party, party_worker(&party)), 2);

    /* A later pool, perhaps in the same memory, knows nothing of this thread. */
    assert_ok(plait_pool_bind(other, 1));
    assert_ok(plait_pool_close(other, PLAIT_FOREVER));
    assert_ok(plait_pool_open(me->context, 2, NULL, &other));
    assert_ptr_equal(plait_pool_worker(other), plait_pool_worker_at(other, 0));
    assert_ok(plait_pool_close(other, PLAIT_FOREVER));
    party_close(&party);
}

/* Lanes. */

struct tally {
    struct party party;
    atomic_uint arrivals;
    unsigned by_sender[WORKERS]; /* Plain: one sender's messages all come to one worker. */
};

/* The word is the sender's worker and the message's number. */
static void tally_message(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct tally *tally = user_data;
    uint64_t word;
    memcpy(&word, am->data, sizeof word);
    unsigned sender = (unsigned)(word >> 32);
    assert_in_range(sender, 0, WORKERS - 1);
    assert_int_equal(party_index(&tally->party, worker), sender % tally->party.workers);
    assert_int_equal((uint32_t)word, tally->by_sender[sender]++);
    tally->arrivals++;
}

static unsigned share_of(unsigned index)
{
    return 100 * (index + 1);
}

static void send_share(struct helper *helper)
{
    struct party *party = helper->data;
    unsigned index = party_index(party, party_worker(party));
    for (uint64_t number = 0; number < share_of(index); number++)
        send_active(party, (uint64_t)index << 32 | number);
    flush_thread(party);
}

static uint64_t lane_counter(const struct party *party, unsigned index, const char *field)
{
    const struct setup *setup = party->me->setup;
    char name[64];
    assert_true(
        snprintf(name, sizeof name, "lanes.%s/%s.%s", setup->transport, setup->device, field) > 0);
    return party_counter(party, index, name);
}

/* Three threads send over a pool of four, so the last worker must have made no lane. */
static void check_lanes(struct role *me, unsigned receivers)
{
    enum { SENDERS = WORKERS - 1 };
    struct tally tally = {0};
    struct party *party = &tally.party;
    party_open(party, me, me->index == SENDER ? WORKERS : receivers, 0);
    party_set_handler(party, ID, tally_message, &tally);
    if (me->index == SENDER)
        run_helpers(me, send_share, party, SENDERS);
    while (me->index == RECEIVER && tally.arrivals < share_of(0) + share_of(1) + share_of(2))
        advance(me);
    meet(me);
    const char *messages = me->index == SENDER ? "protocols.inline.sent_messages"
                                               : "protocols.inline.received_messages";
    const char *bytes = me->index == SENDER ? "sent_bytes" : "received_bytes";
    for (unsigned index = 0; index < party->workers; index++) {
        uint64_t lanes = 0;
        uint64_t expected = 0;
        for (unsigned sender = index; sender < SENDERS; sender += party->workers, lanes++)
            expected += share_of(sender);
        assert_int_equal(lane_counter(party, index, "connections"), lanes);
        assert_int_equal(party_counter(party, index, messages), expected);
        assert_in_range(lane_counter(party, index, bytes), 8 * expected, 200 * expected);
    }
    if (strcmp(me->setup->transport, "tcp") == 0)
        assert_int_equal(count_descriptors().ipv4, SENDERS);
    party_close(party);
}

static void each_thread_has_a_lane_of_its_own_to_an_equal_pool(struct role *me)
{
    check_lanes(me, WORKERS);
}

static void each_thread_has_a_lane_of_its_own_to_a_smaller_pool(struct role *me)
{
    check_lanes(me, 2);
}

static void each_thread_has_a_lane_of_its_own_to_a_worker(struct role *me)
{
    check_lanes(me, NO_POOL);
}

/* Parts. */

static void send_tagged(const struct party *party, plait_endpoint *endpoint, uint64_t tag)
{
    plait_request send = PLAIT_REQUEST_INIT;
    plait_tag_send(endpoint, tag, plait_bytes(NULL, 0), &send);
    assert_ok(await(party, &send));
}

/* The next message from the partner on that worker has this tag. */
static void expect_at(const struct party *party, unsigned index, uint64_t tag)
{
    plait_request receive = PLAIT_REQUEST_INIT;
    plait_tag_receive(party_worker_at(party, index), party->endpoint, 0, PLAIT_TAG_ANY,
                      plait_bytes(NULL, 0), &receive);
    assert_ok(await(party, &receive));
    assert_int_equal(plait_request_tag_info(&receive)->tag, tag);
}

static void tagged_messages_name_their_worker(struct role *me)
{
    static const unsigned sizes[] = {2, 5};
    struct party party;
    plait_endpoint *part;
    party_open(&party, me, sizes[me->index], 0);
    assert_ok(plait_pool_bind(party.pool, 1));
    assert_int_equal(query(party.endpoint).peer_workers, sizes[me->partner]);
    assert_int_equal(query(party.endpoint).peer, id_of(me, me->partner));
    assert_invalid(plait_endpoint_part(party.endpoint, sizes[me->partner], &part));
    assert_null(part);
    for (unsigned index = 0; index < sizes[me->partner]; index++)
        send_tagged(&party, part_of(party.endpoint, index), index);
    send_tagged(&party, party.endpoint, 99);
    for (unsigned index = party.workers; index-- > 0;)
        expect_at(&party, index, index);
    expect_at(&party, 0, 99);
    party_close(&party);
}

static void a_part_lasts_as_long_as_the_whole(struct role *me)
{
    struct party party;
    plait_request close = PLAIT_REQUEST_INIT;
    party_open(&party, me, 2, 0);
    plait_endpoint *part = part_of(party.endpoint, 1);
    assert_ptr_equal(part_of(part, 0), part);
    assert_int_equal(query(part).peer_workers, 1);
    send_tagged(&party, part, 1);
    plait_endpoint_close(part, PLAIT_FOREVER, &close);
    assert_ok(await(&party, &close));
    meet(me);
    assert_ok(
        plait_tag_probe(party_worker_at(&party, 1), party.endpoint, 1, PLAIT_TAG_EXACT, NULL));
    plait_endpoint_abort(part);
    send_tagged(&party, part, 2);
    expect_at(&party, 1, 1);
    expect_at(&party, 1, 2);
    party_close(&party);
}

static void a_workers_endpoint_to_a_pool_means_worker_0(struct role *me)
{
    struct party party;
    plait_endpoint *part;
    party_open(&party, me, me->index == SENDER ? NO_POOL : 3, 0);
    assert_int_equal(query(party.endpoint).peer_workers, 1);
    assert_int_equal(query(party.endpoint).peer, id_of(me, me->partner));
    assert_invalid(plait_endpoint_part(party.endpoint, 1, &part));
    if (!party.pool)
        assert_ptr_equal(part_of(party.endpoint, 0), party.endpoint);
    send_tagged(&party, party.endpoint, me->index);
    expect_at(&party, 0, me->partner);
    party_close(&party);
}

/* Posts a receive that names the whole endpoint on each worker. */
static void post_everywhere(const struct party *party, plait_request receives[WORKERS])
{
    for (unsigned i = 0; i < WORKERS; i++) {
        plait_request_init(&receives[i], NULL, NULL);
        assert_status(plait_tag_receive(party_worker_at(party, i), party->endpoint, 77,
                                        PLAIT_TAG_EXACT, plait_bytes(NULL, 0), &receives[i]),
                      PLAIT_PENDING);
    }
}

static void closing_and_aborting_take_every_part(struct role *me)
{
    static unsigned char bytes[WORKERS][256 * KIB];
    plait_request receives[WORKERS];
    plait_request moves[WORKERS] = {PLAIT_REQUEST_INIT};
    plait_request close = PLAIT_REQUEST_INIT;
    struct party party;
    party_open(&party, me, WORKERS, 0);
    post_everywhere(&party, receives);
    for (unsigned i = 0; me->index == SENDER && i < WORKERS; i++) {
        payload_fill(bytes[i], sizeof bytes[i], i);
        plait_tag_send(part_of(party.endpoint, i), 1, plait_bytes(bytes[i], sizeof bytes[i]),
                       &moves[i]);
    }
    if (me->index == SENDER)
        assert_status(plait_endpoint_close(party.endpoint, PLAIT_FOREVER, &close), PLAIT_PENDING);
    else
        plait_endpoint_abort(party.endpoint);
    party.endpoint = NULL;
    meet_idle(me);
    for (unsigned i = 0; me->index == RECEIVER && i < WORKERS; i++) {
        plait_tag_receive(party_worker_at(&party, i), NULL, 1, PLAIT_TAG_EXACT,
                          plait_bytes(bytes[i], sizeof bytes[i]), &moves[i]);
        assert_ok(await(&party, &moves[i]));
        payload_check(bytes[i], sizeof bytes[i], i);
    }
    assert_ok(await(&party, &close));
    for (unsigned i = 0; i < WORKERS; i++) {
        assert_ok(plait_request_status(&moves[i]));
        assert_status(await(&party, &receives[i]), PLAIT_ERR_CANCELED);
    }
    party_close(&party);
}

static void count_failure(plait_endpoint *endpoint, plait_status status, const char *error,
                          void *user_data)
{
    struct party *party = user_data;
    assert_ptr_equal(endpoint, party->endpoint);
    assert_status(status, PLAIT_ERR_PEER_LOST);
    assert_contains(error, " ");
    party->failure.calls++;
}

static void the_error_callback_runs_once(struct role *me)
{
    struct party party;
    plait_request receives[WORKERS];
    plait_request flush = PLAIT_REQUEST_INIT;
    party_open(&party, me, WORKERS, 0);
    plait_endpoint_abort(party.endpoint);
    plait_endpoint_options options = {
        .struct_size = sizeof options, .on_error = count_failure, .user_data = &party};
    party.endpoint = party_connect(&party, me->partner, &options);
    for (unsigned i = 0; i < WORKERS; i++)
        send_tagged(&party, part_of(party.endpoint, i), 1);
    plait_pool_flush(party.pool, &flush);
    assert_ok(await(&party, &flush));
    post_everywhere(&party, receives);
    meet(me);
    if (me->index == RECEIVER)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, RECEIVER);
    for (unsigned i = 0; i < WORKERS; i++)
        assert_status(await(&party, &receives[i]), PLAIT_ERR_PEER_LOST);
    while (plait_worker_arm(me->worker) == PLAIT_PENDING)
        plait_progress(me->worker);
    assert_int_equal(party.failure.calls, 1);
    plait_endpoint_abort(party.endpoint);
    party.endpoint = NULL;
    party_close(&party);
}

/* Keys and flushes. */

struct words {
    plait_region *region;
    plait_key *key;
    _Atomic uint64_t *own;
};

/* A meeting, after which each role has a key to the other's words. */
static struct words open_words(const struct party *party, bool allocated)
{
    static _Atomic uint64_t registered[WORKERS];
    struct role *me = party->me;
    unsigned char(*keys)[PLAIT_KEY_MAX] = take_commons(me, 2 * sizeof *keys);
    plait_region_info info = {.struct_size = sizeof info};
    struct words words;
    assert_ok(allocated ? plait_region_allocate(me->context, sizeof registered, NULL, &words.region)
                        : plait_region_register(me->context, (void *)(uintptr_t)registered,
                                                sizeof registered, NULL, &words.region));
    assert_ok(plait_region_query(words.region, &info));
    words.own = info.data;
    size_t size = 0;
    const void *packed = plait_region_key(words.region, &size);
    memcpy(keys[me->index], packed, size);
    meet(me);
    assert_ok(plait_key_open(party->endpoint, keys[me->partner], PLAIT_KEY_MAX, &words.key));
    return words;
}

static void close_words(const struct party *party, struct words words)
{
    meet(party->me);
    plait_key_close(words.key);
    assert_ok(plait_region_close(words.region));
}

static void add_on(const struct party *party, plait_endpoint *endpoint, const plait_key *key,
                   unsigned word, uint64_t expected)
{
    plait_request add = PLAIT_REQUEST_INIT;
    uint64_t fetched = UINT64_MAX;
    plait_atomic(endpoint, key, word * sizeof fetched, PLAIT_ATOMIC_ADD, sizeof fetched, 1, 0,
                 &fetched, &add);
    assert_ok(await(party, &add));
    assert_int_equal(fetched, expected);
}

static void a_key_serves_every_part(struct role *me)
{
    static const unsigned sizes[] = {3, WORKERS};
    struct party party;
    party_open(&party, me, sizes[me->index], 0);
    for (unsigned allocated = 0; allocated < 2; allocated++) {
        struct words words = open_words(&party, allocated);
        for (unsigned i = 0; i < party.workers; i++) {
            assert_ok(plait_pool_bind(party.pool, i));
            add_on(&party, party.endpoint, words.key, 0, i);
        }
        for (unsigned i = 0; i < sizes[me->partner]; i++)
            add_on(&party, part_of(party.endpoint, i), words.key, 1, i);
        meet(me);
        assert_int_equal(words.own[0], sizes[me->partner]);
        assert_int_equal(words.own[1], party.workers);
        close_words(&party, words);
    }
    party_close(&party);
}

/* A synchronous send on worker 1 stays unmatched, and holds up just the flushes that cover it. */
static void a_flush_covers_the_thread_or_the_pool(struct role *me)
{
    struct party party;
    plait_request adds[WORKERS] = {PLAIT_REQUEST_INIT};
    plait_request send = PLAIT_REQUEST_INIT;
    plait_request flushes[2] = {PLAIT_REQUEST_INIT};
    party_open(&party, me, WORKERS, 0);
    struct words words = open_words(&party, false);
    plait_tag_send_sync(part_of(party.endpoint, 1), 5, plait_bytes(NULL, 0), &send);
    for (unsigned i = 0; i < WORKERS; i++) {
        assert_ok(plait_pool_bind(party.pool, i));
        plait_atomic(party.endpoint, words.key, i * sizeof(uint64_t), PLAIT_ATOMIC_ADD, 8, i + 1, 0,
                     NULL, &adds[i]);
        if (i == 1)
            plait_endpoint_flush(party.endpoint, &flushes[0]);
    }
    plait_pool_flush(party.pool, &flushes[1]);
    flush_thread(&party);
    meet(me);
    assert_int_equal(words.own[WORKERS - 1], WORKERS);
    for (size_t i = 0; i < COUNT(flushes); i++)
        assert_status(plait_wait(me->worker, &flushes[i], 5), PLAIT_PENDING);
    assert_refused(plait_pool_flush(party.pool, &flushes[1]), PLAIT_ERR_BUSY);
    meet(me);
    expect_at(&party, 1, 5);
    assert_ok(await(&party, &flushes[1]));
    assert_ok(plait_request_status(&flushes[0]));
    assert_ok(plait_request_status(&send));
    meet(me);
    for (unsigned i = 0; i < WORKERS; i++) {
        assert_ok(plait_request_status(&adds[i]));
        assert_int_equal(words.own[i], i + 1);
    }
    close_words(&party, words);
    party_close(&party);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {BARE(threads_are_bound_round_robin)},
        {BARE(a_thread_names_a_worker_or_rotates)},
        {BARE(each_thread_has_a_lane_of_its_own_to_an_equal_pool)},
        {BARE(each_thread_has_a_lane_of_its_own_to_a_smaller_pool)},
        {BARE(each_thread_has_a_lane_of_its_own_to_a_worker)},
        {BARE(tagged_messages_name_their_worker)},
        {BARE(a_part_lasts_as_long_as_the_whole)},
        {BARE(a_workers_endpoint_to_a_pool_means_worker_0)},
        {BARE(closing_and_aborting_take_every_part)},
        {BARE(the_error_callback_runs_once)},
        {BARE(a_key_serves_every_part)},
        {BARE(a_flush_covers_the_thread_or_the_pool)},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
