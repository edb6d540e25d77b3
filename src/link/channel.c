/* The channel of channel.h. Sequence numbers count bytes of frames, and
 *
 *     acknowledged <= written <= handed <= outlet.position <= limit
 *
 * where `handed` is what the lane has been given, and `written` what it has passed to the kernel.
 * A move to another lane sets both back to `acknowledged`. So the receiver never sees a gap, only
 * bytes that it has had, and drops those by comparing with the one number `received`.
 *
 * Acknowledgements return on the lanes that brought data. That way both ends have bytes in flight
 * on every lane in use, and their kernels find out if one has gone dark.
 *
 * A frame is written at once unless it follows another closely, with no progress between them.
 * That is a burst: its frames wait for the link's task, as pending sends, and share a system call.
 */
#include "link/channel.h"

#include "link/rails.h"

enum {
    BLOCK_BYTES = PACKET_FRAMES_MAX / 2,
    BLOCKS_KEPT = 128,
    BATCH_MAX = 64 * 1024 /* staged bytes that are worth a system call in any case */
};

#define BURST_GAP (20 * MICROSECOND)
/* How long an acknowledgement may wait for a packet to ride on. It frees the peer's blocks. */
#define ACK_DELAY (20 * MILLISECOND)

/* Holds whole frames. */
struct block {
    struct list node;
    uint64_t position; /* of its first byte */
    size_t size;
    uint8_t bytes[BLOCK_BYTES];
};

struct channel {
    struct outlet outlet;
    struct link *link;
    struct lane *lane; /* NULL while the link has none */
    size_t window;     /* the smaller of the two sides' */

    struct list blocks;
    struct block *unhanded; /* the first block with bytes past `handed`, or NULL */
    uint64_t acknowledged, handed;
    uint64_t furthest;  /* the highest that `handed` has been */
    uint64_t delivered; /* to the peer's kernel, by the lanes that it has left */
    uint64_t limit;     /* the peer's credit */
    uint64_t probe;     /* an acknowledgement of this much has been asked for, */
    bool probe_due;     /* or has yet to be */
    bool awaited;       /* the link waits for `acknowledged` or `limit` to move */

    bool frames_filled_lane;
    bool in_message;                /* the latest frame had FRAME_MORE */
    uint64_t write_run, write_time; /* when a frame was last written at once */

    uint64_t received;
    uint64_t reported; /* the latest `received` that the peer was told */
    bool ack_due;      /* the lanes that owe one are to send it now */
    struct timer ack_timer;
};

static struct channel *channel_of(struct outlet *outlet)
{
    return CONTAINER_OF(outlet, struct channel, outlet);
}

static struct block *block_at(struct list *node)
{
    return CONTAINER_OF(node, struct block, node);
}

static struct loop *loop_of(const struct channel *channel)
{
    return &channel->link->links->site.loop;
}

void pl_channel_written(struct channel *channel, const struct lane *lane)
{
    if (lane == channel->lane)
        channel->outlet.held = channel->outlet.position - channel->handed;
}

/* Every packet carries the acknowledgement and the credit. */
static void send_packet(struct channel *channel, struct lane *lane, struct packet *packet,
                        const struct iovec *pieces, size_t count)
{
    bool has_frames = packet->kind == PACKET_FRAMES && packet->size > 0;
    bool is_main = lane == channel->lane;
    packet->acknowledged = channel->reported = channel->received;
    packet->credit = channel->received + channel->window;
    if (is_main && channel->probe_due && channel->handed >= channel->probe) {
        packet->flags |= PACKET_WANTS_ACK;
        channel->probe_due = false;
    }
    lane->owes_ack = false;
    lane->chunk_fetch = packet->fetch;
    lane->ops->send(lane, packet, pieces, count);
    if (!is_main)
        return;
    channel->frames_filled_lane = has_frames && lane->busy;
    if (!lane->busy)
        pl_channel_written(channel, lane);
}

