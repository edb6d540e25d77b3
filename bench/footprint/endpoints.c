/* What each of 1,000 and of 10,000 endpoints costs. Every one leads to a worker of its own. */
#include "footprint/footprint.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    FEW = 1000,
    MANY = 10000,
    WARM = 128, /* Idle endpoints that come first and are not counted. They fill the pools. */
    WORKERS_PER_HOST = 1000,
    MESSAGE = 1000,
    REST_MS = 300
};

/* For each endpoint. */
struct cost {
    double heap, resident, descriptors, opening_us, closing_us;
};

struct stage {
    atomic_size_t ready;
    atomic_bool over;
    struct cost cost;
    struct address addresses[WARM + MANY];
};

static double processor_us(void)
{
    return seconds(CLOCK_PROCESS_CPUTIME_ID) * 1e6;
}

static struct cost use_so_far(void)
{
    return (struct cost){.heap = (double)usage_heap(),
                         .resident = (double)usage_status("RssAnon:"),
                         .descriptors = (double)usage_descriptors()};
}

/* Closes the worker. */
static struct cost conclude(plait_worker *worker, struct cost before, double opening_us,
                            size_t count, size_t closed)
{
    struct cost after = use_so_far();
    double start = processor_us();
    check(plait_worker_close(worker, PATIENCE_MS) == PLAIT_OK, NULL);
    return (struct cost){(after.heap - before.heap) / (double)count,
                         (after.resident - before.resident) / (double)count,
                         (after.descriptors - before.descriptors) / (double)count,
                         opening_us / (double)count, (processor_us() - start) / (double)closed};
}

static void report_times(const char *kind, const char *opening, const struct cost costs[2])
{
    for (size_t i = 0; i < 2; i++) {
        report(costs[i].opening_us, 0, "us", "%s of %d: %s", kind, i ? MANY : FEW, opening);
        report(costs[i].closing_us, 0, "us", "%s of %d: closing", kind, i ? MANY : FEW);
    }
    report((costs[1].opening_us + costs[1].closing_us) /
               (costs[0].opening_us + costs[0].closing_us),
           1.5, "x", "%s: that time at %d, against %d", kind, MANY, FEW);
}

/* Unused. */

void measure_unused(void)
{
    struct stage *stage = share(sizeof *stage);
    if (start_child() == 0) {
        plait_context *context = open_context(NULL);
        for (size_t i = 0; i < MANY; i++)
            plait_worker_abort(open_worker(context, &stage->addresses[i]));
        _Exit(EXIT_SUCCESS);
    }
    await_children();
    size_t size = 0;
    check(plait_address_size(stage->addresses, PLAIT_ADDRESS_MAX, &size) == PLAIT_OK, NULL);
    report((double)size, 0, "B", "an address");

    struct cost costs[2];
    for (size_t i = 0; i < 2; i++) {
        size_t count = i ? MANY : FEW;
        if (start_child() == 0) {
            plait_worker *worker = open_worker(open_context(NULL), NULL);
            for (size_t peer = 0; peer < count; peer++) /* It brings their pages in. */
                plait_address_size(&stage->addresses[peer], PLAIT_ADDRESS_MAX, &size);
            struct cost before = use_so_far();
            double start = processor_us();
            for (size_t peer = 0; peer < count; peer++)
                open_endpoint(worker, &stage->addresses[peer]);
            stage->cost = conclude(worker, before, processor_us() - start, count, count);
            _Exit(EXIT_SUCCESS);
        }
        await_children();
        costs[i] = stage->cost;
        report(costs[i].heap, 512, "B", "an unused endpoint of %zu: heap", count);
    }
    report_times("an unused endpoint", "opening", costs);
}

/* Idle. */

static unsigned char message[MESSAGE];

