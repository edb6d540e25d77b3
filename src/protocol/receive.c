/* Takes the frames of tagged messages, and brings messages and receives together. */
#include "protocol/receive.h"

enum { SMALL_MESSAGE = 2 * CACHE_LINE }; /* with its data */

/* Receives. */

static struct request *request_at(struct match_item *item)
{
    return CONTAINER_OF(item, struct request, item);
}

static inline void unpost(struct inbox *inbox, struct request *request)
{
    pl_match_remove(&inbox->posted, &request->item);
    if (request->flow)
        request->flow->receives--;
}

static inline struct pattern pattern_of(const plait_tag_info *info)
{
    return (struct pattern){info->tag, PLAIT_TAG_EXACT, info->source};
}

static inline void take(struct inbox *inbox, struct request *request, const plait_tag_info *info)
{
    request->state.kind = REQUEST_MATCHED;
    request->info = *info;
    unpost(inbox, request);
}

/* Given a turn, the caller may post the next receive before its message has to be held. */
static inline enum reading after_match(const struct inbox *inbox)
{
    return inbox->posted.count > 0 ? READ_ON : READ_LATER;
}

/* Takes the oldest receive that fits the message, if there is one. */
static struct request *match(struct inbox *inbox, const plait_tag_info *info)
{
    struct match_item *item = pl_match_find(&inbox->posted, pattern_of(info));
    if (item)
        take(inbox, request_at(item), info);
    return item ? request_at(item) : NULL;
}

static OUT_OF_LINE void end_truncated(struct engine *engine, struct request *request)
{
    pl_request_fail(&engine->completions, request, PLAIT_ERR_TRUNCATED,
                    "a message of %zu bytes from " PEER_FORMAT
                    " was cut to the buffer's %zu; probe for its size, or post a larger buffer",
                    request->info.size, request->info.source, request->buffer.size);
}

static inline void end_received(struct engine *engine, struct request *request)
{
    if (UNLIKELY(pl_buffer_failed(&request->buffer)))
        pl_request_fail(&engine->completions, request, PLAIT_ERR_CALLBACK,
                        "the unpack callback failed on a message from " PEER_FORMAT,
                        request->info.source);
    else if (UNLIKELY(request->info.size > request->buffer.size))
        end_truncated(engine, request);
    else
        pl_request_end(&engine->completions, request, PLAIT_OK);
}

/* `link` is NULL if it is no longer there to say why. */
static void end_incomplete(struct engine *engine, struct request *request, plait_status status,
                           const struct link *link)
{
    if (link && pl_link_failed(link))
        pl_request_fail(&engine->completions, request, status, "a message did not arrive whole: %s",
                        pl_link_error(link));
    else
        pl_request_fail(&engine->completions, request, status,
                        "a message of %zu bytes did not arrive whole: " PEER_FORMAT " %s",
                        request->info.size, request->info.source,
                        status == PLAIT_ERR_PEER_CLOSED ? "gave it up, or closed, first"
                                                        : "was lost first");
}

static void fetch_ended(struct operation *operation, plait_status status)
{
    struct request *request = pl_request_of(operation);
    struct link *link = request->transfer.link;
    if (status == PLAIT_OK)
        end_received(pl_engine(link), request);
    else
        end_incomplete(pl_engine(link), request, status, link);
}

/* Gets `size` bytes of an offer, none for a synchronous send, and ends the receive. */
static void fetch(struct link *link, struct request *request, const struct offer *offer,
                  size_t size)
{
    pl_request_operation(request, fetch_ended);
    pl_bulk_fetch(link, &request->transfer, offer, &request->buffer,
                  pl_min(size, request->buffer.size));
}

void pl_receive_end_posted(struct engine *engine, struct request *request, plait_status status,
                           const char *error)
{
    unpost(&engine->inbox, request);
    pl_request_fail(&engine->completions, request, status, "%s", error);
}

void pl_receive_end_named(struct flow *source, plait_status status, const char *error)
{
    struct match_queue *posted = &source->engine->inbox.posted;
    for (uint32_t at = posted->first; source->receives > 0; at++) {
        struct match_item *item = posted->entries[at].item;
        if (item && request_at(item)->flow == source)
            pl_receive_end_posted(source->engine, request_at(item), status, error);
    }
}

plait_status pl_receive_expect(struct flow *source)
{
    pl_link_connect(source->link);
    if (pl_link_failed(source->link))
        return FAIL(source->link->status, "%s", pl_link_error(source->link));
    return PLAIT_OK;
}

