/* The accesses of access.h at their initiator: writing them, and taking their answers. */
#include "protocol/access.h"

#include "protocol/arrival.h"
#include "protocol/budget.h"
#include "protocol/send.h"

/* What a target may have to hold for one link, roughly: 1,024 accesses, or fewer with lists. */
enum { ACCESS_BURDEN = 512, BURDEN_MAX = 1024 * ACCESS_BURDEN };

_Static_assert((int)ATOMIC_SIZE <= SMALL_COPY_MAX, "an atomic shares a cache line with its header");

/* A short put that a card takes at once ends then. This copy of it is pending in its place, for
 * flushes and fences to wait for, and to repeat it from. */
struct stand_in {
    struct request request;
    uint8_t data[];
};

struct dealings *pl_dealings_of(struct link *link)
{
    struct dealings *dealings = pl_peer(link)->dealings;
    if (LIKELY(dealings))
        return dealings;
    dealings = calloc(1, sizeof *dealings);
    if (dealings) {
        pl_list_init(&dealings->asking);
        pl_list_init(&dealings->flushing);
        dealings->orphans = (struct flow){.link = link, .engine = pl_engine(link)};
        pl_list_init(&dealings->orphans.pending);
    }
    return pl_peer(link)->dealings = dealings;
}

void pl_access_loosen(struct request *request, struct link *link)
{
    pl_peer(link)->dealings->loose += !request->send.access.loose;
    request->send.access.loose = true;
}

static size_t burden_of(const struct access *access)
{
    return ACCESS_BURDEN + (access->aim.flags & AIM_LISTED ? access->count * RANGE_SIZE : 0);
}

/* For an access that the peer answers. Returns false if it has to wait for earlier answers. */
static bool burden(struct access *access, struct link *link)
{
    struct dealings *dealings = pl_peer(link)->dealings;
    if (!access->burdens && dealings->burden < BURDEN_MAX) {
        access->burdens = true;
        dealings->burden += burden_of(access);
    }
    dealings->gated |= !access->burdens;
    return access->burdens;
}

static void unburden(struct access *access, struct link *link)
{
    if (!access->burdens)
        return;
    access->burdens = false;
    pl_peer(link)->dealings->burden -= burden_of(access);
    pl_fence_wake(link);
}

/* Takes the access out of the counts that fences look at. */
static void discount(struct request *request)
{
    struct access *access = &request->send.access;
    struct flow *flow = request->flow;
    flow->accesses--;
    unburden(access, flow->link);
    if (access->errand)
        pl_errand_close(access->errand);
    if (access->mapping) {
        flow->held--;
        pl_mapping_release(access->mapping);
    }
    if (access->loose && --pl_peer(flow->link)->dealings->loose == 0)
        pl_fence_wake(flow->link);
}

static void access_ended(struct operation *operation, plait_status status)
{
    struct request *request = pl_request_of(operation);
    struct link *link = request->flow->link;
    /* An offer that the peer has declined ends as a canceled one does. */
    if (status == PLAIT_ERR_CANCELED && !pl_link_failed(link))
        status = PLAIT_ERR_ACCESS;
    if (status == PLAIT_ERR_ACCESS)
        pl_peer(link)->dealings->refused = request->send.access.aim.secret;
    if (status == PLAIT_OK && pl_buffer_failed(&request->buffer))
        status = pl_buffer_error(&request->buffer);
    if (status == PLAIT_OK && request->send.access.signal_follows) {
        request->send.access.signal_follows = false;
        unburden(&request->send.access, link);
        pl_request_operation(request, access_ended);
        pl_access_become_signal(request);
        if (!pl_link_failed(link)) {
            pl_fence_slip_ahead(link, operation);
            return;
        }
        status = link->status;
    }
    /* A get leaves nothing for a flush to wait for, not even its DONE. */
    if (request->send.access.right == PLAIT_RIGHT_GET)
        operation->position = 0;
    discount(request);
    pl_flow_end_send(request, status);
}

/* Writing. */

/* Returns false if it has to wait for room. */
static bool write_ranges(struct access *access, struct link *link)
{
    struct outlet *outlet = link->outlet;
    while (access->aim.flags & AIM_LISTED && access->listed < access->count) {
        size_t count =
            pl_min(access->count - access->listed, link->thresholds->fragment_size / RANGE_SIZE);
        if (!pl_outlet_reserve(outlet, count * RANGE_SIZE))
            return false;
        const plait_range *ranges = access->ranges + access->listed;
        uint8_t *at = outlet->body;
        for (size_t i = 0; i < count; i++)
            at = pl_write(pl_write(at, 8, ranges[i].offset), 8, ranges[i].size);
        outlet->commit(outlet, FRAME_RANGES | FRAME_MORE, access->listed, count * RANGE_SIZE);
        access->listed += count;
    }
    return true;
}

