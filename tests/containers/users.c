/* Shared memory is for one user, whatever ids the user namespaces show. Only root can be two users.
 */
#include "box.h"

#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_USER = 61001, NOBODY = 65534 };

static const char no_shared_memory[] = "was not on shared memory";
static char directory_setting[] = "SHM_DIR=/tmp/plait-users-XXXXXX";

static void become(uid_t user)
{
    if (setgroups(0, NULL) != 0 || setgid(user) != 0 || setuid(user) != 0)
        skip_because("only root can act as other users");
    /* The change has cleared these. */
    prctl(PR_SET_DUMPABLE, 1L, 0L, 0L, 0L);
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    prctl(PR_SET_PTRACER, (long)getppid(), 0L, 0L, 0L);
}

static void assert_refused_memory(struct role *me, const char *cause)
{
    join_and_connect(me, NULL);
    const char *detour = me->index == SENDER ? cause : "the peer chose the network";
    assert_paths(me, (struct paths){"lo", detour, no_shared_memory, NULL});
    assert_int_equal(counter(me, "lanes.shm/memory.connections"), 0);
}

static void another_user_gets_tcp(struct role *me)
{
    become(FIRST_USER + me->index);
    assert_refused_memory(me, "belongs to another user");
}

static void two_users_who_are_both_root_in_their_boxes_get_tcp(struct role *me)
{
    become(FIRST_USER + me->index);
    enter_user_namespace(0);
    assert_refused_memory(me, "belongs to another user");
}

/* Each sees 65534 for itself, and for the other. */
static void two_users_who_are_both_nobody_in_their_boxes_get_tcp(struct role *me)
{
    become(FIRST_USER + me->index);
    enter_user_namespace(NOBODY);
    assert_refused_memory(me, "user cannot be told");
}

static void two_users_without_a_mapping_get_tcp(struct role *me)
{
    become(FIRST_USER + me->index);
    assert_int_equal(unshare(CLONE_NEWUSER), 0);
    assert_refused_memory(me, "user cannot be told");
}

/* The dialer knows the two to be one user, so only the acceptor's check is left. */
static void an_acceptor_that_cannot_tell_refuses(struct role *me)
{
    become(FIRST_USER);
    enter_user_namespace(me->index == RECEIVER ? NOBODY : 0);
    assert_refused_memory(me, "has turned it down");
}

static void the_real_nobody_shares_memory(struct role *me)
{
    become(NOBODY);
    join_and_connect(me, NULL);
    assert_paths(me, (struct paths){0});
}

static void a_directory_that_is_open_to_all_admits_no_other_user(struct role *me)
{
    become(FIRST_USER + me->index);
    enter_user_namespace(0);
    enter_own_network(me);
    umask(0);
    join(me, (const char *[]){directory_setting, NULL});
    assert_status(end_transfer(me, start_send(me->endpoint, (struct message){.size = 8})),
                  PLAIT_ERR_UNREACHABLE);
    assert_contains(query(me->endpoint).error, "belongs to another user");
    await_failure(me, PLAIT_ERR_UNREACHABLE);
}

static const struct scenario scenarios[] = {
    {SCENARIO(another_user_gets_tcp), .bare = true},
    {SCENARIO(two_users_who_are_both_root_in_their_boxes_get_tcp), .bare = true},
    {SCENARIO(two_users_who_are_both_nobody_in_their_boxes_get_tcp), .bare = true},
    {SCENARIO(two_users_without_a_mapping_get_tcp), .bare = true},
    {SCENARIO(an_acceptor_that_cannot_tell_refuses), .bare = true},
    {SCENARIO(the_real_nobody_shares_memory), .bare = true},
    {SCENARIO(a_directory_that_is_open_to_all_admits_no_other_user), .bare = true},
};

int main(int argc, char **argv)
{
    if (geteuid() != 0)
        skip_because("only root can act as other users");
    const char *directory = mkdtemp(directory_setting + sizeof "SHM_DIR");
    if (!directory || chmod(directory, 01777) != 0)
        skip_because("no directory can be made in /tmp");
    int result = run_scenarios(argc, argv, scenarios, COUNT(scenarios));
    return rmdir(directory) == 0 ? result : EXIT_FAILURE;
}
