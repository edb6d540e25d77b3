/* The client: chooses what to run, finds how many iterations fill the time, and times them. */
#include "perf/roles.h"

#include "perf/clock.h"
#include "perf/output.h"
#include "perf/pace.h"
#include "perf/strands.h"

static const size_t words[] = {4, 8};

struct client {
    const struct options *options;
    int fd;
    struct side side;
    struct run run;
};

static bool is_alone(const struct client *client)
{
    return client->fd == NO_SERVER;
}

static bool prepare(struct side *side, const struct run *run)
{
    return side_prepare(side, run->shape);
}

static bool prepare_with_server(struct side *side, const struct run *run)
{
    return prepare(side, run) && side_await_signal(side);
}

static bool play_both(struct side *side, const struct run *run)
{
    return test_loops(run->test, run->shape)->alone(side, run->iterations);
}

static bool play(struct side *side, const struct run *run)
{
    return test_loops(run->test, run->shape)->client(side, run->iterations);
}

static bool time_run(void *subject, uint64_t iterations, double *seconds)
{
    struct client *client = subject;
    struct run *run = &client->run;
    run->iterations = iterations;
    struct side *side = &client->side;
    bool ready = is_alone(client) ? strands_do(side, prepare, run)
                                  : control_send_run(client->fd, run) &&
                                        strands_do(side, prepare_with_server, run);
    if (!ready)
        return false;
    double start = clock_now();
    bool ok = strands_do(side, is_alone(client) ? play_both : play, run);
    *seconds = clock_now() - start;
    return ok;
}

static bool run_test(struct client *client, const struct test *test)
{
    const struct options *options = client->options;
    const size_t *sizes = options->sweep ? sweep : &options->size;
    size_t count = options->sweep ? SWEEP_COUNT : 1;
    if (options->sweep && test->traits & ON_WORDS) {
        sizes = words;
        count = sizeof words / sizeof *words;
    }
    double messages_per_iteration = test->traits & TO_AND_FRO && !is_alone(client) ? 2 : 1;
    if (options->threads > 0)
        messages_per_iteration *= options->threads;

    for (size_t i = 0; i < count; i++) {
        struct shape shape = test_shape(test, sizes[i], options->window, options->verify);
        shape.memory = options->memories[0];
        client->run =
            (struct run){.test = test, .shape = shape, .servers_memory = options->memories[1]};
        double seconds;
        if (!pace_measure(time_run, client, options->time, &seconds))
            return false;
        struct result result = {.test = test,
                                .transport = side_transport(&client->side),
                                .size = sizes[i],
                                .seconds_per_message = seconds / messages_per_iteration};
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
    bool ok = side_open(side, transport) && control_send_threads(client->fd, side) &&
              control_send_greeting(client->fd, side, transport) &&
              control_receive_greeting(client->fd, side, &answer) &&
              side_connect(side, answer.address, answer.address_size) && run_tests(client) &&
              control_send_end(client->fd) && control_receive_end(client->fd, side);
    if (!ok)
        control_share_failure(client->fd);
    return ok;
}

bool client_run(const struct options *options, const char *transport, int fd)
{
    struct client client = {.options = options, .fd = fd, .side = side_make(options->timeout)};
    client.side.threads = options->threads;
    if (options->mode == MODE_LOCAL)
        client.side.first_cpu = 0;
    bool ok = (is_alone(&client) ? run_alone : run_with_server)(&client, transport);
    return side_close(&client.side, ok);
}
