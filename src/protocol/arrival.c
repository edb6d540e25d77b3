/* The arrivals and held messages of arrival.h, and the frames that continue or call them off. */
#include "protocol/arrival.h"

#include "protocol/budget.h"

enum { SMALL_MESSAGE = 2 * CACHE_LINE }; /* with its bytes */

_Static_assert((int)COUNTERS_RENDEZVOUS - COUNTERS_INLINE == FORM_ANNOUNCE,
               "counters follow forms");

bool pl_arrival_read(struct link *link, const struct frame *frame, size_t head_size,
                     struct arrival *arrival)
{
    struct reader reader = pl_reader(frame->body, frame->size);
    enum form form = (enum form)((frame->type - FRAME_MESSAGE) % FORM_COUNT);
    arrival->link = link;
    arrival->service = (enum service)((frame->type - FRAME_MESSAGE) / FORM_COUNT);
    arrival->form = form;
    arrival->info = (plait_tag_info){frame->word, frame->size - head_size, pl_link_peer(link)};
    arrival->offer = (struct offer){0};
    arrival->head_size = head_size;
    if (form >= FORM_FIRST) {
        arrival->info.size = pl_read(&reader, 8);
        arrival->offer.id = pl_read(&reader, 8);
    }
    if (form == FORM_ANNOUNCE) {
        arrival->offer.place = pl_read(&reader, 8);
        arrival->offer.epoch = pl_read(&reader, 8);
    }
    arrival->head = pl_read_bytes(&reader, head_size);
    arrival->keys =
        pl_offer_has_keys(link, &arrival->offer) ? pl_read_bytes(&reader, KEYS_SIZE) : NULL;
    arrival->data = reader;
    /* Only a tagged or an active message can be synchronous. */
    bool offer_fits = form == FORM_ANNOUNCE
                          ? arrival->offer.id != 0
                          : arrival->service == SERVICE_TAG || arrival->service == SERVICE_AM ||
                                !arrival->offer.id;
    /* An answer may pass between the fragments of a message, and so has none itself. */
    bool in_turn = arrival->service == SERVICE_ANSWER ? form != FORM_FIRST : !link->assembling;
    if (reader.overrun || arrival->info.size > PTRDIFF_MAX || reader.left > arrival->info.size ||
        !offer_fits || !in_turn) {
        pl_link_refuse(link, "a message that is damaged or out of turn");
        return false;
    }
    pl_count_received(pl_counters(pl_engine(link)), COUNTERS_INLINE + form, arrival->info.size);
    return true;
}

/* Into requests. */

void pl_end_receive(struct engine *engine, struct request *request, plait_status status,
                    const struct link *link)
{
    struct completions *completions = &engine->completions;
    const plait_tag_info *info = &request->info;
    if (status != PLAIT_OK && link && pl_link_failed(link))
        pl_request_fail(completions, request, status, "a message did not arrive whole: %s",
                        pl_link_error(link));
    else if (status == PLAIT_ERR_CANCELED)
        pl_request_fail(
            completions, request, status,
            "a message of %zu bytes did not arrive whole: the connection to " PEER_FORMAT
            " was closed here first",
            info->size, info->source);
    else if (status != PLAIT_OK)
        pl_request_fail(completions, request, status,
                        "a message of %zu bytes did not arrive whole: " PEER_FORMAT " %s first",
                        info->size, info->source,
                        status == PLAIT_ERR_PEER_CLOSED ? "gave it up, or closed," : "was lost");
    else if (pl_buffer_failed(&request->buffer))
        pl_request_fail(completions, request, pl_buffer_error(&request->buffer),
                        "a message from " PEER_FORMAT " could not be stored: %s", info->source,
                        pl_buffer_cause(&request->buffer));
    else if (info->size > request->buffer.size)
        pl_request_fail(completions, request, PLAIT_ERR_TRUNCATED,
                        "a message of %zu bytes from " PEER_FORMAT
                        " was cut to the buffer's %zu; give it a larger one",
                        info->size, info->source, request->buffer.size);
    else
        pl_request_end(completions, request, PLAIT_OK);
}

static void fetch_ended(struct operation *operation, plait_status status)
{
    struct request *request = pl_request_of(operation);
    request->receive.taken(pl_engine(request->transfer.link), request, status,
                           request->transfer.link);
}

/* Gets `size` bytes of an offer, none for a synchronous send. */
static void fetch(struct link *link, struct request *request, const struct offer *offer,
                  const uint8_t *keys, size_t size)
{
    pl_request_operation(request, fetch_ended);
    pl_bulk_fetch(link, &request->transfer, offer, keys, &request->buffer,
                  pl_min(size, request->buffer.size));
}

static void untie(plait_message *message, enum message_state state)
{
    if (message->link)
        pl_list_remove(&message->node);
    message->link = NULL;
    message->state = state & 7;
}

static void tell_assembled(struct link *link, plait_message *message)
{
    void (*assembled)(struct link *, plait_message *) =
        pl_engine(link)->assembled[message->service];
    if (assembled)
        assembled(link, message);
}

