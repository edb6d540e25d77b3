/* The server. It knows nothing of rounds, and takes any error for a client's end. */
#include "churn.h"
#include "footprint/usage.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static plait_worker *worker;

/* A chain of operations on one request, which the last of them frees. */
struct job {
    plait_request request;
    plait_endpoint *endpoint;
    const plait_am *question;
    unsigned char bytes[];
};

static struct job *create_job(size_t size)
{
    struct job *job = malloc(sizeof *job + size);
    assert_non_null(job);
    plait_request_init(&job->request, NULL, job);
    return job;
}

static void then(struct job *job, plait_status started, plait_callback next)
{
    job->request.callback = next;
    if (started != PLAIT_PENDING)
        next(&job->request, started);
}

static void free_job(plait_request *request, plait_status status)
{
    (void)status;
    free(request->user_data);
}

/* Tagged messages, from anyone. */

static void receive_tags(plait_request *request, plait_status status)
{
    struct job *job = request->user_data;
    while (status != PLAIT_PENDING && !board->stopping) {
        if (status == PLAIT_OK)
            assert_int_equal(memcmp(job->bytes, payload, plait_request_tag_info(request)->size), 0);
        status = plait_tag_receive(worker, NULL, 0, PLAIT_TAG_ANY, plait_bytes(job->bytes, LARGE),
                                   request);
    }
}

/* Questions. */

static void answer(plait_request *request, plait_status status)
{
    struct job *job = request->user_data;
    const plait_am *question = job->question;
    plait_endpoint *endpoint = NULL;
    assert_ok(plait_am_reply_endpoint(worker, question, &endpoint));
    if (status == PLAIT_OK)
        status = plait_am_send_flagged(endpoint, AM_ANSWER, NULL, 0,
                                       plait_bytes(job->bytes, question->size),
                                       question->size == EAGER ? PLAIT_AM_EAGER : 0, request);
    plait_am_release(worker, question);
    then(job, status, free_job);
}

static void hear_question(plait_worker *own, const plait_am *am, void *user_data)
{
    (void)user_data;
    struct job *job = create_job(am->size);
    assert_ok(plait_am_keep(own, am, &job->question));
    then(job,
         plait_am_receive(own, job->question, plait_bytes(job->bytes, am->size), &job->request),
         answer);
}

/* Endpoints, each of which echoes its stream to the end. */

static void read_stream(plait_request *request, plait_status status);

static void hang_up(struct job *job)
{
    then(job, plait_endpoint_close(job->endpoint, PATIENCE_MS, &job->request), free_job);
}

static void echo(plait_request *request, plait_status status)
{
    struct job *job = request->user_data;
    plait_buffer bytes = plait_bytes(job->bytes, plait_request_stream_size(request));
    if (status == PLAIT_OK)
        then(job, plait_stream_send(job->endpoint, bytes, request), read_stream);
    else
        hang_up(job);
}

static void read_stream(plait_request *request, plait_status status)
{
    struct job *job = request->user_data;
    if (status == PLAIT_OK)
        then(job, plait_stream_receive(job->endpoint, plait_bytes(job->bytes, MIB), request), echo);
    else
        hang_up(job);
}

static void start_echo(plait_endpoint *endpoint)
{
    struct job *job = create_job(MIB);
    job->endpoint = endpoint;
    read_stream(&job->request, PLAIT_OK);
}

static void hear_pair(plait_worker *own, const plait_am *am, void *user_data)
{
    (void)user_data;
    plait_endpoint *endpoint = NULL;
    assert_ok_or(plait_endpoint_open_id(own, am->source, NULL, &endpoint), PLAIT_ERR_UNREACHABLE);
    if (endpoint)
        start_echo(endpoint);
}

static void hear_call(plait_listener *listener, plait_call *call, void *user_data)
{
    (void)listener, (void)user_data;
    plait_endpoint *endpoint = NULL;
    assert_ok(plait_call_accept(worker, call, NULL, &endpoint));
    start_echo(endpoint);
}

/* The process. */

static void publish_key(unsigned char *place, const plait_region *region)
{
    plait_region_info info = {.struct_size = sizeof info};
    size_t size = 0;
    const void *key = plait_region_key(region, &size);
    memcpy(place, key, size);
    assert_ok(plait_region_query(region, &info));
    memset(info.data, 1, info.size);
}

static void open_doors(plait_context *context, void *memory)
{
    plait_region *region = NULL;
    assert_ok(plait_region_register(context, memory, LARGE, NULL, &region));
    publish_key(board->keys[0], region);
    assert_ok(plait_region_allocate(context, LARGE, NULL, &region));
    publish_key(board->keys[1], region);

    plait_listener *listener = NULL;
    plait_listener_options options = {
        .struct_size = sizeof options, .on_call = hear_call, .user_data = NULL};
    plait_listener_info info = {.struct_size = sizeof info};
    assert_ok(plait_listener_open(worker, "127.0.0.1:0", &options, &listener));
    assert_ok(plait_listener_query(listener, &info));
    assert_ok(plait_socket_to_text((struct sockaddr *)&info.address, board->listener,
                                   sizeof board->listener));

    size_t size = 0;
    const void *address = plait_worker_address(worker, &size);
    memcpy(board->address, address, size);
    assert_ok(plait_am_set_handler(worker, AM_PAIR, hear_pair, NULL));
    assert_ok(plait_am_set_handler(worker, AM_QUESTION, hear_question, NULL));
}

struct sample take_sample(plait_worker *own)
{
    /* A worker that is armed looks at its sockets in its next progress. */
    for (int pass = 0; pass < 2; pass++)
        while (plait_progress(own) > 0 || plait_worker_arm(own) == PLAIT_PENDING)
            continue;
    return (struct sample){{[HEAP] = usage_heap(),
                            [MAPPINGS] = usage_mappings(),
                            [SHARED_MEMORY] = usage_shared(),
                            [DESCRIPTORS] = usage_descriptors()}};
}

static void wake(int signal_number)
{
    (void)signal_number;
    plait_worker_wake(worker); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is safe */
}

void serve(int report)
{
    plait_context *context = NULL;
    plait_context_options options = {.struct_size = sizeof options, .settings = board->settings};
    void *memory = allocate(1, LARGE);
    struct job *tags = create_job(LARGE);
    assert_ok(plait_context_open(&options, &context));
    assert_ok(plait_worker_open(context, NULL, &worker));
    open_doors(context, memory);
    then(tags, PLAIT_NONE, receive_tags);
    signal(SIGUSR1, wake);

    for (unsigned samples = 0; !board->stopping;) {
        if (samples < board->samples_wanted) {
            struct sample sample = take_sample(worker);
            assert_int_equal(write(report, &sample, sizeof sample), sizeof sample);
            samples++;
        } else {
            plait_wait(worker, NULL, PLAIT_FOREVER);
        }
    }
    signal(SIGUSR1, SIG_IGN);
    assert_ok(plait_worker_close(worker, PATIENCE_MS));
    assert_ok(plait_context_close(context));
    free(tags);
    free(memory);
}
