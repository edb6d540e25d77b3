/* The two of UCX's settings that mean something here, and a context that follows them. */
#ifndef DROPIN_CONFIG_H
#define DROPIN_CONFIG_H

#include "objects.h"

enum { CONFIG_TLS, CONFIG_NET_DEVICES, CONFIG_COUNT };

struct ucp_config {
    char *values[CONFIG_COUNT]; /* never NULL */
};

/* In settings.c. */
ucs_status_t dropin_open_native(const struct ucp_config *config, plait_context **context);

#endif