static void send_frames(struct channel *channel)
{
    struct iovec pieces[PACKET_PIECES_MAX];
    struct packet packet = {.kind = PACKET_FRAMES, .position = channel->handed};
    size_t count = 0;
    for (struct block *block = channel->unhanded; block && count < PACKET_PIECES_MAX;) {
        size_t offset = channel->handed - block->position;
        size_t size = block->size - offset;
        if (packet.size + size > PACKET_FRAMES_MAX)
            break;
        pieces[count++] = (struct iovec){block->bytes + offset, size};
        packet.size += size;
        channel->handed += size;
        block = channel->handed < channel->outlet.position ? block_at(block->node.next) : NULL;
        channel->unhanded = block;
    }
    channel->furthest = pl_max(channel->furthest, channel->handed);
    send_packet(channel, channel->lane, &packet, pieces, count);
}

static bool can_send(const struct channel *channel)
{
    return channel->lane && !channel->lane->busy;
}

static void send_acks(struct channel *channel)
{
    channel->ack_due = false;
    LIST_EACH (node, &channel->link->connection->started) {
        struct lane *lane = pl_lane_at(node);
        struct packet packet = {.kind = PACKET_FRAMES, .position = channel->handed};
        if (lane->owes_ack && !lane->busy)
            send_packet(channel, lane, &packet, NULL, 0);
        channel->ack_due |= lane->owes_ack;
    }
}

void pl_channel_transmit(struct channel *channel)
{
    while (can_send(channel) && (channel->unhanded || channel->probe_due))
        send_frames(channel);
    if (channel->ack_due)
        send_acks(channel);
}

uint64_t pl_channel_received(const struct channel *channel)
{
    return channel->received;
}

static bool should_batch(const struct channel *channel, bool batch_is_open)
{
    if (channel->outlet.held >= BATCH_MAX)
        return false;
    if (channel->in_message)
        return true;
    return channel->write_run == loop_of(channel)->runs &&
           (batch_is_open || pl_sys_now() - channel->write_time < BURST_GAP);
}

static void commit(struct outlet *outlet, uint32_t type, uint64_t word, size_t size)
{
    struct channel *channel = channel_of(outlet);
    struct block *block = block_at(channel->blocks.previous);
    bool batch_is_open = channel->unhanded && !channel->in_message;
    size_t span = FRAME_HEADER + size;
    uint8_t *at = pl_write(outlet->body - FRAME_HEADER, 4, size);
    pl_write(pl_write(at, 4, type & ~(uint32_t)FRAME_MORE), 8, word);
    block->size += span;
    outlet->body += span;
    outlet->room -= (ptrdiff_t)span;
    outlet->position += span;
    outlet->held += span;
    channel->in_message = type & FRAME_MORE;
    if (!channel->unhanded)
        channel->unhanded = block;
    if (can_send(channel) && !should_batch(channel, batch_is_open)) {
        pl_channel_transmit(channel);
        /* A message's own fragments do not make a burst. */
        if (!channel->in_message) {
            channel->write_run = loop_of(channel)->runs;
            channel->write_time = pl_sys_now();
        }
    }
    if (outlet->held > 0)
        pl_link_schedule(channel->link);
}

static bool reserve(struct outlet *outlet, size_t size)
{
    struct channel *channel = channel_of(outlet);
    size_t span = FRAME_HEADER + size;
    size_t credit = channel->limit - outlet->position;
    if (span > credit) {
        channel->awaited = true;
        return false;
    }
    struct block *block = block_at(channel->blocks.previous);
    if (pl_list_empty(&channel->blocks) || span > BLOCK_BYTES - block->size) {
        block = pl_pool_take(&channel->link->links->blocks);
        if (!block) {
            pl_link_fail(channel->link, PLAIT_ERR_NO_MEMORY,
                         "was given up: no memory is left for the replay buffer");
            return false;
        }
        block->position = outlet->position;
        block->size = 0;
        pl_list_append(&channel->blocks, &block->node);
    }
    outlet->body = block->bytes + block->size + FRAME_HEADER;
    outlet->room = (ptrdiff_t)pl_min(BLOCK_BYTES - block->size, credit) - FRAME_HEADER + 1;
    return true;
}

