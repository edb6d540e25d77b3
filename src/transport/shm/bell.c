/* How a worker learns that a shared-memory lane has news, with no lost wake-up.
 *
 * A few busy lanes are polled. On any other, the peer sets the lane's bit in this worker's bell
 * after publishing, and writes to the socket if the worker sleeps.
 *
 * Each hand-over is "I store, then load your flag; you store, then load mine", which needs a full
 * barrier on both sides:
 *
 *     the peer                         this worker
 *     publishes, loads `attention`     stores ATTENTION_RING, looks at the lane once more
 *     sets `rung`, loads `sleep`       stores `sleep`, loads `rung`
 *     moves `taken`, loads `waiting`   stores `waiting`, loads `taken`
 *
 * The first is on the peer's fast path, so this worker pays for both sides with membarrier. Where
 * that is denied it asks for ATTENTION_FENCE instead of ATTENTION_POLLED. */
#include "transport/shm/shm.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Rings without a sleep between them, after which a lane is polled. A worker that sleeps after
     * every message thus never pays for membarrier. */
    STREAK_TO_POLL = 8,
    QUIET_TICKS_MAX = 16
};

static bool call_membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void pl_shm_get_attention(struct shm_lane *lane, bool only_if_waiting)
{
    struct side *theirs = lane->theirs;
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&theirs->attention, memory_order_relaxed) != ATTENTION_RING ||
        (only_if_waiting && !atomic_load_explicit(&theirs->waiting, memory_order_relaxed)))
        return;
    atomic_fetch_or(&lane->their_bell->rung, UINT64_C(1) << lane->their_bit);
    uint64_t sleep = atomic_load(&lane->their_bell->sleep);
    /* Every peer sends its own wake-up, so that one stopped at this point delays no other. */
    if (sleep != 0 && sleep != lane->woken_sleep) {
        lane->woken_sleep = sleep;
        pl_shm_send_wake(lane);
    }
}

/* The load of `helped` pairs with the add in copy.c, and so with the claims that it follows. */
static uint64_t news_of(const struct shm_lane *lane)
{
    return pl_ring_taken(&lane->writer) +
           atomic_load_explicit(&lane->theirs->helped, memory_order_acquire);
}

/* The load pairs with the store in `serve`. A lane that is not polled is rung for any move. */
static inline bool awaited_has_come(const struct shm_lane *lane)
{
    if (lane->awaited == AWAIT_MILESTONE && lane->polled)
        return atomic_load_explicit(&lane->theirs->milestone, memory_order_acquire) !=
               lane->milestone;
    return news_of(lane) != lane->news;
}

static inline bool has_news(const struct shm_lane *lane)
{
    return pl_ring_readable(&lane->reader) || (lane->awaited && awaited_has_come(lane));
}

/* Sees to it that a lane which is not polled is not left with news. */
static void look_again(struct shm_lane *lane)
{
    if (!lane->polled && has_news(lane)) {
        lane->shm->again |= UINT64_C(1) << lane->bit;
        pl_loop_alert(&lane->lane.site->loop);
    }
}

void pl_shm_await(struct shm_lane *lane, enum awaited awaited)
{
    if (lane->awaited >= awaited)
        return;
    lane->awaited = awaited;
    atomic_store_explicit(&lane->mine->waiting, 1, memory_order_relaxed);
    if (!lane->polled) {
        atomic_thread_fence(memory_order_seq_cst);
        look_again(lane);
    }
}

static OUT_OF_LINE void end_wait(struct shm_lane *lane)
{
    lane->milestone = atomic_load_explicit(&lane->theirs->milestone, memory_order_acquire);
    lane->news = news_of(lane);
    lane->awaited = AWAIT_NOTHING;
    atomic_store_explicit(&lane->mine->waiting, 0, memory_order_relaxed);
    lane->lane.site->handlers->ready(&lane->lane);
}

