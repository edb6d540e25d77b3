/* The subcommands. Each gets the arguments from its own name on, and returns false after recording
 * a failure. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include <stdbool.h>

bool info_command(int count, char **arguments);
bool perf_command(int count, char **arguments);

#endif
