/* Scenarios, and running a table of them as cmocka tests. */
#ifndef SUPPORT_SCENARIO_H
#define SUPPORT_SCENARIO_H

#include "support/setup.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct role;

struct scenario {
    const char *name;
    void (*body)(struct role *me);
    void (*prepare)(void); /* If set, the supervisor runs it before it starts the roles. */
    const char *settings[SETTINGS_MAX]; /* On top of the setup's. */
    const char *transport;              /* If set, it runs over this transport alone. */
    uint64_t flags;                     /* Of each role's worker. */
    unsigned roles;                     /* 0 means two. */
    bool separate; /* It needs a process for each role, so it does not run over self. */
    bool unshared; /* It counts on progress being made by each of its calls, and only by them. */
    bool bare;     /* The body opens its worker itself, if it wants one. */
};

#define SCENARIO(function) .name = #function, .body = function

/* Takes every PLAIT_* variable out of the environment. */
void clear_inherited_settings(void);

/* A test program's main. It calls that. */
int run_scenarios(int argc, char **argv, const struct scenario *scenarios, size_t count);

#endif
