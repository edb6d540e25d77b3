/* Streams. A stream's bytes are the payloads of messages whose word is  endpoint number:32 mark:32.
 *
 * Numbers are reused, so one number carries a series of streams, each closed by a mark. An endpoint
 * whose stream has carried anything sends its mark when it goes, and the rest of its partner's
 * stream, up to the partner's mark, is dropped. So the nth used endpoint on each side are always
 * partners. */
#ifndef PLAIT_PROTOCOL_STREAM_H
#define PLAIT_PROTOCOL_STREAM_H

#include "protocol/arrival.h"

struct stream_copy {
    struct request request;
    size_t size;
    uint8_t bytes[];
};

/* What is held for one peer and number. It outlives links, as the endpoint may be opened late. */
struct stream {
    struct map_node entry;
    struct list node; /* among the loose or the abandoned */
    plait_id peer;
    struct engine *engine;
    struct flow *flow;    /* NULL while no endpoint has the number */
    struct list messages; /* held, in order */
    size_t consumed;      /* of the first of those */
    size_t skips;         /* marks to come, up to which all is dropped */
    struct list receives;
    struct request *filling; /* the receive, or `copy`, that a message is on its way into */
    size_t filling_size;
    struct stream_copy *copy; /* a large send that no receive had room for */
    plait_status failure;     /* why no more will come */
    bool used, ending;        /* by its present endpoint */
    size_t inherited; /* how many of the streams in `messages` came by a link that has failed */
    bool severed;     /* its present endpoint reads one of those, and has no partner */
    bool serving, abandoned;
    bool charged;  /* to the budget, from when its peer has made it until an endpoint has it */
    bool orphaned; /* its link has failed, and it has left the map */
    struct list ready_node;
};

void pl_streams_open(struct engine *engine);
void pl_streams_close(struct engine *engine);

/* In streams.c. */
plait_status pl_stream_of(struct flow *flow, struct stream **stream);
/* Gives a new flow what has been held for it. */
void pl_stream_adopt(struct flow *flow);
/* Starts an idle request, whose buffer has been opened. */
plait_status pl_stream_send(struct stream *stream, enum stream_mark mark, struct request *request);
/* Its flow is closing gracefully: ends the stream, if it has been used. */
void pl_stream_wind_down(struct stream *stream);
/* Its flow is going: breaks the stream, if it has been used and has not ended. */
void pl_stream_leave(struct stream *stream);
void pl_streams_link_failed(struct link *link);
void pl_stream_destroy(struct stream *stream);

/* In stream.c. */
plait_status pl_stream_receive(struct stream *stream, bool all, struct request *request);
plait_status pl_stream_cancel(struct request *request);
plait_status pl_stream_borrow(struct stream *stream, const uint8_t **data, size_t *size);
plait_status pl_stream_consume(struct stream *stream, size_t size);
/* Once, at the start of any close of its flow. */
void pl_stream_stop_receiving(struct stream *stream);
/* Frees its copy, if it has one. */
void pl_stream_drop_copy(struct stream *stream);
/* These two may free a stream that has no flow. */
void pl_stream_take(struct stream *stream, const struct arrival *arrival);
void pl_stream_serve(struct stream *stream);

/* Whether a message with this word is the last of its endpoint. */
static inline bool pl_stream_is_over(uint64_t word)
{
    return word >> 32 == MARK_END || word >> 32 == MARK_BREAK;
}

static inline uint64_t pl_stream_word(uint32_t number, enum stream_mark mark)
{
    return number | (uint64_t)mark << 32;
}

#endif
