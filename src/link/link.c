/* A worker's table of links, and each link's life: made, used, torn down, freed. */
#include "link/link.h"

#include "link/admission.h"
#include "link/bulk.h"
#include "link/call.h"
#include "link/channel.h"
#include "link/greeting.h"
#include "link/pairs.h"
#include "link/paths.h"
#include "link/rails.h"
#include "link/remote.h"

void pl_link_use_device(struct link *link, const struct device *device)
{
    link->thresholds = &link->links->thresholds[device - link->links->site.inventory->devices];
}

const struct device *pl_link_device(const struct link *link)
{
    return &link->links->site.inventory->devices[link->thresholds - link->links->thresholds];
}

static enum parting parting_of(const struct link *link)
{
    if (link->links->closing)
        return PARTING_WORKER_CLOSED;
    return link->status == PLAIT_ERR_CANCELED ? PARTING_CALL_CLOSED : PARTING_LINK_ENDED;
}

void pl_link_close_lane(struct lane *lane)
{
    /* The peer may have started it, and would take its silent end for a death. */
    if (lane->state == LANE_WELCOMING && pl_link_failed(lane->link))
        pl_greet_farewell(lane, parting_of(lane->link));
    if (lane->path)
        lane->path->lane = NULL;
    if (lane->link && lane->link->connection)
        pl_pairs_note_change(lane->link->connection);
    pl_list_remove(&lane->node);
    lane->ops->close(lane);
}

static void close_lanes(struct list *lanes)
{
    while (!pl_list_empty(lanes))
        pl_link_close_lane(pl_lane_at(pl_list_pop(lanes)));
}

struct lane *pl_link_find_lane(const struct link *link, enum lane_state state)
{
    LIST_EACH (node, &link->connection->lanes)
        if (pl_lane_at(node)->state == state)
            return pl_lane_at(node);
    return NULL;
}

static void destroy(struct link *link)
{
    pl_map_remove(&link->links->by_peer, &link->entry);
    pl_list_remove(&link->node);
    pl_task_cancel(&link->task);
    if (link->call)
        free(link->call->address);
    free(link->call);
    free(link->ruin);
    link->links->handlers->destroy(link);
}

/* Lanes that the peer has dialed meanwhile are moved to `kept`, unless that is NULL. */
static void end_connection(struct link *link, struct list *kept)
{
    struct connection *connection = link->connection;
    LIST_EACH (node, &connection->lanes)
        if (kept && pl_lane_at(node)->state == LANE_CALLED) {
            pl_list_remove(node);
            pl_list_append(kept, node);
        }
    close_lanes(&connection->lanes);
    pl_paths_close(connection);
    pl_timer_stop(&connection->delivery);
    pl_timer_stop(&connection->review);
    link->connection = NULL;
}

static void tear_down(struct link *link, plait_status status, struct list *kept)
{
    struct connection *connection = link->connection;
    if (connection && link->outlet) {
        /* The lanes must let go of the callers' buffers before their operations end. */
        struct list transfers;
        pl_bulk_stop(link, &transfers);
        pl_rails_close(link, parting_of(link));
        pl_channel_close(connection->channel);
        connection->lane = NULL;
        connection->channel = NULL;
        link->outlet = NULL;
        pl_remote_abandon(link);
        pl_bulk_abandon(&transfers, status);
    }
    pl_queue_abandon(link, status);
    if (connection)
        end_connection(link, kept);
    if (link->call)
        pl_call_stop(link);
    link->links->handlers->lost(link, connection);
    free(connection);
}

static void review(struct link *link)
{
    struct connection *connection = link->connection;
    connection->unreviewed = false;
    pl_handshake_advance(link);
    uint64_t next = pl_paths_dial(link);
    pl_pairs_review(link);
    next = pl_min(next, pl_rails_choose(link));
    next = pl_min(next, pl_verdict_reach(link));
    if (next == UINT64_MAX)
        pl_timer_stop(&connection->review);
    else
        pl_timer_start(&link->links->site.loop, &connection->review,
                       next - pl_min(next, pl_sys_now()));
}

