/* Entering network namespaces, and wiring them with iproute2. */
#include "support/network.h"

#include "support/check.h"
#include "support/meeting.h"
#include "support/role.h"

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

enum { LINE_SIZE = 400, WORDS_MAX = 60 };

bool try_command(const char *format, ...)
{
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    assert_in_range(length, 1, sizeof line - 1);

    char *words[WORDS_MAX + 1] = {NULL};
    char *rest = line;
    for (size_t i = 0; i < WORDS_MAX && rest; i++)
        words[i] = strsep(&rest, " ");
    assert_null(rest);
    pid_t process;
    int status;
    return posix_spawnp(&process, line, NULL, NULL, words, environ) == 0 &&
           waitpid(process, &status, 0) == process && status == 0;
}

bool write_file(const char *path, const char *text)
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

void leave_the_hosts_network(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0 || !write_file("/proc/self/setgroups", "deny") ||
        !map_to_root("/proc/self/uid_map", user) || !map_to_root("/proc/self/gid_map", group))
        skip_because("user and network namespaces are not allowed here");

    /* An ordinary user's PATH often lacks the folders in which ip and nft are. */
    char path[8192];
    const char *inherited = getenv("PATH");
    if (snprintf(path, sizeof path, "/usr/sbin:/sbin:%s", inherited ? inherited : "/usr/bin") > 0)
        setenv("PATH", path, 1);
    if (!try_command("ip link add name left type veth peer name right"))
        skip_because("no veth pair can be made: that needs iproute2 and the kernel's veth driver");
}

void enter_own_network(struct role *me)
{
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    assert_true(try_command("ip link set dev lo up"));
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

static void raise_end(unsigned wire, unsigned host, int family)
{
    if (family == AF_INET)
        assert_true(try_command("ip address add 10.0.%u.%u/24 dev wire%u", wire, host, wire));
    else if (!try_command("ip address add fd00:%u::%u/64 dev wire%u nodad", wire, host, wire))
        skip_because("IPv6 is not available");
    assert_true(try_command("ip link set dev wire%u up", wire));
    await_running(wire);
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