static uint64_t taken(struct outlet *outlet, uint64_t wanted)
{
    struct channel *channel = channel_of(outlet);
    channel->awaited |= wanted > channel->acknowledged;
    if (wanted > channel->acknowledged && wanted > channel->probe) {
        channel->probe = outlet->position;
        channel->probe_due = true;
        pl_link_schedule(channel->link);
    }
    return channel->acknowledged;
}

uint64_t pl_channel_delivered(const struct channel *channel)
{
    struct lane *lane = channel->lane;
    return pl_max(channel->acknowledged, lane ? lane->ops->delivered(lane) : 0);
}

uint64_t pl_channel_ever_delivered(const struct channel *channel)
{
    return pl_max(channel->delivered, pl_channel_delivered(channel));
}

/* Goes on from `position`, before which nothing has to be sent. */
static void seek(struct channel *channel, uint64_t position)
{
    channel->handed = position;
    channel->outlet.held = channel->outlet.position - position;
    channel->unhanded = NULL;
    LIST_EACH (node, &channel->blocks)
        if (block_at(node)->position + block_at(node)->size > position) {
            channel->unhanded = block_at(node);
            return;
        }
}

void pl_channel_move(struct channel *channel, struct lane *lane)
{
    pl_link_counters(channel->link)[LINKS_REPLAYED_BYTES] +=
        channel->handed - channel->acknowledged;
    channel->delivered = pl_channel_ever_delivered(channel);
    if (channel->lane && channel->lane->busy)
        channel->lane->ops->detach(channel->lane);
    channel->lane = lane;
    channel->frames_filled_lane = false;
    channel->probe_due = channel->probe > channel->acknowledged;
    seek(channel, channel->acknowledged);
    pl_link_schedule(channel->link);
}

struct lane *pl_channel_lane(const struct channel *channel)
{
    return channel->lane;
}

void pl_channel_send_chunk(struct lane *lane, struct packet packet, void *data)
{
    send_packet(lane->link->connection->channel, lane, &packet, &(struct iovec){data, packet.size},
                1);
}

bool pl_channel_chunk_is_due(const struct channel *channel)
{
    return channel->frames_filled_lane;
}

static void release_blocks(struct channel *channel, uint64_t position)
{
    while (!pl_list_empty(&channel->blocks)) {
        struct block *block = block_at(channel->blocks.next);
        if (block->position + block->size > position)
            return;
        pl_pool_give(&channel->link->links->blocks, block_at(pl_list_pop(&channel->blocks)));
    }
    channel->outlet.room = 0;
}

static void take_ack(struct channel *channel, uint64_t position)
{
    channel->acknowledged = position;
    /* A replay may turn out to be needless, even while the lane is writing it. */
    if (UNLIKELY(position > channel->outlet.position - channel->outlet.held)) {
        if (channel->lane && channel->lane->busy)
            channel->lane->ops->detach(channel->lane);
        if (position > channel->handed)
            seek(channel, position);
        channel->outlet.held = channel->outlet.position - position;
        channel->awaited = true;
    }
    release_blocks(channel, position);
}

static void owe_ack(struct channel *channel, struct lane *lane, bool at_once)
{
    lane->owes_ack = true;
    if (at_once) {
        channel->ack_due = true;
        pl_link_schedule(channel->link);
    } else if (!pl_timer_running(&channel->ack_timer)) {
        pl_timer_start(loop_of(channel), &channel->ack_timer, ACK_DELAY);
    }
}

