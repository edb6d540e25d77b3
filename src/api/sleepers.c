/* plait_wait on a crew. One sleeper is its lookout, and works for all. Each of the others sleeps on
 * a condition of its own, and is woken for its own request, or to become the lookout. */
#include "api/crew.h"

enum { POLLS_PER_CLOCK_READ = 32 };

struct sleeper {
    struct list node;
    struct crew *crew;
    const struct caller *caller;
    const struct request *request; /* NULL if it waits for any news, */
    uint64_t news;                 /* which it has had up to this */
    pthread_cond_t woken;
};

bool pl_crew_has_ended(struct crew *crew, const struct request *request)
{
    if (pl_request_status(request) == PLAIT_PENDING)
        return false;
    for (size_t i = 0; request->callback && i < crew->count; i++)
        if (pl_guard_is_calling(&crew->guards[i], request))
            return false;
    return true;
}

static bool is_over(const struct sleeper *sleeper)
{
    return sleeper->request ? pl_crew_has_ended(sleeper->crew, sleeper->request)
                            : pl_crew_news(sleeper->crew) != sleeper->news;
}

/* Whether it falls to this sleeper to run a worker's callbacks. */
static bool is_called(const struct sleeper *sleeper, const struct guard *guard)
{
    const struct caller *calling = PEEK(guard->calling);
    return PEEK(guard->due) &&
           (calling ? calling == sleeper->caller : sleeper == sleeper->crew->lookout);
}

/* With the crew's mutex. */
static bool should_wake(const struct sleeper *sleeper)
{
    struct crew *crew = sleeper->crew;
    /* Pairs with each release that had news, and so with what the rest of this reads. */
    pl_crew_news(crew);
    for (size_t i = 0; i < crew->count; i++)
        if (is_called(sleeper, &crew->guards[i]))
            return true;
    return is_over(sleeper);
}

static void wake(struct sleeper *sleeper)
{
    if (sleeper != sleeper->crew->lookout)
        pthread_cond_signal(&sleeper->woken);
    else if (sleeper->caller != pl_caller())
        pl_sys_event_signal(sleeper->crew->nudges[LOOKOUT_SLEEPER]);
}

void pl_crew_tell(const struct guard *guard, struct news news, unsigned lookouts)
{
    struct crew *crew = guard->crew;
    for (; lookouts; lookouts &= lookouts - 1)
        pl_sys_event_signal(crew->nudges[__builtin_ctz(lookouts)]);
    if ((!news.happened && !news.due) || atomic_load(&crew->sleeper_count) == 0)
        return;
    pthread_mutex_lock(&crew->mutex);
    LIST_EACH (node, &crew->sleepers) {
        struct sleeper *sleeper = CONTAINER_OF(node, struct sleeper, node);
        if (is_called(sleeper, guard) ||
            (sleeper->request ? news.ended && pl_request_status(sleeper->request) != PLAIT_PENDING
                              : news.happened))
            wake(sleeper);
    }
    pthread_mutex_unlock(&crew->mutex);
}

/* With the crew's mutex, which it lets go of for each round. */
static void look_out(struct sleeper *sleeper, uint64_t deadline)
{
    struct crew *crew = sleeper->crew;
    struct lookout lookout;
    unsigned count = 0;
    crew->lookout = sleeper;
    pl_lookout_init(&lookout, crew, LOOKOUT_SLEEPER);
    /* Alone, it goes back to polling after work, as it may be serving a stream of it. */
    while (!should_wake(sleeper) && pl_sys_now() < deadline &&
           (count == 0 || crew->count > 1 || PEEK(crew->sleeper_count) > 1)) {
        pthread_mutex_unlock(&crew->mutex);
        count += pl_lookout_round(&lookout, deadline);
        pthread_mutex_lock(&crew->mutex);
    }
    crew->lookout = NULL;
}

/* Returns when the wait may be over, or there are callbacks to run. */
static void sleep_once(struct sleeper *sleeper, uint64_t deadline)
{
    struct crew *crew = sleeper->crew;
    struct timespec until = pl_timespec(pl_min(deadline, INT32_MAX * SECOND));
    pthread_cond_init(&sleeper->woken, NULL);
    pthread_mutex_lock(&crew->mutex);
    pl_list_append(&crew->sleepers, &sleeper->node);
    atomic_fetch_add(&crew->sleeper_count, 1);
    while (crew->lookout && !should_wake(sleeper) && pl_sys_now() < deadline)
        pthread_cond_clockwait(&sleeper->woken, &crew->mutex, CLOCK_MONOTONIC, &until);
    if (!crew->lookout)
        look_out(sleeper, deadline);
    pl_list_remove(&sleeper->node);
    atomic_fetch_sub(&crew->sleeper_count, 1);
    if (!crew->lookout && !pl_list_empty(&crew->sleepers))
        wake(CONTAINER_OF(crew->sleepers.next, struct sleeper, node));
    pthread_mutex_unlock(&crew->mutex);
    pthread_cond_destroy(&sleeper->woken);
}

/* Returns whether the wait is over, or anything has happened. */
static bool spin(struct guard *guard, const struct sleeper *sleeper, uint64_t deadline)
{
    struct spin spin = pl_spin_start(guard->worker, deadline);
    for (unsigned count = 0; pl_spin_goes_on(&spin, count);) {
        count = 0;
        for (unsigned i = 0; i < POLLS_PER_CLOCK_READ && count == 0; i++) {
            count = pl_crew_progress(guard);
            if (is_over(sleeper))
                return true;
        }
    }
    return spin.paid;
}

static bool wait_for(struct guard *guard, struct sleeper *sleeper, int timeout_ms)
{
    struct spin_backoff *backoff = &pl_caller()->backoff;
    pl_crew_progress(guard);
    if (is_over(sleeper))
        return true;
    uint64_t deadline = pl_deadline(timeout_ms);
    do {
        if (timeout_ms != 0 && pl_backoff_allows(backoff))
            pl_backoff_learn(backoff, spin(guard, sleeper, deadline));
        if (is_over(sleeper))
            return true;
        sleep_once(sleeper, deadline);
        pl_crew_call_back(guard->crew);
    } while (!is_over(sleeper) && pl_sys_now() < deadline);
    return is_over(sleeper);
}

bool pl_crew_wait(struct guard *guard, const struct request *request, int timeout_ms)
{
    struct sleeper sleeper = {.crew = guard->crew, .caller = pl_caller(), .request = request};
    if (!request)
        sleeper.news = pl_crew_standing(guard->crew).news;
    return wait_for(guard, &sleeper, timeout_ms) && (request || pl_crew_take_news(guard->crew));
}
