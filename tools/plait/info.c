/* `plait info`: shows what a context opened in this environment would use, or how it reaches a
 * listening `plait perf`. */
#include "commands.h"
#include "failure.h"
#include "info_lanes.h"
#include "perf/clock.h"
#include "perf/control.h"
#include "perf/roles.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

/* The first network lane carries messages while the others are still being made, by either side. */
#define SETTLING_SECONDS 0.5

static bool show_context(bool json)
{
    plait_context *context = NULL;
    plait_status status = plait_context_open(NULL, &context);
    if (status == PLAIT_OK)
        status = plait_context_print(context, json ? PLAIT_FORMAT_JSON : PLAIT_FORMAT_TEXT, stdout);
    bool ok = status == PLAIT_OK || fail_call(status);
    plait_context_close(context);
    return ok;
}

/* An endpoint connects only when it has something to send. The other side never receives this. */
static bool reach(struct side *side)
{
    plait_request *request = &side->signal;
    plait_status status = plait_tag_send(side->endpoint, TAG_SIGNAL, plait_bytes(NULL, 0), request);
    if (status == PLAIT_PENDING)
        status = plait_wait(side->worker, request, side->wait_ms);
    if (status == PLAIT_PENDING)
        return fail("no lane came up in %.1f s, though the control channel works; does a firewall "
                    "block the workers' own ports?",
                    side->timeout);
    if (!side_finish(side, request, status) ||
        !side_finish(side, request, plait_endpoint_flush(side->endpoint, request)))
        return false;
    double end = clock_now() + SETTLING_SECONDS;
    while (strcmp(side_transport(side), "shm") != 0 && clock_now() < end)
        if (plait_progress(side->worker) == 0)
            poll(NULL, 0, 1);
    return !side_is_lost(side) || side_fail(side, NULL, PLAIT_ERR_PEER_LOST);
}

/* To the listening side, this is a client that runs no test. */
static bool examine(struct side *side, int fd, bool json)
{
    struct greeting answer;
    bool ok = control_send_greeting(fd, side, NULL) &&
              control_receive_greeting(fd, side, &answer) &&
              side_connect(side, answer.address, answer.address_size) && reach(side);
    if (!ok && (!side->endpoint || side_is_lost(side))) {
        control_share_failure(fd);
        return false;
    }
    /* If no lane came up, the other side has seen only silence, and its reason is of no use. */
    lanes_print(side->endpoint, json);
    return control_send_end(fd) && ok && control_receive_end(fd, side);
}

/* The worker opens first, so that a bad setting does not use up the listening side's one client. */
static bool show_connection(const struct options *options)
{
    struct side side = side_make(options->timeout);
    int fd = side_open(&side, NULL) ? socket_connect(&options->name, options->timeout) : -1;
    bool ok = side_close(&side, fd >= 0 && examine(&side, fd, options->json));
    if (fd >= 0)
        close(fd);
    return ok;
}

bool info_command(int count, char **arguments)
{
    struct options options;
    if (!options_parse_info(&options, count, arguments))
        return false;
    return options.mode == MODE_CONNECT ? show_connection(&options) : show_context(options.json);
}
