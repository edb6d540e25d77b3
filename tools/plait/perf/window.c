/* Allocates and frees a window's slots and buffers. */
#include "perf/window.h"

#include "failure.h"

#include <stdlib.h>
#include <unistd.h>

enum { BUFFERS_PER_HOST = 6 }; /* Two sides, with a window in each direction and a region. */

bool window_open(struct window *window, unsigned capacity, size_t size, bool separate,
                 enum memory kind)
{
    /* An allocation that the kernel grants and cannot back would end in the OOM killer. */
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (size / page > (size_t)sysconf(_SC_PHYS_PAGES) / BUFFERS_PER_HOST)
        return fail("messages of %zu bytes need more memory than this host has", size);

    size_t stride = size > 0 ? (size + page - 1) / page * page : page;
    if (separate && capacity > SEPARATE_BYTES_MAX / stride)
        capacity = stride < SEPARATE_BYTES_MAX ? (unsigned)(SEPARATE_BYTES_MAX / stride) : 1;
    size_t total = separate ? capacity * stride : stride;

    *window = (struct window){.capacity = capacity, .kind = kind};
    window->slots = calloc(capacity, sizeof *window->slots);
    if (!window->slots || !memory_allocate(kind, total, 0x5a, &window->memory)) {
        window_close(window);
        return fail("cannot allocate %zu bytes of buffers", total);
    }

    for (unsigned i = 0; i < capacity; i++) {
        struct slot *slot = &window->slots[i];
        plait_request_init(&slot->request, NULL, NULL);
        slot->buffer = memory_buffer(kind, window->memory + (separate ? i * stride : 0), size);
        slot->next = i + 1 < capacity ? slot + 1 : window->slots;
    }
    window->vacant = window->oldest = window->slots;
    return true;
}

void window_close(struct window *window)
{
    free(window->slots);
    memory_free(window->kind, window->memory);
    *window = (struct window){0};
}
