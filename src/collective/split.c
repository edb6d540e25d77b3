/* Splitting a team: an allgather of the members' choices, from which each makes its part. */
#include "collective/graph.h"

/* color:4  order:4 */
enum { CHOICE_SIZE = 8 };

struct split {
    plait_team *part; /* expected; all parts have one id, as no member is in two */
    plait_team **out;
    uint8_t choices[];
};

static struct split *split_of(const plait_schedule *schedule)
{
    return CONTAINER_OF(schedule->slots[SLOT_OUTPUT], struct split, choices);
}

static int32_t field_of(const struct split *split, unsigned rank, size_t offset)
{
    return (int32_t)pl_load(split->choices + (size_t)rank * CHOICE_SIZE + offset, 4);
}

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static plait_status make_part(const plait_team *team, const struct split *split, int32_t color)
{
    int64_t *ranking = malloc(pl_team_size(team) * sizeof *ranking);
    struct address *members = malloc(pl_team_size(team) * sizeof *members);
    struct roster *roster = NULL;
    plait_status status = ranking && members ? PLAIT_OK : pl_fail_memory("a team");
    if (ranking && members) {
        unsigned count = 0;
        for (unsigned rank = 0; rank < pl_team_size(team); rank++)
            if (field_of(split, rank, 0) == color)
                ranking[count++] = field_of(split, rank, 4) * (INT64_C(1) << 32) + rank;
        qsort(ranking, count, sizeof *ranking, compare);
        for (unsigned i = 0; i < count; i++)
            members[i] = team->roster->members[(uint32_t)ranking[i]];
        status = pl_roster_make(members, count, team->engine->links.site.id, &roster);
    }
    if (status == PLAIT_OK)
        pl_team_open(split->part, roster);
    free(members);
    free(ranking);
    return status;
}

/* Others may have made the part, and must not wait for a member that has not. */
static plait_status conclude(plait_schedule *schedule, plait_status status)
{
    struct split *split = split_of(schedule);
    int32_t color = field_of(split, pl_team_rank(schedule->team), 0);
    if (status == PLAIT_OK && color >= 0)
        status = make_part(schedule->team, split, color);
    *split->out = split->part->state == TEAM_OPEN ? split->part : NULL;
    if (!*split->out)
        pl_team_close(split->part);
    free(split);
    return status;
}

plait_status pl_split(plait_team *team, int color, int order, plait_team **part,
                      struct request *request)
{
    struct split *split = malloc(sizeof *split + (size_t)pl_team_size(team) * CHOICE_SIZE);
    plait_team *expected = split ? pl_team_expect_child(team, team->next) : NULL;
    if (!expected) {
        free(split);
        return pl_request_reject(request, pl_fail_memory("a team"));
    }
    *split = (struct split){expected, part};
    uint8_t *own = split->choices + (size_t)pl_team_rank(team) * CHOICE_SIZE;
    pl_write(pl_write(own, 4, (uint32_t)color), 4, (uint32_t)order);
    plait_collective allgather = {.struct_size = sizeof allgather,
                                  .kind = PLAIT_ALLGATHER,
                                  .input = split->choices,
                                  .output = split->choices,
                                  .count = CHOICE_SIZE};
    plait_schedule *schedule;
    plait_status status = pl_collective_compile(team, &allgather, false, &schedule);
    if (status != PLAIT_OK) {
        free(split);
        return pl_request_reject(request, status);
    }
    schedule->reusable = false;
    schedule->signature = ~schedule->signature; /* it does not fit a caller's allgather */
    schedule->conclude = conclude;
    return pl_run_start(schedule, request);
}
