/* The table of settings, and reading their values from options and the environment. */
#include "base/settings.h"

#include "base/error.h"
#include "base/spelling.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char *const detections[] = {"auto", "on", "off", NULL};
static const char *const families[] = {"any", "ipv4", "ipv6", NULL};
static const char *const streams[] = {"1", "2", "3", "4", "5", "6", "7", "8", NULL};
static const char *const switches[] = {"off", "on", "no", "yes", "false", "true", "0", "1", NULL};

const struct setting pl_setting_table[SETTING_COUNT] = {
    [SETTING_TRANSPORTS] = {"TRANSPORTS", SETTING_IS_TEXT, "all",
                            .help = "Transports to use, or after ^ not to use"},
    [SETTING_DEVICES] = {"DEVICES", SETTING_IS_TEXT, "all",
                         .help = "Interfaces and RDMA ports to use, or after ^ not to use"},
    [SETTING_AUTH_KEY_FILE] = {"AUTH_KEY_FILE", SETTING_IS_TEXT, "",
                               .help = "File with a key that every peer must also have"},
    [SETTING_LOG] = {"LOG", SETTING_IS_CHOICE, "off", .choices = pl_log_levels,
                     .help = "How much to write to standard error"},
    [SETTING_STATS] = {"STATS_DIR", SETTING_IS_TEXT, "",
                       .help = "Directory in which each process writes its counters"},
    [SETTING_SPIN] = {"SPIN", SETTING_IS_DURATION, "100us", .least = "0", .most = "1h",
                      .help = "How long a wait polls before it sleeps"},
    [SETTING_PROGRESS_THREAD] = {"PROGRESS_THREAD", SETTING_IS_SWITCH, "off", .choices = switches,
                                 .help = "Whether each worker or pool has a progress thread"},
    [SETTING_PROGRESS_CPU] = {"PROGRESS_CPU", SETTING_IS_NUMBER, "auto", .least = "0",
                              .most = "1023",
                              .help = "The processor that such a thread is pinned to"},
    [SETTING_PEER_TIMEOUT] = {"PEER_TIMEOUT", SETTING_IS_DURATION, "30s", .least = "10ms",
                              .most = "24h", .help = "How long a peer may be out of reach"},
    [SETTING_FRAGMENT_SIZE] = {"FRAGMENT_SIZE", SETTING_IS_SIZE, "auto", .least = "256",
                               .most = "1g",
                               .help = "Most payload in one frame, up to the lane's limit"},
    [SETTING_RENDEZVOUS_THRESHOLD] = {"RENDEZVOUS_THRESHOLD", SETTING_IS_SIZE, "auto", .least = "1",
                                      .most = "1024t",
                                      .help = "Smallest message that goes by rendezvous"},
    [SETTING_UNEXPECTED_BUDGET] = {"UNEXPECTED_BUDGET", SETTING_IS_SIZE, "64m", .least = "0",
                                   .most = "1024t",
                                   .help = "Held messages per worker, past which senders wait"},
    [SETTING_UNEXPECTED_LIMIT] = {"UNEXPECTED_LIMIT", SETTING_IS_SIZE, "2g", .least = "1m",
                                  .most = "1024t",
                                  .help = "Held messages per worker, past which a link fails"},
    [SETTING_WINDOW] = {"WINDOW_SIZE", SETTING_IS_SIZE, "2m", .least = "64k", .most = "1g",
                        .help = "Unacknowledged bytes per TCP link"},
    [SETTING_DETECT_MEMORY] = {"DETECT_MEMORY", SETTING_IS_CHOICE, "auto", .choices = detections,
                               .help = "Whether to look up which buffers are on a GPU"},
    [SETTING_STAGING] = {"STAGING_SIZE", SETTING_IS_SIZE, "16m", .least = "1m", .most = "1g",
                         .help = "Pinned memory through which a worker moves GPU buffers"},
    [SETTING_TCP_FAMILY] = {"TCP_FAMILY", SETTING_IS_CHOICE, "any", .choices = families,
                            .help = "Which IP version TCP uses"},
    [SETTING_TCP_STREAMS] = {"TCP_STREAMS", SETTING_IS_CHOICE, "1", .choices = streams,
                             .help = "TCP connections to a peer on each rail"},
    [SETTING_TCP_ZERO_COPY] = {"TCP_ZERO_COPY", SETTING_IS_SWITCH, "on", .choices = switches,
                               .help = "Whether TCP sends large messages without copying them"},
    [SETTING_VERBS_TIMEOUT] = {"VERBS_TIMEOUT", SETTING_IS_DURATION, "1s", .least = "1ms",
                               .most = "1h",
                               .help = "How long a card retries before its lane is given up"},
    [SETTING_SHM_BUDGET] = {"SHM_BUDGET", SETTING_IS_SIZE, "640k", .least = "0", .most = "64g",
                            .help = "How much a worker's busy rings may grow in all"},
    [SETTING_SHM_DIRECT] = {"SHM_DIRECT", SETTING_IS_SWITCH, "on", .choices = switches,
                            .help = "Whether local rendezvous copies straight between processes"},
    [SETTING_SHM_DIR] = {"SHM_DIR", SETTING_IS_TEXT, "",
                         .help = "Directory through which containers share memory"},
    [SETTING_VERBS_GID_INDEX] = {"VERBS_GID_INDEX", SETTING_IS_NUMBER, "auto", .least = "0",
                                 .most = "255", .help = "Which of its GIDs each RDMA port uses"},
    [SETTING_VERBS_CACHE] = {"VERBS_CACHE_SIZE", SETTING_IS_SIZE, "1g", .least = "0",
                             .most = "1024t",
                             .help = "Bytes of buffers that stay pinned; 0 needs no thread"},
    [SETTING_VERBS_ON_DEMAND] = {"VERBS_ON_DEMAND", SETTING_IS_SWITCH, "on", .choices = switches,
                                 .help = "Whether cards that can do so page buffers in on demand"},
};

