/* A worker's teams, and each one's life. */
#include "base/hash.h"
#include "collective/graph.h"

static plait_schedule *run_at(struct list *node)
{
    return CONTAINER_OF(node, plait_schedule, run_node);
}

void pl_team_reap(plait_team *team)
{
    pl_task_cancel(&team->reaper);
    LIST_EACH (node, &team->runs)
        if (pl_run_is_doomed(run_at(node)))
            pl_run_abandon(run_at(node));
}

static void reap(struct task *task)
{
    pl_team_reap(CONTAINER_OF(task, plait_team, reaper));
}

plait_team *pl_team_expect(struct engine *engine, uint64_t id)
{
    struct map_node *entry = pl_map_find(&engine->teams.by_id, id);
    if (entry)
        return CONTAINER_OF(entry, plait_team, entry);
    plait_team *team = malloc(sizeof *team);
    if (!team)
        return NULL;
    *team = (plait_team){.entry.key = id, .engine = engine, .fault.from = NO_SEQUENCE};
    struct list *lists[] = {&team->runs, &team->cache, &team->landed, &team->schedules,
                            &team->partners};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        pl_list_init(lists[i]);
    pl_task_init(&team->reaper, reap);
    pl_map_add(&engine->teams.by_id, &team->entry);
    pl_list_append(&engine->teams.all, &team->node);
    return team;
}

plait_team *pl_team_expect_next(struct engine *engine, const struct roster *roster, uint64_t key)
{
    uint64_t base = pl_hash(roster->hash + pl_hash(key));
    plait_team *first = pl_team_expect(engine, pl_hash(base));
    if (!first || first->state == TEAM_EXPECTED)
        return first;
    for (;; first->successors++) {
        plait_team *team = pl_team_expect(engine, pl_hash(base + first->successors + 1));
        if (!team || team->state == TEAM_EXPECTED)
            return team;
    }
}

plait_team *pl_team_expect_child(const plait_team *team, uint64_t sequence)
{
    return pl_team_expect(team->engine, pl_hash(pl_hash(team->entry.key) + sequence));
}

void pl_team_open(plait_team *team, struct roster *roster)
{
    team->roster = roster;
    team->state = TEAM_OPEN;
    LIST_EACH (node, &team->partners)
        pl_partner_discharge(CONTAINER_OF(node, struct partner, team_node));
}

void pl_team_tell(plait_team *team)
{
    LIST_EACH (node, &team->partners)
        if (CONTAINER_OF(node, struct partner, team_node)->heard && team->state != TEAM_CLOSED)
            pl_partner_tell(CONTAINER_OF(node, struct partner, team_node));
}

void pl_team_break(plait_team *team, struct fault fault, const char *format, ...)
{
    if (fault.from >= team->fault.from)
        return;
    char buffer[REQUEST_ERROR_MAX];
    struct text text = pl_text(buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(&text, format, arguments);
    va_end(arguments);
    free(team->error);
    team->error = strdup(buffer);
    team->fault = fault;
    pl_task_defer(&team->engine->links.site.loop, &team->reaper);
    pl_team_tell(team);
}

void pl_team_cancel(plait_team *team, uint64_t sequence, const char *why)
{
    if (sequence == NO_SEQUENCE)
        sequence = pl_list_empty(&team->runs) ? team->next : run_at(team->runs.next)->sequence;
    struct fault fault = {sequence, PLAIT_ERR_CANCELED, team->engine->links.site.id};
    pl_team_break(team, fault, "%s", why);
    pl_team_reap(team);
}

void pl_team_cancel_request(struct request *request)
{
    plait_team *team = request->collective.team;
    if (request == team->shrink.request)
        pl_shrink_leave(team, "it was canceled");
    else
        pl_team_cancel(team, request->collective.sequence,
                       "it was canceled, or one before it was; shrink or close the team");
}

static void stop(plait_team *team, const char *why)
{
    pl_team_cancel(team, NO_SEQUENCE, why);
    pl_shrink_leave(team, why);
}

static void empty(plait_team *team)
{
    LIST_EACH (node, &team->cache)
        pl_schedule_free(CONTAINER_OF(node, plait_schedule, node));
    LIST_EACH (node, &team->schedules)
        pl_schedule_free(CONTAINER_OF(node, plait_schedule, node));
    free(team->roster);
    free(team->error);
    team->roster = NULL;
    team->error = NULL;
}

/* Partners are told once, at the end, as that frees them. */
void pl_team_close(plait_team *team)
{
    team->state = TEAM_CLOSED;
    stop(team, "the team was closed");
    empty(team);
    LIST_EACH (node, &team->partners) {
        struct partner *partner = CONTAINER_OF(node, struct partner, team_node);
        if (partner->heard && partner->link)
            pl_partner_tell(partner);
        else
            pl_partner_free(partner);
    }
}

void pl_teams_open(struct engine *engine)
{
    frame_handler *handlers = engine->links.site.frame_handlers;
    handlers[FRAME_PART] = handlers[FRAME_PART_OFFER] = pl_part_frame;
    handlers[FRAME_STANDING] = pl_standing_frame;
    engine->teams.link_failed = pl_partners_link_lost;
    pl_list_init(&engine->teams.all);
    pl_list_init(&engine->teams.partners);
}

void pl_teams_stop(struct engine *engine)
{
    LIST_EACH (node, &engine->teams.all)
        if (CONTAINER_OF(node, plait_team, node)->state == TEAM_OPEN)
            stop(CONTAINER_OF(node, plait_team, node), "the worker was closed");
}

void pl_teams_close(struct engine *engine)
{
    LIST_EACH (node, &engine->teams.partners)
        pl_partner_free(CONTAINER_OF(node, struct partner, node));
    LIST_EACH (node, &engine->teams.all) {
        plait_team *team = CONTAINER_OF(node, plait_team, node);
        empty(team);
        free(team->shrink.survivors);
        free(team);
    }
    pl_map_close(&engine->teams.by_id);
    pl_map_close(&engine->teams.by_partner);
}