plait_status pl_receive(struct engine *engine, struct flow *source, uint64_t tag, uint64_t mask,
                        struct request *request)
{
    struct inbox *inbox = &engine->inbox;
    plait_message *message = pl_inbox_find(inbox, pl_receive_pattern(source, tag, mask));
    if (message)
        return pl_receive_held(engine, message, request);
    plait_status status = source ? pl_receive_expect(source) : PLAIT_OK;
    if (engine->links.closing)
        status = FAIL(PLAIT_ERR_CANCELED, "the worker is closing");
    if (status == PLAIT_OK && !pl_match_ensure_room(&inbox->posted))
        status = pl_fail_memory("a posted receive");
    if (status != PLAIT_OK)
        return pl_request_reject(request, status);
    return pl_receive_post(engine, source, tag, mask, request);
}

/* Held messages. */

/* Holds a message with room for `size` bytes of data. Returns NULL if the link has failed. */
static plait_message *hold(struct link *link, const plait_tag_info *info, size_t size)
{
    struct engine *engine = pl_engine(link);
    struct inbox *inbox = &engine->inbox;
    bool pooled = size <= SMALL_MESSAGE - sizeof(plait_message);
    plait_message *message = NULL;
    if (pl_match_ensure_room(&inbox->unexpected))
        message = pooled ? pl_slabs_take(&inbox->small_messages) : malloc(sizeof *message + size);
    if (!message) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY,
                     "was given up: no memory is left to hold its message of %zu bytes; post "
                     "receives sooner",
                     info->size);
        return NULL;
    }
    pl_match_append(&inbox->unexpected, pattern_of(info), &message->item);
    message->info = *info;
    message->state = MESSAGE_WHOLE;
    message->claimed = false;
    message->pooled = pooled;
    message->link = NULL;
    pl_counters(engine)->groups[COUNTERS_MATCHING].values[UNEXPECTED_MESSAGES]++;
    return message;
}

static void tie(plait_message *message, struct link *link, enum message_state state,
                struct offer offer)
{
    message->state = (uint8_t)state;
    message->link = link;
    message->offer = offer;
    pl_list_append(&pl_peer(link)->held, &message->node);
}

static void untie(plait_message *message, enum message_state state)
{
    if (message->link)
        pl_list_remove(&message->node);
    message->link = NULL;
    message->state = (uint8_t)state;
}

static void discard(struct inbox *inbox, plait_message *message)
{
    untie(message, MESSAGE_BROKEN);
    if (message->claimed)
        pl_list_remove(&message->claimed_node);
    else
        pl_match_remove(&inbox->unexpected, &message->item);
    if (message->pooled)
        pl_slabs_give(&inbox->small_messages, message);
    else
        free(message);
}

void pl_inbox_claim(struct inbox *inbox, plait_message *message)
{
    pl_match_remove(&inbox->unexpected, &message->item);
    message->claimed = true;
    pl_list_append(&inbox->claimed, &message->claimed_node);
}

plait_status pl_receive_held(struct engine *engine, plait_message *message, struct request *request)
{
    pl_request_start(request, REQUEST_MATCHED);
    request->info = message->info;
    switch ((enum message_state)message->state) {
    case MESSAGE_WHOLE:
        pl_buffer_write(&request->buffer, 0, message->data, message->info.size);
        end_received(engine, request);
        break;
    case MESSAGE_OWED:
        pl_buffer_write(&request->buffer, 0, message->data, message->info.size);
        fetch(message->link, request, &message->offer, 0);
        break;
    case MESSAGE_ARRIVING:
        pl_buffer_write(&request->buffer, 0, message->data,
                        pl_peer(message->link)->assembly.arrived);
        pl_peer(message->link)->assembly.request = request;
        pl_peer(message->link)->assembly.message = NULL;
        break;
    case MESSAGE_ANNOUNCED:
        fetch(message->link, request, &message->offer, message->info.size);
        break;
    case MESSAGE_BROKEN:
        end_incomplete(engine, request, (plait_status)message->failure, NULL);
        break;
    }
    discard(&engine->inbox, message);
    return pl_request_started(request);
}

/* The sender will say no more about the message. One that lacks data stays in its place, so that
 * the receive which would have taken it gets an error rather than a later message. */
static void orphan(plait_message *message, plait_status status)
{
    message->failure = (int8_t)status;
    untie(message, message->state == MESSAGE_OWED ? MESSAGE_WHOLE : MESSAGE_BROKEN);
}

