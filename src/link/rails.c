/* A lane that is lost is reset, so nothing more can come from it. The channel moves to another and
 * replays. The peer is told in a frame, which makes it drop the lane too, and ask again for the
 * chunks that it lacks. */
#include "link/rails.h"

#include "link/bulk.h"
#include "link/channel.h"
#include "link/greeting.h"
#include "link/pairs.h"
#include "link/paths.h"
#include "link/remote.h"

/* There is nothing to move to from the last lane, and its kernel may yet recover. */
#define LAST_LANE_PATIENCE (2 * SECOND)

struct lane *pl_rails_main(const struct connection *connection)
{
    return connection->channel ? pl_channel_lane(connection->channel) : connection->lane;
}

static void adjust_patience(struct connection *connection)
{
    LIST_EACH (node, &connection->started)
        pl_lane_at(node)->patience =
            pl_rails_are_several(connection) ? LANE_PATIENCE : LAST_LANE_PATIENCE;
}

/* The lower the better: cards before TCP, lanes in reserve after both, and near cards first. */
static uint64_t grade(struct lane *lane)
{
    if (!pl_lane_carries(lane) || (!lane->ops->rdma && lane->link->connection->pairs.awaited))
        return UINT64_MAX;
    uint64_t kind = 2U * pl_history_is_reserved(lane->history) + !lane->ops->rdma;
    return kind << 32 | lane->remoteness;
}

bool pl_rails_is_as_good(struct lane *lane, struct lane *other)
{
    return grade(lane) <= grade(other);
}

/* Among equals the lowest id, so that both sides tend to pick the same. NULL if there is none. */
static struct lane *choose_main(const struct connection *connection)
{
    struct lane *best = NULL;
    uint64_t best_grade = UINT64_MAX;
    LIST_EACH (node, &connection->started) {
        struct lane *lane = pl_lane_at(node);
        uint64_t own = grade(lane);
        if (own < best_grade || (best && own == best_grade && lane->id < best->id)) {
            best = lane;
            best_grade = own;
        }
    }
    return best;
}

uint64_t pl_rails_choose(struct link *link)
{
    struct connection *connection = link->connection;
    if (!connection->channel || pl_link_failed(link))
        return UINT64_MAX;
    struct lane *current = pl_channel_lane(connection->channel);
    struct lane *best = choose_main(connection);
    if (best && (!current || !pl_rails_is_as_good(current, best)))
        pl_channel_move(connection->channel, best);
    uint64_t next = UINT64_MAX;
    LIST_EACH (node, &connection->started)
        if (pl_history_is_reserved(pl_lane_at(node)->history))
            next = pl_min(next, pl_lane_at(node)->history->reserved_until);
    return next;
}

static void lose(struct lane *lane, const char *cause)
{
    struct link *link = lane->link;
    struct connection *connection = link->connection;
    uint64_t word = lane->id | (lane->revoked ? LOST_REVOKED : 0);
    unsigned rail = lane->peer.rail;
    bool revoked = lane->revoked;
    bool expected = connection->parting || link->state == LINK_AGREED;
    if (!expected && !revoked)
        pl_verdict_note_loss(lane);
    pl_list_remove(&lane->node);
    pl_history_down(lane, expected || revoked ? NULL : cause);
    pl_remote_lane_lost(lane);
    if (pl_channel_lane(connection->channel) == lane)
        pl_channel_move(connection->channel, choose_main(connection));
    lane->broken = true;
    pl_link_close_lane(lane);

    adjust_patience(connection);
    pl_paths_revive(link, rail, revoked);
    pl_link_review(link);
    /* What took this lane may have taken idle ones too. */
    LIST_EACH (node, &connection->started)
        pl_greet(pl_lane_at(node), GREETING_PING);
    LIST_EACH (node, &connection->lanes)
        if (pl_lane_at(node)->state == LANE_WELCOMING)
            pl_greet(pl_lane_at(node), GREETING_PING);
    if (!expected)
        pl_link_tell(link, FRAME_LOST, word);
}

