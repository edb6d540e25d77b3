/* Finding the ports that a context uses, and opening their devices. */
#include "transport/verbs/cards.h"

#include "transport/choice.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { PAYLOAD_MAX = 8192 - 64, LID_UNICAST_END = 0xc000 };

/* Frames are copied at both ends and into the replay buffer, and a buffer's pin is mostly cached.
 */
static const struct costs costs = {
    .latency = 1500, .setup = 1000, .eager_kib = 205, .bulk_kib = 80, .payload_max = PAYLOAD_MAX};

/* The state of one discovery. */
struct search {
    struct inventory *inventory;
    struct cards *cards;
    struct choice choice;
    struct ibv_device **devices;
    struct text reasons; /* for which ports were left out */
};

void pl_read_cores(const char *list, cpu_set_t *cores)
{
    CPU_ZERO(cores);
    while (*list >= '0' && *list <= '9') {
        char *end;
        unsigned long core = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : core;
        for (; core <= last && core < CPU_SETSIZE; core++)
            CPU_SET(core, cores);
        list = end + (*end == ',');
    }
}

static void find_near_cores(const char *device, cpu_set_t *cores)
{
    char text[4096];
    snprintf(text, sizeof text, RDMA_DEVICES "/%s/device/local_cpulist", device);
    FILE *file = fopen(text, "re");
    pl_read_cores(file && fgets(text, sizeof text, file) ? text : "", cores);
    if (file)
        fclose(file);
}

unsigned pl_verbs_remoteness(const struct device *device)
{
    int core = sched_getcpu();
    return core >= 0 && CPU_ISSET((size_t)core, &device->card->near_cores) ? 0 : 1;
}

/* What verbs.h's inline function does, which would link with the library. */
static int query_port(const struct card *card, struct ibv_port_attr *port)
{
    const struct verbs_context *driver = __extension__ verbs_get_ctx_op(card->context, query_port);
    *port = (struct ibv_port_attr){0};
    return driver ? driver->query_port(card->context, card->port, port, sizeof *port)
                  : card->calls->query_port(card->context, card->port, port);
}

bool pl_card_is_active(const struct card *card)
{
    struct ibv_port_attr port;
    return query_port(card, &port) == 0 &&
           (port.state == IBV_PORT_ACTIVE || port.state == IBV_PORT_ACTIVE_DEFER);
}

static bool pages_on_demand(struct ibv_context *context)
{
    const uint32_t needed = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ;
    const struct verbs_context *driver = __extension__ verbs_get_ctx_op(context, query_device_ex);
    struct ibv_device_attr_ex found = {0};
    return driver && driver->query_device_ex(context, NULL, &found, sizeof found) == 0 &&
           (found.odp_caps.general_caps & IBV_ODP_SUPPORT) &&
           (found.odp_caps.per_transport_caps.rc_odp_caps & needed) == needed;
}

static void close_device(const struct verbs_library *library, const struct card *card)
{
    if (card->domain)
        library->dealloc_pd(card->domain);
    if (card->context)
        library->calls.close_device(card->context);
}

/* These return why the card cannot be used, or NULL. */
static const char *open_device(const struct verbs_library *library, struct ibv_device *device,
                               struct card *card)
{
    if (device->transport_type != IBV_TRANSPORT_IB)
        return "it is neither InfiniBand nor RoCE";
    card->calls = &library->calls;
    card->context = library->calls.open_device(device);
    if (!card->context)
        return pl_errno_text(errno);
    int error = library->query_device(card->context, &card->limits);
    if (error)
        return pl_errno_text(error);
    if (card->limits.max_srq == 0 || card->limits.max_qp_rd_atom == 0 ||
        card->limits.max_qp_init_rd_atom == 0)
        return "it lacks shared receive queues or RDMA reads";
    card->domain = library->alloc_pd(card->context);
    if (!card->domain)
        return pl_errno_text(errno);
    card->pages_on_demand = pages_on_demand(card->context);
    find_near_cores(device->name, &card->near_cores);
    return NULL;
}

