/* Serving the accesses that peers cannot apply themselves. Whatever the initiator has checked is
 * checked again here, before a byte is touched. */
#include "memory/word.h"
#include "protocol/access.h"
#include "protocol/budget.h"
#include "protocol/receive.h"
#include "protocol/send.h"

enum { VISITS_KEPT = 64, RANGES_FIRST = 64 };

/* An access that outlasts its frame's handler, or may: a long put, or an answer. */
struct visit {
    struct request request; /* for its buffer, which is the region's memory, and its transfer */
    struct link *link;
    size_t cost; /* in the budget */
    struct aim aim;
    uint64_t word; /* a put's tag, or the serial to answer */
    plait_region *pinned;
    plait_layout layout;  /* of a list */
    struct iovec *ranges; /* which it owns */
    size_t answered;
    uint8_t fetched[8];
    bool refused;
    bool reads_region; /* as it answers, which an atomic does not */
};

static struct visit *visit_of(struct request *request)
{
    return CONTAINER_OF(request, struct visit, request);
}

static enum reading fail_memory(struct link *link)
{
    pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "was given up: no memory is left for its access");
    return READ_STOP;
}

/* An initiator's fence sends nothing, so each access is kept behind those before it. The barrier
 * pairs with the acquire of a thread or a mapped peer that watches the region without its lock. */
static plait_region *enter(struct engine *engine, const struct aim *aim, unsigned right)
{
    atomic_thread_fence(memory_order_release);
    return pl_region_enter(engine->links.site.regions, aim->region, aim->secret, right);
}

/* As `enter`, if the region also has `size` bytes where the access aims. */
static plait_region *enter_at(struct engine *engine, const struct aim *aim, unsigned right,
                              size_t size)
{
    plait_region *region = enter(engine, aim, right);
    if (!region || pl_key_covers(&region->key, aim->offset, size))
        return region;
    pl_region_leave(region);
    return NULL;
}

/* Lists. */

static enum reading ranges_frame(struct link *link, const struct frame *frame)
{
    struct dealings *dealings = pl_dealings_of(link);
    size_t count = frame->size / RANGE_SIZE;
    if (!dealings)
        return fail_memory(link);
    /* The access of an earlier list may have been aborted. */
    if (frame->word == 0)
        dealings->range_count = 0;
    if (frame->word != dealings->range_count || frame->size % RANGE_SIZE != 0)
        return pl_link_refuse(link, "a list of ranges that is damaged or out of turn");
    if (count > dealings->range_capacity - dealings->range_count) {
        size_t capacity = pl_max(2 * dealings->range_count + count, RANGES_FIRST);
        struct iovec *ranges = realloc(dealings->ranges, capacity * sizeof *ranges);
        if (!ranges)
            return fail_memory(link);
        pl_budget_charge(link, (capacity - dealings->range_capacity) * sizeof *ranges);
        dealings->ranges = ranges;
        dealings->range_capacity = capacity;
    }
    for (const uint8_t *at = frame->body; count > 0; count--, at += RANGE_SIZE)
        dealings->ranges[dealings->range_count++] =
            (struct iovec){(void *)(uintptr_t)pl_load(at, 8), pl_load(at + 8, 8)};
    return pl_reading_on(link);
}

void pl_target_forget_list(struct link *link, struct dealings *dealings)
{
    pl_budget_refund(link, dealings->range_capacity * sizeof *dealings->ranges);
    free(dealings->ranges);
    dealings->ranges = NULL;
    dealings->range_count = dealings->range_capacity = 0;
}

static void take_ranges(struct visit *visit, struct dealings *dealings)
{
    visit->layout = (plait_layout){.kind = PLAIT_LAYOUT_IOV};
    if (!dealings)
        return;
    visit->layout.iov = visit->ranges = dealings->ranges;
    visit->layout.count = dealings->range_count;
    visit->cost += dealings->range_capacity * sizeof *visit->ranges;
    dealings->ranges = NULL;
    dealings->range_count = dealings->range_capacity = 0;
}

