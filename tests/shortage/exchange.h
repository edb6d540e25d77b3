/* One side's part in an exchange that uses every service, from opening a context to closing it.
 * exchange.c has it on Plait's API, and dropin.c on UCP's. */
#ifndef SHORTAGE_EXCHANGE_H
#define SHORTAGE_EXCHANGE_H

#include <plait/plait.h>
#include <semaphore.h>
#include <stdbool.h>

/* What a side shows to the other and to the supervisor. */
struct desk {
    sem_t ready; /* Posted when the address is there, or will never be. */
    bool has_address;
    unsigned char address[2 * PLAIT_ADDRESS_MAX];
    const char *step;            /* The latest that it began. */
    bool has_everything;         /* It has got the other's last message. */
    bool is_stuck;               /* A call went on failing after the shortage. */
    _Atomic plait_status status; /* The error at which it gave up. */
    char error[512];
};

#define STEP(step_call) (desk->step = #step_call, step_call)

/* How often a call that opens something is tried: more often than a shortage has failures. */
enum { TRIES_MAX = 100 };

enum build {
    BUILD_PLAIN,
    BUILD_SHARED, /* A shared worker, with a progress thread. */
    BUILD_POOL    /* Two such workers. */
};

/* The desks are the same for a side that talks to itself. It ends the process at a wrong result or
 * an unclear error, and otherwise has closed everything when it returns. */
void exchange(enum build build, struct desk *own, struct desk *other);

#endif
