/* Accesses that are refused: each gives one error at its initiator, changes nothing at the target,
 * sends no signal, and leaves the endpoint usable. */
#include "support/support.h"
#include "support/target.h"

#include <string.h>

/* The error comes from the access or, if that needs no answer, from the next flush. */
static void assert_denied(struct role *me, const struct target *target, enum form form,
                          plait_range range)
{
    struct transfer *access = start_form(target, form, &range);
    plait_status status = end_transfer(me, access);
    if (status == PLAIT_OK && form <= ATOMIC)
        status = flush_endpoint(me, target->endpoint);
    assert_status(status, PLAIT_ERR_ACCESS);
    assert_ok(flush_endpoint(me, target->endpoint));
}

static void assert_unchanged(struct role *me, struct target *target)
{
    check_target(me, target);
    assert_status(plait_tag_probe(me->worker, NULL, FORM_TAG, PLAIT_TAG_EXACT, NULL), PLAIT_NONE);
    meet_idle(me);
}

/* One size for each protocol, of which the largest is no larger than it has to be. */
static struct sizes modest_sizes(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    sizes.of[INLINE] = 8;
    sizes.of[EAGER] /= 2;
    sizes.of[RENDEZVOUS] = (sizes.of[FRAGMENTS] + 100 * KIB) / 8 * 8;
    return sizes;
}

static void reach_out_of_bounds(struct role *me, const struct target *target, enum form form,
                                size_t size)
{
    bool word = right_for(form) == PLAIT_RIGHT_ATOMIC;
    size_t end = target->size;
    const size_t offsets[] = {
        word ? end + 8 : end - size + 1, end, UINT64_C(1) << 32, UINT64_C(1) << 63, SIZE_MAX - 7,
        word ? SIZE_MAX - 15 : 0 - size};
    for (size_t i = 0; i < COUNT(offsets); i++)
        assert_denied(me, target, form, (plait_range){offsets[i], size});
    if (!word)
        assert_denied(me, target, form, (plait_range){end + 1, 0});
}

static void out_of_bounds(struct role *me)
{
    struct sizes sizes = modest_sizes(me);
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target =
            open_target(me, (struct target){.backing = backing, .size = sizes.of[RENDEZVOUS]});
        for (unsigned i = 0; me->index == INITIATOR && i < FORMS * PROTOCOLS; i++)
            reach_out_of_bounds(me, target, i % FORMS, sizes.of[i / FORMS]);
        assert_unchanged(me, target);
        close_target(me, target);
    }
}

static void one_bad_range_refuses_a_whole_list(struct role *me)
{
    static const plait_range ranges[] = {{0, 40}, {50, 40}, {90, 11}, {0, 9}};
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = 100});
        for (int gets = 0; me->index == INITIATOR && gets < 2; gets++) {
            static const unsigned char zeros[100];
            unsigned char bytes[100] = {0};
            plait_request request = PLAIT_REQUEST_INIT;
            (gets ? plait_get_list : plait_put_list)(me->endpoint, target->key, ranges,
                                                     COUNT(ranges),
                                                     plait_bytes(bytes, sizeof bytes), &request);
            assert_status(finish(me, &request), PLAIT_ERR_ACCESS);
            assert_memory_equal(bytes, zeros, sizeof bytes);
        }
        assert_unchanged(me, target);
        close_target(me, target);
    }
}

static void use_rights(struct role *me, struct target *target, enum form form)
{
    const plait_range range = {8, 8};
    if (!(target->rights & right_for(form))) {
        assert_denied(me, target, form, range);
        assert_denied(me, target, form, (plait_range){0, target->size});
    } else if (form != PUT_SIGNAL) {
        assert_ok(end_transfer(me, start_form(target, form, &range)));
        assert_ok(flush_endpoint(me, me->endpoint));
        if (right_for(form) != PLAIT_RIGHT_GET)
            store_word(target->model + 8, 8, ~load_word(target->model + 8, 8));
    }
}

