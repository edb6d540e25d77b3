/* An actor's life: its settings, its worker and listener, and what its counters said at the end. */
#include "sim/model.h"

#include "sim/network.h"
#include "sim/wrap.h"

#include <stdio.h>
#include <string.h>

enum { SETTINGS_MAX = 8, SETTING_SIZE = 48 };

struct choices {
    char texts[SETTINGS_MAX][SETTING_SIZE];
    const char *list[SETTINGS_MAX + 1];
    size_t count;
};

static void choose(struct choices *choices, const char *name, size_t value)
{
    char *text = choices->texts[choices->count];
    snprintf(text, SETTING_SIZE, "%s=%zu", name, value);
    choices->list[choices->count++] = text;
    TRACE("%c: %s", kernel.running->name, text);
}

static void open_context(struct actor *actor)
{
    struct choices choices = {.list = {"TRANSPORTS=tcp", tracing ? "LOG=debug" : ""}, .count = 1};
    choices.count += tracing;
    if (one_in(2))
        choose(&choices, "WINDOW_SIZE", 64 * KIB);
    if (one_in(2))
        choose(&choices, "FRAGMENT_SIZE", spread(pl_max(256, world.largest / 256), 32 * KIB));
    if (!one_in(4))
        choose(&choices, "RENDEZVOUS_THRESHOLD", spread(1, world.largest));
    if (one_in(4))
        choose(&choices, "TCP_STREAMS", 2 + below(2));
    if (one_in(8))
        choose(&choices, "TCP_ZERO_COPY", 0);
    if (one_in(4))
        choose(&choices, "UNEXPECTED_BUDGET", below(64 * KIB));
    choices.list[choices.count] = NULL;
    plait_context_options options = {.struct_size = sizeof options, .settings = choices.list};
    REQUIRE(plait_context_open(&options, &actor->context) == PLAIT_OK, "%s", plait_last_error());
}

static void lane_changed(plait_worker *worker, const plait_lane_event *event, void *subject)
{
    (void)worker;
    const struct actor *actor = subject;
    bool is_down = event->change == PLAIT_LANE_DOWN;
    TRACE("%c: lane %s is %s %s", actor->process.name, event->device, is_down ? "down:" : "back",
          is_down ? event->cause : "");
    REQUIRE(!is_down || event->cause[0], "a lane goes down without a cause");
}

static void open_worker(struct actor *actor)
{
    char address[16];
    char name[] = {actor->process.name, '\0'};
    plait_listener *listener;
    plait_worker_options options = {.struct_size = sizeof options, .name = name};
    plait_listener_options listening = {
        .struct_size = sizeof listening, .on_call = bond_take_call, .user_data = actor};
    snprintf(address, sizeof address, ":%u", LISTENER_PORT + actor->index);
    REQUIRE(plait_worker_open(actor->context, &options, &actor->worker) == PLAIT_OK &&
                plait_worker_set_lane_callback(actor->worker, lane_changed, actor) == PLAIT_OK &&
                plait_listener_open(actor->worker, address, &listening, &listener) == PLAIT_OK,
            "%s", plait_last_error());
    size_t size;
    const void *bytes = plait_worker_address(actor->worker, &size);
    memcpy(actor->address, bytes, size);
    actor->id = plait_worker_id(actor->worker);
}

struct actor *actor_start(struct host *host)
{
    struct actor *actor = &world.actors[world.actor_count];
    actor->index = (unsigned)world.actor_count++;
    actor->patience = one_in(3) ? 8 : 1;
    pl_list_init(&actor->chores);
    process_start(&actor->process, (char)('A' + actor->index), host);
    kernel.running = &actor->process;
    TRACE("%c: starts on host %u%s", actor->process.name, host->index, host->mute ? ", mute" : "");
    open_context(actor);
    open_worker(actor);
    if (one_in(2))
        wrap_soon(actor->worker);
    ams_open(actor);
    region_open(actor);
    return actor;
}

static uint64_t counter(const struct actor *actor, const char *name)
{
    uint64_t value = 0;
    REQUIRE(plait_worker_counter(actor->worker, name, &value) == PLAIT_OK, "%s",
            plait_last_error());
    return value;
}

static void add_counters(const struct actor *actor)
{
    for (unsigned rail = 0; rail < network.rail_count; rail++) {
        char name[48];
        snprintf(name, sizeof name, "lanes.tcp/%s.direct_bytes", rail_names[rail]);
        world.totals.lent_bytes += counter(actor, name);
    }
    world.totals.replayed_bytes += counter(actor, "links.replayed_bytes");
    world.totals.refetched_bytes += counter(actor, "links.refetched_bytes");
    world.totals.retired += counter(actor, "links.retired");
    world.totals.failed += counter(actor, "links.failed");
}

/* Keys and calls are the program's, and outlive a worker. */
static void free_handles(const struct actor *actor)
{
    for (size_t i = 0; i < 2 * world.bond_count; i++) {
        struct side *side = &world.bonds[i / 2].sides[i % 2];
        if (side->actor != actor)
            continue;
        plait_key_close(side->key);
        side->key = NULL;
        side->endpoint = NULL;
        if (i % 2 == 1) {
            plait_call_reject(side->bond->call, NULL);
            side->bond->call = NULL;
        }
    }
}

plait_status actor_leave(struct actor *actor, int timeout_ms)
{
    TRACE("%c: closes its worker", actor->process.name);
    kernel.running = &actor->process;
    actor->leaving = true;
    chores_drop(actor);
    add_counters(actor);
    plait_status status = plait_worker_close(actor->worker, timeout_ms);
    actor->worker = NULL;
    free_handles(actor);
    region_close(actor);
    REQUIRE(plait_context_close(actor->context) == PLAIT_OK, "%s", plait_last_error());
    REQUIRE(process_descriptors(&actor->process) == 0, "%c leaves descriptors open",
            actor->process.name);
    LIST_EACH (node, &world.operations)
        REQUIRE(operation_at(node)->actor != actor, "%c's %s outlives its worker",
                actor->process.name, operation_at(node)->name);
    return status;
}
