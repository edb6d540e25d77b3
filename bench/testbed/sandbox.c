/* Entering a user namespace, and running programs in it. */
#include "testbed/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE_SIZE = 400, WORDS_MAX = 60, RUNNING_TIMEOUT_MS = 30000 };

static _Thread_local char sentence[LINE_SIZE + 100];

const char *sandbox_error(void)
{
    return sentence;
}

bool sandbox_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    return false;
}

static int count_lines(int descriptor)
{
    int lines = 0;
    char text[4096];
    for (ssize_t size; (size = read(descriptor, text, sizeof text)) > 0;)
        for (ssize_t i = 0; i < size; i++)
            lines += text[i] == '\n';
    return lines;
}

/* Returns an errno value. */
static int spawn(const char *line, int output, pid_t *process)
{
    char copy[LINE_SIZE];
    char *words[WORDS_MAX + 1] = {NULL};
    char *rest = memcpy(copy, line, sizeof copy);
    for (size_t i = 0; i < WORDS_MAX && rest; i++)
        words[i] = strsep(&rest, " ");
    if (rest)
        return E2BIG;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    int error = posix_spawnp(process, copy, &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int count_output(const char *format, va_list arguments)
{
    char line[LINE_SIZE] = "";
    int output[2];
    if (vsnprintf(line, sizeof line, format, arguments) >= LINE_SIZE ||
        pipe2(output, O_CLOEXEC) != 0) {
        sandbox_fail("cannot prepare \"%s\"", line);
        return -1;
    }
    pid_t process = 0;
    int error = spawn(line, output[1], &process);
    close(output[1]);
    int lines = count_lines(output[0]);
    close(output[0]);

    int status;
    if (error)
        sandbox_fail("cannot run %.*s: %s", (int)strcspn(line, " "), line, strerror(error));
    else if (waitpid(process, &status, 0) != process || status != 0)
        sandbox_fail("\"%s\" failed", line);
    else
        return lines;
    return -1;
}

bool try_command(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int lines = count_output(format, arguments);
    va_end(arguments);
    return lines >= 0;
}

bool write_file(const char *path, const char *text)
{
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    bool written =
        descriptor >= 0 && write(descriptor, text, strlen(text)) == (ssize_t)strlen(text);
    int error = errno;
    if (descriptor >= 0)
        close(descriptor);
    errno = error;
    return written || sandbox_fail("cannot write %s: %s", path, strerror(error));
}

static bool map_to_root(const char *path, unsigned id)
{
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "0 %u 1", id);
    return write_file(path, line);
}

bool sandbox_enter(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0 || !write_file("/proc/self/setgroups", "deny") ||
        !map_to_root("/proc/self/uid_map", user) || !map_to_root("/proc/self/gid_map", group))
        return sandbox_fail("user and network namespaces are not allowed here (%s)",
                            strerror(errno));

    /* An ordinary user's PATH often lacks the folders in which tc and nft are. */
    char path[8192];
    const char *inherited = getenv("PATH");
    snprintf(path, sizeof path, "/usr/sbin:/sbin:%s", inherited ? inherited : "/usr/bin");
    setenv("PATH", path, 1);
    return try_command("ip link add name left type veth peer name right") ||
           sandbox_fail("no veth pair can be made, which needs iproute2 and the kernel's driver");
}

bool raise_device(const char *device, unsigned subnet, unsigned host, int family)
{
    bool named =
        family == AF_INET
            ? try_command("ip address add 10.0.%u.%u/24 dev %s", subnet, host, device)
            : try_command("ip address add fd00:%u::%u/64 dev %s nodad", subnet, host, device);
    return named && try_command("ip link set dev %s up", device);
}

bool await_running(const char *device)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", device);
    int descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool running = false;
    for (int ms = 0; ms < RUNNING_TIMEOUT_MS && !running; ms++) {
        running = ioctl(descriptor, SIOCGIFFLAGS, &request) == 0 && request.ifr_flags & IFF_RUNNING;
        if (!running)
            usleep(1000);
    }
    close(descriptor);
    return running || sandbox_fail("%s does not come up", device);
}
