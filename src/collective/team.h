/* A member's state in a team, and what it has of the other members that it deals with.
 *
 *     team.c      a team's life: expected, open, broken, closed
 *     roster.c    who the members are, and on which hosts
 *     partner.c   one other member: the link to it, and telling each other where they stand
 *     landing.c   its messages that came before their receives could take them
 *     compile.c   checking a collective, and keeping its schedule for the next like it
 *     plan.c      checking a schedule of the caller's own
 *     builder.c   from a list of tasks to a graph of steps
 *     run.c       running the graph
 *     message.c   its sends and receives, as frames and transfers
 *     split.c, shrink.c   new teams from old
 *
 * Nobody waits for ever, because a member greets each one that it needs. From then on it hears of
 * that one's death from the link, and of its giving up from a STANDING frame. Giving up makes its
 * own partners give up in turn, if they still need it. */
#ifndef PLAIT_COLLECTIVE_TEAM_H
#define PLAIT_COLLECTIVE_TEAM_H

#include "collective/schedule.h"
#include "protocol/engine.h"

/* Collectives are numbered from 0 in each team. This is the number of none. */
#define NO_SEQUENCE UINT64_MAX

/* It is one allocation. */
struct roster {
    struct placement placement;
    uint64_t hash; /* of the members' ids, in order */
    struct address members[];
};

/* A member takes no part in the collectives from `from` on. */
struct fault {
    uint64_t from;
    plait_status status;
    plait_id culprit; /* the member at which it began */
};

enum team_state {
    TEAM_EXPECTED, /* another member has opened it first */
    TEAM_OPEN,
    TEAM_CLOSED /* it stays, to answer members that come late, and so that its id is not reused */
};

struct shrink {
    struct request *request; /* while it is pending */
    plait_team **out;
    plait_team *next;   /* the survivors' team, once it has begun */
    unsigned awaited;   /* the lowest rank that it still waits for */
    bool left;          /* it takes no part in the agreement */
    uint8_t *survivors; /* a bit for each rank, once that has been agreed */
    size_t size;
};

struct plait_team {
    struct map_node entry; /* its key is the team's id */
    struct engine *engine;
    enum team_state state;
    bool troubled; /* some partner has a fault, or is lost */
    bool asked;    /* some partner may be waiting to hear of a start */
    uint64_t next; /* the number of the next collective to start */
    struct fault fault;
    struct roster *roster; /* while it is open */
    struct list runs;      /* the schedules that are running, oldest first */
    struct list cache;     /* those of plait_collective_start, the latest used first */
    struct list landed;    /* partners whose landing is not empty */
    struct list schedules; /* the caller's */
    struct list partners;
    struct list node;
    struct task reaper; /* ends the runs that a fault has doomed */
    char *error;        /* the fault's sentence; may be NULL */
    struct shrink shrink;
    uint64_t
        successors; /* of the first team with its members and key: those that are not expected */
};

/* Frames that wait for their receives, oldest first, between `first` and `end`. */
struct landing {
    size_t first, end;
    uint64_t latest;  /* the collective of the last one */
    bool shuffled;    /* they are not in the order of their collectives */
    struct list node; /* in the team's list */
};

struct partner {
    struct map_node entry; /* its key is the team's id XOR the partner's */
    plait_team *team;
    struct link *link; /* NULL once that has failed */
    unsigned rank;     /* NO_RANK until this member has needed it */
    /* Credit, in bytes that wrap around: what has been sent to it, and how much of that it has
     * freed; what has been freed of its frames, and how much of that it has been told. */
    uint32_t spent, granted, freed, reported;
    struct list blocked; /* sends that wait for credit, or for it to start their collective */
    struct landing landing;
    struct fault fault;
    uint64_t started;       /* how many collectives it is known to have started */
    uint64_t asked, wanted; /* this member, or that one, waits to hear that this one has started */
    struct operation telling;
    bool charged;         /* to the budget, until it is known to be a member */
    bool heard;           /* it has greeted this member */
    bool left;            /* it takes no part in shrinking */
    bool courted, courts; /* this member, or that one, awaits the other's word on shrinking */
    plait_status lost;    /* why its link has failed, or PLAIT_OK */
    char *error;          /* the sentence for that; may be NULL */
    plait_id id;
    struct list team_node, node;
    uint8_t room[]; /* LANDING_BYTES, unless it was made for a closed team */
};

#define NO_RANK UINT32_MAX

static inline unsigned pl_team_size(const plait_team *team)
{
    return team->roster->placement.size;
}

static inline unsigned pl_team_rank(const plait_team *team)
{
    return team->roster->placement.rank;
}

