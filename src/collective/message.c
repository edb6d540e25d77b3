/* The sends and receives of schedules. A message names its team, collective and receive, and is
 * never matched. A short one is a PART frame. Any other is offered, and fetched by the bulk service
 * once its receive has its place, so that short ones pass it.
 *
 * Both kinds of frame take credit, as they may have to land. Without credit a send waits until the
 * receiver is known to have started the collective, and then makes an offer, which the receive
 * itself can hold. So a collective never waits for room that a later one has taken. */
#include "collective/graph.h"
#include "protocol/arrival.h"

/* The next step waits out the two crossings that lending adds, which a lone message hides. */
enum { LEND_MIN = 1024 * 1024 };

static struct step *step_of(struct operation *operation)
{
    return CONTAINER_OF(operation, struct step, transfer.operation);
}

static struct counters *counters_of(const struct step *step)
{
    return pl_counters(step->schedule->team->engine);
}

static uint32_t signature_of(const struct step *step)
{
    return step->schedule->signature ^ step->sizemark;
}

static void ended(struct operation *operation, plait_status status)
{
    struct step *step = step_of(operation);
    if (UNLIKELY(status != PLAIT_OK)) {
        const struct partner *partner = step->partner;
        /* Its giving up a transfer may pass the STANDING frame that says why. */
        bool word_follows = (status == PLAIT_ERR_PEER_CLOSED || status == PLAIT_ERR_CANCELED) &&
                            !partner->lost && !pl_link_failed(partner->link) &&
                            partner->fault.from > step->schedule->sequence;
        step->state = word_follows ? STEP_WAITING : STEP_DONE;
        if (!word_follows)
            pl_partner_blame(step->partner, step->schedule->sequence);
        return;
    }
    pl_step_done(step);
    pl_run_advance(step->schedule);
}

/* Sending. */

static bool has_credit(const struct partner *partner, size_t body_size)
{
    return partner->spent - partner->granted + pl_landing_cost(body_size) <= LANDING_BYTES;
}

static inline uint8_t *write_head(const struct step *step, uint8_t *at)
{
    at = pl_write(at, 4, step->schedule->sequence);
    at = pl_write(at, 4, step->index);
    at = pl_write(at, 4, signature_of(step));
    return pl_write(at, 4, step->partner->reported = step->partner->freed);
}

static inline ALWAYS_INLINE void commit(const struct step *step, struct link *link,
                                        enum frame_type type, const uint8_t *end)
{
    struct outlet *outlet = link->outlet;
    size_t size = (size_t)(end - outlet->body);
    outlet->commit(outlet, type, step->schedule->team->entry.key, size);
    step->partner->spent += pl_landing_cost(size);
    link->connection->confirmed = outlet->position;
    pl_count_sent(counters_of(step), COUNTERS_COLLECTIVE, step->size);
}

static OUT_OF_LINE enum writing write_offer(struct step *step, struct link *link)
{
    struct offer offer;
    if (!pl_outlet_reserve(link->outlet, PART_HEAD + ANNOUNCE_MAX))
        return WRITE_BLOCKED;
    pl_buffer_open_plain(&step->buffer, plait_bytes(pl_step_at(step, step->from), step->size));
    if (!pl_bulk_offer(link, &step->transfer, &step->buffer, step->size, &offer)) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "was given up: no memory is left for a transfer");
        return WRITE_BLOCKED;
    }
    step->transfer.copied = step->size < LEND_MIN;
    uint8_t *at = pl_write(write_head(step, link->outlet->body), 8, step->size);
    at = pl_write(at, 8, offer.id);
    at = pl_write(at, 8, offer.place);
    at = pl_write(at, 8, offer.epoch);
    commit(step, link, FRAME_PART_OFFER, pl_bulk_write_keys(&step->transfer, at));
    return WRITE_LEFT;
}

static OUT_OF_LINE enum writing block(struct step *step)
{
    struct partner *partner = step->partner;
    pl_list_append(&partner->blocked, &step->transfer.operation.node);
    if (step->schedule->sequence < partner->asked || partner->asked < partner->started) {
        partner->asked = step->schedule->sequence;
        pl_partner_tell(partner);
    }
    return WRITE_LEFT;
}

static inline bool is_short(const struct step *step, const struct link *link)
{
    return step->size <= pl_min(link->thresholds->eager_max, PART_MAX);
}

static inline ALWAYS_INLINE void write_short(const struct step *step, struct link *link)
{
    uint8_t *at = write_head(step, link->outlet->body);
    commit(step, link, FRAME_PART, pl_write_bytes(at, pl_step_at(step, step->from), step->size));
}

