/* The kind of fixture.h. How late a copy is depends on no clock or address, so a simulation
 * repeats. */
#include "fixture.h"

#include "base/hash.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* No process has addresses this high. Those of imported memory also say whose it is. */
#define DISGUISE ((uintptr_t)1 << 54)
enum { OWNER_SHIFT = 48, OWNERS = 64, POLLS_MAX = 8, ALARM_DELAY_US = 50 };

struct job {
    void *to;
    const void *from;
    size_t size;
    enum direction direction;
};

struct copier {
    void (*wake)(void *argument);
    void *argument;
    struct job *jobs;
    size_t count, capacity;
    unsigned number, uses, polls_left;
    const char *cause;
    bool has_thread;
    pthread_t thread;
    atomic_bool alarmed;
};

struct handle {
    pid_t owner;
    void *host;
};

static _Atomic pid_t owners[OWNERS];
static atomic_uint copiers;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    dprintf(STDERR_FILENO, "the fixture kind: %s\n", what);
    abort();
}

void *disguise(const void *host)
{
    return host ? (void *)((uintptr_t)host | DISGUISE) : NULL;
}

void *undisguise(const void *address)
{
    require((uintptr_t)address & DISGUISE, "host memory is taken for the kind's");
    return (void *)((uintptr_t)address & (((uintptr_t)1 << OWNER_SHIFT) - 1));
}

void *fixture_allocate(size_t size)
{
    return disguise(calloc(1, size));
}

void fixture_free(void *data)
{
    free(undisguise(data));
}

static bool is_possible(void)
{
    return !fixture.undetectable;
}

static bool recognise(const void *address)
{
    fixture.look_ups++;
    return (uintptr_t)address & DISGUISE;
}

static const char *attach(void)
{
    return fixture.unusable ? FIXTURE_CAUSE : NULL;
}

static bool read_from(pid_t owner, void *to, void *from, size_t size)
{
    return process_vm_readv(owner, &(struct iovec){to, size}, 1, &(struct iovec){from, size}, 1,
                            0) == (ssize_t)size;
}

static const char *perform(struct job job)
{
    require(job.size > 0, "a copy is empty");
    if (fixture.failing_from && fixture.copied + job.size >= fixture.failing_from)
        return FIXTURE_CAUSE;
    fixture.copied += job.size;
    if (job.direction == COPY_TO_HOST)
        memcpy(job.to, undisguise(job.from), job.size);
    else if (job.direction == COPY_FROM_HOST)
        memcpy(undisguise(job.to), job.from, job.size);
    else /* Memory that its owner has freed is harmless to read, and holds anything. */
        read_from(owners[(uintptr_t)job.from >> OWNER_SHIFT & (OWNERS - 1)], undisguise(job.to),
                  undisguise(job.from), job.size);
    return NULL;
}

static const char *copy_now(void *to, const void *from, size_t size, enum direction direction)
{
    fixture.waited += size;
    return perform((struct job){to, from, size, direction});
}

static struct copier *open_copier(void (*wake)(void *), void *argument)
{
    struct copier *copier = fixture.has_no_copier ? NULL : calloc(1, sizeof *copier);
    if (copier) {
        copier->number = 1000 * copiers++;
        copier->wake = wake;
        copier->argument = argument;
    }
    return copier;
}

static void join_alarm(struct copier *copier)
{
    if (copier->has_thread)
        pthread_join(copier->thread, NULL);
    copier->has_thread = false;
}

static void close_copier(struct copier *copier)
{
    require(copier->count == 0, "a copier is closed while it is busy");
    join_alarm(copier);
    copiers--;
    free(copier->jobs);
    free(copier);
}

