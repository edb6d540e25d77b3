/* What lies in a caller's plait_request, and how an operation in it starts and ends.
 *
 * Callbacks are never called where an operation ends. They are queued, and run when the event loop
 * has finished its run, so a callback finds the library in a settled state and may call anything.
 *
 * On a worker that has a lock, a request is queued even if it has no callback, since its owner may
 * free it as soon as it sees the end. Before the lock is released the queue is *sorted*: what needs
 * no callback of the program's ends then, and the rest stays due. */
#ifndef PLAIT_PROTOCOL_REQUEST_H
#define PLAIT_PROTOCOL_REQUEST_H

#include "link/bulk.h"
#include "protocol/aim.h"
#include "protocol/match.h"

#include <plait/request.h>
#include <plait/tag.h>

enum request_phase {
    REQUEST_IDLE,
    REQUEST_STARTING, /* inside the call that starts it */
    REQUEST_RUNNING,
    REQUEST_DUE /* it has ended, and its callback has yet to run */
};

enum request_kind {
    REQUEST_OTHER,
    REQUEST_SEND,
    REQUEST_ACCESS,  /* a put, a get or an atomic, which is pending as a send is */
    REQUEST_POSTED,  /* a receive that has no message */
    REQUEST_MATCHED, /* one that has: `info` is set */
    REQUEST_STREAM,  /* a stream's receive: `info.size` counts its bytes */
    REQUEST_FLUSH,
    REQUEST_CLOSE,
    REQUEST_COLLECTIVE /* also a team's split or shrink */
};

struct request_state {
    int16_t status; /* what the caller sees: PLAIT_PENDING unless it is idle */
    int16_t result; /* while it is due */
    uint16_t phase, kind;
};

enum { REQUEST_ERROR_MAX = 384 };

struct engine;
struct request;

/* Called when a request has taken a message's payload, or cannot. `link` may be NULL. */
typedef void (*taken_handler)(struct engine *engine, struct request *request, plait_status status,
                              const struct link *link);

enum send_protocol { SEND_BY_SIZE, SEND_EAGER, SEND_RENDEZVOUS };

/* What a service sends besides the payload. */
struct envelope {
    uint64_t word;
    const void *head;
    uint16_t head_size;
    uint8_t service;
    uint8_t protocol; /* an enum send_protocol */
    bool synchronous;
    bool expendable; /* losing it with the link is no error */
};

/* An endpoint's accesses from one flush to the next, by which the peer names one that it refuses
 * after it has ended. The flow has the latest, and each pending flush the one that it closed. */
struct origin {
    uint32_t number : 31; /* unlike a flow's, it is not soon used again */
    bool refused : 1;
};

struct request {
    plait_callback callback;
    void *user_data;
    struct request_state state;
    plait_tag_info info;
    struct list node; /* in its flow's pending list, and then among the due */
    union {
        struct {
            struct flow *flow; /* of a receive: its source, or NULL, while it is posted */
            struct match_item item;
            struct buffer buffer;
            uint64_t
                mark; /* the link's position after the flow's eager frames, up to this request */
            union {
                struct {
                    struct envelope envelope;
                    size_t sent;
                    bool begun, canceling;
                    struct access access;
                } send;
                struct {
                    taken_handler taken;
                    struct stream *stream;
                    bool all;
                } receive;
                struct {
                    struct timer deadline;
                    struct task give_up;
                } close;
                struct origin flush;
                struct {
                    struct plait_team *team;
                    uint64_t sequence;
                } collective;
            };
            struct transfer transfer; /* or only its operation */
        };
        char error[REQUEST_ERROR_MAX]; /* once it has failed */
    };
};

/* The rest of the caller's block is room for later releases. */
_Static_assert(sizeof(struct request) <= sizeof(plait_request), "a request fits its block");

/* A thread's turn at running the callbacks of a worker that has a lock. A callback that makes
 * progress takes a turn within its own. */
struct turn {
    const struct request *request; /* whose callback is running, or NULL */
    const struct turn *outer;
};

/* How callbacks get out of the worker's lock, and back in. */
struct lock_handlers {
    void (*release)(struct engine *engine);
    void (*take)(struct engine *engine);
};

/* The callbacks that a worker owes. */
struct completions {
    struct list requests;
    size_t request_count;
    struct list notices; /* tasks that run after the requests' callbacks */
    unsigned depth;      /* how many callbacks are running */
    struct loop *loop;
    const struct lock_handlers *lock; /* NULL if the worker has none */
    struct list *sorted;              /* the last request that has been, or the list's head */
    const struct turn *turn;
};

