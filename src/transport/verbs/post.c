/* Work requests and their completions.
 *
 * A packet is cut into sends, or writes to a landing block, which are posted as one chain. Short
 * ones go inline, and the others are copied to a parcel. Few are signaled: a completion frees the
 * slots of all before it, and the work request's id says how far that is. No request is posted
 * without a free slot, so no send queue overruns. */
#include "base/bytes.h"
#include "transport/verbs/verbs.h"

#include <errno.h>

enum {
    SIGNAL_EVERY = 16,
    CHAIN_MAX = 16,
    /* A work request's id is  lane's serial:47  is bulk:1  posted:16. */
    BULK_BIT = 1 << 16,
    SERIAL_SHIFT = 17
};

_Static_assert(2 * MOVES_MAX + 1 <= QUEUE_DEPTH, "every move has its slots, and a probe too");
_Static_assert((int)MOVE_COPIED_MAX <= PARCEL_BYTES, "a copied move fits in a parcel");

static struct slot *slot_at(struct queue *queue, uint16_t index)
{
    return &queue->slots[index % QUEUE_DEPTH];
}

/* Gives a work request its slot. */
static void enter(struct verbs_lane *lane, struct queue *queue, struct ibv_send_wr *request,
                  struct slot slot)
{
    request->wr_id =
        lane->serial.key << SERIAL_SHIFT | (queue == &lane->bulk ? BULK_BIT : 0) | queue->posted;
    *slot_at(queue, queue->posted++) = slot;
    if (slot.signaled) {
        request->send_flags |= IBV_SEND_SIGNALED;
        queue->signaled = queue->posted;
    }
}

static void post(struct verbs_lane *lane, struct queue *queue, struct ibv_send_wr *chain,
                 size_t count)
{
    struct ibv_send_wr *refused;
    for (size_t i = 0; i < count; i++)
        chain[i].next = i + 1 < count ? &chain[i + 1] : NULL;
    lane->lane.counters[LANE_WORK_REQUESTS] += count;
    lane->lane.counters[LANE_DOORBELLS]++;
    if (UNLIKELY(ibv_post_send(queue->pair, chain, &refused) != 0))
        pl_verbs_settle(lane, "the card refused a work request");
    if (UNLIKELY(!pl_list_linked(&lane->lane.observed)))
        pl_verbs_observe(lane);
}

/* The last slot is kept for a nudge. */
static bool has_room(const struct queue *queue)
{
    return pl_queue_used(queue) < QUEUE_DEPTH - 1;
}

static bool signal_is_due(const struct verbs_lane *lane)
{
    return lane->state == VERBS_PROVING ||
           (uint16_t)(lane->messages.posted - lane->messages.signaled) >= SIGNAL_EVERY - 1;
}

/* Posts one chain. Returns how many requests it had. */
static size_t post_sends(struct verbs_lane *lane)
{
    struct queue *queue = &lane->messages;
    struct ibv_send_wr chain[CHAIN_MAX];
    struct ibv_sge pieces[CHAIN_MAX];
    uint8_t short_ones[LANDING_CHAIN_MAX][INLINE_WANTED]; /* of sends, only the last is short */
    size_t left = pl_outgoing_size(&lane->outgoing);
    bool lands = pl_verbs_landing_fits(&lane->landing, left);
    size_t count = 0;
    for (; left > 0 && count < CHAIN_MAX && has_room(queue); count++) {
        size_t size = pl_min(left, lands ? (size_t)LANDING_SLOT_BYTES : PARCEL_BYTES);
        struct parcel *parcel = NULL;
        if (size > queue->inline_max && !(parcel = pl_station_parcel(lane->station)))
            break;
        uint8_t *bytes = parcel ? parcel->bytes : short_ones[lands ? count : 0];
        pl_outgoing_peek(&lane->outgoing, bytes, size);
        pl_outgoing_advance(&lane->outgoing, size);
        pieces[count] =
            (struct ibv_sge){(uintptr_t)bytes, (uint32_t)size, parcel ? parcel->key : 0};
        chain[count] = (struct ibv_send_wr){
            .sg_list = &pieces[count], .num_sge = 1, .send_flags = parcel ? 0 : IBV_SEND_INLINE};
        pl_verbs_landing_aim(&lane->landing, &chain[count], lands);
        bool signaled = signal_is_due(lane);
        enter(lane, queue, &chain[count],
              (struct slot){parcel, signaled, false, size == left ? lane->outgoing.position : 0});
        lane->lane.counters[LANE_SENT_BYTES] += size;
        lane->lane.counters[LANE_LANDING_WRITES] += lands;
        left -= size;
    }
    if (count > 0)
        post(lane, queue, chain, count);
    return count;
}