static enum writing write_part(struct operation *operation, struct link *link)
{
    struct step *step = step_of(operation);
    const struct partner *partner = step->partner;
    if (is_short(step, link) && has_credit(partner, PART_HEAD + step->size)) {
        if (!pl_outlet_reserve(link->outlet, PART_HEAD + step->size))
            return WRITE_BLOCKED;
        write_short(step, link);
        return WRITE_STAGED;
    }
    if (step->schedule->sequence < partner->started ||
        (!is_short(step, link) && has_credit(partner, PART_HEAD + ANNOUNCE_MAX)))
        return write_offer(step, link);
    return block(step);
}

static struct operation *activate(struct step *step)
{
    struct operation *operation = &step->transfer.operation;
    *operation = (struct operation){.write = write_part, .end = ended};
    pl_list_init(&operation->node);
    step->transfer.state = TRANSFER_NONE;
    step->state = STEP_ACTIVE;
    return operation;
}

bool pl_step_write(const struct step *step)
{
    struct link *link = step->partner->link;
    if (UNLIKELY(!link->inline_limit || !is_short(step, link) ||
                 !has_credit(step->partner, PART_HEAD + step->size) ||
                 (ptrdiff_t)(PART_HEAD + step->size) >= link->outlet->room))
        return false;
    write_short(step, link);
    return true;
}

void pl_step_send(struct step *step, bool is_written)
{
    struct link *link = step->partner->link;
    if (!is_written)
        pl_link_submit(link, activate(step));
    else if (LIKELY(link->outlet->held == 0))
        pl_step_done(step);
    else
        pl_link_end_when_written(link, activate(step));
}

void pl_sends_resume(struct partner *partner)
{
    struct list blocked;
    pl_list_move(&blocked, &partner->blocked);
    while (!pl_list_empty(&blocked))
        pl_link_submit(partner->link, CONTAINER_OF(pl_list_pop(&blocked), struct operation, node));
}

void pl_step_withdraw(struct step *step)
{
    struct transfer *transfer = &step->transfer;
    if (step->kind == PLAIT_TASK_RECEIVE)
        pl_bulk_forsake(transfer);
    else if (transfer->state != TRANSFER_NONE)
        pl_bulk_withdraw(transfer);
    else if (step->partner->link)
        pl_link_recall(step->partner->link, &transfer->operation);
    else
        pl_list_remove(&transfer->operation.node);
}

/* Receiving. */

/* Carries out the receive's reduction on the lane's own memory, if nothing else holds that up. The
 * caller's functions get only aligned memory that no other process can change. */
static inline ALWAYS_INLINE bool absorb(struct step *step, const uint8_t *data)
{
    const struct reduction *reduction = &step->schedule->reduction;
    struct step *next = step + 1;
    if (!step->absorbs || next->waiting != 1 || reduction->custom)
        return false;
    bool comes_first = next->from.slot == step->to.slot && next->from.offset == step->to.offset;
    const uint8_t *own = pl_step_at(next, comes_first ? next->with : next->from);
    reduction->function(pl_step_at(next, next->to), comes_first ? data : own,
                        comes_first ? own : data, next->count, NULL);
    next->waiting++; /* so that it never becomes ready */
    pl_step_done(next);
    return true;
}

static OUT_OF_LINE void fetch(struct step *step)
{
    const struct partner *partner = step->partner;
    struct link *link = partner->link;
    if (partner->lost || pl_link_failed(link) || partner->fault.from <= step->schedule->sequence) {
        pl_partner_blame(step->partner, step->schedule->sequence);
        return;
    }
    pl_buffer_open_plain(&step->buffer, plait_bytes(pl_step_at(step, step->to), step->size));
    activate(step);
    pl_bulk_fetch(link, &step->transfer, &step->offer, step->keyed ? step->keys : NULL,
                  &step->buffer, step->size);
}

