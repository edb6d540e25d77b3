/* Pools' addresses, limits and bad arguments. */
#include "helper.h"

#include <stdlib.h>
#include <string.h>

static plait_pool *open_pool(struct role *me, size_t workers)
{
    plait_pool *pool = NULL;
    assert_ok(plait_pool_open(me->context, workers, NULL, &pool));
    return pool;
}

/* The pool sends to its own last worker, at this address. */
static void assert_reaches(plait_pool *pool, size_t workers, const void *address, size_t limit)
{
    plait_endpoint *endpoint;
    plait_endpoint *last;
    plait_request send = PLAIT_REQUEST_INIT;
    plait_request receive = PLAIT_REQUEST_INIT;
    assert_ok(plait_pool_endpoint_open(pool, address, limit, NULL, &endpoint));
    assert_int_equal(query(endpoint).peer_workers, workers);
    assert_ok(plait_endpoint_part(endpoint, workers - 1, &last));
    plait_worker *worker = plait_pool_worker_at(pool, workers - 1);
    assert_int_equal(query(last).peer, plait_worker_id(worker));
    plait_tag_send(last, 1, plait_bytes(NULL, 0), &send);
    plait_tag_receive(worker, endpoint, 1, PLAIT_TAG_EXACT, plait_bytes(NULL, 0), &receive);
    assert_ok(plait_wait(plait_pool_worker(pool), &receive, PLAIT_FOREVER));
    assert_ok(plait_wait(plait_pool_worker(pool), &send, PLAIT_FOREVER));
}

static void an_address_survives_its_text_form(struct role *me)
{
    static const size_t sizes[] = {1, 2, PLAIT_POOL_MAX};
    static char text[2 * PLAIT_POOL_ADDRESS_MAX];
    static unsigned char bytes[1 + PLAIT_POOL_ADDRESS_MAX];
    unsigned char *copy = bytes + 1; /* It needs no alignment. */
    for (size_t i = 0; i < COUNT(sizes); i++) {
        plait_pool *pool = open_pool(me, sizes[i]);
        size_t size = 0;
        size_t found = 0;
        plait_id id = 0;
        const void *address = plait_pool_address(pool, &size);
        assert_ptr_equal(plait_pool_address(pool, NULL), address);
        assert_ok(plait_address_size(address, PLAIT_POOL_ADDRESS_MAX, &found));
        assert_int_equal(found, size);
        assert_ok(plait_address_id(address, size, &id));
        assert_int_equal(id, plait_worker_id(plait_pool_worker_at(pool, 0)));

        assert_ok(plait_address_to_text(address, size, text, sizeof text));
        assert_invalid(plait_address_to_text(address, size, text, strlen(text)));
        assert_invalid(plait_address_from_text(text, copy, size - 1, NULL));
        assert_ok(plait_address_from_text(text, copy, size, &found));
        assert_int_equal(found, size);
        assert_memory_equal(copy, address, size);
        assert_reaches(pool, sizes[i], copy, size);
        text[strlen(text) - 8] = '\0';
        assert_invalid(plait_address_from_text(text, copy, size, NULL));
        assert_ok(plait_pool_close(pool, PLAIT_FOREVER));
    }
}

static void assert_address_refused(struct role *me, plait_pool *pool, const void *address,
                                   size_t size)
{
    /* A block of just this size, so that a sanitizer sees any read past it. */
    void *copy = memcpy(allocate(1, size), address, size);
    plait_endpoint *endpoint;
    size_t found;
    assert_invalid(plait_address_size(copy, size, &found));
    assert_invalid(plait_endpoint_open(me->worker, copy, size, NULL, &endpoint));
    assert_invalid(plait_pool_endpoint_open(pool, copy, size, NULL, &endpoint));
    assert_null(endpoint);
    free(copy);
}

static void a_damaged_address_is_refused(struct role *me)
{
    static unsigned char bytes[PLAIT_POOL_ADDRESS_MAX];
    plait_pool *pool = open_pool(me, 3);
    size_t size = 0;
    const void *address = plait_pool_address(pool, &size);
    memcpy(bytes, address, size);
    for (size_t cut = 1; cut < size; cut++)
        assert_address_refused(me, pool, bytes, cut);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= (unsigned char)(1U << bit % 8);
        assert_address_refused(me, pool, bytes, size);
        bytes[bit / 8] ^= (unsigned char)(1U << bit % 8);
    }
    assert_reaches(pool, 3, bytes, size);
    assert_ok(plait_pool_close(pool, PLAIT_FOREVER));
}

static void opening_checks_its_arguments(struct role *me)
{
    static const size_t sizes[] = {0, PLAIT_POOL_MAX + 1, SIZE_MAX};
    plait_pool *pool;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_invalid(plait_pool_open(me->context, sizes[i], NULL, &pool));
        assert_contains(plait_last_error(), "64");
        assert_null(pool);
    }
    assert_invalid(plait_pool_open(NULL, 2, NULL, &pool));
    assert_invalid(plait_pool_open(me->context, 2, NULL, NULL));
    assert_invalid(plait_pool_open(me->context, 2, &(plait_worker_options){0}, &pool));
    plait_worker_options options = {.struct_size = sizeof options, .flags = 64};
    assert_invalid(plait_pool_open(me->context, 2, &options, &pool));
}

