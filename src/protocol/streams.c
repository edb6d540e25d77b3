/* A worker's table of streams, how endpoints take them up and leave them, and their sending side.
 */
#include "base/hash.h"
#include "protocol/budget.h"
#include "protocol/send.h"
#include "protocol/stream.h"

/* A server may never hear of a client that dies, and could then not be rid of its stream. */
enum { ABANDONED_MAX = 64 };

static uint64_t key_of(plait_id peer, uint32_t number)
{
    return peer ^ pl_hash(number);
}

static struct stream *find(struct link *link, uint32_t number)
{
    struct map_node *entry =
        pl_map_find(&pl_engine(link)->streams.by_key, key_of(pl_link_peer(link), number));
    return entry ? CONTAINER_OF(entry, struct stream, entry) : NULL;
}

/* Moves it to one of the worker's lists, or with NULL to none. */
static void file_in(struct stream *stream, struct list *list)
{
    struct streams *streams = &stream->engine->streams;
    streams->abandoned_count -= stream->abandoned;
    stream->abandoned = list == &streams->abandoned;
    streams->abandoned_count += stream->abandoned;
    pl_list_remove(&stream->node);
    if (list)
        pl_list_append(list, &stream->node);
}

static void discharge(struct stream *stream)
{
    if (stream->charged)
        pl_budget_give(stream->engine, stream->peer, sizeof *stream);
    stream->charged = false;
}

static void attach(struct stream *stream, struct flow *flow)
{
    file_in(stream, NULL);
    discharge(stream);
    stream->flow = flow;
    stream->severed = stream->inherited > 0;
    stream->inherited -= stream->severed;
    stream->used = false;
    stream->ending = stream->severed;
    flow->stream = stream;
}

/* `flow` may be NULL. Returns NULL when memory has run out. */
static struct stream *create(struct link *link, uint32_t number, struct flow *flow)
{
    struct streams *streams = &pl_engine(link)->streams;
    struct stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct stream){.entry.key = key_of(pl_link_peer(link), number),
                              .peer = pl_link_peer(link),
                              .engine = pl_engine(link),
                              .orphaned = link->state == LINK_FAILED};
    pl_list_init(&stream->messages);
    pl_list_init(&stream->receives);
    pl_list_init(&stream->ready_node);
    pl_list_append(&streams->loose, &stream->node);
    if (!stream->orphaned)
        pl_map_add(&streams->by_key, &stream->entry);
    stream->charged = !flow || flow->closing;
    if (stream->charged)
        pl_budget_charge(link, sizeof *stream);
    else
        attach(stream, flow);
    return stream;
}

void pl_stream_destroy(struct stream *stream)
{
    pl_map_remove(&stream->engine->streams.by_key, &stream->entry);
    file_in(stream, NULL);
    LIST_EACH (node, &stream->messages)
        pl_message_drop(stream->engine, CONTAINER_OF(node, plait_message, owner_node));
    pl_stream_drop_copy(stream);
    discharge(stream);
    free(stream);
}

plait_status pl_stream_of(struct flow *flow, struct stream **stream)
{
    if (flow->number == FLOW_UNNUMBERED)
        return FAIL(PLAIT_ERR_INVALID, "a reply endpoint of the worker's own has no stream; open "
                                       "one with plait_endpoint_open_id");
    if (flow->closing)
        return FAIL(PLAIT_ERR_CANCELED, "the worker is closing");
    *stream = flow->stream ? flow->stream : create(flow->link, flow->number, flow);
    return *stream ? PLAIT_OK : pl_fail_memory("a stream");
}

void pl_stream_adopt(struct flow *flow)
{
    struct stream *stream = find(flow->link, flow->number);
    if (stream && !stream->flow) {
        attach(stream, flow);
        pl_stream_serve(stream);
    }
}

void pl_stream_leave(struct stream *stream)
{
    struct flow *flow = stream->flow;
    if (stream->used && !stream->ending)
        pl_link_tell_in_order(flow->link, pl_message_type(SERVICE_STREAM, FORM_INLINE),
                              pl_stream_word(flow->number, MARK_BREAK));
    stream->flow = NULL;
    file_in(stream, &stream->engine->streams.loose);
    pl_stream_serve(stream);
}

/* A stream that has no endpoint yet keeps what it has, for those that are opened later. The mark
 * that the link failed to bring is made here, so that what a new link brings is not taken for the
 * rest. */
static void seal_off(struct stream *stream, struct link *link)
{
    uint64_t word = 0;
    stream->inherited = 0;
    LIST_EACH (node, &stream->messages) {
        word = CONTAINER_OF(node, plait_message, owner_node)->info.tag;
        stream->inherited += pl_stream_is_over(word);
    }
    if (pl_stream_is_over(word))
        return;
    struct arrival mark = {.link = link,
                           .service = SERVICE_STREAM,
                           .info.tag = pl_stream_word((uint32_t)word, MARK_BREAK)};
    if (stream->inherited++ == 0 && !stream->filling)
        file_in(stream, &stream->engine->streams.abandoned);
    if (!pl_arrival_hold(&mark, &stream->messages))
        stream->failure = PLAIT_ERR_NO_MEMORY;
}

