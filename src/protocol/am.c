/* Runs the handlers of active messages, and keeps the messages that outlive them. */
#include "protocol/am.h"

#include "protocol/budget.h"
#include "protocol/flow.h"

#include <plait_private.h>

struct am_handler {
    plait_am_handler run;
    void *user_data;
    size_t waiting; /* messages that are held for it */
};

/* NULL when memory has run out. */
static struct am_handler *handler_for(struct ams *ams, unsigned id)
{
    if (id >= ams->handler_count) {
        size_t count = pl_round_up(id + 1, 64);
        struct am_handler *handlers = realloc(ams->handlers, count * sizeof *handlers);
        if (!handlers)
            return NULL;
        memset(handlers + ams->handler_count, 0, (count - ams->handler_count) * sizeof *handlers);
        ams->handlers = handlers;
        ams->handler_count = count;
    }
    return &ams->handlers[id];
}

struct am *pl_am_keep(struct engine *engine, struct am *am)
{
    if (am->kept)
        return am;
    struct am *kept = malloc(sizeof *kept + am->seen.header_size);
    if (kept && am->arrival)
        am->message = pl_arrival_hold(am->arrival, &engine->ams.messages);
    if (!kept || (am->arrival && !am->message)) {
        free(kept);
        return NULL;
    }
    *kept = (struct am){.seen = am->seen,
                        .link = am->link,
                        .number = am->number,
                        .message = am->message,
                        .reply = engine->completions.lock ? am->reply : NULL,
                        .kept = true};
    pl_copy(kept->header, am->seen.header, am->seen.header_size);
    kept->seen.header = kept->header;
    if (kept->seen.data)
        kept->seen.data = pl_message_data(kept->message);
    pl_list_append(&engine->ams.kept, &kept->node);
    pl_link_hold(kept->link);
    pl_budget_charge(kept->link, sizeof *kept + kept->seen.header_size);
    am->copy = kept;
    return kept;
}

static void fail_memory(struct link *link)
{
    pl_link_fail(link, PLAIT_ERR_NO_MEMORY,
                 "was given up: no memory is left for its active message");
}

void pl_am_give_up(struct engine *engine, const struct am *am)
{
    fail_memory(am->link);
    LIST_EACH (node, &engine->ams.waiting) {
        struct am *waiting = CONTAINER_OF(node, struct am, node);
        waiting->is_dropped |= waiting->link == am->link;
    }
}

/* Lets go of the payload, and of the reply's flow. */
static void finish(struct engine *engine, const struct am *am)
{
    if (am->reply && !engine->links.closing)
        pl_flow_end_reply(am->reply);
    if (am->message)
        pl_message_drop(engine, am->message);
    else if (am->arrival && am->arrival->form == FORM_ANNOUNCE)
        pl_link_tell(am->link, FRAME_DONE, am->arrival->offer.id);
}

void pl_am_release(struct engine *engine, struct am *am)
{
    finish(engine, am);
    pl_list_remove(&am->node);
    pl_budget_refund(am->link, sizeof *am + am->seen.header_size);
    pl_link_let_go(am->link);
    free(am);
}

plait_status pl_am_receive(struct engine *engine, struct am *am, struct request *request)
{
    if (!am->arrival && !am->message)
        return pl_request_reject(request,
                                 FAIL(PLAIT_ERR_INVALID, "the payload has been fetched already"));
    pl_request_start(request, REQUEST_MATCHED);
    request->info = (plait_tag_info){am->seen.id, am->seen.size, am->seen.source};
    if (am->seen.data) {
        pl_buffer_write(&request->buffer, 0, am->seen.data, am->seen.size);
        pl_end_receive(engine, request, PLAIT_OK, NULL);
        return pl_request_started(request);
    }
    if (am->message)
        pl_message_take(engine, am->message, request, pl_end_receive);
    else
        pl_arrival_take(am->arrival, request, pl_end_receive);
    am->message = NULL;
    am->arrival = NULL;
    return pl_request_started(request);
}

