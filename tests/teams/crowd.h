/* A crowd: the members of a team as workers of one process, which a test drives in any order. */
#ifndef TEAMS_CROWD_H
#define TEAMS_CROWD_H

#include "support/check.h"
#include "support/payload.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
/* The members that have not left. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is one that it declares */
#define EACH(name, crowd) \
    for (struct member *name = next_member(crowd, NULL); name; (name) = next_member(crowd, name))
/* NOLINTEND(bugprone-macro-parentheses) */

enum { MEMBERS_MAX = 12 };

struct member {
    unsigned index;       /* its rank in the first team */
    plait_worker *worker; /* NULL once it has left */
    plait_team *team;
    plait_team *next;
    plait_request request;
    bool away; /* it makes no progress in a step */
    uint64_t *input, *output;
};

struct crowd {
    plait_context *context;
    time_t opened;
    unsigned size;
    struct member members[MEMBERS_MAX];
    const void *addresses[MEMBERS_MAX]; /* copies, which outlive their workers */
};

bool over_shm(void);

/* Each member has a team of all, and buffers of `words` words. `setting` may be NULL. */
struct crowd *crowd_open(unsigned size, size_t words, const char *setting);
void crowd_close(struct crowd *crowd);
struct member *next_member(struct crowd *crowd, const struct member *after);
/* Aborts its worker. */
void leave(struct member *member);

/* Every member makes progress; or, if none has work, waits a moment for some. It fails once the
 * crowd is two minutes old. */
void step(struct crowd *crowd);
/* Steps until the request has ended. */
plait_status await(struct crowd *crowd, const plait_request *request);
/* Awaits every member's own request, which has to end like this. */
void await_all(struct crowd *crowd, plait_status status);
#define assert_started(call) assert_ok_or(call, PLAIT_PENDING)

uint64_t count_of(const struct member *member, const char *counter);

/* Sums `words` words over the member's team, each of which depends on its index and on `round`. */
plait_status start_sum(struct member *member, size_t words, uint64_t round);
void fill(const struct member *member, uint64_t *input, size_t words, uint64_t round);
/* `indexes` has a bit for each member that took part. */
void check_sum(const uint64_t *output, size_t words, uint64_t round, unsigned indexes);
/* All members that have not left do so, and get the right result. */
void sum_all(struct crowd *crowd, size_t words, uint64_t round);

/* A test program's main. The arguments are a transport and, if you like, a pattern. */
int run_over_transport(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

#endif
