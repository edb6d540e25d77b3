/* The monitor's thread and descriptors.
 *
 * The kernel holds a thread that unmaps watched memory until its event has been read, and that
 * thread may be inside free(). So the monitor's thread never allocates, and takes only `hearing`,
 * under which nobody else does more than copy. It reads and records an event in one hold of that
 * lock, so once munmap has returned no follower can miss the loss.
 *
 * Memory is registered for write protection, which is never turned on, so no page fault waits.
 * Whole mappings are watched, and for as long as they or the monitor last: to watch a part would
 * split the mapping, and mremap refuses a range that has been split. */
#include "transport/verbs/monitor.h"

#include "base/system.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct {
    pthread_mutex_t membership; /* guards the fields down to `hearing` */
    size_t followers;
    unsigned forks;
    bool handles_forks;
    int events, stop;
    pthread_t thread;
    sem_t started;

    pthread_mutex_t hearing;
    uint64_t count;
    struct span losses[MONITOR_LOSSES_MAX]; /* the latest */
} monitor;

static pthread_once_t once = PTHREAD_ONCE_INIT;

static void hear(void)
{
    struct uffd_msg message;
    pthread_mutex_lock(&monitor.hearing);
    if (read(monitor.events, &message, sizeof message) == sizeof message) {
        struct span *lost = &monitor.losses[monitor.count++ % MONITOR_LOSSES_MAX];
        if (message.event == UFFD_EVENT_REMAP)
            *lost = (struct span){message.arg.remap.from,
                                  message.arg.remap.from + message.arg.remap.len};
        else
            *lost = (struct span){message.arg.remove.start, message.arg.remove.end};
    }
    pthread_mutex_unlock(&monitor.hearing);
}

static void *run(void *unused)
{
    struct pollfd fds[] = {{monitor.events, POLLIN, 0}, {monitor.stop, POLLIN, 0}};
    sem_post(&monitor.started);
    while (!fds[1].revents)
        if (poll(fds, COUNT_OF(fds), -1) > 0 && fds[0].revents)
            hear();
    /* This ends all watching, which must come before the thread's own memory is released. */
    pl_sys_close(&monitor.events);
    return unused;
}

static void before_fork(void)
{
    pthread_mutex_lock(&monitor.membership);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&monitor.membership);
}

/* A child that kept the descriptor would keep the parent's memory watched after the thread has
 * ended, and the parent's munmap would wait for ever. */
static void after_fork_in_child(void)
{
    pl_sys_close(&monitor.events);
    pl_sys_close(&monitor.stop);
    monitor.followers = 0;
    monitor.forks++;
    pthread_mutex_init(&monitor.hearing, NULL);
    pthread_mutex_unlock(&monitor.membership);
}

static void prepare(void)
{
    monitor.events = monitor.stop = -1;
    pthread_mutex_init(&monitor.membership, NULL);
    pthread_mutex_init(&monitor.hearing, NULL);
    sem_init(&monitor.started, 0, 0);
    monitor.handles_forks =
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

/* Anyone may have the first kind since Linux 5.11, unless a filter of system calls forbids it. */
static int open_events(void)
{
    const int flags = O_CLOEXEC | O_NONBLOCK;
    int fd = (int)syscall(SYS_userfaultfd, flags | UFFD_USER_MODE_ONLY);
    if (fd >= 0)
        return fd;
    int error = errno;
#ifdef USERFAULTFD_IOC_NEW
    int device = open("/dev/userfaultfd", O_RDWR | O_CLOEXEC);
    if (device >= 0)
        fd = ioctl(device, USERFAULTFD_IOC_NEW, flags | UFFD_USER_MODE_ONLY);
    pl_sys_close(&device);
#endif
    return fd >= 0 ? fd : -error;
}

static int start(void)
{
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_PAGEFAULT_FLAG_WP | UFFD_FEATURE_EVENT_UNMAP |
                                         UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP};
    monitor.events = open_events();
    if (monitor.events < 0)
        return -monitor.events;
    monitor.stop = pl_sys_event_open();
    int error = monitor.stop < 0 ? -monitor.stop : 0;
    if (!error && ioctl(monitor.events, UFFDIO_API, &api) != 0)
        error = EOPNOTSUPP;
    if (!error)
        error = pl_thread_start(&monitor.thread, run, NULL);
    if (error) {
        pl_sys_close(&monitor.events);
        pl_sys_close(&monitor.stop);
        return error;
    }
    /* A thread's start may allocate, so nothing is watched before it is over. */
    while (sem_wait(&monitor.started) != 0)
        continue;
    return 0;
}

