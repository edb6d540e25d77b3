/* Time, alarms and descriptors, and the system calls that need no more than those. */
#include "sim/kernel.h"

#include "sim/tcp.h"

#include <errno.h>
#include <stdlib.h>

enum { FIRST_FD = 3, PIPE_SIZE = 256 * 1024 };
#define TICK (4 * MILLISECOND)
#define CALL_TIME 300

struct alarm {
    uint64_t time, order;
    void (*ring)(void *subject);
    void *subject;
    bool owning;
};

struct kernel kernel;

static struct {
    struct alarm *heap;
    size_t count, capacity;
    uint64_t order;
} alarms;

static struct process *processes[PROCESSES_MAX];
static size_t process_count;

void kernel_boot(unsigned hosts_max, void (*yield)(uint64_t limit))
{
    kernel.now = BOOT_TIME;
    kernel.call_time = CALL_TIME;
    kernel.yield = yield;
    process_count = 0;
    for (unsigned i = 0; i < hosts_max; i++) {
        kernel.hosts[i] = (struct host){.index = i, .boot = draw()};
        pl_list_init(&kernel.hosts[i].listeners);
    }
}

void kernel_halt(void)
{
    for (size_t i = 0; i < alarms.count; i++)
        if (alarms.heap[i].owning)
            free(alarms.heap[i].subject);
    alarms.count = 0;
    for (size_t i = 0; i < process_count; i++)
        free(processes[i]->descriptors);
    sockets_free();
    network_free();
}

