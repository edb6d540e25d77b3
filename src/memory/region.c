/* Opening, finding and closing the regions of region.h. */
#include "memory/region.h"

#include "base/confinement.h"
#include "base/error.h"
#include "base/system.h"
#include "memory/segment.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void destroy(plait_region *region)
{
    uint8_t *data = region->alias ? region->alias : pl_region_at(region, 0);
    if (region->allocated && data) {
        size_t span = pl_region_span(region->key.length);
        /* Peers may keep the file for long, so its pages are taken out of it. */
        pl_segment_release(data, data + span);
        pl_segment_unmap(data, span);
    }
    if (region->key.file.process)
        close((int)region->key.file.descriptor);
    pl_segment_unmap(region->page, sizeof *region->page);
    free(region);
}

static plait_status create(struct regions *regions, size_t size, unsigned rights,
                           plait_region **region)
{
    uint64_t secret = 0;
    while (secret == 0) {
        int result = pl_sys_random(&secret);
        if (result < 0)
            return pl_fail_system("draw a region's secret", -result);
    }
    *region = malloc(sizeof **region);
    if (!*region)
        return pl_fail_memory("a region");
    **region = (plait_region){.key = {.secret = secret, .length = size, .rights = rights},
                              .regions = regions,
                              .memory = PLAIT_MEMORY_HOST};
    return PLAIT_OK;
}

/* Takes the first free entry of the listing, if there is one. */
static void list(const plait_region *region)
{
    struct listing *listing = &region->regions->listing;
    size_t at = 0;
    while (at < LISTED_MAX && listing->entries[at].length > 0)
        at++;
    if (at == LISTED_MAX || !region->key.file.process)
        return;
    listing->entries[at].address = region->key.address;
    listing->entries[at].length = region->key.length;
    listing->entries[at].descriptor = region->key.file.descriptor;
    listing->entries[at].inode = region->key.file.inode;
    listing->count = pl_max(listing->count, at + 1);
    region->regions->changes++;
}

/* Frees every entry that overlaps these bytes. */
static void unlist(struct regions *regions, uint64_t address, size_t length)
{
    for (size_t at = 0; at < regions->listing.count; at++) {
        struct listed *entry = &regions->listing.entries[at];
        if (entry->address - address < length || address - entry->address < entry->length)
            entry->length = 0;
    }
    regions->changes++;
}

/* Lets peers at a region whose set-up ended with `status`, or else destroys it. */
static plait_status publish(plait_region *region, plait_status status, plait_region **out)
{
    bool stores = region->key.rights & PLAIT_RIGHT_PUT && region->memory == PLAIT_MEMORY_HOST;
    region->rights = region->key.rights | (stores ? RIGHT_STORE : 0);
    if (status == PLAIT_OK) {
        pthread_mutex_lock(&region->regions->lock);
        region->key.region = pl_ids_add(&region->regions->table, region);
        if (region->key.region)
            list(region);
        pthread_mutex_unlock(&region->regions->lock);
    }
    if (region->key.region == 0) {
        destroy(region);
        return status == PLAIT_OK ? pl_fail_memory("a region") : status;
    }
    pl_key_pack(&region->key, region->packed);
    *out = region;
    return PLAIT_OK;
}

plait_status pl_region_register(struct regions *regions, plait_memory memory, void *data,
                                size_t size, unsigned rights, plait_region **region)
{
    plait_region *created = NULL;
    plait_status status = create(regions, size, rights, &created);
    if (!created)
        return status;
    created->key.address = (uintptr_t)data;
    created->memory = memory;
    return publish(created, PLAIT_OK, region);
}

/* Without a file, the memory is this process's alone. */
static int sharing_of(int fd)
{
    return fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
}

static plait_status map_data(plait_region *region, int fd, void *address)
{
    size_t span = pl_region_span(region->key.length);
    void *data = mmap(address, span, PROT_READ | PROT_WRITE,
                      sharing_of(fd) | (address ? MAP_FIXED_NOREPLACE : 0), fd,
                      fd < 0 ? 0 : (off_t)pl_page_size());
    if (data == MAP_FAILED && errno != EEXIST)
        return pl_fail_system("map a region", errno);
    if (data != MAP_FAILED && (!address || data == address)) {
        region->key.address = (uintptr_t)data;
        return PLAIT_OK;
    }
    /* Kernels before 4.17 take the address for a hint. */
    if (data != MAP_FAILED)
        munmap(data, span);
    return FAIL(PLAIT_ERR_BUSY,
                "something is mapped within the %zu bytes at %p; choose another "
                "address for the region",
                span, address);
}

