/* library.h on Plait's own API. */
#include "library.h"

#include <plait/plait.h>

enum { TIMEOUT_MS = 60000 };

static plait_context *context;
static plait_worker *sender, *receiver;
static plait_endpoint *endpoint;
static plait_key *key;
static plait_request sending, receives[BURST];
static uint64_t words[BURST];

static void expect(plait_status status, plait_status wanted)
{
    if (status != wanted)
        check(false, status < 0 ? plait_last_error() : "an operation that should end at once");
}

static plait_buffer word(unsigned index)
{
    return plait_bytes(&words[index], sizeof words[index]);
}

void library_send_tagged(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        expect(plait_tag_send(endpoint, TAG, word(i), &sending), PLAIT_OK);
}

void library_send_active(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        expect(plait_am_send(endpoint, AM_ID, NULL, 0, word(i), &sending), PLAIT_OK);
}

void library_put(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        expect(plait_put(endpoint, key, 0, word(i), &sending), PLAIT_OK);
}

void library_progress_sender(void)
{
    plait_progress(sender);
}

static void post(unsigned count, plait_callback callback)
{
    for (unsigned i = 0; i < count; i++) {
        receives[i].callback = callback;
        expect(plait_tag_receive(receiver, NULL, TAG, PLAIT_TAG_EXACT, word(i), &receives[i]),
               PLAIT_PENDING);
    }
}

static void received(plait_request *request, plait_status status)
{
    (void)request;
    expect(status, PLAIT_OK);
    arrivals++;
}

void library_post_with_callbacks(unsigned count)
{
    post(count, received);
}

void library_post(unsigned count)
{
    post(count, NULL);
}

void library_wait(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        expect(plait_wait(receiver, &receives[i], TIMEOUT_MS), PLAIT_OK);
}

void library_progress(void)
{
    plait_progress(receiver);
}

static void handle(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker, (void)am, (void)user_data;
    arrivals++;
}

void library_open(void)
{
    expect(plait_context_open(NULL, &context), PLAIT_OK);
    expect(plait_worker_open(context, NULL, &sender), PLAIT_OK);
    expect(plait_worker_open(context, NULL, &receiver), PLAIT_OK);
    expect(plait_am_set_handler(receiver, AM_ID, handle, NULL), PLAIT_OK);
    expect(plait_endpoint_open(sender, plait_worker_address(receiver, NULL), PLAIT_ADDRESS_MAX,
                               NULL, &endpoint),
           PLAIT_OK);
    plait_status status = plait_am_send(endpoint, AM_ID, NULL, 0, word(0), &sending);
    while (status == PLAIT_PENDING || (status == PLAIT_OK && arrivals == 0)) {
        plait_progress(sender);
        plait_progress(receiver);
        status = plait_request_status(&sending);
    }
    check(status == PLAIT_OK, "connecting");
    plait_region *region;
    expect(plait_region_allocate(context, sizeof *words, NULL, &region), PLAIT_OK);
    expect(plait_key_open(endpoint, plait_region_key(region, NULL), PLAIT_KEY_MAX, &key), PLAIT_OK);
}

void library_close(void)
{
    plait_key_close(key);
    plait_worker_abort(sender);
    plait_worker_abort(receiver);
    plait_context_close(context);
}
