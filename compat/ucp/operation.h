/* Operations, and the requests through which a program sees them.
 *
 * A UCP request is the address of the program's own area, and a `handle` lies just before it. The
 * two are the tail of a pooled operation, unless the program brings the memory. Plait's request is
 * always in the pool, so nothing of Plait's points into memory that the program may free.
 *
 * A call that starts an operation has three steps. dropin_begin takes one from the pool, a Plait
 * call starts the work, and dropin_conclude returns what UCP promises. Since no callback gets at it
 * in between, an operation that ends at once is hardly written to; the commonest calls do not even
 * take it out of the pool unless it stays pending (dropin_conclude_spare). */
#ifndef DROPIN_OPERATION_H
#define DROPIN_OPERATION_H

#include "objects.h"

struct handle {
    _Alignas(16) struct ucp_worker *worker;
    struct operation *operation; /* NULL once a request in the program's memory has ended */
    ucp_tag_recv_info_t info;    /* of any kind of receive */
    atomic_int status;           /* stored last, with release: any thread may poll it */
};

enum kind {
    KIND_SEND,  /* reads a buffer of the program's */
    KIND_FETCH, /* a get or a fetching atomic */
    KIND_POST,  /* uses no memory of the program's */
    KIND_FLUSH,
    KIND_CLOSE,
    KIND_FORCED_CLOSE,
    KIND_TAG_RECEIVE,
    KIND_STREAM_RECEIVE,
    KIND_AM_RECEIVE
};

enum phase {
    PHASE_IDLE,    /* in the pool, starting, or ended and still the program's */
    PHASE_RUNNING, /* in Plait */
    PHASE_DUE,     /* in the worker's queue of callbacks */
    PHASE_CALLING  /* its callback runs */
};

/* The most bytes of an operation that may not stay pending, and of a header that is copied without
 * an allocation. */
enum { ROOM = 128 };

/* A generic datatype in use. See datatype.c. */
struct packing {
    void *state;
    ucs_status_t (*unpack)(void *state, size_t offset, const void *from, size_t size);
    void (*finish)(void *state); /* NULL if none is in use */
    ucs_status_t status;
    bool deferred; /* all of a receive is spilled */
    uint8_t *spill;
    size_t spill_offset, spill_size, spill_capacity;
};

struct operation {
    struct operation *next_spare;
    struct operation **pool; /* the worker's `spare`, or a visitor's */
    /* Whether any field from `fault` to `packing` has been set. In the pool they are all zero. */
    bool elaborate;
    bool released;     /* the program has no handle, or no longer wants it */
    bool answers_late; /* of a tagged receive: its callback never runs inside the call */
    uint8_t kind, phase;
    ucs_status_t result; /* while it is due */
    struct handle *handle;
    union {
        ucp_send_nbx_callback_t send;
        ucp_tag_recv_nbx_callback_t tag;
        ucp_stream_recv_nbx_callback_t bytes; /* of streams and active messages alike */
    } callback;
    void *user_data;
    plait_request request;

    ucs_status_t fault; /* an error that the drop-in has found, which outranks Plait's status */
    void *allocation;   /* freed when it ends */
    size_t parts;       /* see scatter.c */
    struct packing packing;

    plait_layout layout;
    uint8_t header[ROOM], payload[ROOM];
    STAILQ_ENTRY(operation) due_node;
    struct operation *older;
    struct visitor *home; /* these two are for shared_operation.c */
    atomic_uint claims;
    struct handle own; /* last: the program's area follows */
};

static inline struct handle *dropin_handle(void *request)
{
    return (struct handle *)request - 1;
}

/* The parts of dropin_begin and dropin_conclude that are not inline. */
struct operation *dropin_grow_pool(struct ucp_worker *worker);
ucs_status_ptr_t dropin_conclude_fully(struct operation *operation, enum kind kind,
                                       const ucp_request_param_t *param, plait_status started);
struct operation *dropin_shared_begin(struct ucp_worker *worker);
ucs_status_ptr_t dropin_shared_conclude(struct operation *operation, enum kind kind,
                                        const ucp_request_param_t *param, plait_status started);

/* Returns NULL when memory has run out. */
static inline struct operation *dropin_begin(struct ucp_worker *worker)
{
    struct operation *operation = worker->spare;
    if (UNLIKELY(!operation))
        return worker->sharing ? dropin_shared_begin(worker) : dropin_grow_pool(worker);
    worker->spare = operation->next_spare;
    return operation;
}

/* What a call returns if dropin_begin has failed. */
ucs_status_ptr_t dropin_exhausted(const ucp_request_param_t *param);

/* On a shared worker, only its starter may do this. */
static inline void dropin_recycle(struct operation *operation)
{
    operation->next_spare = *operation->pool;
    *operation->pool = operation;
}

/* Makes the operation end with this error. */
static inline void dropin_fault(struct operation *operation, ucs_status_t status)
{
    operation->elaborate = true;
    operation->fault = status;
}

/* `started` is what the Plait call returned. */
static inline ucs_status_ptr_t dropin_conclude(struct operation *operation, enum kind kind,
                                               const ucp_request_param_t *param,
                                               plait_status started)
{
    if (kind >= KIND_FLUSH || UNLIKELY(started != PLAIT_OK || operation->elaborate ||
                                       param->op_attr_mask & UCP_OP_ATTR_FLAG_NO_IMM_CMPL))
        return dropin_conclude_fully(operation, kind, param, started);
    if (param->op_attr_mask & UCP_OP_ATTR_FIELD_REQUEST) {
        struct handle *handle = dropin_handle(param->request);
        handle->worker = operation->own.worker;
        handle->operation = NULL;
        atomic_store_explicit(&handle->status, UCS_OK, memory_order_relaxed);
    }
    dropin_recycle(operation);
    return NULL;
}

/* The same for one that was started in the worker's first spare, without dropin_begin. If it has
 * ended, as most do, it never leaves the pool. */
static inline ucs_status_ptr_t dropin_conclude_spare(struct ucp_worker *worker, enum kind kind,
                                                     const ucp_request_param_t *param,
                                                     plait_status started)
{
    if (started == PLAIT_OK &&
        !(param->op_attr_mask & (UCP_OP_ATTR_FLAG_NO_IMM_CMPL | UCP_OP_ATTR_FIELD_REQUEST)))
        return NULL;
    struct operation *operation = worker->spare;
    worker->spare = operation->next_spare;
    return dropin_conclude(operation, kind, param, started);
}

/* Ends an operation that has not begun in Plait, with an error. */
static inline ucs_status_ptr_t dropin_refuse(struct operation *operation,
                                             const ucp_request_param_t *param, ucs_status_t status)
{
    dropin_fault(operation, status);
    return dropin_conclude_fully(operation, KIND_POST, param, PLAIT_ERR_INVALID);
}

/* With the turn: ends a running operation, and runs its callback. */
static inline void dropin_end(struct operation *operation, plait_status status)
{
    operation->request.callback(&operation->request, status);
}

/* These two are for a worker that no other thread is using. */

/* Cancels it if it can. Returns whether its request in Plait has ended by this, canceled or not, in
 * which case the caller has to end the operation. */
bool dropin_withdraw(struct operation *operation);
/* Runs the callbacks that are due now, but not those that they make due. */
unsigned dropin_run_due(struct ucp_worker *worker);

/* For a worker that closes: from now on no request is written to, and no callback runs. Returns
 * whether Plait has let go of all of the program's buffers. */
bool dropin_disown_operations(struct ucp_worker *worker);
void dropin_free_operations(struct ucp_worker *worker);

#endif
