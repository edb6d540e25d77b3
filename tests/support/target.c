/* Targets, and accesses that check themselves against the model. */
#include "support/target.h"

#include "support/check.h"
#include "support/meeting.h"
#include "support/payload.h"
#include "support/role.h"
#include "support/transfer.h"

#include <stdlib.h>
#include <string.h>

/* Zeros on both sides of registered memory. */
enum { GUARD_SIZE = 64 };

static void open_region(struct role *me, struct target *target)
{
    plait_region_options options = {
        .struct_size = sizeof options, .rights = target->rights, .flags = target->flags};
    if (target->backing == ALLOCATED) {
        assert_ok(plait_region_allocate(me->context, target->size, &options, &target->region));
        plait_region_info info = {.struct_size = sizeof info};
        assert_ok(plait_region_query(target->region, &info));
        target->data = info.data;
    } else {
        if (!target->visible)
            target->data = (unsigned char *)allocate(1, target->size + 2 * GUARD_SIZE) + GUARD_SIZE;
        assert_ok(plait_region_register(me->context, target->data, target->size, &options,
                                        &target->region));
    }
    payload_fill(target->model, target->size, me->commons_taken);
    if (target->size > 0)
        memcpy(target->data, target->model, target->size);
    const void *packed = plait_region_key(target->region, &target->packed_size);
    assert_in_range(target->packed_size, 1, PLAIT_KEY_MAX);
    memcpy(target->packed, packed, target->packed_size);
}

struct target *open_target(struct role *me, struct target wanted)
{
    struct target *target = allocate(1, sizeof *target);
    *target = wanted;
    target->endpoint = me->endpoint;
    target->model = take_commons(me, target->size);
    target->serial = (uint64_t)me->commons_taken << 24 | me->index << 20;
    if (target->visible)
        target->data =
            (unsigned char *)take_commons(me, target->size + 2 * GUARD_SIZE) + GUARD_SIZE;
    if (me->index == target->owner)
        open_region(me, target);
    share(me, target->owner, target->packed, sizeof target->packed);
    assert_ok(plait_key_size(target->packed, PLAIT_KEY_MAX, &target->packed_size));
    if (me->index != target->owner)
        assert_ok(plait_key_open(me->endpoint, target->packed, target->packed_size, &target->key));
    return target;
}

void release_region(struct role *me, struct target *target)
{
    plait_status status;
    while ((status = plait_region_close(target->region)) == PLAIT_ERR_BUSY)
        advance(me);
    assert_ok(status);
    target->region = NULL;
}

void close_target(struct role *me, struct target *target)
{
    static const unsigned char zeros[GUARD_SIZE];
    plait_key_close(target->key);
    meet(me);
    release_region(me, target);
    if (me->index == target->owner && target->backing == REGISTERED) {
        assert_memory_equal(target->data - GUARD_SIZE, zeros, GUARD_SIZE);
        assert_memory_equal(target->data + target->size, zeros, GUARD_SIZE);
        if (!target->visible)
            free(target->data - GUARD_SIZE);
    }
    free(target);
    meet(me);
}

void load_model(struct role *me, struct target *target)
{
    meet(me);
    if (me->index == target->owner)
        memcpy(target->data, target->model, target->size);
    meet_idle(me);
}

static void assert_equals_model(const struct target *target, const unsigned char *found,
                                size_t offset, size_t size)
{
    if (size == 0 || memcmp(found, target->model + offset, size) == 0)
        return;
    size_t first = 0;
    while (first < size - 1 && found[first] == target->model[offset + first])
        first++;
    fail_msg("%zu bytes at offset %zu of %s memory are wrong from byte %zu", size, offset,
             target->backing == ALLOCATED ? "allocated" : "registered", first);
}

void assert_holds_model(const struct target *target)
{
    assert_equals_model(target, target->data, 0, target->size);
}

void check_target(struct role *me, struct target *target)
{
    if (me->index != target->owner)
        assert_ok(flush_endpoint(me, target->endpoint));
    meet(me);
    if (me->index == target->owner)
        assert_holds_model(target);
    meet_idle(me);
}

plait_key_info query_key(const plait_key *key)
{
    plait_key_info info = {.struct_size = sizeof info};
    assert_ok(plait_key_query(key, &info));
    return info;
}

