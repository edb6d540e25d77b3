/* The two children of a pair, and their parent's waits. */
#include "rails/pair.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 1 << 20, WORDS = MESSAGE_SIZE / sizeof(uint64_t), WINDOW = 16 };
enum { TIMEOUT_MS = 20000, GLANCE_MS = 5 };

/* Odd, so that no two words of a transfer are alike. */
#define STRIDE UINT64_C(0x9e3779b97f4a7c15)

/* Message N has the tag N, and uses slot N % WINDOW. An empty one is the last. */
struct side {
    struct pair *pair;
    plait_context *context;
    plait_worker *worker;
    plait_endpoint *endpoint;
    plait_request requests[WINDOW];
    uint64_t words[WINDOW][WORDS];
};

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void rest(double seconds)
{
    if (seconds > 0)
        usleep((useconds_t)(seconds * 1e6));
}

static void check(bool holds, const char *otherwise)
{
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, otherwise);
    exit(EXIT_FAILURE);
}

void require(bool succeeded)
{
    check(succeeded, sandbox_error());
}

static void check_status(plait_status status)
{
    check(status >= 0, plait_last_error());
}

bool make_rails(unsigned first_megabits, unsigned second_megabits)
{
    return testbed_open() && testbed_add_rail(1, AF_INET, first_megabits) &&
           testbed_add_rail(2, AF_INET, second_megabits);
}

static void publish_main_rail(struct side *side)
{
    plait_lane_info lane = {.struct_size = sizeof lane};
    for (size_t i = 0; plait_endpoint_query_lane(side->endpoint, i, &lane) == PLAIT_OK; i++)
        if (lane.state == PLAIT_LANE_IS_MAIN)
            side->pair->main_rail = rail_named(lane.device);
}

static void publish_rail_bytes(struct side *side)
{
    for (unsigned rail = 1; rail <= RAILS; rail++) {
        char name[64];
        uint64_t bytes;
        snprintf(name, sizeof name, "lanes.tcp/%s.received_bytes", rail_name(rail));
        if (plait_worker_counter(side->worker, name, &bytes) == PLAIT_OK)
            side->pair->rail_bytes[rail] = bytes;
    }
}

static plait_status finish(struct side *side, plait_request *request,
                           void (*publish)(struct side *))
{
    double deadline = now() + TIMEOUT_MS / 1e3;
    plait_status status;
    do {
        status = plait_wait(side->worker, request, GLANCE_MS);
        publish(side);
        check(now() < deadline, "the transfer has stalled");
    } while (status == PLAIT_PENDING);
    return status;
}

static void finish_send(struct side *side, size_t slot)
{
    plait_request *request = &side->requests[slot];
    plait_status status = finish(side, request, publish_main_rail);
    check(status == PLAIT_OK, plait_request_error(request));
}

static void send_all(struct side *side)
{
    uint64_t number = 0;
    for (bool last = false; !last; number++) {
        size_t slot = number % WINDOW;
        if (number >= WINDOW)
            finish_send(side, slot);
        for (size_t i = 0; i < WORDS; i++)
            side->words[slot][i] = (number * WORDS + i) * STRIDE;
        last = side->pair->stopping;
        check_status(plait_tag_send(side->endpoint, number,
                                    plait_bytes(side->words[slot], last ? 0 : MESSAGE_SIZE),
                                    &side->requests[slot]));
    }
    for (size_t slot = 0; slot < WINDOW && slot < number; slot++)
        finish_send(side, slot);
}

/* A failure shows in the request. */
static void post_receive(struct side *side, size_t slot)
{
    plait_tag_receive(side->worker, side->endpoint, 0, PLAIT_TAG_ANY,
                      plait_bytes(side->words[slot], MESSAGE_SIZE), &side->requests[slot]);
}

/* Returns false after the last message, or when a doomed sender is lost. */
static bool receive_one(struct side *side, uint64_t number)
{
    size_t slot = number % WINDOW;
    plait_request *request = &side->requests[slot];
    plait_status status = finish(side, request, publish_rail_bytes);
    if (status == PLAIT_ERR_PEER_LOST && side->pair->doomed) {
        side->pair->lost_at = now();
        return false;
    }
    check(status == PLAIT_OK, plait_request_error(request));
    const plait_tag_info *info = plait_request_tag_info(request);
    check(info->tag == number, "a message was lost, repeated or reordered");
    if (info->size == 0)
        return false;
    uint64_t wrong = info->size ^ MESSAGE_SIZE;
    for (size_t i = 0; i < WORDS; i++)
        wrong |= side->words[slot][i] ^ (number * WORDS + i) * STRIDE;
    check(wrong == 0, "a message was damaged");
    post_receive(side, slot);
    return true;
}