static void finish_retiring(struct link *link)
{
    struct list lanes;
    pl_list_init(&lanes);
    if (link->outlet)
        pl_link_counters(link)[LINKS_RETIRED]++;
    tear_down(link, PLAIT_ERR_PEER_CLOSED, &lanes);
    link->state = LINK_IDLE;
    link->wanted &= link->users > 0 || !pl_list_empty(&link->queue);
    if ((link->wanted || !pl_list_empty(&lanes)) && pl_link_begin(link)) {
        pl_list_move(&link->connection->lanes, &lanes);
        review(link);
    }
    close_lanes(&lanes);
}

static void run_cards(struct link *link)
{
    if (link->connection->pairs.stale)
        pl_pairs_tell(link);
    pl_remote_run(link);
}

static void run(struct task *task)
{
    struct link *link = CONTAINER_OF(task, struct link, task);
    if (link->connection && UNLIKELY(link->connection->unreviewed))
        review(link);
    switch (link->state) {
    case LINK_CONNECTING:
        if (link->call)
            pl_call_consider_closing(link);
        break;
    case LINK_CONNECTED:
    case LINK_RETIRING:
    case LINK_AGREED:
        if (link->connection && link->connection->pairs.in_use)
            run_cards(link);
        pl_queue_run(link);
        if (link->call)
            pl_call_consider_closing(link);
        else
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
    case LINK_FAILED:
        break;
    }
    if (link->users + link->holds == 0 && (link->state == LINK_IDLE || link->state == LINK_FAILED))
        destroy(link);
}

struct link *pl_link_find(struct links *links, plait_id id)
{
    struct map_node *entry = pl_map_find(&links->by_peer, id);
    return entry ? CONTAINER_OF(entry, struct link, entry) : NULL;
}

uint8_t *pl_link_address(const struct link *link)
{
    return link->call ? link->call->address : pl_unconst(link + 1);
}

struct link *pl_link_create(struct links *links, plait_id id, const struct address *peer)
{
    struct link *link = links->handlers->create(peer ? peer->size : 0);
    if (!link)
        return NULL;
    if (peer)
        memcpy(link + 1, peer->bytes, peer->size);
    link->links = links;
    link->entry.key = id;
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
    *link = pl_link_find(links, peer);
    if (!*link)
        return FAIL(PLAIT_ERR_UNREACHABLE,
                    PEER_FORMAT " is not linked to this worker; open the endpoint by its address",
                    peer);
    (*link)->users++;
    return PLAIT_OK;
}

static plait_status create_reachable(struct links *links, const struct address *peer,
                                     struct link **link)
{
    struct routes routes;
    pl_routes_find(links->site.inventory, &links->address, peer, &routes);
    if (routes.shortage)
        return pl_routes_fail(&routes);
    if (routes.usable == 0) {
        char buffer[ERROR_MAX];
        struct text reasons = pl_text(buffer, sizeof buffer);
        pl_routes_explain_rejected(&routes, &reasons);
        return FAIL(PLAIT_ERR_UNREACHABLE, "no lane fits " PEER_FORMAT ". %s", peer->worker,
                    buffer);
    }
    *link = pl_link_create(links, peer->worker, peer);
    if (!*link)
        return pl_fail_memory("a link");
    uint8_t *secret = pl_link_address(*link) + ADDRESS_SECRET_AT;
    pl_pass_make(secret, links->site.id, secret);
    pl_link_use_device(*link, pl_routes_best(&routes));
    return PLAIT_OK;
}

plait_status pl_link_acquire(struct links *links, const struct address *peer, struct link **out)
{
    if (links->closing)
        return FAIL(PLAIT_ERR_CANCELED, "the worker is closing");
    /* A peer that has dialed in is reachable, even if it could not be dialed. */
    *out = pl_link_find(links, peer->worker);
    plait_status status = *out ? PLAIT_OK : create_reachable(links, peer, out);
    if (status == PLAIT_OK)
        (*out)->users++;
    return status;
}

