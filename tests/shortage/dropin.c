/* The exchange of exchange.h on UCP's API, by the rules of exchange.c. Both kinds of shared build
 * are a worker for many threads. */
#include "shortage/exchange.h"
#include "support/check.h"
#include "support/payload.h"

#include <arpa/inet.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

enum { SIZES = 4, REQUESTS_MAX = 128, LARGE = 80 * 1024, TAG_NOTE = 1000 };

static const size_t sizes[SIZES] = {8, 1000, 20000, LARGE};
static const ucp_request_param_t plain;

static struct desk *desk, *others_desk;
static jmp_buf giving_up;

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h ep;
static ucp_mem_h memory;
static ucp_rkey_h key;
static ucp_listener_h listener;
static ucp_conn_request_h call;
static ucs_status_t failure; /* The first that a handler was told of. */
static size_t heard;

static void *requests[REQUESTS_MAX];
static size_t request_count, finished_count;
static unsigned char sent[LARGE + SIZES], received[SIZES][LARGE];

static void must(ucs_status_t status)
{
    if (status == UCS_OK)
        return;
    desk->status = PLAIT_ERR_SYSTEM;
    assert_true(snprintf(desk->error, sizeof desk->error, "UCS status %d", status) > 0);
    longjmp(giving_up, 1);
}

static bool is_short(ucs_status_t status)
{
    static unsigned tries;
    desk->is_stuck = status != UCS_OK && ++tries > TRIES_MAX;
    if (status == UCS_OK || desk->is_stuck) {
        must(status);
        return false;
    }
    usleep(500);
    return true;
}

#define INSIST(opening) while (is_short(opening))

static ucs_status_t keep(ucs_status_ptr_t started)
{
    assert_in_range(request_count, 0, REQUESTS_MAX - 1);
    if (UCS_PTR_IS_PTR(started))
        requests[request_count++] = started;
    return UCS_PTR_IS_ERR(started) ? UCS_PTR_STATUS(started) : UCS_OK;
}

static void start(ucs_status_ptr_t started)
{
    must(keep(started));
}

/* A receive names no peer, so only the handler can end a wait for one. */
static void await_news(void)
{
    if (ucp_worker_progress(worker) > 0)
        return;
    must(failure);
    must(ucp_worker_wait(worker));
}

static void finish(void)
{
    for (; finished_count < request_count; finished_count++) {
        while (ucp_request_check_status(requests[finished_count]) == UCS_INPROGRESS)
            await_news();
        must(ucp_request_check_status(requests[finished_count]));
    }
}

static void swap(const void *own, void *theirs, size_t size)
{
    start(ucp_tag_recv_nbx(worker, theirs, size, TAG_NOTE, UINT64_MAX, &plain));
    start(ucp_tag_send_nbx(ep, own, size, TAG_NOTE, &plain));
    finish();
}

static void check_received(void)
{
    finish();
    for (size_t i = 0; i < SIZES; i++) {
        assert_true(memcmp(received[i], sent + i, sizes[i]) == 0);
        memset(received[i], 0, sizes[i]);
    }
}

static void pass_tagged(void)
{
    static ucp_dt_iov_t pieces[] = {{received[1], 400}, {received[1] + 400, 600}};
    ucp_request_param_t listed = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                  .datatype = ucp_dt_make_iov()};
    for (size_t i = 0; i < SIZES; i++)
        start(ucp_tag_send_sync_nbx(ep, sent + i, sizes[i], i, &plain));
    while (!ucp_tag_probe_nb(worker, SIZES - 1, UINT64_MAX, 0, &(ucp_tag_recv_info_t){0}))
        await_news();
    for (size_t i = 0; i < SIZES; i++)
        start(i == 1 ? ucp_tag_recv_nbx(worker, pieces, COUNT(pieces), i, UINT64_MAX, &listed)
                     : ucp_tag_recv_nbx(worker, received[i], sizes[i], i, UINT64_MAX, &plain));
    check_received();
}

