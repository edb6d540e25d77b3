/* A user namespace in which tests and benchmarks make networks, and the programs that set those up.
 * None of it needs root, or can reach the machine's own network. */
#ifndef TESTBED_SANDBOX_H
#define TESTBED_SANDBOX_H

#include <stdarg.h>
#include <stdbool.h>

/* Whatever returns false, here and in testbed.h, has left a sentence for this thread. */
const char *sandbox_error(void);
__attribute__((format(printf, 1, 2))) bool sandbox_fail(const char *format, ...);

/* For main, while it has one thread. Its children inherit the namespace, and are root in it. */
bool sandbox_enter(void);

/* Runs a program, such as ip or nft, and returns whether it succeeded. Single spaces separate the
 * words of the line, and no shell sees it. */
__attribute__((format(printf, 1, 2))) bool try_command(const char *format, ...);

/* The same, but returns how many lines it printed, or -1. */
__attribute__((format(printf, 1, 0))) int count_output(const char *format, va_list arguments);

bool write_file(const char *path, const char *text);

/* Gives a device the address 10.0.SUBNET.HOST/24 or fd00:SUBNET::HOST/64, and brings it up. */
bool raise_device(const char *device, unsigned subnet, unsigned host, int family);

/* The kernel marks a device as running some time after both of its ends are up. */
bool await_running(const char *device);

#endif
