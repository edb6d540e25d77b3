/* An RDMA lane is two reliable-connected queue pairs. One carries packets as sends. The other
 * carries reads and writes, so that they hold up no message, and are not held up by a receiver that
 * is not ready. */
#include "base/bytes.h"
#include "base/hash.h"
#include "transport/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PACKET_NUMBERS = 1 << 24,
    /* 7 would be the card's own most, but Soft-RoCE takes it to mean for ever. */
    RETRIES = 6,
    NOT_READY_FOR_EVER = 7,
    NOT_READY_PAUSE = 12, /* 0.64 ms */
    HOP_LIMIT = 64
};

/* On RoCE, joining looks up the peer's hardware address, and blocks the worker if nothing answers.
 * After such a wait the card joins nothing for ten times as long. */
#define SLOW_JOIN (100 * MILLISECOND)
enum { SLOW_JOIN_FACTOR = 10 };

/* What the peer has told of its end. */
struct ends {
    uint32_t numbers[2], first_packet;
    enum ibv_mtu mtu;
    uint8_t reads;
    struct card_address address;
};

static const struct verbs_calls *calls_of(const struct verbs_lane *lane)
{
    return lane->station->card->calls;
}

static uint8_t depth(int most)
{
    return (uint8_t)pl_min((size_t)most, MOVES_MAX);
}

static size_t segments_of(const struct card *card)
{
    int for_reads = card->limits.max_sge_rd > 0 ? card->limits.max_sge_rd : 1;
    return pl_min(MOVE_SEGMENTS_MAX, pl_min((size_t)card->limits.max_sge, (size_t)for_reads));
}

/* No query gives a card's limit for inline data: it only refuses too much. Returns 0 or an errno
 * value. */
static int open_queue(struct verbs_lane *lane, struct queue *queue, size_t segments)
{
    const struct station *station = lane->station;
    const struct card *card = station->card;
    static const uint32_t inline_sizes[] = {INLINE_WANTED, 128, 64, 32, 0};
    for (size_t i = 0; i < COUNT_OF(inline_sizes) && !queue->pair; i++) {
        struct ibv_qp_init_attr attributes = {.send_cq = lane->tray->queue,
                                              .recv_cq = station->arrivals.queue,
                                              .srq = station->receives,
                                              .cap = {.max_send_wr = QUEUE_DEPTH,
                                                      .max_send_sge = (uint32_t)segments,
                                                      .max_inline_data = inline_sizes[i]},
                                              .qp_type = IBV_QPT_RC};
        queue->pair = card->calls->create_qp(card->domain, &attributes);
        queue->inline_max = pl_min(attributes.cap.max_inline_data, INLINE_WANTED);
    }
    if (!queue->pair)
        return errno ? errno : EINVAL;
    struct ibv_qp_attr attributes = {
        .qp_state = IBV_QPS_INIT,
        .port_num = card->port,
        .qp_access_flags =
            IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
            (card->limits.atomic_cap != IBV_ATOMIC_NONE ? IBV_ACCESS_REMOTE_ATOMIC : 0)};
    return card->calls->modify_qp(queue->pair, &attributes,
                                  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                                      IBV_QP_ACCESS_FLAGS);
}

static void write_ends(struct lane *base, uint8_t *ends)
{
    const struct verbs_lane *lane = pl_verbs_lane(base);
    struct station *station = lane->station;
    size_t size;
    memset(ends, 0, PAIR_ENDS_SIZE);
    uint8_t *at = pl_write(ends, 4, lane->messages.pair->qp_num);
    at = pl_write(at, 4, lane->bulk.pair ? lane->bulk.pair->qp_num : 0);
    at = pl_write(at, 4, lane->first_packet);
    at = pl_write(at, 1, station->card->mtu);
    at = pl_write(at, 1, depth(station->card->limits.max_qp_rd_atom));
    at = pl_write(pl_write(at, 8, (uintptr_t)station->beacon), 4, station->beacon_region->rkey);
    pl_verbs_advertise(&station->verbs->transport, station->device, at, &size);
    pl_verbs_landing_tell(lane, ends);
}