/* A side that has written since it last read is likely to answer again. Fetching the answer's line
 * now overlaps the miss with the program's work. Any sooner, and the peer's polling takes it back.
 */
static inline void foresee_answer(struct shm_lane *lane)
{
    const struct outlet *outlet = &lane->writer.outlet;
    uint64_t written = outlet->position - lane->spoken;
    if (written == 0)
        return;
    lane->spoken = outlet->position;
    const uint8_t *record = outlet->body - FRAME_HEADER;
    pl_prefetch_to_write(record);
    for (size_t at = CACHE_LINE; written > CACHE_LINE && at < RING_NEAR; at += CACHE_LINE)
        pl_prefetch_to_write(record + at);
}

static OUT_OF_LINE void serve(struct shm_lane *lane)
{
    if (pl_ring_readable(&lane->reader)) {
        pl_ring_read(&lane->reader, &lane->lane);
        foresee_answer(lane);
        if (UNLIKELY(lane->reader.position - lane->own_milestone >= MILESTONE)) {
            lane->own_milestone = lane->reader.position;
            atomic_store_explicit(&lane->mine->milestone, lane->own_milestone,
                                  memory_order_release);
        }
        pl_shm_notify(lane, true);
    }
    if (UNLIKELY(lane->awaited) && awaited_has_come(lane))
        end_wait(lane);
}

static void count_ring(struct shm *shm, struct shm_lane *lane)
{
    lane->streak = lane->streak_sleep == shm->transport.site->loop.sleeps ? lane->streak + 1 : 1;
    lane->streak_sleep = shm->transport.site->loop.sleeps;
    if (lane->streak < STREAK_TO_POLL || shm->polled_count == POLLED_MAX)
        return;
    shm->polled[shm->polled_count++] = lane;
    lane->polled = true;
    lane->quiet_ticks = 0;
    atomic_store_explicit(&lane->mine->attention,
                          shm->has_barrier && lane->peer_has_barrier ? ATTENTION_POLLED
                                                                     : ATTENTION_FENCE,
                          memory_order_relaxed);
}

static OUT_OF_LINE unsigned answer_bell(struct shm *shm)
{
    unsigned count = 0;
    if (shm->asleep) {
        shm->asleep = false;
        atomic_store_explicit(&shm->bell->sleep, 0, memory_order_relaxed);
    }
    /* Pairs with the peer's fetch_or, and so with what it published before. */
    uint64_t bits = shm->again | atomic_exchange(&shm->bell->rung, 0);
    shm->again = 0;
    for (; bits; bits &= bits - 1) {
        LIST_EACH (node, &shm->groups[__builtin_ctzll(bits)]) {
            struct shm_lane *lane = CONTAINER_OF(node, struct shm_lane, group_node);
            if (lane->polled || !has_news(lane))
                continue;
            serve(lane);
            count_ring(shm, lane);
            look_again(lane);
            count++;
        }
    }
    return count;
}

static unsigned poll_lanes(struct poller *poller)
{
    struct shm *shm = CONTAINER_OF(poller, struct shm, poller);
    unsigned count = 0;
    for (size_t i = 0; i < shm->polled_count; i++) {
        if (has_news(shm->polled[i])) {
            serve(shm->polled[i]);
            count++;
        }
    }
    if (UNLIKELY(atomic_load_explicit(&shm->bell->rung, memory_order_relaxed) | shm->again |
                 shm->asleep))
        count += answer_bell(shm);
    return count;
}

static void remove_polled(struct shm *shm, size_t index)
{
    shm->polled[index]->polled = false;
    shm->polled[index]->streak = 0;
    shm->polled[index] = shm->polled[--shm->polled_count];
}

