/* The one-sided measuring loops. As in ucx_perftest, every access is to the same bytes of memory
 * that the library allocated, the target polls its worker, and a flush ends the run. */
#include "perf/access.h"

#include "perf/clock.h"
#include "perf/flight.h"

#include <sched.h>

enum { POLLS_PER_CLOCK_READ = 1024 };

/* An initiator that has been busy for this long tells the target, which may see nothing of it. */
#define LEG_SECONDS 0.1

/* A wait for something that need not wake the worker, such as a write to mapped memory. */
struct vigil {
    unsigned polls;
    double deadline; /* 0 until the clock is first read. */
};

static bool keep_waiting(struct side *side, struct vigil *vigil)
{
    double now = clock_now();
    if (vigil->deadline == 0)
        vigil->deadline = now + side->wait_ms / 1000.0;
    if (side_is_lost(side))
        return side_fail(side, NULL, PLAIT_ERR_PEER_LOST);
    sched_yield(); /* The other side may need this CPU. */
    return now < vigil->deadline || side_fail(side, NULL, PLAIT_PENDING);
}

static inline bool poll_once(struct side *side, struct vigil *vigil)
{
    plait_progress(side->worker);
    return ++vigil->polls % POLLS_PER_CLOCK_READ != 0 || keep_waiting(side, vigil);
}

/* The target's part: makes progress until the initiator's signal. A strand sleeps while there is
 * nothing to do, and leaves its CPU to the initiators. */
static bool attend(struct side *side, uint64_t iterations)
{
    (void)iterations;
    plait_request *request = &side->signal;
    bool polls = side->part == side->endpoint;
    do {
        plait_tag_receive(side->worker, side->endpoint, TAG_SIGNAL, ~(uint64_t)TAG_BUSY_BIT,
                          plait_bytes(NULL, 0), request);
        for (struct vigil vigil = {0}; polls && plait_request_status(request) == PLAIT_PENDING;)
            if (!poll_once(side, &vigil))
                return false;
        if (!side_finish(side, request, plait_request_status(request)))
            return false;
    } while (plait_request_tag_info(request)->tag & TAG_BUSY_BIT);
    return true;
}

static bool say_busy(struct side *side)
{
    plait_status status =
        plait_tag_send(side->part, TAG_SIGNAL | TAG_BUSY_BIT, plait_bytes(NULL, 0), &side->signal);
    return side_finish(side, &side->signal, status);
}

/* Afterwards every access has been applied. */
static bool settle(struct side *side)
{
    return flight_wait_all(side, &side->sends) && flight_wait_all(side, &side->receives) &&
           side_finish(side, &side->signal, plait_endpoint_flush(side->endpoint, &side->signal));
}

/* The initiator's part. It runs in legs, which double until one takes LEG_SECONDS. */
static bool initiate(struct side *side, uint64_t iterations, test_loop *start)
{
    for (uint64_t leg = 1; iterations > leg;) {
        double began = clock_now();
        if (!start(side, leg))
            return false;
        iterations -= leg;
        if (clock_now() - began < LEG_SECONDS)
            leg *= 2;
        else if (!say_busy(side))
            return false;
    }
    return start(side, iterations) && settle(side) && side_signal(side);
}

static inline bool put_vacant(struct side *side)
{
    struct slot *slot = side->sends.vacant;
    plait_status status =
        plait_put(side->endpoint, side->target.key, 0, slot->buffer, &slot->request);
    return flight_started(side, &side->sends, status);
}

static bool start_puts(struct side *side, uint64_t iterations)
{
    for (; iterations > 0; iterations--)
        if (!flight_make_room(side, &side->sends) || !put_vacant(side))
            return false;
    return true;
}

static bool start_gets(struct side *side, uint64_t iterations)
{
    struct window *window = &side->receives;
    for (; iterations > 0; iterations--) {
        if (!flight_make_room(side, window))
            return false;
        struct slot *slot = window->vacant;
        plait_status status =
            plait_get(side->endpoint, side->target.key, 0, slot->buffer, &slot->request);
        if (!flight_started(side, window, status))
            return false;
    }
    return true;
}

static bool add_in_turn(struct side *side, uint64_t iterations)
{
    for (; iterations > 0; iterations--)
        if (!access_fetch_add(side, 1))
            return false;
    return true;
}

/* A message of put-latency has arrived when its last byte has. That changes with each round trip.
 */
static inline bool put_turn(struct side *side)
{
    if (!flight_make_room(side, &side->sends))
        return false;
    side->sends.memory[side->shape.size - 1] = side->target.turn;
    return put_vacant(side);
}

static inline bool await_turn(struct side *side)
{
    const volatile unsigned char *last = &side->target.data[side->shape.size - 1];
    for (struct vigil vigil = {0}; *last != side->target.turn;)
        if (!poll_once(side, &vigil))
            return false;
    return true;
}

static bool put_and_await(struct side *side, uint64_t iterations)
{
    for (; iterations > 0; iterations--) {
        side->target.turn++;
        if (!put_turn(side) || !await_turn(side))
            return false;
    }
    return settle(side);
}

static bool ping(struct side *side, uint64_t iterations)
{
    return put_and_await(side, iterations) && side_await_signal(side);
}

static bool pong(struct side *side, uint64_t iterations)
{
    for (; iterations > 0; iterations--) {
        side->target.turn++;
        if (!await_turn(side) || !put_turn(side))
            return false;
    }
    return settle(side) && side_signal(side);
}

static bool put_source(struct side *side, uint64_t iterations)
{
    return initiate(side, iterations, start_puts);
}

static bool put_alone(struct side *side, uint64_t iterations)
{
    return start_puts(side, iterations) && settle(side);
}

static bool get_sink(struct side *side, uint64_t iterations)
{
    return initiate(side, iterations, start_gets);
}

static bool get_alone(struct side *side, uint64_t iterations)
{
    return start_gets(side, iterations) && settle(side);
}

static bool add(struct side *side, uint64_t iterations)
{
    return initiate(side, iterations, add_in_turn);
}

const struct loops put_latency = {ping, pong, put_and_await};
const struct loops put_bandwidth = {put_source, attend, put_alone};
const struct loops get_bandwidth = {get_sink, attend, get_alone};
const struct loops atomic_latency = {add, attend, add_in_turn};
