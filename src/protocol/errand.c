/* An errand is an access that the cards may carry out. It takes its turn in the link's queue, and
 * only then is it known whether they can: if not, a put or a get is written as frames.
 *
 * One that the cards have begun is loose until it ends. If they leave it undone, a put or a get is
 * written as frames after all, behind the LOST frame and ahead of every fence that waits for it. An
 * atomic cannot be run again. */
#include "link/remote.h"
#include "protocol/access.h"

enum {
    /* Each range costs a work request, so a longer list is cheaper as frames. */
    LEGS_MAX = 64,
    /* An atomic counts its wait for a lane in steps, so that the time for which its own worker was
     * away is only one of them. */
    WAIT_STEPS = 8
};

struct errand {
    struct request *request;
    enum writing (*in_software)(struct operation *operation, struct link *link);
    struct remote_place place; /* the region's start */
    bool held;                 /* it follows a fence, and is counted in its flow's `held` */
    bool undone;
    struct timer wait;
    unsigned steps;
    uint64_t fetched; /* where the caller wants no value */
    size_t count, ended;
    struct remote *legs[]; /* one for each range that is not empty */
};

static bool is_atomic(const struct access *access)
{
    return access->right == PLAIT_RIGHT_ATOMIC;
}

static size_t range_count(const struct access *access)
{
    return access->aim.flags & AIM_LISTED ? access->count : 1;
}

/* Legs are not ordered, and the last of a put's ranges that has a byte must win. */
static bool ranges_overlap(const struct access *access)
{
    const plait_range *ranges = access->ranges;
    for (size_t i = 1; i < range_count(access); i++)
        for (size_t j = 0; j < i; j++)
            if (pl_max(ranges[i].offset, ranges[j].offset) <
                pl_min(ranges[i].offset + ranges[i].size, ranges[j].offset + ranges[j].size))
                return true;
    return false;
}

bool pl_errand_fits(struct link *link, const struct key *key, const struct request *request)
{
    const struct access *access = &request->send.access;
    struct iovec one;
    size_t count;
    if (is_atomic(access))
        return key->cards.run_atomics;
    /* A card's refusal costs a lane. */
    if (pl_peer(link)->dealings && pl_peer(link)->dealings->refused == key->secret)
        return false;
    return !access->mapping && (!link->outlet || pl_remote_is_possible(link)) &&
           request->buffer.size > 0 && pl_buffer_pieces(&request->buffer, &one, &count) &&
           range_count(access) <= LEGS_MAX &&
           (access->right == PLAIT_RIGHT_GET || !ranges_overlap(access));
}

bool pl_errand_is_short(const struct flow *flow, const struct request *request)
{
    const struct access *access = &request->send.access;
    struct link *link = flow->link;
    return access->right == PLAIT_RIGHT_PUT && !(access->aim.flags & (AIM_LISTED | AIM_SIGNALS)) &&
           link->inline_limit > 0 && !pl_buffer_kind(&request->buffer) &&
           request->buffer.size <= pl_min(MOVE_COPIED_MAX, link->thresholds->fragments_max) &&
           (!flow->fenced || pl_accesses_applied(flow)) && pl_remote_has_room(link);
}

static void stop_holding(struct errand *errand)
{
    errand->request->flow->held -= errand->held;
    errand->held = false;
}

void pl_errand_close(struct errand *errand)
{
    stop_holding(errand);
    pl_timer_stop(&errand->wait);
    for (size_t i = 0; i < errand->count; i++)
        pl_remote_close(errand->legs[i]);
    errand->request->send.access.errand = NULL;
    free(errand);
}

static enum writing end(struct request *request, plait_status status)
{
    request->transfer.operation.end(&request->transfer.operation, status);
    return WRITE_LEFT;
}

static void give_to_software(struct errand *errand)
{
    errand->request->transfer.operation.write = errand->in_software;
    pl_errand_close(errand);
}

/* The atomic may yet run until the peer has handled the LOST frame, which has been written by now.
 * So flushes and fences wait for that. */
static enum writing write_unknown(struct operation *operation, struct link *link)
{
    struct request *request = pl_request_of(operation);
    request->flow->access_mark = link->outlet->position;
    return end(request, PLAIT_ERR_OUTCOME_UNKNOWN);
}

static void leg_ended(struct remote *leg, bool done)
{
    struct errand *errand = leg->owner;
    struct request *request = errand->request;
    const struct access *access = &request->send.access;
    struct link *link = request->flow->link;
    errand->undone |= !done;
    if (++errand->ended < errand->count)
        return;
    done = !errand->undone;
    if (!done)
        pl_peer(link)->dealings->undone = access->aim.secret;
    give_to_software(errand);
    if (done && !(access->aim.flags & AIM_SIGNALS)) {
        end(request, PLAIT_OK);
    } else if (pl_link_failed(link)) {
        end(request, link->status);
    } else {
        if (is_atomic(access))
            request->transfer.operation.write = write_unknown;
        else if (done)
            pl_access_become_signal(request);
        pl_fence_slip_ahead(link, &request->transfer.operation);
    }
}

