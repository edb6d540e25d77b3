/* The pinning of cpus.h. */
#include "perf/cpus.h"

#include "failure.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

bool cpus_pin(pid_t process, unsigned index)
{
    static cpu_set_t allowed;
    if (CPU_COUNT(&allowed) == 0 && sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return fail("cannot read the allowed CPUs: %s", strerror(errno));
    index %= (unsigned)CPU_COUNT(&allowed);
    cpu_set_t one = allowed;
    unsigned seen = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ != index)
            CPU_CLR(cpu, &one);
    return sched_setaffinity(process, sizeof one, &one) == 0 ||
           fail("cannot pin a side to its CPU: %s", strerror(errno));
}
