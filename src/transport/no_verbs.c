/* Takes the place of verbs/ in a build without libibverbs's header: no devices, and no pins. */
#include "transport/pin.h"

static const char reason[] =
    "Plait was built without <infiniband/verbs.h> of rdma-core 35 or later";

static plait_status discover(struct inventory *inventory)
{
    snprintf(inventory->why_no_card, sizeof inventory->why_no_card, "%s", reason);
    return PLAIT_OK;
}

static plait_status open_transport(struct site *site, struct transport **transport)
{
    (void)site;
    *transport = NULL;
    return PLAIT_OK;
}

static const char *judge(const struct inventory *inventory, enum distance distance,
                         struct route *route)
{
    (void)inventory, (void)distance, (void)route;
    return reason;
}

const struct transport_class pl_verbs_transport = {
    .name = "verbs",
    .id = TRANSPORT_VERBS,
    .is_network = true,
    .discover = discover,
    .open = open_transport,
    .judge = judge,
};

struct pin *pl_pin_borrow(struct site *site, const struct kind *kind, const void *data, size_t size,
                          unsigned rights)
{
    (void)site, (void)kind, (void)data, (void)size, (void)rights;
    return NULL;
}

void pl_pin_return(struct pin *pin)
{
    (void)pin;
}

struct pin *pl_pin_open(const struct inventory *inventory, const struct kind *kind, void *data,
                        size_t size, unsigned rights)
{
    (void)inventory, (void)kind, (void)data, (void)size, (void)rights;
    return NULL;
}

void pl_pin_close(struct pin *pin)
{
    (void)pin;
}

bool pl_pin_has_atomics(const struct inventory *inventory)
{
    (void)inventory;
    return false;
}
