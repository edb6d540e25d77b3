/* Single messages around every threshold, with the counters as proof of the protocol used. */
#include "support/support.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/uio.h>

static const char *const protocol_names[PROTOCOLS] = {"inline", "eager", "fragments", "rendezvous"};

enum arrival { EXPECTED, UNEXPECTED };

struct trial {
    struct message message;
    enum arrival arrival;
    size_t capacity;
    size_t misalignment[2]; /* By role. */
};

struct tally {
    uint64_t messages[PROTOCOLS];
    uint64_t bytes[PROTOCOLS];
    uint64_t unexpected;
};

static struct tally take_tally(const struct role *me)
{
    const char *direction = me->index == SENDER ? "sent" : "received";
    struct tally tally = {.unexpected = counter(me, "matching.unexpected_messages")};
    for (unsigned i = 0; i < PROTOCOLS; i++) {
        tally.messages[i] = counter(me, "protocols.%s.%s_messages", protocol_names[i], direction);
        tally.bytes[i] = counter(me, "protocols.%s.%s_bytes", protocol_names[i], direction);
    }
    return tally;
}

static enum protocol protocol_for(const struct sizes *sizes, struct message message)
{
    if (message.size > sizes->of[FRAGMENTS])
        return RENDEZVOUS;
    if (message.synchronous || message.size > sizes->of[EAGER])
        return FRAGMENTS;
    return message.size > sizes->of[INLINE] ? EAGER : INLINE;
}

static void send_trial(struct role *me, const struct trial *trial, enum protocol protocol)
{
    meet(me);
    struct transfer *send =
        start_send_from(transfer_new(trial->message.size, trial->misalignment[SENDER]),
                        me->endpoint, trial->message);
    if (trial->arrival == UNEXPECTED) {
        bool needs_match = trial->message.synchronous || protocol == RENDEZVOUS;
        if (!needs_match)
            assert_ok(finish(me, &send->request));
        meet(me);
        assert_int_equal(is_pending(send), needs_match);
        meet(me);
    }
    assert_ok(end_transfer(me, send));
}

static void receive_trial(struct role *me, const struct trial *trial)
{
    if (trial->arrival == UNEXPECTED) {
        meet(me);
        assert_int_equal(await_message(me, trial->message.tag).size, trial->message.size);
        meet(me);
        meet(me);
    }
    struct transfer *receive = transfer_new(trial->capacity, trial->misalignment[RECEIVER]);
    transfer_started(receive,
                     plait_tag_receive(me->worker, NULL, trial->message.tag, PLAIT_TAG_EXACT,
                                       receive->buffer, &receive->request));
    if (trial->arrival == EXPECTED)
        meet(me);
    end_receive(me, receive, trial->message);
}

static void run_trial(struct role *me, const struct sizes *sizes, struct trial trial)
{
    enum protocol protocol = protocol_for(sizes, trial.message);
    struct tally before = take_tally(me);
    if (me->index == SENDER)
        send_trial(me, &trial, protocol);
    else
        receive_trial(me, &trial);

    struct tally after = take_tally(me);
    for (unsigned i = 0; i < PROTOCOLS; i++)
        assert_int_equal(after.messages[i] - before.messages[i], i == protocol);
    if (trial.capacity >= trial.message.size)
        assert_int_equal(after.bytes[protocol] - before.bytes[protocol], trial.message.size);
    if (me->index == RECEIVER)
        assert_int_equal(after.unexpected - before.unexpected, trial.arrival == UNEXPECTED);
}

/* Expected and unexpected, plain and synchronous. */
static void run_variants(struct role *me, const struct sizes *sizes, size_t size, size_t capacity)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        struct message message = {
            .tag = ~(uint64_t)size, .size = size, .serial = variant, .synchronous = variant / 2};
        run_trial(me, sizes,
                  (struct trial){.message = message,
                                 .arrival = variant % 2 ? UNEXPECTED : EXPECTED,
                                 .capacity = capacity});
    }
}

static void run_neighbours(struct role *me, const struct sizes *sizes, size_t middle)
{
    for (size_t size = middle ? middle - 1 : 0; size <= middle + 1; size++)
        run_variants(me, sizes, size, size);
}

static void run_thresholds(struct role *me, const struct sizes *sizes)
{
    run_neighbours(me, sizes, 1);
    for (unsigned protocol = INLINE; protocol < RENDEZVOUS; protocol++)
        run_neighbours(me, sizes, sizes->of[protocol]);
    run_neighbours(me, sizes, 2 * sizes->of[EAGER]);
}

static void thresholds_and_their_neighbours(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    assert_in_range(sizes.of[EAGER], sizes.of[INLINE], sizes.of[FRAGMENTS]);
    run_thresholds(me, &sizes);
    run_variants(me, &sizes, 5 * MIB + 3, 5 * MIB + 3);
}

static void every_small_size(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (size_t size = 0; size <= 600; size++)
        pass_message(me, (struct message){.tag = size, .size = size});
    run_variants(me, &sizes, 601, 601);
}

static void roomy_buffers_keep_their_ends(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    run_variants(me, &sizes, 0, 100);
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++)
        run_variants(me, &sizes, sizes.of[protocol], sizes.of[protocol] + 4099);
}

static void truncation_in_each_protocol(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    sizes.of[RENDEZVOUS] = sizes.of[FRAGMENTS] + MIB;
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        size_t size = sizes.of[protocol];
        size_t capacities[] = {0, 1, size / 2, size - 1};
        for (size_t i = 0; i < COUNT(capacities); i++)
            run_variants(me, &sizes, size, capacities[i]);
    }
}

