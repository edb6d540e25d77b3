/* UCX_TLS and UCX_NET_DEVICES as Plait's settings. They are passed as options, over which a PLAIT_*
 * variable wins. As in UCX, a name that is not here is no error while another is. */
#include "config.h"

enum { POSIX = 1, SYSV = 2, CMA = 4, TCP = 8, SELF = 16, RC = 32, DC = 64, UD = 128, EVERY = 255 };
enum { MEMORY = POSIX | SYSV, VERBS = RC | DC | UD, NETWORK = TCP | VERBS };
enum { DEVICES_TEXT_MAX = 1024 };

/* Which of UCX's transports a name stands for, of those that Plait has a match for. */
static const struct {
    const char *name;
    unsigned transports;
} aliases[] = {
    {"all", EVERY},   {"sm", MEMORY | CMA}, {"shm", MEMORY | CMA}, {"mm", MEMORY}, {"posix", POSIX},
    {"sysv", SYSV},   {"cma", CMA},         {"tcp", TCP},          {"self", SELF}, {"ib", VERBS},
    {"rc", RC},       {"rc_v", RC},         {"rc_verbs", RC},      {"rc_x", RC},   {"rc_mlx5", RC},
    {"dc", DC},       {"dc_x", DC},         {"dc_mlx5", DC},       {"ud", UD},     {"ud_v", UD},
    {"ud_verbs", UD}, {"ud_x", UD},         {"ud_mlx5", UD},
};

/* Whether a list has this name. UCX writes a backslash before one that is no alias. */
static bool lists(const char *list, const char *name)
{
    while (*list) {
        list += strspn(list, ", ^\\");
        size_t length = strcspn(list, ", ");
        if (length == strlen(name) && strncasecmp(list, name, length) == 0)
            return true;
        list += length;
    }
    return false;
}

static bool excludes(const char *list)
{
    return list[strspn(list, " ")] == '^';
}

static unsigned transports_of(const char *list)
{
    unsigned named = 0;
    for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++)
        if (lists(list, aliases[i].name))
            named |= aliases[i].transports;
    return excludes(list) ? EVERY & ~named : named;
}

static bool is_set(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && value[strspn(value, " ")];
}

static ucs_status_t open_with(const char *const *settings, plait_context **context)
{
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    return dropin_check(plait_context_open(&options, context));
}

/* Writes the interfaces and ports that the list allows, of those that Plait would use by itself,
 * and takes from `transports` those that are left with none. */
static ucs_status_t choose_devices(const char *list, char *text, size_t capacity,
                                   unsigned *transports)
{
    plait_context *context;
    ucs_status_t status = open_with(NULL, &context);
    if (status != UCS_OK)
        return status;
    unsigned served = EVERY & ~(unsigned)NETWORK;
    plait_device_info info = {.struct_size = sizeof info};
    for (size_t i = 0; plait_context_query_device(context, i, &info) == PLAIT_OK; i++) {
        size_t length = strlen(text);
        unsigned kind = strcmp(info.transport, "tcp") == 0     ? TCP
                        : strcmp(info.transport, "verbs") == 0 ? VERBS
                                                               : 0;
        bool named = lists(list, info.device) || lists(list, "all");
        if (kind && named != excludes(list)) {
            snprintf(text + length, capacity - length, "%s ", info.device);
            served |= kind;
        }
    }
    *transports &= served;
    plait_context_close(context);
    return UCS_OK;
}

ucs_status_t dropin_open_native(const struct ucp_config *config, plait_context **context)
{
    const char *tls = config->values[CONFIG_TLS];
    const char *interfaces = config->values[CONFIG_NET_DEVICES];
    unsigned transports = is_set("PLAIT_TRANSPORTS") ? EVERY : transports_of(tls);
    char devices[DEVICES_TEXT_MAX] = "DEVICES=";
    char *chosen = devices + strlen(devices);
    bool restricts = strcmp(interfaces, "all") != 0 && !is_set("PLAIT_DEVICES");
    /* Plait refuses a list with only verbs where there is no card. */
    if (transports & NETWORK && (restricts || !(transports & TCP))) {
        ucs_status_t status =
            choose_devices(restricts ? interfaces : "all", chosen,
                           sizeof devices - (size_t)(chosen - devices), &transports);
        if (status != UCS_OK)
            return status;
        if (!restricts)
            *chosen = '\0';
        else if (!(transports & NETWORK) && transports_of(tls) & TCP)
            dropin_report("UCX_NET_DEVICES=%s leaves no interface for TCP; plait info lists them",
                          interfaces);
    }
    if (!(transports & (MEMORY | NETWORK | SELF)))
        return REFUSE(UCS_ERR_NO_DEVICE,
                      "UCX_TLS=%s leaves no transport to use; Plait has self, shm and tcp, and rc "
                      "where plait info shows a card",
                      tls);
    char list[48];
    snprintf(list, sizeof list, "TRANSPORTS=self%s%s%s", transports & MEMORY ? ",shm" : "",
             transports & TCP ? ",tcp" : "", transports & VERBS ? ",verbs" : "");
    /* An empty value leaves a setting as it is. */
    const char *settings[] = {transports == EVERY ? "TRANSPORTS=" : list,
                              transports & CMA ? "SHM_DIRECT=" : "SHM_DIRECT=off", devices, NULL};
    return open_with(settings, context);
}
