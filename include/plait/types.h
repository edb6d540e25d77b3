/* The handles and small values that every other header uses. */
#ifndef PLAIT_TYPES_H
#define PLAIT_TYPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PLAIT_VERSION_MAJOR 0
#define PLAIT_VERSION_MINOR 1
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

#ifdef __cplusplus
}
#endif

#endif
