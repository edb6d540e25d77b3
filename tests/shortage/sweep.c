/* Runs the exchange once for each call that can fail in it, and judges how both sides end.
 *
 *     test_shortage_sweep SETUP [CALLS [STRIDE [FIRST]]]
 *
 * It fails the first CALLS calls from each place, and takes every STRIDE-th of those from FIRST on.
 * Each fails once alone, and once as the start of a shortage in which all calls fail: for
 * SHORTAGE_CALLS calls, up to 90, or SHORTAGE_MS. A side has hung after SHORTAGE_DEADLINE_S. */
#include "shortage/exchange.h"
#include "shortage/faults.h"
#include "shortage/process.h"
#include "support/check.h"

#include <execinfo.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only a hang comes near this. */
enum { DEADLINE_S = 120, FAULTS_SHOWN = 4 };

struct setup {
    const char *name;
    const char *transports;
    unsigned sides;
    enum build builds[2];
};

static const struct setup setups[] = {
    {"self", "shm,tcp", 1, {BUILD_PLAIN}},
    {"shm", "shm", 2, {BUILD_PLAIN, BUILD_PLAIN}},
    {"tcp", "tcp", 2, {BUILD_PLAIN, BUILD_PLAIN}},
    {"both", "shm,tcp", 2, {BUILD_PLAIN, BUILD_PLAIN}},
    {"shm-shared", "shm", 2, {BUILD_SHARED, BUILD_POOL}},
    {"tcp-shared", "tcp", 2, {BUILD_SHARED, BUILD_POOL}},
};

static const struct setup *setup;
static unsigned deadline;
static struct {
    struct plan plan;
    struct desk desks[2];
} * board;

/* A side. */

static void print_stack(int signal_number)
{
    void *frames[32];
    backtrace_symbols_fd(frames, backtrace(frames, COUNT(frames)), STDERR_FILENO);
    _exit(128 + signal_number);
}

static _Noreturn void be_side(unsigned side, bool is_victim)
{
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = print_stack}, NULL);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = print_stack}, NULL);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = print_stack}, NULL);
    alarm(deadline);
    unsigned descriptors = count_open();
    unsigned threads = count_threads();
    long blocks = faults_blocks();
    long mapped = faults_mapped();
    faults_follow(is_victim ? &board->plan : NULL);
    exchange(setup->builds[side], &board->desks[side], &board->desks[setup->sides - 1 - side]);
    await_threads(threads);
    assert_int_equal(faults_blocks(), blocks);
    assert_int_equal(faults_mapped(), mapped);
    assert_int_equal(count_open(), descriptors);
    _exit(EXIT_SUCCESS);
}

/* The supervisor. */

static const char *judge(unsigned victim, const int *ends)
{
    const struct desk *own = &board->desks[victim];
    const struct desk *other = &board->desks[setup->sides - 1 - victim];
    for (unsigned side = 0; side < setup->sides; side++)
        if (ends[side] != 0)
            return WIFEXITED(ends[side]) && WEXITSTATUS(ends[side]) == 128 + SIGALRM
                       ? "a side hung"
                       : "a side crashed, or failed a check";
    if (board->plan.mode == MODE_INTERRUPT && board->plan.failures == 0)
        return "nothing was interrupted";
    if ((board->plan.failures == 0 || board->plan.mode == MODE_INTERRUPT) &&
        (own->status != PLAIT_OK || other->status != PLAIT_OK))
        return "an error came although nothing was short";
    /* After it has failed once, glibc's pthread_atfork does so for good. */
    const char *function = board->plan.place.function;
    if (own->is_stuck && !(function && strcmp(function, "pthread_atfork") == 0))
        return "a failure outlasted its cause";
    if (own->status == PLAIT_OK && !other->has_everything)
        return "a message was lost, and its sender was not told";
    return NULL;
}

