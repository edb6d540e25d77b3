/* `plait perf`: gives this process its role. */
#include "commands.h"
#include "perf/roles.h"

#include <unistd.h>

bool perf_command(int count, char **arguments)
{
    struct options options;
    if (!options_parse(&options, count, arguments))
        return false;
    if (options.mode == MODE_LOCAL)
        return local_run(&options);
    if (options.mode == MODE_LAUNCHED)
        return launched_run(&options);

    bool listens = options.mode == MODE_LISTEN;
    int fd =
        listens ? socket_accept(&options.name) : socket_connect(&options.name, options.timeout);
    if (fd < 0)
        return false;
    bool ok = listens ? server_run(&options, fd) : client_run(&options, options.transport, fd);
    close(fd);
    return ok;
}
