/* A library for LD_PRELOAD that spoils one tagged send, put, get, atomic operand or collective on
 * its way into Plait. DAMAGE says how:
 *
 *     flip OFFSET    one bit of the byte at OFFSET changes
 *     shorten        the last byte is left off
 *     halve          the second half is left off
 *     repeat         the message before it is sent in its place
 *     hurry          no barrier on the first team waits for anyone */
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

plait_status plait_barrier(plait_team *team, plait_request *request)
{
    static plait_team *first;
    FIND_REAL(plait_barrier);
    const char *how = getenv("DAMAGE");
    first = first ? first : team;
    if (how && strcmp(how, "hurry") == 0 && team == first)
        return plait_request_status(request);
    return real.call(team, request);
}

plait_status plait_broadcast(plait_team *team, void *data, size_t size, unsigned root,
                             plait_request *request)
{
    static unsigned count;
    FIND_REAL(plait_broadcast);
    spoil(plait_bytes(data, size), &count);
    return real.call(team, data, size, root, request);
}

plait_status plait_allreduce(plait_team *team, const void *input, void *output, size_t count,
                             plait_type type, plait_operator op, plait_request *request)
{
    static unsigned calls;
    FIND_REAL(plait_allreduce);
    /* Those of a few elements keep a benchmark's ranks in step. */
    if (type == PLAIT_FLOAT && count > 2)
        spoil(plait_bytes(input, count * sizeof(float)), &calls);
    return real.call(team, input, output, count, type, op, request);
}

plait_status plait_collective_start(plait_team *team, const plait_collective *collective,
                                    plait_request *request)
{
    static unsigned count;
    FIND_REAL(plait_collective_start);
    if (collective->kind == PLAIT_ALLTOALL)
        spoil(plait_bytes(collective->input, collective->count), &count);
    return real.call(team, collective, request);
}
