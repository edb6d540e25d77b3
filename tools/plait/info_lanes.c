/* Prints an endpoint's lanes, the ways that it has rejected, and its protocols, as text or JSON. */
#include "info_lanes.h"

#include <plait_private.h>
#include <stdint.h>
#include <stdio.h>

static const char *const states[] = {[PLAIT_LANE_IS_DOWN] = "down",
                                     [PLAIT_LANE_IS_MAIN] = "main",
                                     [PLAIT_LANE_IS_UP] = "up",
                                     [PLAIT_LANE_IS_RESERVE] = "reserve",
                                     [PLAIT_LANE_IS_AUXILIARY] = "auxiliary"};

/* Prints `before`, and then a member whose value is a string. Bytes beyond ASCII become '?'. */
static void print_member(const char *before, const char *name, const char *value)
{
    printf("%s\"%s\": \"", before, name);
    for (; *value != '\0'; value++) {
        if (*value == '"' || *value == '\\')
            putchar('\\');
        putchar(*value >= ' ' && *value <= '~' ? *value : '?');
    }
    putchar('"');
}

static const char *row_start(size_t index)
{
    return index > 0 ? ",\n    {" : "\n    {";
}

static void print_lanes(const plait_endpoint *endpoint, bool json)
{
    fputs(json ? "{\n  \"lanes\": [" : "Lanes\n", stdout);
    plait_lane_info lane = {.struct_size = sizeof lane};
    size_t count = 0;
    for (; plait_endpoint_query_lane(endpoint, count, &lane) == PLAIT_OK; count++) {
        if (!json) {
            printf("  %-10s%s/%s%s%s%s%s\n", states[lane.state], lane.transport, lane.device,
                   lane.remote[0] ? " to " : "", lane.remote,
                   lane.cause[0] ? "; last went down: " : "", lane.cause);
            continue;
        }
        print_member(row_start(count), "state", states[lane.state]);
        print_member(", ", "transport", lane.transport);
        print_member(", ", "device", lane.device);
        print_member(", ", "remote", lane.remote);
        print_member(", ", "cause", lane.cause);
        putchar('}');
    }
    if (!json && count == 0)
        puts("  none");
}

static void print_rejected(const plait_endpoint *endpoint, bool json)
{
    fputs(json ? "],\n  \"rejected\": [" : "\nRejected\n", stdout);
    plait_rejection way;
    for (size_t i = 0; plait_endpoint_query_rejected(endpoint, i, &way) == PLAIT_OK; i++) {
        if (!json) {
            printf("  %s%s%s: %s\n", way.transport, way.remote[0] ? " " : "", way.remote,
                   way.reason);
            continue;
        }
        print_member(row_start(i), "transport", way.transport);
        print_member(", ", "remote", way.remote);
        print_member(", ", "reason", way.reason);
        putchar('}');
    }
}

static void print_protocol(const char *name, size_t least, size_t most, bool json)
{
    if (json) {
        print_member(row_start(least), "name", name);
        printf(", \"min\": %zu, \"max\": ", least);
        if (most == SIZE_MAX)
            fputs("null}", stdout);
        else
            printf("%zu}", most);
    } else if (most == SIZE_MAX) {
        printf("  %-17s%zu and more\n", name, least);
    } else {
        printf("  %-17s%zu to %zu\n", name, least, most);
    }
}

/* A protocol that the thresholds leave no size is not shown. */
static void print_protocols(const plait_endpoint *endpoint, bool json)
{
    plait_endpoint_info info = {.struct_size = sizeof info};
    plait_endpoint_query(endpoint, &info);
    bool connected = info.state == PLAIT_ENDPOINT_CONNECTED;
    if (json || connected)
        fputs(json ? "],\n  \"protocols\": [" : "\nProtocols, by a message's bytes\n", stdout);
    size_t lend_min = plait_endpoint_lend_min(endpoint);
    const struct {
        const char *name;
        size_t most;
    } protocols[] = {{"inline", info.inline_max},
                     {"eager", info.eager_max},
                     {"fragments", info.fragments_max},
                     {"rendezvous", lend_min > 0 ? lend_min - 1 : SIZE_MAX},
                     {"lent-rendezvous", SIZE_MAX}};
    for (size_t i = 0, least = 0; connected; i++) {
        if (protocols[i].most < least)
            continue;
        print_protocol(protocols[i].name, least, protocols[i].most, json);
        if (protocols[i].most == SIZE_MAX)
            break;
        least = protocols[i].most + 1;
    }
}

void lanes_print(const plait_endpoint *endpoint, bool json)
{
    print_lanes(endpoint, json);
    print_rejected(endpoint, json);
    print_protocols(endpoint, json);
    char detour[PLAIT_EXPLANATION_MAX] = "";
    plait_endpoint_explain(endpoint, detour, sizeof detour);
    if (json) {
        print_member("],\n  ", "detour", detour);
        puts("\n}");
    } else if (detour[0] != '\0') {
        printf("\nDetour\n  %s\n", detour);
    }
}
