/* One-sided access against a peer that skips the initiator's checks, or answers wrongly. */
#include "puppet.h"

enum { PATIENCE_MS = 20000, ORIGIN = 5, SERIAL = 11, OFFER = 99, WORDS = 8, LENGTH = 8 * WORDS };
enum {
    FRAME_PUT_INLINE = FRAME_MESSAGE + FORM_COUNT * SERVICE_PUT,
    FRAME_PUT_FIRST = FRAME_PUT_INLINE + FORM_FIRST,
    FRAME_PUT_ANNOUNCE = FRAME_PUT_INLINE + FORM_ANNOUNCE,
    FRAME_ANSWER_INLINE = FRAME_MESSAGE + FORM_COUNT * SERVICE_ANSWER,
    FRAME_ANSWER_FIRST = FRAME_ANSWER_INLINE + FORM_FIRST,
    FRAME_ANSWER_ANNOUNCE = FRAME_ANSWER_INLINE + FORM_ANNOUNCE
};

/* The last word of an aim. */
#define PLAIN ((uint64_t)ORIGIN)
#define LISTED (PLAIN | (uint64_t)AIM_LISTED << 32)
#define ATOMIC(kind, size) (PLAIN | (uint64_t)(kind) << 48 | (uint64_t)(size) << 56)
#define ADD ATOMIC(PLAIT_ATOMIC_ADD, 8)

/* A region is the middle third. */
static uint64_t memory[3 * WORDS];

static plait_region *open_region(struct puppet *puppet, unsigned rights)
{
    plait_region *region = NULL;
    plait_region_options options = {.struct_size = sizeof options, .rights = rights};
    memset(memory, 0, sizeof memory);
    assert_int_equal(
        plait_region_register(puppet->context, memory + WORDS, LENGTH, &options, &region),
        PLAIT_OK);
    return region;
}

static void assert_untouched(void)
{
    static const uint64_t zeros[COUNT_OF(memory)];
    assert_memory_equal(memory, zeros, sizeof memory);
}

/* The worker's next packet with frames starts with this type. Returns that frame's word. */
static uint64_t expect_frame(struct puppet *puppet, unsigned type)
{
    struct packet packet;
    do {
        packet = puppet_read(puppet);
        assert_int_equal(packet.kind, PACKET_FRAMES);
    } while (packet.size == 0);
    assert_int_equal(pl_load(puppet->body + 4, 4), type);
    return pl_load(puppet->body + 8, 8);
}

/* Tries every form of access to the 8 bytes at an offset. */
static void assert_all_refused(struct puppet *puppet, uint64_t id, uint64_t secret, uint64_t offset)
{
    puppet_frame(puppet, FRAME_PUT_INLINE, 0, (uint64_t[]){id, secret, offset, PLAIN, 1}, 5);
    assert_int_equal(expect_frame(puppet, FRAME_REFUSED), ORIGIN);
    puppet_frame(puppet, FRAME_PUT_FIRST, 0, (uint64_t[]){8, 0, id, secret, offset, PLAIN}, 6);
    assert_int_equal(expect_frame(puppet, FRAME_REFUSED), ORIGIN);
    puppet_frame(puppet, FRAME_FRAGMENT, 0, (uint64_t[]){1}, 1);
    puppet_frame(puppet, FRAME_PUT_ANNOUNCE, 0,
                 (uint64_t[]){8, OFFER, 0, 0, id, secret, offset, PLAIN}, 8);
    assert_int_equal(expect_frame(puppet, FRAME_DECLINE), OFFER);
    puppet_frame(puppet, FRAME_RANGES, 0, (uint64_t[]){0, 8, offset, 8}, 4);
    puppet_frame(puppet, FRAME_PUT_INLINE, 0, (uint64_t[]){id, secret, 0, LISTED, 1, 1}, 6);
    assert_int_equal(expect_frame(puppet, FRAME_REFUSED), ORIGIN);
    puppet_frame(puppet, FRAME_ATOMIC, 0, (uint64_t[]){id, secret, offset, ADD, 1, 0}, 6);
    assert_int_equal(expect_frame(puppet, FRAME_REFUSED), ORIGIN);

    puppet_frame(puppet, FRAME_ATOMIC, SERIAL, (uint64_t[]){id, secret, offset, ADD, 1, 0}, 6);
    assert_int_equal(expect_frame(puppet, FRAME_DENIED), SERIAL);
    puppet_frame(puppet, FRAME_GET, SERIAL, (uint64_t[]){id, secret, offset, PLAIN, 8}, 5);
    assert_int_equal(expect_frame(puppet, FRAME_DENIED), SERIAL);
    puppet_frame(puppet, FRAME_RANGES, 0, (uint64_t[]){0, 8, offset, 8}, 4);
    puppet_frame(puppet, FRAME_GET, SERIAL, (uint64_t[]){id, secret, 0, LISTED, 16}, 5);
    assert_int_equal(expect_frame(puppet, FRAME_DENIED), SERIAL);
    assert_untouched();
}

