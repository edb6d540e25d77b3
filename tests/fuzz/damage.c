/* Changing what the victim and the rogue send, and making things up. Damage starts from real
 * frames and greetings, so the ids, keys, signatures and proofs in them are right until an edit
 * says otherwise. */
#include "fuzz/bridge.h"
#include "fuzz/world.h"
#include "link/channel.h"
#include "sim/tcp.h"
#include "transport/packets.h"

#include <errno.h>

enum { BODY_MAX = 6000, KEPT_BYTES = 256, HISTORY_MAX = 32, AMBUSHES_MAX = 8 };

/* A frame, or in `body` alone a greeting or a packet. */
struct specimen {
    uint64_t type, word;
    size_t size;
    uint8_t body[BODY_MAX];
};

struct memento {
    uint64_t type, word;
    size_t size;
    uint8_t start[KEPT_BYTES];
};

struct history {
    struct memento list[HISTORY_MAX];
    size_t count;
};

enum field { FIELD_TYPE, FIELD_WORD, FIELD_SIZE, FIELD_1, FIELD_2, FIELD_4, FIELD_8, FIELD_WHOLE };

struct edit {
    enum field field;
    size_t offset;
    bool adds;
    uint64_t value;
};

struct ambush {
    bool is_set, greeting;
    unsigned skipped, deliveries;
    struct edit edit;
};

static struct {
    frame_handler frame_handlers[FRAME_TYPE_COUNT];
    struct lane_handlers real, tapped;
    struct history frames, greetings;
    struct ambush ambushes[AMBUSHES_MAX];
    size_t ambush_count;
    uint64_t fetch; /* the victim's latest */
    bool deaf;
} damage;

static void remember(struct history *history, const struct frame *frame)
{
    struct memento *memento = &history->list[history->count++ % HISTORY_MAX];
    *memento = (struct memento){frame->type, frame->word, frame->size, {0}};
    pl_copy(memento->start, frame->body, pl_min(frame->size, KEPT_BYTES));
}

/* One that is older than all is empty. */
static const struct memento *recall(const struct history *history, size_t age)
{
    return &history->list[(history->count - 1 - age) % HISTORY_MAX];
}

static void resize(struct specimen *specimen, size_t size)
{
    size = pl_min(size, BODY_MAX);
    if (size > specimen->size)
        memset(specimen->body + specimen->size, 0, size - specimen->size);
    specimen->size = size;
}

static void fill(struct specimen *specimen, const struct frame *frame)
{
    specimen->type = frame->type;
    specimen->word = frame->word;
    specimen->size = pl_min(frame->size, BODY_MAX);
    pl_copy(specimen->body, frame->body, specimen->size);
}

static void revive(struct specimen *specimen, const struct memento *memento)
{
    fill(specimen, &(struct frame){memento->word, memento->start, pl_min(memento->size, KEPT_BYTES),
                                   (uint32_t)memento->type});
    resize(specimen, memento->size);
}

/* Edits. */

/* A small number, one near a power of two, a word that has passed, or any. */
static uint64_t read_value(struct reader *input, unsigned kind)
{
    unsigned byte = next_byte(input);
    const struct memento *memento = recall(&damage.frames, byte / 8);
    if (kind == 0)
        return (uint64_t)(int64_t)(int8_t)byte;
    if (kind == 1)
        return (UINT64_C(1) << byte % 64) - byte / 64;
    if (kind == 2)
        return byte % 8 ? pl_load(memento->start + (size_t)8 * (byte % 8 - 1), 8) : memento->word;
    return pl_read(input, 1 + byte % 8);
}

static struct edit read_edit(struct reader *input)
{
    unsigned form = next_byte(input);
    struct edit edit = {.field = (enum field)(form % 8), .adds = form & 8};
    if (edit.field > FIELD_SIZE)
        edit.offset = edit.field == FIELD_WHOLE ? 8 * (next_byte(input) % 8) : next_byte(input);
    edit.value = read_value(input, form / 16 % 4);
    return edit;
}

static void apply(const struct edit *edit, struct specimen *specimen)
{
    if (edit->field == FIELD_TYPE) {
        specimen->type = (edit->value + edit->adds * specimen->type) % (FRAME_TYPE_COUNT + 1);
    } else if (edit->field == FIELD_WORD) {
        specimen->word = edit->value + edit->adds * specimen->word;
    } else if (edit->field == FIELD_SIZE) {
        resize(specimen, edit->value + edit->adds * specimen->size);
    } else {
        size_t width = pl_min((size_t)1 << (edit->field - FIELD_1), 8);
        size_t offset = edit->offset % pl_max(specimen->size, 1);
        uint8_t *at = specimen->body + offset;
        resize(specimen, pl_max(specimen->size, offset + width));
        pl_store(at, width, edit->value + edit->adds * pl_load(at, width));
    }
}

