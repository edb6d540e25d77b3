/* An RPC server that echoes active messages, for any number of clients, and sleeps in its own epoll
 * loop. It runs until SIGINT or SIGTERM.
 *
 *     echo_server 127.0.0.1:4000 */
#include "check.h"
#include "echo.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

/* A request being served. Each of its steps ends either at once or in a callback. */
struct echo {
    plait_request request;
    plait_worker *worker;
    const plait_am *am;
    char payload[];
};

static void replied(plait_request *request, plait_status status)
{
    (void)status; /* If the client has gone, hang_up hears of it. */
    struct echo *echo = request->user_data;
    plait_am_release(echo->worker, echo->am);
    free(echo);
}

static void received(plait_request *request, plait_status status)
{
    struct echo *echo = request->user_data;
    const plait_am *am = echo->am;
    plait_endpoint *client;
    request->callback = replied;
    if (status == PLAIT_OK)
        status = plait_am_reply_endpoint(echo->worker, am, &client);
    if (status == PLAIT_OK)
        status = plait_am_send(client, ECHO_REPLY, am->header, am->header_size,
                               plait_bytes(echo->payload, am->size), request);
    if (status != PLAIT_PENDING)
        replied(request, status);
}

static void serve(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)user_data;
    struct echo *echo = am->size <= ECHO_SIZE_MAX ? malloc(sizeof *echo + am->size) : NULL;
    if (!echo || plait_am_keep(worker, am, &echo->am) != PLAIT_OK) {
        plait_endpoint *client;
        if (plait_am_reply_endpoint(worker, am, &client) == PLAIT_OK)
            plait_endpoint_abort(client);
        free(echo);
        return;
    }
    echo->worker = worker;
    plait_request_init(&echo->request, received, echo);
    /* A short payload has come with the message. A long one is fetched from the client now. */
    plait_status status =
        plait_am_receive(worker, echo->am, plait_bytes(echo->payload, am->size), &echo->request);
    if (status != PLAIT_PENDING)
        received(&echo->request, status);
}

static void hang_up(plait_endpoint *client, plait_status status, const char *error, void *user_data)
{
    (void)user_data;
    if (status != PLAIT_ERR_PEER_CLOSED)
        fprintf(stderr, "Lost a client: %s\n", error);
    plait_endpoint_abort(client);
}

static void answer(plait_listener *listener, plait_call *call, void *worker)
{
    (void)listener;
    plait_call_info info = {.struct_size = sizeof info};
    check(plait_call_query(call, &info));
    if (info.data_size != sizeof ECHO_PROTOCOL ||
        memcmp(info.data, ECHO_PROTOCOL, info.data_size) != 0) {
        plait_call_reject(call, "this server speaks only " ECHO_PROTOCOL);
        return;
    }
    plait_endpoint_options options = {.struct_size = sizeof options, .on_error = hang_up};
    plait_endpoint *client;
    if (plait_call_accept(worker, call, &options, &client) != PLAIT_OK)
        fprintf(stderr, "Cannot accept a client: %s\n", plait_last_error());
}

static void watch(int epoll, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    require(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0, "cannot watch a descriptor");
}

/* The worker is one descriptor among the program's own. Here the only other is for signals. */
static void run(plait_worker *worker, int signals)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    watch(epoll, signals);
    watch(epoll, plait_worker_fd(worker));
    for (struct epoll_event event = {.data.fd = -1}; event.data.fd != signals;) {
        plait_progress(worker);
        /* Sleep only once the worker is armed. While it has work, just look at the others. */
        int timeout_ms = plait_worker_arm(worker) == PLAIT_OK ? -1 : 0;
        require(epoll_wait(epoll, &event, 1, timeout_ms) >= 0 || errno == EINTR, "cannot wait");
    }
}

int main(int count, char **arguments)
{
    require(count == 2, "usage: echo_server HOST:PORT");
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    plait_context *context;
    plait_worker *worker;
    check(plait_context_open(NULL, &context));
    check(plait_worker_open(context, NULL, &worker));
    check(plait_am_set_handler(worker, ECHO_REQUEST, serve, NULL));

    plait_listener *listener;
    plait_listener_options options = {
        .struct_size = sizeof options, .on_call = answer, .user_data = worker};
    plait_listener_info info = {.struct_size = sizeof info};
    check(plait_listener_open(worker, arguments[1], &options, &listener));
    check(plait_listener_query(listener, &info));
    printf("Listening on port %u\n", info.port);
    fflush(stdout);

    run(worker, signalfd(-1, &stop, SFD_CLOEXEC));

    /* This cancels the requests being served, whose callbacks free them. */
    plait_worker_close(worker, 0);
    check(plait_context_close(context));
}
