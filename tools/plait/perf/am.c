/* The handler and the queue of am.h. */
#include "perf/am.h"

#include "failure.h"
#include "perf/pattern.h"

/* Its one writer needs no locked instruction. The store pairs with every load of the count. */
static void count_one(_Atomic uint64_t *count)
{
    atomic_store_explicit(count, *count + 1, memory_order_release);
}

static bool take(struct side *side, const plait_am *am)
{
    struct arrivals *arrivals = &side->arrivals;
    if (am->size != side->shape.size)
        return fail("a message differs in length: %zu bytes instead of %zu", am->size,
                    side->shape.size);
    if (am->data) {
        if (side->shape.verify &&
            !pattern_check(plait_bytes(am->data, am->size), side->peer, side->receives.numbered++))
            return false;
        count_one(&arrivals->whole_count);
        return true;
    }
    if (arrivals->kept_count - arrivals->fetched_count == WINDOW_MAX)
        return fail("the other side has more sends in flight than any window allows");
    plait_status status =
        plait_am_keep(side->worker, am, &arrivals->kept[arrivals->kept_count % WINDOW_MAX]);
    if (status == PLAIT_OK)
        count_one(&arrivals->kept_count);
    return status == PLAIT_OK || fail_call(status);
}

void am_arrived(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker;
    struct side *side = user_data;
    if (!side->arrivals.failed && !take(side, am))
        side->arrivals.failed = true;
}

static bool is_empty(const struct arrivals *arrivals)
{
    return arrivals->taken_count == arrivals->whole_count &&
           arrivals->fetched_count == arrivals->kept_count && !arrivals->failed;
}

bool am_next(struct side *side, const plait_am **kept)
{
    struct arrivals *arrivals = &side->arrivals;
    while (is_empty(arrivals)) {
        plait_status status = plait_wait(side->worker, NULL, side->wait_ms);
        if (status != PLAIT_OK || (is_empty(arrivals) && side_is_lost(side)))
            return side_fail(side, NULL, status);
    }
    if (arrivals->failed)
        return false;
    if (arrivals->taken_count < arrivals->whole_count) {
        *kept = NULL;
        arrivals->taken_count++;
    } else {
        *kept = arrivals->kept[arrivals->fetched_count % WINDOW_MAX];
        count_one(&arrivals->fetched_count);
    }
    return true;
}
