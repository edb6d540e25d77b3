/* Large copies between processes, on both their cores. The receiver reads chunks from the front
 * with process_vm_readv while the sender writes chunks from the back with process_vm_writev, until
 * they meet. Either finishes alone if the other is away. A receiver that has a view of the source
 * reads from that instead, and asks for help only with the largest.
 *
 * A slot's `claims` word holds the whole state, and changes only by read-modify-write with
 * acquire-release order, so whoever sees a chunk finished also sees its data:
 *
 *     front:22  back:22  reading:1  writing:1  failed:1  (unused):1  generation:16
 *
 * Chunks from `front` up to `back` are unclaimed. The copy is whole when there are none, and none
 * of the three flags is set. */
#include "base/confinement.h"
#include "transport/shm/shm.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { INDEX_BITS = 22, GENERATION_SHIFT = 48, TICKET_SLOT_BITS = 8 };
enum { CHUNK_SMALLEST = 8 * 1024, CHUNK_LARGEST = 256 * 1024 };
enum { VIEWED_ALONE_MAX = 2 * CHUNK_LARGEST };

#define INDEX_MASK ((UINT64_C(1) << INDEX_BITS) - 1)
#define ONE_FROM_BACK (UINT64_C(1) << INDEX_BITS)
#define READING (UINT64_C(1) << 44)
#define WRITING (UINT64_C(1) << 45)
#define FAILED (UINT64_C(1) << 46)
#define WRITER_PATIENCE SECOND

static size_t front_of(uint64_t claims)
{
    return claims & INDEX_MASK;
}

static size_t back_of(uint64_t claims)
{
    return claims >> INDEX_BITS & INDEX_MASK;
}

static enum copy_state state_of(uint64_t claims)
{
    if (claims & FAILED)
        return claims & WRITING ? COPY_WAITING : COPY_FAILED;
    if (front_of(claims) < back_of(claims))
        return COPY_RUNNING;
    return claims & (READING | WRITING) ? COPY_WAITING : COPY_DONE;
}

/* Both sides must agree on this. It is half each, until that keeps a side away for too long. */
static size_t chunk_size(const struct copy *copy)
{
    size_t size = pl_min(pl_max(copy->size / 2, CHUNK_SMALLEST), CHUNK_LARGEST);
    return pl_round_up(pl_max(size, copy->size / INDEX_MASK + 1), 4 * KIB);
}

static size_t chunk_count(const struct copy *copy)
{
    return (copy->size + chunk_size(copy) - 1) / chunk_size(copy);
}

static struct iovec chunk_at(uint64_t place, const struct copy *copy, size_t index)
{
    size_t offset = index * chunk_size(copy);
    return (struct iovec){(void *)(uintptr_t)(place + offset),
                          pl_min(chunk_size(copy), copy->size - offset)};
}

static size_t slot_index(const struct copy *copy)
{
    return (copy->ticket - 1) % COPY_SLOTS;
}

static bool moved_all(struct shm_lane *lane, ssize_t moved, size_t size, bool *allowed)
{
    if (moved < 0 && pl_is_denial(errno)) {
        *allowed = false;
        lane->lane.hindrance =
            "cross-process copy is denied; it needs a seccomp filter that allows it, and either "
            "CAP_SYS_PTRACE or a dumpable peer in this user namespace that Yama lets it trace";
        if (lane->lane.state == LANE_STARTED)
            pl_log(&lane->lane.site->log, LOG_INFO, "with pid %d, %s", (int)lane->pid,
                   lane->lane.hindrance);
    }
    return moved == (ssize_t)size;
}

