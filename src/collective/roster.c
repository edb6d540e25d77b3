/* A team's members: copying their addresses, and finding which of them share a host. */
#include "base/hash.h"
#include "collective/team.h"

/* Members with the same key can share memory: through their directory, if they have one. */
static uint64_t host_key(const struct address *member)
{
    struct reader entries = pl_address_entries(member);
    for (struct record_entry entry; pl_record_next(&entries, &entry);)
        if (entry.transport == TRANSPORT_SHM && member->location.network)
            return pl_hash(member->location.host) +
                   (entry.size ? pl_hash_bytes(entry.bytes, entry.size) : member->location.network);
    return member->worker;
}

/* Gives the first rank that had this key, which may be this one. */
static unsigned first_with(struct map *seen, struct map_node *nodes, unsigned rank, uint64_t key)
{
    const struct map_node *earlier = pl_map_find(seen, key);
    if (earlier)
        return (unsigned)(earlier - nodes);
    nodes[rank].key = key;
    pl_map_add(seen, &nodes[rank]);
    return rank;
}

static plait_status check_distinct(const struct address *members, unsigned count,
                                   struct map_node *nodes)
{
    struct map seen = {0};
    plait_status status = PLAIT_OK;
    for (unsigned rank = 0; rank < count && status == PLAIT_OK; rank++) {
        unsigned first = first_with(&seen, nodes, rank, members[rank].worker);
        if (first != rank)
            status = FAIL(PLAIT_ERR_INVALID, "ranks %u and %u of the team are the same worker",
                          first, rank);
    }
    pl_map_close(&seen);
    return status;
}

/* `tables` is zeroed, and has three numbers for each member and two more. */
static void place(struct roster *roster, unsigned *tables, struct map_node *nodes)
{
    struct placement *placement = &roster->placement;
    unsigned *host_of = tables;
    unsigned *by_host = host_of + placement->size;
    unsigned *first = by_host + placement->size;
    struct map seen = {0};
    for (unsigned rank = 0; rank < placement->size; rank++) {
        unsigned lowest = first_with(&seen, nodes, rank, host_key(&roster->members[rank]));
        host_of[rank] = lowest == rank ? placement->hosts++ : host_of[lowest];
        first[host_of[rank] + 2]++;
    }
    pl_map_close(&seen);
    /* Each host's start lies one further on, until filling the host has moved it to its end. */
    for (unsigned host = 2; host <= placement->hosts; host++)
        first[host] += first[host - 1];
    for (unsigned rank = 0; rank < placement->size; rank++)
        by_host[first[host_of[rank] + 1]++] = rank;
    placement->host_of = host_of;
    placement->by_host = by_host;
    placement->first = first;
}

static struct roster *copy(const struct address *members, unsigned count, struct map_node *nodes)
{
    size_t table_size = (3 * (size_t)count + 2) * sizeof(unsigned);
    size_t size = sizeof(struct roster) + count * sizeof *members + table_size;
    for (unsigned rank = 0; rank < count; rank++)
        size += members[rank].size;
    struct roster *roster = calloc(1, size);
    if (!roster)
        return NULL;
    unsigned *tables = (unsigned *)(roster->members + count);
    uint8_t *at = (uint8_t *)tables + table_size;
    for (unsigned rank = 0; rank < count; rank++) {
        roster->members[rank] = members[rank];
        roster->members[rank].bytes = at;
        at = pl_write_bytes(at, members[rank].bytes, members[rank].size);
        roster->hash = pl_hash(roster->hash + members[rank].worker);
    }
    roster->placement.size = count;
    place(roster, tables, nodes);
    return roster;
}

plait_status pl_roster_make(const struct address *members, unsigned count, plait_id own,
                            struct roster **roster)
{
    unsigned rank = 0;
    while (rank < count && members[rank].worker != own)
        rank++;
    if (rank == count)
        return FAIL(PLAIT_ERR_INVALID, "the worker's own address is not among the team's %u",
                    count);
    struct map_node *nodes = calloc(count, sizeof *nodes);
    plait_status status = nodes ? check_distinct(members, count, nodes) : pl_fail_memory("a team");
    *roster = status == PLAIT_OK ? copy(members, count, nodes) : NULL;
    free(nodes);
    if (!*roster)
        return status == PLAIT_OK ? pl_fail_memory("a team") : status;
    (*roster)->placement.rank = rank;
    return PLAIT_OK;
}

unsigned pl_roster_find(const struct roster *roster, plait_id id)
{
    for (unsigned rank = 0; rank < roster->placement.size; rank++)
        if (roster->members[rank].worker == id)
            return rank;
    return NO_RANK;
}
