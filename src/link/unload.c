/* The receiver's side of stage.h. One of the connection's `inbound` parcels is kept only while it
 * is being copied from, so a chunk that stalls half way holds up nothing. */
#include "link/stage.h"

/* Chunks. */

/* A parcel stands for PARCEL_SIZE bytes of the buffer, from the start of its span. */
static struct parcel *parcel_for(struct transfer *transfer, struct span chunk)
{
    struct list *inbound = &transfer->link->connection->inbound;
    LIST_EACH (node, inbound) {
        struct parcel *parcel = pl_parcel_at(node);
        if (parcel->use.transfer == transfer && parcel->data &&
            chunk.start >= parcel->use.span.start && chunk.end <= parcel->use.span.end)
            return parcel;
    }
    struct parcel *parcel = pl_stage_take(transfer, inbound);
    if (parcel)
        parcel->use.span = (struct span){chunk.start, chunk.start + PARCEL_SIZE};
    return parcel;
}

static uint8_t *place_of(const struct parcel *parcel, size_t offset)
{
    return parcel->data + (offset - parcel->use.span.start);
}

uint8_t *pl_unload_place(struct transfer *transfer, struct span chunk)
{
    const struct parcel *parcel = parcel_for(transfer, chunk);
    return parcel ? place_of(parcel, chunk.start) : NULL;
}

void pl_unload_piece(struct transfer *transfer, struct span chunk, struct span piece,
                     const uint8_t *data)
{
    size_t size = piece.end - piece.start;
    struct parcel *parcel = size > 0 ? parcel_for(transfer, chunk) : NULL;
    pl_stage_counters(transfer->link)[parcel ? STAGING_RECEIVED_BYTES : STAGING_BYPASSED_BYTES] +=
        size;
    if (!parcel) {
        pl_buffer_write(transfer->buffer, piece.start, data, size);
        return;
    }
    uint8_t *place = place_of(parcel, piece.start);
    if (data)
        memcpy(place, data, size);
    pl_parcel_copy(parcel, transfer->buffer, piece.start, place, size, COPY_FROM_HOST);
}

/* Loans. */

/* The peer has one pool, which stays mapped and pinned for as long as the connection lasts. */
static bool map_pool(struct link *link, const struct reader *key_bytes)
{
    struct connection *connection = link->connection;
    if (connection->lender || connection->spurns_loans)
        return connection->lender;
    struct staging *staging = pl_stage_pool(link);
    struct key key;
    int error = 0;
    if (staging && pl_key_parse(key_bytes->at, key_bytes->left, &key) == PLAIT_OK &&
        key.file.process)
        connection->lender =
            pl_mapping_acquire(&staging->mappings, pl_link_peer(link), &key, &error);
    connection->spurns_loans = !connection->lender;
    if (connection->lender)
        connection->lender_pinning =
            (struct pinning){.data = connection->lender->data, .size = key.length};
    else
        pl_log(&link->links->site.log, LOG_INFO,
               "cannot map the staging of " PEER_FORMAT
               " (%s); device memory takes two more copies",
               pl_link_peer(link), pl_errno_text(-error));
    return connection->lender;
}

/* Returns the parcel whose copy is under way, or NULL if it has been done. */
static struct parcel *borrow(struct transfer *transfer, struct span span, uint8_t *from,
                             enum direction direction)
{
    struct link *link = transfer->link;
    struct staging *staging = pl_stage_pool(link);
    struct parcel *parcel = staging ? pl_parcel_take_bare(staging, &link->task) : NULL;
    if (!parcel) {
        pl_buffer_copy(transfer->buffer, span.start, from, span.end - span.start, direction, NULL);
        return NULL;
    }
    parcel->use.transfer = transfer;
    pl_list_append(&link->connection->inbound, &parcel->node);
    pl_parcel_copy(parcel, transfer->buffer, span.start, from, span.end - span.start, direction);
    return parcel;
}

static bool import(struct transfer *transfer, struct span span, const struct reader *loan)
{
    const struct kind *kind = pl_buffer_kind(transfer->buffer);
    size_t size = span.end - span.start;
    uint8_t handle[HANDLE_SIZE];
    if (!kind || !kind->import || loan->left != sizeof handle)
        return false;
    memcpy(handle, loan->at, sizeof handle);
    void *imported = kind->import(handle, size, pl_buffer_near(transfer->buffer));
    if (!imported)
        return false;
    struct parcel *parcel = borrow(transfer, span, imported, COPY_WITHIN);
    if (parcel)
        parcel->use.imported = imported;
    else
        kind->release(imported);
    pl_stage_counters(transfer->link)[STAGING_IMPORTED_BYTES] += size;
    return true;
}

bool pl_unload_loan(struct transfer *transfer, struct span span, struct reader *loan)
{
    struct link *link = transfer->link;
    struct connection *connection = link->connection;
    size_t size = span.end - span.start;
    uint64_t number = pl_read(loan, 8);
    uint64_t place = pl_read(loan, 8);
    if (number == 0 ? !import(transfer, span, loan) : !map_pool(link, loan)) {
        pl_link_tell(link, FRAME_SPURN, number == 0 ? transfer->peer_id : 0);
        return false;
    }
    if (number == 0)
        return true;
    if (!pl_key_covers(&connection->lender->key, place, size)) {
        pl_link_refuse(link, "a loan of memory that it does not have");
        return false;
    }
    /* Its worker has closed, and the pool reads as zeros. */
    connection->spurns_loans |= !pl_page_is_live(connection->lender->page);
    if (connection->spurns_loans)
        return false;
    uint8_t *from = connection->lender->data + place;
    struct parcel *parcel = NULL;
    if (pl_buffer_kind(transfer->buffer)) {
        pl_pinning_add(&connection->lender_pinning, transfer->buffer);
        parcel = borrow(transfer, span, from, COPY_FROM_HOST);
    } else {
        pl_buffer_write(transfer->buffer, span.start, from, size);
    }
    if (parcel)
        parcel->use.loan = number;
    else
        pl_link_tell(link, FRAME_RETURN, number);
    pl_stage_counters(link)[STAGING_BORROWED_BYTES] += size;
    return true;
}

/* Ending. */

bool pl_unload_is_pending(const struct transfer *transfer)
{
    LIST_EACH (node, &transfer->link->connection->inbound)
        if (pl_parcel_at(node)->use.transfer == transfer)
            return true;
    return false;
}

static struct parcel *first_idle(struct list *parcels)
{
    LIST_EACH (node, parcels)
        if (!pl_parcel_at(node)->busy)
            return pl_parcel_at(node);
    return NULL;
}

/* A transfer that ends may start another, so the list is searched anew each time. */
void pl_unload_run(struct link *link)
{
    for (struct parcel *parcel; (parcel = first_idle(&link->connection->inbound));) {
        struct transfer *transfer = parcel->use.transfer;
        if (parcel->cause)
            pl_buffer_fail(transfer->buffer, parcel->cause);
        if (parcel->use.loan)
            pl_link_tell(link, FRAME_RETURN, parcel->use.loan);
        pl_stage_give(parcel);
        pl_fetch_end_if_whole(transfer);
    }
}

void pl_unload_stop(struct link *link)
{
    struct connection *connection = link->connection;
    if (!connection->lender)
        return;
    pl_pinning_clear(&connection->lender_pinning);
    pl_mapping_release(connection->lender);
    pl_mappings_drop(&link->links->staging->mappings, pl_link_peer(link));
    connection->lender = NULL;
}
