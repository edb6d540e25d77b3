/* A growing hash table from 64-bit keys to nodes that their owners embed. */
#ifndef PLAIT_BASE_MAP_H
#define PLAIT_BASE_MAP_H

#include "base/common.h"

struct map_node {
    struct map_node *next;
    uint64_t key;
};

/* All zeros is an empty map. */
struct map {
    struct map_node **buckets;
    struct map_node *only_bucket; /* serves until the table exists, so that adding cannot fail */
    size_t bucket_count, count;
};

/* The key must not be in the map. */
void pl_map_add(struct map *map, struct map_node *node);
struct map_node *pl_map_find(struct map *map, uint64_t key);
/* Harmless on a node that is not in the map. */
void pl_map_remove(struct map *map, struct map_node *node);
void pl_map_close(struct map *map);

#endif
