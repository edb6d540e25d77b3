/* The pair of pair.h. */
#include "pair.h"

#include <sched.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 120 };

struct side near, far;
const char *transport;
atomic_int live_areas;
const ucp_request_param_t plain;

bool always_multi, progress_threads;

static pthread_t server;
static atomic_bool serving;

void choose_transport(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s self|shm|tcp[+multi|+thread] [PATTERN]\n", argv[0]);
        exit(2);
    }
    char *variant = argv[1];
    transport = strsep(&variant, "+");
    always_multi = variant && strcmp(variant, "multi") == 0;
    progress_threads = variant && strcmp(variant, "thread") == 0;
    setenv("PLAIT_PROGRESS_THREAD", progress_threads ? "1" : "0", 1);
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    unsetenv("PLAIT_TRANSPORTS");
    unsetenv("PLAIT_DEVICES");
    unsetenv("UCX_TLS");
    unsetenv("UCX_NET_DEVICES");
}

static bool is_self(void)
{
    return strcmp(transport, "self") == 0;
}

static void init_area(void *request)
{
    ((struct area *)request)->initialised++;
    memset(((struct area *)request)->room, 0xa5, sizeof(struct area) - sizeof(unsigned));
    live_areas++;
}

static void clean_area(void *request)
{
    assert_int_equal(((struct area *)request)->initialised, 1);
    live_areas--;
}

static void open_side(struct side *side, const ucp_worker_params_t *worker_params)
{
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_REQUEST_SIZE |
                      UCP_PARAM_FIELD_REQUEST_INIT | UCP_PARAM_FIELD_REQUEST_CLEANUP,
        .features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_STREAM | UCP_FEATURE_RMA |
                    UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 | UCP_FEATURE_WAKEUP,
        .request_size = sizeof(struct area),
        .request_init = init_area,
        .request_cleanup = clean_area,
    };
    ucp_config_t *config;
    *side = (struct side){0};
    assert_ucs(ucp_config_read(NULL, NULL, &config), UCS_OK);
    assert_ucs(ucp_config_modify(config, "TLS", transport), UCS_OK);
    assert_ucs(ucp_config_modify(config, "NET_DEVICES", "lo"), UCS_OK);
    assert_ucs(ucp_init(&params, config, &side->context), UCS_OK);
    ucp_config_release(config);
    ucp_worker_params_t own = *worker_params;
    if (always_multi) {
        own.field_mask |= UCP_WORKER_PARAM_FIELD_THREAD_MODE;
        own.thread_mode = UCS_THREAD_MODE_MULTI;
    }
    assert_ucs(ucp_worker_create(side->context, &own, &side->worker), UCS_OK);
}

void note_failure(void *argument, ucp_ep_h ep, ucs_status_t status)
{
    (void)ep;
    struct side *side = argument;
    side->failures++;
    side->failure = status;
}

/* The address is passed as programs pass it: without its length, and not aligned. */
ucp_ep_h open_ep(struct side *from, const struct side *to, ucp_err_handling_mode_t mode)
{
    ucp_address_t *address;
    size_t size;
    assert_ucs(ucp_worker_get_address(to->worker, &address, &size), UCS_OK);
    char *copy = allocate(1, size + 1);
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER |
                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_USER_DATA,
        .address = memcpy(copy + 1, address, size),
        .err_mode = mode,
        .err_handler = {note_failure, from},
        .user_data = from,
    };
    ucp_worker_release_address(to->worker, address);
    ucp_ep_h ep;
    assert_ucs(ucp_ep_create(from->worker, &params, &ep), UCS_OK);
    free(copy);
    return ep;
}

void assert_carried_by(ucp_ep_h ep, const char *expected)
{
    struct later_transport entries[2];
    struct {
        ucp_ep_attr_t attr;
        struct later_endpoint_tail room;
    } query = {.attr.field_mask = LATER_ENDPOINT_TRANSPORTS};
    struct later_endpoint_tail *tail = (void *)((char *)&query + LATER_ENDPOINT_TAIL);
    *tail = (struct later_endpoint_tail){entries, 2, sizeof *entries, NULL};
    assert_ucs(ucp_ep_query(ep, &query.attr), UCS_OK);
    assert_int_equal(tail->transport_count, 1);
    assert_string_equal(entries[0].transport, expected);
}