static enum writing write_put(struct operation *operation, struct link *link)
{
    struct request *request = pl_request_of(operation);
    struct access *access = &request->send.access;
    uint8_t head[AIM_SIZE];
    /* The rendezvous tells whether the put is refused, and so whether a signal is due. */
    if (UNLIKELY(link->connection->peer_is_full) && access->aim.flags & AIM_SIGNALS &&
        !request->send.begun) {
        access->aim.flags &= (uint16_t)~AIM_SIGNALS;
        access->signal_follows = true;
        request->send.envelope.protocol = SEND_RENDEZVOUS;
    }
    bool offered = access->signal_follows || pl_send_is_long(link, &request->buffer);
    if ((offered && !burden(access, link)) || !write_ranges(access, link))
        return WRITE_BLOCKED;
    /* Before it is written, since a write that fails ends the request. */
    if (offered)
        pl_access_loosen(request, link);
    pl_aim_write(head, &access->aim);
    request->send.envelope.head = head;
    enum writing writing = pl_send_write(operation, link);
    if (writing == WRITE_STAGED)
        request->flow->access_mark = link->outlet->position;
    return writing;
}

/* Commits a frame that the peer answers. Its serial is a position that lies within the frame. */
static enum writing ask(struct request *request, struct link *link, enum frame_type type,
                        size_t size)
{
    struct outlet *outlet = link->outlet;
    request->flow->access_mark = request->send.access.serial = outlet->position + 1;
    pl_list_append(&pl_peer(link)->dealings->asking, &request->transfer.operation.node);
    outlet->commit(outlet, type, request->send.access.serial, size);
    return WRITE_LEFT;
}

static enum writing write_get(struct operation *operation, struct link *link)
{
    struct request *request = pl_request_of(operation);
    if (!burden(&request->send.access, link) || !write_ranges(&request->send.access, link) ||
        !pl_outlet_reserve(link->outlet, GET_SIZE))
        return WRITE_BLOCKED;
    pl_write(pl_aim_write(link->outlet->body, &request->send.access.aim), 8, request->buffer.size);
    pl_access_loosen(request, link);
    return ask(request, link, FRAME_GET, GET_SIZE);
}

static enum writing write_atomic(struct operation *operation, struct link *link)
{
    struct request *request = pl_request_of(operation);
    struct access *access = &request->send.access;
    struct outlet *outlet = link->outlet;
    if ((request->buffer.data && !burden(access, link)) || !pl_outlet_reserve(outlet, ATOMIC_SIZE))
        return WRITE_BLOCKED;
    uint8_t *at = pl_aim_write(outlet->body, &access->aim);
    pl_write(pl_write(at, 8, access->operand), 8, access->expected);
    pl_count_sent(pl_counters(pl_engine(link)), COUNTERS_INLINE, access->aim.atomic_size);
    if (request->buffer.data)
        return ask(request, link, FRAME_ATOMIC, ATOMIC_SIZE);
    outlet->commit(outlet, FRAME_ATOMIC, 0, ATOMIC_SIZE);
    request->flow->access_mark = outlet->position;
    return WRITE_STAGED;
}

/* One that has to wait for its receive is no access any more, or fences would wait with it. */
static enum writing write_signal(struct operation *operation, struct link *link)
{
    if (UNLIKELY(link->connection->peer_is_full)) {
        discount(pl_request_of(operation));
        pl_send_adopt(pl_request_of(operation));
    }
    return pl_send_write(operation, link);
}

void pl_access_become_signal(struct request *request)
{
    pl_buffer_open_plain(&request->buffer, plait_bytes(NULL, 0));
    request->send.envelope =
        (struct envelope){.word = request->send.envelope.word, .service = SERVICE_TAG};
    request->transfer.operation.write = write_signal;
}

static enum writing write_held(struct operation *operation, struct link *link)
{
    struct request *request = pl_request_of(operation);
    if (!pl_fence_is_passed(request->flow))
        return WRITE_BLOCKED;
    pl_mapped_barrier();
    plait_status status = pl_mapped_apply(pl_engine(link), request);
    pl_mapped_barrier();
    if (status != PLAIT_OK || !(request->send.access.aim.flags & AIM_SIGNALS)) {
        access_ended(operation, status);
        return WRITE_LEFT;
    }
    pl_access_become_signal(request);
    return write_signal(operation, link);
}

