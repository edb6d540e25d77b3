/* Hosts, rails and faults, made with ip, tc, ss and nft. */
#include "testbed/testbed.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The words by which ss selects a rail's connections. It takes the rail's number twice. */
#define ON_RAIL "state established ( dst 10.0.%u.0/24 or dst [fd00:%u::/64] )"

enum { PATH_SIZE = 64, LINE_SIZE = 400 };

/* A namespace lasts as long as its descriptor, so the rails outlive a host's processes. */
static int hosts[HOSTS] = {-1, -1};

static const char *const names[RAILS_MAX + 1] = {"", "rail1", "rail2", "rail3"};

const char *rail_name(unsigned rail)
{
    return names[rail];
}

unsigned rail_named(const char *name)
{
    unsigned rail = RAILS_MAX;
    while (rail > 0 && strcmp(names[rail], name) != 0)
        rail--;
    return rail;
}

static int open_own_network(void)
{
    return open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
}

bool testbed_enter(unsigned host)
{
    return setns(hosts[host], CLONE_NEWNET) == 0 ||
           sandbox_fail("cannot enter a network namespace: %s", strerror(errno));
}

/* Moves the thread to a host for a while. Returns the way back, or -1. */
static int visit(unsigned host)
{
    int home = open_own_network();
    if (testbed_enter(host))
        return home;
    close(home);
    return -1;
}

static void go_home(int home)
{
    if (home < 0)
        return;
    if (setns(home, CLONE_NEWNET) != 0)
        abort();
    close(home);
}

__attribute__((format(printf, 2, 0))) static int run_on(unsigned host, const char *format,
                                                        va_list arguments)
{
    int home = visit(host);
    int lines = home < 0 ? -1 : count_output(format, arguments);
    go_home(home);
    return lines;
}

bool testbed_run(unsigned host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int lines = run_on(host, format, arguments);
    va_end(arguments);
    return lines >= 0;
}

__attribute__((format(printf, 2, 3))) static int lines_of(unsigned host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int lines = run_on(host, format, arguments);
    va_end(arguments);
    return lines;
}

static bool make_host(unsigned host)
{
    if (hosts[host] >= 0)
        close(hosts[host]);
    hosts[host] = unshare(CLONE_NEWNET) == 0 ? open_own_network() : -1;
    if (hosts[host] < 0)
        return sandbox_fail("cannot make a network namespace: %s", strerror(errno));
    /* Otherwise a device that goes down loses its IPv6 address. A kernel without IPv6 has no such
     * file, and needs none. */
    write_file("/proc/sys/net/ipv6/conf/all/keep_addr_on_down", "1");
    return try_command("ip link set dev lo up");
}

bool testbed_open(void)
{
    int home = open_own_network();
    bool made = make_host(0) && make_host(1);
    go_home(home);
    return made;
}

void testbed_path(unsigned host, char *path, unsigned capacity)
{
    snprintf(path, capacity, "/proc/%d/fd/%d", (int)getpid(), hosts[host]);
}

static bool raise_end(unsigned host, unsigned rail, int family, unsigned megabits)
{
    int home = visit(host);
    /* The queue is long enough for TCP's own limits to keep it from dropping anything. */
    bool raised = home >= 0 &&
                  try_command("tc qdisc add dev %s root tbf rate %umbit burst 256k limit 32m",
                              names[rail], megabits) &&
                  raise_device(names[rail], rail, host + 1, family);
    go_home(home);
    return raised;
}

static bool await_end(unsigned host, unsigned rail)
{
    int home = visit(host);
    bool running = home >= 0 && await_running(names[rail]);
    go_home(home);
    return running;
}

bool testbed_add_rail(unsigned rail, int family, unsigned megabits)
{
    char other[PATH_SIZE];
    testbed_path(1, other, sizeof other);
    /* If both ends had the same index, the kernel would announce changes of carrier only once a
     * second, for all namespaces together. */
    return testbed_run(0, "ip link add name %s index %u type veth peer name %s index %u netns %s",
                       names[rail], 100 + rail, names[rail], 200 + rail, other) &&
           raise_end(0, rail, family, megabits) && raise_end(1, rail, family, megabits) &&
           await_end(0, rail) && await_end(1, rail);
}

/* Where the kernel cannot abort sockets, ss succeeds all the same, and lists none. */
static bool reset(unsigned host, unsigned rail)
{
    int aborted = lines_of(host, "ss -HKtn " ON_RAIL, rail, rail);
    if (aborted == 0)
        sandbox_fail("ss -K aborted nothing on %s: it needs CONFIG_INET_DIAG_DESTROY", names[rail]);
    return aborted > 0;
}

/* On arrival, since a sender's kernel tells TCP of what it drops itself. */
static bool darken(unsigned host, unsigned rail)
{
    return testbed_run(host,
                       "nft add table netdev %s { chain dark { "
                       "type filter hook ingress device %s priority 0 ; policy drop ; } ; }",
                       names[rail], names[rail]);
}

static bool lighten(unsigned host, unsigned rail)
{
    return testbed_run(host, "nft delete table netdev %s", names[rail]);
}

bool testbed_break(struct fault fault)
{
    switch (fault.kind) {
    case FAULT_RESET:
        return reset(fault.host, fault.rail);
    case FAULT_LINK_DOWN:
        return testbed_run(fault.host, "ip link set dev %s down", names[fault.rail]);
    case FAULT_DROP_ONE:
        return darken(fault.host, fault.rail);
    case FAULT_DROP_BOTH:
        return darken(fault.host, fault.rail) && darken(1 - fault.host, fault.rail);
    }
    abort();
}

bool testbed_repair(struct fault fault)
{
    switch (fault.kind) {
    case FAULT_RESET:
        return true;
    case FAULT_LINK_DOWN:
        return testbed_run(fault.host, "ip link set dev %s up", names[fault.rail]);
    case FAULT_DROP_ONE:
        return lighten(fault.host, fault.rail);
    case FAULT_DROP_BOTH:
        return lighten(fault.host, fault.rail) && lighten(1 - fault.host, fault.rail);
    }
    abort();
}

bool testbed_seal(unsigned host)
{
    return testbed_run(host, "nft add table inet seal { chain input { "
                             "type filter hook input priority 0 ; "
                             "tcp flags & ( syn | ack ) == syn drop ; } ; }");
}

bool testbed_connections(unsigned host, unsigned rail, uint64_t *count)
{
    int lines = lines_of(host, "ss -Htn " ON_RAIL, rail, rail);
    *count = lines > 0 ? (uint64_t)lines : 0;
    return lines >= 0;
}

bool testbed_received(unsigned host, unsigned rail, uint64_t *bytes)
{
    int home = visit(host);
    FILE *table = home < 0 ? NULL : fopen("/proc/thread-self/net/dev", "re");
    go_home(home);
    const char *found = NULL;
    char line[LINE_SIZE];
    while (table && !found && fgets(line, sizeof line, table))
        found = strstr(line, names[rail]);
    if (table)
        fclose(table);
    if (!found)
        return sandbox_fail("cannot read the kernel's counters of %s", names[rail]);
    *bytes = strtoull(found + strlen(names[rail]) + 1, NULL, 10);
    return true;
}
