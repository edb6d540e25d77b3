/* The base layer's parsers, text, tables and timers. */
#include "unit.h"

#include "base/bytes.h"
#include "base/confinement.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/loop.h"
#include "base/map.h"
#include "base/ranges.h"
#include "base/slabs.h"
#include "base/spelling.h"
#include "base/text.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

TEST(sizes_are_read_as_people_write_them)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"0", 0},
                {"4096", 4096},
                {"64k", 65536},
                {" 64 KiB\r\n", 65536},
                {"64KB", 65536},
                {"1.5 m", 1572864},
                {".5G", GIB / 2},
                {"12 bytes", 12},
                {"2t", 2048 * GIB},
                {"010", 10},
                {"18446744073709551615", UINT64_MAX}};
    static const char *const bad[] = {"",       "k",       "-1",        "1.5",
                                      "1,024",  "0x10",    "1e3",       "4kk",
                                      "1.2.3k", "64 kbit", "16777216t", "18446744073709551616"};
    uint64_t bytes = 1;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(pl_parse_size(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (pl_parse_size(bad[i], &bytes))
            fail_msg("'%s' was taken for a size", bad[i]);
}

TEST(durations_need_their_unit)
{
    uint64_t time = 1;
    assert_true(pl_parse_duration("0", &time) && time == 0);
    assert_true(pl_parse_duration("50 US", &time) && time == 50 * MICROSECOND);
    assert_true(pl_parse_duration("0.25s", &time) && time == 250 * MILLISECOND);
    assert_true(pl_parse_duration("2 min", &time) && time == 120 * SECOND);
    assert_false(pl_parse_duration("30", &time));
    assert_false(pl_parse_duration("3 k", &time));
}

static unsigned choose(const char *list)
{
    static const char *const names[] = {"lo", "eth0", "eth0", "ib0", "IB0", "mlx:1", "mlx:2"};
    bool chosen[COUNT_OF(names)];
    unsigned bits = 0;
    if (pl_choose_names("DEVICES", list, names, COUNT_OF(names), chosen) != PLAIT_OK)
        return UINT32_MAX;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        bits |= (unsigned)chosen[i] << i;
    return bits;
}

TEST(lists_choose_names)
{
    assert_int_equal(choose("all"), 0x7f);
    assert_int_equal(choose(" LO , Eth0,"), 0x07);
    assert_int_equal(choose("lo eth0"), 0x07);
    assert_int_equal(choose("IB0"), 0x10);
    assert_int_equal(choose("^eth0"), 0x79);
    assert_int_equal(choose("^ lo, ^eth0"), 0x78);
    assert_int_equal(choose("MLX"), 0x60);
    assert_int_equal(choose("mlx:2"), 0x40);
    assert_int_equal(choose("lo,^eth0"), UINT32_MAX);
    assert_int_equal(choose(","), UINT32_MAX);
    assert_int_equal(choose("lo,eth"), UINT32_MAX);
    assert_contains(plait_last_error(), "'eth'");
    assert_contains(plait_last_error(), "lo, eth0, ib0, IB0, mlx:1, mlx:2, all");
}

TEST(text_is_cut_visibly_and_stays_on_one_line)
{
    char buffer[12];
    struct text text = pl_text(buffer, sizeof buffer);
    pl_text_add(&text, "a\n%s", "\x1b[0m");
    assert_string_equal(buffer, "a??[0m");
    pl_text_add(&text, "%s", "far too long");
    pl_text_add(&text, "%s", "more");
    assert_string_equal(buffer, "a??[0mfa...");
}

TEST(json_strings_hold_any_bytes)
{
    char buffer[128] = "";
    FILE *stream = fmemopen(buffer, sizeof buffer, "w");
    pl_print_json_string(stream,
                         "\"\\\n\xc3\xa9\xf0\x9f\xa7\xb5|\xff|\xc0\x80|\xed\xa0\x80|\xe2\x82");
    fclose(stream);
    assert_string_equal(buffer, "\"\\\"\\\\\\u000a\xc3\xa9\xf0\x9f\xa7\xb5|\\ufffd|\\ufffd\\ufffd|"
                                "\\ufffd\\ufffd\\ufffd|\\ufffd\\ufffd\"");
}

TEST(small_copies_touch_exactly_their_bytes)
{
    uint8_t from[SMALL_COPY_MAX];
    for (size_t i = 0; i < sizeof from; i++)
        from[i] = (uint8_t)(i + 1);
    for (size_t size = 0; size <= sizeof from; size++) {
        uint8_t to[SMALL_COPY_MAX + 2] = {0};
        uint8_t expected[sizeof to] = {0};
        pl_copy_small(to + 1, from, size);
        memcpy(expected + 1, from, size);
        assert_memory_equal(to, expected, sizeof to);
    }
}

TEST(stale_ids_find_nothing)
{
    enum { ITEMS = 300 };
    struct ids ids = {0};
    uint64_t live[ITEMS] = {0};
    uint64_t stale[ITEMS] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        size_t i = draw_below(&seed, ITEMS);
        assert_null(pl_ids_find(&ids, stale[i]));
        if (live[i]) {
            assert_ptr_equal(pl_ids_find(&ids, live[i]), &live[i]);
            pl_ids_remove(&ids, live[i]);
            stale[i] = live[i];
        }
        live[i] = live[i] ? 0 : pl_ids_add(&ids, &live[i]);
    }
    assert_true(ids.capacity <= 512);
    pl_ids_close(&ids);
}

