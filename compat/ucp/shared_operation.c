/* An operation's life on a shared worker, where one thread may start it, a second end it and a
 * third free it, all at once.
 *
 * Each has a claim on it, and whoever gives up the last returns it to its starter's pool. It has
 * none until its call has concluded, which Plait's callback therefore waits for. */
#include "shared_operation.h"

#include "ending.h"
#include "sharing.h"

#include <sched.h>
#include <unistd.h>

enum {
    CLAIM_PROGRAM = 1, /* until the request is freed */
    CLAIM_WORK = 2,    /* while it is in Plait, or due */
    CLAIM_CALL = 4,    /* while its callback runs */
    CLAIMS = 7,
    CALLBACK_WANTED = 8
};

enum { YIELDS_BEFORE_NAP = 100, NAP_MICROSECONDS = 50 };

static void recycle(struct operation *operation)
{
    struct visitor *home = operation->home;
    atomic_store_explicit(&operation->claims, 0, memory_order_relaxed);
    if (home->thread == &dropin_thread) {
        dropin_recycle(operation);
        return;
    }
    operation->next_spare = atomic_load_explicit(&home->returned, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&home->returned, &operation->next_spare, operation))
        continue;
}

/* Lets other threads at the operation. Pairs with the load in `native_ended`. */
static void open_claims(struct operation *operation)
{
    unsigned claims = CLAIM_WORK | (operation->released ? 0 : CLAIM_PROGRAM) |
                      (operation->callback.send ? CALLBACK_WANTED : 0);
    atomic_store_explicit(&operation->claims, claims, memory_order_release);
}

/* Returns the bits that were set before. */
static unsigned give_up(struct operation *operation, unsigned bits)
{
    unsigned before = atomic_fetch_and(&operation->claims, ~bits);
    if (before & CLAIMS && !(before & CLAIMS & ~bits))
        recycle(operation);
    return before;
}

/* With the turn, unless it has no callback. Gives up `claims` afterwards. */
static void deliver(struct operation *operation, ucs_status_t status, unsigned claims)
{
    bool calls = operation->callback.send &&
                 atomic_fetch_or(&operation->claims, CLAIM_CALL) & CALLBACK_WANTED;
    if (operation->handle != &operation->own)
        __atomic_store_n(&operation->handle->operation, NULL, __ATOMIC_RELAXED);
    operation->phase = PHASE_IDLE;
    dropin_tell(operation, operation->kind, status, calls);
    give_up(operation, claims | CLAIM_CALL);
}

static void make_due(struct operation *operation, ucs_status_t status)
{
    struct ucp_worker *worker = operation->own.worker;
    operation->phase = PHASE_DUE;
    operation->result = status;
    pthread_mutex_lock(&worker->sharing->lock);
    STAILQ_INSERT_TAIL(&worker->due, operation, due_node);
    worker->sharing->owed++;
    pthread_mutex_unlock(&worker->sharing->lock);
    dropin_stir(worker);
}

unsigned dropin_shared_run_due(struct ucp_worker *worker)
{
    struct sharing *sharing = worker->sharing;
    unsigned count = 0;
    for (size_t owed = sharing->owed; count < owed; count++) {
        pthread_mutex_lock(&sharing->lock);
        struct operation *operation = STAILQ_FIRST(&worker->due);
        if (operation)
            STAILQ_REMOVE_HEAD(&worker->due, due_node);
        pthread_mutex_unlock(&sharing->lock);
        if (!operation)
            break;
        deliver(operation, operation->result, CLAIM_WORK);
        sharing->owed--;
    }
    return count;
}

/* Runs with the turn. The starter has a few instructions to go and waits for nothing, but it may
 * need this processor, and have a lower priority. */
static void native_ended(plait_request *request, plait_status status)
{
    struct operation *operation = request->user_data;
    for (unsigned tries = 0; !atomic_load_explicit(&operation->claims, memory_order_acquire);)
        tries++ < YIELDS_BEFORE_NAP ? sched_yield() : usleep(NAP_MICROSECONDS);
    struct ucp_worker *worker = operation->own.worker;
    if (UNLIKELY(worker->closing))
        return;
    if (operation->phase != PHASE_RUNNING) {
        give_up(operation, CLAIM_WORK); /* it was canceled, and the program has been told */
        return;
    }
    operation->phase = PHASE_CALLING;
    if (dropin_vouches(operation))
        dropin_shared_run_due(worker);
    deliver(operation, dropin_settle(operation, status), CLAIM_WORK);
}

