/* The table of setups, and the seccomp filters that deny system calls. */
#include "support/setup.h"

#include "support/cards.h"
#include "support/check.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define SHM .transport = "shm", .device = "memory", .settings = {"DEVICES=lo", "TRANSPORTS=shm"}
#define TCP(...) \
    .transport = "tcp", .device = "lo", .settings = {"DEVICES=lo", "TRANSPORTS=tcp", __VA_ARGS__}
/* The TCP socket only sets the lanes up. A guest can stall, which must not pass for a dead lane. */
#define VERBS(devices)                                         \
    .transport = "verbs", .family = AF_INET, .in_guest = true, \
    .settings = {devices, "TRANSPORTS=verbs", "TCP_FAMILY=ipv4", "VERBS_TIMEOUT=60s"}

static const struct setup setups[] = {
    {.name = "self", .transport = "self", .device = "memory", .settings = {"DEVICES=lo"}},
    {.name = "shm", SHM},
    {.name = "shm-denied", SHM, .denied = {COPY_BOTH, COPY_BOTH}},
    {.name = "shm-read-denied", SHM, .denied = {COPY_READ, COPY_READ}},
    {.name = "shm-write-denied", SHM, .denied = {COPY_WRITE, COPY_WRITE}},
    {.name = "shm-sender-denied", SHM, .denied = {COPY_BOTH, 0}},
    {.name = "shm-receiver-denied", SHM, .denied = {0, COPY_BOTH}},
    {.name = "shm-unfenced", SHM, .unfenced = {true, true}},
    {.name = "shm-sender-unfenced", SHM, .unfenced = {true, false}},
    {.name = "shm-receiver-unfenced", SHM, .unfenced = {false, true}},
    {.name = "tcp4", TCP("TCP_FAMILY=ipv4"), .family = AF_INET},
    {.name = "tcp6", TCP("TCP_FAMILY=ipv6"), .family = AF_INET6},
    /* Every worker is shared and has a progress thread. */
    {.name = "shm-threaded",
     .transport = "shm",
     .device = "memory",
     .threaded = true,
     .settings = {"DEVICES=lo", "TRANSPORTS=shm", "PROGRESS_THREAD=1"}},
    {.name = "tcp4-threaded",
     TCP("TCP_FAMILY=ipv4", "PROGRESS_THREAD=1"),
     .family = AF_INET,
     .threaded = true},
    {.name = "verbs", VERBS("DEVICES=lo,rxe0"), .device = "rxe0:1"},
    {.name = "verbs-rails", VERBS("DEVICES=lo,rxe0,rxe1")},
    /* For scenarios that choose their cards themselves, and may fall back on TCP. */
    {.name = "verbs-tcp",
     .transport = "any",
     .in_guest = true,
     .settings = {"TRANSPORTS=verbs,tcp"}},
    /* The roles share a worker, as over self, but what carries their traffic is not checked. */
    {.name = "one-worker", .transport = "self", .settings = {"DEVICES=lo"}},
    /* For scenarios that choose the transport themselves. */
    {.name = "local", .transport = "any", .settings = {"DEVICES=lo"}},
    /* Every device: only for scenarios in network namespaces of their own. */
    {.name = "defaults", .transport = "any"},
};

const struct setup *setup_find(const char *name)
{
    for (size_t i = 0; i < COUNT(setups); i++)
        if (strcmp(setups[i].name, name) == 0)
            return &setups[i];
    print_error("The arguments are a setup and, if you like, a pattern. The setups are:\n");
    for (size_t i = 0; i < COUNT(setups); i++)
        print_error("    %s\n", setups[i].name);
    exit(EXIT_FAILURE);
}

void setup_require(const struct setup *setup)
{
    if (setup->in_guest)
        cards_counter("rcvd_pkts");
    if (setup->family != AF_INET6)
        return;
    struct sockaddr_in6 loopback = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    int descriptor = socket(AF_INET6, SOCK_STREAM, 0);
    if (descriptor < 0 || bind(descriptor, (struct sockaddr *)&loopback, sizeof loopback) != 0)
        skip_because("the loopback device has no IPv6 address");
    close(descriptor);
}

/* Where the masked bits of the call's first argument equal `first`. */
static void deny(unsigned number, uint32_t mask, uint32_t first)
{
    size_t low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 (uint32_t)(offsetof(struct seccomp_data, args) + low_half)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) != 0)
        skip_because("seccomp filters are not available");
    assert_int_equal(syscall(number, (long)first, NULL, 0L, NULL, 0L, 0L), -1);
    assert_int_equal(errno, EPERM);
}

void deny_system_call(unsigned number)
{
    deny(number, 0, 0);
}

void deny_socket_family(unsigned family)
{
    deny(SYS_socket, UINT32_MAX, family);
}

void setup_restrict(const struct setup *setup, unsigned role)
{
    /* Yama keeps siblings out of each other's memory unless they name a common ancestor. */
    prctl(PR_SET_PTRACER, (long)getppid(), 0L, 0L, 0L);
    if (setup->denied[role % 2] & COPY_READ)
        deny_system_call(SYS_process_vm_readv);
    if (setup->denied[role % 2] & COPY_WRITE)
        deny_system_call(SYS_process_vm_writev);
    if (setup->unfenced[role % 2])
        deny_system_call(SYS_membarrier);
}
