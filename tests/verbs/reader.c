/* The queue pairs of reader.h. */
#include "reader.h"

#include <unistd.h>

enum { LANDING_SIZE = 64 * 1024 };

static void join_to_itself(const struct card *card, struct ibv_qp *pair)
{
    static const int masks[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                        IBV_QP_MAX_QP_RD_ATOMIC};
    struct ibv_qp_attr attributes = {.port_num = card->port,
                                     .qp_access_flags = IBV_ACCESS_REMOTE_READ,
                                     .ah_attr = {.grh = {.dgid = card->gid,
                                                         .sgid_index = (uint8_t)card->gid_index,
                                                         .hop_limit = 1},
                                                 .dlid = card->lid,
                                                 .is_global = card->needs_grh,
                                                 .port_num = card->port},
                                     .path_mtu = card->mtu,
                                     .dest_qp_num = pair->qp_num,
                                     .max_dest_rd_atomic = 1,
                                     .max_rd_atomic = 1,
                                     .timeout = 20,
                                     .retry_cnt = 6};
    for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
        attributes.qp_state = next;
        assert_int_equal(card->calls->modify_qp(pair, &attributes, IBV_QP_STATE | masks[next]), 0);
    }
}

static struct card_reader open_reader(const struct card *card)
{
    struct ibv_cq *completions = card->calls->create_cq(card->context, 2, NULL, NULL, 0);
    struct ibv_qp_init_attr attributes = {.send_cq = completions,
                                          .recv_cq = completions,
                                          .cap = {1, 1, 1, 1, 0},
                                          .qp_type = IBV_QPT_RC,
                                          .sq_sig_all = 1};
    struct ibv_qp *pair = card->calls->create_qp(card->domain, &attributes);
    assert_non_null(pair);
    join_to_itself(card, pair);
    return (struct card_reader){card, completions, pair};
}

void reader_open(struct reader_context *context, const char *setting)
{
    const char *settings[] = {"TRANSPORTS=verbs", "DEVICES=rxe0,rxe1", "VERBS_ON_DEMAND=off",
                              setting, NULL};
    struct inventory *inventory = &context->inventory;
    if (pl_inventory_open(inventory, settings) != PLAIT_OK)
        fail_msg("%s", plait_last_error());
    context->site.inventory = inventory;
    pl_counters_init(&context->site.counters);
    for (size_t i = 0; i < inventory->device_count; i++)
        if (inventory->devices[i].card)
            context->readers[context->card_count++] = open_reader(inventory->devices[i].card);
    context->landing = malloc(LANDING_SIZE);
    context->landing_pin = pl_pin_open(inventory, NULL, context->landing, LANDING_SIZE, PIN_WRITE);
    assert_non_null(context->landing_pin);
}

void reader_close(struct reader_context *context)
{
    if (context->card_count == 0)
        return;
    for (; context->card_count > 0; context->card_count--) {
        const struct card_reader *reader = &context->readers[context->card_count - 1];
        reader->card->calls->destroy_qp(reader->pair);
        reader->card->calls->destroy_cq(reader->completions);
    }
    pl_pin_close(context->landing_pin);
    free(context->landing);
    pl_inventory_close(&context->inventory);
}

static enum ibv_wc_status read_with(struct reader_context *context, size_t card,
                                    const struct pin *pin, const uint8_t *data, size_t size)
{
    struct ibv_sge landing = {(uintptr_t)context->landing, (uint32_t)size,
                              context->landing_pin->local[card]};
    struct ibv_send_wr request = {.sg_list = &landing,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_RDMA_READ,
                                  .wr.rdma = {(uintptr_t)data, pin->remote[card]}};
    struct ibv_send_wr *refused;
    memset(context->landing, 0xee, size);
    assert_int_equal(ibv_post_send(context->readers[card].pair, &request, &refused), 0);
    struct ibv_wc completion = {.status = IBV_WC_RESP_TIMEOUT_ERR};
    for (int i = 0; i < 60000 && !ibv_poll_cq(context->readers[card].completions, 1, &completion);
         i++)
        usleep(1000);
    return completion.status;
}

bool reader_sees(struct reader_context *context, const struct pin *pin, const uint8_t *data,
                 size_t size)
{
    for (size_t card = 0; card < context->card_count; card++) {
        assert_int_equal(read_with(context, card, pin, data, size), IBV_WC_SUCCESS);
        if (memcmp(context->landing, data, size) != 0)
            return false;
    }
    return true;
}

bool reader_is_refused(struct reader_context *context, const struct pin *keys, const uint8_t *data)
{
    for (size_t card = 0; card < context->card_count; card++)
        if (read_with(context, card, keys, data, 1) != IBV_WC_REM_ACCESS_ERR)
            return false;
    return true;
}
