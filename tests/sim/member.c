/* A member's life: it runs the program, checks every result, shrinks its team, and may die. */
#include "sim/job.h"

#include "base/hash.h"
#include "sim/tcp.h"

#include <stdlib.h>
#include <string.h>

#define SAY(member, format, ...) TRACE("member %zu: " format, index_of(member), __VA_ARGS__)

static size_t index_of(const struct member *member)
{
    return (size_t)(member - job.members);
}

static size_t number_of(const struct step *step)
{
    return (size_t)(step - job.steps);
}

static void enter(struct member *member, enum member_state state)
{
    job.active -= member->state == RUNNING || member->state == SHRINKING;
    job.active += state == RUNNING || state == SHRINKING;
    job.settled += state == FINISHED || state == DEAD;
    job.progressed = kernel.now;
    member->state = state;
}

void member_start(struct member *member, struct host *host, const char *const *settings)
{
    process_start(&member->process, (char)('a' + index_of(member) % 26), host);
    kernel.running = &member->process;
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    REQUIRE(plait_context_open(&options, &member->context) == PLAIT_OK &&
                plait_worker_open(member->context, NULL, &member->worker) == PLAIT_OK,
            "%s", plait_last_error());
    member->id = plait_worker_id(member->worker);
    member->mates = zeroed(job.size * sizeof *member->mates);
    job.active++;
}

/* A team has some of the job's members, in their order. */
static void find_mates(struct member *member)
{
    struct member *mate = job.members;
    uint64_t hash = 0;
    for (unsigned rank = 0; rank < plait_team_size(member->team); rank++) {
        plait_id id = plait_team_member(member->team, rank);
        while (mate < job.members + job.size && mate->id != id)
            mate++;
        REQUIRE(mate < job.members + job.size, "rank %u is a stranger, or out of order", rank);
        REQUIRE(member->generation == 0 || mate->has_shrunk[member->generation - 1],
                "member %zu's new team has member %zu, which never called for it", index_of(member),
                index_of(mate));
        member->mates[rank] = mate++;
        hash = pl_hash(hash + id);
    }
    REQUIRE(member->mates[plait_team_rank(member->team)] == member, "a member has another's rank");
    member->teams[member->generation] = hash;
}

void member_join(struct member *member, const void *const *addresses)
{
    kernel.running = &member->process;
    REQUIRE(plait_team_open(member->worker, addresses, (unsigned)job.size, NULL, &member->team) ==
                PLAIT_OK,
            "%s", plait_last_error());
    find_mates(member);
}

/* Steps. A member's words are its own factor times a sequence, and so are their sums. */

static uint32_t factor(const struct member *member, size_t generation, const struct step *step)
{
    return (uint32_t)pl_hash(member->id + generation * STEPS_MAX + number_of(step));
}

static uint32_t word(uint32_t factor, size_t index)
{
    return factor * (uint32_t)(2 * index + 1);
}

static unsigned root_of(const struct member *member, const struct step *step)
{
    return (unsigned)(step->root % plait_team_size(member->team));
}

static void count_start(struct member *member)
{
    member->starts_left -= member->starts_left > 0;
    job.totals.operations++;
}

static void start_step(struct member *member, struct flight *flight)
{
    const struct step *step = &job.steps[member->started[member->generation]++];
    size_t size = step->count * sizeof(uint32_t);
    SAY(member, "starts step %zu, of kind %d and %zu bytes", number_of(step), step->kind, size);
    flight->step = step;
    flight->input = uncleared(size);
    flight->output = step->kind == PLAIT_ALLREDUCE && one_in(2) ? zeroed(size) : flight->input;
    uint32_t own = factor(member, member->generation, step);
    for (size_t i = 0; i < step->count; i++)
        flight->input[i] = word(own, i);
    if (step->kind == PLAIT_BARRIER)
        plait_barrier(member->team, &flight->request);
    else if (step->kind == PLAIT_BROADCAST)
        plait_broadcast(member->team, flight->output, size, root_of(member, step),
                        &flight->request);
    else
        plait_allreduce(member->team, flight->input, flight->output, step->count, PLAIT_UINT32,
                        PLAIT_OP_SUM, &flight->request);
    count_start(member);
}

static void check_result(const struct member *member, const struct flight *flight)
{
    const struct step *step = flight->step;
    if (step->kind != PLAIT_BARRIER && step->count == 0)
        return;
    uint32_t sum = 0;
    for (unsigned rank = 0; rank < plait_team_size(member->team); rank++) {
        const struct member *mate = member->mates[rank];
        if (step->kind == PLAIT_BROADCAST && rank != root_of(member, step))
            continue;
        REQUIRE(mate->started[member->generation] > number_of(step),
                "member %zu ends step %zu before member %zu has started it", index_of(member),
                number_of(step), index_of(mate));
        sum += factor(mate, member->generation, step);
    }
    for (size_t i = 0; i < step->count; i++)
        REQUIRE(flight->output[i] == word(sum, i), "word %zu of member %zu's step %zu is wrong", i,
                index_of(member), number_of(step));
}

static bool may_fail(const struct member *member)
{
    for (unsigned rank = 0; rank < plait_team_size(member->team); rank++)
        if (member->mates[rank]->state == DEAD ||
            member->mates[rank]->has_shrunk[member->generation])
            return true;
    return false;
}

static void free_flight(struct flight *flight)
{
    if (flight->output != flight->input)
        free(flight->output);
    free(flight->input);
    *flight = (struct flight){0};
}

