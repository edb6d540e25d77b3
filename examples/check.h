/* How the examples give up: with the reason, and exit status 1. */
#ifndef CHECK_H
#define CHECK_H

#include <plait/plait.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { TIMEOUT_MS = 30000 };

static inline void require(bool ok, const char *why)
{
    if (!ok) {
        fprintf(stderr, "error: %s\n", why);
        exit(EXIT_FAILURE);
    }
}

static inline void check(plait_status status)
{
    require(status == PLAIT_OK, plait_last_error());
}

#endif
