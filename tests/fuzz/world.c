/* The workers of world.h, their turns, and what has to hold at the end. */
#include "fuzz/world.h"

#include "sim/tcp.h"

#include <unistd.h>

enum { ROUNDS_MAX = 50000, BYSTANDER_TAG = 0x7000, BYSTANDER_SIZE = 3000 };
/* Each of the two workers may hold 1 MiB, and the rest is for all their buffers and the kernel's.
 */
#define HEAP_MAX (8 * MIB)

struct world world;

static struct {
    plait_endpoint *to_victim, *to_bystander;
    size_t heap; /* at the start, plus what the jobs take */
} own;

/* NULL without a sanitizer. */
size_t heap_in_use(void) __asm__("__sanitizer_get_current_allocated_bytes") __attribute__((weak));

/* A key names a process, whose files are then looked at. Only this one's are ours to look at. */
struct mapping *real_acquire(struct mappings *mappings, plait_id peer, const struct key *key,
                             int *error) __asm__("__real_pl_mapping_acquire");
struct mapping *acquire_here(struct mappings *mappings, plait_id peer, const struct key *key,
                             int *error) __asm__("__wrap_pl_mapping_acquire");

struct mapping *acquire_here(struct mappings *mappings, plait_id peer, const struct key *key,
                             int *error)
{
    struct key local = *key;
    local.file.process = (uint32_t)getpid();
    return real_acquire(mappings, peer, &local, error);
}

/* Nothing may get past the simulator's kernel to a real network. */
void refuse_connect(void) __asm__("__wrap_connect");
void refuse_lookup(void) __asm__("__wrap_getaddrinfo");

void refuse_connect(void)
{
    fail_seed("an input has led to a real connection");
}

void refuse_lookup(void)
{
    fail_seed("an input has led to a real look-up");
}

/* Jobs. */

void release_memory(uint8_t *data, size_t size)
{
    sockets_keep_pages(data, size);
    free(data);
}

static void check_failure(plait_status status, const char *error)
{
    TRACE("%c: %s: %s", kernel.running->name, plait_status_text(status), error);
    REQUIRE(status >= 0 || error[0], "'%s' comes without a sentence", plait_status_text(status));
    REQUIRE(status != PLAIT_ERR_PROTOCOL || world.damaged, "nothing is damaged, but %s", error);
}

static void end_job(struct job *job, plait_status status)
{
    REQUIRE(status != PLAIT_PENDING && status == plait_request_status(&job->request),
            "a request ends with a status that it does not have");
    check_failure(status, plait_request_error(&job->request));
    if (job->outcome)
        *job->outcome = status;
    own.heap -= job->size;
    pl_list_remove(&job->node);
    release_memory(job->data, job->size);
    free(job);
}

static void job_ended(plait_request *request, plait_status status)
{
    LIST_EACH (node, &world.jobs) {
        struct job *job = CONTAINER_OF(node, struct job, node);
        if (&job->request == request && !job->is_starting) {
            end_job(job, status);
            return;
        }
    }
    fail_seed("a request ends twice, or inside the call that starts it");
}

struct job *job_new(struct actor *actor, size_t size, bool in_pieces)
{
    struct job *job = uncleared(sizeof *job);
    *job = (struct job){.actor = actor, .is_starting = true, .data = zeroed(size), .size = size};
    plait_request_init(&job->request, job_ended, NULL);
    job->pieces[0] = (struct iovec){job->data + size / 2, size - size / 2};
    job->pieces[1] = (struct iovec){job->data, size / 2};
    job->layout = (plait_layout){.struct_size = sizeof job->layout,
                                 .kind = PLAIT_LAYOUT_IOV,
                                 .count = 2,
                                 .iov = job->pieces};
    job->buffer = in_pieces ? plait_laid_out(&job->layout) : plait_bytes(job->data, size);
    own.heap += size;
    pl_list_append(&world.jobs, &job->node);
    return job;
}

void job_started(struct job *job, plait_status status)
{
    job->is_starting = false;
    if (status != PLAIT_PENDING)
        end_job(job, status);
}

