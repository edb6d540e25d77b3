/* What a worker has if Plait's is shared: because the program asked for MULTI, or for the sake of a
 * progress thread.
 *
 * Starting, testing and freeing a request take no lock of the drop-in's, since each thread has a
 * pool of its own. But programs rely on a worker's callbacks never overlapping. So a thread runs
 * them only while it has the worker's *turn*, which progress tries for and never waits for. The
 * turn also covers what callbacks are handed: endpoints, listeners, handlers and their messages. */
#ifndef DROPIN_SHARING_H
#define DROPIN_SHARING_H

#include "objects.h"

enum { CACHE_LINE = 64, VISITOR_BITS = 6 };

/* Its address tells the living threads apart, for less than a call of pthread_self. */
extern _Thread_local char dropin_thread __attribute__((tls_model("initial-exec")));

/* A thread that has called. A later thread on the same stack inherits this. */
struct visitor { /* NOLINT(clang-analyzer-optin.performance.Padding): others read the first line */
    const char *thread;
    struct visitor *next;
    _Alignas(CACHE_LINE) struct operation *spare;
    _Atomic(struct operation *) returned; /* by other threads; taken all at once */
    uint64_t seen;                        /* `events`, when its last ucp_worker_wait ended */
};

struct sharing { /* NOLINT(clang-analyzer-optin.performance.Padding): against false sharing */
    _Atomic(struct visitor *) visitors[1 << VISITOR_BITS];
    bool has_thread; /* Plait's, for progress */

    _Alignas(CACHE_LINE) pthread_mutex_t turn; /* recursive */
    atomic_uint waiting;                       /* for the turn */
    /* See shared_progress.c. */
    _Atomic uint64_t events;
    atomic_uint watchers;
    int nudge;

    /* For `watched` and the worker's `due` and `newest`. Nothing is called with it. */
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    atomic_size_t owed; /* operations that are due, or have been and are still calling back */
    bool watched;
    pthread_cond_t unwatched;
};

static inline bool dropin_has_thread(const struct ucp_worker *worker)
{
    return worker->sharing && worker->sharing->has_thread;
}

/* Leaves `worker->sharing` NULL unless the native worker is shared. */
ucs_status_t dropin_sharing_open(struct ucp_worker *worker);
void dropin_sharing_close(struct sharing *sharing);

/* Whether this thread has got the turn, which it then has to end. */
bool dropin_try_turn(struct sharing *sharing);

/* The part of dropin_visitor for a thread's first call. */
struct visitor *dropin_admit(_Atomic(struct visitor *) *chain);

/* The calling thread's. NULL when memory has run out. */
static inline struct visitor *dropin_visitor(struct sharing *sharing)
{
    uint64_t hash = (uintptr_t)&dropin_thread * UINT64_C(0x9e3779b97f4a7c15);
    _Atomic(struct visitor *) *chain = &sharing->visitors[hash >> (64 - VISITOR_BITS)];
    /* Pairs with the exchange in dropin_admit. */
    for (struct visitor *at = atomic_load_explicit(chain, memory_order_acquire); at; at = at->next)
        if (at->thread == &dropin_thread)
            return at;
    return dropin_admit(chain);
}

/* The rest is in shared_progress.c. */

unsigned dropin_shared_progress(struct ucp_worker *worker);
/* Says that something has happened for which a thread may be waiting. Signal handlers may. */
void dropin_stir(struct ucp_worker *worker);
/* Has the wake-up event set by whatever happens next. Returns false if there is work already. */
bool dropin_shared_arm(struct ucp_worker *worker);
/* Sleeps until there is work, or something has happened since this thread last did so. */
ucs_status_t dropin_shared_wait(struct ucp_worker *worker);
/* Makes progress, or leaves that to others, until the request has ended. */
void dropin_shared_block(struct ucp_worker *worker, void *request);

#endif
