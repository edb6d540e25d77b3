/* Takes the place of shared_key.c in a build without libsodium's header. */
#include "base/error.h"
#include "base/shared_key.h"

plait_status pl_shared_key_read(const char *path, const struct log *log, struct shared_key *key)
{
    (void)path, (void)log, (void)key;
    return FAIL(PLAIT_ERR_INVALID, "PLAIT_AUTH_KEY_FILE is set, but Plait was built without "
                                   "libsodium; install its headers and build Plait again");
}
