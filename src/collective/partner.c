/* The other members that a member deals with. A STANDING frame tells one all that it has to know in
 * absolute values, so it is filled in when it is written, and one that waits serves every reason.
 */
#include "collective/graph.h"
#include "link/channel.h"
#include "link/pairs.h"
#include "protocol/arrival.h"
#include "protocol/budget.h"

static struct partner *partner_at(struct operation *telling)
{
    return CONTAINER_OF(telling, struct partner, telling);
}

void pl_partner_discharge(struct partner *partner)
{
    if (partner->charged)
        pl_budget_give(partner->team->engine, partner->id, sizeof *partner + LANDING_BYTES);
    partner->charged = false;
}

void pl_partner_free(struct partner *partner)
{
    pl_partner_discharge(partner);
    if (partner->link) {
        pl_link_recall(partner->link, &partner->telling);
        pl_link_release(partner->link);
    }
    partner->team->engine->teams.latest = NULL;
    pl_map_remove(&partner->team->engine->teams.by_partner, &partner->entry);
    pl_list_remove(&partner->landing.node);
    pl_list_remove(&partner->team_node);
    pl_list_remove(&partner->node);
    free(partner->error);
    free(partner);
}

static enum writing write_standing(struct operation *operation, struct link *link)
{
    struct partner *partner = partner_at(operation);
    const plait_team *team = partner->team;
    const struct shrink *shrink = &team->shrink;
    struct outlet *outlet = link->outlet;
    size_t extra = partner->courts && shrink->survivors ? shrink->size : 0;
    if (!pl_outlet_reserve(outlet, STANDING_SIZE + extra))
        return WRITE_BLOCKED;
    /* One that was lost is not counted in, so it must not count this member in either. */
    unsigned flags = (partner->courted && shrink->request && !partner->lost ? STANDING_COURTS : 0) |
                     (shrink->left || partner->lost ? STANDING_LEFT : 0) |
                     (team->state == TEAM_CLOSED ? STANDING_CLOSED : 0);
    uint8_t *at = pl_write(outlet->body, 8, team->next);
    at = pl_write(at, 8, partner->asked >= partner->started ? partner->asked : NO_SEQUENCE);
    at = pl_write(at, 8, team->fault.from);
    at = pl_write(at, 8, team->fault.culprit);
    at = pl_write(at, 4, partner->reported = partner->freed);
    at = pl_write(at, 1, (uint64_t)-team->fault.status);
    pl_write_bytes(pl_write(at, 1, flags), shrink->survivors, extra);
    outlet->commit(outlet, FRAME_STANDING, team->entry.key, STANDING_SIZE + extra);
    link->connection->confirmed = outlet->position;
    /* No request waits for it, so the caller may make no more progress. */
    if (link->connection->channel)
        pl_channel_transmit(link->connection->channel);
    if (partner->wanted < team->next)
        partner->wanted = NO_SEQUENCE;
    if (team->state == TEAM_CLOSED)
        pl_partner_free(partner);
    return WRITE_LEFT;
}

/* pl_partners_link_lost follows. */
static void never_told(struct operation *operation, plait_status status)
{
    (void)operation;
    (void)status;
}

void pl_partner_tell(struct partner *partner)
{
    if (partner->link && !pl_list_linked(&partner->telling.node))
        pl_link_submit(partner->link, &partner->telling);
}

static struct partner *find(struct engine *engine, uint64_t team, plait_id id)
{
    struct map_node *entry = pl_map_find(&engine->teams.by_partner, team ^ id);
    return entry ? CONTAINER_OF(entry, struct partner, entry) : NULL;
}

static struct partner *create(plait_team *team, plait_id id)
{
    struct partner *partner =
        malloc(sizeof *partner + (team->state == TEAM_CLOSED ? 0 : LANDING_BYTES));
    if (!partner)
        return NULL;
    *partner = (struct partner){.entry.key = team->entry.key ^ id,
                                .team = team,
                                .id = id,
                                .rank = NO_RANK,
                                .fault.from = NO_SEQUENCE,
                                .asked = NO_SEQUENCE,
                                .wanted = NO_SEQUENCE,
                                .telling = {.write = write_standing, .end = never_told}};
    pl_list_init(&partner->blocked);
    pl_list_init(&partner->landing.node);
    pl_list_init(&partner->telling.node);
    pl_map_add(&team->engine->teams.by_partner, &partner->entry);
    pl_list_append(&team->partners, &partner->team_node);
    pl_list_append(&team->engine->teams.partners, &partner->node);
    return partner;
}

static void lose(struct partner *partner, plait_status status, const char *error)
{
    if (!partner->lost) {
        partner->lost = status;
        partner->error = strdup(error);
    }
    partner->link = NULL;
    partner->team->troubled = true;
}

struct partner *pl_partner_of(plait_team *team, unsigned rank)
{
    const struct address *address = &team->roster->members[rank];
    struct partner *partner = find(team->engine, team->entry.key, address->worker);
    if (!partner) {
        partner = create(team, address->worker);
        if (!partner)
            return NULL;
        plait_status status = pl_link_acquire(&team->engine->links, address, &partner->link);
        if (status != PLAIT_OK)
            lose(partner, status, plait_last_error());
    }
    if (partner->rank == NO_RANK && partner->link) {
        pl_pairs_want_landing(partner->link);
        pl_link_connect(partner->link);
        pl_partner_tell(partner);
    }
    partner->rank = rank;
    return partner;
}

/* What a peer makes of a team that has not been opened here, or of which it is no member, counts as
 * its held messages do. Returns NULL if the link has failed. */
