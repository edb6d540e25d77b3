/* Settings. One table drives parsing, `plait info` and the check of docs/settings.md. */
#ifndef PLAIT_BASE_SETTINGS_H
#define PLAIT_BASE_SETTINGS_H

#include "base/log.h"

#include <plait/status.h>

enum setting_id {
    SETTING_TRANSPORTS,
    SETTING_DEVICES,
    SETTING_AUTH_KEY_FILE,
    SETTING_LOG,
    SETTING_STATS,
    SETTING_SPIN,
    SETTING_PROGRESS_THREAD,
    SETTING_PROGRESS_CPU,
    SETTING_PEER_TIMEOUT,
    SETTING_FRAGMENT_SIZE,
    SETTING_RENDEZVOUS_THRESHOLD,
    SETTING_UNEXPECTED_BUDGET,
    SETTING_UNEXPECTED_LIMIT,
    SETTING_WINDOW,
    SETTING_DETECT_MEMORY,
    SETTING_STAGING,
    SETTING_TCP_FAMILY,
    SETTING_TCP_STREAMS,
    SETTING_TCP_ZERO_COPY,
    SETTING_VERBS_TIMEOUT,
    SETTING_SHM_BUDGET,
    SETTING_SHM_DIRECT,
    SETTING_SHM_DIR,
    SETTING_VERBS_GID_INDEX,
    SETTING_VERBS_CACHE,
    SETTING_VERBS_ON_DEMAND,
    SETTING_COUNT
};

enum setting_kind {
    SETTING_IS_TEXT,
    SETTING_IS_CHOICE,
    SETTING_IS_SWITCH,
    SETTING_IS_NUMBER,
    SETTING_IS_SIZE,
    SETTING_IS_DURATION
};

/* The number of a setting whose default, and value, is "auto". */
#define SETTING_AUTO UINT64_MAX

enum detection { DETECTION_AUTO, DETECTION_ON, DETECTION_OFF };
enum tcp_family { TCP_FAMILY_ANY, TCP_FAMILY_IPV4, TCP_FAMILY_IPV6 };

struct setting {
    const char *name; /* without PLAIT_ */
    enum setting_kind kind;
    const char *fallback;
    const char *help;
    const char *const *choices;
    const char *least, *most; /* spelled as users would */
};

extern const struct setting pl_setting_table[SETTING_COUNT];

struct settings {
    char *text[SETTING_COUNT];         /* as given, less the white space around it */
    uint64_t number[SETTING_COUNT];    /* bytes, nanoseconds, or the index of a choice */
    const char *origin[SETTING_COUNT]; /* "default", "option" or "environment" */
    char **unknown;                    /* PLAIT_* variables that name no setting */
    size_t unknown_count;
};

/* Takes the defaults, then `options` (NULL or "NAME=VALUE" strings), then the environment. Call
 * pl_settings_close afterwards, even if it failed. */
plait_status pl_settings_open(struct settings *settings, const char *const *options);
void pl_settings_close(struct settings *settings);

#endif
