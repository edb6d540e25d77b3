/* What the rest of the drop-in does with a worker's incoming active messages. */
#ifndef DROPIN_AM_RECEIVE_H
#define DROPIN_AM_RECEIVE_H

#include "objects.h"

void dropin_inbox_open(struct inbox *inbox, size_t alignment);
/* After the native worker has closed. */
void dropin_inbox_close(struct inbox *inbox);

/* Runs the handlers of the messages that wait for them, and returns how many. */
unsigned dropin_run_handlers(struct ucp_worker *worker);

/* For an endpoint that closes, so that no handler is given it afterwards. */
void dropin_inbox_forget(struct inbox *inbox, const struct ucp_ep *ep);

#endif
