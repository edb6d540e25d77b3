/* Words for statuses, and each thread's latest error. */
#include "base/error.h"

#include <errno.h>
#include <string.h>

static _Thread_local char last_error[ERROR_MAX];

void pl_set_error(const char *format, ...)
{
    char buffer[ERROR_MAX];
    struct text text = pl_text(buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(&text, format, arguments);
    va_end(arguments);
    memcpy(last_error, buffer, text.length + 1);
}

void pl_error_prepare(void)
{
    (void)*(volatile char *)last_error;
}

bool pl_is_shortage(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
}

plait_status pl_fail_system(const char *action, int error)
{
    pl_set_error("cannot %s: %s%s", action, pl_errno_text(error),
                 error == EMFILE ? " (raise the limit with ulimit -n)" : "");
    return error == ENOMEM ? PLAIT_ERR_NO_MEMORY : PLAIT_ERR_SYSTEM;
}

const char *plait_last_error(void)
{
    return last_error;
}

const char *plait_status_text(plait_status status)
{
    switch (status) {
    case PLAIT_OK:
        return "ok";
    case PLAIT_PENDING:
        return "pending";
    case PLAIT_NONE:
        return "no message";
    case PLAIT_END:
        return "end of stream";
    case PLAIT_ERR_INVALID:
        return "invalid argument";
    case PLAIT_ERR_BUSY:
        return "busy";
    case PLAIT_ERR_NO_MEMORY:
        return "out of memory";
    case PLAIT_ERR_SYSTEM:
        return "system call failed";
    case PLAIT_ERR_TIMEOUT:
        return "timed out";
    case PLAIT_ERR_CANCELED:
        return "canceled";
    case PLAIT_ERR_TRUNCATED:
        return "message truncated";
    case PLAIT_ERR_UNREACHABLE:
        return "peer unreachable";
    case PLAIT_ERR_PEER_LOST:
        return "peer lost";
    case PLAIT_ERR_PEER_CLOSED:
        return "peer closed";
    case PLAIT_ERR_PROTOCOL:
        return "protocol violation";
    case PLAIT_ERR_CALLBACK:
        return "pack or unpack callback failed";
    case PLAIT_ERR_ACCESS:
        return "access refused";
    case PLAIT_ERR_DEVICE:
        return "device copy failed";
    case PLAIT_ERR_OUTCOME_UNKNOWN:
        return "outcome unknown";
    case PLAIT_ERR_REJECTED:
        return "call rejected";
    }
    return "unknown status";
}
