/* Reads and checks the arguments of `plait perf` and `plait info`. */
#include "perf/options.h"

#include "failure.h"
#include "perf/number.h"

#include <getopt.h>
#include <plait_private.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_PORT "13579"

static const struct options defaults = {.sweep = true, .window = 64, .time = 0.25, .timeout = 10};

enum key {
    KEY_OPERAND = 1, /* What getopt_long returns for a word that is not an option. */
    KEY_SIZE,
    KEY_TRANSPORT,
    KEY_DEVICES,
    KEY_MEMORY,
    KEY_WINDOW,
    KEY_RANKS,
    KEY_THREADS,
    KEY_TIME,
    KEY_TIMEOUT,
    KEY_VERIFY,
    KEY_JSON,
    KEY_LISTEN,
    KEY_CONNECT
};

static const struct option known[] = {
    {"size", required_argument, NULL, KEY_SIZE},
    {"transport", required_argument, NULL, KEY_TRANSPORT},
    {"devices", required_argument, NULL, KEY_DEVICES},
    {"memory", required_argument, NULL, KEY_MEMORY},
    {"window", required_argument, NULL, KEY_WINDOW},
    {"ranks", required_argument, NULL, KEY_RANKS},
    {"threads", required_argument, NULL, KEY_THREADS},
    {"time", required_argument, NULL, KEY_TIME},
    {"timeout", required_argument, NULL, KEY_TIMEOUT},
    {"verify", no_argument, NULL, KEY_VERIFY},
    {"json", no_argument, NULL, KEY_JSON},
    {"listen", optional_argument, NULL, KEY_LISTEN},
    {"connect", required_argument, NULL, KEY_CONNECT},
    {NULL, 0, NULL, 0},
};

static bool set_test(struct options *options, const char *name)
{
    if (options->test)
        return fail_usage("unexpected argument '%s'; name at most one test", name);
    options->test = test_find(name);
    return options->test || fail_usage("unknown test '%s'; the tests are %s", name, test_names());
}

static bool set_size(struct options *options, const char *text)
{
    options->sweep = false;
    if (plait_parse_size(text, &options->size) != PLAIT_OK)
        return fail_usage("--size takes a size such as 8, 64k or 1MiB, not '%s'", text);
    return true;
}

/* As a context option, it would lose to the user's own variable. */
static bool set_devices(const char *list)
{
    if (*list == '\0')
        return fail_usage("--devices needs a list, such as eth0 or mlx5_0:1");
    return setenv("PLAIT_DEVICES", list, 1) == 0 || fail("cannot set PLAIT_DEVICES");
}

static bool set_memories(struct options *options, const char *text)
{
    size_t length = strcspn(text, ",");
    const char *other = text[length] == ',' ? text + length + 1 : text;
    return (memory_parse(text, length, &options->memories[0]) &&
            memory_parse(other, strlen(other), &options->memories[1])) ||
           fail_usage("--memory takes host, cuda or cuda-managed, or one for each side as in "
                      "cuda,host, not '%s'",
                      text);
}

static bool set_count(unsigned *count, const char *option, unsigned most, const char *text)
{
    uint64_t number;
    if (!number_parse(text, 1, most, &number))
        return fail_usage("%s takes a number from 1 to %u, not '%s'", option, most, text);
    *count = (unsigned)number;
    return true;
}

static bool set_seconds(double *seconds, const char *option, const char *text)
{
    char *end;
    *seconds = strtod(text, &end);
    if (*end == '\0' && *seconds >= 0.001 && *seconds <= 86400)
        return true;
    return fail_usage("%s takes seconds, from 0.001 to 86400, not '%s'", option, text);
}

static bool set_mode(struct options *options, enum mode mode, const char *text)
{
    if (options->mode != MODE_LOCAL)
        return fail_usage("give --listen or --connect once, and not both");
    options->mode = mode;
    bool valid = socket_name_parse(&options->name, text);
    if (mode == MODE_LISTEN)
        return valid || fail_usage("--listen takes PORT, HOST:PORT or [IPV6]:PORT, not '%s'", text);
    if (valid && options->name.host[0] != '\0' && options->name.port != 0)
        return true;
    return fail_usage("--connect takes HOST:PORT or [IPV6]:PORT, not '%s'", text);
}

static bool set(struct options *options, enum key key, const char *value)
{
    switch (key) {
    case KEY_OPERAND:
        return set_test(options, value);
    case KEY_SIZE:
        return set_size(options, value);
    case KEY_TRANSPORT:
        options->transport = value;
        return *value != '\0' || fail_usage("--transport needs a name, such as shm or tcp");
    case KEY_DEVICES:
        return set_devices(value);
    case KEY_MEMORY:
        return set_memories(options, value);
    case KEY_WINDOW:
        return set_count(&options->window, "--window", WINDOW_MAX, value);
    case KEY_RANKS:
        return set_count(&options->ranks, "--ranks", RANKS_MAX, value);
    case KEY_THREADS:
        return set_count(&options->threads, "--threads", PLAIT_POOL_MAX, value);
    case KEY_TIME:
        return set_seconds(&options->time, "--time", value);
    case KEY_TIMEOUT:
        return set_seconds(&options->timeout, "--timeout", value);
    case KEY_VERIFY:
        options->verify = true;
        break;
    case KEY_JSON:
        options->json = true;
        break;
    case KEY_LISTEN:
        return set_mode(options, MODE_LISTEN, value);
    case KEY_CONNECT:
        return set_mode(options, MODE_CONNECT, value);
    }
    return true;
}

