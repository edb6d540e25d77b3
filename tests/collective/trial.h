/* Trials: collectives whose data follows from a seed, so that each member can work out by itself,
 * in the plainest way, what it should get. */
#ifndef TESTS_COLLECTIVE_TRIAL_H
#define TESTS_COLLECTIVE_TRIAL_H

#include <plait/plait.h>
#include <stdbool.h>

enum { TRIAL_RANKS_MAX = 40 };

struct arithmetic {
    plait_type type;
    plait_operator op;
    size_t width;
    size_t element; /* In bytes. */
    plait_reducer reference;
    /* If set, every element is one of these four, and otherwise random bits. */
    const uint64_t *values;
};

/* A sum, a caller's operator on structs, and one that does not commute. */
enum { ARITHMETIC_SUM, ARITHMETIC_CUSTOM, ARITHMETIC_ORDERED, ARITHMETICS };
extern const struct arithmetic arithmetics[ARITHMETICS];

struct trial {
    plait_collective_kind kind;
    unsigned ranks, root;
    const struct arithmetic *arithmetic;
    size_t count; /* With `per_rank`, about the mean. */
    bool per_rank;
    uint64_t in_place; /* A bit for each rank. */
    uint64_t seed;
};

/* One of a member's buffers. Counts and offsets are in elements. */
struct side {
    size_t counts[TRIAL_RANKS_MAX], offsets[TRIAL_RANKS_MAX];
    bool scattered; /* The blocks do not simply follow each other. */
    size_t size;    /* In bytes. */
    uint8_t *data;
    uint8_t *expected; /* All of it, gaps included, when the collective has ended. */
};

/* A member's part in a trial. */
struct part {
    struct trial trial;
    unsigned rank;
    struct side input, output;
    plait_collective collective;
    plait_request request;
};

struct part *part_open(const struct trial *trial, unsigned rank);

/* Checks that the request has succeeded and that every byte is right, and frees the part. */
void part_close(struct part *part);

uint64_t trial_hash(uint64_t a, uint64_t b);

typedef void trial_runner(const struct trial *trial, void *argument);

/* Every operation with blocks of about this many bytes: with and without per-rank counts, with each
 * arithmetic that matters to it, and in place on some ranks. Another seed gives other roots, counts
 * and offsets; one that differs in its lowest bit also puts just the other ranks in place. */
void try_every_operation(unsigned ranks, size_t block, uint64_t seed, trial_runner *run,
                         void *argument);

/* The same for each of the sizes at which the algorithms differ. */
void try_every_size(unsigned ranks, trial_runner *run, void *argument);

#endif
