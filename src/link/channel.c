/* The channel of channel.h. Sequence numbers count bytes of frames, and
 *
 *     acknowledged <= written <= handed <= outlet.position <= limit
 *
 * where `handed` is what the lane has been given, and `written` what it has passed to the kernel.
 *
 * A frame is written at once unless it follows another closely, with no progress between them.
 * That is a burst: its frames wait for the link's task, as pending sends, and share a system call.
 */
#include "link/channel.h"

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
    struct lane *lane;
    size_t window; /* the smaller of the two sides' */

    struct list blocks;
    struct block *unhanded; /* the first block with bytes past `handed`, or NULL */
    uint64_t acknowledged, handed;
    uint64_t limit;       /* the peer's credit */
    uint64_t probe;       /* an acknowledgement of this much has been asked for, */
    bool probe_due;       /* or has yet to be */
    bool awaited;         /* the link waits for `acknowledged` or `limit` to move */
    size_t trailing;      /* bytes of packets handed since the last with frames */
    uint64_t chunk_fetch; /* whose chunk the latest packet was, or 0 */
    bool frames_filled_lane;
    bool in_message;                /* the latest frame had FRAME_MORE */
    uint64_t write_run, write_time; /* when a frame was last written at once */

    uint64_t received;
    uint64_t reported; /* the latest `received` that the peer was told */
    bool ack_due;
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
    return &channel->lane->site->loop;
}

void pl_channel_written(struct channel *channel)
{
    channel->outlet.held = channel->outlet.position - channel->handed;
}

/* Every packet carries the acknowledgement and the credit. */
static void send_packet(struct channel *channel, struct packet *packet, const struct iovec *pieces,
                        size_t count)
{
    packet->acknowledged = channel->reported = channel->received;
    packet->credit = channel->received + channel->window;
    channel->ack_due = false;
    if (channel->probe_due && channel->handed >= channel->probe) {
        packet->flags |= PACKET_WANTS_ACK;
        channel->probe_due = false;
    }
    bool has_frames = packet->kind == PACKET_FRAMES && packet->size > 0;
    channel->trailing = has_frames ? 0 : channel->trailing + PACKET_HEADER + packet->size;
    channel->chunk_fetch = packet->fetch;
    channel->lane->ops->send(channel->lane, packet, pieces, count);
    channel->frames_filled_lane = has_frames && channel->lane->busy;
    if (!channel->lane->busy)
        pl_channel_written(channel);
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
    send_packet(channel, &packet, pieces, count);
}

void pl_channel_transmit(struct channel *channel)
{
    while (!channel->lane->busy && (channel->unhanded || channel->ack_due || channel->probe_due))
        send_frames(channel);
}

void pl_channel_acknowledge(struct channel *channel)
{
    channel->ack_due |= channel->reported != channel->received;
    pl_channel_transmit(channel);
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
    if (!channel->lane->busy && !should_batch(channel, batch_is_open)) {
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

/* The bytes that the kernel lacks are taken to be frames, unless they are known not to be. */
uint64_t pl_channel_delivered(const struct channel *channel)
{
    size_t undelivered = channel->lane->ops->undelivered(channel->lane);
    size_t frames = undelivered - pl_min(undelivered, channel->trailing);
    return channel->handed - pl_min(frames, channel->handed - channel->acknowledged);
}

void pl_channel_send_chunk(struct channel *channel, uint64_t fetch, size_t offset, void *data,
                           size_t size, bool lent)
{
    struct packet packet = {.size = size,
                            .kind = PACKET_CHUNK,
                            .flags = lent ? PACKET_LENT : 0,
                            .position = offset,
                            .fetch = fetch};
    send_packet(channel, &packet, &(struct iovec){data, size}, 1);
}

void pl_channel_detach_chunk(struct channel *channel, uint64_t fetch)
{
    if (channel->lane->busy && channel->chunk_fetch == fetch)
        channel->lane->ops->detach(channel->lane);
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

bool pl_channel_hear(struct channel *channel, const struct packet *packet)
{
    struct link *link = channel->link;
    if (link->state >= LINK_RETIRED)
        return false;
    /* This side's own window caps the replay buffer, whatever the peer offers. */
    uint64_t limit = pl_min(packet->credit, packet->acknowledged + channel->window);
    if (packet->acknowledged < channel->acknowledged || limit < channel->limit ||
        packet->acknowledged > channel->outlet.position - channel->outlet.held) {
        pl_link_refuse(link, "an acknowledgement or a credit that is out of range");
        return false;
    }
    bool moved = packet->acknowledged != channel->acknowledged || limit != channel->limit;
    channel->acknowledged = packet->acknowledged;
    channel->limit = limit;
    channel->ack_due |= packet->flags & PACKET_WANTS_ACK;
    if (moved)
        release_blocks(channel, packet->acknowledged);
    if (channel->ack_due || (moved && channel->awaited)) {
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
        if (frames.overrun || pl_deliver_frame(&link->links->site, link, &frame) == READ_STOP)
            return false;
    }
    return true;
}

bool pl_channel_frames(struct lane *lane, const struct packet *packet, const uint8_t *body)
{
    struct link *link = lane->link;
    struct channel *channel = link->connection->channel;
    if (!pl_channel_hear(channel, packet))
        return false;
    if (packet->position != channel->received ||
        packet->position + packet->size > channel->reported + channel->window) {
        pl_link_refuse(link, "frames out of sequence or beyond their credit");
        return false;
    }
    if (packet->size == 0)
        return true;
    /* Counted first, so that a reply from a handler acknowledges the packet that caused it. */
    channel->received += packet->size;
    if (channel->received - channel->reported >= channel->window / 4) {
        channel->ack_due = true;
        pl_link_schedule(link);
    } else if (!pl_timer_running(&channel->ack_timer)) {
        pl_timer_start(loop_of(channel), &channel->ack_timer, ACK_DELAY);
    }
    return deliver_frames(link, pl_reader(body, packet->size));
}

static void ack_timer_expired(struct timer *timer)
{
    struct channel *channel = CONTAINER_OF(timer, struct channel, ack_timer);
    channel->ack_due |= channel->reported != channel->received;
    pl_link_schedule(channel->link);
}

struct pool pl_channel_pool(void)
{
    return pl_pool(sizeof(struct block), BLOCKS_KEPT);
}

struct channel *pl_channel_open(struct link *link, struct lane *lane)
{
    struct channel *channel = malloc(sizeof *channel);
    if (!channel)
        return NULL;
    size_t window = pl_min(pl_setting(lane->site, SETTING_WINDOW), lane->peer_window);
    *channel = (struct channel){.outlet = {.commit = commit, .reserve = reserve, .taken = taken},
                                .link = link,
                                .lane = lane,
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
