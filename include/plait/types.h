/* The handles and small values that every other header uses, and two rules for all calls.
 *
 * After an error there is no new handle to close, and an `_open` call has stored NULL in its place.
 *
 * A struct that begins with `struct_size` can grow, and only at its end. The caller sets that field
 * to the struct's sizeof, also in an info that Plait fills, and starts with all others 0. In
 * options, 0 means the default, and a NULL pointer all defaults. A field that the library in use
 * does not have must be 0 where Plait reads the struct, and becomes 0 in an info. Set fields by
 * name, never by position. */
#ifndef PLAIT_TYPES_H
#define PLAIT_TYPES_H

#include <stddef.h>
#include <stdint.h>

#if SIZE_MAX != UINT64_MAX
#error "Plait needs a 64-bit size_t"
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define PLAIT_VERSION_MAJOR 1
#define PLAIT_VERSION_MINOR 0
#define PLAIT_VERSION_PATCH 0

/** The version of the library in use, as "MAJOR.MINOR.PATCH". */
const char *plait_version(void);

typedef struct plait_context plait_context;
typedef struct plait_worker plait_worker;
typedef struct plait_endpoint plait_endpoint;
typedef struct plait_request plait_request;

/** Names a worker. It is random and never 0, so a restarted process has a new one. */
typedef uint64_t plait_id;

/** Timeouts are in milliseconds. This one, like any negative one, never expires. */
#define PLAIT_FOREVER (-1)

/** Initialises a struct that has a `struct_size`, in C and in C++:
 *
 *      plait_worker_options options = PLAIT_INIT(plait_worker_options); */
/* clang-format off */
#ifdef __cplusplus
#define PLAIT_INIT(type) \
    ([] { type plait_made{}; plait_made.struct_size = sizeof(type); return plait_made; }())
#else
#define PLAIT_INIT(type) {.struct_size = sizeof(type)}
#endif
/* clang-format on */

#ifdef __cplusplus
}
#endif

#endif
