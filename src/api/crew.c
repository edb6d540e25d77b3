/* Opening a crew, polling it, and its descriptor. */
#include "api/crew.h"

/* An orphan is mostly idle, and its run may make a system call. So between ticks, only one poll in
 * this many also polls one. */
enum { POLLS_PER_ORPHAN = 16 };

static uint64_t bit_of(size_t index)
{
    return UINT64_C(1) << index;
}

static uint64_t all_of(const struct crew *crew)
{
    return crew->count < PLAIT_POOL_MAX ? bit_of(crew->count) - 1 : UINT64_MAX;
}

static int add_to_descriptor(const struct crew *crew, int fd)
{
    return pl_sys_poll_change(crew->fd, EPOLL_CTL_ADD, fd,
                              &(struct epoll_event){.events = EPOLLIN});
}

static plait_status open_descriptors(struct crew *crew)
{
    int result = crew->fd = pl_sys_poll_open();
    for (size_t id = 0; id < LOOKOUT_COUNT && result >= 0; id++)
        result = crew->nudges[id] = pl_sys_event_open();
    if (result >= 0)
        result = add_to_descriptor(crew, crew->nudges[LOOKOUT_DESCRIPTOR]);
    for (size_t i = 0; i < crew->count && result >= 0; i++)
        result = add_to_descriptor(crew, pl_loop_of(crew->workers[i])->fd);
    return result < 0 ? pl_fail_system("open a shared worker's descriptors", -result) : PLAIT_OK;
}

static plait_status add_workers(struct crew *crew, plait_context *context, size_t count,
                                const char *name)
{
    for (size_t i = 0; i < count; i++) {
        char numbered[32];
        if (name && count > 1)
            snprintf(numbered, sizeof numbered, "%.28s.%u", name, (unsigned)i % PLAIT_POOL_MAX);
        plait_status status =
            pl_worker_create(context, name && count > 1 ? numbered : name, &crew->workers[i]);
        if (status != PLAIT_OK)
            return status;
        pl_guard_init(&crew->guards[i], crew->workers[i], crew, i);
        crew->count++;
    }
    return open_descriptors(crew);
}

plait_status pl_crew_open(plait_context *context, size_t count, const plait_worker_options *options,
                          struct crew **crew)
{
    struct crew *opened = aligned_alloc(CACHE_LINE, sizeof *opened + count * sizeof(struct guard));
    if (!opened)
        return pl_fail_memory("a shared worker");
    *opened = (struct crew){.fd = -1, .nudges = {-1, -1, -1}, .mutex = PTHREAD_MUTEX_INITIALIZER};
    pl_list_init(&opened->sleepers);
    if (pthread_key_create(&opened->key, NULL) != 0) {
        free(opened);
        return FAIL(PLAIT_ERR_SYSTEM,
                    "the process has no thread-specific key left, and each shared "
                    "worker or pool takes one");
    }
    plait_status status = add_workers(opened, context, count, options->name);
    if (status == PLAIT_OK && options->flags & PLAIT_WORKER_PROGRESS_THREAD)
        status = pl_progress_thread_start(opened, options->progress_cpu);
    if (status == PLAIT_OK) {
        *crew = opened;
        return PLAIT_OK;
    }
    pl_workers_destroy(opened->workers, opened->count);
    pl_crew_free(opened);
    return status;
}

void pl_crew_free(struct crew *crew)
{
    for (size_t id = 0; id < LOOKOUT_COUNT; id++)
        pl_sys_close(&crew->nudges[id]);
    pl_sys_close(&crew->fd);
    pthread_key_delete(crew->key);
    pthread_mutex_destroy(&crew->mutex);
    free(crew);
}

/* Threads. */

union stored_standing {
    void *pointer;
    struct standing standing;
};

struct standing pl_crew_standing(const struct crew *crew)
{
    return (union stored_standing){pthread_getspecific(crew->key)}.standing;
}

void pl_crew_set_standing(const struct crew *crew, struct standing standing)
{
    pthread_setspecific(crew->key, (union stored_standing){.standing = standing}.pointer);
}

size_t pl_crew_index(struct crew *crew)
{
    struct standing standing = pl_crew_standing(crew);
    if (UNLIKELY(standing.worker == 0)) {
        standing.worker = (uint8_t)(atomic_fetch_add(&crew->bindings, 1) % crew->count + 1);
        pl_crew_set_standing(crew, standing);
    }
    return standing.worker - 1U;
}

uint64_t pl_crew_news(const struct crew *crew)
{
    uint64_t news = 0;
    for (size_t i = 0; i < crew->count; i++)
        news += atomic_load(&crew->guards[i].news);
    return news & UINTPTR_MAX >> 8;
}

