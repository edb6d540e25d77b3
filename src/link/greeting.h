/* Writing and reading the greetings of transport/wire.h, and agreeing on a version. */
#ifndef PLAIT_LINK_GREETING_H
#define PLAIT_LINK_GREETING_H

#include "link/link.h"

enum { REFUSAL_MAX = 256 };

struct hello {
    struct terms terms;
    uint64_t joins;
    uint32_t lane;
    unsigned stream;
    struct address address;
    uint8_t address_bytes[PLAIT_ADDRESS_MAX];
};

struct calling {
    uint64_t call;
    const uint8_t *data;
    size_t data_size;
    struct address address;
};

extern const char pl_greeting_damaged[], pl_greeting_no_version[], pl_greeting_no_listener[],
    pl_greeting_out_of_turn[];

uint8_t *pl_greeting_write_opening(uint8_t *at, enum greeting_kind kind);
void pl_greet_with(struct lane *lane, const uint8_t *greeting, const uint8_t *end);
/* For a greeting without a body. */
void pl_greet(struct lane *lane, enum greeting_kind kind);
void pl_greet_hello(struct lane *lane);
void pl_greet_welcome(struct lane *lane);
void pl_greet_farewell(struct lane *lane, enum parting parting);
void pl_greet_call(struct lane *lane);
void pl_greet_accept(struct lane *lane);
/* Says why, and closes the lane. */
void pl_greet_refuse(struct lane *lane, enum refusal refusal, const char *sentence);
/* Writes up to REFUSAL_MAX bytes, and returns how many. */
size_t pl_greeting_refusal(char *greeting, enum refusal refusal, const char *sentence);

/* Each returns what is wrong with the greeting, or NULL. Their results may point into it. */
const char *pl_greeting_read_opening(struct reader *reader);
const char *pl_greeting_hello(struct lane *lane, struct reader *reader, struct hello *hello);
const char *pl_greeting_welcome(struct reader *reader, struct terms *terms);
const char *pl_greeting_call(struct lane *lane, struct reader *reader, struct calling *calling);
const char *pl_greeting_accept(struct reader *reader, unsigned *rail, struct address *address);

#endif
