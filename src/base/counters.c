/* The names of the counters, and the walks over them. */
#include "base/counters.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

struct counter_section {
    const char *name;
    const char *fields[COUNTER_FIELDS_MAX + 1];
};

static const struct counter_section protocols = {
    "protocols", {"sent_messages", "sent_bytes", "received_messages", "received_bytes"}};
static const struct counter_section matching = {"matching",
                                                {"unexpected_messages", "peers_held_back"}};
static const struct counter_section registration = {"registration", {"made", "reused", "refused"}};
static const struct counter_section staging = {"staging",
                                               {"pool_bytes", "peak_bytes", "sent_bytes",
                                                "received_bytes", "borrowed_bytes",
                                                "imported_bytes", "bypassed_bytes"}};
static const struct counter_section links = {
    "links", {"opened", "failed", "retired", "replayed_bytes", "refetched_bytes"}};
static const struct counter_section lanes = {"lanes",
                                             {"connections", "sent_bytes", "received_bytes",
                                              "direct_bytes", "failures", "work_requests",
                                              "doorbells", "landing_writes"}};

void pl_counters_init(struct counters *counters)
{
    *counters = (struct counters){
        .groups = {[COUNTERS_INLINE] = {.section = &protocols, .name = "inline"},
                   [COUNTERS_EAGER] = {.section = &protocols, .name = "eager"},
                   [COUNTERS_FRAGMENTS] = {.section = &protocols, .name = "fragments"},
                   [COUNTERS_RENDEZVOUS] = {.section = &protocols, .name = "rendezvous"},
                   [COUNTERS_MAPPED] = {.section = &protocols, .name = "mapped"},
                   [COUNTERS_COLLECTIVE] = {.section = &protocols, .name = "collective"},
                   [COUNTERS_MATCHING] = {.section = &matching},
                   [COUNTERS_LINKS] = {.section = &links},
                   [COUNTERS_REGISTRATION] = {.section = &registration},
                   [COUNTERS_STAGING] = {.section = &staging}},
        .count = COUNTERS_FIRST_LANE};
}

uint64_t *pl_counters_lane(struct counters *counters, const char *name)
{
    for (size_t i = COUNTERS_FIRST_LANE; i < counters->count; i++)
        if (strcmp(counters->groups[i].name, name) == 0)
            return counters->groups[i].values;
    if (counters->count == COUNTER_GROUPS_MAX)
        return NULL;
    struct counter_group *group = &counters->groups[counters->count];
    group->section = &lanes;
    snprintf(group->name, sizeof group->name, "%s", name);
    __atomic_store_n(&counters->count, counters->count + 1, __ATOMIC_RELEASE);
    return group->values;
}

void pl_counters_add(struct counters *total, const struct counters *part)
{
    /* At exit, another thread may be adding a lane. This pairs with its store above. */
    size_t count = __atomic_load_n(&part->count, __ATOMIC_ACQUIRE);
    for (size_t i = 0; i < count; i++) {
        const struct counter_group *group = &part->groups[i];
        uint64_t *sums = i < COUNTERS_FIRST_LANE ? total->groups[i].values
                                                 : pl_counters_lane(total, group->name);
        for (size_t field = 0; sums && field < COUNTER_FIELDS_MAX; field++)
            sums[field] += group->values[field];
    }
}

const uint64_t *pl_counters_find(const struct counters *counters, const char *path)
{
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter_group *group = &counters->groups[i];
        for (size_t field = 0; group->section->fields[field]; field++) {
            char own[80];
            snprintf(own, sizeof own, "%s.%s%s%s", group->section->name, group->name,
                     group->name[0] ? "." : "", group->section->fields[field]);
            if (strcmp(own, path) == 0)
                return &group->values[field];
        }
    }
    return NULL;
}

static void print_group(const struct counter_group *group, FILE *stream)
{
    if (group->name[0]) {
        fputs("\n    ", stream);
        pl_print_json_string(stream, group->name);
        fputs(": {", stream);
    }
    for (size_t field = 0; group->section->fields[field]; field++)
        fprintf(stream, "%s\"%s\": %" PRIu64, field ? ", " : "", group->section->fields[field],
                group->values[field]);
    if (group->name[0])
        fputc('}', stream);
}

void pl_counters_print(const struct counters *counters, FILE *stream)
{
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter_group *group = &counters->groups[i];
        if (i > 0 && group->section == counters->groups[i - 1].section)
            fputc(',', stream);
        else
            fprintf(stream, "%s  \"%s\": {", i ? "},\n" : "", group->section->name);
        print_group(group, stream);
    }
    fputs("}\n", stream);
}