void pl_shm_probe(struct shm_lane *lane, uint64_t place, uint64_t cookie)
{
    if (!pl_setting(lane->lane.site, SETTING_SHM_DIRECT))
        lane->lane.hindrance = "PLAIT_SHM_DIRECT is off";
    else if (lane->pid <= 0)
        lane->lane.hindrance = "the peer is in another pid namespace; let both share one";
    lane->lane.has_views = !lane->lane.hindrance;
    if (lane->lane.hindrance)
        return;
    uint64_t found = ~cookie;
    struct iovec local = {&found, sizeof found};
    struct iovec remote = {(void *)(uintptr_t)place, sizeof found};
    ssize_t moved = process_vm_readv(lane->pid, &local, 1, &remote, 1, 0);
    /* Writing is allowed only after this proof that the pid is the peer's. */
    lane->can_read = moved_all(lane, moved, sizeof found, &lane->can_read) && found == cookie;
    lane->can_write = lane->can_read;
    if (!lane->can_read && !lane->lane.hindrance)
        lane->lane.hindrance = "a trial copy from the peer's process has failed";
}

static uint64_t epoch(struct lane *base)
{
    pl_shm_show_regions(pl_shm_lane(base)->shm);
    return atomic_load_explicit(&pl_shm_lane(base)->mine->epoch, memory_order_relaxed);
}

static void revoke_epoch(struct lane *base)
{
    atomic_fetch_add_explicit(&pl_shm_lane(base)->mine->epoch, 1, memory_order_relaxed);
    /* Pairs with the fence in read_piece: a reader that sees the buffer reused sees this too. */
    atomic_thread_fence(memory_order_seq_cst);
}

static enum copy_state help(struct lane *base, struct copy *copy)
{
    struct shm_lane *lane = pl_shm_lane(base);
    struct copy_slot *slot = &lane->theirs->slots[slot_index(copy)];
    uint64_t claims = atomic_load(&slot->claims);
    if (!lane->can_write || lane->hung_up)
        return COPY_FAILED;
    do {
        if (claims >> GENERATION_SHIFT != copy->ticket >> TICKET_SLOT_BITS ||
            back_of(claims) > chunk_count(copy))
            return COPY_FAILED;
        if (state_of(claims) != COPY_RUNNING)
            return state_of(claims);
        slot->target = chunk_at(copy->remote, copy, back_of(claims) - 1);
    } while (
        !atomic_compare_exchange_weak(&slot->claims, &claims, (claims - ONE_FROM_BACK) | WRITING));

    struct iovec local = chunk_at((uintptr_t)copy->local, copy, back_of(claims) - 1);
    /* The kernel reads the target from shared memory, where the receiver can still empty it. */
    ssize_t moved = process_vm_writev(lane->pid, &local, 1, &slot->target, 1, 0);
    if (moved_all(lane, moved, local.iov_len, &lane->can_write))
        base->counters[LANE_DIRECT_BYTES] += local.iov_len;
    else
        atomic_fetch_or(&slot->claims, FAILED);
    claims = atomic_fetch_sub(&slot->claims, WRITING) - WRITING;
    if (state_of(claims) != COPY_RUNNING) {
        atomic_fetch_add(&lane->mine->helped, 1);
        pl_shm_notify(lane, true);
    }
    return state_of(claims);
}

/* A sender that was stopped in the midst of a write holds its slot past the end of that copy. */
static bool is_free(const struct shm_lane *lane, unsigned index)
{
    return !(lane->slots_used & 1U << index) &&
           !(atomic_load(&lane->mine->slots[index].claims) & WRITING);
}

static enum copy_state begin(struct lane *base, struct copy *copy)
{
    struct shm_lane *lane = pl_shm_lane(base);
    if ((copy->size <= VIEWED_ALONE_MAX || !lane->can_read) && pl_shm_view(lane, copy))
        return COPY_RUNNING;
    if (!lane->can_read)
        return COPY_FAILED;
    if (chunk_count(copy) == 1)
        return COPY_RUNNING;
    unsigned index = 0;
    while (index < COPY_SLOTS && !is_free(lane, index))
        index++;
    if (index == COPY_SLOTS)
        return COPY_WAITING;
    uint64_t generation = ++lane->generation;
    lane->slots_used |= 1U << index;
    copy->ticket = generation << TICKET_SLOT_BITS | (index + 1);
    atomic_store_explicit(&lane->mine->slots[index].claims,
                          generation << GENERATION_SHIFT | chunk_count(copy) * ONE_FROM_BACK,
                          memory_order_release);
    return COPY_RUNNING;
}