/* The subnet is that of the interface with the same address, if it is up. */
static unsigned prefix_of(const struct choice *choice, const union ibv_gid *gid)
{
    struct ip ip = pl_gid_ip(gid);
    for (size_t i = 0; i < choice->count; i++) {
        const struct ip *own = &choice->items[i].ip;
        if (own->size == ip.size && memcmp(own->bytes, ip.bytes, ip.size) == 0)
            ip.prefix = own->prefix;
    }
    return 8 * (unsigned)(sizeof gid->raw - ip.size) + ip.prefix;
}

static const char *find_gid(const struct search *search, struct card *card, int table_size)
{
    size_t capacity = (size_t)table_size * card->limits.phys_port_cnt + 1;
    struct ibv_gid_entry *table = calloc(capacity, sizeof *table);
    ssize_t count = table ? search->cards->library.query_gid_table(card->context, table, capacity,
                                                                   0, sizeof *table)
                          : -ENOMEM;
    uint64_t wanted = search->inventory->settings.number[SETTING_VERBS_GID_INDEX];
    const struct ibv_gid_entry *entry =
        count > 0 ? pl_gid_choose(table, (size_t)count, card->port, wanted) : NULL;
    bool found = entry;
    if (found) {
        card->gid = entry->gid;
        card->gid_index = (int)entry->gid_index;
        card->layer = !card->is_roce                            ? LAYER_INFINIBAND
                      : entry->gid_type == IBV_GID_TYPE_ROCE_V2 ? LAYER_ROCE_V2
                                                                : LAYER_ROCE_V1;
        card->prefix = card->is_roce ? prefix_of(&search->choice, &card->gid) : 64;
    }
    free(table);
    if (count < 0)
        return pl_errno_text((int)-count);
    if (found)
        return NULL;
    return wanted == SETTING_AUTO ? "it has no GID" : "it has no GID at PLAIT_VERBS_GID_INDEX";
}

/* A port that is down is kept if it has an address, so that its rail can come up later. */
static const char *find_address(const struct search *search, struct card *card)
{
    struct ibv_port_attr port;
    int error = query_port(card, &port);
    if (error)
        return pl_errno_text(error);
    card->is_roce = port.link_layer == IBV_LINK_LAYER_ETHERNET;
    card->needs_grh = card->is_roce || (port.flags & IBV_QPF_GRH_REQUIRED);
    card->lid = card->is_roce ? 0 : port.lid;
    card->mtu = port.active_mtu;
    card->message_max = port.max_msg_sz;
    if (!card->is_roce && (card->lid == 0 || card->lid >= LID_UNICAST_END))
        return "it has no LID; is its link up, and a subnet manager running?";
    return find_gid(search, card, port.gid_tbl_len);
}

static void add_device(struct search *search, const char *name, const struct card *card)
{
    struct cards *cards = search->cards;
    struct device *device = pl_inventory_add(search->inventory, &pl_verbs_transport, name, &costs);
    device->rail = RAIL_CARD + (unsigned)cards->count;
    device->card = &cards->list[cards->count++];
    *device->card = *card;

    uint8_t entry[ADDRESS_ENTRY_MAX];
    size_t size;
    char words[sizeof device->detail];
    struct text text = pl_text(words, sizeof words);
    pl_verbs_advertise(NULL, device, entry, &size);
    pl_verbs_describe(entry, size, &text);
    text = pl_text(device->detail, sizeof device->detail);
    pl_text_add(&text, "%s, GID %d, MTU %d%s", words + 1, card->gid_index, 128 << card->mtu,
                pl_card_is_active(card) ? "" : ", down");
}

