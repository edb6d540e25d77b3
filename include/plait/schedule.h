/* Schedules: one member's part in a collective, as a graph of tasks over buffer slots. A schedule
 * is compiled once, from a collective or from the caller's own tasks, and started any number of
 * times without allocating. Each start counts as a collective in the team's order. */
#ifndef PLAIT_SCHEDULE_H
#define PLAIT_SCHEDULE_H

#include <plait/buffer.h>
#include <plait/collective.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_schedule plait_schedule;

/** Makes a persistent collective, tied to its buffers. It talks to nobody and has no place in the
 *  team's order; other members may answer its starts with plait_collective_start. */
plait_status plait_collective_prepare(plait_team *team, const plait_collective *collective,
                                      plait_schedule **schedule);

typedef enum plait_task_kind {
    PLAIT_TASK_SEND = 1,    /**< `from` goes to `peer`. It may end only once that has received. */
    PLAIT_TASK_RECEIVE = 2, /**< Waits for a message from `peer`, which goes into `to`. */
    PLAIT_TASK_COPY = 3,    /**< `to` becomes `from`, */
    PLAIT_TASK_REDUCE = 4,  /**< or `from` combined with `with`; it may be the same as either. */
    PLAIT_TASK_FENCE = 5    /**< Later tasks wait for all earlier ones. */
} plait_task_kind;

typedef struct plait_place {
    unsigned slot;
    size_t offset; /**< In bytes. */
} plait_place;

/** A task waits for the earlier ones that write what it reads or writes, or read what it writes,
 *  and for nothing else but a fence. A member's nth send to another meets that one's nth receive
 *  from it, and has the same size; an empty one is a signal. Large tasks are cut into fragments,
 *  each of which goes on as soon as it can. */
typedef struct plait_task {
    plait_task_kind kind;
    unsigned peer; /**< Another member's rank. */
    plait_place to, from, with;
    size_t size;                 /**< In bytes. */
    uint64_t flags, reserved[2]; /**< All must be 0. */
} plait_task;

/** It and its arrays are read only during the call. */
typedef struct plait_schedule_plan {
    size_t struct_size;
    const plait_task *tasks;
    size_t task_count;
    /** Contiguous buffers of any kind that do not overlap. Plait allocates those whose `data` is
     * NULL. */
    const plait_buffer *slots;
    size_t slot_count;
    /** For its reductions, as in a plait_collective. They are the same on every member. */
    plait_type type;
    plait_operator op;
    size_t width;
    plait_reducer reducer;
    void *user_data;
} plait_schedule_plan;

/** Compiles the caller's own tasks. It talks to nobody. */
plait_status plait_schedule_open(plait_team *team, const plait_schedule_plan *plan,
                                 plait_schedule **schedule);

/** PLAIT_ERR_BUSY while its previous run is pending. */
plait_status plait_schedule_start(plait_schedule *schedule, plait_request *request);

/** Frees it, after canceling its run if that is pending. NULL is ignored. */
void plait_schedule_close(plait_schedule *schedule);

#ifdef __cplusplus
}
#endif

#endif
