/* Starting and joining threads, and resetting connections. */
#include "helper.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local bool is_helper;

static void *run_helper(void *argument)
{
    struct helper *helper = argument;
    is_helper = true;
    helper->id = gettid();
    helper->body(helper);
    helper->ended = true;
    return NULL;
}

struct helper *start_helper(struct role *me, void (*body)(struct helper *), void *data,
                            unsigned index)
{
    struct helper *helper = allocate(1, sizeof *helper);
    *helper = (struct helper){.me = me, .body = body, .data = data, .index = index};
    assert_int_equal(pthread_create(&helper->thread, NULL, run_helper, helper), 0);
    while (helper->id == 0)
        sched_yield();
    return helper;
}

void join_helper(struct helper *helper)
{
    assert_int_equal(pthread_join(helper->thread, NULL), 0);
    free(helper);
}

struct helper *start_sleeper(struct role *me, void (*body)(struct helper *), void *data,
                             unsigned index)
{
    struct helper *helper = start_helper(me, body, data, index);
    await_thread_sleep(helper->id);
    return helper;
}

void run_helpers(struct role *me, void (*body)(struct helper *), void *data, unsigned count)
{
    struct helper *helpers[THREADS];
    assert_in_range(count, 1, THREADS);
    for (unsigned i = 0; i < count; i++)
        helpers[i] = start_helper(me, body, data, i);
    for (unsigned i = 0; i < count; i++)
        join_helper(helpers[i]);
}

bool is_own_thread(void)
{
    return is_helper || gettid() == getpid();
}

void await_count(const atomic_uint *count, unsigned least)
{
    while (*count < least)
        usleep(100);
}

/* The descriptors are Plait's, so ThreadSanitizer would take libc's calls on them for races. */
static bool reset_connection(long descriptor)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    return syscall(SYS_getsockopt, descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_state == TCP_ESTABLISHED &&
           syscall(SYS_connect, descriptor, &nowhere, sizeof nowhere) == 0;
}

/* Plait's sockets are close-on-exec, and none that the process has inherited is. */
static bool is_opened_here(long descriptor)
{
    return syscall(SYS_fcntl, descriptor, F_GETFD) == FD_CLOEXEC;
}

unsigned reset_connections(void)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        skip_because("/proc is not mounted");
    unsigned count = 0;
    for (struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        long descriptor = strtol(entry->d_name, NULL, 10);
        count += is_opened_here(descriptor) && reset_connection(descriptor);
    }
    closedir(directory);
    return count;
}