/* Frames. */

static bool is_assembling(struct link *link)
{
    return pl_peer(link)->assembly.request || pl_peer(link)->assembly.message;
}

static OUT_OF_LINE enum reading whole_frame(struct link *link, const struct frame *frame)
{
    struct engine *engine = pl_engine(link);
    plait_tag_info info = {frame->word, frame->size, pl_link_peer(link)};
    struct request *request = match(&engine->inbox, &info);
    if (request) {
        pl_buffer_write(&request->buffer, 0, frame->body, frame->size);
        end_received(engine, request);
        return after_match(&engine->inbox);
    }
    plait_message *message = hold(link, &info, frame->size);
    if (message)
        pl_copy(message->data, frame->body, frame->size);
    return message ? READ_ON : READ_STOP;
}

/* The fast path, which makes no call: the message is for the oldest receive, and fits. */
static enum reading inline_frame(struct link *link, const struct frame *frame)
{
    struct engine *engine = pl_engine(link);
    plait_tag_info info = {frame->word, frame->size, pl_link_peer(link)};
    pl_count_received(pl_counters(engine), COUNTERS_INLINE, info.size);
    struct match_item *item = pl_match_oldest(&engine->inbox.posted, pattern_of(&info));
    if (UNLIKELY(!item || info.size > SMALL_COPY_MAX || info.size > request_at(item)->buffer.size ||
                 request_at(item)->buffer.layout))
        return whole_frame(link, frame);
    struct request *request = request_at(item);
    take(&engine->inbox, request, &info);
    pl_copy_small(request->buffer.data, frame->body, info.size);
    enum reading reading = after_match(&engine->inbox);
    pl_request_end(&engine->completions, request, PLAIT_OK);
    return reading;
}

static enum reading eager_frame(struct link *link, const struct frame *frame)
{
    pl_count_received(pl_counters(pl_engine(link)), COUNTERS_EAGER, frame->size);
    return whole_frame(link, frame);
}

static enum reading assemble(struct link *link, uint64_t offset, const uint8_t *data, size_t size)
{
    struct assembly *assembly = &pl_peer(link)->assembly;
    struct request *request = assembly->request;
    plait_message *message = assembly->message;
    size_t total = request ? request->info.size : message ? message->info.size : 0;
    if (!is_assembling(link) || offset != assembly->arrived || size > total - offset)
        return pl_link_refuse(link, "a fragment that continues no message");
    if (request)
        pl_buffer_write(&request->buffer, offset, data, size);
    else if (message)
        pl_copy(message->data + offset, data, size);
    assembly->arrived += size;
    if (assembly->arrived < total)
        return READ_ON;

    struct offer offer = {.id = assembly->offer};
    *assembly = (struct assembly){0};
    if (message && offer.id)
        message->state = MESSAGE_OWED;
    else if (message)
        untie(message, MESSAGE_WHOLE);
    else if (offer.id)
        fetch(link, request, &offer, 0);
    else
        end_received(pl_engine(link), request);
    return message ? READ_ON : after_match(&pl_engine(link)->inbox);
}

static enum reading first_frame(struct link *link, const struct frame *frame)
{
    struct engine *engine = pl_engine(link);
    struct reader reader = pl_reader(frame->body, frame->size);
    plait_tag_info info = {frame->word, pl_read(&reader, 8), pl_link_peer(link)};
    struct offer offer = {.id = pl_read(&reader, 8)};
    if (reader.overrun || info.size > PTRDIFF_MAX || is_assembling(link))
        return pl_link_refuse(link, "a first fragment that is damaged or out of turn");
    pl_count_received(pl_counters(engine), COUNTERS_FRAGMENTS, info.size);
    struct request *request = match(&engine->inbox, &info);
    plait_message *message = request ? NULL : hold(link, &info, info.size);
    if (!request && !message)
        return READ_STOP;
    if (message)
        tie(message, link, MESSAGE_ARRIVING, offer);
    pl_peer(link)->assembly = (struct assembly){request, message, 0, offer.id};
    return assemble(link, 0, reader.at, reader.left);
}

static enum reading fragment_frame(struct link *link, const struct frame *frame)
{
    return assemble(link, frame->word, frame->body, frame->size);
}