/* Makes the polled lanes that have been quiet for this many ticks ring the bell again. */
static void stop_polling(struct shm *shm, unsigned quiet_ticks)
{
    struct shm_lane *stopped[POLLED_MAX];
    size_t count = 0;
    for (size_t i = shm->polled_count; i-- > 0;) {
        struct shm_lane *lane = shm->polled[i];
        if (lane->quiet_ticks < quiet_ticks)
            continue;
        atomic_store_explicit(&lane->mine->attention, ATTENTION_RING, memory_order_relaxed);
        stopped[count++] = lane;
        remove_polled(shm, i);
    }
    if (count == 0)
        return;
    atomic_thread_fence(memory_order_seq_cst);
    /* It can fail late, when a filter is installed. The plain command needs no registration, and
     * failing that, a pause far longer than any store stays in a processor's buffer has to do. */
    if (shm->has_barrier && !call_membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED) &&
        !call_membarrier(MEMBARRIER_CMD_GLOBAL)) {
        shm->has_barrier = false;
        for (size_t i = 0; i < shm->polled_count; i++)
            atomic_store(&shm->polled[i]->mine->attention, ATTENTION_FENCE);
        usleep(1000);
    }
    for (size_t i = 0; i < count; i++)
        look_again(stopped[i]);
}

static void tick(struct poller *poller)
{
    struct shm *shm = CONTAINER_OF(poller, struct shm, poller);
    for (size_t i = 0; i < shm->polled_count; i++) {
        struct shm_lane *lane = shm->polled[i];
        uint64_t position = lane->reader.position + lane->news;
        lane->quiet_ticks = position == lane->position_at_tick ? lane->quiet_ticks + 1 : 0;
        lane->position_at_tick = position;
    }
    stop_polling(shm, QUIET_TICKS_MAX);
}

static bool rest(struct poller *poller)
{
    struct shm *shm = CONTAINER_OF(poller, struct shm, poller);
    for (size_t i = 0; i < shm->polled_count; i++)
        if (has_news(shm->polled[i]))
            return false;
    stop_polling(shm, 0);
    shm->asleep = true;
    atomic_store(&shm->bell->sleep, shm->transport.site->loop.sleeps);
    return (atomic_load(&shm->bell->rung) | shm->again) == 0;
}

void pl_shm_start(struct lane *base)
{
    struct shm_lane *lane = pl_shm_lane(base);
    struct shm *shm = lane->shm;
    pl_list_append(&shm->groups[lane->bit], &lane->group_node);
    if (shm->lanes_started++ == 0)
        pl_list_append(&base->site->loop.pollers, &shm->poller.node);
    /* The peer may have rung before the lane was in its group. */
    look_again(lane);
}

void pl_shm_stop(struct shm_lane *lane)
{
    struct shm *shm = lane->shm;
    if (!pl_list_linked(&lane->group_node))
        return;
    pl_list_remove(&lane->group_node);
    for (size_t i = 0; lane->polled; i++)
        if (shm->polled[i] == lane)
            remove_polled(shm, i);
    if (--shm->lanes_started == 0)
        pl_list_remove(&shm->poller.node);
}

void pl_shm_bell_init(struct shm *shm)
{
    shm->bell_file = -1;
    shm->poller = (struct poller){.poll = poll_lanes, .tick = tick, .rest = rest};
    for (size_t bit = 0; bit < BELL_BITS; bit++)
        pl_list_init(&shm->groups[bit]);
}

int pl_shm_bell_open(struct shm *shm)
{
    if (shm->bell)
        return 0;
    int result = shm->bell_file = pl_segment_create("plait-bell", sizeof *shm->bell);
    if (result >= 0)
        result = pl_segment_map(shm->bell_file, sizeof *shm->bell, (void **)&shm->bell);
    if (result < 0)
        pl_sys_close(&shm->bell_file);
    shm->has_barrier = call_membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
    return result;
}

void pl_shm_bell_close(struct shm *shm)
{
    pl_segment_unmap(shm->bell, sizeof *shm->bell);
    pl_sys_close(&shm->bell_file);
}
