/* Takes the place of pmix.c in a build without PMIx's header. */
#include "collective/pmix.h"

plait_status pl_pmix_exchange(const void *own, size_t size, int timeout_ms, struct job *job)
{
    (void)own, (void)size, (void)timeout_ms, (void)job;
    return FAIL(PLAIT_ERR_UNREACHABLE,
                "Plait was built without <pmix.h>, so it cannot ask a launcher for the job's "
                "members; install PMIx's headers and build it again");
}
