/* Where the ranks of a collective test come from: a launcher, or children of this process. */
#include "perf/roles.h"

#include "failure.h"
#include "perf/clock.h"
#include "perf/cpus.h"
#include "perf/member.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NAP_US = 1000 };

/* Shared by the ranks of this host. A rank that fails says so before it closes its worker, and so
 * the first to do that has the cause, and the others its consequences. */
struct board {
    atomic_uint arrived; /* Each has written its address. */
    atomic_bool failed;
    char reason[1600]; /* Read once the children have gone. */
    unsigned char addresses[RANKS_MAX][PLAIT_ADDRESS_MAX];
};

/* As a context option, it would lose to the user's own variable. */
static bool choose(const char *transport)
{
    return !transport || setenv("PLAIT_TRANSPORTS", transport, 1) == 0 ||
           fail("cannot set PLAIT_TRANSPORTS");
}

bool launched_run(const struct options *options)
{
    struct member member = {0};
    bool ok = choose(options->transport) && member_open(&member, options);
    if (ok && plait_team_open_pmix(member.worker, member.wait_ms, NULL, &member.team) != PLAIT_OK)
        ok = fail("%s", plait_last_error());
    return member_close(&member, ok && member_run(&member));
}

static bool join(struct member *member, struct board *board, unsigned own)
{
    const struct options *options = member->options;
    size_t size;
    const void *address = plait_worker_address(member->worker, &size);
    memcpy(board->addresses[own], address, size);
    board->arrived++;
    for (double end = clock_now() + options->timeout; board->arrived < options->ranks;
         usleep(NAP_US))
        if (board->failed || clock_now() > end)
            return fail("the other ranks have not all started within %.1f s", options->timeout);
    const void *addresses[RANKS_MAX];
    for (unsigned rank = 0; rank < options->ranks; rank++)
        addresses[rank] = board->addresses[rank];
    return plait_team_open(member->worker, addresses, options->ranks, NULL, &member->team) ==
               PLAIT_OK ||
           fail("%s", plait_last_error());
}

static bool post(struct board *board, unsigned rank, bool ok)
{
    if (!ok && !atomic_exchange(&board->failed, true) && rank > 0)
        snprintf(board->reason, sizeof board->reason, "rank %u: %s", rank, failure_reason());
    return ok;
}

static bool be_rank(const struct options *options, struct board *board, unsigned rank)
{
    struct member member = {0};
    bool ok = cpus_pin(0, rank) && member_open(&member, options) && join(&member, board, rank) &&
              member_run(&member);
    return post(board, rank, member_close(&member, post(board, rank, ok)));
}

static _Noreturn void be_child(const struct options *options, struct board *board, unsigned rank,
                               pid_t parent)
{
    /* The parent may have died before the kernel was asked to pass its death on. */
    bool ok = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
    exit(ok && be_rank(options, board, rank) ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* A child that has not ended by `end` is killed. */
static bool reap(pid_t child, unsigned rank, double end)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (clock_now() > end)
            kill(child, SIGKILL);
        usleep(NAP_US);
    }
    if (WIFSIGNALED(status))
        return fail("rank %u was ended by a signal: %s", rank, strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == EXIT_SUCCESS || fail("rank %u has failed", rank);
}

/* No context is open at the forks, so the children inherit nothing of Plait's. */
static bool run_on(const struct options *options, struct board *board)
{
    pid_t ranks[RANKS_MAX] = {getpid()};
    unsigned count = 1;
    for (; count < options->ranks; count++) {
        ranks[count] = fork();
        if (ranks[count] == 0)
            be_child(options, board, count, ranks[0]);
        if (ranks[count] < 0)
            break;
    }
    bool ok = count == options->ranks
                  ? be_rank(options, board, 0)
                  : post(board, 0, fail("cannot start rank %u: %s", count, strerror(errno)));
    double end = clock_now() + options->timeout;
    for (unsigned rank = 1; rank < count; rank++)
        ok = reap(ranks[rank], rank, end) && ok;
    if (board->reason[0] == '\0')
        return ok;
    failure_forget();
    return fail("%s", board->reason);
}

bool ranks_run(const struct options *options, const char *transport)
{
    if (!choose(transport) || !check_settings())
        return false;
    struct board *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED)
        return fail("cannot map memory for the ranks: %s", strerror(errno));
    bool ok = run_on(options, board);
    munmap(board, sizeof *board);
    return ok;
}
