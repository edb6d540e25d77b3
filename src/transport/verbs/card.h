/* The part of the verbs transport that a context owns, and that any thread may use.
 *
 *     library.c   loading libibverbs
 *     cards.c     finding ports and their GIDs
 *     pairing.c   address entries, and which card reaches which of a peer's
 *     pins.c      transport/pin.h: registering memory, and the cache
 *     monitor.c   hearing when cached memory is unmapped */
#ifndef PLAIT_TRANSPORT_VERBS_CARD_H
#define PLAIT_TRANSPORT_VERBS_CARD_H

#include "transport/transport.h"

#include <infiniband/verbs.h>
#include <sched.h>

/* The calls that verbs.h does not make through a context's own table. */
struct verbs_calls {
    struct ibv_context *(*open_device)(struct ibv_device *device);
    int (*close_device)(struct ibv_context *context);
    int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes);
    int (*get_async_event)(struct ibv_context *context, struct ibv_async_event *event);
    void (*ack_async_event)(struct ibv_async_event *event);
    struct ibv_mr *(*reg_mr)(struct ibv_pd *domain, void *data, size_t size, int access);
    struct ibv_mr *(*reg_dmabuf_mr)(struct ibv_pd *domain, uint64_t offset, size_t size,
                                    uint64_t address, int fd, int access);
    int (*dereg_mr)(struct ibv_mr *region);
    struct ibv_comp_channel *(*create_comp_channel)(struct ibv_context *context);
    int (*destroy_comp_channel)(struct ibv_comp_channel *channel);
    struct ibv_cq *(*create_cq)(struct ibv_context *context, int size, void *user_data,
                                struct ibv_comp_channel *channel, int vector);
    int (*destroy_cq)(struct ibv_cq *queue);
    int (*get_cq_event)(struct ibv_comp_channel *channel, struct ibv_cq **queue, void **user_data);
    void (*ack_cq_events)(struct ibv_cq *queue, unsigned count);
    struct ibv_srq *(*create_srq)(struct ibv_pd *domain, struct ibv_srq_init_attr *attributes);
    int (*destroy_srq)(struct ibv_srq *queue);
    struct ibv_qp *(*create_qp)(struct ibv_pd *domain, struct ibv_qp_init_attr *attributes);
    int (*modify_qp)(struct ibv_qp *pair, struct ibv_qp_attr *attributes, int mask);
    int (*destroy_qp)(struct ibv_qp *pair);
    const char *(*wc_status_str)(enum ibv_wc_status status);
};

/* As in an address entry. */
enum { CARD_ENTRY_SIZE = 4 + sizeof(union ibv_gid) }; /* in an address */

enum link_layer { LAYER_INFINIBAND, LAYER_ROCE_V1, LAYER_ROCE_V2 };

/* One port of a device, with the GID that it uses. It does not change once it has been found. */
struct card {
    const struct verbs_calls *calls;
    struct ibv_context *context; /* shared by a device's ports, as `domain` is */
    struct ibv_pd *domain;
    struct ibv_device_attr limits;
    uint8_t port;
    enum link_layer layer;
    bool is_roce;
    bool needs_grh; /* its packets must carry GIDs: RoCE's, and some virtual InfiniBand ports' */
    bool pages_on_demand;
    uint16_t lid;
    int gid_index;
    union ibv_gid gid;
    unsigned prefix; /* how many of the GID's bits name its subnet */
    enum ibv_mtu mtu;
    size_t message_max;
    cpu_set_t near_cores;
};

/* Where a peer's card is. */
struct card_address {
    enum link_layer layer;
    bool is_roce;
    uint16_t lid;
    union ibv_gid gid;
};

/* These serve struct transport_class. Finding no library or no card is no error. */
plait_status pl_verbs_discover(struct inventory *inventory);
void pl_verbs_forget(struct inventory *inventory);
bool pl_verbs_advertise(struct transport *transport, const struct device *device, uint8_t *entry,
                        size_t *size);
void pl_verbs_describe(const uint8_t *entry, size_t size, struct text *text);
const char *pl_verbs_judge(const struct inventory *inventory, enum distance distance,
                           struct route *route);
unsigned pl_verbs_remoteness(const struct device *device);

/* Returns false for an entry that is not sound. */
bool pl_verbs_read_entry(const uint8_t *entry, size_t size, struct card_address *address);
/* Asks the kernel whether the port is up now. */
bool pl_card_is_active(const struct card *card);
/* For when `size` bytes could not be locked. Unpins cached memory, and returns whether it is worth
 * trying again. */
bool pl_pins_make_room(const struct inventory *inventory, size_t size);

#endif
