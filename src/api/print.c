/* plait_context_print: a context's transports, devices, obstacles and settings, as text or JSON. */
#include "api/handles.h"
#include "base/confinement.h"

#include <errno.h>

/* A choice is shown by its proper name, and any other value as it was given. */
static const char *value_of(const struct settings *settings, size_t id)
{
    const char *const *choices = pl_setting_table[id].choices;
    return choices ? choices[settings->number[id]] : settings->text[id];
}

/* Empty unless the transport is on and yet has no device. */
static const char *absence_of(const struct inventory *inventory, size_t id)
{
    return id == TRANSPORT_VERBS ? inventory->why_no_card : "";
}

static void print_text(const struct inventory *inventory, FILE *stream)
{
    const struct settings *settings = &inventory->settings;
    fprintf(stream, "Plait %s\n\nTransports\n", plait_version());
    for (size_t id = 0; id < TRANSPORT_COUNT; id++) {
        const char *absence = absence_of(inventory, id);
        fprintf(stream, "  %-6s%s%s%s\n", pl_transports[id]->name,
                inventory->enabled[id] ? "on" : "off (PLAIT_TRANSPORTS)",
                absence[0] ? ", but with no card: " : "", absence);
    }

    fprintf(stream, "\nDevices, and the longest message of each protocol\n  %-20s%8s%8s%11s\n", "",
            "inline", "eager", "fragments");
    for (size_t i = 0; i < inventory->device_count; i++) {
        const struct device *device = &inventory->devices[i];
        struct thresholds limits = pl_thresholds(settings, device->costs);
        char name[DEVICE_NAME_MAX + 8];
        struct text text = pl_text(name, sizeof name);
        pl_text_add(&text, "%s/%s", device->transport->name, device->name);
        fprintf(stream, "  %-20s%8zu%8zu%11zu  %s", name, limits.inline_max, limits.eager_max,
                limits.fragments_max, device->detail);
        if (pl_shortest_lent(device, &limits))
            fprintf(stream, "; lends from %zu bytes", pl_shortest_lent(device, &limits));
        if (limits.viewed_min != SIZE_MAX)
            fprintf(stream, "; regions are read in place from %zu bytes", limits.viewed_min);
        fputc('\n', stream);
    }

    struct obstacle obstacles[OBSTACLES_MAX];
    size_t count = pl_inventory_obstacles(inventory, obstacles);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s  %s\n", i ? "" : "\nObstacles\n", obstacles[i].text);

    fprintf(stream, "\nSettings (* marks one that has been set)\n");
    for (size_t id = 0; id < SETTING_COUNT; id++) {
        char value[ERROR_MAX];
        struct text text = pl_text(value, sizeof value);
        pl_text_add(&text, "%s", value_of(settings, id));
        fprintf(stream, "%c PLAIT_%-21s %-7s %s\n",
                strcmp(settings->origin[id], "default") ? '*' : ' ', pl_setting_table[id].name,
                value, pl_setting_table[id].help);
    }
    for (size_t i = 0; i < settings->unknown_count; i++) {
        char name[ERROR_MAX];
        struct text text = pl_text(name, sizeof name);
        pl_text_add(&text, "%s", settings->unknown[i]);
        fprintf(stream, "%s  %s\n", i ? "" : "\nIgnored, as there is no such setting\n", name);
    }
}

/* Prints `before`, and then a member whose value is a string. */
static void print_member(FILE *stream, const char *before, const char *name, const char *value)
{
    fprintf(stream, "%s\"%s\": ", before, name);
    pl_print_json_string(stream, value);
}

static void print_json_setting(const struct settings *settings, size_t id, FILE *stream)
{
    const struct setting *setting = &pl_setting_table[id];
    fprintf(stream, "%s\n    \"PLAIT_%s\": ", id ? "," : "", setting->name);
    print_member(stream, "{", "value", value_of(settings, id));
    if (setting->least && setting->kind != SETTING_IS_NUMBER &&
        settings->number[id] != SETTING_AUTO)
        fprintf(stream, ", \"%s\": %" PRIu64,
                setting->kind == SETTING_IS_SIZE ? "bytes" : "nanoseconds", settings->number[id]);
    print_member(stream, ", ", "origin", settings->origin[id]);
    print_member(stream, ", ", "default", setting->fallback);
    print_member(stream, ", ", "help", setting->help);
    fputc('}', stream);
}

static void print_json(const struct inventory *inventory, FILE *stream)
{
    print_member(stream, "{\n  ", "version", plait_version());
    fputs(",\n  \"transports\": [", stream);
    for (size_t id = 0; id < TRANSPORT_COUNT; id++) {
        print_member(stream, id ? ",\n    {" : "\n    {", "name", pl_transports[id]->name);
        fprintf(stream, ", \"enabled\": %s", inventory->enabled[id] ? "true" : "false");
        if (absence_of(inventory, id)[0])
            print_member(stream, ", ", "absent", absence_of(inventory, id));
        fputc('}', stream);
    }
    fputs("],\n  \"devices\": [", stream);
    for (size_t i = 0; i < inventory->device_count; i++) {
        const struct device *device = &inventory->devices[i];
        struct thresholds limits = pl_thresholds(&inventory->settings, device->costs);
        print_member(stream, i ? ",\n    {" : "\n    {", "transport", device->transport->name);
        print_member(stream, ", ", "device", device->name);
        print_member(stream, ", ", "detail", device->detail);
        if (pl_shortest_lent(device, &limits))
            fprintf(stream, ", \"lend_min\": %zu", pl_shortest_lent(device, &limits));
        if (limits.viewed_min != SIZE_MAX)
            fprintf(stream, ", \"view_min\": %zu", limits.viewed_min);
        fprintf(stream, ", \"inline_max\": %zu, \"eager_max\": %zu, \"fragments_max\": %zu}",
                limits.inline_max, limits.eager_max, limits.fragments_max);
    }
    fputs("],\n  \"obstacles\": [", stream);
    struct obstacle obstacles[OBSTACLES_MAX];
    size_t count = pl_inventory_obstacles(inventory, obstacles);
    for (size_t i = 0; i < count; i++) {
        print_member(stream, i ? ",\n    {" : "\n    {", "name", obstacles[i].name);
        print_member(stream, ", ", "text", obstacles[i].text);
        fputc('}', stream);
    }
    fputs("],\n  \"settings\": {", stream);
    for (size_t id = 0; id < SETTING_COUNT; id++)
        print_json_setting(&inventory->settings, id, stream);
    fputs("},\n  \"ignored\": [", stream);
    for (size_t i = 0; i < inventory->settings.unknown_count; i++) {
        fputs(i ? ", " : "", stream);
        pl_print_json_string(stream, inventory->settings.unknown[i]);
    }
    fputs("]\n}\n", stream);
}

plait_status plait_context_print(const plait_context *context, plait_format format, FILE *stream)
{
    if (!context || !stream)
        return pl_fail_null(__func__, context ? "the stream" : "the context");
    if (format == PLAIT_FORMAT_TEXT)
        print_text(&context->inventory, stream);
    else if (format == PLAIT_FORMAT_JSON)
        print_json(&context->inventory, stream);
    else
        return FAIL(PLAIT_ERR_INVALID, "%d is neither PLAIT_FORMAT_TEXT nor PLAIT_FORMAT_JSON",
                    format);
    if (fflush(stream) != 0 || ferror(stream))
        return pl_fail_system("print the context", errno);
    return PLAIT_OK;
}
