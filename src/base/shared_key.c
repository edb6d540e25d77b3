/* Reading the key of shared_key.h. */
#include "base/shared_key.h"

#include "base/error.h"
#include "base/library.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TEXT_LEAST = 16, FILE_MOST = 4096 };

_Static_assert(SHARED_KEY_SIZE == crypto_auth_hmacsha256_KEYBYTES &&
                   SIGNATURE_SIZE == crypto_auth_hmacsha256_BYTES,
               "the sizes are libsodium's");

struct sodium {
    __typeof__(sodium_init) *init;
    __typeof__(crypto_hash_sha256) *hash;
    __typeof__(crypto_auth_hmacsha256) *sign;
};

static plait_status load(struct sodium *sodium)
{
    static const struct symbol symbols[] = {
        {"sodium_init", offsetof(struct sodium, init)},
        {"crypto_hash_sha256", offsetof(struct sodium, hash)},
        {"crypto_auth_hmacsha256", offsetof(struct sodium, sign)},
    };
    /* Releases 1.0.19 and later, and 1.0.15 to 1.0.18. */
    static const char *const files[] = {"libsodium.so.26", "libsodium.so.23"};
    char buffer[256];
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct text reason = pl_text(buffer, sizeof buffer);
        if (pl_library_load(files[i], symbols, COUNT_OF(symbols), sodium, &reason))
            return sodium->init() >= 0 ? PLAIT_OK
                                       : FAIL(PLAIT_ERR_SYSTEM, "libsodium cannot be started");
    }
    return FAIL(PLAIT_ERR_INVALID, "PLAIT_AUTH_KEY_FILE needs libsodium, which %s; install it",
                buffer);
}

/* Returns what is wrong, or NULL. A pipe is refused, as reading it could take for ever. */
static const char *read_file(const char *path, const struct log *log, char *bytes, size_t *size)
{
    int fd = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    if (fd < 0)
        return pl_errno_text(errno);
    struct stat facts;
    const char *fault = fstat(fd, &facts) < 0     ? pl_errno_text(errno)
                        : !S_ISREG(facts.st_mode) ? "it is not a plain file"
                                                  : NULL;
    if (!fault && facts.st_mode & S_IROTH)
        pl_log(log, LOG_WARN, "every user may read the key in '%s'; run chmod 600 on it", path);
    for (ssize_t got = 1; !fault && got > 0;) {
        got = TEMP_FAILURE_RETRY(read(fd, bytes + *size, FILE_MOST + 1 - *size));
        if (got < 0)
            fault = pl_errno_text(errno);
        else if ((*size += (size_t)got) > FILE_MOST)
            fault = "it has more than 4,096 bytes";
    }
    close(fd);
    return fault;
}

/* Editors and shells add and change white space and byte-order marks, so none of that counts. */
static size_t squeeze(char *bytes, size_t size)
{
    size_t kept = 0;
    for (size_t i = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < size; i++)
        if (!pl_is_space(bytes[i]))
            bytes[kept++] = bytes[i];
    return kept;
}

plait_status pl_shared_key_read(const char *path, const struct log *log, struct shared_key *key)
{
    struct sodium sodium;
    plait_status status = load(&sodium);
    if (status != PLAIT_OK)
        return status;
    char bytes[FILE_MOST + 1];
    size_t size = 0;
    const char *fault = read_file(path, log, bytes, &size);
    if (!fault && (size = squeeze(bytes, size)) < TEXT_LEAST)
        fault = "it has fewer than 16 bytes that are not white space";
    if (!fault) {
        sodium.hash(key->bytes, (const unsigned char *)bytes, size);
        key->sign = sodium.sign;
    }
    explicit_bzero(bytes, sizeof bytes);
    return !fault ? PLAIT_OK
                  : FAIL(PLAIT_ERR_INVALID,
                         "PLAIT_AUTH_KEY_FILE cannot be '%s': %s; make a key with "
                         "(umask 077; head -c 32 /dev/urandom | base64 >FILE)",
                         path, fault);
}
