/* The greetings of greeting.h. */
#include "link/greeting.h"

#include "link/channel.h"

#include <plait/listener.h>

_Static_assert(64 + PLAIT_CALL_DATA_MAX + PLAIT_ADDRESS_MAX <= GREETING_MAX,
               "a call fits in a greeting");

static const char damaged[] = "the greeting is damaged";
static const char no_version[] = "the two sides speak different versions of Plait's protocol";

static void say(struct lane *lane, const uint8_t *greeting, const uint8_t *end)
{
    lane->ops->greet(lane, greeting, (size_t)(end - greeting));
}

static uint8_t *write_opening(uint8_t *at, enum greeting_kind kind)
{
    at = pl_write(pl_write(at, 1, kind), 4, WIRE_MAGIC);
    return pl_write(pl_write(at, 2, WIRE_OLDEST), 2, WIRE_VERSION);
}

static unsigned rail_of(const struct lane *lane)
{
    return lane->device ? lane->device->rail : RAIL_NONE;
}

static uint8_t *write_terms(uint8_t *at, const struct lane *lane)
{
    at = pl_write(at, 8, WIRE_FEATURES);
    at = pl_write(at, 4, pl_setting(lane->site, SETTING_WINDOW));
    at = pl_write(at, 8, lane->link->connection->session);
    return pl_write(at, 1, rail_of(lane));
}

static uint8_t *write_address(uint8_t *at, const struct lane *lane)
{
    const struct address *own = &lane->link->links->address;
    return pl_write_bytes(at, own->bytes, own->size);
}

void pl_greet(struct lane *lane, enum greeting_kind kind)
{
    lane->ops->greet(lane, &(uint8_t){(uint8_t)kind}, 1);
}

void pl_greet_hello(struct lane *lane)
{
    const struct link *link = lane->link;
    uint8_t greeting[GREETING_MAX];
    uint8_t *at = write_terms(write_opening(greeting, GREETING_HELLO), lane);
    at = pl_write(at, 8, pl_address_view(link->address).worker);
    at = pl_write(at, 8, link->call ? pl_link_peer(link) ^ 1 : 0);
    at = pl_write(at, 8, lane->peer.session);
    at = pl_write(pl_write(at, 4, lane->id), 1, lane->stream);
    say(lane, greeting, write_address(at, lane));
}

void pl_greet_welcome(struct lane *lane)
{
    uint8_t greeting[32] = {GREETING_WELCOME};
    say(lane, greeting, write_terms(pl_write(greeting + 1, 2, WIRE_VERSION), lane));
}

void pl_greet_farewell(struct lane *lane, enum parting parting)
{
    const struct channel *channel = lane->link->connection->channel;
    uint8_t greeting[16] = {GREETING_FAREWELL, (uint8_t)parting};
    say(lane, greeting, pl_write(greeting + 2, 8, channel ? pl_channel_received(channel) : 0));
}

void pl_greet_call(struct lane *lane, const void *data, size_t size)
{
    uint8_t greeting[GREETING_MAX];
    uint8_t *at = pl_write(write_opening(greeting, GREETING_CALL), 8, pl_link_peer(lane->link) ^ 1);
    say(lane, greeting, write_address(pl_write_bytes(pl_write(at, 2, size), data, size), lane));
}

void pl_greet_accept(struct lane *lane)
{
    uint8_t greeting[GREETING_MAX] = {GREETING_ACCEPT, (uint8_t)rail_of(lane)};
    say(lane, greeting, write_address(greeting + 2, lane));
}

size_t pl_greeting_refusal(char *greeting, enum refusal refusal, const char *sentence)
{
    struct text text = pl_text(greeting + 2, REFUSAL_MAX - 2);
    greeting[0] = GREETING_REFUSE;
    greeting[1] = (char)refusal;
    pl_text_add(&text, "%.200s", sentence);
    return 2 + text.length;
}

void pl_greet_refuse(struct lane *lane, enum refusal refusal, const char *sentence)
{
    char greeting[REFUSAL_MAX];
    pl_log(&lane->site->log, refusal == REFUSAL_TWIN ? LOG_DEBUG : LOG_INFO,
           "refused a connection: %s", sentence);
    lane->ops->greet(lane, greeting, pl_greeting_refusal(greeting, refusal, sentence));
    pl_link_close_lane(lane);
}

/* The acceptor picks the newest version that both speak. */
static bool read_opening(struct reader *reader)
{
    uint64_t magic = pl_read(reader, 4);
    uint64_t oldest = pl_read(reader, 2);
    uint64_t newest = pl_read(reader, 2);
    return magic == WIRE_MAGIC && pl_max(oldest, WIRE_OLDEST) <= pl_min(newest, WIRE_VERSION);
}

/* A feature is used only if both sides have it, and this version has none. */
static bool read_terms(struct reader *reader, struct terms *terms)
{
    pl_read(reader, 8);
    terms->window = pl_read(reader, 4);
    terms->session = pl_read(reader, 8);
    terms->rail = (unsigned)pl_read(reader, 1);
    return !reader->overrun && terms->window >= WINDOW_SMALLEST && terms->session != 0;
}

static bool read_address(const struct reader *reader, struct address *address)
{
    return !reader->overrun && pl_address_parse(reader->at, reader->left, address) == PLAIT_OK;
}

const char *pl_greeting_hello(struct reader *reader, struct hello *hello)
{
    if (!read_opening(reader))
        return no_version;
    bool sound = read_terms(reader, &hello->terms);
    hello->target = pl_read(reader, 8);
    hello->call = pl_read(reader, 8);
    hello->joins = pl_read(reader, 8);
    hello->lane = (uint32_t)pl_read(reader, 4);
    hello->stream = (unsigned)pl_read(reader, 1);
    return sound && hello->stream < STREAMS_MAX && read_address(reader, &hello->address) ? NULL
                                                                                         : damaged;
}

const char *pl_greeting_welcome(struct reader *reader, struct terms *terms)
{
    uint64_t version = pl_read(reader, 2);
    if (version < WIRE_OLDEST || version > WIRE_VERSION)
        return no_version;
    return read_terms(reader, terms) ? NULL : damaged;
}

const char *pl_greeting_call(struct reader *reader, struct calling *calling)
{
    if (!read_opening(reader))
        return no_version;
    calling->call = pl_read(reader, 8);
    calling->data_size = pl_read(reader, 2);
    calling->data = pl_read_bytes(reader, calling->data_size);
    bool sound = calling->call % 2 == 1 && calling->data_size <= PLAIT_CALL_DATA_MAX;
    return sound && read_address(reader, &calling->address) ? NULL : damaged;
}

const char *pl_greeting_accept(struct reader *reader, unsigned *rail, struct address *address)
{
    *rail = (unsigned)pl_read(reader, 1);
    return read_address(reader, address) ? NULL : damaged;
}