static void orphan(struct stream *stream)
{
    stream->orphaned = true;
    pl_map_remove(&stream->engine->streams.by_key, &stream->entry);
    pl_stream_serve(stream);
}

void pl_streams_link_failed(struct link *link)
{
    struct streams *streams = &pl_engine(link)->streams;
    LIST_EACH (node, &pl_peer(link)->flows)
        if (pl_flow_at(node)->stream)
            orphan(pl_flow_at(node)->stream);
    LIST_EACH (node, &streams->loose) {
        struct stream *stream = CONTAINER_OF(node, struct stream, node);
        if (stream->peer != pl_link_peer(link))
            continue;
        /* No endpoint can be opened to a connection that is over. */
        if (stream->skips > 0 || link->call)
            orphan(stream);
        else
            seal_off(stream, link);
    }
    while (streams->abandoned_count > ABANDONED_MAX)
        pl_stream_destroy(CONTAINER_OF(pl_list_pop(&streams->abandoned), struct stream, node));
}

static plait_status send_marked(struct stream *stream, enum stream_mark mark, bool expendable,
                                struct request *request)
{
    struct envelope envelope = {.word = pl_stream_word(stream->flow->number, mark),
                                .service = SERVICE_STREAM,
                                .expendable = expendable};
    stream->used = true;
    stream->ending = mark == MARK_END;
    return pl_send(stream->flow, &envelope, request);
}

plait_status pl_stream_send(struct stream *stream, enum stream_mark mark, struct request *request)
{
    if (stream->severed)
        return pl_request_reject(request, FAIL(PLAIT_ERR_PEER_LOST,
                                               "the link that this stream began on has failed; "
                                               "read the rest, and close the endpoint"));
    if (stream->ending)
        return pl_request_reject(request,
                                 FAIL(PLAIT_ERR_INVALID, "plait_stream_end has ended the stream"));
    if (mark != MARK_NONE || request->buffer.size > 0)
        return send_marked(stream, mark, false, request);
    pl_request_set(request, PLAIT_OK, REQUEST_IDLE, REQUEST_SEND);
    return PLAIT_OK;
}

/* A peer that has read all it wanted and gone has lost nothing, so this mark is expendable. Without
 * memory for it, the stream is broken instead. */
void pl_stream_wind_down(struct stream *stream)
{
    struct request *request = stream->used && !stream->ending ? calloc(1, sizeof *request) : NULL;
    if (!request)
        return;
    pl_request_disown(request);
    if (send_marked(stream, MARK_END, true, request) != PLAIT_PENDING)
        free(request);
}

static void assembled(struct link *link, plait_message *message)
{
    struct stream *stream = find(link, (uint32_t)message->info.tag);
    if (stream)
        pl_stream_serve(stream);
}

static enum reading stream_frame(struct link *link, const struct frame *frame)
{
    struct arrival arrival;
    uint32_t number = (uint32_t)frame->word;
    uint64_t mark = frame->word >> 32;
    if (!pl_arrival_read(link, frame, 0, &arrival))
        return READ_STOP;
    if (number == FLOW_UNNUMBERED || mark > MARK_HOLE ||
        (mark == MARK_NONE) != (arrival.info.size > 0) ||
        (mark != MARK_NONE && arrival.form != FORM_INLINE))
        return pl_link_refuse(link, "a damaged part of a stream");
    struct stream *stream = find(link, number);
    if (!stream)
        stream = create(link, number, pl_flow_find(link, number));
    if (!stream) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "was given up: no memory is left for its stream");
        return READ_STOP;
    }
    if (stream->abandoned)
        file_in(stream, &stream->engine->streams.loose);
    /* Given a turn, the caller may post the next receive before its bytes have to be held. */
    bool takes_last =
        !pl_list_empty(&stream->receives) && stream->receives.next == stream->receives.previous;
    pl_stream_take(stream, &arrival);
    return takes_last && !pl_link_failed(link) ? READ_LATER : pl_reading_on(link);
}

void pl_streams_open(struct engine *engine)
{
    pl_list_init(&engine->streams.loose);
    pl_list_init(&engine->streams.abandoned);
    pl_list_init(&engine->streams.ready);
    pl_engine_serve(engine, SERVICE_STREAM, stream_frame, assembled);
}

void pl_streams_close(struct engine *engine)
{
    LIST_EACH (node, &engine->streams.loose)
        pl_stream_destroy(CONTAINER_OF(node, struct stream, node));
    LIST_EACH (node, &engine->streams.abandoned)
        pl_stream_destroy(CONTAINER_OF(node, struct stream, node));
    pl_map_close(&engine->streams.by_key);
}