static void open_sides(const ucp_worker_params_t *params)
{
    open_side(&near, params);
    if (is_self()) {
        near.ep = open_ep(&near, &near, UCP_ERR_HANDLING_MODE_NONE);
        far = near;
        return;
    }
    open_side(&far, params);
    near.ep = open_ep(&near, &far, UCP_ERR_HANDLING_MODE_NONE);
    far.ep = open_ep(&far, &near, UCP_ERR_HANDLING_MODE_NONE);
}

int open_pair(void **state)
{
    (void)state;
    alarm(PATIENCE_SECONDS);
    open_sides(&(ucp_worker_params_t){0});
    return 0;
}

void close_side(struct side *side)
{
    if (side->worker) {
        ucp_worker_destroy(side->worker);
        ucp_cleanup(side->context);
    }
    *side = (struct side){0};
    if (is_self())
        near = far = *side;
}

int close_pair(void **state)
{
    (void)state;
    if (near.ep)
        assert_carried_by(near.ep, transport);
    close_side(&near);
    close_side(&far);
    assert_int_equal(live_areas, 0);
    return 0;
}

void reopen_pair(const ucp_worker_params_t *params)
{
    close_pair(NULL);
    open_sides(params);
}

void progress(void)
{
    unsigned count = near.worker ? ucp_worker_progress(near.worker) : 0;
    if (far.worker && !serving)
        count += ucp_worker_progress(far.worker);
    if (count == 0)
        sched_yield();
}

ucs_status_t complete(ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request))
        return UCS_PTR_RAW_STATUS(request);
    AWAIT(ucp_request_is_completed(request));
    ucs_status_t status = ucp_request_check_status(request);
    ucp_request_free(request);
    return status;
}

void connect_pair(void)
{
    void *receive = ucp_tag_recv_nbx(far.worker, NULL, 0, 0, EVERY_BIT, &plain);
    assert_done(ucp_tag_send_sync_nbx(near.ep, NULL, 0, 0, &plain));
    assert_done(receive);
}

void await_tag(ucp_tag_t tag)
{
    ucp_tag_recv_info_t info;
    AWAIT(ucp_tag_probe_nb(far.worker, tag, EVERY_BIT, 0, &info));
}

void set_am_handler(struct side *side, unsigned id, ucp_am_recv_callback_t handler, void *argument,
                    uint32_t flags)
{
    ucp_am_handler_param_t param = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                      UCP_AM_HANDLER_PARAM_FIELD_ARG | UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
        .id = id,
        .flags = flags,
        .cb = handler,
        .arg = argument,
    };
    assert_ucs(ucp_worker_set_am_recv_handler(side->worker, &param), UCS_OK);
}

ucp_mem_h map_far(void *data, size_t size, void **packed)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                   .address = data,
                                   .length = size};
    ucp_mem_h memory;
    size_t packed_size;
    assert_ucs(ucp_mem_map(far.context, &params, &memory), UCS_OK);
    assert_ucs(ucp_rkey_pack(far.context, memory, packed, &packed_size), UCS_OK);
    return memory;
}

static void *serve(void *unused)
{
    while (serving)
        if (ucp_worker_progress(far.worker) == 0)
            sched_yield();
    return unused;
}

void serve_far(void)
{
    serving = !is_self();
    if (serving)
        assert_int_equal(pthread_create(&server, NULL, serve, NULL), 0);
}

void stop_serving(void)
{
    if (atomic_exchange(&serving, false))
        pthread_join(server, NULL);
}

static void sent(void *request, ucs_status_t status, void *user_data)
{
    struct note *note = user_data;
    note->calls++;
    note->status = status;
    note->request = request;
}

static void received_tag(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                         void *user_data)
{
    ((struct note *)user_data)->info = *info;
    sent(request, status, user_data);
}

static void received_bytes(void *request, ucs_status_t status, size_t length, void *user_data)
{
    ((struct note *)user_data)->info.length = length;
    sent(request, status, user_data);
}

ucp_request_param_t noting(struct note *note, enum noting what, uint32_t more)
{
    ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | more,
        .user_data = note,
    };
    *note = (struct note){0};
    if (what == SENDS)
        param.cb.send = sent;
    else if (what == RECEIVES_TAG)
        param.cb.recv = received_tag;
    else
        param.cb.recv_stream = received_bytes;
    return param;
}

ucp_request_param_t typed(ucp_datatype_t datatype)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE, .datatype = datatype};
}

ucp_request_param_t flagged(uint32_t flags)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = flags};
}

unsigned char *filled(size_t size, uint64_t seed)
{
    unsigned char *data = allocate(1, size + 1);
    payload_fill(data, size, seed);
    return data;
}
