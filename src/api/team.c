/* plait/team.h. */
#include "collective/team.h"
#include "api/guard.h"

static plait_status check(const char *function, const plait_worker *worker, unsigned count,
                          const plait_team_options *options, plait_team_options *own,
                          plait_team **team)
{
    *own = (plait_team_options){0};
    if (team)
        *team = NULL;
    if (!worker || !team)
        return pl_fail_null(function, worker ? "the place of the team" : "the worker");
    if (count == 0 || count > PLAIT_TEAM_MAX)
        return FAIL(PLAIT_ERR_INVALID, "a team has 1 to %d members, not %u", PLAIT_TEAM_MAX, count);
    return pl_read_options(options, own, sizeof *own, "plait_team_options");
}

static plait_status parse(const void *bytes, size_t limit, unsigned rank, struct address *member)
{
    plait_status status = pl_address_parse_first(bytes, limit, member);
    return status == PLAIT_OK ? status : FAIL(status, "rank %u: %s", rank, plait_last_error());
}

static plait_status open_team(plait_worker *worker, const struct address *members, unsigned count,
                              uint64_t key, plait_team **team)
{
    struct roster *roster;
    plait_status status = pl_roster_make(members, count, plait_worker_id(worker), &roster);
    if (status != PLAIT_OK)
        return status;
    HOLD(worker);
    *team = pl_team_expect_next(&worker->engine, roster, key);
    if (!*team) {
        free(roster);
        return pl_fail_memory("a team");
    }
    pl_team_open(*team, roster);
    return PLAIT_OK;
}

plait_status plait_team_open(plait_worker *worker, const void *const *addresses, unsigned count,
                             const plait_team_options *options, plait_team **team)
{
    plait_team_options own;
    plait_status status = check(__func__, worker, count, options, &own, team);
    if (status != PLAIT_OK)
        return status;
    if (!addresses)
        return pl_fail_null(__func__, "the addresses");
    struct address *members = malloc(count * sizeof *members);
    if (!members)
        return pl_fail_memory("a team");
    for (unsigned rank = 0; rank < count && status == PLAIT_OK; rank++)
        status = parse(addresses[rank], PLAIT_POOL_ADDRESS_MAX, rank, &members[rank]);
    if (status == PLAIT_OK)
        status = open_team(worker, members, count, own.key, team);
    free(members);
    return status;
}

/* First the sizes, and then the addresses, each padded to the longest. `all` is zeroed. */
static plait_status gather_addresses(const plait_worker *worker, unsigned count,
                                     plait_exchange exchange, void *user_data, uint8_t *all,
                                     struct address *members)
{
    const struct address *address = &worker->engine.links.address;
    uint8_t own[PLAIT_ADDRESS_MAX] = {0};
    size_t longest = address->size;
    pl_store(own, 4, address->size);
    int result = exchange(user_data, own, all, 4);
    for (size_t rank = 0; rank < count; rank++)
        longest = pl_min(pl_max(longest, pl_load(all + 4 * rank, 4)), PLAIT_ADDRESS_MAX);
    memcpy(own, address->bytes, address->size);
    if (result == 0)
        result = exchange(user_data, own, all, longest);
    if (result != 0)
        return FAIL(PLAIT_ERR_CALLBACK, "the team's exchange of addresses failed, and returned %d",
                    result);
    plait_status status = PLAIT_OK;
    for (unsigned rank = 0; rank < count && status == PLAIT_OK; rank++)
        status = parse(all + rank * longest, longest, rank, &members[rank]);
    return status;
}

plait_status plait_team_open_exchange(plait_worker *worker, unsigned count, plait_exchange exchange,
                                      void *user_data, const plait_team_options *options,
                                      plait_team **team)
{
    plait_team_options own;
    plait_status status = check(__func__, worker, count, options, &own, team);
    if (status != PLAIT_OK)
        return status;
    if (!exchange)
        return pl_fail_null(__func__, "the exchange");
    /* Nothing may fail on one member alone between the two calls. */
    uint8_t *all = calloc(count, PLAIT_ADDRESS_MAX);
    struct address *members = malloc(count * sizeof *members);
    status = all && members ? gather_addresses(worker, count, exchange, user_data, all, members)
                            : pl_fail_memory("a team");
    if (status == PLAIT_OK)
        status = open_team(worker, members, count, own.key, team);
    free(members);
    free(all);
    return status;
}

/* The checks of a call that makes one team of another. */
static plait_status prepare(const char *function, const plait_team *team, plait_team **out,
                            plait_request *request)
{
    if (!pl_request_is_idle(request))
        return pl_request_refuse(request);
    if (out)
        *out = NULL;
    if (team && out)
        return PLAIT_OK;
    return pl_request_reject(pl_request(request),
                             pl_fail_null(function, team ? "the new team's place" : "the team"));
}

plait_status plait_team_split(plait_team *team, int color, int order, plait_team **part,
                              plait_request *request)
{
    plait_status status = prepare(__func__, team, part, request);
    if (status != PLAIT_OK)
        return status;
    HOLD(pl_worker_of(team->engine));
    return pl_split(team, color, order, part, pl_request(request));
}

plait_status plait_team_shrink(plait_team *team, plait_team **survivors, plait_request *request)
{
    plait_status status = prepare(__func__, team, survivors, request);
    if (status != PLAIT_OK)
        return status;
    HOLD(pl_worker_of(team->engine));
    return pl_shrink(team, survivors, pl_request(request));
}

void plait_team_close(plait_team *team)
{
    if (!team)
        return;
    HOLD(pl_worker_of(team->engine));
    pl_team_close(team);
}

unsigned plait_team_rank(const plait_team *team)
{
    return team ? pl_team_rank(team) : 0;
}

unsigned plait_team_size(const plait_team *team)
{
    return team ? pl_team_size(team) : 0;
}

plait_id plait_team_member(const plait_team *team, unsigned rank)
{
    return rank < plait_team_size(team) ? team->roster->members[rank].worker : 0;
}