/* Packets on different lanes pass each other, so an older acknowledgement is no fault. */
bool pl_channel_hear(struct lane *lane, const struct packet *packet)
{
    struct link *link = lane->link;
    struct channel *channel = link->connection->channel;
    if (link->state >= LINK_RETIRED)
        return false;
    if (packet->acknowledged > channel->furthest || packet->credit < packet->acknowledged) {
        pl_link_refuse(link, "an acknowledgement or a credit that is out of range");
        return false;
    }
    /* This side's own window caps the replay buffer, whatever the peer offers. */
    uint64_t limit = pl_min(packet->credit, packet->acknowledged + channel->window);
    bool moved = packet->acknowledged > channel->acknowledged || limit > channel->limit;
    channel->limit = pl_max(channel->limit, limit);
    if (packet->acknowledged > channel->acknowledged)
        take_ack(channel, packet->acknowledged);
    if (packet->size > 0 || packet->flags & PACKET_WANTS_ACK)
        owe_ack(channel, lane, packet->flags & PACKET_WANTS_ACK);
    if (moved && channel->awaited) {
        channel->awaited = false;
        pl_link_schedule(link);
    }
    return true;
}

static bool deliver_frames(struct link *link, struct reader frames)
{
    while (frames.left > 0) {
        struct frame frame;
        frame.size = pl_read(&frames, 4);
        frame.type = (uint32_t)pl_read(&frames, 4);
        frame.word = pl_read(&frames, 8);
        frame.body = pl_read_bytes(&frames, frame.size);
        if (frames.overrun)
            pl_link_refuse(link, "a frame that is longer than its packet");
        if (frames.overrun || pl_deliver_frame(&link->links->site, link, &frame) == READ_STOP ||
            pl_link_failed(link))
            return false;
    }
    return true;
}

/* Replies are cheapest on the lane that the message came on. Only the follower moves for that. */
static void follow(struct channel *channel, struct lane *lane)
{
    if (!pl_link_leads(channel->link) && channel->handed == channel->acknowledged &&
        channel->lane && pl_rails_is_as_good(lane, channel->lane))
        pl_channel_move(channel, lane);
}

bool pl_channel_frames(struct lane *lane, const struct packet *packet, const uint8_t *body)
{
    struct link *link = lane->link;
    struct channel *channel = link->connection->channel;
    if (!pl_channel_hear(lane, packet))
        return false;
    if (packet->size == 0)
        return true;
    if (packet->position > channel->received ||
        packet->position + packet->size > channel->reported + channel->window) {
        pl_link_refuse(link, "frames out of sequence or beyond their credit");
        return false;
    }
    size_t repeated = pl_min(channel->received - packet->position, packet->size);
    if (UNLIKELY(lane != channel->lane) && repeated < packet->size)
        follow(channel, lane);
    /* Counted first, so that a reply from a handler acknowledges the packet that caused it. */
    channel->received += packet->size - repeated;
    if (repeated > 0 || channel->received - channel->reported >= channel->window / 4)
        owe_ack(channel, lane, true);
    return deliver_frames(link, pl_reader(body + repeated, packet->size - repeated));
}

static void ack_timer_expired(struct timer *timer)
{
    struct channel *channel = CONTAINER_OF(timer, struct channel, ack_timer);
    channel->ack_due = true;
    pl_link_schedule(channel->link);
}

struct pool pl_channel_pool(void)
{
    return pl_pool(sizeof(struct block), BLOCKS_KEPT);
}

struct channel *pl_channel_open(struct link *link, size_t peer_window)
{
    struct channel *channel = malloc(sizeof *channel);
    if (!channel)
        return NULL;
    size_t window = pl_min(pl_setting(&link->links->site, SETTING_WINDOW), peer_window);
    *channel = (struct channel){.outlet = {.commit = commit, .reserve = reserve, .taken = taken},
                                .link = link,
                                .window = window,
                                .limit = window};
    pl_list_init(&channel->blocks);
    pl_timer_init(&channel->ack_timer, ack_timer_expired);
    return channel;
}

void pl_channel_close(struct channel *channel)
{
    if (!channel)
        return;
    release_blocks(channel, UINT64_MAX);
    pl_timer_stop(&channel->ack_timer);
    free(channel);
}

struct outlet *pl_channel_outlet(struct channel *channel)
{
    return &channel->outlet;
}
