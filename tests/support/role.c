/* What a role does before and after a scenario's body, and its endpoints. */
#include "support/role.h"

#include "support/cards.h"
#include "support/check.h"
#include "support/meeting.h"
#include "support/observe.h"
#include "support/scenario.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

plait_id id_of(const struct role *me, unsigned other)
{
    return me->board->seats[other].id;
}

const void *address_of(const struct role *me, unsigned other)
{
    return me->board->seats[other].address;
}

static void record_failure(plait_endpoint *endpoint, plait_status status, const char *error,
                           void *user_data)
{
    struct failure *failure = user_data;
    failure->calls++;
    failure->status = status;
    assert_contains(error, " ");

    plait_endpoint_info info = query(endpoint);
    assert_int_equal(info.state, PLAIT_ENDPOINT_FAILED);
    assert_status(info.status, status);
    assert_string_equal(info.error, error);
}

plait_endpoint_options recording(struct failure *failure)
{
    return (plait_endpoint_options){.struct_size = sizeof(plait_endpoint_options),
                                    .on_error = failure ? record_failure : NULL,
                                    .user_data = failure};
}

plait_endpoint *open_endpoint(struct role *me, unsigned other, struct failure *failure)
{
    plait_endpoint_options options = recording(failure);
    plait_endpoint *endpoint = NULL;
    assert_ok(plait_endpoint_open(me->worker, address_of(me, other), PLAIT_ADDRESS_MAX, &options,
                                  &endpoint));
    return endpoint;
}

static void forget(struct role *me, const plait_endpoint *endpoint)
{
    if (endpoint == me->endpoint)
        me->endpoint = NULL;
}

void close_endpoint(struct role *me, plait_endpoint *endpoint)
{
    forget(me, endpoint);
    plait_request request = PLAIT_REQUEST_INIT;
    assert_ok(finish_call(me, plait_endpoint_close(endpoint, PLAIT_FOREVER, &request), &request));
}

void abort_endpoint(struct role *me, plait_endpoint *endpoint)
{
    forget(me, endpoint);
    plait_endpoint_abort(endpoint);
}

void await_failure(struct role *me, plait_status status)
{
    while (me->failure.calls == 0)
        advance(me);
    while (plait_progress(me->worker) != 0)
        continue;
    if (me->failure.status != status)
        print_error("the endpoint's error: %s\n", query(me->endpoint).error);
    assert_status(me->failure.status, status);
    assert_int_equal(me->failure.calls, 1);
    abort_endpoint(me, me->endpoint);
}

plait_status finish(struct role *me, plait_request *request)
{
    while (me->board->one_worker && plait_request_status(request) == PLAIT_PENDING)
        advance(me);
    plait_status status = plait_wait(me->worker, request, PLAIT_FOREVER);
    assert_status(plait_request_status(request), status);
    if (status >= 0)
        assert_string_equal(plait_request_error(request), "");
    else
        assert_contains(plait_request_error(request), " ");
    return status;
}

plait_status finish_call(struct role *me, plait_status started, plait_request *request)
{
    /* A progress thread may have ended it already. */
    if (started != PLAIT_PENDING ||
        !(plait_worker_flags(me->worker) & PLAIT_WORKER_PROGRESS_THREAD))
        assert_status(plait_request_status(request), started);
    return finish(me, request);
}

plait_status flush_endpoint(struct role *me, plait_endpoint *endpoint)
{
    plait_request request = PLAIT_REQUEST_INIT;
    return finish_call(me, plait_endpoint_flush(endpoint, &request), &request);
}

void open_context(struct role *me, const char *const *extra)
{
    const char *const *lists[] = {me->setup->settings, me->scenario->settings, extra};
    const char *settings[COUNT(lists) * SETTINGS_MAX + 1] = {NULL};
    size_t count = 0;
    for (size_t list = 0; list < COUNT(lists); list++)
        for (size_t i = 0; lists[list] && i < SETTINGS_MAX && lists[list][i]; i++)
            settings[count++] = lists[list][i];
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    assert_ok(plait_context_open(&options, &me->context));
}

static void open_worker(struct role *me, const char *const *extra)
{
    plait_worker_options options = {.struct_size = sizeof options, .flags = me->scenario->flags};
    open_context(me, extra);
    assert_ok(plait_worker_open(me->context, &options, &me->worker));
}

void join(struct role *me, const char *const *settings)
{
    if (!me->worker)
        open_worker(me, settings);
    struct seat *seat = &me->board->seats[me->index];
    size_t size = 0;
    const void *address = plait_worker_address(me->worker, &size);
    assert_in_range(size, 1, PLAIT_ADDRESS_MAX);
    memcpy(seat->address, address, size);
    seat->id = plait_worker_id(me->worker);
    meet_idle(me);

    me->failure = (struct failure){0};
    plait_endpoint_options options = recording(&me->failure);
    plait_status status = plait_endpoint_open(me->worker, address_of(me, me->partner),
                                              PLAIT_ADDRESS_MAX, &options, &me->endpoint);
    if (!me->scenario->bare)
        assert_ok(status);
}

plait_status leave(struct role *me, int timeout_ms)
{
    plait_status status = plait_worker_close(me->worker, timeout_ms);
    assert_ok(plait_context_close(me->context));
    me->context = NULL;
    me->worker = NULL;
    me->endpoint = NULL;
    return status;
}

static void play(struct role *me)
{
    me->partner = me->index == 0 && me->board->roles > 1;
    if (!me->scenario->bare)
        join(me, NULL);
    me->scenario->body(me);
    meet(me);
    if (me->endpoint) {
        assert_string_equal(query(me->endpoint).error, "");
        assert_int_equal(me->failure.calls, 0);
    }
    /* No role is still making progress when the first one closes its worker. */
    meet_idle(me);
}

static void *play_in_turns(void *argument)
{
    struct role *me = argument;
    take_turn(me);
    play(me);
    board_announce(me->board, me->index, ROLE_ENDED);
    give_turn(me);
    return NULL;
}

static void play_every_role(struct role *me, struct role *roles)
{
    unsigned count = me->board->roles;
    pthread_t threads[ROLES_MAX];
    open_worker(me, NULL);
    for (unsigned i = 0; i < count; i++) {
        roles[i] = *me;
        roles[i].index = i;
        assert_int_equal(pthread_create(&threads[i], NULL, play_in_turns, &roles[i]), 0);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

void role_run(struct role *me)
{
    struct descriptors before = count_descriptors();
    uint64_t packets = me->setup->in_guest ? cards_counter("rcvd_pkts") : 0;
    struct role roles[ROLES_MAX];
    if (me->board->one_worker)
        play_every_role(me, roles);
    else
        play(me);

    bool counts = !getenv("TEST_FOREIGN_DESCRIPTORS"); /* as a GPU's driver has */
    if (counts)
        assert_int_equal(count_descriptors().inheritable, before.inheritable);
    if (me->worker && me->setup->device)
        assert_only_lane(me, me->setup->transport, me->setup->device);
    if (me->worker && me->setup->device && me->setup->in_guest)
        assert_cards_agree(me, packets);
    assert_ok(leave(me, PLAIT_FOREVER));
    if (counts)
        assert_int_equal(count_descriptors().open, before.open);
}
