/* What the rest of the drop-in needs of a shared worker's operations, beyond operation.h. */
#ifndef DROPIN_SHARED_OPERATION_H
#define DROPIN_SHARED_OPERATION_H

#include "operation.h"

/* With the turn: as dropin_run_due. */
unsigned dropin_shared_run_due(struct ucp_worker *worker);

void dropin_shared_cancel(struct ucp_worker *worker, struct handle *handle);
void dropin_shared_release(struct handle *handle, bool keeps_callback);

/* As dropin_disown_operations, for a worker with a progress thread. */
bool dropin_shared_disown(struct ucp_worker *worker);

#endif
