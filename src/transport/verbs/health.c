/* Judging RDMA lanes where the card says nothing. A card that loses its path reports an error when
 * it has run out of retries, but one whose own port goes down may report none. So port events are
 * followed, and a lane whose work makes no progress for twice the card's timeout is given up.
 *
 * Sends also stall on a peer that only computes. A probe tells the two apart: the peer's card
 * answers it alone, and that counts as progress. */
#include "transport/verbs/verbs.h"

#include <errno.h>
#include <fcntl.h>

enum { CHECKS_TO_FREE = 2, CHECKS_TO_SETTLE = 10 };

void pl_verbs_observe(struct verbs_lane *lane)
{
    pl_observe(&lane->station->verbs->observer, &lane->lane);
}

static void check_work(struct verbs_lane *lane)
{
    uint64_t patience = 2 * pl_setting(lane->lane.site, SETTING_VERBS_TIMEOUT) / CHECK_INTERVAL + 4;
    bool idle = pl_queue_used(&lane->messages) + pl_queue_used(&lane->bulk) == 0;
    if (idle && !lane->lane.busy)
        pl_list_remove(&lane->lane.observed);
    else if (idle)
        pl_verbs_resume(lane);
    else if (++lane->checks > patience)
        pl_verbs_break(&lane->lane, "the card completed nothing");
    else if (lane->checks > 2 && pl_queue_used(&lane->bulk) == 0 && lane->state == VERBS_WORKING)
        pl_verbs_probe(lane);
    else if (lane->checks > 1)
        pl_verbs_nudge(lane);
}

/* Checks are counted, and not time, since this process may have been away. */
static void check_lane(struct lane *base)
{
    struct verbs_lane *lane = pl_verbs_lane(base);
    switch (lane->state) {
    case VERBS_WORKING:
    case VERBS_PROVING:
        check_work(lane);
        break;
    case VERBS_FLUSHING:
        if (++lane->checks >= CHECKS_TO_SETTLE)
            pl_verbs_settle(lane, lane->cause);
        break;
    case VERBS_SETTLED:
        pl_list_remove(&lane->lane.observed);
        break;
    case VERBS_CLOSED:
        if (++lane->checks >= CHECKS_TO_FREE)
            pl_verbs_lane_free(lane);
        break;
    }
}

/* A completion that waits is progress. And destroying a queue pair may remove its completions,
 * which would lose their receives. */
static void drain_stations(struct observer *observer)
{
    struct verbs *verbs = CONTAINER_OF(observer, struct verbs, observer);
    for (size_t i = 0; i < CARDS_MAX; i++)
        if (verbs->stations[i])
            pl_station_drain(verbs->stations[i]);
}

void pl_verbs_health_open(struct verbs *verbs)
{
    pl_observer_open(&verbs->observer, &verbs->transport.site->loop, drain_stations, check_lane);
}

int pl_station_watch(struct station *station, struct watch *watch, int fd)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0)
        return -errno;
    watch->fd = fd;
    return pl_watch_set(&pl_station_site(station)->loop, watch, EPOLLIN);
}

/* An event may be old, so the port is asked how it is now. */
static void take_events(struct watch *watch, uint32_t events)
{
    struct station *station = CONTAINER_OF(watch, struct station, events);
    const struct verbs_calls *calls = station->card->calls;
    bool gone = events & (EPOLLHUP | EPOLLERR);
    for (struct ibv_async_event event; calls->get_async_event(station->listener, &event) == 0;) {
        gone |= event.event_type == IBV_EVENT_DEVICE_FATAL;
        calls->ack_async_event(&event);
    }
    if (gone)
        pl_watch_set(&pl_station_site(station)->loop, watch, 0);
    if (!gone && pl_card_is_active(station->card)) {
        station->unresolved_until = 0;
        return;
    }
    LIST_EACH (node, &station->lanes)
        pl_verbs_break(&CONTAINER_OF(node, struct verbs_lane, node)->lane,
                       gone ? "its card has failed" : "its port is down");
}

/* Without events, the deadline still holds. */
void pl_station_listen(struct station *station)
{
    station->events.ready = take_events;
    station->listener = station->card->calls->open_device(station->card->context->device);
    if (station->listener)
        pl_station_watch(station, &station->events, station->listener->async_fd);
}

void pl_station_stop_listening(struct station *station)
{
    pl_watch_set(&pl_station_site(station)->loop, &station->events, 0);
    if (station->listener)
        station->card->calls->close_device(station->listener);
}
