/* library.h on UCP's API, for UCX and for the drop-in alike. A shared worker is in MULTI mode. */
#include "library.h"

#include <string.h>
#include <ucp/api/ucp.h>

struct worker {
    ucp_worker_h handle;
    struct {
        _Alignas(128) void *request;
    } slots[SLOTS];
};

struct peer {
    struct worker *worker;
    ucp_ep_h endpoint;
    ucp_rkey_h key;
    uint64_t base;
};

static const ucp_request_param_t plain;

static void check(ucs_status_t status)
{
    if (status != UCS_OK)
        give_up(ucs_status_string(status));
}

static bool started(struct worker *worker, unsigned slot, ucs_status_ptr_t request)
{
    if (UCS_PTR_IS_ERR(request))
        check(UCS_PTR_STATUS(request));
    worker->slots[slot].request = request;
    return !request;
}

static void copy_out(unsigned char *to, const void *from, size_t size)
{
    if (size > OFFER_MAX)
        give_up("an address or a key is too long");
    memcpy(to, from, size);
}

static void *allocate_region(ucp_context_h context, struct offer *offer)
{
    ucp_mem_map_params_t wanted = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .length = REGION_SIZE,
                                   .flags = UCP_MEM_MAP_ALLOCATE};
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    ucp_mem_h memory;
    void *key;
    size_t size;
    check(ucp_mem_map(context, &wanted, &memory));
    check(ucp_mem_query(memory, &attributes));
    check(ucp_rkey_pack(context, memory, &key, &size));
    copy_out(offer->key, key, size);
    ucp_rkey_buffer_release(key);
    offer->base = (uintptr_t)attributes.address;
    return attributes.address;
}

struct worker *library_open(bool shared, struct offer *offer, uint64_t **region)
{
    struct worker *worker = allocate(sizeof *worker);
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                             .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA};
    ucp_worker_params_t wanted = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode =
                                      shared ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SINGLE};
    ucp_worker_attr_t got = {.field_mask =
                                 UCP_WORKER_ATTR_FIELD_THREAD_MODE | UCP_WORKER_ATTR_FIELD_ADDRESS};
    ucp_context_h context;
    check(ucp_init(&features, NULL, &context));
    check(ucp_worker_create(context, &wanted, &worker->handle));
    check(ucp_worker_query(worker->handle, &got));
    if (shared && got.thread_mode != UCS_THREAD_MODE_MULTI)
        give_up("this library was built without MULTI mode");
    copy_out(offer->address, got.address, got.address_length);
    ucp_worker_release_address(worker->handle, got.address);
    *region = allocate_region(context, offer);
    return worker;
}

struct peer *library_connect(struct worker *worker, const struct offer *offer)
{
    ucp_ep_params_t wanted = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)offer->address};
    struct peer *peer = allocate(sizeof *peer);
    peer->worker = worker;
    check(ucp_ep_create(worker->handle, &wanted, &peer->endpoint));
    check(ucp_ep_rkey_unpack(peer->endpoint, offer->key, &peer->key));
    peer->base = offer->base;
    return peer;
}

unsigned library_progress(struct worker *worker)
{
    return ucp_worker_progress(worker->handle);
}

bool library_send(struct peer *peer, unsigned slot, const uint64_t *word)
{
    return started(peer->worker, slot,
                   ucp_tag_send_nbx(peer->endpoint, word, sizeof *word, 0, &plain));
}

bool library_receive(struct worker *worker, unsigned slot, uint64_t *word)
{
    return started(worker, slot,
                   ucp_tag_recv_nbx(worker->handle, word, sizeof *word, 0, UINT64_MAX, &plain));
}

bool library_put(struct peer *peer, unsigned slot, size_t offset, const uint64_t *word)
{
    return started(
        peer->worker, slot,
        ucp_put_nbx(peer->endpoint, word, sizeof *word, peer->base + offset, peer->key, &plain));
}

bool library_flush(struct peer *peer, unsigned slot)
{
    return started(peer->worker, slot, ucp_ep_flush_nbx(peer->endpoint, &plain));
}

bool library_has_ended(struct worker *worker, unsigned slot)
{
    ucs_status_t status = ucp_request_check_status(worker->slots[slot].request);
    if (status == UCS_INPROGRESS)
        return false;
    check(status);
    ucp_request_free(worker->slots[slot].request);
    return true;
}
