/* A passing shortage at a system call leaves no lasting mark, and a busy loader stops no worker. */
#include "unit.h"

#include "api/handles.h"
#include "base/lookup.h"
#include "transport/shm/shm.h"

#include <errno.h>
#include <poll.h>

enum { PATIENCE_MS = 20000 };

/* How many of the next calls fail. */
static unsigned sockets_denied, sends_denied;

int real_socket(int family, int type) __asm__("__real_pl_sys_socket");
int scarce_socket(int family, int type) __asm__("__wrap_pl_sys_socket");

int scarce_socket(int family, int type)
{
    if (sockets_denied == 0)
        return real_socket(family, type);
    sockets_denied--;
    return -EMFILE;
}

ssize_t real_send(int fd, const struct msghdr *message) __asm__("__real_pl_sys_send");
ssize_t scarce_send(int fd, const struct msghdr *message) __asm__("__wrap_pl_sys_send");

ssize_t scarce_send(int fd, const struct msghdr *message)
{
    if (sends_denied == 0)
        return real_send(fd, message);
    sends_denied--;
    return -ENOBUFS;
}

static unsigned loader_calls;

int counted_dladdr(void) __asm__("__wrap_dladdr1");

int counted_dladdr(void)
{
    loader_calls++;
    return 0;
}

struct couple {
    plait_context *context;
    plait_worker *near, *far;
};

/* The near worker does not know its network namespace, as without /proc. */
static int open_couple(void **state)
{
    static const char *const settings[] = {"TRANSPORTS=shm", NULL};
    static struct couple couple;
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    clearenv();
    assert_int_equal(plait_context_open(&options, &couple.context), PLAIT_OK);
    assert_int_equal(plait_worker_open(couple.context, NULL, &couple.near), PLAIT_OK);
    assert_int_equal(plait_worker_open(couple.context, NULL, &couple.far), PLAIT_OK);
    couple.near->engine.links.address.location.network = 0;
    *state = &couple;
    return 0;
}

static int close_couple(void **state)
{
    struct couple *couple = *state;
    plait_worker_close(couple->near, 0);
    plait_worker_close(couple->far, 0);
    return plait_context_close(couple->context);
}

static plait_status acquire(const struct couple *couple, struct link **link)
{
    return pl_link_acquire(&couple->near->engine.links, &couple->far->engine.links.address, link);
}

static void await_connection(const struct couple *couple, const struct link *link)
{
    for (int i = 0; i < PATIENCE_MS && link->state == LINK_CONNECTING; i++) {
        plait_wait(couple->near, NULL, 1);
        plait_progress(couple->far);
    }
    assert_int_equal(link->state, LINK_CONNECTED);
}

TEST(a_lack_of_descriptors_is_not_taken_for_distance)
{
    struct link *link = NULL;
    sockets_denied = 1;
    assert_int_equal(acquire(*state, &link), PLAIT_ERR_SYSTEM);
    assert_contains(plait_last_error(), "ulimit -n");
    assert_int_equal(acquire(*state, &link), PLAIT_OK);
    pl_link_release(link);
}

TEST(a_link_finds_its_routes_once_there_are_descriptors)
{
    struct couple *couple = *state;
    struct link *link = NULL;
    assert_int_equal(acquire(couple, &link), PLAIT_OK);
    sockets_denied = 1;
    pl_link_connect(link);
    assert_int_equal(sockets_denied, 0);
    await_connection(couple, link);
    pl_link_release(link);
}

TEST(a_wake_up_is_tried_again_at_once_and_then_by_a_timer)
{
    struct link *link = NULL;
    assert_int_equal(acquire(*state, &link), PLAIT_OK);
    pl_link_connect(link);
    await_connection(*state, link);
    struct shm_lane *lane = pl_shm_lane(link->connection->lane);
    for (unsigned failures = 3; failures <= 4; failures++) {
        sends_denied = failures;
        pl_shm_send_wake(lane);
        assert_int_equal(sends_denied, 0);
        assert_int_equal(pl_timer_running(&lane->rewake), failures == 4);
    }
    pl_link_release(link);
}

TEST(a_look_up_leaves_the_loader_alone)
{
    struct place place = {.name = "127.0.0.1", .port = 1};
    struct lookup *lookup = NULL;
    int event = pl_sys_event_open();
    loader_calls = 0;
    assert_int_equal(pl_lookup_start(&place, event, &lookup), 0);
    assert_int_equal(poll(&(struct pollfd){event, POLLIN, 0}, 1, PATIENCE_MS), 1);
    pl_lookup_finish(lookup, &place);
    pl_sys_close(&event);
    assert_int_equal(place.count, 1);
    assert_int_equal(loader_calls, 0);
}

#define COUPLED(name) cmocka_unit_test_setup_teardown(name, open_couple, close_couple)

int main(void)
{
    const struct CMUnitTest tests[] = {
        COUPLED(a_lack_of_descriptors_is_not_taken_for_distance),
        COUPLED(a_link_finds_its_routes_once_there_are_descriptors),
        COUPLED(a_wake_up_is_tried_again_at_once_and_then_by_a_timer),
        cmocka_unit_test(a_look_up_leaves_the_loader_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
