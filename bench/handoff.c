/* Measures eight processes on one core that pass a token round: through plait_wait, and through
 * pipes, which cost little more than the context switch. */
#include <plait/plait.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PROCESSES = 8, WARM_LAPS = 500, LAPS = 5000, TIMEOUT_MS = 10000, LIFETIME_SECONDS = 120 };

struct member {
    int from_previous, to_next;
    plait_worker *worker;
    plait_endpoint *previous;
};

static void check(bool ok, const char *why)
{
    if (!ok) {
        fprintf(stderr, "bench_handoff: %s\n", why ? why : plait_last_error());
        exit(EXIT_FAILURE);
    }
}

static void pass_by_pipe(const struct member *member, bool sends)
{
    char token = 0;
    ssize_t moved =
        sends ? write(member->to_next, &token, 1) : read(member->from_previous, &token, 1);
    check(moved == 1, "a neighbour has gone");
}

static void pass_by_plait(const struct member *member, bool sends)
{
    plait_request request = PLAIT_REQUEST_INIT;
    uint64_t token = 0;
    plait_buffer buffer = plait_bytes(&token, sizeof token);
    if (sends)
        plait_tag_send(member->previous, 0, buffer, &request);
    else
        plait_tag_receive(member->worker, NULL, 0, PLAIT_TAG_EXACT, buffer, &request);
    check(plait_wait(member->worker, &request, TIMEOUT_MS) == PLAIT_OK, NULL);
}

/* Returns the microseconds per hop. */
static double circulate(const struct member *member, bool first,
                        void (*pass)(const struct member *, bool))
{
    struct timespec start = {0};
    struct timespec end;
    for (int lap = -WARM_LAPS; lap < LAPS; lap++) {
        if (lap == 0)
            clock_gettime(CLOCK_MONOTONIC, &start);
        pass(member, first);
        pass(member, !first);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    double elapsed =
        (double)(end.tv_sec - start.tv_sec) * 1e6 + (double)(end.tv_nsec - start.tv_nsec) / 1e3;
    return elapsed / LAPS / PROCESSES;
}

static void take_part(struct member *member, bool first)
{
    static const char *const settings[] = {"DEVICES=lo", NULL};
    plait_context *context;
    char address[PLAIT_ADDRESS_MAX];
    size_t size;
    check(plait_context_open(&(plait_context_options){.struct_size = sizeof(plait_context_options),
                                                      .settings = settings},
                             &context) == PLAIT_OK &&
              plait_worker_open(context, NULL, &member->worker) == PLAIT_OK,
          NULL);
    const void *own = plait_worker_address(member->worker, &size);
    check(write(member->to_next, own, size) > 0 && read(member->from_previous, address, size) > 0,
          "cannot exchange addresses");
    check(plait_endpoint_open(member->worker, address, size, NULL, &member->previous) == PLAIT_OK,
          NULL);

    double by_pipe = circulate(member, first, pass_by_pipe);
    double by_plait = circulate(member, first, pass_by_plait);
    plait_endpoint_info info = {.struct_size = sizeof info};
    plait_endpoint_query(member->previous, &info);
    if (first)
        printf("%d processes on one core, per hop: %.2f us over %s, %.2f us through pipes\n",
               PROCESSES, by_plait, info.transport, by_pipe);
    check(plait_worker_close(member->worker, TIMEOUT_MS) == PLAIT_OK, NULL);
    plait_context_close(context);
}

int main(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    check(sched_setaffinity(0, sizeof one, &one) == 0, "cannot pin to one core");
    int pipes[PROCESSES][2];
    for (int i = 0; i < PROCESSES; i++)
        check(pipe(pipes[i]) == 0, "cannot make a pipe");
    int index = PROCESSES - 1;
    for (; index > 0; index--) {
        pid_t child = fork();
        check(child >= 0, "cannot fork");
        if (child == 0)
            break;
    }
    alarm(LIFETIME_SECONDS);
    take_part(&(struct member){.from_previous = pipes[index][0],
                               .to_next = pipes[(index + 1) % PROCESSES][1]},
              index == 0);
    for (int status; index == 0 && wait(&status) > 0;)
        check(status == 0, "a process failed");
    return EXIT_SUCCESS;
}
