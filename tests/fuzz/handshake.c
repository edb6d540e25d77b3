/* Greetings, at a worker's own ports and at its listener, and in answer to its dials and calls. The
 * rogue's real handshakes give the right proofs, and the input changes what goes with them; its
 * bare sockets have none. An input is a world's shape and a list of steps. */
#include "base/socket.h"
#include "fuzz/world.h"
#include "sim/tcp.h"

enum { STEPS_MAX = 100, STRANGERS_MAX = 160, CALLS_MAX = 8, PORT = 4000 };
/* A further bit of the shape: the rogue has the victim's address with a wrong secret. */
enum { WITHOUT_SECRET = 16 };

/* A step's first byte is twice its number, plus the actor. */
enum step {
    STEP_SEND,
    STEP_HANG_UP,
    STEP_CALL,
    STEP_ANSWER,
    STEP_CLOSE_LISTENER,
    STEP_STRANGERS,
    STEP_TURN,
    STEP_RUN,
    STEP_WAIT,
    STEP_AMBUSH,
    STEP_FORGE,
    STEP_JUNK,
    STEP_RESET,
    STEP_COUNT
};

static struct {
    struct desk {
        plait_listener *listener;
        plait_call *call; /* the latest, until it is answered */
        unsigned calls_made;
    } desks[2];
    int strangers[STRANGERS_MAX];
    size_t stranger_count;
} scene;

static void take_call(plait_listener *listener, plait_call *call, void *user_data)
{
    (void)listener;
    struct desk *desk = user_data;
    plait_call_info info = {.struct_size = sizeof info};
    MUST(plait_call_query(call, &info));
    REQUIRE(info.data_size <= PLAIT_CALL_DATA_MAX, "a call has %zu bytes", info.data_size);
    free(exact_copy(info.data, info.data_size));
    plait_call_reject(desk->call, "another has come");
    desk->call = call;
}

static void send_on(struct actor *actor, plait_endpoint *endpoint, bool to_itself)
{
    struct job *job = job_new(actor, 8, false);
    job->outlives_partner = to_itself;
    job_started(job, plait_tag_send(endpoint, 0, job->buffer, &job->request));
    job = job_new(actor, 0, false);
    job->outlives_partner = to_itself;
    job_started(job, plait_endpoint_flush(endpoint, &job->request));
}

static void call(struct actor *actor, struct desk *desk)
{
    char text[32];
    plait_endpoint_options options = endpoint_options();
    plait_endpoint *endpoint = NULL;
    if (desk->calls_made++ >= CALLS_MAX)
        return;
    snprintf(text, sizeof text, "10.0.0.%u:%u", actor->partner->process.host->index + 1,
             PORT + (unsigned)(actor->partner - world.actors));
    MUST(plait_endpoint_connect(actor->worker, text, "data", 4, &options, &endpoint));
    send_on(actor, endpoint, false);
}

/* Whoever accepts a replay of its own call dials itself. If a greeting is then dropped, it rightly
 * waits for a peer that is alive. */
static void answer(struct actor *actor, struct desk *desk, bool accepts)
{
    plait_endpoint_options options = endpoint_options();
    plait_endpoint *endpoint = NULL;
    plait_call_info info = {.struct_size = sizeof info};
    if (desk->call)
        MUST(plait_call_query(desk->call, &info));
    if (!accepts)
        plait_call_reject(desk->call, NULL);
    else if (desk->call &&
             plait_call_accept(actor->worker, desk->call, &options, &endpoint) == PLAIT_OK)
        send_on(actor, endpoint, info.client == plait_worker_id(actor->worker));
    desk->call = NULL;
}

/* Bare sockets of the rogue's, to one of the victim's ports on the first rail. */
static void send_strangers(unsigned detail)
{
    struct host *host = world.actors[VICTIM].process.host;
    struct place place = place_of(host, 0);
    place.port = PORT + VICTIM;
    LIST_EACH (node, &host->listeners) {
        const struct socket *socket = CONTAINER_OF(node, struct socket, listening_node);
        if (detail % 2 && socket->owner == &world.actors[VICTIM].process &&
            memcmp(socket->local.ip, place.ip, sizeof place.ip) == 0)
            place.port = socket->local.port;
    }
    union socket_address address = pl_socket_address(place.ip + 12, 4, place.port);
    act_as(ROGUE);
    for (unsigned count = detail < 254 ? 1 : STRANGERS_MAX / 2;
         count > 0 && scene.stranger_count < STRANGERS_MAX; count--) {
        int fd = scene.strangers[scene.stranger_count++] = pl_sys_socket(AF_INET, SOCK_STREAM);
        pl_sys_connect(fd, &address.any, pl_socket_size(&address));
    }
    kernel_run_until(kernel.now + 50 * MICROSECOND);
}

