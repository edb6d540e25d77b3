/* Registering memory with a context's cards, and keeping registrations for as long as they are sure
 * to show the memory that is mapped at their addresses. */
#include "base/list.h"
#include "transport/pin.h"
#include "transport/verbs/cards.h"
#include "transport/verbs/monitor.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { KEPT_MAX = 1024, PEER_RIGHTS = PIN_PEER_READ | PIN_PEER_WRITE | PIN_PEER_ATOMIC };

/* Why a registration stays true. */
enum tenure {
    FOR_ONE_TRANSFER,
    FOR_REGION, /* lent only to transfers that show its keys to no peer */
    IN_REGION,  /* a second one of a region's memory, for the other transfers */
    ON_DEMAND,  /* the cards follow the page tables */
    WATCHED
};

struct registration {
    struct pin pin;
    struct pins *pins;
    struct list node;        /* unlinked once it may not be lent again */
    const struct kind *kind; /* NULL for host memory */
    struct span span;
    unsigned rights;
    enum tenure tenure;
    size_t borrowers;
    struct ibv_mr *handles[CARDS_MAX]; /* one for each device */
};

struct pins {
    const struct cards *cards;
    const struct log *log;
    size_t watched_max;
    bool on_demand;

    /* Guards the rest, and each registration's `node` and `borrowers`. It is not held while memory
     * is registered, and the monitor's thread never takes it. */
    pthread_mutex_t mutex;
    struct list all; /* the one that was lent last comes first */
    size_t kept;     /* all but those FOR_REGION */
    size_t watched_bytes;
    uint64_t regions_closed;
    enum { MONITOR_UNTRIED, MONITOR_JOINED, MONITOR_ABSENT } monitor;
    struct follower follower;
    bool told_of_limit;
};

static struct registration *at(struct list *node)
{
    return CONTAINER_OF(node, struct registration, node);
}

static size_t size_of(struct span span)
{
    return span.end - span.start;
}

