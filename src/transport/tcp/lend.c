/* Sending a large chunk without copying it: its pages go by reference through a pipe into the
 * socket. That spares the sender's core, which is TCP's limit, from clearing and filling buffers.
 *
 * A worker has one pipe. What is in it is always the start of what its user has yet to write, so it
 * can be thrown away at any time. While it holds anything, other lanes copy. */
#include "transport/tcp/tcp.h"

#include <errno.h>

enum { PIPE_SIZE = 256 * 1024 };

void pl_tcp_stop_lending(struct tcp_lane *lane)
{
    struct lending *lending = &lane->tcp->lending;
    if (lending->user != lane)
        return;
    pl_sys_close(&lending->pipe[0]);
    pl_sys_close(&lending->pipe[1]);
    lending->user = NULL;
    lending->piped = 0;
}

static bool fill_pipe(struct tcp_lane *lane, const struct iovec *piece)
{
    struct lending *lending = &lane->tcp->lending;
    if (lending->piped > 0)
        return lending->user == lane;
    if (!lending->user && pl_sys_pipe_open(lending->pipe, PIPE_SIZE) < 0)
        return false;
    lending->user = lane;
    ssize_t piped = pl_sys_pipe_lend(lending->pipe[1], piece);
    lending->piped = piped > 0 ? (size_t)piped : 0;
    return piped > 0;
}

ssize_t pl_tcp_lend(struct tcp_lane *lane, const struct iovec *piece)
{
    struct lending *lending = &lane->tcp->lending;
    if (!fill_pipe(lane, piece))
        return -ENOTSUP;
    ssize_t written = pl_sys_pipe_send(lending->pipe[0], lane->watch.fd, lending->piped,
                                       lending->piped < piece->iov_len);
    if (written > 0) {
        lending->piped -= (size_t)written;
        lane->lane.counters[LANE_DIRECT_BYTES] += (uint64_t)written;
    }
    if (written > 0 || written == -EAGAIN)
        return written;
    /* If it is the socket that has failed, an ordinary write will say so too. */
    pl_tcp_stop_lending(lane);
    return -ENOTSUP;
}