/* The credit that a frame takes. */
static inline uint32_t pl_landing_cost(size_t body_size)
{
    return (uint32_t)pl_round_up(FRAME_HEADER + body_size, 8);
}

/* roster.c. It copies the members, among which `own` has to be. */
plait_status pl_roster_make(const struct address *members, unsigned count, plait_id own,
                            struct roster **roster);
/* NO_RANK for a stranger. */
unsigned pl_roster_find(const struct roster *roster, plait_id id);

/* team.c */

void pl_teams_open(struct engine *engine);
/* Cancels all that is pending, and leaves the handles valid. */
void pl_teams_stop(struct engine *engine);
/* After pl_engine_close. */
void pl_teams_close(struct engine *engine);

/* Finds the team with this id, or makes it as expected. Returns NULL when memory has run out. */
plait_team *pl_team_expect(struct engine *engine, uint64_t id);
/* The same for the next team of these members that has not been opened yet. */
plait_team *pl_team_expect_next(struct engine *engine, const struct roster *roster, uint64_t key);
/* The same for the team that comes of a collective, or with NO_SEQUENCE of shrinking. */
plait_team *pl_team_expect_child(const plait_team *team, uint64_t sequence);
/* Opens an expected team, which takes the roster over. */
void pl_team_open(plait_team *team, struct roster *roster);
/* The team is open, or is expected and will never be opened. */
void pl_team_close(plait_team *team);

/* Tells the partners that have been heard from. The others are told when they are. */
void pl_team_tell(plait_team *team);
/* Gives up the collectives from `fault.from` on, and tells the partners. Their runs end in the
 * team's reaper, as this may be called in the middle of any of them. */
void pl_team_break(plait_team *team, struct fault fault, const char *format, ...) PRINTF_LIKE(3);
/* From a caller's own call: breaks the team at a collective, or with NO_SEQUENCE at the oldest that
 * has not ended, and ends the runs at once. */
void pl_team_cancel(plait_team *team, uint64_t sequence, const char *why);
void pl_team_reap(plait_team *team);
/* As plait_cancel, for a request of the kind REQUEST_COLLECTIVE. */
void pl_team_cancel_request(struct request *request);

/* partner.c */

/* The partner of this rank, which is greeted if it has not been. NULL: memory has run out. */
struct partner *pl_partner_of(plait_team *team, unsigned rank);
/* The sender of a frame whose word is a team's id. Returns NULL if the link has failed. */
struct partner *pl_partner_meet(struct link *link, uint64_t id);
/* Sends it a STANDING frame. One of a closed team is freed after that, possibly at once. */
void pl_partner_tell(struct partner *partner);
/* Breaks the team at a collective that cannot end without the partner. */
void pl_partner_blame(struct partner *partner, uint64_t sequence);
void pl_partner_discharge(struct partner *partner);
void pl_partner_free(struct partner *partner);
void pl_partners_link_lost(struct link *link);
enum reading pl_standing_frame(struct link *link, const struct frame *frame);

/* As pl_partner_meet, without a look-up if it sent the previous frame too. */
static inline struct partner *pl_partner_hear(struct link *link, uint64_t id)
{
    struct partner *latest = pl_engine(link)->teams.latest;
    return latest && latest->link == link && latest->team->entry.key == id
               ? latest
               : pl_partner_meet(link, id);
}

/* Notes that one of the partner's frames takes no room any more. */
static inline void pl_partner_free_room(struct partner *partner, size_t body_size)
{
    partner->freed += pl_landing_cost(body_size);
    if (UNLIKELY(partner->freed - partner->reported >= LANDING_BYTES / 2))
        pl_partner_tell(partner);
}

/* landing.c */

/* Keeps a copy of a frame. Returns false if its sender had no credit for it. */
bool pl_landing_keep(struct partner *partner, uint64_t sequence, const struct frame *frame);
/* Offers the frames of one collective to `take`, and frees those for which it returns true. */
void pl_landing_sweep(struct partner *partner, uint64_t sequence,
                      bool (*take)(void *taker, struct partner *, const struct frame *),
                      void *taker);

/* split.c and shrink.c. The first two start an idle request. */

plait_status pl_split(plait_team *team, int color, int order, plait_team **part,
                      struct request *request);
plait_status pl_shrink(plait_team *team, plait_team **survivors, struct request *request);
/* Goes on after news of a partner. `survivors` is what that says has been agreed, or is empty. */
void pl_shrink_advance(const struct partner *partner, struct reader survivors);
/* Takes no part in the agreement from now on, unless that has been reached. */
void pl_shrink_leave(plait_team *team, const char *why);

#endif
