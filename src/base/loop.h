/* A worker's event loop. Work reaches it in four ways:
 *
 *   poller   looked at in every run: rings, and a socket too busy for epoll
 *   watch    a descriptor; epoll is asked often while descriptors are busy, and rarely otherwise
 *   timer    a deadline
 *   task     something to do at the end of this run, or in the next
 *
 * Each is embedded in its owner. None of them runs inside the call that set it up. */
#ifndef PLAIT_BASE_LOOP_H
#define PLAIT_BASE_LOOP_H

#include "base/list.h"
#include "base/system.h"

#include <plait/status.h>

struct task {
    struct list node;
    void (*run)(struct task *task);
};

/* The running ones form a skew heap, so starting and stopping take logarithmic time on average. */
struct timer {
    struct timer **place; /* what points at it; NULL unless it is running */
    struct timer *left, *right;
    uint64_t due;
    void (*expire)(struct timer *timer);
};

struct watch {
    int fd;
    uint32_t events; /* what epoll has been asked for; 0 while it is not in the set */
    void (*ready)(struct watch *watch, uint32_t events);
};

struct poller {
    struct list node;
    /* Returns how many things it did. */
    unsigned (*poll)(struct poller *poller);
    /* Called at each kernel tick, to stop polling what has gone quiet. */
    void (*tick)(struct poller *poller);
    /* Sees to it that new work makes a watch ready. Returns false if there is work already. */
    bool (*rest)(struct poller *poller);
};

enum { LOOP_EVENTS_MAX = 64 };

struct loop {
    struct list pollers, tasks;
    uint64_t runs;   /* tells two moments with no run between them from two with one */
    uint64_t sleeps; /* counts pl_loop_arm */
    uint64_t tick;
    int patience; /* runs left until epoll is asked */
    int warmth;   /* ticks left for which descriptors count as busy */
    bool armed;
    uint64_t streaming_until; /* see pl_loop_stream */

    int fd;
    struct watch wake, clock;
    struct timer *earliest;
    uint64_t clock_due; /* when `clock` goes off; 0 if it is not set */
    int event_count;
    struct epoll_event events[LOOP_EVENTS_MAX]; /* being dispatched */
};

/* Call pl_loop_close afterwards, even if it failed. */
plait_status pl_loop_open(struct loop *loop);
void pl_loop_close(struct loop *loop);

/* Does what is ready, and returns how many things that was. */
unsigned pl_loop_run(struct loop *loop);
/* The same within microseconds of another run, which saves reading the clock. */
unsigned pl_loop_run_again(struct loop *loop);
/* Runs only the tasks that are due. */
unsigned pl_loop_run_tasks(struct loop *loop);
/* Makes the loop's descriptor tell of any work until the next run. False: there is work already. */
bool pl_loop_arm(struct loop *loop);
/* After pl_loop_arm: sleeps until there is work, a signal or the timeout, and does some of it. */
unsigned pl_loop_sleep(struct loop *loop, int timeout_ms);
/* Safe from any thread or signal handler. */
void pl_loop_wake(const struct loop *loop);

/* Says that `size` bytes have crossed a network. While they do so fast, the loop is streaming: the
 * next are due sooner than a core that sleeps can be relied on to wake. */
void pl_loop_stream(struct loop *loop, size_t size);

static inline bool pl_loop_is_streaming(const struct loop *loop)
{
    return pl_sys_now() < loop->streaming_until;
}

/* Says that a watch is likely to be ready soon. */
static inline void pl_loop_expect(struct loop *loop)
{
    if (loop->warmth == 0)
        loop->patience = 0;
    loop->warmth = 2;
}

/* Says that a poller has made a system call, which takes as long as this many runs without. */
static inline void pl_loop_charge(struct loop *loop)
{
    loop->patience -= 64;
}

/* Says that a call outside the loop has left work, which a sleeper must hear of. */
static inline void pl_loop_alert(struct loop *loop)
{
    if (UNLIKELY(loop->armed)) {
        loop->armed = false;
        pl_loop_wake(loop);
    }
}

static inline void pl_task_init(struct task *task, void (*run)(struct task *))
{
    pl_list_init(&task->node);
    task->run = run;
}

/* Harmless on a task that is due already. */
static inline void pl_task_defer(struct loop *loop, struct task *task)
{
    if (pl_list_linked(&task->node))
        return;
    pl_list_append(&loop->tasks, &task->node);
    pl_loop_alert(loop);
}

static inline void pl_task_cancel(struct task *task)
{
    pl_list_remove(&task->node);
}

static inline void pl_timer_init(struct timer *timer, void (*expire)(struct timer *))
{
    timer->place = NULL;
    timer->expire = expire;
}

/* Restarts a timer that is running. */
void pl_timer_start(struct loop *loop, struct timer *timer, uint64_t delay);
/* Harmless on one that is not. */
void pl_timer_stop(struct timer *timer);

static inline bool pl_timer_running(const struct timer *timer)
{
    return timer->place;
}

/* Asks for `events`, or with 0 for nothing. Returns 0 or a negated errno value. */
int pl_watch_set(struct loop *loop, struct watch *watch, uint32_t events);
/* Closes the descriptor, if any. The watch may be freed at once, even during a run. */
void pl_watch_close(struct loop *loop, struct watch *watch);

#endif
