/* A strand's operations: their callbacks, and its manners of waiting for them. */
#include "strand.h"

#include <sched.h>
#include <stdlib.h>

static _Thread_local unsigned depth;

void callback_begins(struct loom *loom)
{
    assert_true(is_own_thread());
    /* Relaxed, so that ThreadSanitizer sees no order here that Plait has not made. */
    if (depth++ == 0 && !loom->party.pool)
        assert_int_equal(atomic_fetch_add_explicit(&loom->calling, 1, memory_order_relaxed), 0);
}

void callback_ends(struct loom *loom)
{
    if (--depth == 0 && !loom->party.pool)
        atomic_fetch_sub_explicit(&loom->calling, 1, memory_order_relaxed);
}

static void operation_ended(plait_request *request, plait_status status)
{
    struct operation *operation = request->user_data;
    struct strand *strand = operation->strand;
    struct loom *loom = strand->loom;
    callback_begins(loom);
    assert_int_not_equal(status, PLAIT_PENDING);
    assert_status(plait_request_status(request), status);
    assert_status(plait_tag_probe(loom->party.me->worker, NULL, 0, PLAIT_TAG_EXACT, NULL),
                  PLAIT_NONE);
    callback_ends(loom);
    assert_int_equal(operation->callbacks++, 0); /* From here on it may have been freed. */
    if (strand->manner == ON_A_SEMAPHORE)
        sem_post(&strand->called);
}

struct operation *operation_new(struct strand *strand, size_t size)
{
    struct operation *operation = allocate(1, sizeof *operation + size);
    operation->strand = strand;
    operation->has_callback = strand->manner == ON_A_SEMAPHORE || random_below(&strand->own, 2);
    operation->buffer = plait_bytes(operation->bytes, size);
    plait_request_init(&operation->request, operation->has_callback ? operation_ended : NULL,
                       operation);
    return operation;
}

static bool has_ended(const struct operation *operation)
{
    if (operation->has_callback && operation->started == PLAIT_PENDING)
        return operation->callbacks > 0;
    return plait_request_status(&operation->request) != PLAIT_PENDING;
}

plait_status operation_await(struct operation *operation)
{
    struct strand *strand = operation->strand;
    plait_worker *worker = party_worker(&strand->loom->party);
    if (strand->manner == IN_WAIT) {
        assert_int_not_equal(plait_wait(worker, &operation->request, PLAIT_FOREVER), PLAIT_PENDING);
        assert_true(has_ended(operation));
    }
    while (!has_ended(operation)) {
        if (strand->manner == IN_WAIT_FOR_ANYTHING)
            assert_ok(plait_wait(worker, NULL, PLAIT_FOREVER));
        else if (strand->manner == ON_A_SEMAPHORE)
            sem_wait(&strand->called);
        else if (plait_progress(worker) == 0)
            sched_yield();
    }
    assert_int_equal(operation->callbacks,
                     operation->has_callback && operation->started == PLAIT_PENDING);
    return plait_request_status(&operation->request);
}

plait_status operation_end(struct operation *operation)
{
    plait_status status = operation_await(operation);
    if (status < 0)
        assert_contains(plait_request_error(&operation->request), " ");
    free(operation);
    return status;
}