static void report(unsigned number, unsigned victim, const char *fault)
{
    static const char *const modes[] = {"rehearsal", "interruptions", "one failure", "a shortage"};
    const struct place *place = &board->plan.place;
    print_error("run %u, %s on side %u: %s\n", number, modes[board->plan.mode], victim, fault);
    if (place->function) {
        print_error("it began with call %u of %s from\n", place->calls, place->function);
        backtrace_symbols_fd(place->frames, PLACE_FRAMES, STDERR_FILENO);
    }
    for (unsigned side = 0; side < setup->sides; side++)
        print_error("side %u: %s: %s: %s\n", side, board->desks[side].step,
                    plait_status_text(board->desks[side].status), board->desks[side].error);
}

static struct {
    unsigned runs, reached, whole, faults;
} tally;

static void run(unsigned number, unsigned victim, enum mode mode, struct place place)
{
    pid_t processes[2];
    int ends[2] = {0};
    board->plan.mode = mode;
    board->plan.place = place;
    board->plan.failures = 0;
    memset(board->desks, 0, sizeof board->desks);
    for (unsigned side = 0; side < setup->sides; side++)
        assert_int_equal(sem_init(&board->desks[side].ready, 1, 0), 0);
    for (unsigned side = 0; side < setup->sides; side++) {
        processes[side] = fork();
        assert_true(processes[side] >= 0);
        if (processes[side] == 0)
            be_side(side, side == victim);
    }
    for (unsigned side = 0; side < setup->sides; side++)
        assert_int_equal(waitpid(processes[side], &ends[side], 0), processes[side]);
    const char *fault = judge(victim, ends);
    if (fault)
        report(number, victim, fault);
    tally.runs++;
    tally.reached += board->plan.failures > 0;
    tally.whole += board->plan.failures > 0 && board->desks[victim].status == PLAIT_OK;
    tally.faults += fault != NULL;
}

static void sweep(unsigned victim, unsigned calls, unsigned stride, unsigned first)
{
    static unsigned number;
    board->plan.place_count = 0;
    run(0, victim, MODE_REHEARSE, (struct place){0});
    run(0, victim, MODE_INTERRUPT, (struct place){0});
    for (size_t i = 0; i < board->plan.place_count && tally.faults < FAULTS_SHOWN; i++) {
        struct place place = board->plan.places[i];
        unsigned last = place.calls < calls ? place.calls : calls;
        for (place.calls = 1; place.calls <= last; place.calls++, number++)
            for (enum mode mode = MODE_ONCE; number % stride == first && mode <= MODE_LASTING;
                 mode++)
                run(number, victim, mode, place);
    }
}

static unsigned number_or(const char *text, unsigned otherwise)
{
    return text ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

/* The sides inherit what libc loads at first use. */
static void warm_up(void)
{
    void *frame;
    struct addrinfo *found = NULL;
    backtrace(&frame, 1);
    assert_int_equal(getaddrinfo("localhost", NULL, NULL, &found), 0);
    freeaddrinfo(found);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < COUNT(setups) && argc > 1; i++)
        if (strcmp(argv[1], setups[i].name) == 0)
            setup = &setups[i];
    unsigned calls = number_or(argc > 2 ? argv[2] : NULL, 1);
    unsigned stride = number_or(argc > 3 ? argv[3] : NULL, 1);
    unsigned first = number_or(argc > 4 ? argv[4] : NULL, 0);
    if (!setup || calls == 0 || stride == 0) {
        print_error("usage: %s SETUP [CALLS [STRIDE [FIRST]]]\n", argv[0]);
        return EXIT_FAILURE;
    }
    deadline = number_or(getenv("SHORTAGE_DEADLINE_S"), DEADLINE_S);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(board != MAP_FAILED);
    board->plan.lasting_calls = number_or(getenv("SHORTAGE_CALLS"), 40);
    board->plan.lasting_ms = number_or(getenv("SHORTAGE_MS"), 15);
    enter_private_network();
    choose_settings(setup->transports);
    warm_up();
    for (unsigned victim = 0; victim < setup->sides; victim++)
        sweep(victim, calls, stride, first);
    printf("%u runs, %u with a failure, %u of those whole all the same, %u faults\n", tally.runs,
           tally.reached, tally.whole, tally.faults);
    return tally.faults == 0 && 2 * tally.reached > tally.runs ? EXIT_SUCCESS : EXIT_FAILURE;
}
