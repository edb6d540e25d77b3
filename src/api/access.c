/* plait/access.h. Plain accesses to a mapped region are applied here, without a call, and on a
 * shared worker without its lock. */
#include "protocol/access.h"
#include "api/pool.h"
#include "memory/word.h"

/* The fast paths. */

/* Which of the two is being tried. The second needs a pool's endpoint to be a part. */
enum sharing { UNSHARED, SHARED };

static inline ALWAYS_INLINE bool is_clear(const plait_endpoint *endpoint, const plait_key *key,
                                          enum sharing sharing)
{
    const struct flow *flow = &endpoint->flow;
    if (sharing == SHARED)
        return atomic_load_explicit(&flow->clear, memory_order_acquire) &&
               key->peer == pl_key_peer(endpoint);
    return key->peer == pl_link_peer(flow->gate) && !pl_link_failed(flow->gate) && !flow->fenced &&
           flow->held == 0;
}

static inline ALWAYS_INLINE bool can_touch(const plait_endpoint *endpoint, const plait_key *key,
                                           unsigned right, size_t offset, size_t size,
                                           const plait_request *request, enum sharing sharing)
{
    if (!endpoint || !key || !pl_request_is_idle(request))
        return false;
    return key->mapped_rights & right && pl_key_covers(&key->key, offset, size) &&
           is_clear(endpoint, key, sharing) && pl_page_is_live(key->page);
}

/* `field` is SENT_MESSAGES or RECEIVED_MESSAGES. */
static inline ALWAYS_INLINE bool end_at_once(plait_endpoint *endpoint, size_t field, size_t size,
                                             plait_request *request, enum sharing sharing)
{
    if (sharing == SHARED)
        pl_guard_tally(pl_owner(endpoint)->guard, field, size);
    else if (field == SENT_MESSAGES)
        pl_count_sent(pl_counters(endpoint->flow.engine), COUNTERS_MAPPED, size);
    else
        pl_count_received(pl_counters(endpoint->flow.engine), COUNTERS_MAPPED, size);
    pl_request_set(pl_request(request), PLAIT_OK, REQUEST_IDLE, REQUEST_ACCESS);
    return true;
}

/* These three return whether the access is done. A layout's reserved size is out of every region's
 * bounds, so it is not. */
static inline ALWAYS_INLINE bool put_at_once(plait_endpoint *endpoint, const plait_key *key,
                                             size_t offset, plait_buffer buffer,
                                             plait_request *request, enum sharing sharing)
{
    if (!buffer.data ||
        !can_touch(endpoint, key, PLAIT_RIGHT_PUT, offset, buffer.size, request, sharing))
        return false;
    end_at_once(endpoint, SENT_MESSAGES, buffer.size, request, sharing);
    pl_copy_word(key->data + offset, buffer.data, buffer.size);
    return true;
}

static inline ALWAYS_INLINE bool get_at_once(plait_endpoint *endpoint, const plait_key *key,
                                             size_t offset, plait_buffer buffer,
                                             plait_request *request, enum sharing sharing)
{
    if (!buffer.data ||
        !can_touch(endpoint, key, PLAIT_RIGHT_GET, offset, buffer.size, request, sharing))
        return false;
    pl_copy_word(buffer.data, key->data + offset, buffer.size);
    return pl_page_is_still_live(key->page) &&
           end_at_once(endpoint, RECEIVED_MESSAGES, buffer.size, request, sharing);
}

static inline ALWAYS_INLINE bool apply_at_once(plait_endpoint *endpoint, const plait_key *key,
                                               size_t offset, const struct atomic *atomic,
                                               void *fetched, plait_request *request,
                                               enum sharing sharing)
{
    size_t size = atomic->size;
    if (!pl_atomic_is_valid(atomic->kind, size) || (offset & (size - 1)) != 0 ||
        !can_touch(endpoint, key, PLAIT_RIGHT_ATOMIC, offset, size, request, sharing))
        return false;
    pl_atomic_apply(atomic, key->data + offset, fetched);
    return pl_page_is_still_live(key->page) &&
           end_at_once(endpoint, SENT_MESSAGES, size, request, sharing);
}

/* The checks. */

static const char *name_of(unsigned right)
{
    if (right == PLAIT_RIGHT_ATOMIC)
        return "PLAIT_RIGHT_ATOMIC";
    return right == PLAIT_RIGHT_PUT ? "PLAIT_RIGHT_PUT" : "PLAIT_RIGHT_GET";
}

static const char *fault_of(const plait_endpoint *endpoint, const plait_key *key)
{
    if (!endpoint || !key)
        return endpoint ? "the key is NULL" : "the endpoint is NULL";
    return key->peer != pl_key_peer(endpoint)
               ? "the key was opened for another peer; open it on this endpoint"
               : NULL;
}

