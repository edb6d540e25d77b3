/* A peer that asks for memory without end, and reads nothing: each way ends at a limit. */
#include "puppet.h"

#include "collective/team.h"
#include "link/channel.h"
#include "protocol/am.h"
#include "protocol/budget.h"
#include "protocol/stream.h"

enum { PATIENCE_MS = 20000, SOFT = 64 * 1024, HARD = 256 * 1024, LENGTH = 16 << 20 };
/* More than fill the puppet's window with answers, and then the limit with the least of costs. */
enum { STEPS_MAX = PUPPET_WINDOW / FRAME_HEADER + HARD / 32 };

static uint8_t memory[LENGTH] __attribute__((aligned(8)));

static struct link *link_of(const struct puppet *puppet)
{
    return puppet->endpoint->flow.link;
}

static struct budget *budget_of(const struct puppet *puppet)
{
    return &puppet->worker->engine.budget;
}

/* Waits until the worker has handled all, and throws away what that has said, unacknowledged. */
static void settle(struct puppet *puppet)
{
    const struct link *link = link_of(puppet);
    while (!pl_link_failed(link) && pl_channel_received(link->connection->channel) < puppet->sent)
        assert_int_equal(plait_wait(puppet->worker, NULL, PATIENCE_MS), PLAIT_OK);
    while (recv(puppet->fd, puppet->body, sizeof puppet->body, MSG_DONTWAIT) > 0)
        continue;
}

static void await_failure(struct puppet *puppet, plait_status status, const char *words)
{
    const struct link *link = link_of(puppet);
    while (link->state != LINK_FAILED)
        assert_int_equal(plait_wait(puppet->worker, NULL, PATIENCE_MS), PLAIT_OK);
    assert_int_equal(link->status, status);
    assert_contains(pl_link_error(link), words);
}

/* Also lowers the limits. */
static plait_region *open_region(struct puppet *puppet)
{
    plait_region *region = NULL;
    assert_int_equal(plait_region_register(puppet->context, memory, LENGTH, NULL, &region),
                     PLAIT_OK);
    budget_of(puppet)->soft = SOFT;
    budget_of(puppet)->hard = HARD;
    return region;
}

enum demand {
    SHORT_GETS,
    LONG_GETS,
    LISTED_GETS,
    ATOMICS,
    OFFERED_PUTS,
    REFUSED_PUTS,
    RANGES,
    FLUSHES,
    /* What these have brought can still be received after the link has failed. */
    MESSAGES,
    OFFERS,
    SIGNALS,
    ACTIVE_MESSAGES,
    STREAMS,
    DEMANDS
};

static void demand(struct puppet *puppet, enum demand what, const struct key *key, uint64_t step)
{
    const uint64_t id = key->region;
    const uint64_t secret = key->secret;
    const uint64_t serial = step + 1;
    const uint64_t add = (uint64_t)PLAIT_ATOMIC_ADD << 48 | (uint64_t)8 << 56;
    const unsigned put = pl_message_type(SERVICE_PUT, FORM_INLINE);
    const unsigned tagged = pl_message_type(SERVICE_TAG, FORM_INLINE);
    const struct {
        unsigned type;
        uint64_t word;
        size_t count;
        uint64_t body[8];
    } frames[DEMANDS] = {
        [SHORT_GETS] = {FRAME_GET, serial, 5, {id, secret, 0, 0, 1000}},
        [LONG_GETS] = {FRAME_GET, serial, 5, {id, secret, 0, 0, LENGTH}},
        [LISTED_GETS] = {FRAME_GET, serial, 5, {id, secret, 0, (uint64_t)AIM_LISTED << 32, 1000}},
        [ATOMICS] = {FRAME_ATOMIC, serial, 6, {id, secret, 0, add, 1}},
        [OFFERED_PUTS] = {put + FORM_ANNOUNCE, 0, 8, {8, serial, 0, 0, id, secret}},
        [REFUSED_PUTS] = {put, 0, 5, {id, ~secret, 0, serial}},
        [RANGES] = {FRAME_RANGES, 4 * step, 8, {0}},
        [FLUSHES] = {FRAME_FLUSH, serial, 0, {0}},
        [MESSAGES] = {tagged, 0, 1, {0}},
        [OFFERS] = {tagged + FORM_ANNOUNCE, 0, 4, {LENGTH, serial}},
        [SIGNALS] = {put, 0, 5, {id, secret, 0, (uint64_t)AIM_SIGNALS << 32}},
        [ACTIVE_MESSAGES] = {pl_message_type(SERVICE_AM, FORM_INLINE), 1, 1, {0}},
        [STREAMS] = {pl_message_type(SERVICE_STREAM, FORM_INLINE),
                     pl_stream_word((uint32_t)serial, MARK_END),
                     0,
                     {0}}};
    if (what == LISTED_GETS)
        puppet_frame(puppet, FRAME_RANGES, 0, (uint64_t[]){0, 500, 500, 500}, 4);
    puppet_frame(puppet, frames[what].type, frames[what].word, frames[what].body,
                 frames[what].count);
    settle(puppet);
}