static void each_right_allows_its_own_forms_and_no_other(struct role *me)
{
    for (unsigned i = 0; i < BACKINGS * PLAIT_RIGHT_NONE; i++) {
        struct target *target = open_target(me, (struct target){.backing = i % BACKINGS,
                                                                .size = 100 * KIB,
                                                                .rights = 1 + i / BACKINGS});
        for (enum form form = 0; form < FORMS; form++) {
            if (me->index == INITIATOR)
                use_rights(me, target, form);
            assert_unchanged(me, target);
        }
        close_target(me, target);
    }
}

/* The memory is registered again, and an allocation takes the old one's descriptor. */
static void a_released_key_reaches_nothing_not_even_a_successor(struct role *me)
{
    struct sizes sizes = modest_sizes(me);
    for (unsigned i = 0; i < 2 * BACKINGS; i++) {
        struct target wanted = {.backing = i % BACKINGS, .size = sizes.of[RENDEZVOUS]};
        struct target *target = open_target(me, wanted);
        if (me->index == INITIATOR)
            get_bytes(me, target, 0, 8);
        meet(me);
        release_region(me, target);
        if (me->index == OWNER && target->backing == REGISTERED)
            assert_ok(plait_region_register(me->context, target->data, target->size, NULL,
                                            &target->region));
        struct target *successor = open_target(me, wanted);
        if (me->index == INITIATOR && i >= BACKINGS) {
            plait_key_close(target->key);
            assert_ok(plait_key_open(me->endpoint, target->packed, PLAIT_KEY_MAX, &target->key));
        }
        for (unsigned j = 0; me->index == INITIATOR && j < FORMS * PROTOCOLS; j++)
            assert_denied(me, target, j % FORMS, (plait_range){0, sizes.of[j / FORMS]});
        assert_unchanged(me, successor);
        if (target->backing == REGISTERED)
            assert_unchanged(me, target);
        close_target(me, successor);
        close_target(me, target);
    }
}

/* Returns a target whose owner has closed the region. */
static struct target *open_released(struct role *me)
{
    struct target *target = open_target(me, (struct target){.size = 100});
    release_region(me, target);
    meet(me);
    return target;
}

static void a_late_refusal_goes_to_its_own_endpoints_flush(struct role *me)
{
    static const plait_range range = {0, 8};
    connect_roles(me);
    struct target *released = open_released(me);
    struct target *target = open_target(me, (struct target){.size = 100});
    if (me->index == INITIATOR) {
        released->endpoint = open_endpoint(me, OWNER, NULL);
        for (int i = 0; i < 3; i++)
            assert_ok(end_transfer(me, start_form(released, PUT, &range)));
        put_bytes(me, target, 0, 100);
        assert_ok(flush_endpoint(me, me->endpoint));

        plait_request request = PLAIT_REQUEST_INIT;
        plait_endpoint_flush(released->endpoint, &request);
        assert_status(finish(me, &request), PLAIT_ERR_ACCESS);
        assert_contains(plait_request_error(&request), "region");
        assert_ok(flush_endpoint(me, released->endpoint));

        assert_ok(end_transfer(me, start_form(released, ATOMIC, &range)));
        plait_worker_flush(me->worker, &request);
        assert_status(finish(me, &request), PLAIT_ERR_ACCESS);
        plait_worker_flush(me->worker, &request);
        assert_ok(finish(me, &request));
        close_endpoint(me, released->endpoint);
    }
    assert_unchanged(me, target);
    close_target(me, target);
    close_target(me, released);
}

/* Every flush waits behind a get until all of the puts have been written. */
static void a_late_refusal_goes_to_the_flush_that_follows_its_access(struct role *me)
{
    static const plait_range range = {0, 8};
    static const bool refused[] = {false, true, false, true, true, false};
    connect_roles(me);
    struct target *released = open_released(me);
    struct target *target = open_target(me, (struct target){.size = 100});
    if (me->index == INITIATOR) {
        struct transfer *get = start_get(target, 50, 50);
        struct transfer *puts[COUNT(refused)];
        struct transfer *flushes[COUNT(refused)];
        for (size_t i = 0; i < COUNT(refused); i++) {
            puts[i] = refused[i] ? start_form(released, PUT, &range) : start_put(target, 8 * i, 8);
            flushes[i] = start_flush(me->endpoint);
        }
        end_get(me, target, get, 50);
        for (size_t i = 0; i < COUNT(refused); i++) {
            assert_ok(end_transfer(me, puts[i]));
            assert_status(end_transfer(me, flushes[i]), refused[i] ? PLAIT_ERR_ACCESS : PLAIT_OK);
        }
    }
    assert_unchanged(me, target);
    close_target(me, target);
    close_target(me, released);
}

