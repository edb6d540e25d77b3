/* Accesses under way when their endpoint, key, region, worker or peer goes. Each ends once, its
 * buffer is then left alone, and the region can be closed. */
#include "support/support.h"
#include "support/target.h"

#include <stdlib.h>
#include <string.h>

enum { VOLLEY = FORMS * PROTOCOLS };

/* Every form of access at every protocol's size, each to a range of its own. The second half of
 * them waits behind a fence. */
struct volley {
    struct target *target;
    plait_range ranges[VOLLEY];
    struct transfer *accesses[VOLLEY];
    plait_status *statuses; /* Every role sees these. */
};

static enum form form_of(size_t index)
{
    return index % FORMS;
}

/* With `large_first`, the small accesses queue behind the large ones. */
static struct volley *open_volley(struct role *me, const struct sizes *sizes, enum backing backing,
                                  bool large_first)
{
    const size_t lengths[PROTOCOLS] = {8, sizes->of[EAGER] / 16 * 8, sizes->of[FRAGMENTS] / 8 * 8,
                                       300 * KIB};
    struct volley *volley = allocate(1, sizeof *volley);
    size_t size = 0;
    for (size_t i = 0; i < VOLLEY; i++) {
        size_t protocol = large_first ? PROTOCOLS - 1 - i / FORMS : i / FORMS;
        bool word = right_for(form_of(i)) == PLAIT_RIGHT_ATOMIC;
        volley->ranges[i] = (plait_range){size, word ? 8 : lengths[protocol]};
        size += volley->ranges[i].size + 8;
    }
    volley->statuses = take_commons(me, VOLLEY * sizeof(plait_status));
    volley->target = open_target(me, (struct target){.backing = backing, .size = size});
    return volley;
}

static void start_volley(struct role *me, struct volley *volley)
{
    for (size_t i = 0; me->index == INITIATOR && i < VOLLEY; i++) {
        if (i == VOLLEY / 2)
            assert_ok(plait_endpoint_fence(volley->target->endpoint));
        volley->accesses[i] = start_form(volley->target, form_of(i), &volley->ranges[i]);
    }
}

/* Waits for each access, checks what it got, and then zeroes its buffer and its range. */
static void await_volley(struct role *me, struct volley *volley, plait_status excuse)
{
    for (size_t i = 0; i < VOLLEY; i++) {
        struct transfer *access = volley->accesses[i];
        plait_status status =
            me->worker ? finish(me, &access->request) : plait_request_status(&access->request);
        assert_ok_or(status, excuse);
        volley->statuses[i] = status;
        const unsigned char *former = volley->target->model + volley->ranges[i].offset;
        if (status == PLAIT_OK && form_of(i) >= GET)
            assert_true(memcmp(access->buffer.data, former, access->buffer.size) == 0);
        memset(access->buffer.data, 0, access->buffer.size);
        volley->ranges[i] = (plait_range){0};
    }
}

