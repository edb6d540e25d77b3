/* Who gets in, byte by byte: a puppet dials a worker, or stands where a worker dials. */
#include "puppet.h"

#include "base/siphash.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SILENT_MAX = 256, CHALLENGED_MAX = 1024, LANES_MAX = 512 };

/* The published vectors have the key 00 01 ... 0f, and messages 00 01 ... of each length. */
TEST(siphash_gives_its_authors_vectors)
{
    static const struct {
        size_t size;
        const char *result;
    } vectors[] = {
        {0, "a3817f04ba25a8e66df67214c7550293"},  {1, "da87c1d86b99af44347659119b22fc45"},
        {2, "8177228da4a45dc7fca38bdef60affe4"},  {3, "9c70b60c5267a94e5f33b6b02985ed51"},
        {4, "f88164c12d9c8faf7d0f6e7c7bcd5579"},  {5, "1368875980776f8854527a07690e9627"},
        {6, "14eeca338b208613485ea0308fd7a15e"},  {7, "a1f1ebbed8dbc153c0b84aa61ff08239"},
        {8, "3b62a9ba6258f5610f83e264f31497b4"},  {9, "264499060ad9baabc47f8b02bb6d71ed"},
        {15, "5493e99933b0a8117e08ec0f97cfc3d9"}, {16, "6ee2a4ca67b054bbfd3315bf85230577"},
        {63, "5150d1772f50834a503e069a973fbd7c"},
    };
    (void)state;
    uint8_t counting[64];
    for (size_t i = 0; i < sizeof counting; i++)
        counting[i] = (uint8_t)i;
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        uint8_t result[SIPHASH_SIZE];
        char text[2 * sizeof result + 1];
        pl_siphash(counting, counting, vectors[i].size, result);
        for (size_t at = 0; at < sizeof result; at++)
            snprintf(text + 2 * at, 3, "%02x", result[at]);
        assert_string_equal(text, vectors[i].result);
    }
}

static void knock(struct puppet *puppet)
{
    puppet_knock(puppet, WIRE_VERSION, plait_worker_id(puppet->worker));
}

static void expect_nothing_gained(struct puppet *puppet, const char *reason)
{
    puppet_expect_refusal(puppet, reason);
    assert_true(pl_list_empty(&puppet->worker->engine.links.all));
}

static void expect_welcome(struct puppet *puppet)
{
    puppet_hello(puppet, PUPPET_ID);
    assert_int_equal(puppet_read(puppet).kind, PACKET_GREETING);
    assert_int_equal(puppet->body[0], GREETING_WELCOME);
}

static void start_over(struct puppet *puppet)
{
    close(puppet->fd);
    assert_int_equal(puppet_redial(puppet), 0);
}

TEST(another_version_is_refused)
{
    struct puppet *puppet = *state;
    puppet_knock(puppet, WIRE_VERSION + 1, plait_worker_id(puppet->worker));
    expect_nothing_gained(puppet, "versions");
}

TEST(a_knock_for_another_worker_or_a_listener_is_refused)
{
    struct puppet *puppet = *state;
    puppet_knock(puppet, WIRE_VERSION, plait_worker_id(puppet->worker) + 1);
    expect_nothing_gained(puppet, "another worker");
    start_over(puppet);
    memset(puppet->pass, 0, sizeof puppet->pass);
    puppet_knock(puppet, WIRE_VERSION, 0);
    expect_nothing_gained(puppet, "no listener's");
}

