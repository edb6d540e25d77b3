/* Does each kind of work through library.h, for instructions.py to count with callgrind what runs
 * inside `counted`. After each it calls `report`, which prints the work's name and its messages. */
#include "library.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WARM_STEPS = 128, MESSAGES = 2048 };

unsigned arrivals;
static time_t ticks;

/* Takes the place of libc's. Plait does its chores whenever the coarse clock has moved, so here
 * that happens at each step of warming up, and never while counting, however slow the machine. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (clock != CLOCK_MONOTONIC_COARSE)
        return (int)syscall(SYS_clock_gettime, clock, now);
    *now = (struct timespec){.tv_sec = ticks / 100, .tv_nsec = ticks % 100 * 10000000};
    return 0;
}

void check(bool ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "bench_instructions: %s went wrong\n", what);
        exit(EXIT_FAILURE);
    }
}

static void nothing(unsigned count)
{
    (void)count;
}

static void await_arrivals(unsigned count)
{
    for (arrivals = 0; arrivals < count;)
        library_progress();
}

static void poll_in_vain(unsigned count)
{
    while (count-- > 0)
        library_progress();
}

static const struct work {
    const char *name;
    void (*post)(unsigned), (*send)(unsigned), (*receive)(unsigned);
    unsigned count;
    bool counts_sender;
} works[] = {
    {"send", library_post, library_send_tagged, library_wait, BURST, true},
    {"receive", library_post, library_send_tagged, library_wait, BURST, false},
    {"callback", library_post_with_callbacks, library_send_tagged, await_arrivals, BURST, false},
    {"callback-alone", library_post_with_callbacks, library_send_tagged, await_arrivals, 1, false},
    {"am-send", nothing, library_send_active, await_arrivals, BURST, true},
    {"am-receive", nothing, library_send_active, await_arrivals, BURST, false},
    {"am-alone", nothing, library_send_active, await_arrivals, 1, false},
    {"put", nothing, library_put, nothing, BURST, true},
    {"idle", nothing, nothing, poll_in_vain, BURST, false},
};

typedef void runner(void (*step)(unsigned), unsigned count);

static void uncounted(void (*step)(unsigned), unsigned count)
{
    step(count);
}

static void counted(void (*step)(unsigned), unsigned count)
{
    step(count);
    check(count > 0, "a step"); /* Keeps this a call of its own, and not a jump or a twin. */
}

static void report(const char *name)
{
    check(printf("%s %d\n", name, MESSAGES) > 0, "printing");
}

static void take_step(const struct work *work, runner *measure)
{
    runner *sender = work->counts_sender ? measure : uncounted;
    runner *receiver = work->counts_sender ? uncounted : measure;
    library_progress_sender();
    receiver(work->post, work->count);
    sender(work->send, work->count);
    receiver(work->receive, work->count);
}

int main(void)
{
    /* Volatile, so that these are neither inlined nor cloned under other names. */
    runner *volatile measure = counted;
    void (*volatile finish)(const char *) = report;
    library_open();
    for (const struct work *work = works; work < works + sizeof works / sizeof *works; work++) {
        for (int step = 0; step < WARM_STEPS; step++) {
            ticks++;
            take_step(work, uncounted);
        }
        for (unsigned done = 0; done < MESSAGES; done += work->count)
            take_step(work, measure);
        finish(work->name);
    }
    library_close();
    return EXIT_SUCCESS;
}
