/* Opening, closing and asking a party. */
#include "party.h"

#include <string.h>

void party_open(struct party *party, struct role *me, unsigned pool_size, uint64_t flags)
{
    *party = (struct party){.me = me, .workers = pool_size == NO_POOL ? 1 : pool_size};
    party->addresses = take_commons(me, me->board->roles * sizeof *party->addresses);
    plait_worker_options options = {.struct_size = sizeof options, .flags = flags};
    open_context(me, NULL);
    const void *address;
    size_t size = 0;
    if (pool_size == NO_POOL) {
        assert_ok(plait_worker_open(me->context, &options, &me->worker));
        address = plait_worker_address(me->worker, &size);
    } else {
        assert_ok(plait_pool_open(me->context, pool_size, &options, &party->pool));
        me->worker = plait_pool_worker_at(party->pool, 0);
        address = plait_pool_address(party->pool, &size);
    }
    assert_in_range(size, 1, PLAIT_POOL_ADDRESS_MAX);
    memcpy(party->addresses[me->index], address, size);
    me->board->seats[me->index].id = plait_worker_id(me->worker);
    meet_idle(me);
    plait_endpoint_options recorded = recording(&party->failure);
    party->endpoint = party_connect(party, me->partner, &recorded);
}

void party_close(struct party *party)
{
    struct role *me = party->me;
    meet(me);
    if (party->endpoint) {
        assert_string_equal(query(party->endpoint).error, "");
        assert_int_equal(party->failure.calls, 0);
    }
    meet_idle(me);
    assert_ok(party->pool ? plait_pool_close(party->pool, PLAIT_FOREVER)
                          : plait_worker_close(me->worker, PLAIT_FOREVER));
    me->worker = NULL;
}

plait_endpoint *party_connect(const struct party *party, unsigned other,
                              const plait_endpoint_options *options)
{
    const void *address = party->addresses[other];
    plait_endpoint *endpoint = NULL;
    if (party->pool)
        assert_ok(plait_pool_endpoint_open(party->pool, address, PLAIT_POOL_ADDRESS_MAX, options,
                                           &endpoint));
    else
        assert_ok(plait_endpoint_open(party->me->worker, address, PLAIT_POOL_ADDRESS_MAX, options,
                                      &endpoint));
    return endpoint;
}

void party_set_handler(const struct party *party, unsigned id, plait_am_handler handler,
                       void *user_data)
{
    assert_ok(party->pool ? plait_pool_set_am_handler(party->pool, id, handler, user_data)
                          : plait_am_set_handler(party->me->worker, id, handler, user_data));
}

plait_worker *party_worker_at(const struct party *party, unsigned index)
{
    assert_in_range(index, 0, party->workers - 1);
    return party->pool ? plait_pool_worker_at(party->pool, index) : party->me->worker;
}

plait_worker *party_worker(const struct party *party)
{
    return party->pool ? plait_pool_worker(party->pool) : party->me->worker;
}

unsigned party_index(const struct party *party, const plait_worker *worker)
{
    unsigned index = 0;
    while (party_worker_at(party, index) != worker)
        index++;
    return index;
}

uint64_t party_counter(const struct party *party, unsigned index, const char *name)
{
    uint64_t value = 0;
    plait_worker_counter(party_worker_at(party, index), name, &value);
    return value;
}

plait_endpoint *part_of(plait_endpoint *endpoint, unsigned index)
{
    plait_endpoint *part = NULL;
    assert_ok(plait_endpoint_part(endpoint, index, &part));
    return part;
}
