/* One iteration of each collective test, and what --verify adds to it. */
#include "perf/member.h"

#include "failure.h"
#include "perf/pattern.h"

#include <inttypes.h>

static bool meet_aside(struct member *member)
{
    plait_barrier(member->aside, &member->aside_request);
    return member_finish(member, &member->aside_request);
}

/* The ranks take turns to come late. The late one enters the barrier only after the others have
 * entered it, met on another team, and found that they are still in it. */
static bool checked_barrier(struct member *member, uint64_t number)
{
    if (!member->aside) {
        plait_team_split(member->team, 0, 0, &member->aside, &member->request);
        if (!member_finish(member, &member->request))
            return false;
    }
    unsigned late = (unsigned)(number % member->ranks);
    if (member->rank != late)
        plait_barrier(member->team, &member->request);
    if (!meet_aside(member))
        return false;
    if (member->rank != late && plait_request_status(&member->request) == PLAIT_OK)
        return fail("barrier %" PRIu64 " ended before rank %u had entered it", number, late);
    if (!meet_aside(member))
        return false;
    if (member->rank == late)
        plait_barrier(member->team, &member->request);
    return member_finish(member, &member->request);
}

static bool barrier(struct member *member, uint64_t number)
{
    if (member->options->verify)
        return checked_barrier(member, number);
    plait_barrier(member->team, &member->request);
    return member_finish(member, &member->request);
}

/* Whole numbers so small that a sum over the largest team is exact in any order. */
static unsigned term(uint64_t number, size_t index)
{
    return (unsigned)((number * 31 + index) % 251) + 1;
}

static bool allreduce(struct member *member, uint64_t number)
{
    bool verify = member->options->verify;
    float *input = (float *)(void *)member->input;
    float *output = (float *)(void *)member->output;
    size_t count = member->size / sizeof(float);
    for (size_t i = 0; verify && i < count; i++)
        input[i] = (float)(term(number, i) + member->rank % 256);
    plait_allreduce(member->team, input, output, count, PLAIT_FLOAT, PLAIT_OP_SUM,
                    &member->request);
    if (!member_finish(member, &member->request))
        return false;
    unsigned of_ranks = 0;
    for (unsigned rank = 0; verify && rank < member->ranks; rank++)
        of_ranks += rank % 256;
    for (size_t i = 0; verify && i < count; i++) {
        float expected = (float)(term(number, i) * member->ranks + of_ranks);
        if (output[i] != expected)
            return fail("sum %" PRIu64 " differs at element %zu of %zu: %.9g instead of %.9g",
                        number, i, count, output[i], expected);
    }
    return true;
}

/* The root moves on each time. One that stayed would run ahead, and give a rate, not a time. */
static bool broadcast(struct member *member, uint64_t number)
{
    bool verify = member->options->verify;
    unsigned root = (unsigned)(number % member->ranks);
    plait_buffer buffer =
        plait_bytes(member->rank == root ? member->input : member->output, member->size);
    if (verify && member->rank == root)
        pattern_fill(buffer, plait_team_member(member->team, root), number);
    plait_broadcast(member->team, buffer.data, buffer.size, root, &member->request);
    return member_finish(member, &member->request) &&
           (!verify || pattern_check(buffer, plait_team_member(member->team, root), number));
}

static bool alltoall(struct member *member, uint64_t number)
{
    bool verify = member->options->verify;
    size_t size = member->size;
    for (unsigned to = 0; verify && to < member->ranks; to++)
        pattern_fill(plait_bytes(member->input + to * size, size),
                     plait_team_member(member->team, member->rank) + to, number);
    plait_collective collective = {.struct_size = sizeof collective,
                                   .kind = PLAIT_ALLTOALL,
                                   .input = member->input,
                                   .output = member->output,
                                   .count = size};
    plait_collective_start(member->team, &collective, &member->request);
    if (!member_finish(member, &member->request))
        return false;
    for (unsigned from = 0; verify && from < member->ranks; from++)
        if (!pattern_check(plait_bytes(member->output + from * size, size),
                           plait_team_member(member->team, from) + member->rank, number))
            return false;
    return true;
}

bool collective_step(struct member *member)
{
    uint64_t number = member->number++;
    switch (member->options->test->collective) {
    case PLAIT_ALLREDUCE:
        return allreduce(member, number);
    case PLAIT_BROADCAST:
        return broadcast(member, number);
    case PLAIT_ALLTOALL:
        return alltoall(member, number);
    default:
        return barrier(member, number);
    }
}
