/* What a container or a filter withholds from this process, and what its user namespace hides. */
#ifndef PLAIT_BASE_CONFINEMENT_H
#define PLAIT_BASE_CONFINEMENT_H

#include "base/common.h"

#include <sys/types.h>

enum { OBSTACLES_MAX = 10 };

struct obstacle {
    const char *name; /* scripts rely on it */
    const char *text; /* a sentence with the cost and the remedy */
};

/* Tries each thing that Plait can do without. Gives those that are withheld, and returns how many.
 * Limits count only for the transports in use. */
size_t pl_obstacles_find(struct obstacle *found, bool has_tcp, bool has_cards);

/* Whether a call's errno value says that it will never work here. */
bool pl_is_denial(int error);
bool pl_memory_files_are_denied(void);

/* Whether the kernel may show several users by this id, as it does all that have none in the
 * reader's user namespace. */
bool pl_user_is_ambiguous(uid_t user);

#endif