/* An address that ends a greeting gets the right check again. */
static void apply_to_greeting(const struct edit *edit, struct specimen *greeting)
{
    apply(edit, greeting);
    for (size_t at = 0; at + ADDRESS_HEAD < greeting->size; at++)
        if (pl_record_size(greeting->body + at) == greeting->size - at)
            repair_record(greeting->body + at, greeting->size - at);
}

static void apply_some(struct reader *input, struct specimen *specimen,
                       void (*apply_one)(const struct edit *, struct specimen *))
{
    world.damaged = true;
    for (unsigned count = next_byte(input) % 8; count > 0; count--) {
        struct edit edit = read_edit(input);
        apply_one(&edit, specimen);
    }
}

/* Ambushes. */

void damage_ambush(struct reader *input, bool greeting)
{
    static const unsigned deliveries[] = {1, 1, 1, 1, 1, 1, 0, 2};
    unsigned form = next_byte(input);
    damage.ambushes[damage.ambush_count++ % AMBUSHES_MAX] =
        (struct ambush){true, greeting, form % 16, deliveries[form / 32], read_edit(input)};
}

/* Returns how often to deliver it. */
static unsigned waylay(struct specimen *specimen, bool greeting)
{
    unsigned deliveries = 1;
    for (struct ambush *at = damage.ambushes; at < damage.ambushes + AMBUSHES_MAX; at++) {
        if (!at->is_set || at->greeting != greeting || at->skipped-- > 0)
            continue;
        at->is_set = false;
        world.damaged = true;
        if (at->deliveries == 1)
            (greeting ? apply_to_greeting : apply)(&at->edit, specimen);
        deliveries *= at->deliveries;
    }
    return deliveries;
}

static bool is_bystanders(const struct link *link)
{
    return link && pl_link_peer(link) == plait_worker_id(world.actors[BYSTANDER].worker);
}

static enum reading deliver(struct link *link, const struct frame *frame)
{
    TRACE("%c gets frame %u, word %#" PRIx64 ", size %zu", kernel.running->name, frame->type,
          frame->word, frame->size);
    return damage.frame_handlers[frame->type < FRAME_TYPE_COUNT ? frame->type : 0](link, frame);
}

static enum reading tap_frame(struct link *link, const struct frame *frame)
{
    bool at_rogue = kernel.running == &world.actors[ROGUE].process;
    if (is_bystanders(link) || frame->size > BODY_MAX)
        return deliver(link, frame);
    remember(&damage.frames, frame);
    if (at_rogue && frame->type == FRAME_FETCH && frame->size >= FETCH_SIZE)
        damage.fetch = pl_load(frame->body + 8, 8);
    struct specimen specimen;
    fill(&specimen, frame);
    unsigned deliveries = at_rogue && damage.deaf ? 0 : waylay(&specimen, false);
    uint8_t *body = exact_copy(specimen.body, specimen.size);
    struct frame changed = {specimen.word, body, specimen.size, (uint32_t)specimen.type};
    enum reading reading = READ_ON;
    for (; deliveries > 0 && reading != READ_STOP; deliveries--)
        reading = deliver(link, &changed);
    free(body);
    return reading;
}

/* It is never repeated here, since the first may have closed the lane. */
static void tap_greeting(struct lane *lane, const uint8_t *greeting, size_t size)
{
    struct specimen specimen;
    struct frame frame = {.body = greeting, .size = size};
    fill(&specimen, &frame);
    remember(&damage.greetings, &frame);
    if (!is_bystanders(lane->link) && waylay(&specimen, true) == 0) {
        TRACE("%c loses greeting %u", kernel.running->name, size ? greeting[0] : 0);
        return;
    }
    uint8_t *body = exact_copy(specimen.body, specimen.size);
    TRACE("%c gets greeting %u, size %zu", kernel.running->name, specimen.size ? body[0] : 0,
          specimen.size);
    damage.real.greeting(lane, body, specimen.size);
    free(body);
}

void damage_open(void)
{
    const struct site *model = site_of(&world.actors[VICTIM]);
    memset(&damage, 0, sizeof damage);
    memcpy(damage.frame_handlers, model->frame_handlers, sizeof damage.frame_handlers);
    damage.real = damage.tapped = *model->handlers;
    damage.tapped.greeting = tap_greeting;
    for (unsigned i = 0; i < 2; i++) {
        struct site *site = site_of(&world.actors[i]);
        site->handlers = &damage.tapped;
        for (size_t type = 0; type < FRAME_TYPE_COUNT; type++)
            site->frame_handlers[type] = tap_frame;
    }
}

void damage_close(void)
{
    memset(damage.ambushes, 0, sizeof damage.ambushes);
}

void damage_deafen(bool deaf)
{
    damage.deaf = deaf;
    world.damaged |= deaf;
}

/* Forgeries. */

/* The rogue's link, if that can be written to. */
static struct link *rogues_link(void)
{
    struct link *link = pl_link_find(&act_as(ROGUE)->worker->engine.links,
                                     plait_worker_id(world.actors[VICTIM].worker));
    return link && link->outlet && link->state < LINK_RETIRED ? link : NULL;
}

