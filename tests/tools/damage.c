/* A library for LD_PRELOAD that spoils one tagged send, put, get or atomic operand on its way into
 * Plait. DAMAGE says how:
 *
 *     flip OFFSET    one bit of the byte at OFFSET changes
 *     shorten        the last byte is left off
 *     halve          the second half is left off
 *     repeat         the message before it is sent in its place */
#include <dlfcn.h>
#include <plait/plait.h>
#include <stdlib.h>
#include <string.h>

/* Counted among each process's calls of one kind that are not empty. Even the shortest run has this
 * many. */
enum { VICTIM = 2 };

static plait_buffer spoil(plait_buffer buffer, unsigned *count)
{
    static unsigned char previous[256];
    static const char flip[] = "flip ";

    const char *how = getenv("DAMAGE");
    if (!how || buffer.size == 0)
        return buffer;
    size_t kept = buffer.size < sizeof previous ? buffer.size : sizeof previous;
    if (++*count != VICTIM)
        memcpy(previous, buffer.data, kept);
    else if (strncmp(how, flip, strlen(flip)) == 0)
        ((unsigned char *)buffer.data)[strtoul(how + strlen(flip), NULL, 10)] ^= 1;
    else if (strcmp(how, "shorten") == 0)
        buffer.size--;
    else if (strcmp(how, "halve") == 0)
        buffer.size /= 2;
    else if (strcmp(how, "repeat") == 0)
        memcpy(buffer.data, previous, kept);
    return buffer;
}

/* Declares `real.call`, which is the library's own function of that name. */
#define FIND_REAL(name)         \
    union {                     \
        void *symbol;           \
        __typeof__(name) *call; \
    } real = {dlsym(RTLD_NEXT, #name)}

plait_status plait_tag_send(plait_endpoint *endpoint, uint64_t tag, plait_buffer buffer,
                            plait_request *request)
{
    static unsigned count;
    FIND_REAL(plait_tag_send);
    return real.call(endpoint, tag, spoil(buffer, &count), request);
}

plait_status plait_put(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                       plait_buffer buffer, plait_request *request)
{
    static unsigned count;
    FIND_REAL(plait_put);
    return real.call(endpoint, key, offset, spoil(buffer, &count), request);
}

plait_status plait_get(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                       plait_buffer buffer, plait_request *request)
{
    static unsigned count;
    FIND_REAL(plait_get);
    return real.call(endpoint, key, offset, spoil(buffer, &count), request);
}

plait_status plait_atomic(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                          plait_atomic_kind kind, size_t size, uint64_t operand, uint64_t expected,
                          void *fetched, plait_request *request)
{
    static unsigned count;
    FIND_REAL(plait_atomic);
    spoil(plait_bytes(&operand, sizeof operand), &count);
    return real.call(endpoint, key, offset, kind, size, operand, expected, fetched, request);
}
