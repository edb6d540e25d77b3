/* Which parcels a link has, and for which of its transfers. */
#include "link/stage.h"

struct staging *pl_stage_pool(struct link *link)
{
    struct site *site = &link->links->site;
    if (!link->links->staging)
        link->links->staging = pl_staging_open(&site->loop, pl_setting(site, SETTING_STAGING),
                                               pl_stage_counters(link));
    return link->links->staging;
}

struct parcel *pl_stage_take(struct transfer *transfer, struct list *parcels)
{
    struct staging *staging = pl_stage_pool(transfer->link);
    size_t held = 0;
    LIST_EACH (node, parcels)
        held += pl_parcel_at(node)->data != NULL;
    bool was_refused = !staging || staging->refused;
    struct parcel *parcel = staging ? pl_parcel_take(staging, held, &transfer->link->task) : NULL;
    if (parcel) {
        parcel->use.transfer = transfer;
        pl_list_append(parcels, &parcel->node);
    } else if (!was_refused && staging->refused) {
        pl_log(&transfer->link->links->site.log, LOG_WARN,
               "device memory will go frame by frame, for lack of staging: %s", plait_last_error());
    }
    return parcel;
}

void pl_stage_give(struct parcel *parcel)
{
    pl_parcel_give(parcel);
    if (parcel->use.imported)
        pl_buffer_kind(parcel->use.transfer->buffer)->release(parcel->use.imported);
}

/* A parcel that is lent stays with the link until it is returned. Filled again, it would put some
 * other message's bytes into the peer's buffer, which may be a region. */
void pl_stage_release(struct transfer *transfer)
{
    struct link *link = transfer->link;
    bool sends = transfer->state < TRANSFER_UNBEGUN;
    LIST_EACH (node, sends ? &link->connection->outbound : &link->connection->inbound) {
        struct parcel *parcel = pl_parcel_at(node);
        uint64_t loan = parcel->use.loan;
        if (parcel->use.transfer != transfer)
            continue;
        if (sends && loan)
            parcel->use.transfer = NULL;
        else
            pl_stage_give(parcel);
        if (!sends && loan)
            pl_link_tell(link, FRAME_RETURN, loan);
        /* Another transfer may be waiting for it. */
        pl_link_schedule(link);
    }
}

void pl_stage_stop(struct link *link)
{
    LIST_EACH (node, &link->connection->outbound)
        pl_stage_give(pl_parcel_at(node));
    pl_unload_stop(link);
}