static void take_step(struct reader *input, bool is_passive)
{
    unsigned byte = next_byte(input);
    enum step step = (enum step)(byte / 2 % STEP_COUNT);
    struct actor *actor = act_as(byte % 2);
    struct desk *desk = &scene.desks[byte % 2];
    if (is_passive && step <= STEP_ANSWER && (byte % 2 == VICTIM || step == STEP_HANG_UP))
        return;
    if (step == STEP_SEND) {
        work_do(actor, WORK_SEND, 2);
    } else if (step == STEP_HANG_UP) {
        work_do(actor, WORK_END, 2 + next_byte(input) % 2);
    } else if (step == STEP_CALL) {
        call(actor, desk);
    } else if (step == STEP_ANSWER) {
        answer(actor, desk, next_byte(input) < 192);
    } else if (step == STEP_CLOSE_LISTENER) {
        plait_listener_close(desk->listener);
        desk->listener = NULL;
    } else if (step == STEP_STRANGERS) {
        send_strangers(next_byte(input));
    } else if (step == STEP_TURN) {
        actor_turn(byte % 2);
        kernel_run_until(kernel.now + 40 * MICROSECOND);
    } else if (step == STEP_RUN) {
        world_run(MILLISECOND);
    } else if (step == STEP_WAIT) {
        world_run(byte % 2 ? 11 * SECOND : 300 * MILLISECOND);
    } else if (step == STEP_AMBUSH) {
        damage_ambush(input, true);
    } else if (step == STEP_FORGE) {
        damage_forge_greeting(input);
    } else if (step == STEP_JUNK) {
        damage_write_junk(input);
    } else {
        damage_reset(input);
    }
}

static void take_secret_away(void)
{
    size_t size = 0;
    const void *right = plait_worker_address(world.actors[VICTIM].worker, &size);
    uint8_t *wrong = exact_copy(right, size);
    struct actor *rogue = act_as(ROGUE);
    wrong[ADDRESS_SECRET_AT] ^= 1;
    repair_record(wrong, size);
    plait_endpoint_abort(rogue->endpoint);
    MUST(plait_endpoint_open(rogue->worker, wrong, size, NULL, &rogue->endpoint));
    free(wrong);
}

/* The victim has neither dialed nor accepted a call, so it must have only its own idle link. */
static void check_nobody_got_in(void)
{
    const struct actor *victim = &world.actors[VICTIM];
    LIST_EACH (node, &victim->worker->engine.links.all) {
        const struct link *link = CONTAINER_OF(node, struct link, node);
        REQUIRE(link == victim->endpoint->flow.link && link->state == LINK_IDLE,
                "a peer without the secret has got a link");
    }
}

void fuzz_run(struct reader *input)
{
    unsigned shape = next_byte(input);
    memset(&scene, 0, sizeof scene);
    world_open(shape);
    damage_open();
    for (unsigned i = 0; i < 2; i++) {
        char text[16];
        plait_listener_options options = {
            .struct_size = sizeof options, .on_call = take_call, .user_data = &scene.desks[i]};
        snprintf(text, sizeof text, ":%u", PORT + i);
        MUST(plait_listener_open(act_as(i)->worker, text, &options, &scene.desks[i].listener));
    }
    if (shape & WITHOUT_SECRET)
        take_secret_away();
    for (unsigned i = 0; i < STEPS_MAX && input->left > 0; i++) {
        take_step(input, shape & WITHOUT_SECRET);
        if (shape & WITHOUT_SECRET)
            check_nobody_got_in();
    }
    world_run(MILLISECOND);
    damage_close();
    world_connect_bystander();
    for (unsigned i = 0; i < 2; i++) {
        answer(act_as(i), &scene.desks[i], false);
        plait_listener_close(scene.desks[i].listener);
    }
    while (scene.stranger_count > 0)
        pl_sys_close(&scene.strangers[--scene.stranger_count]);
    world_close();
}

