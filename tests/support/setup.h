/* Setups: the transports, and the restrictions on them, under which scenarios run. */
#ifndef SUPPORT_SETUP_H
#define SUPPORT_SETUP_H

#include <stdbool.h>

enum { SETTINGS_MAX = 4 };

/* The directions of cross-process copy. */
enum copy { COPY_READ = 1, COPY_WRITE = 2, COPY_BOTH = COPY_READ | COPY_WRITE };

struct setup {
    const char *name;
    const char *transport; /* The one that must carry the traffic, */
    const char *device;    /* on this device, or NULL if the scenario checks that itself. */
    int family;            /* Of the TCP connections, if there are any. */
    unsigned denied[2];    /* The copies that the kernel refuses to even roles, and to odd ones. */
    bool unfenced[2];      /* Whether it refuses them membarrier. */
    bool in_guest;         /* It needs the cards of rxe-vm, where all is many times slower. */
    bool threaded;         /* Its workers make progress without calls. */
    const char *settings[SETTINGS_MAX];
};

/* Lists the setups and exits if there is none of this name. */
const struct setup *setup_find(const char *name);

/* Skips if this machine cannot provide the setup. */
void setup_require(const struct setup *setup);

/* Puts the restrictions for a role on this process, for good. */
void setup_restrict(const struct setup *setup, unsigned role);

/* These make the calls fail with EPERM in this process, for good. */
void deny_system_call(unsigned number);
void deny_socket_family(unsigned family);

#endif
