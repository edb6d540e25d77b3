/* What the library writes: the statistics file and the log, and nothing unless asked. */
#include "support/support.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TEXT_SIZE = 65536, PATH_SIZE = 200 };

static void read_and_close(int descriptor, char *text)
{
    ssize_t size = pread(descriptor, text, TEXT_SIZE - 1, 0);
    assert_true(size >= 0);
    text[size] = '\0';
    close(descriptor);
}

/* The number at a dotted path. Each name is looked for after the one before it. */
static uint64_t number_at(const char *json, const char *path)
{
    while (*path) {
        int length = (int)strcspn(path, ".");
        char key[PATH_SIZE];
        assert_true(snprintf(key, sizeof key, "\"%.*s\":", length, path) > 0);
        assert_contains(json, key);
        json = strstr(json, key) + strlen(key);
        path += length + (path[length] == '.');
    }
    return strtoull(json, NULL, 10);
}

static void assert_one_object(const char *json)
{
    assert_int_equal(json[0], '{');
    int depth = 0;
    for (const char *next = json; *next; next++) {
        assert_true(depth > 0 || next == json || isspace((unsigned char)*next));
        depth += (*next == '{') - (*next == '}');
    }
    assert_int_equal(depth, 0);
}

/* Reads and removes a role's file. */
static void take_statistics(const struct role *me, const char *directory, unsigned role, char *json)
{
    char pattern[PATH_MAX];
    assert_true(snprintf(pattern, sizeof pattern, "%s/plait-?*-%d.json", directory,
                         me->board->seats[role].process) > 0);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    read_and_close(open(found.gl_pathv[0], O_RDONLY | O_CLOEXEC), json);
    assert_int_equal(unlink(found.gl_pathv[0]), 0);
    globfree(&found);
    assert_one_object(json);
}

/* SENDER exits with its worker open, and RECEIVER closes its own. */
static void statistics_are_written_at_close_and_at_exit(struct role *me)
{
    char directory[PATH_SIZE] = "statistics-XXXXXX";
    if (me->index == RECEIVER)
        assert_non_null(mkdtemp(directory));
    share(me, RECEIVER, directory, sizeof directory);
    setenv("PLAIT_STATS_DIR", directory, 1);
    join(me, NULL);
    for (uint64_t serial = 0; serial < 3; serial++)
        pass_message(me, (struct message){.size = 7, .serial = serial});
    pass_message(me, (struct message){.size = 4 * MIB});
    meet(me);
    if (me->index == SENDER)
        exit(EXIT_SUCCESS);
    await_end(me, SENDER);
    abort_endpoint(me, me->endpoint);
    assert_ok(leave(me, PLAIT_FOREVER));

    char json[TEXT_SIZE];
    take_statistics(me, directory, SENDER, json);
    assert_int_equal(number_at(json, "protocols.inline.sent_messages"), 3);
    assert_int_equal(number_at(json, "protocols.rendezvous.sent_bytes"), 4 * MIB);
    assert_true(number_at(json, "lanes.shm/memory.sent_bytes") > 0);
    take_statistics(me, directory, RECEIVER, json);
    assert_int_equal(number_at(json, "protocols.inline.received_bytes"), 21);
    assert_int_equal(number_at(json, "protocols.rendezvous.received_messages"), 1);
    assert_int_equal(number_at(json, "links.opened"), 1);
    assert_int_equal(number_at(json, "lanes.tcp/lo.received_bytes"), 0);
    assert_int_equal(rmdir(directory), 0);
}

struct capture {
    int stream;
    int saved;
    int file;
};

static struct capture start_capture(int stream)
{
    struct capture capture = {stream, fcntl(stream, F_DUPFD_CLOEXEC, 0),
                              memfd_create("output", MFD_CLOEXEC)};
    assert_int_equal(dup2(capture.file, stream), stream);
    return capture;
}

static void end_capture(struct capture capture, char *text)
{
    assert_int_equal(fflush(NULL), 0);
    assert_int_equal(dup2(capture.saved, capture.stream), capture.stream);
    close(capture.saved);
    read_and_close(capture.file, text);
}

/* Gives SENDER's stderr over a life with plenty to complain of. Its stdout must stay empty. */
static void record_troubled_life(struct role *me, char *errors)
{
    setenv("PLAIT_COLOUR", "blue", 1);
    struct capture captures[] = {start_capture(STDOUT_FILENO), start_capture(STDERR_FILENO)};
    join(me, NULL);
    connect_roles(me);
    if (me->index == RECEIVER)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, RECEIVER);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    assert_refused(plait_context_close(me->context), PLAIT_ERR_BUSY);
    plait_worker_options options = {.struct_size = sizeof options, .name = "lighthouse"};
    plait_worker *named = NULL;
    assert_ok(plait_worker_open(me->context, &options, &named));
    plait_endpoint *endpoint = NULL;
    assert_ok(
        plait_endpoint_open(named, address_of(me, RECEIVER), PLAIT_ADDRESS_MAX, NULL, &endpoint));
    while (plait_tag_probe(named, endpoint, 0, PLAIT_TAG_ANY, NULL) == PLAIT_NONE)
        plait_progress(named);
    assert_ok(plait_worker_close(named, PLAIT_FOREVER));
    assert_ok(leave(me, PLAIT_FOREVER));

    char output[TEXT_SIZE];
    end_capture(captures[0], output);
    end_capture(captures[1], errors);
    assert_string_equal(output, "");
}

static void nothing_is_printed_by_default(struct role *me)
{
    char errors[TEXT_SIZE];
    record_troubled_life(me, errors);
    assert_string_equal(errors, "");
}

static void warnings_name_unknown_variables_and_lost_peers(struct role *me)
{
    char errors[TEXT_SIZE];
    setenv("PLAIT_LOG", "warn", 1);
    record_troubled_life(me, errors);
    assert_contains(errors, "PLAIT_COLOUR");
    assert_contains(errors, "peer");
    assert_contains(errors, "lighthouse");
    assert_null(strstr(errors, "is connected"));
}

static void a_higher_level_tells_of_connections(struct role *me)
{
    char errors[TEXT_SIZE];
    setenv("PLAIT_LOG", "info", 1);
    record_troubled_life(me, errors);
    assert_contains(errors, "is connected");
}

static const struct scenario scenarios[] = {
    {SCENARIO(statistics_are_written_at_close_and_at_exit), .bare = true},
    {SCENARIO(nothing_is_printed_by_default), .bare = true},
    {SCENARIO(warnings_name_unknown_variables_and_lost_peers), .bare = true},
    {SCENARIO(a_higher_level_tells_of_connections), .bare = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
