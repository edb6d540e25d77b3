/* A compiled schedule: a graph of steps, each of which is a task or one fragment of it. It also
 * holds all the state of its one run, so that starting it allocates nothing. */
#ifndef PLAIT_COLLECTIVE_GRAPH_H
#define PLAIT_COLLECTIVE_GRAPH_H

#include "collective/team.h"

enum step_state {
    STEP_WAITING, /* for other steps, or for its turn */
    STEP_POSTED,  /* a receive that waits only for its message */
    STEP_ACTIVE,  /* its link has it */
    STEP_DONE
};

/* What has come for a receive that could not take it yet. */
enum step_news { NEWS_NONE, NEWS_LANDED, NEWS_OFFERED };

enum { NO_EDGE = -1, CHORE_MIN = 32 * 1024 };

/* One of the steps that wait for a step. */
struct edge {
    int32_t to, next;
};

struct step {
    struct list node; /* among the ready, or the chores */
    plait_schedule *schedule;
    uint8_t kind;  /* a plait_task_kind */
    uint8_t state; /* an enum step_state */
    uint8_t news;  /* an enum step_news */
    bool absorbs;  /* a receive whose data only the next step reads, which is a reduction */
    uint32_t dependencies, waiting;
    int32_t first_edge, last_edge;
    size_t size;
    size_t count; /* what a reduction's function is told */
    plait_place to, from, with;

    /* A send's or a receive's. */
    struct partner *partner;
    unsigned peer;
    uint32_t index;    /* among those to or from that peer */
    uint32_t sizemark; /* of the whole task, as its fragments may match where it does not */
    struct transfer transfer;
    struct buffer buffer;
    struct offer offer;
    bool keyed;
    uint8_t keys[KEYS_SIZE];
};

/* A receive, under its peer's rank and its index. */
struct inlet {
    uint64_t key;
    struct step *step;
};

struct reduction {
    plait_reducer function;
    void *user_data;
    size_t unit;    /* the bytes that the function counts as one */
    size_t element; /* the bytes that are never divided */
    bool custom;
};

/* What a collective's schedule depends on, unless it has counts per rank. */
struct recipe {
    size_t count, width;
    plait_reducer reducer;
    unsigned kind, flags, type, op, root;
    bool same_buffer;
};

struct plait_schedule {
    plait_team *team;
    struct request *request; /* NULL unless it is running */
    uint64_t sequence;
    uint32_t signature;   /* of the arguments on which all members agree */
    bool bound;           /* its steps have their partners */
    bool opens_with_send; /* and it is bound */
    bool advancing;
    size_t left; /* steps that are not done */
    struct list ready;
    struct list chores; /* long copies and reductions: one is done in each run of the loop */
    struct list run_node;
    struct step *steps;
    struct edge *edges;
    struct inlet *inlets; /* sorted */
    size_t step_count, inlet_count;
    uint8_t **slots;
    struct reduction reduction;
    struct task chore;

    struct list node; /* in the team's cache, or among the caller's */
    struct recipe recipe;
    bool reusable;
    size_t input_size, output_size, scratch_size;
    bool may_interleave; /* the two have offsets of the caller's */

    struct mirror *mirrors; /* of the slots that are in device memory */
    size_t mirrored_size;

    /* If set, it is called before the request ends, and gives the status for that. */
    plait_status (*conclude)(plait_schedule *schedule, plait_status status);
};

static inline bool pl_is_message(plait_task_kind kind)
{
    return kind == PLAIT_TASK_SEND || kind == PLAIT_TASK_RECEIVE;
}

static inline uint8_t *pl_step_at(const struct step *step, plait_place place)
{
    return step->size > 0 ? step->schedule->slots[place.slot] + place.offset : NULL;
}

static inline void pl_step_ready(struct step *step)
{
    plait_schedule *schedule = step->schedule;
    bool is_chore = step->size >= CHORE_MIN && !pl_is_message(step->kind);
    pl_list_append(is_chore ? &schedule->chores : &schedule->ready, &step->node);
}

