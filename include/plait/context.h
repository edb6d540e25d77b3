/* Contexts: a process's settings and devices. Any thread may use one. */
#ifndef PLAIT_CONTEXT_H
#define PLAIT_CONTEXT_H

#include <plait/buffer.h>
#include <plait/status.h>
#include <plait/types.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/** In every options struct, `size` is its sizeof, a zero field means the default, and a NULL
 *  pointer to it means all defaults. */
typedef struct plait_context_options {
    size_t size;
    /** "NAME=VALUE" strings ending with NULL, such as "TRANSPORTS=shm,tcp". The prefix PLAIT_ is
     *  optional. A PLAIT_* variable in the environment wins over the same setting here. */
    const char *const *settings;
} plait_context_options;

plait_status plait_context_open(const plait_context_options *options, plait_context **context);

/** Frees the context and the regions that are still open, or returns PLAIT_ERR_BUSY while it has
 *  workers. NULL is ignored. */
plait_status plait_context_close(plait_context *context);

/** What kind of memory is at an address, or PLAIT_MEMORY_UNSTATED for every address if the context
 *  looks none up. */
plait_memory plait_memory_at(const plait_context *context, const void *address);

/** Writes bytes of the host's into a buffer of any layout and kind of memory, and ends as a receive
 *  of them would. It waits for a device. Any thread may call it. */
plait_status plait_buffer_fill(const plait_context *context, plait_buffer buffer, const void *from,
                               size_t size);

/** Strings stay valid until the context closes. */
typedef struct plait_device_info {
    size_t size; /**< Set by the caller to the struct's sizeof. */
    const char *transport;
    const char *device;
} plait_device_info;

/** Describes one of the devices in use, or returns PLAIT_NONE for an index past the last. A network
 *  interface comes once for each of its IP addresses. */
plait_status plait_context_device(const plait_context *context, size_t index,
                                  plait_device_info *info);

typedef enum plait_format { PLAIT_FORMAT_TEXT = 0, PLAIT_FORMAT_JSON = 1 } plait_format;

/** Prints the transports, devices and settings in use: what `plait info` shows. */
plait_status plait_context_print(const plait_context *context, plait_format format, FILE *stream);

/** Reads a size as settings spell it: "4096", "64k", "64 KiB", "1.5 MB". Units are powers of 1,024,
 *  and letter case and spaces do not matter. */
plait_status plait_parse_size(const char *text, size_t *size);

#ifdef __cplusplus
}
#endif

#endif
