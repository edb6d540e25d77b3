/* The operations of remote.h. Each is in one of the connection's four lists, and each lane has a
 * ring of those that its moves belong to. */
#include "link/remote.h"

#include "link/pairs.h"
#include "link/rails.h"

enum {
    /* It keeps completions coming. */
    MOVE_MOST = 1024 * 1024,
    /* Pieces that are shorter on average are cheaper to copy than to pin. */
    PIECE_LEAST = 4096
};

static struct remote *remote_at(struct list *node)
{
    return CONTAINER_OF(node, struct remote, node);
}

static bool is_usable(const struct lane *lane)
{
    return lane->ops->rdma && !lane->doomed;
}

static bool is_atomic(enum move_kind kind)
{
    return kind == MOVE_FETCH_ADD || kind == MOVE_COMPARE_SWAP;
}

bool pl_remote_is_up(const struct link *link)
{
    if (!pl_remote_is_possible(link) || pl_link_failed(link))
        return false;
    LIST_EACH (node, &link->connection->started)
        if (is_usable(pl_lane_at(node)))
            return true;
    return false;
}

static void destroy(struct remote *remote)
{
    for (size_t i = 0; i < remote->count; i++)
        if (remote->parts[i].pin)
            pl_pin_return(remote->parts[i].pin);
    free(remote);
}

struct remote *pl_remote_open(struct link *link, enum move_kind kind, const struct kind *device,
                              const struct iovec *pieces, size_t count, size_t size)
{
    bool pinned = device || size > MOVE_COPIED_MAX;
    size_t needed = 0;
    for (size_t sum = 0; needed < count && sum < size; needed++)
        sum += pieces[needed].iov_len;
    if (!(is_atomic(kind) ? pl_remote_is_possible(link) : pl_remote_is_up(link)) ||
        (pinned && needed > 1 && size / PIECE_LEAST < needed))
        return NULL;
    struct remote *remote = calloc(1, sizeof *remote + needed * sizeof *remote->parts);
    if (!remote)
        return NULL;
    pl_list_init(&remote->node);
    remote->link = link;
    remote->kind = kind;
    for (size_t i = 0; i < needed; i++) {
        struct remote_part part = {pieces[i].iov_base,
                                   pl_min(pieces[i].iov_len, size - remote->size), NULL};
        if (part.size == 0)
            continue;
        if (pinned && !(part.pin = pl_pin_borrow(&link->links->site, device, part.data, part.size,
                                                 kind == MOVE_WRITE ? 0 : PIN_WRITE))) {
            destroy(remote);
            return NULL;
        }
        remote->parts[remote->count++] = part;
        remote->size += part.size;
    }
    return remote;
}

/* The lane with the fewest moves, of those that can reach the place. NULL if there is none. */
static struct lane *choose_lane(const struct remote *remote, size_t *count)
{
    const struct connection *connection = remote->link->connection;
    struct lane *best = NULL;
    size_t best_load = SIZE_MAX;
    *count = 0;
    LIST_EACH (node, &connection->started) {
        struct lane *lane = pl_lane_at(node);
        if (!is_usable(lane) || (remote->place.epoch && remote->place.epoch != lane->peer_epoch) ||
            (is_atomic(remote->kind) && lane->peer.rail != RAIL_CARD))
            continue;
        size_t load = 2 * lane->moves->count + (lane != pl_rails_main(connection));
        if (pl_history_is_reserved(lane->history))
            load += (size_t)4 * MOVES_MAX;
        ++*count;
        if (load < best_load) {
            best = lane;
            best_load = load;
        }
    }
    return best;
}

bool pl_remote_has_room(struct link *link)
{
    if (!pl_remote_is_up(link) || !pl_list_empty(&link->connection->grounded))
        return false;
    size_t count;
    struct lane *lane = choose_lane(&(struct remote){.link = link, .kind = MOVE_WRITE}, &count);
    return lane && lane->moves->count < MOVES_MAX && lane->ops->rdma->can_copy(lane);
}

static struct remote **ring_at(struct lane *lane, size_t age)
{
    return &lane->moves->owners[(lane->moves->first + age) % MOVES_MAX];
}