/* The victim accepts its own call, and loses a greeting on the way to itself. */
static const uint8_t own_call[] = {
    0x4a, 0x1c, 0xdd, 0x00, 0x26, 0x12, 0xa1, 0x88, 0xe3, 0x83, 0x00, 0xd5, 0x01, 0x00, 0x0b, 0x46,
    0x01, 0x3f, 0x04, 0x0e, 0x07, 0x00, 0x26, 0x12, 0xa1, 0x88, 0xe3, 0x83, 0x00, 0xd5, 0x01, 0x00,
    0x0b, 0x46, 0xa6, 0x00, 0x26, 0x00, 0x00, 0x00, 0x00, 0x02, 0x00, 0x00, 0x00, 0xff, 0x00, 0x00,
    0x00, 0x26, 0xb9, 0x2e, 0x44, 0xba, 0x36, 0x76, 0x96, 0x01, 0x01, 0x46, 0x01, 0x01, 0x0e, 0x3a,
    0x3b, 0x01, 0x13, 0xd1, 0xd1, 0xd1, 0xa6, 0x00, 0x26, 0x00, 0x00, 0x00, 0x00, 0x02, 0x00, 0x00,
    0x00, 0xff, 0x00, 0x00, 0x00, 0x26, 0xb9, 0x2e, 0x44, 0xba, 0x36, 0x76, 0x96, 0x01, 0x01, 0x46,
    0x01, 0x01, 0x0e, 0x3a, 0x3b, 0x01, 0x13, 0xd1, 0xd1, 0xd1, 0xd1, 0xd1, 0xd1, 0x03, 0x0b, 0xf1,
    0x0b, 0x46, 0x01, 0x04, 0x0e, 0x07, 0x07, 0x00, 0x0e, 0x0a, 0x7f, 0x00, 0x13, 0x03, 0x27, 0x03,
    0x27, 0xd1, 0xd1, 0xd1, 0x03, 0x0b, 0xf1, 0x0b, 0x46, 0x01, 0x04, 0x46, 0x01, 0x04, 0x0e, 0x07,
    0x07, 0x00, 0x0e, 0x0a, 0x7f, 0x00, 0x13, 0x03, 0x27, 0x03, 0x27, 0x46, 0x01, 0x04, 0x0e, 0x07,
    0x00, 0x0e, 0xd1, 0x88, 0x0e, 0x07, 0x00, 0x04, 0x0e, 0x00, 0x00, 0x00, 0x00, 0x07, 0x12, 0x00,
    0x04, 0x0e, 0x00, 0xd1, 0xd1, 0xd1, 0x00, 0x00, 0x00, 0x00, 0x01, 0x00};

/* Each way of meeting in each shape, with one of its greetings changed, and one sent again. */
void fuzz_give_seeds(void)
{
    static const unsigned shapes[] = {0, ON_ONE_HOST, ON_TWO_RAILS | WITH_OTHER_IDS, WITHOUT_SECRET,
                                      WITHOUT_SECRET | ON_ONE_HOST};
    static const uint8_t meetings[] = {2 * STEP_SEND + ROGUE, 2 * STEP_SEND + VICTIM,
                                       2 * STEP_CALL + ROGUE, 2 * STEP_CALL + VICTIM};
    for (unsigned i = 0; i < 6 * COUNT_OF(shapes) * COUNT_OF(meetings); i++) {
        uint8_t meeting = meetings[i % COUNT_OF(meetings)];
        uint8_t nth = (uint8_t)(i / COUNT_OF(meetings) % 6);
        /* clang-format off */
        const uint8_t steps[] = {2 * STEP_AMBUSH, nth, 0x0b, 70, 1, meeting, 2 * STEP_RUN,
                                 2 * STEP_ANSWER + !(meeting % 2), 0, 2 * STEP_RUN,
                                 2 * STEP_STRANGERS, nth,
                                 2 * STEP_FORGE, 0xe0 + nth, 0, 2 * STEP_RUN};
        /* clang-format on */
        fuzz_seed_in_mode(shapes[i / COUNT_OF(meetings) / 6], steps, sizeof steps);
    }
    fuzz_seed(own_call, sizeof own_call);
    fuzz_seed_at_random(50, 40);
}
