/* Containers that share only a directory: PLAIT_SHM_DIR, and its socket files. */
#include "box.h"

#include "support/connection.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART (CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWIPC)
#define FORTY "0123456789012345678901234567890123456789"
#define SHORT_PATH "/dev/a"
#define LONG_PATH "/dev/" FORTY FORTY FORTY FORTY

static const struct paths between_boxes = {.detour = "another pid namespace; let both share one",
                                           .unmapped = "another pid namespace; let both share one"};
static const char no_shared_memory[] = "was not on shared memory";

static void enter_networks(struct role *me, bool wired)
{
    enter_own_network(me);
    if (wired)
        add_wire(me, 1, SENDER, RECEIVER, AF_INET);
}

/* Each role has another id and another path. Returns its setting. */
static const char *enter_apart(struct role *me, const char *volume)
{
    bool odd = me->index % 2;
    enter_box(me, (struct box){APART, 1000 * me->index, volume, odd ? LONG_PATH : SHORT_PATH});
    return odd ? "SHM_DIR=" LONG_PATH : "SHM_DIR=" SHORT_PATH;
}

static unsigned count_files(const char *path)
{
    unsigned count = 0;
    DIR *directory = opendir(path);
    assert_non_null(directory);
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static const char *socket_file(const char *directory, plait_id worker)
{
    static char path[PATH_MAX];
    assert_true(snprintf(path, sizeof path, "%s/plait-%016" PRIx64 ".sock", directory, worker) > 0);
    return path;
}

static void boxes_without_a_route_share_memory(struct role *me)
{
    enter_networks(me, false);
    join_and_connect(me, enter_apart(me, VOLUME));
    assert_paths(me, between_boxes);
}

static void a_shared_pid_namespace_keeps_every_fast_path(struct role *me)
{
    enter_networks(me, true);
    enter_box(me, (struct box){CLONE_NEWIPC, 0, VOLUME, SHORT_PATH});
    /* A relative path keeps its meaning. */
    assert_int_equal(chdir("/dev"), 0);
    open_context(me, (const char *[]){"SHM_DIR=a", NULL});
    assert_int_equal(chdir("/"), 0);
    assert_ok(plait_worker_open(me->context, NULL, &me->worker));
    join_and_connect(me, NULL);
    assert_paths(me, (struct paths){0});
}

static void another_directory_means_tcp(struct role *me)
{
    enter_networks(me, true);
    join_and_connect(me, enter_apart(me, me->index ? VOLUME : OTHER_VOLUME));
    assert_paths(
        me, (struct paths){"wire1", "PLAIT_SHM_DIR is another directory", no_shared_memory, NULL});
}

static void a_directory_on_one_side_means_tcp(struct role *me)
{
    enter_networks(me, true);
    const char *setting = enter_apart(me, VOLUME);
    join_and_connect(me, me->index ? setting : NULL);
    assert_paths(
        me, (struct paths){"wire1", "set PLAIT_SHM_DIR on both sides", no_shared_memory, NULL});
}

static void another_directory_and_no_route_is_an_error(struct role *me)
{
    enter_networks(me, false);
    join(me, (const char *[]){enter_apart(me, me->index ? VOLUME : OTHER_VOLUME), NULL});
    assert_null(me->endpoint);
    assert_contains(plait_last_error(), "PLAIT_SHM_DIR is another directory");
}

static void a_missing_socket_is_no_death(struct role *me)
{
    enter_networks(me, true);
    open_context(me, (const char *[]){"LOG=info", enter_apart(me, VOLUME), NULL});
    assert_ok(plait_worker_open(me->context, NULL, &me->worker));
    if (me->index == RECEIVER)
        assert_int_equal(unlink(socket_file(LONG_PATH, plait_worker_id(me->worker))), 0);
    join_and_connect(me, NULL);
    const char *detour =
        me->index == SENDER ? "its socket is not in PLAIT_SHM_DIR" : "the peer chose the network";
    assert_paths(me, (struct paths){"wire1", detour, no_shared_memory, NULL});
}

static void a_listeners_connection_finds_the_directory(struct role *me)
{
    enter_networks(me, true);
    join(me, (const char *[]){enter_apart(me, VOLUME), NULL});
    struct server *server = open_server(me, "10.0.1.1:0");
    connect_to(me, server, server->address);
    use_every_operation(me);
    assert_string_equal(query(me->endpoint).transport, "shm");
    assert_true(counter(me, "lanes.shm/memory.received_bytes") > MIB);
    assert_true(counter(me, "lanes.tcp/wire1.received_bytes") < 4 * KIB);
    hang_up(me);
    close_server(me, server);
}

enum { MEMBERS = 4 };

static void a_team_of_boxes_sums_in_memory(struct role *me)
{
    enter_networks(me, false);
    join(me, (const char *[]){enter_apart(me, VOLUME), NULL});
    abort_endpoint(me, me->endpoint);
    const void *addresses[MEMBERS];
    for (unsigned i = 0; i < MEMBERS; i++)
        addresses[i] = address_of(me, i);
    plait_team *team = NULL;
    assert_ok(plait_team_open(me->worker, addresses, MEMBERS, NULL, &team));
    static uint32_t data[100000];
    for (size_t i = 0; i < COUNT(data); i++)
        data[i] = (uint32_t)i << me->index;
    plait_request request = PLAIT_REQUEST_INIT;
    assert_ok(finish_call(
        me, plait_allreduce(team, data, data, COUNT(data), PLAIT_UINT32, PLAIT_OP_SUM, &request),
        &request));
    for (size_t i = 0; i < COUNT(data); i++)
        assert_int_equal(data[i], i * ((1U << MEMBERS) - 1));
    assert_true(counter(me, "lanes.shm/memory.received_bytes") > sizeof data / 2);
    meet(me);
    plait_team_close(team);
}

static void make_dead_socket(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    assert_true(snprintf(address.sun_path, sizeof address.sun_path, VOLUME "/%s", name) > 0);
    int descriptor = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    assert_int_equal(bind(descriptor, (struct sockaddr *)&address, sizeof address), 0);
    close(descriptor);
}

static void a_death_is_seen_and_only_its_file_is_swept(struct role *me)
{
    enter_networks(me, false);
    join_and_connect(me, "SHM_DIR=" VOLUME);
    if (me->index == RECEIVER)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, RECEIVER);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    make_dead_socket("plait-0000000000000001.new");
    make_dead_socket("plait-0000000000000002.socket");
    make_dead_socket("database.sock");
    assert_int_equal(mknod(socket_file(VOLUME, 3), S_IFREG | 0600, 0), 0);
    assert_int_equal(count_files(VOLUME), 6);

    plait_worker *another = NULL;
    assert_ok(plait_worker_open(me->context, NULL, &another));
    assert_int_equal(access(socket_file(VOLUME, id_of(me, RECEIVER)), F_OK), -1);
    assert_int_equal(access(socket_file(VOLUME, id_of(me, SENDER)), F_OK), 0);
    assert_int_equal(count_files(VOLUME), 5);
    assert_ok(plait_worker_close(another, 0));
    assert_ok(leave(me, 0));
    assert_int_equal(count_files(VOLUME), 3);
}