static bool read_ends(struct verbs_lane *lane, const uint8_t *bytes, struct ends *ends)
{
    struct reader reader = pl_reader(bytes, PAIR_ENDS_SIZE);
    for (size_t i = 0; i < COUNT_OF(ends->numbers); i++)
        ends->numbers[i] = (uint32_t)pl_read(&reader, 4);
    ends->first_packet = (uint32_t)pl_read(&reader, 4) % PACKET_NUMBERS;
    ends->mtu = (enum ibv_mtu)pl_min(pl_read(&reader, 1), lane->station->card->mtu);
    ends->reads = (uint8_t)pl_read(&reader, 1);
    lane->beacon = pl_read(&reader, 8);
    lane->beacon_key = (uint32_t)pl_read(&reader, 4);
    memcpy(lane->peer_entry, reader.at, CARD_ENTRY_SIZE);
    return ends->mtu >= IBV_MTU_256 && ends->reads > 0 &&
           pl_verbs_read_entry(lane->peer_entry, CARD_ENTRY_SIZE, &ends->address) &&
           ends->address.is_roce == lane->station->card->is_roce;
}

/* A card waits 4.096 us times two to this power for an acknowledgement, and may take four times
 * that. */
static uint8_t timeout_exponent(const struct site *site)
{
    uint64_t each = pl_setting(site, SETTING_VERBS_TIMEOUT) / (RETRIES + 1);
    uint8_t exponent = 1;
    while (exponent < 31 && UINT64_C(4096) << (exponent + 1) <= each)
        exponent++;
    return exponent;
}