static inline void call_handler(struct ams *ams, const struct am_handler *handler, struct am *am)
{
    ams->detours = true;
    handler->run(ams->worker, &am->seen, handler->user_data);
    ams->detours = false;
}

static void catch_up_soon(struct engine *engine)
{
    if (engine->completions.lock)
        pl_completions_notify(&engine->completions, &engine->ams.catch_up);
    else
        pl_task_defer(&engine->links.site.loop, &engine->ams.catch_up);
}

/* While held messages are due to be handed over, a new one waits behind them. */
static void deliver(struct engine *engine, struct am *am)
{
    struct ams *ams = &engine->ams;
    struct am_handler *handler = handler_for(ams, am->seen.id);
    if (handler && handler->run && !pl_list_linked(&ams->catch_up.node) &&
        !engine->completions.lock) {
        call_handler(ams, handler, am);
        if (!am->copy)
            finish(engine, am);
        return;
    }
    struct am *kept = handler ? pl_am_keep(engine, am) : NULL;
    if (!kept) {
        fail_memory(am->link);
        finish(engine, am);
        return;
    }
    if (handler->waiting++ == 0 && !handler->run)
        pl_log(&engine->links.site.log, LOG_WARN,
               "holding active messages for id %u, which has no handler", am->seen.id);
    pl_list_remove(&kept->node);
    pl_list_append(&ams->waiting, &kept->node);
    if (handler->run)
        catch_up_soon(engine);
}

/* The handler gets a message that is on the stack, as it always does, and may keep that. */
static void hand_over(struct engine *engine, struct am *waiting)
{
    struct ams *ams = &engine->ams;
    struct am am = {.seen = waiting->seen,
                    .link = waiting->link,
                    .number = waiting->number,
                    .message = waiting->message};
    waiting->message = NULL;
    ams->handlers[am.seen.id].waiting--;
    struct am_handler handler = ams->handlers[am.seen.id];
    if (!waiting->is_dropped && engine->completions.lock) {
        ams->deferred_running = true;
        pl_completions_step_out(&engine->completions);
        handler.run(ams->worker, &am.seen, handler.user_data);
        pl_completions_step_in(&engine->completions);
        ams->deferred_running = false;
    } else if (!waiting->is_dropped) {
        call_handler(ams, &handler, &am);
    }
    if (!am.copy)
        finish(engine, &am);
    pl_am_release(engine, waiting);
}

/* It stops where the queue ended at the start, or when a handler has been set whose older messages
 * it may have passed over. Either has made it due again. */
static void deliver_waiting(struct task *task)
{
    struct engine *engine = CONTAINER_OF(task, struct engine, ams.catch_up);
    struct ams *ams = &engine->ams;
    const struct list *last = ams->waiting.previous;
    uint64_t handlers_set = ams->handlers_set;
    LIST_EACH (node, &ams->waiting) {
        struct am *waiting = CONTAINER_OF(node, struct am, node);
        bool is_last = node == last;
        if (ams->handlers[waiting->seen.id].run && !engine->links.closing)
            hand_over(engine, waiting);
        if (is_last || handlers_set != ams->handlers_set)
            return;
    }
}

plait_status pl_am_set_handler(struct engine *engine, unsigned id, plait_am_handler handler,
                               void *user_data)
{
    struct am_handler *entry = handler_for(&engine->ams, id);
    if (!entry)
        return pl_fail_memory("a handler");
    entry->run = handler;
    entry->user_data = user_data;
    if (entry->waiting > 0) {
        engine->ams.handlers_set++;
        catch_up_soon(engine);
    }
    return PLAIT_OK;
}

static size_t header_size_of(uint64_t word)
{
    return word >> 16 & 0x7fff;
}

static void describe(struct am *am, struct link *link, const plait_tag_info *info,
                     const void *header, const void *data)
{
    am->seen = (plait_am){.id = info->tag & 0xffff,
                          .source = info->source,
                          .header = header,
                          .header_size = header_size_of(info->tag),
                          .data = data,
                          .size = info->size,
                          .flags = info->tag & AM_WORD_WANTS_REPLY ? PLAIT_AM_WANTS_REPLY : 0};
    am->link = link;
    am->number = (uint32_t)(info->tag >> 32);
    am->arrival = NULL;
    am->message = NULL;
    am->kept = false;
    am->copy = NULL;
}

