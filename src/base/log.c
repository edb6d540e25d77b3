/* Writes log lines, each whole, so that those of several processes do not mix. */
#include "base/log.h"

#include "base/error.h"

#include <time.h>
#include <unistd.h>

const char *const pl_log_levels[] = {"off", "error", "warn", "info", "debug", NULL};

void pl_log(const struct log *log, enum log_level level, const char *format, ...)
{
    if (level > log->level)
        return;
    char line[ERROR_MAX];
    struct text text = pl_text(line, sizeof line);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    pl_text_add(&text, "%lld.%06ld plait[%d] %s %s: ", (long long)now.tv_sec, now.tv_nsec / 1000,
                (int)getpid(), log->name, pl_log_levels[level]);
    va_list arguments;
    va_start(arguments, format);
    pl_text_add_list(&text, format, arguments);
    va_end(arguments);
    line[text.length] = '\n';
    fwrite(line, 1, text.length + 1, stderr);
}
