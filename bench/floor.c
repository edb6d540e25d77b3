/* What this machine can do between two cores with no library in the way.
 *
 *     bench_floor SECONDS [NAME]...
 *
 * Prints each limit's name and its messages a second. A message has 8 bytes, or 1 MiB in a copy or
 * a stream, and a ping-pong has two. */
#include "machine.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOTS = 1024, CHUNK = 32768, CHUNKS = 8, BIG = 1 << 20, PING = 32, GRACE_SECONDS = 60 };

struct line {
    _Alignas(128) _Atomic uint64_t value;
};

struct slot {
    _Alignas(32) _Atomic uint64_t sequence;
    uint64_t tag, data;
};

static struct shared {
    _Alignas(4096) char chunks[CHUNKS][CHUNK];
    struct slot slots[SLOTS];
    struct line arrived, written, read, count;
} * shared;

static bool sends; /* The parent does, and its child receives. */
static pid_t other;
static int connection;
static _Alignas(4096) char source[BIG], target[BIG];

static void check(bool ok, const char *what)
{
    if (!ok) {
        perror(what);
        _exit(EXIT_FAILURE);
    }
}

/* Each of these acquires what the other process wrote before its store. */
static uint64_t load(_Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_acquire);
}

static void store(_Atomic uint64_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_release);
}

static void await(_Atomic uint64_t *word, uint64_t least)
{
    while (load(word) < least) {
    }
}

static void meet(void)
{
    static uint64_t arrivals;
    arrivals += 2;
    atomic_fetch_add(&shared->arrived.value, 1);
    await(&shared->arrived.value, arrivals);
}

static void bounce_line(size_t count)
{
    for (uint64_t i = 1; i <= count; i++) {
        if (sends) {
            store(&shared->written.value, i);
            await(&shared->read.value, i);
        } else {
            await(&shared->written.value, i);
            store(&shared->read.value, i);
        }
    }
}

static void stream_in_ring(size_t count)
{
    uint64_t freed = 0;
    for (uint64_t i = 0; i < count; i++) {
        struct slot *slot = &shared->slots[i % SLOTS];
        if (sends) {
            while (i - freed >= SLOTS)
                freed = load(&shared->read.value);
            slot->tag = slot->data = i;
            store(&slot->sequence, i + 1);
        } else {
            await(&slot->sequence, i + 1);
            check(slot->data == i, "the ring's data");
            if (i % 256 == 255)
                store(&shared->read.value, i + 1);
        }
    }
}

static void copy_locally(size_t count)
{
    for (size_t i = 0; sends && i < count; i++) {
        memcpy(target, source, BIG);
        __asm__ volatile("" : : "r"(target) : "memory");
    }
}

static void copy_in_pipeline(size_t count)
{
    for (uint64_t i = 0; i < count * (BIG / CHUNK); i++) {
        size_t offset = i * CHUNK % BIG;
        if (sends) {
            await(&shared->read.value, i < CHUNKS ? 0 : i - CHUNKS + 1);
            memcpy(shared->chunks[i % CHUNKS], source + offset, CHUNK);
            store(&shared->written.value, i + 1);
        } else {
            await(&shared->written.value, i + 1);
            memcpy(target + offset, shared->chunks[i % CHUNKS], CHUNK);
            store(&shared->read.value, i + 1);
        }
    }
}

/* The buffers have the same addresses in both processes. */
static void copy_across(size_t offset, size_t size)
{
    struct iovec from = {source + offset, size};
    struct iovec to = {target + offset, size};
    ssize_t copied = sends ? process_vm_writev(other, &from, 1, &to, 1, 0)
                           : process_vm_readv(other, &to, 1, &from, 1, 0);
    check(copied == (ssize_t)size, "copying between processes");
}

static void copy_on_one_core(size_t count)
{
    for (size_t i = 0; !sends && i < count; i++)
        copy_across(0, BIG);
}

static void copy_on_both_cores(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        copy_across(sends ? 0 : BIG / 2, BIG / 2);
        meet();
    }
}

static void move(bool sending, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved = sending ? send(connection, source + done, size - done, MSG_DONTWAIT)
                                : recv(connection, target + done, size - done, MSG_DONTWAIT);
        check(moved > 0 || (moved < 0 && errno == EAGAIN), "the socket");
        done += moved > 0 ? (size_t)moved : 0;
    }
}

static void bounce_on_socket(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        move(sends, PING);
        move(!sends, PING);
    }
}

static void stream_on_socket(size_t count)
{
    for (size_t i = 0; i < count; i++)
        move(sends, BIG);
}

static const struct limit {
    const char *name;
    void (*run)(size_t count);
    unsigned messages;
} limits[] = {
    {"cache-line", bounce_line, 2},
    {"ring", stream_in_ring, 1},
    {"memcpy", copy_locally, 1},
    {"pipelined-copy", copy_in_pipeline, 1},
    {"cross-copy-one-core", copy_on_one_core, 1},
    {"cross-copy-both-cores", copy_on_both_cores, 1},
    {"socket-ping-pong", bounce_on_socket, 2},
    {"socket-stream", stream_on_socket, 1},
};

/* The parent's clock decides how many steps both take. */
static void measure(const struct limit *limit, double seconds)
{
    alarm(GRACE_SECONDS + (unsigned)(10 * seconds));
    struct pace pace = {.seconds = seconds};
    for (size_t count = 1; count > 0; count = load(&shared->count.value)) {
        if (sends) {
            store(&shared->written.value, 0);
            store(&shared->read.value, 0);
            for (size_t i = 0; i < SLOTS; i++)
                store(&shared->slots[i].sequence, 0);
        }
        meet();
        double start = seconds_now();
        limit->run(count);
        meet();
        double took = seconds_now() - start;
        if (sends) {
            size_t next = next_count(&pace, count, took);
            store(&shared->count.value, next);
            if (next == 0)
                printf("%s %g\n", limit->name, (double)(count * limit->messages) / took);
        }
        meet();
    }
}

static void start_both(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(shared != MAP_FAILED, "mmap");
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, (void *)&address, &size) == 0,
          "listening");
    pid_t parent = getpid();
    pid_t child = fork();
    check(child >= 0, "fork");
    sends = child != 0;
    other = sends ? child : parent;
    alarm(GRACE_SECONDS);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, other); /* Fails where Yama is absent, and is then not needed. */
    check(pin_rank(!sends), "pinning");
    memset(source, 1, BIG);
    memset(target, 2, BIG);
    connection = sends ? accept(listener, NULL, NULL) : socket(AF_INET, SOCK_STREAM, 0);
    check(connection >= 0 && (sends || connect(connection, (void *)&address, size) == 0),
          "connecting");
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static const struct limit *limit_named(const char *name)
{
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++)
        if (strcmp(limits[i].name, name) == 0)
            return &limits[i];
    fprintf(stderr, "bench_floor: there is no limit named '%s'\n", name);
    exit(2);
}

int main(int count, char **arguments)
{
    double seconds = count > 1 ? strtod(arguments[1], NULL) : 0;
    if (!(seconds > 0 && seconds <= 3600)) {
        fputs("Usage: bench_floor SECONDS [NAME]...\n", stderr);
        return 2;
    }
    for (int i = 2; i < count; i++)
        limit_named(arguments[i]);
    start_both();
    for (size_t i = 0; count == 2 && i < sizeof limits / sizeof *limits; i++)
        measure(&limits[i], seconds);
    for (int i = 2; i < count; i++)
        measure(limit_named(arguments[i]), seconds);
    int status = 0;
    return sends && (wait(&status) != other || status != 0);
}