TEST(frames_before_a_handshake_close_the_socket)
{
    struct puppet *puppet = *state;
    puppet_frame(puppet, pl_message_type(SERVICE_TAG, FORM_INLINE), 1, NULL, 0);
    assert_int_equal(puppet_read(puppet).kind, 0);
    assert_int_equal(plait_tag_probe(puppet->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
}

TEST(each_bit_of_the_pass_counts)
{
    struct puppet *puppet = *state;
    for (unsigned bit = 0; bit < 8 * SECRET_SIZE; bit++) {
        puppet->pass[bit / 8] ^= (uint8_t)(1 << bit % 8);
        knock(puppet);
        expect_nothing_gained(puppet, "the secret is wrong");
        puppet->pass[bit / 8] ^= (uint8_t)(1 << bit % 8);
        start_over(puppet);
    }
    knock(puppet);
    puppet_take_challenge(puppet);
    expect_welcome(puppet);
}

/* Its proof is right for a lane on which nothing has been said. */
TEST(a_hello_without_a_knock_is_refused)
{
    struct puppet *puppet = *state;
    memset(puppet->pass, 0, sizeof puppet->pass);
    puppet_hello(puppet, PUPPET_ID);
    expect_nothing_gained(puppet, "out of turn");
}

TEST(a_recorded_dial_cannot_be_played_again)
{
    struct puppet *puppet = *state;
    uint8_t recorded[CLAIM_SIZE];
    knock(puppet);
    puppet_take_challenge(puppet);
    memcpy(recorded, puppet->claim, sizeof recorded);
    start_over(puppet);
    knock(puppet);
    puppet_take_challenge(puppet);
    memcpy(puppet->claim, recorded, sizeof recorded);
    puppet_hello(puppet, PUPPET_ID);
    expect_nothing_gained(puppet, "the secret is wrong");
}

TEST(the_workers_own_proof_is_no_answer)
{
    struct puppet *puppet = *state;
    uint8_t hello[1 + PROOF_SIZE] = {GREETING_HELLO};
    knock(puppet);
    puppet_take_challenge(puppet);
    puppet_greet(puppet, hello, puppet_prove(puppet, PROOF_CHALLENGE, hello + 1));
    expect_nothing_gained(puppet, "the secret is wrong");
}

TEST(a_pass_serves_only_its_own_name)
{
    struct puppet *puppet = *state;
    knock(puppet);
    puppet_take_challenge(puppet);
    puppet_hello(puppet, PUPPET_ID + 1);
    expect_nothing_gained(puppet, "damaged");
}

static void allow_descriptors(rlim_t count)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = pl_max(limit.rlim_cur, count);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

/* Makes that many more connections, each of which does `act`. Then it takes the first up again. */
static void crowd(struct puppet *puppet, int *others, size_t count, void (*act)(struct puppet *))
{
    uint8_t claim[CLAIM_SIZE];
    int first = puppet->fd;
    memcpy(claim, puppet->claim, sizeof claim);
    allow_descriptors(4 * CHALLENGED_MAX);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(puppet_redial(puppet), 0);
        others[i] = puppet->fd;
        act(puppet);
    }
    puppet->fd = first;
    memcpy(puppet->claim, claim, sizeof claim);
}

static void disperse(const int *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        close(others[i]);
}

static void trickle(struct puppet *puppet)
{
    puppet_write(puppet, "\1", 1);
}

static void get_challenged(struct puppet *puppet)
{
    knock(puppet);
    puppet_take_challenge(puppet);
}

static void get_welcomed(struct puppet *puppet)
{
    get_challenged(puppet);
    expect_welcome(puppet);
}

/* Of the puppet's socket and the others, how many the worker has turned away. */
static size_t count_refused(struct puppet *puppet, const int *others, size_t count)
{
    size_t refused = !puppet_hears_nothing(puppet);
    int first = puppet->fd;
    for (size_t i = 0; i < count; i++) {
        puppet->fd = others[i];
        if (poll(&(struct pollfd){others[i], POLLIN, 0}, 1, 0) > 0) {
            puppet_expect_refusal(puppet, "too many connections");
            refused++;
        }
    }
    puppet->fd = first;
    return refused;
}

TEST(a_silent_connection_makes_way)
{
    struct puppet *puppet = *state;
    int others[SILENT_MAX];
    crowd(puppet, others, SILENT_MAX - 1, trickle);
    assert_int_equal(count_refused(puppet, others, SILENT_MAX - 1), 0);
    crowd(puppet, others + SILENT_MAX - 1, 1, trickle);
    assert_int_equal(count_refused(puppet, others, COUNT_OF(others)), 1);
    disperse(others, COUNT_OF(others));
}

TEST(silent_connections_do_not_displace_one_that_has_knocked)
{
    struct puppet *puppet = *state;
    int others[CHALLENGED_MAX + 1];
    get_challenged(puppet);
    crowd(puppet, others, COUNT_OF(others), trickle);
    expect_welcome(puppet);
    disperse(others, COUNT_OF(others));
}

TEST(an_unanswered_challenge_makes_way)
{
    struct puppet *puppet = *state;
    int others[CHALLENGED_MAX];
    get_challenged(puppet);
    crowd(puppet, others, CHALLENGED_MAX - 1, get_challenged);
    assert_int_equal(count_refused(puppet, others, CHALLENGED_MAX - 1), 0);
    crowd(puppet, others + CHALLENGED_MAX - 1, 1, get_challenged);
    assert_int_equal(count_refused(puppet, others, COUNT_OF(others)), 1);
    disperse(others, COUNT_OF(others));
}

TEST(silent_connections_go_when_descriptors_run_out)
{
    struct puppet *puppet = *state;
    struct rlimit before;
    int silent = puppet->fd;
    assert_true(puppet_hears_nothing(puppet));
    assert_int_equal(puppet_redial(puppet), 0);
    int lowest_free = dup(silent);
    close(lowest_free);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free, before.rlim_max}), 0);
    get_welcomed(puppet);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    close(puppet->fd);
    puppet->fd = silent;
    puppet_expect_refusal(puppet, "too many connections");
}

