/* Two workers that do one of everything, on the simulator's kernel and so always with the same
 * bytes. It checks what each gets, and prints what passes between them, for wire.py:
 *
 *     address TEXT    key HEX    ring HEX    socket NUMBER HEX
 *
 * Usage: test_conversation [SETTING=VALUE]. Samples depend on the order of the steps, so a new one
 * goes at the end. */
#include "sim/kernel.h"
#include "sim/tcp.h"
#include "transport/ring.h"

#include <errno.h>
#include <plait/plait.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MUST(call) REQUIRE((call) == PLAIT_OK, "%s fails: %s", #call, plait_last_error())

/* One for each protocol, by the settings below. */
enum { INLINE = 8, EAGER = 60, FRAGMENTS = 300, OFFERED = 400, LENT = 300 * 1024 };
enum { A, B, SIDES, TAG = 0x1234, AM_ID = 7, REGION_SIZE = 4096, REGION_PLACE = 0x40000000 };

static struct side {
    struct process process;
    plait_context *context;
    plait_worker *worker;
    plait_endpoint *endpoint;
    plait_request request;
} sides[SIDES];

static uint8_t sent[LENT], got[LENT];
static const size_t sizes[] = {INLINE, EAGER, FRAGMENTS, OFFERED};

static void print_bytes(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        printf("%02x", ((const uint8_t *)bytes)[i]);
}

static void print_address(const void *address, size_t size)
{
    char text[2 * PLAIT_ADDRESS_TEXT_MAX];
    uint8_t read_back[2 * PLAIT_ADDRESS_MAX];
    MUST(plait_address_to_text(address, size, text, sizeof text));
    MUST(plait_address_from_text(text, read_back, sizeof read_back, &size));
    REQUIRE(memcmp(read_back, address, size) == 0, "an address reads back as another");
    printf("address %s\n", text);
}

ssize_t real_receive(int fd, struct msghdr *message) __asm__("__real_pl_sys_receive");
ssize_t tap_receive(int fd, struct msghdr *message) __asm__("__wrap_pl_sys_receive");

ssize_t tap_receive(int fd, struct msghdr *message)
{
    ssize_t result = real_receive(fd, message);
    if (result <= 0)
        return result;
    printf("socket %u ", descriptor_use(fd, SOCKET)->socket->number);
    size_t left = (size_t)result;
    for (const struct iovec *piece = message->msg_iov; left > 0; piece++) {
        print_bytes(piece->iov_base, pl_min(left, piece->iov_len));
        left -= pl_min(left, piece->iov_len);
    }
    printf("\n");
    return result;
}

static struct side *as(unsigned index)
{
    kernel.running = &sides[index].process;
    return &sides[index];
}

static void pass_time(uint64_t limit)
{
    kernel_run_until(pl_min(limit, kernel_next_alarm()));
}

static void run_for(uint64_t length)
{
    for (uint64_t end = kernel.now + length; kernel.now < end;) {
        for (unsigned i = 0; i < SIDES; i++)
            plait_progress(as(i)->worker);
        kernel_run_until(kernel.now + 20 * MICROSECOND);
    }
}

static void expect(unsigned index, plait_status status)
{
    run_for(30 * MILLISECOND);
    const plait_request *request = &sides[index].request;
    REQUIRE(plait_request_status(request) == status, "%c has '%s' and not '%s': %s", "AB"[index],
            plait_status_text(plait_request_status(request)), plait_status_text(status),
            plait_request_error(request));
}

static void expect_data(const uint8_t *data, size_t size)
{
    expect(A, PLAIT_OK);
    expect(B, PLAIT_OK);
    REQUIRE(memcmp(data, sent, size) == 0, "%zu bytes arrive wrong", size);
    memset(got, 0, sizeof got);
}

/* Each thing that is random has a seed of its own, so that it does not depend on what went before.
 */
