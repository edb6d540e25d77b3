/* Brings tagged messages and their receives together. */
#include "protocol/receive.h"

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
    struct match_item *item = pl_match_find(&inbox->posted, pl_message_pattern(info));
    if (item)
        take(inbox, request_at(item), info);
    return item ? request_at(item) : NULL;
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

void pl_inbox_claim(struct inbox *inbox, plait_message *message)
{
    pl_match_remove(&inbox->unexpected, &message->item);
    message->unexpected = false;
    pl_list_append(&inbox->claimed, &message->owner_node);
}

plait_status pl_receive_held(struct engine *engine, plait_message *message, struct request *request)
{
    pl_request_start(request, REQUEST_MATCHED);
    request->info = message->info;
    pl_message_take(engine, message, request, pl_end_receive);
    return pl_request_started(request);
}

/* Returns whether a receive has taken it. */
static bool deliver(struct engine *engine, const struct arrival *arrival)
{
    struct request *request = match(&engine->inbox, &arrival->info);
    if (request) {
        pl_arrival_take(arrival, request, pl_end_receive);
    } else {
        pl_counters(engine)->groups[COUNTERS_MATCHING].values[UNEXPECTED_MESSAGES]++;
        pl_arrival_hold(arrival, NULL);
    }
    return request;
}

void pl_inbox_signal(struct link *link, uint64_t tag)
{
    deliver(pl_engine(link), &(struct arrival){.link = link,
                                               .service = SERVICE_TAG,
                                               .form = FORM_INLINE,
                                               .info = {tag, 0, pl_link_peer(link)}});
}

static OUT_OF_LINE enum reading tag_frame(struct link *link, const struct frame *frame)
{
    struct engine *engine = pl_engine(link);
    struct arrival arrival;
    if (!pl_arrival_read(link, frame, 0, &arrival))
        return READ_STOP;
    return deliver(engine, &arrival) && arrival.form < FORM_FIRST ? after_match(&engine->inbox)
                                                                  : pl_reading_on(link);
}

/* The fast path, which makes no call: the message is for the oldest receive, and fits. */
static enum reading inline_frame(struct link *link, const struct frame *frame)
{
    struct engine *engine = pl_engine(link);
    plait_tag_info info = {frame->word, frame->size, pl_link_peer(link)};
    ASSUME(info.source != 0);
    struct match_item *item = pl_match_oldest(&engine->inbox.posted, pl_message_pattern(&info));
    if (UNLIKELY(!item || info.size > SMALL_COPY_MAX || info.size > request_at(item)->buffer.size ||
                 request_at(item)->buffer.layout))
        return tag_frame(link, frame);
    struct request *request = request_at(item);
    pl_count_received(pl_counters(engine), COUNTERS_INLINE, info.size);
    pl_copy_small(request->buffer.data, frame->body, info.size);
    take(&engine->inbox, request, &info);
    enum reading reading = after_match(&engine->inbox);
    ASSUME(request->state.phase == REQUEST_RUNNING);
    pl_request_end(&engine->completions, request, PLAIT_OK);
    return reading;
}

void pl_inbox_open(struct engine *engine)
{
    pl_engine_serve(engine, SERVICE_TAG, tag_frame, NULL);
    engine->links.site.frame_handlers[pl_message_type(SERVICE_TAG, FORM_INLINE)] = inline_frame;
    engine->inbox.posted.of_receives = true;
    pl_list_init(&engine->inbox.claimed);
}

void pl_inbox_shut(struct engine *engine)
{
    struct match_queue *posted = &engine->inbox.posted;
    engine->inbox.gated = true;
    while (posted->count > 0)
        pl_receive_end_posted(engine, request_at(posted->entries[posted->first].item),
                              PLAIT_ERR_CANCELED, "the worker was closed");
}

void pl_inbox_close(struct engine *engine)
{
    struct inbox *inbox = &engine->inbox;
    for (uint32_t at = inbox->unexpected.first; at < inbox->unexpected.end; at++)
        if (inbox->unexpected.entries[at].item)
            pl_message_drop(engine,
                            CONTAINER_OF(inbox->unexpected.entries[at].item, plait_message, item));
    LIST_EACH (node, &inbox->claimed)
        pl_message_drop(engine, CONTAINER_OF(node, plait_message, owner_node));
    pl_match_close(&inbox->posted);
    pl_match_close(&inbox->unexpected);
}