static void post(struct remote *remote, struct lane *lane, size_t most)
{
    size_t segments;
    size_t room;
    lane->ops->rdma->limits(lane, &segments, &room);
    room = pl_min(pl_min(room, most), remote->size - remote->begun);
    struct move move = {.kind = remote->kind,
                        .copied = !remote->parts[0].pin,
                        .key = remote->place.keys[lane->peer.rail - RAIL_CARD],
                        .address = remote->place.address + remote->begun,
                        .operand = remote->operand,
                        .expected = remote->expected};
    while (room > 0 && move.count < segments) {
        const struct remote_part *part = &remote->parts[remote->part];
        size_t size = pl_min(part->size - remote->part_offset, room);
        move.segments[move.count++] =
            (struct move_segment){part->data + remote->part_offset, size,
                                  part->pin ? part->pin->local[lane->device->rail - RAIL_CARD] : 0};
        room -= size;
        remote->begun += size;
        remote->part_offset += size;
        if (remote->part_offset == part->size) {
            remote->part++;
            remote->part_offset = 0;
        }
    }
    remote->posted = true;
    remote->flying++;
    *ring_at(lane, lane->moves->count++) = remote;
    lane->ops->rdma->move(lane, &move);
}

/* For one that has nothing more to post. */
static void settle(struct remote *remote)
{
    struct connection *connection = remote->link->connection;
    pl_list_remove(&remote->node);
    pl_list_append(remote->flying ? &connection->flying : &connection->landed, &remote->node);
    if (!remote->flying)
        pl_link_schedule(remote->link);
}

static void post_waiting(struct link *link)
{
    struct list *waiting = &link->connection->grounded;
    while (!pl_list_empty(waiting) && !pl_link_failed(link)) {
        struct remote *remote = remote_at(waiting->next);
        size_t count;
        struct lane *lane = choose_lane(remote, &count);
        remote->stranded = !lane && is_atomic(remote->kind);
        if (remote->stranded) {
            pl_list_append(&link->connection->stranded, pl_list_pop(waiting));
            continue;
        }
        if (lane && lane->moves->count == MOVES_MAX)
            return;
        /* Other links may hold all of the card's memory, and tell this one nothing. */
        if (lane && !remote->parts[0].pin && !lane->ops->rdma->can_copy(lane)) {
            pl_timer_start(&link->links->site.loop, &link->connection->delivery, 10 * MILLISECOND);
            return;
        }
        if (lane)
            post(remote, lane, count > 1 ? STRIPE : MOVE_MOST);
        remote->failed = !lane;
        if (!lane || remote->begun == remote->size)
            settle(remote);
    }
}

void pl_remote_start(struct remote *remote)
{
    pl_list_append(&remote->link->connection->grounded, &remote->node);
    post_waiting(remote->link);
}

static void end_all(struct list *list, bool may_be_done)
{
    while (!pl_list_empty(list)) {
        struct remote *remote = remote_at(pl_list_pop(list));
        remote->end(remote, may_be_done && !remote->failed);
    }
}

void pl_remote_run(struct link *link)
{
    struct list *stranded = &link->connection->stranded;
    size_t count;
    while (!pl_list_empty(stranded) && choose_lane(remote_at(stranded->next), &count)) {
        remote_at(stranded->next)->stranded = false;
        pl_list_append(&link->connection->grounded, pl_list_pop(stranded));
    }
    post_waiting(link);
    end_all(&link->connection->landed, true);
}

static struct remote *take_oldest(struct lane *lane)
{
    struct remote *remote = *ring_at(lane, 0);
    lane->moves->first++;
    lane->moves->count--;
    if (remote)
        remote->flying--;
    return remote;
}

void pl_remote_moved(struct lane *lane)
{
    struct remote *remote = take_oldest(lane);
    if (remote && (remote->failed || remote->begun == remote->size))
        settle(remote);
    pl_link_schedule(lane->link);
}

void pl_remote_lane_lost(struct lane *lane)
{
    while (lane->moves && lane->moves->count > 0) {
        struct remote *remote = take_oldest(lane);
        if (remote) {
            remote->failed = true;
            settle(remote);
        }
    }
}

void pl_remote_close(struct remote *remote)
{
    struct link *link = remote->link;
    bool exposed = false;
    pl_list_remove(&remote->node);
    if (remote->flying > 0)
        LIST_EACH (node, &link->connection->started) {
            struct lane *lane = pl_lane_at(node);
            for (size_t age = 0; lane->moves && age < lane->moves->count; age++) {
                if (*ring_at(lane, age) != remote)
                    continue;
                *ring_at(lane, age) = NULL;
                lane->ops->rdma->disown(lane, age);
                exposed |= remote->parts[0].pin && !lane->doomed;
            }
        }
    if (exposed)
        pl_remote_revoke(link);
    destroy(remote);
}

void pl_remote_abandon(struct link *link)
{
    struct connection *connection = link->connection;
    end_all(&connection->landed, true);
    end_all(&connection->grounded, false);
    end_all(&connection->stranded, false);
}

/* A lane reaches only the places of the epoch in which it was made. */
void pl_remote_revoke(struct link *link)
{
    link->connection->pairs.epoch++;
    pl_pairs_abandon(link, "a buffer was taken back from the cards", true);
}
