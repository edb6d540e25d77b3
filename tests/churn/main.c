/* The rounds. Each test has a server of its own, and a bystander whom that must go on serving. */
#include "churn.h"
#include "footprint/usage.h"
#include "support/network.h"
#include "support/observe.h"
#include "support/scenario.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SAMPLES_MAX = 250,
    SETTLING_MS = 20000,
    /* Pools and tables keep their largest size, so the heap may rise for good a few times: but no
     * more often in many rounds than in few. */
    RISES_MAX = 6,
    HEAP_STEP = 128, /* Less is no rise yet: malloc's padding of the same blocks varies. */
    HEAP_GROWTH_MAX = 512 * 1024,
    RING_MESSAGES = 300, /* Enough short ones to touch all of a ring. */
    ABANDONED_MAX = 64   /* See docs/limits.md. */
};

struct trial {
    const char *name;
    struct visit visit;
    enum { KILLED, FRESH_WORKERS, SAME_WORKER } clients;
};

unsigned char *payload;
struct board *board;

static size_t rounds_given;
static uint64_t seed = 1;
static pid_t server;
static int reports;
static struct client bystander, regular;

/* Processes. */

static pid_t start_child(void)
{
    assert_int_equal(fflush(NULL), 0);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        signal(SIGSEGV, SIG_DFL);
    }
    return child;
}

static struct sample read_sample(void)
{
    struct sample sample;
    assert_int_equal(poll(&(struct pollfd){reports, POLLIN, 0}, 1, PATIENCE_MS), 1);
    assert_int_equal(read(reports, &sample, sizeof sample), sizeof sample);
    return sample;
}

static struct sample sample_server(void)
{
    board->samples_wanted++;
    kill(server, SIGUSR1);
    return read_sample();
}

