/* Reading and writing the structs of options.h. */
#include "base/options.h"

#include "base/error.h"

#include <plait/types.h>
#include <string.h>

enum { OPTIONS_SIZE_MAX = 4096 };

static plait_status size_of(const void *given, const char *name, size_t *size)
{
    *size = *(const size_t *)given;
    /* No struct has this field alone: that is the size of a pointer to one. */
    if (*size <= sizeof *size || *size > OPTIONS_SIZE_MAX || *size % sizeof *size != 0)
        return FAIL(PLAIT_ERR_INVALID, "%s.struct_size is %zu; set it to sizeof(%s)", name, *size,
                    name);
    return PLAIT_OK;
}

plait_status pl_read_options(const void *options, void *own, size_t own_size, const char *name)
{
    if (!options)
        return PLAIT_OK;
    size_t size = 0;
    plait_status status = size_of(options, name, &size);
    if (status != PLAIT_OK)
        return status;
    for (size_t i = own_size; i < size; i++)
        if (((const uint8_t *)options)[i] != 0)
            return FAIL(PLAIT_ERR_INVALID,
                        "%s sets a field that Plait %s does not have; use a later release", name,
                        plait_version());
    memcpy(own, options, pl_min(size, own_size));
    return PLAIT_OK;
}

plait_status pl_write_info(void *info, const void *own, size_t own_size, const char *name)
{
    size_t size = 0;
    plait_status status = size_of(info, name, &size);
    if (status != PLAIT_OK)
        return status;
    memset(info, 0, size);
    memcpy(info, own, pl_min(size, own_size));
    return PLAIT_OK;
}
