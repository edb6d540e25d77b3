/* The wrappers of faults.h. The build takes their names from this file. Each gives an error that
 * its manual lists for a shortage, and the two modes take different ones if it has two. */
#include "shortage/faults.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

static struct plan *plan;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* of the plan, and these two */
static unsigned calls_from_place;
static int64_t began_ms;
static atomic_long blocks, mapped;

void faults_follow(struct plan *followed)
{
    plan = followed;
}

long faults_blocks(void)
{
    return blocks;
}

long faults_mapped(void)
{
    return mapped;
}

static int64_t milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool is_same(const struct place *one, const struct place *other)
{
    return one->function == other->function &&
           memcmp(one->frames, other->frames, sizeof one->frames) == 0;
}

static void record(const struct place *place)
{
    size_t i = 0;
    while (i < plan->place_count && !is_same(&plan->places[i], place))
        i++;
    if (i == PLACES_MAX)
        abort();
    if (i == plan->place_count)
        plan->places[plan->place_count++] = *place;
    plan->places[i].calls++;
}

/* Tools may add frames of their own, so the wrapper's caller is searched for. */
static struct place locate(const char *function, void *caller)
{
    void *frames[2 * PLACE_FRAMES + 4] = {0};
    int count = backtrace(frames, PLACE_FRAMES + 4);
    int first = 0;
    while (first < count && frames[first] != caller)
        first++;
    struct place place = {.function = function};
    memcpy(place.frames, frames + first, sizeof place.frames);
    return place;
}

static bool is_due(const char *function, void *caller)
{
    if (plan->failures > 0)
        return plan->mode == MODE_LASTING && plan->failures < plan->lasting_calls &&
               milliseconds() < began_ms + plan->lasting_ms;
    if (plan->mode != MODE_REHEARSE && caller != plan->place.frames[0])
        return false;
    struct place place = locate(function, caller);
    if (plan->mode == MODE_REHEARSE)
        record(&place);
    began_ms = milliseconds();
    return plan->mode != MODE_REHEARSE && is_same(&place, &plan->place) &&
           ++calls_from_place == plan->place.calls;
}

struct errors {
    int once, lasting;
    bool *was_interrupted; /* NULL for a call that no signal interrupts */
};

/* Sets errno if the call is to fail. */
static bool fails(const char *function, void *caller, struct errors errors)
{
    if (!plan)
        return false;
    int error = errno;
    bool due = false;
    pthread_mutex_lock(&mutex);
    if (plan->mode == MODE_INTERRUPT && errors.was_interrupted)
        due = *errors.was_interrupted = !*errors.was_interrupted;
    else if (plan->mode != MODE_INTERRUPT && errors.once)
        due = is_due(function, caller);
    plan->failures += due;
    pthread_mutex_unlock(&mutex);
    if (due)
        error = plan->mode == MODE_INTERRUPT ? EINTR
                : plan->mode == MODE_ONCE    ? errors.once
                                             : errors.lasting;
    errno = error;
    return due;
}

static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