void pl_link_release(struct link *link)
{
    if (--link->users > 0)
        return;
    link->wanted = link->call || !pl_list_empty(&link->queue);
    if (link->connection) {
        link->connection->should_retire = true;
        link->connection->unreviewed |= link->state == LINK_CONNECTING;
    }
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

static void delivery_due(struct timer *timer)
{
    pl_link_schedule(CONTAINER_OF(timer, struct connection, delivery)->link);
}

static void review_due(struct timer *timer)
{
    pl_link_review(CONTAINER_OF(timer, struct connection, review)->link);
}

bool pl_link_begin(struct link *link)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "cannot be connected: no memory is left");
        return false;
    }
    struct list *lists[] = {&connection->urgent,   &connection->unwritten, &connection->awaiting,
                            &connection->lanes,    &connection->resting,   &connection->pushing,
                            &connection->helping,  &connection->pulling,   &connection->unbegun,
                            &connection->started,  &connection->histories, &connection->grounded,
                            &connection->flying,   &connection->landed,    &connection->stranded,
                            &connection->outbound, &connection->inbound,   &connection->held};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        pl_list_init(lists[i]);
    pl_timer_init(&connection->delivery, delivery_due);
    pl_timer_init(&connection->review, review_due);
    connection->session = ++link->links->sessions;
    connection->link = link;
    connection->should_retire = link->wanted && link->users == 0;
    link->connection = connection;
    link->state = LINK_CONNECTING;
    link->links->handlers->begun(link);
    return true;
}

void pl_link_connect(struct link *link)
{
    bool was_wanted = link->wanted;
    link->wanted = true;
    if (link->state == LINK_IDLE ? pl_link_begin(link)
                                 : link->state == LINK_CONNECTING && !was_wanted) {
        link->connection->outage = (struct outage){0};
        review(link);
    }
}

void pl_link_fail(struct link *link, plait_status status, const char *format, ...)
{
    if (pl_link_failed(link))
        return;
    char buffer[ERROR_MAX];
    struct text text = pl_text(buffer, sizeof buffer);
    pl_text_add(&text, PEER_FORMAT " ", pl_link_peer(link));
    /* A connection's id is random, so only its socket address tells the user which one it is. */
    if (link->call && link->call->remote.any.sa_family) {
        pl_text_add(&text, "at ");
        pl_text_add_socket(&text, &link->call->remote.any);
        pl_text_add(&text, " ");
    }
    struct ruin ruin = {0};
    if (link->outlet) {
        const struct channel *channel = link->connection->channel;
        const struct device *device = pl_link_device(link);
        pl_text_add(&text, "on %s/%s ", device->transport->name, device->name);
        ruin.taken = link->outlet->taken(link->outlet, 0);
        ruin.delivered = channel ? pl_channel_ever_delivered(channel) : ruin.taken;
    }
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(&text, format, arguments);
    va_end(arguments);

    bool orderly = status == PLAIT_ERR_PEER_CLOSED || status == PLAIT_ERR_CANCELED;
    pl_log(&link->links->site.log, orderly ? LOG_DEBUG : LOG_ERROR, "%s", buffer);
    if (!orderly)
        pl_link_counters(link)[LINKS_FAILED]++;
    size_t size = strlen(buffer) + 1;
    link->ruin = malloc(sizeof ruin + size);
    if (link->ruin) {
        *link->ruin = ruin;
        memcpy(link->ruin->error, buffer, size);
    }
    link->status = (int16_t)status;
    link->state = LINK_FAILING;
    if (link->outlet && link->connection->lane)
        link->connection->lane->muted = true;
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
    if (link->ruin)
        return link->ruin->error;
    return pl_link_failed(link) ? plait_status_text(link->status) : "the peer gave up the link";
}

static void lane_failed(struct lane *lane, plait_status status, const char *cause)
{
    if (lane->state == LANE_STARTED)
        pl_rails_lane_failed(lane, status, cause);
    else
        pl_handshake_lane_failed(lane, status, cause);
}

