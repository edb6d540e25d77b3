/* Memory files that processes share. A file has no name and cannot shrink, so there is nothing to
 * clean up and no SIGBUS to fear. A page takes memory only once it is touched. */
#ifndef PLAIT_MEMORY_SEGMENT_H
#define PLAIT_MEMORY_SEGMENT_H

#include "base/common.h"

size_t pl_page_size(void);

/* Makes a sealed file. Returns it, or a negated errno value. */
int pl_segment_create(const char *name, size_t size);
/* Maps a file after checking its size and seals. Returns 0 or a negated errno value. */
int pl_segment_map(int fd, size_t size, void **memory);
/* NULL is ignored. */
void pl_segment_unmap(void *memory, size_t size);
/* Frees the whole pages in a range, which then read as zeros. */
void pl_segment_release(uint8_t *start, uint8_t *end);

#endif
