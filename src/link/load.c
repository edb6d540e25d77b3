/* The sender's side of stage.h. The connection's `outbound` parcels are in the order of loading. */
#include "link/rails.h"
#include "link/stage.h"

/* A transfer is cut into this many parcels at least, so that its copies overlap, unless each would
 * then be mostly overhead. */
enum { LOADS_LEAST = 4, LOAD_MIN = 128 * 1024 };

_Static_assert((int)PARCEL_SIZE == PACKET_CHUNK_MAX, "a parcel and a chunk hold each other");

static bool is_shipped(const struct parcel *parcel)
{
    return parcel->use.lane || parcel->use.loan;
}

static struct parcel *first_unshipped(const struct transfer *transfer)
{
    LIST_EACH (node, &transfer->link->connection->outbound)
        if (pl_parcel_at(node)->use.transfer == transfer && !is_shipped(pl_parcel_at(node)))
            return pl_parcel_at(node);
    return NULL;
}

bool pl_load_is_pending(const struct transfer *transfer)
{
    return first_unshipped(transfer);
}

void pl_load_choose(struct transfer *transfer)
{
    const struct buffer *buffer = transfer->buffer;
    const struct kind *kind = pl_buffer_kind(buffer);
    const struct connection *connection = transfer->link->connection;
    uint64_t wanted = connection->channel ? 0 : transfer->copy.remote;
    if (kind && kind->export && wanted == buffer->memory && pl_buffer_start(buffer) &&
        transfer->copy.size >= kind->export_min &&
        pl_setting(&transfer->link->links->site, SETTING_SHM_DIRECT))
        transfer->staging = STAGING_EXPORTS;
    else if (kind || (wanted && !connection->loans_spurned))
        transfer->staging = STAGING_LOADS;
}

/* Loading. */

static size_t load_size(const struct transfer *transfer)
{
    size_t share = pl_max(pl_round_up(transfer->copy.size / LOADS_LEAST, 4096), LOAD_MIN);
    bool striped =
        transfer->link->connection->channel && pl_rails_are_several(transfer->link->connection);
    return pl_min(share, striped ? STRIPE_CHUNK : PARCEL_SIZE);
}

static void load(struct transfer *transfer, struct parcel *parcel)
{
    struct buffer *buffer = transfer->buffer;
    struct copy *copy = &transfer->copy;
    if (pl_buffer_kind(buffer)) {
        struct span span = parcel->use.span = pl_offer_next_span(transfer, load_size(transfer));
        pl_parcel_copy(parcel, buffer, span.start, parcel->data, span.end - span.start,
                       COPY_TO_HOST);
        return;
    }
    /* `pack` is offered a whole fragment even if the receiver has room for less. */
    size_t room = pl_min(buffer->size - copy->done, load_size(transfer));
    size_t size = pl_buffer_read(buffer, copy->done, parcel->data, room);
    parcel->use.span = pl_offer_next_span(transfer, size);
}

/* A host's bytes are copied here and now, so they are loaded only as they are sent. */
static void load_ahead(struct connection *connection)
{
    LIST_EACH (node, &connection->pushing) {
        struct transfer *transfer = pl_transfer_at(node);
        if (transfer->staging != STAGING_LOADS || !pl_buffer_kind(transfer->buffer))
            return;
        while (pl_offer_has_more(transfer)) {
            struct parcel *parcel = pl_stage_take(transfer, &connection->outbound);
            if (!parcel)
                return;
            load(transfer, parcel);
        }
    }
}

/* The lane may be gone, so it is only compared. */
static bool is_on_its_lane(const struct parcel *parcel)
{
    const struct transfer *transfer = parcel->use.transfer;
    LIST_EACH (node, &transfer->link->connection->started) {
        const struct lane *lane = pl_lane_at(node);
        if (lane == parcel->use.lane)
            return lane->busy && lane->chunk_fetch == transfer->peer_id;
    }
    return false;
}

void pl_load_run(struct link *link)
{
    LIST_EACH (node, &link->connection->outbound)
        if (pl_parcel_at(node)->use.lane && !is_on_its_lane(pl_parcel_at(node)))
            pl_stage_give(pl_parcel_at(node));
    load_ahead(link->connection);
}

/* Sending. These return how many bytes, or 0 if there is no room. */

static size_t send_packet(struct transfer *transfer, struct parcel *parcel)
{
    struct span span = parcel->use.span;
    struct lane *lane = pl_rails_next_free(transfer->link->connection);
    if (!lane)
        return 0;
    pl_offer_send_packet(transfer, lane, span, parcel->data);
    parcel->use.lane = lane;
    if (!lane->busy)
        pl_stage_give(parcel);
    return span.end - span.start;
}

static size_t send_frame(struct transfer *transfer, struct parcel *parcel)
{
    struct outlet *outlet = transfer->link->outlet;
    struct span *span = &parcel->use.span;
    size_t size = pl_min(span->end - span->start, transfer->link->thresholds->fragment_size);
    if (!pl_outlet_reserve(outlet, CHUNK_HEADER + size))
        return 0;
    pl_write_bytes(pl_write(outlet->body, CHUNK_HEADER, span->start),
                   parcel->data + parcel->use.sent, size);
    outlet->commit(outlet, FRAME_CHUNK, transfer->peer_id, CHUNK_HEADER + size);
    parcel->use.sent += size;
    span->start += size;
    if (span->start == span->end)
        pl_stage_give(parcel);
    return size;
}

