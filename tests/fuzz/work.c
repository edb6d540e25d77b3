/* The public calls that an input makes. Any of them may fail, as the link may have. */
#include "fuzz/world.h"

enum { AM_FETCHED, AM_KEPT, AM_LATE, AM_IDS };
enum { FETCHED_MAX = 8192 };

static const size_t sizes[16] = {0,   1,    8,    48,   49,   200,  512,   513,
                                 800, 2047, 2048, 3000, 5000, 9000, 20000, 70000};

/* So that the sanitizer checks what the library shows. */
static void touch(const void *bytes, size_t size)
{
    free(exact_copy(bytes, bytes ? size : 0));
}

static void fetch_payload(struct actor *actor, const plait_am *am)
{
    struct job *job = job_new(actor, pl_min(am->size, FETCHED_MAX), am->header_size % 2);
    job_started(job, plait_am_receive(actor->worker, am, job->buffer, &job->request));
}

static void reply(struct actor *actor, const plait_am *am)
{
    plait_endpoint *endpoint = NULL;
    if (plait_am_reply_endpoint(actor->worker, am, &endpoint) != PLAIT_OK)
        return;
    struct job *job = job_new(actor, pl_min(am->size, FETCHED_MAX), false);
    job_started(job, plait_am_send(endpoint, AM_FETCHED, NULL, 0, job->buffer, &job->request));
}

static void handle(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct actor *actor = user_data;
    REQUIRE(am->header_size <= PLAIT_AM_HEADER_MAX, "a header has %zu bytes", am->header_size);
    touch(am->header, am->header_size);
    touch(am->data, am->size);
    if (am->id == AM_FETCHED)
        fetch_payload(actor, am);
    else if (am->id == AM_KEPT && !actor->kept)
        MUST(plait_am_keep(worker, am, &actor->kept));
    else
        reply(actor, am);
}

void work_open(void)
{
    const void *addresses[] = {plait_worker_address(world.actors[VICTIM].worker, NULL),
                               plait_worker_address(world.actors[ROGUE].worker, NULL)};
    for (unsigned i = 0; i < 2; i++) {
        struct actor *actor = act_as(i);
        actor->memory = zeroed(REGION_SIZE);
        MUST(plait_region_register(actor->context, actor->memory, REGION_SIZE, NULL,
                                   &actor->region));
        MUST(plait_am_set_handler(actor->worker, AM_FETCHED, handle, actor));
        MUST(plait_am_set_handler(actor->worker, AM_KEPT, handle, actor));
        MUST(plait_team_open(actor->worker, addresses, 2, NULL, &actor->team));
    }
    for (unsigned i = 0; i < 2; i++) {
        struct actor *actor = act_as(i);
        MUST(plait_key_open(actor->endpoint, plait_region_key(actor->partner->region, NULL),
                            PLAIT_KEY_MAX, &actor->key));
    }
}

/* Calls that start a job. */

static plait_status start_receive(struct job *job, unsigned variant)
{
    struct actor *actor = job->actor;
    job->outlives_partner = variant & 2;
    /* The mask keeps the bystander's messages out. */
    return plait_tag_receive(actor->worker, variant & 2 ? NULL : actor->endpoint, variant & 1,
                             variant & 4 ? ~UINT64_C(0xff) : PLAIT_TAG_EXACT, job->buffer,
                             &job->request);
}

static plait_status start_access(struct job *job, enum work work, unsigned variant)
{
    plait_endpoint *endpoint = job->actor->endpoint;
    const plait_key *key = job->actor->key;
    plait_request *request = &job->request;
    size_t offset = variant & 6 ? 8 * variant : REGION_SIZE - job->size;
    job->ranges[0] = (plait_range){job->size / 2 + variant, job->size - job->size / 2};
    job->ranges[1] = (plait_range){0, job->size / 2};
    if (work == WORK_PUT_LIST)
        return plait_put_list(endpoint, key, job->ranges, 2, job->buffer, request);
    if (work == WORK_GET_LIST)
        return plait_get_list(endpoint, key, job->ranges, 2, job->buffer, request);
    if (work == WORK_GET)
        return plait_get(endpoint, key, offset, job->buffer, request);
    return variant & 1 ? plait_put_signal(endpoint, key, offset, job->buffer, 0, request)
                       : plait_put(endpoint, key, offset, job->buffer, request);
}

static plait_status start_collective(struct job *job, unsigned variant)
{
    plait_team *team = job->actor->team;
    if (variant % 4 == 0)
        return plait_barrier(team, &job->request);
    if (variant % 4 == 1)
        return plait_allreduce(team, job->data, job->data, job->size / 4, PLAIT_INT32, PLAIT_OP_SUM,
                               &job->request);
    return plait_broadcast(team, job->data, job->size, variant % 2, &job->request);
}

