/* A kind of memory for tests alone, which is no GPU. Its addresses are host addresses in disguise,
 * so the processor faults on them. Its copies are made late and out of order, so that whoever looks
 * too early, or frees too early, sees wrong bytes or is seen by a sanitizer. */
#ifndef KINDS_FIXTURE_H
#define KINDS_FIXTURE_H

#include "memory/kind.h"

#include <stdatomic.h>

/* When copies end, unless they are waited for. */
enum pace {
    PACE_POLLED,  /* After a few polls, or an alarm. */
    PACE_ALARMED, /* Only after an alarm. */
    PACE_HELD     /* Never. */
};

struct fixture {
    struct kind kind;
    /* Scenarios set these. */
    enum pace pace;
    bool undetectable; /* It says that the process cannot come to have such memory, */
    bool unusable;     /* or that a buffer cannot be of this kind. */
    bool has_no_alarm, has_no_copier, refuses_export, refuses_import;
    size_t failing_from; /* If not 0, copies fail once `copied` has come to this. */
    /* And read these. */
    atomic_size_t copied, waited; /* Bytes in all, and those of `copy_now`. */
    atomic_size_t under_way, look_ups, alarms, pins, imports;
};

extern struct fixture fixture;

#define FIXTURE_CAUSE "the fixture was told to fail"

/* NULL stays NULL. */
void *disguise(const void *host);
void *undisguise(const void *address);

void *fixture_allocate(size_t size);
void fixture_free(void *data);

#endif
