/* UCX's status numbers for Plait's. A number is all that a UCP program can be told, so the sentence
 * that goes with a refusal is written to standard error, as UCX's own log would be. */
#ifndef DROPIN_STATUS_H
#define DROPIN_STATUS_H

#include "later.h"

#include <plait/plait.h>

ucs_status_t dropin_status(plait_status status);

/* The same for the call that has just returned `status`, whose error is reported. */
ucs_status_t dropin_check(plait_status status);

/* Silent if UCX_LOG_LEVEL is fatal or PLAIT_LOG is off. */
__attribute__((format(printf, 1, 2), cold)) void dropin_report(const char *format, ...);

/* Reports the sentence, and gives the status. */
#define REFUSE(status, ...) (dropin_report(__VA_ARGS__), (ucs_status_t)(status))
#define INVALID(...) REFUSE(UCS_ERR_INVALID_PARAM, __VA_ARGS__)
#define NO_MEMORY(what) REFUSE(UCS_ERR_NO_MEMORY, "no memory is left for %s", what)

#endif