/* pl_run_advance has to follow, unless the run is advancing. */
static inline void pl_step_done(struct step *step)
{
    plait_schedule *schedule = step->schedule;
    step->state = STEP_DONE;
    schedule->left--;
    for (int32_t edge = step->first_edge; edge != NO_EDGE; edge = schedule->edges[edge].next) {
        struct step *next = &schedule->steps[schedule->edges[edge].to];
        if (--next->waiting == 0)
            pl_step_ready(next);
    }
}

static inline bool pl_run_is_doomed(const plait_schedule *schedule)
{
    return schedule->sequence >= schedule->team->fault.from;
}

static inline uint64_t pl_inlet_key(unsigned peer, uint32_t index)
{
    return (uint64_t)peer << 32 | index;
}

/* builder.c */

/* Slots and offsets fit one word together. */
enum { OFFSET_BITS = 48, SLOTS_MAX = 4096, STEPS_MAX = 1 << 22 };
#define SLOT_SIZE_MAX ((size_t)1 << (OFFSET_BITS - 1))

/* Makes a schedule of what `list` gives the builder. It is in no list, and only its scratch slot is
 * set. With `in_place`, SLOT_INPUT stands for SLOT_OUTPUT. */
plait_status pl_schedule_build(plait_team *team, const struct reduction *reduction,
                               size_t slot_count, bool in_place,
                               void (*list)(struct builder *, const void *), const void *argument,
                               plait_schedule **schedule);
/* It is not running. */
void pl_schedule_free(plait_schedule *schedule);

/* compile.c and plan.c. They check what the caller has given. */

/* A schedule that is not running and is set to the collective's buffers. It is in the team's cache,
 * or with `persistent` among the caller's. */
plait_status pl_collective_compile(plait_team *team, const plait_collective *given, bool persistent,
                                   plait_schedule **schedule);
plait_status pl_plan_compile(plait_team *team, const plait_schedule_plan *given,
                             plait_schedule **schedule);
/* 0 for a value that is no type. */
size_t pl_type_size(plait_type type);
/* With `op` 0, only the element is checked and set. */
plait_status pl_reduction_read(plait_type type, plait_operator op, size_t width,
                               plait_reducer reducer, struct reduction *reduction);
/* Sets the recipe's part in the signature. `size` is that of a block, if all have the same. */
void pl_schedule_sign(plait_schedule *schedule, size_t size);
/* Adds what the collective is, in a few words. */
void pl_schedule_describe(const plait_schedule *schedule, struct text *text);

/* mirror.c */

/* Sets a slot to a caller's buffer, whose kind is as stated, or has to be looked up. */
plait_status pl_mirror_set(plait_schedule *schedule, unsigned slot, plait_memory memory,
                           void *data);
plait_status pl_mirrors_copy(plait_schedule *schedule, enum direction direction);
void pl_mirrors_free(plait_schedule *schedule);

/* run.c */

/* Starts an idle request. */
plait_status pl_run_start(plait_schedule *schedule, struct request *request);
/* Does what is ready, and ends the run if that was all. */
void pl_run_advance(plait_schedule *schedule);
void pl_run_chore(struct task *task);
/* Breaks the team if the run still needs a partner that takes no part in it. */
void pl_run_check(plait_schedule *schedule);
/* Ends a run that is doomed. */
void pl_run_abandon(plait_schedule *schedule);

/* message.c */

/* Writes a short send at once, if nothing is in its way. pl_step_send has to follow. */
bool pl_step_write(const struct step *step);
void pl_step_send(struct step *step, bool is_written);
void pl_step_receive(struct step *step);
/* Takes a send or a receive back from its link. */
void pl_step_withdraw(struct step *step);
/* Gives a run that has just started the frames that have landed for it. */
void pl_run_sweep(plait_schedule *schedule);
/* Tries the sends that were blocked again. */
void pl_sends_resume(struct partner *partner);
enum reading pl_part_frame(struct link *link, const struct frame *frame);

#endif