/* The bytes fit. */
static void assemble(struct link *link, const uint8_t *data, size_t size)
{
    struct assembly *assembly = &link->connection->assembly;
    struct request *request = assembly->request;
    plait_message *message = assembly->message;
    if (request)
        pl_buffer_write(&request->buffer, assembly->arrived, data, size);
    else
        pl_copy(pl_message_data(message) + assembly->arrived, data, size);
    assembly->arrived += size;
    if (assembly->arrived < assembly->size)
        return;

    struct offer offer = {.id = assembly->offer};
    *assembly = (struct assembly){0};
    link->assembling = false;
    if (request && offer.id) {
        fetch(link, request, &offer, NULL, 0);
    } else if (request) {
        request->receive.taken(pl_engine(link), request, PLAIT_OK, link);
    } else if (offer.id) {
        message->state = MESSAGE_OWED;
        tell_assembled(link, message);
    } else {
        untie(message, MESSAGE_WHOLE);
        tell_assembled(link, message);
    }
}

static void start_assembly(const struct arrival *arrival, struct request *request,
                           plait_message *message)
{
    arrival->link->assembling = true;
    arrival->link->connection->assembly =
        (struct assembly){request, message, arrival->info.size, 0, arrival->offer.id};
    assemble(arrival->link, arrival->data.at, arrival->data.left);
}

void pl_arrival_take(const struct arrival *arrival, struct request *request, taken_handler taken)
{
    request->receive.taken = taken;
    if (arrival->form == FORM_ANNOUNCE) {
        fetch(arrival->link, request, &arrival->offer, arrival->keys, arrival->info.size);
    } else if (arrival->form == FORM_FIRST) {
        start_assembly(arrival, request, NULL);
    } else {
        pl_buffer_write(&request->buffer, 0, arrival->data.at, arrival->data.left);
        taken(pl_engine(arrival->link), request, PLAIT_OK, arrival->link);
    }
}

/* Held messages. */

/* The memory of a held message. One that was offered may hold keys. */
static size_t size_of(size_t head_size, size_t size, bool offered)
{
    return sizeof(plait_message) + head_size + (offered ? KEYS_SIZE : size);
}

/* What that counts for in the budget. */
static size_t cost_of(size_t size)
{
    return pl_max(size, SMALL_MESSAGE) + sizeof(struct match_entry);
}

plait_message *pl_arrival_hold(const struct arrival *arrival, struct list *owner)
{
    struct link *link = arrival->link;
    struct engine *engine = pl_engine(link);
    struct match_queue *unexpected = &engine->inbox.unexpected;
    size_t keys_size = arrival->keys ? KEYS_SIZE : 0;
    size_t size = size_of(arrival->head_size, arrival->info.size, arrival->form == FORM_ANNOUNCE);
    if (!pl_budget_take(link, cost_of(size)))
        return NULL;
    plait_message *message = NULL;
    if (owner || pl_match_ensure_room(unexpected))
        message = size <= SMALL_MESSAGE ? pl_slabs_take(&engine->small_messages) : malloc(size);
    if (!message) {
        pl_budget_refund(link, cost_of(size));
        pl_link_fail(
            link, PLAIT_ERR_NO_MEMORY,
            "was given up: no memory is left to hold its message of %zu bytes; receive sooner",
            arrival->info.size);
        return NULL;
    }
    *message = (plait_message){.info = arrival->info,
                               .head_size = (uint16_t)arrival->head_size,
                               .service = arrival->service & 7,
                               .unexpected = !owner,
                               .offered = arrival->form == FORM_ANNOUNCE,
                               .offer = arrival->offer};
    pl_copy(message->bytes, arrival->head, arrival->head_size);
    if (owner)
        pl_list_append(owner, &message->owner_node);
    else
        pl_match_append(unexpected, pl_message_pattern(&arrival->info), &message->item);
    if (arrival->form < FORM_FIRST) {
        pl_copy(pl_message_data(message), arrival->data.at, arrival->data.left);
        return message;
    }
    message->state = arrival->form == FORM_FIRST ? MESSAGE_ARRIVING : MESSAGE_ANNOUNCED;
    message->link = link;
    pl_copy(pl_message_data(message), arrival->keys, keys_size);
    pl_list_append(&link->connection->held, &message->node);
    if (arrival->form == FORM_FIRST)
        start_assembly(arrival, NULL, message);
    return message;
}

static void discard(struct engine *engine, plait_message *message)
{
    untie(message, MESSAGE_BROKEN);
    size_t size = size_of(message->head_size, message->info.size, message->offered);
    pl_budget_give(engine, message->info.source, cost_of(size));
    if (message->unexpected)
        pl_match_remove(&engine->inbox.unexpected, &message->item);
    else
        pl_list_remove(&message->owner_node);
    if (size <= SMALL_MESSAGE)
        pl_slabs_give(&engine->small_messages, message);
    else
        free(message);
}