static bool rings_before(const struct alarm *a, const struct alarm *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static void push(struct alarm alarm)
{
    if (alarms.count == alarms.capacity) {
        alarms.capacity = 2 * alarms.capacity + 256;
        alarms.heap = reallocarray(alarms.heap, alarms.capacity, sizeof alarm);
        REQUIRE(alarms.heap, "no memory is left for alarms");
    }
    size_t at = alarms.count++;
    for (; at > 0 && rings_before(&alarm, &alarms.heap[(at - 1) / 2]); at = (at - 1) / 2)
        alarms.heap[at] = alarms.heap[(at - 1) / 2];
    alarms.heap[at] = alarm;
}

static struct alarm pop(void)
{
    struct alarm *heap = alarms.heap;
    struct alarm first = heap[0];
    struct alarm last = heap[--alarms.count];
    size_t at = 0;
    for (size_t child = 1; child < alarms.count; at = child, child = 2 * at + 1) {
        child += child + 1 < alarms.count && rings_before(&heap[child + 1], &heap[child]);
        if (!rings_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void kernel_alarm(uint64_t time, void (*ring)(void *), void *subject)
{
    push((struct alarm){time, alarms.order++, ring, subject, false});
}

void kernel_alarm_owning(uint64_t time, void (*ring)(void *), void *subject)
{
    push((struct alarm){time, alarms.order++, ring, subject, true});
}

uint64_t kernel_next_alarm(void)
{
    return alarms.count > 0 ? alarms.heap[0].time : NEVER;
}

void kernel_run_until(uint64_t time)
{
    while (kernel_next_alarm() <= time) {
        struct alarm alarm = pop();
        kernel.now = pl_max(kernel.now, alarm.time);
        alarm.ring(alarm.subject);
    }
    kernel.now = pl_max(kernel.now, time);
}

/* Processes. */

void process_start(struct process *process, char name, struct host *host)
{
    process->name = name;
    process->host = host;
    process->top = FIRST_FD;
    processes[process_count++] = process;
}

void process_kill(struct process *process)
{
    for (int fd = FIRST_FD; fd < process->top; fd++) {
        struct descriptor *descriptor = &process->descriptors[fd];
        if (descriptor->kind != SOCKET)
            continue;
        socket_close(descriptor->socket);
        descriptor->socket = socket_create(process->host);
    }
    process->dead = true;
}

size_t process_descriptors(const struct process *process)
{
    size_t count = 0;
    for (int fd = FIRST_FD; fd < process->top; fd++)
        count += process->descriptors[fd].kind != FREE;
    return count;
}

void kernel_announce_carriers(void *host)
{
    for (size_t i = 0; i < process_count; i++) {
        struct process *process = processes[i];
        for (int fd = FIRST_FD; fd < process->top && process->host == host; fd++)
            if (process->descriptors[fd].kind == CARRIERS)
                process->descriptors[fd].due = 0;
        process->stirred = true;
    }
}

static int open_at(int fd, enum descriptor_kind kind)
{
    struct process *process = kernel.running;
    REQUIRE(fd < DESCRIPTORS_MAX, "%c has %d descriptors open", process->name, fd);
    if ((size_t)fd >= process->capacity) {
        process->capacity = 2 * process->capacity + 32;
        process->descriptors =
            reallocarray(process->descriptors, process->capacity, sizeof(struct descriptor));
        REQUIRE(process->descriptors, "no memory is left for descriptors");
    }
    process->top += fd == process->top;
    process->descriptors[fd] = (struct descriptor){.kind = kind, .due = NEVER};
    return fd;
}

int descriptor_open(enum descriptor_kind kind)
{
    int fd = FIRST_FD;
    while (fd < kernel.running->top && kernel.running->descriptors[fd].kind != FREE)
        fd++;
    return open_at(fd, kind);
}

static struct descriptor *use_any(int fd)
{
    struct process *process = kernel.running;
    REQUIRE(fd >= FIRST_FD && fd < process->top && process->descriptors[fd].kind != FREE,
            "%c uses descriptor %d, which is not open", process->name, fd);
    kernel_run_until(kernel.now + kernel.call_time);
    return &process->descriptors[fd];
}

struct descriptor *descriptor_use(int fd, enum descriptor_kind kind)
{
    struct descriptor *descriptor = use_any(fd);
    REQUIRE(descriptor->kind == kind, "descriptor %d is of the wrong kind", fd);
    return descriptor;
}

void pl_sys_close(int *fd)
{
    struct process *process = kernel.running;
    if (*fd < 0)
        return;
    struct descriptor *descriptor = use_any(*fd);
    if (descriptor->kind == SOCKET)
        socket_close(descriptor->socket);
    *descriptor = (struct descriptor){.kind = FREE};
    while (process->top > FIRST_FD && process->descriptors[process->top - 1].kind == FREE)
        process->top--;
    *fd = -1;
}

/* Clocks. */

uint64_t pl_sys_now(void)
{
    return kernel.now;
}

uint64_t pl_sys_tick(void)
{
    return kernel.now / TICK;
}

int pl_sys_random(uint64_t *value)
{
    *value = draw();
    return 0;
}

int pl_sys_location(struct location *location)
{
    *location = (struct location){kernel.running->host->boot, 1};
    return 0;
}

/* Readiness. */

static int gather(const struct process *process, int poll, struct epoll_event *events, int capacity)
{
    int count = 0;
    for (int fd = FIRST_FD; fd < process->top && count < capacity; fd++) {
        const struct descriptor *descriptor = &process->descriptors[fd];
        if (descriptor->poll != poll)
            continue;
        uint32_t ready = descriptor->due <= kernel.now ? EPOLLIN : 0;
        if (descriptor->kind == SOCKET)
            ready = socket_readiness(descriptor->socket);
        ready &= descriptor->interest.events | EPOLLERR | EPOLLHUP;
        if (ready)
            events[count++] = (struct epoll_event){ready, descriptor->interest.data};
    }
    return count;
}

bool process_is_woken(struct process *process, int poll)
{
    struct epoll_event event;
    process->stirred = process->stirred && gather(process, poll, &event, 1) > 0;
    return process->stirred;
}

int pl_sys_poll_open(void)
{
    return descriptor_open(POLL);
}

int pl_sys_poll_change(int poll, int operation, int fd, struct epoll_event *event)
{
    descriptor_use(poll, POLL);
    struct descriptor *descriptor = use_any(fd);
    REQUIRE(descriptor->poll == (operation == EPOLL_CTL_ADD ? 0 : poll),
            "descriptor %d is added to a set twice, or changed outside it", fd);
    descriptor->poll = operation == EPOLL_CTL_DEL ? 0 : poll;
    descriptor->interest = *event;
    kernel.running->stirred = true;
    return 0;
}

int pl_sys_poll_wait(int poll, struct epoll_event *events, int capacity, int timeout_ms)
{
    struct process *process = kernel.running;
    descriptor_use(poll, POLL);
    uint64_t limit = timeout_ms < 0 ? NEVER : kernel.now + (uint64_t)timeout_ms * MILLISECOND;
    while (!process_is_woken(process, poll) && kernel.now < limit) {
        kernel.yield(limit);
        kernel.running = process;
    }
    int count = process->stirred ? gather(process, poll, events, capacity) : 0;
    for (int i = 1; i < count; i++) {
        size_t other = below((size_t)i + 1);
        struct epoll_event event = events[i];
        events[i] = events[other];
        events[other] = event;
    }
    return count;
}

int pl_sys_event_open(void)
{
    return descriptor_open(EVENT);
}

void pl_sys_event_signal(int fd)
{
    descriptor_use(fd, EVENT)->due = 0;
    kernel.running->stirred = true;
}

int pl_sys_timer_open(void)
{
    return descriptor_open(TIMER);
}

static void stir(void *process)
{
    ((struct process *)process)->stirred = true;
}

void pl_sys_timer_set(int fd, uint64_t time)
{
    descriptor_use(fd, TIMER)->due = time;
    kernel_alarm(time, stir, kernel.running);
}

void pl_sys_drain(int fd)
{
    struct descriptor *descriptor = use_any(fd);
    if (descriptor->due <= kernel.now)
        descriptor->due = NEVER;
}

int pl_sys_carriers_open(void)
{
    return descriptor_open(CARRIERS);
}

void pl_sys_carriers_drain(int fd)
{
    descriptor_use(fd, CARRIERS)->due = NEVER;
}

/* Pipes. One holds a single piece, by reference. */

int pl_sys_pipe_open(int *pipe, int size)
{
    (void)size;
    if (one_in(16))
        return -EMFILE;
    pipe[0] = open_at(kernel.running->top, PIPE_OUT);
    pipe[1] = open_at(kernel.running->top, PIPE_IN);
    return 0;
}

ssize_t pl_sys_pipe_lend(int pipe, const struct iovec *piece)
{
    descriptor_use(pipe, PIPE_IN);
    struct iovec *piped = &descriptor_use(pipe - 1, PIPE_OUT)->piped;
    if (piped->iov_len > 0)
        return -EAGAIN;
    *piped = (struct iovec){piece->iov_base, pl_min(piece->iov_len, PIPE_SIZE)};
    return (ssize_t)piped->iov_len;
}

ssize_t pl_sys_pipe_send(int pipe, int socket, size_t size, bool more)
{
    (void)more;
    struct iovec *piped = &descriptor_use(pipe, PIPE_OUT)->piped;
    struct iovec piece = {piped->iov_base, pl_min(size, piped->iov_len)};
    ssize_t sent = tcp_write(descriptor_use(socket, SOCKET)->socket, &piece, 1, true);
    if (sent > 0)
        *piped = (struct iovec){(uint8_t *)piped->iov_base + sent, piped->iov_len - (size_t)sent};
    return sent;
}