static bool some_job_needs_partner(void)
{
    LIST_EACH (node, &world.jobs)
        if (!CONTAINER_OF(node, struct job, node)->outlives_partner)
            return true;
    return false;
}

/* Turns. */

struct actor *act_as(unsigned index)
{
    kernel.running = &world.actors[index].process;
    return &world.actors[index];
}

bool actor_turn(unsigned index)
{
    plait_worker *worker = act_as(index)->worker;
    return worker && (plait_progress(worker) > 0 || plait_worker_arm(worker) == PLAIT_PENDING ||
                      process_is_woken(kernel.running, plait_worker_fd(worker)));
}

void world_run(uint64_t length)
{
    uint64_t end = kernel.now + length;
    for (unsigned round = 0;; round++) {
        REQUIRE(round < ROUNDS_MAX, "the workers never come to rest");
        bool busy = false;
        for (unsigned i = 0; i < ACTORS; i++)
            busy |= actor_turn(i);
        if (!busy && kernel_next_alarm() > end)
            break;
        kernel_run_until(busy ? kernel.now + MICROSECOND : kernel_next_alarm());
    }
    kernel_run_until(end);
    REQUIRE(!heap_in_use || heap_in_use() < own.heap + HEAP_MAX, "the heap has grown by %zu bytes",
            heap_in_use() - own.heap);
}

static void pass_time(uint64_t limit)
{
    kernel_run_until(pl_min(limit, kernel_next_alarm()));
}

/* Opening. */

static void endpoint_failed(plait_endpoint *endpoint, plait_status status, const char *error,
                            void *user_data)
{
    (void)user_data;
    REQUIRE(endpoint != own.to_victim && endpoint != own.to_bystander,
            "the bystander's link fails: %s", error);
    check_failure(status, error);
}

plait_endpoint_options endpoint_options(void)
{
    return (plait_endpoint_options){.struct_size = sizeof(plait_endpoint_options),
                                    .on_error = endpoint_failed,
                                    .user_data = NULL};
}

static plait_endpoint *open_endpoint(const struct actor *from, const struct actor *to)
{
    plait_endpoint_options options = endpoint_options();
    plait_endpoint *endpoint = NULL;
    MUST(plait_endpoint_open(from->worker, plait_worker_address(to->worker, NULL),
                             PLAIT_ADDRESS_MAX, &options, &endpoint));
    return endpoint;
}

void actor_open_endpoint(struct actor *actor)
{
    actor->endpoint = open_endpoint(actor, actor->partner);
}

/* The limits are low, so that short inputs reach every protocol and every limit. */
static void open_actor(unsigned index)
{
    const char *const settings[] = {"TRANSPORTS=shm,tcp",
                                    "DETECT_MEMORY=off",
                                    "FRAGMENT_SIZE=512",
                                    "RENDEZVOUS_THRESHOLD=2k",
                                    "UNEXPECTED_BUDGET=8k",
                                    "UNEXPECTED_LIMIT=1m",
                                    "WINDOW_SIZE=64k",
                                    "STAGING_SIZE=1m",
                                    "PEER_TIMEOUT=2s",
                                    tracing ? "LOG=debug" : NULL,
                                    NULL};
    struct actor *actor = act_as(index);
    plait_worker_options options = {.struct_size = sizeof options,
                                    .name = (char[]){actor->process.name, '\0'}};
    MUST(plait_context_open(&(plait_context_options){.struct_size = sizeof(plait_context_options),
                                                     .settings = settings},
                            &actor->context));
    MUST(plait_worker_open(actor->context, &options, &actor->worker));
    for (size_t i = 0; i < DEVICES_MAX; i++)
        actor->worker->engine.links.thresholds[i].lend_min = 8 * KIB;
}