static bool is_zero(const unsigned char *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void close_volley(struct role *me, struct volley *volley)
{
    close_target(me, volley->target);
    for (size_t i = 0; me->index == INITIATOR && i < VOLLEY; i++) {
        assert_true(is_zero(volley->accesses[i]->buffer.data, volley->accesses[i]->buffer.size));
        end_transfer(me, volley->accesses[i]);
    }
    plait_message *signal = NULL;
    while (me->worker &&
           plait_tag_claim(me->worker, NULL, FORM_TAG, PLAIT_TAG_EXACT, NULL, &signal) == PLAIT_OK)
        assert_ok(end_transfer(me, start_claimed(me, signal, 0)));
    free(volley);
}

/* At the owner: a change that succeeded belongs in the model, and one that failed may have left
 * anything in its range. */
static void update_model(struct volley *volley)
{
    struct target *target = volley->target;
    for (size_t i = 0; i < VOLLEY; i++) {
        plait_range range = volley->ranges[i];
        if (right_for(form_of(i)) == PLAIT_RIGHT_GET)
            continue;
        if (volley->statuses[i] != PLAIT_OK)
            memcpy(target->model + range.offset, target->data + range.offset, range.size);
        else
            for (size_t at = range.offset; at < range.offset + range.size; at++)
                target->model[at] = (unsigned char)~target->model[at];
    }
}

static const unsigned stages[] = {0, 1, 2, 3, 5, 8};

static void an_abort_ends_every_access_and_spares_the_link(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (size_t i = 0; i < COUNT(stages); i++) {
        struct volley *volley = open_volley(me, &sizes, REGISTERED, i % 2);
        if (me->index == INITIATOR)
            volley->target->endpoint = open_endpoint(me, OWNER, NULL);
        start_volley(me, volley);
        progress_in_lockstep(me, stages[i]);
        if (me->index == INITIATOR) {
            plait_endpoint_abort(volley->target->endpoint);
            await_volley(me, volley, PLAIT_ERR_CANCELED);
        }
        meet_idle(me);
        connect_roles(me);
        if (me->index == OWNER) {
            release_region(me, volley->target);
            update_model(volley);
            assert_holds_model(volley->target);
        }
        close_volley(me, volley);
    }
}

static void a_close_lets_every_access_finish_without_its_key(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned i = 0; i < 2 * BACKINGS; i++) {
        struct volley *volley = open_volley(me, &sizes, i % BACKINGS, i / BACKINGS);
        struct target *target = volley->target;
        start_volley(me, volley);
        if (me->index == INITIATOR) {
            plait_key_close(target->key);
            target->key = NULL;
            close_endpoint(me, me->endpoint);
            for (size_t j = 0; j < VOLLEY; j++)
                assert_false(is_pending(volley->accesses[j]));
            await_volley(me, volley, PLAIT_OK);
            me->endpoint = open_endpoint(me, OWNER, NULL);
        }
        meet(me);
        if (me->index == OWNER) {
            update_model(volley);
            while (memcmp(target->data, target->model, target->size) != 0)
                advance(me);
            for (unsigned signal = 0; signal < PROTOCOLS; signal++)
                receive_message(me, (struct message){.tag = FORM_TAG});
        }
        close_volley(me, volley);
    }
}

static void a_close_that_times_out_cancels_what_is_left(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct volley *volley = open_volley(me, &sizes, REGISTERED, false);
    start_volley(me, volley);
    if (me->index == INITIATOR) {
        assert_status(end_transfer(me, start_close(me, me->endpoint, 10)), PLAIT_ERR_TIMEOUT);
        await_volley(me, volley, PLAIT_ERR_CANCELED);
        /* Cards can get without the owner. */
        if (strcmp(me->setup->transport, "verbs") != 0)
            assert_status(volley->statuses[GET], PLAIT_ERR_CANCELED);
        assert_status(volley->statuses[FETCH], PLAIT_ERR_CANCELED);
    }
    meet_idle(me);
    close_volley(me, volley);
}

static void an_access_cannot_be_canceled(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct volley *volley = open_volley(me, &sizes, REGISTERED, true);
    start_volley(me, volley);
    if (me->index == INITIATOR) {
        for (size_t i = 0; i < VOLLEY; i++)
            assert_status(plait_cancel(me->worker, &volley->accesses[i]->request), PLAIT_ERR_BUSY);
        await_volley(me, volley, PLAIT_OK);
        assert_ok(flush_endpoint(me, me->endpoint));
    }
    meet(me);
    if (me->index == OWNER) {
        update_model(volley);
        assert_holds_model(volley->target);
    }
    close_volley(me, volley);
}

/* The owner zeroes the memory once it is its own again. No get may see that, and no put undo it. */
static void a_region_closes_among_accesses(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (size_t i = 0; i < COUNT(stages); i++) {
        struct volley *volley = open_volley(me, &sizes, REGISTERED, i % 2);
        struct target *target = volley->target;
        start_volley(me, volley);
        progress_in_lockstep(me, stages[i]);
        if (me->index == OWNER) {
            release_region(me, target);
            memset(target->data, 0, target->size);
        } else {
            await_volley(me, volley, PLAIT_ERR_ACCESS);
            assert_ok_or(flush_endpoint(me, me->endpoint), PLAIT_ERR_ACCESS);
            assert_ok(flush_endpoint(me, me->endpoint));
        }
        meet(me);
        assert_true(me->index != OWNER || is_zero(target->data, target->size));
        close_volley(me, volley);
    }
}

