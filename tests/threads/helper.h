/* Threads of a role's own, and what the tests of threads do to a process. */
#ifndef THREADS_HELPER_H
#define THREADS_HELPER_H

#include "support/support.h"

#include <pthread.h>

enum { THREADS = 8 };

#define BARE(function) SCENARIO(function), .bare = true

struct helper {
    struct role *me;
    void (*body)(struct helper *helper);
    void *data;
    unsigned index;
    pthread_t thread;
    _Atomic pid_t id; /* The kernel's, once start_helper has returned. */
    atomic_bool ended;
};

struct helper *start_helper(struct role *me, void (*body)(struct helper *), void *data,
                            unsigned index);

/* Waits for its end, and frees it. */
void join_helper(struct helper *helper);

/* Starts a helper whose body ends in a wait, and returns once that sleeps. */
struct helper *start_sleeper(struct role *me, void (*body)(struct helper *), void *data,
                             unsigned index);

/* Runs that many helpers at once, to their ends. */
void run_helpers(struct role *me, void (*body)(struct helper *), void *data, unsigned count);

/* Whether this is the main thread or a helper, and so not one of Plait's. */
bool is_own_thread(void);

/* Makes no Plait call. */
void await_count(const atomic_uint *count, unsigned least);

/* Resets each of this process's established TCP connections, and returns how many there were. */
unsigned reset_connections(void);

#endif