/* Returns NULL if the cards cannot do it. */
static struct remote *add_leg(struct errand *errand, enum move_kind kind, plait_range range,
                              const struct iovec *pieces, size_t count)
{
    struct remote *leg =
        pl_remote_open(errand->request->flow->link, kind, pl_buffer_kind(&errand->request->buffer),
                       pieces, count, range.size);
    if (!leg)
        return NULL;
    leg->place = errand->place;
    leg->place.address += range.offset;
    leg->end = leg_ended;
    leg->owner = errand;
    return errand->legs[errand->count++] = leg;
}

/* Uses the pieces up, range by range. */
static bool add_legs(struct errand *errand, struct iovec *pieces, size_t count)
{
    const struct access *access = &errand->request->send.access;
    enum move_kind kind = access->right == PLAIT_RIGHT_PUT ? MOVE_WRITE : MOVE_READ;
    plait_range only = {access->aim.offset, errand->request->buffer.size};
    const plait_range *ranges = access->aim.flags & AIM_LISTED ? access->ranges : &only;
    for (size_t i = 0; i < range_count(access); i++) {
        size_t left = ranges[i].size;
        if (left == 0)
            continue;
        if (!add_leg(errand, kind, ranges[i], pieces, count))
            return false;
        for (; count > 1 && left >= pieces->iov_len; pieces++, count--)
            left -= pieces->iov_len;
        *pieces = (struct iovec){(uint8_t *)pieces->iov_base + left, pieces->iov_len - left};
    }
    return true;
}

static bool plan_move(struct errand *errand)
{
    struct iovec one;
    size_t count;
    const struct iovec *pieces = pl_buffer_pieces(&errand->request->buffer, &one, &count);
    if (pieces == &one)
        return add_legs(errand, &one, 1);
    struct iovec *copy = malloc(count * sizeof *copy);
    bool planned = copy && add_legs(errand, memcpy(copy, pieces, count * sizeof *copy), count);
    free(copy);
    return planned;
}

static void wait_a_step(struct errand *errand)
{
    struct site *site = &errand->request->flow->link->links->site;
    pl_timer_start(&site->loop, &errand->wait, pl_setting(site, SETTING_PEER_TIMEOUT) / WAIT_STEPS);
}

static void step_passed(struct timer *timer)
{
    struct errand *errand = CONTAINER_OF(timer, struct errand, wait);
    if (errand->legs[0]->posted || pl_link_failed(errand->request->flow->link))
        return;
    if (errand->legs[0]->stranded && ++errand->steps == WAIT_STEPS)
        end(errand->request, PLAIT_ERR_UNREACHABLE);
    else
        wait_a_step(errand);
}

static bool plan_atomic(struct errand *errand)
{
    const struct access *access = &errand->request->send.access;
    uint8_t *wanted = errand->request->buffer.data;
    struct iovec result = {wanted ? wanted : (void *)&errand->fetched, sizeof errand->fetched};
    enum move_kind kind =
        access->aim.atomic_kind == PLAIT_ATOMIC_ADD ? MOVE_FETCH_ADD : MOVE_COMPARE_SWAP;
    struct remote *leg =
        add_leg(errand, kind, (plait_range){access->aim.offset, result.iov_len}, &result, 1);
    if (!leg)
        return false;
    leg->operand = access->operand;
    leg->expected = access->expected;
    wait_a_step(errand);
    return true;
}

static enum writing write_errand(struct operation *operation, struct link *link)
{
    struct request *request = pl_request_of(operation);
    struct access *access = &request->send.access;
    struct errand *errand = access->errand;
    if (errand->held && !pl_fence_is_passed(request->flow))
        return WRITE_BLOCKED;
    stop_holding(errand);
    if (is_atomic(access) && !plan_atomic(errand))
        return end(request,
                   pl_remote_is_possible(link) ? PLAIT_ERR_NO_MEMORY : PLAIT_ERR_UNREACHABLE);
    if (!is_atomic(access) && !plan_move(errand)) {
        give_to_software(errand);
        return operation->write(operation, link);
    }
    pl_access_loosen(request, link);
    for (size_t i = 0; i < errand->count; i++)
        pl_remote_start(errand->legs[i]);
    return WRITE_LEFT;
}

bool pl_errand_open(struct flow *flow, const struct key *key, struct request *request)
{
    struct access *access = &request->send.access;
    struct errand *errand = malloc(sizeof *errand + range_count(access) * sizeof(struct remote *));
    if (!errand)
        return false;
    *errand = (struct errand){.request = request,
                              .in_software = request->transfer.operation.write,
                              .place = {.address = key->address},
                              .held = pl_fence_holds(flow)};
    memcpy(errand->place.keys, key->cards.keys, sizeof errand->place.keys);
    pl_timer_init(&errand->wait, step_passed);
    flow->held += errand->held;
    access->errand = errand;
    request->transfer.operation.write = write_errand;
    return true;
}