static struct partner *admit(struct link *link, uint64_t id)
{
    struct engine *engine = pl_engine(link);
    if (!pl_budget_take(link, sizeof(struct partner) + LANDING_BYTES))
        return NULL;
    plait_team *team = pl_team_expect(engine, id);
    struct partner *partner = team ? create(team, pl_link_peer(link)) : NULL;
    if (!partner) {
        pl_budget_refund(link, sizeof *partner + LANDING_BYTES);
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "was given up: no memory is left for its team");
        return NULL;
    }
    partner->charged = true;
    if (team->state == TEAM_CLOSED ||
        (team->state == TEAM_OPEN && pl_roster_find(team->roster, partner->id) != NO_RANK))
        pl_partner_discharge(partner);
    return partner;
}

/* One that was lost stays lost, but is told where this member stands if it comes back. */
struct partner *pl_partner_meet(struct link *link, uint64_t id)
{
    struct engine *engine = pl_engine(link);
    struct partner *partner = find(engine, id, pl_link_peer(link));
    if (link->call || (partner && partner->id != pl_link_peer(link))) {
        pl_link_refuse(link, "a frame about a team of which it cannot be a member");
        return NULL;
    }
    if (!partner)
        partner = admit(link, id);
    if (!partner)
        return NULL;
    if (!partner->link) {
        partner->link = link;
        partner->heard = false;
        link->users++;
    }
    return engine->teams.latest = partner;
}

static const char *deed_of(plait_status status)
{
    switch (status) {
    case PLAIT_ERR_INVALID:
        return "met arguments that differ from its own; check that all members start the same "
               "collectives in the same order";
    case PLAIT_ERR_CANCELED:
        return "has canceled it, or has shrunk or closed the team";
    case PLAIT_ERR_NO_MEMORY:
        return "ran out of memory";
    default:
        return "is gone or out of reach; call plait_team_shrink to go on without it";
    }
}

void pl_partner_blame(struct partner *partner, uint64_t sequence)
{
    plait_team *team = partner->team;
    const struct link *link = partner->link;
    if (partner->fault.from <= sequence) {
        struct fault fault = {sequence, partner->fault.status, partner->fault.culprit};
        pl_team_break(team, fault, "rank %d %s", (int)pl_roster_find(team->roster, fault.culprit),
                      deed_of(fault.status));
    } else if (partner->lost || pl_link_failed(link)) {
        plait_status status = partner->lost ? partner->lost : link->status;
        const char *error = partner->lost ? partner->error : pl_link_error(link);
        pl_team_break(team, (struct fault){sequence, status, partner->id}, "rank %u %s (%s)",
                      partner->rank, deed_of(PLAIT_ERR_PEER_LOST), error ? error : "");
    } else {
        pl_team_break(team, (struct fault){sequence, PLAIT_ERR_PEER_CLOSED, partner->id},
                      "rank %u has given it up; shrink or close the team", partner->rank);
    }
}

static void check_runs(plait_team *team)
{
    LIST_EACH (node, &team->runs)
        pl_run_check(CONTAINER_OF(node, plait_schedule, run_node));
}

void pl_partners_link_lost(struct link *link)
{
    struct list *partners = &pl_engine(link)->teams.partners;
    /* Shrinking may free the partners of another team, so the next is found only afterwards. */
    for (struct list *node = partners->next; node != partners; node = node->next) {
        struct partner *partner = CONTAINER_OF(node, struct partner, node);
        if (partner->link != link)
            continue;
        lose(partner, link->status, pl_link_error(link));
        pl_link_release(link);
        if (partner->team->state == TEAM_CLOSED) {
            node = node->previous;
            pl_partner_free(partner);
        } else {
            check_runs(partner->team);
            pl_shrink_advance(partner, pl_reader(NULL, 0));
        }
    }
}

enum reading pl_standing_frame(struct link *link, const struct frame *frame)
{
    struct reader reader = pl_reader(frame->body, frame->size);
    uint64_t started = pl_read(&reader, 8);
    uint64_t wanted = pl_read(&reader, 8);
    struct fault fault = {.from = pl_read(&reader, 8)};
    fault.culprit = pl_read(&reader, 8);
    uint32_t granted = (uint32_t)pl_read(&reader, 4);
    fault.status = (plait_status) - (int)pl_read(&reader, 1);
    unsigned flags = (unsigned)pl_read(&reader, 1);
    if (reader.overrun || (fault.from != NO_SEQUENCE && fault.status == PLAIT_OK))
        return pl_link_refuse(link, "a damaged frame about a team");
    struct partner *partner = pl_partner_hear(link, frame->word);
    if (!partner)
        return READ_STOP;
    plait_team *team = partner->team;
    bool is_new = !partner->heard;
    bool courts = flags & STANDING_COURTS;
    partner->heard = true;
    partner->courts |= courts;
    if (team->state == TEAM_CLOSED && flags & STANDING_CLOSED) {
        pl_partner_free(partner);
        return READ_ON;
    }
    if (team->state == TEAM_CLOSED) {
        pl_partner_tell(partner);
        return pl_reading_on(link);
    }
    partner->started = started;
    partner->granted = granted;
    partner->wanted = wanted;
    partner->left = flags & STANDING_LEFT;
    team->asked |= wanted != NO_SEQUENCE;
    if (fault.from < partner->fault.from) {
        partner->fault = fault;
        team->troubled = true;
        check_runs(team);
    }
    pl_sends_resume(partner);
    pl_shrink_advance(partner, reader);
    if (wanted < team->next || (courts && team->shrink.survivors) ||
        (is_new && team->fault.from != NO_SEQUENCE))
        pl_partner_tell(partner);
    return pl_reading_on(link);
}