static bool read_piece(struct shm_lane *lane, struct copy *copy, struct iovec local)
{
    size_t offset = (size_t)((uint8_t *)local.iov_base - copy->local);
    struct iovec remote = {(void *)(uintptr_t)(copy->remote + offset), local.iov_len};
    const uint8_t *view = pl_shm_view(lane, copy);
    if (lane->hung_up || (!view && !lane->can_read))
        return false;
    if (view)
        memcpy(local.iov_base, view + offset, local.iov_len);
    else if (!moved_all(lane, process_vm_readv(lane->pid, &local, 1, &remote, 1, 0), local.iov_len,
                        &lane->can_read))
        return false;
    atomic_thread_fence(memory_order_acquire); /* pairs with the one in revoke_epoch */
    /* A region that was closed meanwhile may have given zeros. */
    if (atomic_load_explicit(&lane->theirs->epoch, memory_order_relaxed) != copy->epoch ||
        (view && pl_shm_view(lane, copy) != view))
        return false;
    copy->done += local.iov_len;
    lane->lane.counters[LANE_DIRECT_BYTES] += local.iov_len;
    return true;
}

static bool read_chunk(struct shm_lane *lane, struct copy *copy, size_t index)
{
    return index < chunk_count(copy) &&
           read_piece(lane, copy, chunk_at((uintptr_t)copy->local, copy, index));
}

static enum copy_state pull_alone(struct shm_lane *lane, struct copy *copy)
{
    struct iovec next = {copy->local + copy->done, pl_min(copy->size - copy->done, CHUNK_LARGEST)};
    if (!read_piece(lane, copy, next))
        return COPY_FAILED;
    return copy->done == copy->size ? COPY_DONE : COPY_RUNNING;
}

static enum copy_state pull(struct lane *base, struct copy *copy)
{
    struct shm_lane *lane = pl_shm_lane(base);
    if (!copy->ticket)
        return pull_alone(lane, copy);
    struct copy_slot *slot = &lane->mine->slots[slot_index(copy)];
    uint64_t claims = atomic_load(&slot->claims);
    while (state_of(claims) == COPY_RUNNING) {
        if (!atomic_compare_exchange_weak(&slot->claims, &claims, (claims + 1) | READING))
            continue;
        if (!read_chunk(lane, copy, front_of(claims)))
            atomic_fetch_or(&slot->claims, FAILED);
        claims = atomic_fetch_sub(&slot->claims, READING) - READING;
        break;
    }
    if (state_of(claims) == COPY_WAITING)
        pl_shm_await(lane, AWAIT_ANY);
    return state_of(claims);
}

/* The sender has claimed a chunk. If it has yet to enter the kernel, it will find an empty target.
 * If it is in there, it needs well under a millisecond, and a signal cannot stop it on the way. */
static void outwait_writer(const struct shm_lane *lane, struct copy_slot *slot)
{
    uint64_t deadline = pl_sys_now() + WRITER_PATIENCE;
    __atomic_store_n(&slot->target.iov_len, 0, __ATOMIC_SEQ_CST);
    while (!lane->hung_up && atomic_load(&slot->claims) & WRITING && pl_sys_now() < deadline)
        usleep(50);
}

static bool end(struct lane *base, struct copy *copy)
{
    struct shm_lane *lane = pl_shm_lane(base);
    if (!copy->ticket)
        return copy->done == copy->size;
    struct copy_slot *slot = &lane->mine->slots[slot_index(copy)];
    lane->slots_used &= ~(1U << slot_index(copy));
    uint64_t claims = atomic_load(&slot->claims);
    while (state_of(claims) != COPY_DONE) {
        if (!atomic_compare_exchange_weak(&slot->claims, &claims, claims | FAILED))
            continue;
        if (claims & WRITING)
            outwait_writer(lane, slot);
        return false;
    }
    return true;
}

const struct direct_ops pl_shm_direct_ops = {
    .epoch = epoch, .revoke = revoke_epoch, .help = help, .begin = begin, .pull = pull, .end = end};