TEST(every_endless_demand_costs_the_peer_its_link)
{
    for (enum demand what = 0; what < DEMANDS; what++) {
        void *own;
        assert_int_equal(puppet_connect(&own), 0);
        struct puppet *puppet = own;
        plait_region *region = open_region(puppet);
        for (uint64_t step = 0; !pl_link_failed(link_of(puppet)); step++) {
            if (step == STEPS_MAX)
                fail_msg("demand %u has no limit", what);
            /* It leaves as much as it takes, for the other peers. */
            assert_in_range(budget_of(puppet)->held, 0, SOFT + (HARD - SOFT) / 2);
            demand(puppet, what, &region->key, step);
        }
        await_failure(puppet, PLAIT_ERR_NO_MEMORY, "PLAIT_UNEXPECTED_LIMIT");
        if (what < MESSAGES)
            assert_int_equal(budget_of(puppet)->held, 0);
        else
            assert_in_range(budget_of(puppet)->held, SOFT, HARD);
        assert_int_equal(plait_region_close(region), PLAIT_OK);
        assert_int_equal(puppet_close(&own), PLAIT_OK);
    }
}

/* A sound peer may do this, since its puts end without its reading. */
TEST(one_endpoints_refusals_take_no_room)
{
    struct puppet *puppet = *state;
    open_region(puppet);
    for (unsigned step = 0; step < STEPS_MAX; step++) {
        puppet_frame(puppet, pl_message_type(SERVICE_PUT, FORM_INLINE), 0, (uint64_t[5]){0}, 5);
        settle(puppet);
    }
    assert_false(pl_link_failed(link_of(puppet)));
    assert_int_equal(link_of(puppet)->free_notices, 1);
    assert_int_equal(budget_of(puppet)->held, 0);
}

TEST(a_reply_fails_no_link_when_others_have_reached_the_limit)
{
    struct puppet *puppet = *state;
    struct budget *budget = budget_of(puppet);
    budget->held += budget->hard;
    demand(puppet, FLUSHES, &(struct key){0}, 0);
    assert_false(pl_link_failed(link_of(puppet)));
    budget->held -= budget->hard;
}

TEST(room_that_comes_during_a_handshake_is_told_after_it)
{
    struct puppet *puppet = *state;
    struct budget *budget = budget_of(puppet);
    budget->held += budget->hard / 2;
    puppet_knock(puppet, WIRE_VERSION, plait_worker_id(puppet->worker));
    puppet_take_challenge(puppet);
    puppet_hello(puppet, PUPPET_ID);
    assert_int_equal(puppet_read(puppet).kind, PACKET_GREETING);
    assert_int_equal(puppet->body[0], GREETING_WELCOME);
    assert_int_equal(puppet->body[1 + 7], 1);

    pl_budget_give(&puppet->worker->engine, 0, budget->hard / 2);
    plait_progress(puppet->worker);
    puppet_send(puppet, (struct packet){.size = 1, .kind = PACKET_GREETING},
                (uint8_t[]){GREETING_START});
    struct packet packet;
    do
        packet = puppet_read(puppet);
    while (packet.kind == PACKET_FRAMES && packet.size == 0);
    assert_int_equal(packet.kind, PACKET_FRAMES);
    assert_int_equal(pl_load(puppet->body + 4, 4), FRAME_FULL);
    assert_int_equal(pl_load(puppet->body + 8, 8), 0);
}

TEST(a_message_too_large_to_reassemble_is_refused_at_its_first_frame)
{
    struct puppet *puppet = *state;
    puppet_frame(puppet, pl_message_type(SERVICE_AM, FORM_FIRST), 1, (uint64_t[]){GIB, 0}, 2);
    await_failure(puppet, PLAIT_ERR_NO_MEMORY, "PLAIT_UNEXPECTED_LIMIT");
    assert_int_equal(budget_of(puppet)->held, 0);
}

