/* The process that runs short: its surroundings, what it holds, and taking the rest away. */
#ifndef SHORTAGE_PROCESS_H
#define SHORTAGE_PROCESS_H

#include <stdbool.h>

/* For main: a network with only a loopback device, so that no stranger takes a freed port. */
void enter_private_network(void);

/* Replaces the environment, but for PLAIT_LOG, with variables under which an exchange sleeps at
 * every wait, and needs only small messages for each protocol. */
void choose_settings(const char *transports);

unsigned count_open(void);
unsigned count_threads(void);

/* A thread is still listed for a moment after it has been joined. */
void await_threads(unsigned count);

/* Whether a mapped file has this in its path. */
bool is_mapped(const char *name);

/* Lowers RLIMIT_NOFILE so that this many more can be opened. */
void leave_descriptors(unsigned spare);

/* Lowers RLIMIT_AS to what is in use. Sanitizers do not survive that. */
void freeze_address_space(void);

void lift_limits(void);

#endif
