/* What the rest of the drop-in needs of progress and of the wake-up descriptor. */
#ifndef DROPIN_PROGRESS_H
#define DROPIN_PROGRESS_H

#include "objects.h"

#include <sys/eventfd.h>

/* Call dropin_wakeup_close afterwards, even if it failed. */
ucs_status_t dropin_wakeup_open(struct ucp_worker *worker, const ucp_worker_params_t *params);
void dropin_wakeup_close(struct wakeup *wakeup);

/* Says that an unshared worker has work which Plait's descriptor will not tell of. */
static inline void dropin_alert(struct ucp_worker *worker)
{
    if (UNLIKELY(worker->wakeup.armed)) {
        worker->wakeup.armed = false;
        eventfd_write(worker->wakeup.event, 1);
    }
}

/* With the turn, before progress. Returns false where none can be made. */
static inline bool dropin_enter(struct ucp_worker *worker)
{
    if (UNLIKELY(worker->inbox.depth > 0))
        worker->inbox.handlers_progress = true;
    return !worker->inbox.in_place;
}

/* Whether the calling thread can wait now. If not, that has been reported. */
bool dropin_may_block(struct ucp_worker *worker);

/* Waits for what a call returned to end, frees the request and gives its status. */
ucs_status_t dropin_block(struct ucp_worker *worker, ucs_status_ptr_t request);

#endif
