/* The spellings and look-ups of lookup.h. */
#include "base/lookup.h"

#include "base/error.h"
#include "base/library.h"
#include "base/system.h"
#include "base/thread.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

/* Shared by its thread and its caller. The last of them frees it. */
struct lookup {
    pthread_mutex_t mutex;
    bool one_left;
    int event;
    struct place place;
    pthread_t thread;
};

static void add(struct place *place, const void *ip, size_t size)
{
    union socket_address address = pl_socket_address(ip, size, place->port);
    if (place->count < PLACE_ADDRESSES_MAX)
        place->addresses[place->count++] = pl_socket_copy(&address.any);
}

static bool parse_port(const char *text, uint16_t *port)
{
    text += strspn(text, " \t");
    size_t digits = strspn(text, "0123456789");
    unsigned long number = strtoul(text, NULL, 10);
    *port = (uint16_t)number;
    return digits > 0 && number <= UINT16_MAX &&
           pl_spells(text + digits, strlen(text + digits), "");
}

/* The host is in `name`. Returns what is wrong with it, or NULL. */
static const char *parse_host(struct place *place, bool listens)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    char *host = place->name;
    size_t length = strlen(host);
    uint8_t ip[16] = {0};
    if (length == 0 && listens) {
        add(place, ip, 16);
        add(place, ip, 4);
    } else if (length == 0) {
        add(place, (const uint8_t[]){127, 0, 0, 1}, 4);
        add(place, &in6addr_loopback, 16);
    } else if (host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        if (inet_pton(AF_INET6, host + 1, ip) != 1)
            return "what is in brackets is not an IPv6 address, or names a zone";
        add(place, ip, 16);
    } else if (inet_pton(AF_INET, host, ip) == 1) {
        add(place, ip, 4);
    } else if (strchr(host, ':')) {
        return "an IPv6 address needs brackets, as in [::1]:4000";
    } else {
        return strspn(host, letters) < length || strspn(host, "0123456789.") == length
                   ? "the host is neither an IP address nor a name"
                   : NULL;
    }
    host[0] = '\0';
    return NULL;
}

static const char *parse(const char *text, bool listens, struct place *place)
{
    while (pl_is_space(*text))
        text++;
    const char *colon = strrchr(text, ':');
    if (!colon || !parse_port(colon + 1, &place->port))
        return "it does not end with a colon and a port of up to 65535";
    if (place->port == 0 && !listens)
        return "port 0 cannot be called";
    size_t length = (size_t)(colon - text);
    while (length > 0 && pl_is_space(text[length - 1]))
        length--;
    if (length >= sizeof place->name)
        return "the host's name is too long";
    memcpy(place->name, text, length);
    return parse_host(place, listens);
}

plait_status pl_place_parse(const char *text, bool listens, struct place *place)
{
    *place = (struct place){0};
    const char *fault = parse(text, listens, place);
    return fault ? FAIL(PLAIT_ERR_INVALID, "'%.300s' is not HOST:PORT: %s", text, fault) : PLAIT_OK;
}

void pl_place_look_up(struct place *place)
{
    struct addrinfo *found = NULL;
    int error =
        getaddrinfo(place->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    for (const struct addrinfo *at = error ? NULL : found; at; at = at->ai_next) {
        const uint8_t *ip = NULL;
        size_t size = pl_socket_ip(at->ai_addr, &ip);
        if (size > 0)
            add(place, ip, size);
    }
    if (!error)
        freeaddrinfo(found);
    if (place->count == 0)
        place->failure = gai_strerror(error ? error : EAI_NONAME);
}

/* Called with the mutex held. */
static void leave(struct lookup *lookup)
{
    bool last = lookup->one_left;
    lookup->one_left = true;
    pthread_mutex_unlock(&lookup->mutex);
    if (last) {
        pthread_mutex_destroy(&lookup->mutex);
        free(lookup);
    }
}

static void *run(void *argument)
{
    struct lookup *lookup = argument;
    pl_place_look_up(&lookup->place);
    pthread_mutex_lock(&lookup->mutex);
    if (!lookup->one_left)
        pl_sys_event_signal(lookup->event);
    leave(lookup);
    return NULL;
}

int pl_lookup_start(const struct place *place, int event, struct lookup **lookup)
{
    struct lookup *started = malloc(sizeof *started);
    if (!started)
        return -ENOMEM;
    *started = (struct lookup){.mutex = PTHREAD_MUTEX_INITIALIZER, .event = event, .place = *place};
    int error = pl_thread_start(&started->thread, run, started);
    if (error) {
        free(started);
        return -error;
    }
    *lookup = started;
    return 0;
}

void pl_lookup_finish(struct lookup *lookup, struct place *place)
{
    pthread_mutex_lock(&lookup->mutex);
    if (lookup->one_left) {
        *place = lookup->place;
        pthread_join(lookup->thread, NULL);
    } else {
        pl_library_keep();
        pthread_detach(lookup->thread);
    }
    leave(lookup);
}