static void prepare(struct flow *flow, uint64_t tag, struct request *request)
{
    struct access *access = &request->send.access;
    struct operation *operation = pl_request_operation(request, access_ended);
    access->aim.origin = flow->origin.number;
    access->errand = NULL;
    access->loose = access->burdens = access->signal_follows = false;
    access->serial = 0;
    request->send.envelope =
        (struct envelope){.word = tag, .head_size = AIM_SIZE, .service = SERVICE_PUT};
    request->send.sent = 0;
    request->send.begun = request->send.canceling = false;
    operation->write = access->mapping                    ? write_held
                       : access->right == PLAIT_RIGHT_PUT ? write_put
                       : access->right == PLAIT_RIGHT_GET ? write_get
                                                          : write_atomic;
}

static plait_status apply_at_once(struct flow *flow, struct request *request)
{
    struct link *link = flow->link;
    /* Mapped accesses need no lane, but only a lane tells of the peer's death. */
    if (UNLIKELY(!link->wanted))
        pl_link_connect(link);
    if (pl_link_failed(link))
        return FAIL(link->status, "%s", pl_link_error(link));
    /* Pairs with the load in api/access.c, whose accesses thus follow those that were held. */
    if (flow->engine->completions.lock && !pl_detects_memory(flow->engine))
        atomic_store_explicit(&flow->clear, true, memory_order_release);
    plait_status status = pl_mapped_apply(flow->engine, request);
    if (status == PLAIT_ERR_ACCESS)
        return FAIL(status, PEER_FORMAT " has closed the region", pl_link_peer(link));
    return status == PLAIT_OK ? status
                              : FAIL(status, "the buffer could not be copied: %s",
                                     pl_buffer_cause(&request->buffer));
}

static plait_status submit(struct flow *flow, struct request *request)
{
    flow->accesses++;
    pl_request_start(request, REQUEST_ACCESS);
    pl_flow_add(flow, request);
    pl_flow_touch(flow);
    struct link *link = flow->link;
    if (request->send.access.aim.flags & AIM_SIGNALS && link->inline_limit > 0 &&
        UNLIKELY(pl_budget_should_listen(link)))
        pl_link_submit_before(link, &request->transfer.operation, &link->queue);
    else
        pl_link_submit(link, &request->transfer.operation);
    return pl_request_started(request);
}

/* NULL when memory has run out. */
static struct request *make_stand_in(const struct request *put)
{
    size_t size = put->buffer.size;
    struct stand_in *made = malloc(sizeof *made + size);
    if (!made)
        return NULL;
    pl_request_disown(&made->request);
    made->request.send.access = put->send.access;
    struct buffer source = put->buffer;
    pl_buffer_read(&source, 0, made->data, size);
    pl_buffer_open_plain(&made->request.buffer, plait_bytes(made->data, size));
    return &made->request;
}

static plait_status start_errand(struct flow *flow, const struct key *key, uint64_t tag,
                                 struct request *request, enum send_protocol protocol)
{
    prepare(flow, tag, request);
    request->send.envelope.protocol = (uint8_t)protocol;
    if (!pl_dealings_of(flow->link) || !pl_errand_open(flow, key, request))
        return pl_request_reject(request, pl_fail_memory("an access"));
    return submit(flow, request);
}

static plait_status start_on_cards(struct flow *flow, const struct key *key, uint64_t tag,
                                   struct request *request)
{
    struct request *stand_in = pl_errand_is_short(flow, request) ? make_stand_in(request) : NULL;
    if (!stand_in)
        return start_errand(flow, key, tag, request, SEND_BY_SIZE);
    /* Never by rendezvous: a refusal has to reach the flush, and not the stand-in. */
    plait_status status = start_errand(flow, key, tag, stand_in, SEND_EAGER);
    if (status != PLAIT_PENDING)
        free(stand_in);
    if (status < 0)
        return pl_request_reject(request, status);
    pl_request_set(request, PLAIT_OK, REQUEST_IDLE, REQUEST_ACCESS);
    return PLAIT_OK;
}

plait_status pl_access_start(struct flow *flow, const struct key *key, uint64_t tag,
                             struct request *request)
{
    struct access *access = &request->send.access;
    if (key->cards.present && pl_errand_fits(flow->link, key, request))
        return start_on_cards(flow, key, tag, request);
    bool at_once = access->mapping && !pl_fence_holds(flow);
    plait_status status = at_once ? apply_at_once(flow, request) : PLAIT_OK;
    if (status != PLAIT_OK)
        return pl_request_reject(request, status);
    if (at_once && !(access->aim.flags & AIM_SIGNALS)) {
        pl_request_set(request, PLAIT_OK, REQUEST_IDLE, REQUEST_ACCESS);
        return PLAIT_OK;
    }
    if (!pl_dealings_of(flow->link))
        return pl_request_reject(request, pl_fail_memory("an access"));
    prepare(flow, tag, request);
    if (at_once) {
        access->mapping = NULL;
        pl_access_become_signal(request);
    } else if (access->mapping) {
        pl_mapping_share(access->mapping);
        flow->held++;
    }
    return submit(flow, request);
}

