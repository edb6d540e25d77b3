/* What a worker has on one card. All its lanes there receive from one shared queue, so that memory
 * does not grow with the peers. Together they may send more than it holds: the card then answers
 * that the receiver is not ready, and the sender's card tries again for as long as that lasts. */
#include "transport/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    CRATE_PARCELS = 32,
    RECEIVES_WANTED = 8 * CRATE_PARCELS,
    RECEIVE_BATCH = 16, /* they are posted again this many at a time */
    POLL_BATCH = 16,
    LANES_PER_TRAY = 63 /* a card adds an entry, and rounds up to a power of two */
};

/* Parcels that are registered together. */
struct crate {
    struct parcel parcels[CRATE_PARCELS];
    struct crate *next;
    struct ibv_mr *region;
};

/* Adds parcels to a list. Returns false with errno set. */
static bool add_crate(struct station *station, struct parcel **list)
{
    const struct card *card = station->card;
    struct crate *crate = aligned_alloc(CACHE_LINE, sizeof *crate);
    if (!crate)
        return false;
    do
        crate->region = card->calls->reg_mr(card->domain, crate->parcels, sizeof crate->parcels,
                                            IBV_ACCESS_LOCAL_WRITE);
    while (!crate->region && errno == ENOMEM &&
           pl_pins_make_room(pl_station_site(station)->inventory, sizeof crate->parcels));
    if (!crate->region) {
        free(crate);
        return false;
    }
    crate->next = station->crates;
    station->crates = crate;
    for (size_t i = 0; i < CRATE_PARCELS; i++) {
        crate->parcels[i].key = crate->region->lkey;
        pl_parcel_give(list, &crate->parcels[i]);
    }
    return true;
}

bool pl_station_has_parcel(struct station *station)
{
    return station->free || add_crate(station, &station->free);
}

struct parcel *pl_station_parcel(struct station *station)
{
    if (!pl_station_has_parcel(station))
        return NULL;
    struct parcel *parcel = station->free;
    station->free = parcel->next;
    return parcel;
}

/* What a card does not take stays spent, for the next time. */
static void post_receives(struct station *station)
{
    while (station->spent_count >= RECEIVE_BATCH) {
        struct ibv_recv_wr requests[RECEIVE_BATCH];
        struct ibv_sge places[RECEIVE_BATCH];
        struct parcel *parcel = station->spent;
        for (size_t i = 0; i < RECEIVE_BATCH; i++, parcel = parcel->next) {
            places[i] = (struct ibv_sge){(uintptr_t)parcel->bytes, PARCEL_BYTES, parcel->key};
            requests[i] = (struct ibv_recv_wr){(uintptr_t)parcel, &requests[i + 1], &places[i], 1};
        }
        requests[RECEIVE_BATCH - 1].next = NULL;
        struct ibv_recv_wr *refused = requests;
        int error = ibv_post_srq_recv(station->receives, requests, &refused);
        for (ptrdiff_t taken = error ? refused - requests : RECEIVE_BATCH; taken > 0; taken--) {
            station->spent = station->spent->next;
            station->spent_count--;
        }
        if (error)
            return;
    }
}

static bool open_tray(struct station *station, struct tray *tray, size_t size)
{
    const struct card *card = station->card;
    tray->room = pl_min(size, (size_t)card->limits.max_cqe);
    tray->queue = card->calls->create_cq(card->context, (int)tray->room, NULL, station->channel, 0);
    return tray->queue;
}

struct tray *pl_station_tray(struct station *station)
{
    struct tray *tray = station->arrivals.next;
    while (tray && tray->room < (size_t)2 * QUEUE_DEPTH)
        tray = tray->next;
    if (tray)
        return tray;
    tray = calloc(1, sizeof *tray);
    if (!tray || !open_tray(station, tray, (size_t)LANES_PER_TRAY * 2 * QUEUE_DEPTH)) {
        free(tray);
        return NULL;
    }
    tray->next = station->arrivals.next;
    station->arrivals.next = tray;
    return tray;
}