/* One role goes, by death or by closing its worker at once, after some steps of the volley. */
static void lose_role(struct role *me, unsigned lost, bool dies, unsigned steps)
{
    struct sizes sizes = connect_roles(me);
    struct volley *volley = open_volley(me, &sizes, REGISTERED, steps % 2);
    start_volley(me, volley);
    progress_in_lockstep(me, steps);
    if (me->index == lost && dies)
        wait_to_be_killed(me);
    if (me->index == lost) {
        assert_ok_or(leave(me, 0), PLAIT_ERR_TIMEOUT);
        volley->target->region = NULL; /* It has gone with its context. */
    }
    meet_idle(me);
    if (dies)
        kill_role(me, lost);

    plait_status excuse = PLAIT_ERR_CANCELED;
    if (me->index != lost) {
        while (me->failure.calls == 0)
            advance(me);
        /* A goodbye that does not fit into a full socket is not said. */
        excuse = me->failure.status;
        assert_true(excuse == PLAIT_ERR_PEER_LOST || (!dies && excuse == PLAIT_ERR_PEER_CLOSED));
    }
    if (me->index == INITIATOR)
        await_volley(me, volley, excuse);
    if (me->index != lost)
        await_failure(me, excuse);
    close_volley(me, volley);
}

static void the_owner_dies_before_serving(struct role *me)
{
    lose_role(me, OWNER, true, 0);
}

static void the_owner_dies_while_serving(struct role *me)
{
    lose_role(me, OWNER, true, 3);
}

static void the_initiator_dies_early(struct role *me)
{
    lose_role(me, INITIATOR, true, 1);
}

static void the_initiator_dies_later(struct role *me)
{
    lose_role(me, INITIATOR, true, 2);
}

static void the_owner_leaves_while_serving(struct role *me)
{
    lose_role(me, OWNER, false, 1);
}

static void the_initiator_leaves(struct role *me)
{
    lose_role(me, INITIATOR, false, 3);
}

static void every_access_to_a_dead_peer_fails_even_if_mapped(struct role *me)
{
    static const plait_range range = {0, 8};
    connect_roles(me);
    struct target *targets[BACKINGS];
    for (enum backing backing = 0; backing < BACKINGS; backing++)
        targets[backing] = open_target(me, (struct target){.backing = backing, .size = 8});
    if (me->index == OWNER)
        wait_to_be_killed(me);
    meet_idle(me);
    struct transfer *unapplied = start_put(targets[REGISTERED], 0, 8);
    kill_role(me, OWNER);
    assert_status(flush_endpoint(me, me->endpoint), PLAIT_ERR_PEER_LOST);
    assert_ok_or(end_transfer(me, unapplied), PLAIT_ERR_PEER_LOST);
    for (unsigned i = 0; i < BACKINGS * FORMS; i++)
        assert_status(end_transfer(me, start_form(targets[i / FORMS], i % FORMS, &range)),
                      PLAIT_ERR_PEER_LOST);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    for (enum backing backing = 0; backing < BACKINGS; backing++)
        close_target(me, targets[backing]);
}

#define SMALL_THRESHOLD .settings = {"RENDEZVOUS_THRESHOLD=70k"}

static const struct scenario scenarios[] = {
    {SCENARIO(an_abort_ends_every_access_and_spares_the_link), SMALL_THRESHOLD},
    {SCENARIO(a_close_lets_every_access_finish_without_its_key), SMALL_THRESHOLD},
    {SCENARIO(a_close_that_times_out_cancels_what_is_left), SMALL_THRESHOLD, .separate = true},
    {SCENARIO(an_access_cannot_be_canceled), SMALL_THRESHOLD},
    {SCENARIO(a_region_closes_among_accesses), SMALL_THRESHOLD},
    {SCENARIO(the_owner_dies_before_serving), SMALL_THRESHOLD, .separate = true},
    {SCENARIO(the_owner_dies_while_serving), SMALL_THRESHOLD, .separate = true},
    {SCENARIO(the_initiator_dies_early), SMALL_THRESHOLD, .separate = true},
    {SCENARIO(the_initiator_dies_later), SMALL_THRESHOLD, .separate = true},
    {SCENARIO(the_owner_leaves_while_serving), SMALL_THRESHOLD, .separate = true},
    {SCENARIO(the_initiator_leaves), SMALL_THRESHOLD, .separate = true},
    {SCENARIO(every_access_to_a_dead_peer_fails_even_if_mapped), .separate = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