TEST(the_map_keeps_its_nodes_as_it_grows)
{
    enum { NODES = 1000 };
    static struct map_node nodes[NODES];
    struct map map = {0};
    for (size_t i = 0; i < NODES; i++) {
        nodes[i].key = i << 40;
        pl_map_add(&map, &nodes[i]);
    }
    for (size_t i = 0; i < NODES; i += 2)
        pl_map_remove(&map, &nodes[i]);
    pl_map_remove(&map, &(struct map_node){.key = nodes[1].key});
    for (size_t i = 0; i < NODES; i++)
        assert_ptr_equal(pl_map_find(&map, i << 40), i % 2 ? &nodes[i] : NULL);
    pl_map_close(&map);
}

TEST(slabs_keep_objects_apart_and_empty_ones_go)
{
    enum { OBJECTS = 3000, SIZE = 128 };
    static uint8_t *objects[OBJECTS];
    struct slabs slabs;
    uint64_t seed = 1;
    pl_slabs_init(&slabs, SIZE);
    for (size_t step = 0; step < 10 * OBJECTS; step++) {
        size_t i = step < 9 * OBJECTS ? draw_below(&seed, OBJECTS) : step % OBJECTS;
        if (objects[i]) {
            assert_true(objects[i][0] == (uint8_t)i && objects[i][SIZE - 1] == (uint8_t)i);
            pl_slabs_give(&slabs, objects[i]);
            objects[i] = NULL;
        } else if (step < 9 * OBJECTS) {
            objects[i] = memset(pl_slabs_take(&slabs), (uint8_t)i, SIZE);
        }
    }
    assert_ptr_equal(slabs.open.next, slabs.open.previous);
    pl_slabs_close(&slabs);
}

static bool is_sigpipe_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);
}

TEST(lending_to_a_closed_socket_leaves_sigpipe_as_it_was)
{
    /* The pipe holds one page, so the data must not straddle two. */
    static _Alignas(128) char data[100];
    int sockets[2];
    int pipe[2];
    sigset_t broken_pipe;
    sigset_t mask;
    signal(SIGPIPE, SIG_DFL);
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    assert_int_equal(pl_sys_pipe_open(pipe, 4096), 0);
    pl_sys_close(&sockets[1]);
    assert_int_equal(pl_sys_pipe_lend(pipe[1], &(struct iovec){data, sizeof data}), sizeof data);
    assert_int_equal(pl_sys_pipe_send(pipe[0], sockets[0], sizeof data, false), -EPIPE);

    sigprocmask(SIG_BLOCK, &broken_pipe, &mask);
    assert_false(sigismember(&mask, SIGPIPE));
    assert_int_equal(pl_sys_pipe_send(pipe[0], sockets[0], sizeof data, false), -EPIPE);
    assert_false(is_sigpipe_pending());
    raise(SIGPIPE);
    assert_int_equal(pl_sys_pipe_send(pipe[0], sockets[0], sizeof data, false), -EPIPE);
    assert_true(is_sigpipe_pending());
}

static struct timer *expired[3];
static size_t expired_count;

static void note_expiry(struct timer *timer)
{
    assert_true(pl_sys_now() >= timer->due);
    expired[expired_count++] = timer;
}

TEST(timers_wake_a_sleeping_loop_in_order)
{
    struct loop loop;
    struct timer timers[3];
    assert_int_equal(pl_loop_open(&loop), PLAIT_OK);
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        pl_timer_init(&timers[i], note_expiry);
        pl_timer_start(&loop, &timers[i], (30 - 10 * i) * MILLISECOND);
    }
    pl_timer_stop(&timers[2]);
    for (int sleeps = 0; sleeps < 3 && expired_count < 2; sleeps++) {
        assert_true(pl_loop_arm(&loop));
        assert_true(pl_loop_sleep(&loop, 20000) > 0);
    }
    assert_int_equal(expired_count, 2);
    assert_true(expired[0]->due <= expired[1]->due && !pl_timer_running(&timers[0]));
    assert_true(expired[0] != &timers[2] && expired[1] != &timers[2]);
    pl_loop_close(&loop);
}

