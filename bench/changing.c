/* Tagged messages on UCP's API, for UCX and for the drop-in alike. The sender writes every byte
 * before each send, and the receiver checks every byte.
 *
 *     bench_changing SECONDS TEST,MEMORY,BYTES,PEERS...
 *
 * TEST is tag-latency or tag-bandwidth, and MEMORY is heap, or mapped for ucp_mem_map's. PEERS idle
 * workers of a third process, the crowd, are first connected to both sides, and stay. It prints
 * each row and its messages a second, of which a ping-pong has two. */
#include "machine.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

enum { WINDOW_MAX = 32, SPACE = 4 << 20, BYTES_MAX = SPACE / 2, LINE = 64, PAGE = 4096 };
enum { PEERS_MAX = 4096, ADDRESS_MAX = 4096, GRACE_SECONDS = 300, NAP_MICROSECONDS = 10 };
enum { DATA, GREETING };

/* New peers are idle only once the last acknowledgements have crossed, the kernel's delayed ones
 * too. */
#define SETTLING_SECONDS 0.3

struct row {
    bool is_latency, is_mapped;
    size_t bytes, peers;
};

struct idle_peer {
    ucp_worker_h worker;
    ucp_ep_h sides[2];
};

static const ucp_request_param_t plain;
static ucp_context_h context;
static ucp_worker_h worker; /* In the crowd, that of the peer whose turn it is. */
static ucp_ep_h other;
static bool leads;
static size_t peer_count;

static void check(bool ok, const char *why)
{
    if (!ok) {
        fprintf(stderr, "bench_changing: %s\n", why);
        _exit(EXIT_FAILURE);
    }
}

static void expect(ucs_status_t status)
{
    check(status == UCS_OK, ucs_status_string(status));
}

/* Outside a timed run three processes share two CPUs. */
static void progress_politely(void)
{
    if (!worker || ucp_worker_progress(worker) == 0)
        usleep(NAP_MICROSECONDS);
}

static void finish(ucs_status_ptr_t request, bool is_timed)
{
    if (!UCS_PTR_IS_PTR(request)) {
        expect(UCS_PTR_STATUS(request));
        return;
    }
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
        if (is_timed)
            ucp_worker_progress(worker);
        else
            progress_politely();
    }
    expect(status);
    ucp_request_free(request);
}

static void say(int socket, const void *data, size_t size)
{
    check(send(socket, data, size, MSG_NOSIGNAL) == (ssize_t)size, "another process has gone");
}

/* Makes progress meanwhile, since the other process may need that before it speaks. */
static void hear(int socket, void *data, size_t size)
{
    ssize_t got;
    while ((got = recv(socket, data, size, MSG_DONTWAIT)) < 0 && errno == EAGAIN)
        progress_politely();
    check(got > 0, "another process has gone");
}

/* Both sides get the leader's number. */
static size_t agree(int socket, size_t own)
{
    size_t heard;
    say(socket, &own, sizeof own);
    hear(socket, &heard, sizeof heard);
    return leads ? own : heard;
}

static void open_worker(void)
{
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    if (!context)
        expect(ucp_init(&features, NULL, &context));
    expect(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker));
}

static void greet(ucp_ep_h endpoint)
{
    finish(ucp_tag_send_nbx(endpoint, NULL, 0, GREETING, &plain), false);
}

static void await_greeting(void)
{
    finish(ucp_tag_recv_nbx(worker, NULL, 0, GREETING, UINT64_MAX, &plain), false);
}

/* The process at the socket's other end does the same. */
static ucp_ep_h connect_through(int socket)
{
    ucp_worker_attr_t own = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    expect(ucp_worker_query(worker, &own));
    check(own.address_length <= ADDRESS_MAX, "an address is too long");
    say(socket, own.address, own.address_length);
    ucp_worker_release_address(worker, own.address);
    uint64_t address[ADDRESS_MAX / sizeof(uint64_t)];
    hear(socket, address, sizeof address);
    ucp_ep_params_t wanted = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)address};
    ucp_ep_h endpoint;
    expect(ucp_ep_create(worker, &wanted, &endpoint));
    greet(endpoint);
    await_greeting();
    agree(socket, 0);
    return endpoint;
}

