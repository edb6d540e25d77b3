/* Clients and servers where the network matters: address translation and firewalls between them,
 * fixed ports, and host names. Every port here belongs to a namespace of the scenario's own. */
#include "support/connection.h"
#include "support/support.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* SERVER - wire1 - ROUTER - wire2 - CLIENT */
enum { ROUTER = 2 };

enum obstacle {
    TRANSLATION, /* The client may dial any port, from the router's address. */
    FIREWALL,    /* It may dial only the listener's port. */
    FORWARDING   /* It may dial only one port of the router, which leads to the listener's. */
};

struct family {
    int number;
    const char *name;        /* As nftables has it. */
    const char *forwarding;  /* The switch that makes a router. */
    const char *gateways[2]; /* The router's addresses, by role. */
    const char *hosts[2];    /* The roles' own, as in a socket address. */
    const char *router_hosts[2];
};

static const struct family ipv4 = {AF_INET,
                                   "ip",
                                   "/proc/sys/net/ipv4/ip_forward",
                                   {"10.0.1.3", "10.0.2.3"},
                                   {"10.0.1.1", "10.0.2.2"},
                                   {"10.0.1.3", "10.0.2.3"}};
static const struct family ipv6 = {AF_INET6,
                                   "ip6",
                                   "/proc/sys/net/ipv6/conf/all/forwarding",
                                   {"fd00:1::3", "fd00:2::3"},
                                   {"[fd00:1::1]", "[fd00:2::2]"},
                                   {"[fd00:1::3]", "[fd00:2::3]"}};

static const char no_firewall[] = "no firewall can be made: that needs nftables and its modules";

/* Whatever is not let through vanishes without an answer. */
static void set_up_router(const struct family *family, enum obstacle obstacle)
{
    const char *name = family->name;
    assert_true(write_file(family->forwarding, "1"));
    if (!try_command("nft add table %s router { "
                     "chain before { type nat hook prerouting priority -100 ; } ; "
                     "chain after { type nat hook postrouting priority 100 ; } ; "
                     "chain through { type filter hook forward priority 0 ; policy drop ; "
                     "ct state established accept ; } ; }",
                     name))
        skip_because(no_firewall);
    static const char *const allowed[] = {[TRANSLATION] = "meta l4proto tcp",
                                          [FIREWALL] = "tcp dport 4000",
                                          [FORWARDING] = "ct status dnat"};
    assert_true(try_command("nft add rule %s router through iifname wire2 %s accept", name,
                            allowed[obstacle]));
    if (obstacle != FIREWALL)
        assert_true(try_command("nft add rule %s router after oifname wire1 masquerade", name));
    if (obstacle == FORWARDING)
        assert_true(try_command("nft add rule %s router before tcp dport 5000 dnat to %s:4000",
                                name, family->hosts[SERVER]));
}

/* Returns false in the router, once the others have ended. It misses their meetings. */
static bool build_network(struct role *me, const struct family *family, enum obstacle obstacle)
{
    enter_own_network(me);
    /* A router cannot look for its neighbours while it checks its own addresses for duplicates. */
    if (family == &ipv6 && !write_file("/proc/sys/net/ipv6/conf/default/accept_dad", "0"))
        skip_because("IPv6 is not available");
    meet_idle(me);
    add_wire(me, 1, SERVER, ROUTER, family->number);
    add_wire(me, 2, CLIENT, ROUTER, family->number);
    if (me->index != ROUTER) {
        assert_true(try_command("ip route add default via %s", family->gateways[me->index]));
        join(me, NULL);
        return true;
    }
    set_up_router(family, obstacle);
    board_announce(me->board, ROUTER, ROLE_ENDED);
    await_end(me, SERVER);
    await_end(me, CLIENT);
    return false;
}

