/* PLAIT_DEVICES, which chooses among this host's interfaces and RDMA ports together. */
#ifndef PLAIT_TRANSPORT_CHOICE_H
#define PLAIT_TRANSPORT_CHOICE_H

#include "transport/transport.h"

/* Where the kernel shows its RDMA devices. */
#define RDMA_DEVICES "/sys/class/infiniband"

struct choice {
    size_t count;
    struct choice_item {
        char name[DEVICE_NAME_MAX];
        struct ip ip; /* its size is 0 for an RDMA port, whose name is DEVICE:PORT */
        bool chosen;
    } * items;
};

/* Lists each IP address of the interfaces that are up, and then the ports in the order of their
 * names. The caller frees `items`, even if it failed. */
plait_status pl_choice_make(const struct inventory *inventory, struct choice *choice);

/* The reason if the kernel shows no RDMA device, or else NULL. */
const char *pl_choice_lacks_ports(void);

#endif
