/* Traffic: numbered operations of every kind and size, both ways between two partner endpoints,
 * each of which checks itself. It runs by callbacks, so any wait that makes progress drives it. */
#ifndef RAILS_TRAFFIC_H
#define RAILS_TRAFFIC_H

#include "support/support.h"

struct traffic;

/* A meeting. Traffic that shares a worker with other traffic needs an id of its own, below 8. */
struct traffic *traffic_open(struct role *me, plait_endpoint *endpoint, unsigned id);

void traffic_start(struct traffic *traffic);

/* The wait returns when operations of every kind have both started and ended since the mark. */
void traffic_mark(struct traffic *traffic);
void traffic_await_flow(struct traffic *traffic);

/* A meeting. Lets the traffic run out, checks that nothing came too often, and frees it. */
void traffic_close(struct traffic *traffic);

/* From now on, operations may fail with a lost peer. */
void traffic_doom(struct traffic *traffic);

/* Once the endpoint has failed: sees every operation end, some by failing, and frees the traffic.
 */
void traffic_await_doom(struct traffic *traffic);

#endif
