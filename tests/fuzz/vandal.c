/* The damage of vandal.h. It reaches a link only through its structs, so the shared library will
 * do. */
#include "fuzz/vandal.h"

#include "api/handles.h"
#include "transport/ring.h"

/* Returns the frame's start. */
static uint8_t *write_frame(plait_endpoint *endpoint, uint32_t type)
{
    struct outlet *outlet = endpoint->flow.link->outlet;
    if (!pl_outlet_reserve(outlet, 0))
        abort();
    uint8_t *frame = outlet->body - FRAME_HEADER;
    outlet->commit(outlet, type, 0, 0);
    return frame;
}

/* The body is a frame's header, for a frame of 1 byte. */
static void write_packet(plait_endpoint *endpoint, unsigned kind)
{
    static uint8_t body[FRAME_HEADER] = {1, [4] = FRAME_MESSAGE};
    const struct link *link = endpoint->flow.link;
    struct lane *lane = pl_lane_at(link->connection->started.next);
    struct packet packet = {
        .size = sizeof body, .kind = (enum packet_kind)kind, .position = link->outlet->position};
    lane->ops->send(lane, &packet, &(struct iovec){body, sizeof body}, 1);
}

void write_overlong_record(plait_endpoint *endpoint)
{
    atomic_fetch_or(pl_ring_label(write_frame(endpoint, FRAME_MESSAGE)), 0xffffff);
}

void write_unknown_frame(plait_endpoint *endpoint)
{
    write_frame(endpoint, FRAME_TYPE_COUNT);
}

void write_stray_fragment(plait_endpoint *endpoint)
{
    write_frame(endpoint, FRAME_FRAGMENT);
}

void write_overlong_frame(plait_endpoint *endpoint)
{
    write_packet(endpoint, PACKET_FRAMES);
}

void write_unknown_packet(plait_endpoint *endpoint)
{
    write_packet(endpoint, 99);
}