/* As getopt_long, but an abbreviation is unknown: a later option could make it ambiguous. */
static int next_key(int count, char **arguments)
{
    const char *word = arguments[optind];
    int key = getopt_long(count, arguments, "-:", known, NULL);
    for (const struct option *option = known; option->name; option++)
        if (option->val == (key == ':' ? optopt : key))
            return strcspn(word + strlen("--"), "=") == strlen(option->name) ? key : '?';
    return key;
}

/* getopt_long takes an optional value only after "="; --listen also takes the next word. */
static const char *listen_value(int count, char **arguments)
{
    if (optarg)
        return optarg;
    return optind < count && arguments[optind][0] != '-' ? arguments[optind++] : DEFAULT_PORT;
}

static bool check_size(const struct options *options)
{
    if (!options->test || options->sweep)
        return true;
    const char *sizes = test_refuses_size(options->test, options->size);
    return !sizes ||
           fail_usage("%s takes a size of %s, not %zu", options->test->name, sizes, options->size);
}

static bool check_memories(const struct options *options)
{
    for (size_t i = 0; i < 2 && options->test; i++)
        if (!test_takes_memory(options->test, options->memories[i]))
            return fail_usage("%s needs the host's memory on both sides", options->test->name);
    return true;
}

/* A launcher without PMIx counts too: that is an error, where a job for each rank would mislead. */
static bool settle_ranks(struct options *options)
{
    if (!options->test || !options->test->collective)
        return options->ranks == 0 ||
               fail_usage("--ranks is for barrier, allreduce, broadcast and alltoall");
    if (options->mode != MODE_LOCAL)
        return fail_usage("%s takes no --listen or --connect; use mpirun to run it across hosts",
                          options->test->name);
    if (getenv("PMIX_NAMESPACE") || getenv("PMI_RANK")) {
        options->mode = MODE_LAUNCHED;
        return options->ranks == 0 ||
               fail_usage("a launcher has started this process, so leave --ranks out");
    }
    if (options->ranks == 0)
        options->ranks = transport_is_self(options->transport) ? 1 : 2;
    return true;
}

static bool check_threads(const struct options *options)
{
    for (size_t i = 0; i < 2 && options->threads > 0 && options->mode != MODE_LISTEN; i++)
        if (!options->test || !test_takes_threads(options->test, options->memories[i]))
            return fail_usage("--threads needs a bandwidth test, such as put-bandwidth, and the "
                              "host's memory");
    return true;
}

bool options_parse(struct options *options, int count, char **arguments)
{
    *options = defaults;
    const char *for_client = NULL;
    while (optind < count) {
        const char *word = arguments[optind];
        int key = next_key(count, arguments);
        if (key == ':')
            return fail_usage("%s needs a value", word);
        if (key == '?' || key == -1)
            return fail_usage("unknown option '%s'", word);
        const char *value = key == KEY_LISTEN ? listen_value(count, arguments) : optarg;
        if (!set(options, (enum key)key, value))
            return false;
        if (key != KEY_LISTEN && key != KEY_TIMEOUT && key != KEY_TRANSPORT && key != KEY_DEVICES)
            for_client = word;
    }
    if (options->mode == MODE_LISTEN && for_client)
        fprintf(stderr, "plait: ignoring '%s': the connecting side chooses what to run\n",
                for_client);
    if (options->mode != MODE_LOCAL && transport_is_self(options->transport))
        return fail_usage("the transport self has no other side to listen for or connect to");
    return check_size(options) && check_memories(options) && check_threads(options) &&
           settle_ranks(options);
}

bool options_parse_info(struct options *options, int count, char **arguments)
{
    *options = defaults;
    bool timed = false;
    while (optind < count) {
        const char *word = arguments[optind];
        int key = next_key(count, arguments);
        if (key == ':')
            key = optopt;
        if (key != KEY_CONNECT && key != KEY_TIMEOUT && key != KEY_JSON)
            return fail_usage("unknown argument '%s'; info takes --json, --connect and --timeout",
                              word);
        if (key != KEY_JSON && !optarg)
            return fail_usage("%s needs a value", word);
        if (!set(options, (enum key)key, optarg))
            return false;
        timed |= key == KEY_TIMEOUT;
    }
    return !timed || options->mode == MODE_CONNECT || fail_usage("--timeout needs --connect");
}
