/* What UCP's handles point at. */
#ifndef DROPIN_OBJECTS_H
#define DROPIN_OBJECTS_H

#include "status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define OUT_OF_LINE __attribute__((noinline))
#define ALWAYS_INLINE __attribute__((always_inline))

/* A field of a parameter struct, which may be read only if the struct's mask names it. */
#define FIELD(params, bit, field, otherwise) \
    ((params)->field_mask & (bit) ? (params)->field : (otherwise))
#define OPTION(param, bit, field, otherwise) \
    ((param)->op_attr_mask & (bit) ? (param)->field : (otherwise))

/* A bit of an operation's mask that UCP does not use. It marks the receives of legacy.c. */
#define LEGACY_RECEIVE (UINT32_C(1) << 31)

struct ucp_context {
    plait_context *native;
    uint64_t features;
    size_t request_size; /* of the program's part */
    ucp_request_init_callback_t request_init;
    ucp_request_cleanup_callback_t request_cleanup;
    bool shared;
    bool detects_memory;
    atomic_bool has_threads; /* its workers have progress threads */
    bool knows_later;        /* the program was built with all of later.h */
    char name[UCP_ENTITY_NAME_MAX];
    pthread_mutex_t lock;            /* for `unmapping` */
    SLIST_HEAD(, ucp_mem) unmapping; /* see memory.c */
};

TAILQ_HEAD(arrivals, arrival);

/* See am_receive.c. */
struct inbox {
    struct handler **handlers; /* by id */
    size_t handler_count;
    size_t alignment;
    struct arrivals waiting; /* for their handlers */
    struct arrivals parked;  /* until their ids have handlers again */
    struct arrivals held;    /* by the program */
    struct arrivals spare;
    size_t spare_count;
    unsigned depth;         /* how many handlers are running */
    bool in_place;          /* one runs inside Plait's own */
    bool handlers_progress; /* one has asked for progress */
};

/* See progress.c. Without the wake-up feature both descriptors are -1. */
struct wakeup {
    int fd;    /* an epoll set of the native worker's descriptor and of `event` */
    int event; /* readable until the next ucp_worker_arm */
    atomic_bool signaled;
    bool armed;
    bool forwarded; /* into an epoll set of the program's */
};

struct ucp_worker {
    plait_worker *native;
    struct sharing *sharing; /* see sharing.h; NULL if one thread at a time uses it */
    bool closing;
    struct operation *spare;      /* always NULL if it is shared */
    STAILQ_HEAD(, operation) due; /* ended, with a callback for the next progress to run */
    size_t due_count;
    struct wakeup wakeup;
    struct inbox inbox;
    struct ucp_context *context;
    struct operation *newest; /* heads the chain of all that it has made */
    LIST_HEAD(, ucp_ep) endpoints;
    LIST_HEAD(, ucp_ep) unclaimed; /* opened for replies, not by the program, and not failed */
    TAILQ_HEAD(, ucp_ep) departed; /* those that have, and have no handler; oldest first */
    size_t departed_count;
    uint64_t stream_polls;
    LIST_HEAD(, ucp_listener) listeners;
    ucs_thread_mode_t thread_mode;
    uint64_t client_id;
    char name[UCP_ENTITY_NAME_MAX];
};

struct ucp_ep {
    plait_endpoint *native;
    struct ucp_worker *worker;
    LIST_ENTRY(ucp_ep) node;
    TAILQ_ENTRY(ucp_ep) departed_node; /* while `departed` */
    time_t departure;
    plait_id peer; /* while it is unclaimed */
    bool unclaimed, departed;
    bool connection; /* of a client, or from a listener */
    ucp_err_handler_t on_error;
    bool hears_of_closing; /* whether a peer's orderly close is reported as an error */
    bool failing;          /* see `failed` in endpoint.c */
    uint64_t stream_poll;  /* the latest of the worker's that has looked at it */
    void *user_data;
    char name[UCP_ENTITY_NAME_MAX];
};

struct ucp_listener {
    plait_listener *native;
    struct ucp_worker *worker;
    LIST_ENTRY(ucp_listener) node;
    ucp_listener_conn_handler_t on_call;
    ucp_listener_accept_handler_t on_accept;
};

struct ucp_mem {
    plait_region *region;
    void *data;
    size_t length;
    ucs_memory_type_t type;
    bool own_pages; /* they were mapped here, and not by the region */
    SLIST_ENTRY(ucp_mem) node;
};

struct ucp_rkey {
    plait_key *native;
    plait_key_info info;
};

/* sharing.c: a shared worker's turn. A thread that has it may take it again. */
void dropin_await_turn(struct sharing *sharing);
void dropin_pass_turn(struct sharing *sharing);

static inline void dropin_take_turn(struct ucp_worker *worker)
{
    if (UNLIKELY(worker->sharing))
        dropin_await_turn(worker->sharing);
}

static inline void dropin_end_turn(struct ucp_worker *worker)
{
    if (UNLIKELY(worker->sharing))
        dropin_pass_turn(worker->sharing);
}

/* An object without a name is called by its address. */
static inline void dropin_name(char name[UCP_ENTITY_NAME_MAX], const char *given,
                               const void *object)
{
    if (given)
        snprintf(name, UCP_ENTITY_NAME_MAX, "%s", given);
    else
        snprintf(name, UCP_ENTITY_NAME_MAX, "%p", object);
}

/* memory.c: frees what ucp_mem_unmap had to leave, as far as that is possible by now. */
void dropin_finish_unmapping(struct ucp_context *context);
/* memory.c: refuses a type of memory that Plait does not have. */
ucs_status_t dropin_check_memory(const struct ucp_context *context, unsigned type);

/* The host's type is left unstated, since only such buffers take Plait's fast paths. */
static inline plait_memory dropin_memory(unsigned type)
{
    return type == UCS_MEMORY_TYPE_CUDA || type == UCS_MEMORY_TYPE_CUDA_MANAGED
               ? PLAIT_MEMORY_CUDA
               : PLAIT_MEMORY_UNSTATED;
}

#endif
