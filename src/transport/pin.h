/* Memory that RDMA cards may reach. A pin covers all of the context's cards, or does not exist. Any
 * thread may call. */
#ifndef PLAIT_TRANSPORT_PIN_H
#define PLAIT_TRANSPORT_PIN_H

#include "memory/kind.h"
#include "transport/transport.h"

/* A pin always lets this side's cards read. */
enum { PIN_WRITE = 1, PIN_PEER_READ = 2, PIN_PEER_WRITE = 4, PIN_PEER_ATOMIC = 8 };

/* Its keys, by card. */
struct pin {
    uint32_t local[CARDS_MAX], remote[CARDS_MAX];
};

/* For the time of a transfer. It comes from a region that covers the buffer, or from a cache that
 * never gives a stale one, or else is made now. NULL if there is none to be had, which has been
 * counted and logged: the data has to be copied. A device's memory that is in no region gets one
 * only from its kind's `cards_min` on. `kind` is NULL for host memory. */
struct pin *pl_pin_borrow(struct site *site, const struct kind *kind, const void *data, size_t size,
                          unsigned rights);
void pl_pin_return(struct pin *pin);

/* For a region: exactly these bytes, under keys of its own. NULL as above, and where the context
 * has no card. */
struct pin *pl_pin_open(const struct inventory *inventory, const struct kind *kind, void *data,
                        size_t size, unsigned rights);

/* No peer reaches the memory by its remote keys after this. NULL is ignored. */
void pl_pin_close(struct pin *pin);

/* Whether every card has 8-byte atomics. False if there is none. */
bool pl_pin_has_atomics(const struct inventory *inventory);

#endif
