/* The calls of process.h, on /proc and on resource limits. */
#include "shortage/process.h"

#include "support/check.h"
#include "testbed/sandbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void enter_private_network(void)
{
    /* skip_because would bring in the library, which one of these programs has to be without. */
    if (!sandbox_enter()) {
        const char *ci = getenv("CI");
        print_error("%s\n", sandbox_error());
        exit(ci && strcmp(ci, "true") == 0 ? EXIT_FAILURE : EXIT_SKIPPED);
    }
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    assert_true(try_command("ip link set dev lo up"));
}

void choose_settings(const char *transports)
{
    const char *log = getenv("PLAIT_LOG");
    assert_int_equal(clearenv(), 0);
    if (log)
        assert_int_equal(setenv("PLAIT_LOG", log, 1), 0);
    const char *const settings[][2] = {{"CMOCKA_TEST_ABORT", "1"},
                                       {"UCX_LOG_LEVEL", "fatal"},
                                       {"PLAIT_TRANSPORTS", transports},
                                       {"PLAIT_DEVICES", "lo"},
                                       {"PLAIT_SPIN", "0"},
                                       {"PLAIT_FRAGMENT_SIZE", "4k"},
                                       {"PLAIT_RENDEZVOUS_THRESHOLD", "32k"}};
    for (size_t i = 0; i < COUNT(settings); i++)
        assert_int_equal(setenv(settings[i][0], settings[i][1], 1), 0);
}

static unsigned count_entries(const char *path)
{
    unsigned count = 0;
    DIR *directory = opendir(path);
    if (!directory)
        abort();
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

unsigned count_open(void)
{
    return count_entries("/proc/self/fd");
}

unsigned count_threads(void)
{
    return count_entries("/proc/self/task");
}

void await_threads(unsigned count)
{
    while (count_threads() > count)
        usleep(100);
}

bool is_mapped(const char *name)
{
    char line[4096];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "re");
    assert_non_null(maps);
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, name) != NULL;
    assert_int_equal(fclose(maps), 0);
    return found;
}

static void set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    assert_int_equal(getrlimit((unsigned)resource, &limit), 0);
    limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
    assert_int_equal(setrlimit((unsigned)resource, &limit), 0);
}

/* The limit is on a descriptor's number, so it goes just past the last gap that may be filled. */
void leave_descriptors(unsigned spare)
{
    int limit = 0;
    while (fcntl(limit, F_GETFD) >= 0 || spare-- > 0)
        limit++;
    set_limit(RLIMIT_NOFILE, (rlim_t)limit);
}

/* The stack is grown first, as it could not be later. */
void freeze_address_space(void)
{
    volatile char stack[512 * KIB];
    for (size_t i = sizeof stack; i > 0; i -= KIB)
        stack[i - 1] = 0;
    set_limit(RLIMIT_AS, 0);
}

void lift_limits(void)
{
    set_limit(RLIMIT_NOFILE, RLIM_INFINITY);
    set_limit(RLIMIT_AS, RLIM_INFINITY);
}
