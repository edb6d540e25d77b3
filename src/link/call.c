/* A link that is made through a listener: calling, accepting, and closing it. */
#include "link/call.h"

#include "link/admission.h"
#include "link/greeting.h"
#include "link/paths.h"
#include "transport/door.h"

static uint8_t *copy_address(const struct address *peer)
{
    uint8_t *copy = malloc(peer->size);
    return copy ? memcpy(copy, peer->bytes, peer->size) : NULL;
}

/* On failure the link has failed. */
static bool learn_address(struct link *link, const struct address *server)
{
    link->call->address = copy_address(server);
    if (!link->call->address)
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "cannot be connected: no memory is left");
    return link->call->address;
}

/* Makes the link, and starts its connection. `peer` is NULL at the client. */
static plait_status create(struct links *links, uint64_t id, const struct address *peer,
                           size_t data_size, struct link **out)
{
    if (links->closing)
        return FAIL(PLAIT_ERR_CANCELED, "the worker is closing");
    if (pl_link_find(links, id))
        return FAIL(PLAIT_ERR_PROTOCOL, "the call has the id of another link; call again");
    struct call *call = calloc(1, sizeof *call + data_size);
    uint8_t *address = call && peer ? copy_address(peer) : NULL;
    struct link *link = call && (address || !peer) ? pl_link_create(links, id, NULL) : NULL;
    if (!link) {
        free(address);
        free(call);
        return pl_fail_memory("a link");
    }
    *call =
        (struct call){.address = address, .link = link, .looked_up.fd = -1, .data_size = data_size};
    const struct inventory *inventory = links->site.inventory;
    const struct device *device = pl_inventory_find(inventory, TRANSPORT_TCP);
    pl_link_use_device(link, device ? device : &inventory->devices[inventory->device_count - 1]);
    link->call = call;
    link->wanted = true;
    link->users = 1;
    pl_link_begin(link);
    *out = link;
    return PLAIT_OK;
}

static void dial_place(struct link *link, const struct place *place)
{
    if (place->count == 0)
        pl_link_fail(link, PLAIT_ERR_UNREACHABLE,
                     "cannot be reached: the host '%s' cannot be found: %s", place->name,
                     place->failure);
    else if (!pl_link_failed(link) && pl_paths_open_call(link, place->addresses, place->count))
        pl_paths_dial(link);
    pl_link_review(link);
}

static void finish_lookup(struct call *call, struct place *place)
{
    pl_lookup_finish(call->lookup, place);
    call->lookup = NULL;
    pl_watch_close(&call->link->links->site.loop, &call->looked_up);
}

void pl_call_stop(struct link *link)
{
    struct place place;
    if (link->call->lookup)
        finish_lookup(link->call, &place);
}

static void looked_up(struct watch *watch, uint32_t events)
{
    (void)events;
    struct call *call = CONTAINER_OF(watch, struct call, looked_up);
    struct place place;
    finish_lookup(call, &place);
    dial_place(call->link, &place);
}

static void look_up(struct link *link, const struct place *place)
{
    struct call *call = link->call;
    struct loop *loop = &link->links->site.loop;
    int result = pl_sys_event_open();
    call->looked_up = (struct watch){result, 0, looked_up};
    if (result >= 0)
        result = pl_watch_set(loop, &call->looked_up, EPOLLIN);
    if (result >= 0)
        result = pl_lookup_start(place, call->looked_up.fd, &call->lookup);
    if (result < 0) {
        pl_watch_close(loop, &call->looked_up);
        plait_status status = pl_fail_system("start looking up its name", -result);
        pl_link_fail(link, status, "cannot be reached: %s", plait_last_error());
    }
    pl_link_review(link);
}

plait_status pl_call_prepare(struct links *links, const void *data, size_t size, struct link **out)
{
    uint64_t id = 0;
    int result = pl_sys_random(&id);
    if (result < 0)
        return pl_fail_system("draw a call's id", -result);
    plait_status status = create(links, CALL_ID | (id & ~UINT64_C(1)), NULL, size, out);
    if (status == PLAIT_OK)
        pl_copy((*out)->call->data, data, size);
    return status;
}