/* The puppet's id is the lower, so the worker welcomes whatever it dials. */
TEST(a_link_has_a_limit_on_its_lanes)
{
    struct puppet *puppet = *state;
    int others[LANES_MAX];
    crowd(puppet, others, LANES_MAX, get_welcomed);
    get_challenged(puppet);
    puppet_hello(puppet, PUPPET_ID);
    puppet_expect_refusal(puppet, "512 lanes");
    disperse(others, COUNT_OF(others));
}

/* The puppet's address has no entry, so only it can dial. */
TEST(a_peer_that_computes_after_its_knock_is_not_lost)
{
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    puppet->context->inventory.settings.number[SETTING_PEER_TIMEOUT] = 50 * MILLISECOND;
    int lane = puppet->fd;
    assert_int_equal(puppet_redial(puppet), 0);
    get_challenged(puppet);
    pl_sys_reset_on_close(lane);
    close(lane);
    plait_tag_receive(puppet->worker, puppet->endpoint, 0, 0, plait_bytes(NULL, 0), &request);
    assert_int_equal(plait_wait(puppet->worker, &request, 300), PLAIT_PENDING);
    pl_sys_close(&puppet->fd);
    assert_int_equal(plait_wait(puppet->worker, &request, 20000), PLAIT_ERR_PEER_LOST);
}

static void count_call(plait_listener *listener, plait_call *call, void *count)
{
    (void)listener;
    plait_call_reject(call, "counted");
    ++*(unsigned *)count;
}

static void dial_listener(struct puppet *puppet, void *calls)
{
    plait_listener_options options = {
        .struct_size = sizeof options, .on_call = count_call, .user_data = calls};
    plait_listener_info info = {.struct_size = sizeof info};
    plait_listener *listener = NULL;
    assert_int_equal(plait_listener_open(puppet->worker, "127.0.0.1:0", &options, &listener), 0);
    assert_int_equal(plait_listener_query(listener, &info), PLAIT_OK);
    close(puppet->fd);
    puppet->fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(puppet->fd, (struct sockaddr *)&info.address, sizeof info.address), 0);
    memset(puppet->pass, 0, sizeof puppet->pass);
}

static void call_as(struct puppet *puppet, uint64_t id)
{
    uint8_t call[GREETING_MAX] = {GREETING_CALL, 'p', 'l', 'i', 't', 1, 0, 1, 0};
    size_t size;
    const void *address = plait_worker_address(puppet->worker, &size);
    uint8_t *at = pl_write(pl_write(puppet_prove(puppet, PROOF_ANSWER, call + 9), 8, id), 2, 0);
    puppet_greet(puppet, call, pl_write_bytes(at, address, size));
}

TEST(a_client_cannot_take_a_workers_id)
{
    struct puppet *puppet = *state;
    unsigned calls = 0;
    dial_listener(puppet, &calls);
    call_as(puppet, 0x1235);
    expect_nothing_gained(puppet, "damaged");
    dial_listener(puppet, &calls);
    call_as(puppet, CALL_ID | 0x1235);
    expect_nothing_gained(puppet, "counted");
    assert_int_equal(calls, 1);
}

TEST(a_knock_that_proves_nothing_earns_no_challenge)
{
    struct puppet *puppet = *state;
    unsigned calls = 0;
    dial_listener(puppet, &calls);
    puppet_knock(puppet, WIRE_VERSION, 0);
    expect_nothing_gained(puppet, "out of turn");
}

static const uint8_t puppet_secret[SECRET_SIZE] = "puppet's secret";

/* The worker sends to an address that leads to the puppet, which reads its KNOCK. */
static void be_dialed(struct puppet *puppet, plait_request *request)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof place;
    int door = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(door, (struct sockaddr *)&place, size), 0);
    assert_int_equal(listen(door, 1), 0);
    assert_int_equal(getsockname(door, (struct sockaddr *)&place, &size), 0);

    uint8_t address[ADDRESS_HEAD + 9 + RECORD_CHECK];
    memcpy(address, plait_worker_address(puppet->worker, NULL), ADDRESS_SECRET_AT);
    pl_write(pl_write(address + 1, 2, sizeof address), 8, PUPPET_ID);
    uint8_t *at = pl_write_bytes(address + ADDRESS_SECRET_AT, puppet_secret, SECRET_SIZE);
    at = pl_write(pl_write(pl_write(at, 1, TRANSPORT_TCP), 1, 7), 2, ntohs(place.sin_port));
    at = pl_write_bytes(pl_write(at, 1, 0), &place.sin_addr, 4);
    pl_write(at, 4, pl_hash_bytes(address, (size_t)(at - address)));
    assert_int_equal(
        plait_endpoint_open(puppet->worker, address, sizeof address, NULL, &puppet->endpoint),
        PLAIT_OK);
    assert_int_equal(plait_tag_send(puppet->endpoint, 1, plait_bytes(NULL, 0), request),
                     PLAIT_PENDING);
    close(puppet->fd);
    puppet->fd = accept(door, NULL, NULL);
    close(door);

    assert_int_equal(puppet_read(puppet).size, 9 + 16 + 16 + PROOF_SIZE);
    assert_int_equal(puppet->body[0], GREETING_KNOCK);
    memcpy(puppet->claim + 1, puppet->body + 9, 16 + 16);
}