void pl_verbs_return_slots(struct verbs_lane *lane)
{
    struct ibv_send_wr request = {0};
    if (pl_verbs_is_broken(lane) || !has_room(&lane->messages))
        return;
    pl_verbs_landing_aim(&lane->landing, &request, false);
    enter(lane, &lane->messages, &request, (struct slot){.signaled = signal_is_due(lane)});
    post(lane, &lane->messages, &request, 1);
}

void pl_verbs_nudge(struct verbs_lane *lane)
{
    struct queue *queue = &lane->messages;
    if (pl_verbs_is_broken(lane) || queue->signaled == queue->posted)
        return;
    /* A write of no bytes needs neither a key nor a receive. */
    struct ibv_send_wr request = {.opcode = IBV_WR_RDMA_WRITE};
    enter(lane, queue, &request, (struct slot){.signaled = true});
    post(lane, queue, &request, 1);
}

/* A lane that stays busy goes on at its next completion, or if other lanes hold every parcel, at
 * its next check. */
static void write_on(struct verbs_lane *lane)
{
    while (!pl_verbs_is_broken(lane) && lane->outgoing.count > 0 && post_sends(lane) > 0)
        continue;
    lane->lane.busy = pl_verbs_is_broken(lane) || lane->outgoing.count > 0;
    if (!lane->lane.busy)
        return;
    if (pl_queue_used(&lane->messages) == 0)
        pl_verbs_observe(lane);
    else if (pl_queue_used(&lane->messages) < SIGNAL_EVERY)
        pl_verbs_nudge(lane);
}

void pl_verbs_resume(struct verbs_lane *lane)
{
    write_on(lane);
    if (!lane->lane.busy && lane->incoming.started && !lane->incoming.stopped)
        lane->lane.site->handlers->ready(&lane->lane);
}

void pl_verbs_send(struct lane *base, const struct packet *packet, const struct iovec *pieces,
                   size_t count)
{
    pl_outgoing_start(&pl_verbs_lane(base)->outgoing, packet, pieces, count);
    write_on(pl_verbs_lane(base));
}

void pl_verbs_detach(struct lane *base)
{
    struct verbs_lane *lane = pl_verbs_lane(base);
    if (!pl_verbs_is_broken(lane) && !pl_outgoing_detach(&lane->outgoing))
        pl_verbs_break(base, "no memory is left");
}

uint64_t pl_verbs_delivered(struct lane *base)
{
    struct verbs_lane *lane = pl_verbs_lane(base);
    pl_verbs_nudge(lane);
    return lane->delivered;
}

/* Prepares a read of the peer's beacon. */
static void read_beacon(struct verbs_lane *lane, struct ibv_send_wr *request, struct ibv_sge *place,
                        bool ends_move)
{
    const struct station *station = lane->station;
    *place = (struct ibv_sge){(uintptr_t)&station->beacon[1], 1, station->beacon_region->lkey};
    *request = (struct ibv_send_wr){.sg_list = place,
                                    .num_sge = 1,
                                    .opcode = IBV_WR_RDMA_READ,
                                    .wr.rdma = {lane->beacon, lane->beacon_key}};
    enter(lane, &lane->bulk, request, (struct slot){.signaled = true, .ends_move = ends_move});
}

void pl_verbs_probe(struct verbs_lane *lane)
{
    struct ibv_send_wr request;
    struct ibv_sge place;
    read_beacon(lane, &request, &place, false);
    post(lane, &lane->bulk, &request, 1);
}

/* Takes the data of a write, or remembers where a result goes. */
static struct ibv_sge stage(struct parcel *parcel, const struct move *move)
{
    size_t size = 0;
    for (size_t i = 0; i < move->count; i++) {
        if (move->kind == MOVE_WRITE)
            pl_copy(parcel->bytes + size, move->segments[i].data, move->segments[i].size);
        parcel->places[i] = move->segments[i];
        size += move->segments[i].size;
    }
    parcel->count = move->kind == MOVE_WRITE ? 0 : move->count;
    return (struct ibv_sge){(uintptr_t)parcel->bytes, (uint32_t)size, parcel->key};
}

static void aim(struct ibv_send_wr *request, const struct move *move)
{
    bool adds = move->kind == MOVE_FETCH_ADD;
    if (move->kind == MOVE_READ || move->kind == MOVE_WRITE) {
        request->opcode = move->kind == MOVE_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
        request->wr.rdma.remote_addr = move->address;
        request->wr.rdma.rkey = move->key;
        return;
    }
    request->opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
    request->wr.atomic.remote_addr = move->address;
    request->wr.atomic.rkey = move->key;
    request->wr.atomic.compare_add = adds ? move->operand : move->expected;
    request->wr.atomic.swap = move->operand;
}

