/* Contexts: a process's settings and devices. Any thread may use one.
 *
 * After a fork, the child may open a context of its own. It must not use or close its parent's,
 * or anything made from that. */
#ifndef PLAIT_CONTEXT_H
#define PLAIT_CONTEXT_H

#include <plait/buffer.h>
#include <plait/status.h>
#include <plait/types.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_context_options {
    size_t struct_size;
    /** "NAME=VALUE" strings ending with NULL, such as "TRANSPORTS=shm,tcp". The prefix PLAIT_ is
     *  optional. A PLAIT_* variable in the environment wins over the same setting here. */
    const char *const *settings;
} plait_context_options;

plait_status plait_context_open(const plait_context_options *options, plait_context **context);

/** Frees the context and the regions that are still open, or returns PLAIT_ERR_BUSY while it has
 *  workers. NULL is ignored. */
plait_status plait_context_close(plait_context *context);

/** Strings stay valid until the context closes. */
typedef struct plait_device_info {
    size_t struct_size;
    const char *transport;
    const char *device;
} plait_device_info;

/** Describes one of the devices in use, or returns PLAIT_NONE for an index past the last. A network
 *  interface comes once for each of its IP addresses. */
plait_status plait_context_query_device(const plait_context *context, size_t index,
                                        plait_device_info *info);

typedef enum plait_format { PLAIT_FORMAT_TEXT = 0, PLAIT_FORMAT_JSON = 1 } plait_format;

/** Prints the transports, devices and settings in use: what `plait info` shows. */
plait_status plait_context_print(const plait_context *context, plait_format format, FILE *stream);

#ifdef __cplusplus
}
#endif

#endif
