/* TCP as a program sees Linux's: the handshake, windows, acknowledgements, retransmission with
 * back-off, window probes, keepalive, FIN and reset. A loss is mended only by the timer, which
 * sends everything again from the last acknowledgement. */
#include "sim/tcp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { DIAL_RETRIES = 6, DATA_RETRIES = 15, ORPHAN_RETRIES = 8 };
#define RETRY_MIN (200 * MILLISECOND)
#define ORPHAN_TIME (60 * SECOND)

static void stir(const struct socket *socket)
{
    if (socket->owner)
        socket->owner->stirred = true;
}

static void emit(struct socket *socket, enum segment_kind kind, uint64_t first, uint64_t end)
{
    socket->advertised = socket->read + network.receive_buffer;
    network_send(&(struct segment){kind, socket, socket->peer, first, end,
                                   socket->received + socket->peer_finished, socket->advertised});
}

static void tell(struct socket *socket, enum segment_kind kind)
{
    emit(socket, kind, 0, 0);
}

void tcp_abort(struct socket *socket, int error, bool tells)
{
    if (socket->state == CLOSED)
        return;
    TRACE("  socket %u ends: %s", socket->number, error ? strerror(error) : "closed");
    if (tells && socket->state >= ANSWERING)
        tell(socket, RESET);
    socket->state = CLOSED;
    socket->error = error;
    stir(socket);
}

/* Timers. */

static bool is_waiting(const struct socket *socket)
{
    return socket->state != ESTABLISHED ||
           socket->acknowledged < socket->written + socket->finished;
}

static uint64_t next_try(const struct socket *socket)
{
    if (is_waiting(socket))
        return socket->due;
    if (socket->orphan)
        return socket->heard + ORPHAN_TIME;
    if (!socket->options.keepalive)
        return NEVER;
    return socket->probes ? socket->due : socket->heard + socket->options.idle;
}

static void back_off(struct socket *socket)
{
    uint64_t base = socket->state == ESTABLISHED ? RETRY_MIN : SECOND;
    socket->due =
        kernel.now + pl_min(base << pl_min(socket->backoff, 10), socket->options.retry_max);
}

static void restart_tries(struct socket *socket)
{
    socket->backoff = socket->retransmissions = 0;
    back_off(socket);
}

static void transmit(struct socket *socket)
{
    uint64_t last = pl_min(socket->written, socket->limit);
    last += socket->finished && last == socket->written;
    while (socket->sent < last) {
        if (socket->sent == socket->acknowledged && socket->retransmissions == 0)
            restart_tries(socket);
        uint64_t first = socket->sent;
        socket->sent = pl_min(last, first + network.segment_max);
        emit(socket, DATA, first, socket->sent);
    }
    tcp_schedule(socket);
}

static bool has_tried_enough(const struct socket *socket)
{
    size_t tries = pl_max(socket->retransmissions, socket->probes);
    if (socket->state != ESTABLISHED)
        return tries >= DIAL_RETRIES;
    return tries >= (socket->orphan ? ORPHAN_RETRIES : DATA_RETRIES);
}

static void try_again(struct socket *socket)
{
    if (has_tried_enough(socket)) {
        tcp_abort(socket, ETIMEDOUT, false);
        return;
    }
    socket->backoff++;
    back_off(socket);
    if (socket->state != ESTABLISHED) {
        socket->retransmissions++;
        tell(socket, socket->state == DIALING ? SYN : SYN_ACK);
    } else if (socket->sent > socket->acknowledged) {
        socket->retransmissions++;
        socket->sent = socket->acknowledged;
        transmit(socket);
    } else {
        socket->probes++;
        tell(socket, PROBE);
    }
}

static void keep_alive(struct socket *socket)
{
    if (socket->orphan || socket->probes >= socket->options.probes) {
        tcp_abort(socket, ETIMEDOUT, !socket->orphan);
        return;
    }
    socket->probes++;
    socket->due = kernel.now + socket->options.interval;
    tell(socket, PROBE);
}

static void ring(void *subject)
{
    struct socket *socket = subject;
    if (socket->alarm > kernel.now || socket->state == CLOSED)
        return;
    socket->alarm = NEVER;
    if (next_try(socket) <= kernel.now)
        (is_waiting(socket) ? try_again : keep_alive)(socket);
    tcp_schedule(socket);
}

void tcp_schedule(struct socket *socket)
{
    if (socket->state < DIALING || socket->state == CLOSED || next_try(socket) >= socket->alarm)
        return;
    socket->alarm = next_try(socket);
    kernel_alarm(socket->alarm, ring, socket);
}

/* The handshake. */

static void begin(struct socket *socket, enum socket_state state)
{
    socket->state = state;
    socket->heard = kernel.now;
    socket->limit = network.receive_buffer;
    restart_tries(socket);
    tcp_schedule(socket);
}

void tcp_dial(struct socket *socket)
{
    begin(socket, DIALING);
    tell(socket, SYN);
}

static void take_dial(struct socket *dialer)
{
    const struct socket *listener = socket_listening_at(dialer->remote_host, &dialer->remote);
    if ((dialer->peer && dialer->peer->state != CLOSED) ||
        (listener && listener->backlog_size >= network.backlog))
        return;
    /* A late copy of the SYN must not take the place of the connection that it has made. */
    if (dialer->peer && dialer->state != DIALING)
        return;
    struct socket *socket = socket_create(dialer->remote_host);
    socket->remote_host = dialer->host;
    socket->local = dialer->remote;
    socket->remote = dialer->local;
    socket->rail = dialer->rail;
    socket->peer = dialer;
    dialer->peer = socket;
    if (!listener) {
        socket->state = CLOSED;
        tell(socket, RESET);
        return;
    }
    socket->family = listener->family;
    socket->options = listener->options;
    begin(socket, ANSWERING);
    tell(socket, SYN_ACK);
}