static int counted_if_zero(int result)
{
    blocks += result == 0;
    return result;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */

#define WRAP(name, type, parameters) \
    type __real_##name parameters;   \
    type __wrap_##name parameters;   \
    type __wrap_##name parameters

#define FAILS(...)                                                     \
    fails(                                                             \
        &__func__ [sizeof "__wrap_" - 1], __builtin_return_address(0), \
        (struct errors) { __VA_ARGS__ })

/* These return -1 when they fail. */
#define WRAP_CALL(name, type, parameters, arguments, once, lasting, interruptible) \
    WRAP(name, type, parameters)                                                   \
    {                                                                              \
        static _Thread_local bool was_interrupted;                                 \
        return FAILS(once, lasting, (interruptible) ? &was_interrupted : NULL)     \
                   ? -1                                                            \
                   : __real_##name arguments;                                      \
    }

#define WRAP_ALLOCATION(name, parameters, arguments)                                  \
    WRAP(name, void *, parameters)                                                    \
    {                                                                                 \
        return FAILS(ENOMEM, ENOMEM, NULL) ? NULL : counted(__real_##name arguments); \
    }

#define WRAP_RELEASE(name, type)   \
    WRAP(name, void, (type block)) \
    {                              \
        blocks -= block != NULL;   \
        __real_##name(block);      \
    }

/* clang-format off */
WRAP_ALLOCATION(malloc, (size_t size), (size))
WRAP_ALLOCATION(calloc, (size_t count, size_t size), (count, size))
WRAP_ALLOCATION(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP_ALLOCATION(strdup, (const char *text), (text))
WRAP_ALLOCATION(strndup, (const char *text, size_t size), (text, size))
WRAP_ALLOCATION(realpath, (const char *path, char *none), (path, none))
WRAP_ALLOCATION(fopen, (const char *path, const char *mode), (path, mode))
WRAP_RELEASE(free, void *)
WRAP_RELEASE(freeifaddrs, struct ifaddrs *)
WRAP_RELEASE(freeaddrinfo, struct addrinfo *)

WRAP_CALL(socket, int, (int family, int type, int protocol), (family, type, protocol), EMFILE, ENOBUFS, false)
WRAP_CALL(bind, int, (int fd, const void *name, socklen_t size), (fd, name, size), ENOMEM, EADDRINUSE, false)
WRAP_CALL(listen, int, (int fd, int backlog), (fd, backlog), EADDRINUSE, ENOBUFS, false)
WRAP_CALL(accept4, int, (int fd, void *name, socklen_t *size, int flags), (fd, name, size, flags), EMFILE, ENOBUFS, true)
WRAP_CALL(connect, int, (int fd, const void *name, socklen_t size), (fd, name, size), EAGAIN, ENOBUFS, false)
WRAP_CALL(getsockname, int, (int fd, void *name, socklen_t *size), (fd, name, size), ENOBUFS, ENOBUFS, false)
WRAP_CALL(getpeername, int, (int fd, void *name, socklen_t *size), (fd, name, size), ENOBUFS, ENOBUFS, false)
WRAP_CALL(getsockopt, int, (int fd, int level, int name, void *value, socklen_t *size), (fd, level, name, value, size), ENOBUFS, ENOBUFS, false)
WRAP_CALL(setsockopt, int, (int fd, int level, int name, const void *value, socklen_t size), (fd, level, name, value, size), ENOMEM, ENOBUFS, false)
WRAP_CALL(send, ssize_t, (int fd, const void *data, size_t size, int flags), (fd, data, size, flags), ENOBUFS, ENOMEM, true)
WRAP_CALL(sendmsg, ssize_t, (int fd, const struct msghdr *message, int flags), (fd, message, flags), ENOBUFS, ENOMEM, true)
WRAP_CALL(recv, ssize_t, (int fd, void *data, size_t size, int flags), (fd, data, size, flags), ENOMEM, ENOMEM, true)
WRAP_CALL(recvmsg, ssize_t, (int fd, struct msghdr *message, int flags), (fd, message, flags), ENOMEM, ENOMEM, true)
WRAP_CALL(pipe2, int, (int *fds, int flags), (fds, flags), EMFILE, ENFILE, false)
WRAP_CALL(vmsplice, ssize_t, (int fd, const struct iovec *pieces, size_t count, unsigned flags), (fd, pieces, count, flags), ENOMEM, ENOMEM, true)
WRAP_CALL(splice, ssize_t, (int from, void *at, int to, void *to_at, size_t size, unsigned flags), (from, at, to, to_at, size, flags), ENOMEM, ENOMEM, true)

WRAP_CALL(epoll_create1, int, (int flags), (flags), EMFILE, ENOMEM, false)
WRAP_CALL(epoll_wait, int, (int fd, struct epoll_event *events, int count, int timeout), (fd, events, count, timeout), 0, 0, timeout != 0)
WRAP_CALL(ppoll, int, (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const void *mask), (fds, count, timeout, mask), ENOMEM, ENOMEM, true)
WRAP_CALL(eventfd, int, (unsigned count, int flags), (count, flags), EMFILE, ENOMEM, false)
WRAP_CALL(timerfd_create, int, (int clock, int flags), (clock, flags), EMFILE, ENOMEM, false)
WRAP_CALL(getrandom, ssize_t, (void *data, size_t size, unsigned flags), (data, size, flags), ENOSYS, ENOSYS, true)

WRAP_CALL(memfd_create, int, (const char *name, unsigned flags), (name, flags), EMFILE, ENOMEM, false)
WRAP_CALL(ftruncate, int, (int fd, off_t size), (fd, size), EFBIG, EIO, true)
WRAP_CALL(mprotect, int, (void *start, size_t size, int rights), (start, size, rights), ENOMEM, ENOMEM, false)
WRAP_CALL(madvise, int, (void *start, size_t size, int advice), (start, size, advice), EAGAIN, ENOMEM, false)
WRAP_CALL(process_vm_readv, ssize_t, (pid_t pid, const struct iovec *own, size_t count, const struct iovec *theirs, size_t their_count, size_t flags), (pid, own, count, theirs, their_count, flags), ENOMEM, ENOMEM, false)
WRAP_CALL(process_vm_writev, ssize_t, (pid_t pid, const struct iovec *own, size_t count, const struct iovec *theirs, size_t their_count, size_t flags), (pid, own, count, theirs, their_count, flags), ENOMEM, ENOMEM, false)

WRAP_CALL(read, ssize_t, (int fd, void *data, size_t size), (fd, data, size), ENOMEM, ENOMEM, true)
WRAP_CALL(stat, int, (const char *path, struct stat *status), (path, status), ENOMEM, ENOMEM, false)
WRAP_CALL(fstat, int, (int fd, struct stat *status), (fd, status), ENOMEM, ENOMEM, false)
WRAP_CALL(access, int, (const char *path, int mode), (path, mode), ENOMEM, ENOMEM, false)
WRAP_CALL(mkdir, int, (const char *path, mode_t mode), (path, mode), ENOSPC, ENOMEM, false)
WRAP_CALL(rename, int, (const char *from, const char *to), (from, to), ENOSPC, ENOMEM, false)
/* clang-format on */

WRAP(realloc, void *, (void *block, size_t size))
{
    if (FAILS(ENOMEM, ENOMEM, NULL))
        return NULL;
    return block ? __real_realloc(block, size) : counted(__real_realloc(NULL, size));
}

WRAP(reallocarray, void *, (void *block, size_t count, size_t size))
{
    if (FAILS(ENOMEM, ENOMEM, NULL))
        return NULL;
    return block ? __real_reallocarray(block, count, size)
                 : counted(__real_reallocarray(NULL, count, size));
}

__attribute__((format(printf, 2, 3))) int __wrap_asprintf(char **text, const char *format, ...);
WRAP(asprintf, int, (char **text, const char *format, ...))
{
    va_list arguments;
    va_start(arguments, format);
    int length = FAILS(ENOMEM, ENOMEM, NULL) ? -1 : vasprintf(text, format, arguments);
    va_end(arguments);
    blocks += length >= 0;
    return length;
}

/* The stream is gone even if this fails. */
WRAP(fclose, int, (FILE * stream))
{
    int result = __real_fclose(stream);
    blocks--;
    return FAILS(ENOSPC, ENOSPC, NULL) ? EOF : result;
}

WRAP(getifaddrs, int, (struct ifaddrs * *list))
{
    return FAILS(EMFILE, ENOMEM, NULL) ? -1 : counted_if_zero(__real_getifaddrs(list));
}

WRAP(getaddrinfo, int,
     (const char *host, const char *port, const struct addrinfo *hints, struct addrinfo **list))
{
    if (FAILS(EMFILE, ENOMEM, NULL))
        return errno == ENOMEM ? EAI_MEMORY : EAI_SYSTEM;
    return counted_if_zero(__real_getaddrinfo(host, port, hints, list));
}

WRAP(mmap, void *, (void *start, size_t size, int rights, int flags, int fd, off_t offset))
{
    void *memory = FAILS(ENOMEM, EAGAIN, NULL)
                       ? MAP_FAILED
                       : __real_mmap(start, size, rights, flags, fd, offset);
    mapped += memory == MAP_FAILED || flags & MAP_FIXED ? 0 : (long)size;
    return memory;
}

WRAP(munmap, int, (void *start, size_t size))
{
    int result = __real_munmap(start, size);
    mapped -= result == 0 ? (long)size : 0;
    return result;
}

/* Taking a descriptor out of the set needs no memory. */
WRAP(epoll_ctl, int, (int poll, int operation, int fd, struct epoll_event *event))
{
    if (operation != EPOLL_CTL_DEL &&
        FAILS(operation == EPOLL_CTL_ADD ? ENOSPC : ENOMEM, ENOMEM, NULL))
        return -1;
    return __real_epoll_ctl(poll, operation, fd, event);
}

/* NOLINTBEGIN(clang-analyzer-valist.Uninitialized): it loses sight of va_start at a branch. */

WRAP(open, int, (const char *path, int flags, ...))
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return FAILS(EMFILE, ENOMEM, NULL) ? -1 : __real_open(path, flags, mode);
}

WRAP(fcntl, int, (int fd, int command, ...))
{
    va_list arguments;
    va_start(arguments, command);
    long value = va_arg(arguments, long);
    va_end(arguments);
    return FAILS(ENOMEM, ENOMEM, NULL) ? -1 : __real_fcntl(fd, command, value);
}

WRAP(syscall, long, (long number, ...))
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_membarrier && FAILS(ENOMEM, EPERM, NULL))
        return -1;
    return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* NOLINTEND(clang-analyzer-valist.Uninitialized) */

WRAP(pthread_create, int,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument))
{
    return FAILS(EAGAIN, EAGAIN, NULL) ? errno
                                       : __real_pthread_create(thread, attributes, run, argument);
}

WRAP(pthread_key_create, int, (pthread_key_t * key, void (*destroy)(void *)))
{
    return FAILS(EAGAIN, ENOMEM, NULL) ? errno
                                       : counted_if_zero(__real_pthread_key_create(key, destroy));
}

WRAP(pthread_key_delete, int, (pthread_key_t key))
{
    blocks--;
    return __real_pthread_key_delete(key);
}

/* Only a thread's first value takes memory. */
WRAP(pthread_setspecific, int, (pthread_key_t key, const void *value))
{
    if (!pthread_getspecific(key) && FAILS(ENOMEM, ENOMEM, NULL))
        return errno;
    return __real_pthread_setspecific(key, value);
}

WRAP(pthread_atfork, int, (void (*before)(void), void (*parent)(void), void (*child)(void)))
{
    return FAILS(ENOMEM, ENOMEM, NULL) ? errno : __real_pthread_atfork(before, parent, child);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
