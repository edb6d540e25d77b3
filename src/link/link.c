/* A worker's table of links, and each link's life: made, used, torn down, freed. */
#include "link/link.h"

#include "link/bulk.h"
#include "link/channel.h"

static void count(struct link *link, size_t field)
{
    link->links->site.counters.groups[COUNTERS_LINKS].values[field]++;
}

void pl_link_use_device(struct link *link, const struct device *device)
{
    link->device = device;
    link->thresholds = &link->links->thresholds[device - link->links->site.inventory->devices];
}

void pl_link_close_lane(struct lane *lane)
{
    pl_list_remove(&lane->node);
    lane->ops->close(lane);
}

static void destroy(struct link *link)
{
    pl_map_remove(&link->links->by_peer, &link->entry);
    pl_list_remove(&link->node);
    pl_task_cancel(&link->task);
    free(link->address);
    free(link->error);
    link->links->handlers->destroy(link);
}

/* Lanes that the peer has dialed meanwhile are moved to `kept`, or closed if that is NULL. */
static void tear_down(struct link *link, plait_status status, struct list *kept)
{
    struct connection *connection = link->connection;
    if (connection && connection->lane) {
        /* The lane must let go of the callers' buffers before their operations end. */
        struct list transfers;
        pl_bulk_stop(link, &transfers);
        pl_link_close_lane(connection->lane);
        pl_channel_close(connection->channel);
        connection->lane = NULL;
        link->outlet = NULL;
        pl_bulk_abandon(&transfers, status);
    }
    pl_queue_abandon(link, status);
    if (connection) {
        if (kept)
            pl_list_move(kept, &connection->lanes);
        while (!pl_list_empty(&connection->lanes))
            pl_link_close_lane(CONTAINER_OF(pl_list_pop(&connection->lanes), struct lane, node));
        pl_timer_stop(&connection->timer);
        free(connection->failures);
        free(connection);
        link->connection = NULL;
    }
    link->links->handlers->lost(link);
}

static void finish_retiring(struct link *link)
{
    struct list lanes;
    pl_list_init(&lanes);
    if (link->connection->lane)
        count(link, LINKS_RETIRED);
    tear_down(link, PLAIT_ERR_PEER_CLOSED, &lanes);
    link->state = LINK_IDLE;
    link->wanted &= link->users > 0 || !pl_list_empty(&link->queue);
    if ((link->wanted || !pl_list_empty(&lanes)) && pl_link_begin(link)) {
        pl_list_move(&link->connection->lanes, &lanes);
        pl_handshake_advance(link);
    }
    while (!pl_list_empty(&lanes))
        pl_link_close_lane(CONTAINER_OF(pl_list_pop(&lanes), struct lane, node));
}

static void run(struct task *task)
{
    struct link *link = CONTAINER_OF(task, struct link, task);
    switch (link->state) {
    case LINK_CONNECTED:
    case LINK_RETIRING:
    case LINK_AGREED:
        pl_queue_run(link);
        pl_retire_consider(link);
        break;
    case LINK_RETIRED:
        finish_retiring(link);
        break;
    case LINK_FAILING:
        link->state = LINK_FAILED;
        tear_down(link, link->status, NULL);
        break;
    case LINK_IDLE:
    case LINK_CONNECTING:
    case LINK_FAILED:
        break;
    }
    if (link->users + link->holds == 0 && (link->state == LINK_IDLE || link->state == LINK_FAILED))
        destroy(link);
}

struct link *pl_link_obtain(struct links *links, const struct address *peer)
{
    struct map_node *entry = pl_map_find(&links->by_peer, peer->worker);
    if (entry)
        return CONTAINER_OF(entry, struct link, entry);
    uint8_t *address = malloc(peer->size);
    struct link *link = address ? links->handlers->create() : NULL;
    if (!link) {
        free(address);
        return NULL;
    }
    link->links = links;
    link->address = memcpy(address, peer->bytes, peer->size);
    link->entry.key = peer->worker;
    pl_list_init(&link->queue);
    pl_task_init(&link->task, run);
    pl_map_add(&links->by_peer, &link->entry);
    pl_list_append(&links->all, &link->node);
    return link;
}

plait_status pl_link_acquire_id(struct links *links, plait_id peer, struct link **link)
{
    if (peer == links->site.id)
        return pl_link_acquire(links, &links->address, link);
    struct map_node *entry = pl_map_find(&links->by_peer, peer);
    if (!entry)
        return FAIL(PLAIT_ERR_UNREACHABLE,
                    PEER_FORMAT " is not linked to this worker; open the endpoint by its address",
                    peer);
    struct address address = pl_address_view(CONTAINER_OF(entry, struct link, entry)->address);
    return pl_link_acquire(links, &address, link);
}

