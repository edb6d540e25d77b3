/* The simulated kernels: virtual time, hosts, processes and their descriptors. With socket.c, this
 * is what the library gets in place of base/system.c. */
#ifndef SIM_KERNEL_H
#define SIM_KERNEL_H

#include "base/system.h"
#include "sim/seed.h"

#define BOOT_TIME (1000 * SECOND)
#define NEVER UINT64_MAX

enum { HOSTS_MAX = 2048, PROCESSES_MAX = 2048, RAILS_MAX = 3, DESCRIPTORS_MAX = 16384 };

struct host {
    unsigned index;
    uint64_t boot;
    uint16_t next_port;
    bool off;
    bool mute;   /* a firewall drops its dials */
    bool decoys; /* it has a container bridge, and an interface that no other host reaches */
    uint64_t down_until[RAILS_MAX];
    struct list listeners;
};

enum descriptor_kind { FREE, POLL, EVENT, TIMER, CARRIERS, PIPE_OUT, PIPE_IN, SOCKET };

struct descriptor {
    enum descriptor_kind kind;
    int poll; /* the set that it is in, or 0 */
    struct epoll_event interest;
    uint64_t due;       /* from when an event, a timer or carriers are readable */
    struct iovec piped; /* at a pipe's PIPE_OUT, whose PIPE_IN is the next descriptor */
    struct socket *socket;
};

struct process {
    char name;
    struct host *host;
    bool dead;
    bool stirred; /* one of its descriptors may have become ready */
    int top;      /* all from here on are free */
    size_t capacity;
    struct descriptor *descriptors; /* they move when one is opened */
};

struct kernel {
    uint64_t now, call_time;
    struct process *running;
    struct host hosts[HOSTS_MAX];
    /* While a process sleeps in the library: lets the others do something before this time. */
    void (*yield)(uint64_t limit);
};

extern struct kernel kernel;

void kernel_boot(unsigned hosts_max, void (*yield)(uint64_t limit));
void kernel_halt(void);

/* Alarms ring by their time, and those of one time in the order in which they were set. */
void kernel_alarm(uint64_t time, void (*ring)(void *subject), void *subject);
/* The same for a subject that is freed if the kernel halts first. */
void kernel_alarm_owning(uint64_t time, void (*ring)(void *subject), void *subject);
uint64_t kernel_next_alarm(void);
void kernel_run_until(uint64_t time);

void process_start(struct process *process, char name, struct host *host);
/* Ends the process's sockets as its death would. Its calls have no effect on others from now on. */
void process_kill(struct process *process);
bool process_is_woken(struct process *process, int poll);
size_t process_descriptors(const struct process *process);
/* Tells the processes of a host that an interface has changed. */
void kernel_announce_carriers(void *host);

/* For the system calls. Each takes a moment, in which the network goes on. */
int descriptor_open(enum descriptor_kind kind);
struct descriptor *descriptor_use(int fd, enum descriptor_kind kind);

#endif