/* The outlet has room. */
static void lend(struct transfer *transfer, struct span span, uint64_t loan, uint64_t place,
                 const uint8_t *handle, size_t handle_size)
{
    struct outlet *outlet = transfer->link->outlet;
    uint8_t *at = pl_write(pl_write(outlet->body, 8, span.start), 8, span.end - span.start);
    pl_write_bytes(pl_write(pl_write(at, 8, loan), 8, place), handle, handle_size);
    outlet->commit(outlet, FRAME_LOAN, transfer->peer_id, LOAN_HEADER + handle_size);
    transfer->lent = true;
}

static size_t lend_parcel(struct transfer *transfer, struct parcel *parcel)
{
    struct outlet *outlet = transfer->link->outlet;
    const plait_region *pool = parcel->staging->region;
    size_t key_size = pl_record_size(pool->packed);
    if (!pl_outlet_reserve(outlet, LOAN_HEADER + key_size))
        return 0;
    parcel->use.loan = outlet->position + 1;
    lend(transfer, parcel->use.span, parcel->use.loan,
         (uint64_t)(parcel->data - pl_region_at(pool, 0)), pool->packed, key_size);
    return parcel->use.span.end - parcel->use.span.start;
}

static size_t lend_whole(struct transfer *transfer)
{
    const struct buffer *buffer = transfer->buffer;
    size_t size = transfer->copy.size;
    uint8_t handle[HANDLE_SIZE] = {0};
    if (!pl_outlet_reserve(transfer->link->outlet, LOAN_HEADER + HANDLE_SIZE))
        return 0;
    if (!pl_buffer_kind(buffer)->export(pl_buffer_start(buffer), size, handle)) {
        transfer->staging = STAGING_LOADS;
        pl_link_schedule(transfer->link);
        return 0;
    }
    lend(transfer, pl_offer_next_span(transfer, size), 0, 0, handle, sizeof handle);
    return size;
}

/* Whether the link will run again for a parcel that comes back, unless its peer is away. */
static bool awaits_parcel(const struct connection *connection)
{
    LIST_EACH (node, &connection->outbound)
        if (is_shipped(pl_parcel_at(node)))
            return true;
    return false;
}

size_t pl_load_push(struct transfer *transfer)
{
    struct connection *connection = transfer->link->connection;
    if (transfer->staging == STAGING_EXPORTS)
        return lend_whole(transfer);
    struct parcel *parcel = first_unshipped(transfer);
    if (!parcel && (parcel = pl_stage_take(transfer, &connection->outbound)))
        load(transfer, parcel);
    size_t size = 0;
    if (!parcel) {
        size = awaits_parcel(connection) ? 0 : pl_offer_push_frame(transfer);
        pl_stage_counters(connection->link)[STAGING_BYPASSED_BYTES] += size;
        return size;
    }
    if (parcel->busy)
        return 0;
    if (parcel->cause)
        pl_buffer_fail(transfer->buffer, parcel->cause);
    if (pl_buffer_failed(transfer->buffer) || parcel->use.span.start == parcel->use.span.end)
        pl_offer_give_up(transfer);
    else if (pl_offer_goes_in_packets(transfer))
        size = send_packet(transfer, parcel);
    else if (connection->channel || connection->loans_spurned)
        size = send_frame(transfer, parcel);
    else
        size = lend_parcel(transfer, parcel);
    pl_stage_counters(connection->link)[STAGING_SENT_BYTES] += size;
    return size;
}

/* The receiver's answers. */

static enum reading return_frame(struct link *link, const struct frame *frame)
{
    LIST_EACH (node, &link->connection->outbound) {
        if (frame->word && pl_parcel_at(node)->use.loan == frame->word) {
            pl_stage_give(pl_parcel_at(node));
            pl_link_schedule(link);
        }
    }
    return READ_ON;
}

static void send_again(struct transfer *transfer)
{
    transfer->lent = false;
    if (transfer->state == TRANSFER_PUSHED)
        pl_transfer_enter(transfer, TRANSFER_PUSHING);
    pl_link_schedule(transfer->link);
}

/* A receiver that spurns one parcel has taken none, and spurns all. */
static enum reading spurn_frame(struct link *link, const struct frame *frame)
{
    struct transfer *transfer =
        pl_transfer_find(link, frame->word, TRANSFER_PUSHED, TRANSFER_PUSHED);
    if (transfer && transfer->staging == STAGING_EXPORTS) {
        transfer->staging = STAGING_LOADS;
        transfer->copy.done = 0;
        send_again(transfer);
    }
    if (frame->word != 0)
        return READ_ON;
    link->connection->loans_spurned = true;
    pl_link_schedule(link);
    LIST_EACH (node, &link->connection->outbound) {
        struct parcel *parcel = pl_parcel_at(node);
        if (!parcel->use.transfer)
            pl_stage_give(parcel);
        else if (parcel->use.loan)
            send_again(parcel->use.transfer);
        parcel->use.loan = 0;
    }
    return READ_ON;
}

void pl_load_handle_frames(frame_handler *handlers)
{
    handlers[FRAME_RETURN] = return_frame;
    handlers[FRAME_SPURN] = spurn_frame;
}