static void lane_ready(struct lane *lane)
{
    if (lane->state == LANE_PROVING) {
        pl_handshake_start(lane);
        return;
    }
    if (lane->link->connection->channel)
        pl_channel_written(lane->link->connection->channel, lane);
    pl_link_schedule(lane->link);
}

static enum reading unknown_frame(struct link *link, const struct frame *frame)
{
    (void)frame;
    return pl_link_refuse(link, "a frame of an unknown type");
}

static const struct lane_handlers lane_handlers = {
    .accepted = pl_handshake_accepted,
    .crowded = pl_strangers_shed,
    .greeting = pl_handshake_greeting,
    .ready = lane_ready,
    .moved = pl_remote_moved,
    .failed = lane_failed,
    .frames = pl_channel_frames,
    .chunk = pl_fetch_chunk_packet,
    .place = pl_fetch_place,
};

static plait_status open_site(struct site *site, const struct inventory *inventory,
                              const char *name)
{
    plait_status status = pl_loop_open(&site->loop);
    while (status == PLAIT_OK && site->id == 0) {
        int result = pl_sys_random(&site->id);
        if (result < 0)
            status = pl_fail_system("draw a worker's id", -result);
        site->id &= ~CALL_ID;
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
    site->frame_handlers[FRAME_LOST] = pl_rails_lost_frame;
    pl_offer_handle_frames(site->frame_handlers);
    pl_fetch_handle_frames(site->frame_handlers);
    return status;
}

static plait_status draw_secret(uint8_t *secret)
{
    for (size_t done = 0; done < SECRET_SIZE; done += 8) {
        uint64_t value;
        int result = pl_sys_random(&value);
        if (result < 0)
            return pl_fail_system("draw a worker's secret", -result);
        pl_store(secret + done, 8, value);
    }
    return PLAIT_OK;
}

plait_status pl_links_open(struct links *links, const struct inventory *inventory, const char *name,
                           const struct link_handlers *handlers)
{
    struct site *site = &links->site;
    links->handlers = handlers;
    links->blocks = pl_channel_pool();
    pl_list_init(&links->all);
    pl_list_init(&links->silent);
    pl_list_init(&links->challenged);
    uint8_t secret[SECRET_SIZE];
    plait_status status = open_site(site, inventory, name);
    if (status == PLAIT_OK)
        status = draw_secret(secret);
    if (status == PLAIT_OK)
        status = draw_secret(links->nonce_key);
    for (size_t i = 0; i < inventory->device_count; i++) {
        links->thresholds[i] = pl_thresholds(&inventory->settings, inventory->devices[i].costs);
        pl_device_counters(site, &inventory->devices[i]);
    }
    /* Clients and servers meet over TCP even where it has no device to carry their data. */
    for (size_t id = 0; id < TRANSPORT_COUNT && status == PLAIT_OK; id++)
        if (inventory->enabled[id] || id == TRANSPORT_TCP)
            status = pl_transports[id]->open(site, &links->transports[id]);
    struct location location;
    if (status == PLAIT_OK)
        status = pl_location_here(site->id, &location);
    if (status == PLAIT_OK)
        links->address =
            pl_address_build(links->address_bytes, site, location, secret, links->transports);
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
    pl_strangers_close(links, NULL);
    LIST_EACH (node, &links->all)
        pl_link_fail(CONTAINER_OF(node, struct link, node), PLAIT_ERR_CANCELED,
                     "was given up, because this worker was closed");
    drain_tasks(links);
}

void pl_links_close(struct links *links)
{
    drain_tasks(links);
    for (size_t id = 0; id < TRANSPORT_COUNT; id++)
        if (links->transports[id])
            pl_transports[id]->close(links->transports[id]);
    pl_staging_close(links->staging);
    pl_loop_close(&links->site.loop);
    pl_map_close(&links->by_peer);
    pl_ids_close(&links->transfers);
    pl_pool_close(&links->blocks);
}
