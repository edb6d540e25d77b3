/* A library for LD_PRELOAD that spoils one message on its way into Plait. DAMAGE says how:
 *
 *     flip OFFSET    one bit of the byte at OFFSET changes
 *     shorten        the last byte is left off
 *     repeat         the message before it is sent in its place */
#include <dlfcn.h>
#include <plait/plait.h>
#include <stdlib.h>
#include <string.h>

/* Counted among each process's messages that are not empty. Even the shortest run has this many. */
enum { VICTIM = 2 };

static plait_buffer spoil(plait_buffer buffer, const char *how)
{
    static unsigned count;
    static unsigned char previous[256];
    static const char flip[] = "flip ";

    size_t kept = buffer.size < sizeof previous ? buffer.size : sizeof previous;
    if (++count != VICTIM)
        memcpy(previous, buffer.data, kept);
    else if (strncmp(how, flip, strlen(flip)) == 0)
        ((unsigned char *)buffer.data)[strtoul(how + strlen(flip), NULL, 10)] ^= 1;
    else if (strcmp(how, "shorten") == 0)
        buffer.size--;
    else if (strcmp(how, "repeat") == 0)
        memcpy(buffer.data, previous, kept);
    return buffer;
}

plait_status plait_tag_send(plait_endpoint *endpoint, uint64_t tag, plait_buffer buffer,
                            plait_request *request)
{
    union {
        void *symbol;
        plait_status (*call)(plait_endpoint *, uint64_t, plait_buffer, plait_request *);
    } real = {dlsym(RTLD_NEXT, "plait_tag_send")};
    const char *how = getenv("DAMAGE");
    return real.call(endpoint, tag, how && buffer.size > 0 ? spoil(buffer, how) : buffer, request);
}