static void on_lane(plait_worker *worker, const plait_lane_event *event, void *user_data)
{
    struct pair *pair = user_data;
    (void)worker;
    if (event->change == PLAIT_LANE_BACK) {
        pair->backs++;
        return;
    }
    if (pair->downs == 0)
        snprintf(pair->cause, sizeof pair->cause, "%s", event->cause);
    pair->downs++;
}

static void receive_all(struct side *side)
{
    struct pair *pair = side->pair;
    check_status(plait_worker_set_lane_callback(side->worker, on_lane, pair));
    for (size_t slot = 0; slot < WINDOW; slot++)
        post_receive(side, slot);
    for (double previous = now(); receive_one(side, pair->messages); pair->messages++) {
        double pause = now() - previous;
        previous += pause;
        if (pause > pair->longest_pause)
            pair->longest_pause = pause;
        pair->bytes += MESSAGE_SIZE;
    }
}

static _Noreturn void take_part(struct pair *pair, unsigned role, unsigned host)
{
    static struct side side;
    side.pair = pair;
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    require(testbed_enter(host));
    check_status(plait_context_open(NULL, &side.context));
    check_status(plait_worker_open(side.context, NULL, &side.worker));
    size_t size;
    const void *address = plait_worker_address(side.worker, &size);
    memcpy(pair->addresses[role], address, size);
    for (pair->ready++; pair->ready < HOSTS;)
        rest(0.001);
    check_status(plait_endpoint_open(side.worker, pair->addresses[1 - role], PLAIT_ADDRESS_MAX,
                                     NULL, &side.endpoint));
    if (role == SENDER)
        send_all(&side);
    else
        receive_all(&side);
    check_status(plait_worker_close(side.worker, TIMEOUT_MS));
    check_status(plait_context_close(side.context));
    exit(EXIT_SUCCESS);
}

static double await_growth(const atomic_ullong *counter, uint64_t by)
{
    double deadline = now() + TIMEOUT_MS / 1e3;
    for (uint64_t goal = *counter + by; *counter < goal; rest(0.001))
        check(now() < deadline, "no data arrives");
    return now();
}

double pair_await_rail(struct pair *pair, unsigned rail)
{
    return await_growth(&pair->rail_bytes[rail], MESSAGE_SIZE);
}

void pair_await_flow(struct pair *pair)
{
    await_growth(&pair->messages, 2 * WINDOW);
}

struct pair *pair_start(unsigned sender_host)
{
    struct pair *pair =
        mmap(NULL, sizeof *pair, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(pair != MAP_FAILED, "cannot map memory");
    fflush(NULL);
    for (unsigned role = 0; role < HOSTS; role++) {
        pid_t process = fork();
        check(process >= 0, "cannot fork");
        if (process == 0)
            take_part(pair, role, role == SENDER ? sender_host : 1);
        pair->processes[role] = process;
    }
    pair_await_flow(pair);
    for (unsigned rail = 1; rail <= RAILS && sender_host != 1; rail++)
        pair_await_rail(pair, rail);
    return pair;
}

static void reap(const struct pair *pair, unsigned role, int expected)
{
    int status;
    check(waitpid(pair->processes[role], &status, 0) > 0 && status == expected,
          role == SENDER ? "the sender failed" : "the receiver failed");
}

double pair_kill_sender(struct pair *pair)
{
    pair->doomed = true;
    double start = now();
    kill(pair->processes[SENDER], SIGKILL);
    reap(pair, SENDER, SIGKILL);
    reap(pair, RECEIVER, 0);
    double delay = pair->lost_at - start;
    munmap(pair, sizeof *pair);
    return delay;
}

uint64_t pair_stop(struct pair *pair)
{
    pair->stopping = true;
    reap(pair, SENDER, 0);
    reap(pair, RECEIVER, 0);
    uint64_t messages = pair->messages;
    munmap(pair, sizeof *pair);
    return messages;
}
