/* Making progress, and sleeping until there is some to make.
 *
 * Plait's descriptor tells of work only until the next progress, which any thread may make, while
 * UCP's stays readable until the worker is armed again. So the program gets an epoll set that also
 * holds an event of ours, which the first progress after arming sets. */
#include "progress.h"

#include "am_receive.h"
#include "operation.h"
#include "sharing.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

/* For an unshared worker. If it may sleep, it does so only when no callback has run. */
static inline unsigned advance(struct ucp_worker *worker, bool may_sleep)
{
    dropin_alert(worker);
    unsigned count = UNLIKELY(worker->due_count > 0) ? dropin_run_due(worker) : 0;
    if (may_sleep && count == 0 && TAILQ_EMPTY(&worker->inbox.waiting))
        plait_wait(worker->native, NULL, PLAIT_FOREVER);
    else
        count += plait_progress(worker->native);
    if (!TAILQ_EMPTY(&worker->inbox.waiting))
        count += dropin_run_handlers(worker);
    return count;
}

unsigned ucp_worker_progress(ucp_worker_h worker)
{
    if (UNLIKELY(worker->sharing))
        return dropin_shared_progress(worker);
    return dropin_enter(worker) ? advance(worker, false) : 0;
}

bool dropin_may_block(struct ucp_worker *worker)
{
    /* A thread that cannot get the turn is in no handler. */
    if (UNLIKELY(worker->sharing) && !dropin_try_turn(worker->sharing))
        return true;
    bool may = dropin_enter(worker);
    dropin_end_turn(worker);
    if (!may)
        dropin_report("this active message's handler cannot make a blocking call; set it with "
                      "UCP_AM_FLAG_PERSISTENT_DATA");
    return may;
}

/* The operation ends when its peer is lost, at the latest. */
ucs_status_t dropin_block(struct ucp_worker *worker, ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request))
        return UCS_PTR_RAW_STATUS(request);
    if (UNLIKELY(worker->sharing))
        dropin_shared_block(worker, request);
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
        advance(worker, true);
    ucp_request_free(request);
    return status;
}

static ucs_status_t require_wakeup(const struct ucp_worker *worker)
{
    return worker->wakeup.fd >= 0
               ? UCS_OK
               : INVALID("waking a worker needs UCP_FEATURE_WAKEUP among the context's features");
}

ucs_status_t ucp_worker_get_efd(ucp_worker_h worker, int *fd)
{
    if (worker->wakeup.forwarded)
        return INVALID("the worker reports its events to the descriptor that it was given");
    *fd = worker->wakeup.fd;
    return require_wakeup(worker);
}

ucs_status_t ucp_worker_signal(ucp_worker_h worker)
{
    ucs_status_t status = require_wakeup(worker);
    if (status != UCS_OK)
        return status;
    atomic_store(&worker->wakeup.signaled, true);
    eventfd_write(worker->wakeup.event, 1);
    if (worker->sharing)
        dropin_stir(worker);
    return UCS_OK;
}

static bool arm(struct ucp_worker *worker)
{
    bool idle = worker->due_count == 0 && TAILQ_EMPTY(&worker->inbox.waiting) &&
                plait_worker_arm(worker->native) == PLAIT_OK;
    worker->wakeup.armed |= idle;
    return idle;
}

ucs_status_t ucp_worker_arm(ucp_worker_h worker)
{
    ucs_status_t status = require_wakeup(worker);
    if (status != UCS_OK)
        return status;
    /* A signal whose flag is not seen here sets the event after it has been cleared. */
    eventfd_t events;
    eventfd_read(worker->wakeup.event, &events);
    bool idle = !atomic_exchange(&worker->wakeup.signaled, false) &&
                (worker->sharing ? dropin_shared_arm(worker) : arm(worker));
    return idle ? UCS_OK : UCS_ERR_BUSY;
}

ucs_status_t ucp_worker_wait(ucp_worker_h worker)
{
    if (worker->sharing && worker->wakeup.fd >= 0)
        return dropin_shared_wait(worker);
    ucs_status_t status = ucp_worker_arm(worker);
    if (status != UCS_OK)
        return status == UCS_ERR_BUSY ? UCS_OK : status;
    struct pollfd watched = {.fd = worker->wakeup.fd, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&watched, 1, -1)) < 0)
        return REFUSE(UCS_ERR_IO_ERROR, "cannot wait for a worker: %s", strerror(errno));
    return UCS_OK;
}

/* A store by a peer that has mapped the memory raises no event, so this must not sleep. UCP lets it
 * return at any time. */
void ucp_worker_wait_mem(ucp_worker_h worker, void *address)
{
    (void)worker;
    (void)address;
    atomic_thread_fence(memory_order_acquire);
}

static bool watch(int set, int fd, uint32_t events, void *user_data)
{
    struct epoll_event event = {.events = events, .data.ptr = user_data};
    return epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool forward(const struct wakeup *wakeup, const ucp_worker_params_t *params)
{
    bool edges = FIELD(params, UCP_WORKER_PARAM_FIELD_EVENTS, events, 0) & UCP_WAKEUP_EDGE;
    return watch(params->event_fd, wakeup->fd, EPOLLIN | (edges ? EPOLLET : 0),
                 FIELD(params, UCP_WORKER_PARAM_FIELD_USER_DATA, user_data, NULL));
}

ucs_status_t dropin_wakeup_open(struct ucp_worker *worker, const ucp_worker_params_t *params)
{
    struct wakeup *wakeup = &worker->wakeup;
    if (!(worker->context->features & UCP_FEATURE_WAKEUP))
        return UCS_OK;
    wakeup->forwarded = params->field_mask & UCP_WORKER_PARAM_FIELD_EVENT_FD;
    wakeup->fd = epoll_create1(EPOLL_CLOEXEC);
    wakeup->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wakeup->fd < 0 || wakeup->event < 0 || !watch(wakeup->fd, wakeup->event, EPOLLIN, NULL) ||
        !watch(wakeup->fd, plait_worker_fd(worker->native), EPOLLIN, NULL) ||
        (wakeup->forwarded && !forward(wakeup, params)))
        return REFUSE(UCS_ERR_IO_ERROR, "cannot set up a worker's wake-up descriptor: %s",
                      strerror(errno));
    return UCS_OK;
}

void dropin_wakeup_close(struct wakeup *wakeup)
{
    if (wakeup->fd >= 0)
        close(wakeup->fd);
    if (wakeup->event >= 0)
        close(wakeup->event);
}
