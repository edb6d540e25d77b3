/* library.h on Plait's own API. */
#include "library.h"

#include <plait/plait.h>
#include <stdlib.h>
#include <string.h>

struct peer {
    plait_endpoint *endpoint;
    plait_key *key;
};

static plait_worker *worker;
static struct {
    _Alignas(128) plait_request request;
} slots[SLOTS];

static bool ended(plait_status status)
{
    if (status < 0)
        give_up(plait_last_error());
    return status == PLAIT_OK;
}

void *library_open(bool shared, struct offer *offer)
{
    plait_worker_options options = {.size = sizeof options,
                                    .flags = shared ? PLAIT_WORKER_SHARED : 0};
    plait_context *context;
    plait_region *region;
    plait_region_info info = {.size = sizeof info};
    ended(plait_context_open(NULL, &context));
    ended(plait_worker_open(context, &options, &worker));
    ended(plait_region_allocate(context, REGION_SIZE, NULL, &region));
    ended(plait_region_query(region, &info));
    size_t size;
    const void *bytes = plait_worker_address(worker, &size);
    memcpy(offer->address, bytes, size);
    bytes = plait_region_key(region, &size);
    memcpy(offer->key, bytes, size);
    return info.data;
}

struct peer *library_connect(const struct offer *offer)
{
    struct peer *peer = malloc(sizeof *peer);
    if (!peer)
        give_up("out of memory");
    ended(plait_endpoint_open(worker, offer->address, OFFER_MAX, NULL, &peer->endpoint));
    ended(plait_key_open(peer->endpoint, offer->key, OFFER_MAX, &peer->key));
    return peer;
}

unsigned library_progress(void)
{
    return plait_progress(worker);
}

bool library_send(unsigned slot, struct peer *peer, const uint64_t *word)
{
    return ended(
        plait_tag_send(peer->endpoint, 0, plait_bytes(word, sizeof *word), &slots[slot].request));
}

bool library_receive(unsigned slot, uint64_t *word)
{
    return ended(plait_tag_receive(worker, NULL, 0, PLAIT_TAG_EXACT,
                                   plait_bytes(word, sizeof *word), &slots[slot].request));
}

bool library_put(unsigned slot, struct peer *peer, size_t offset, const uint64_t *word)
{
    return ended(plait_put(peer->endpoint, peer->key, offset, plait_bytes(word, sizeof *word),
                           &slots[slot].request));
}

bool library_flush(unsigned slot, struct peer *peer)
{
    return ended(plait_endpoint_flush(peer->endpoint, &slots[slot].request));
}

bool library_has_ended(unsigned slot)
{
    plait_status status = plait_request_status(&slots[slot].request);
    if (status < 0)
        give_up(plait_request_error(&slots[slot].request));
    return status == PLAIT_OK;
}