/* Turns the list's offsets into addresses, if all lie in the region and add up to `size`. */
static bool place_ranges(struct visit *visit, plait_region *region, size_t size)
{
    for (size_t i = 0; i < visit->layout.count; i++) {
        struct iovec *range = &visit->ranges[i];
        uintptr_t offset = (uintptr_t)range->iov_base;
        if (!pl_key_covers(&region->key, offset, range->iov_len) || range->iov_len > size)
            return false;
        range->iov_base = pl_region_alias(region, offset);
        size -= range->iov_len;
    }
    return size == 0;
}

/* Whether each range lies wholly after the one before it, or each wholly before. */
static bool ranges_are_apart(const struct iovec *ranges, size_t count)
{
    bool rising = true;
    bool falling = true;
    for (size_t i = 1; i < count; i++) {
        uintptr_t before = (uintptr_t)ranges[i - 1].iov_base;
        uintptr_t start = (uintptr_t)ranges[i].iov_base;
        rising &= start >= before + ranges[i - 1].iov_len;
        falling &= start + ranges[i].iov_len <= before;
    }
    return rising || falling;
}

/* Visits. */

static void end_visit(struct visit *visit)
{
    if (visit->pinned)
        pl_region_unpin(visit->pinned);
    if (visit->ranges)
        free(visit->ranges);
    pl_budget_refund(visit->link, visit->cost);
    pl_pool_give(&pl_engine(visit->link)->accesses.visits, visit);
}

/* Its buffer is empty. NULL when memory has run out. */
static struct visit *begin_visit(struct link *link, const struct aim *aim, uint64_t word)
{
    struct visit *visit = pl_pool_take(&pl_engine(link)->accesses.visits);
    if (!visit)
        return NULL;
    pl_budget_charge(link, sizeof *visit);
    visit->link = link;
    visit->cost = sizeof *visit;
    visit->aim = *aim;
    visit->word = word;
    visit->pinned = NULL;
    visit->ranges = NULL;
    visit->answered = 0;
    visit->refused = visit->reads_region = false;
    pl_buffer_open_plain(&visit->request.buffer, plait_bytes(NULL, 0));
    if (aim->flags & AIM_LISTED)
        take_ranges(visit, pl_peer(link)->dealings);
    return visit;
}

/* Enters the region and makes the buffer the bytes that the visit aims at, or else refuses it. */
static plait_region *admit(struct visit *visit, unsigned right, size_t size)
{
    const struct aim *aim = &visit->aim;
    bool listed = aim->flags & AIM_LISTED;
    plait_region *region = enter_at(pl_engine(visit->link), aim, right, listed ? 0 : size);
    if (region && listed && !place_ranges(visit, region, size)) {
        pl_region_leave(region);
        region = NULL;
    }
    visit->refused = !region;
    if (!region)
        return NULL;
    struct buffer *buffer = &visit->request.buffer;
    if (listed)
        *buffer = (struct buffer){
            .size = size, .layout = &visit->layout, .memory = (uint8_t)region->memory};
    else
        pl_buffer_open_in(buffer, region->memory,
                          plait_bytes(pl_region_alias(region, aim->offset), size));
    buffer->is_region = true;
    /* The last range that has a byte must win. */
    buffer->in_turn = listed && right == PLAIT_RIGHT_PUT && pl_buffer_kind(buffer) &&
                      !ranges_are_apart(visit->ranges, visit->layout.count);
    return region;
}

/* Puts. */

static void put_taken(struct engine *engine, struct request *request, plait_status status,
                      const struct link *link)
{
    (void)engine;
    struct visit *visit = visit_of(request);
    bool failed = status == PLAIT_OK && pl_buffer_failed(&request->buffer);
    bool signals =
        status == PLAIT_OK && !failed && !visit->refused && visit->aim.flags & AIM_SIGNALS;
    uint64_t tag = visit->word;
    if (failed)
        pl_link_tell(pl_unconst(link), FRAME_REFUSED, visit->aim.origin);
    end_visit(visit);
    if (signals)
        pl_inbox_signal(pl_unconst(link), tag);
}

