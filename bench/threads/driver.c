/* Measures threads on one shared worker, through library.h, and prints one number.
 *
 *     PROGRAM put|tag|tag-here SENDERS POLLERS SECONDS   8-byte messages a second, in all
 *     PROGRAM idle PEERS 0 SECONDS                       the process's share of a core, asleep
 *
 * Senders and then pollers are pinned to the allowed CPUs in turn. A receiver has an unshared
 * worker. It is a child on the first sender's CPU, which sleeps during puts, since they go to
 * mapped memory; or for tag-here each sender has one, and drains it after each batch. Whoever waits
 * and finds nothing to do yields its CPU, but a poller never does. */
#include "library.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS_MAX = 32, PLACE_SIZE = REGION_SIZE / THREADS_MAX, BATCH = 32, GRACE_SECONDS = 30 };

/* Marks the last message, which says how many came before it. */
#define LAST (UINT64_C(1) << 63)

enum work { TAG, TAG_HERE, PUT, IDLE };

struct receiver {
    int socket;            /* To a child, */
    struct worker *worker; /* or else it is here. */
    struct peer *peer;
};

struct thread {
    _Alignas(128) pthread_t handle;
    unsigned index;
    uint64_t count;
};

static enum work work;
static unsigned senders, pollers;
static double seconds;
static cpu_set_t allowed;
static struct worker *worker;
static struct receiver receivers[THREADS_MAX];
static struct thread threads[THREADS_MAX];
static pthread_barrier_t start;
static _Alignas(128) atomic_bool stop;

void give_up(const char *why)
{
    fprintf(stderr, "bench_threads: %s\n", why);
    _exit(EXIT_FAILURE);
}

static void check(bool ok, const char *why)
{
    if (!ok)
        give_up(why);
}

void *allocate(size_t size)
{
    size = (size + 127) / 128 * 128;
    void *memory = aligned_alloc(128, size);
    if (!memory)
        give_up("out of memory");
    return memset(memory, 0, size);
}

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void pin(unsigned index)
{
    index %= (unsigned)CPU_COUNT(&allowed);
    size_t cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || index-- > 0)
        cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    check(sched_setaffinity(0, sizeof one, &one) == 0, "cannot pin a thread");
}

static void say(int socket, const void *data, size_t size)
{
    check(send(socket, data, size, MSG_NOSIGNAL) == (ssize_t)size, "the other process has gone");
}

static void hear(int socket, void *data, size_t size)
{
    check(recv(socket, data, size, MSG_WAITALL) == (ssize_t)size, "the other process has gone");
}

/* `other` is a worker whose progress the operation may need too, or NULL. */
static inline void finish(struct worker *own, unsigned slot, bool ended, struct worker *other)
{
    while (!ended && !library_has_ended(own, slot))
        if (library_progress(own) + (other ? library_progress(other) : 0) == 0)
            sched_yield();
}

static void receive_until_the_last(void)
{
    static uint64_t words[SLOTS];
    bool ended[SLOTS];
    for (unsigned slot = 0; slot < SLOTS; slot++)
        ended[slot] = library_receive(worker, slot, &words[slot]);
    for (uint64_t count = 0;; count++) {
        unsigned slot = count % SLOTS;
        finish(worker, slot, ended[slot], NULL);
        if (words[slot] & LAST) {
            check(words[slot] == (LAST | count), "messages were lost");
            return;
        }
        ended[slot] = library_receive(worker, slot, &words[slot]);
    }
}

static _Noreturn void be_receiver(int socket)
{
    static struct offer offer;
    pin(0);
    uint64_t *region;
    worker = library_open(false, &offer, &region);
    memset(region, 0, REGION_SIZE);
    say(socket, &offer, sizeof offer);
    receive_until_the_last();
    say(socket, "", 1);
    hear(socket, threads, sizeof threads);
    for (unsigned i = 0; work == PUT && i < senders; i++)
        check(region[i * (PLACE_SIZE / sizeof *region)] == threads[i].count, "puts were lost");
    _exit(EXIT_SUCCESS);
}

/* Takes the greeting or a batch, whose words count on from `first`. */
static void drain(const struct receiver *receiver, uint64_t first, unsigned count)
{
    uint64_t words[BATCH];
    bool ended[BATCH];
    for (unsigned slot = 0; slot < count; slot++)
        ended[slot] = library_receive(receiver->worker, slot, &words[slot]);
    for (unsigned slot = 0; slot < count; slot++) {
        finish(receiver->worker, slot, ended[slot], NULL);
        check(words[slot] == first + slot, "messages were lost");
    }
}

static void *run_thread(void *argument)
{
    struct thread *me = argument;
    unsigned slot = me->index;
    const struct receiver *receiver = &receivers[work == TAG_HERE ? slot : 0];
    pin(slot);
    pthread_barrier_wait(&start);
    while (!atomic_load_explicit(&stop, memory_order_relaxed)) {
        if (slot >= senders) {
            library_progress(worker);
            continue;
        }
        for (unsigned i = 0; i < BATCH; i++) {
            me->count++;
            bool ended = work == PUT ? library_put(receiver->peer, slot, (size_t)slot * PLACE_SIZE,
                                                   &me->count)
                                     : library_send(receiver->peer, slot, &me->count);
            finish(worker, slot, ended, receiver->worker);
        }
        if (work == TAG_HERE)
            drain(receiver, me->count - BATCH + 1, BATCH);
    }
    return NULL;
}

