/* Mapping a peer's region through /proc, and the cache of mapping.h. */
#include "memory/mapping.h"

#include "base/confinement.h"
#include "base/error.h"
#include "base/fork.h"
#include "memory/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SWEEP_PERIOD SECOND

/* LOCK_MAPPINGS guards every list of mappings, and their `users`. It belongs to no worker, since a
 * key may be closed during or after its worker's close. */

static size_t file_size(const struct key *key)
{
    return pl_page_size() + pl_region_span(key->length);
}

/* The process id may be stale, or of another namespace, and opening a stranger's device or pipe has
 * effects. So the file is first only looked at. Returns it, or a negated errno value. */
static int open_file(const struct key *key)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/fd/%" PRIu32, key->file.process,
             key->file.descriptor);
    int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return -errno;
    struct stat file;
    int result = -ESTALE;
    if (fstat(handle, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 0 &&
        file.st_ino == key->file.inode) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
        int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
        result = fd < 0 ? -errno : fd;
    }
    close(handle);
    return result;
}

int pl_region_file_map(const struct key *key, bool writable, struct region_page **page)
{
    int fd = open_file(key);
    if (fd < 0)
        return fd;
    int result = pl_segment_map(fd, file_size(key), (void **)page);
    close(fd);
    if (result == 0 &&
        mprotect(*page, writable ? pl_page_size() : file_size(key), PROT_READ) != 0) {
        result = -errno;
        pl_region_file_unmap(*page, key->length);
        *page = NULL;
    }
    return result;
}

void pl_region_file_unmap(struct region_page *page, size_t length)
{
    pl_segment_unmap(page, file_size(&(struct key){.length = length}));
}

static int map_file(const struct key *key, struct region_page **out)
{
    struct region_page *page = NULL;
    int result = pl_region_file_map(key, key->rights != PLAIT_RIGHT_GET, &page);
    if (!page)
        return result;
    if (atomic_load(&page->secret) != key->secret || page->length != key->length ||
        page->rights != key->rights) {
        pl_region_file_unmap(page, key->length);
        return -ESTALE;
    }
    *out = page;
    return 0;
}

const char *pl_mapping_explain(int error)
{
    if (pl_is_shortage(-error))
        return "this process is short of descriptors or memory";
    return pl_is_denial(-error)
               ? "the owner's /proc/PID/fd may not be read; that needs the same pid namespace, and "
                 "either CAP_SYS_PTRACE or a dumpable owner in this user namespace"
               : "/proc does not show the region's file; unless it has been closed, the owner is "
                 "hidden or in another pid namespace; let both share one, and mount its /proc";
}

static struct mapping *mapping_at(struct list *node)
{
    return CONTAINER_OF(node, struct mapping, node);
}

static void forget(struct mapping *mapping)
{
    pl_list_remove(&mapping->node);
    if (mapping->users > 0)
        return;
    pl_region_file_unmap(mapping->page, mapping->key.length);
    free(mapping);
}

static bool serves(const struct mapping *mapping, const struct key *key)
{
    return mapping->key.secret == key->secret && mapping->key.length == key->length &&
           mapping->key.rights == key->rights;
}

/* On the way it forgets the idle mappings that are too many. */
static struct mapping *find(struct mappings *mappings, plait_id peer, const struct key *key)
{
    struct mapping *found = NULL;
    size_t idle = 0;
    for (struct list *node = mappings->all.previous; node != &mappings->all;) {
        struct mapping *mapping = mapping_at(node);
        node = node->previous;
        if (mapping->peer == peer && serves(mapping, key) && pl_page_is_live(mapping->page))
            found = mapping;
        else if (mapping->users == 0 && ++idle >= IDLE_MAPPINGS_MAX)
            forget(mapping);
    }
    return found;
}

static struct mapping *create(plait_id peer, const struct key *key, int *error)
{
    struct mapping *mapping = calloc(1, sizeof *mapping);
    *error = mapping ? map_file(key, &mapping->page) : -ENOMEM;
    if (!mapping || *error < 0) {
        free(mapping);
        return NULL;
    }
    pl_list_init(&mapping->node);
    mapping->peer = peer;
    mapping->key = *key;
    mapping->data = (uint8_t *)mapping->page + pl_page_size();
    return mapping;
}

struct mapping *pl_mapping_acquire(struct mappings *mappings, plait_id peer, const struct key *key,
                                   int *error)
{
    pl_process_lock(LOCK_MAPPINGS);
    struct mapping *mapping = find(mappings, peer, key);
    if (!mapping)
        mapping = create(peer, key, error);
    if (mapping) {
        mapping->users++;
        pl_list_remove(&mapping->node);
        pl_list_append(&mappings->all, &mapping->node);
    }
    pl_process_unlock(LOCK_MAPPINGS);
    if (mapping && !pl_timer_running(&mappings->sweep))
        pl_timer_start(mappings->loop, &mappings->sweep, SWEEP_PERIOD);
    return mapping;
}

void pl_mapping_share(struct mapping *mapping)
{
    pl_process_lock(LOCK_MAPPINGS);
    mapping->users++;
    pl_process_unlock(LOCK_MAPPINGS);
}

void pl_mapping_release(struct mapping *mapping)
{
    pl_process_lock(LOCK_MAPPINGS);
    mapping->users--;
    if (!pl_list_linked(&mapping->node) || !pl_page_is_live(mapping->page))
        forget(mapping);
    pl_process_unlock(LOCK_MAPPINGS);
}

static void sweep(struct timer *timer)
{
    struct mappings *mappings = CONTAINER_OF(timer, struct mappings, sweep);
    pl_process_lock(LOCK_MAPPINGS);
    LIST_EACH (node, &mappings->all)
        if (!pl_page_is_live(mapping_at(node)->page))
            forget(mapping_at(node));
    if (!pl_list_empty(&mappings->all))
        pl_timer_start(mappings->loop, timer, SWEEP_PERIOD);
    pl_process_unlock(LOCK_MAPPINGS);
}

void pl_mappings_open(struct mappings *mappings, struct loop *loop)
{
    mappings->loop = loop;
    pl_list_init(&mappings->all);
    pl_timer_init(&mappings->sweep, sweep);
}

void pl_mappings_drop(struct mappings *mappings, plait_id peer)
{
    /* Only the worker touches the timer, so it tells without the lock that there are none. */
    if (!pl_timer_running(&mappings->sweep))
        return;
    pl_process_lock(LOCK_MAPPINGS);
    LIST_EACH (node, &mappings->all)
        if (mapping_at(node)->peer == peer)
            forget(mapping_at(node));
    pl_process_unlock(LOCK_MAPPINGS);
}

void pl_mappings_close(struct mappings *mappings)
{
    pl_timer_stop(&mappings->sweep);
    pl_process_lock(LOCK_MAPPINGS);
    LIST_EACH (node, &mappings->all)
        forget(mapping_at(node));
    pl_process_unlock(LOCK_MAPPINGS);
}
