/* Does one kind of work on 8-byte messages between two unshared workers over shared memory, for
 * callgrind to count what runs inside `counted`. It prints how many messages that was.
 *
 *     valgrind --tool=callgrind --toggle-collect=counted bench_instructions WORK */
#include <plait/plait.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A batch fits the smallest ring, so no send waits. */
enum { BATCH = 64, WARM_BATCHES = 16, BATCHES = 500, TAG = 1, AM_ID = 1, TIMEOUT_MS = 10000 };

static plait_worker *sender, *receiver;
static plait_endpoint *endpoint;
static plait_key *key;
static plait_request requests[BATCH];
static uint64_t words[BATCH];
static unsigned arrivals;

static void check(bool ok)
{
    if (!ok) {
        fprintf(stderr, "bench_instructions: a call went wrong: %s\n", plait_last_error());
        exit(EXIT_FAILURE);
    }
}

static plait_buffer word(unsigned index)
{
    return plait_bytes(&words[index], sizeof words[index]);
}

static void send_tagged(void)
{
    static plait_request request;
    for (unsigned i = 0; i < BATCH; i++)
        check(plait_tag_send(endpoint, TAG, word(i), &request) == PLAIT_OK);
}

static void send_active(void)
{
    static plait_request request;
    for (unsigned i = 0; i < BATCH; i++)
        check(plait_am_send(endpoint, AM_ID, NULL, 0, word(i), &request) == PLAIT_OK);
}

static void put(void)
{
    static plait_request request;
    for (unsigned i = 0; i < BATCH; i++)
        check(plait_put(endpoint, key, 0, word(i), &request) == PLAIT_OK);
}

static void post_receives(plait_callback callback)
{
    for (unsigned i = 0; i < BATCH; i++) {
        requests[i].callback = callback;
        check(plait_tag_receive(receiver, NULL, TAG, PLAIT_TAG_EXACT, word(i), &requests[i]) ==
              PLAIT_PENDING);
    }
}

static void receive_by_waiting(void)
{
    post_receives(NULL);
    for (unsigned i = 0; i < BATCH; i++)
        check(plait_wait(receiver, &requests[i], TIMEOUT_MS) == PLAIT_OK);
}

static void await_arrivals(void)
{
    for (arrivals = 0; arrivals < BATCH;)
        plait_progress(receiver);
}

static void received(plait_request *request, plait_status status)
{
    (void)request;
    check(status == PLAIT_OK);
    arrivals++;
}

static void receive_by_callback(void)
{
    post_receives(received);
    await_arrivals();
}

static void handle(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker, (void)am, (void)user_data;
    arrivals++;
}

static void nothing(void)
{
}

static const struct work {
    const char *name;
    void (*send)(void), (*receive)(void);
    bool counts_receiver;
} works[] = {
    {"send", send_tagged, receive_by_waiting, false},
    {"receive", send_tagged, receive_by_waiting, true},
    {"receive-callback", send_tagged, receive_by_callback, true},
    {"am-send", send_active, await_arrivals, false},
    {"am-receive", send_active, await_arrivals, true},
    {"put", put, nothing, false},
};

static void run(void (*step)(void))
{
    step();
}

static void counted(void (*step)(void))
{
    step();
    check(endpoint != NULL); /* Keeps this a call of its own, and not a jump or a twin of `run`. */
}

static void connect_workers(plait_context *context)
{
    check(plait_worker_open(context, NULL, &sender) == PLAIT_OK &&
          plait_worker_open(context, NULL, &receiver) == PLAIT_OK &&
          plait_am_set_handler(receiver, AM_ID, handle, NULL) == PLAIT_OK &&
          plait_endpoint_open(sender, plait_worker_address(receiver, NULL), PLAIT_ADDRESS_MAX, NULL,
                              &endpoint) == PLAIT_OK);
    plait_request request = PLAIT_REQUEST_INIT;
    plait_am_send(endpoint, AM_ID, NULL, 0, word(0), &request);
    while (plait_request_status(&request) >= 0 &&
           (arrivals == 0 || plait_request_status(&request) == PLAIT_PENDING)) {
        plait_progress(sender);
        plait_progress(receiver);
    }
    plait_region *region;
    check(arrivals == 1 && plait_region_allocate(context, 8, NULL, &region) == PLAIT_OK &&
          plait_key_open(endpoint, plait_region_key(region, NULL), PLAIT_KEY_MAX, &key) ==
              PLAIT_OK);
}

static const struct work *find_work(const char *name)
{
    for (size_t i = 0; i < sizeof works / sizeof *works; i++)
        if (strcmp(works[i].name, name) == 0)
            return &works[i];
    fputs("bench_instructions takes one of:", stderr);
    for (size_t i = 0; i < sizeof works / sizeof *works; i++)
        fprintf(stderr, " %s", works[i].name);
    fputs("\n", stderr);
    exit(EXIT_FAILURE);
}

int main(int count, char **arguments)
{
    static const char *const settings[] = {"TRANSPORTS=shm", "DEVICES=lo", NULL};
    const struct work *work = find_work(count == 2 ? arguments[1] : "");
    plait_context *context;
    check(plait_context_open(&(plait_context_options){sizeof(plait_context_options), settings},
                             &context) == PLAIT_OK);
    connect_workers(context);
    /* Volatile, so that `counted` is neither inlined nor cloned under another name. */
    void (*volatile measure)(void (*)(void)) = run;
    for (int batch = -WARM_BATCHES; batch < BATCHES; batch++) {
        if (batch == 0)
            measure = counted;
        (work->counts_receiver ? run : measure)(work->send);
        (work->counts_receiver ? measure : run)(work->receive);
    }
    printf("%d\n", BATCH * BATCHES);
    plait_key_close(key);
    plait_worker_abort(sender);
    plait_worker_abort(receiver);
    plait_context_close(context);
    return EXIT_SUCCESS;
}
