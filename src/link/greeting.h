/* Writing and reading the greetings of transport/wire.h, and agreeing on a version. */
#ifndef PLAIT_LINK_GREETING_H
#define PLAIT_LINK_GREETING_H

#include "link/link.h"

enum { REFUSAL_MAX = 256 };

struct hello {
    struct terms terms;
    plait_id target;
    uint64_t call, joins;
    uint32_t lane;
    unsigned stream;
    struct address address;
};

struct calling {
    uint64_t call;
    const uint8_t *data;
    size_t data_size;
    struct address address;
};

/* For a greeting without a body. */
void pl_greet(struct lane *lane, enum greeting_kind kind);
void pl_greet_hello(struct lane *lane);
void pl_greet_welcome(struct lane *lane);
void pl_greet_farewell(struct lane *lane, enum parting parting);
void pl_greet_call(struct lane *lane, const void *data, size_t size);
void pl_greet_accept(struct lane *lane);
/* Says why, and closes the lane. */
void pl_greet_refuse(struct lane *lane, enum refusal refusal, const char *sentence);
/* Writes up to REFUSAL_MAX bytes, and returns how many. */
size_t pl_greeting_refusal(char *greeting, enum refusal refusal, const char *sentence);

/* Each returns what is wrong with the greeting, or NULL. Their results point into it. */
const char *pl_greeting_hello(struct reader *reader, struct hello *hello);
const char *pl_greeting_welcome(struct reader *reader, struct terms *terms);
const char *pl_greeting_call(struct reader *reader, struct calling *calling);
const char *pl_greeting_accept(struct reader *reader, unsigned *rail, struct address *address);

#endif
