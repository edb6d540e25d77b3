/* Structs that carry their size, so that a program and a library of different releases fit. */
#ifndef PLAIT_BASE_OPTIONS_H
#define PLAIT_BASE_OPTIONS_H

#include <plait/status.h>
#include <stddef.h>

/* Copies a caller's options, which may be NULL or from an older or newer release, over the zeroed
 * struct `own`. `name` is the struct's, for the error. */
plait_status pl_read_options(const void *options, void *own, size_t own_size, const char *name);
/* The other way: fills as much of a caller's struct as it has. Fields unknown here become 0. */
plait_status pl_write_info(void *info, const void *own, size_t own_size, const char *name);

#endif