static plait_status back_with_file(plait_region *region, void *address)
{
    struct key *key = &region->key;
    int fd = pl_segment_create("plait-region", pl_page_size() + pl_region_span(key->length));
    if (fd < 0 && !pl_is_denial(-fd))
        return pl_fail_system("make a region's file", -fd);
    region->allocated = true;
    if (fd >= 0) {
        key->file = (struct key_file){.process = (uint32_t)getpid(), .descriptor = (uint32_t)fd};
        struct stat file;
        if (fstat(fd, &file) != 0)
            return pl_fail_system("inspect a region's file", errno);
        key->file.inode = file.st_ino;
    }
    /* The data goes first, or the first page might be given the address that is asked for. */
    plait_status status = map_data(region, fd, address);
    if (status != PLAIT_OK)
        return status;
    void *page = mmap(NULL, sizeof *region->page, PROT_READ | PROT_WRITE, sharing_of(fd), fd, 0);
    if (page == MAP_FAILED)
        return pl_fail_system("map a region", errno);
    region->page = page;
    region->page->length = key->length;
    region->page->rights = key->rights;
    region->page->address = key->address;
    /* Pairs with the load of a peer that maps it, and then reads the other fields. */
    atomic_store(&region->page->secret, key->secret);
    return PLAIT_OK;
}

plait_status pl_region_allocate(struct regions *regions, void *address, size_t size,
                                unsigned rights, plait_region **region)
{
    if (size > PTRDIFF_MAX / 2)
        return pl_fail_memory("a region of that size");
    /* UCP lets a program put a region in the place of part of another. */
    if (address) {
        pthread_mutex_lock(&regions->lock);
        unlist(regions, (uintptr_t)address, size);
        pthread_mutex_unlock(&regions->lock);
    }
    plait_region *created = NULL;
    plait_status status = create(regions, size, rights, &created);
    return created ? publish(created, back_with_file(created, address), region) : status;
}

void pl_region_add_cards(plait_region *region, struct pin *registration,
                         const struct key_cards *cards)
{
    region->registration = registration;
    region->key.cards = *cards;
    pl_key_pack(&region->key, region->packed);
}

plait_status pl_region_close(plait_region *region)
{
    struct regions *regions = region->regions;
    bool allocated = region->allocated;
    size_t span = pl_region_span(region->key.length);
    /* First, since another thread may free a region that is marked as closed. */
    regions->deregister(region->registration);
    region->registration = NULL;
    pthread_mutex_lock(&regions->lock);
    if (allocated) {
        atomic_store(&region->page->secret, 0);
        unlist(regions, region->key.address, region->key.length);
    }
    void *own = region->alias && !region->closed ? pl_region_at(region, 0) : NULL;
    region->closed = true;
    size_t pins = region->pins;
    if (pins == 0)
        pl_ids_remove(&regions->table, region->key.region);
    pthread_mutex_unlock(&regions->lock);
    pl_segment_unmap(own, span);
    if (pins == 0)
        destroy(region);
    /* Allocated memory is Plait's, so its last user can free it. */
    if (pins == 0 || allocated)
        return PLAIT_OK;
    return FAIL(PLAIT_ERR_BUSY,
                "the region is in use by %zu large put%s or get%s; make progress on the context's "
                "workers, and close it again",
                pins, pins == 1 ? "" : "s", pins == 1 ? "" : "s");
}

plait_region *pl_region_enter(struct regions *regions, uint64_t id, uint64_t secret, unsigned right)
{
    pthread_mutex_lock(&regions->lock);
    plait_region *region = pl_ids_find(&regions->table, id);
    if (region && region->key.secret == secret && !region->closed && region->rights & right)
        return region;
    pthread_mutex_unlock(&regions->lock);
    return NULL;
}

/* Cards would have to register the second mapping for each transfer. */
uint8_t *pl_region_alias(plait_region *region, uint64_t offset)
{
    const struct key *key = &region->key;
    if (UNLIKELY(key->file.process && !region->aliased && !key->cards.present)) {
        void *alias = mmap(NULL, pl_region_span(key->length), PROT_READ | PROT_WRITE, MAP_SHARED,
                           (int)key->file.descriptor, (off_t)pl_page_size());
        region->alias = alias == MAP_FAILED ? NULL : alias;
        region->aliased = true;
    }
    return region->alias ? region->alias + offset : pl_region_at(region, offset);
}

void pl_region_unpin(plait_region *region)
{
    struct regions *regions = region->regions;
    pthread_mutex_lock(&regions->lock);
    bool last = --region->pins == 0 && region->closed && region->allocated;
    if (last)
        pl_ids_remove(&regions->table, region->key.region);
    pthread_mutex_unlock(&regions->lock);
    if (last)
        destroy(region);
}

void pl_regions_open(struct regions *regions, void (*deregister)(struct pin *))
{
    *regions = (struct regions){.lock = PTHREAD_MUTEX_INITIALIZER, .deregister = deregister};
}

void pl_regions_close(struct regions *regions)
{
    for (uint32_t i = 0; i < regions->table.capacity; i++)
        if (regions->table.slots[i].item)
            pl_region_close(regions->table.slots[i].item);
    pl_ids_close(&regions->table);
    pthread_mutex_destroy(&regions->lock);
}