static void open_side(unsigned index, const char *setting)
{
    const char *const settings[] = {"TRANSPORTS=tcp",
                                    "DETECT_MEMORY=off",
                                    "FRAGMENT_SIZE=256",
                                    "RENDEZVOUS_THRESHOLD=400",
                                    "WINDOW_SIZE=1m",
                                    "UNEXPECTED_BUDGET=4k",
                                    setting,
                                    NULL};
    struct side *side = as(index);
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    MUST(plait_context_open(&options, &side->context));
    seed_begin(10 + index, false);
    MUST(plait_worker_open(side->context, NULL, &side->worker));
    print_address(plait_worker_address(side->worker, NULL), PLAIT_ADDRESS_MAX);
}

static void open_sides(const char *setting)
{
    seed_begin(1, false);
    kernel_boot(SIDES, pass_time);
    kernel.call_time = 0;
    network_build(SIDES, 0);
    network.rail_count = 1;
    network.stingy = false;
    network.segment_max = network.send_buffer = network.receive_buffer = 32 * KIB;
    for (unsigned i = 0; i <= LOOPBACK; i++)
        network.rails[i] = (struct rail){false, 10 * MICROSECOND, 100};
    for (unsigned i = 0; i < SIDES; i++) {
        kernel.hosts[i].decoys = false;
        kernel.hosts[i].boot = 0xb007 + i;
        kernel.hosts[i].next_port = 40000;
        process_start(&sides[i].process, "AB"[i], &kernel.hosts[i]);
        open_side(i, setting);
    }
    for (unsigned i = 0; i < SIDES; i++)
        MUST(plait_endpoint_open(as(i)->worker, plait_worker_address(sides[1 - i].worker, NULL),
                                 PLAIT_ADDRESS_MAX, NULL, &sides[i].endpoint));
}

static void start_send(size_t size)
{
    plait_tag_send(as(A)->endpoint, TAG, plait_bytes(sent, size), &sides[A].request);
}

static void receive(size_t size)
{
    plait_tag_receive(as(B)->worker, NULL, TAG, PLAIT_TAG_EXACT, plait_bytes(got, sizeof got),
                      &sides[B].request);
    expect_data(got, size);
}

static void tags(void)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        start_send(sizes[i]);
        receive(sizes[i]);
    }
    start_send(LENT);
    receive(LENT);
    plait_tag_send_sync(as(A)->endpoint, TAG, plait_bytes(sent, INLINE), &sides[A].request);
    receive(INLINE);

    start_send(OFFERED);
    expect(A, PLAIT_PENDING);
    plait_cancel(as(A)->worker, &sides[A].request);
    expect(A, PLAIT_ERR_CANCELED);

    plait_endpoint *second;
    MUST(plait_endpoint_open_id(as(A)->worker, plait_worker_id(sides[B].worker), NULL, &second));
    plait_tag_send(second, TAG, plait_bytes(sent, OFFERED), &sides[A].request);
    expect(A, PLAIT_PENDING);
    as(A);
    plait_endpoint_abort(second);
    expect(A, PLAIT_ERR_CANCELED);
}

static void handle(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)user_data;
    REQUIRE(am->header_size == 4 && memcmp(am->header, "head", 4) == 0, "a header arrives wrong");
    plait_am_receive(worker, am, plait_bytes(got, sizeof got), &sides[B].request);
}

static void active_messages_and_streams(void)
{
    MUST(plait_am_set_handler(as(B)->worker, AM_ID, handle, NULL));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        plait_am_send(as(A)->endpoint, AM_ID, "head", 4, plait_bytes(sent, sizes[i]),
                      &sides[A].request);
        expect_data(got, sizes[i]);
        plait_stream_send(as(A)->endpoint, plait_bytes(sent, sizes[i]), &sides[A].request);
        plait_stream_receive_all(as(B)->endpoint, plait_bytes(got, sizes[i]), &sides[B].request);
        expect_data(got, sizes[i]);
    }
    plait_stream_end(as(A)->endpoint, &sides[A].request);
    plait_stream_receive(as(B)->endpoint, plait_bytes(got, 1), &sides[B].request);
    expect(B, PLAIT_END);

    /* A buffer that is not contiguous takes its chunks as frames. */
    struct iovec halves[] = {{got, OFFERED / 2}, {got + OFFERED / 2, OFFERED / 2}};
    plait_layout layout = {
        .struct_size = sizeof layout, .kind = PLAIT_LAYOUT_IOV, .count = 2, .iov = halves};
    start_send(OFFERED);
    plait_tag_receive(as(B)->worker, NULL, TAG, PLAIT_TAG_EXACT, plait_laid_out(&layout),
                      &sides[B].request);
    expect_data(got, OFFERED);
}