static plait_status parse_choice(const struct setting *setting, const char *text, uint64_t *number)
{
    char buffer[128];
    struct text valid = pl_text(buffer, sizeof buffer);
    for (size_t i = 0; setting->choices[i]; i++) {
        if (pl_spells(text, strlen(text), setting->choices[i])) {
            *number = setting->kind == SETTING_IS_SWITCH ? i % 2 : i;
            return PLAIT_OK;
        }
        pl_text_add_item(&valid, setting->choices[i]);
    }
    return FAIL(PLAIT_ERR_INVALID, "PLAIT_%s cannot be '%s'; the valid values are %s",
                setting->name, text, buffer);
}

static bool parse_number(const char *text, uint64_t *number)
{
    return !text[strspn(text, "0123456789")] && pl_parse_size(text, number);
}

static const struct {
    bool (*parse)(const char *text, uint64_t *number);
    const char *noun, *examples;
} amounts[] = {
    [SETTING_IS_NUMBER] = {parse_number, "a number", "3"},
    [SETTING_IS_SIZE] = {pl_parse_size, "a size", "64k or 1 MiB"},
    [SETTING_IS_DURATION] = {pl_parse_duration, "a duration with its unit", "50ms or 2 s"},
};

static plait_status parse_amount(const struct setting *setting, const char *text, uint64_t *number)
{
    bool (*parse)(const char *, uint64_t *) = amounts[setting->kind].parse;
    bool may_be_auto = strcmp(setting->fallback, "auto") == 0;
    uint64_t least;
    uint64_t most;
    if (may_be_auto && pl_spells(text, strlen(text), "auto")) {
        *number = SETTING_AUTO;
        return PLAIT_OK;
    }
    if (parse(text, number) && parse(setting->least, &least) && parse(setting->most, &most) &&
        *number >= least && *number <= most)
        return PLAIT_OK;
    return FAIL(PLAIT_ERR_INVALID,
                "PLAIT_%s cannot be '%s'; it takes %s%s from %s to %s, such as %s", setting->name,
                text, may_be_auto ? "auto or " : "", amounts[setting->kind].noun, setting->least,
                setting->most, amounts[setting->kind].examples);
}