static void unaligned_buffers(struct role *me)
{
    static const size_t pairs[][2] = {{1, 0}, {0, 1}, {3, 5}, {7, 7}, {63, 4095}};
    struct sizes sizes = connect_roles(me);
    sizes.of[RENDEZVOUS] = sizes.of[FRAGMENTS] + MIB;
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        for (size_t i = 0; i < 2 * COUNT(pairs); i++) {
            size_t size = sizes.of[protocol] - 1;
            run_trial(me, &sizes,
                      (struct trial){.message = {.size = size, .serial = i},
                                     .arrival = i % 2 ? UNEXPECTED : EXPECTED,
                                     .capacity = size,
                                     .misalignment = {pairs[i / 2][0], pairs[i / 2][1]}});
        }
    }
}

static void empty_buffers_may_be_null(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    plait_request request = PLAIT_REQUEST_INIT;
    plait_buffer none = plait_bytes(NULL, 0);
    if (me->index == SENDER) {
        assert_ok(finish_call(me, plait_tag_send(me->endpoint, 1, none, &request), &request));
        assert_ok(finish_call(me, plait_tag_send_sync(me->endpoint, 1, none, &request), &request));
        for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++)
            send_message(me, (struct message){.tag = 1, .size = sizes.of[protocol]});
        return;
    }
    for (unsigned i = 0; i < 2 + PROTOCOLS; i++) {
        plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, none, &request);
        assert_status(finish(me, &request), i < 2 ? PLAIT_OK : PLAIT_ERR_TRUNCATED);
    }
}

static void small_fragments_by_setting(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    assert_true(sizes.of[EAGER] <= 256);
    assert_int_equal(sizes.of[FRAGMENTS], 10 * KIB - 1);
    run_thresholds(me, &sizes);
    run_variants(me, &sizes, 300 * KIB, 300 * KIB);
}

static void early_rendezvous_by_setting(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    assert_int_equal(sizes.of[FRAGMENTS], 0);
    run_thresholds(me, &sizes);
    run_variants(me, &sizes, 2, 1);
}

static void late_rendezvous_by_setting(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    assert_int_equal(sizes.of[FRAGMENTS], 2 * MIB - 1);
    run_neighbours(me, &sizes, sizes.of[FRAGMENTS]);
}

static void the_intended_lane_carries_the_bytes(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    plait_endpoint_info info = query(me->endpoint);
    assert_string_equal(info.transport, me->setup->transport);
    assert_string_equal(info.device, me->setup->device);

    pass_message(me, (struct message){.size = sizes.of[FRAGMENTS]});
    assert_true(counter(me, "lanes.%s/%s.%s_bytes", info.transport, info.device,
                        me->index == SENDER ? "sent" : "received") >= sizes.of[FRAGMENTS]);
    struct descriptors descriptors = count_descriptors();
    assert_int_equal(descriptors.ipv4 > 0, me->setup->family == AF_INET);
    assert_int_equal(descriptors.ipv6 > 0, me->setup->family == AF_INET6);
}

/* Passes a large message, and gives the bytes that each role moved by cross-process copy. */
static void measure_direct_bytes(struct role *me, size_t size, uint64_t direct[2])
{
    connect_roles(me);
    pass_message(me, (struct message){.size = size});
    direct[me->index] = counter(me, "lanes.shm/memory.direct_bytes");
    share(me, SENDER, &direct[SENDER], sizeof direct[SENDER]);
    share(me, RECEIVER, &direct[RECEIVER], sizeof direct[RECEIVER]);
}

static bool can_read_partner(const struct role *me)
{
    unsigned char byte;
    struct iovec local = {&byte, 1};
    struct iovec remote = {me->board, 1};
    return process_vm_readv(me->board->seats[me->partner].process, &local, 1, &remote, 1, 0) == 1;
}

static void cross_process_copy_is_used_where_allowed(struct role *me)
{
    const unsigned *denied = me->setup->denied;
    bool unrestricted = !denied[SENDER] && !denied[RECEIVER];
    if (unrestricted && !can_read_partner(me))
        skip_because("this machine denies cross-process copy");

    uint64_t direct[2];
    measure_direct_bytes(me, 8 * MIB, direct);
    if (unrestricted)
        assert_int_equal(direct[SENDER] + direct[RECEIVER], 8 * MIB);
    if (denied[SENDER] & COPY_WRITE)
        assert_int_equal(direct[SENDER], 0);
    if (denied[RECEIVER] & COPY_READ)
        assert_int_equal(direct[RECEIVER], 0);
}

static void cross_process_copy_off_by_setting(struct role *me)
{
    uint64_t direct[2];
    measure_direct_bytes(me, 8 * MIB, direct);
    assert_int_equal(direct[SENDER] + direct[RECEIVER], 0);
}

static const struct scenario scenarios[] = {
    {SCENARIO(the_intended_lane_carries_the_bytes)},
    {SCENARIO(thresholds_and_their_neighbours)},
    {SCENARIO(every_small_size)},
    {SCENARIO(roomy_buffers_keep_their_ends)},
    {SCENARIO(truncation_in_each_protocol)},
    {SCENARIO(unaligned_buffers)},
    {SCENARIO(empty_buffers_may_be_null)},
    {SCENARIO(small_fragments_by_setting),
     .settings = {"FRAGMENT_SIZE=256", "RENDEZVOUS_THRESHOLD=10k"}},
    {SCENARIO(early_rendezvous_by_setting), .settings = {"RENDEZVOUS_THRESHOLD=1"}},
    {SCENARIO(late_rendezvous_by_setting), .settings = {"RENDEZVOUS_THRESHOLD=2m"}},
    {SCENARIO(cross_process_copy_is_used_where_allowed), .transport = "shm"},
    {SCENARIO(cross_process_copy_off_by_setting), .transport = "shm",
     .settings = {"SHM_DIRECT=off"}},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
