/* The subcommands. Each gets the arguments from its own name on, and returns false after recording
 * a failure. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include <stdbool.h>

bool info_command(int count, char **arguments);
bool perf_command(int count, char **arguments);
/* Returns only if it could not run the command. Otherwise the process ends as that did. */
bool run_command(int count, char **arguments);

#endif
