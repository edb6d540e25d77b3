/* Log lines on standard error, which appear only when PLAIT_LOG asks for them. */
#ifndef PLAIT_BASE_LOG_H
#define PLAIT_BASE_LOG_H

#include "base/common.h"

enum log_level { LOG_OFF, LOG_ERROR, LOG_WARN, LOG_INFO, LOG_DEBUG };

/* In the order of the levels, then NULL. */
extern const char *const pl_log_levels[];

struct log {
    enum log_level level;
    char name[32]; /* who is speaking */
};

void pl_log(const struct log *log, enum log_level level, const char *format, ...) PRINTF_LIKE(3);

#endif