static bool covers(struct span outer, struct span inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

static void deregister(struct registration *registration)
{
    for (size_t i = 0; i < CARDS_MAX; i++) {
        if (registration->handles[i])
            registration->pins->cards->list[i].calls->dereg_mr(registration->handles[i]);
        registration->handles[i] = NULL;
    }
}

static void destroy(struct registration *registration)
{
    deregister(registration);
    free(registration);
}

static int access_of(const struct registration *registration, const struct card *card)
{
    unsigned rights = registration->rights;
    bool atomic = (rights & PIN_PEER_ATOMIC) && card->limits.atomic_cap != IBV_ATOMIC_NONE;
    return (rights & (PIN_WRITE | PIN_PEER_WRITE | PIN_PEER_ATOMIC) ? IBV_ACCESS_LOCAL_WRITE : 0) |
           (rights & PIN_PEER_READ ? IBV_ACCESS_REMOTE_READ : 0) |
           (rights & PIN_PEER_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0) |
           (atomic ? IBV_ACCESS_REMOTE_ATOMIC : 0) |
           (registration->tenure == ON_DEMAND ? IBV_ACCESS_ON_DEMAND : 0);
}

/* A device's memory goes by a dma-buf, which the card then holds itself. Either way the card knows
 * the memory by its address here. */
static struct ibv_mr *register_with(const struct card *card,
                                    const struct registration *registration)
{
    const struct kind *kind = registration->kind;
    void *data = (void *)registration->span.start;
    size_t size = size_of(registration->span);
    int access = access_of(registration, card);
    if (!kind)
        return card->calls->reg_mr(card->domain, data, size, access);
    uint64_t offset = 0;
    int fd = kind->open_dma_buf ? kind->open_dma_buf(data, size, &offset) : -1;
    errno = EOPNOTSUPP;
    if (fd < 0)
        return NULL;
    struct ibv_mr *handle =
        card->calls->reg_dmabuf_mr(card->domain, offset, size, (uintptr_t)data, fd, access);
    int error = errno;
    close(fd);
    errno = error;
    return handle;
}

/* Returns 0 or an errno value. */
static int register_with_cards(struct registration *registration)
{
    const struct cards *cards = registration->pins->cards;
    const struct ibv_mr *handle = NULL;
    for (size_t i = 0; i < cards->count; i++) {
        const struct card *card = &cards->list[i];
        if (!handle || !pl_card_is_twin(cards, i))
            handle = registration->handles[i] = register_with(card, registration);
        if (!handle) {
            int error = errno ? errno : EINVAL;
            deregister(registration);
            return error;
        }
        registration->pin.local[i] = handle->lkey;
        registration->pin.remote[i] = handle->rkey;
    }
    return 0;
}

/* The functions from here to `evict` are called with the mutex held. */
static void keep(struct pins *pins, struct registration *registration)
{
    pl_list_append(pins->all.next, &registration->node);
    pins->kept += registration->tenure != FOR_REGION;
    pins->watched_bytes += registration->tenure == WATCHED ? size_of(registration->span) : 0;
}

/* It is lent no more, and ends with its last borrower. */
static void drop(struct pins *pins, struct registration *registration)
{
    pl_list_remove(&registration->node);
    pins->kept -= registration->tenure != FOR_REGION;
    pins->watched_bytes -= registration->tenure == WATCHED ? size_of(registration->span) : 0;
    if (registration->borrowers == 0)
        destroy(registration);
}

static void drop_overlapping(struct pins *pins, enum tenure tenure, struct span span)
{
    LIST_EACH (node, &pins->all)
        if (at(node)->tenure == tenure && at(node)->span.start < span.end &&
            span.start < at(node)->span.end)
            drop(pins, at(node));
}

/* Returns whether those that remain WATCHED can be trusted. */
static bool drop_stale(struct pins *pins)
{
    if (pins->monitor != MONITOR_JOINED)
        return false;
    bool settled = pl_monitor_is_settled(&pins->follower);
    for (struct span lost; pl_monitor_next(&pins->follower, &lost);)
        drop_overlapping(pins, WATCHED, lost);
    return settled;
}

static void trim(struct pins *pins)
{
    for (struct list *node = pins->all.previous;
         node != &pins->all &&
         (pins->kept > KEPT_MAX || pins->watched_bytes > pins->watched_max);) {
        struct registration *oldest = at(node);
        node = node->previous;
        if (oldest->tenure == WATCHED || (oldest->tenure != FOR_REGION && pins->kept > KEPT_MAX))
            drop(pins, oldest);
    }
}

/* Unpins at least `size` bytes that are not in use, or all there are. Returns whether there were
 * any.
 */
static bool evict(struct pins *pins, size_t size)
{
    size_t freed = 0;
    for (struct list *node = pins->all.previous; node != &pins->all && freed < size;) {
        struct registration *oldest = at(node);
        node = node->previous;
        if (oldest->borrowers == 0 && (oldest->tenure == WATCHED || oldest->tenure == IN_REGION)) {
            freed += size_of(oldest->span);
            drop(pins, oldest);
        }
    }
    return freed > 0;
}

static rlim_t locked_memory_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur;
}

/* The kernel says EPERM if the limit is 0. */
static bool is_limit(int error)
{
    return error == ENOMEM || error == EPERM;
}

bool pl_pins_make_room(const struct inventory *inventory, size_t size)
{
    struct pins *pins = inventory->cards->pins;
    pthread_mutex_lock(&pins->mutex);
    bool made = size <= locked_memory_limit() && evict(pins, size);
    pthread_mutex_unlock(&pins->mutex);
    return made;
}

/* Returns NULL and sets `error` if it cannot. */
static struct registration *make(const struct inventory *inventory, const struct kind *kind,
                                 struct span span, unsigned rights, enum tenure tenure, int *error)
{
    struct registration *made = malloc(sizeof *made);
    *error = ENOBUFS;
    if (!made)
        return NULL;
    *made = (struct registration){.pins = inventory->cards->pins,
                                  .kind = kind,
                                  .span = span,
                                  .rights = rights,
                                  .tenure = tenure};
    pl_list_init(&made->node);
    do
        *error = register_with_cards(made);
    while (!kind && is_limit(*error) && tenure != ON_DEMAND &&
           pl_pins_make_room(inventory, size_of(span)));
    if (!*error)
        return made;
    free(made);
    return NULL;
}

static void tell_of_refusal(struct pins *pins, const struct kind *kind, size_t size, int error)
{
    pthread_mutex_lock(&pins->mutex);
    bool warns = !kind && is_limit(error) && !pins->told_of_limit;
    pins->told_of_limit |= warns;
    pthread_mutex_unlock(&pins->mutex);
    char limit[32] = "unlimited";
    if (locked_memory_limit() != RLIM_INFINITY)
        snprintf(limit, sizeof limit, "%zu KiB", (size_t)locked_memory_limit() / KIB);
    if (warns)
        pl_log(pins->log, LOG_WARN,
               "cannot lock %zu bytes for RDMA, so such data is copied instead; the limit of "
               "locked memory (ulimit -l) is %s, and each card counts",
               size, limit);
    else
        pl_log(pins->log, LOG_DEBUG, "cannot register %zu bytes for RDMA, so they are copied: %s",
               size, pl_errno_text(error));
}

