/* Lends a testbed with two rails to a script. It prints the paths of the hosts' namespaces, and
 * then answers each line of its input with a number, until that ends:
 *
 *     break|repair reset|link-down|drop-one|drop-both RAIL HOST
 *     count connections|bytes RAIL HOST */
#include "testbed/testbed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { MEGABITS = 1000, LINE_SIZE = 100 };

static const char *const kinds[] = {[FAULT_RESET] = "reset",
                                    [FAULT_LINK_DOWN] = "link-down",
                                    [FAULT_DROP_ONE] = "drop-one",
                                    [FAULT_DROP_BOTH] = "drop-both"};

static bool answer(const char *line, uint64_t *result)
{
    char verb[16];
    char what[16];
    char rail[2];
    char host[2];
    if (sscanf(line, "%15s %15s %1[12] %1[01]", verb, what, rail, host) != 4)
        return sandbox_fail("cannot read the line %s", line);
    struct fault fault = {0, (unsigned)(rail[0] - '0'), (unsigned)(host[0] - '0')};
    if (strcmp(what, "bytes") == 0)
        return testbed_received(fault.host, fault.rail, result);
    if (strcmp(what, "connections") == 0)
        return testbed_connections(fault.host, fault.rail, result);
    for (; fault.kind <= FAULT_DROP_BOTH; fault.kind++)
        if (strcmp(what, kinds[fault.kind]) == 0)
            return strcmp(verb, "break") == 0 ? testbed_break(fault) : testbed_repair(fault);
    return sandbox_fail("there is no fault named %s", what);
}

static bool serve(void)
{
    char line[LINE_SIZE];
    for (unsigned host = 0; host < HOSTS; host++) {
        testbed_path(host, line, sizeof line);
        puts(line);
    }
    while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        uint64_t result = 0;
        if (!answer(line, &result))
            return false;
        printf("%" PRIu64 "\n", result);
    }
    return true;
}

int main(void)
{
    if (sandbox_enter() && testbed_open() && testbed_add_rail(1, AF_INET, MEGABITS) &&
        testbed_add_rail(2, AF_INET, MEGABITS) && serve())
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", sandbox_error());
    return EXIT_FAILURE;
}