int pl_monitor_join(struct follower *follower)
{
    pthread_once(&once, prepare);
    if (!monitor.handles_forks)
        return ENOMEM;
    pthread_mutex_lock(&monitor.membership);
    int error = monitor.followers == 0 ? start() : 0;
    monitor.followers += !error;
    pthread_mutex_lock(&monitor.hearing);
    *follower = (struct follower){monitor.count, monitor.forks};
    pthread_mutex_unlock(&monitor.hearing);
    pthread_mutex_unlock(&monitor.membership);
    return error;
}

void pl_monitor_leave(const struct follower *follower)
{
    pthread_mutex_lock(&monitor.membership);
    if (follower->forks == monitor.forks && --monitor.followers == 0) {
        pl_sys_event_signal(monitor.stop);
        pthread_join(monitor.thread, NULL);
        pl_sys_close(&monitor.stop);
    }
    pthread_mutex_unlock(&monitor.membership);
}

struct mapping {
    struct span span;
    bool is_writable, is_anonymous;
};

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE NAME". Private huge pages show as a file that
 * nobody can open. */
static bool read_mapping(FILE *maps, struct mapping *mapping)
{
    char line[256];
    char *at;
    if (!fgets(line, sizeof line, maps))
        return false;
    mapping->span.start = strtoull(line, &at, 16);
    mapping->span.end = strtoull(at + 1, &at, 16);
    mapping->is_writable = at[2] == 'w';
    const char *path = strchr(at, '/');
    mapping->is_anonymous = at[4] == 'p' && (!path || !strcmp(path, "/anon_hugepage (deleted)\n"));
    while (!strchr(line, '\n') && fgets(line, sizeof line, maps))
        continue;
    return true;
}

/* Joins the mappings that hold the span, if they are all anonymous. */
static bool find_mappings(struct span span, struct mapping *whole)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    *whole = (struct mapping){{span.start, span.start}, true, true};
    for (struct mapping next;
         whole->span.end < span.end && whole->is_anonymous && read_mapping(maps, &next);) {
        if (next.span.end <= whole->span.end)
            continue;
        whole->is_anonymous = next.is_anonymous && next.span.start <= whole->span.end;
        whole->is_writable &= next.is_writable;
        whole->span = (struct span){pl_min(whole->span.start, next.span.start), next.span.end};
    }
    fclose(maps);
    return whole->is_anonymous && whole->span.end >= span.end;
}

bool pl_monitor_watch(struct span span, bool *is_writable)
{
    struct mapping whole;
    if (!find_mappings(span, &whole))
        return false;
    *is_writable = whole.is_writable;
    struct uffdio_register request = {
        .range = {whole.span.start, whole.span.end - whole.span.start},
        .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(monitor.events, UFFDIO_REGISTER, &request) == 0;
}

/* From before it unmaps until the event has been read, the kernel answers this request with EAGAIN.
 * Otherwise it refuses the empty range. */
bool pl_monitor_is_settled(const struct follower *follower)
{
    struct uffdio_writeprotect nothing = {0};
    return follower->forks == monitor.forks &&
           ioctl(monitor.events, UFFDIO_WRITEPROTECT, &nothing) != 0 && errno == EINVAL;
}

bool pl_monitor_next(struct follower *follower, struct span *lost)
{
    pthread_mutex_lock(&monitor.hearing);
    uint64_t behind = monitor.count - follower->heard;
    if (behind > MONITOR_LOSSES_MAX) {
        *lost = (struct span){0, SIZE_MAX};
        follower->heard = monitor.count;
    } else if (behind > 0) {
        *lost = monitor.losses[follower->heard++ % MONITOR_LOSSES_MAX];
    }
    pthread_mutex_unlock(&monitor.hearing);
    return behind > 0;
}
