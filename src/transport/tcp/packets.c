/* Packets to and from a socket's stream of bytes, which may be cut anywhere. One read brings many
 * packets, and the bulk of a chunk goes straight to its place. */
#include "base/bytes.h"
#include "transport/tcp/tcp.h"

#include <errno.h>

#include <stdlib.h>

enum {
    READS_PER_RUN = 8,
    /* How far to read past a chunk: another is likely to follow, and should not be copied. */
    READ_PAST_CHUNK = 1024,
    /* A packet this small is cheaper to gather here than in the kernel. */
    GATHER_MAX = 512
};

void pl_tcp_encode(const struct packet *packet, uint8_t *at)
{
    at = pl_write(at, 4, packet->size);
    at = pl_write(at, 2, packet->kind);
    at = pl_write(at, 2, packet->flags);
    at = pl_write(at, 8, packet->acknowledged);
    at = pl_write(at, 8, packet->credit);
    at = pl_write(at, 8, packet->position);
    pl_write(at, 8, packet->fetch);
}

/* Until its lane has started, a stranger can make this worker hold no more than a greeting. */
static bool decode(const uint8_t *header, bool started, struct packet *packet)
{
    struct reader reader = pl_reader(header, PACKET_HEADER);
    packet->size = pl_read(&reader, 4);
    uint64_t kind = pl_read(&reader, 2);
    packet->kind = (enum packet_kind)kind;
    packet->flags = (unsigned)pl_read(&reader, 2);
    packet->acknowledged = pl_read(&reader, 8);
    packet->credit = pl_read(&reader, 8);
    packet->position = pl_read(&reader, 8);
    packet->fetch = pl_read(&reader, 8);
    switch (kind) {
    case PACKET_GREETING:
        return packet->size <= GREETING_MAX;
    case PACKET_FRAMES:
        return started && packet->size <= PACKET_FRAMES_MAX;
    case PACKET_CHUNK:
        return started && packet->size > 0 && packet->size <= PACKET_CHUNK_MAX;
    default:
        return false;
    }
}

/* Copies the pieces that are left to `to`, unless that is NULL, and returns their size. */
static size_t gather(const struct outgoing *out, uint8_t *to)
{
    size_t size = 0;
    for (size_t i = out->first; i < out->first + out->count; i++) {
        if (to)
            pl_copy(to + size, out->pieces[i].iov_base, out->pieces[i].iov_len);
        size += out->pieces[i].iov_len;
    }
    return size;
}

static void advance(struct outgoing *out, size_t written)
{
    while (out->count > 0 && written >= out->pieces[out->first].iov_len) {
        written -= out->pieces[out->first++].iov_len;
        out->count--;
    }
    if (out->count > 0) {
        struct iovec *piece = &out->pieces[out->first];
        piece->iov_base = (uint8_t *)piece->iov_base + written;
        piece->iov_len -= written;
    }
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
    struct iovec whole = {small, gather(out, NULL)};
    if (out->lent) {
        message.msg_iovlen = 1;
        message.msg_flags = MSG_MORE;
    } else if (whole.iov_len <= sizeof small) {
        gather(out, small);
        message = (struct msghdr){.msg_iov = &whole, .msg_iovlen = 1};
    }
    return pl_sys_send(lane->watch.fd, &message);
}

bool pl_tcp_write(struct tcp_lane *lane)
{
    struct outgoing *out = &lane->outgoing;
    if (lane->error || lane->closed)
        return false;
    if (UNLIKELY(!pl_list_linked(&lane->observed_node)))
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
        advance(out, (size_t)written);
        total += (size_t)written;
    }
    lane->lane.counters[LANE_SENT_BYTES] += total;
    lane->lane.reached |= total > 0;
    lane->lane.busy = out->count > 0;
    if (!lane->lane.busy && out->detached) {
        free(out->detached);
        out->detached = NULL;
    }
    if (lane->tcp->hot != lane) {
        pl_tcp_watch(lane);
        pl_loop_expect(&lane->lane.site->loop);
    }
    return total > 0;
}

void pl_tcp_send(struct lane *base, const struct packet *packet, const struct iovec *pieces,
                 size_t count)
{
    struct tcp_lane *lane = pl_tcp_lane(base);
    struct outgoing *out = &lane->outgoing;
    pl_tcp_encode(packet, out->header);
    out->pieces[0] = (struct iovec){out->header, PACKET_HEADER};
    for (size_t i = 0; i < count; i++)
        out->pieces[1 + i] = pieces[i];
    out->first = 0;
    out->lent = packet->flags & PACKET_LENT;
    out->count = 1 + count;
    base->busy = true;
    pl_tcp_write(lane);
}