/* A peer is shown only keys that give it the very rights which the transfer needs. */
static bool serves(const struct registration *registration, struct span span, unsigned rights)
{
    if (!covers(registration->span, span) || (rights & ~registration->rights))
        return false;
    return !(rights & PEER_RIGHTS) ||
           (registration->tenure != FOR_REGION && !((rights ^ registration->rights) & PEER_RIGHTS));
}

/* What a search that found nothing to lend has seen. */
struct miss {
    struct span region; /* one that covers the buffer, or empty */
    unsigned region_rights;
    uint64_t regions_closed;
};

static struct registration *find(struct pins *pins, const struct kind *kind, struct span span,
                                 unsigned rights, struct miss *miss)
{
    struct registration *found = NULL;
    pthread_mutex_lock(&pins->mutex);
    bool trusts_watched = drop_stale(pins);
    *miss = (struct miss){.regions_closed = pins->regions_closed};
    for (struct list *node = pins->all.next; node != &pins->all && !found; node = node->next) {
        struct registration *next = at(node);
        if (next->kind != kind)
            continue;
        if (serves(next, span, rights) && (trusts_watched || next->tenure != WATCHED)) {
            found = next;
        } else if (next->tenure == FOR_REGION && covers(next->span, span)) {
            miss->region = next->span;
            miss->region_rights = next->rights;
        }
    }
    if (found) {
        found->borrowers++;
        pl_list_remove(&found->node);
        pl_list_append(pins->all.next, &found->node);
    }
    pthread_mutex_unlock(&pins->mutex);
    return found;
}

static bool joins_monitor(struct pins *pins)
{
    pthread_mutex_lock(&pins->mutex);
    if (pins->monitor == MONITOR_UNTRIED) {
        int error = pl_monitor_join(&pins->follower);
        pins->monitor = error ? MONITOR_ABSENT : MONITOR_JOINED;
        if (error)
            pl_log(pins->log, LOG_WARN,
                   "buffers outside regions are registered for each transfer, since userfaultfd "
                   "cannot be used: %s",
                   pl_errno_text(error));
    }
    bool joined = pins->monitor == MONITOR_JOINED;
    pthread_mutex_unlock(&pins->mutex);
    return joined;
}

/* Only the caller's own bytes are registered, or a region's, since only these cannot be unmapped
 * meanwhile. Writable memory gets PIN_WRITE, so that a buffer that is sent can also receive.
 * Nothing tells when a device's memory is freed, so outside a region it is never kept. */
static struct registration *make_best(const struct inventory *inventory, const struct kind *kind,
                                      struct span span, unsigned rights, const struct miss *miss,
                                      int *error)
{
    struct pins *pins = inventory->cards->pins;
    struct registration *made = NULL;
    if (size_of(miss->region) > 0)
        made = make(inventory, kind, miss->region, rights | (miss->region_rights & PIN_WRITE),
                    IN_REGION, error);
    if (!made && !kind && pins->on_demand)
        made = make(inventory, kind, span, rights, ON_DEMAND, error);
    if (made)
        return made;
    bool is_writable = false;
    if (!kind && size_of(span) <= pins->watched_max && joins_monitor(pins) &&
        pl_monitor_watch(span, &is_writable))
        return make(inventory, kind, span, rights | (is_writable ? PIN_WRITE : 0), WATCHED, error);
    return make(inventory, kind, span, rights, FOR_ONE_TRANSFER, error);
}

/* It takes the place of those that it makes needless. */
static void remember(struct pins *pins, struct registration *made, const struct miss *miss)
{
    pthread_mutex_lock(&pins->mutex);
    if (made->tenure != IN_REGION || miss->regions_closed == pins->regions_closed) {
        keep(pins, made);
        LIST_EACH (node, &pins->all)
            if (at(node) != made && at(node)->tenure != FOR_REGION &&
                serves(made, at(node)->span, at(node)->rights))
                drop(pins, at(node));
        trim(pins);
    }
    pthread_mutex_unlock(&pins->mutex);
}

