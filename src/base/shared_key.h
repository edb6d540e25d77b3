/* The key of PLAIT_AUTH_KEY_FILE, which is used through libsodium. */
#ifndef PLAIT_BASE_SHARED_KEY_H
#define PLAIT_BASE_SHARED_KEY_H

#include "base/log.h"

#include <plait/status.h>

enum { SHARED_KEY_SIZE = 32, SIGNATURE_SIZE = 32 };

struct shared_key {
    /* HMAC-SHA-256; NULL if there is no key. */
    int (*sign)(unsigned char *signature, const unsigned char *bytes, unsigned long long size,
                const unsigned char *key);
    uint8_t bytes[SHARED_KEY_SIZE];
};

plait_status pl_shared_key_read(const char *path, const struct log *log, struct shared_key *key);

#endif
