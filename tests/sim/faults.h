/* The faults that a link has to survive. They strike as segments arrive, so that something is
 * always in flight, and come in storms that end well within the peer timeout. */
#ifndef SIM_FAULTS_H
#define SIM_FAULTS_H

#include "sim/network.h"

/* Draws how many faults come and of which kinds. `struck` is told of each. */
void faults_begin(size_t segments_expected, void (*struck)(void));
void faults_end(void);
/* When the latest fault heals. */
uint64_t faults_healed(void);
/* Whether this rail has been chosen to fail for good. */
bool faults_doom_rail(unsigned rail);
bool faults_have_doomed(const char *device);
/* Drops all between a host and the others until `time`. */
void faults_isolate(const struct host *host, uint64_t time);

/* Returns whether a fault follows this segment, which it may then have cut short. */
bool faults_cut(struct segment *segment);
void faults_strike(struct socket *socket);

#endif