static inline struct step *find_receive(const plait_schedule *schedule, unsigned peer,
                                        uint32_t index)
{
    uint64_t key = pl_inlet_key(peer, index);
    for (size_t low = 0, high = schedule->inlet_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (schedule->inlets[middle].key == key)
            return schedule->inlets[middle].step;
        if (schedule->inlets[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* `schedule` is NULL if the collective has ended here. */
static OUT_OF_LINE void mismatch(const struct partner *partner, uint64_t sequence,
                                 const plait_schedule *schedule)
{
    plait_team *team = partner->team;
    char buffer[128];
    struct text own = pl_text(buffer, sizeof buffer);
    if (schedule)
        pl_schedule_describe(schedule, &own);
    else
        pl_text_add(&own, "which had ended");
    pl_team_break(team, (struct fault){sequence, PLAIT_ERR_INVALID, team->engine->links.site.id},
                  "a message from rank %d does not fit collective %" PRIu64
                  " here, %s; check that all members start the same collectives in the same "
                  "order, with the same counts, type, operator and root",
                  (int)pl_roster_find(team->roster, partner->id), sequence, buffer);
}

static void note_offer(struct step *step, struct reader reader)
{
    step->offer.id = pl_read(&reader, 8);
    step->offer.place = pl_read(&reader, 8);
    step->offer.epoch = pl_read(&reader, 8);
    step->keyed = reader.left == KEYS_SIZE;
    if (step->keyed)
        memcpy(step->keys, reader.at, KEYS_SIZE);
    step->news = NEWS_OFFERED;
}

/* Gives a run a frame whose size has been checked. Returns false if that has to wait. */
static inline ALWAYS_INLINE bool take(plait_schedule *schedule, struct partner *partner,
                                      const struct frame *frame)
{
    struct reader reader = pl_reader(frame->body + PART_HEAD, frame->size - PART_HEAD);
    struct step *step =
        find_receive(schedule, partner->rank, (uint32_t)pl_load(frame->body + 4, 4));
    size_t size = frame->type == FRAME_PART ? reader.left : pl_read(&reader, 8);
    if (UNLIKELY(!step || step->state > STEP_POSTED || size != step->size ||
                 pl_load(frame->body + 8, 4) != signature_of(step))) {
        mismatch(partner, schedule->sequence, schedule);
        return true;
    }
    if (frame->type == FRAME_PART_OFFER) {
        note_offer(step, reader);
        if (step->state == STEP_POSTED)
            fetch(step);
    } else if (step->state != STEP_POSTED) {
        step->news = NEWS_LANDED;
        return false;
    } else {
        if (!absorb(step, reader.at))
            pl_copy(pl_step_at(step, step->to), reader.at, size);
        pl_step_done(step);
    }
    pl_count_received(counters_of(step), COUNTERS_COLLECTIVE, size);
    return true;
}

static bool take_landed(void *schedule, struct partner *partner, const struct frame *frame)
{
    return take(schedule, partner, frame);
}

void pl_step_receive(struct step *step)
{
    step->state = STEP_POSTED;
    if (step->news == NEWS_LANDED)
        pl_landing_sweep(step->partner, step->schedule->sequence, take_landed, step->schedule);
    else if (step->news == NEWS_OFFERED)
        fetch(step);
}

void pl_run_sweep(plait_schedule *schedule)
{
    LIST_EACH (node, &schedule->team->landed)
        pl_landing_sweep(CONTAINER_OF(node, struct partner, landing.node), schedule->sequence,
                         take_landed, schedule);
}

static plait_schedule *find_run(plait_team *team, uint64_t sequence)
{
    LIST_EACH (node, &team->runs)
        if (CONTAINER_OF(node, plait_schedule, run_node)->sequence == sequence)
            return CONTAINER_OF(node, plait_schedule, run_node);
    return NULL;
}

/* A partner's greeting comes first, so it knows of any fault that has its frames dropped. */
enum reading pl_part_frame(struct link *link, const struct frame *frame)
{
    if (frame->size < PART_HEAD + (frame->type == FRAME_PART ? 0 : ANNOUNCE_SIZE))
        return pl_link_refuse(link, "a damaged message of a collective");
    struct partner *partner = pl_partner_hear(link, frame->word);
    if (!partner)
        return READ_STOP;
    plait_team *team = partner->team;
    if (UNLIKELY(team->state == TEAM_CLOSED || partner->lost)) {
        partner->heard = true;
        pl_partner_tell(partner);
        return pl_reading_on(link);
    }
    /* The number that is nearest to this member's own. */
    uint64_t sequence = team->next + (uint64_t)(int32_t)(pl_load(frame->body, 4) - team->next);
    partner->granted = (uint32_t)pl_load(frame->body + 12, 4);
    partner->started = pl_max(partner->started, sequence + 1);

    bool dropped = sequence >= team->fault.from;
    plait_schedule *schedule = dropped || sequence >= team->next ? NULL : find_run(team, sequence);
    if (!schedule && !dropped && sequence < team->next) {
        mismatch(partner, sequence, NULL);
        dropped = true;
    }
    if (dropped || (schedule && take(schedule, partner, frame)))
        pl_partner_free_room(partner, frame->size);
    else if (!pl_landing_keep(partner, sequence, frame))
        return pl_link_refuse(link, "a message of a collective without credit");
    if (schedule)
        pl_run_advance(schedule);
    if (UNLIKELY(!pl_list_empty(&partner->blocked)))
        pl_sends_resume(partner);
    /* Given a turn, the caller may start the next collective before its message has to land. */
    return schedule && pl_list_empty(&team->runs) && !pl_link_failed(link) ? READ_LATER
                                                                           : pl_reading_on(link);
}