static void start_server(void)
{
    int ends[2];
    board->samples_wanted = 1;
    board->stopping = false;
    assert_int_equal(pipe(ends), 0);
    server = start_child();
    if (server == 0) {
        serve(ends[1]);
        exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    reports = ends[0];
    read_sample();
}

static void stop_server(void)
{
    int status = 0;
    board->stopping = true;
    kill(server, SIGUSR1);
    assert_int_equal(waitpid(server, &status, 0), server);
    server = 0;
    close(reports);
    assert_int_equal(status, 0);
}

/* After a failure. */
static int clear_up(void **state)
{
    (void)state;
    if (server > 0 && kill(server, SIGKILL) == 0)
        waitpid(server, NULL, 0);
    server = 0;
    return 0;
}

/* Rounds. */

/* The delays go from 1 us to 8 ms, as many in each power of two. */
static void kill_client(struct visit visit, uint64_t *random)
{
    size_t scale = (size_t)1000 << random_below(random, 13);
    visit.fatal_stage = (enum stage)random_below(random, STAGE_DONE);
    visit.fatal_delay_ns = visit.vanishes ? 0 : (long)(scale + random_below(random, scale));
    pid_t child = start_child();
    if (child == 0) {
        pay_visit(&(struct client){0}, &visit);
        for (;;)
            pause();
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static uint64_t count_links(const char *which)
{
    uint64_t value = 0;
    assert_ok(plait_worker_counter(regular.worker, which, &value));
    return value;
}

/* An endpoint that was opened too soon would find the link still there. */
static void connect_again(const struct visit *visit)
{
    uint64_t opened = count_links("links.opened");
    pay_visit(&regular, visit);
    assert_int_equal(count_links("links.opened"), opened + 1);
    while (!visit->by_listener && count_links("links.retired") <= opened)
        assert_ok(plait_wait(regular.worker, NULL, PATIENCE_MS));
}

static void play_round(const struct trial *trial, uint64_t *random)
{
    if (trial->clients == KILLED)
        kill_client(trial->visit, random);
    else if (trial->clients == SAME_WORKER)
        connect_again(&trial->visit);
    else
        pay_visit(&(struct client){0}, &trial->visit);
}

/* Judging. */

struct series {
    const char *owner;
    size_t count;
    struct sample samples[SAMPLES_MAX + 2];
};

/* A sample may include what a client has only just left, so it counts for no more than any later
 * one. */
static bool is_flat(const struct series *series, bool print)
{
    static const char *const names[] = {"heap", "mappings", "shared memory", "descriptors"};
    /* The bystander may go on into fresh pages of a ring that has grown. */
    static const size_t allowed[RESOURCE_COUNT] = {
        [HEAP] = HEAP_GROWTH_MAX, [MAPPINGS] = RISES_MAX, [SHARED_MEMORY] = 32 * KIB};
    bool flat = true;
    for (enum resource resource = HEAP; resource < RESOURCE_COUNT; resource++) {
        size_t last = series->samples[series->count - 1].of[resource];
        size_t least = last;
        size_t level = last;
        size_t rises = 0;
        for (size_t i = series->count; i-- > 0;) {
            least =
                series->samples[i].of[resource] < least ? series->samples[i].of[resource] : least;
            if (level - least >= (resource == HEAP ? HEAP_STEP : 1)) {
                level = least;
                rises++;
            }
        }
        if (print)
            print_message("    %s's %s: %zu, then %zu after %zu rises\n", series->owner,
                          names[resource], least, last, rises);
        flat &= rises <= RISES_MAX && last - least <= allowed[resource];
    }
    return flat;
}

static struct sample sample_both(struct sample *own)
{
    *own = take_sample(regular.worker ? regular.worker : bystander.worker);
    return sample_server();
}

/* Adds a sample to each series once neither side has more descriptors than in `quiet`. */
static void sample_at_rest(struct series series[2], const size_t quiet[2])
{
    struct sample *theirs = &series[0].samples[series[0].count++];
    struct sample *own = &series[1].samples[series[1].count++];
    int64_t deadline = now_ms() + PATIENCE_MS;
    for (*theirs = sample_both(own);
         theirs->of[DESCRIPTORS] > quiet[0] || own->of[DESCRIPTORS] > quiet[1];
         *theirs = sample_both(own)) {
        assert_true(now_ms() < deadline);
        usleep(1000);
    }
}

/* The last samples are taken again while they are too high, for less than a peer's timeout. */
static void assert_flat(struct series series[2], const size_t quiet[2])
{
    int64_t deadline = now_ms() + SETTLING_MS;
    sample_at_rest(series, quiet);
    while (!(is_flat(&series[0], false) && is_flat(&series[1], false)) && now_ms() < deadline) {
        usleep(1000);
        series[0].count--;
        series[1].count--;
        sample_at_rest(series, quiet);
    }
    assert_true(is_flat(&series[0], true));
    assert_true(is_flat(&series[1], true));
}

static void print_deaths(const size_t *deaths)
{
    static const char *const names[] = {"opening",  "dialing", "tags",    "questions",
                                        "accesses", "stream",  "closing", "after all"};
    print_message("    killed in");
    for (enum stage stage = STAGE_OPEN; stage <= STAGE_DONE; stage++)
        print_message(" %s: %zu%s", names[stage], deaths[stage], stage < STAGE_DONE ? "," : "\n");
}

static void run_trial(void **state)
{
    static struct series series[2];
    const struct trial *trial = *state;
    size_t rounds = rounds_given ? rounds_given : trial->clients == KILLED ? 40 : 100;
    size_t deaths[STAGE_DONE + 1] = {0};
    uint64_t random = seed;
    series[0] = (struct series){.owner = "the server"};
    series[1] = (struct series){.owner = "the clients' parent"};
    regular.worker = NULL;

    start_server();
    open_client(&bystander);
    plait_endpoint *lasting = reach_server(&bystander, false);
    ask(&bystander, lasting, EAGER);
    for (size_t i = 0; i < RING_MESSAGES; i++)
        ask(&bystander, lasting, 8);
    struct sample own;
    size_t quiet[2] = {sample_both(&own).of[DESCRIPTORS], SIZE_MAX};
    if (trial->clients == SAME_WORKER) {
        open_client(&regular);
        connect_again(&(struct visit){0});
    }
    sample_both(&own);
    quiet[1] = own.of[DESCRIPTORS];

    /* What the first clients make the server keep is no growth. */
    struct visit whole = trial->visit;
    whole.vanishes = false;
    pay_visit(&(struct client){0}, &whole);
    for (size_t i = 0; i < (trial->visit.vanishes ? ABANDONED_MAX + 1 : 1); i++)
        play_round(trial, &random);
    sample_at_rest(series, quiet);

    for (size_t round = 1; round <= rounds; round++) {
        play_round(trial, &random);
        deaths[board->stage]++;
        if (round % ((rounds + SAMPLES_MAX - 1) / SAMPLES_MAX) == 0) {
            ask(&bystander, lasting, 8);
            sample_at_rest(series, quiet);
        }
    }
    pay_visit(&(struct client){0}, &whole);

    if (trial->clients == KILLED && !trial->visit.vanishes)
        print_deaths(deaths);
    assert_flat(series, quiet);
    if (regular.worker)
        close_client(&regular);
    close_client(&bystander);
    stop_server();
}

#define EVERYTHING .tags = true, .questions = true, .accesses = true, .stream = true, .large = true

static struct trial trials[] = {
    {"kill_clients_that_the_server_has_endpoints_to", {.pairs = true, EVERYTHING}, KILLED},
    {"kill_clients_of_a_listener", {.by_listener = true, EVERYTHING}, KILLED},
    {"kill_clients_that_are_only_answered", {.questions = true, .large = true}, KILLED},
    {"kill_clients_that_the_server_never_names",
     {.tags = true, .accesses = true, .large = true},
     KILLED},
    {"kill_clients_whose_streams_nobody_reads", {.vanishes = true}, KILLED},
    {"connect_fresh_workers", {.pairs = true, .stream = true}, FRESH_WORKERS},
    {"connect_the_same_worker", {.questions = true}, SAME_WORKER},
    {"connect_through_a_listener", {.by_listener = true, .stream = true}, SAME_WORKER},
};

int main(int argc, char **argv)
{
    static struct CMUnitTest tests[COUNT(trials)];
    usage_prepare(argv);
    if (argc < 2 || (strcmp(argv[1], "shm") != 0 && strcmp(argv[1], "tcp") != 0)) {
        print_error("test_churn shm|tcp [PATTERN [ROUNDS [SEED]]]\n");
        return EXIT_FAILURE;
    }
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    rounds_given = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
    seed = argc > 4 ? strtoull(argv[4], NULL, 10) : seed;
    clear_inherited_settings();
    leave_the_hosts_network();
    if (!try_command("ip link set dev lo up"))
        skip_because(sandbox_error());

    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(board != MAP_FAILED);
    board->settings[0] = argv[1][0] == 's' ? "TRANSPORTS=shm" : "TRANSPORTS=tcp";
    board->settings[1] = "DEVICES=lo";
    payload = allocate(1, LARGE);
    payload_fill(payload, LARGE, 0);
    for (size_t i = 0; i < COUNT(trials); i++)
        tests[i] = (struct CMUnitTest){trials[i].name, run_trial, NULL, clear_up, &trials[i]};
    return _cmocka_run_group_tests(argv[1], tests, COUNT(tests), NULL, NULL) == 0 ? EXIT_SUCCESS
                                                                                  : EXIT_FAILURE;
}
