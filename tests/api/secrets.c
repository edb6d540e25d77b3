/* Who gets in: the secrets in an address and in a region's key, and the shared key. */
#include "support/connection.h"
#include "support/support.h"
#include "support/target.h"

#include "base/hash.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SECRET_AT = 23, SECRET_SIZE = 16, KEY_SECRET_AT = 11 };

static const char key[] = "9mUq0c2xkPz1rT8vYb4LwE6hJn3dAs7fGi5oKe0XuCM=\n";
static const char other_key[] = "9mUq0c2xkPz1rT8vYb4LwE6hJn3dAs7fGi5oKe0XuCA=\n";

struct key_file {
    int fd;
    char setting[64];
};

static struct key_file write_key(const char *text)
{
    struct key_file file = {memfd_create("key", MFD_CLOEXEC), ""};
    assert_int_equal(write(file.fd, text, strlen(text)), strlen(text));
    snprintf(file.setting, sizeof file.setting, "AUTH_KEY_FILE=/proc/self/fd/%d", file.fd);
    return file;
}

/* NULL stands for no key. */
static void join_with_keys(struct role *me, const char *first, const char *second)
{
    const char *text = me->index == 0 ? first : second;
    struct key_file file = write_key(text ? text : "");
    join(me, (const char *[]){text ? file.setting : NULL, NULL});
    close(file.fd);
}

static void assert_nobody_got_in(struct role *me)
{
    meet(me);
    assert_int_equal(counter(me, "links.opened"), 0);
    assert_status(plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
}

static void each_worker_has_a_secret_of_its_own(struct role *me)
{
    const unsigned char *own = address_of(me, me->index);
    const unsigned char *other = address_of(me, me->partner);
    for (size_t at = SECRET_AT; at < SECRET_AT + SECRET_SIZE; at += 8)
        assert_memory_not_equal(own + at, other + at, 8);
}

/* In an address or a key, which passes its check afterwards. */
static void flip_bit(unsigned char *record, size_t bit)
{
    size_t checked = (size_t)(record[1] | record[2] << 8) - 4;
    record[bit / 8] ^= (unsigned char)(1U << bit % 8);
    uint64_t check = pl_hash_bytes(record, checked);
    for (size_t i = 0; i < 4; i++)
        record[checked + i] = (unsigned char)(check >> 8 * i);
}

/* All else in an address can be found out: by a scan of ports, and in logs. */
static void an_address_without_its_secret_opens_nothing(struct role *me)
{
    abort_endpoint(me, me->endpoint);
    if (me->index == SENDER) {
        unsigned char address[PLAIT_ADDRESS_MAX];
        memcpy(address, address_of(me, RECEIVER), sizeof address);
        flip_bit(address, 8 * (size_t)(SECRET_AT + SECRET_SIZE - 1));
        plait_endpoint_options options = recording(&me->failure);
        assert_ok(
            plait_endpoint_open(me->worker, address, sizeof address, &options, &me->endpoint));
        assert_call_fails(me, PLAIT_ERR_UNREACHABLE, "the secret is wrong");
    }
    assert_nobody_got_in(me);
    me->failure = (struct failure){0};
    me->endpoint = open_endpoint(me, me->partner, &me->failure);
    connect_roles(me);
}

/* Both roles are forks of one process, and open the same memory in the same way. The bounds on each
 * bit's count lie 8 standard deviations out. */
static void a_regions_secret_follows_from_nothing(struct role *me)
{
    enum { REGIONS = 256 };
    static unsigned char memory[8];
    uint64_t *secrets = take_commons(me, sizeof(uint64_t[2 * REGIONS]));
    uint64_t *own = secrets + (size_t)me->index * REGIONS;
    for (size_t i = 0; i < REGIONS; i++) {
        plait_region *region = NULL;
        assert_ok(i % 2 ? plait_region_allocate(me->context, sizeof memory, NULL, &region)
                        : plait_region_register(me->context, memory, sizeof memory, NULL, &region));
        own[i] = load_word((const char *)plait_region_key(region, NULL) + KEY_SECRET_AT, 8);
        assert_ok(plait_region_close(region));
    }
    meet(me);
    for (unsigned bit = 0; bit < 64; bit++) {
        uint64_t ones = 0;
        uint64_t changes = 0;
        for (size_t i = 0; i < REGIONS; i++) {
            ones += own[i] >> bit & 1;
            changes += (own[i] ^ own[(i + 1) % REGIONS]) >> bit & 1;
        }
        assert_in_range(ones, REGIONS / 4, 3 * REGIONS / 4);
        assert_in_range(changes, REGIONS / 4, 3 * REGIONS / 4);
    }
    for (size_t i = 0; i < 2 * (size_t)REGIONS; i++)
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(secrets[i], secrets[j]);
}

/* The true key stays open, so a local peer has the region mapped meanwhile. */
static void a_key_without_its_secret_reaches_nothing(struct role *me)
{
    static const plait_range range = {8, 8};
    connect_roles(me);
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = 100});
        for (size_t bit = 0; me->index == INITIATOR && bit < 64; bit++) {
            struct target guess = *target;
            flip_bit(guess.packed, 8 * (size_t)KEY_SECRET_AT + bit);
            assert_ok(plait_key_open(me->endpoint, guess.packed, PLAIT_KEY_MAX, &guess.key));
            assert_null(query_key(guess.key).data);
            plait_status status = end_transfer(me, start_form(&guess, bit % FORMS, &range));
            assert_status(status == PLAIT_OK ? flush_endpoint(me, me->endpoint) : status,
                          PLAIT_ERR_ACCESS);
            plait_key_close(guess.key);
        }
        check_target(me, target);
        assert_status(plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
        close_target(me, target);
    }
}