static size_t take_completions(struct tray *tray, struct ibv_wc *completions)
{
    size_t held = tray->holds;
    if (held)
        completions[0] = tray->held;
    tray->holds = false;
    int count = ibv_poll_cq(tray->queue, (int)(POLL_BATCH - held), completions + held);
    return held + (count > 0 ? (size_t)count : 0);
}

static void deliver(struct station *station, const struct ibv_wc *completion, struct parcel *parcel)
{
    struct map_node *number = pl_map_find(&station->by_number, completion->qp_num);
    if (!number)
        return;
    struct verbs_lane *lane = CONTAINER_OF(number, struct verbs_lane, number);
    if (completion->status != IBV_WC_SUCCESS) {
        pl_verbs_break(&lane->lane, station->card->calls->wc_status_str(completion->status));
        return;
    }
    if (UNLIKELY(lane->state == VERBS_PROVING))
        pl_verbs_proven(lane);
    if (completion->wc_flags & IBV_WC_WITH_IMM &&
        !pl_verbs_landing_take(&lane->landing, completion, parcel->bytes)) {
        pl_incoming_fail(&lane->lane, &lane->incoming, PLAIT_ERR_PROTOCOL,
                         "what came does not fit the landing slots");
        return;
    }
    lane->lane.counters[LANE_RECEIVED_BYTES] += completion->byte_len;
    pl_incoming_take(&lane->lane, &lane->incoming, parcel->bytes, completion->byte_len);
    if (UNLIKELY(pl_verbs_landing_owes(&lane->landing)))
        pl_verbs_return_slots(lane);
}

/* Delivers a bounded number of what has arrived, and returns it. */
static unsigned receive(struct station *station)
{
    struct ibv_wc completions[POLL_BATCH];
    size_t count = take_completions(&station->arrivals, completions);
    for (size_t i = 0; i < count; i++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it was a pointer when it was posted */
        struct parcel *parcel = (struct parcel *)(uintptr_t)completions[i].wr_id;
        deliver(station, &completions[i], parcel);
        pl_parcel_give(&station->spent, parcel);
        station->spent_count++;
    }
    post_receives(station);
    return (unsigned)count;
}

unsigned pl_station_poll(struct station *station)
{
    unsigned total = receive(station);
    for (struct tray *tray = station->arrivals.next; tray; tray = tray->next) {
        struct ibv_wc completions[POLL_BATCH];
        size_t count = take_completions(tray, completions);
        for (size_t i = 0; i < count; i++)
            pl_verbs_completed(station->verbs, &completions[i]);
        total += (unsigned)count;
    }
    return total;
}

/* Peers may keep sending, so it stops once it has made enough rounds to empty a full queue. */
void pl_station_drain(struct station *station)
{
    size_t most = pl_max(station->receive_count, (size_t)LANES_PER_TRAY * 2 * QUEUE_DEPTH);
    for (size_t round = 0; round <= most / POLL_BATCH && pl_station_poll(station) >= POLL_BATCH;
         round++)
        continue;
}

/* Only a completion that comes after the request makes an event, so each queue is looked at again.
 */
bool pl_station_rest(struct station *station)
{
    for (struct tray *tray = &station->arrivals; tray; tray = tray->next) {
        if (tray->holds || ibv_req_notify_cq(tray->queue, 0) != 0)
            return false;
        tray->holds = ibv_poll_cq(tray->queue, 1, &tray->held) > 0;
        if (tray->holds)
            return false;
    }
    return true;
}

/* The run that this wakes polls the queues. */
static void take_events(struct watch *watch, uint32_t events)
{
    struct station *station = CONTAINER_OF(watch, struct station, completions);
    /* A card that has been removed says so for ever. */
    if (events & (EPOLLHUP | EPOLLERR))
        pl_watch_set(&pl_station_site(station)->loop, watch, 0);
    const struct verbs_calls *calls = station->card->calls;
    struct ibv_cq *queue;
    void *user_data;
    while (calls->get_cq_event(station->channel, &queue, &user_data) == 0)
        calls->ack_cq_events(queue, 1);
}