/* Also a short one that is refused, or is for a device. */
static enum reading take_long_put(const struct arrival *arrival, const struct aim *aim)
{
    struct link *link = arrival->link;
    struct visit *visit = begin_visit(link, aim, arrival->info.tag);
    if (!visit)
        return fail_memory(link);
    visit->pinned = admit(visit, PLAIT_RIGHT_PUT, arrival->info.size);
    if (visit->pinned) {
        pl_region_pin(visit->pinned);
    } else if (arrival->form == FORM_ANNOUNCE) {
        pl_link_tell(link, FRAME_DECLINE, arrival->offer.id);
        end_visit(visit);
        return pl_reading_on(link);
    } else {
        /* Its data comes all the same, and the empty buffer drops it. */
        pl_link_tell(link, FRAME_REFUSED, aim->origin);
    }
    pl_arrival_take(arrival, &visit->request, put_taken);
    return pl_reading_on(link);
}

static enum reading put_frame(struct link *link, const struct frame *frame)
{
    struct arrival arrival;
    if (!pl_arrival_read(link, frame, AIM_SIZE, &arrival))
        return READ_STOP;
    struct aim aim = pl_aim_read(arrival.head);
    if (arrival.form >= FORM_FIRST || aim.flags & AIM_LISTED)
        return take_long_put(&arrival, &aim);
    plait_region *region = enter_at(pl_engine(link), &aim, RIGHT_STORE, arrival.info.size);
    if (!region)
        return take_long_put(&arrival, &aim);
    pl_copy_word(pl_region_at(region, aim.offset), arrival.data.at, arrival.info.size);
    pl_region_leave(region);
    if (aim.flags & AIM_SIGNALS)
        pl_inbox_signal(link, frame->word);
    return pl_reading_on(link);
}

/* Answers. */

static void answer_ended(struct operation *operation, plait_status status)
{
    (void)status;
    end_visit(visit_of(pl_request_of(operation)));
}

static enum writing write_offer(struct operation *operation, struct link *link)
{
    struct visit *visit = visit_of(pl_request_of(operation));
    struct envelope envelope = {.word = visit->word, .service = SERVICE_ANSWER};
    if (!pl_outlet_reserve(link->outlet, ANNOUNCE_MAX))
        return WRITE_BLOCKED;
    if (!pl_send_announce(link, &envelope, &visit->request)) {
        fail_memory(link);
        end_visit(visit);
    }
    return WRITE_LEFT;
}

/* The region is entered anew for each frame, so that an initiator which does not read keeps nobody
 * from closing it. Returns false if it has been closed, or cannot be read. */
static bool fill_answer(struct visit *visit, uint8_t *body, size_t size)
{
    struct buffer *buffer = &visit->request.buffer;
    plait_region *region =
        visit->reads_region ? enter(pl_engine(visit->link), &visit->aim, PLAIT_RIGHT_GET) : NULL;
    if (visit->reads_region && !region)
        return false;
    /* A device takes too long for the lock of all the context's regions. */
    bool pins = region && pl_buffer_kind(buffer);
    if (pins)
        pl_region_pin(region);
    if (buffer->layout)
        pl_buffer_gather(buffer, visit->answered, body, size);
    else if (size > 0)
        pl_copy_word(body, buffer->data + visit->answered, size);
    if (pins)
        pl_region_unpin(region);
    else if (region)
        pl_region_leave(region);
    visit->answered += size;
    return !pl_buffer_failed(buffer);
}

static enum writing write_answer(struct operation *operation, struct link *link)
{
    struct visit *visit = visit_of(pl_request_of(operation));
    struct outlet *outlet = link->outlet;
    for (bool more = true; more;) {
        size_t left = visit->request.buffer.size - visit->answered;
        size_t size = pl_min(left, link->thresholds->fragment_size);
        if (!pl_outlet_reserve(outlet, size))
            return WRITE_BLOCKED;
        if (visit->refused || !fill_answer(visit, outlet->body, size)) {
            outlet->commit(outlet, FRAME_DENIED, visit->word, 0);
            break;
        }
        enum form form = size > SMALL_COPY_MAX ? FORM_EAGER : FORM_INLINE;
        more = size < left;
        outlet->commit(outlet, pl_message_type(SERVICE_ANSWER, form) | (more ? FRAME_MORE : 0),
                       visit->word, size);
        pl_count_sent(pl_counters(pl_engine(link)), COUNTERS_INLINE + form, size);
    }
    end_visit(visit);
    return WRITE_LEFT;
}

