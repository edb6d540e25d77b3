/* The verbs transport. A worker has nothing on a card until its first lane there. */
#include "transport/verbs/verbs.h"

#include <stdlib.h>

static struct verbs *verbs_of(struct poller *poller)
{
    return CONTAINER_OF(poller, struct verbs, poller);
}

static unsigned poll_stations(struct poller *poller)
{
    struct verbs *verbs = verbs_of(poller);
    unsigned count = 0;
    for (size_t i = 0; i < CARDS_MAX; i++)
        if (verbs->stations[i])
            count += pl_station_poll(verbs->stations[i]);
    return count;
}

static void tick(struct poller *poller)
{
    if (verbs_of(poller)->by_serial.count == 0)
        pl_list_remove(&poller->node);
}

static bool rest(struct poller *poller)
{
    struct verbs *verbs = verbs_of(poller);
    for (size_t i = 0; i < CARDS_MAX; i++)
        if (verbs->stations[i] && !pl_station_rest(verbs->stations[i]))
            return false;
    return true;
}

static plait_status open_transport(struct site *site, struct transport **transport)
{
    struct verbs *verbs = calloc(1, sizeof *verbs);
    if (!verbs)
        return pl_fail_memory("a transport");
    verbs->transport.site = site;
    verbs->poller = (struct poller){.poll = poll_stations, .tick = tick, .rest = rest};
    pl_list_init(&verbs->poller.node);
    pl_verbs_health_open(verbs);
    *transport = &verbs->transport;
    return PLAIT_OK;
}

static void close_transport(struct transport *transport)
{
    struct verbs *verbs = CONTAINER_OF(transport, struct verbs, transport);
    LIST_EACH (node, &verbs->observer.lanes)
        pl_verbs_lane_free(CONTAINER_OF(node, struct verbs_lane, lane.observed));
    for (size_t i = 0; i < CARDS_MAX; i++)
        if (verbs->stations[i])
            pl_station_close(verbs->stations[i]);
    pl_observer_close(&verbs->observer);
    pl_list_remove(&verbs->poller.node);
    pl_map_close(&verbs->by_serial);
    free(verbs);
}

const struct transport_class pl_verbs_transport = {
    .name = "verbs",
    .id = TRANSPORT_VERBS,
    .is_network = true,
    .discover = pl_verbs_discover,
    .forget = pl_verbs_forget,
    .remoteness = pl_verbs_remoteness,
    .open = open_transport,
    .close = close_transport,
    .advertise = pl_verbs_advertise,
    .describe = pl_verbs_describe,
    .judge = pl_verbs_judge,
    .dial = pl_verbs_dial,
};