static void assert_sockets(const struct role *me, const char *local_host, const char *remote_host)
{
    struct sockaddr_storage local;
    struct sockaddr_storage remote;
    assert_ok(plait_endpoint_sockets(me->endpoint, &local, &remote));
    struct socket_text spelled[] = {spell(&local), spell(&remote)};
    assert_contains(spelled[0].text, local_host);
    assert_contains(spelled[1].text, remote_host);
}

/* Connecting a socket to no address resets it, as a router that has forgotten it would. */
static void reset_connections(void)
{
    unsigned count = 0;
    for (int descriptor = 3; descriptor < 1024; descriptor++) {
        struct sockaddr_storage peer = {0};
        socklen_t size = sizeof peer;
        if (getpeername(descriptor, (struct sockaddr *)&peer, &size) == 0 &&
            (peer.ss_family == AF_INET || peer.ss_family == AF_INET6))
            count += connect(descriptor, &(struct sockaddr){.sa_family = AF_UNSPEC},
                             sizeof(struct sockaddr)) == 0;
    }
    assert_true(count > 0);
}

/* Only the client can mend the link, though it is the server that has something to send. */
static void survive_a_reset(struct role *me)
{
    struct message message = {.tag = 1, .size = connect_roles(me).of[RENDEZVOUS]};
    struct transfer *transfer =
        me->index == SERVER ? start_send(me->endpoint, message) : expect_message(me, message);
    progress_in_lockstep(me, 2);
    if (me->index == CLIENT) {
        reset_connections();
        end_receive(me, transfer, message);
    } else {
        assert_ok(end_transfer(me, transfer));
    }
    connect_roles(me);
}

static void dial_out(struct role *me, const struct family *family, enum obstacle obstacle)
{
    if (!build_network(me, family, obstacle))
        return;
    const char *host =
        obstacle == FORWARDING ? family->router_hosts[CLIENT] : family->hosts[SERVER];
    const char *caller =
        obstacle == FIREWALL ? family->hosts[CLIENT] : family->router_hosts[SERVER];
    char address[PLAIT_SOCKET_TEXT_MAX];
    assert_true(
        snprintf(address, sizeof address, "%s:%d", host, obstacle == FORWARDING ? 5000 : 4000) > 0);

    struct server *server = open_server(me, ":4000");
    connect_to(me, server, address);
    survive_a_reset(me);
    close_server(me, server);
    assert_sockets(me, family->hosts[me->index], me->index == SERVER ? caller : address);
    use_every_operation(me);
    assert_string_equal(query(me->endpoint).transport, "tcp");
    assert_string_equal(query(me->endpoint).device, me->index == SERVER ? "wire1" : "wire2");
    hang_up(me);
}

static void a_client_behind_translation_over_ipv4(struct role *me)
{
    dial_out(me, &ipv4, TRANSLATION);
}

static void a_client_behind_translation_over_ipv6(struct role *me)
{
    dial_out(me, &ipv6, TRANSLATION);
}

static void only_the_listeners_port_is_open_over_ipv4(struct role *me)
{
    dial_out(me, &ipv4, FIREWALL);
}

static void only_the_listeners_port_is_open_over_ipv6(struct role *me)
{
    dial_out(me, &ipv6, FIREWALL);
}

static void a_server_behind_a_forwarded_port(struct role *me)
{
    dial_out(me, &ipv4, FORWARDING);
}

static void assert_unreachable(struct role *me, const char *address, const char *words)
{
    call_server(me, address, NULL, 0);
    assert_call_fails(me, PLAIT_ERR_UNREACHABLE, words);
}