static ucs_status_t take(void *unused, const void *header, size_t header_size, void *data,
                         size_t size, const ucp_am_recv_param_t *param)
{
    (void)unused;
    if (failure != UCS_OK)
        return UCS_OK;
    assert_in_range(heard, 0, SIZES - 1);
    assert_int_equal(header_size, sizeof size);
    assert_memory_equal(header, &sizes[heard], sizeof size);
    assert_int_equal(size, sizes[heard]);
    if (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)
        failure = keep(ucp_am_recv_data_nbx(worker, data, received[heard], size, &plain));
    else
        memcpy(received[heard], data, size);
    heard++;
    return UCS_OK;
}

static void pass_active_messages(void)
{
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB, .cb = take};
    ucp_request_param_t replying = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                    .flags = UCP_AM_SEND_FLAG_REPLY};
    INSIST(ucp_worker_set_am_recv_handler(worker, &handler));
    swap(NULL, NULL, 0);
    for (size_t i = 0; i < SIZES; i++)
        start(ucp_am_send_nbx(ep, 0, &sizes[i], sizeof sizes[i], sent + i, sizes[i], &replying));
    while (heard < SIZES)
        await_news();
    must(failure);
    check_received();
}

static void pass_stream(void)
{
    size_t size;
    ucp_request_param_t whole = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_STREAM_RECV_FLAG_WAITALL};
    for (size_t i = 0; i < SIZES; i++) {
        start(ucp_stream_send_nbx(ep, sent + i, sizes[i], &plain));
        start(ucp_stream_recv_nbx(ep, received[i], sizes[i], &size, &whole));
    }
    check_received();
}

static void access_memory(void)
{
    static struct {
        uint64_t address;
        unsigned char key[2 * PLAIT_KEY_MAX];
    } own, theirs;
    static uint64_t operand = 3;
    static uint64_t fetched = 1;
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .length = 8 + SIZES * LARGE,
                                   .flags = UCP_MEM_MAP_ALLOCATE};
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    void *packed = NULL;
    size_t size = 0;
    INSIST(ucp_mem_map(context, &params, &memory));
    must(ucp_mem_query(memory, &attributes));
    INSIST(ucp_rkey_pack(context, memory, &packed, &size));
    assert_in_range(size, 1, sizeof own.key);
    memcpy(own.key, packed, size);
    ucp_rkey_buffer_release(packed);
    own.address = (uintptr_t)attributes.address;
    swap(&own, &theirs, sizeof own);
    INSIST(ucp_ep_rkey_unpack(ep, theirs.key, &key));
    for (size_t i = 0; i < SIZES; i++)
        start(ucp_put_nbx(ep, sent + i, sizes[i], theirs.address + 8 + i * LARGE, key, &plain));
    start(ucp_worker_flush_nbx(worker, &plain));
    finish();
    for (size_t i = 0; i < SIZES; i++)
        start(ucp_get_nbx(ep, received[i], sizes[i], theirs.address + 8 + i * LARGE, key, &plain));
    ucp_request_param_t word = {.op_attr_mask =
                                    UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER,
                                .datatype = ucp_dt_make_contig(8),
                                .reply_buffer = &fetched};
    start(ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, &operand, 1, theirs.address, key, &word));
    start(ucp_ep_flush_nbx(ep, &plain));
    check_received();
    assert_int_equal(fetched, 0);
    swap(NULL, NULL, 0);
    assert_int_equal(*(uint64_t *)attributes.address, operand);
}

static void note_failure(void *unused, ucp_ep_h failed, ucs_status_t status)
{
    (void)unused, (void)failed;
    failure = failure == UCS_OK ? status : failure;
}

static ucs_status_t open_ep(ucp_ep_params_t params, ucp_ep_h *opened)
{
    params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLER | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE;
    params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    params.err_handler.cb = note_failure;
    return ucp_ep_create(worker, &params, opened);
}

static void hear(ucp_conn_request_h request, void *unused)
{
    (void)unused;
    assert_null(call);
    call = request;
}

