/* Stands between a launcher or a shell and one child, so that neither can tell: signals go down to
 * the child, and the way it ended comes back up. */
#include "run.h"

#include "failure.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const int relayed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

/* `errors` closes at a successful exec, and otherwise carries its errno to the parent. */
static _Noreturn void become(char **command, pid_t parent, const sigset_t *mask, int errors)
{
    /* The parent may have died before the kernel was asked to pass its death on. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        sigprocmask(SIG_SETMASK, mask, NULL) == 0)
        execvp(command[0], command);
    int error = errno;
    _exit(write(errors, &error, sizeof error) == sizeof error ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* A terminal's keys signal the whole process group. A second interrupt would make mpirun give up
 * its clean-up. */
static bool child_has_it_too(const siginfo_t *signal)
{
    return signal->si_code == SI_KERNEL &&
           (signal->si_signo == SIGINT || signal->si_signo == SIGQUIT);
}

static bool relay_until_it_ends(pid_t child, const sigset_t *awaited, int *status)
{
    pid_t ended;
    while ((ended = waitpid(child, status, WNOHANG)) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(awaited, &signal) > 0 && signal.si_signo != SIGCHLD &&
            !child_has_it_too(&signal))
            kill(child, signal.si_signo);
    }
    return ended == child || fail("cannot wait for the command: %s", strerror(errno));
}

bool run_child(char **command, int *status)
{
    sigset_t awaited;
    sigset_t original;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < sizeof relayed / sizeof relayed[0]; i++)
        sigaddset(&awaited, relayed[i]);
    /* They stay blocked, so that none cuts the clean-up short. */
    sigprocmask(SIG_BLOCK, &awaited, &original);
    /* If this was inherited as ignored, the kernel would discard the child's status. */
    signal(SIGCHLD, SIG_DFL);

    int errors[2];
    if (pipe2(errors, O_CLOEXEC) != 0)
        return fail("cannot make a pipe: %s", strerror(errno));
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        become(command, parent, &original, errors[1]);
    int error = child < 0 ? errno : 0;
    close(errors[1]);
    bool started = child > 0 && read(errors[0], &error, sizeof error) <= 0;
    close(errors[0]);
    if (child > 0 && !relay_until_it_ends(child, &awaited, status))
        return false;
    return started || fail("cannot run '%s': %s", command[0], strerror(error));
}

void run_end_like(int status)
{
    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    int number = WTERMSIG(status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    /* A core file of this process would overwrite the child's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    /* The first process of a container is immune to its own signals. */
    exit(128 + number);
}