static void ignore(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker;
    (void)am;
    (void)user_data;
}

TEST(the_records_of_active_messages_and_streams_count_until_they_are_taken)
{
    struct puppet *puppet = *state;
    const struct budget *budget = budget_of(puppet);
    const struct key none = {0};
    demand(puppet, MESSAGES, &none, 0);
    size_t message = budget->held;
    demand(puppet, ACTIVE_MESSAGES, &none, 0);
    assert_int_equal(budget->held, 2 * message + sizeof(struct am));
    assert_int_equal(plait_am_set_handler(puppet->worker, 1, ignore, NULL), PLAIT_OK);
    plait_progress(puppet->worker);
    assert_int_equal(budget->held, message);

    plait_endpoint *second = NULL;
    demand(puppet, STREAMS, &none, 0);
    assert_int_equal(budget->held, 2 * message + sizeof(struct stream));
    assert_int_equal(plait_endpoint_open_id(puppet->worker, PUPPET_ID, NULL, &second), PLAIT_OK);
    assert_int_equal(budget->held, 2 * message);
}

TEST(a_strangers_landing_area_counts_although_the_team_is_open)
{
    struct puppet *puppet = *state;
    struct engine *engine = &puppet->worker->engine;
    struct roster *roster = NULL;
    plait_team *team = pl_team_expect(engine, 77);
    assert_int_equal(pl_roster_make(&engine->links.address, 1, engine->links.site.id, &roster),
                     PLAIT_OK);
    pl_team_open(team, roster);
    puppet_frame(puppet, FRAME_PART, 77, (uint64_t[2]){0}, 2);
    settle(puppet);
    assert_int_equal(engine->budget.held, sizeof(struct partner) + LANDING_BYTES);
}

/* Sends every other byte of a message, each as a chunk. */
static void leave_gaps(struct puppet *puppet, size_t count)
{
    static plait_request request;
    request = (plait_request)PLAIT_REQUEST_INIT;
    plait_tag_receive(puppet->worker, NULL, 0, PLAIT_TAG_ANY, plait_bytes(memory, LENGTH),
                      &request);
    puppet_frame(puppet, pl_message_type(SERVICE_TAG, FORM_ANNOUNCE), 0,
                 (uint64_t[]){LENGTH, 1, 0, 0}, 4);
    while (puppet_read(puppet).size == 0)
        assert_false(pl_link_failed(link_of(puppet)));
    assert_int_equal(pl_load(puppet->body + 4, 4), FRAME_FETCH);
    uint64_t fetch = pl_load(puppet->body + FRAME_HEADER + 8, 8);
    for (size_t i = 0; i < count && !pl_link_failed(link_of(puppet)); i++)
        puppet_send(puppet, (struct packet){1, PACKET_CHUNK, 0, 0, PUPPET_WINDOW, 2 * i + 1, fetch},
                    "x");
}

TEST(the_gaps_in_transfers_count)
{
    struct puppet *puppet = *state;
    open_region(puppet);
    leave_gaps(puppet, HARD / sizeof(struct span));
    await_failure(puppet, PLAIT_ERR_NO_MEMORY, "PLAIT_UNEXPECTED_LIMIT");
    assert_int_equal(budget_of(puppet)->held, 0);
}

TEST(one_transfer_has_only_so_many_gaps)
{
    leave_gaps(*state, 65537);
    await_failure(*state, PLAIT_ERR_PROTOCOL, "65,536 gaps");
    assert_int_equal(budget_of(*state)->held, 0);
}

#define PLAYED(name) cmocka_unit_test_setup_teardown(name, puppet_connect, puppet_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_endless_demand_costs_the_peer_its_link),
        PLAYED(one_endpoints_refusals_take_no_room),
        PLAYED(a_reply_fails_no_link_when_others_have_reached_the_limit),
        cmocka_unit_test_setup_teardown(room_that_comes_during_a_handshake_is_told_after_it,
                                        puppet_dial, puppet_close),
        PLAYED(a_message_too_large_to_reassemble_is_refused_at_its_first_frame),
        PLAYED(the_records_of_active_messages_and_streams_count_until_they_are_taken),
        PLAYED(a_strangers_landing_area_counts_although_the_team_is_open),
        PLAYED(the_gaps_in_transfers_count),
        PLAYED(one_transfer_has_only_so_many_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
