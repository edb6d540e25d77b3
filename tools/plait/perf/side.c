/* Opens, reshapes and closes a side. */
#include "perf/side.h"

#include "failure.h"
#include "perf/am.h"
#include "perf/clock.h"
#include "perf/pace.h"
#include "perf/pattern.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

bool transport_is_self(const char *transport)
{
    return transport && strcasecmp(transport, "self") == 0;
}

struct side side_make(double timeout)
{
    return (struct side){.timeout = timeout, .wait_ms = milliseconds(timeout), .first_cpu = -1};
}

static bool take_arrivals(struct side *side)
{
    side->arrivals.kept = calloc(WINDOW_MAX, sizeof *side->arrivals.kept);
    if (!side->arrivals.kept)
        return fail("cannot allocate a queue");
    plait_status status = plait_am_set_handler(side->worker, AM_DATA, am_arrived, side);
    return status == PLAIT_OK || fail_call(status);
}

bool side_open(struct side *side, const char *transport)
{
    /* As a context option, it would lose to the user's own variable. */
    if (transport && setenv("PLAIT_TRANSPORTS", transport, 1) != 0)
        return fail("cannot set PLAIT_TRANSPORTS");
    plait_status status = plait_context_open(NULL, &side->context);
    if (status == PLAIT_OK && side->threads > 0) {
        status = plait_pool_open(side->context, side->threads, NULL, &side->pool);
        side->worker = plait_pool_worker_at(side->pool, 0);
    } else if (status == PLAIT_OK) {
        status = plait_worker_open(side->context, NULL, &side->worker);
    }
    return status == PLAIT_OK ? take_arrivals(side) : fail_call(status);
}

static plait_endpoint_info query(const struct side *side)
{
    plait_endpoint_info info = {.struct_size = sizeof info};
    plait_endpoint_query(side->part, &info);
    return info;
}

bool side_connect(struct side *side, const void *address, size_t limit)
{
    if (plait_endpoint_open(side->worker, address, limit, NULL, &side->endpoint) != PLAIT_OK)
        return fail("%s", plait_last_error());
    side->part = side->endpoint;
    side->peer = query(side).peer;
    return true;
}

bool side_open_strand(struct side *side, unsigned index, plait_endpoint *endpoint)
{
    struct side *strand = &side->strands[index];
    *strand = side_make(side->timeout);
    strand->context = side->context;
    strand->worker = plait_pool_worker_at(side->pool, index);
    strand->endpoint = endpoint;
    if (plait_endpoint_part(endpoint, index, &strand->part) != PLAIT_OK)
        return fail("the other side's pool is too small: %s", plait_last_error());
    strand->peer = query(strand).peer;
    return take_arrivals(strand);
}

const char *side_transport(const struct side *side)
{
    return query(side).transport;
}

bool side_is_lost(const struct side *side)
{
    return query(side).status != PLAIT_OK;
}

bool side_prepare(struct side *side, struct shape shape)
{
    if (shape.size == side->shape.size && shape.window == side->shape.window &&
        shape.verify == side->shape.verify && shape.one_sided == side->shape.one_sided &&
        shape.memory == side->shape.memory)
        return true;
    if (!target_close(side))
        return false;
    window_close(&side->sends);
    window_close(&side->receives);
    if (!window_open(&side->sends, shape.window, shape.size, shape.verify, shape.memory) ||
        !window_open(&side->receives, shape.window, shape.size, shape.verify, shape.memory))
        return false;
    side->shape = shape;
    side->wait_ms = milliseconds(side->timeout + (double)shape.size / SLOWEST_BYTES_PER_SECOND);
    return !shape.one_sided || target_open(side);
}

bool side_fail(const struct side *side, const plait_request *request, plait_status status)
{
    if (status == PLAIT_PENDING)
        return fail("the other side has been silent for %.1f s", side->wait_ms / 1000.0);
    plait_endpoint_info info = query(side);
    if (info.status != PLAIT_OK)
        return fail("lost the other side: %s", info.error);
    return fail("%s: %s", plait_status_text(status), plait_request_error(request));
}

bool side_finish(struct side *side, plait_request *request, plait_status status)
{
    if (status == PLAIT_PENDING)
        status = plait_wait(side->worker, request, side->wait_ms);
    return status == PLAIT_OK || side_fail(side, request, status);
}

bool side_verify(const struct side *side, const struct slot *slot)
{
    /* Only one of the two applies to a receive, and the other is 0. A get fills its buffer. */
    size_t size =
        plait_request_tag_info(&slot->request)->size + plait_request_stream_size(&slot->request);
    if (!side->shape.one_sided && size != side->shape.size)
        return fail("message %" PRIu64 " differs in length: %zu bytes instead of %zu", slot->number,
                    size, side->shape.size);
    return pattern_check(slot->buffer, side->peer, slot->number);
}

bool side_signal(struct side *side)
{
    plait_buffer empty = plait_bytes(NULL, 0);
    return side_finish(side, &side->signal,
                       plait_tag_send(side->part, TAG_SIGNAL, empty, &side->signal));
}

bool side_await_signal(struct side *side)
{
    plait_buffer empty = plait_bytes(NULL, 0);
    return side_finish(side, &side->signal,
                       plait_tag_receive(side->worker, side->endpoint, TAG_SIGNAL, PLAIT_TAG_EXACT,
                                         empty, &side->signal));
}

/* The receive comes first, since settings can make even a short send wait for one. */
bool side_exchange(struct side *side, plait_buffer own, plait_buffer others)
{
    plait_request *receive = &side->target.request;
    plait_status received = plait_tag_receive(side->worker, side->endpoint, TAG_EXCHANGE,
                                              PLAIT_TAG_EXACT, others, receive);
    plait_status sent = plait_tag_send(side->part, TAG_EXCHANGE, own, &side->signal);
    return side_finish(side, &side->signal, sent) && side_finish(side, receive, received);
}

/* Its worker has closed. */
static bool release(struct side *side)
{
    side->worker = NULL;
    free(side->arrivals.kept);
    window_close(&side->sends);
    window_close(&side->receives);
    return target_close(side);
}

bool side_close(struct side *side, bool ok)
{
    /* After a failure the windows may hold pending requests, so the worker goes first. */
    int timeout_ms = ok ? side->wait_ms : 0;
    if ((side->pool ? plait_pool_close(side->pool, timeout_ms)
                    : plait_worker_close(side->worker, timeout_ms)) != PLAIT_OK)
        ok = fail("cannot close the worker: %s", plait_last_error());
    for (unsigned i = 0; side->strands && i < side->threads; i++)
        ok = release(&side->strands[i]) && ok;
    free(side->strands);
    ok = release(side) && ok;
    plait_context_close(side->context);
    return ok;
}