plait_status pl_link_acquire(struct links *links, const struct address *peer, struct link **out)
{
    if (links->closing)
        return FAIL(PLAIT_ERR_CANCELED, "the worker is closing");
    struct map_node *entry = pl_map_find(&links->by_peer, peer->worker);
    struct routes routes;
    routes.usable = 0;
    /* A peer that has dialed in is reachable, even if it could not be dialed. */
    if (!entry)
        pl_routes_find(links->site.inventory, &links->address, peer, &routes);
    if (!entry && routes.usable == 0) {
        char buffer[ERROR_MAX];
        struct text reasons = pl_text(buffer, sizeof buffer);
        pl_routes_explain_rejected(&routes, &reasons);
        return FAIL(PLAIT_ERR_UNREACHABLE, "no lane fits " PEER_FORMAT ". %s", peer->worker,
                    buffer);
    }
    struct link *link = pl_link_obtain(links, peer);
    if (!link)
        return pl_fail_memory("a link");
    if (routes.usable > 0)
        pl_link_use_device(link, routes.list[0].route.device);
    link->users++;
    *out = link;
    return PLAIT_OK;
}

void pl_link_release(struct link *link)
{
    if (--link->users > 0)
        return;
    link->wanted = !pl_list_empty(&link->queue);
    if (link->connection)
        link->connection->should_retire = true;
    if (link->state == LINK_IDLE && link->holds == 0)
        destroy(link);
    else
        pl_link_schedule(link);
}

void pl_link_let_go(struct link *link)
{
    if (--link->holds + link->users == 0 &&
        (link->state != LINK_CONNECTED || link->connection->should_retire))
        pl_link_schedule(link);
}

static void timer_expired(struct timer *timer)
{
    struct link *link = CONTAINER_OF(timer, struct connection, timer)->link;
    if (link->state == LINK_CONNECTING)
        pl_handshake_dial_next(link);
    else
        pl_link_schedule(link);
}

bool pl_link_begin(struct link *link)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "cannot be connected: no memory is left");
        return false;
    }
    struct list *lists[] = {&connection->urgent,  &connection->unwritten, &connection->awaiting,
                            &connection->lanes,   &connection->resting,   &connection->pushing,
                            &connection->helping, &connection->pulling,   &connection->unbegun};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        pl_list_init(lists[i]);
    pl_timer_init(&connection->timer, timer_expired);
    connection->link = link;
    connection->should_retire = link->wanted && link->users == 0;
    link->connection = connection;
    link->state = LINK_CONNECTING;
    return true;
}

void pl_link_connect(struct link *link)
{
    link->wanted = true;
    if (link->state == LINK_IDLE && pl_link_begin(link))
        pl_handshake_advance(link);
}

void pl_link_fail(struct link *link, plait_status status, const char *format, ...)
{
    if (pl_link_failed(link))
        return;
    char buffer[ERROR_MAX];
    struct text text = pl_text(buffer, sizeof buffer);
    pl_text_add(&text, PEER_FORMAT " ", pl_link_peer(link));
    if (link->outlet) {
        const struct channel *channel = link->connection->channel;
        pl_text_add(&text, "on %s/%s ", link->device->transport->name, link->device->name);
        link->taken = link->outlet->taken(link->outlet, 0);
        link->delivered = channel ? pl_channel_delivered(channel) : link->taken;
    }
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(&text, format, arguments);
    va_end(arguments);

    bool orderly = status == PLAIT_ERR_PEER_CLOSED || status == PLAIT_ERR_CANCELED;
    pl_log(&link->links->site.log, orderly ? LOG_DEBUG : LOG_ERROR, "%s", buffer);
    if (!orderly)
        count(link, LINKS_FAILED);
    link->error = strdup(buffer);
    link->status = status;
    link->state = LINK_FAILING;
    link->inline_limit = 0;
    pl_map_remove(&link->links->by_peer, &link->entry);
    pl_link_schedule(link);
}

enum reading pl_link_refuse(struct link *link, const char *what)
{
    pl_link_fail(link, PLAIT_ERR_PROTOCOL, "sent %s; check that it runs a sound build of Plait",
                 what);
    return READ_STOP;
}