static void workers_that_open_at_once_keep_their_files(struct role *me)
{
    open_context(me, (const char *[]){"TRANSPORTS=shm", "SHM_DIR=" VOLUME, NULL});
    meet_idle(me);
    for (unsigned round = 0; round < 300; round++) {
        plait_worker *worker = NULL;
        assert_ok(plait_worker_open(me->context, NULL, &worker));
        sched_yield();
        assert_int_equal(access(socket_file(VOLUME, plait_worker_id(worker)), F_OK), 0);
        assert_ok(plait_worker_close(worker, 0));
    }
    meet_idle(me);
    assert_int_equal(count_files(VOLUME), 0);
}

static void a_forked_child_leaves_the_file(struct role *me)
{
    join(me, (const char *[]){"SHM_DIR=" VOLUME, NULL});
    pid_t child = fork();
    if (child == 0) {
        assert_invalid(plait_worker_close(me->worker, 0));
        struct role own = {.setup = me->setup, .scenario = me->scenario};
        open_context(&own, (const char *[]){"SHM_DIR=" VOLUME, NULL});
        assert_ok(plait_worker_open(own.context, NULL, &own.worker));
        assert_int_equal(count_files(VOLUME), 2);
        assert_ok(leave(&own, 0));
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(access(socket_file(VOLUME, id_of(me, 0)), F_OK), 0);
}

static void assert_bad_directory(const char *setting, const char *cause)
{
    plait_context *context = NULL;
    plait_context_options options = {.struct_size = sizeof options,
                                     .settings = (const char *[]){setting, NULL}};
    assert_invalid(plait_context_open(&options, &context));
    assert_contains(plait_last_error(), "PLAIT_SHM_DIR");
    assert_contains(plait_last_error(), strchr(setting, '=') + 1);
    assert_contains(plait_last_error(), cause);
}

static void a_bad_directory_is_a_clear_error(struct role *me)
{
    enter_box(me, (struct box){0, 0, VOLUME, LONG_PATH});
    assert_bad_directory("SHM_DIR=/run/none", "No such file");
    assert_int_equal(mknod("/run/file", S_IFREG | 0600, 0), 0);
    assert_bad_directory("SHM_DIR=/run/file", "Not a directory");
    assert_int_equal(mount("tmpfs", "/run", "tmpfs", MS_RDONLY, NULL), 0);
    assert_bad_directory("SHM_DIR=/run", "Read-only");
    cover("/proc", "tmpfs", NULL);
    assert_bad_directory("SHM_DIR=" LONG_PATH, "over 79 bytes needs /proc");
    uncover("/proc");

    assert_int_equal(mkdir("/dev/gone", 0700), 0);
    open_context(me, (const char *[]){"SHM_DIR=/dev/gone", NULL});
    assert_int_equal(rmdir("/dev/gone"), 0);
    assert_refused(plait_worker_open(me->context, NULL, &me->worker), PLAIT_ERR_SYSTEM);
    assert_contains(plait_last_error(), "cannot make a socket in PLAIT_SHM_DIR: No such file");
}

static const struct scenario scenarios[] = {
    {BOXED(boxes_without_a_route_share_memory)},
    {BOXED(a_shared_pid_namespace_keeps_every_fast_path)},
    {BOXED(another_directory_means_tcp)},
    {BOXED(a_directory_on_one_side_means_tcp)},
    {BOXED(another_directory_and_no_route_is_an_error)},
    {BOXED(a_missing_socket_is_no_death)},
    {BOXED(a_listeners_connection_finds_the_directory)},
    {BOXED(a_team_of_boxes_sums_in_memory), .roles = MEMBERS},
    {BOXED(a_death_is_seen_and_only_its_file_is_swept)},
    {BOXED(workers_that_open_at_once_keep_their_files), .roles = 4},
    {BOXED(a_forked_child_leaves_the_file), .roles = 1},
    {BOXED(a_bad_directory_is_a_clear_error), .roles = 1},
};

int main(int argc, char **argv)
{
    leave_the_host();
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
