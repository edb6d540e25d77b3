/* Measures what Plait costs a process, and prints each figure beside its target.
 *
 *     bench_footprint [opening] [flood] [unused] [idle] [crowd] [untimed] [UCX's libucp.so.0]
 *
 * It fails if a target is missed. With `untimed`, the times have no targets.
 *
 *     main.c       the network, processes and the table; opening.c is a program that it runs
 *     flood.c      a receiver that falls behind
 *     endpoints.c  thousands of endpoints, unused or idle
 *     crowd.c      local processes that all talk to each other */
#ifndef FOOTPRINT_H
#define FOOTPRINT_H

#include "footprint/usage.h"

#include <plait/plait.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

enum { IN_FLIGHT = 64, PATIENCE_MS = 120000 };

struct address {
    unsigned char bytes[PLAIT_ADDRESS_MAX];
};

/* Exits unless `ok`. With NULL, the reason is Plait's last error. */
void check(bool ok, const char *why);
double seconds(clockid_t clock);

/* A figure has to be below its target, unless that is 0. */
__attribute__((format(printf, 4, 5))) void report(double figure, double target, const char *unit,
                                                  const char *format, ...);

/* Zeroed memory that later children share. */
void *share(size_t size);
/* Returns 0 in the child, which dies with its parent. */
pid_t start_child(void);
/* All of them have to succeed. */
void await_children(void);

/* `transports` may be NULL. */
plait_context *open_context(const char *transports);
/* `address` may be NULL. */
plait_worker *open_worker(plait_context *context, struct address *address);
plait_endpoint *open_endpoint(plait_worker *worker, const struct address *address);
void finish(plait_worker *worker, plait_request *request);

void measure_floods(void);
void measure_unused(void);
void measure_idle(void);
void measure_crowd(void);

#endif
