/* The lock of guard.h: who gets it, and what its release sets off. */
#include "api/crew.h"

enum {
    /* Pauses take about 20 ns. The first two are between two looks at the lock. */
    PAUSES_BEHIND_POLLER = 2,
    PAUSES_BEHIND_SENDER = 4,
    PAUSES_PER_RUN = 256,
    PAUSES_BEFORE_SLEEP = 2048,
    /* How long a poller stays away for each call that another thread has made in a row, in ns. */
    ASIDE_PER_CALL = 250,
    ASIDE_MAX = 8000
};

static _Thread_local struct caller caller;

struct caller *pl_caller(void)
{
    return &caller;
}

static void take_for(struct engine *engine)
{
    struct guard *guard = pl_worker_of(engine)->guard;
    pl_guard_take(guard);
    guard->happened = guard->ended = true;
}

static void release_for(struct engine *engine)
{
    pl_guard_release(pl_worker_of(engine)->guard);
}

void pl_guard_init(struct guard *guard, plait_worker *worker, struct crew *crew, size_t index)
{
    static const struct lock_handlers handlers = {release_for, take_for};
    *guard = (struct guard){.worker = worker, .crew = crew, .index = index};
    worker->guard = guard;
    pl_engine_share(&worker->engine, &handlers);
}

/* A poller lets go soon. Another sender will be back at once, and each change of hands costs ten
 * cache misses, so it is left a long run unless it stops. */
static void contend(struct guard *guard)
{
    atomic_fetch_add_explicit(&guard->waiting, 1, memory_order_relaxed);
    bool taken = false;
    unsigned streak = PEEK(guard->streak);
    for (unsigned paused = 0; !taken && paused < PAUSES_BEFORE_SLEEP;) {
        unsigned before = streak;
        unsigned pauses = streak ? PAUSES_BEHIND_SENDER + paused / 4 : PAUSES_BEHIND_POLLER;
        for (unsigned i = 0; i < pauses; i++)
            pl_pause();
        paused += pauses;
        streak = PEEK(guard->streak);
        taken = (streak <= before || paused >= PAUSES_PER_RUN) && !PEEK(guard->lock.taken) &&
                pl_lock_try(&guard->lock);
    }
    if (!taken)
        pl_lock_sleep(&guard->lock);
    atomic_fetch_sub_explicit(&guard->waiting, 1, memory_order_relaxed);
}

void pl_guard_change_hands(struct guard *guard, bool is_taken)
{
    if (!is_taken)
        contend(guard);
    POKE(guard->holder, pl_thread_identity());
    POKE(guard->streak, 1);
    caller.aside = NULL;
}

/* Each look at the lock costs a busy sender a cache miss, so a poller that finds one stays away for
 * a while. It lets a waiting thread go first, unless that would be twice in a row. */
bool pl_guard_try(struct guard *guard)
{
    struct caller *self = &caller;
    if (self->aside == guard && pl_sys_now() < self->aside_until)
        return false;
    self->aside = NULL;
    unsigned streak = PEEK(guard->streak);
    if (streak > 1 && PEEK(guard->holder) != pl_thread_identity()) {
        self->aside = guard;
        self->aside_until = pl_sys_now() + pl_min((size_t)streak * ASIDE_PER_CALL, ASIDE_MAX);
    }
    if ((streak == 0 && PEEK(guard->waiting) > 0) || !pl_lock_try(&guard->lock))
        return false;
    POKE(guard->streak, 0);
    POKE(guard->holder, pl_thread_identity());
    return true;
}

static void sort(struct guard *guard)
{
    struct completions *completions = &guard->worker->engine.completions;
    if (completions->request_count > 0 && pl_completions_sort(completions))
        guard->happened = guard->ended = true;
}

static void release_with_news(struct guard *guard, bool due, unsigned lookouts)
{
    struct news news = {guard->happened, guard->ended, due};
    guard->happened = guard->ended = false;
    POKE(guard->due, due);
    if (lookouts)
        POKE(guard->lookouts, 0);
    /* Pairs with a sleeper, which counts itself and then reads this: one sees the other. */
    atomic_fetch_add(&guard->news, news.happened);
    pl_lock_release(&guard->lock);
    pl_crew_tell(guard, news, lookouts);
}

void pl_guard_release_slowly(struct guard *guard)
{
    struct engine *engine = &guard->worker->engine;
    sort(guard);
    bool due = pl_completions_due(&engine->completions);
    unsigned lookouts =
        engine->links.site.loop.armed && !guard->happened ? 0 : PEEK(guard->lookouts);
    if (UNLIKELY(guard->happened || lookouts || due != PEEK(guard->due)))
        release_with_news(guard, due, lookouts);
    else
        pl_lock_release(&guard->lock);
}

unsigned pl_guard_run(struct guard *guard, bool by_program)
{
    if (by_program)
        POKE(guard->visits, PEEK(guard->visits) + 1);
    unsigned count = pl_loop_run(&guard->worker->engine.links.site.loop);
    guard->happened |= count > 0;
    sort(guard);
    return count;
}

unsigned pl_guard_call_back(struct guard *guard)
{
    struct completions *completions = &guard->worker->engine.completions;
    const struct caller *outer = PEEK(guard->calling);
    sort(guard);
    if (!pl_completions_due(completions) || (outer && outer != &caller))
        return 0;
    POKE(guard->calling, &caller);
    caller.turns++;
    unsigned count = pl_completions_take_turn(completions);
    caller.turns--;
    atomic_store_explicit(&guard->calling, outer, memory_order_release);
    guard->happened = guard->ended = true;
    return count;
}

bool pl_guard_in_handler(const struct guard *guard)
{
    return PEEK(guard->calling) == &caller && guard->worker->engine.ams.deferred_running;
}

/* The caller has seen the request end, and so sees `calling` as it was then, or later. The load
 * pairs with the store that ends a turn, and so with all that its callbacks did. */
bool pl_guard_is_calling(struct guard *guard, const struct request *request)
{
    const struct caller *calling = atomic_load(&guard->calling);
    if (!calling || calling == &caller)
        return false;
    pl_lock_sleep(&guard->lock);
    const struct turn *turn = guard->worker->engine.completions.turn;
    while (turn && turn->request != request)
        turn = turn->outer;
    pl_lock_release(&guard->lock);
    return turn;
}

void pl_guard_tally(struct guard *guard, size_t field, size_t bytes)
{
    static atomic_uint numbered;
    struct caller *self = &caller;
    if (UNLIKELY(self->number == 0))
        self->number = atomic_fetch_add(&numbered, 1) + 1;
    _Atomic uint64_t *values = guard->tallies[self->number % TALLIES].values;
    atomic_fetch_add_explicit(&values[field], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&values[field + 1], bytes, memory_order_relaxed);
}

void pl_guard_collect(struct guard *guard)
{
    uint64_t *counted = pl_counters(&guard->worker->engine)->groups[COUNTERS_MAPPED].values;
    for (size_t i = 0; i < TALLIES; i++)
        for (size_t field = 0; field <= RECEIVED_BYTES; field++)
            counted[field] += atomic_exchange(&guard->tallies[i].values[field], 0);
}