static plait_status parse_value(const struct setting *setting, const char *text, uint64_t *number)
{
    switch (setting->kind) {
    case SETTING_IS_CHOICE:
    case SETTING_IS_SWITCH:
        return parse_choice(setting, text, number);
    case SETTING_IS_NUMBER:
    case SETTING_IS_SIZE:
    case SETTING_IS_DURATION:
        return parse_amount(setting, text, number);
    case SETTING_IS_TEXT:
        break;
    }
    return PLAIT_OK;
}

static plait_status set(struct settings *settings, size_t id, const char *value, const char *origin)
{
    while (pl_is_space(*value))
        value++;
    size_t length = strlen(value);
    while (length > 0 && pl_is_space(value[length - 1]))
        length--;
    /* An empty value, as `export PLAIT_LOG=` leaves, says nothing. */
    if (length == 0 && settings->text[id])
        return PLAIT_OK;
    free(settings->text[id]);
    settings->text[id] = strndup(value, length);
    if (!settings->text[id])
        return pl_fail_memory("the settings");
    settings->origin[id] = origin;
    return parse_value(&pl_setting_table[id], settings->text[id], &settings->number[id]);
}

/* The text after a leading PLAIT_, or NULL. */
static const char *after_prefix(const char *name)
{
    while (pl_is_space(*name))
        name++;
    size_t length = strlen("PLAIT_");
    return pl_spells(name, strnlen(name, length), "PLAIT_") ? name + length : NULL;
}

/* The setting that "NAME=VALUE" names, or SETTING_COUNT. */
static size_t find(const char *assignment)
{
    size_t id = 0;
    while (id < SETTING_COUNT &&
           !pl_spells(assignment, strcspn(assignment, "="), pl_setting_table[id].name))
        id++;
    return id;
}

static plait_status read_option(struct settings *settings, const char *option)
{
    const char *bare = after_prefix(option);
    const char *equals = strchr(option, '=');
    size_t id = find(bare ? bare : option);
    if (equals && id < SETTING_COUNT)
        return set(settings, id, equals + 1, "option");
    char buffer[512];
    struct text valid = pl_text(buffer, sizeof buffer);
    for (id = 0; id < SETTING_COUNT; id++)
        pl_text_add_item(&valid, pl_setting_table[id].name);
    return FAIL(PLAIT_ERR_INVALID, "the option '%s' is not NAME=VALUE with one of the names %s",
                option, buffer);
}

/* A variable that names no setting is no error: a later release, or a tool, may own it. */
static plait_status ignore(struct settings *settings, const char *name, size_t length)
{
    char **names = realloc(settings->unknown, (settings->unknown_count + 1) * sizeof *names);
    if (!names)
        return pl_fail_memory("the settings");
    settings->unknown = names;
    names[settings->unknown_count] = strndup(name, length);
    return names[settings->unknown_count++] ? PLAIT_OK : pl_fail_memory("the settings");
}

static plait_status read_variable(struct settings *settings, const char *variable)
{
    const char *bare = after_prefix(variable);
    const char *equals = strchr(variable, '=');
    if (!bare || !equals)
        return PLAIT_OK;
    size_t id = find(bare);
    if (id < SETTING_COUNT)
        return set(settings, id, equals + 1, "environment");
    return ignore(settings, variable, (size_t)(equals - variable));
}

plait_status pl_settings_open(struct settings *settings, const char *const *options)
{
    *settings = (struct settings){0};
    plait_status status = PLAIT_OK;
    for (size_t id = 0; id < SETTING_COUNT && status == PLAIT_OK; id++)
        status = set(settings, id, pl_setting_table[id].fallback, "default");
    for (; options && *options && status == PLAIT_OK; options++)
        status = read_option(settings, *options);
    /* A set-user-id program must not let its caller choose where it writes files. */
    if (getauxval(AT_SECURE))
        return status;
    for (char **variable = environ; variable && *variable && status == PLAIT_OK; variable++)
        status = read_variable(settings, *variable);
    return status;
}

void pl_settings_close(struct settings *settings)
{
    for (size_t id = 0; id < SETTING_COUNT; id++)
        free(settings->text[id]);
    for (size_t i = 0; i < settings->unknown_count; i++)
        free(settings->unknown[i]);
    free(settings->unknown);
}
