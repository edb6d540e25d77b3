/* The event loop of loop.h, on epoll. */
#include "base/loop.h"

#include "base/error.h"

/* Runs between two calls of epoll while something else is being polled. A call costs about as much
 * as 30 idle runs. A tick always brings one, for the sake of callers who make few runs. */
enum { PATIENCE_WARM = 8, PATIENCE_COLD = 4096 };

/* Each byte counts for the time that it takes at 500 Mb/s, so slower traffic leaves gaps. */
#define STREAM_PER_BYTE UINT64_C(16)
#define STREAM_AHEAD_MAX (5 * MILLISECOND)

void pl_loop_stream(struct loop *loop, size_t size)
{
    uint64_t now = pl_sys_now();
    loop->streaming_until =
        pl_min(pl_max(loop->streaming_until, now) + size * STREAM_PER_BYTE, now + STREAM_AHEAD_MAX);
}

static void set_clock(struct loop *loop)
{
    if (!loop->earliest)
        return;
    uint64_t due = loop->earliest->due;
    /* A clock that goes off too early costs less than setting it at every stop and start. */
    if (loop->clock_due == 0 || due < loop->clock_due) {
        loop->clock_due = due;
        pl_sys_timer_set(loop->clock.fd, due);
    }
}

static void put(struct timer **place, struct timer *timer)
{
    *place = timer;
    if (timer)
        timer->place = place;
}

/* Makes two heaps one, at `place`. Swapping the children on the way keeps later ways short. */
static void merge(struct timer **place, struct timer *one, struct timer *other)
{
    while (one && other) {
        struct timer *first = other->due < one->due ? other : one;
        other = first == one ? other : one;
        one = first->right;
        put(place, first);
        put(&first->right, first->left);
        place = &first->left;
    }
    put(place, one ? one : other);
}

void pl_timer_stop(struct timer *timer)
{
    if (timer->place)
        merge(timer->place, timer->left, timer->right);
    timer->place = NULL;
}

void pl_timer_start(struct loop *loop, struct timer *timer, uint64_t delay)
{
    pl_timer_stop(timer);
    timer->due = pl_sys_now() + delay;
    timer->left = timer->right = NULL;
    merge(&loop->earliest, loop->earliest, timer);
    set_clock(loop);
}

static void clock_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct loop *loop = CONTAINER_OF(watch, struct loop, clock);
    uint64_t now = pl_sys_now();
    pl_sys_drain(watch->fd);
    loop->clock_due = 0;
    while (loop->earliest && loop->earliest->due <= now) {
        struct timer *timer = loop->earliest;
        pl_timer_stop(timer);
        timer->expire(timer);
    }
    set_clock(loop);
}

static void wake_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    pl_sys_drain(watch->fd);
}

void pl_loop_wake(const struct loop *loop)
{
    pl_sys_event_signal(loop->wake.fd);
}

int pl_watch_set(struct loop *loop, struct watch *watch, uint32_t events)
{
    if (events == watch->events)
        return 0;
    int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {.events = events, .data.ptr = watch};
    int result = pl_sys_poll_change(loop->fd, operation, watch->fd, &event);
    if (result == 0)
        watch->events = events;
    return result;
}

void pl_watch_close(struct loop *loop, struct watch *watch)
{
    /* Closing alone would leave it in the set while a forked child holds a copy. */
    pl_watch_set(loop, watch, 0);
    pl_sys_close(&watch->fd);
    for (int i = 0; i < loop->event_count; i++)
        if (loop->events[i].data.ptr == watch)
            loop->events[i].data.ptr = NULL;
}

static int open_watch(struct loop *loop, struct watch *watch, int fd)
{
    watch->fd = fd;
    return fd < 0 ? fd : pl_watch_set(loop, watch, EPOLLIN);
}

