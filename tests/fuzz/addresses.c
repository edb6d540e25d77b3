/* Addresses of workers and pools, as bytes and as text. One that is accepted is then used: routes
 * are found, and dialed on the simulator's network. An input is a mode and an address. */
#include "fuzz/world.h"

/* Beside the bits of a world's shape. */
enum { IS_TEXT = 16, IS_REPAIRED = 32, IS_DIALED = 64 };

static void repair(uint8_t *bytes, size_t limit)
{
    size_t at = POOL_ADDRESS_HEAD;
    while (at + RECORD_FIELDS <= limit && bytes[0] == POOL_ADDRESS_VERSION) {
        repair_record(bytes + at, limit - at);
        at += pl_max(pl_record_size(bytes + at), 1);
    }
    repair_record(bytes, limit);
}

static void check_text_form(const uint8_t *address, size_t size)
{
    size_t capacity = sizeof "plait:" + (8 * size + 4) / 5;
    char *text = uncleared(capacity);
    uint8_t *again = uncleared(size);
    size_t again_size = 0;
    REQUIRE(!is_accepted(plait_address_to_text(address, size, text, capacity - 1)),
            "a text is written without room");
    MUST(plait_address_to_text(address, size, text, capacity));
    MUST(plait_address_from_text(text, again, size, &again_size));
    REQUIRE(again_size == size && memcmp(address, again, size) == 0, "%s reads otherwise", text);
    free(again);
    free(text);
}

/* Whatever it leads to, the send ends, and the victim is unharmed. */
static void dial(unsigned shape, const uint8_t *address, size_t size)
{
    world_open(shape);
    struct actor *victim = act_as(VICTIM);
    plait_endpoint_options options = endpoint_options();
    plait_endpoint *endpoint = NULL;
    plait_status status = plait_endpoint_open(victim->worker, address, size, &options, &endpoint);
    REQUIRE(status == PLAIT_OK || status == PLAIT_ERR_UNREACHABLE, "%s", plait_last_error());
    if (endpoint) {
        plait_endpoint_info info = {.struct_size = sizeof info};
        MUST(plait_endpoint_query(endpoint, &info));
        struct job *job = job_new(victim, 8, false);
        job_started(job, plait_tag_send(endpoint, 0, job->buffer, &job->request));
    }
    const void *members[] = {plait_worker_address(victim->worker, NULL), address};
    if (plait_team_open(victim->worker, members, 2, NULL, &victim->team) == PLAIT_OK)
        work_do(victim, WORK_COLLECTIVE, 0);
    world_close();
}

static void check(unsigned mode, const uint8_t *bytes, size_t limit)
{
    size_t size = 0;
    plait_id id = 0;
    bool accepted = is_accepted(plait_address_size(bytes, limit, &size));
    REQUIRE(is_accepted(plait_address_id(bytes, limit, &id)) == accepted,
            "two calls disagree on an address");
    if (!accepted)
        return;
    REQUIRE(size <= limit && id != 0, "an address of %zu bytes is read from %zu", size, limit);
    uint8_t *address = exact_copy(bytes, size);
    check_text_form(address, size);
    if (mode & IS_DIALED)
        dial(mode, address, size);
    free(address);
}

void fuzz_run(struct reader *input)
{
    static uint8_t decoded[PLAIT_POOL_ADDRESS_MAX];
    unsigned mode = next_byte(input);
    size_t size = input->left;
    if (mode & IS_TEXT) {
        char *text = rest_as_text(input);
        if (is_accepted(plait_address_from_text(text, decoded, sizeof decoded, &size)))
            check(mode, decoded, size);
        free(text);
        return;
    }
    uint8_t *bytes = exact_copy(input->at, size);
    if (mode & IS_REPAIRED)
        repair(bytes, size);
    check(mode, bytes, size);
    free(bytes);
}

/* A world of one shape always has the same addresses, so these lead to its workers. */
void fuzz_give_seeds(void)
{
    static const unsigned shapes[] = {0, ON_ONE_HOST, ON_TWO_RAILS};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct addresses both = {.count = 2};
        world_open(shapes[i]);
        for (unsigned actor = 0; actor < 2; actor++)
            both.workers[1 - actor] = plait_worker_address(world.actors[actor].worker, NULL);
        uint8_t *pool = pl_addresses_join(&both);
        world_close();
        const uint8_t *first = pool + POOL_ADDRESS_HEAD;
        const uint8_t *seeds[] = {pool, first, first + pl_record_size(first)};
        for (size_t j = 0; j < COUNT_OF(seeds); j++) {
            char text[PLAIT_ADDRESS_TEXT_MAX];
            size_t size = pl_record_size(seeds[j]);
            MUST(plait_address_to_text(seeds[j], size, text, sizeof text));
            fuzz_seed_in_mode(shapes[i] | IS_REPAIRED | IS_DIALED, seeds[j], size);
            fuzz_seed_in_mode(shapes[i] | IS_TEXT, text, strlen(text));
        }
        free(pool);
    }
}
