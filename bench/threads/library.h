/* What the benchmark of threads asks of a library. It is written once on Plait's API and once on
 * UCP's. All that is opened lasts until the process exits, and any failure ends it. */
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

struct worker;
struct peer;

/* Makes a context and a worker, and gives the region that the library allocates for them. */
struct worker *library_open(bool shared, struct offer *offer, uint64_t **region);
struct peer *library_connect(struct worker *worker, const struct offer *offer);
unsigned library_progress(struct worker *worker);

/* Each starts an operation in one of the worker's slots, and returns whether it has ended. */
bool library_send(struct peer *peer, unsigned slot, const uint64_t *word);
bool library_receive(struct worker *worker, unsigned slot, uint64_t *word);
bool library_put(struct peer *peer, unsigned slot, size_t offset, const uint64_t *word);
bool library_flush(struct peer *peer, unsigned slot);

/* For an operation that had not ended. */
bool library_has_ended(struct worker *worker, unsigned slot);

/* The driver's. The memory is zeroed, and shares no cache line. */
void *allocate(size_t size);
_Noreturn void give_up(const char *why);

#endif
