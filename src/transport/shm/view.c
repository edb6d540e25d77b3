/* Reading a sender's buffer where it lies, if that is in an allocated region. The receiver maps the
 * region once, and after that a copy needs no system call and pins no page.
 *
 * A sender never writes through such a view to help: stopped in the middle of a copy, it could go
 * on after the receiver had taken its buffer back. */
#include "memory/mapping.h"
#include "transport/shm/shm.h"

#include <errno.h>
#include <stdlib.h>

/* What a lane has made of one entry of its peer's listing. */
struct view {
    uint64_t inode;           /* of the file that was tried last */
    struct region_page *page; /* NULL if that failed for good */
    const uint8_t *data;
    size_t length;
};

void pl_shm_show_regions(struct shm *shm)
{
    const struct regions *regions = shm->transport.site->regions;
    /* Pairs with each increment, which follows the entries that it changed. */
    uint64_t changes = atomic_load_explicit(&regions->changes, memory_order_acquire);
    if (changes == shm->changes_shown)
        return;
    shm->changes_shown = changes;
    struct listing *shown = &shm->bell->listing;
    size_t count = regions->listing.count;
    for (size_t i = 0; i < count; i++) {
        const struct listed *entry = &regions->listing.entries[i];
        shown->entries[i].address = entry->address;
        shown->entries[i].length = entry->length;
        shown->entries[i].descriptor = entry->descriptor;
        shown->entries[i].inode = entry->inode;
    }
    shown->count = count;
}

static void renew(struct view *view, pid_t owner, const struct listed *entry)
{
    struct key key = {
        .length = PEEK(entry->length),
        .file = {(uint32_t)owner, (uint32_t)PEEK(entry->descriptor), PEEK(entry->inode)}};
    pl_region_file_unmap(view->page, view->length);
    *view = (struct view){.inode = key.file.inode, .length = key.length};
    int result = key.length <= PTRDIFF_MAX ? pl_region_file_map(&key, false, &view->page) : -EPROTO;
    if (pl_is_shortage(-result))
        view->inode = 0;
    if (view->page)
        view->data = (const uint8_t *)view->page + pl_page_size();
}

const uint8_t *pl_shm_view(struct shm_lane *lane, const struct copy *copy)
{
    const struct listing *listing = &lane->their_bell->listing;
    size_t at = pl_listing_find(listing, copy->remote, copy->size);
    if (at == LISTED_MAX || lane->pid <= 0 || !pl_setting(lane->lane.site, SETTING_SHM_DIRECT))
        return NULL;
    if (!lane->views)
        lane->views = calloc(LISTED_MAX, sizeof *lane->views);
    if (!lane->views)
        return NULL;
    struct view *view = &lane->views[at];
    if (view->inode != PEEK(listing->entries[at].inode))
        renew(view, lane->pid, &listing->entries[at]);
    /* A region is marked as closed before anything else can take its addresses. */
    if (!view->page || !pl_page_is_live(view->page))
        return NULL;
    uint64_t address = __atomic_load_n(&view->page->address, __ATOMIC_RELAXED);
    if (!pl_lies_within(copy->remote, copy->size, address, view->length))
        return NULL;
    return view->data + (copy->remote - address);
}

void pl_shm_drop_views(struct shm_lane *lane)
{
    for (size_t i = 0; lane->views && i < LISTED_MAX; i++)
        pl_region_file_unmap(lane->views[i].page, lane->views[i].length);
    free(lane->views);
}