/* The new endpoint takes the old one's number while the refusal is still on its way. */
static void a_late_refusal_does_not_pass_to_a_new_endpoint(struct role *me)
{
    static const plait_range range = {0, 8};
    connect_roles(me);
    struct target *released = open_released(me);
    struct target *target = open_target(me, (struct target){.size = 100});
    if (me->index == INITIATOR) {
        released->endpoint = open_endpoint(me, OWNER, NULL);
        assert_ok(end_transfer(me, start_form(released, PUT, &range)));
        abort_endpoint(me, released->endpoint);
        target->endpoint = open_endpoint(me, OWNER, NULL);
    }
    meet_idle(me);
    if (me->index == INITIATOR)
        put_bytes(me, target, 0, 100);
    assert_unchanged(me, target);
    close_target(me, target);
    close_target(me, released);
}

/* Role 2 has made a region just as the owner has, so that only chance tells the two apart. */
static void a_key_is_good_for_its_own_peer_alone(struct role *me)
{
    plait_endpoint *to_other = open_endpoint(me, 2, NULL);
    plait_endpoint *own = me->endpoint;
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = 100});
        me->endpoint = to_other;
        struct target *other =
            open_target(me, (struct target){.owner = 2, .backing = backing, .size = 100});
        me->endpoint = own;
        if (me->index == INITIATOR) {
            struct target misled = *target;
            misled.endpoint = to_other;
            for (enum form form = 0; form < FORMS; form++)
                assert_status(end_transfer(me, start_form(&misled, form, &(plait_range){0, 8})),
                              PLAIT_ERR_INVALID);
            assert_ok(plait_key_open(to_other, target->packed, PLAIT_KEY_MAX, &misled.key));
            for (enum form form = 0; backing == REGISTERED && form < FORMS; form++)
                assert_denied(me, &misled, form, (plait_range){0, 8});
            plait_key_close(misled.key);
        }
        assert_unchanged(me, target);
        assert_unchanged(me, other);
        close_target(me, target);
        close_target(me, other);
    }
}

