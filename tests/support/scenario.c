/* The supervisor: starts a scenario's processes, watches them and turns their ends into a result.
 */
#include "support/scenario.h"

#include "support/check.h"
#include "support/meeting.h"
#include "support/observe.h"
#include "support/role.h"

#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only a hang comes near this, even under sanitizers on a loaded machine. */
enum { DEADLINE_MS = 90000, GUEST_DEADLINE_MS = 300000 };

enum outcome { PASSED, SKIPPED, FAILED };

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
static struct sigaction actions_before_cmocka[COUNT(crash_signals)];
static const struct setup *setup;
static bool any_skipped;

/* Most assertions are in shared functions, so a file and line seldom say enough. */
static void print_stack(int signal_number)
{
    void *frames[32];
    dprintf(STDERR_FILENO, "\n");
    backtrace_symbols_fd(frames, backtrace(frames, COUNT(frames)), STDERR_FILENO);
    _exit(128 + signal_number);
}

/* cmocka answers a failure or a crash with a jump to its runner, which a child must not take. */
static void detach_from_cmocka(void)
{
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    for (size_t i = 0; i < COUNT(crash_signals); i++)
        sigaction(crash_signals[i], &actions_before_cmocka[i], NULL);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = print_stack}, NULL);
}

static pid_t start_process(const struct scenario *scenario, struct board *board, unsigned index)
{
    pid_t process = fork();
    if (process != 0)
        return process;
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    detach_from_cmocka();
    board->seats[index].process = getpid();
    setup_restrict(setup, index);
    role_run(&(struct role){.index = index, .scenario = scenario, .setup = setup, .board = board});
    exit(EXIT_SUCCESS);
}

static enum outcome judge(const struct seat *seat, unsigned index, int status)
{
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && seat->doomed)
        return PASSED;
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS)
        return PASSED;
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED)
        return SKIPPED;
    print_error("role %u ended with %s %d\n", index, WIFEXITED(status) ? "status" : "signal",
                WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    return FAILED;
}

static sigset_t child_signal(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return signals;
}

static bool await_child_signal(int64_t deadline_ms)
{
    int64_t left = deadline_ms - now_ms();
    if (left <= 0)
        return false;
    sigset_t signals = child_signal();
    sigtimedwait(&signals, NULL, &(struct timespec){left / 1000, left % 1000 * 1000000});
    return true;
}

static int64_t time_allowed_ms(void)
{
    return setup->in_guest ? GUEST_DEADLINE_MS : DEADLINE_MS;
}

/* Tells the roles of each stop and end. A process that has been reaped becomes 0. */
static enum outcome watch(struct board *board, pid_t *processes, unsigned count)
{
    int64_t deadline_ms = now_ms() + time_allowed_ms();
    do {
        bool running = false;
        for (unsigned i = 0; i < count; i++) {
            int status;
            if (processes[i] < 0)
                return FAILED;
            if (processes[i] && waitpid(processes[i], &status, WNOHANG | WUNTRACED) > 0) {
                if (!WIFSTOPPED(status)) {
                    processes[i] = 0;
                    enum outcome outcome = judge(&board->seats[i], i, status);
                    if (outcome != PASSED)
                        return outcome;
                }
                board_announce(board, i, processes[i] ? ROLE_STOPPED : ROLE_ENDED);
            }
            running |= processes[i] != 0;
        }
        if (!running)
            return PASSED;
    } while (await_child_signal(deadline_ms));
    print_error("the deadline has passed\n");
    return FAILED;
}

static void end_process(pid_t process, unsigned index, bool show_stack)
{
    if (show_stack) {
        print_error("role %u was here:\n", index);
        kill(process, SIGABRT);
        kill(process, SIGCONT);
        int64_t deadline_ms = now_ms() + 1000;
        do {
            if (waitpid(process, NULL, WNOHANG) > 0)
                return;
        } while (await_child_signal(deadline_ms));
    }
    kill(process, SIGKILL);
    waitpid(process, NULL, 0);
}

static bool over_self(void)
{
    return strcmp(setup->transport, "self") == 0;
}

static void supervise(void **state)
{
    const struct scenario *scenario = *state;
    if (scenario->prepare)
        scenario->prepare();
    struct board *board = board_open(scenario->roles ? scenario->roles : 2, over_self());
    unsigned count = board->one_worker ? 1 : board->roles;
    pid_t processes[ROLES_MAX];
    assert_int_equal(fflush(NULL), 0);
    for (unsigned i = 0; i < count; i++)
        processes[i] = start_process(scenario, board, i);

    enum outcome outcome = watch(board, processes, count);
    /* Frozen first, so that no role fails merely because another was ended before it. */
    for (unsigned i = 0; i < count; i++)
        if (processes[i] > 0)
            kill(processes[i], SIGSTOP);
    for (unsigned i = 0; i < count; i++)
        if (processes[i] > 0)
            end_process(processes[i], i, outcome == FAILED);
    board_close(board);

    if (outcome == FAILED)
        fail();
    if (outcome == SKIPPED) {
        any_skipped = true;
        skip();
    }
}

void clear_inherited_settings(void)
{
    for (size_t i = 0; environ[i];) {
        char name[256];
        if (strncmp(environ[i], "PLAIT_", 6) == 0 && sscanf(environ[i], "%255[^=]", name) == 1 &&
            getenv(name))
            unsetenv(name);
        else
            i++;
    }
}

static bool applies(const struct scenario *scenario)
{
    if (scenario->unshared && setup->threaded)
        return false;
    if (scenario->transport)
        return strcmp(scenario->transport, setup->transport) == 0;
    return !scenario->separate || !over_self();
}

int run_scenarios(int argc, char **argv, const struct scenario *scenarios, size_t count)
{
    setup = setup_find(argc > 1 ? argv[1] : "");
    setup_require(setup);
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    clear_inherited_settings();
    for (size_t i = 0; i < COUNT(crash_signals); i++)
        sigaction(crash_signals[i], NULL, &actions_before_cmocka[i]);
    sigset_t signals = child_signal();
    sigprocmask(SIG_BLOCK, &signals, NULL);

    /* Static, so that a child's leak check has nothing of the supervisor's to find. */
    static struct scenario chosen[64];
    static struct CMUnitTest tests[COUNT(chosen)];
    assert_in_range(count, 1, COUNT(chosen));
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (!applies(&scenarios[i]))
            continue;
        chosen[used] = scenarios[i];
        tests[used] = (struct CMUnitTest){
            .name = scenarios[i].name, .test_func = supervise, .initial_state = &chosen[used]};
        used++;
    }
    if (used == 0 || _cmocka_run_group_tests(setup->name, tests, used, NULL, NULL) != 0)
        return EXIT_FAILURE;
    return any_skipped ? EXIT_SKIPPED : EXIT_SUCCESS;
}
