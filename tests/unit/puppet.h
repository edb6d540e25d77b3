/* A peer that a test plays by hand, byte by byte, over loopback to a real worker in this process.
 */
#ifndef PLAIT_TESTS_PUPPET_H
#define PLAIT_TESTS_PUPPET_H

#include "unit.h"

#include "api/handles.h"

enum { PUPPET_ID = 1, PUPPET_WINDOW = 64 * 1024 };

struct puppet {
    plait_context *context;
    plait_worker *worker;
    plait_endpoint *endpoint; /* the worker's, to the puppet */
    int fd;
    uint8_t pass[SECRET_SIZE], claim[CLAIM_SIZE];
    size_t cut;        /* the worker makes progress after every so many bytes; 0 for no cuts */
    uint64_t sent;     /* bytes of frames that the puppet has sent */
    uint64_t received; /* and received */
    uint8_t body[PACKET_CHUNK_MAX]; /* of the packet that it read last */
};

/* cmocka fixtures. The first leaves the puppet dialed but silent, and the second connected. */
int puppet_dial(void **state);
int puppet_connect(void **state);
int puppet_close(void **state);
/* Leaves its socket to the caller, and takes a new one. */
int puppet_redial(struct puppet *puppet);

void puppet_write(struct puppet *puppet, const void *bytes, size_t size);
void puppet_send(struct puppet *puppet, struct packet packet, const void *body);
void puppet_greet(struct puppet *puppet, const uint8_t *greeting, const uint8_t *end);
uint8_t *puppet_prove(struct puppet *puppet, enum proof_purpose purpose, uint8_t *proof);
void puppet_knock(struct puppet *puppet, unsigned version, plait_id target);
/* Reads it, and checks its proof. */
void puppet_take_challenge(struct puppet *puppet);
void puppet_hello(struct puppet *puppet, plait_id id);
/* A REFUSE with these words comes, and then the socket closes. */
void puppet_expect_refusal(struct puppet *puppet, const char *reason);
/* Sends one frame in a packet that acknowledges nothing. Its body is `count` words. */
void puppet_frame(struct puppet *puppet, unsigned type, uint64_t word, const uint64_t *words,
                  size_t count);
/* Makes progress on the worker until a packet comes. Its kind is 0 if the socket closed instead. */
struct packet puppet_read(struct puppet *puppet);
/* Whether nothing comes while the worker runs out of work. */
bool puppet_hears_nothing(struct puppet *puppet);

#endif