static void challenge(struct puppet *puppet)
{
    uint8_t greeting[3 + 16 + PROOF_SIZE] = {GREETING_CHALLENGE, WIRE_VERSION};
    puppet_greet(puppet, greeting, puppet_prove(puppet, PROOF_CHALLENGE, greeting + 3 + 16));
}

static void expect_nothing_given(struct puppet *puppet, plait_request *request, const char *reason)
{
    assert_int_equal(puppet_read(puppet).kind, 0);
    assert_int_equal(plait_wait(puppet->worker, request, 20000), PLAIT_ERR_UNREACHABLE);
    assert_contains(pl_link_error(puppet->endpoint->flow.link), reason);
}

TEST(an_impostor_gets_nothing_for_a_challenge)
{
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    be_dialed(puppet, &request);
    challenge(puppet);
    expect_nothing_given(puppet, &request, "cannot prove");
}

TEST(an_impostor_gets_nothing_for_a_welcome)
{
    struct puppet *puppet = *state;
    plait_request request = PLAIT_REQUEST_INIT;
    uint8_t welcome[22] = {GREETING_WELCOME};
    be_dialed(puppet, &request);
    pl_write(pl_write(welcome + 9, 4, PUPPET_WINDOW), 8, 1);
    puppet_greet(puppet, welcome, welcome + sizeof welcome);
    expect_nothing_given(puppet, &request, "out of turn");
}

TEST(a_peer_is_given_a_veiled_pass_and_never_the_secret)
{
    struct puppet *puppet = *state;
    const uint8_t *secret = puppet->worker->engine.links.address.bytes + ADDRESS_SECRET_AT;
    plait_request request = PLAIT_REQUEST_INIT;
    uint8_t pass[SECRET_SIZE];
    uint8_t name[8];
    uint8_t proof[PROOF_SIZE];
    be_dialed(puppet, &request);
    memcpy(pass, puppet->pass, sizeof pass);
    pl_store(name, 8, plait_worker_id(puppet->worker));
    pl_siphash(puppet_secret, name, sizeof name, puppet->pass);
    challenge(puppet);

    size_t size = puppet_read(puppet).size;
    puppet_prove(puppet, PROOF_ANSWER, proof);
    assert_int_equal(puppet->body[0], GREETING_HELLO);
    assert_memory_equal(puppet->body + 1, proof, sizeof proof);
    assert_null(memmem(puppet->body, size, secret, SECRET_SIZE));
    assert_null(memmem(puppet->body, size, pass, SECRET_SIZE));
    puppet_prove(puppet, PROOF_VEIL, proof);
    const uint8_t *veiled = puppet->body + 1 + PROOF_SIZE + 21 + 13 + ADDRESS_SECRET_AT;
    for (size_t i = 0; i < SECRET_SIZE; i++)
        assert_int_equal(veiled[i] ^ proof[i], pass[i]);
    plait_worker_close(puppet->worker, 0);
    puppet->worker = NULL;
}

#define DIALED(name) cmocka_unit_test_setup_teardown(name, puppet_dial, puppet_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(siphash_gives_its_authors_vectors),
        DIALED(another_version_is_refused),
        DIALED(a_knock_for_another_worker_or_a_listener_is_refused),
        DIALED(frames_before_a_handshake_close_the_socket),
        DIALED(each_bit_of_the_pass_counts),
        DIALED(a_hello_without_a_knock_is_refused),
        DIALED(a_recorded_dial_cannot_be_played_again),
        DIALED(the_workers_own_proof_is_no_answer),
        DIALED(a_pass_serves_only_its_own_name),
        DIALED(a_silent_connection_makes_way),
        DIALED(silent_connections_do_not_displace_one_that_has_knocked),
        DIALED(an_unanswered_challenge_makes_way),
        DIALED(silent_connections_go_when_descriptors_run_out),
        DIALED(a_link_has_a_limit_on_its_lanes),
        cmocka_unit_test_setup_teardown(a_peer_that_computes_after_its_knock_is_not_lost,
                                        puppet_connect, puppet_close),
        DIALED(a_client_cannot_take_a_workers_id),
        DIALED(a_knock_that_proves_nothing_earns_no_challenge),
        DIALED(an_impostor_gets_nothing_for_a_challenge),
        DIALED(an_impostor_gets_nothing_for_a_welcome),
        DIALED(a_peer_is_given_a_veiled_pass_and_never_the_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
