/* Following a window's operations from their start to their end, for the measuring loops. */
#ifndef PERF_FLIGHT_H
#define PERF_FLIGHT_H

#include "perf/side.h"

/* Each of these records why an operation has failed, and under --verify checks what has arrived. */

static inline bool flight_ended(struct side *side, const struct window *window,
                                const struct slot *slot, plait_status status)
{
    if (status != PLAIT_OK)
        return side_fail(side, &slot->request, status);
    return window == &side->sends || !side->shape.verify || side_verify(side, slot);
}

/* Takes the status of an operation that was started in the vacant slot. */
static inline bool flight_started(struct side *side, struct window *window, plait_status status)
{
    if (status != PLAIT_PENDING)
        return flight_ended(side, window, window->vacant, status);
    window_push(window);
    return true;
}

static inline bool flight_wait_oldest(struct side *side, struct window *window)
{
    struct slot *slot = window_pop(window);
    plait_status status = plait_wait(side->worker, &slot->request, side->wait_ms);
    return flight_ended(side, window, slot, status);
}

/* Afterwards the window has a vacant slot. */
static inline bool flight_make_room(struct side *side, struct window *window)
{
    return !window_is_full(window) || flight_wait_oldest(side, window);
}

static inline bool flight_wait_all(struct side *side, struct window *window)
{
    while (window->pending > 0)
        if (!flight_wait_oldest(side, window))
            return false;
    return true;
}

#endif
