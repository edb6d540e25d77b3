/* What the benchmark of threads asks of a library. It is written once on Plait's API and once on
 * UCP's. A process has one worker, which lasts until it exits, and any failure ends it. */
#ifndef THREADS_LIBRARY_H
#define THREADS_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SLOTS = 64, REGION_SIZE = 16384, OFFER_MAX = 4096 };

/* What lets a peer reach a worker and its region. */
struct offer {
    unsigned char address[OFFER_MAX], key[OFFER_MAX];
    uint64_t base;
};

struct peer;

/* Returns the region, which the library allocates. */
void *library_open(bool shared, struct offer *offer);
struct peer *library_connect(const struct offer *offer);
unsigned library_progress(void);

/* Each starts an operation in one of the slots, and returns whether it has ended already. */
bool library_send(unsigned slot, struct peer *peer, const uint64_t *word);
bool library_receive(unsigned slot, uint64_t *word);
bool library_put(unsigned slot, struct peer *peer, size_t offset, const uint64_t *word);
bool library_flush(unsigned slot, struct peer *peer);

/* For an operation that had not ended. */
bool library_has_ended(unsigned slot);

/* The driver's. */
_Noreturn void give_up(const char *why);

#endif
