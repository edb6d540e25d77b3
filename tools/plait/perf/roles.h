/* The parts that a process can play. The control channel's socket stays the caller's. */
#ifndef PERF_ROLES_H
#define PERF_ROLES_H

#include "perf/options.h"

enum { NO_SERVER = -1 };

/* Measures and prints every test and size over one transport, or over the library's choice if that
 * is NULL. With NO_SERVER for a socket, its worker talks to itself. */
bool client_run(const struct options *options, const char *transport, int fd);

/* Runs what one client asks for. */
bool server_run(const struct options *options, int fd);

/* Plays both parts on this host, over each transport in turn. */
bool local_run(const struct options *options);

/* Fails if no context opens with the settings in the environment. */
bool check_settings(void);

/* Starts the ranks of a collective test on this host, and is the first. `transport` may be NULL. */
bool ranks_run(const struct options *options, const char *transport);

/* Is one of the ranks that a launcher has started. */
bool launched_run(const struct options *options);

#endif
