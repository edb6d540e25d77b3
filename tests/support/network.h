/* Network namespaces for scenarios: wires between roles, and the programs that set them up. None of
 * it needs root, or can reach the host's network. */
#ifndef SUPPORT_NETWORK_H
#define SUPPORT_NETWORK_H

#include <stdbool.h>

struct role;

/* Runs a program, such as ip or nft, and returns whether it succeeded. Single spaces separate the
 * words of the line, and no shell sees it. */
__attribute__((format(printf, 1, 2))) bool try_command(const char *format, ...);

bool write_file(const char *path, const char *text);

/* For main, before any scenario. The roles inherit a user namespace, which lets one put a device in
 * another's network. */
void leave_the_hosts_network(void);

/* A meeting, after which each role has a network with only a loopback device. */
void enter_own_network(struct role *me);

/* A meeting, after which two roles are joined by a veth pair. Both ends are called wireN, and role
 * R's has the address 10.0.N.R+1 or fd00:N::R+1. */
void add_wire(struct role *me, unsigned wire, unsigned first, unsigned second, int family);

#endif
