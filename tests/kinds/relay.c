/* Lets scenarios that read and write their buffers directly run on a real device. Each copy that
 * Plait asks for is made by the device's kind, between Plait's memory and a scratch area on the
 * device, and the scenario's buffer is kept in step with that. */
#include "choice.h"
#include "fixture.h"

#include <pthread.h>
#include <stdlib.h>

enum { SCRATCH_SIZE = 2 * 1024 * 1024, DOWNLOADS_MAX = 1024 };

struct relay {
    struct copier *inner;
    uint8_t *scratch;
    size_t used, count;
    const char *cause;
    struct download {
        void *to;
        size_t offset, size;
    } downloads[DOWNLOADS_MAX];
};

static const struct kind *real;

static struct relay *relay_of(struct copier *copier)
{
    return (struct relay *)copier;
}

static void note(struct relay *relay, const char *cause)
{
    relay->cause = relay->cause ? relay->cause : cause;
}

static struct copier *open_relay(void (*wake)(void *), void *argument)
{
    struct relay *relay = calloc(1, sizeof *relay);
    if (!relay || !(relay->inner = real->open(wake, argument)) ||
        !(relay->scratch = chosen_kind()->test->allocate(SCRATCH_SIZE)))
        abort();
    return (struct copier *)relay;
}

static void close_relay(struct copier *copier)
{
    real->close(relay_of(copier)->inner);
    chosen_kind()->test->free(relay_of(copier)->scratch);
    free(copier);
}

static bool drain(struct relay *relay, bool waits)
{
    const char *cause = NULL;
    if (!real->is_idle(relay->inner, waits, &cause))
        return false;
    note(relay, cause);
    for (const struct download *at = relay->downloads; at < relay->downloads + relay->count; at++)
        note(relay, real->copy_now(at->to, relay->scratch + at->offset, at->size, COPY_TO_HOST));
    relay->used = relay->count = 0;
    return true;
}

static void copy(struct copier *copier, void *to, const void *from, size_t size,
                 enum direction direction)
{
    struct relay *relay = relay_of(copier);
    for (size_t done = 0, part = 0; done < size; done += part, relay->used += part) {
        if (relay->used == SCRATCH_SIZE || relay->count == DOWNLOADS_MAX)
            drain(relay, true);
        uint8_t *scratch = relay->scratch + relay->used;
        uint8_t *target = (uint8_t *)to + done;
        const uint8_t *source = (const uint8_t *)from + done;
        part = pl_min(size - done, SCRATCH_SIZE - relay->used);
        if (direction == COPY_TO_HOST) {
            note(relay, real->copy_now(scratch, undisguise(source), part, COPY_FROM_HOST));
            real->copy(relay->inner, target, scratch, part, direction);
        } else {
            real->copy(relay->inner, scratch, source, part, direction);
            relay->downloads[relay->count++] =
                (struct download){undisguise(target), relay->used, part};
        }
    }
}

static bool is_idle(struct copier *copier, bool waits, const char **cause)
{
    if (!drain(relay_of(copier), waits))
        return false;
    *cause = relay_of(copier)->cause;
    relay_of(copier)->cause = NULL;
    return true;
}

static bool set_alarm(struct copier *copier)
{
    return real->alarm(relay_of(copier)->inner);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct copier *common;

static const char *copy_now(void *to, const void *from, size_t size, enum direction direction)
{
    const char *cause = NULL;
    pthread_mutex_lock(&lock);
    copy(common, to, from, size, direction);
    is_idle(common, true, &cause);
    pthread_mutex_unlock(&lock);
    return cause;
}

static bool pin(void *host, size_t size, const void *near)
{
    (void)near;
    return real->pin(host, size, relay_of(common)->scratch);
}

static void ignore(void *argument)
{
    (void)argument;
}

static void close_common(void)
{
    close_relay(common);
}

plait_memory relay_open(void)
{
    static struct kind kind;
    real = chosen_kind()->kind;
    common = open_relay(ignore, NULL);
    if (atexit(close_common) != 0)
        abort();
    kind = (struct kind){.name = real->name,
                         .eager_max = SIZE_MAX,
                         .is_possible = real->is_possible,
                         .recognise = fixture.kind.recognise,
                         .attach = real->attach,
                         .copy_now = copy_now,
                         .open = open_relay,
                         .close = close_relay,
                         .copy = copy,
                         .is_idle = is_idle,
                         .alarm = set_alarm,
                         .pin = pin,
                         .unpin = real->unpin};
    return pl_kind_register(&kind);
}
