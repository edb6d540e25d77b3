/* Settings: their spellings, where they come from, and the errors for bad ones. */
#include "support/support.h"

#include <plait_private.h>
#include <stdlib.h>
#include <string.h>

static plait_status try_setting(const char *setting)
{
    plait_context_options options = {.struct_size = sizeof options,
                                     .settings = (const char *[]){"DEVICES=lo", setting, NULL}};
    plait_context *context = NULL;
    plait_status status = plait_context_open(&options, &context);
    if (status == PLAIT_OK)
        assert_ok(plait_context_close(context));
    return status;
}

static size_t rendezvous_threshold(struct role *me, const char *setting)
{
    join(me, (const char *[]){setting, NULL});
    size_t threshold = query(me->endpoint).fragments_max + 1;
    assert_ok(leave(me, PLAIT_FOREVER));
    return threshold;
}

static void sizes_have_many_spellings(struct role *me)
{
    (void)me;
    static const struct {
        const char *text;
        size_t size;
    } good[] = {{"0", 0},          {"4096", 4096},          {"64k", 64 * KIB},
                {"64K", 64 * KIB}, {" 64 KiB ", 64 * KIB},  {"64kb", 64 * KIB},
                {"100 B", 100},    {"1.5 MB", 3 * MIB / 2}, {"5g", 5 * KIB * MIB}};
    static const char *const bad[] = {"",    "k",     "-1",           "12 parsecs",
                                      "1kk", "1.2.3", "99999999999g", "18446744073709551616"};
    size_t size;
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_ok(plait_parse_size(good[i].text, &size));
        assert_int_equal(size, good[i].size);
    }
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_refused(plait_parse_size(bad[i], &size), PLAIT_ERR_INVALID);
        assert_contains(plait_last_error(), bad[i]);
    }
}

static void case_spaces_and_prefix_do_not_matter(struct role *me)
{
    static const char *const spellings[] = {
        "RENDEZVOUS_THRESHOLD=49152", "PLAIT_RENDEZVOUS_THRESHOLD=48k",
        "rendezvous_threshold=48 KiB", " plait_Rendezvous_Threshold = 48 kB "};
    for (size_t i = 0; i < COUNT(spellings); i++)
        assert_int_equal(rendezvous_threshold(me, spellings[i]), 48 * KIB);
    assert_int_equal(rendezvous_threshold(me, "RENDEZVOUS_THRESHOLD=Auto"),
                     rendezvous_threshold(me, NULL));
}

static void good_values_are_accepted(struct role *me)
{
    (void)me;
    static const char *const settings[] = {"TRANSPORTS= SHM , Tcp ",
                                           "TRANSPORTS=ALL",
                                           "TRANSPORTS=^tcp",
                                           "TRANSPORTS=self",
                                           "DEVICES= lo ",
                                           "DEVICES=lo,lo",
                                           "TCP_FAMILY=IPv4",
                                           "TCP_FAMILY=any",
                                           "LOG=Off",
                                           "WINDOW_SIZE=64k",
                                           "WINDOW_SIZE=1 GiB",
                                           "FRAGMENT_SIZE=256",
                                           "FRAGMENT_SIZE=auto",
                                           "SHM_BUDGET=16m",
                                           "SHM_DIRECT=OFF",
                                           "SPIN=50us",
                                           "SPIN=1 MS",
                                           "PEER_TIMEOUT=2 s"};
    for (size_t i = 0; i < COUNT(settings); i++)
        assert_ok(try_setting(settings[i]));
}

static void the_environment_wins(struct role *me)
{
    setenv("PLAIT_RENDEZVOUS_THRESHOLD", "20 kib", 1);
    assert_int_equal(rendezvous_threshold(me, NULL), 20 * KIB);
    assert_int_equal(rendezvous_threshold(me, "RENDEZVOUS_THRESHOLD=48k"), 20 * KIB);
}

static const struct bad_value {
    const char *name;
    const char *value;
    const char *valid; /* A word from the description of the valid values. */
} bad_values[] = {
    {"TRANSPORTS", "pigeon", "tcp"},   {"DEVICES", "absent0", " lo"},
    {"TCP_FAMILY", "ipv5", "ipv6"},    {"LOG", "loud", "debug"},
    {"FRAGMENT_SIZE", "255", "256"},   {"RENDEZVOUS_THRESHOLD", "soon", "auto"},
    {"WINDOW_SIZE", "63k", "64"},      {"WINDOW_SIZE", "2g", "64"},
    {"SHM_BUDGET", "plenty", "size"},  {"SHM_DIRECT", "maybe", "off"},
    {"SPIN", "5 parsecs", "duration"}, {"PEER_TIMEOUT", "-1s", "duration"},
};

static void assert_explained(plait_status status, const struct bad_value *bad)
{
    assert_refused(status, PLAIT_ERR_INVALID);
    assert_contains(plait_last_error(), bad->name);
    assert_contains(plait_last_error(), bad->value);
    assert_contains(plait_last_error(), bad->valid);
}

static void a_bad_value_is_named_with_the_valid_ones(struct role *me)
{
    (void)me;
    for (const struct bad_value *bad = bad_values; bad < bad_values + COUNT(bad_values); bad++) {
        char text[100];
        assert_true(snprintf(text, sizeof text, "%s=%s", bad->name, bad->value) > 0);
        assert_explained(try_setting(text), bad);

        assert_true(snprintf(text, sizeof text, "PLAIT_%s", bad->name) > 0);
        setenv(text, bad->value, 1);
        assert_explained(try_setting(NULL), bad);
        unsetenv(text);
    }
}

static void an_unknown_name_is_an_error_only_in_the_options(struct role *me)
{
    (void)me;
    assert_explained(try_setting("COLOUR=blue"), &(struct bad_value){"COLOUR", "", "TRANSPORTS"});
    assert_refused(try_setting("TRANSPORTS"), PLAIT_ERR_INVALID);
    setenv("PLAIT_COLOUR", "blue", 1);
    assert_ok(try_setting(NULL));
}

static void the_context_prints_what_is_in_use(struct role *me)
{
    for (int format = PLAIT_FORMAT_TEXT; format <= PLAIT_FORMAT_JSON; format++) {
        char text[16 * KIB] = "";
        FILE *stream = fmemopen(text, sizeof text - 1, "w");
        assert_ok(plait_context_print(me->context, (plait_format)format, stream));
        assert_int_equal(fclose(stream), 0);
        assert_int_equal(text[0] == '{', format == PLAIT_FORMAT_JSON);
        assert_contains(text, "127.0.0.1");
        for (size_t i = 0; i < COUNT(bad_values); i++)
            assert_contains(text, bad_values[i].name);
    }
}

#define ALONE .roles = 1, .bare = true

static const struct scenario scenarios[] = {
    {SCENARIO(sizes_have_many_spellings), ALONE},
    {SCENARIO(case_spaces_and_prefix_do_not_matter), ALONE},
    {SCENARIO(good_values_are_accepted), ALONE},
    {SCENARIO(the_environment_wins), ALONE},
    {SCENARIO(a_bad_value_is_named_with_the_valid_ones), ALONE},
    {SCENARIO(an_unknown_name_is_an_error_only_in_the_options), ALONE},
    {SCENARIO(the_context_prints_what_is_in_use), .roles = 1},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