plait_status pl_loop_open(struct loop *loop)
{
    *loop = (struct loop){.wake = {-1, 0, wake_ready}, .clock = {-1, 0, clock_ready}};
    pl_list_init(&loop->pollers);
    pl_list_init(&loop->tasks);
    int result = loop->fd = pl_sys_poll_open();
    if (result >= 0)
        result = open_watch(loop, &loop->wake, pl_sys_event_open());
    if (result >= 0)
        result = open_watch(loop, &loop->clock, pl_sys_timer_open());
    return result < 0 ? pl_fail_system("open a worker's event loop", -result) : PLAIT_OK;
}

void pl_loop_close(struct loop *loop)
{
    pl_sys_close(&loop->clock.fd);
    pl_sys_close(&loop->wake.fd);
    pl_sys_close(&loop->fd);
}

static unsigned dispatch(struct loop *loop, int timeout_ms)
{
    int count = pl_sys_poll_wait(loop->fd, loop->events, LOOP_EVENTS_MAX, timeout_ms);
    loop->armed = false;
    loop->event_count = count;
    for (int i = 0; i < count; i++) {
        struct watch *watch = loop->events[i].data.ptr;
        if (watch && watch != &loop->clock)
            pl_loop_expect(loop);
        if (watch)
            watch->ready(watch, loop->events[i].events);
    }
    loop->event_count = 0;
    if (count == LOOP_EVENTS_MAX || pl_list_empty(&loop->pollers))
        loop->patience = 0;
    else
        loop->patience = loop->warmth ? PATIENCE_WARM : PATIENCE_COLD;
    return count > 0 ? (unsigned)count : 0;
}

static OUT_OF_LINE unsigned look_around(struct loop *loop, uint64_t tick)
{
    if (tick != loop->tick) {
        loop->tick = tick;
        loop->warmth -= loop->warmth > 0;
        LIST_EACH (node, &loop->pollers) {
            struct poller *poller = CONTAINER_OF(node, struct poller, node);
            poller->tick(poller);
        }
    }
    return dispatch(loop, 0);
}

/* A task that a task defers waits for the next run, so that every run is bounded. */
OUT_OF_LINE unsigned pl_loop_run_tasks(struct loop *loop)
{
    unsigned count = 0;
    struct list due;
    pl_list_move(&due, &loop->tasks);
    for (; !pl_list_empty(&due); count++) {
        struct task *task = CONTAINER_OF(pl_list_pop(&due), struct task, node);
        task->run(task);
    }
    return count;
}

static inline unsigned poll_and_run_tasks(struct loop *loop)
{
    unsigned count = 0;
    loop->runs++;
    LIST_EACH (node, &loop->pollers) {
        struct poller *poller = CONTAINER_OF(node, struct poller, node);
        count += poller->poll(poller);
    }
    if (!pl_list_empty(&loop->tasks))
        count += pl_loop_run_tasks(loop);
    return count;
}

static inline unsigned run(struct loop *loop, uint64_t tick)
{
    unsigned count = 0;
    if (UNLIKELY(--loop->patience < 0 || tick != loop->tick))
        count = look_around(loop, tick);
    return count + poll_and_run_tasks(loop);
}

unsigned pl_loop_run(struct loop *loop)
{
    return run(loop, pl_sys_tick());
}

unsigned pl_loop_run_again(struct loop *loop)
{
    return run(loop, loop->tick);
}

bool pl_loop_arm(struct loop *loop)
{
    if (!pl_list_empty(&loop->tasks))
        return false;
    loop->sleeps++;
    LIST_EACH (node, &loop->pollers) {
        struct poller *poller = CONTAINER_OF(node, struct poller, node);
        if (!poller->rest(poller))
            return false;
    }
    /* The next run goes through dispatch, which disarms. */
    loop->patience = 0;
    loop->armed = pl_list_empty(&loop->tasks);
    return loop->armed;
}

unsigned pl_loop_sleep(struct loop *loop, int timeout_ms)
{
    unsigned count = dispatch(loop, timeout_ms);
    return count + poll_and_run_tasks(loop);
}