void pl_call_place(struct link *link, const struct place *place)
{
    if (pl_link_failed(link))
        return;
    if (place->name[0])
        look_up(link, place);
    else
        dial_place(link, place);
}

/* A call cannot be repeated, as the server would see two. So its lane is not given up lightly. */
void pl_call_dialed(struct lane *lane)
{
    struct call *call = lane->link->call;
    const struct route *route = &lane->path->candidate.route;
    lane->state = LANE_CALLING;
    lane->patience = pl_setting(lane->site, SETTING_PEER_TIMEOUT);
    call->remote = pl_door_address(route->entry, route->entry_size);
    pl_door_ends(lane, &call->local, NULL);
    pl_admission_knock(lane);
}

void pl_call_hear_accept(struct lane *lane, struct reader *reader)
{
    struct link *link = lane->link;
    struct address server;
    unsigned rail;
    const char *fault = pl_greeting_accept(reader, &rail, &server);
    if (fault) {
        pl_link_fail(link, PLAIT_ERR_PROTOCOL, "answered the call, but %s", fault);
    } else if (learn_address(link, &server)) {
        bool can_carry = lane->device && rail != RAIL_NONE;
        pl_paths_open(link, can_carry ? &link->call->remote : NULL, lane->device, rail);
    }
    lane->state = LANE_PARKED;
    pl_link_review(link);
}

bool pl_call_overtaken(struct link *link, const struct address *server)
{
    struct lane *calling = pl_link_find_lane(link, LANE_CALLING);
    if (calling)
        pl_link_close_lane(calling);
    pl_call_stop(link);
    pl_paths_close(link->connection);
    return learn_address(link, server);
}

plait_status pl_call_accept(struct links *links, plait_call *call, struct link **out)
{
    struct address client = pl_address_view(call->address);
    plait_status status = create(links, call->id, &client, 0, out);
    if (status != PLAIT_OK || pl_link_failed(*out)) {
        pl_call_reject(call, status != PLAIT_OK ? plait_last_error() : pl_link_error(*out));
        return status;
    }
    struct link *link = *out;
    struct lane *lane = NULL;
    link->call->local = call->local;
    link->call->remote = call->remote;
    plait_status adopted = pl_door_adopt(links->transports[TRANSPORT_TCP], call->fd, &lane);
    free(call);
    if (adopted != PLAIT_OK) {
        pl_link_fail(link, adopted, "cannot be connected: %s", plait_last_error());
        return PLAIT_OK;
    }
    lane->link = link;
    lane->state = LANE_ACCEPTED;
    lane->patience = pl_setting(lane->site, SETTING_PEER_TIMEOUT);
    pl_list_append(&link->connection->lanes, &lane->node);
    pl_greet_accept(lane);
    return PLAIT_OK;
}

/* A side closes the call's socket only when it has given up, or has a lane that the other knows of.
 */
void pl_call_lane_failed(struct lane *lane, plait_status status, const char *cause)
{
    struct link *link = lane->link;
    const struct list *lanes = &link->connection->lanes;
    if (lane->state == LANE_CALLING && lane->reached)
        pl_link_fail(link, PLAIT_ERR_UNREACHABLE,
                     "cannot be reached: the call ended before it was answered: %s; check that a "
                     "Plait listener is at that port, and call again",
                     cause);
    else if (lane->state == LANE_ACCEPTED && status == PLAIT_ERR_PEER_CLOSED &&
             link->state == LINK_CONNECTING && lanes->next == lanes->previous)
        pl_verdict_part(link, PARTING_CALL_CLOSED);
}

void pl_call_consider_closing(struct link *link)
{
    if (link->state == LINK_CONNECTING
            ? link->users + link->holds == 0 && pl_list_empty(&link->queue)
            : pl_link_is_unused(link) &&
                  pl_link_reached(link, link->outlet->position, false) == PLAIT_OK)
        pl_link_fail(link, PLAIT_ERR_CANCELED, "was given up, because its endpoint was closed");
}