/* Calls to an empty host try 127.0.0.1 first, where they vanish, and then ::1. */
static void an_address_that_is_silent_gives_way_or_times_out(struct role *me)
{
    enter_own_network(me);
    setup_require(setup_find("tcp6"));
    if (!try_command("nft add table ip wall { chain in { type filter hook input priority 0 ; tcp "
                     "dport 4000 drop ; } ; }"))
        skip_because(no_firewall);
    join(me, NULL);
    struct server *server = open_server(me, ":4000");
    call_server(me, ":4000", NULL, 0);
    plait_call *call = await_call(me, server);
    plait_call_info info = query_call(call);
    assert_int_equal(info.address.ss_family, AF_INET6);
    plait_call_reject(call, "heard");
    assert_call_fails(me, PLAIT_ERR_REJECTED, "[::1]:4000");
    close_server(me, server);

    assert_ok(leave(me, PLAIT_FOREVER));
    join(me, (const char *[]){"PEER_TIMEOUT=200ms", NULL});
    abort_endpoint(me, me->endpoint);
    assert_unreachable(me, "127.0.0.1:4000", "PLAIT_PEER_TIMEOUT");
}

/* The remaining scenarios share the program's namespace, which has only a loopback device. */

/* The server closes first, so the kernel still remembers the old connection at its port. */
static void a_port_can_be_bound_again_at_once(struct role *me)
{
    for (int round = 0; round < 4; round++) {
        struct server *server = open_server(me, "127.0.0.1:4000");
        connect_to(me, server, server->address);
        connect_roles(me);
        close_server(me, server);
        /* In odd rounds the connection is still up when the next listener opens. */
        plait_endpoint *endpoint = me->endpoint;
        me->endpoint = NULL;
        if (round % 2)
            close_server(me, open_server(me, "127.0.0.1:4000"));
        me->endpoint = endpoint;
        if (me->index == SERVER)
            close_endpoint(me, endpoint);
        else
            await_failure(me, PLAIT_ERR_PEER_CLOSED);
        meet(me);
    }
    if (me->index == CLIENT)
        assert_unreachable(me, "127.0.0.1:4000", "refused");
}

static void closing_a_worker_frees_its_ports(struct role *me)
{
    for (int round = 0; round < 2; round++) {
        free(open_server(me, ":4000"));
        assert_ok(leave(me, PLAIT_FOREVER));
        join(me, NULL);
    }
}

static void connect_by_each(struct role *me, const char *listening, const char *const *addresses)
{
    struct server *server = open_server(me, listening);
    for (; *addresses; addresses++) {
        connect_to(me, server, *addresses);
        connect_roles(me);
        hang_up(me);
    }
    close_server(me, server);
}

static void an_empty_host_means_all_addresses_or_this_host(struct role *me)
{
    setup_require(setup_find("tcp6"));
    connect_by_each(
        me, ":4000",
        (const char *[]){"127.0.0.1:4000", "127.0.0.9:4000", "[::1]:4000", ":4000", NULL});
    connect_by_each(me, "127.0.0.1:4000", (const char *[]){":4000", NULL});
    connect_by_each(me, "[::1]:4000", (const char *[]){":4000", "[0:0:0:0:0:0:0:1]:4000", NULL});
}

