/* `plait run`: runs a command on the UCX drop-in, and says so if that carried nothing. */
#include "run.h"

#include "commands.h"
#include "failure.h"

#include <stdio.h>
#include <string.h>

static void warn_of_no_traffic(const char *program, int status)
{
    const char *cause = status == 0 ? "It may not use UCX, or may have chosen another transport"
                                    : "It failed, and a process that is killed reports nothing";
    fprintf(stderr, "plait: warning: '%s' reported no traffic through Plait on this host. %s.\n",
            program, cause);
}

bool run_command(int count, char **arguments)
{
    char **command = arguments + 1;
    if (count > 1 && strcmp(command[0], "--") == 0)
        command++;
    else if (count > 1 && command[0][0] == '-')
        return fail_usage("unknown option '%s'; run takes only a command", command[0]);
    if (!command[0])
        return fail_usage("name a command to run, as in: plait run -- mpirun -np 4 ./app");

    struct traffic traffic;
    if (!run_choose_drop_in() || !run_watch_traffic(&traffic))
        return false;
    int status = 0;
    bool ran = run_child(command, &status);
    if (ran && !run_saw_traffic(&traffic))
        warn_of_no_traffic(command[0], status);
    run_stop_watching(&traffic);
    if (ran)
        run_end_like(status);
    return false;
}
