/* The control channel: lines of text on a stream socket, by which the client says what to run.
 *
 *     threads COUNT                                the client, if both are to open pools
 *     plait-perf VERSION ADDRESS [TRANSPORT]       the client, then the server in answer
 *     run TEST SIZE WINDOW VERIFY ITERATIONS       the client, any number of times
 *         [MEMORY]                                     the server's, unless that is the host's
 *     end                                          the client, then the server in answer
 *     fail REASON                                  either side, as its last line
 *
 * The server answers `run` through Plait itself, with a signal when it is ready. Nothing that the
 * other side sends is trusted, and every wait ends at the side's timeout. */
#ifndef PERF_CONTROL_H
#define PERF_CONTROL_H

#include "perf/tests.h"

enum { CONTROL_LINE_MAX = 2048 };

struct greeting {
    unsigned char address[PLAIT_ADDRESS_MAX];
    size_t address_size;
    char transport[CONTROL_LINE_MAX]; /* Empty if none was named. */
};

struct run {
    const struct test *test; /* NULL stands for `end`. */
    struct shape shape;
    uint64_t iterations;
    enum memory servers_memory;
};

/* The other side takes it in with the greeting, and sets its own `threads`. */
bool control_send_threads(int fd, const struct side *side);

bool control_send_greeting(int fd, const struct side *side, const char *transport);
bool control_receive_greeting(int fd, struct side *side, struct greeting *greeting);

bool control_send_run(int fd, const struct run *run);
bool control_receive_run(int fd, struct side *side, struct run *run);

bool control_send_end(int fd);
bool control_receive_end(int fd, struct side *side);

/* Tells the other side why this one is failing, or learns that the other failed first and adopts
 * its reason. It comes before side_close, which is what makes the other side look here. */
void control_share_failure(int fd);

#endif
