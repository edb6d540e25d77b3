/* What the files behind card.h share: the loaded library, and a context's cards and pins. */
#ifndef PLAIT_TRANSPORT_VERBS_CARDS_H
#define PLAIT_TRANSPORT_VERBS_CARDS_H

#include "transport/verbs/card.h"

struct verbs_library {
    struct verbs_calls calls;
    /* Those that only discovery makes. */
    struct ibv_device **(*get_device_list)(int *count);
    void (*free_device_list)(struct ibv_device **list);
    int (*query_device)(struct ibv_context *context, struct ibv_device_attr *attributes);
    ssize_t (*query_gid_table)(struct ibv_context *context, struct ibv_gid_entry *entries,
                               size_t capacity, uint32_t flags, size_t entry_size);
    struct ibv_pd *(*alloc_pd)(struct ibv_context *context);
    int (*dealloc_pd)(struct ibv_pd *domain);
    enum ibv_fork_status (*is_fork_initialized)(void);
    int (*fork_init)(void);
};

/* It stays loaded, since its drivers cannot be unloaded. False comes with the reason. */
bool pl_verbs_load(struct verbs_library *library, struct text *reason);

struct cards {
    struct verbs_library library;
    struct card list[CARDS_MAX]; /* a device's ports are neighbours */
    size_t count;
    bool survives_fork; /* pinned pages stay this process's own when it forks */
    struct pins *pins;
};

/* Whether an earlier card has the same device, and so the same context and domain. */
static inline bool pl_card_is_twin(const struct cards *cards, size_t index)
{
    return index > 0 && cards->list[index].domain == cards->list[index - 1].domain;
}

/* NULL if there is no memory. Every pin has been returned or closed before pl_pins_close. */
struct pins *pl_pins_open(const struct cards *cards, const struct inventory *inventory);
void pl_pins_close(struct pins *pins);

/* The best of a device's GIDs for one of its ports, or the one with the `wanted` index unless that
 * is SETTING_AUTO. NULL if there is none. */
const struct ibv_gid_entry *pl_gid_choose(const struct ibv_gid_entry *entries, size_t count,
                                          unsigned port, uint64_t wanted);
/* The IP address that a RoCE GID stands for, with the prefix of a typical subnet. */
struct ip pl_gid_ip(const union ibv_gid *gid);

/* Reads a list such as "0-3,8" into a set, less the numbers that it has no room for. */
void pl_read_cores(const char *list, cpu_set_t *cores);

#endif