struct pin *pl_pin_borrow(struct site *site, const struct kind *kind, const void *data, size_t size,
                          unsigned rights)
{
    const struct inventory *inventory = site->inventory;
    if (!inventory->cards || size == 0)
        return NULL;
    struct pins *pins = inventory->cards->pins;
    uint64_t *counters = site->counters.groups[COUNTERS_REGISTRATION].values;
    struct span span = {(uintptr_t)data, (uintptr_t)data + size};
    struct miss miss;
    struct registration *lent = find(pins, kind, span, rights, &miss);
    if (lent) {
        counters[REGISTRATION_REUSED]++;
        return &lent->pin;
    }
    if (kind && size < kind->cards_min && size_of(miss.region) == 0)
        return NULL;
    int error = 0;
    lent = make_best(inventory, kind, span, rights, &miss, &error);
    if (!lent) {
        counters[REGISTRATION_REFUSED]++;
        tell_of_refusal(pins, kind, size, error);
        return NULL;
    }
    counters[REGISTRATION_MADE]++;
    lent->borrowers = 1;
    if (lent->tenure != FOR_ONE_TRANSFER)
        remember(pins, lent, &miss);
    return &lent->pin;
}

void pl_pin_return(struct pin *pin)
{
    if (!pin)
        return;
    struct registration *lent = CONTAINER_OF(pin, struct registration, pin);
    pthread_mutex_lock(&lent->pins->mutex);
    bool ends = --lent->borrowers == 0 && !pl_list_linked(&lent->node);
    pthread_mutex_unlock(&lent->pins->mutex);
    if (ends)
        destroy(lent);
}

struct pin *pl_pin_open(const struct inventory *inventory, const struct kind *kind, void *data,
                        size_t size, unsigned rights)
{
    if (!inventory->cards || size == 0)
        return NULL;
    struct pins *pins = inventory->cards->pins;
    struct span span = {(uintptr_t)data, (uintptr_t)data + size};
    int error = 0;
    rights |= rights & (PIN_PEER_WRITE | PIN_PEER_ATOMIC) ? PIN_WRITE : 0;
    struct registration *made = make(inventory, kind, span, rights, FOR_REGION, &error);
    if (!made) {
        tell_of_refusal(pins, kind, size, error);
        return NULL;
    }
    pthread_mutex_lock(&pins->mutex);
    keep(pins, made);
    pthread_mutex_unlock(&pins->mutex);
    return &made->pin;
}

/* A transfer that still has the region's own keys loses its lane, and goes on as a copy. */
void pl_pin_close(struct pin *pin)
{
    if (!pin)
        return;
    struct registration *region = CONTAINER_OF(pin, struct registration, pin);
    struct pins *pins = region->pins;
    pthread_mutex_lock(&pins->mutex);
    pins->regions_closed++;
    drop_overlapping(pins, IN_REGION, region->span);
    if (region->rights & PEER_RIGHTS)
        deregister(region);
    drop(pins, region);
    pthread_mutex_unlock(&pins->mutex);
}

bool pl_pin_has_atomics(const struct inventory *inventory)
{
    const struct cards *cards = inventory->cards;
    for (size_t i = 0; cards && i < cards->count; i++)
        if (cards->list[i].limits.atomic_cap == IBV_ATOMIC_NONE)
            return false;
    return cards;
}

struct pins *pl_pins_open(const struct cards *cards, const struct inventory *inventory)
{
    struct pins *pins = malloc(sizeof *pins);
    if (!pins)
        return NULL;
    const uint64_t *settings = inventory->settings.number;
    *pins = (struct pins){.cards = cards,
                          .log = &inventory->log,
                          .watched_max = cards->survives_fork ? settings[SETTING_VERBS_CACHE] : 0,
                          .on_demand = settings[SETTING_VERBS_ON_DEMAND],
                          .mutex = PTHREAD_MUTEX_INITIALIZER};
    pl_list_init(&pins->all);
    for (size_t i = 0; i < cards->count; i++)
        pins->on_demand &= cards->list[i].pages_on_demand;
    if (!cards->survives_fork)
        pl_log(pins->log, LOG_WARN,
               "this process must not fork while it uses RDMA; to allow it, set RDMAV_FORK_SAFE=1");
    return pins;
}

void pl_pins_close(struct pins *pins)
{
    LIST_EACH (node, &pins->all)
        destroy(at(node));
    if (pins->monitor == MONITOR_JOINED)
        pl_monitor_leave(&pins->follower);
    pthread_mutex_destroy(&pins->mutex);
    free(pins);
}