struct lane *pl_rails_twin(const struct connection *connection, const struct lane *lane)
{
    LIST_EACH (node, &connection->started)
        if (pl_lanes_are_twins(pl_lane_at(node), lane))
            return pl_lane_at(node);
    return NULL;
}

void pl_rails_add(struct lane *lane)
{
    struct link *link = lane->link;
    struct connection *connection = link->connection;
    /* The leader grants no twins, so it has lost the older one, unknown to this side. */
    struct lane *twin = pl_rails_twin(connection, lane);
    if (twin)
        lose(twin, "the peer has replaced it");
    pl_list_append(&connection->started, &lane->node);
    lane->counters[LANE_CONNECTIONS]++;
    connection->outage = (struct outage){0};
    connection->hung_up = false;
    connection->pairs.awaited &= !lane->ops->rdma;
    pl_pairs_note_change(connection);
    if (lane->device->transport->remoteness)
        lane->remoteness = lane->device->transport->remoteness(lane->device);
    adjust_patience(connection);
    if (!pl_history_up(lane))
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "was given up: no memory is left for a lane");
    pl_rails_choose(link);
    pl_link_review(link);
}

void pl_rails_lane_failed(struct lane *lane, plait_status status, const char *cause)
{
    struct link *link = lane->link;
    if (lane->outlet || status == PLAIT_ERR_PROTOCOL || status == PLAIT_ERR_NO_MEMORY) {
        pl_verdict_gone(link, status, cause);
    } else if (link->state < LINK_RETIRED) {
        pl_verdict_note_end(lane, status);
        lose(lane, cause);
    }
}

/* The peer had started the lane, though its START may not have come. What is unread on it is sent
 * again. */
enum reading pl_rails_lost_frame(struct link *link, const struct frame *frame)
{
    struct connection *connection = link->connection;
    if (!connection->channel)
        return pl_link_refuse(link, "word of a lost lane, on a link in memory");
    LIST_EACH (node, &connection->lanes) {
        struct lane *lane = pl_lane_at(node);
        if (lane->state >= LANE_WELCOMING && lane->id == (uint32_t)frame->word)
            pl_handshake_lane_failed(lane, PLAIT_ERR_PEER_LOST, "the peer gave it up");
    }
    LIST_EACH (node, &connection->started)
        if (pl_lane_at(node)->id == (uint32_t)frame->word) {
            pl_lane_at(node)->revoked |= (frame->word & LOST_REVOKED) != 0;
            lose(pl_lane_at(node), "the peer gave it up");
            break;
        }
    pl_fetch_again(link);
    return pl_link_failed(link) ? READ_STOP : READ_ON;
}

void pl_rails_close(struct link *link, enum parting parting)
{
    struct connection *connection = link->connection;
    if (connection->channel)
        pl_channel_transmit(connection->channel);
    LIST_EACH (node, &connection->started) {
        struct lane *lane = pl_lane_at(node);
        if (lane->ops->greet)
            pl_greet_farewell(lane, parting);
        pl_remote_lane_lost(lane);
        pl_link_close_lane(lane);
    }
    pl_histories_close(connection);
}

bool pl_rails_lead_to(const struct connection *connection, unsigned rail, unsigned stream)
{
    LIST_EACH (node, &connection->started)
        if (pl_lane_at(node)->peer.rail == rail && pl_lane_at(node)->stream == stream)
            return true;
    return false;
}

struct lane *pl_rails_next_free(struct connection *connection)
{
    struct lane *current = pl_channel_lane(connection->channel);
    LIST_EACH (node, &connection->started) {
        struct lane *lane = pl_lane_at(node);
        if (lane->busy ||
            (lane != current && (!current || grade(lane) >> 32 > grade(current) >> 32)))
            continue;
        pl_list_remove(node);
        pl_list_append(&connection->started, node);
        return lane;
    }
    return NULL;
}
