/* Three real workers on the simulator's kernel, made anew for each input. The *victim* and the
 * *rogue* deal with each other, and the input may damage whatever passes between them. The
 * *bystander* has a link to the victim that nothing touches.
 *
 *     world.c   the workers, their turns, and what has to hold at the end
 *     work.c    the public calls that an input makes
 *     damage.c  changing what the two send, and making things up */
#ifndef FUZZ_WORLD_H
#define FUZZ_WORLD_H

#include "api/handles.h"
#include "fuzz/fuzz.h"
#include "sim/kernel.h"

enum { VICTIM, ROGUE, BYSTANDER, ACTORS };
enum { REGION_SIZE = 24 * 1024 };
/* The bits of a world's shape. */
enum { ON_ONE_HOST = 1, ON_TWO_RAILS = 2, WITH_SHORT_READS = 4, WITH_OTHER_IDS = 8 };

struct actor {
    struct process process;
    plait_context *context;
    plait_worker *worker;
    struct actor *partner;
    plait_endpoint *endpoint; /* to the partner, or NULL */

    /* work.c */
    uint8_t *memory;
    plait_region *region;
    plait_key *key; /* to the partner's region */
    plait_team *team, *survivors;
    const plait_am *kept;
};

/* One operation. It is freed as it ends, so the sanitizer sees any later use of it. */
struct job {
    plait_request request;
    struct list node;
    struct actor *actor;
    bool outlives_partner;
    bool is_starting;
    plait_status *outcome; /* or NULL */
    uint8_t *data;
    size_t size;
    plait_buffer buffer;
    plait_layout layout;
    struct iovec pieces[2];
    plait_range ranges[2];
};

struct world {
    struct actor actors[ACTORS];
    struct list jobs;
    bool damaged; /* without that, no link may fail with PLAIT_ERR_PROTOCOL */
};

extern struct world world;

/* Boots the kernel alone, with one process that is running. */
void world_boot(unsigned shape);
/* Opens the victim and the rogue, each with an endpoint that has yet to connect. */
void world_open(unsigned shape);
void world_connect_bystander(void);
/* Kills the rogue, and checks all that has to hold. */
void world_close(void);

/* Makes the actor's process the one that is running. */
struct actor *act_as(unsigned index);
void actor_open_endpoint(struct actor *actor);
plait_endpoint_options endpoint_options(void);
/* Makes progress once, and returns whether there was work. */
bool actor_turn(unsigned index);
/* Lets all work until they have nothing to do within this time. */
void world_run(uint64_t length);

struct job *job_new(struct actor *actor, size_t size, bool in_pieces);
/* Takes what the call that was given the job's request has returned. */
void job_started(struct job *job, plait_status status);
/* Frees memory that may have been lent to a socket. */
void release_memory(uint8_t *data, size_t size);

static inline struct site *site_of(const struct actor *actor)
{
    return &actor->worker->engine.links.site;
}

/* work.c. Opening gives both actors handlers, a region, the other's key and a team. */
enum work {
    WORK_SEND,
    WORK_SEND_SYNC,
    WORK_RECEIVE,
    WORK_CLAIM,
    WORK_AM,
    WORK_AM_KEPT,
    WORK_STREAM_SEND,
    WORK_STREAM_RECEIVE,
    WORK_STREAM_BORROW,
    WORK_PUT,
    WORK_PUT_LIST,
    WORK_GET,
    WORK_GET_LIST,
    WORK_ATOMIC,
    WORK_FLUSH,
    WORK_COLLECTIVE,
    WORK_CANCEL,
    WORK_END, /* something: an endpoint, a stream, a region or a team */
    WORK_COUNT
};

void work_open(void);
/* The low four bits of `detail` choose a size, and the others a variant. */
void work_do(struct actor *actor, enum work work, unsigned detail);

/* damage.c. Each takes what it needs from the input. */
void damage_open(void);
void damage_close(void);
/* Drops, repeats or changes one of the next frames or greetings as it is delivered. */
void damage_ambush(struct reader *input, bool greeting);
/* The rogue sends a changed copy of something that has passed, in either direction. */
void damage_forge_frame(struct reader *input);
void damage_forge_greeting(struct reader *input);
/* On the network a packet, and in memory a record's label or a position. */
void damage_forge_carrier(struct reader *input);
/* The rogue writes bytes of the input to one of its sockets. */
void damage_write_junk(struct reader *input);
/* Resets one of its sockets. */
void damage_reset(struct reader *input);
/* Whether the rogue drops all frames, so that only forged ones answer them. */
void damage_deafen(bool deaf);

#endif