static void workers_and_listeners_with_one_key_talk(struct role *me)
{
    /* The same key, after a trip through an editor on Windows. */
    join_with_keys(me, key,
                   "\xef\xbb\xbf 9mUq0c2xkPz1rT8vYb4Lw\r\nE6hJn3dAs7fGi5oKe0XuCM=\r\n\r\n");
    connect_roles(me);
    pass_message(me, (struct message){.size = MIB});
    meet(me);
    struct server *server = open_server(me, any_loopback_port(me));
    connect_to(me, server, server->address);
    use_every_operation(me);
    hang_up(me);
    close_server(me, server);
}

/* CLIENT is refused by SERVER's worker, and by its listener, whose handler never runs. */
static void keep_out(struct role *me, const char *servers, const char *clients, const char *words)
{
    join_with_keys(me, servers, clients);
    if (me->index == CLIENT) {
        assert_call_fails(me, PLAIT_ERR_UNREACHABLE, words);
        me->endpoint = open_endpoint(me, SERVER, NULL);
    }
    struct server *server = open_server(me, any_loopback_port(me));
    if (me->index == CLIENT) {
        call_server(me, server->address, "password", 8);
        assert_call_fails(me, PLAIT_ERR_UNREACHABLE, words);
    }
    assert_nobody_got_in(me);
    assert_int_equal(server->heard, 0);
    close_server(me, server);
}

static void a_dialer_without_the_key_is_refused(struct role *me)
{
    keep_out(me, key, NULL, "the peer requires a shared key");
}

static void a_dialer_with_another_key_is_refused(struct role *me)
{
    keep_out(me, key, other_key, "different keys");
}

static void a_dialer_with_a_key_does_not_talk_to_one_without(struct role *me)
{
    keep_out(me, NULL, key, "the peer has no shared key");
}

static void assert_setting_refused(const char *setting, const char *words)
{
    plait_context_options options = {.struct_size = sizeof options,
                                     .settings = (const char *[]){setting, NULL}};
    plait_context *context = NULL;
    assert_invalid(plait_context_open(&options, &context));
    assert_contains(plait_last_error(), "PLAIT_AUTH_KEY_FILE");
    assert_contains(plait_last_error(), words);
}

static void assert_key_refused(const char *text, const char *words)
{
    struct key_file file = write_key(text);
    assert_setting_refused(file.setting, words);
    close(file.fd);
}

static void a_bad_key_file_is_an_error(struct role *me)
{
    (void)me;
    char huge[4098] = "";
    memset(huge, 'k', sizeof huge - 1);
    assert_key_refused(huge, "more than 4,096 bytes");
    assert_key_refused("", "fewer than 16");
    assert_key_refused("fifteen  letters!\r\n", "fewer than 16");
    assert_setting_refused("AUTH_KEY_FILE=/no/such/key", "No such file");
    assert_setting_refused("AUTH_KEY_FILE=/", "not a plain file");
    assert_setting_refused("AUTH_KEY_FILE=/dev/zero", "not a plain file");
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SCENARIO(each_worker_has_a_secret_of_its_own)},
        {SCENARIO(an_address_without_its_secret_opens_nothing)},
        {SCENARIO(a_regions_secret_follows_from_nothing)},
        {SCENARIO(a_key_without_its_secret_reaches_nothing)},
        {SCENARIO(workers_and_listeners_with_one_key_talk), .bare = true},
        {SCENARIO(a_dialer_without_the_key_is_refused), .bare = true},
        {SCENARIO(a_dialer_with_another_key_is_refused), .bare = true},
        {SCENARIO(a_dialer_with_a_key_does_not_talk_to_one_without), .bare = true},
        {SCENARIO(a_bad_key_file_is_an_error), .bare = true, .roles = 1},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