static void end_step(struct member *member, struct flight *flight)
{
    plait_status status = plait_request_status(&flight->request);
    const char *error = plait_request_error(&flight->request);
    SAY(member, "step %zu ends: %s %s", number_of(flight->step), plait_status_text(status), error);
    if (status == PLAIT_OK)
        check_result(member, flight);
    else
        REQUIRE(may_fail(member) && status != PLAIT_ERR_INVALID && status != PLAIT_ERR_PROTOCOL &&
                    error[0] != '\0',
                "member %zu's step %zu ends with \"%s\": %s", index_of(member),
                number_of(flight->step), plait_status_text(status), error);
    member->failed |= status != PLAIT_OK;
    job.totals.failed += status != PLAIT_OK;
    job.progressed = kernel.now;
    free_flight(flight);
}

/* Generations. */

void member_shrink(struct member *member)
{
    SAY(member, "shrinks generation %zu", member->generation);
    kernel.running = &member->process;
    member->asleep = false;
    member->has_shrunk[member->generation] = true;
    enter(member, SHRINKING);
    plait_team_shrink(member->team, &member->survivors, &member->shrink);
    count_start(member);
}

static void adopt_survivors(struct member *member)
{
    REQUIRE(plait_request_status(&member->shrink) == PLAIT_OK, "member %zu cannot shrink: %s",
            index_of(member), plait_request_error(&member->shrink));
    REQUIRE(++member->generation < GENERATIONS_MAX, "the team shrinks without end");
    plait_team_close(member->team);
    member->team = member->survivors;
    member->failed = false;
    SAY(member, "has a team of %u", plait_team_size(member->team));
    find_mates(member);
    enter(member, RUNNING);
}

static void end_program(struct member *member)
{
    bool has_victim = false;
    for (unsigned rank = 0; rank < plait_team_size(member->team); rank++)
        has_victim |= member->mates[rank]->is_victim;
    enter(member, has_victim ? ENDED : FINISHED);
    if (has_victim && !job.is_patient)
        member_shrink(member);
    if (!has_victim && job.closes_early)
        plait_team_close(member->team);
}

static void wake(void *member)
{
    ((struct member *)member)->asleep = false;
}

static void stall(struct member *member)
{
    member->stalled_until = kernel.now + spread(MICROSECOND, one_in(8) ? 60 * SECOND : SECOND);
    kernel_alarm(member->stalled_until, wake, member);
}

/* Does one thing that is due, and returns whether there was any. */
static bool advance(struct member *member)
{
    if (member->state == SHRINKING && plait_request_status(&member->shrink) != PLAIT_PENDING) {
        adopt_survivors(member);
        return true;
    }
    if (member->state != RUNNING)
        return false;
    struct flight *vacant = NULL;
    bool is_busy = false;
    for (struct flight *flight = member->flights; flight < member->flights + job.flight_count;
         flight++) {
        if (flight->step && plait_request_status(&flight->request) != PLAIT_PENDING) {
            end_step(member, flight);
            return true;
        }
        is_busy |= flight->step != NULL;
        vacant = flight->step ? vacant : flight;
    }
    size_t started = member->started[member->generation];
    if (vacant && !member->failed && started < job.released)
        start_step(member, vacant);
    else if (!is_busy && (member->failed || started == job.step_count))
        end_program(member);
    else
        return false;
    if (job.stalls && one_in(4 * job.size))
        stall(member);
    return true;
}

/* Deaths. A host is switched off only if the victim has it alone. */

static void die(struct member *member)
{
    struct host *host = member->process.host;
    size_t way = below(network.host_count == job.size ? 3 : 2);
    SAY(member, "ENDING %s", way == 0 ? "aborts" : way == 1 ? "is killed" : "is switched off");
    enter(member, DEAD);
    host->off = way == 2;
    if (way > 0)
        process_kill(&member->process);
    member_leave(member);
    if (host->off)
        sockets_forget(host);
}

void member_take_turn(struct member *member)
{
    kernel.running = &member->process;
    if (member->is_victim && member->starts_left == 0 && member->turns_left-- == 0) {
        die(member);
        return;
    }
    bool is_idle = plait_progress(member->worker) == 0;
    is_idle = !advance(member) && is_idle;
    member->asleep = is_idle && plait_worker_arm(member->worker) == PLAIT_OK && !advance(member);
}

uint64_t member_counter(const struct member *member, const char *name)
{
    uint64_t value = 0;
    REQUIRE(plait_worker_counter(member->worker, name, &value) == PLAIT_OK, "%s",
            plait_last_error());
    return value;
}

void member_leave(struct member *member)
{
    kernel.running = &member->process;
    job.totals.replayed_bytes += member_counter(member, "links.replayed_bytes");
    job.totals.refetched_bytes += member_counter(member, "links.refetched_bytes");
    REQUIRE(plait_worker_abort(member->worker) == PLAIT_OK &&
                plait_context_close(member->context) == PLAIT_OK,
            "%s", plait_last_error());
    REQUIRE(process_descriptors(&member->process) == 0, "member %zu leaves descriptors open",
            index_of(member));
    for (size_t i = 0; i < FLIGHTS_MAX; i++) {
        REQUIRE(plait_request_status(&member->flights[i].request) != PLAIT_PENDING,
                "a step of member %zu outlives its worker", index_of(member));
        free_flight(&member->flights[i]);
    }
    free(member->mates);
}