bool pl_access_adopt(struct request *request)
{
    if (request->state.kind != REQUEST_ACCESS || !pl_request_is_disowned(request))
        return false;
    struct flow *orphans = &pl_peer(request->flow->link)->dealings->orphans;
    orphans->accesses++;
    pl_flow_add(orphans, request);
    return true;
}

void pl_access_withdraw(struct request *request)
{
    if (request->send.access.right == PLAIT_RIGHT_GET && request->transfer.state != TRANSFER_NONE)
        pl_bulk_forsake(&request->transfer);
    else
        pl_send_withdraw(request);
    discount(request);
}

/* Answers. */

/* The request that an answer is for. NULL if it has been aborted, or the link has failed. */
static struct request *asker(struct link *link, uint64_t serial)
{
    struct dealings *dealings = pl_peer(link)->dealings;
    struct request *oldest =
        dealings && !pl_list_empty(&dealings->asking)
            ? pl_request_of(CONTAINER_OF(dealings->asking.next, struct operation, node))
            : NULL;
    if (!dealings || serial > (oldest ? oldest->send.access.serial : link->outlet->position)) {
        pl_link_refuse(link, "an answer out of turn");
        return NULL;
    }
    dealings->applied = pl_max(dealings->applied, serial);
    return oldest && oldest->send.access.serial == serial ? oldest : NULL;
}

static void end_ask(struct request *request, plait_status status)
{
    pl_list_remove(&request->transfer.operation.node);
    access_ended(&request->transfer.operation, status);
}

static enum reading answer_frame(struct link *link, const struct frame *frame)
{
    struct arrival arrival;
    if (!pl_arrival_read(link, frame, 0, &arrival))
        return READ_STOP;
    struct request *request = asker(link, frame->word);
    bool offered = arrival.form == FORM_ANNOUNCE;
    if (!request) {
        if (offered)
            pl_link_tell(link, FRAME_DONE, arrival.offer.id);
        return pl_reading_on(link);
    }
    struct buffer *buffer = &request->buffer;
    size_t size = arrival.info.size;
    if (offered ? size != buffer->size || request->send.sent > 0 || !request->send.access.loose
                : size > buffer->size - request->send.sent)
        return pl_link_refuse(link, "an answer that does not fit what was asked");
    if (offered) {
        pl_list_remove(&request->transfer.operation.node);
        pl_bulk_fetch(link, &request->transfer, &arrival.offer, arrival.keys, buffer, size);
        return pl_reading_on(link);
    }
    pl_buffer_write(buffer, request->send.sent, arrival.data.at, size);
    request->send.sent += size;
    if (request->send.sent == buffer->size)
        end_ask(request, PLAIT_OK);
    return READ_ON;
}

static enum reading denied_frame(struct link *link, const struct frame *frame)
{
    struct request *request = asker(link, frame->word);
    if (request)
        end_ask(request, PLAIT_ERR_ACCESS);
    return pl_reading_on(link);
}

static void end_all(struct list *operations, plait_status status)
{
    while (!pl_list_empty(operations)) {
        struct operation *operation = CONTAINER_OF(pl_list_pop(operations), struct operation, node);
        operation->end(operation, status);
    }
}

void pl_accesses_link_lost(struct link *link)
{
    struct dealings *dealings = pl_peer(link)->dealings;
    bool failed = pl_link_failed(link);
    pl_mappings_drop(&pl_engine(link)->accesses.mappings, pl_link_peer(link));
    if (!dealings)
        return;
    pl_target_forget_list(link, dealings);
    if (!failed) {
        /* It has retired, with everything handled, and positions start again. */
        dealings->asked = dealings->applied = 0;
        LIST_EACH (node, &pl_peer(link)->flows)
            pl_flow_at(node)->access_mark = 0;
    }
    end_all(&dealings->asking, failed ? link->status : PLAIT_ERR_PEER_CLOSED);
    end_all(&dealings->flushing, failed ? link->status : PLAIT_OK);
}

void pl_accesses_open(struct engine *engine)
{
    pl_mappings_open(&engine->accesses.mappings, &engine->links.site.loop);
    pl_engine_serve(engine, SERVICE_ANSWER, answer_frame, NULL);
    engine->links.site.frame_handlers[FRAME_DENIED] = denied_frame;
    pl_fences_open(engine);
    pl_target_open(engine);
}

void pl_accesses_close(struct engine *engine)
{
    pl_mappings_close(&engine->accesses.mappings);
    pl_pool_close(&engine->accesses.visits);
}
