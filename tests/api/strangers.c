/* Junk, silence and slow trickles at a worker's own socket and at its listener, while real peers
 * come and talk. */
#include "support/connection.h"
#include "support/support.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

enum { STRANGER = 2, SILENT_MAX = 256, STRANGERS = 3 * SILENT_MAX, UNSEEN_MAX = 1024 };

static void limit_descriptors(rlim_t count)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = count;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static int dial(int type, const void *address, size_t size)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, type | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, address, (socklen_t)size), 0);
    return fd;
}

static int dial_port(unsigned port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return dial(SOCK_STREAM, &address, sizeof address);
}

static int dial_worker(const struct role *me)
{
    if (strcmp(me->setup->transport, "tcp") == 0) {
        /* The address ends with its one TCP entry, port:2 rail:1 IP:4, and then check:4. */
        const unsigned char *address = address_of(me, SERVER);
        const unsigned char *port = address + (address[1] | address[2] << 8) - 11;
        return dial_port(port[0] + 256U * port[1]);
    }
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "plait-%016" PRIx64,
                          id_of(me, SERVER));
    return dial(SOCK_SEQPACKET, &name, offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* In turn: silence; all but the end of the longest greeting, slowly; random bytes. The worker may
 * hang up at any point. */
static void pester(int fd, size_t number)
{
    unsigned char bytes[2048] = {0x80, 0x08, 0, 0, 1};
    if (number % 3 == 1) {
        for (size_t done = 0; done < sizeof bytes; done += done < 48 ? 6 : 1000)
            send(fd, bytes + done, done < 48 ? 6 : 1000, MSG_NOSIGNAL | MSG_DONTWAIT);
    } else if (number % 3 == 2) {
        payload_fill(bytes, sizeof bytes, number);
        send(fd, bytes, 1 + number * 7 % sizeof bytes, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

/* Meets once they are all there, and once more before they go. */
static void besiege(struct role *me, const struct server *server, size_t count)
{
    int fds[STRANGERS];
    limit_descriptors(STRANGERS + 64);
    for (size_t i = 0; i < count; i++) {
        fds[i] = i % 2 ? dial_port(server->port) : dial_worker(me);
        pester(fds[i], i / 2);
    }
    meet_idle(me);
    meet_idle(me);
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
}

/* CLIENT comes by the listener and by the address, and is served. */
static void come_and_talk(struct role *me, struct server *server)
{
    const struct message message = {.size = MIB};
    if (me->index == CLIENT) {
        call_server(me, server->address, NULL, 0);
        plait_endpoint *second = open_endpoint(me, SERVER, NULL);
        assert_ok(end_transfer(me, start_send(second, (struct message){.tag = 1})));
        assert_ok(flush_endpoint(me, second));
        await_connection(me);
        send_message(me, message);
    } else {
        accept_call(me, await_call(me, server));
        end_receive_from(me, expect_message(me, (struct message){.tag = 1}),
                         (struct message){.tag = 1}, CLIENT);
        await_connection(me);
        receive_message(me, message);
    }
}

static void strangers_cost_little_and_disturb_nobody(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    unsigned descriptors = count_descriptors().open;
    size_t heap = mallinfo2().uordblks;
    limit_descriptors(4 * SILENT_MAX);
    meet(me);
    if (me->index == STRANGER) {
        besiege(me, server, STRANGERS);
    } else {
        meet(me);
        while (plait_progress(me->worker) > 0)
            continue;
        if (me->index == SERVER) {
            assert_in_range(count_descriptors().open, descriptors + SILENT_MAX / 2,
                            descriptors + SILENT_MAX + 8);
            assert_in_range(mallinfo2().uordblks, 0, heap + MIB);
        }
        come_and_talk(me, server);
        meet(me);
    }
    meet(me);
    while (me->index == SERVER && count_descriptors().open > descriptors + 8)
        advance(me);
    close_server(me, server);
}

static void strangers_leave_most_descriptors_free(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    unsigned room = count_descriptors().open + 60;
    if (me->index == SERVER)
        limit_descriptors(room);
    meet(me);
    if (me->index == STRANGER) {
        besiege(me, server, 240);
    } else {
        meet(me);
        come_and_talk(me, server);
        meet(me);
    }
    limit_descriptors(1024);
    close_server(me, server);
}

static void reject_and_count(plait_listener *listener, plait_call *call, void *count)
{
    (void)listener;
    plait_call_reject(call, "enough");
    ++*(unsigned *)count;
}

/* The server's progress thread takes the calls in, and its program stays away. */
static void calls_that_the_program_has_not_seen_have_a_limit(struct role *me)
{
    unsigned seen = 0;
    plait_listener_info info = {.struct_size = sizeof info};
    struct failure failure = {0};
    limit_descriptors(UNSEEN_MAX + 100);
    join(me, (const char *[]){me->index == SERVER ? "PROGRESS_THREAD=1" : "PEER_TIMEOUT=2s", NULL});
    if (me->index == SERVER) {
        plait_listener_options options = {
            .struct_size = sizeof options, .on_call = reject_and_count, .user_data = &seen};
        plait_listener *listener = NULL;
        assert_ok(plait_listener_open(me->worker, "127.0.0.1:0", &options, &listener));
        assert_ok(plait_listener_query(listener, &info));
    }
    share(me, SERVER, &info, sizeof info);
    meet_idle(me);
    if (me->index == CLIENT) {
        plait_endpoint *endpoints[UNSEEN_MAX + 1];
        plait_endpoint_options options = recording(&failure);
        for (size_t i = 0; i < COUNT(endpoints); i++)
            assert_ok(plait_endpoint_connect(me->worker, spell(&info.address).text, NULL, 0,
                                             &options, &endpoints[i]));
        while (failure.calls == 0)
            advance(me);
        assert_int_equal(failure.calls, 1);
        for (size_t i = 0; i < COUNT(endpoints); i++) {
            if (query(endpoints[i]).error[0])
                assert_contains(query(endpoints[i]).error, "1,024 calls");
            abort_endpoint(me, endpoints[i]);
        }
    }
    meet_idle(me);
    while (me->index == SERVER && seen < UNSEEN_MAX)
        advance(me);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SCENARIO(strangers_cost_little_and_disturb_nobody), .roles = 3},
        {SCENARIO(strangers_leave_most_descriptors_free), .roles = 3},
        {SCENARIO(calls_that_the_program_has_not_seen_have_a_limit), .bare = true,
         .transport = "tcp"},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
