/* The sentence that goes with an error returned to the caller. */
#ifndef PLAIT_BASE_ERROR_H
#define PLAIT_BASE_ERROR_H

#include "base/text.h"

#include <plait/status.h>

enum { ERROR_MAX = 4096 };

/* Sets what plait_last_error gives this thread. The arguments may include that text itself. */
void pl_set_error(const char *format, ...) PRINTF_LIKE(1);

/* In a library that dlopen has loaded, glibc allocates a thread's variables at their first use, and
 * ends the process if it cannot. This uses them before memory is short. */
void pl_error_prepare(void);

/* Whether an errno value says that memory or descriptors have run out. That may pass, so it is no
 * reason to do without something for good. */
bool pl_is_shortage(int error);

/* Sets the sentence and yields the status: `return FAIL(PLAIT_ERR_BUSY, "...")`. */
#define FAIL(status, ...) (pl_set_error(__VA_ARGS__), (status))

/* The same for a failed system call: "cannot ACTION: cause", and a remedy where one is known. */
plait_status pl_fail_system(const char *action, int error);

static inline plait_status pl_fail_memory(const char *what)
{
    return FAIL(PLAIT_ERR_NO_MEMORY, "no memory is left for %s", what);
}

#endif
