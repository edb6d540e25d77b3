/* Learns from the files of PLAIT_STATS_DIR whether a job has sent or received anything. */
#include "run.h"

#include "failure.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Whether a counter of the "protocols" section is above zero. The other sections also count the
 * greetings of links that were never used. */
static bool shows_traffic(char *text)
{
    char *section = strstr(text, "\n  \"protocols\": ");
    char *end = section ? strstr(section + 1, "\n  \"") : NULL;
    if (!end)
        return false;
    *end = '\0';
    for (const char *value = strstr(section, "\": "); value; value = strstr(value + 1, "\": "))
        if (value[3] >= '1' && value[3] <= '9')
            return true;
    return false;
}

/* A number that differs between two writings of the file, or 0 if it shows no traffic. */
static uint64_t stamp_file(int directory, const char *name)
{
    int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;
    char text[16384];
    struct stat file;
    ssize_t length = fstat(fd, &file) == 0 ? read(fd, text, sizeof text - 1) : -1;
    close(fd);
    if (length <= 0)
        return 0;
    text[length] = '\0';
    if (!shows_traffic(text))
        return 0;
    return (uint64_t)file.st_mtim.tv_sec * 1000000000 + (uint64_t)file.st_mtim.tv_nsec +
           file.st_ino;
}

static uint64_t remove_file(int directory, const char *name)
{
    return unlinkat(directory, name, 0) == 0;
}

/* Adds up what `visit` says of each file whose name fits. A missing directory has none. */
static uint64_t visit_files(const char *path, const char *pattern,
                            uint64_t (*visit)(int directory, const char *name))
{
    DIR *directory = opendir(path);
    if (!directory)
        return 0;
    uint64_t sum = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            sum += visit(dirfd(directory), entry->d_name);
    closedir(directory);
    return sum;
}

static uint64_t stamp(const struct traffic *traffic)
{
    return visit_files(traffic->directory, "plait-*.json", stamp_file);
}

static bool make_temporary(struct traffic *traffic)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/')
        parent = "/tmp";
    snprintf(traffic->directory, sizeof traffic->directory, "%s/plait-run-XXXXXX", parent);
    traffic->temporary = mkdtemp(traffic->directory) != NULL;
    return traffic->temporary ||
           fail("cannot make a directory for the job's counters in %s: %s; set TMPDIR or "
                "PLAIT_STATS_DIR to one that you can write",
                parent, strerror(errno));
}

/* The path is made absolute, since a launcher may start its ranks in another directory. */
static bool use_given(struct traffic *traffic, const char *given)
{
    char here[PATH_MAX] = "";
    if (given[0] != '/' && !getcwd(here, sizeof here))
        return fail("cannot tell where PLAIT_STATS_DIR=%s is: %s", given, strerror(errno));
    if (snprintf(traffic->directory, PATH_MAX, "%s%s%s", here, here[0] ? "/" : "", given) >=
        PATH_MAX)
        return fail_usage("PLAIT_STATS_DIR is longer than a path may be");
    traffic->earlier = stamp(traffic);
    return true;
}

bool run_watch_traffic(struct traffic *traffic)
{
    *traffic = (struct traffic){0};
    const char *given = getenv("PLAIT_STATS_DIR");
    if (!(given && given[0] ? use_given(traffic, given) : make_temporary(traffic)))
        return false;
    if (setenv("PLAIT_STATS_DIR", traffic->directory, true) == 0)
        return true;
    fail("cannot set the environment: %s", strerror(errno));
    run_stop_watching(traffic);
    return false;
}

bool run_saw_traffic(const struct traffic *traffic)
{
    uint64_t now = stamp(traffic);
    return now != 0 && now != traffic->earlier;
}

void run_stop_watching(const struct traffic *traffic)
{
    if (!traffic->temporary)
        return;
    visit_files(traffic->directory, "plait-*", remove_file);
    rmdir(traffic->directory);
}
