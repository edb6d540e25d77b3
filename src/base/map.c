/* The hash table of map.h: chained, and doubled when it holds a node per bucket. */
#include "base/map.h"

#include "base/hash.h"

#include <stdlib.h>

static struct map_node **bucket_of(struct map *map, uint64_t key)
{
    if (!map->buckets)
        return &map->only_bucket;
    return &map->buckets[pl_hash(key) & (map->bucket_count - 1)];
}

static void insert(struct map *map, struct map_node *node)
{
    struct map_node **bucket = bucket_of(map, node->key);
    node->next = *bucket;
    *bucket = node;
}

static void insert_chain(struct map *map, struct map_node *node)
{
    while (node) {
        struct map_node *next = node->next;
        insert(map, node);
        node = next;
    }
}

/* Without memory the chains only get longer. */
static void grow(struct map *map)
{
    struct map old = *map;
    size_t bucket_count = pl_max(16, 2 * old.bucket_count);
    struct map_node **buckets = calloc(bucket_count, sizeof(struct map_node *));
    if (!buckets)
        return;
    *map = (struct map){buckets, NULL, bucket_count, old.count};
    insert_chain(map, old.only_bucket);
    for (size_t i = 0; i < old.bucket_count; i++)
        insert_chain(map, old.buckets[i]);
    free(old.buckets);
}

void pl_map_add(struct map *map, struct map_node *node)
{
    if (map->count >= map->bucket_count)
        grow(map);
    insert(map, node);
    map->count++;
}

struct map_node *pl_map_find(struct map *map, uint64_t key)
{
    struct map_node *node = *bucket_of(map, key);
    while (node && node->key != key)
        node = node->next;
    return node;
}

void pl_map_remove(struct map *map, struct map_node *node)
{
    for (struct map_node **at = bucket_of(map, node->key); *at; at = &(*at)->next) {
        if (*at == node) {
            *at = node->next;
            map->count--;
            return;
        }
    }
}

void pl_map_close(struct map *map)
{
    free(map->buckets);
    *map = (struct map){0};
}