/* A card acknowledges a write before the data is in memory. A read behind it is answered only after
 * that, so it is the read that completes the move. */
void pl_verbs_move(struct lane *base, const struct move *move)
{
    struct verbs_lane *lane = pl_verbs_lane(base);
    struct parcel *parcel = NULL;
    if (pl_verbs_is_broken(lane))
        return;
    if (move->copied)
        parcel = pl_station_parcel(lane->station);
    bool writes = move->kind == MOVE_WRITE;
    struct ibv_sge places[MOVE_SEGMENTS_MAX + 1];
    struct ibv_send_wr chain[2] = {{.sg_list = places, .num_sge = parcel ? 1 : (int)move->count}};
    for (size_t i = 0; i < move->count; i++) {
        const struct move_segment *segment = &move->segments[i];
        places[i] =
            (struct ibv_sge){(uintptr_t)segment->data, (uint32_t)segment->size, segment->key};
        base->counters[LANE_DIRECT_BYTES] += segment->size;
    }
    if (parcel) {
        places[0] = stage(parcel, move);
        chain[0].send_flags =
            writes && places[0].length <= lane->bulk.inline_max ? IBV_SEND_INLINE : 0;
    }
    aim(chain, move);
    enter(lane, &lane->bulk, chain, (struct slot){parcel, !writes, !writes, 0});
    if (writes)
        read_beacon(lane, &chain[1], &places[MOVE_SEGMENTS_MAX], true);
    post(lane, &lane->bulk, chain, writes ? 2 : 1);
}

void pl_verbs_disown(struct lane *base, size_t age)
{
    struct queue *queue = &pl_verbs_lane(base)->bulk;
    for (uint16_t index = queue->completed; index != queue->posted; index++) {
        struct slot *slot = slot_at(queue, index);
        if (slot->ends_move && age-- == 0 && slot->parcel)
            slot->parcel->count = 0;
    }
}

static struct slot free_slot(struct verbs_lane *lane, struct queue *queue)
{
    struct slot slot = *slot_at(queue, queue->completed++);
    if (slot.parcel)
        pl_parcel_give(&lane->station->free, slot.parcel);
    return slot;
}

void pl_queue_forget(struct verbs_lane *lane, struct queue *queue)
{
    while (pl_queue_used(queue) > 0)
        free_slot(lane, queue);
}

static void finish_slot(struct verbs_lane *lane, struct queue *queue)
{
    struct slot slot = free_slot(lane, queue);
    lane->delivered = pl_max(lane->delivered, slot.position);
    if (!slot.ends_move)
        return;
    const uint8_t *result = slot.parcel ? slot.parcel->bytes : NULL;
    for (size_t i = 0; result && i < slot.parcel->count; result += slot.parcel->places[i++].size)
        pl_copy(slot.parcel->places[i].data, result, slot.parcel->places[i].size);
    if (!lane->incoming.stopped)
        lane->lane.site->handlers->moved(&lane->lane);
}

static const char *status_text(const struct verbs_lane *lane, const struct ibv_wc *completion)
{
    return lane->station->card->calls->wc_status_str(completion->status);
}

/* Of a completion with an error, only the id and the status mean anything. The first tells that all
 * sends before it have arrived. */
void pl_verbs_completed(struct verbs *verbs, const struct ibv_wc *completion)
{
    struct map_node *serial = pl_map_find(&verbs->by_serial, completion->wr_id >> SERIAL_SHIFT);
    struct verbs_lane *lane = serial ? CONTAINER_OF(serial, struct verbs_lane, serial) : NULL;
    bool is_bulk = completion->wr_id & BULK_BIT;
    if (!lane || lane->state >= VERBS_SETTLED || (pl_verbs_is_broken(lane) && is_bulk))
        return;
    struct queue *queue = is_bulk ? &lane->bulk : &lane->messages;
    bool failed = completion->status != IBV_WC_SUCCESS;
    uint16_t end = (uint16_t)(completion->wr_id + !failed);
    while (queue->completed != end && pl_queue_used(queue) > 0)
        finish_slot(lane, queue);
    if (failed && is_bulk)
        pl_verbs_break(&lane->lane, status_text(lane, completion));
    else if (!is_bulk && (failed || (pl_verbs_is_broken(lane) && pl_queue_used(queue) == 0)))
        pl_verbs_settle(lane, status_text(lane, completion));
    if (pl_verbs_is_broken(lane))
        return;
    lane->checks = 0;
    if (lane->state == VERBS_PROVING)
        pl_verbs_proven(lane);
    if (lane->lane.busy)
        pl_verbs_resume(lane);
}
