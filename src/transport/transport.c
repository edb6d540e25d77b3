/* The list of transports, and the inventory of their devices. */
#include "transport/transport.h"

#include "base/confinement.h"
#include "base/spelling.h"
#include "memory/kind.h"

#include <string.h>

const struct transport_class *const pl_transports[TRANSPORT_COUNT] = {
    [TRANSPORT_SELF] = &pl_self_transport,
    [TRANSPORT_SHM] = &pl_shm_transport,
    [TRANSPORT_TCP] = &pl_tcp_transport,
    [TRANSPORT_VERBS] = &pl_verbs_transport,
};

_Static_assert(COUNTERS_FIRST_LANE + DEVICES_MAX <= COUNTER_GROUPS_MAX, "each device has counters");

static plait_status choose_transports(struct inventory *inventory)
{
    const char *names[TRANSPORT_COUNT];
    for (size_t id = 0; id < TRANSPORT_COUNT; id++)
        names[id] = pl_transports[id]->name;
    plait_status status =
        pl_choose_names("TRANSPORTS", inventory->settings.text[SETTING_TRANSPORTS], names,
                        TRANSPORT_COUNT, inventory->enabled);
    /* Programs open an endpoint to every rank, their own too, whatever the network. */
    inventory->enabled[TRANSPORT_SELF] = true;
    return status;
}

/* Cards come before TCP, whose interfaces they need even if the settings leave those out. */
static plait_status discover(struct inventory *inventory)
{
    static const enum transport_id order[TRANSPORT_COUNT] = {TRANSPORT_SELF, TRANSPORT_SHM,
                                                             TRANSPORT_VERBS, TRANSPORT_TCP};
    plait_status status = PLAIT_OK;
    for (size_t i = 0; i < TRANSPORT_COUNT && status == PLAIT_OK; i++)
        if (inventory->enabled[order[i]] || (order[i] == TRANSPORT_TCP && inventory->cards))
            status = pl_transports[order[i]]->discover(inventory);
    return status;
}

/* A list that names cards as the only network is a mistake where there is none. */
static plait_status check_cards(const struct inventory *inventory)
{
    bool by_devices = inventory->enabled[TRANSPORT_TCP];
    enum setting_id id = by_devices ? SETTING_DEVICES : SETTING_TRANSPORTS;
    const char *list = inventory->settings.text[id];
    if (!inventory->enabled[TRANSPORT_VERBS] || inventory->cards || strchr(list, '^') ||
        pl_inventory_find(inventory, TRANSPORT_TCP) ||
        (by_devices && !inventory->devices_restricted))
        return PLAIT_OK;
    return FAIL(PLAIT_ERR_INVALID, "PLAIT_%s=%s asks for RDMA, but no card can be used: %s",
                pl_setting_table[id].name, list, inventory->why_no_card);
}

plait_status pl_inventory_open(struct inventory *inventory, const char *const *options)
{
    *inventory = (struct inventory){.log.name = "context"};
    plait_status status = pl_settings_open(&inventory->settings, options);
    if (status != PLAIT_OK)
        return status;
    inventory->log.level = (enum log_level)inventory->settings.number[SETTING_LOG];
    for (size_t i = 0; i < inventory->settings.unknown_count; i++)
        pl_log(&inventory->log, LOG_WARN, "ignoring %s: no such setting; see plait info",
               inventory->settings.unknown[i]);
    uint64_t detection = inventory->settings.number[SETTING_DETECT_MEMORY];
    inventory->detects_memory =
        detection == DETECTION_AUTO ? pl_kinds_are_possible() : detection == DETECTION_ON;
    const char *key_file = inventory->settings.text[SETTING_AUTH_KEY_FILE];
    status = choose_transports(inventory);
    if (status == PLAIT_OK && key_file[0])
        status = pl_shared_key_read(key_file, &inventory->log, &inventory->shared_key);
    if (status == PLAIT_OK)
        status = discover(inventory);
    struct obstacle obstacles[OBSTACLES_MAX];
    size_t count =
        inventory->log.level >= LOG_INFO ? pl_inventory_obstacles(inventory, obstacles) : 0;
    for (size_t i = 0; i < count; i++)
        pl_log(&inventory->log, LOG_INFO, "%s", obstacles[i].text);
    return status == PLAIT_OK ? check_cards(inventory) : status;
}

void pl_inventory_close(struct inventory *inventory)
{
    for (size_t id = 0; id < TRANSPORT_COUNT; id++)
        if (pl_transports[id]->forget)
            pl_transports[id]->forget(inventory);
    pl_settings_close(&inventory->settings);
    explicit_bzero(&inventory->shared_key, sizeof inventory->shared_key);
}

struct device *pl_inventory_add(struct inventory *inventory,
                                const struct transport_class *transport, const char *name,
                                const struct costs *costs)
{
    struct device *device = &inventory->devices[inventory->device_count++];
    *device = (struct device){.transport = transport, .costs = costs};
    snprintf(device->name, sizeof device->name, "%s", name);
    return device;
}

const struct device *pl_inventory_find(const struct inventory *inventory, enum transport_id id)
{
    for (size_t i = 0; i < inventory->device_count; i++)
        if (inventory->devices[i].transport->id == id)
            return &inventory->devices[i];
    return NULL;
}

size_t pl_inventory_obstacles(const struct inventory *inventory, struct obstacle *found)
{
    return pl_obstacles_find(found, inventory->enabled[TRANSPORT_TCP], inventory->cards);
}

uint64_t *pl_device_counters(struct site *site, const struct device *device)
{
    char name[sizeof site->counters.groups->name];
    snprintf(name, sizeof name, "%s/%s", device->transport->name, device->name);
    return pl_counters_lane(&site->counters, name);
}

void pl_lane_init(struct lane *lane, const struct lane_ops *ops, struct site *site,
                  const struct device *device)
{
    *lane = (struct lane){.ops = ops,
                          .site = site,
                          .device = device,
                          .counters = device ? pl_device_counters(site, device) : site->uncounted,
                          .patience = LANE_PATIENCE};
    pl_list_init(&lane->node);
    pl_list_init(&lane->observed);
}
