/* Runs both sides on this host: the client here and the server in a child, each on its own CPU. */
#include "perf/roles.h"

#include "failure.h"
#include "perf/clock.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct placement {
    cpu_set_t server;
    cpu_set_t client;
};

/* The first two allowed CPUs, or the only one for both. */
static bool place(struct placement *placement)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return fail("cannot read the allowed CPUs: %s", strerror(errno));
    int found = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        CPU_ZERO(&placement->client);
        CPU_SET(cpu, &placement->client);
        if (found++ == 0)
            placement->server = placement->client;
    }
    return true;
}

static bool pin(pid_t process, const cpu_set_t *cpu)
{
    return sched_setaffinity(process, sizeof *cpu, cpu) == 0 ||
           fail("cannot pin a side to its CPU: %s", strerror(errno));
}

/* The child prints nothing: its failures reach the client over the control channel. */
static _Noreturn void be_server(const struct options *options, pid_t parent, int fd)
{
    /* The parent may have died before the kernel was asked to pass its death on. */
    bool ok = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
    exit(ok && server_run(options, fd) ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* The child's end of the socket closes when it exits. If it has not by the timeout, it is killed.
 */
static bool reap(pid_t child, int fd, double timeout)
{
    struct pollfd hang_up = {fd, POLLRDHUP, 0};
    if (poll(&hang_up, 1, milliseconds(timeout)) != 1)
        kill(child, SIGKILL);
    int status;
    if (waitpid(child, &status, 0) != child)
        return fail("cannot wait for the other side: %s", strerror(errno));
    if (WIFSIGNALED(status))
        return fail("the other side was ended by a signal: %s", strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == EXIT_SUCCESS || fail("the other side failed while closing");
}

/* No context is open at the fork, so the child inherits nothing of Plait's. */
static bool run_pair(const struct options *options, const struct placement *placement,
                     const char *transport)
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) != 0)
        return fail("cannot make the control channel: %s", strerror(errno));
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        close(fds[0]);
        be_server(options, parent, fds[1]);
    }
    bool ok = child > 0 || fail("cannot start the other side: %s", strerror(errno));
    close(fds[1]);
    if (ok) {
        ok = pin(child, &placement->server) && client_run(options, transport, fds[0]);
        ok = reap(child, fds[0], ok ? options->timeout : 0) && ok;
    }
    close(fds[0]);
    return ok;
}

/* Shared memory runs first and uses no device, so a bad one would show only after its results. */
static bool check_devices(void)
{
    plait_context *context;
    plait_status status = plait_context_open(NULL, &context);
    plait_context_close(context);
    return status == PLAIT_OK || fail_call(status);
}

bool local_run(const struct options *options)
{
    /* A parent that ignores SIGCHLD passes that on, and the child's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    const char *chosen = options->transport ? options->transport : getenv("PLAIT_TRANSPORTS");
    /* Loopback alone would leave out the cards. */
    bool wants_cards = chosen && strcasestr(chosen, "verbs");
    if (!wants_cards && setenv("PLAIT_DEVICES", "lo", 0) != 0)
        return fail("cannot set PLAIT_DEVICES");
    struct placement placement;
    if (!place(&placement) || !pin(0, &placement.client))
        return false;

    /* There is no second pair with CUDA, which does not work in a child once the parent has used
     * it. */
    if (!chosen || *chosen == '\0')
        return check_devices() && run_pair(options, &placement, "shm") &&
               (options_use_device(options) || run_pair(options, &placement, "tcp"));
    if (transport_is_self(chosen) && options->memories[0] != options->memories[1])
        return fail_usage("the transport self has one side, and so one kind of memory");
    if (transport_is_self(chosen))
        return client_run(options, options->transport, NO_SERVER);
    return run_pair(options, &placement, options->transport);
}
