/* One thing at a time is taken from two local processes. They use the best path that is left, and
 * say why it is not a better one. */
#include "box.h"

#include "support/target.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char other_pids[] = "another pid namespace; let both share one";
static const char copy_denied[] = "cross-process copy is denied";
static const char no_shared_memory[] = "was not on shared memory";
static const char no_proc[] = "/proc does not show this process";

static void assert_box_gets(struct role *me, int namespaces, struct paths paths)
{
    enter_box(me, (struct box){.namespaces = namespaces, .user = 1000 * me->index});
    join_and_connect(me, NULL);
    assert_paths(me, paths);
}

static void neither_dev_shm_nor_the_ipc_namespace_matters(struct role *me)
{
    assert_box_gets(me, CLONE_NEWIPC, (struct paths){0});
    char text[PLAIT_EXPLANATION_MAX];
    assert_invalid(plait_endpoint_explain(me->endpoint, text, sizeof text - 1));
    assert_invalid(plait_endpoint_explain(me->endpoint, NULL, sizeof text));
    assert_invalid(plait_endpoint_explain(NULL, text, sizeof text));
}

static void pid_namespaces_leave_the_rings(struct role *me)
{
    assert_box_gets(me, CLONE_NEWPID, (struct paths){NULL, other_pids, other_pids, NULL});
}

static void one_user_under_two_mappings_keeps_the_rings(struct role *me)
{
    assert_box_gets(me, CLONE_NEWUSER,
                    (struct paths){NULL, copy_denied, "in this user namespace", NULL});
}

static void a_process_still_copies_from_a_box_that_it_can_see(struct role *me)
{
    assert_box_gets(me, me->index ? CLONE_NEWPID : 0,
                    (struct paths){NULL, me->index ? other_pids : NULL, other_pids, NULL});
}

/* Each is process 1, and has a like region at the same descriptor. So the peer's key names a file
 * of this process. */
static void a_key_never_maps_a_file_of_the_same_number(struct role *me)
{
    enter_box(me, (struct box){.namespaces = CLONE_NEWPID});
    join_and_connect(me, NULL);
    int fillers[64];
    int count = 0;
    while (count == 0 || fillers[count - 1] < (int)COUNT(fillers) - 1) {
        fillers[count] = dup(STDERR_FILENO);
        assert_in_range(fillers[count++], 0, COUNT(fillers) - 1);
    }
    assert_int_equal(getpid(), 1);
    struct target *targets[2];
    for (unsigned i = 0; i < 2; i++)
        targets[i] = open_target(me, (struct target){.owner = i, .backing = ALLOCATED, .size = 64});
    plait_key_close(targets[me->partner]->key);
    assert_ok(plait_key_open(me->endpoint, targets[me->partner]->packed, PLAIT_KEY_MAX,
                             &targets[me->partner]->key));
    assert_null(query_key(targets[me->partner]->key).data);
    put_bytes(me, targets[me->partner], 0, 64);
    for (unsigned i = 0; i < 2; i++) {
        check_target(me, targets[i]);
        close_target(me, targets[i]);
    }
    while (count > 0)
        close(fillers[--count]);
}

static void a_filter_denies_cross_process_copy(struct role *me)
{
    deny_system_call(SYS_process_vm_readv);
    deny_system_call(SYS_process_vm_writev);
    assert_box_gets(me, 0, (struct paths){NULL, copy_denied, NULL, "process_vm_writev is denied"});
}

static void the_setting_turns_cross_process_copy_off(struct role *me)
{
    join_and_connect(me, "SHM_DIRECT=off");
    assert_paths(me, (struct paths){.detour = "PLAIT_SHM_DIRECT is off"});
}

static void assert_undumpable_gets(struct role *me, const char *unmapped)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {0};
    assert_int_equal(syscall(SYS_capset, &header, none), 0);
    assert_int_equal(prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L), 0);
    join_and_connect(me, NULL);
    assert_paths(me, (struct paths){NULL, copy_denied, unmapped, "is not dumpable"});
    assert_int_equal(prctl(PR_SET_DUMPABLE, 1L, 0L, 0L, 0L), 0);
}

static void processes_that_are_not_dumpable_keep_the_rings(struct role *me)
{
    assert_undumpable_gets(me, "a dumpable owner");
}

static void hidepid_hides_an_owner_that_is_not_dumpable(struct role *me)
{
    enter_box(me, (struct box){0});
    cover("/proc", "proc", "hidepid=ptraceable");
    assert_undumpable_gets(me, "the owner is hidden");
}

static void membarrier_is_denied(struct role *me)
{
    deny_system_call(SYS_membarrier);
    assert_box_gets(me, 0, (struct paths){.obstacle = "membarrier is denied"});
}

static void assert_tcp_without_memory_files(struct role *me, unsigned denied)
{
    if (me->index == denied) {
        deny_system_call(SYS_memfd_create);
        assert_box_gets(me, 0,
                        (struct paths){"lo", "memfd_create is denied here", no_shared_memory,
                                       "memfd_create is denied"});
    } else {
        assert_box_gets(me, 0,
                        (struct paths){"lo", "does not offer it", "may call memfd_create", NULL});
    }
}

