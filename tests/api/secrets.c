/* Who gets in: the secret in an address, and the shared key. */
#include "support/connection.h"
#include "support/support.h"

#include "base/hash.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SECRET_AT = 23, SECRET_SIZE = 16 };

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

/* All else in an address can be found out: by a scan of ports, and in logs. */
static void an_address_without_its_secret_opens_nothing(struct role *me)
{
    abort_endpoint(me, me->endpoint);
    if (me->index == SENDER) {
        unsigned char address[PLAIT_ADDRESS_MAX];
        memcpy(address, address_of(me, RECEIVER), sizeof address);
        size_t checked = (size_t)(address[1] | address[2] << 8) - 4;
        address[SECRET_AT + SECRET_SIZE - 1] ^= 1;
        uint64_t check = pl_hash_bytes(address, checked);
        for (size_t i = 0; i < 4; i++)
            address[checked + i] = (unsigned char)(check >> 8 * i);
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
    plait_context_options options = {sizeof options, (const char *[]){setting, NULL}};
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
        {SCENARIO(workers_and_listeners_with_one_key_talk), .bare = true},
        {SCENARIO(a_dialer_without_the_key_is_refused), .bare = true},
        {SCENARIO(a_dialer_with_another_key_is_refused), .bare = true},
        {SCENARIO(a_dialer_with_a_key_does_not_talk_to_one_without), .bare = true},
        {SCENARIO(a_bad_key_file_is_an_error), .bare = true, .roles = 1},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