/* Some timer is started, restarted or stopped at each step. */
TEST(the_earliest_of_many_timers_comes_first)
{
    struct loop loop;
    struct timer timers[200];
    assert_int_equal(pl_loop_open(&loop), PLAIT_OK);
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        pl_timer_init(&timers[i], note_expiry);
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t random = pl_hash(step);
        struct timer *timer = &timers[random % COUNT_OF(timers)];
        unsigned choice = (random >> 16) % 4;
        if (choice < 2)
            pl_timer_start(&loop, timer, (random >> 32) % 1000 * SECOND);
        else
            pl_timer_stop(timer = choice == 2 && loop.earliest ? loop.earliest : timer);
        assert_int_equal(pl_timer_running(timer), choice < 2);
        uint64_t earliest = UINT64_MAX;
        for (size_t i = 0; i < COUNT_OF(timers); i++)
            earliest = pl_timer_running(&timers[i]) ? pl_min(earliest, timers[i].due) : earliest;
        assert_int_equal(loop.earliest ? loop.earliest->due : UINT64_MAX, earliest);
    }
    pl_loop_close(&loop);
}

TEST(only_fast_traffic_keeps_a_loop_awake_and_not_for_long)
{
    struct loop loop = {0};
    assert_false(pl_loop_is_streaming(&loop));
    pl_loop_stream(&loop, KIB);
    assert_true(loop.streaming_until < pl_sys_now() + 20 * MICROSECOND);
    uint64_t before = pl_sys_now();
    pl_loop_stream(&loop, GIB);
    assert_in_range(loop.streaming_until, before + MILLISECOND, pl_sys_now() + 10 * MILLISECOND);
}

TEST(ranges_hold_what_was_added_and_not_taken)
{
    enum { SIZE = 200 };
    struct ranges *ranges = NULL;
    bool model[SIZE] = {false};
    for (uint64_t step = 1; step < 5000; step++) {
        uint64_t random = pl_hash(step);
        struct span span = {random % (SIZE - 8), random % (SIZE - 8) + (random >> 32) % 8};
        bool adds = pl_ranges_count(ranges) == 0 || (random >> 40) % 2;
        if (adds)
            assert_true(pl_ranges_add(&ranges, span));
        else
            span = pl_ranges_take(ranges, 1 + (random >> 48) % 12);
        for (size_t i = span.start; i < span.end; i++) {
            assert_true(adds || model[i]);
            model[i] = adds;
        }
        bool held[SIZE] = {false};
        for (size_t i = 0; i < pl_ranges_count(ranges); i++) {
            span = ranges->list[i];
            assert_true(span.start < span.end && (i == 0 || ranges->list[i - 1].end < span.start));
            memset(held + span.start, true, span.end - span.start);
        }
        assert_memory_equal(held, model, sizeof model);
    }
    free(ranges);
}

static bool locked_memory_is_an_obstacle(bool has_cards)
{
    struct obstacle found[OBSTACLES_MAX];
    for (size_t i = pl_obstacles_find(found, false, has_cards); i-- > 0;)
        if (strstr(found[i].text, "ulimit -l unlimited"))
            return true;
    return false;
}

/* Nothing else here locks memory, so neither the capability nor the limit is put back. */
TEST(little_locked_memory_is_an_obstacle_to_cards)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {0};
    assert_int_equal(syscall(SYS_capget, &header, sets), 0);
    sets[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
    assert_int_equal(syscall(SYS_capset, &header, sets), 0);
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
    limit.rlim_cur = 0;
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    assert_true(locked_memory_is_an_obstacle(true));
    assert_false(locked_memory_is_an_obstacle(false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_as_people_write_them),
        cmocka_unit_test(durations_need_their_unit),
        cmocka_unit_test(lists_choose_names),
        cmocka_unit_test(text_is_cut_visibly_and_stays_on_one_line),
        cmocka_unit_test(json_strings_hold_any_bytes),
        cmocka_unit_test(small_copies_touch_exactly_their_bytes),
        cmocka_unit_test(stale_ids_find_nothing),
        cmocka_unit_test(ranges_hold_what_was_added_and_not_taken),
        cmocka_unit_test(the_map_keeps_its_nodes_as_it_grows),
        cmocka_unit_test(slabs_keep_objects_apart_and_empty_ones_go),
        cmocka_unit_test(lending_to_a_closed_socket_leaves_sigpipe_as_it_was),
        cmocka_unit_test(timers_wake_a_sleeping_loop_in_order),
        cmocka_unit_test(the_earliest_of_many_timers_comes_first),
        cmocka_unit_test(only_fast_traffic_keeps_a_loop_awake_and_not_for_long),
        cmocka_unit_test(little_locked_memory_is_an_obstacle_to_cards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