static void give_bad_arguments(struct role *me, const plait_key *key)
{
    plait_endpoint *endpoint = me->endpoint;
    uint64_t word = 0;
    plait_buffer buffer = plait_bytes(&word, sizeof word);
    plait_request request = PLAIT_REQUEST_INIT;
    assert_invalid(plait_put(NULL, key, 0, buffer, &request));
    assert_invalid(plait_put(endpoint, NULL, 0, buffer, &request));
    assert_invalid(plait_put(endpoint, key, 0, plait_bytes(NULL, 8), &request));
    assert_invalid(plait_put(endpoint, key, 0, plait_laid_out(NULL), &request));
    assert_invalid(plait_put(endpoint, key, 0, buffer, NULL));
    assert_invalid(plait_put_signal(endpoint, NULL, 0, buffer, FORM_TAG, &request));
    assert_invalid(plait_put_signal(endpoint, key, 0, buffer, FORM_TAG, NULL));
    assert_invalid(plait_get(NULL, key, 0, buffer, &request));
    assert_invalid(plait_get(endpoint, NULL, 0, buffer, &request));
    assert_invalid(plait_get(endpoint, key, 0, plait_bytes(NULL, 8), &request));
    assert_invalid(plait_get(endpoint, key, 0, buffer, NULL));
    assert_invalid(plait_endpoint_fence(NULL));
    assert_invalid(plait_worker_fence(NULL));

    const plait_range ranges[] = {{0, 4}, {8, 5}};
    for (size_t count = 0; count <= COUNT(ranges); count++) {
        assert_invalid(plait_put_list(endpoint, key, ranges, count, buffer, &request));
        assert_invalid(plait_get_list(endpoint, key, ranges, count, buffer, &request));
    }
    assert_invalid(plait_put_list(endpoint, key, NULL, 1, buffer, &request));
    assert_invalid(plait_get_list(endpoint, key, NULL, 1, buffer, &request));
    const plait_range wrapping[] = {{0, SIZE_MAX}, {0, 9}};
    assert_true(plait_put_list(endpoint, key, wrapping, 2, buffer, &request) < 0);

    const struct atomic bad[] = {
        {.kind = 0, .size = 8},
        {.kind = PLAIT_ATOMIC_MAX_UNSIGNED + 1, .size = 8},
        {.kind = PLAIT_ATOMIC_ADD, .size = 0},
        {.kind = PLAIT_ATOMIC_ADD, .size = 2},
        {.kind = PLAIT_ATOMIC_ADD, .size = 16},
        {.kind = PLAIT_ATOMIC_ADD, .size = 8, .offset = 4},
        {.kind = PLAIT_ATOMIC_ADD, .size = 4, .offset = 2},
    };
    for (size_t i = 0; i < 2 * COUNT(bad); i++)
        assert_invalid(plait_atomic(endpoint, key, bad[i / 2].offset, bad[i / 2].kind,
                                    bad[i / 2].size, 1, 0, i % 2 ? &word : NULL, &request));
    assert_invalid(plait_atomic(NULL, key, 0, PLAIT_ATOMIC_ADD, 8, 1, 0, NULL, &request));
    assert_invalid(plait_atomic(endpoint, NULL, 0, PLAIT_ATOMIC_ADD, 8, 1, 0, NULL, &request));
    assert_invalid(plait_atomic(endpoint, key, 0, PLAIT_ATOMIC_ADD, 8, 1, 0, NULL, NULL));
    assert_int_equal(word, 0);
}

static void give_a_busy_request(struct role *me, const plait_key *key)
{
    static const plait_range range = {0, 8};
    struct transfer *busy = start_receive(me, NULL, 1, PLAIT_TAG_EXACT, 8);
    plait_request *request = &busy->request;
    const plait_status statuses[] = {
        plait_put(me->endpoint, key, 0, busy->buffer, request),
        plait_put_signal(me->endpoint, key, 0, busy->buffer, FORM_TAG, request),
        plait_get(me->endpoint, key, 0, busy->buffer, request),
        plait_put_list(me->endpoint, key, &range, 1, busy->buffer, request),
        plait_get_list(me->endpoint, key, &range, 1, busy->buffer, request),
        plait_atomic(me->endpoint, key, 0, PLAIT_ATOMIC_ADD, 8, 1, 0, NULL, request),
    };
    for (size_t i = 0; i < COUNT(statuses); i++)
        assert_status(statuses[i], PLAIT_ERR_BUSY);
    cancel_receive(me, busy);
}

static void bad_arguments_and_busy_requests(struct role *me)
{
    connect_roles(me);
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = 100});
        if (me->index == INITIATOR) {
            give_bad_arguments(me, target->key);
            give_a_busy_request(me, target->key);
        }
        assert_unchanged(me, target);
        close_target(me, target);
    }
}

static const struct scenario scenarios[] = {
    {SCENARIO(out_of_bounds), .settings = {"RENDEZVOUS_THRESHOLD=70k"}},
    {SCENARIO(one_bad_range_refuses_a_whole_list)},
    {SCENARIO(each_right_allows_its_own_forms_and_no_other)},
    {SCENARIO(a_released_key_reaches_nothing_not_even_a_successor),
     .settings = {"RENDEZVOUS_THRESHOLD=70k"}},
    {SCENARIO(a_late_refusal_goes_to_its_own_endpoints_flush), .separate = true},
    {SCENARIO(a_late_refusal_goes_to_the_flush_that_follows_its_access)},
    {SCENARIO(a_late_refusal_does_not_pass_to_a_new_endpoint), .separate = true},
    {SCENARIO(a_key_is_good_for_its_own_peer_alone), .roles = 3, .separate = true},
    {SCENARIO(bad_arguments_and_busy_requests)},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