static void the_dialer_is_denied_memory_files(struct role *me)
{
    assert_tcp_without_memory_files(me, SENDER);
}

static void the_acceptor_is_denied_memory_files(struct role *me)
{
    assert_tcp_without_memory_files(me, RECEIVER);
}

static void vmsplice_is_denied(struct role *me)
{
    if (me->index == SENDER)
        deny_system_call(SYS_vmsplice);
    join_and_connect(me, "TRANSPORTS=tcp");
    assert_paths(me, (struct paths){"lo", "PLAIT_TRANSPORTS leaves it out", no_shared_memory,
                                    me->index == SENDER ? "vmsplice is denied" : NULL});
    assert_int_equal(counter(me, "lanes.tcp/lo.direct_bytes") > 0, me->index != SENDER);
}

static void netlink_is_denied(struct role *me)
{
    enter_own_network(me);
    add_wire(me, 1, SENDER, RECEIVER, AF_INET);
    deny_socket_family(AF_NETLINK);
    assert_box_gets(me, 0,
                    (struct paths){"wire1", "another network namespace", no_shared_memory,
                                   "netlink is denied"});
}

static void assert_gets_without_proc(struct role *me, const char *setting, struct paths paths)
{
    cover("/proc", "tmpfs", NULL);
    join_and_connect(me, setting);
    paths.obstacle = paths.obstacle ? paths.obstacle : no_proc;
    assert_paths(me, paths);
    uncover("/proc");
}

static void neither_has_proc(struct role *me)
{
    enter_box(me, (struct box){0});
    assert_gets_without_proc(me, NULL, (struct paths){.unmapped = "mount its /proc"});
}

static void only_the_acceptor_has_no_proc(struct role *me)
{
    if (me->index == SENDER)
        assert_box_gets(me, 0, (struct paths){0});
    else
        neither_has_proc(me);
}

static void loopback_works_without_proc(struct role *me)
{
    enter_box(me, (struct box){0});
    deny_system_call(SYS_memfd_create);
    assert_gets_without_proc(
        me, NULL, (struct paths){"lo", "does not offer it", "may call memfd_create", NULL});
}

static void tcp_alone_works_without_proc(struct role *me)
{
    enter_box(me, (struct box){0});
    assert_gets_without_proc(
        me, "TRANSPORTS=tcp",
        (struct paths){"lo", "PLAIT_TRANSPORTS leaves it out", no_shared_memory, NULL});
}

static void a_directory_works_without_proc(struct role *me)
{
    enter_own_network(me);
    enter_box(me, (struct box){0, 0, VOLUME, "/dev/a"});
    assert_gets_without_proc(me, "SHM_DIR=/dev/a", (struct paths){.unmapped = "mount its /proc"});
}

/* It shows the host, and no network namespace. The two must not pass for one. */
static void the_proc_of_another_pid_namespace_misleads_nobody(struct role *me)
{
    enter_own_network(me);
    add_wire(me, 1, SENDER, RECEIVER, AF_INET);
    enter_box(me, (struct box){0});
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        enter_pid_namespace();
        _exit(EXIT_SUCCESS);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    join_and_connect(me, NULL);
    assert_paths(me, (struct paths){"wire1", "lacks the /proc", no_shared_memory, no_proc});
    uncover("/proc");
}

static const struct scenario scenarios[] = {
    {BOXED(neither_dev_shm_nor_the_ipc_namespace_matters)},
    {BOXED(pid_namespaces_leave_the_rings)},
    {BOXED(one_user_under_two_mappings_keeps_the_rings)},
    {BOXED(a_process_still_copies_from_a_box_that_it_can_see)},
    {BOXED(a_key_never_maps_a_file_of_the_same_number)},
    {BOXED(a_filter_denies_cross_process_copy)},
    {BOXED(the_setting_turns_cross_process_copy_off)},
    {BOXED(processes_that_are_not_dumpable_keep_the_rings)},
    {BOXED(hidepid_hides_an_owner_that_is_not_dumpable)},
    {BOXED(membarrier_is_denied)},
    {BOXED(the_dialer_is_denied_memory_files)},
    {BOXED(the_acceptor_is_denied_memory_files)},
    {BOXED(vmsplice_is_denied)},
    {BOXED(netlink_is_denied)},
    {BOXED(neither_has_proc)},
    {BOXED(only_the_acceptor_has_no_proc)},
    {BOXED(loopback_works_without_proc)},
    {BOXED(tcp_alone_works_without_proc)},
    {BOXED(a_directory_works_without_proc)},
    {BOXED(the_proc_of_another_pid_namespace_misleads_nobody)},
};

int main(int argc, char **argv)
{
    leave_the_host();
    /* Only a pid namespace's owner can mount its /proc anew. */
    enter_pid_namespace();
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