static void null_is_refused_or_ignored(struct role *me)
{
    plait_pool *pool = open_pool(me, 2);
    const void *address = plait_pool_address(pool, NULL);
    plait_request request = PLAIT_REQUEST_INIT;
    plait_endpoint *endpoint;
    size_t size = 1;
    assert_ok(plait_pool_close(NULL, 0));
    assert_null(plait_pool_address(NULL, &size));
    assert_int_equal(size, 0);
    assert_null(plait_pool_worker(NULL));
    assert_null(plait_pool_worker_at(NULL, 0));
    assert_null(plait_pool_worker_at(pool, 2));
    assert_invalid(plait_pool_bind(NULL, 0));
    assert_invalid(plait_pool_set_am_handler(NULL, 1, NULL, NULL));
    assert_invalid(plait_pool_set_am_handler(pool, PLAIT_AM_ID_MAX + 1, NULL, NULL));
    assert_invalid(plait_pool_flush(NULL, &request));
    assert_status(plait_request_status(&request), PLAIT_ERR_INVALID);
    assert_invalid(plait_pool_flush(pool, NULL));
    assert_ok(plait_pool_flush(pool, &request));
    assert_invalid(
        plait_pool_endpoint_open(NULL, address, PLAIT_POOL_ADDRESS_MAX, NULL, &endpoint));
    assert_invalid(plait_pool_endpoint_open(pool, NULL, PLAIT_POOL_ADDRESS_MAX, NULL, &endpoint));
    assert_invalid(plait_pool_endpoint_open(pool, address, PLAIT_POOL_ADDRESS_MAX, NULL, NULL));
    assert_invalid(plait_endpoint_part(NULL, 0, &endpoint));
    assert_invalid(plait_endpoint_part(me->endpoint, 0, NULL));
    assert_ok(plait_pool_close(pool, PLAIT_FOREVER));
}

static void a_pools_endpoint_is_no_source_for_another_worker(struct role *me)
{
    plait_pool *pools[] = {open_pool(me, 2), open_pool(me, 3)};
    plait_worker *strangers[] = {me->worker, plait_pool_worker_at(pools[1], 2)};
    plait_request receive = PLAIT_REQUEST_INIT;
    plait_endpoint *endpoint;
    assert_ok(
        plait_pool_endpoint_open(pools[0], address_of(me, 0), PLAIT_ADDRESS_MAX, NULL, &endpoint));
    for (size_t i = 0; i < COUNT(strangers); i++) {
        assert_invalid(plait_tag_probe(strangers[i], endpoint, 0, PLAIT_TAG_ANY, NULL));
        assert_invalid(plait_tag_receive(strangers[i], endpoint, 0, PLAIT_TAG_ANY,
                                         plait_bytes(NULL, 0), &receive));
    }
    for (size_t i = 0; i < COUNT(pools); i++)
        assert_ok(plait_pool_close(pools[i], PLAIT_FOREVER));
}

static void try_to_close(plait_request *request, plait_status status)
{
    assert_status(status, PLAIT_ERR_CANCELED);
    assert_refused(plait_pool_close(request->user_data, 0), PLAIT_ERR_BUSY);
    request->user_data = NULL;
}

static void workers_close_only_with_their_pool(struct role *me)
{
    plait_pool *pool = open_pool(me, 3);
    plait_request receives[3];
    for (size_t i = 0; i < COUNT(receives); i++) {
        plait_worker *worker = plait_pool_worker_at(pool, i);
        assert_int_equal(plait_worker_flags(worker), PLAIT_WORKER_SHARED);
        assert_invalid(plait_worker_close(worker, 0));
        assert_invalid(plait_worker_abort(worker));
        plait_request_init(&receives[i], try_to_close, pool);
        plait_tag_receive(worker, NULL, 0, PLAIT_TAG_ANY, plait_bytes(NULL, 0), &receives[i]);
    }
    assert_ok(plait_cancel(plait_pool_worker_at(pool, 2), &receives[2]));
    assert_status(plait_wait(plait_pool_worker_at(pool, 0), &receives[2], PLAIT_FOREVER),
                  PLAIT_ERR_CANCELED);
    assert_ok(plait_worker_close(me->worker, PLAIT_FOREVER));
    me->worker = NULL;
    me->endpoint = NULL;
    assert_refused(plait_context_close(me->context), PLAIT_ERR_BUSY);
    assert_ok(plait_pool_close(pool, PLAIT_FOREVER));
    for (size_t i = 0; i < COUNT(receives); i++)
        assert_null(receives[i].user_data);
}

#define ALONE(function) SCENARIO(function), .roles = 1

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {ALONE(an_address_survives_its_text_form)},
        {ALONE(a_damaged_address_is_refused)},
        {ALONE(opening_checks_its_arguments)},
        {ALONE(null_is_refused_or_ignored)},
        {ALONE(a_pools_endpoint_is_no_source_for_another_worker)},
        {ALONE(workers_close_only_with_their_pool)},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
