/* What people type: settings as options and as variables, sizes, and HOST:PORT. An input is a mode
 * and a text. No name is looked up, and no file that a setting names is opened. */
#include "base/lookup.h"
#include "base/spelling.h"
#include "fuzz/world.h"

#include <plait_private.h>
#include <unistd.h>

enum mode { MODE_OPTIONS, MODE_VARIABLES, MODE_AMOUNT, MODE_PLACE, MODE_COUNT };
enum { LINES_MAX = 8 };

static void check_amount(const char *text)
{
    size_t size = 0;
    size_t again = 0;
    uint64_t time = 0;
    uint64_t time_again = 0;
    char plain[32];
    if (is_accepted(plait_parse_size(text, &size))) {
        snprintf(plain, sizeof plain, "%zu", size);
        MUST(plait_parse_size(plain, &again));
    }
    if (pl_parse_duration(text, &time)) {
        snprintf(plain, sizeof plain, "%" PRIu64 "ns", time);
        pl_parse_duration(plain, &time_again);
    }
    REQUIRE(size == again && time == time_again, "'%s' differs from its plain spelling", text);
}

static void check_place(const char *text, bool listens)
{
    struct place place;
    if (!is_accepted(pl_place_parse(text, listens, &place)))
        return;
    REQUIRE((place.count > 0) != (place.name[0] != '\0') && (listens || place.port != 0),
            "'%s' is accepted, but is no place", text);
    for (size_t i = 0; i < place.count; i++) {
        char plain[PLAIT_SOCKET_TEXT_MAX];
        struct place again;
        MUST(plait_socket_to_text(&place.addresses[i].any, plain, sizeof plain));
        MUST(pl_place_parse(plain, listens, &again));
        REQUIRE(again.count == 1 && memcmp(&again.addresses[0].any, &place.addresses[i].any,
                                           pl_socket_size(&place.addresses[i])) == 0,
                "'%s' differs from its plain spelling '%s'", text, plain);
    }
}

/* Returns whether they name no file, start no thread and print nothing. */
static bool check_values(const struct settings *settings)
{
    bool harmless = !settings->number[SETTING_LOG] && !settings->number[SETTING_PROGRESS_THREAD];
    for (size_t id = 0; id < SETTING_COUNT; id++) {
        const struct setting *setting = &pl_setting_table[id];
        uint64_t number = settings->number[id];
        if (setting->kind == SETTING_IS_TEXT && id != SETTING_TRANSPORTS && id != SETTING_DEVICES)
            harmless &= strcmp(settings->text[id], setting->fallback) == 0;
        if (!setting->least || (number == SETTING_AUTO && strcmp(setting->fallback, "auto") == 0))
            continue;
        bool (*parse)(const char *, uint64_t *) =
            setting->kind == SETTING_IS_DURATION ? pl_parse_duration : pl_parse_size;
        uint64_t least = 0;
        uint64_t most = 0;
        REQUIRE(parse(setting->least, &least) && parse(setting->most, &most) && number >= least &&
                    number <= most,
                "%s=%s is out of range", setting->name, settings->text[id]);
    }
    return harmless;
}

static void use_context(struct actor *actor)
{
    char *printed = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&printed, &size);
    MUST(plait_context_print(actor->context, PLAIT_FORMAT_JSON, stream));
    for (size_t i = 0; i < size; i++)
        REQUIRE((uint8_t)printed[i] >= ' ' || printed[i] == '\n', "JSON has a control character");
    MUST(plait_context_print(actor->context, PLAIT_FORMAT_TEXT, stream));
    fclose(stream);
    free(printed);
    MUST(plait_worker_open(actor->context, NULL, &actor->worker));
    actor->partner = actor;
    actor_open_endpoint(actor);
    plait_status outcome = PLAIT_PENDING;
    work_do(actor, WORK_SEND, 0x0b);
    struct job *job = job_new(actor, 4 * KIB, false);
    job->outcome = &outcome;
    job_started(job, plait_tag_receive(actor->worker, NULL, 0, 0, job->buffer, &job->request));
    world_run(MILLISECOND);
    REQUIRE(outcome == PLAIT_OK, "with these settings a worker cannot send to itself");
}

static void check_settings(char *text, bool as_variables)
{
    char *lines[LINES_MAX + 1] = {0};
    for (size_t i = 0; i < LINES_MAX && text; i++)
        lines[i] = strdup(strsep(&text, "\n"));
    const char *list[LINES_MAX + 1];
    memcpy(list, lines, sizeof list);
    plait_context_options options = {.struct_size = sizeof options,
                                     .settings = as_variables ? NULL : list};
    environ = as_variables ? lines : NULL;
    struct settings settings;
    if (is_accepted(pl_settings_open(&settings, options.settings)) && check_values(&settings)) {
        world_boot(ON_TWO_RAILS);
        struct actor *actor = act_as(VICTIM);
        if (is_accepted(plait_context_open(&options, &actor->context)))
            use_context(actor);
        world_close();
    }
    pl_settings_close(&settings);
    environ = NULL;
    for (size_t i = 0; i < LINES_MAX; i++)
        free(lines[i]);
}

void fuzz_run(struct reader *input)
{
    enum mode mode = (enum mode)(next_byte(input) % MODE_COUNT);
    char *text = rest_as_text(input);
    if (mode == MODE_AMOUNT) {
        check_amount(text);
    } else if (mode == MODE_PLACE) {
        check_place(text, false);
        check_place(text, true);
    } else {
        check_settings(text, mode == MODE_VARIABLES);
    }
    free(text);
}

static void seed_text(enum mode mode, const char *text)
{
    fuzz_seed_in_mode(mode, text, strlen(text));
}

void fuzz_give_seeds(void)
{
    for (size_t id = 0; id < SETTING_COUNT; id++) {
        const struct setting *setting = &pl_setting_table[id];
        char text[128];
        snprintf(text, sizeof text, "PLAIT_%s=%s", setting->name,
                 setting->most ? setting->most : setting->fallback);
        seed_text(id % 2 ? MODE_OPTIONS : MODE_VARIABLES, text);
    }
    seed_text(MODE_OPTIONS, "transports = ^shm, verbs\nDevices=rail0;lo\ntcp-family=IPv6");
    seed_text(MODE_VARIABLES, "PLAIT_NONE=\"1\"\nPLAIT_DEVICES=^rail1\nHOME=/");
    seed_text(MODE_AMOUNT, " 1.5 MiB");
    seed_text(MODE_AMOUNT, "250 \xc2\xb5s");
    seed_text(MODE_PLACE, "10.0.0.7:4000");
    seed_text(MODE_PLACE, "[::ffff:1.2.3.4]: 1");
    seed_text(MODE_PLACE, "node-7.test:80");
    seed_text(MODE_PLACE, ":0");
}
