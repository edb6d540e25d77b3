/* Opening and closing a worker's protocols, and passing a link's end on to them. */
#include "protocol/engine.h"

#include "protocol/access.h"
#include "protocol/am.h"
#include "protocol/budget.h"
#include "protocol/flow.h"
#include "protocol/receive.h"
#include "protocol/stream.h"

const struct link pl_closed_gate;

static struct peer *peer_at(struct list *node)
{
    return pl_peer(CONTAINER_OF(node, struct link, node));
}

static struct link *create_peer(size_t room)
{
    struct peer *peer = calloc(1, sizeof *peer + room);
    if (!peer)
        return NULL;
    pl_list_init(&peer->flows);
    return &peer->link;
}

static void destroy_peer(struct link *link)
{
    LIST_EACH (node, &pl_peer(link)->flows)
        pl_flow_abort(pl_flow_at(node));
    free(pl_peer(link)->dealings);
    free(pl_peer(link));
}

static void link_lost(struct link *link, struct connection *connection)
{
    if (connection)
        pl_arrivals_link_lost(link, connection);
    pl_accesses_link_lost(link);
    if (pl_link_failed(link))
        pl_streams_link_failed(link);
    if (pl_link_failed(link) && pl_engine(link)->teams.link_failed)
        pl_engine(link)->teams.link_failed(link);
    LIST_EACH (node, &pl_peer(link)->flows)
        pl_flow_link_lost(pl_flow_at(node));
}

void pl_engine_serve(struct engine *engine, enum service service, frame_handler handler,
                     void (*assembled)(struct link *, plait_message *))
{
    for (enum form form = FORM_INLINE; form < FORM_COUNT; form++)
        engine->links.site.frame_handlers[pl_message_type(service, form)] = handler;
    engine->assembled[service] = assembled;
}

static void lane_changed(struct link *link, const plait_lane_event *event)
{
    if (pl_engine(link)->lane_changed)
        pl_engine(link)->lane_changed(pl_engine(link), event);
}

static const struct link_handlers link_handlers = {
    create_peer,      destroy_peer,     link_lost,      lane_changed,
    pl_budget_charge, pl_budget_refund, pl_budget_begin};

static void gate(struct engine *engine)
{
    engine->gated = engine->inbox.gated = true;
}

plait_status pl_engine_open(struct engine *engine, const struct inventory *inventory,
                            const char *name)
{
    plait_status status = pl_links_open(&engine->links, inventory, name, &link_handlers);
    pl_completions_init(&engine->completions, &engine->links.site.loop);
    pl_list_init(&engine->unflushed);
    pl_arrivals_open(engine);
    pl_budget_open(engine);
    pl_inbox_open(engine);
    pl_ams_open(engine);
    pl_streams_open(engine);
    pl_accesses_open(engine);
    if (inventory->detects_memory)
        gate(engine);
    return status;
}

void pl_engine_share(struct engine *engine, const struct lock_handlers *lock)
{
    gate(engine);
    engine->completions.lock = lock;
    pl_ams_defer(engine);
}

void pl_engine_wind_down(struct engine *engine)
{
    LIST_EACH (node, &engine->links.all)
        LIST_EACH (flow_node, &peer_at(node)->flows)
            pl_flow_wind_down(pl_flow_at(flow_node));
}

static plait_status peer_settled(struct peer *peer)
{
    struct link *link = &peer->link;
    if (pl_bulk_owes_receipt(link))
        return PLAIT_PENDING;
    plait_status result = PLAIT_OK;
    LIST_EACH (node, &peer->flows) {
        struct flow *flow = pl_flow_at(node);
        plait_status status =
            pl_list_empty(&flow->pending) ? pl_flow_reached(flow, true) : PLAIT_PENDING;
        if (status == PLAIT_PENDING)
            return status;
        if (status != PLAIT_OK)
            result = status;
    }
    return result;
}

plait_status pl_engine_settled(struct engine *engine)
{
    plait_status result = PLAIT_OK;
    struct link *culprit = NULL;
    struct list *all = &engine->links.all;
    /* All are asked, so that all acknowledgements are on their way at once. The last that is
     * pending goes to the front, and the others are not asked again until it has settled. */
    LIST_EACH (node, all) {
        plait_status status = peer_settled(peer_at(node));
        if (status == PLAIT_PENDING || (status != PLAIT_OK && !culprit)) {
            result = status;
            culprit = &peer_at(node)->link;
        }
        if (status == PLAIT_PENDING && engine->straggling && node == all->next)
            break;
    }
    engine->straggling = result == PLAIT_PENDING;
    if (engine->straggling) {
        pl_list_remove(&culprit->node);
        pl_list_append(all->next, &culprit->node);
    }
    if (result == PLAIT_PENDING)
        pl_set_error("the worker's close timed out before " PEER_FORMAT " had all that was sent; "
                     "check that the peer makes progress and receives it",
                     pl_link_peer(culprit));
    else if (culprit)
        pl_set_error("sends may be lost: %s", pl_link_error(culprit));
    return result;
}

void pl_engine_shut(struct engine *engine)
{
    pl_engine_wind_down(engine);
    pl_links_shut(&engine->links);
    pl_inbox_shut(engine);
}

void pl_engine_close(struct engine *engine)
{
    /* Every link has failed, so one that loses its last user is freed only by its task. */
    LIST_EACH (node, &engine->links.all)
        LIST_EACH (flow_node, &peer_at(node)->flows)
            pl_flow_abort(pl_flow_at(flow_node));
    pl_inbox_close(engine);
    pl_ams_close(engine);
    pl_streams_close(engine);
    pl_slabs_close(&engine->small_messages);
    pl_links_close(&engine->links);
    pl_accesses_close(engine);
}
