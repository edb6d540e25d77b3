/* What this process uses of the machine. The tests read it too. */
#ifndef FOOTPRINT_USAGE_H
#define FOOTPRINT_USAGE_H

#include <stddef.h>

/* For main. It starts the program again without malloc's caches of freed memory, which would pass
 * for memory in use. */
void usage_prepare(char **argv);

/* The bytes that malloc has given out, with its own overhead unless it is a sanitizer's. */
size_t usage_heap(void);

size_t usage_descriptors(void);

/* Under a sanitizer, which makes mappings of its own, only the shared ones count. */
size_t usage_mappings(void);

/* The resident bytes of shared mappings. Some kernels' /proc/self/status has only an estimate. */
size_t usage_shared(void);

/* The number after a name in a file of /proc, such as "VmRSS:" in "/proc/self/status". */
size_t usage_field(const char *path, const char *name);

/* A size in /proc/self/status, in bytes. */
static inline size_t usage_status(const char *name)
{
    return 1024 * usage_field("/proc/self/status", name);
}

#endif
