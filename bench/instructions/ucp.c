/* library.h on UCP's API, for UCX and for the drop-in alike. An operation has the parameters that
 * ucx_perftest gives it: a datatype, a callback and its data. */
#include "library.h"

#include <ucp/api/ucp.h>

enum {
    USUAL = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA
};

static ucp_worker_h sender, receiver;
static ucp_ep_h endpoint;
static ucp_rkey_h key;
static uint64_t base, words[BURST];
static void *receives[BURST];

static void sent(void *request, ucs_status_t status, void *user_data)
{
    (void)user_data;
    check(status == UCS_OK, "a send");
    ucp_request_free(request);
}

static void received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                     void *user_data)
{
    (void)user_data;
    check(status == UCS_OK && info->length == sizeof *words, "a receive");
    ucp_request_free(request);
    arrivals++;
}

static const ucp_request_param_t
    sending = {.op_attr_mask = USUAL, .datatype = ucp_dt_make_contig(1), .cb.send = sent},
    calling = {.op_attr_mask = USUAL, .datatype = ucp_dt_make_contig(1), .cb.recv = received},
    silent = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE, .datatype = ucp_dt_make_contig(1)};

void library_send_tagged(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        check(!ucp_tag_send_nbx(endpoint, &words[i], sizeof *words, TAG, &sending), "a send");
}

void library_send_active(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        check(!ucp_am_send_nbx(endpoint, AM_ID, NULL, 0, &words[i], sizeof *words, &sending),
              "an active message");
}

void library_put(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        check(!ucp_put_nbx(endpoint, &words[i], sizeof *words, base, key, &sending), "a put");
}

void library_progress_sender(void)
{
    ucp_worker_progress(sender);
}

static void post(unsigned count, const ucp_request_param_t *param)
{
    for (unsigned i = 0; i < count; i++) {
        receives[i] = ucp_tag_recv_nbx(receiver, &words[i], sizeof *words, TAG, UINT64_MAX, param);
        check(UCS_PTR_IS_PTR(receives[i]), "posting a receive");
    }
}

void library_post_with_callbacks(unsigned count)
{
    post(count, &calling);
}

void library_post(unsigned count)
{
    post(count, &silent);
}

static void finish(void *request, bool with_sender)
{
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
        ucp_worker_progress(receiver);
        if (with_sender)
            ucp_worker_progress(sender);
    }
    check(status == UCS_OK, "a request");
    ucp_request_free(request);
}

void library_wait(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        finish(receives[i], false);
}

void library_progress(void)
{
    ucp_worker_progress(receiver);
}

static ucs_status_t handle(void *argument, const void *header, size_t header_size, void *data,
                           size_t size, const ucp_am_recv_param_t *param)
{
    (void)argument, (void)header, (void)header_size, (void)data, (void)size, (void)param;
    arrivals++;
    return UCS_OK;
}

static void expect(ucs_status_t status)
{
    check(status == UCS_OK, ucs_status_string(status));
}

static void share_region(ucp_context_h context)
{
    ucp_mem_map_params_t wanted = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .length = sizeof words,
                                   .flags = UCP_MEM_MAP_ALLOCATE};
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    ucp_mem_h memory;
    void *packed;
    size_t size;
    expect(ucp_mem_map(context, &wanted, &memory));
    expect(ucp_mem_query(memory, &attributes));
    expect(ucp_rkey_pack(context, memory, &packed, &size));
    expect(ucp_ep_rkey_unpack(endpoint, packed, &key));
    ucp_rkey_buffer_release(packed);
    base = (uintptr_t)attributes.address;
}

void library_open(void)
{
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                             .features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_RMA};
    ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                    UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                    UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
                                      .id = AM_ID,
                                      .flags = UCP_AM_FLAG_WHOLE_MSG,
                                      .cb = handle};
    ucp_worker_attr_t got = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    ucp_context_h context;
    expect(ucp_init(&features, NULL, &context));
    expect(ucp_worker_create(context, &(ucp_worker_params_t){0}, &sender));
    expect(ucp_worker_create(context, &(ucp_worker_params_t){0}, &receiver));
    expect(ucp_worker_set_am_recv_handler(receiver, &handler));
    expect(ucp_worker_query(receiver, &got));
    ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                            .address = got.address};
    expect(ucp_ep_create(sender, &peer, &endpoint));
    ucp_worker_release_address(receiver, got.address);
    library_post(1);
    void *request = ucp_tag_send_nbx(endpoint, words, sizeof *words, TAG, &silent);
    check(!UCS_PTR_IS_ERR(request), "connecting");
    if (request)
        finish(request, true);
    finish(receives[0], true);
    share_region(context);
}

/* Everything lasts until the process exits. */
void library_close(void)
{
}
