/* Agreeing on a team's survivors, while more of them may die.
 *
 * A member's *leader* is the lowest rank that it does not know to be gone, and it courts that one.
 * The leader courts all above it, and decides once each is gone or has courted it in return. A
 * member that knows the decision answers whoever courts it, even after it has closed the team.
 *
 * All that stay alive get one decision. A member accepts it only from its leader, or as a leader,
 * and a link delivers all that came before it reports a death. So once a member has courted a new
 * leader, no old leader's word can reach it; and that leader decides anew only if no living member
 * had accepted one. */
#include "collective/team.h"

static bool is_gone(const struct partner *partner)
{
    return partner->lost || partner->left;
}

static void end(plait_team *team, plait_team *survivors, plait_status status, const char *why)
{
    struct request *request = team->shrink.request;
    team->shrink.request = NULL;
    team->shrink.left = !team->shrink.survivors;
    *team->shrink.out = survivors;
    /* Others may count this member in, and must not wait for it. */
    if (!survivors)
        pl_team_close(team->shrink.next);
    pl_team_tell(team);
    if (survivors)
        pl_request_end(&team->engine->completions, request, PLAIT_OK);
    else
        pl_request_fail(&team->engine->completions, request, status, "the team did not shrink: %s",
                        why);
}

static void run_out(plait_team *team)
{
    end(team, NULL, PLAIT_ERR_NO_MEMORY, "no memory is left");
}

void pl_shrink_leave(plait_team *team, const char *why)
{
    if (team->shrink.request) {
        end(team, NULL, PLAIT_ERR_CANCELED, why);
    } else if (!team->shrink.survivors && !team->shrink.left) {
        team->shrink.left = true;
        pl_team_tell(team);
    }
}

static bool survives(const plait_team *team, unsigned rank)
{
    return team->shrink.survivors[rank / 8] >> rank % 8 & 1;
}

static void conclude(plait_team *team)
{
    if (!survives(team, pl_team_rank(team))) {
        end(team, NULL, PLAIT_ERR_PEER_LOST,
            "the others had lost this member, and go on without it");
        return;
    }
    struct address *members = calloc(team->shrink.size, 8 * sizeof *members);
    struct roster *roster = NULL;
    unsigned count = 0;
    for (unsigned rank = 0; members && rank < pl_team_size(team); rank++)
        if (survives(team, rank))
            members[count++] = team->roster->members[rank];
    if (members &&
        pl_roster_make(members, count, team->engine->links.site.id, &roster) == PLAIT_OK) {
        pl_team_open(team->shrink.next, roster);
        end(team, team->shrink.next, PLAIT_OK, "");
    } else {
        run_out(team);
    }
    free(members);
}

/* `agreed` is NULL if this member decides. It then has a partner for every rank. */
static void decide(plait_team *team, const uint8_t *agreed)
{
    uint8_t *survivors = team->shrink.survivors = calloc(team->shrink.size, 1);
    if (!survivors) {
        run_out(team);
        return;
    }
    if (agreed)
        memcpy(survivors, agreed, team->shrink.size);
    for (unsigned rank = 0; !agreed && rank < pl_team_size(team); rank++)
        if (rank == pl_team_rank(team) || !is_gone(pl_partner_of(team, rank)))
            survivors[rank / 8] |= (uint8_t)(1 << rank % 8);
    conclude(team);
}

/* Returns NULL if the shrink has failed. */
static struct partner *court(plait_team *team, unsigned rank)
{
    struct partner *partner = pl_partner_of(team, rank);
    if (!partner) {
        run_out(team);
    } else if (!partner->courted) {
        partner->courted = true;
        pl_partner_tell(partner);
    }
    return partner;
}

/* Every rank below `awaited` is gone, or has courted this member, which is then the leader. */
static void advance(plait_team *team)
{
    struct shrink *shrink = &team->shrink;
    unsigned own = pl_team_rank(team);
    for (; shrink->awaited < pl_team_size(team); shrink->awaited++) {
        if (shrink->awaited == own) {
            for (unsigned rank = own + 1; rank < pl_team_size(team); rank++)
                if (!court(team, rank))
                    return;
            continue;
        }
        const struct partner *partner = court(team, shrink->awaited);
        if (!partner || !(is_gone(partner) || (shrink->awaited > own && partner->courts)))
            return;
    }
    decide(team, NULL);
}

void pl_shrink_advance(const struct partner *partner, struct reader survivors)
{
    plait_team *team = partner->team;
    if (!team->shrink.request)
        return;
    /* It has the decision only if this member has courted it: as its leader, or as the leader. */
    if (survivors.left == team->shrink.size && partner->courted && !partner->lost)
        decide(team, survivors.at);
    else
        advance(team);
}

plait_status pl_shrink(plait_team *team, plait_team **survivors, struct request *request)
{
    struct shrink *shrink = &team->shrink;
    if (shrink->next || shrink->left)
        return pl_request_reject(
            request, shrink->next ? FAIL(PLAIT_ERR_BUSY, "a team shrinks only once; shrink the "
                                                         "one that came of it, or close it")
                                  : FAIL(PLAIT_ERR_CANCELED, "the worker is closing"));
    shrink->next = pl_team_expect_child(team, NO_SEQUENCE);
    if (!shrink->next)
        return pl_request_reject(request, pl_fail_memory("a team"));
    pl_team_cancel(team, NO_SEQUENCE, "the team has been shrunk; use the one that came of it");
    pl_request_start(request, REQUEST_COLLECTIVE);
    request->collective.team = team;
    shrink->request = request;
    shrink->out = survivors;
    shrink->size = (pl_team_size(team) + 7) / 8;
    advance(team);
    return pl_request_started(request);
}
