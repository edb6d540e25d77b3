/* Choosing lanes, with a reason for each one rejected, and deriving thresholds from their costs. */
#include "link/route.h"

static const char not_offered[] =
    "the peer does not offer it; see its PLAIT_TRANSPORTS, PLAIT_DEVICES and plait info";

static const char finding[] = "find out whether the peer is on this host";

static enum distance distance_between(const struct address *own, const struct address *peer,
                                      int *shortage)
{
    if (own->worker == peer->worker)
        return SAME_WORKER;
    if (!own->location.network || !peer->location.network) {
        int answer = pl_shm_is_near(peer->worker);
        *shortage = answer < 0 ? -answer : 0;
        return answer > 0 ? SAME_NETWORK_STACK : ANY_HOST;
    }
    if (own->location.host != peer->location.host)
        return OTHER_HOST;
    return own->location.network == peer->location.network ? SAME_NETWORK_STACK : SAME_HOST;
}

static bool goes_before(const struct candidate *a, const struct candidate *b)
{
    if (a->route.reason || b->route.reason)
        return !a->route.reason;
    if (a->transport != b->transport)
        return a->transport->id < b->transport->id;
    return a->route.rank < b->route.rank;
}

static void insert(struct routes *routes, struct candidate candidate)
{
    if (routes->count == ROUTES_MAX)
        return;
    size_t at = routes->count++;
    for (; at > 0 && goes_before(&candidate, &routes->list[at - 1]); at--)
        routes->list[at] = routes->list[at - 1];
    routes->list[at] = candidate;
    routes->usable += !candidate.route.reason;
}

static void add_transport(const struct inventory *inventory,
                          const struct transport_class *transport, enum distance distance,
                          const struct address *peer, struct routes *routes)
{
    struct candidate candidate = {.transport = transport};
    if (!inventory->enabled[transport->id] && !pl_inventory_find(inventory, transport->id)) {
        candidate.route.reason = "PLAIT_TRANSPORTS leaves it out here";
        insert(routes, candidate);
        return;
    }
    bool offered = false;
    struct reader entries = pl_address_entries(peer);
    for (struct record_entry entry; pl_record_next(&entries, &entry);) {
        if (entry.transport != transport->id)
            continue;
        candidate.route =
            (struct route){.entry = entry.bytes, .entry_size = entry.size, .peer = peer->worker};
        candidate.route.reason = transport->judge(inventory, distance, &candidate.route);
        insert(routes, candidate);
        offered = true;
    }
    if (!offered) {
        candidate.route.reason = not_offered;
        insert(routes, candidate);
    }
}

static const struct route *first_usable(const struct routes *routes, enum transport_id id)
{
    for (size_t i = 0; i < routes->usable; i++)
        if (routes->list[i].transport->id == id)
            return &routes->list[i].route;
    return NULL;
}

/* Why a route that fits is of no use beside the others, or NULL. */
static const char *fault_among(const struct routes *routes, const struct candidate *candidate)
{
    const struct route *route = &candidate->route;
    if (candidate->transport->id == TRANSPORT_VERBS)
        return first_usable(routes, TRANSPORT_TCP) ? NULL
                                                   : "it is set up over TCP, which has no route";
    if (candidate->transport->id != TRANSPORT_TCP)
        return NULL;
    if (route->device->rail & RAIL_AUXILIARY && !first_usable(routes, TRANSPORT_VERBS))
        return "PLAIT_TRANSPORTS or PLAIT_DEVICES leaves it out here";
    if (route->rail & RAIL_AUXILIARY && !first_usable(routes, TRANSPORT_VERBS))
        return not_offered;
    /* They all lead through the same kernel to the same worker, so if the best fails so do they. */
    if (routes->distance <= SAME_NETWORK_STACK && route != first_usable(routes, TRANSPORT_TCP))
        return "not needed on the same host";
    return NULL;
}

static void weed(struct routes *routes)
{
    struct routes all = *routes;
    routes->count = routes->usable = 0;
    for (size_t i = 0; i < all.count; i++) {
        struct candidate candidate = all.list[i];
        if (i < all.usable)
            candidate.route.reason = fault_among(&all, &all.list[i]);
        insert(routes, candidate);
    }
}

const struct device *pl_routes_best(const struct routes *routes)
{
    const struct route *card = first_usable(routes, TRANSPORT_VERBS);
    return (card && routes->list[0].transport->is_network ? card : &routes->list[0].route)->device;
}

