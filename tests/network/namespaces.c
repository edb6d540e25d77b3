/* Two network namespaces joined by veth pairs, with Plait's default settings. Shared memory and
 * loopback addresses look usable from the peer's address, and are not. */
#include "support/support.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE_SIZE = 200, WORDS_MAX = 20 };

/* Runs iproute2's ip with these arguments, which single spaces separate. */
__attribute__((format(printf, 1, 2))) static bool try_ip(const char *format, ...)
{
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    char program[] = "ip";
    char *words[WORDS_MAX + 1] = {program};
    char *rest = line;
    for (size_t i = 1; i < WORDS_MAX && rest; i++)
        words[i] = strsep(&rest, " ");
    pid_t process;
    int status;
    return length > 0 && posix_spawnp(&process, program, NULL, NULL, words, environ) == 0 &&
           waitpid(process, &status, 0) == process && status == 0;
}

static bool write_file(const char *path, const char *text)
{
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool written = write(descriptor, text, strlen(text)) == (ssize_t)strlen(text);
    close(descriptor);
    return written;
}

static bool map_to_root(const char *path, unsigned id)
{
    char line[LINE_SIZE];
    return snprintf(line, sizeof line, "0 %u 1", id) > 0 && write_file(path, line);
}

/* The roles inherit this user namespace, which lets one put a device in the other's network. */
static void leave_the_hosts_network(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0 || !write_file("/proc/self/setgroups", "deny") ||
        !map_to_root("/proc/self/uid_map", user) || !map_to_root("/proc/self/gid_map", group))
        skip_because("user and network namespaces are not allowed here");

    /* An ordinary user's PATH often lacks the folders in which ip is. */
    char path[8192];
    const char *inherited = getenv("PATH");
    if (snprintf(path, sizeof path, "/usr/sbin:/sbin:%s", inherited ? inherited : "/usr/bin") > 0)
        setenv("PATH", path, 1);
    if (!try_ip("link add name left type veth peer name right"))
        skip_because("no veth pair can be made: that needs iproute2 and the kernel's veth driver");
}

static void enter_own_network(struct role *me)
{
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    assert_true(try_ip("link set dev lo up"));
    meet_idle(me);
}

/* The kernel marks a device as running some time after both of its ends are up. */
static void await_running(unsigned wire)
{
    struct ifreq request = {0};
    assert_true(snprintf(request.ifr_name, sizeof request.ifr_name, "wire%u", wire) > 0);
    int descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    while (ioctl(descriptor, SIOCGIFFLAGS, &request) == 0 && !(request.ifr_flags & IFF_RUNNING))
        usleep(1000);
    close(descriptor);
}

/* Both ends are called wireN. Role R's has the address 10.0.N.R+1 or fd00:N::R+1. */
static void add_wire(struct role *me, unsigned wire, int family)
{
    if (me->index == SENDER)
        assert_true(try_ip("link add name wire%u type veth peer name wire%u netns %d", wire, wire,
                           me->board->seats[RECEIVER].process));
    meet_idle(me);
    unsigned host = me->index + 1;
    if (family == AF_INET)
        assert_true(try_ip("address add 10.0.%u.%u/24 dev wire%u", wire, host, wire));
    else if (!try_ip("address add fd00:%u::%u/64 dev wire%u nodad", wire, host, wire))
        skip_because("IPv6 is not available");
    assert_true(try_ip("link set dev wire%u up", wire));
    await_running(wire);
    meet_idle(me);
}

/* Frames go to a hardware address that nobody has, so they vanish and no error comes back. */
static void deaden_wire(const struct role *me, unsigned wire)
{
    assert_true(try_ip("neighbour replace 10.0.%u.%u lladdr 02:00:00:00:00:99 dev wire%u", wire,
                       me->partner + 1, wire));
}

static void assert_traffic_crosses(struct role *me, unsigned wire, int family)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        struct message message = {.tag = me->index, .size = sizes.of[protocol]};
        struct transfer *send = start_send(me->endpoint, message);
        message.tag = me->partner;
        receive_message(me, message);
        assert_ok(end_transfer(me, send));
    }
    char device[IF_NAMESIZE];
    assert_true(snprintf(device, sizeof device, "wire%u", wire) > 0);
    assert_string_equal(query(me->endpoint).device, device);
    assert_only_lane(me, "tcp", device);
    assert_true(counter(me, "lanes.tcp/%s.received_bytes", device) > sizes.of[RENDEZVOUS]);
    struct descriptors descriptors = count_descriptors();
    assert_true((family == AF_INET ? descriptors.ipv4 : descriptors.ipv6) > 0);
}

static void talk_over(struct role *me, int family)
{
    enter_own_network(me);
    add_wire(me, 1, family);
    join(me, NULL);
    assert_traffic_crosses(me, 1, family);
}

static void two_namespaces_talk_over_ipv4(struct role *me)
{
    talk_over(me, AF_INET);
}

static void two_namespaces_talk_over_ipv6(struct role *me)
{
    talk_over(me, AF_INET6);
}

/* Whichever wire Plait tries first, one of the two scenarios makes that a dead route. */
static void talk_beside_dead_wire(struct role *me, unsigned dead, unsigned living)
{
    enter_own_network(me);
    add_wire(me, 1, AF_INET);
    add_wire(me, 2, AF_INET);
    deaden_wire(me, dead);
    join(me, NULL);
    pass_message(me, (struct message){.size = 8});
    assert_traffic_crosses(me, living, AF_INET);
}

static void the_first_address_is_a_dead_route(struct role *me)
{
    talk_beside_dead_wire(me, 1, 2);
}

static void the_second_address_is_a_dead_route(struct role *me)
{
    talk_beside_dead_wire(me, 2, 1);
}

static void every_address_is_a_dead_route(struct role *me)
{
    enter_own_network(me);
    add_wire(me, 1, AF_INET);
    deaden_wire(me, 1);
    join(me, (const char *[]){"PEER_TIMEOUT=300ms", "TCP_FAMILY=ipv4", NULL});
    if (me->index == RECEIVER)
        return;
    struct transfer *send = start_send(me->endpoint, (struct message){.size = 8});
    assert_status(end_transfer(me, send), PLAIT_ERR_UNREACHABLE);
    assert_contains(query(me->endpoint).error, "10.0.1.2");
    await_failure(me, PLAIT_ERR_UNREACHABLE);
}

static const struct scenario scenarios[] = {
    {SCENARIO(two_namespaces_talk_over_ipv4), .bare = true},
    {SCENARIO(two_namespaces_talk_over_ipv6), .bare = true},
    {SCENARIO(the_first_address_is_a_dead_route), .bare = true},
    {SCENARIO(the_second_address_is_a_dead_route), .bare = true},
    {SCENARIO(every_address_is_a_dead_route), .bare = true},
};

int main(int argc, char **argv)
{
    leave_the_hosts_network();
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