/* One of its connected sockets, or NULL. */
static struct socket *rogues_socket(size_t choice)
{
    const struct process *process = &act_as(ROGUE)->process;
    struct socket *found = NULL;
    LIST_EACH (node, &sockets) {
        struct socket *socket = CONTAINER_OF(node, struct socket, node);
        if (socket->owner != process || socket->state != ESTABLISHED)
            continue;
        found = socket;
        if (choice-- == 0)
            break;
    }
    return found;
}

static void write_bytes(struct socket *socket, const void *bytes, size_t size)
{
    world.damaged = true;
    for (ssize_t written = 1; socket && size > 0 && written > 0; size -= (size_t)written) {
        written = tcp_write(socket, &(struct iovec){pl_unconst(bytes), size}, 1, false);
        bytes = (const uint8_t *)bytes + (written > 0 ? written : 0);
    }
}

void damage_forge_frame(struct reader *input)
{
    static const unsigned counts[] = {1, 1, 1, 1, 1, 2, 3, 40};
    unsigned form = next_byte(input);
    struct specimen frame;
    revive(&frame, recall(&damage.frames, form % HISTORY_MAX));
    apply_some(input, &frame, apply);
    for (unsigned count = counts[form / HISTORY_MAX]; count > 0; count--) {
        struct link *link = rogues_link();
        if (!link || !pl_outlet_reserve(link->outlet, frame.size))
            return;
        pl_copy(link->outlet->body, frame.body, frame.size);
        link->outlet->commit(link->outlet, (uint32_t)frame.type, frame.word, frame.size);
    }
}

void damage_forge_greeting(struct reader *input)
{
    unsigned form = next_byte(input);
    struct specimen greeting;
    revive(&greeting, recall(&damage.greetings, form % HISTORY_MAX));
    apply_some(input, &greeting, apply_to_greeting);
    struct lane *lane = bridge_lane(site_of(&world.actors[ROGUE]));
    if (lane && form < 128) {
        lane->ops->greet(lane, greeting.body, greeting.size);
        return;
    }
    uint8_t header[PACKET_HEADER];
    struct socket *socket = rogues_socket(form / HISTORY_MAX % 4);
    pl_packet_encode(&(struct packet){.size = greeting.size, .kind = PACKET_GREETING}, header);
    write_bytes(socket, header, sizeof header);
    write_bytes(socket, greeting.body, greeting.size);
}

/* Before its edits it is a chunk of the victim's latest fetch, or holds one frame. */
static void forge_packet(struct reader *input, const struct link *link)
{
    unsigned form = next_byte(input);
    const struct memento *frame = recall(&damage.frames, form / 8);
    struct packet packet = {.size = FRAME_HEADER + pl_min(frame->size, KEPT_BYTES),
                            .kind = PACKET_FRAMES,
                            .acknowledged = pl_channel_received(link->connection->channel),
                            .position = link->outlet->position};
    packet.credit = packet.acknowledged + WINDOW_SMALLEST;
    if (form & 1) {
        packet.kind = PACKET_CHUNK;
        packet.fetch = damage.fetch;
        packet.size = (size_t)16 * next_byte(input);
        packet.position = (size_t)16 * next_byte(input);
    }
    struct specimen bytes;
    fill(&bytes, &(struct frame){0});
    resize(&bytes, PACKET_HEADER + packet.size);
    pl_packet_encode(&packet, bytes.body);
    uint8_t *at = pl_write(bytes.body + PACKET_HEADER, 4, pl_min(frame->size, KEPT_BYTES));
    pl_write_bytes(pl_write(pl_write(at, 4, frame->type), 8, frame->word), frame->start,
                   KEPT_BYTES);
    apply_some(input, &bytes, apply);
    write_bytes(rogues_socket(form / 2 % 4), bytes.body, bytes.size);
}

void damage_forge_carrier(struct reader *input)
{
    const struct link *link = rogues_link();
    if (!link)
        return;
    world.damaged = true;
    if (link->connection->channel) {
        forge_packet(input, link);
        return;
    }
    unsigned form = next_byte(input);
    uint64_t value = read_value(input, form % 4);
    if (form & 4)
        bridge_overstate(link->connection->lane, value);
    else
        bridge_publish(link->connection->lane, (uint32_t)value + (next_byte(input) << 24));
}

void damage_write_junk(struct reader *input)
{
    struct socket *socket = rogues_socket(next_byte(input) % 8);
    size_t size = next_byte(input);
    size = pl_min(size, input->left);
    write_bytes(socket, pl_read_bytes(input, size), size);
}

void damage_reset(struct reader *input)
{
    struct socket *socket = rogues_socket(next_byte(input) % 8);
    if (socket)
        tcp_abort(socket, ECONNABORTED, true);
}
