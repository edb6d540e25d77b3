/* Network namespaces for scenarios: a network for each role, and wires between them. */
#ifndef SUPPORT_NETWORK_H
#define SUPPORT_NETWORK_H

#include "testbed/sandbox.h"

struct role;

/* For main, before any scenario. The roles inherit a user namespace, which lets one put a device in
 * another's network. */
void leave_the_hosts_network(void);

/* A meeting, after which each role has a network with only a loopback device. */
void enter_own_network(struct role *me);

/* A meeting, after which two roles are joined by a veth pair. Both ends are called wireN, and role
 * R's has the address 10.0.N.R+1 or fd00:N::R+1. */
void add_wire(struct role *me, unsigned wire, unsigned first, unsigned second, int family);

#endif
