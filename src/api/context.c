/* plait/context.h, but for printing. */
#include "api/handles.h"
#include "base/library.h"
#include "transport/pin.h"

#define SPELLED(number) #number
#define VERSION(major, minor, patch) SPELLED(major) "." SPELLED(minor) "." SPELLED(patch)

const char *plait_version(void)
{
    return VERSION(PLAIT_VERSION_MAJOR, PLAIT_VERSION_MINOR, PLAIT_VERSION_PATCH);
}

plait_status plait_context_open(const plait_context_options *options, plait_context **context)
{
    if (!context)
        return pl_fail_null(__func__, "the place of the context");
    *context = NULL;
    pl_error_prepare();
    plait_context_options own = {0};
    plait_status status = pl_read_options(options, &own, sizeof own, "plait_context_options");
    if (status != PLAIT_OK)
        return status;
    plait_context *opened = pl_fork_prepare() ? calloc(1, sizeof *opened) : NULL;
    if (!opened || !pl_library_hold(&opened->hold)) {
        free(opened);
        return pl_fail_memory("a context");
    }
    opened->generation = pl_fork_generation();
    pl_regions_open(&opened->regions, pl_pin_close);
    status = pl_inventory_open(&opened->inventory, own.settings);
    const char *stats = opened->inventory.settings.text[SETTING_STATS];
    if (status == PLAIT_OK && stats[0])
        status = pl_stats_prepare(stats, &opened->stats_directory);
    if (status == PLAIT_OK)
        *context = opened;
    else
        plait_context_close(opened);
    return status;
}

plait_status plait_context_close(plait_context *context)
{
    if (!context)
        return PLAIT_OK;
    if (pl_check_generation(context) != PLAIT_OK)
        return PLAIT_ERR_INVALID;
    size_t workers = atomic_load(&context->workers);
    if (workers > 0)
        return FAIL(PLAIT_ERR_BUSY, "the context still has %zu open worker%s; close workers first",
                    workers, workers == 1 ? "" : "s");
    pl_regions_close(&context->regions);
    pl_inventory_close(&context->inventory);
    free(context->stats_directory);
    pl_library_release(context->hold);
    free(context);
    return PLAIT_OK;
}

plait_status plait_context_query_device(const plait_context *context, size_t index,
                                        plait_device_info *info)
{
    if (!context || !info)
        return pl_fail_null(__func__, context ? "the info" : "the context");
    if (index >= context->inventory.device_count)
        return PLAIT_NONE;
    const struct device *device = &context->inventory.devices[index];
    plait_device_info own = {.struct_size = info->struct_size,
                             .transport = device->transport->name,
                             .device = device->name};
    return pl_write_info(info, &own, sizeof own, "plait_device_info");
}
