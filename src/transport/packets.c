/* The packets of packets.h. */
#include "transport/packets.h"

#include "base/bytes.h"

#include <stdlib.h>

void pl_packet_encode(const struct packet *packet, uint8_t *at)
{
    at = pl_write(at, 4, packet->size);
    at = pl_write(at, 2, packet->kind);
    at = pl_write(at, 2, packet->flags);
    at = pl_write(at, 8, packet->acknowledged);
    at = pl_write(at, 8, packet->credit);
    at = pl_write(at, 8, packet->position);
    pl_write(at, 8, packet->fetch);
}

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

void pl_outgoing_start(struct outgoing *out, const struct packet *packet,
                       const struct iovec *pieces, size_t count)
{
    pl_packet_encode(packet, out->header);
    out->pieces[0] = (struct iovec){out->header, PACKET_HEADER};
    for (size_t i = 0; i < count; i++)
        out->pieces[1 + i] = pieces[i];
    out->first = 0;
    out->count = 1 + count;
    out->lent = packet->flags & PACKET_LENT;
    if (packet->kind == PACKET_FRAMES && packet->size > 0) {
        out->position = packet->position + packet->size;
        out->trailing = 0;
    } else {
        out->trailing += PACKET_HEADER + packet->size;
    }
}

size_t pl_outgoing_size(const struct outgoing *out)
{
    size_t size = 0;
    for (size_t i = out->first; i < out->first + out->count; i++)
        size += out->pieces[i].iov_len;
    return size;
}

void pl_outgoing_peek(const struct outgoing *out, uint8_t *to, size_t size)
{
    for (const struct iovec *piece = &out->pieces[out->first]; size > 0; piece++) {
        size_t part = pl_min(size, piece->iov_len);
        to = pl_write_bytes(to, piece->iov_base, part);
        size -= part;
    }
}

void pl_outgoing_advance(struct outgoing *out, size_t written)
{
    while (out->count > 0 && written >= out->pieces[out->first].iov_len) {
        written -= out->pieces[out->first++].iov_len;
        out->count--;
    }
    if (out->count > 0) {
        struct iovec *piece = &out->pieces[out->first];
        piece->iov_base = (uint8_t *)piece->iov_base + written;
        piece->iov_len -= written;
    } else if (out->detached) {
        free(out->detached);
        out->detached = NULL;
    }
}

bool pl_outgoing_detach(struct outgoing *out)
{
    size_t size = pl_outgoing_size(out);
    if (size == 0 || out->detached)
        return true;
    out->lent = false;
    out->detached = malloc(size);
    if (!out->detached)
        return false;
    pl_outgoing_peek(out, out->detached, size);
    out->pieces[out->first] = (struct iovec){out->detached, size};
    out->count = 1;
    return true;
}

void pl_packets_greet(struct lane *lane, const void *greeting, size_t size)
{
    if (lane->busy)
        return;
    lane->ops->send(lane, &(struct packet){.size = size, .kind = PACKET_GREETING},
                    &(struct iovec){pl_unconst(greeting), size}, 1);
    lane->ops->detach(lane);
}

void pl_incoming_fail(struct lane *lane, struct incoming *in, plait_status status,
                      const char *cause)
{
    if (in->stopped)
        return;
    in->stopped = true;
    lane->site->handlers->failed(lane, status, cause);
}

/* Takes `size` more bytes of the body. `data` is NULL if they were `placed`. */
static bool take_body(struct lane *lane, struct incoming *in, const uint8_t *data, size_t size,
                      bool placed)
{
    const struct lane_handlers *handlers = lane->site->handlers;
    size_t offset = in->body_size;
    in->body_size += size;
    bool complete = in->body_size == in->packet.size;
    if (complete)
        in->header_size = in->body_size = 0;
    if (in->packet.kind == PACKET_CHUNK)
        return size == 0 || handlers->chunk(lane, &in->packet, offset, data, size);

    if (!complete && !in->body)
        in->body = malloc(in->packet.size);
    if (!complete && !in->body) {
        pl_incoming_fail(lane, in, PLAIT_ERR_NO_MEMORY, "no memory is left for a packet");
        return false;
    }
    if (in->body && !placed)
        memcpy(in->body + offset, data, size);
    if (!complete)
        return true;
    bool go_on = true;
    const uint8_t *body = in->body ? in->body : data;
    if (in->packet.kind == PACKET_FRAMES)
        go_on = handlers->frames(lane, &in->packet, body);
    else
        handlers->greeting(lane, body, in->packet.size);
    free(in->body);
    in->body = NULL;
    return go_on;
}

bool pl_incoming_take_placed(struct lane *lane, struct incoming *in, size_t size)
{
    if (!take_body(lane, in, NULL, size, true))
        in->stopped = true;
    return !in->stopped;
}

bool pl_incoming_take(struct lane *lane, struct incoming *in, const uint8_t *data, size_t size)
{
    while (size > 0 && !in->stopped) {
        if (in->header_size < PACKET_HEADER) {
            size_t part = pl_min(size, PACKET_HEADER - in->header_size);
            pl_copy_small(in->header + in->header_size, data, part);
            in->header_size += part;
            data += part;
            size -= part;
            if (in->header_size < PACKET_HEADER)
                break;
            if (!decode(in->header, in->started, &in->packet)) {
                pl_incoming_fail(lane, in, PLAIT_ERR_PROTOCOL, "what came is not a Plait packet");
                break;
            }
        }
        size_t part = pl_min(size, in->packet.size - in->body_size);
        if (!take_body(lane, in, data, part, false))
            in->stopped = true;
        data += part;
        size -= part;
    }
    return !in->stopped;
}

struct iovec pl_incoming_place(struct lane *lane, const struct incoming *in)
{
    uint8_t *body = in->body;
    if (in->header_size == PACKET_HEADER && in->packet.kind == PACKET_CHUNK)
        body = lane->site->handlers->place(lane, &in->packet);
    if (!body)
        return (struct iovec){NULL, 0};
    return (struct iovec){body + in->body_size, in->packet.size - in->body_size};
}