static OUT_OF_LINE struct operation *refill(struct ucp_worker *worker, struct visitor *visitor)
{
    /* Pairs with the exchange in `recycle`. */
    struct operation *operation = atomic_exchange(&visitor->returned, NULL);
    if (operation || !(operation = dropin_new_operation(worker, native_ended)))
        return operation;
    operation->home = visitor;
    operation->pool = &visitor->spare;
    pthread_mutex_lock(&worker->sharing->lock);
    operation->older = worker->newest;
    worker->newest = operation;
    pthread_mutex_unlock(&worker->sharing->lock);
    return operation;
}

struct operation *dropin_shared_begin(struct ucp_worker *worker)
{
    struct visitor *visitor = dropin_visitor(worker->sharing);
    if (UNLIKELY(!visitor))
        return NULL;
    struct operation *operation = visitor->spare ? visitor->spare : refill(worker, visitor);
    if (operation)
        visitor->spare = operation->next_spare;
    return operation;
}

/* If so, Plait is done with the buffer, but keeps its claim until the next progress. */
static bool withdraw(struct operation *operation)
{
    return plait_cancel(operation->own.worker->native, &operation->request) == PLAIT_OK;
}

/* A receive that has matched has to stay pending. */
static OUT_OF_LINE ucs_status_ptr_t force(struct operation *operation,
                                          const ucp_request_param_t *param)
{
    if (dropin_detach(operation))
        return NULL;
    if (!dropin_receives(operation) || !withdraw(operation))
        return operation->handle + 1;
    dropin_settle(operation, PLAIT_ERR_CANCELED);
    operation->phase = PHASE_IDLE;
    return dropin_answer(operation, param, UCS_ERR_NO_RESOURCE);
}

static OUT_OF_LINE ucs_status_ptr_t conclude_ended(struct operation *operation,
                                                   const ucp_request_param_t *param,
                                                   plait_status ended)
{
    struct sharing *sharing = operation->own.worker->sharing;
    ucs_status_t status;
    bool owes = dropin_vouches(operation) && sharing->owed > 0;
    enum telling telling = dropin_settle_at_once(operation, param, ended, owes, &status);
    if (telling == TELL_BY_RESULT) {
        ucs_status_ptr_t result = dropin_answer(operation, param, status);
        recycle(operation);
        return result;
    }
    void *request = operation->handle + 1;
    open_claims(operation);
    if (telling == TELL_NOW && !operation->callback.send) {
        deliver(operation, status, CLAIM_WORK);
    } else if (telling == TELL_NOW && dropin_try_turn(sharing)) {
        deliver(operation, status, CLAIM_WORK);
        dropin_pass_turn(sharing);
    } else {
        make_due(operation, status);
    }
    return request;
}

ucs_status_ptr_t dropin_shared_conclude(struct operation *operation, enum kind kind,
                                        const ucp_request_param_t *param, plait_status started)
{
    dropin_attach(operation, kind, param);
    if (started != PLAIT_PENDING)
        return conclude_ended(operation, param, started);
    operation->phase = PHASE_RUNNING;
    ucs_status_ptr_t result = UNLIKELY(param->op_attr_mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL)
                                  ? force(operation, param)
                                  : operation->handle + 1;
    open_claims(operation);
    return result;
}

void dropin_shared_cancel(struct ucp_worker *worker, struct handle *handle)
{
    dropin_await_turn(worker->sharing);
    struct operation *operation = handle->operation;
    bool canceled = operation && operation->phase == PHASE_RUNNING && withdraw(operation);
    if (canceled)
        deliver(operation, dropin_settle(operation, PLAIT_ERR_CANCELED), 0);
    dropin_pass_turn(worker->sharing);
    if (canceled)
        dropin_stir(worker);
}

/* A program that has freed a request may free what its callback uses. So if that is running on
 * another thread, this waits for it. */
void dropin_shared_release(struct handle *handle, bool keeps_callback)
{
    struct sharing *sharing = handle->worker->sharing;
    struct operation *operation = __atomic_load_n(&handle->operation, __ATOMIC_RELAXED);
    bool pooled = operation && handle == &operation->own;
    if (keeps_callback) {
        if (pooled)
            give_up(operation, CLAIM_PROGRAM);
        return;
    }
    if (pooled && !(give_up(operation, CLAIM_PROGRAM | CALLBACK_WANTED) & CLAIM_CALL))
        return;
    dropin_await_turn(sharing);
    if (!pooled && handle->operation)
        give_up(handle->operation, CALLBACK_WANTED);
    dropin_pass_turn(sharing);
}

/* What the progress thread has ended looks pending until its callback has run. */
bool dropin_shared_disown(struct ucp_worker *worker)
{
    bool all = true;
    for (struct operation *operation = worker->newest; operation; operation = operation->older)
        if (dropin_has_buffer(operation) && operation->phase == PHASE_RUNNING &&
            !withdraw(operation))
            all &= plait_wait(worker->native, &operation->request, 0) != PLAIT_PENDING;
    return all;
}