bool pl_crew_take_news(const struct crew *crew)
{
    struct standing standing = pl_crew_standing(crew);
    uint64_t news = pl_crew_news(crew);
    if (standing.news == news)
        return false;
    standing.news = news & UINTPTR_MAX >> 8;
    pl_crew_set_standing(crew, standing);
    return true;
}

bool pl_crew_in_handler(const struct crew *crew)
{
    for (size_t i = pl_caller()->turns > 0 ? crew->count : 0; i-- > 0;)
        if (pl_guard_in_handler(&crew->guards[i]))
            return true;
    return false;
}

void pl_crew_freeze(struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++)
        pl_guard_take(&crew->guards[i]);
}

void pl_crew_thaw(struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++)
        pl_lock_release(&crew->guards[i].lock);
}

/* Polling. */

/* Says in `polls`, unless it does not get the lock, how often the worker has been polled. */
static unsigned poll_worker(struct guard *guard, unsigned *polls)
{
    if (!pl_guard_try(guard))
        return 0;
    *polls = ++guard->polls;
    unsigned count = pl_guard_run(guard, true);
    count += pl_guard_call_back(guard);
    pl_guard_release(guard);
    return count;
}

static unsigned poll_orphans(struct crew *crew, uint64_t orphans)
{
    unsigned count = 0;
    unsigned polls = 0;
    for (; orphans; orphans &= orphans - 1) {
        struct guard *guard = &crew->guards[__builtin_ctzll(orphans)];
        count += poll_worker(guard, &polls);
    }
    return count;
}

static uint64_t nth_bit(uint64_t bits, unsigned n)
{
    for (n %= (unsigned)__builtin_popcountll(bits); n > 0; n--)
        bits &= bits - 1;
    return bits & -bits;
}

/* The first poll in each tick takes all orphans, for the sake of callers who make few. */
static unsigned serve_pool(struct crew *crew, uint64_t own, unsigned polls, bool idle)
{
    if ((PEEK(crew->unclaimed) | PEEK(crew->orphans)) & own) {
        atomic_fetch_and(&crew->unclaimed, ~own);
        atomic_fetch_and(&crew->orphans, ~own);
    }
    uint64_t tick = pl_sys_tick();
    uint64_t before = PEEK(crew->tick);
    if (before != tick && atomic_compare_exchange_strong(&crew->tick, &before, tick)) {
        uint64_t orphans = atomic_exchange(&crew->unclaimed, all_of(crew) & ~own) & ~own;
        atomic_store(&crew->orphans, orphans);
        return poll_orphans(crew, orphans);
    }
    uint64_t orphans = PEEK(crew->orphans) & ~own;
    if (!orphans || !idle || polls % POLLS_PER_ORPHAN != 0)
        return 0;
    return poll_orphans(crew, nth_bit(orphans, polls / POLLS_PER_ORPHAN));
}

unsigned pl_crew_progress(struct guard *guard)
{
    if (pl_crew_in_handler(guard->crew))
        return 0;
    unsigned polls = 1;
    unsigned count = poll_worker(guard, &polls);
    if (guard->crew->count > 1)
        count += serve_pool(guard->crew, bit_of(guard->index), polls, count == 0);
    return count;
}

static unsigned call_back(struct guard *guard)
{
    HOLD(guard->worker);
    return pl_guard_call_back(guard);
}

unsigned pl_crew_call_back(struct crew *crew)
{
    unsigned count = 0;
    for (size_t i = 0; i < crew->count; i++)
        if (PEEK(crew->guards[i].due))
            count += call_back(&crew->guards[i]);
    return count;
}

/* The descriptor. */

/* Callbacks that are due during another thread's turn are news for the descriptor when that ends.
 */
static bool arm_worker(struct guard *guard)
{
    HOLD(guard->worker);
    const struct caller *calling = PEEK(guard->calling);
    return (!PEEK(guard->due) || (calling && calling != pl_caller())) &&
           pl_lookout_trust(guard, LOOKOUT_DESCRIPTOR);
}

/* The program answers with progress on one worker, which has to reach those that have work. */
static void disown_all(struct crew *crew)
{
    atomic_store(&crew->unclaimed, all_of(crew));
    atomic_store(&crew->tick, 0);
}

plait_status pl_crew_arm(struct crew *crew)
{
    pl_sys_drain(crew->nudges[LOOKOUT_DESCRIPTOR]);
    bool armed = true;
    for (size_t i = 0; i < crew->count && armed; i++)
        armed = arm_worker(&crew->guards[i]);
    disown_all(crew);
    return !pl_crew_take_news(crew) && armed ? PLAIT_OK : PLAIT_PENDING;
}
