/* Simulated jobs: processes that run the same program of collectives, on the public API alone.
 *
 *     member      a process with one worker
 *     step        one collective of the program
 *     victim      a member that is to die
 *     generation  how often a member's team has shrunk. Each team runs the whole program, and
 *                 shrinks afterwards if it has a victim, dead or not. */
#ifndef SIM_JOB_H
#define SIM_JOB_H

#include "sim/kernel.h"

#include <plait/plait.h>

enum { STEPS_MAX = 12, FLIGHTS_MAX = 4, GENERATIONS_MAX = 48 };

struct step {
    plait_collective_kind kind;
    size_t count; /* of 32-bit words */
    size_t root;  /* modulo the team's size */
};

struct flight {
    plait_request request;
    const struct step *step; /* NULL while it is free */
    uint32_t *input, *output;
};

enum member_state { RUNNING, ENDED, SHRINKING, FINISHED, DEAD };

struct member {
    struct process process;
    plait_context *context;
    plait_worker *worker;
    plait_id id;
    enum member_state state;
    bool asleep; /* its worker is armed */
    uint64_t stalled_until;

    plait_team *team, *survivors;
    struct member **mates; /* by rank */
    size_t generation;
    uint64_t teams[GENERATIONS_MAX];  /* a hash of each one's members */
    size_t started[GENERATIONS_MAX];  /* steps */
    bool has_shrunk[GENERATIONS_MAX]; /* or has begun to */
    bool failed;
    struct flight flights[FLIGHTS_MAX];
    plait_request shrink;

    /* A victim starts this many steps and shrinks, and then has this many turns. */
    bool is_victim;
    size_t starts_left, turns_left;
};

struct job {
    struct member *members;
    size_t size;
    struct step steps[STEPS_MAX];
    size_t step_count, flight_count;
    size_t released; /* how many of the steps may be started */
    /* Nobody shrinks until all have ended the program, so an error has to spread by itself. */
    bool is_patient;
    bool stalls, closes_early;
    size_t active;  /* members that are RUNNING or SHRINKING */
    size_t settled; /* those that are FINISHED or DEAD */
    uint64_t progressed;
    struct totals totals;
};

extern struct job job;

/* job.c */
/* One seed: a team of up to 48 under faults, or with `size` not 0 a team of that many. */
struct totals job_run(size_t size);
/* Prints and checks how crossings and connections grow with a team's size. */
void job_check_growth(void);

/* member.c */
void member_start(struct member *member, struct host *host, const char *const *settings);
void member_join(struct member *member, const void *const *addresses);
void member_take_turn(struct member *member);
void member_shrink(struct member *member);
uint64_t member_counter(const struct member *member, const char *name);
/* By force. It frees all that the member has, but for what the checks at the end read. */
void member_leave(struct member *member);

#endif
