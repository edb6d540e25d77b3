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

void pl_stage_release(struct transfer *transfer)
{
    struct connection *connection = transfer->link->connection;
    LIST_EACH (node,
               transfer->state < TRANSFER_UNBEGUN ? &connection->outbound : &connection->inbound) {
        if (pl_parcel_at(node)->use.transfer == transfer) {
            pl_stage_give(pl_parcel_at(node));
            /* Another transfer may be waiting for it. */
            pl_link_schedule(transfer->link);
        }
    }
}
