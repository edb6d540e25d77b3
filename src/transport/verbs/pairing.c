/* A card's GID and address entry, and which card reaches which of a peer's. All of it is pure. */
#include "base/bytes.h"
#include "base/socket.h"
#include "transport/verbs/cards.h"

enum rank { SAME_CARD, SAME_SUBNET, ROUTED, OUT_OF_REACH };

_Static_assert((int)CARD_ENTRY_SIZE <= (int)ADDRESS_ENTRY_MAX, "an entry has room in an address");

static bool is_ipv4(const union ibv_gid *gid)
{
    static const uint8_t mapped[12] = {[10] = 0xff, 0xff};
    return memcmp(gid->raw, mapped, sizeof mapped) == 0;
}

static bool is_link_local(const union ibv_gid *gid)
{
    return is_ipv4(gid) ? gid->raw[12] == 169 && gid->raw[13] == 254
                        : gid->raw[0] == 0xfe && (gid->raw[1] & 0xc0) == 0x80;
}

struct ip pl_gid_ip(const union ibv_gid *gid)
{
    struct ip ip = {.size = is_ipv4(gid) ? 4 : 16, .prefix = is_ipv4(gid) ? 24 : 64};
    memcpy(ip.bytes, gid->raw + sizeof gid->raw - ip.size, ip.size);
    return ip;
}

/* RoCE v2 comes first, then an address that can be routed, then IPv4. */
static unsigned merit_of(const struct ibv_gid_entry *entry)
{
    if (entry->gid_type == IBV_GID_TYPE_IB)
        return 0;
    return (entry->gid_type == IBV_GID_TYPE_ROCE_V2 ? 4U : 0) +
           (is_link_local(&entry->gid) ? 0 : 2U) + (is_ipv4(&entry->gid) ? 1U : 0);
}

const struct ibv_gid_entry *pl_gid_choose(const struct ibv_gid_entry *entries, size_t count,
                                          unsigned port, uint64_t wanted)
{
    const struct ibv_gid_entry *best = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct ibv_gid_entry *entry = &entries[i];
        if (entry->port_num == port && (wanted == SETTING_AUTO || entry->gid_index == wanted) &&
            (!best || merit_of(entry) > merit_of(best)))
            best = entry;
    }
    return best;
}

bool pl_verbs_advertise(struct transport *transport, const struct device *device, uint8_t *entry,
                        size_t *size)
{
    (void)transport;
    const struct card *card = device->card;
    uint8_t *at = pl_write(pl_write(entry, 1, device->rail), 1, card->layer);
    pl_write_bytes(pl_write(at, 2, card->lid), card->gid.raw, sizeof card->gid.raw);
    *size = CARD_ENTRY_SIZE;
    return true;
}

bool pl_verbs_read_entry(const uint8_t *entry, size_t size, struct card_address *address)
{
    if (size != CARD_ENTRY_SIZE || entry[0] < RAIL_CARD || entry[0] >= RAIL_CARD + CARDS_MAX ||
        entry[1] > LAYER_ROCE_V2)
        return false;
    *address = (struct card_address){.layer = (enum link_layer)entry[1],
                                     .is_roce = entry[1] != LAYER_INFINIBAND,
                                     .lid = (uint16_t)pl_load(entry + 2, 2)};
    memcpy(address->gid.raw, entry + 4, sizeof address->gid.raw);
    return true;
}

void pl_verbs_describe(const uint8_t *entry, size_t size, struct text *text)
{
    struct card_address address;
    if (!pl_verbs_read_entry(entry, size, &address))
        return;
    if (address.is_roce) {
        struct ip ip = pl_gid_ip(&address.gid);
        pl_text_add(text, " RoCE v%d ", address.layer == LAYER_ROCE_V1 ? 1 : 2);
        pl_text_add_ip(text, ip.bytes, ip.size);
    } else {
        pl_text_add(text, " InfiniBand LID %u", address.lid);
    }
}

static bool has_address(const struct card *card, const struct card_address *address)
{
    return card->layer == address->layer && card->lid == address->lid &&
           memcmp(card->gid.raw, address->gid.raw, sizeof card->gid.raw) == 0;
}

/* Only RoCE v2 crosses routers here: an InfiniBand router needs a path from the subnet manager. */
static enum rank rank_of(const struct card *card, const struct card_address *address)
{
    if (card->layer != address->layer || is_ipv4(&card->gid) != is_ipv4(&address->gid))
        return OUT_OF_REACH;
    if (has_address(card, address))
        return SAME_CARD;
    if (pl_same_prefix(card->gid.raw, address->gid.raw, card->prefix))
        return SAME_SUBNET;
    return card->layer == LAYER_ROCE_V2 && !is_link_local(&card->gid) &&
                   !is_link_local(&address->gid)
               ? ROUTED
               : OUT_OF_REACH;
}

/* Like hosts pair their cards in order. A peer that has more of them has those spread out. */
static const struct device *choose_among(const struct device *const *equals, size_t count,
                                         unsigned rail)
{
    for (size_t i = 0; i < count; i++)
        if (equals[i]->rail == rail)
            return equals[i];
    return equals[(rail - RAIL_CARD) % count];
}

const char *pl_verbs_judge(const struct inventory *inventory, enum distance distance,
                           struct route *route)
{
    struct card_address address;
    if (!pl_verbs_read_entry(route->entry, route->entry_size, &address))
        return "this kind of RDMA address is unknown here";
    route->rail = route->entry[0];
    const struct device *equals[CARDS_MAX];
    size_t count = 0;
    enum rank best = ROUTED;
    for (size_t i = 0; i < inventory->device_count; i++) {
        const struct device *device = &inventory->devices[i];
        enum rank rank = device->card ? rank_of(device->card, &address) : OUT_OF_REACH;
        if (rank < best) {
            best = rank;
            count = 0;
        }
        if (rank == best)
            equals[count++] = device;
    }
    if (count == 0)
        return inventory->why_no_card[0]
                   ? inventory->why_no_card
                   : "no card in use here has its link layer and can reach its subnet; see "
                     "PLAIT_DEVICES and PLAIT_VERBS_GID_INDEX";
    if (best == SAME_CARD && distance >= OTHER_HOST)
        return "this host has the same address";
    route->device = choose_among(equals, count, route->rail);
    route->rank = best;
    return NULL;
}
