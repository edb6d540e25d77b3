/* What the count of instructions asks of a library: 8-byte messages between two unshared workers of
 * one process, over shared memory. It is written once on Plait's API and once on UCP's. */
#ifndef INSTRUCTIONS_LIBRARY_H
#define INSTRUCTIONS_LIBRARY_H

#include <stdbool.h>

/* A burst fits the smallest ring of either library, so no send waits. */
enum { BURST = 32, TAG = 1, AM_ID = 1 };

/* Returns once a message has gone from the sender to the receiver. */
void library_open(void);
void library_close(void);

/* The sender's. Each does `count` operations, which must end at once. */
void library_send_tagged(unsigned count);
void library_send_active(unsigned count);
void library_put(unsigned count);
void library_progress_sender(void);

/* The receiver's. Callbacks and the handler of active messages add to `arrivals`. */
void library_post_with_callbacks(unsigned count);
void library_post(unsigned count);
void library_wait(unsigned count);
void library_progress(void);

/* The driver's. */
extern unsigned arrivals;
void check(bool ok, const char *what);

#endif