void world_boot(unsigned shape)
{
    memset(&world, 0, sizeof world);
    memset(&own, 0, sizeof own);
    own.heap = heap_in_use ? heap_in_use() : 0;
    pl_list_init(&world.jobs);
    seed_begin(1, tracing);
    kernel_boot(ACTORS, pass_time);
    kernel.call_time = 0;
    network_build(ACTORS, 0);
    network.rail_count = shape & ON_TWO_RAILS ? 2 : 1;
    network.stingy = shape & WITH_SHORT_READS;
    network.segment_max = network.send_buffer = network.receive_buffer = 32 * KIB;
    for (unsigned i = 0; i <= LOOPBACK; i++)
        network.rails[i] = (struct rail){i == 1, 10 * MICROSECOND, 100};
    for (unsigned i = 0; i < ACTORS; i++) {
        kernel.hosts[i].decoys = false;
        process_start(&world.actors[i].process, "VRB"[i],
                      &kernel.hosts[i == ROGUE && shape & ON_ONE_HOST ? VICTIM : i]);
    }
    act_as(VICTIM);
}

void world_open(unsigned shape)
{
    world_boot(shape);
    /* Which of the two leads depends on their ids. */
    for (unsigned i = 0; i < 2; i++)
        open_actor(shape & WITH_OTHER_IDS ? 1 - i : i);
    for (unsigned i = 0; i < 2; i++) {
        world.actors[i].partner = &world.actors[1 - i];
        actor_open_endpoint(act_as(i));
    }
}

/* The receive is posted first, so it does not matter how much the rogue has made the victim hold.
 */
static void hear_from_bystander(size_t size)
{
    plait_request receive = PLAIT_REQUEST_INIT;
    plait_request send = PLAIT_REQUEST_INIT;
    uint8_t sent[BYSTANDER_SIZE];
    uint8_t received[BYSTANDER_SIZE] = {0};
    memset(sent, 'b', size);
    act_as(BYSTANDER);
    plait_tag_send(own.to_victim, BYSTANDER_TAG, plait_bytes(sent, size), &send);
    plait_tag_receive(act_as(VICTIM)->worker, own.to_bystander, BYSTANDER_TAG, PLAIT_TAG_EXACT,
                      plait_bytes(received, size), &receive);
    world_run(MILLISECOND);
    REQUIRE(plait_request_status(&send) == PLAIT_OK && plait_request_status(&receive) == PLAIT_OK &&
                memcmp(sent, received, size) == 0,
            "the bystander's message does not arrive");
}

void world_connect_bystander(void)
{
    open_actor(BYSTANDER);
    /* A peer that knows the secret may claim any id, and so has taken this one. */
    if (pl_link_find(&world.actors[VICTIM].worker->engine.links,
                     plait_worker_id(world.actors[BYSTANDER].worker)))
        return;
    own.to_victim = open_endpoint(act_as(BYSTANDER), &world.actors[VICTIM]);
    own.to_bystander = open_endpoint(act_as(VICTIM), &world.actors[BYSTANDER]);
    hear_from_bystander(8);
}

/* Closing. */

static void close_actor(unsigned index)
{
    struct actor *actor = act_as(index);
    if (actor->worker)
        MUST(plait_worker_abort(actor->worker));
    actor->worker = NULL;
    plait_key_close(actor->key);
    MUST(plait_context_close(actor->context));
    release_memory(actor->memory, actor->memory ? REGION_SIZE : 0);
    LIST_EACH (node, &world.jobs)
        REQUIRE(CONTAINER_OF(node, struct job, node)->actor != actor,
                "a request outlives its worker");
    REQUIRE(process_descriptors(&actor->process) == 0, "%c leaves a descriptor open",
            actor->process.name);
}

void world_close(void)
{
    world_run(MILLISECOND);
    if (own.to_victim)
        hear_from_bystander(BYSTANDER_SIZE);
    close_actor(ROGUE);
    world_run(MILLISECOND);
    for (unsigned seconds = 0; some_job_needs_partner(); seconds++) {
        REQUIRE(seconds < 60, "a request is still pending a minute after the rogue has gone");
        world_run(SECOND);
    }
    if (own.to_victim)
        hear_from_bystander(8);
    close_actor(VICTIM);
    close_actor(BYSTANDER);
    kernel_halt();
}