void pl_tcp_detach(struct lane *base)
{
    struct tcp_lane *lane = pl_tcp_lane(base);
    struct outgoing *out = &lane->outgoing;
    size_t size = gather(out, NULL);
    if (size == 0 || out->detached || lane->error)
        return;
    pl_tcp_stop_lending(lane);
    out->lent = false;
    out->detached = malloc(size);
    if (!out->detached) {
        pl_tcp_break(lane, ENOMEM);
        return;
    }
    gather(out, out->detached);
    out->pieces[out->first] = (struct iovec){out->detached, size};
    out->count = 1;
}

size_t pl_tcp_undelivered(struct lane *base)
{
    const struct tcp_lane *lane = pl_tcp_lane(base);
    int in_kernel = pl_sys_unacknowledged(lane->watch.fd);
    return in_kernel < 0 ? SIZE_MAX : (size_t)in_kernel + gather(&lane->outgoing, NULL);
}

void pl_tcp_greet(struct lane *base, const void *greeting, size_t size)
{
    if (base->busy)
        return;
    pl_tcp_send(base, &(struct packet){.size = size, .kind = PACKET_GREETING},
                &(struct iovec){pl_unconst(greeting), size}, 1);
    pl_tcp_detach(base);
}

/* Takes `size` more bytes of the body, which may have been read straight to their place. Returns
 * false when reading has to stop. */
static bool take_body(struct tcp_lane *lane, const uint8_t *data, size_t size, bool placed)
{
    const struct lane_handlers *handlers = lane->lane.site->handlers;
    struct incoming *in = &lane->incoming;
    size_t offset = in->body_size;
    in->body_size += size;
    bool complete = in->body_size == in->packet.size;
    if (complete)
        in->header_size = in->body_size = 0;
    if (in->packet.kind == PACKET_CHUNK)
        return size == 0 ||
               handlers->chunk(&lane->lane, &in->packet, offset, placed ? NULL : data, size);

    if (!complete && !in->body)
        in->body = malloc(in->packet.size);
    if (!complete && !in->body) {
        pl_tcp_fail(lane, PLAIT_ERR_NO_MEMORY, "no memory is left for a packet");
        return false;
    }
    if (in->body && !placed)
        memcpy(in->body + offset, data, size);
    if (!complete)
        return true;
    bool go_on = true;
    const uint8_t *body = in->body ? in->body : data;
    if (in->packet.kind == PACKET_FRAMES)
        go_on = handlers->frames(&lane->lane, &in->packet, body);
    else
        handlers->greeting(&lane->lane, body, in->packet.size);
    free(in->body);
    in->body = NULL;
    return go_on && !lane->failed;
}

static bool take_bytes(struct tcp_lane *lane, const uint8_t *data, size_t size)
{
    struct incoming *in = &lane->incoming;
    while (size > 0) {
        if (in->header_size < PACKET_HEADER) {
            size_t part = pl_min(size, PACKET_HEADER - in->header_size);
            pl_copy_small(in->header + in->header_size, data, part);
            in->header_size += part;
            data += part;
            size -= part;
            if (in->header_size < PACKET_HEADER)
                break;
            if (!decode(in->header, lane->started, &in->packet)) {
                pl_tcp_fail(lane, PLAIT_ERR_PROTOCOL, "what came is not a Plait packet");
                return false;
            }
        }
        size_t part = pl_min(size, in->packet.size - in->body_size);
        if (!take_body(lane, data, part, false))
            return false;
        data += part;
        size -= part;
    }
    return true;
}

/* Where the rest of the present body can be read to. Empty if there is no such place. */
static struct iovec place_of_body(struct tcp_lane *lane)
{
    struct incoming *in = &lane->incoming;
    uint8_t *body = in->body;
    if (in->header_size == PACKET_HEADER && in->packet.kind == PACKET_CHUNK)
        body = lane->lane.site->handlers->place(&lane->lane, &in->packet);
    if (!body)
        return (struct iovec){NULL, 0};
    return (struct iovec){body + in->body_size, in->packet.size - in->body_size};
}

bool pl_tcp_read(struct tcp_lane *lane)
{
    for (int i = 0; i < READS_PER_RUN; i++) {
        if (lane->failed)
            return i > 0;
        struct iovec pieces[] = {place_of_body(lane), {lane->tcp->buffer, READ_BUFFER_SIZE}};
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
        lane->lane.counters[LANE_RECEIVED_BYTES] += (uint64_t)got;
        size_t placed = pl_min((size_t)got, pieces[0].iov_len);
        if ((placed > 0 && !take_body(lane, pieces[0].iov_base, placed, true)) ||
            !take_bytes(lane, lane->tcp->buffer, (size_t)got - placed)) {
            lane->failed = true;
            return true;
        }
        if ((size_t)got < pieces[0].iov_len + pieces[1].iov_len)
            break;
    }
    return true;
}