/* Returns 0 or an errno value. */
static int join_queue(struct verbs_lane *lane, struct queue *queue, uint32_t number,
                      const struct ends *ends)
{
    const struct card *card = lane->station->card;
    /* Within one InfiniBand subnet the LID is enough, on most ports. */
    bool global =
        card->needs_grh || card->gid.global.subnet_prefix != ends->address.gid.global.subnet_prefix;
    struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_RTR,
                                     .path_mtu = ends->mtu,
                                     .dest_qp_num = number,
                                     .rq_psn = ends->first_packet,
                                     .max_dest_rd_atomic = depth(card->limits.max_qp_rd_atom),
                                     .min_rnr_timer = NOT_READY_PAUSE,
                                     .ah_attr = {.grh = {.dgid = ends->address.gid,
                                                         .sgid_index = (uint8_t)card->gid_index,
                                                         .hop_limit = HOP_LIMIT},
                                                 .dlid = ends->address.lid,
                                                 .is_global = global,
                                                 .port_num = card->port}};
    int error = card->calls->modify_qp(queue->pair, &attributes,
                                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
                                           IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    if (error)
        return error;
    attributes = (struct ibv_qp_attr){
        .qp_state = IBV_QPS_RTS,
        .sq_psn = lane->first_packet,
        .max_rd_atomic = (uint8_t)pl_min(depth(card->limits.max_qp_init_rd_atom), ends->reads),
        .timeout = timeout_exponent(lane->lane.site),
        .retry_cnt = RETRIES,
        .rnr_retry = NOT_READY_FOR_EVER};
    return card->calls->modify_qp(queue->pair, &attributes,
                                  IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
                                      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
}

static plait_status join(struct lane *base, const uint8_t *bytes, bool proves)
{
    struct verbs_lane *lane = pl_verbs_lane(base);
    struct ends ends;
    uint64_t start = pl_sys_now();
    if (pl_verbs_is_broken(lane))
        return FAIL(PLAIT_ERR_PEER_LOST, "%s", lane->cause);
    if (!read_ends(lane, bytes, &ends))
        return FAIL(PLAIT_ERR_PROTOCOL, "the peer's card does not fit this one");
    if (start < lane->station->unresolved_until)
        return FAIL(PLAIT_ERR_PEER_LOST, "the card is resting after an address did not answer");
    int error = join_queue(lane, &lane->messages, ends.numbers[0], &ends);
    if (!error)
        error = join_queue(lane, &lane->bulk, ends.numbers[1], &ends);
    lane->state = proves && !error ? VERBS_PROVING : VERBS_WORKING;
    if (!error)
        return PLAIT_OK;
    uint64_t waited = pl_sys_now() - start;
    if (waited > SLOW_JOIN)
        lane->station->unresolved_until = start + (1 + SLOW_JOIN_FACTOR) * waited;
    return FAIL(PLAIT_ERR_PEER_LOST, "cannot connect the queue pairs: %s", pl_errno_text(error));
}

void pl_verbs_proven(struct verbs_lane *lane)
{
    lane->state = VERBS_WORKING;
    if (!lane->incoming.stopped)
        lane->lane.site->handlers->ready(&lane->lane);
}

static void destroy_queue(struct verbs_lane *lane, struct queue *queue)
{
    if (queue->pair)
        calls_of(lane)->destroy_qp(queue->pair);
    queue->pair = NULL;
    pl_queue_forget(lane, queue);
}

/* Only destroying a queue pair promises that its card has let go of all memory. The one for
 * messages lives on in error for a while: it may have taken receives from the shared queue, which
 * come back only as its completions. */
static void halt(struct verbs_lane *lane)
{
    destroy_queue(lane, &lane->bulk);
    if (lane->messages.pair)
        calls_of(lane)->modify_qp(lane->messages.pair,
                                  &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    lane->lane.busy = true;
}

/* A broken lane never goes back to an earlier state. */
static void stop(struct verbs_lane *lane, enum verbs_state state, const char *cause)
{
    if (!pl_verbs_is_broken(lane)) {
        lane->cause = cause;
        halt(lane);
    }
    if (state > lane->state) {
        lane->state = state;
        lane->checks = 0;
    }
}

void pl_verbs_break(struct lane *base, const char *cause)
{
    struct verbs_lane *lane = pl_verbs_lane(base);
    if (pl_verbs_is_broken(lane))
        return;
    /* So that there is a request to flush, even if every send has arrived. */
    pl_verbs_nudge(lane);
    stop(lane, VERBS_FLUSHING, cause);
    pl_task_defer(&base->site->loop, &lane->task);
}

void pl_verbs_settle(struct verbs_lane *lane, const char *cause)
{
    stop(lane, VERBS_SETTLED, cause);
    pl_task_defer(&lane->lane.site->loop, &lane->task);
}

/* All that its card has acknowledged is among the station's receives. Which of its own sends have
 * arrived is known from the first that is flushed, so that is waited for, but not for long. */
static void report(struct task *task)
{
    struct verbs_lane *lane = CONTAINER_OF(task, struct verbs_lane, task);
    pl_station_drain(lane->station);
    if (lane->state == VERBS_FLUSHING && pl_queue_used(&lane->messages) > 0) {
        pl_verbs_observe(lane);
        return;
    }
    stop(lane, VERBS_SETTLED, lane->cause);
    pl_task_cancel(task);
    pl_incoming_fail(&lane->lane, &lane->incoming, PLAIT_ERR_PEER_LOST, lane->cause);
}

static void close_lane(struct lane *base)
{
    struct verbs_lane *lane = pl_verbs_lane(base);
    stop(lane, VERBS_CLOSED, "it has been closed");
    lane->incoming.stopped = true;
    pl_task_cancel(&lane->task);
    pl_list_remove(&lane->node);
    pl_verbs_observe(lane);
}

void pl_verbs_lane_free(struct verbs_lane *lane)
{
    destroy_queue(lane, &lane->messages);
    pl_verbs_landing_close(lane);
    lane->tray->room += (size_t)2 * QUEUE_DEPTH;
    pl_map_remove(&lane->station->by_number, &lane->number);
    pl_map_remove(&lane->station->verbs->by_serial, &lane->serial);
    pl_list_remove(&lane->lane.observed);
    free(lane->outgoing.detached);
    free(lane->incoming.body);
    free(lane);
}

static void start(struct lane *base)
{
    pl_verbs_lane(base)->incoming.started = true;
}

static void describe(struct lane *base, struct text *text)
{
    char buffer[128];
    struct text words = pl_text(buffer, sizeof buffer);
    pl_verbs_describe(pl_verbs_lane(base)->peer_entry, CARD_ENTRY_SIZE, &words);
    pl_text_add(text, "%s", buffer + (buffer[0] == ' '));
}

static void limits(struct lane *base, size_t *segments, size_t *size)
{
    const struct card *card = pl_verbs_lane(base)->station->card;
    *segments = segments_of(card);
    *size = card->message_max;
}

static bool can_copy(struct lane *base)
{
    return pl_station_has_parcel(pl_verbs_lane(base)->station);
}

static const struct rdma_ops rdma_ops = {.ends = write_ends,
                                         .join = join,
                                         .open_landing = pl_verbs_landing_open,
                                         .hear_landing = pl_verbs_landing_hear,
                                         .limits = limits,
                                         .can_copy = can_copy,
                                         .move = pl_verbs_move,
                                         .disown = pl_verbs_disown};

static const struct lane_ops lane_ops = {.greet = pl_packets_greet,
                                         .start = start,
                                         .close = close_lane,
                                         .send = pl_verbs_send,
                                         .detach = pl_verbs_detach,
                                         .delivered = pl_verbs_delivered,
                                         .abandon = pl_verbs_break,
                                         .describe = describe,
                                         .rdma = &rdma_ops};

/* A random first number keeps a late packet for an earlier queue pair from passing for this one's.
 */
static plait_status open_lane(struct station *station, struct tray *tray, struct lane **out)
{
    struct verbs *verbs = station->verbs;
    struct verbs_lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return pl_fail_memory("a lane");
    pl_lane_init(&lane->lane, &lane_ops, verbs->transport.site, station->device);
    pl_task_init(&lane->task, report);
    lane->lane.moves = &lane->moves;
    lane->station = station;
    lane->tray = tray;
    tray->room -= (size_t)2 * QUEUE_DEPTH;
    lane->serial.key = ++verbs->serials;
    lane->first_packet = pl_hash(verbs->transport.site->id + lane->serial.key) % PACKET_NUMBERS;
    int error = open_queue(lane, &lane->messages, 1);
    if (!error)
        error = open_queue(lane, &lane->bulk, segments_of(station->card));
    if (error) {
        destroy_queue(lane, &lane->bulk);
        pl_verbs_lane_free(lane);
        return pl_fail_system("make a queue pair", error);
    }
    lane->number.key = lane->messages.pair->qp_num;
    pl_map_add(&station->by_number, &lane->number);
    pl_map_add(&verbs->by_serial, &lane->serial);
    pl_list_append(&station->lanes, &lane->node);
    *out = &lane->lane;
    return PLAIT_OK;
}

static plait_status dial(struct transport *transport, const struct route *route, struct lane **out)
{
    struct verbs *verbs = CONTAINER_OF(transport, struct verbs, transport);
    struct loop *loop = &transport->site->loop;
    struct station *station = NULL;
    if (!pl_card_is_active(route->device->card))
        return FAIL(PLAIT_ERR_PEER_LOST, "the port %s is down", route->device->name);
    plait_status status = pl_station_for(verbs, route->device, &station);
    if (status != PLAIT_OK)
        return status;
    struct tray *tray = pl_station_tray(station);
    if (!tray)
        return pl_fail_system("make a completion queue", errno);
    if (!pl_list_linked(&verbs->poller.node))
        pl_list_append(&loop->pollers, &verbs->poller.node);
    pl_loop_alert(loop);
    return open_lane(station, tray, out);
}

/* A real card's queues are locked memory too, all of which the cache of pins may have taken. */
plait_status pl_verbs_dial(struct transport *transport, const struct route *route,
                           struct lane **out)
{
    plait_status status;
    do
        status = dial(transport, route, out);
    while (status == PLAIT_ERR_NO_MEMORY && pl_pins_make_room(transport->site->inventory, MIB));
    return status;
}