static unsigned count_threads(void)
{
    unsigned count = 0;
    DIR *directory = opendir("/proc/self/task");
    if (!directory)
        skip_because("/proc is not mounted");
    for (struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

/* A look-up's thread may outlive its endpoint and its worker, with descriptors and memory of its
 * own. Every scenario that uses a name ends with this, before those are counted. */
static void await_look_ups(void)
{
    while (count_threads() > 1)
        usleep(1000);
}

static void localhost_is_looked_up(struct role *me)
{
    connect_by_each(me, "localhost:4000", (const char *[]){"localhost:4000", NULL});
    connect_by_each(me, "127.0.0.1:4000",
                    (const char *[]){"localhost:4000", "LocalHost:4000", NULL});
    await_look_ups();
}

static plait_status try_listening(struct role *me, const char *address)
{
    plait_listener_options options = {
        .struct_size = sizeof options, .on_call = never_called, .user_data = NULL};
    plait_listener *listener = NULL;
    return plait_listener_open(me->worker, address, &options, &listener);
}

static void a_name_that_cannot_be_found(struct role *me)
{
    abort_endpoint(me, me->endpoint);
    assert_unreachable(me, "nowhere.invalid:4000", "nowhere.invalid");
    assert_true(try_listening(me, "nowhere.invalid:4000") < 0);
    assert_contains(plait_last_error(), "nowhere.invalid");
    await_look_ups();
}

static void an_endpoint_or_a_worker_may_go_during_a_look_up(struct role *me)
{
    for (int round = 0; round < 12; round++) {
        abort_endpoint(me, me->endpoint);
        call_server(me, round % 2 ? "localhost:4000" : "nowhere.invalid:4000", NULL, 0);
        struct transfer *send = start_send(me->endpoint, (struct message){.size = 8});
        if (round % 3 == 0)
            await_look_ups();
        if (round / 2 % 2)
            abort_endpoint(me, me->endpoint);
        leave(me, 0);
        plait_status status = end_transfer(me, send);
        assert_true(status == PLAIT_ERR_CANCELED || status == PLAIT_ERR_UNREACHABLE);
        join(me, NULL);
    }
    await_look_ups();
}

static void bad_spellings_are_refused_at_once(struct role *me)
{
    char overlong[2000] = "";
    memset(overlong, 'a', sizeof overlong - 6);
    memcpy(overlong + sizeof overlong - 6, ":4000", 6);
    const char *const spellings[] = {"",
                                     ":",
                                     "4000x",
                                     "127.0.0.1",
                                     "127.0.0.1:",
                                     "127.0.0.1:65536",
                                     "127.0.0.1:-1",
                                     "127.0.0.1:4294971296",
                                     "127.0.0.1:18446744073709555616",
                                     "127.0.0.1:40x",
                                     "127.0.0.1:http",
                                     "127.0.0.1:4000:4000",
                                     "::1",
                                     "::1:4000",
                                     "[::1]",
                                     "[::1]4000",
                                     "[::1:4000",
                                     "::1]:4000",
                                     "[::1]x:4000",
                                     overlong};
    plait_endpoint *endpoint = NULL;
    for (size_t i = 0; i < COUNT(spellings); i++) {
        assert_invalid(try_listening(me, spellings[i]));
        assert_invalid(plait_endpoint_connect(me->worker, spellings[i], NULL, 0, NULL, &endpoint));
        if (spellings[i] != overlong)
            assert_contains(plait_last_error(), spellings[i]);
    }
    assert_invalid(plait_endpoint_connect(me->worker, "127.0.0.1:0", NULL, 0, NULL, &endpoint));
    assert_true(try_listening(me, "10.9.9.9:4000") < 0);
    assert_contains(plait_last_error(), "10.9.9.9");
    await_look_ups();
}

static const struct scenario scenarios[] = {
    {SCENARIO(a_client_behind_translation_over_ipv4), .roles = 3, .bare = true},
    {SCENARIO(a_client_behind_translation_over_ipv6), .roles = 3, .bare = true},
    {SCENARIO(only_the_listeners_port_is_open_over_ipv4), .roles = 3, .bare = true},
    {SCENARIO(only_the_listeners_port_is_open_over_ipv6), .roles = 3, .bare = true},
    {SCENARIO(a_server_behind_a_forwarded_port), .roles = 3, .bare = true},
    {SCENARIO(an_address_that_is_silent_gives_way_or_times_out), .roles = 1, .bare = true},
    {SCENARIO(a_port_can_be_bound_again_at_once), .settings = {"TRANSPORTS=tcp"}},
    {SCENARIO(closing_a_worker_frees_its_ports), .roles = 1},
    {SCENARIO(an_empty_host_means_all_addresses_or_this_host)},
    {SCENARIO(localhost_is_looked_up)},
    {SCENARIO(a_name_that_cannot_be_found), .roles = 1},
    {SCENARIO(an_endpoint_or_a_worker_may_go_during_a_look_up), .roles = 1},
    {SCENARIO(bad_spellings_are_refused_at_once), .roles = 1},
};

int main(int argc, char **argv)
{
    leave_the_hosts_network();
    assert_true(try_command("ip link set dev lo up"));
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
