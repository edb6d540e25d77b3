/* The list of choice.h. Ports come from sysfs, so their names are known without libibverbs. */
#include "transport/choice.h"

#include "base/spelling.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

/* An IPv6 link-local address means nothing without the peer's interface, so it is left out. */
static bool is_usable(const struct ip *ip, enum tcp_family family)
{
    if (ip->size == 4)
        return family != TCP_FAMILY_IPV6;
    return family != TCP_FAMILY_IPV4 && !(ip->bytes[0] == 0xfe && (ip->bytes[1] & 0xc0) == 0x80);
}

static bool add(struct choice *choice, const char *name, struct ip ip)
{
    struct choice_item *items = reallocarray(choice->items, choice->count + 1, sizeof *items);
    if (!items)
        return false;
    choice->items = items;
    struct choice_item *item = &items[choice->count++];
    *item = (struct choice_item){.ip = ip};
    snprintf(item->name, sizeof item->name, "%s", name);
    return true;
}

static plait_status add_interfaces(struct choice *choice, enum tcp_family family)
{
    struct interface *list;
    int count = pl_sys_interfaces(&list);
    if (count < 0)
        return pl_fail_system("list the network interfaces (PLAIT_TRANSPORTS=shm does without)",
                              -count);
    bool ok = true;
    for (int i = 0; i < count && ok; i++)
        ok = !is_usable(&list[i].ip, family) || add(choice, list[i].name, list[i].ip);
    free(list);
    return ok ? PLAIT_OK : pl_fail_memory("the list of interfaces");
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* A folder that cannot be read counts as empty. */
static size_t list_folder(const char *path, struct dirent ***entries)
{
    *entries = NULL;
    int count = scandir(path, entries, is_visible, versionsort);
    return count < 0 ? 0 : (size_t)count;
}

static void free_entries(struct dirent **entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
}

static bool add_ports(struct choice *choice, const char *device, const struct log *log)
{
    char text[sizeof RDMA_DEVICES + 2 * sizeof(struct dirent)];
    snprintf(text, sizeof text, RDMA_DEVICES "/%s/ports", device);
    struct dirent **ports;
    size_t count = list_folder(text, &ports);
    bool ok = true;
    for (size_t i = 0; i < count && ok; i++) {
        if (snprintf(text, sizeof text, "%s:%s", device, ports[i]->d_name) < DEVICE_NAME_MAX)
            ok = add(choice, text, (struct ip){0});
        else
            pl_log(log, LOG_WARN, "not using %s: its name has over %d letters", text,
                   DEVICE_NAME_MAX - 1);
    }
    free_entries(ports, count);
    return ok;
}

static plait_status add_devices(struct choice *choice, const struct log *log)
{
    struct dirent **devices;
    size_t count = list_folder(RDMA_DEVICES, &devices);
    bool ok = true;
    for (size_t i = 0; i < count && ok; i++)
        ok = add_ports(choice, devices[i]->d_name, log);
    free_entries(devices, count);
    return ok ? PLAIT_OK : pl_fail_memory("the list of RDMA ports");
}

/* `names` and `chosen` have a place for every item. */
static plait_status choose(struct choice *choice, const char *list, const char **names,
                           bool *chosen)
{
    for (size_t i = 0; i < choice->count; i++)
        names[i] = choice->items[i].name;
    plait_status status = pl_choose_names("DEVICES", list, names, choice->count, chosen);
    if (status != PLAIT_OK)
        return FAIL(status, "%s (an interface must be up and have an address)", plait_last_error());
    for (size_t i = 0; i < choice->count; i++)
        choice->items[i].chosen = chosen[i];
    return PLAIT_OK;
}

plait_status pl_choice_make(const struct inventory *inventory, struct choice *choice)
{
    const struct settings *settings = &inventory->settings;
    *choice = (struct choice){0};
    plait_status status =
        add_interfaces(choice, (enum tcp_family)settings->number[SETTING_TCP_FAMILY]);
    if (status == PLAIT_OK)
        status = add_devices(choice, &inventory->log);
    if (status != PLAIT_OK)
        return status;
    const char **names = calloc(choice->count + 1, sizeof *names);
    bool *chosen = calloc(choice->count + 1, sizeof *chosen);
    status = names && chosen ? choose(choice, settings->text[SETTING_DEVICES], names, chosen)
                             : pl_fail_memory("the list of devices");
    free(chosen);
    free(names);
    return status;
}

const char *pl_choice_lacks_ports(void)
{
    struct dirent **devices;
    size_t count = list_folder(RDMA_DEVICES, &devices);
    free_entries(devices, count);
    return count == 0 ? "the kernel shows no RDMA device in " RDMA_DEVICES : NULL;
}
