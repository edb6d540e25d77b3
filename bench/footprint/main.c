/* The benchmark's network, its processes and its table. */
#include "footprint/footprint.h"
#include "testbed/sandbox.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OPENINGS = 21, LIFETIME_SECONDS = 1800, SKIPPED = 77 };

static atomic_uint *misses;
static const char *ucx;
static bool untimed;

void check(bool ok, const char *why)
{
    if (!ok) {
        fprintf(stderr, "bench_footprint: %s\n", why ? why : plait_last_error());
        exit(EXIT_FAILURE);
    }
}

double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void report(double figure, double target, const char *unit, const char *format, ...)
{
    char what[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    if (untimed && (strcmp(unit, "ms") == 0 || strcmp(unit, "x") == 0))
        target = 0;
    printf("%-66s %9.*f %-3s", what, figure < 100 ? 2 : 0, figure, unit);
    if (target > 0)
        printf("  %s under %g", figure < target ? "is" : "IS NOT", target);
    printf("\n");
    fflush(stdout);
    *misses += target > 0 && !(figure < target);
}

void *share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(memory != MAP_FAILED, "cannot map memory");
    return memory;
}

pid_t start_child(void)
{
    pid_t child = fork();
    check(child >= 0, "cannot fork");
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    return child;
}

void await_children(void)
{
    for (int status; wait(&status) > 0;)
        check(status == 0, "a process failed");
}

plait_context *open_context(const char *transports)
{
    const char *settings[] = {transports, NULL};
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    plait_context *context = NULL;
    check(plait_context_open(&options, &context) == PLAIT_OK, NULL);
    return context;
}

plait_worker *open_worker(plait_context *context, struct address *address)
{
    plait_worker *worker = NULL;
    size_t size = 0;
    check(plait_worker_open(context, NULL, &worker) == PLAIT_OK, NULL);
    const void *own = plait_worker_address(worker, &size);
    if (address)
        memcpy(address->bytes, own, size);
    return worker;
}

plait_endpoint *open_endpoint(plait_worker *worker, const struct address *address)
{
    plait_endpoint *endpoint = NULL;
    check(plait_endpoint_open(worker, address, sizeof *address, NULL, &endpoint) == PLAIT_OK, NULL);
    return endpoint;
}

void finish(plait_worker *worker, plait_request *request)
{
    plait_status status = plait_wait(worker, request, PATIENCE_MS);
    check(status == PLAIT_OK, status == PLAIT_PENDING ? "an operation hangs" : NULL);
}

static int compare(const void *one, const void *other)
{
    double difference = *(const double *)one - *(const double *)other;
    return (difference > 0) - (difference < 0);
}

static void run_opening(const char *api, const char *library, char *line, size_t capacity)
{
    int ends[2];
    check(pipe(ends) == 0, "cannot make a pipe");
    if (start_child() == 0) {
        dup2(ends[1], STDOUT_FILENO);
        unsetenv("GLIBC_TUNABLES");
        execl(OPENING, OPENING, api, library, NULL);
        check(false, "cannot run " OPENING);
    }
    await_children();
    ssize_t size = read(ends[0], line, capacity - 1);
    line[size > 0 ? size : 0] = 0;
    close(ends[0]);
    close(ends[1]);
}

static void measure_library(const char *api, const char *library)
{
    static const struct {
        const char *what, *unit;
        double target;
    } rows[] = {{"loading", "ms", 0},
                {"opening a context and a worker", "ms", 2},
                {"resident memory that both add", "KiB", 1024},
                {"threads that they add", "", 1}};
    double figures[4][OPENINGS];
    for (size_t run = 0; run < OPENINGS; run++) {
        char line[256];
        char *at = line;
        run_opening(api, library, line, sizeof line);
        for (size_t row = 0; row < 4; row++) {
            const char *start = at;
            figures[row][run] = strtod(start, &at);
            check(at != start, line);
        }
    }
    for (size_t row = 0; row < 4; row++) {
        qsort(figures[row], OPENINGS, sizeof(double), compare);
        report(figures[row][OPENINGS / 2], library == ucx ? 0 : rows[row].target, rows[row].unit,
               "%s%s", library == ucx ? "UCX: " : "", rows[row].what);
    }
}

static void measure_opening(void)
{
    measure_library("plait", LIBRARY);
    if (ucx)
        measure_library("ucp", ucx);
}

/* A host with three interfaces besides loopback, one of which has IPv6 too. */
static bool make_network(void)
{
    return sandbox_enter() && try_command("ip link set dev lo up") &&
           try_command("ip link add name third type veth peer name fourth") &&
           try_command("ip link set dev fourth up") && raise_device("left", 1, 1, AF_INET) &&
           raise_device("left", 1, 1, AF_INET6) && raise_device("right", 2, 1, AF_INET) &&
           raise_device("third", 3, 1, AF_INET) && await_running("left") &&
           await_running("right") && await_running("third");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*measure)(void);
    } parts[] = {{"opening", measure_opening},
                 {"flood", measure_floods},
                 {"unused", measure_unused},
                 {"idle", measure_idle},
                 {"crowd", measure_crowd}};
    enum { PARTS = sizeof parts / sizeof parts[0] };
    usage_prepare(argv);
    unsigned chosen = 0;
    for (int i = 1; i < argc; i++) {
        size_t part = 0;
        while (part < PARTS && strcmp(argv[i], parts[part].name) != 0)
            part++;
        if (part < PARTS)
            chosen |= 1U << part;
        else if (strcmp(argv[i], "untimed") == 0)
            untimed = true;
        else if (strchr(argv[i], '/'))
            ucx = argv[i];
        else
            check(false,
                  "the arguments are any of opening, flood, unused, idle, crowd and untimed, "
                  "and the path of UCX's libucp.so.0");
    }

    struct rlimit files;
    check(getrlimit(RLIMIT_NOFILE, &files) == 0, "cannot read the limit of descriptors");
    files.rlim_cur = files.rlim_max;
    check(setrlimit(RLIMIT_NOFILE, &files) == 0, "cannot raise the limit of descriptors");
    if (!make_network()) {
        fprintf(stderr, "bench_footprint: %s\n", sandbox_error());
        return getenv("CI") ? EXIT_FAILURE : SKIPPED;
    }
    alarm(LIFETIME_SECONDS);
    misses = share(sizeof *misses);
    for (size_t part = 0; part < PARTS; part++)
        if (chosen == 0 || chosen >> part & 1)
            parts[part].measure();
    return *misses == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
