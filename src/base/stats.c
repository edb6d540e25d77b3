/* Keeps and writes the files of stats.h. */
#include "base/stats.h"

#include "base/error.h"
#include "base/fork.h"
#include "base/library.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* One for each directory and process. Those of a parent stay in a forked child, unused. */
struct stats_file {
    struct stats_file *next;
    pid_t pid;
    size_t workers;
    struct list sources;    /* workers that are open */
    struct counters closed; /* the sum of the others */
    char directory[];
};

static struct stats_file *files; /* under LOCK_STATS */

static int make_directories(const char *directory)
{
    char path[PATH_MAX];
    size_t length = strlen(directory);
    if (length >= sizeof path)
        return ENAMETOOLONG;
    for (size_t end = 1; end <= length; end++) {
        if (end < length && directory[end] != '/')
            continue;
        memcpy(path, directory, end);
        path[end] = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return errno;
    }
    struct stat status;
    if (stat(directory, &status) != 0 || access(directory, W_OK) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
}

plait_status pl_stats_prepare(const char *directory, char **absolute)
{
    int error = make_directories(directory);
    *absolute = error ? NULL : realpath(directory, NULL);
    if (*absolute)
        return PLAIT_OK;
    return FAIL(PLAIT_ERR_INVALID,
                "PLAIT_STATS_DIR cannot be '%s': %s; name a directory that you can write",
                directory, pl_errno_text(error ? error : errno));
}

static void print_file(struct stats_file *file, const char *host, FILE *stream)
{
    struct counters total = file->closed;
    LIST_EACH (node, &file->sources)
        pl_counters_add(&total, CONTAINER_OF(node, struct stats_source, node)->counters);
    fputs("{\n  \"format\": 1,\n  \"host\": ", stream);
    pl_print_json_string(stream, host);
    fprintf(stream, ",\n  \"pid\": %d,\n  \"workers\": %zu,\n", (int)file->pid, file->workers);
    pl_counters_print(&total, stream);
    fputs("}\n", stream);
}

/* Replaces the file in one step, so that a reader never sees half of it. Returns an errno value. */
static int write_file(struct stats_file *file)
{
    char host[HOST_NAME_MAX + 1] = "";
    char path[PATH_MAX + 128];
    char draft[sizeof path + 8];
    gethostname(host, sizeof host - 1);
    for (char *slash = strchr(host, '/'); slash; slash = strchr(slash, '/'))
        *slash = '_';
    snprintf(path, sizeof path, "%s/plait-%s-%d.json", file->directory, host, (int)file->pid);
    snprintf(draft, sizeof draft, "%s.part", path);
    unlink(draft);
    FILE *stream = fopen(draft, "wxe");
    if (!stream)
        return errno;
    print_file(file, host, stream);
    bool damaged = ferror(stream);
    if (fclose(stream) == 0 && !damaged && rename(draft, path) == 0)
        return 0;
    int error = errno;
    unlink(draft);
    return error;
}

static void write_open_files(void)
{
    pl_process_lock(LOCK_STATS);
    for (struct stats_file *file = files; file; file = file->next)
        if (file->pid == getpid() && !pl_list_empty(&file->sources))
            write_file(file);
    pl_process_unlock(LOCK_STATS);
}

/* The library stays, since a file counts for the whole life of its process. */
static void install_hook(void)
{
    void *hold;
    pl_library_hold(&hold);
    atexit(write_open_files);
}

static struct stats_file *file_for(const char *directory)
{
    struct stats_file *file = files;
    while (file && (file->pid != getpid() || strcmp(file->directory, directory) != 0))
        file = file->next;
    if (file)
        return file;
    size_t size = strlen(directory) + 1;
    file = calloc(1, sizeof *file + size);
    if (!file)
        return NULL;
    file->pid = getpid();
    pl_list_init(&file->sources);
    pl_counters_init(&file->closed);
    memcpy(file->directory, directory, size);
    file->next = files;
    files = file;
    return file;
}

plait_status pl_stats_join(struct stats_source *source, const char *directory,
                           const struct counters *counters)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_hook);
    pl_process_lock(LOCK_STATS);
    source->counters = counters;
    source->file = file_for(directory);
    if (source->file) {
        source->file->workers++;
        pl_list_append(&source->file->sources, &source->node);
    }
    pl_process_unlock(LOCK_STATS);
    return source->file ? PLAIT_OK : pl_fail_memory("the counters of PLAIT_STATS_DIR");
}

void pl_stats_leave(struct stats_source *source, const struct log *log)
{
    struct stats_file *file = source->file;
    if (!file)
        return;
    pl_process_lock(LOCK_STATS);
    pl_list_remove(&source->node);
    pl_counters_add(&file->closed, source->counters);
    int error = file->pid == getpid() ? write_file(file) : 0;
    pl_process_unlock(LOCK_STATS);
    if (error)
        pl_log(log, LOG_ERROR, "cannot write the counters in %s: %s", file->directory,
               pl_errno_text(error));
}