static void greet(struct receiver *receiver)
{
    static struct offer offer;
    const uint64_t word = 0;
    uint64_t *region;
    if (work == TAG_HERE)
        receiver->worker = library_open(false, &offer, &region);
    else
        hear(receiver->socket, &offer, sizeof offer);
    struct peer *peer = receiver->peer = library_connect(worker, &offer);
    finish(worker, 0, library_send(peer, 0, &word), receiver->worker);
    finish(worker, 0, library_put(peer, 0, 0, &word), receiver->worker);
    finish(worker, 0, library_flush(peer, 0), receiver->worker);
    if (work == TAG_HERE)
        drain(receiver, word, 1);
}

/* Returns once the receiver has had the greeting and this many more, and has gone to sleep. */
static void send_the_last(const struct receiver *receiver, uint64_t count)
{
    const uint64_t word = LAST | (1 + count);
    char confirmation;
    finish(worker, 0, library_send(receiver->peer, 0, &word), NULL);
    hear(receiver->socket, &confirmation, 1);
}

static double measure_rate(void)
{
    if (work == PUT)
        send_the_last(&receivers[0], 0);
    pthread_barrier_init(&start, NULL, senders + pollers + 1);
    for (unsigned i = 0; i < senders + pollers; i++) {
        threads[i].index = i;
        check(pthread_create(&threads[i].handle, NULL, run_thread, &threads[i]) == 0,
              "cannot start a thread");
    }
    double began = read_clock(CLOCK_MONOTONIC);
    pthread_barrier_wait(&start);
    usleep((useconds_t)(seconds * 1e6));
    stop = true;
    uint64_t count = 0;
    for (unsigned i = 0; i < senders + pollers; i++) {
        pthread_join(threads[i].handle, NULL);
        count += threads[i].count;
    }
    if (work == TAG)
        send_the_last(&receivers[0], count);
    else if (work == PUT)
        finish(worker, 0, library_flush(receivers[0].peer, 0), NULL);
    return (double)count / (read_clock(CLOCK_MONOTONIC) - began);
}

static double measure_idleness(unsigned peers)
{
    for (unsigned i = 0; i < peers; i++)
        send_the_last(&receivers[i], 0);
    double began = read_clock(CLOCK_MONOTONIC);
    double used = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    usleep((useconds_t)(seconds * 1e6));
    return (read_clock(CLOCK_PROCESS_CPUTIME_ID) - used) / (read_clock(CLOCK_MONOTONIC) - began);
}

static void read_arguments(int count, char **arguments)
{
    static const char usage[] =
        "the arguments are put, tag, tag-here or idle; 1 to 16 senders or peers; "
        "0 to 16 pollers; and up to 60 seconds";
    static const char *const names[] = {
        [TAG] = "tag", [TAG_HERE] = "tag-here", [PUT] = "put", [IDLE] = "idle"};
    check(count == 5, usage);
    for (work = TAG; strcmp(arguments[1], names[work]) != 0; work++)
        check(work != IDLE, usage);
    senders = (unsigned)strtoul(arguments[2], NULL, 10);
    pollers = (unsigned)strtoul(arguments[3], NULL, 10);
    seconds = strtod(arguments[4], NULL);
    check(senders >= 1 && senders <= THREADS_MAX / 2 && pollers <= THREADS_MAX / 2 && seconds > 0 &&
              seconds <= 60,
          usage);
}

int main(int count, char **arguments)
{
    read_arguments(count, arguments);
    check(sched_getaffinity(0, sizeof allowed, &allowed) == 0, "cannot read the allowed CPUs");
    unsigned lifetime = (unsigned)seconds + GRACE_SECONDS;
    unsigned peers = work == IDLE ? senders : work != TAG_HERE;
    for (unsigned i = 0; i < peers; i++) {
        int sockets[2];
        check(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0, "cannot make a socket");
        pid_t child = fork();
        check(child >= 0, "cannot fork");
        close(sockets[child != 0]);
        if (child == 0) {
            alarm(lifetime);
            be_receiver(sockets[1]);
        }
        receivers[i].socket = sockets[0];
    }
    static struct offer own;
    uint64_t *region;
    alarm(lifetime);
    worker = library_open(true, &own, &region);
    for (unsigned i = 0; i < (work == TAG_HERE ? senders : peers); i++)
        greet(&receivers[i]);
    double result = work == IDLE ? measure_idleness(peers) : measure_rate();
    for (unsigned i = 0; i < peers; i++)
        say(receivers[i].socket, threads, sizeof threads);
    for (int status; wait(&status) > 0;)
        check(status == 0, "a receiver failed");
    printf("%.9g\n", result);
    fflush(stdout);
    _exit(EXIT_SUCCESS); /* The worker is still open, which UCX's destructors would remark on. */
}