static enum reading answer(struct link *link, struct visit *visit)
{
    struct operation *operation = pl_request_operation(&visit->request, answer_ended);
    operation->write = visit->pinned ? write_offer : write_answer;
    pl_link_submit_urgent(link, operation);
    return pl_reading_on(link);
}

static enum reading get_frame(struct link *link, const struct frame *frame)
{
    if (frame->size != GET_SIZE)
        return pl_link_refuse(link, "a get that is damaged");
    struct aim aim = pl_aim_read(frame->body);
    size_t size = pl_load(frame->body + AIM_SIZE, 8);
    struct visit *visit = begin_visit(link, &aim, frame->word);
    if (!visit)
        return fail_memory(link);
    plait_region *region = admit(visit, PLAIT_RIGHT_GET, size);
    visit->reads_region = true;
    /* Pairs with a mapped peer's fence. The region's lock keeps a get behind a put only where there
     * are threads: without them, it is no barrier. */
    if (region && UNLIKELY(region->allocated))
        pl_mapped_barrier();
    if (region && pl_send_is_long(link, &visit->request.buffer))
        pl_region_pin(visit->pinned = region);
    else if (region)
        pl_region_leave(region);
    return answer(link, visit);
}

/* Returns false if it is refused. */
static bool apply_atomic(struct engine *engine, const struct aim *aim, const struct atomic *atomic,
                         uint8_t *fetched)
{
    plait_region *region = enter_at(engine, aim, PLAIT_RIGHT_ATOMIC, atomic->size);
    if (!region)
        return false;
    uint8_t *word = pl_region_at(region, aim->offset);
    bool allowed = ((uintptr_t)word & (atomic->size - 1)) == 0 && !region->key.cards.run_atomics;
    if (allowed)
        pl_atomic_apply(atomic, word, fetched);
    pl_region_leave(region);
    return allowed;
}

static enum reading atomic_frame(struct link *link, const struct frame *frame)
{
    if (frame->size != ATOMIC_SIZE)
        return pl_link_refuse(link, "an atomic that is damaged");
    struct engine *engine = pl_engine(link);
    struct aim aim = pl_aim_read(frame->body);
    struct atomic atomic = {aim.atomic_kind, aim.atomic_size, pl_load(frame->body + AIM_SIZE, 8),
                            pl_load(frame->body + AIM_SIZE + 8, 8)};
    if (!pl_atomic_is_valid(atomic.kind, atomic.size) || aim.flags != 0)
        return pl_link_refuse(link, "an atomic of an unknown kind");
    pl_count_received(pl_counters(engine), COUNTERS_INLINE, atomic.size);
    if (frame->word == 0) {
        if (!apply_atomic(engine, &aim, &atomic, NULL))
            pl_link_tell(link, FRAME_REFUSED, aim.origin);
        return pl_reading_on(link);
    }
    struct visit *visit = begin_visit(link, &aim, frame->word);
    if (!visit)
        return fail_memory(link);
    visit->refused = !apply_atomic(engine, &aim, &atomic, visit->fetched);
    pl_buffer_open_plain(&visit->request.buffer, plait_bytes(visit->fetched, atomic.size));
    return answer(link, visit);
}

void pl_target_open(struct engine *engine)
{
    frame_handler *handlers = engine->links.site.frame_handlers;
    engine->accesses.visits = pl_pool(sizeof(struct visit), VISITS_KEPT);
    pl_engine_serve(engine, SERVICE_PUT, put_frame, NULL);
    handlers[FRAME_RANGES] = ranges_frame;
    handlers[FRAME_GET] = get_frame;
    handlers[FRAME_ATOMIC] = atomic_frame;
}