/* Sleeps until it is told how many peers to have. At 0 each shows that it is still connected. */
static void be_the_crowd(const int sockets[2])
{
    static struct idle_peer peers[PEERS_MAX];
    size_t wanted;
    while (recv(sockets[0], &wanted, sizeof wanted, 0) == sizeof wanted && wanted > 0) {
        for (; peer_count < wanted; peer_count++) {
            open_worker();
            peers[peer_count].worker = worker;
            for (size_t side = 0; side < 2; side++)
                peers[peer_count].sides[side] = connect_through(sockets[side]);
        }
        for (double end = seconds_now() + SETTLING_SECONDS; seconds_now() < end;)
            for (size_t i = 0; i < peer_count; i++)
                ucp_worker_progress(peers[i].worker);
        for (size_t side = 0; side < 2; side++)
            agree(sockets[side], 0);
    }
    for (size_t i = 0; i < 2 * peer_count; i++) {
        worker = peers[i / 2].worker;
        greet(peers[i / 2].sides[i % 2]);
    }
    for (size_t side = 0; side < 2; side++)
        agree(sockets[side], 0);
}

/* A count of 0 dismisses the crowd. */
static void tell_the_crowd(int socket, size_t wanted)
{
    if (leads)
        say(socket, &wanted, sizeof wanted);
    for (; peer_count < wanted; peer_count++)
        connect_through(socket);
    for (size_t i = 0; wanted == 0 && i < peer_count; i++)
        await_greeting();
    agree(socket, 0);
}

/* Consecutive messages differ, and so do those that follow each other in one buffer. */
static int content_of(size_t number)
{
    return (int)(number % 251);
}

static void *start_send(unsigned char *buffer, size_t bytes, size_t number)
{
    memset(buffer, content_of(number), bytes);
    return ucp_tag_send_nbx(other, buffer, bytes, DATA, &plain);
}

static void *start_receive(unsigned char *buffer, size_t bytes)
{
    return ucp_tag_recv_nbx(worker, buffer, bytes, DATA, UINT64_MAX, &plain);
}

static void finish_receive(void *request, const unsigned char *buffer, size_t bytes, size_t number)
{
    finish(request, true);
    check(buffer[0] == content_of(number) && memcmp(buffer, buffer + 1, bytes - 1) == 0,
          "a payload is wrong");
}

static void ping_pong(unsigned char *space, size_t bytes, size_t count)
{
    unsigned char *incoming = space + BYTES_MAX;
    for (size_t i = 0; i < count; i++) {
        void *receive = start_receive(incoming, bytes);
        if (leads)
            finish(start_send(space, bytes, i), true);
        finish_receive(receive, incoming, bytes, i);
        if (!leads)
            finish(start_send(space, bytes, i), true);
    }
}

/* Each message in flight has a buffer of its own on both sides. */
static void stream(unsigned char *space, size_t bytes, size_t count)
{
    void *requests[WINDOW_MAX] = {0};
    size_t stride = (bytes + LINE - 1) / LINE * LINE;
    size_t window = WINDOW_MAX;
    while (window > 1 && window * stride > SPACE)
        window /= 2;
    for (size_t i = 0; i < count + window; i++) {
        size_t slot = i & (window - 1);
        unsigned char *buffer = space + slot * stride;
        if (i >= window && leads)
            finish(requests[slot], true);
        else if (i >= window)
            finish_receive(requests[slot], buffer, bytes, i - window);
        if (i < count)
            requests[slot] = leads ? start_send(buffer, bytes, i) : start_receive(buffer, bytes);
    }
    if (leads)
        await_greeting();
    else
        greet(other);
}

