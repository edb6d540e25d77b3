/* Evidence of what the library did: its counters, its endpoints' facts and the process's
 * descriptors. */
#ifndef SUPPORT_OBSERVE_H
#define SUPPORT_OBSERVE_H

#include <plait/plait.h>

struct role;

int64_t now_ms(void);

plait_endpoint_info query(const plait_endpoint *endpoint);

/* The counter must exist. */
__attribute__((format(printf, 2, 3))) uint64_t counter(const struct role *me, const char *format,
                                                       ...);

/* Makes progress until the counter has this value. */
void await_counter(struct role *me, const char *name, uint64_t value);

/* If messages came, this lane brought bytes; and no other local lane moved any, but for the
 * greetings that set RDMA lanes up. */
void assert_only_lane(const struct role *me, const char *transport, const char *device);

/* Since their count of packets was this, the cards have received enough of them for all that the
 * setup's RDMA lane says it has brought. */
void assert_cards_agree(const struct role *me, uint64_t packets_before);

struct descriptors {
    unsigned open;
    unsigned inheritable; /* Without close-on-exec. */
    unsigned ipv4;        /* Connected sockets. */
    unsigned ipv6;
};

struct descriptors count_descriptors(void);

#endif