static plait_status check_ranges(const struct key *key, unsigned right, const plait_range *ranges,
                                 size_t count, size_t size)
{
    size_t total = 0;
    if (!ranges && count > 0)
        return FAIL(PLAIT_ERR_INVALID, "the list has a count, but its ranges are NULL");
    if (!(key->rights & right))
        return FAIL(PLAIT_ERR_ACCESS, "the region's owner has not given the right %s%s",
                    name_of(right),
                    right == PLAIT_RIGHT_ATOMIC ? ", which device memory never has" : "");
    for (size_t i = 0; i < count; i++) {
        if (!pl_key_covers(key, ranges[i].offset, ranges[i].size))
            return FAIL(PLAIT_ERR_ACCESS,
                        "%zu bytes at offset %zu are out of the bounds of a region of %zu bytes",
                        ranges[i].size, ranges[i].offset, key->length);
        if (__builtin_add_overflow(total, ranges[i].size, &total))
            total = SIZE_MAX;
    }
    if (total != size)
        return FAIL(PLAIT_ERR_INVALID, "the ranges add up to %zu bytes, and the buffer has %zu",
                    total, size);
    return PLAIT_OK;
}

static struct access *aim_at(plait_request *request, const plait_key *key, unsigned right,
                             size_t offset, unsigned flags)
{
    struct access *access = &pl_request(request)->send.access;
    access->aim = (struct aim){.region = key->key.region,
                               .secret = key->key.secret,
                               .offset = offset,
                               .flags = (uint16_t)flags};
    access->mapping = key->mapping;
    access->right = (uint8_t)right;
    return access;
}

/* A put or a get, as its caller gave it. */
struct motion {
    unsigned right, flags;
    size_t offset;
    const plait_range *ranges; /* with AIM_LISTED */
    size_t count;
    uint64_t tag;
};

static plait_status start_move(plait_endpoint *endpoint, const plait_key *key, plait_buffer buffer,
                               plait_request *request, const struct motion *move)
{
    endpoint = pl_threads_part(endpoint);
    HOLD(pl_owner(endpoint));
    plait_status status = pl_prepare(pl_engine_behind(endpoint), request, buffer,
                                     move->right == PLAIT_RIGHT_PUT, fault_of(endpoint, key));
    if (status != PLAIT_OK)
        return status;
    plait_range only = {move->offset, pl_request(request)->buffer.size};
    const plait_range *ranges = move->flags & AIM_LISTED ? move->ranges : &only;
    size_t count = move->flags & AIM_LISTED ? move->count : 1;
    status = check_ranges(&key->key, move->right, ranges, count, only.size);
    if (status != PLAIT_OK)
        return pl_request_reject(pl_request(request), status);
    /* One range needs no list, and so can go by direct copy. */
    struct access *access = aim_at(request, key, move->right, count == 1 ? ranges->offset : 0,
                                   count > 1 ? move->flags : move->flags & ~(unsigned)AIM_LISTED);
    access->ranges = move->ranges;
    access->count = count;
    access->listed = 0;
    return pl_access_start(&endpoint->flow, &key->key, move->tag, pl_request(request));
}

static OUT_OF_LINE plait_status put_checked(plait_endpoint *endpoint, const plait_key *key,
                                            size_t offset, plait_buffer buffer,
                                            plait_request *request)
{
    endpoint = pl_threads_part(endpoint);
    if (put_at_once(endpoint, key, offset, buffer, request, SHARED))
        return PLAIT_OK;
    return start_move(endpoint, key, buffer, request,
                      &(struct motion){.right = PLAIT_RIGHT_PUT, .offset = offset});
}

plait_status plait_put(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                       plait_buffer buffer, plait_request *request)
{
    return LIKELY(put_at_once(endpoint, key, offset, buffer, request, UNSHARED))
               ? PLAIT_OK
               : put_checked(endpoint, key, offset, buffer, request);
}

plait_status plait_put_signal(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                              plait_buffer buffer, uint64_t tag, plait_request *request)
{
    struct motion move = {
        .right = PLAIT_RIGHT_PUT, .flags = AIM_SIGNALS, .offset = offset, .tag = tag};
    return start_move(endpoint, key, buffer, request, &move);
}

static OUT_OF_LINE plait_status get_checked(plait_endpoint *endpoint, const plait_key *key,
                                            size_t offset, plait_buffer buffer,
                                            plait_request *request)
{
    endpoint = pl_threads_part(endpoint);
    if (get_at_once(endpoint, key, offset, buffer, request, SHARED))
        return PLAIT_OK;
    return start_move(endpoint, key, buffer, request,
                      &(struct motion){.right = PLAIT_RIGHT_GET, .offset = offset});
}

plait_status plait_get(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                       plait_buffer buffer, plait_request *request)
{
    return LIKELY(get_at_once(endpoint, key, offset, buffer, request, UNSHARED))
               ? PLAIT_OK
               : get_checked(endpoint, key, offset, buffer, request);
}

