/* Frames, and the packets and ring records that carry them, at a worker with work of every kind
 * under way. An input is a world's shape and a list of steps. */
#include "fuzz/world.h"

enum { STEPS_MAX = 200 };
enum { WITH_WORK_PENDING = 16, WITH_DEAF_ROGUE = 32 }; /* further bits of the shape */

/* A step's first byte is twice its number, plus the actor. The kinds of work come first. */
enum step {
    STEP_TURN = WORK_COUNT,
    STEP_RUN,
    STEP_WAIT,
    STEP_AMBUSH,
    STEP_FORGE_FRAME,
    STEP_FORGE_CARRIER,
    STEP_FORGE_GREETING,
    STEP_JUNK,
    STEP_RESET,
    STEP_DEAFEN,
    STEP_COUNT
};

static void start_work(void)
{
    static const uint8_t list[][2] = {
        {WORK_RECEIVE, 0x0c}, {WORK_RECEIVE, 0xbb},        {WORK_SEND, 0x0d}, {WORK_SEND, 0x9b},
        {WORK_SEND_SYNC, 8},  {WORK_STREAM_RECEIVE, 0x1b}, {WORK_GET, 0x25},  {WORK_GET, 0x2b},
        {WORK_ATOMIC, 2},     {WORK_COLLECTIVE, 0x1c},     {WORK_FLUSH, 0x10}};
    for (size_t i = 0; i < COUNT_OF(list); i++)
        work_do(act_as(VICTIM), (enum work)list[i][0], list[i][1]);
}

static void take_step(struct reader *input)
{
    unsigned byte = next_byte(input);
    unsigned step = byte / 2 % STEP_COUNT;
    unsigned actor = byte % 2;
    if (step < WORK_COUNT)
        work_do(act_as(actor), (enum work)step, next_byte(input));
    else if (step == STEP_TURN)
        kernel_run_until(kernel.now + (actor_turn(actor) ? 20 : 40) * MICROSECOND);
    else if (step == STEP_RUN)
        world_run(MILLISECOND);
    else if (step == STEP_WAIT)
        world_run(actor ? SECOND : 30 * MILLISECOND);
    else if (step == STEP_AMBUSH)
        damage_ambush(input, false);
    else if (step == STEP_FORGE_FRAME)
        damage_forge_frame(input);
    else if (step == STEP_FORGE_CARRIER)
        damage_forge_carrier(input);
    else if (step == STEP_FORGE_GREETING)
        damage_forge_greeting(input);
    else if (step == STEP_JUNK)
        damage_write_junk(input);
    else if (step == STEP_RESET)
        damage_reset(input);
    else
        damage_deafen(actor);
}

void fuzz_run(struct reader *input)
{
    unsigned shape = next_byte(input);
    world_open(shape);
    work_open();
    damage_open();
    pl_link_connect(act_as(ROGUE)->endpoint->flow.link);
    world_connect_bystander();
    REQUIRE(world.actors[VICTIM].endpoint->flow.link->state == LINK_CONNECTED,
            "the rogue has not connected");
    damage_deafen(shape & WITH_DEAF_ROGUE);
    if (shape & WITH_WORK_PENDING)
        start_work();
    for (unsigned i = 0; i < STEPS_MAX && input->left > 0; i++)
        take_step(input);
    world_run(MILLISECOND);
    damage_close();
    world_close();
}

/* On each kind of lane, each kind of work by both actors in three sizes; and then the same with one
 * frame changed, and with one forged. */
void fuzz_give_seeds(void)
{
    static const uint8_t details[] = {0x02, 0x18, 0x2d};
    for (unsigned i = 0; i < 2 * WORK_COUNT * COUNT_OF(details); i++) {
        uint8_t work = (uint8_t)(2 * (i / 2 % WORK_COUNT));
        uint8_t detail = details[i / 2 / WORK_COUNT];
        /* The smallest access ends with its region, and the third word of its aim is the offset. */
        uint8_t word = (uint8_t)(2 - i / 2 / WORK_COUNT);
        /* clang-format off */
        const uint8_t steps[] = {work + ROGUE, detail, work + VICTIM, detail, 2 * STEP_RUN,
                                 2 * STEP_AMBUSH, 0, 0x0f, word, 1,
                                 work + ROGUE, detail, 2 * STEP_RUN,
                                 2 * STEP_FORGE_FRAME, 1, 1, 0x09, 1};
        /* clang-format on */
        unsigned shape = (i % 2 ? ON_ONE_HOST : i & ON_TWO_RAILS) | (i & WITH_OTHER_IDS);
        fuzz_seed_in_mode(shape | (i % 3 ? WITH_WORK_PENDING : 0), steps, sizeof steps);
    }
    fuzz_seed_at_random(100, 60);
}
