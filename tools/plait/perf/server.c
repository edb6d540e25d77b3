/* The server: plays the other side of whatever the client runs. */
#include "perf/roles.h"

#include "perf/strands.h"

/* The worker opens only after the client's greeting, which may name the transport. */
static bool greet(struct side *side, const struct options *options, int fd)
{
    struct greeting greeting;
    if (!control_receive_greeting(fd, side, &greeting))
        return false;
    if (options->mode == MODE_LOCAL)
        side->first_cpu = (int)side->threads;
    const char *asked = greeting.transport[0] != '\0' ? greeting.transport : NULL;
    return side_open(side, options->transport ? options->transport : asked) &&
           side_connect(side, greeting.address, greeting.address_size) &&
           control_send_greeting(fd, side, NULL);
}

static bool play(struct side *side, const struct run *run)
{
    return side_prepare(side, run->shape) && side_signal(side) &&
           test_loops(run->test, run->shape)->server(side, run->iterations);
}

static bool serve(struct side *side, int fd)
{
    struct run run;
    while (control_receive_run(fd, side, &run)) {
        if (!run.test)
            return control_send_end(fd);
        if (!strands_do(side, play, &run))
            break;
    }
    return false;
}

bool server_run(const struct options *options, int fd)
{
    struct side side = side_make(options->timeout);
    bool ok = greet(&side, options, fd) && serve(&side, fd);
    if (!ok)
        control_share_failure(fd);
    return side_close(&side, ok);
}
