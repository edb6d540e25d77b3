/* Landing blocks. On a link that a team uses, each end of a lane gives the other a ring of numbered
 * slots, and a short packet is written into those with immediate data. Such a write takes a receive
 * as a send does, and completes in order with the sends of its queue pair. So the lane's stream is
 * the same whichever way a piece of it goes, and the channel's replay knows no difference.
 *
 * A block is one lane's for life, so a late write on a lost lane cannot reach its successor's. */
#include "base/bytes.h"
#include "transport/verbs/verbs.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

/* A block has its pages to itself, since they are pinned. */
enum { BLOCK_BYTES = LANDING_SLOTS * LANDING_SLOT_BYTES, BLOCK_ALIGNMENT = 4096 };

_Static_assert(BLOCK_BYTES % BLOCK_ALIGNMENT == 0, "a block is whole pages");
_Static_assert((UINT16_MAX + 1) % LANDING_SLOTS == 0, "numbers wrap where slots do");

static size_t offset_of(uint16_t number)
{
    return (size_t)(number % LANDING_SLOTS) * LANDING_SLOT_BYTES;
}

void pl_verbs_landing_open(struct lane *base)
{
    struct verbs_lane *lane = pl_verbs_lane(base);
    const struct card *card = lane->station->card;
    if (lane->landing.region)
        return;
    uint8_t *block = aligned_alloc(BLOCK_ALIGNMENT, BLOCK_BYTES);
    if (!block)
        return;
    memset(block, 0, BLOCK_BYTES);
    lane->landing.region = card->calls->reg_mr(card->domain, block, BLOCK_BYTES,
                                               IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    if (lane->landing.region) {
        lane->landing.block = block;
        return;
    }
    pl_log(&base->site->log, LOG_INFO, "no landing block on %s (see ulimit -l): %s",
           base->device->name, pl_errno_text(errno));
    free(block);
}

void pl_verbs_landing_close(struct verbs_lane *lane)
{
    if (lane->landing.region)
        lane->station->card->calls->dereg_mr(lane->landing.region);
    free(lane->landing.block);
}

void pl_verbs_landing_tell(const struct verbs_lane *lane, uint8_t *ends)
{
    const struct verbs_landing *landing = &lane->landing;
    uint8_t *at = pl_write(ends + PAIR_LANDING_AT, 8, (uintptr_t)landing->block);
    pl_write(at, 4, landing->region ? landing->region->rkey : 0);
}

/* The first block stays, since a greeting from before it was made may come late. */
void pl_verbs_landing_hear(struct lane *base, const uint8_t *ends)
{
    struct verbs_landing *landing = &pl_verbs_lane(base)->landing;
    struct reader reader = pl_reader(ends + PAIR_LANDING_AT, PAIR_ENDS_SIZE - PAIR_LANDING_AT);
    if (landing->peer_block)
        return;
    landing->peer_block = pl_read(&reader, 8);
    landing->peer_key = (uint32_t)pl_read(&reader, 4);
}

static size_t slots_in_use(const struct verbs_landing *landing)
{
    return (uint16_t)(landing->written - landing->peer_freed);
}

bool pl_verbs_landing_fits(const struct verbs_landing *landing, size_t size)
{
    size_t slots = pl_min(LANDING_SLOTS - slots_in_use(landing), LANDING_CHAIN_MAX);
    return landing->peer_block && size <= slots * LANDING_SLOT_BYTES;
}

void pl_verbs_landing_aim(struct verbs_landing *landing, struct ibv_send_wr *request, bool lands)
{
    uint32_t number = 0;
    if (lands) {
        request->opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
        request->wr.rdma.remote_addr = landing->peer_block + offset_of(landing->written);
        request->wr.rdma.rkey = landing->peer_key;
        number = landing->written++;
    } else {
        request->opcode = landing->reported == landing->freed ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM;
    }
    request->imm_data = htonl(number << 16 | landing->freed);
    landing->reported = landing->freed;
}

/* The copy frees the slot before a handler replies, and is out of the peer's reach. */
bool pl_verbs_landing_take(struct verbs_landing *landing, const struct ibv_wc *completion,
                           uint8_t *bytes)
{
    uint32_t immediate = ntohl(completion->imm_data);
    uint16_t number = (uint16_t)(immediate >> 16);
    uint16_t freed = (uint16_t)immediate;
    if ((uint16_t)(freed - landing->peer_freed) > slots_in_use(landing))
        return false;
    landing->peer_freed = freed;
    if (completion->opcode != IBV_WC_RECV_RDMA_WITH_IMM)
        return true;
    if (!landing->block || number != landing->freed || completion->byte_len > LANDING_SLOT_BYTES)
        return false;
    memcpy(bytes, landing->block + offset_of(landing->freed++), completion->byte_len);
    return true;
}