static void reach(const plait_key *key, uint8_t *memory)
{
    plait_request *request = &sides[A].request;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        plait_put(as(A)->endpoint, key, 16, plait_bytes(sent, sizes[i]), request);
        expect_data(memory + 16, sizes[i]);
        plait_get(as(A)->endpoint, key, 16, plait_bytes(got, sizes[i]), request);
        expect_data(got, sizes[i]);
    }
    plait_put_signal(as(A)->endpoint, key, 0, plait_bytes(sent, INLINE), TAG, request);
    receive(0);
    plait_get_list(as(A)->endpoint, key, (plait_range[]){{0, 4}, {20, 4}}, 2,
                   plait_bytes(got, INLINE), request);
    expect_data(got, INLINE);
    plait_atomic(as(A)->endpoint, key, 0, PLAIT_ATOMIC_COMPARE_SWAP, 8, 42, pl_load(sent, 8), got,
                 request);
    expect_data(got, 8);
    REQUIRE(pl_load(memory, 8) == 42, "an atomic is not applied");
    plait_endpoint_flush(as(A)->endpoint, request);
    expect(A, PLAIT_OK);
}

static void accesses(void)
{
    /* A key has its region's address. */
    uint8_t *memory = mmap((void *)REGION_PLACE, REGION_SIZE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    REQUIRE(memory == (void *)REGION_PLACE, "the region's place is taken");
    plait_region *region;
    plait_key *key;
    size_t size;
    seed_begin(20, false);
    MUST(plait_region_register(as(B)->context, memory, REGION_SIZE, NULL, &region));
    const void *packed = plait_region_key(region, &size);
    printf("key ");
    print_bytes(packed, size);
    printf("\n");
    MUST(plait_key_open(as(A)->endpoint, packed, size, &key));
    reach(key, memory);

    MUST(plait_region_close(region));
    plait_get(as(A)->endpoint, key, 0, plait_bytes(got, INLINE), &sides[A].request);
    expect(A, PLAIT_ERR_ACCESS);
    MUST(plait_put(as(A)->endpoint, key, 0, plait_bytes(sent, INLINE), &sides[A].request));
    plait_endpoint_flush(sides[A].endpoint, &sides[A].request);
    expect(A, PLAIT_ERR_ACCESS);
    plait_key_close(key);
}

static void collectives(void)
{
    const void *addresses[] = {plait_worker_address(sides[A].worker, NULL),
                               plait_worker_address(sides[B].worker, NULL)};
    plait_team *teams[SIDES];
    plait_team *survivors[SIDES];
    int32_t numbers[SIDES] = {20, 22};
    for (unsigned i = 0; i < SIDES; i++) {
        MUST(plait_team_open(as(i)->worker, addresses, SIDES, NULL, &teams[i]));
        plait_allreduce(teams[i], &numbers[i], &numbers[i], 1, PLAIT_INT32, PLAIT_OP_SUM,
                        &sides[i].request);
    }
    expect_data(got, 0);
    REQUIRE(numbers[A] == 42 && numbers[B] == 42, "a sum is wrong");
    for (unsigned i = 0; i < SIDES; i++)
        plait_broadcast(teams[i], i == A ? sent : got, OFFERED, A, &as(i)->request);
    expect_data(got, OFFERED);
    for (unsigned i = 0; i < SIDES; i++)
        plait_team_shrink(teams[i], &survivors[i], &as(i)->request);
    expect_data(got, 0);
    for (unsigned i = 0; i < SIDES; i++) {
        as(i);
        plait_team_close(teams[i]);
        plait_team_close(survivors[i]);
    }
}

static void reset_a_lane_under_a_transfer(void)
{
    start_send(LENT);
    run_for(MILLISECOND);
    plait_tag_receive(as(B)->worker, NULL, TAG, PLAIT_TAG_EXACT, plait_bytes(got, sizeof got),
                      &sides[B].request);
    LIST_EACH (node, &sockets) {
        struct socket *socket = CONTAINER_OF(node, struct socket, node);
        if (socket->state == ESTABLISHED && socket->owner == &sides[A].process)
            tcp_abort(socket, ECONNRESET, true);
    }
    run_for(SECOND);
    expect_data(got, LENT);
}

static void overfill(void)
{
    enum { MESSAGES = 1000 };
    size_t count = 0;
    do {
        start_send(EAGER);
        run_for(100 * MICROSECOND);
    } while (++count < MESSAGES && plait_request_status(&sides[A].request) == PLAIT_OK);
    REQUIRE(count < MESSAGES, "the sender is never held back");
    while (count-- > 1)
        MUST(plait_tag_receive(as(B)->worker, NULL, TAG, PLAIT_TAG_EXACT,
                               plait_bytes(got, sizeof got), &sides[B].request));
    receive(EAGER);
}

static void answer_call(plait_listener *listener, plait_call *call, void *user_data)
{
    (void)listener;
    (void)user_data;
    plait_call_info info = PLAIT_INIT(plait_call_info);
    MUST(plait_call_query(call, &info));
    if (info.data_size == 5 && memcmp(info.data, "hello", 5) == 0)
        MUST(plait_call_accept(sides[B].worker, call, NULL, &sides[B].endpoint));
    else
        plait_call_reject(call, "who?");
}

static void calls(void)
{
    for (unsigned i = 0; i < SIDES; i++)
        plait_endpoint_close(as(i)->endpoint, PLAIT_FOREVER, &sides[i].request);
    expect_data(got, 0);
    run_for(SECOND);

    plait_listener *listener;
    plait_listener_options options = {.struct_size = sizeof options, .on_call = answer_call};
    MUST(plait_listener_open(as(B)->worker, ":4000", &options, &listener));
    const uint8_t *ip = place_of(&kernel.hosts[B], 0).ip + 12;
    char place[32];
    snprintf(place, sizeof place, "%u.%u.%u.%u:4000", ip[0], ip[1], ip[2], ip[3]);
    seed_begin(30, false);
    MUST(plait_endpoint_connect(as(A)->worker, place, NULL, 0, NULL, &sides[A].endpoint));
    start_send(INLINE);
    expect(A, PLAIT_ERR_REJECTED);
    seed_begin(31, false);
    MUST(plait_endpoint_connect(as(A)->worker, place, "hello", 5, NULL, &sides[A].endpoint));
    start_send(INLINE);
    receive(INLINE);
}

static void print_pool_address(void)
{
    plait_pool *pool;
    seed_begin(40, false);
    MUST(plait_pool_open(as(A)->context, 2, NULL, &pool));
    print_address(plait_pool_address(pool, NULL), PLAIT_POOL_ADDRESS_MAX);
    MUST(plait_pool_close(pool, 0));
}

static void print_ring_record(void)
{
    static _Alignas(CACHE_LINE) uint8_t ring[RING_SMALLEST];
    static _Atomic uint64_t taken;
    struct ring_writer writer;
    pl_ring_writer_init(&writer, ring, sizeof ring, &taken);
    REQUIRE(pl_ring_reserve(&writer, INLINE), "an empty ring is full");
    memcpy(writer.outlet.body, sent, INLINE);
    pl_ring_commit(&writer, pl_message_type(SERVICE_TAG, FORM_INLINE), TAG, INLINE);
    printf("ring ");
    print_bytes(ring, pl_ring_offset(&writer));
    printf("\n");
}

int main(int argc, char **argv)
{
    clearenv();
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (uint8_t)(0xa0 + i % 16);
    open_sides(argc > 1 ? argv[1] : NULL);
    tags();
    active_messages_and_streams();
    accesses();
    collectives();
    reset_a_lane_under_a_transfer();
    overfill();
    calls();
    print_pool_address();
    print_ring_record();
    for (unsigned i = 0; i < SIDES; i++) {
        MUST(plait_worker_abort(as(i)->worker));
        sides[i].worker = NULL;
        MUST(plait_context_close(sides[i].context));
        run_for(MILLISECOND);
    }
    kernel_halt();
    return 0;
}
