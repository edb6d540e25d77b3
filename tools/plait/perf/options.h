/* What the user asked of `plait perf`. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include "perf/socket.h"
#include "perf/tests.h"

enum mode { MODE_LOCAL, MODE_LISTEN, MODE_CONNECT, MODE_LAUNCHED };

enum { RANKS_MAX = 256 };

struct options {
    enum mode mode;
    struct socket_name name; /* Where to listen or connect. */
    const struct test *test; /* NULL for all of them. */
    const char *transport;   /* NULL if none was named. */
    bool sweep;              /* False if `size` was given. */
    size_t size;
    unsigned window;
    unsigned ranks;          /* That a collective test starts on this host. */
    unsigned threads;        /* 0 for one thread with an unshared worker. */
    double time;             /* Seconds of measuring for each size. */
    double timeout;          /* Seconds for which the other side may be silent. */
    enum memory memories[2]; /* This side's, and the other's. */
    bool verify;
    bool json;
};

bool options_parse(struct options *options, int count, char **arguments);
/* For `plait info`, which shares --connect, --timeout and --json. */
bool options_parse_info(struct options *options, int count, char **arguments);

static inline bool options_use_device(const struct options *options)
{
    return options->memories[0] != MEMORY_HOST || options->memories[1] != MEMORY_HOST;
}

#endif