/* Its parcels are no longer in use. */
static void drop_newest_crate(struct station *station)
{
    struct crate *crate = station->crates;
    station->crates = crate->next;
    station->card->calls->dereg_mr(crate->region);
    free(crate);
}

/* A real card's queues are locked memory too, so they come first. Under a low limit it then makes
 * do with fewer receives, and leaves a crate's worth to the queue pairs. */
static bool open_receives(struct station *station)
{
    const struct card *card = station->card;
    size_t wanted = pl_min(RECEIVES_WANTED, (size_t)card->limits.max_srq_wr);
    struct ibv_srq_init_attr attributes = {.attr = {.max_wr = (uint32_t)wanted, .max_sge = 1}};
    if (!open_tray(station, &station->arrivals, wanted) || !pl_station_tray(station))
        return false;
    station->receives = card->calls->create_srq(card->domain, &attributes);
    if (!station->receives)
        return false;
    while (station->spent_count + CRATE_PARCELS <= wanted && add_crate(station, &station->spent))
        station->spent_count += CRATE_PARCELS;
    if (station->spent_count + CRATE_PARCELS <= wanted && station->spent_count > CRATE_PARCELS) {
        for (size_t i = 0; i < CRATE_PARCELS; i++, station->spent_count--)
            station->spent = station->spent->next;
        drop_newest_crate(station);
    }
    station->receive_count = station->spent_count;
    post_receives(station);
    return station->receive_count > 0;
}

static plait_status open_station(struct station *station)
{
    const struct card *card = station->card;
    if (card->limits.max_qp_wr < QUEUE_DEPTH)
        return FAIL(PLAIT_ERR_SYSTEM, "the card's send queues are not deep enough");
    station->channel = card->calls->create_comp_channel(card->context);
    int result = station->channel
                     ? pl_station_watch(station, &station->completions, station->channel->fd)
                     : -errno;
    if (result < 0)
        return pl_fail_system("open a completion channel", -result);
    station->beacon_region =
        card->calls->reg_mr(card->domain, station->beacon, sizeof station->beacon,
                            IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
    if (!station->beacon_region || !add_crate(station, &station->free) || !open_receives(station))
        return pl_fail_system("set up the card's buffers (see ulimit -l)", errno);
    pl_station_listen(station);
    return PLAIT_OK;
}

plait_status pl_station_for(struct verbs *verbs, const struct device *device, struct station **out)
{
    struct station **place = &verbs->stations[device->rail - RAIL_CARD];
    *out = *place;
    if (*place)
        return PLAIT_OK;
    struct station *station = malloc(sizeof *station);
    if (!station)
        return pl_fail_memory("a card's queues");
    *station = (struct station){.verbs = verbs,
                                .device = device,
                                .card = device->card,
                                .completions = {-1, 0, take_events},
                                .events.fd = -1};
    pl_list_init(&station->lanes);
    plait_status status = open_station(station);
    if (status == PLAIT_OK) {
        *out = *place = station;
        return status;
    }
    pl_log(&verbs->transport.site->log, LOG_WARN, "not using %s: %s", device->name,
           plait_last_error());
    pl_station_close(station);
    return status;
}

void pl_station_close(struct station *station)
{
    const struct verbs_calls *calls = station->card->calls;
    pl_station_stop_listening(station);
    pl_watch_set(&pl_station_site(station)->loop, &station->completions, 0);
    if (station->receives)
        calls->destroy_srq(station->receives);
    for (struct tray *tray = &station->arrivals, *next; tray; tray = next) {
        next = tray->next;
        if (tray->queue)
            calls->destroy_cq(tray->queue);
        if (tray != &station->arrivals)
            free(tray);
    }
    if (station->channel)
        calls->destroy_comp_channel(station->channel);
    while (station->crates)
        drop_newest_crate(station);
    if (station->beacon_region)
        calls->dereg_mr(station->beacon_region);
    pl_map_close(&station->by_number);
    free(station);
}
