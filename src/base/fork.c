/* The fork handlers of fork.h. */
#include "base/fork.h"

#include <stdatomic.h>
#include <unistd.h>

/* The kernel's default bound on descriptors. Only the pages that are written take memory. */
enum { SOCKETS_MAX = 1 << 20, WORD_BITS = 64 };
enum { LOCKS_AWAITED = LOCK_CUDA_IMPORTS };

static _Atomic uint64_t sockets[SOCKETS_MAX / WORD_BITS];
static atomic_size_t words_used;
static pthread_rwlock_t delays = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t locks[PROCESS_LOCK_COUNT] = {
    PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
    PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static unsigned generation;
static bool prepared;

void pl_process_lock(enum process_lock lock)
{
    pthread_mutex_lock(&locks[lock]);
}

void pl_process_unlock(enum process_lock lock)
{
    pthread_mutex_unlock(&locks[lock]);
}

void pl_fork_delay(void)
{
    pthread_rwlock_rdlock(&delays);
}

void pl_fork_allow(void)
{
    pthread_rwlock_unlock(&delays);
}

void pl_fork_note_socket(int fd, bool is_open)
{
    if (fd < 0 || fd >= SOCKETS_MAX)
        return;
    size_t word = (size_t)fd / WORD_BITS;
    uint64_t bit = UINT64_C(1) << fd % WORD_BITS;
    if (!is_open) {
        atomic_fetch_and(&sockets[word], ~bit);
        return;
    }
    atomic_fetch_or(&sockets[word], bit);
    size_t used = atomic_load(&words_used);
    while (used <= word && !atomic_compare_exchange_weak(&words_used, &used, word + 1))
        continue;
}

unsigned pl_fork_generation(void)
{
    return generation;
}

static void before_fork(void)
{
    for (size_t i = 0; i < LOCKS_AWAITED; i++)
        pthread_mutex_lock(&locks[i]);
    pthread_rwlock_wrlock(&delays);
}

static void unlock_all(void)
{
    for (size_t i = 0; i < LOCKS_AWAITED; i++)
        pthread_mutex_unlock(&locks[i]);
}

static void in_parent(void)
{
    pthread_rwlock_unlock(&delays);
    unlock_all();
}

static void in_child(void)
{
    generation++;
    for (size_t word = 0; word < words_used; word++)
        for (uint64_t bits = atomic_exchange(&sockets[word], 0); bits; bits &= bits - 1)
            close((int)(word * WORD_BITS) + __builtin_ctzll(bits));
    /* It knows its writer by a thread's id, which has changed, so it is made anew. The unlock is
     * for tools that follow locks. */
    pthread_rwlock_unlock(&delays);
    delays = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    for (size_t i = LOCKS_AWAITED; i < PROCESS_LOCK_COUNT; i++)
        locks[i] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    unlock_all();
}

static void install(void)
{
    prepared = pthread_atfork(before_fork, in_parent, in_child) == 0;
}

bool pl_fork_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    return prepared;
}