static const char *add_card(struct search *search, const char *name)
{
    struct cards *cards = search->cards;
    const char *colon = strrchr(name, ':');
    size_t length = (size_t)(colon - name);
    struct ibv_device **device = search->devices;
    while (*device && (strncmp((*device)->name, name, length) != 0 || (*device)->name[length]))
        device++;
    if (!*device)
        return "libibverbs has no driver for it, or its file in /dev/infiniband is missing";
    if (cards->count == CARDS_MAX)
        return "8 ports are in use already; choose with PLAIT_DEVICES";

    const struct card *last = cards->count ? &cards->list[cards->count - 1] : NULL;
    bool is_twin = last && last->context->device == *device;
    struct card card = is_twin ? *last : (struct card){0};
    card.port = (uint8_t)strtoul(colon + 1, NULL, 10);
    const char *reason = is_twin ? NULL : open_device(&cards->library, *device, &card);
    if (!reason)
        reason = find_address(search, &card);
    if (!reason)
        add_device(search, name, &card);
    else if (!is_twin)
        close_device(&cards->library, &card);
    return reason;
}

static void add_cards(struct search *search)
{
    struct cards *cards = search->cards;
    const struct verbs_library *library = &cards->library;
    search->devices = library->get_device_list(NULL);
    if (!search->devices) {
        pl_text_add(&search->reasons, "libibverbs cannot list the devices: %s",
                    pl_errno_text(errno));
        return;
    }
    /* An older kernel would leave the pinned copy of a page to the child. */
    cards->survives_fork =
        library->is_fork_initialized() != IBV_FORK_DISABLED || library->fork_init() == 0;
    for (size_t i = 0; i < search->choice.count; i++) {
        const struct choice_item *item = &search->choice.items[i];
        const char *reason = item->chosen && !item->ip.size ? add_card(search, item->name) : NULL;
        if (!reason)
            continue;
        pl_log(&search->inventory->log, LOG_INFO, "not using %s: %s", item->name, reason);
        pl_text_add(&search->reasons, "%s%s: %s", search->reasons.length ? "; " : "", item->name,
                    reason);
    }
    library->free_device_list(search->devices);
}

static plait_status search_ports(struct search *search)
{
    struct inventory *inventory = search->inventory;
    bool any_chosen = false;
    for (size_t i = 0; i < search->choice.count; i++)
        any_chosen |= search->choice.items[i].chosen && !search->choice.items[i].ip.size;
    if (!any_chosen) {
        pl_text_add(&search->reasons, "PLAIT_DEVICES leaves out every RDMA port");
        return PLAIT_OK;
    }
    struct cards *cards = search->cards = calloc(1, sizeof *cards);
    if (!cards)
        return pl_fail_memory("the RDMA cards");
    if (pl_verbs_load(&cards->library, &search->reasons))
        add_cards(search);
    if (cards->count == 0) {
        free(cards);
        return PLAIT_OK;
    }
    inventory->why_no_card[0] = '\0';
    inventory->cards = cards;
    cards->pins = pl_pins_open(cards, inventory);
    return cards->pins ? PLAIT_OK : pl_fail_memory("the RDMA cards");
}

plait_status pl_verbs_discover(struct inventory *inventory)
{
    struct search search = {.inventory = inventory,
                            .reasons =
                                pl_text(inventory->why_no_card, sizeof inventory->why_no_card)};
    const char *lack = pl_choice_lacks_ports();
    if (lack) {
        pl_text_add(&search.reasons, "%s", lack);
        return PLAIT_OK;
    }
    plait_status status = pl_choice_make(inventory, &search.choice);
    if (status == PLAIT_OK)
        status = search_ports(&search);
    free(search.choice.items);
    return status;
}

void pl_verbs_forget(struct inventory *inventory)
{
    struct cards *cards = inventory->cards;
    if (!cards)
        return;
    if (cards->pins)
        pl_pins_close(cards->pins);
    for (size_t i = 0; i < cards->count; i++)
        if (!pl_card_is_twin(cards, i))
            close_device(&cards->library, &cards->list[i]);
    free(cards);
    inventory->cards = NULL;
}
