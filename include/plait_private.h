/* What the drop-in and the `plait` tool need beyond the API. It is not installed, and its symbols
 * have the version PLAIT_PRIVATE: they may change in any release, so their users must come from the
 * same release as the library. */
#ifndef PLAIT_PRIVATE_H
#define PLAIT_PRIVATE_H

#include <plait/buffer.h>
#include <plait/status.h>
#include <plait/types.h>

/** A flag for plait_am_send_flagged that does nothing but show in the handler's `flags`. */
enum { PLAIT_AM_WANTS_REPLY = 4 };

/** What kind of memory is at an address, or PLAIT_MEMORY_UNSTATED for every address if the context
 *  looks none up. */
plait_memory plait_memory_at(const plait_context *context, const void *address);

/** Writes bytes of the host's into a buffer of any layout and kind of memory, and ends as a receive
 *  of them would. It waits for a device. Any thread may call it. */
plait_status plait_buffer_fill(const plait_context *context, plait_buffer buffer, const void *from,
                               size_t size);

/** Reads a size as settings spell it: "4096", "64k", "64 KiB", "1.5 MB". Units are powers of 1,024,
 *  and letter case and spaces do not matter. */
plait_status plait_parse_size(const char *text, size_t *size);

/** The seconds that a message of this size takes by the lane's nominal costs, which are not
 *  measured. It serves to compare endpoints. 0 for NULL. */
double plait_endpoint_estimate(const plait_endpoint *endpoint, size_t size);

/** The shortest message whose pages TCP lends to the kernel, or 0 if the endpoint lends none. */
size_t plait_endpoint_lend_min(const plait_endpoint *endpoint);

typedef struct plait_rejection {
    const char *transport;
    char remote[80]; /**< Words for the peer's end, or "". */
    char reason[512];
} plait_rejection;

/** Describes a way to the peer that has no lane, or returns PLAIT_NONE for an index past the last.
 *  There are none before the endpoint begins to connect, or after it has failed. */
plait_status plait_endpoint_query_rejected(const plait_endpoint *endpoint, size_t index,
                                           plait_rejection *rejection);

#endif
