/* `plait info`: shows what a context opened in this environment would use. */
#include "commands.h"
#include "failure.h"

#include <stdio.h>
#include <string.h>

bool info_command(int count, char **arguments)
{
    plait_format format = PLAIT_FORMAT_TEXT;
    for (int i = 1; i < count; i++) {
        if (strcmp(arguments[i], "--json") != 0)
            return fail_usage("unknown argument '%s'; info takes only --json", arguments[i]);
        format = PLAIT_FORMAT_JSON;
    }

    plait_context *context = NULL;
    plait_status status = plait_context_open(NULL, &context);
    if (status == PLAIT_OK)
        status = plait_context_print(context, format, stdout);
    bool ok = status == PLAIT_OK || fail_call(status);
    plait_context_close(context);
    return ok;
}