static enum reading announce_frame(struct link *link, const struct frame *frame)
{
    struct engine *engine = pl_engine(link);
    struct reader reader = pl_reader(frame->body, frame->size);
    plait_tag_info info = {frame->word, pl_read(&reader, 8), pl_link_peer(link)};
    struct offer offer;
    offer.id = pl_read(&reader, 8);
    offer.place = pl_read(&reader, 8);
    offer.epoch = pl_read(&reader, 8);
    if (reader.overrun || info.size > PTRDIFF_MAX || offer.id == 0)
        return pl_link_refuse(link, "a damaged announcement");
    pl_count_received(pl_counters(engine), COUNTERS_RENDEZVOUS, info.size);
    struct request *request = match(&engine->inbox, &info);
    plait_message *message = request ? NULL : hold(link, &info, 0);
    if (request)
        fetch(link, request, &offer, info.size);
    else if (message)
        tie(message, link, MESSAGE_ANNOUNCED, offer);
    return pl_link_failed(link) ? READ_STOP : READ_ON;
}

static void stop_assembling(struct link *link, plait_status status)
{
    struct assembly *assembly = &pl_peer(link)->assembly;
    if (assembly->request)
        end_incomplete(pl_engine(link), assembly->request, status, link);
    *assembly = (struct assembly){0};
}

static plait_message *held_under(struct link *link, uint64_t offer)
{
    LIST_EACH (node, &pl_peer(link)->held)
        if (CONTAINER_OF(node, plait_message, node)->offer.id == offer)
            return CONTAINER_OF(node, plait_message, node);
    return NULL;
}

/* An offer that is found nowhere has been received meanwhile. */
static enum reading withdraw_frame(struct link *link, const struct frame *frame)
{
    plait_message *message = pl_peer(link)->assembly.message;
    if (is_assembling(link) && pl_peer(link)->assembly.offer == frame->word)
        stop_assembling(link, PLAIT_ERR_PEER_CLOSED);
    else
        message = held_under(link, frame->word);
    if (!message)
        pl_bulk_withdrawn(link, frame->word);
    else if (message->claimed)
        orphan(message, PLAIT_ERR_PEER_CLOSED);
    else
        discard(&pl_engine(link)->inbox, message);
    return READ_ON;
}

/* A sender asks only after the last of the message's frames. */
static enum reading cancel_frame(struct link *link, const struct frame *frame)
{
    plait_message *message = held_under(link, frame->word);
    if (message && !message->claimed && message->state != MESSAGE_ARRIVING) {
        discard(&pl_engine(link)->inbox, message);
        pl_link_tell(link, FRAME_DECLINE, frame->word);
    }
    return READ_ON;
}

void pl_receive_link_lost(struct link *link)
{
    plait_status status = pl_link_failed(link) ? link->status : PLAIT_ERR_PEER_CLOSED;
    stop_assembling(link, status);
    LIST_EACH (node, &pl_peer(link)->held)
        orphan(CONTAINER_OF(node, plait_message, node), status);
}

/* The inbox. */

void pl_inbox_open(struct engine *engine)
{
    frame_handler *handlers = engine->links.site.frame_handlers;
    handlers[FRAME_TAG_INLINE] = inline_frame;
    handlers[FRAME_TAG_EAGER] = eager_frame;
    handlers[FRAME_TAG_FIRST] = first_frame;
    handlers[FRAME_FRAGMENT] = fragment_frame;
    handlers[FRAME_TAG_ANNOUNCE] = announce_frame;
    handlers[FRAME_WITHDRAW] = withdraw_frame;
    handlers[FRAME_CANCEL] = cancel_frame;
    struct inbox *inbox = &engine->inbox;
    inbox->posted.of_receives = true;
    pl_slabs_init(&inbox->small_messages, SMALL_MESSAGE);
    pl_list_init(&inbox->claimed);
}

void pl_inbox_shut(struct engine *engine)
{
    struct match_queue *posted = &engine->inbox.posted;
    while (posted->count > 0)
        pl_receive_end_posted(engine, request_at(posted->entries[posted->first].item),
                              PLAIT_ERR_CANCELED, "the worker was closed");
}

void pl_inbox_close(struct engine *engine)
{
    struct inbox *inbox = &engine->inbox;
    for (uint32_t at = inbox->unexpected.first; at < inbox->unexpected.end; at++)
        if (inbox->unexpected.entries[at].item)
            discard(inbox, CONTAINER_OF(inbox->unexpected.entries[at].item, plait_message, item));
    LIST_EACH (node, &inbox->claimed)
        discard(inbox, CONTAINER_OF(node, plait_message, claimed_node));
    pl_match_close(&inbox->posted);
    pl_match_close(&inbox->unexpected);
    pl_slabs_close(&inbox->small_messages);
}