plait_status plait_put_list(plait_endpoint *endpoint, const plait_key *key,
                            const plait_range *ranges, size_t count, plait_buffer buffer,
                            plait_request *request)
{
    struct motion move = {
        .right = PLAIT_RIGHT_PUT, .flags = AIM_LISTED, .ranges = ranges, .count = count};
    return start_move(endpoint, key, buffer, request, &move);
}

plait_status plait_get_list(plait_endpoint *endpoint, const plait_key *key,
                            const plait_range *ranges, size_t count, plait_buffer buffer,
                            plait_request *request)
{
    struct motion move = {
        .right = PLAIT_RIGHT_GET, .flags = AIM_LISTED, .ranges = ranges, .count = count};
    return start_move(endpoint, key, buffer, request, &move);
}

static plait_status check_atomic(const struct key *key, size_t offset, plait_atomic_kind kind,
                                 size_t size)
{
    if (size != 4 && size != 8)
        return FAIL(PLAIT_ERR_INVALID, "an atomic's size is 4 or 8, not %zu", size);
    if (!pl_atomic_is_valid(kind, size))
        return FAIL(PLAIT_ERR_INVALID, "the atomic's kind, %d, is no plait_atomic_kind", (int)kind);
    if (key->cards.run_atomics &&
        (size != 8 || (kind != PLAIT_ATOMIC_ADD && kind != PLAIT_ATOMIC_COMPARE_SWAP)))
        return FAIL(PLAIT_ERR_INVALID, "the region takes only hardware atomics, which are "
                                       "PLAIT_ATOMIC_ADD and _COMPARE_SWAP of 8 bytes");
    plait_status status =
        check_ranges(key, PLAIT_RIGHT_ATOMIC, &(plait_range){offset, size}, 1, size);
    if (status == PLAIT_OK && (key->address + offset) % size != 0)
        return FAIL(PLAIT_ERR_INVALID,
                    "the word at offset %zu is not aligned to its %zu bytes in the owner's memory",
                    offset, size);
    return status;
}

static OUT_OF_LINE plait_status atomic_checked(plait_endpoint *endpoint, const plait_key *key,
                                               size_t offset, plait_atomic_kind kind, size_t size,
                                               uint64_t operand, uint64_t expected, void *fetched,
                                               plait_request *request)
{
    endpoint = pl_threads_part(endpoint);
    if (apply_at_once(endpoint, key, offset, &(struct atomic){kind, size, operand, expected},
                      fetched, request, SHARED))
        return PLAIT_OK;
    HOLD(pl_owner(endpoint));
    plait_status status = pl_prepare(pl_engine_behind(endpoint), request, plait_bytes(NULL, 0),
                                     false, fault_of(endpoint, key));
    if (status != PLAIT_OK)
        return status;
    status = check_atomic(&key->key, offset, kind, size);
    if (status == PLAIT_OK && fetched && pl_detects_memory(endpoint->flow.engine) &&
        pl_kind_detect(fetched) != PLAIT_MEMORY_HOST)
        status = FAIL(PLAIT_ERR_INVALID, "an atomic cannot fetch into device memory");
    if (status != PLAIT_OK)
        return pl_request_reject(pl_request(request), status);
    pl_buffer_open_plain(&pl_request(request)->buffer, plait_bytes(fetched, fetched ? size : 0));
    struct access *access = aim_at(request, key, PLAIT_RIGHT_ATOMIC, offset, 0);
    access->aim.atomic_kind = (uint8_t)kind;
    access->aim.atomic_size = (uint8_t)size;
    access->operand = operand;
    if (key->key.cards.run_atomics)
        access->mapping = NULL;
    access->expected = expected;
    return pl_access_start(&endpoint->flow, &key->key, 0, pl_request(request));
}

plait_status plait_atomic(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                          plait_atomic_kind kind, size_t size, uint64_t operand, uint64_t expected,
                          void *fetched, plait_request *request)
{
    if (LIKELY(apply_at_once(endpoint, key, offset, &(struct atomic){kind, size, operand, expected},
                             fetched, request, UNSHARED)))
        return PLAIT_OK;
    return atomic_checked(endpoint, key, offset, kind, size, operand, expected, fetched, request);
}

plait_status plait_endpoint_fence(plait_endpoint *endpoint)
{
    if (!endpoint)
        return pl_fail_null(__func__, "the endpoint");
    endpoint = pl_threads_part(endpoint);
    HOLD(pl_owner(endpoint));
    pl_mapped_barrier();
    return pl_fence(&endpoint->flow);
}

plait_status plait_worker_fence(plait_worker *worker)
{
    if (!worker)
        return pl_fail_null(__func__, "the worker");
    HOLD(worker);
    pl_mapped_barrier();
    LIST_EACH (node, &worker->engine.unflushed) {
        plait_status status = pl_fence(CONTAINER_OF(node, struct flow, unflushed_node));
        if (status != PLAIT_OK)
            return status;
    }
    return PLAIT_OK;
}
