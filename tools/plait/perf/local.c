/* Runs both sides on this host: the client here and the server in a child, each on its own CPU. */
#include "perf/roles.h"

#include "failure.h"
#include "perf/clock.h"
#include "perf/cpus.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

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
static bool run_pair(const struct options *options, const char *transport)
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
        ok = cpus_pin(child, 0) && client_run(options, transport, fds[0]);
        ok = reap(child, fds[0], ok ? options->timeout : 0) && ok;
    }
    close(fds[0]);
    return ok;
}

bool check_settings(void)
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
    if (!cpus_pin(0, 1))
        return false;

    bool (*run)(const struct options *, const char *) = options->ranks ? ranks_run : run_pair;
    /* Shared memory runs first and uses no device, so a bad one would show only after its results.
     * There is no second pair with CUDA, which does not work in a child once the parent has used
     * it. */
    if (!chosen || *chosen == '\0')
        return check_settings() && run(options, "shm") &&
               (options_use_device(options) || run(options, "tcp"));
    if (transport_is_self(chosen) && options->memories[0] != options->memories[1])
        return fail_usage("the transport self has one side, and so one kind of memory");
    if (transport_is_self(chosen) && !options->ranks)
        return client_run(options, options->transport, NO_SERVER);
    return run(options, options->transport);
}