static plait_status start(struct job *job, enum work work, unsigned detail)
{
    static const uint8_t header[PLAIT_AM_HEADER_MAX];
    static const size_t header_sizes[] = {0, 7, 40, sizeof header};
    plait_endpoint *endpoint = job->actor->endpoint;
    plait_request *request = &job->request;
    unsigned variant = detail >> 4;
    switch (work) {
    case WORK_SEND:
        return plait_tag_send(endpoint, variant & 1, job->buffer, request);
    case WORK_SEND_SYNC:
        return plait_tag_send_sync(endpoint, variant & 1, job->buffer, request);
    case WORK_RECEIVE:
        return start_receive(job, variant);
    case WORK_AM:
        return plait_am_send_flagged(endpoint, variant % AM_IDS, header,
                                     header_sizes[(variant + detail) % 4], job->buffer,
                                     variant / 4 % 3, request);
    case WORK_STREAM_SEND:
        return plait_stream_send(endpoint, job->buffer, request);
    case WORK_STREAM_RECEIVE:
        return variant & 1 ? plait_stream_receive_all(endpoint, job->buffer, request)
                           : plait_stream_receive(endpoint, job->buffer, request);
    case WORK_ATOMIC:
        return plait_atomic(endpoint, job->actor->key, 8, (plait_atomic_kind)(1 + variant % 10),
                            detail & 1 ? 4 : 8, detail, 0, job->size < 8 ? NULL : job->data,
                            request);
    case WORK_FLUSH:
        plait_endpoint_fence(endpoint);
        return variant & 1 ? plait_endpoint_flush_accesses(endpoint, request)
                           : plait_endpoint_flush(endpoint, request);
    case WORK_COLLECTIVE:
        return start_collective(job, variant);
    default:
        return start_access(job, work, variant);
    }
}

/* The other calls. */

static void claim(struct actor *actor, size_t size)
{
    plait_message *message = NULL;
    if (plait_tag_claim(actor->worker, NULL, 0, PLAIT_TAG_ANY, NULL, &message) != PLAIT_OK)
        return;
    struct job *job = job_new(actor, size, false);
    job_started(job, plait_message_receive(actor->worker, message, job->buffer, &job->request));
}

static void use_kept(struct actor *actor, unsigned detail)
{
    if (detail & 1)
        MUST(plait_am_set_handler(actor->worker, AM_LATE, handle, actor));
    if (actor->kept && detail & 2)
        fetch_payload(actor, actor->kept);
    if (actor->kept && detail & 4)
        reply(actor, actor->kept);
    plait_am_release(actor->worker, actor->kept);
    actor->kept = NULL;
}

static void borrow(struct actor *actor, size_t most)
{
    const void *data = NULL;
    size_t size = 0;
    if (plait_stream_borrow(actor->endpoint, &data, &size) != PLAIT_OK)
        return;
    touch(data, size);
    MUST(plait_stream_consume(actor->endpoint, pl_min(size, most)));
}

static void cancel(struct actor *actor, unsigned skipped)
{
    LIST_EACH (node, &world.jobs) {
        struct job *job = CONTAINER_OF(node, struct job, node);
        if (job->actor == actor && skipped-- == 0) {
            plait_cancel(actor->worker, &job->request);
            return;
        }
    }
}

static void end_something(struct actor *actor, unsigned what)
{
    struct job *job = what < 3 ? job_new(actor, 0, false) : NULL;
    if (what == 0) {
        job_started(job, plait_stream_end(actor->endpoint, &job->request));
    } else if (what == 1) {
        job_started(job, plait_team_shrink(actor->team, &actor->survivors, &job->request));
    } else if (what == 2) {
        job_started(job, plait_endpoint_close(actor->endpoint, 100, &job->request));
        actor->endpoint = NULL;
    } else if (what == 3) {
        plait_endpoint_abort(actor->endpoint);
        actor->endpoint = NULL;
    } else if (what == 4) {
        plait_team_close(actor->team);
        actor->team = actor->survivors;
        actor->survivors = NULL;
    } else if (actor->region && plait_region_close(actor->region) == PLAIT_OK) {
        release_memory(actor->memory, REGION_SIZE);
        actor->region = NULL;
        actor->memory = NULL;
    }
}

void work_do(struct actor *actor, enum work work, unsigned detail)
{
    size_t size = sizes[detail % COUNT_OF(sizes)];
    TRACE("%c does work %d with %#x", actor->process.name, work, detail);
    if (!actor->endpoint)
        actor_open_endpoint(actor);
    if (work == WORK_CLAIM) {
        claim(actor, size);
    } else if (work == WORK_AM_KEPT) {
        use_kept(actor, detail);
    } else if (work == WORK_STREAM_BORROW) {
        borrow(actor, size);
    } else if (work == WORK_CANCEL) {
        cancel(actor, detail % 16);
    } else if (work == WORK_END) {
        end_something(actor, detail % 6);
    } else {
        struct job *job = job_new(actor, size, detail & 0x80);
        job_started(job, start(job, work, detail));
    }
}