TEST(a_target_checks_bounds_secrets_and_rights_itself)
{
    struct puppet *puppet = *state;
    plait_region *region = open_region(puppet, 0);
    struct key key = region->key;
    const uint64_t offsets[] = {LENGTH - 7, LENGTH, (uint64_t)-8, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        assert_all_refused(puppet, key.region, key.secret, offsets[i]);
    assert_all_refused(puppet, key.region, key.secret ^ 1, 0);
    assert_all_refused(puppet, key.region + 1, key.secret, 0);

    uint64_t last = LENGTH - 8;
    puppet_frame(puppet, FRAME_PUT_INLINE, 0, (uint64_t[]){key.region, key.secret, last, PLAIN, 42},
                 5);
    puppet_frame(puppet, FRAME_GET, SERIAL, (uint64_t[]){key.region, key.secret, last, PLAIN, 8},
                 5);
    assert_int_equal(expect_frame(puppet, FRAME_ANSWER_INLINE), SERIAL);
    assert_int_equal(pl_load(puppet->body + FRAME_HEADER, 8), 42);

    assert_int_equal(plait_region_close(region), PLAIT_OK);
    region = open_region(puppet, PLAIT_RIGHT_NONE);
    assert_all_refused(puppet, key.region, key.secret, 0);
    assert_all_refused(puppet, region->key.region, region->key.secret, 0);
}

TEST(a_target_refuses_a_list_that_does_not_add_up_and_an_unaligned_word)
{
    struct puppet *puppet = *state;
    struct key key = open_region(puppet, 0)->key;
    for (uint64_t second = 7; second <= 9; second += 2) {
        puppet_frame(puppet, FRAME_RANGES, 0, (uint64_t[]){0, 8, 16, second}, 4);
        puppet_frame(puppet, FRAME_PUT_INLINE, 0,
                     (uint64_t[]){key.region, key.secret, 0, LISTED, 1, 1}, 6);
        expect_frame(puppet, FRAME_REFUSED);
    }
    puppet_frame(puppet, FRAME_GET, SERIAL, (uint64_t[]){key.region, key.secret, 0, LISTED, 8}, 5);
    expect_frame(puppet, FRAME_DENIED);
    puppet_frame(puppet, FRAME_ATOMIC, 0, (uint64_t[]){key.region, key.secret, 4, ADD, 1, 0}, 6);
    expect_frame(puppet, FRAME_REFUSED);
    assert_untouched();
}

TEST(a_region_is_busy_until_its_unfinished_put_is_withdrawn)
{
    struct puppet *puppet = *state;
    plait_region *region = open_region(puppet, 0);
    struct key key = region->key;
    puppet_frame(puppet, FRAME_PUT_ANNOUNCE, 0,
                 (uint64_t[]){8, OFFER, 0, 0, key.region, key.secret, 0, PLAIN}, 8);
    expect_frame(puppet, FRAME_FETCH);
    assert_int_equal(plait_region_close(region), PLAIT_ERR_BUSY);
    assert_all_refused(puppet, key.region, key.secret, 0);
    puppet_frame(puppet, FRAME_WITHDRAW, OFFER, NULL, 0);
    puppet_frame(puppet, FRAME_FLUSH, 1, NULL, 0);
    expect_frame(puppet, FRAME_FLUSHED);
    assert_int_equal(plait_region_close(region), PLAIT_OK);
}

/* Has the worker get 8 bytes from the puppet, into the middle of `memory`. Returns the serial. */
static uint64_t start_get(struct puppet *puppet, plait_endpoint *endpoint, plait_request *request)
{
    const void *packed = plait_region_key(open_region(puppet, 0), NULL);
    plait_key *key = NULL;
    assert_int_equal(plait_key_open(endpoint, packed, PLAIT_KEY_MAX, &key), PLAIT_OK);
    assert_int_equal(plait_get(endpoint, key, 0, plait_bytes(memory + WORDS, 8), request),
                     PLAIT_PENDING);
    plait_key_close(key);
    return expect_frame(puppet, FRAME_GET);
}

TEST(a_frame_that_no_plait_sends_fails_the_link)
{
    const struct {
        unsigned type;
        uint64_t word; /* past the get's serial */
        uint64_t body[6];
        size_t count;
    } faults[] = {{FRAME_ANSWER_INLINE, 1, {1}, 1},
                  {FRAME_ANSWER_INLINE, 0, {1, 1}, 2},
                  {FRAME_ANSWER_FIRST, 0, {8, 0, 1}, 3},
                  {FRAME_ANSWER_ANNOUNCE, 0, {16, OFFER, 0, 0}, 4},
                  {FRAME_DENIED, 1, {0}, 0},
                  {FRAME_FLUSHED, 0, {0}, 0},
                  {FRAME_RANGES, 0, {0, 8}, 2},
                  {FRAME_PUT_INLINE, 0, {0}, 3},
                  {FRAME_GET, 0, {0}, 4},
                  {FRAME_ATOMIC, 0, {0, 0, 0, ADD}, 5},
                  {FRAME_ATOMIC, 0, {0, 0, 0, ATOMIC(11, 8)}, 6},
                  {FRAME_ATOMIC, 0, {0, 0, 0, ATOMIC(PLAIT_ATOMIC_ADD, 16)}, 6}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        void *own;
        assert_int_equal(puppet_connect(&own), 0);
        struct puppet *puppet = own;
        plait_request request = PLAIT_REQUEST_INIT;
        uint64_t serial = start_get(puppet, puppet->endpoint, &request);
        puppet_frame(puppet, faults[i].type, serial + faults[i].word, faults[i].body,
                     faults[i].count);
        assert_int_equal(plait_wait(puppet->worker, &request, PATIENCE_MS), PLAIT_ERR_PROTOCOL);
        assert_untouched();
        puppet_close(&own);
    }
}

TEST(what_comes_for_an_aborted_get_is_dropped)
{
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    plait_endpoint *endpoint = NULL;
    assert_int_equal(plait_endpoint_open_id(puppet->worker, PUPPET_ID, NULL, &endpoint), PLAIT_OK);
    uint64_t serial = start_get(puppet, endpoint, &request);
    puppet_frame(puppet, FRAME_ANSWER_ANNOUNCE, serial, (uint64_t[]){8, OFFER, 0, 0}, 4);
    expect_frame(puppet, FRAME_FETCH);
    uint64_t fetch = pl_load(puppet->body + FRAME_HEADER + 8, 8);
    plait_endpoint_abort(endpoint);
    assert_int_equal(plait_request_status(&request), PLAIT_ERR_CANCELED);
    assert_int_equal(expect_frame(puppet, FRAME_DECLINE), OFFER);
    puppet_frame(puppet, FRAME_CHUNK, fetch, (uint64_t[]){0, 1}, 2);
    puppet_send(puppet, (struct packet){8, PACKET_CHUNK, 0, 0, PUPPET_WINDOW, 0, fetch}, "8 bytes");
    puppet_frame(puppet, FRAME_SEAL, fetch, NULL, 0);
    puppet_frame(puppet, FRAME_FLUSH, 1, NULL, 0);
    expect_frame(puppet, FRAME_FLUSHED);
    assert_untouched();
}

#define CONNECTED(name) cmocka_unit_test_setup_teardown(name, puppet_connect, puppet_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(a_target_checks_bounds_secrets_and_rights_itself),
        CONNECTED(a_target_refuses_a_list_that_does_not_add_up_and_an_unaligned_word),
        CONNECTED(a_region_is_busy_until_its_unfinished_put_is_withdrawn),
        cmocka_unit_test(a_frame_that_no_plait_sends_fails_the_link),
        CONNECTED(what_comes_for_an_aborted_get_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
