/* The greetings of greeting.h. */
#include "link/greeting.h"

#include "link/admission.h"
#include "link/call.h"
#include "link/channel.h"

_Static_assert(64 + PROOF_SIZE + PLAIT_CALL_DATA_MAX + PLAIT_ADDRESS_MAX <= GREETING_MAX,
               "a call fits in a greeting");

const char pl_greeting_damaged[] = "the greeting is damaged";
const char pl_greeting_no_version[] = "the two sides speak different versions of Plait's protocol";
const char pl_greeting_no_listener[] = "this port is a worker's own, and no listener's";
const char pl_greeting_out_of_turn[] = "a greeting came out of turn";

void pl_greet_with(struct lane *lane, const uint8_t *greeting, const uint8_t *end)
{
    lane->ops->greet(lane, greeting, (size_t)(end - greeting));
}

uint8_t *pl_greeting_write_opening(uint8_t *at, enum greeting_kind kind)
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
    at = pl_write(pl_write(at, 7, WIRE_FEATURES), 1, lane->link->connection->began_full);
    at = pl_write(at, 4, pl_setting(lane->site, SETTING_WINDOW));
    at = pl_write(at, 8, lane->link->connection->session);
    return pl_write(at, 1, rail_of(lane));
}

static uint8_t *write_address(uint8_t *at, const struct lane *lane, bool veiled)
{
    const struct link *link = lane->link;
    const struct address *own = &link->links->address;
    uint8_t pass[SECRET_SIZE];
    pl_pass_make(own->bytes + ADDRESS_SECRET_AT, pl_link_peer(link), pass);
    if (veiled)
        pl_pass_veil(lane, pass);
    return pl_address_write(at, own, pass);
}

void pl_greet(struct lane *lane, enum greeting_kind kind)
{
    lane->ops->greet(lane, &(uint8_t){(uint8_t)kind}, 1);
}

void pl_greet_hello(struct lane *lane)
{
    uint8_t greeting[GREETING_MAX] = {GREETING_HELLO};
    uint8_t *at = write_terms(pl_admission_prove(lane, greeting + 1), lane);
    at = pl_write(at, 8, lane->peer.session);
    at = pl_write(pl_write(at, 4, lane->id), 1, lane->stream);
    pl_greet_with(lane, greeting, write_address(at, lane, true));
}

void pl_greet_welcome(struct lane *lane)
{
    uint8_t greeting[32] = {GREETING_WELCOME};
    pl_greet_with(lane, greeting, write_terms(greeting + 1, lane));
}

void pl_greet_farewell(struct lane *lane, enum parting parting)
{
    const struct channel *channel = lane->link->connection->channel;
    uint8_t greeting[16] = {GREETING_FAREWELL, (uint8_t)parting};
    pl_greet_with(lane, greeting,
                  pl_write(greeting + 2, 8, channel ? pl_channel_received(channel) : 0));
}

void pl_greet_call(struct lane *lane)
{
    const struct call *call = lane->link->call;
    uint8_t greeting[GREETING_MAX];
    uint8_t *at = pl_admission_prove(lane, pl_greeting_write_opening(greeting, GREETING_CALL));
    at = pl_write(pl_write(at, 8, pl_link_peer(lane->link) ^ 1), 2, call->data_size);
    at = pl_write_bytes(at, call->data, call->data_size);
    pl_greet_with(lane, greeting, write_address(at, lane, false));
}

void pl_greet_accept(struct lane *lane)
{
    uint8_t greeting[GREETING_MAX] = {GREETING_ACCEPT, (uint8_t)rail_of(lane)};
    pl_greet_with(lane, greeting, write_address(greeting + 2, lane, false));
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
const char *pl_greeting_read_opening(struct reader *reader)
{
    uint64_t magic = pl_read(reader, 4);
    uint64_t oldest = pl_read(reader, 2);
    uint64_t newest = pl_read(reader, 2);
    bool fits = magic == WIRE_MAGIC && pl_max(oldest, WIRE_OLDEST) <= pl_min(newest, WIRE_VERSION);
    return fits ? NULL : pl_greeting_no_version;
}

/* A feature is used only if both sides have it, and this version has none. */
static bool read_terms(struct reader *reader, struct terms *terms)
{
    pl_read(reader, 7);
    terms->full = pl_read(reader, 1) != 0;
    terms->window = pl_read(reader, 4);
    terms->session = pl_read(reader, 8);
    terms->rail = (unsigned)pl_read(reader, 1);
    return !reader->overrun && terms->window >= WINDOW_SMALLEST && terms->session != 0;
}

static bool read_address(const struct reader *reader, struct address *address)
{
    return !reader->overrun && pl_address_parse(reader->at, reader->left, address) == PLAIT_OK;
}

const char *pl_greeting_hello(struct lane *lane, struct reader *reader, struct hello *hello)
{
    const struct admission *admission = &lane->admission;
    const char *fault = pl_admission_check(lane, reader, false);
    if (fault)
        return fault;
    bool sound = read_terms(reader, &hello->terms);
    hello->joins = pl_read(reader, 8);
    hello->lane = (uint32_t)pl_read(reader, 4);
    hello->stream = (unsigned)pl_read(reader, 1);
    struct address *address = &hello->address;
    if (!sound || hello->stream >= STREAMS_MAX || !read_address(reader, address) ||
        (!(admission->name & CALL_ID) &&
         (address->worker != admission->name || address->worker == lane->site->id)))
        return pl_greeting_damaged;
    address->bytes = memcpy(hello->address_bytes, address->bytes, address->size);
    pl_pass_veil(lane, hello->address_bytes + ADDRESS_SECRET_AT);
    return NULL;
}

const char *pl_greeting_welcome(struct reader *reader, struct terms *terms)
{
    return read_terms(reader, terms) ? NULL : pl_greeting_damaged;
}

const char *pl_greeting_call(struct lane *lane, struct reader *reader, struct calling *calling)
{
    const char *fault = pl_greeting_read_opening(reader);
    if (!fault)
        fault = pl_admission_check(lane, reader, true);
    if (fault)
        return fault;
    calling->call = pl_read(reader, 8);
    calling->data_size = pl_read(reader, 2);
    calling->data = pl_read_bytes(reader, calling->data_size);
    bool sound = calling->call & CALL_ID && calling->call % 2 == 1 &&
                 calling->data_size <= PLAIT_CALL_DATA_MAX;
    return sound && read_address(reader, &calling->address) ? NULL : pl_greeting_damaged;
}

const char *pl_greeting_accept(struct reader *reader, unsigned *rail, struct address *address)
{
    *rail = (unsigned)pl_read(reader, 1);
    return read_address(reader, address) ? NULL : pl_greeting_damaged;
}
