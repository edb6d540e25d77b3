/* What all parts of the simulator share: the seed's numbers, its trace, and its verdict. */
#ifndef SIM_SEED_H
#define SIM_SEED_H

#include "base/list.h"

/* What a seed did. */
struct totals {
    uint64_t operations, replayed_bytes, refetched_bytes, lent_bytes, retired, failed;
};

void seed_begin(uint64_t seed, bool traced);
/* A hash of all that the seed has drawn and noted. Two runs of a seed have the same. */
uint64_t seed_digest(void);
void seed_note(uint64_t value);

/* C leaves the order of operands open, so an expression may draw only once. */
uint64_t draw(void);
size_t below(size_t limit);
bool one_in(size_t chances);
/* From `least` to `most`, with each order of magnitude as likely as another. */
uint64_t spread(uint64_t least, uint64_t most);

extern bool tracing;
void print_line(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail_seed(const char *format, ...) PRINTF_LIKE(1);

#define TRACE(...) (tracing ? print_line(__VA_ARGS__) : (void)0)
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_seed(__VA_ARGS__))

/* Never NULL. */
void *zeroed(size_t size);
void *uncleared(size_t size);

#endif
