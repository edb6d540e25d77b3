/* A key-value store whose clients read it with one-sided gets, so no code here serves a read: a
 * client on this host maps the table, and Plait's progress serves the others. It runs until SIGINT
 * or SIGTERM.
 *
 *     store_server 127.0.0.1:4000 */
#include "check.h"
#include "store.h"

#include <signal.h>

static plait_worker *worker;
static plait_region *region;
static struct entry *table;
static volatile sig_atomic_t stopping;

static void stop(int number)
{
    (void)number;
    stopping = 1;
    plait_worker_wake(worker);
}

static void sent(plait_request *request, plait_status status)
{
    (void)status; /* If the client has gone, hang_up hears of it. */
    free(request);
}

/* The data must outlive the worker. */
static void tell(plait_endpoint *client, uint64_t tag, const void *data, size_t size)
{
    plait_request *request = malloc(sizeof *request);
    require(request, "out of memory");
    plait_request_init(request, sent, NULL);
    if (plait_tag_send(client, tag, plait_bytes(data, size), request) != PLAIT_PENDING)
        free(request);
}

static bool store(const plait_am *am)
{
    struct entry entry;
    if (am->header_size != sizeof entry)
        return false;
    memcpy(&entry, am->header, sizeof entry);
    entry.checksum = checksum(&entry);
    for (size_t step = 0; step < STORE_ENTRIES; step++) {
        struct entry *place = &table[position(&entry, step)];
        if (ends_search(place, &entry)) {
            *place = entry; /* No lock: a reader that sees half of this notices. */
            return true;
        }
    }
    return false;
}

static void set(plait_worker *own, const plait_am *am, void *user_data)
{
    (void)user_data;
    static const uint8_t answers[] = {0, 1};
    plait_endpoint *client;
    if (plait_am_reply_endpoint(own, am, &client) == PLAIT_OK)
        tell(client, TAG_STORED, &answers[store(am)], 1);
}

static void hang_up(plait_endpoint *client, plait_status status, const char *error, void *user_data)
{
    (void)user_data;
    if (status != PLAIT_ERR_PEER_CLOSED)
        fprintf(stderr, "Lost a client: %s\n", error);
    plait_endpoint_abort(client);
}

static void answer(plait_listener *listener, plait_call *call, void *user_data)
{
    (void)listener;
    (void)user_data;
    plait_endpoint_options options = {.struct_size = sizeof options, .on_error = hang_up};
    plait_endpoint *client;
    size_t size;
    const void *key = plait_region_key(region, &size);
    if (plait_call_accept(worker, call, &options, &client) == PLAIT_OK)
        tell(client, TAG_KEY, key, size);
    else
        fprintf(stderr, "Cannot accept a client: %s\n", plait_last_error());
}

static void open_table(plait_context *context)
{
    plait_region_options options = {.struct_size = sizeof options, .rights = PLAIT_RIGHT_GET};
    plait_region_info info = {.struct_size = sizeof info};
    check(plait_region_allocate(context, STORE_ENTRIES * sizeof *table, &options, &region));
    check(plait_region_query(region, &info));
    table = info.data;
    for (size_t i = 0; i < STORE_ENTRIES; i++)
        table[i].checksum = checksum(&table[i]);
}

int main(int count, char **arguments)
{
    require(count == 2, "usage: store_server HOST:PORT");
    plait_context *context;
    check(plait_context_open(NULL, &context));
    check(plait_worker_open(context, NULL, &worker));
    check(plait_am_set_handler(worker, STORE_SET, set, NULL));
    open_table(context);

    struct sigaction action = {.sa_handler = stop};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    plait_listener *listener;
    plait_listener_options options = {.struct_size = sizeof options, .on_call = answer};
    plait_listener_info info = {.struct_size = sizeof info};
    check(plait_listener_open(worker, arguments[1], &options, &listener));
    check(plait_listener_query(listener, &info));
    printf("Listening on port %u\n", info.port);
    fflush(stdout);

    while (!stopping)
        check(plait_wait(worker, NULL, PLAIT_FOREVER));

    /* The handler must not wake a worker that has gone. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    plait_worker_close(worker, 0);
    check(plait_region_close(region));
    check(plait_context_close(context));
}