static void call_each_other(void)
{
    static struct sockaddr_storage theirs;
    static ucp_listener_attr_t own = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ucp_listener_params_t params = {.field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR |
                                                  UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
                                    .sockaddr = {(struct sockaddr *)&any, sizeof any},
                                    .conn_handler.cb = hear};
    ucp_ep_h client = NULL;
    ucp_ep_h server = NULL;
    INSIST(ucp_listener_create(worker, &params, &listener));
    must(ucp_listener_query(listener, &own));
    swap(&own.sockaddr, &theirs, sizeof theirs);
    INSIST(open_ep(
        (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_SOCK_ADDR | UCP_EP_PARAM_FIELD_FLAGS,
                          .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
                          .sockaddr = {(struct sockaddr *)&theirs, sizeof any}},
        &client));
    for (size_t i = 0; i < SIZES; i++)
        start(ucp_tag_send_nbx(client, sent + i, sizes[i], i, &plain));
    while (!call)
        await_news();
    ucp_ep_params_t accepting = {.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                                 .conn_request = call};
    call = NULL;
    must(open_ep(accepting, &server));
    for (size_t i = 0; i < SIZES; i++)
        start(ucp_tag_recv_nbx(worker, received[i], sizes[i], i, UINT64_MAX, &plain));
    check_received();
}

/* The other side may close first, once it has all. */
static void part(void)
{
    swap(NULL, NULL, 0);
    desk->has_everything = true;
    ucp_rkey_destroy(key);
    key = NULL;
    ucs_status_ptr_t closing = ucp_ep_close_nbx(ep, &plain);
    ucs_status_t status = keep(closing);
    while (UCS_PTR_IS_PTR(closing) &&
           (status = ucp_request_check_status(closing)) == UCS_INPROGRESS)
        if (ucp_worker_progress(worker) == 0)
            must(ucp_worker_wait(worker));
    must(others_desk->has_everything ? UCS_OK : status);
}

static void open_worker(enum build build)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_STREAM |
                                       UCP_FEATURE_RMA | UCP_FEATURE_AMO64 | UCP_FEATURE_WAKEUP};
    ucp_worker_params_t worker_params = {
        .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
        .thread_mode = build == BUILD_PLAIN ? UCS_THREAD_MODE_SINGLE : UCS_THREAD_MODE_MULTI};
    ucp_address_t *address = NULL;
    size_t size = 0;
    INSIST(ucp_init(&params, NULL, &context));
    INSIST(ucp_worker_create(context, &worker_params, &worker));
    INSIST(ucp_worker_get_address(worker, &address, &size));
    assert_in_range(size, 1, sizeof desk->address);
    memcpy(desk->address, address, size);
    ucp_worker_release_address(worker, address);
    desk->has_address = true;
    assert_int_equal(sem_post(&desk->ready), 0);
}

static void open_endpoint(void)
{
    assert_int_equal(sem_wait(&others_desk->ready), 0);
    must(others_desk->has_address ? UCS_OK : UCS_ERR_UNREACHABLE);
    INSIST(open_ep((ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                     .address = (ucp_address_t *)others_desk->address},
                   &ep));
}

static void close_all(void)
{
    if (!desk->has_address)
        assert_int_equal(sem_post(&desk->ready), 0);
    for (size_t i = 0; i < request_count; i++)
        ucp_request_free(requests[i]);
    if (call)
        ucp_listener_reject(listener, call);
    if (listener)
        ucp_listener_destroy(listener);
    if (key)
        ucp_rkey_destroy(key);
    if (worker)
        ucp_worker_destroy(worker);
    if (memory)
        assert_int_equal(ucp_mem_unmap(context, memory), UCS_OK);
    if (context)
        ucp_cleanup(context);
}

void exchange(enum build build, struct desk *own, struct desk *other)
{
    desk = own;
    others_desk = other;
    payload_fill(sent, sizeof sent, 1);
    if (setjmp(giving_up) == 0) {
        STEP(open_worker(build));
        STEP(open_endpoint());
        STEP(pass_tagged());
        STEP(pass_active_messages());
        STEP(pass_stream());
        STEP(access_memory());
        STEP(call_each_other());
        STEP(part());
    }
    close_all();
}
