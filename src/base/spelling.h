/* How people write sizes, durations and lists of names. Letter case and spaces never matter. */
#ifndef PLAIT_BASE_SPELLING_H
#define PLAIT_BASE_SPELLING_H

#include "base/common.h"

#include <plait/status.h>

/* "4096", "64k", "1.5 MiB". */
bool pl_parse_size(const char *text, uint64_t *bytes);
/* "50us", "2 s", "0". Any other number needs its unit. */
bool pl_parse_duration(const char *text, uint64_t *nanoseconds);

/* Applies a list such as "all", "a,b" or "^a,b" (all but those) to `count` names, which may repeat,
 * and sets `chosen` for each. A word that is none of the names is an error that lists them. */
plait_status pl_choose_names(const char *setting, const char *list, const char *const *names,
                             size_t count, bool *chosen);

#endif