void pl_message_drop(struct engine *engine, plait_message *message)
{
    if (message->state == MESSAGE_ANNOUNCED || message->state == MESSAGE_OWED)
        pl_link_tell(message->link, FRAME_DONE, message->offer.id);
    discard(engine, message);
}

void pl_message_take(struct engine *engine, plait_message *message, struct request *request,
                     taken_handler taken)
{
    /* `taken` may look at what else is held, so the message goes first. */
    plait_message held = *message;
    struct assembly *assembly =
        held.state == MESSAGE_ARRIVING ? &held.link->connection->assembly : NULL;
    uint8_t keys[KEYS_SIZE];
    bool keyed = held.state == MESSAGE_ANNOUNCED && pl_offer_has_keys(held.link, &held.offer);
    if (keyed)
        memcpy(keys, pl_message_data(message), sizeof keys);
    request->receive.taken = taken;
    if (held.state <= MESSAGE_ARRIVING)
        pl_buffer_write(&request->buffer, 0, pl_message_data(message),
                        assembly ? assembly->arrived : held.info.size);
    discard(engine, message);
    if (assembly) {
        assembly->request = request;
        assembly->message = NULL;
    } else if (held.link) {
        fetch(held.link, request, &held.offer, keyed ? keys : NULL,
              held.state == MESSAGE_OWED ? 0 : held.info.size);
    } else {
        taken(engine, request, held.state == MESSAGE_WHOLE ? PLAIT_OK : (plait_status)held.failure,
              NULL);
    }
}

/* The sender will say no more about the message. One that lacks data stays in its place, so that
 * the receive which would have taken it gets an error rather than a later message. */
static void orphan(plait_message *message, plait_status status)
{
    message->failure = (int8_t)status;
    untie(message, message->state == MESSAGE_OWED ? MESSAGE_WHOLE : MESSAGE_BROKEN);
}

/* Frames. */

static enum reading fragment_frame(struct link *link, const struct frame *frame)
{
    const struct assembly *assembly = &link->connection->assembly;
    if (!link->assembling || frame->word != assembly->arrived ||
        frame->size > assembly->size - assembly->arrived)
        return pl_link_refuse(link, "a fragment that continues no message");
    bool was_posted = assembly->request;
    assemble(link, frame->body, frame->size);
    return was_posted && !link->assembling && !pl_link_failed(link) ? READ_LATER
                                                                    : pl_reading_on(link);
}

static void stop_assembling(struct link *link, struct connection *connection, plait_status status)
{
    struct assembly assembly = connection->assembly;
    connection->assembly = (struct assembly){0};
    link->assembling = false;
    if (assembly.request)
        assembly.request->receive.taken(pl_engine(link), assembly.request, status, link);
    if (assembly.message) {
        orphan(assembly.message, status);
        tell_assembled(link, assembly.message);
    }
}

static plait_message *held_under(struct link *link, uint64_t offer)
{
    LIST_EACH (node, &link->connection->held)
        if (CONTAINER_OF(node, plait_message, node)->offer.id == offer)
            return CONTAINER_OF(node, plait_message, node);
    return NULL;
}

/* An offer that is found nowhere has been received meanwhile. */
static enum reading withdraw_frame(struct link *link, const struct frame *frame)
{
    bool unfinished = link->assembling && link->connection->assembly.offer == frame->word;
    plait_message *message =
        unfinished ? link->connection->assembly.message : held_under(link, frame->word);
    bool unseen = message && message->unexpected;
    if (unfinished)
        stop_assembling(link, link->connection, PLAIT_ERR_PEER_CLOSED);
    else if (message)
        orphan(message, PLAIT_ERR_PEER_CLOSED);
    else
        pl_bulk_withdrawn(link, frame->word);
    if (unseen)
        discard(pl_engine(link), message);
    return READ_ON;
}

/* A sender asks only after the last of the message's frames. */
static enum reading cancel_frame(struct link *link, const struct frame *frame)
{
    plait_message *message = held_under(link, frame->word);
    if (message && message->unexpected && message->state != MESSAGE_ARRIVING) {
        discard(pl_engine(link), message);
        pl_link_tell(link, FRAME_DECLINE, frame->word);
    }
    return READ_ON;
}

void pl_arrivals_link_lost(struct link *link, struct connection *connection)
{
    plait_status status = pl_link_failed(link) ? link->status : PLAIT_ERR_PEER_CLOSED;
    const plait_message *unfinished = connection->assembly.message;
    /* The others go first, so that no service is told while one of them still names the link. */
    LIST_EACH (node, &connection->held)
        if (CONTAINER_OF(node, plait_message, node) != unfinished)
            orphan(CONTAINER_OF(node, plait_message, node), status);
    stop_assembling(link, connection, status);
}

void pl_arrivals_open(struct engine *engine)
{
    frame_handler *handlers = engine->links.site.frame_handlers;
    handlers[FRAME_FRAGMENT] = fragment_frame;
    handlers[FRAME_WITHDRAW] = withdraw_frame;
    handlers[FRAME_CANCEL] = cancel_frame;
    pl_slabs_init(&engine->small_messages, SMALL_MESSAGE);
}
