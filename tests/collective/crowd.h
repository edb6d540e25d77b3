/* A crowd: many workers in one process, which one loop drives. It stands for a job of as many
 * processes at a fraction of the cost, and sees every member's result. */
#ifndef TESTS_COLLECTIVE_CROWD_H
#define TESTS_COLLECTIVE_CROWD_H

#include "trial.h"

struct member {
    int host; /* Of the testbed, or -1 for the process's own network. */
    plait_context *context;
    plait_worker *worker;
    plait_team *team;
    struct part *part;
};

/* It starts as all zeros. */
struct crowd {
    unsigned size;
    struct member members[TRIAL_RANKS_MAX];
};

/* The settings end with NULL. */
void crowd_add(struct crowd *crowd, int host, const char *const *settings);

/* Makes a team of all that have been added. */
void crowd_unite(struct crowd *crowd);
void crowd_close(struct crowd *crowd);

/* Every worker makes progress once. Returns whether any had work. */
bool crowd_progress(struct crowd *crowd);

/* The member's part must be open. */
void crowd_start(struct crowd *crowd, unsigned rank);

/* Returns when every part has ended, or nothing has happened for a minute. */
void crowd_wait(struct crowd *crowd);

/* Opens the parts, and starts them in a shuffled order, with progress in between. */
void crowd_begin(struct crowd *crowd, const struct trial *trial);

/* Waits for the parts, checks them and closes them. */
void crowd_end(struct crowd *crowd);

/* Both of those, as a trial_runner. */
void crowd_try(const struct trial *trial, void *crowd);

/* 0 for a counter that the member's worker does not have, as a lane's is until it has been tried.
 */
uint64_t crowd_counter(const struct crowd *crowd, unsigned rank, const char *name);
uint64_t crowd_total(const struct crowd *crowd, const char *name);

#endif
