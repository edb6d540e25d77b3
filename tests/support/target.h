/* Targets: a region at one role, its key at the others, and a model of what it should hold. Every
 * role sees the model. An initiator changes it as it starts an access, and the owner compares it
 * with the region at a meeting. */
#ifndef SUPPORT_TARGET_H
#define SUPPORT_TARGET_H

#include <plait/plait.h>
#include <stdbool.h>

struct role;

/* Where accesses go one way, the first two roles have these names. */
enum { OWNER = 0, INITIATOR = 1 };

enum backing { REGISTERED, ALLOCATED, BACKINGS };

struct target {
    unsigned owner;
    enum backing backing;
    size_t size;
    unsigned rights;
    uint64_t flags;
    bool visible; /* It registers memory at which every role can look through `data`. */

    unsigned char *data;  /* At the owner. It starts as a payload, not as zeros. */
    plait_region *region; /* At the owner, until it is released. */
    unsigned char *model;
    unsigned char packed[PLAIT_KEY_MAX];
    size_t packed_size;
    plait_key *key;           /* At the others, opened on the role's endpoint. */
    plait_endpoint *endpoint; /* On which accesses start. A scenario may put another here. */
    uint64_t serial;
};

/* Meetings. `wanted` gives the fields above the gap. */
struct target *open_target(struct role *me, struct target wanted);
void close_target(struct role *me, struct target *target);

/* Meetings: the owner makes the region equal to the model, or checks that it is. Before the check
 * the others flush, which must succeed. */
void load_model(struct role *me, struct target *target);
void check_target(struct role *me, struct target *target);

/* At the owner. */
void assert_holds_model(const struct target *target);

/* At the owner: closes the region, making progress for as long as it is busy. */
void release_region(struct role *me, struct target *target);

plait_key_info query_key(const plait_key *key);

/* A transfer with a fresh payload, which the model now holds at the offset. */
struct transfer *prepare_put(struct target *target, size_t offset, size_t size);

struct transfer *start_put(struct target *target, size_t offset, size_t size);
struct transfer *start_get(const struct target *target, size_t offset, size_t size);

/* The get must succeed, with what the model holds at the offset. */
void end_get(struct role *me, const struct target *target, struct transfer *get, size_t offset);

/* Whole operations. */
void put_bytes(struct role *me, struct target *target, size_t offset, size_t size);
void get_bytes(struct role *me, const struct target *target, size_t offset, size_t size);

struct atomic {
    size_t offset;
    plait_atomic_kind kind;
    unsigned size;
    uint64_t operand, expected;
    bool fetching;
};

/* These leave the model alone. The atomic must succeed; one that does not fetch gives 0. */
struct transfer *start_atomic(const struct target *target, struct atomic atomic);
uint64_t end_atomic(struct role *me, struct transfer *atomic);
uint64_t run_atomic(struct role *me, const struct target *target, struct atomic atomic);

/* Words of 4 or 8 bytes, at any alignment. */
uint64_t load_word(const void *from, size_t size);
void store_word(void *to, size_t size, uint64_t value);

/* Every form of access, for scenarios that treat them alike. */
enum form { PUT, PUT_SIGNAL, PUT_LIST, ATOMIC, GET, GET_LIST, FETCH, FORMS };

/* The signal of PUT_SIGNAL. */
enum { FORM_TAG = 0x516 };

/* Starts an access to a range, or to the word at its start. A put or an atomic changes every byte
 * that it reaches, but not the model. The range must last until the access ends. */
struct transfer *start_form(const struct target *target, enum form form, const plait_range *range);

/* The right that a form needs. */
unsigned right_for(enum form form);

#endif
