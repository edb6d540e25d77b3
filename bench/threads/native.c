/* library.h on Plait's own API. */
#include "library.h"

#include <plait/plait.h>
#include <string.h>

struct worker {
    plait_worker *handle;
    struct {
        _Alignas(128) plait_request request;
    } slots[SLOTS];
};

struct peer {
    struct worker *worker;
    plait_endpoint *endpoint;
    plait_key *key;
};

static bool ended(plait_status status)
{
    if (status < 0)
        give_up(plait_last_error());
    return status == PLAIT_OK;
}

struct worker *library_open(bool shared, struct offer *offer, uint64_t **region)
{
    struct worker *worker = allocate(sizeof *worker);
    plait_worker_options options = {.struct_size = sizeof options,
                                    .flags = shared ? PLAIT_WORKER_SHARED : 0};
    plait_context *context;
    plait_region *allocated;
    plait_region_info info = {.struct_size = sizeof info};
    ended(plait_context_open(NULL, &context));
    ended(plait_worker_open(context, &options, &worker->handle));
    ended(plait_region_allocate(context, REGION_SIZE, NULL, &allocated));
    ended(plait_region_query(allocated, &info));
    size_t size;
    const void *bytes = plait_worker_address(worker->handle, &size);
    memcpy(offer->address, bytes, size);
    bytes = plait_region_key(allocated, &size);
    memcpy(offer->key, bytes, size);
    *region = info.data;
    return worker;
}

struct peer *library_connect(struct worker *worker, const struct offer *offer)
{
    struct peer *peer = allocate(sizeof *peer);
    peer->worker = worker;
    ended(plait_endpoint_open(worker->handle, offer->address, OFFER_MAX, NULL, &peer->endpoint));
    ended(plait_key_open(peer->endpoint, offer->key, OFFER_MAX, &peer->key));
    return peer;
}

unsigned library_progress(struct worker *worker)
{
    return plait_progress(worker->handle);
}

bool library_send(struct peer *peer, unsigned slot, const uint64_t *word)
{
    return ended(plait_tag_send(peer->endpoint, 0, plait_bytes(word, sizeof *word),
                                &peer->worker->slots[slot].request));
}

bool library_receive(struct worker *worker, unsigned slot, uint64_t *word)
{
    return ended(plait_tag_receive(worker->handle, NULL, 0, PLAIT_TAG_EXACT,
                                   plait_bytes(word, sizeof *word), &worker->slots[slot].request));
}

bool library_put(struct peer *peer, unsigned slot, size_t offset, const uint64_t *word)
{
    return ended(plait_put(peer->endpoint, peer->key, offset, plait_bytes(word, sizeof *word),
                           &peer->worker->slots[slot].request));
}

bool library_flush(struct peer *peer, unsigned slot)
{
    return ended(plait_endpoint_flush(peer->endpoint, &peer->worker->slots[slot].request));
}

bool library_has_ended(struct worker *worker, unsigned slot)
{
    plait_status status = plait_request_status(&worker->slots[slot].request);
    if (status < 0)
        give_up(plait_request_error(&worker->slots[slot].request));
    return status == PLAIT_OK;
}
