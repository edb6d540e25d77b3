/* The sets of ranges.h, as arrays. They hold few ranges, and grow mostly at the end. */
#include "base/ranges.h"

#include <stdlib.h>
#include <string.h>

static bool ensure_room(struct ranges **place)
{
    size_t count = pl_ranges_count(*place);
    if (*place && count < (*place)->capacity)
        return true;
    size_t capacity = pl_max(4, 2 * count);
    struct ranges *ranges = realloc(*place, sizeof *ranges + capacity * sizeof *ranges->list);
    if (!ranges)
        return false;
    ranges->count = count;
    ranges->capacity = capacity;
    *place = ranges;
    return true;
}

/* Leaves `kept` places where the ranges from `first` up to `end` were. */
static void splice(struct ranges *ranges, size_t first, size_t end, size_t kept)
{
    memmove(&ranges->list[first + kept], &ranges->list[end],
            (ranges->count - end) * sizeof *ranges->list);
    ranges->count += first + kept - end;
}

bool pl_ranges_add(struct ranges **ranges, struct span span)
{
    if (span.start >= span.end)
        return true;
    if (!ensure_room(ranges))
        return false;
    struct span *list = (*ranges)->list;
    size_t end = (*ranges)->count;
    while (end > 0 && list[end - 1].start > span.end)
        end--;
    size_t first = end;
    for (; first > 0 && list[first - 1].end >= span.start; first--) {
        span.start = pl_min(span.start, list[first - 1].start);
        span.end = pl_max(span.end, list[first - 1].end);
    }
    splice(*ranges, first, end, 1);
    list[first] = span;
    return true;
}

struct span pl_ranges_take(struct ranges *ranges, size_t most)
{
    struct span *first = ranges->list;
    struct span taken = {first->start, first->start + pl_min(most, first->end - first->start)};
    first->start = taken.end;
    if (first->start == first->end)
        splice(ranges, 0, 1, 0);
    return taken;
}
