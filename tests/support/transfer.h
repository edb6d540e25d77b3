/* Sends and receives that check themselves: the payload, the bytes around it, what the receive says
 * it matched, and that the callback runs once, only if due, and not inside the starting call. */
#ifndef SUPPORT_TRANSFER_H
#define SUPPORT_TRANSFER_H

#include <plait/plait.h>
#include <stdbool.h>

struct role;

/* Both sides describe a message alike. The tag and the serial number decide its payload. */
struct message {
    uint64_t tag;
    size_t size;
    uint64_t serial;
    bool synchronous;
};

struct transfer {
    plait_request request;
    plait_buffer buffer;
    unsigned char *block; /* Guard bytes, the buffer, and guard bytes. */
    size_t block_size;
    plait_status started; /* What the starting call returned. */
    unsigned callbacks;
};

/* The buffer starts `misalignment` bytes after an aligned address. */
struct transfer *transfer_new(size_t size, size_t misalignment);

/* Records what a call that was given the transfer's request returned. */
struct transfer *transfer_started(struct transfer *transfer, plait_status status);

struct transfer *start_send_from(struct transfer *transfer, plait_endpoint *endpoint,
                                 struct message message);
struct transfer *start_send(plait_endpoint *endpoint, struct message message);
struct transfer *start_receive(struct role *me, plait_endpoint *source, uint64_t tag, uint64_t mask,
                               size_t capacity);
struct transfer *start_claimed(struct role *me, plait_message *claimed, size_t capacity);
struct transfer *start_flush(plait_endpoint *endpoint);
struct transfer *start_close(struct role *me, plait_endpoint *endpoint, int timeout_ms);

/* A receive from any source that fits the message exactly. */
struct transfer *expect_message(struct role *me, struct message message);

bool is_pending(const struct transfer *transfer);

/* Waits for the transfer, overwrites its buffer and frees it. */
plait_status end_transfer(struct role *me, struct transfer *transfer);

/* As end_transfer, for a receive that must take this message, whole or as far as it fits. */
void end_receive_from(struct role *me, struct transfer *transfer, struct message message,
                      unsigned sender);
void end_receive(struct role *me, struct transfer *transfer, struct message message);

/* As end_receive, but the receive may also fail with `excuse`. Returns whether it succeeded. */
bool end_receive_unless(struct role *me, struct transfer *transfer, struct message message,
                        plait_status excuse);

/* Ends a receive that must not have matched anything. */
void cancel_receive(struct role *me, struct transfer *transfer);

/* Whole operations, with the role's partner. */
void send_message(struct role *me, struct message message);
void receive_message(struct role *me, struct message message);

/* SENDER sends the message and RECEIVER receives it. */
void pass_message(struct role *me, struct message message);

/* Makes progress until a probe finds a message with this tag. */
plait_tag_info await_message(struct role *me, uint64_t tag);

/* The ways in which a message travels, by rising size. */
enum protocol { INLINE, EAGER, FRAGMENTS, RENDEZVOUS, PROTOCOLS };

struct sizes {
    size_t of[PROTOCOLS]; /* The largest of each eager protocol, and 3 MiB above the last. */
};

/* Connects SENDER and RECEIVER, leaving nothing outstanding, and gives every role the sizes of
 * SENDER's endpoint. No role makes progress once another has returned from it. */
struct sizes connect_roles(struct role *me);

/* Mostly small, and at times up to twice the largest eager size. */
size_t random_size(uint64_t *state, const struct sizes *sizes);

/* Messages with one tag and one size, numbered from 0. */
struct burst {
    struct message message;
    size_t count;
    struct transfer **transfers;
};

/* As many of the message as no lane holds while its receiver is away. */
struct burst overflowing_burst(struct message message);
void start_burst(struct burst *burst, plait_endpoint *endpoint);
void end_burst(struct role *me, struct burst *burst);
void receive_burst(struct role *me, const struct burst *burst);

#endif