static void find_at(enum distance distance, const struct inventory *inventory,
                    const struct address *peer, struct routes *routes)
{
    routes->distance = distance;
    routes->count = routes->usable = 0;
    for (size_t id = 0; id < TRANSPORT_COUNT; id++)
        add_transport(inventory, pl_transports[id], distance, peer, routes);
    weed(routes);
}

static bool offers(const struct address *peer, enum transport_id id)
{
    struct reader entries = pl_address_entries(peer);
    for (struct record_entry entry; pl_record_next(&entries, &entry);)
        if (entry.transport == id)
            return true;
    return false;
}

void pl_routes_find(const struct inventory *inventory, const struct address *own,
                    const struct address *peer, struct routes *routes)
{
    routes->count = routes->usable = 0;
    routes->shortage = 0;
    routes->distance = distance_between(own, peer, &routes->shortage);
    if (routes->shortage)
        return;
    find_at(routes->distance, inventory, peer, routes);
    /* Nothing shows where such a peer is, and it can be reached only if it is here. */
    if (routes->distance == ANY_HOST && !routes->usable && !offers(peer, TRANSPORT_SHM))
        find_at(SAME_NETWORK_STACK, inventory, peer, routes);
}

plait_status pl_routes_fail(const struct routes *routes)
{
    return pl_fail_system(finding, routes->shortage);
}

void pl_route_explain(const struct candidate *candidate, const char *reason, struct text *text)
{
    pl_text_add(text, "%s%s", text->length ? "; " : "", candidate->transport->name);
    if (candidate->transport->describe)
        candidate->transport->describe(candidate->route.entry, candidate->route.entry_size, text);
    pl_text_add(text, ": %s", reason);
}

void pl_routes_explain_rejected(const struct routes *routes, struct text *text)
{
    if (routes->shortage)
        pl_text_add(text, "%scannot %s: %s", text->length ? "; " : "", finding,
                    pl_errno_text(routes->shortage));
    for (size_t i = routes->usable; i < routes->count; i++)
        pl_route_explain(&routes->list[i], routes->list[i].route.reason, text);
}

/* Rendezvous costs two more crossings and a set-up, and then less for each byte. It starts at the
 * size where the two break even. */
static size_t break_even(const struct costs *costs, uint64_t setup)
{
    if (costs->eager_kib <= costs->bulk_kib)
        return SIZE_MAX;
    return (2 * costs->latency + setup) / (costs->eager_kib - costs->bulk_kib) * KIB;
}

struct thresholds pl_thresholds(const struct settings *settings, const struct costs *costs)
{
    uint64_t rendezvous = settings->number[SETTING_RENDEZVOUS_THRESHOLD];
    size_t even = break_even(costs, costs->setup);
    struct thresholds thresholds;
    thresholds.fragment_size = pl_min(settings->number[SETTING_FRAGMENT_SIZE], costs->payload_max);
    thresholds.fragments_max = rendezvous == SETTING_AUTO ? even : rendezvous - 1;
    bool views =
        costs->has_views && rendezvous == SETTING_AUTO && settings->number[SETTING_SHM_DIRECT];
    thresholds.viewed_min = views ? break_even(costs, 0) : SIZE_MAX;
    thresholds.eager_max = pl_min(thresholds.fragment_size, thresholds.fragments_max);
    thresholds.inline_max = pl_min(SMALL_COPY_MAX, thresholds.eager_max);
    /* Lending costs two more crossings again, and spares the kernel two passes over the data. */
    thresholds.lend_min =
        settings->number[SETTING_TCP_ZERO_COPY] ? pl_max(even, costs->lend_min) : SIZE_MAX;
    return thresholds;
}

size_t pl_shortest_lent(const struct device *device, const struct thresholds *thresholds)
{
    if (device->transport->id != TRANSPORT_TCP || thresholds->lend_min == SIZE_MAX ||
        thresholds->fragments_max == SIZE_MAX)
        return 0;
    return pl_max(thresholds->lend_min, thresholds->fragments_max + 1);
}

double pl_estimate(const struct costs *costs, const struct thresholds *thresholds, size_t size)
{
    bool eager = size <= thresholds->fragments_max;
    uint64_t fixed = eager ? costs->latency : 3 * costs->latency + costs->setup;
    uint64_t per_kib = eager ? costs->eager_kib : costs->bulk_kib;
    return ((double)fixed + (double)per_kib * (double)size / KIB) * 1e-9;
}
