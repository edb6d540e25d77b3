/* The `plait` command: prints the help or the version, or picks the subcommand. */
#include "commands.h"
#include "failure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: plait info [--json] [--connect HOST:PORT [--timeout SECONDS]]\n"
    "       plait perf [TEST] [OPTION]...\n"
    "       plait run -- COMMAND [ARGUMENT]...\n"
    "       plait --help | --version\n"
    "\n"
    "plait info shows the transports, the devices, what will hurt, and the settings in use.\n"
    "  With --connect it shows the lanes and protocols that reach a plait perf --listen.\n"
    "plait perf measures Plait. By default it starts both sides itself, each on its own CPU.\n"
    "plait run runs an MPI, OpenSHMEM or UCP program on Plait in place of UCX.\n"
    "\n"
    "Tests (default: the first two):\n"
    "  tag-latency             one tagged message to and fro; gives the one-way time\n"
    "  tag-bandwidth           a stream of tagged messages in one direction\n"
    "  am-latency              as tag-latency, with active messages\n"
    "  am-bandwidth            as tag-bandwidth, with active messages\n"
    "  stream-bandwidth        bytes on a stream, read in pieces of the size sent\n"
    "  put-latency             one put to and fro; gives the one-way time\n"
    "  put-bandwidth           a stream of puts, and a flush\n"
    "  get-bandwidth           a stream of gets\n"
    "  atomic-latency          one fetch-and-add of 4 or 8 bytes; gives the round trip\n"
    "  barrier                 one collective after another, among several ranks\n"
    "  allreduce               the same with a sum of floats\n"
    "  broadcast               the same from each rank in turn\n"
    "  alltoall                the same with a block of the size for every rank\n"
    "\n"
    "Options of perf:\n"
    "  --size BYTES            one message size, such as 8, 64k or 1MiB (default: a sweep)\n"
    "  --transport NAME        shm, tcp, verbs or self (default: shm, then tcp)\n"
    "  --devices LIST          this side's interfaces and RDMA ports, as in PLAIT_DEVICES\n"
    "  --memory KIND[,KIND]    host, cuda or cuda-managed; a second is the other side's\n"
    "  --window N              operations in flight in a bandwidth test (default: 64)\n"
    "  --ranks N               processes of a collective test (default: 2, or mpirun's)\n"
    "  --threads N             run a bandwidth test in N threads over a pool; gives the total\n"
    "  --time SECONDS          how long to measure each size (default: 0.25)\n"
    "  --verify                check every byte, and fail on a difference\n"
    "  --json                  print one JSON object a line\n"
    "  --listen [[HOST:]PORT]  serve one client (default: every address, port 13579)\n"
    "  --connect HOST:PORT     measure against a listening side; IPv6 is [ADDRESS]:PORT\n"
    "  --timeout SECONDS       give up on a silent other side (default: 10)\n"
    "\n"
    "Examples:\n"
    "  plait perf\n"
    "  plait perf tag-latency --transport shm --size 8\n"
    "  plait perf tag-bandwidth --size 1MiB --verify --json\n"
    "  plait perf --listen                   # on the host node1\n"
    "  plait perf --connect node1:13579      # on another host\n"
    "  plait perf allreduce --ranks 4\n"
    "  mpirun -np 64 plait perf barrier\n"
    "  plait run -- mpirun -np 4 ./app\n"
    "  PLAIT_DEVICES=lo plait info\n"
    "  plait info --connect node1:13579\n"
    "\n"
    "Exit status: 0 on success, 1 on a failure, 2 for a bad argument or setting.\n"
    "plait run ends as its command does.\n";

static bool asks_for_help(int count, char **arguments)
{
    /* What follows the first word of run belongs to its command. */
    if (count > 3 && strcmp(arguments[1], "run") == 0)
        count = 3;
    for (int i = 1; i < count; i++)
        if (strcmp(arguments[i], "--help") == 0 || strcmp(arguments[i], "-h") == 0)
            return true;
    return false;
}

static bool dispatch(int count, char **arguments)
{
    if (count < 2)
        return fail_usage("name a command: info, perf or run");
    if (asks_for_help(count, arguments)) {
        fputs(help, stdout);
        return true;
    }
    if (strcmp(arguments[1], "--version") == 0) {
        if (count > 2)
            return fail_usage("unexpected argument '%s' after --version", arguments[2]);
        printf("plait %s\n", plait_version());
        return true;
    }
    if (strcmp(arguments[1], "info") == 0)
        return info_command(count - 1, arguments + 1);
    if (strcmp(arguments[1], "perf") == 0)
        return perf_command(count - 1, arguments + 1);
    if (strcmp(arguments[1], "run") == 0)
        return run_command(count - 1, arguments + 1);
    return fail_usage("unknown command '%s'; the commands are info, perf and run", arguments[1]);
}

int main(int count, char **arguments)
{
    bool ok = dispatch(count, arguments);
    if (fflush(stdout) != 0 || ferror(stdout))
        ok = fail("cannot write to standard output");
    return ok ? EXIT_SUCCESS : failure_report();
}