static void copy(struct copier *copier, void *to, const void *from, size_t size,
                 enum direction direction)
{
    if (copier->count == copier->capacity) {
        copier->capacity = 2 * copier->capacity + 8;
        struct job *jobs = realloc(copier->jobs, copier->capacity * sizeof *jobs);
        require(jobs, "no memory is left");
        copier->jobs = jobs;
    }
    copier->jobs[copier->count++] = (struct job){to, from, size, direction};
    copier->polls_left =
        1 + (unsigned)(pl_hash(size + copier->uses++ + copier->number) % POLLS_MAX);
    copier->alarmed = false;
    fixture.under_way++;
}

static void perform_latest(struct copier *copier)
{
    struct job job = copier->jobs[--copier->count];
    const char *cause = perform(job);
    copier->cause = copier->cause ? copier->cause : cause;
    fixture.under_way--;
}

static bool is_ripe(struct copier *copier)
{
    if (fixture.pace != PACE_POLLED)
        return fixture.pace == PACE_ALARMED && copier->alarmed;
    if (copier->count > 1)
        perform_latest(copier);
    return copier->alarmed || copier->polls_left-- == 0;
}

static bool is_idle(struct copier *copier, bool waits, const char **cause)
{
    if (copier->count > 0 && !waits && !is_ripe(copier))
        return false;
    while (copier->count > 0)
        perform_latest(copier);
    *cause = copier->cause;
    copier->cause = NULL;
    return true;
}

static void *ring(void *argument)
{
    struct copier *copier = argument;
    usleep(ALARM_DELAY_US);
    copier->alarmed = true;
    fixture.alarms++;
    copier->wake(copier->argument);
    return NULL;
}

static bool set_alarm(struct copier *copier)
{
    join_alarm(copier);
    copier->has_thread = !fixture.has_no_alarm && fixture.pace != PACE_HELD &&
                         pthread_create(&copier->thread, NULL, ring, copier) == 0;
    return copier->has_thread;
}

static bool pin(void *host, size_t size, const void *near)
{
    require((uintptr_t)near & DISGUISE && ((uintptr_t)host | size) % 4096 == 0,
            "what is pinned is not whole pages, or is for no device");
    fixture.pins++;
    return true;
}

static void unpin(void *host, size_t size)
{
    /* It has to be mapped still. */
    (void)((volatile uint8_t *)host)[size - 1];
    require(fixture.pins-- > 0, "what is unpinned was not pinned");
}

static bool export(const void *data, size_t size, uint8_t *handle)
{
    (void)size;
    memcpy(handle, &(struct handle){getpid(), undisguise(data)}, sizeof(struct handle));
    return !fixture.refuses_export;
}

static void *import(const uint8_t *bytes, size_t size, const void *near)
{
    struct handle handle;
    uint8_t last;
    memcpy(&handle, bytes, sizeof handle);
    require((uintptr_t)near & DISGUISE, "an import is for no device");
    if (fixture.refuses_import || handle.owner == getpid() ||
        !read_from(handle.owner, &last, (uint8_t *)handle.host + size - 1, 1))
        return NULL;
    for (uintptr_t i = 0; i < OWNERS; i++) {
        pid_t found = 0;
        if (atomic_compare_exchange_strong(&owners[i], &found, handle.owner) ||
            found == handle.owner) {
            fixture.imports++;
            return (void *)((uintptr_t)disguise(handle.host) | i << OWNER_SHIFT);
        }
    }
    return NULL;
}

static void release(void *imported)
{
    require((uintptr_t)imported & DISGUISE && fixture.imports-- > 0,
            "what is released was not imported");
}

struct fixture fixture = {.kind = {.name = "fixture",
                                   .eager_max = 16 * KIB,
                                   .export_min = 2 * MIB,
                                   .cards_min = 64 * KIB,
                                   .is_possible = is_possible,
                                   .recognise = recognise,
                                   .attach = attach,
                                   .copy_now = copy_now,
                                   .open = open_copier,
                                   .close = close_copier,
                                   .copy = copy,
                                   .is_idle = is_idle,
                                   .alarm = set_alarm,
                                   .pin = pin,
                                   .unpin = unpin,
                                   .export = export,
                                   .import = import,
                                   .release = release}};
