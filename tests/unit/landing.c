/* The accounts of landing blocks, with this file in the cards' place: what the guest cannot show
 * quickly, and what no sound peer sends. */
#include "unit.h"

#include "transport/verbs/verbs.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { KEY = 77 };

static bool refuses;
static struct verbs_lane writer, reader;
static uint8_t taken[PARCEL_BYTES];

static struct ibv_mr *register_block(struct ibv_pd *domain, void *data, size_t size, int access)
{
    (void)domain;
    assert_true(access & IBV_ACCESS_REMOTE_WRITE);
    struct ibv_mr *region = refuses ? NULL : malloc(sizeof *region);
    if (region)
        *region = (struct ibv_mr){.addr = data, .length = size, .rkey = KEY};
    errno = ENOMEM;
    return region;
}

static int deregister_block(struct ibv_mr *region)
{
    free(region);
    return 0;
}

static int open_ends(void **state)
{
    (void)state;
    static const struct verbs_calls calls = {.reg_mr = register_block,
                                             .dereg_mr = deregister_block};
    static const struct card card = {.calls = &calls};
    static const struct device device;
    static struct station station = {.card = &card};
    static struct site site;
    writer = (struct verbs_lane){.lane = {.site = &site, .device = &device}, .station = &station};
    reader = writer;
    refuses = false;
    return 0;
}

static int close_ends(void **state)
{
    (void)state;
    pl_verbs_landing_close(&reader);
    return 0;
}

static void exchange(void)
{
    uint8_t ends[PAIR_ENDS_SIZE];
    pl_verbs_landing_open(&reader.lane);
    pl_verbs_landing_tell(&reader, ends);
    pl_verbs_landing_hear(&writer.lane, ends);
}

static bool arrives(struct verbs_lane *lane, enum ibv_wc_opcode opcode, uint32_t immediate,
                    uint32_t size)
{
    struct ibv_wc completion = {.opcode = opcode, .byte_len = size, .imm_data = htonl(immediate)};
    return pl_verbs_landing_take(&lane->landing, &completion, taken);
}

/* Returns its immediate data. */
static uint32_t write_slot(uint32_t value)
{
    struct ibv_send_wr request = {0};
    pl_verbs_landing_aim(&writer.landing, &request, true);
    uint64_t offset = request.wr.rdma.remote_addr - (uintptr_t)reader.landing.block;
    assert_int_equal(request.opcode, IBV_WR_RDMA_WRITE_WITH_IMM);
    assert_int_equal(request.wr.rdma.rkey, KEY);
    assert_true(offset <= reader.landing.region->length - LANDING_SLOT_BYTES);
    memcpy(reader.landing.block + offset, &value, sizeof value);
    return ntohl(request.imm_data);
}

static void no_slot_is_written_until_it_is_freed(void **state)
{
    (void)state;
    exchange();
    for (uint32_t value = 0; value < 3 * UINT16_MAX;) {
        uint32_t immediates[LANDING_SLOTS];
        for (uint32_t i = 0; i < LANDING_SLOTS; i++) {
            assert_true(pl_verbs_landing_fits(&writer.landing, LANDING_SLOT_BYTES));
            immediates[i] = write_slot(value + i);
        }
        assert_false(pl_verbs_landing_fits(&writer.landing, 1));
        for (size_t i = 0; i < LANDING_SLOTS; i++, value++) {
            assert_true(arrives(&reader, IBV_WC_RECV_RDMA_WITH_IMM, immediates[i], sizeof value));
            assert_memory_equal(taken, &value, sizeof value);
        }
        struct ibv_send_wr reply = {0};
        assert_true(pl_verbs_landing_owes(&reader.landing));
        pl_verbs_landing_aim(&reader.landing, &reply, false);
        assert_false(pl_verbs_landing_owes(&reader.landing));
        assert_int_equal(reply.opcode, IBV_WR_SEND_WITH_IMM);
        assert_true(arrives(&writer, IBV_WC_RECV, ntohl(reply.imm_data), 0));
    }
}

static void sends_go_on_until_a_block_is_registered(void **state)
{
    (void)state;
    refuses = true;
    exchange();
    assert_false(pl_verbs_landing_fits(&writer.landing, 1));
    refuses = false;
    exchange();
    pl_verbs_landing_hear(&writer.lane, (const uint8_t[PAIR_ENDS_SIZE]){0});
    assert_true(pl_verbs_landing_fits(&writer.landing, 1));
}

static void what_does_not_add_up_is_refused(void **state)
{
    (void)state;
    assert_false(arrives(&reader, IBV_WC_RECV_RDMA_WITH_IMM, 0, 1));
    exchange();
    uint32_t immediate = write_slot(0);
    assert_false(arrives(&reader, IBV_WC_RECV_RDMA_WITH_IMM, immediate + (1 << 16), 1));
    assert_false(arrives(&reader, IBV_WC_RECV_RDMA_WITH_IMM, immediate, LANDING_SLOT_BYTES + 1));
    assert_true(arrives(&reader, IBV_WC_RECV_RDMA_WITH_IMM, immediate, LANDING_SLOT_BYTES));
    assert_false(arrives(&reader, IBV_WC_RECV_RDMA_WITH_IMM, immediate, 1));
    assert_false(arrives(&writer, IBV_WC_RECV, 2, 0));
    assert_true(arrives(&writer, IBV_WC_RECV, 1, 0));
    assert_false(arrives(&writer, IBV_WC_RECV, 0, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(no_slot_is_written_until_it_is_freed, open_ends,
                                        close_ends),
        cmocka_unit_test_setup_teardown(sends_go_on_until_a_block_is_registered, open_ends,
                                        close_ends),
        cmocka_unit_test_setup_teardown(what_does_not_add_up_is_refused, open_ends, close_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