void pl_completions_init(struct completions *completions, struct loop *loop);
/* Runs the callbacks that are due now, but not those that they make due. */
unsigned pl_completions_run(struct completions *completions);
/* The same for a sorted queue. The lock is held, but not during a callback. */
unsigned pl_completions_take_turn(struct completions *completions);
/* Returns whether any request had ended since the last time. */
bool pl_completions_sort(struct completions *completions);

/* A notice puts these two around its call of the program. Anything may happen between them. */
void pl_completions_step_out(struct completions *completions);
void pl_completions_step_in(struct completions *completions);

static inline bool pl_completions_due(const struct completions *completions)
{
    return completions->request_count > 0 || !pl_list_empty(&completions->notices);
}

/* Has a task run among the callbacks. Harmless on one that is due already. */
static inline void pl_completions_notify(struct completions *completions, struct task *notice)
{
    if (!pl_list_linked(&notice->node))
        pl_list_append(&completions->notices, &notice->node);
    pl_loop_alert(completions->loop);
}

static inline struct request *pl_request(plait_request *request)
{
    return (struct request *)request;
}

static inline struct request *pl_request_of(struct operation *operation)
{
    return CONTAINER_OF(operation, struct request, transfer.operation);
}

static inline bool pl_request_is_idle(const plait_request *request)
{
    return request && ((const struct request *)request)->state.phase == REQUEST_IDLE;
}

/* Any thread may ask. The load pairs with the store in request.c that ends a queued request. */
static inline plait_status pl_request_status(const struct request *request)
{
    return (plait_status)__atomic_load_n(&request->state.status, __ATOMIC_ACQUIRE);
}

/* Makes an idle request the library's own. Each time that it ends after PLAIT_PENDING, the task
 * runs in a callback's place: but under the worker's lock, and on any thread. */
void pl_request_own(struct request *request, struct task *task);
/* Makes it one that is freed when it ends after PLAIT_PENDING. It starts a block from malloc. */
void pl_request_disown(struct request *request);
bool pl_request_is_disowned(const struct request *request);

/* The error for a request that is not idle. */
plait_status pl_request_refuse(const plait_request *request);
/* Records that an idle request's operation failed to start, for the reason in plait_last_error. */
plait_status pl_request_reject(struct request *request, plait_status status);

static inline void pl_request_set(struct request *request, plait_status status,
                                  enum request_phase phase, enum request_kind kind)
{
    request->state = (struct request_state){(int16_t)status, 0, (uint16_t)phase, (uint16_t)kind};
}

static inline void pl_request_start(struct request *request, enum request_kind kind)
{
    pl_request_set(request, PLAIT_PENDING, REQUEST_STARTING, kind);
}

/* Prepares the request's operation for the link. */
static inline struct operation *pl_request_operation(struct request *request,
                                                     void (*end)(struct operation *, plait_status))
{
    struct operation *operation = &request->transfer.operation;
    *operation = (struct operation){.end = end};
    pl_list_init(&operation->node);
    request->transfer.state = TRANSFER_NONE;
    return operation;
}

/* What the call that started the request returns. */
static inline plait_status pl_request_started(struct request *request)
{
    if (request->state.phase == REQUEST_STARTING)
        request->state.phase = REQUEST_RUNNING;
    else if (UNLIKELY(request->state.status < 0))
        pl_set_error("%s", request->error);
    return request->state.status;
}

static inline void pl_request_make_due(struct completions *completions, struct request *request,
                                       plait_status status)
{
    request->state.result = (int16_t)status;
    request->state.phase = REQUEST_DUE;
    pl_list_append(&completions->requests, &request->node);
    completions->request_count++;
    pl_loop_alert(completions->loop);
}

/* The request is in no list. After an error, its sentence has been written. */
static inline void pl_request_end(struct completions *completions, struct request *request,
                                  plait_status status)
{
    if (!((uintptr_t)request->callback | (uintptr_t)completions->lock) ||
        request->state.phase == REQUEST_STARTING) {
        request->state.status = (int16_t)status;
        request->state.phase = REQUEST_IDLE;
    } else {
        pl_request_make_due(completions, request, status);
    }
}

/* Ends a flush or a close, which vouches for earlier operations, no sooner than the callbacks that
 * are due. `error` is read unless the status is PLAIT_OK. */
void pl_request_end_in_turn(struct completions *completions, struct request *request,
                            plait_status status, const char *error);
/* Whether the request is due among these, and not on another worker. */
bool pl_completions_hold(const struct completions *completions, const struct request *request);
/* Ends a request if it is due here, without its callback, and says whether it did. A flush or a
 * close keeps its turn. */
bool pl_request_end_early(struct completions *completions, struct request *request);
/* Ends the request with an error, whose sentence overwrites the operation's fields. */
void pl_request_fail(struct completions *completions, struct request *request, plait_status status,
                     const char *format, ...) PRINTF_LIKE(4);

#endif
