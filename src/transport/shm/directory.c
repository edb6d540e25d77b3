/* The directory of PLAIT_SHM_DIR, where workers meet whose network namespaces differ.
 *
 * A socket is bound under a draft's name, and renamed once it listens. So a file with a final name
 * and no socket behind it never gets one, and anybody may remove it. A draft that is removed too
 * early is made again. */
#include "base/hash.h"
#include "transport/shm/shm.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_SIZE = sizeof "plait-0123456789abcdef.sock", DRAFTS_MAX = 64, SWEPT_MAX = 1024 };

static const char final[] = ".sock";
static const char draft[] = ".new";

static void spell(char *name, plait_id worker, const char *ending)
{
    snprintf(name, NAME_SIZE, "plait-%016" PRIx64 "%s", worker, ending);
}

static socklen_t locate(const struct directory *directory, const char *name,
                        struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    struct text path = pl_text(address->sun_path, sizeof address->sun_path);
    pl_text_add(&path, "%s/%s", directory->path, name);
    return sizeof *address;
}

socklen_t pl_directory_address(const struct directory *directory, plait_id worker,
                               struct sockaddr_un *address)
{
    char name[NAME_SIZE];
    spell(name, worker, final);
    return locate(directory, name, address);
}

static uint64_t identify(const struct stat *status)
{
    return pl_hash(pl_hash(status->st_dev) + status->st_ino);
}

/* A socket's address cannot start from a descriptor, but for the way through /proc. */
static plait_status find_path(struct directory *directory, const char *given)
{
    char *whole = realpath(given, NULL);
    if (whole && strlen(whole) + 1 + NAME_SIZE <= sizeof directory->path)
        snprintf(directory->path, sizeof directory->path, "%s", whole);
    else
        snprintf(directory->path, sizeof directory->path, "/proc/self/fd/%d", directory->fd);
    free(whole);
    struct stat status;
    if (stat(directory->path, &status) == 0 && identify(&status) == directory->id)
        return PLAIT_OK;
    return FAIL(PLAIT_ERR_INVALID,
                "PLAIT_SHM_DIR cannot be '%s': a whole path of over %zu bytes needs /proc; mount "
                "that, or the directory at a shorter path",
                given, sizeof directory->path - 1 - NAME_SIZE);
}

plait_status pl_directory_open(struct inventory *inventory)
{
    const char *given = inventory->settings.text[SETTING_SHM_DIR];
    if (!given[0])
        return PLAIT_OK;
    struct directory *directory = inventory->directory = calloc(1, sizeof *directory);
    if (!directory)
        return pl_fail_memory("PLAIT_SHM_DIR");
    struct stat status;
    directory->fd = open(given, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory->fd >= 0 && fstat(directory->fd, &status) == 0 &&
        faccessat(directory->fd, ".", W_OK | X_OK, AT_EACCESS) == 0) {
        directory->id = identify(&status);
        return find_path(directory, given);
    }
    if (pl_is_shortage(errno))
        return pl_fail_system("open PLAIT_SHM_DIR", errno);
    return FAIL(PLAIT_ERR_INVALID,
                "PLAIT_SHM_DIR cannot be '%s': %s; it takes a directory that exists, and that this "
                "user may read and write",
                given, pl_errno_text(errno));
}

void pl_directory_close(struct inventory *inventory)
{
    if (inventory->directory)
        pl_sys_close(&inventory->directory->fd);
    free(inventory->directory);
}

static bool is_workers(const struct directory *directory, const char *name)
{
    const char *ending = strchr(name, '.');
    if (strncmp(name, "plait-", 6) != 0 || !ending)
        return false;
    char proper[NAME_SIZE];
    struct stat status;
    spell(proper, strtoull(name + 6, NULL, 16), strcmp(ending, draft) == 0 ? draft : final);
    return strcmp(name, proper) == 0 &&
           fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISSOCK(status.st_mode);
}

/* Removes the files of workers that were killed. The probe is of another type than theirs, so a
 * living one gives EPROTOTYPE and hears nothing of it (unix(7)). */
static void sweep(const struct directory *directory)
{
    DIR *entries = opendir(directory->path);
    if (!entries)
        return;
    int probe = pl_sys_socket(AF_UNIX, SOCK_DGRAM);
    const struct dirent *entry;
    for (int i = 0; i < SWEPT_MAX && probe >= 0 && (entry = readdir(entries)); i++) {
        struct sockaddr_un address;
        socklen_t size = locate(directory, entry->d_name, &address);
        if (is_workers(directory, entry->d_name) &&
            pl_sys_connect(probe, (struct sockaddr *)&address, size) == -ECONNREFUSED)
            unlinkat(directory->fd, entry->d_name, 0);
    }
    pl_sys_close(&probe);
    closedir(entries);
}

int pl_directory_listen(struct acceptor *acceptor, struct site *site,
                        void (*accepted)(struct acceptor *, int))
{
    const struct directory *directory = site->inventory->directory;
    char first[NAME_SIZE];
    char last[NAME_SIZE];
    spell(first, site->id, draft);
    spell(last, site->id, final);
    struct sockaddr_un address;
    socklen_t size = locate(directory, first, &address);
    sweep(directory);
    int result = -ENOENT;
    for (int i = 0; i < DRAFTS_MAX && result == -ENOENT; i++) {
        result = pl_acceptor_open(acceptor, site, SOCK_SEQPACKET, (struct sockaddr *)&address, size,
                                  accepted);
        if (result >= 0 && renameat(directory->fd, first, directory->fd, last) != 0) {
            result = -errno;
            pl_acceptor_close(acceptor);
        }
        if (result < 0)
            unlinkat(directory->fd, first, 0);
    }
    return result;
}

void pl_directory_leave(struct acceptor *acceptor)
{
    char name[NAME_SIZE];
    spell(name, acceptor->site->id, final);
    unlinkat(acceptor->site->inventory->directory->fd, name, 0);
    pl_acceptor_close(acceptor);
}