const char *pl_link_error(const struct link *link)
{
    if (link->error)
        return link->error;
    return pl_link_failed(link) ? plait_status_text(link->status) : "the peer gave up the link";
}

static void lane_failed(struct lane *lane, plait_status status, const char *cause)
{
    struct link *link = lane->link;
    if (lane->state != LANE_STARTED) {
        pl_handshake_lane_failed(lane, cause);
    } else if (link->connection->peer_said_farewell) {
        pl_link_fail(link, PLAIT_ERR_PEER_CLOSED, "has closed its worker; close the endpoint");
    } else if (link->state == LINK_AGREED || link->state == LINK_RETIRED) {
        link->state = LINK_RETIRED;
        pl_link_schedule(link);
    } else {
        pl_link_fail(link, status,
                     "was lost: %s; check whether its process is alive, and close the endpoint",
                     cause);
    }
}

static void lane_ready(struct lane *lane)
{
    if (lane->link->connection->channel)
        pl_channel_written(lane->link->connection->channel);
    pl_link_schedule(lane->link);
}

static enum reading unknown_frame(struct link *link, const struct frame *frame)
{
    (void)frame;
    return pl_link_refuse(link, "a frame of an unknown type");
}

static const struct lane_handlers lane_handlers = {
    .accepted = pl_handshake_accepted,
    .greeting = pl_handshake_greeting,
    .ready = lane_ready,
    .failed = lane_failed,
    .frames = pl_channel_frames,
    .chunk = pl_bulk_chunk_packet,
    .place = pl_bulk_place,
};

static plait_status open_site(struct site *site, const struct inventory *inventory,
                              const char *name)
{
    plait_status status = pl_loop_open(&site->loop);
    while (status == PLAIT_OK && site->id == 0) {
        int result = pl_sys_random(&site->id);
        if (result < 0)
            status = pl_fail_system("draw a worker's id", -result);
    }
    site->inventory = inventory;
    site->handlers = &lane_handlers;
    site->log.level = inventory->log.level;
    if (name)
        snprintf(site->log.name, sizeof site->log.name, "%s", name);
    else
        snprintf(site->log.name, sizeof site->log.name, "%016" PRIx64, site->id);
    pl_counters_init(&site->counters);
    for (size_t type = 0; type < FRAME_TYPE_COUNT; type++)
        site->frame_handlers[type] = unknown_frame;
    site->frame_handlers[FRAME_RETIRE] = pl_retire_frame;
    pl_bulk_handle_frames(site->frame_handlers);
    return status;
}

plait_status pl_links_open(struct links *links, const struct inventory *inventory, const char *name,
                           const struct link_handlers *handlers)
{
    struct site *site = &links->site;
    links->handlers = handlers;
    links->blocks = pl_channel_pool();
    pl_list_init(&links->all);
    pl_list_init(&links->strangers);
    plait_status status = open_site(site, inventory, name);
    for (size_t i = 0; i < inventory->device_count; i++) {
        links->thresholds[i] = pl_thresholds(&inventory->settings, inventory->devices[i].costs);
        pl_device_counters(site, &inventory->devices[i]);
    }
    for (size_t id = 0; id < TRANSPORT_COUNT && status == PLAIT_OK; id++)
        if (inventory->enabled[id])
            status = pl_transports[id]->open(site, &links->transports[id]);
    if (status == PLAIT_OK)
        links->address = pl_address_build(links->address_bytes, site, pl_location_here(site->id),
                                          links->transports);
    return status;
}

static void drain_tasks(struct links *links)
{
    while (pl_loop_run_tasks(&links->site.loop) > 0)
        continue;
}

void pl_links_shut(struct links *links)
{
    links->closing = true;
    while (!pl_list_empty(&links->strangers))
        pl_link_close_lane(CONTAINER_OF(pl_list_pop(&links->strangers), struct lane, node));
    LIST_EACH (node, &links->all) {
        struct link *link = CONTAINER_OF(node, struct link, node);
        if (link->outlet && !pl_link_failed(link))
            pl_handshake_farewell(link);
        pl_link_fail(link, PLAIT_ERR_CANCELED, "was given up, because this worker was closed");
    }
    drain_tasks(links);
}

void pl_links_close(struct links *links)
{
    drain_tasks(links);
    for (size_t id = 0; id < TRANSPORT_COUNT; id++)
        if (links->transports[id])
            pl_transports[id]->close(links->transports[id]);
    pl_loop_close(&links->site.loop);
    pl_map_close(&links->by_peer);
    pl_ids_close(&links->transfers);
    pl_pool_close(&links->blocks);
}