static void assembled(struct link *link, plait_message *message)
{
    struct am am;
    describe(&am, link, &message->info, message->bytes, pl_message_data(message));
    am.message = message;
    am.reply = NULL;
    if (message->state != MESSAGE_BROKEN)
        deliver(pl_engine(link), &am);
    else
        finish(pl_engine(link), &am);
}

/* A lone message is best left to the caller at once: looking for the next misses the cache. */
static inline enum reading after_message(struct engine *engine, const struct link *link)
{
    uint64_t run = engine->links.site.loop.runs;
    bool alone = run > engine->ams.latest_run + 1;
    engine->ams.latest_run = run;
    return alone && !pl_link_failed(link) ? READ_LATER : pl_reading_on(link);
}

static OUT_OF_LINE enum reading am_frame(struct link *link, const struct frame *frame)
{
    struct engine *engine = pl_engine(link);
    struct arrival arrival;
    if (header_size_of(frame->word) > PLAIT_AM_HEADER_MAX)
        return pl_link_refuse(link, "an active message whose header is too long");
    if (!pl_arrival_read(link, frame, header_size_of(frame->word), &arrival))
        return READ_STOP;
    if (arrival.form == FORM_FIRST) {
        pl_arrival_hold(&arrival, &engine->ams.messages);
    } else {
        struct am am;
        describe(&am, link, &arrival.info, arrival.head,
                 arrival.form == FORM_ANNOUNCE ? NULL : arrival.data.at);
        am.arrival = &arrival;
        am.reply = NULL;
        deliver(engine, &am);
    }
    return after_message(engine, link);
}

/* The fast path, whose only call is to the handler. */
static enum reading inline_frame(struct link *link, const struct frame *frame)
{
    struct engine *engine = pl_engine(link);
    struct ams *ams = &engine->ams;
    size_t id = frame->word & 0xffff;
    size_t header_size = header_size_of(frame->word);
    if (UNLIKELY(id >= ams->handler_count || !ams->handlers[id].run ||
                 pl_list_linked(&ams->catch_up.node) || header_size > frame->size ||
                 frame->size > SMALL_COPY_MAX || link->assembling))
        return am_frame(link, frame);
    size_t size = frame->size - header_size;
    struct arrival arrival = {.link = link,
                              .service = SERVICE_AM,
                              .form = FORM_INLINE,
                              .info = {frame->word, size, pl_link_peer(link)},
                              .head = frame->body,
                              .head_size = header_size,
                              .data = pl_reader(frame->body + header_size, size)};
    struct am am;
    describe(&am, link, &arrival.info, arrival.head, arrival.data.at);
    am.arrival = &arrival;
    pl_count_received(pl_counters(engine), COUNTERS_INLINE, size);
    call_handler(ams, &ams->handlers[id], &am);
    return after_message(engine, link);
}

void pl_ams_open(struct engine *engine)
{
    struct ams *ams = &engine->ams;
    pl_list_init(&ams->messages);
    pl_list_init(&ams->kept);
    pl_list_init(&ams->waiting);
    pl_task_init(&ams->catch_up, deliver_waiting);
    pl_engine_serve(engine, SERVICE_AM, am_frame, assembled);
    engine->links.site.frame_handlers[pl_message_type(SERVICE_AM, FORM_INLINE)] = inline_frame;
}

void pl_ams_defer(struct engine *engine)
{
    engine->ams.detours = true;
    pl_engine_serve(engine, SERVICE_AM, am_frame, assembled);
}

void pl_ams_close(struct engine *engine)
{
    struct ams *ams = &engine->ams;
    LIST_EACH (node, &ams->kept)
        pl_am_release(engine, CONTAINER_OF(node, struct am, node));
    LIST_EACH (node, &ams->waiting)
        pl_am_release(engine, CONTAINER_OF(node, struct am, node));
    pl_task_cancel(&ams->catch_up);
    free(ams->handlers);
}
