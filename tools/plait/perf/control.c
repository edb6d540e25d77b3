/* Writes, reads and checks the lines of the control channel. */
#include "perf/control.h"

#include "failure.h"
#include "perf/clock.h"
#include "perf/number.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

/* Raise it with any change to the lines, to a test's loops or to the pattern. */
enum { CONTROL_VERSION = 1 };

/* Text from the other side may reach a terminal, and text for it must stay on one line. */
static void make_printable(char *text)
{
    for (; *text != '\0'; text++)
        if (!isprint((unsigned char)*text))
            *text = ' ';
}

/* It never blocks: the sides take turns, so a socket's buffer holds all that is unread. */
__attribute__((format(printf, 2, 3))) static bool send_line(int fd, const char *format, ...)
{
    char line[CONTROL_LINE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    make_printable(line);
    size_t length = strlen(line);
    line[length++] = '\n';
    if (send(fd, line, length, MSG_NOSIGNAL | MSG_DONTWAIT) != (ssize_t)length)
        return fail("lost the other side: cannot write to the control channel");
    return true;
}

/* Keeps the worker going meanwhile: the other side's last send may still need an answer from it. */
static bool await_input(int fd, struct side *side, double deadline)
{
    struct pollfd watched[] = {{fd, POLLIN, 0}, {-1, POLLIN, 0}};
    int timeout_ms = milliseconds(deadline - clock_now());
    if (timeout_ms == 0)
        return side_fail(side, NULL, PLAIT_PENDING);
    if (side->worker) {
        watched[1].fd = plait_worker_fd(side->worker);
        plait_progress(side->worker);
        if (plait_worker_arm(side->worker) == PLAIT_PENDING)
            return true;
    }
    if (poll(watched, 2, timeout_ms) < 0 && errno != EINTR)
        return fail("cannot wait for the other side: %s", strerror(errno));
    return true;
}

/* Returns whether the line was a `fail`. */
static bool adopt_failure(const char *line)
{
    static const char prefix[] = "fail ";
    if (strncmp(line, prefix, strlen(prefix)) != 0)
        return false;
    failure_forget();
    fail("the other side failed: %s", line + strlen(prefix));
    return true;
}

/* Reads byte by byte, which leaves the next line in the socket. With no side it does not wait. */
static bool receive_line(int fd, struct side *side, char line[CONTROL_LINE_MAX])
{
    double deadline = side ? clock_now() + side->wait_ms / 1000.0 : 0;
    for (size_t length = 0; length < CONTROL_LINE_MAX;) {
        ssize_t count = recv(fd, &line[length], 1, MSG_DONTWAIT);
        if (count < 0 && errno == EAGAIN) {
            if (!side || !await_input(fd, side, deadline))
                return false;
        } else if (count <= 0) {
            return fail("lost the other side: it closed the control channel");
        } else if (line[length++] == '\n') {
            line[length - 1] = '\0';
            make_printable(line);
            return !adopt_failure(line);
        }
    }
    return fail("the other side is not plait perf: it sent an overlong line");
}

/* Past the end of the line, every word is empty. */
static const char *next_word(char **rest)
{
    return *rest ? strsep(rest, " ") : "";
}

bool control_send_threads(int fd, const struct side *side)
{
    return side->threads == 0 || send_line(fd, "threads %u", side->threads);
}

/* Reads the line that comes after `threads`, which only a side that is not open yet takes. */
static bool receive_after_threads(int fd, struct side *side, char line[CONTROL_LINE_MAX])
{
    static const char prefix[] = "threads ";
    uint64_t threads;
    if (!receive_line(fd, side, line))
        return false;
    if (side->context || strncmp(line, prefix, strlen(prefix)) != 0)
        return true;
    if (!number_parse(line + strlen(prefix), 1, PLAIT_POOL_MAX, &threads))
        return fail("the other side asked for '%.40s', and a pool has 1 to %d", line,
                    PLAIT_POOL_MAX);
    side->threads = (unsigned)threads;
    return receive_line(fd, side, line);
}

bool control_send_greeting(int fd, const struct side *side, const char *transport)
{
    size_t size;
    const void *address = plait_worker_address(side->worker, &size);
    char text[PLAIT_ADDRESS_TEXT_MAX];
    if (plait_address_to_text(address, size, text, sizeof text) != PLAIT_OK)
        return fail("%s", plait_last_error());
    return send_line(fd, "plait-perf %d %s %s", CONTROL_VERSION, text, transport ? transport : "");
}

bool control_receive_greeting(int fd, struct side *side, struct greeting *greeting)
{
    char line[CONTROL_LINE_MAX];
    if (!receive_after_threads(fd, side, line))
        return false;
    char *rest = line;
    uint64_t version;
    if (strcmp(next_word(&rest), "plait-perf") != 0 ||
        !number_parse(next_word(&rest), 0, UINT64_MAX, &version))
        return fail("the other side is not plait perf: it began with '%.40s'", line);
    if (version != CONTROL_VERSION)
        return fail("control protocol versions %d and %" PRIu64
                    " cannot work together; run the same release of plait on both sides",
                    CONTROL_VERSION, version);
    if (plait_address_from_text(next_word(&rest), greeting->address, sizeof greeting->address,
                                &greeting->address_size) != PLAIT_OK)
        return fail("the other side sent a bad address: %s", plait_last_error());
    snprintf(greeting->transport, sizeof greeting->transport, "%s", rest ? rest : "");
    return true;
}

bool control_send_run(int fd, const struct run *run)
{
    bool on_host = run->servers_memory == MEMORY_HOST;
    return send_line(fd, "run %s %zu %u %d %" PRIu64 "%s%s", run->test->name, run->shape.size,
                     run->shape.window, run->shape.verify, run->iterations, on_host ? "" : " ",
                     on_host ? "" : memory_names[run->servers_memory]);
}

bool control_receive_run(int fd, struct side *side, struct run *run)
{
    char line[CONTROL_LINE_MAX];
    if (!receive_line(fd, side, line))
        return false;
    *run = (struct run){0};
    if (strcmp(line, "end") == 0)
        return true;

    char *rest = line;
    if (strcmp(next_word(&rest), "run") != 0)
        return fail("the other side sent the unknown request '%.40s'", line);
    const char *name = next_word(&rest);
    run->test = test_find(name);
    if (!run->test)
        return fail("the listening side has no test '%.40s'; it has %s", name, test_names());
    if (run->test->collective)
        return fail("the other side asks for %s, which needs ranks and no listening side", name);

    uint64_t size;
    uint64_t window;
    uint64_t verify;
    if (!number_parse(next_word(&rest), 0, SIZE_MAX, &size) ||
        !number_parse(next_word(&rest), 1, WINDOW_MAX, &window) ||
        !number_parse(next_word(&rest), 0, 1, &verify) ||
        !number_parse(next_word(&rest), 1, UINT64_MAX, &run->iterations) ||
        (rest && !memory_parse(rest, strlen(rest), &run->servers_memory)) ||
        !test_takes_memory(run->test, run->servers_memory) ||
        (side->threads > 0 && !test_takes_threads(run->test, run->servers_memory)) ||
        test_refuses_size(run->test, (size_t)size))
        return fail("the other side sent a malformed request to run %s", name);
    run->shape = test_shape(run->test, (size_t)size, (unsigned)window, verify == 1);
    run->shape.memory = run->servers_memory;
    return true;
}

bool control_send_end(int fd)
{
    return send_line(fd, "end");
}

bool control_receive_end(int fd, struct side *side)
{
    struct run run;
    return control_receive_run(fd, side, &run) &&
           (!run.test || fail("the listening side asked for a run of its own"));
}

void control_share_failure(int fd)
{
    char line[CONTROL_LINE_MAX];
    receive_line(fd, NULL, line);
    send_line(fd, "fail %s", failure_reason());
}
