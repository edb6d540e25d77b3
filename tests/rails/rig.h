/* A rig: roles 0 and 1 on the testbed's two hosts, with two links between them that meet the same
 * faults: one from an address, and one through a listener. It keeps count of their lanes' events.
 *
 * Unless it says otherwise, each function is a meeting of the two roles. */
#ifndef RAILS_RIG_H
#define RAILS_RIG_H

#include "testbed/testbed.h"
#include "traffic.h"

#include <linux/tcp.h>

#define assert_done(succeeded) check_done(succeeded, __FILE__, __LINE__)

/* A scenario on a fresh testbed, which `rails` sets up. */
#define ON(rails, function) SCENARIO(function), .bare = true, .prepare = rails

enum { BY_ADDRESS, BY_LISTENER, LINKS };

struct events {
    unsigned downs, backs;
};

struct rig_link {
    plait_endpoint *endpoint;
    struct traffic *traffic;
    struct events events[RAILS_MAX + 1];
};

struct rig {
    /* The scenario may set these before rig_open. */
    unsigned rails;   /* How many work, from rail 1 on. 0 means two. */
    unsigned streams; /* Lanes on each. 0 means one. */
    unsigned client;  /* The role that calls the other's listener, over rail 1. */
    bool ipv6;

    struct role *me;
    struct rig_link links[LINKS];
};

/* For the result of a testbed's function. */
void check_done(bool succeeded, const char *file, int line);

/* For ON. Rails are slow enough for data to be on its way whenever one breaks. */
void add_rails(unsigned count, int family);
void one_rail(void);
void two_rails(void);

/* No meeting: opens the role's worker on a port that is the same for all who call this. */
void open_at_fixed_port(struct role *me);

/* Puts the role on its host and opens its worker, unless it has joined. Returns once every lane
 * is up. */
void rig_open(struct rig *rig, struct role *me);

/* Returns once the traffic flows, on every rail. */
void rig_start_traffic(struct rig *rig);

/* Ends and checks the traffic, if there is any, and closes the listener's link. */
void rig_close(struct rig *rig);

/* Role 0 applies a fault or a repair, while both make progress. */
void rig_apply(struct rig *rig, bool (*action)(struct fault), struct fault fault);

/* Breaks a rail, and waits until each of its lanes has been reported down. */
void rig_break(struct rig *rig, struct fault fault);
void rig_break_by(struct rig *rig, bool (*action)(struct fault), struct fault fault);

/* Repairs a rail, and waits until each of its lanes has been reported back. */
void rig_repair(struct rig *rig, struct fault fault);

/* Breaks a rail, sees the traffic go on without it if there is another, repairs it, and sees it
 * carry data again. */
void rig_survive(struct rig *rig, struct fault fault);

/* Waits until every kind of operation has moved on, on both links. */
void rig_await_flow(struct rig *rig);

/* Waits until the rail has carried bulk data both ways. */
void rig_await_use(struct rig *rig, unsigned rail);

/* Waits until no socket has carried anything for a while. */
void rig_await_quiet(struct rig *rig);

/* No meeting: whether any of the process's connected TCP sockets fits. */
bool any_socket(bool (*fits)(const struct tcp_info *info));

/* Whether this holds for both roles. */
bool rig_both(struct rig *rig, bool holds);

/* No meeting: how many of a link's lanes on a rail are in this state. */
unsigned count_lanes(const struct rig_link *link, unsigned rail, plait_lane_state state);

/* No meeting: from now on operations may fail. */
void rig_doom(struct rig *rig);

/* No meeting: waits until both links and all their operations have failed, and aborts them. */
void rig_await_doom(struct rig *rig);

#endif
