/* A testbed: two hosts that are network namespaces, rails between them that are veth pairs, and the
 * ways in which a rail breaks. A process has one, inside the sandbox, and its children share it.
 *
 * Hosts are 0 and 1, and rails count from 1. Both ends of rail N are called railN, and host H's has
 * the address 10.0.N.H+1 or fd00:N::H+1. */
#ifndef TESTBED_TESTBED_H
#define TESTBED_TESTBED_H

#include "testbed/sandbox.h"

#include <stdint.h>

enum { HOSTS = 2, RAILS_MAX = 3 };

/* Makes two hosts with only their loopback devices, and gives up the former two. */
bool testbed_open(void);

/* Moves the calling thread to a host, for good. */
bool testbed_enter(unsigned host);

/* As try_command, on a host. */
__attribute__((format(printf, 2, 3))) bool testbed_run(unsigned host, const char *format, ...);

/* A path by which another process can open a host's namespace, while this one lives. */
void testbed_path(unsigned host, char *path, unsigned capacity);

/* A rail carries this many megabits a second each way, headers included. */
bool testbed_add_rail(unsigned rail, int family, unsigned megabits);

const char *rail_name(unsigned rail);

/* The rail of this name, or 0. */
unsigned rail_named(const char *name);

enum fault_kind {
    FAULT_RESET,     /* The host's kernel aborts its connections on the rail. */
    FAULT_LINK_DOWN, /* The host's device is taken down, and the other's loses its carrier. */
    FAULT_DROP_ONE,  /* Whatever goes to the host vanishes, and nothing tells the sender. */
    FAULT_DROP_BOTH  /* So does whatever comes from it. */
};

struct fault {
    enum fault_kind kind;
    unsigned rail;
    unsigned host;
};

bool testbed_break(struct fault fault);
bool testbed_repair(struct fault fault);

/* From now on the host drops every attempt to connect to it, but can still dial out. */
bool testbed_seal(unsigned host);

/* What the host's kernel knows of a rail. */
bool testbed_connections(unsigned host, unsigned rail, uint64_t *count);
bool testbed_received(unsigned host, unsigned rail, uint64_t *bytes);

#endif