static unsigned char *space_of(bool is_mapped)
{
    static unsigned char *spaces[2];
    if (spaces[is_mapped])
        return spaces[is_mapped];
    ucp_mem_attr_t got = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    if (is_mapped) {
        ucp_mem_map_params_t wanted = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                     UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                       .length = SPACE,
                                       .flags = UCP_MEM_MAP_ALLOCATE};
        ucp_mem_h memory;
        expect(ucp_mem_map(context, &wanted, &memory));
        expect(ucp_mem_query(memory, &got));
    } else {
        got.address = aligned_alloc(PAGE, SPACE);
    }
    check(got.address, "out of memory");
    spaces[is_mapped] = memset(got.address, 0xff, SPACE);
    return spaces[is_mapped];
}

static double rate_of(struct row row, double seconds, int socket)
{
    unsigned char *space = space_of(row.is_mapped);
    double rate = 0;
    struct pace pace = {.seconds = seconds};
    for (size_t count = agree(socket, 1); count > 0;) {
        double start = seconds_now();
        (row.is_latency ? ping_pong : stream)(space, row.bytes, count);
        double took = seconds_now() - start;
        rate = (double)count * (row.is_latency ? 2 : 1) / took;
        count = agree(socket, next_count(&pace, count, took));
    }
    return rate;
}

static struct row parse(const char *text)
{
    const char *form = "a row is tag-latency|tag-bandwidth,heap|mapped,BYTES,PEERS";
    struct row row = {.is_latency = starts_with(text, "tag-latency,")};
    check(row.is_latency || starts_with(text, "tag-bandwidth,"), form);
    text = strchr(text, ',') + 1;
    row.is_mapped = starts_with(text, "mapped,");
    check(row.is_mapped || starts_with(text, "heap,"), form);
    char *end;
    row.bytes = strtoul(strchr(text, ',') + 1, &end, 10);
    check(*end == ',', form);
    row.peers = strtoul(end + 1, &end, 10);
    check(!*end && row.bytes > 0 && row.bytes <= BYTES_MAX && row.peers <= PEERS_MAX,
          "a row has 1 B to 2 MiB, and at most 4096 peers");
    return row;
}

static void be_a_side(char **rows, double seconds, int socket, int crowd)
{
    check(pin_rank(!leads), "cannot pin a side");
    open_worker();
    other = connect_through(socket);
    for (; *rows; rows++) {
        struct row row = parse(*rows);
        if (row.peers > peer_count)
            tell_the_crowd(crowd, row.peers);
        double rate = rate_of(row, seconds, socket);
        if (leads)
            printf("%s %g\n", *rows, rate);
    }
    tell_the_crowd(crowd, 0);
    agree(socket, 0);
}

static bool is_child(void)
{
    pid_t child = fork();
    check(child >= 0, "cannot fork");
    return child == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

int main(int count, char **arguments)
{
    double seconds = count > 2 ? strtod(arguments[1], NULL) : 0;
    check(seconds > 0 && seconds <= 3600, "usage: PROGRAM SECONDS TEST,MEMORY,BYTES,PEERS...");
    for (int i = 2; i < count; i++)
        parse(arguments[i]);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    int sockets[3][2]; /* Between the sides, and from each to the crowd. */
    for (size_t i = 0; i < 3; i++)
        check(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets[i]) == 0, "cannot make a socket");
    if (is_child()) {
        be_the_crowd((int[]){sockets[1][1], sockets[2][1]});
        return 0;
    }
    leads = !is_child();
    alarm(GRACE_SECONDS + (unsigned)(10 * seconds * count));
    be_a_side(arguments + 2, seconds, sockets[0][!leads], sockets[1 + !leads][0]);
    for (int status; leads && wait(&status) > 0;)
        check(status == 0, "another process has failed");
    return 0;
}
