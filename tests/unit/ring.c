/* A ring with a seeded writer and reader. Payloads are made of labels for the next laps, so any
 * that is left where the reader looks passes for a record, and is caught. */
#include "unit.h"

#include "base/bytes.h"
#include "transport/ring.h"

enum { AREA = 128 * 1024, FRAMES = 30000, TYPE = FRAME_CHUNK };

static struct {
    _Alignas(CACHE_LINE) uint8_t area[AREA];
    _Atomic uint64_t taken;
    struct ring_writer writer;
    struct ring_reader reader;
    struct lane lane;
    struct site site;
    uint64_t counters[COUNTER_FIELDS_MAX];
    uint64_t seed, written, read, failures;
    size_t largest;
    bool foresees; /* after each frame, and clears that place */
    unsigned foreseen;
} ring;

static size_t size_of(uint64_t number)
{
    uint64_t hash = pl_hash(number);
    return (hash >> 8) % (hash % 4 ? 100 : RING_PAYLOAD_MAX + FRAME_EXTRA_MAX + 1);
}

static uint64_t forgery(uint64_t lap, uint64_t number)
{
    return (lap + ((1 + number % 2) << 32)) | TYPE << 24 | (number & 0xff);
}

static enum reading check_frame(struct link *link, const struct frame *frame)
{
    (void)link;
    assert_int_equal(frame->word, ring.read);
    assert_int_equal(frame->size, size_of(ring.read));
    for (size_t i = 0; i + 8 <= frame->size; i += 8)
        assert_int_equal(pl_load(frame->body + i, 8), forgery(ring.reader.lap, ring.read));
    ring.read++;
    return draw_below(&ring.seed, 3) ? READ_ON : READ_LATER;
}

static void count_failure(struct lane *lane, plait_status status, const char *cause)
{
    (void)lane;
    assert_int_equal(status, PLAIT_ERR_PROTOCOL);
    assert_contains(cause, "too long");
    ring.failures++;
}

static bool may_grow(struct ring_writer *writer)
{
    return writer->capacity < ring.largest;
}

static void open_ring(size_t largest)
{
    static const struct lane_handlers handlers = {.failed = count_failure};
    memset(&ring, 0, sizeof ring);
    ring.largest = largest;
    ring.site.handlers = &handlers;
    ring.site.frame_handlers[TYPE] = check_frame;
    ring.lane = (struct lane){.site = &ring.site, .counters = ring.counters};
    pl_ring_writer_init(&ring.writer, ring.area, RING_SMALLEST, &ring.taken);
    pl_ring_reader_init(&ring.reader, ring.area, AREA, &ring.taken);
    ring.writer.may_grow = may_grow;
}

static bool write_frame(void)
{
    struct outlet *outlet = &ring.writer.outlet;
    size_t size = size_of(ring.written);
    if ((ptrdiff_t)size >= outlet->room && !pl_ring_reserve(&ring.writer, size))
        return false;
    for (size_t i = 0; i + 8 <= size; i += 8)
        pl_store(outlet->body + i, 8, forgery(ring.writer.lap, ring.written));
    pl_ring_commit(&ring.writer, TYPE, ring.written++, size);
    size = draw_below(&ring.seed, RING_SMALLEST) >> draw_below(&ring.seed, 10);
    uint8_t *foreseen = ring.foresees ? pl_ring_foresee(&ring.writer, size) : NULL;
    if (foreseen) {
        assert_true(foreseen + pl_ring_span(size) <= ring.area + ring.largest);
        memset(foreseen, 0, pl_ring_span(size));
        ring.foreseen++;
    }
    return true;
}

static void drain(void)
{
    while (pl_ring_readable(&ring.reader))
        pl_ring_read(&ring.reader, &ring.lane);
    assert_int_equal(ring.read, ring.written);
    assert_int_equal(ring.taken, ring.writer.outlet.position);
}

static void stream(uint64_t frames)
{
    for (uint64_t end = ring.written + frames; ring.written < end;) {
        if (draw_below(&ring.seed, 5) == 0) {
            pl_ring_read(&ring.reader, &ring.lane);
        } else if (!write_frame() && draw_below(&ring.seed, 4) == 0) {
            /* In an empty ring, a frame waits for no more than the reading of a wrap record. */
            drain();
            if (!write_frame()) {
                drain();
                assert_true(write_frame());
            }
        }
    }
    drain();
}

TEST(frames_of_every_size_cross_the_smallest_ring)
{
    open_ring(RING_SMALLEST);
    ring.writer.lap = ring.reader.lap = (uint64_t)(UINT32_MAX - 100) << 32;
    stream(FRAMES);
    assert_true(ring.reader.lap >> 32 < FRAMES);
    for (size_t i = RING_SMALLEST; i < AREA; i++)
        assert_int_equal(ring.area[i], 0);
}

TEST(foreseen_places_are_free_and_within_the_ring)
{
    open_ring(RING_SMALLEST);
    ring.foresees = true;
    stream(FRAMES);
    assert_true(ring.foreseen > FRAMES / 2);
    for (int i = 0; i < FRAMES; i++) {
        ring.taken = draw_below(&ring.seed, UINT64_MAX);
        write_frame();
    }
}

TEST(a_ring_grows_and_shrinks_under_its_reader)
{
    open_ring(AREA);
    for (int round = 0; round < 30; round++) {
        stream(FRAMES / 30);
        assert_true(ring.writer.capacity > RING_SMALLEST);
        ring.writer.capacity = RING_SMALLEST;
        ring.writer.outlet.room = 0;
    }
}

TEST(a_record_that_leaves_the_ring_stops_the_reader)
{
    open_ring(AREA);
    stream(10);
    *pl_ring_label(ring.reader.next) = ring.reader.lap | TYPE << 24 | AREA;
    assert_int_equal(pl_ring_read(&ring.reader, &ring.lane), READ_STOP);
    assert_int_equal(pl_ring_read(&ring.reader, &ring.lane), READ_STOP);
    assert_int_equal(ring.failures, 1);
}

TEST(a_lying_reader_cannot_make_the_writer_leave_its_ring)
{
    open_ring(RING_SMALLEST);
    for (int i = 0; i < FRAMES; i++) {
        uint64_t lie = draw_below(&ring.seed, i % 2 ? UINT64_MAX : 100000);
        ring.taken = ring.writer.outlet.position - 50000 + lie;
        write_frame();
    }
    assert_true(ring.written > FRAMES / 4);
    for (size_t i = RING_SMALLEST; i < AREA; i++)
        assert_int_equal(ring.area[i], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_of_every_size_cross_the_smallest_ring),
        cmocka_unit_test(foreseen_places_are_free_and_within_the_ring),
        cmocka_unit_test(a_ring_grows_and_shrinks_under_its_reader),
        cmocka_unit_test(a_record_that_leaves_the_ring_stops_the_reader),
        cmocka_unit_test(a_lying_reader_cannot_make_the_writer_leave_its_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
