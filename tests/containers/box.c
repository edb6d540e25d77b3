/* Making the boxes of box.h, and reading the evidence of what happened in them. */
#include "box.h"

#include "support/connection.h"
#include "support/target.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char log_text[64 * KIB];

void cover(const char *directory, const char *type, const char *options)
{
    if (mount(type, directory, type, 0, options) != 0)
        skip_because("file systems cannot be mounted in a user namespace here");
}

void uncover(const char *directory)
{
    assert_int_equal(umount2(directory, MNT_DETACH), 0);
}

void leave_the_host(void)
{
    leave_the_hosts_network();
    if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) != 0 ||
        !try_command("ip link set dev lo up"))
        skip_because("mount namespaces are not allowed here");
}

void make_volumes(void)
{
    cover("/run", "tmpfs", NULL);
    assert_int_equal(mkdir(VOLUME, 0700), 0);
    assert_int_equal(mkdir(OTHER_VOLUME, 0700), 0);
}

void enter_user_namespace(uid_t user)
{
    char users[32];
    char groups[32];
    assert_true(snprintf(users, sizeof users, "%u %u 1", user, geteuid()) > 0);
    assert_true(snprintf(groups, sizeof groups, "%u %u 1", user, getegid()) > 0);
    if (unshare(CLONE_NEWUSER) != 0 || !write_file("/proc/self/setgroups", "deny") ||
        !write_file("/proc/self/uid_map", users) || !write_file("/proc/self/gid_map", groups))
        skip_because("user namespaces are not allowed here");
    assert_int_equal(geteuid(), user);
}

void enter_pid_namespace(void)
{
    if (unshare(CLONE_NEWPID) != 0)
        skip_because("pid namespaces are not allowed here");
    int status = 0;
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        _exit(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status)
                                                                       : EXIT_FAILURE);
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    cover("/proc", "proc", NULL);
}

void enter_box(const struct role *me, struct box box)
{
    if (box.namespaces & CLONE_NEWUSER)
        enter_user_namespace(box.user);
    if (unshare(CLONE_NEWNS | (box.namespaces & CLONE_NEWIPC)) != 0)
        skip_because("ipc namespaces are not allowed here");
    if (box.namespaces & CLONE_NEWPID)
        enter_pid_namespace();
    cover("/dev", "tmpfs", "size=4k");
    if (me->index % 2)
        assert_int_equal(mkdir("/dev/shm", 0700), 0);
    if (box.volume) {
        assert_int_equal(mkdir(box.at, 0700), 0);
        assert_int_equal(mount(box.volume, box.at, "none", MS_BIND, NULL), 0);
    }
    cover("/run", "tmpfs", NULL);
}

/* What the library logs is also kept. The copy in the test's output explains a failure. */
static ssize_t keep_log(void *cookie, const char *text, size_t size)
{
    (void)cookie;
    size_t used = strlen(log_text);
    if (size < sizeof log_text - used)
        memcpy(log_text + used, text, size);
    return write(STDERR_FILENO, text, size);
}

void join_and_connect(struct role *me, const char *setting)
{
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = keep_log});
    assert_non_null(stderr);
    assert_int_equal(setvbuf(stderr, NULL, _IONBF, 0), 0);
    join(me, (const char *[]){"LOG=info", setting, NULL});
    /* SENDER alone dials, so that it is known who has tried what. */
    if (me->index == SENDER)
        send_message(me, (struct message){.size = 8});
    else if (me->index == RECEIVER)
        receive_message(me, (struct message){.size = 8});
    meet(me);
}

static void assert_says(const char *sentence, const char *phrase)
{
    if (phrase)
        assert_contains(sentence, phrase);
    else
        assert_string_equal(sentence, "");
}

static void assert_obstacle(const struct role *me, const char *phrase)
{
    for (plait_format format = PLAIT_FORMAT_TEXT; format <= PLAIT_FORMAT_JSON; format++) {
        char *text = NULL;
        size_t size = 0;
        FILE *stream = open_memstream(&text, &size);
        assert_ok(plait_context_print(me->context, format, stream));
        assert_int_equal(fclose(stream), 0);
        if (phrase)
            assert_contains(text, phrase);
        else if (format == PLAIT_FORMAT_JSON && !strstr(text, "socket buffers")) /* the host's */
            assert_contains(text, "\"obstacles\": [],");
        free(text);
    }
    if (phrase)
        assert_contains(log_text, phrase);
}

static void assert_mapping(struct role *me, const char *unmapped)
{
    assert_int_equal(counter(me, "protocols.mapped.sent_messages") > 0, !unmapped);
    assert_int_equal(counter(me, "protocols.mapped.received_messages") > 0, !unmapped);
    for (unsigned owner = 0; owner < 2; owner++) {
        struct target *target =
            open_target(me, (struct target){.owner = owner, .backing = ALLOCATED, .size = 64});
        if (target->key) {
            assert_int_equal(query_key(target->key).data != NULL, !unmapped);
            assert_says(query_key(target->key).why_unmapped, unmapped);
        }
        close_target(me, target);
    }
}

void assert_paths(struct role *me, struct paths paths)
{
    const char *transport = paths.device ? "tcp" : "shm";
    const char *device = paths.device ? paths.device : "memory";
    use_every_operation(me);
    assert_string_equal(query(me->endpoint).transport, transport);
    assert_only_lane(me, transport, device);
    assert_true(counter(me, "lanes.%s/%s.connections", transport, device) > 0);

    char explanation[PLAIT_EXPLANATION_MAX];
    assert_ok(plait_endpoint_explain(me->endpoint, explanation, sizeof explanation));
    assert_says(explanation, paths.detour);
    assert_contains(log_text, explanation);

    /* Either side may have copied all of a message, but a side that may read has had messages. */
    _Atomic uint64_t *direct = take_commons(me, sizeof *direct);
    uint64_t own = paths.device ? 0 : counter(me, "lanes.shm/memory.direct_bytes");
    *direct += own;
    meet(me);
    assert_true(paths.detour ? own == 0 : *direct > MIB);
    assert_mapping(me, paths.unmapped);
    assert_obstacle(me, paths.obstacle);
}
