/* Measures a receive among 100,000 unexpected messages with distinct tags, taken in random order
 * with four masks in turn. Every round has a new worker, so that its time includes building
 * whatever indexes the library needs. */
#include <inttypes.h>
#include <plait/plait.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MESSAGES = 100000, ROUNDS = 5, MASKS = 4, FIELD_BITS = 20, TIMEOUT_MS = 10000 };

/* A tag holds its message's number in each of three fields, and every mask covers at least one of
 * them whole, so it selects exactly one message. */
#define FIELD(index) (((UINT64_C(1) << FIELD_BITS) - 1) << ((index)*FIELD_BITS))
static const uint64_t masks[MASKS] = {PLAIT_TAG_EXACT, FIELD(0), FIELD(1), FIELD(2)};

static uint64_t tag_of(uint64_t number)
{
    return number | number << FIELD_BITS | number << (2 * FIELD_BITS);
}

static void check(plait_status status)
{
    if (status != PLAIT_OK) {
        fprintf(stderr, "bench_match: %s\n", plait_last_error());
        exit(EXIT_FAILURE);
    }
}

static void finish(plait_worker *worker, plait_request *request, plait_status status)
{
    check(status == PLAIT_PENDING ? plait_wait(worker, request, TIMEOUT_MS) : status);
}

static double microseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void shuffle(uint32_t *order, unsigned short random_state[3])
{
    for (uint32_t i = 0; i < MESSAGES; i++) {
        uint32_t other = (uint32_t)nrand48(random_state) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

/* The flush ends once the worker has taken every message in, so none of that work is timed. */
static void send_all(plait_worker *worker)
{
    plait_endpoint *self;
    plait_request request = PLAIT_REQUEST_INIT;
    const void *address = plait_worker_address(worker, NULL);
    check(plait_endpoint_open(worker, address, PLAIT_ADDRESS_MAX, NULL, &self));
    for (uint64_t number = 0; number < MESSAGES; number++) {
        uint64_t content = number;
        plait_buffer payload = plait_bytes(&content, sizeof content);
        finish(worker, &request, plait_tag_send(self, tag_of(number), payload, &request));
    }
    finish(worker, &request, plait_endpoint_flush(self, &request));
}

static void receive_all(plait_worker *worker, const uint32_t *order)
{
    plait_request request = PLAIT_REQUEST_INIT;
    for (size_t i = 0; i < MESSAGES; i++) {
        uint64_t tag = tag_of(order[i]);
        uint64_t mask = masks[i % MASKS];
        uint64_t number = UINT64_MAX;
        plait_buffer payload = plait_bytes(&number, sizeof number);
        finish(worker, &request,
               plait_tag_receive(worker, NULL, tag & mask, mask, payload, &request));
        if (number != order[i] || plait_request_tag_info(&request)->tag != tag) {
            fprintf(stderr, "bench_match: asked for message %" PRIu32 " and got %" PRIu64 "\n",
                    order[i], number);
            exit(EXIT_FAILURE);
        }
    }
}

/* Returns the microseconds per receive. */
static double run_round(plait_context *context, const uint32_t *order)
{
    plait_worker *worker;
    check(plait_worker_open(context, NULL, &worker));
    send_all(worker);
    double start = microseconds_now();
    receive_all(worker, order);
    double elapsed = microseconds_now() - start;
    check(plait_worker_close(worker, TIMEOUT_MS));
    return elapsed / MESSAGES;
}

int main(void)
{
    static const char *const settings[] = {"TRANSPORTS=self", NULL};
    const plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    plait_context *context;
    check(plait_context_open(&options, &context));

    printf("Receiving %d unexpected messages in random order, with %d masks in turn\n", MESSAGES,
           MASKS);
    static uint32_t order[MESSAGES];
    unsigned short random_state[3] = {1, 2, 3};
    double sum = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        shuffle(order, random_state);
        double cost = run_round(context, order);
        printf("round %d: %.3f us per receive\n", round, cost);
        sum += cost;
    }
    printf("mean: %.3f us per receive\n", sum / ROUNDS);
    check(plait_context_close(context));
    return EXIT_SUCCESS;
}