/* Returns whether the connection is made. */
static bool join_backlog(struct socket *socket)
{
    struct socket *listener = socket_listening_at(socket->host, &socket->local);
    if (!listener)
        tcp_abort(socket, 0, true);
    if (!listener || listener->backlog_size >= network.backlog)
        return false;
    TRACE("  socket %u is connected to %u", socket->number, socket->peer->number);
    begin(socket, ESTABLISHED);
    pl_list_append(&listener->backlog, &socket->backlog);
    listener->backlog_size++;
    stir(listener);
    return true;
}

/* Data. */

static void take_acknowledgement(struct socket *socket, const struct segment *segment)
{
    socket->heard = kernel.now;
    socket->probes = 0;
    socket->limit = pl_max(socket->limit, segment->limit);
    if (segment->acknowledged > socket->acknowledged) {
        socket->acknowledged = segment->acknowledged;
        socket->sent = pl_max(socket->sent, socket->acknowledged);
        restart_tries(socket);
    }
    transmit(socket);
}

static void take_data(struct socket *socket, const struct segment *segment)
{
    if (segment->first <= socket->received && segment->end > socket->received) {
        uint64_t end = pl_min(segment->end, socket->peer->written);
        if (socket->orphan && end > socket->received) {
            tcp_abort(socket, 0, true);
            return;
        }
        socket->received = end;
        socket->peer_finished = segment->end > end;
    }
    tell(socket, ACK);
}

static void take_reset(struct socket *socket)
{
    int error = socket->peer_finished ? EPIPE : ECONNRESET;
    tcp_abort(socket, socket->state == DIALING ? ECONNREFUSED : error, false);
}

void tcp_arrive(const struct segment *segment)
{
    struct socket *socket = segment->to;
    if (segment->kind == SYN) {
        take_dial(segment->from);
        return;
    }
    if (socket->peer != segment->from)
        return;
    if (segment->kind == RESET) {
        take_reset(socket);
        return;
    }
    if (socket->state == CLOSED) {
        tell(socket, RESET);
        return;
    }
    if (socket->state == DIALING)
        begin(socket, ESTABLISHED);
    if (socket->state == ANSWERING && !join_backlog(socket))
        return;
    take_acknowledgement(socket, segment);
    if (segment->kind == DATA)
        take_data(socket, segment);
    else if (segment->kind != ACK)
        tell(socket, ACK);
    stir(socket);
}

size_t tcp_room(const struct socket *socket)
{
    if (socket->written - socket->sent >= socket->options.unsent_max)
        return 0;
    return pl_min(network.send_buffer - (socket->written - socket->acknowledged),
                  socket->options.unsent_max + socket->limit - socket->written);
}

static ssize_t take_error(struct socket *socket, int otherwise)
{
    int error = socket->error ? socket->error : otherwise;
    socket->error = 0;
    return -error;
}

/* How much of `most` a call moves. */
static size_t share(const struct iovec *pieces, size_t count, size_t most)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].iov_len;
    size = pl_min(size, most);
    return size > 0 && network.stingy && one_in(3) ? spread(1, size) : size;
}

ssize_t tcp_write(struct socket *socket, const struct iovec *pieces, size_t count, bool lent)
{
    if (socket->state != ESTABLISHED)
        return take_error(socket, socket->state == DIALING ? EAGAIN : EPIPE);
    size_t size = share(pieces, count, tcp_room(socket));
    if (size == 0)
        return -EAGAIN;
    struct piece *piece = uncleared(sizeof *piece + (lent ? 0 : size));
    *piece = (struct piece){.data = lent ? pieces->iov_base : piece->bytes, size, lent};
    for (size_t done = 0; done < size && !lent; pieces++) {
        size_t part = pl_min(pieces->iov_len, size - done);
        if (part > 0)
            memcpy(piece->bytes + done, pieces->iov_base, part);
        done += part;
    }
    pl_list_append(&socket->pieces, &piece->node);
    if (!is_waiting(socket))
        restart_tries(socket);
    socket->written += size;
    transmit(socket);
    return (ssize_t)size;
}

static void copy_out(struct socket *writer, uint8_t *to, size_t size)
{
    while (size > 0) {
        struct piece *piece = CONTAINER_OF(writer->pieces.next, struct piece, node);
        size_t part = pl_min(size, piece->size);
        memcpy(to, piece->data, part);
        piece->data += part;
        piece->size -= part;
        to += part;
        size -= part;
        if (piece->size == 0)
            free(CONTAINER_OF(pl_list_pop(&writer->pieces), struct piece, node));
    }
}

ssize_t tcp_read(struct socket *socket, const struct iovec *pieces, size_t count)
{
    size_t size = share(pieces, count, socket->received - socket->read);
    if (size == 0 && socket->peer_finished)
        return 0;
    if (size == 0)
        return take_error(socket, socket->state == CLOSED ? 0 : EAGAIN);
    for (size_t done = 0; done < size; pieces++) {
        size_t part = pl_min(pieces->iov_len, size - done);
        copy_out(socket->peer, pieces->iov_base, part);
        done += part;
    }
    socket->read += size;
    uint64_t gain = socket->read + network.receive_buffer - socket->advertised;
    if (socket->state == ESTABLISHED && gain >= network.receive_buffer / 2)
        tell(socket, ACK);
    return (ssize_t)size;
}

void tcp_finish(struct socket *socket)
{
    if (!is_waiting(socket))
        restart_tries(socket);
    socket->finished = true;
    transmit(socket);
}
