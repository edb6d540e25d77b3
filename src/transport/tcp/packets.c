/* Writing packets to a socket, and reading them. One read brings many
 * packets, and the bulk of a chunk goes straight to its place. */

#include "transport/tcp/tcp.h"

#include <errno.h>

enum {
    READS_PER_RUN = 8,
    /* How far to read past a chunk: another is likely to follow, and should not be copied. */
    READ_PAST_CHUNK = 1024,
    /* A packet this small is cheaper to gather here than in the kernel. */
    GATHER_MAX = 512
};

/* Only a lane on a wire streams: over loopback the peer may need this very core. Small packets are
 * not worth reading the clock for. */
static void count_bytes(struct tcp_lane *lane, size_t counter, size_t size)
{
    lane->lane.counters[counter] += size;
    if (size > GATHER_MAX && pl_list_linked(&lane->wired_node))
        pl_loop_stream(&lane->lane.site->loop, size);
}

/* One system call's worth. `again` is set if the kernel may take more at once. */
static ssize_t write_some(struct tcp_lane *lane, bool *again)
{
    struct outgoing *out = &lane->outgoing;
    struct msghdr message = {.msg_iov = &out->pieces[out->first], .msg_iovlen = out->count};
    *again = out->lent;
    if (out->lent && out->first > 0) {
        ssize_t written = pl_tcp_lend(lane, message.msg_iov);
        if (written != -ENOTSUP)
            return written;
        out->lent = false;
    }
    uint8_t small[GATHER_MAX];
    struct iovec whole = {small, pl_outgoing_size(out)};
    if (out->lent) {
        message.msg_iovlen = 1;
        message.msg_flags = MSG_MORE;
    } else if (whole.iov_len <= sizeof small) {
        pl_outgoing_peek(out, small, whole.iov_len);
        message = (struct msghdr){.msg_iov = &whole, .msg_iovlen = 1};
    }
    return pl_sys_send(lane->watch.fd, &message);
}

bool pl_tcp_write(struct tcp_lane *lane)
{
    struct outgoing *out = &lane->outgoing;
    if (lane->error || lane->closed)
        return false;
    if (UNLIKELY(!pl_list_linked(&lane->lane.observed)))
        pl_tcp_observe(lane);
    size_t total = 0;
    for (bool again = true; again && out->count > 0;) {
        ssize_t written = write_some(lane, &again);
        if (written < 0 && written != -EAGAIN) {
            pl_tcp_break(lane, (int)-written);
            return false;
        }
        if (written <= 0)
            break;
        pl_outgoing_advance(out, (size_t)written);
        total += (size_t)written;
    }
    count_bytes(lane, LANE_SENT_BYTES, total);
    lane->lane.reached |= total > 0;
    lane->lane.busy = out->count > 0;

    if (lane->tcp->hot != lane) {
        pl_tcp_watch(lane);
        pl_loop_expect(&lane->lane.site->loop);
    }
    return total > 0;
}

void pl_tcp_send(struct lane *base, const struct packet *packet, const struct iovec *pieces,
                 size_t count)
{
    pl_outgoing_start(&pl_tcp_lane(base)->outgoing, packet, pieces, count);
    base->busy = true;
    pl_tcp_write(pl_tcp_lane(base));
}

void pl_tcp_detach(struct lane *base)
{
    struct tcp_lane *lane = pl_tcp_lane(base);
    if (lane->outgoing.count == 0 || lane->error)
        return;
    pl_tcp_stop_lending(lane);
    if (!pl_outgoing_detach(&lane->outgoing))
        pl_tcp_break(lane, ENOMEM);
}

/* The bytes that the peer's kernel lacks are taken to be frames, unless they are known not to be.
 */
uint64_t pl_tcp_delivered(struct lane *base)
{
    const struct tcp_lane *lane = pl_tcp_lane(base);
    const struct outgoing *out = &lane->outgoing;
    int in_kernel = pl_sys_unacknowledged(lane->watch.fd);
    if (in_kernel < 0)
        return 0;
    size_t lacking = (size_t)in_kernel + pl_outgoing_size(out);
    return out->position - pl_min(out->position, lacking - pl_min(lacking, out->trailing));
}

bool pl_tcp_read(struct tcp_lane *lane)
{
    for (int i = 0; i < READS_PER_RUN; i++) {
        if (lane->incoming.stopped)
            return i > 0;
        struct iovec pieces[] = {pl_incoming_place(&lane->lane, &lane->incoming),
                                 {lane->tcp->buffer, READ_BUFFER_SIZE}};
        size_t skipped = pieces[0].iov_len == 0;
        if (!skipped && lane->incoming.packet.kind == PACKET_CHUNK)
            pieces[1].iov_len = READ_PAST_CHUNK;
        struct msghdr message = {.msg_iov = pieces + skipped, .msg_iovlen = 2 - skipped};
        ssize_t got = pl_sys_receive(lane->watch.fd, &message);
        if (got == -EAGAIN)
            return i > 0;
        if (got <= 0) {
            /* A failed write has taken the socket's error with it. */
            pl_tcp_fail_with(lane, got < 0 ? (int)-got : lane->error);
            return true;
        }
        count_bytes(lane, LANE_RECEIVED_BYTES, (size_t)got);
        size_t placed = pl_min((size_t)got, pieces[0].iov_len);
        if ((placed > 0 && !pl_incoming_take_placed(&lane->lane, &lane->incoming, placed)) ||
            !pl_incoming_take(&lane->lane, &lane->incoming, lane->tcp->buffer,
                              (size_t)got - placed))
            return true;
        if ((size_t)got < pieces[0].iov_len + pieces[1].iov_len)
            break;
    }
    return true;
}