struct transfer *prepare_put(struct target *target, size_t offset, size_t size)
{
    struct transfer *put = transfer_new(size, target->serial % 8);
    payload_fill(put->buffer.data, size, ++target->serial);
    memcpy(target->model + offset, put->buffer.data, size);
    return put;
}

struct transfer *start_put(struct target *target, size_t offset, size_t size)
{
    struct transfer *put = prepare_put(target, offset, size);
    return transfer_started(
        put, plait_put(target->endpoint, target->key, offset, put->buffer, &put->request));
}

struct transfer *start_get(const struct target *target, size_t offset, size_t size)
{
    struct transfer *get = transfer_new(size, size % 7);
    return transfer_started(
        get, plait_get(target->endpoint, target->key, offset, get->buffer, &get->request));
}

void end_get(struct role *me, const struct target *target, struct transfer *get, size_t offset)
{
    assert_ok(finish(me, &get->request));
    assert_equals_model(target, get->buffer.data, offset, get->buffer.size);
    end_transfer(me, get);
}

void put_bytes(struct role *me, struct target *target, size_t offset, size_t size)
{
    assert_ok(end_transfer(me, start_put(target, offset, size)));
}

void get_bytes(struct role *me, const struct target *target, size_t offset, size_t size)
{
    end_get(me, target, start_get(target, offset, size), offset);
}

struct transfer *start_atomic(const struct target *target, struct atomic atomic)
{
    struct transfer *transfer = transfer_new(atomic.fetching ? atomic.size : 0, 0);
    void *fetched = atomic.fetching ? transfer->buffer.data : NULL;
    return transfer_started(transfer, plait_atomic(target->endpoint, target->key, atomic.offset,
                                                   atomic.kind, atomic.size, atomic.operand,
                                                   atomic.expected, fetched, &transfer->request));
}

uint64_t end_atomic(struct role *me, struct transfer *atomic)
{
    assert_ok(finish(me, &atomic->request));
    uint64_t former = atomic->buffer.size ? load_word(atomic->buffer.data, atomic->buffer.size) : 0;
    end_transfer(me, atomic);
    return former;
}

uint64_t run_atomic(struct role *me, const struct target *target, struct atomic atomic)
{
    return end_atomic(me, start_atomic(target, atomic));
}

uint64_t load_word(const void *from, size_t size)
{
    uint32_t narrow = 0;
    uint64_t wide = 0;
    memcpy(size == sizeof narrow ? (void *)&narrow : &wide, from, size);
    return narrow | wide;
}

void store_word(void *to, size_t size, uint64_t value)
{
    uint32_t narrow = (uint32_t)value;
    memcpy(to, size == sizeof narrow ? (void *)&narrow : &value, size);
}

static void fill_with_opposite(plait_buffer buffer, const struct target *target, size_t offset)
{
    size_t size = offset < target->size ? target->size - offset : 0;
    size = size < buffer.size ? size : buffer.size;
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)buffer.data)[i] = (unsigned char)~target->model[offset + i];
}

struct transfer *start_form(const struct target *target, enum form form, const plait_range *range)
{
    if (form == ATOMIC || form == FETCH)
        return start_atomic(target, (struct atomic){range->offset, PLAIT_ATOMIC_XOR, 8, UINT64_MAX,
                                                    .fetching = form == FETCH});
    if (form == GET)
        return start_get(target, range->offset, range->size);

    struct transfer *transfer = transfer_new(range->size, 0);
    plait_buffer buffer = transfer->buffer;
    plait_request *request = &transfer->request;
    plait_endpoint *endpoint = target->endpoint;
    if (form == GET_LIST)
        return transfer_started(transfer,
                                plait_get_list(endpoint, target->key, range, 1, buffer, request));
    fill_with_opposite(buffer, target, range->offset);
    plait_status status;
    if (form == PUT)
        status = plait_put(endpoint, target->key, range->offset, buffer, request);
    else if (form == PUT_LIST)
        status = plait_put_list(endpoint, target->key, range, 1, buffer, request);
    else
        status = plait_put_signal(endpoint, target->key, range->offset, buffer, FORM_TAG, request);
    return transfer_started(transfer, status);
}

unsigned right_for(enum form form)
{
    if (form == ATOMIC || form == FETCH)
        return PLAIT_RIGHT_ATOMIC;
    return form == GET || form == GET_LIST ? PLAIT_RIGHT_GET : PLAIT_RIGHT_PUT;
}
