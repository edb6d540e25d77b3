/* The shared memory that 64 local processes have in use, after each of several kinds of traffic
 * from all to all. A page counts once, in parts among those that map it. */
#include "footprint/footprint.h"

#include <stdlib.h>
#include <unistd.h>

enum { PROCESSES = 64, RECEIVES = 4, LARGEST = 256 * 1024 };

static const struct phase {
    const char *name;
    size_t size, count; /* of the messages to each peer */
    bool in_turn;       /* one peer gets all of its messages before the next gets any */
} phases[] = {{"one short message each", 8, 1, false},
              {"400 short messages each", 8, 400, false},
              {"bursts to all at once", 4 * KIB, 64, false},
              {"bursts to each in turn", 4 * KIB, 128, true},
              {"256 KiB messages", LARGEST, 1, false}};

enum { PHASES = sizeof phases / sizeof phases[0] };

struct crowd {
    atomic_size_t arrivals;
    atomic_size_t shared[PHASES];
    struct address addresses[PROCESSES];
};

static plait_worker *worker;
static size_t received;

static void receive_next(plait_request *request, plait_status status)
{
    for (; status != PLAIT_PENDING && status != PLAIT_ERR_CANCELED;
         status = plait_tag_receive(worker, NULL, 0, PLAIT_TAG_ANY,
                                    plait_bytes(request->user_data, LARGEST), request)) {
        check(status >= 0, plait_request_error(request));
        received += status == PLAIT_OK;
    }
}

static void meet(struct crowd *crowd)
{
    static size_t meetings;
    meetings++;
    for (crowd->arrivals++; crowd->arrivals < meetings * PROCESSES;)
        plait_wait(worker, NULL, 20);
}

static void send_all(const struct phase *phase, plait_endpoint **endpoints)
{
    static plait_request requests[IN_FLIGHT];
    static unsigned char payload[LARGEST];
    for (size_t i = 0; i < phase->count * (PROCESSES - 1); i++) {
        plait_request *request = &requests[i % IN_FLIGHT];
        finish(worker, request);
        plait_tag_send(endpoints[phase->in_turn ? i / phase->count : i % (PROCESSES - 1)], 0,
                       plait_bytes(payload, phase->size), request);
    }
    for (size_t i = 0; i < IN_FLIGHT; i++)
        finish(worker, &requests[i]);
}

static void take_part(struct crowd *crowd, size_t index)
{
    static plait_request receives[RECEIVES];
    static unsigned char buffers[RECEIVES][LARGEST];
    plait_endpoint *endpoints[PROCESSES - 1];
    worker = open_worker(open_context(NULL), &crowd->addresses[index]);
    for (size_t i = 0; i < RECEIVES; i++) {
        plait_request_init(&receives[i], receive_next, buffers[i]);
        receive_next(&receives[i], PLAIT_NONE);
    }
    meet(crowd);
    for (size_t i = 0; i < PROCESSES - 1; i++)
        endpoints[i] = open_endpoint(worker, &crowd->addresses[(index + 1 + i) % PROCESSES]);
    for (size_t i = 0, expected = 0; i < PHASES; i++) {
        send_all(&phases[i], endpoints);
        for (expected += phases[i].count * (PROCESSES - 1); received < expected;)
            check(plait_wait(worker, NULL, PATIENCE_MS) == PLAIT_OK, "a message has not come");
        meet(crowd);
        crowd->shared[i] += KIB * usage_field("/proc/self/smaps_rollup", "Pss_Shmem:");
        meet(crowd);
    }
    plait_worker_abort(worker);
}

void measure_crowd(void)
{
    struct crowd *crowd = share(sizeof *crowd);
    for (size_t index = 0; index < PROCESSES; index++) {
        if (start_child() == 0) {
            take_part(crowd, index);
            _Exit(EXIT_SUCCESS);
        }
    }
    await_children();
    for (size_t i = 0; i < PHASES; i++)
        report((double)crowd->shared[i] / MIB, 128, "MiB",
               "shared memory of %d processes, after %s", PROCESSES, phases[i].name);
}
