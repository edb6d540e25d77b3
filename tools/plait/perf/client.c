/* The client: chooses what to run, finds how many iterations fill the time, and times them. */
#include "perf/roles.h"

#include "perf/clock.h"
#include "perf/control.h"
#include "perf/output.h"

static const size_t sweep[] = {8,        64,        512,     4 << 10, 16 << 10,
                               64 << 10, 256 << 10, 1 << 20, 4 << 20};
static const size_t words[] = {4, 8};

/* Warming up ends with the first run that takes this share of the measuring time. */
#define WARM_UP_SHARE (1.0 / 16)

struct client {
    const struct options *options;
    int fd;
    struct side side;
};

static bool is_alone(const struct client *client)
{
    return client->fd == NO_SERVER;
}

static bool time_run(struct client *client, const struct run *run, double *seconds)
{
    struct side *side = &client->side;
    bool ready = is_alone(client) ? side_prepare(side, run->shape)
                                  : control_send_run(client->fd, run) &&
                                        side_prepare(side, run->shape) && side_await_signal(side);
    if (!ready)
        return false;
    const struct loops *loops = test_loops(run->test, run->shape);
    test_loop *loop = is_alone(client) ? loops->alone : loops->client;
    double start = clock_now();
    bool ok = loop(side, run->iterations);
    *seconds = clock_now() - start;
    return ok;
}

/* Runs of doubling length warm both sides up and give a pace. A stall in one of them makes the pace
 * too slow, so a measurement that ends in under half its time is made again. */
static bool measure(struct client *client, struct run *run, double *seconds)
{
    double time = client->options->time;
    for (run->iterations = 1;; run->iterations *= 2) {
        if (!time_run(client, run, seconds))
            return false;
        if (*seconds >= time * WARM_UP_SHARE)
            break;
    }
    do {
        run->iterations = (uint64_t)((double)run->iterations * time / *seconds) + 1;
        if (!time_run(client, run, seconds))
            return false;
    } while (*seconds < time / 2);
    return true;
}

static bool run_test(struct client *client, const struct test *test)
{
    const struct options *options = client->options;
    const size_t *sizes = options->sweep ? sweep : &options->size;
    size_t count = options->sweep ? sizeof sweep / sizeof *sweep : 1;
    if (options->sweep && test->traits & ON_WORDS) {
        sizes = words;
        count = sizeof words / sizeof *words;
    }
    double messages_per_iteration = test->traits & TO_AND_FRO && !is_alone(client) ? 2 : 1;

    for (size_t i = 0; i < count; i++) {
        struct shape shape = test_shape(test, sizes[i], options->window, options->verify);
        shape.memory = options->memories[0];
        struct run run = {.test = test, .shape = shape, .servers_memory = options->memories[1]};
        double seconds;
        if (!measure(client, &run, &seconds))
            return false;
        double messages = (double)run.iterations * messages_per_iteration;
        struct result result = {test, side_transport(&client->side), sizes[i], seconds / messages};
        output_result(options, &result, i == 0);
    }
    return true;
}

static bool run_tests(struct client *client)
{
    if (client->options->test)
        return run_test(client, client->options->test);
    for (const struct test *test = tests; test->name; test++)
        if (test->traits & BY_DEFAULT && !run_test(client, test))
            return false;
    return true;
}

static bool run_alone(struct client *client, const char *transport)
{
    struct side *side = &client->side;
    return side_open(side, transport) &&
           side_connect(side, plait_worker_address(side->worker, NULL), PLAIT_ADDRESS_MAX) &&
           run_tests(client);
}

static bool run_with_server(struct client *client, const char *transport)
{
    struct side *side = &client->side;
    struct greeting answer;
    bool ok = side_open(side, transport) && control_send_greeting(client->fd, side, transport) &&
              control_receive_greeting(client->fd, side, &answer) &&
              side_connect(side, answer.address, answer.address_size) && run_tests(client) &&
              control_send_end(client->fd) && control_receive_end(client->fd, side);
    if (!ok)
        control_share_failure(client->fd);
    return ok;
}

bool client_run(const struct options *options, const char *transport, int fd)
{
    struct client client = {options, fd, side_make(options->timeout)};
    bool ok = (is_alone(&client) ? run_alone : run_with_server)(&client, transport);
    return side_close(&client.side, ok);
}
