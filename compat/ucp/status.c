/* The translation and the reports of status.h. */
#include "status.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <strings.h>

ucs_status_t dropin_status(plait_status status)
{
    switch (status) {
    case PLAIT_OK:
        return UCS_OK;
    case PLAIT_PENDING:
        return UCS_INPROGRESS;
    case PLAIT_NONE:
        return UCS_ERR_NO_ELEM;
    case PLAIT_ERR_INVALID:
        return UCS_ERR_INVALID_PARAM;
    case PLAIT_ERR_BUSY:
        return UCS_ERR_BUSY;
    case PLAIT_ERR_NO_MEMORY:
        return UCS_ERR_NO_MEMORY;
    case PLAIT_ERR_TIMEOUT:
        return UCS_ERR_TIMED_OUT;
    case PLAIT_ERR_CANCELED:
        return UCS_ERR_CANCELED;
    case PLAIT_ERR_TRUNCATED:
        return UCS_ERR_MESSAGE_TRUNCATED;
    case PLAIT_ERR_UNREACHABLE:
        return UCS_ERR_UNREACHABLE;
    case PLAIT_END:
    case PLAIT_ERR_PEER_LOST:
    case PLAIT_ERR_PEER_CLOSED:
        return UCS_ERR_CONNECTION_RESET;
    case PLAIT_ERR_ACCESS:
        return UCS_ERR_INVALID_ADDR;
    case PLAIT_ERR_REJECTED:
        return UCS_ERR_REJECTED;
    default:
        return UCS_ERR_IO_ERROR;
    }
}

ucs_status_t dropin_check(plait_status status)
{
    if (status < 0)
        dropin_report("%s", plait_last_error());
    return dropin_status(status);
}

static bool is_silenced(void)
{
    const char *own = getenv("PLAIT_LOG");
    const char *theirs = getenv("UCX_LOG_LEVEL");
    if (own && *own)
        return strcasecmp(own, "off") == 0;
    return theirs && strcasecmp(theirs, "fatal") == 0;
}

void dropin_report(const char *format, ...)
{
    if (is_silenced())
        return;
    char sentence[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    fprintf(stderr, "plait (libucp): %s\n", sentence);
}
