/* What shared memory has only so much of: descriptors on the way to peers, and room for rings. */
#include "support/support.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PEERS = 8, FILES_MAX = 128, FILES_PER_LETTER = 16, ROUNDS = 4 };

/* Either of the two capabilities exempts a process from the limit on descriptors in flight. */
static void limit_files(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    assert_int_equal(syscall(SYS_capget, &header, sets), 0);
    sets[0].effective &= ~(1U << CAP_SYS_RESOURCE | 1U << CAP_SYS_ADMIN);
    assert_int_equal(syscall(SYS_capset, &header, sets), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FILES_MAX, FILES_MAX}), 0);
}

/* Stands in for busy peers: the descriptors stay in flight until the returned socket is closed. */
static int use_up_files_in_flight(int file)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair), 0);
    union {
        char bytes[CMSG_SPACE(FILES_PER_LETTER * sizeof file)];
        struct cmsghdr header;
    } space = {{0}};
    space.header.cmsg_len = CMSG_LEN(FILES_PER_LETTER * sizeof file);
    space.header.cmsg_level = SOL_SOCKET;
    space.header.cmsg_type = SCM_RIGHTS;
    for (size_t i = 0; i < FILES_PER_LETTER; i++)
        memcpy(space.bytes + CMSG_LEN(i * sizeof file), &file, sizeof file);
    char byte = 0;
    struct iovec piece = {&byte, 1};
    struct msghdr letter = {
        .msg_iov = &piece, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};

    /* The count is the user's, so other processes may add to it for a while. Sending before the
     * limit is lowered lets this one hold enough by itself. */
    for (unsigned sent = 0; sent <= FILES_MAX; sent += FILES_PER_LETTER)
        assert_int_equal(sendmsg(pair[0], &letter, 0), 1);
    limit_files();
    if (sendmsg(pair[0], &letter, 0) >= 0)
        skip_because("the kernel does not limit descriptors in flight");
    assert_int_equal(errno, ETOOMANYREFS);
    close(pair[0]);
    return pair[1];
}

static struct message message_of(unsigned peer)
{
    return (struct message){.tag = peer, .size = 100, .synchronous = true};
}

static void dials_wait_for_descriptors_in_flight(struct role *me)
{
    if (me->index != 0) {
        receive_message(me, message_of(me->index));
        return;
    }
    int holder = use_up_files_in_flight(me->board->seats[0].bell);
    struct transfer *sends[PEERS];
    for (unsigned i = 0; i < PEERS; i++)
        sends[i] = start_send(open_endpoint(me, 1 + i, NULL), message_of(1 + i));
    assert_status(plait_wait(me->worker, &sends[0]->request, 50), PLAIT_PENDING);
    close(holder);
    for (unsigned i = 0; i < PEERS; i++)
        assert_ok(end_transfer(me, sends[i]));
    assert_int_equal(counter(me, "links.failed"), 0);
}

static void answers_wait_for_descriptors_in_flight(struct role *me)
{
    if (me->index != 0) {
        struct transfer *send = start_send(me->endpoint, message_of(me->index));
        meet(me);
        assert_ok(end_transfer(me, send));
        return;
    }
    int holder = use_up_files_in_flight(me->board->seats[0].bell);
    struct transfer *receives[PEERS];
    for (unsigned i = 0; i < PEERS; i++)
        receives[i] = expect_message(me, message_of(1 + i));
    meet_idle(me);
    assert_status(plait_wait(me->worker, &receives[0]->request, 50), PLAIT_PENDING);
    close(holder);
    for (unsigned i = 0; i < PEERS; i++)
        end_receive_from(me, receives[i], message_of(1 + i), 1 + i);
    assert_int_equal(counter(me, "links.failed"), 0);
}

/* Several times the largest ring. The sizes vary, so that rings go quiet at different offsets. */
static struct burst flood_of(unsigned turn, const struct sizes *sizes)
{
    uint64_t random = turn;
    size_t size = sizes->of[EAGER] / 4 + random_below(&random, sizes->of[EAGER]);
    return (struct burst){.message = {.tag = turn, .size = size}, .count = 2 * MIB / size};
}

/* The default budget lets only two of the rings grow fully, so each flood after the first few
 * takes its room from rings that have gone quiet, and later rounds write to those again. */
static void rings_grow_and_shrink_in_turn(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    plait_endpoint *endpoints[1 + PEERS] = {NULL};
    for (unsigned peer = 1; me->index == SENDER && peer <= PEERS; peer++)
        endpoints[peer] = open_endpoint(me, peer, NULL);

    for (unsigned turn = 0; turn < ROUNDS * PEERS; turn++) {
        unsigned peer = 1 + turn % PEERS;
        struct burst flood = flood_of(turn, &sizes);
        if (me->index == SENDER) {
            start_burst(&flood, endpoints[peer]);
            meet_idle(me);
            end_burst(me, &flood);
        } else {
            meet_idle(me);
            if (me->index == peer)
                receive_burst(me, &flood);
        }
        meet(me);
    }
}

static const struct scenario scenarios[] = {
    {SCENARIO(dials_wait_for_descriptors_in_flight), .roles = 1 + PEERS},
    {SCENARIO(answers_wait_for_descriptors_in_flight), .roles = 1 + PEERS},
    {SCENARIO(rings_grow_and_shrink_in_turn), .roles = 1 + PEERS},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