static void answer(plait_worker *worker, const plait_am *am, void *request)
{
    plait_endpoint *endpoint = NULL;
    check(plait_am_reply_endpoint(worker, am, &endpoint) == PLAIT_OK, NULL);
    check(plait_tag_send(endpoint, 0, plait_bytes(message, MESSAGE), request) >= 0, NULL);
}

static void attend(plait_worker *worker)
{
    do
        plait_progress(worker);
    while (plait_worker_arm(worker) == PLAIT_PENDING);
}

static void host_workers(struct stage *stage, size_t first, size_t end)
{
    static plait_request requests[WORKERS_PER_HOST];
    plait_context *context = open_context("TRANSPORTS=tcp");
    int set = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = first; i < end; i++) {
        plait_worker *worker = open_worker(context, &stage->addresses[i]);
        struct epoll_event event = {EPOLLIN, {.ptr = worker}};
        check(plait_am_set_handler(worker, 0, answer, &requests[i - first]) == PLAIT_OK, NULL);
        check(epoll_ctl(set, EPOLL_CTL_ADD, plait_worker_fd(worker), &event) == 0, "epoll failed");
        attend(worker);
    }
    stage->ready += end - first;
    for (struct epoll_event event; !stage->over;)
        if (epoll_wait(set, &event, 1, 100) == 1)
            attend(event.data.ptr);
}

/* Connects, sends a message and gets one back, for so many peers at a time. */
static void greet(plait_worker *worker, const struct address *addresses, size_t count)
{
    static plait_request sends[IN_FLIGHT];
    static plait_request receives[IN_FLIGHT];
    static unsigned char answers[IN_FLIGHT][MESSAGE];
    for (size_t peer = 0; peer < count + IN_FLIGHT; peer++) {
        size_t slot = peer % IN_FLIGHT;
        finish(worker, &sends[slot]);
        finish(worker, &receives[slot]);
        if (peer >= count)
            continue;
        plait_endpoint *endpoint = open_endpoint(worker, &addresses[peer]);
        plait_tag_receive(worker, endpoint, 0, PLAIT_TAG_ANY, plait_bytes(answers[slot], MESSAGE),
                          &receives[slot]);
        plait_am_send(endpoint, 0, NULL, 0, plait_bytes(message, MESSAGE), &sends[slot]);
    }
    while (plait_wait(worker, NULL, REST_MS) == PLAIT_OK)
        continue;
}

static void connect_to_all(struct stage *stage, size_t count)
{
    plait_worker *worker = open_worker(open_context("TRANSPORTS=tcp"), NULL);
    while (stage->ready < WARM + count)
        usleep(10000);
    greet(worker, stage->addresses, WARM);
    struct cost before = use_so_far();
    double start = processor_us();
    greet(worker, stage->addresses + WARM, count);
    stage->cost = conclude(worker, before, processor_us() - start, count, WARM + count);
    stage->over = true;
}

void measure_idle(void)
{
    static const char kind[] = "an idle TCP endpoint";
    struct cost costs[2];
    for (size_t i = 0; i < 2; i++) {
        struct stage *stage = share(sizeof *stage);
        size_t count = i ? MANY : FEW;
        for (size_t first = 0; first < WARM + count; first += WORKERS_PER_HOST) {
            size_t end = first + WORKERS_PER_HOST;
            if (start_child() == 0) {
                host_workers(stage, first, end < WARM + count ? end : WARM + count);
                _Exit(EXIT_SUCCESS);
            }
        }
        if (start_child() == 0) {
            connect_to_all(stage, count);
            _Exit(EXIT_SUCCESS);
        }
        await_children();
        costs[i] = stage->cost;
        report(costs[i].heap, 4096, "B", "%s of %zu: heap", kind, count);
        report(costs[i].resident, 4096, "B", "%s of %zu: resident", kind, count);
        report(costs[i].descriptors, 1.01, "", "%s of %zu: descriptors", kind, count);
    }
    report_times(kind, "connecting, and one exchange", costs);
}
