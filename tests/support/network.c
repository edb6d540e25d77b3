/* Entering network namespaces, and wiring them with iproute2. */
#include "support/network.h"

#include "support/check.h"
#include "support/meeting.h"
#include "support/role.h"

#include <net/if.h>
#include <sched.h>
#include <sys/socket.h>

void leave_the_hosts_network(void)
{
    if (!sandbox_enter())
        skip_because(sandbox_error());
}

void enter_own_network(struct role *me)
{
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    assert_true(try_command("ip link set dev lo up"));
    meet_idle(me);
}

static void raise_end(unsigned wire, unsigned host, int family)
{
    char device[IF_NAMESIZE];
    assert_true(snprintf(device, sizeof device, "wire%u", wire) > 0);
    bool raised = raise_device(device, wire, host, family);
    if (!raised && family == AF_INET6)
        skip_because("IPv6 is not available");
    assert_true(raised && await_running(device));
}

void add_wire(struct role *me, unsigned wire, unsigned first, unsigned second, int family)
{
    if (me->index == first)
        assert_true(try_command("ip link add name wire%u type veth peer name wire%u netns %d", wire,
                                wire, me->board->seats[second].process));
    meet_idle(me);
    if (me->index == first || me->index == second)
        raise_end(wire, me->index + 1, family);
    meet_idle(me);
}
