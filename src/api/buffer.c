/* What plait/context.h offers for a program's own handling of buffers. */
#include "api/handles.h"

#include <plait_private.h>

plait_memory plait_memory_at(const plait_context *context, const void *address)
{
    return context && context->inventory.detects_memory ? pl_kind_detect(address)
                                                        : PLAIT_MEMORY_UNSTATED;
}

plait_status plait_buffer_fill(const plait_context *context, plait_buffer buffer, const void *from,
                               size_t size)
{
    if (!context || (!from && size > 0))
        return pl_fail_null(__func__, context ? "the bytes" : "the context");
    struct buffer opened;
    plait_status status = pl_buffer_open(&opened, buffer, false, context->inventory.detects_memory);
    if (status != PLAIT_OK)
        return status;
    if (size > 0)
        pl_buffer_write(&opened, 0, from, size);
    if (pl_buffer_failed(&opened))
        return FAIL(pl_buffer_error(&opened), "cannot fill the buffer: %s",
                    pl_buffer_cause(&opened));
    return size <= opened.size ? PLAIT_OK
                               : FAIL(PLAIT_ERR_TRUNCATED,
                                      "%zu bytes do not fit in a buffer of %zu", size, opened.size);
}
