/* Streams: ordered bytes in each direction between an endpoint and its partner (plait/endpoint.h).
 * Bytes that come before the partner is opened are held for it. */
#ifndef PLAIT_STREAM_H
#define PLAIT_STREAM_H

#include <plait/buffer.h>
#include <plait/status.h>
#include <plait/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Ends when the buffer may be reused. Above the endpoint's fragments_max, that is once the partner
 *  has begun to read it; unless its buffer has room for all of it, the partner then holds a copy of
 *  the whole send. A stream's sends cannot be canceled, and one whose `pack` fails breaks it. */
plait_status plait_stream_send(plait_endpoint *endpoint, plait_buffer buffer,
                               plait_request *request);

/** Ends this direction cleanly, after the earlier sends. A graceful close does that by itself if
 *  the stream has carried anything either way; an abort breaks it instead, so that the partner's
 *  receives end with PLAIT_ERR_PEER_CLOSED. */
plait_status plait_stream_end(plait_endpoint *endpoint, plait_request *request);

/** Receives at least one byte and as many as are there, or ends with PLAIT_END when the stream has
 *  ended and none is left. Receives are served in order. One that has got nothing can be
 *  canceled. */
plait_status plait_stream_receive(plait_endpoint *endpoint, plait_buffer buffer,
                                  plait_request *request);

/** Fills the whole buffer, or ends with PLAIT_END or an error after as many bytes as came. */
plait_status plait_stream_receive_all(plait_endpoint *endpoint, plait_buffer buffer,
                                      plait_request *request);

/** How many bytes a stream's receive got, once it has ended, however it ended. */
size_t plait_request_stream_size(const plait_request *request);

/** Lends the next received bytes where they lie, until the endpoint's next receive, consume or
 *  close. Returns PLAIT_OK, PLAIT_NONE, PLAIT_END or an error; PLAIT_ERR_BUSY while a receive is
 *  pending. It makes no progress, but starts fetching a large send. */
plait_status plait_stream_borrow(plait_endpoint *endpoint, const void **data, size_t *size);

/** Drops the first `size` of the bytes that plait_stream_borrow would lend. */
plait_status plait_stream_consume(plait_endpoint *endpoint, size_t size);

/** Stores up to `capacity` endpoints whose streams have bytes, or an end, that no receive waits
 *  for, and returns how many. Successive calls take them in turn. It makes no progress. */
size_t plait_stream_ready(plait_worker *worker, plait_endpoint **endpoints, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
