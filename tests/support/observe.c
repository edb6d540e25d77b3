/* Reading counters, endpoints and descriptors. */
#include "support/observe.h"

#include "support/cards.h"
#include "support/check.h"
#include "support/meeting.h"
#include "support/role.h"
#include "support/setup.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NAME_SIZE = 128, SET_UP_BYTES_MAX = 1024 };

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

plait_endpoint_info query(const plait_endpoint *endpoint)
{
    plait_endpoint_info info = {.struct_size = sizeof info};
    assert_ok(plait_endpoint_query(endpoint, &info));
    return info;
}

uint64_t counter(const struct role *me, const char *format, ...)
{
    char name[NAME_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    assert_in_range(length, 1, sizeof name - 1);

    uint64_t value = 0;
    assert_ok(plait_worker_counter(me->worker, name, &value));
    return value;
}

void await_counter(struct role *me, const char *name, uint64_t value)
{
    while (counter(me, "%s", name) < value)
        advance(me);
    assert_int_equal(counter(me, "%s", name), value);
}

/* TCP carries the greetings with which RDMA lanes are made. */
static uint64_t bytes_allowed(const struct role *me, const char *lane, const char *intended)
{
    if (strcmp(lane, "tcp/lo") != 0 || strncmp(intended, "verbs/", 6) != 0)
        return 0;
    char name[2 * NAME_SIZE];
    uint64_t made = 0;
    assert_true(snprintf(name, sizeof name, "lanes.%s.connections", intended) > 0);
    plait_worker_counter(me->worker, name, &made);
    /* A call has its greetings even if it ends before a lane starts. */
    return SET_UP_BYTES_MAX * (1 + made + me->calls + counter(me, "lanes.tcp/lo.connections"));
}

void assert_cards_agree(const struct role *me, uint64_t packets_before)
{
    char name[NAME_SIZE];
    uint64_t bytes = 0;
    assert_true(snprintf(name, sizeof name, "lanes.verbs/%s.received_bytes", me->setup->device) >
                0);
    plait_worker_counter(me->worker, name, &bytes);
    await_cards_counter("rcvd_pkts", packets_before + (bytes + CARD_MTU - 1) / CARD_MTU);
}

void assert_only_lane(const struct role *me, const char *transport, const char *device)
{
    static const char *const protocols[] = {"inline", "eager", "fragments", "rendezvous"};
    for (size_t i = 0; i < COUNT(protocols); i++)
        if (counter(me, "protocols.%s.received_messages", protocols[i]) > 0)
            assert_true(counter(me, "lanes.%s/%s.received_bytes", transport, device) > 0);

    static const char *const lanes[] = {"self/memory", "shm/memory", "tcp/lo"};
    char intended[NAME_SIZE];
    assert_true(snprintf(intended, sizeof intended, "%s/%s", transport, device) > 0);
    for (size_t i = 0; i < COUNT(lanes); i++) {
        char name[NAME_SIZE];
        uint64_t bytes = 0;
        assert_true(snprintf(name, sizeof name, "lanes.%s.received_bytes", lanes[i]) > 0);
        if (strcmp(lanes[i], intended) != 0 &&
            plait_worker_counter(me->worker, name, &bytes) == PLAIT_OK)
            assert_in_range(bytes, 0, bytes_allowed(me, lanes[i], intended));
    }
}

static void count_descriptor(struct descriptors *counts, int descriptor)
{
    counts->open++;
    counts->inheritable += !(fcntl(descriptor, F_GETFD) & FD_CLOEXEC);

    struct sockaddr_in6 peer = {0};
    socklen_t size = sizeof peer;
    if (getpeername(descriptor, (struct sockaddr *)&peer, &size) != 0)
        return;
    if (peer.sin6_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&peer.sin6_addr))
        counts->ipv6++;
    else if (peer.sin6_family != AF_UNIX)
        counts->ipv4++;
}

struct descriptors count_descriptors(void)
{
    struct descriptors counts = {0};
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        skip_because("/proc is not mounted");
    for (struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > 2)
            count_descriptor(&counts, descriptor);
    }
    closedir(directory);
    return counts;
}
