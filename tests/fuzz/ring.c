/* Ring records. The library's writer and reader share a ring in which the input may change any
 * byte, and the reader's position, at any time. Until it does, every frame has to come intact. */
#include "transport/ring.h"
#include "fuzz/fuzz.h"

enum { AREA = 4 * RING_SMALLEST, STEPS_MAX = 400 };
enum step { STEP_WRITE, STEP_FILL, STEP_READ, STEP_LABEL, STEP_SCRIBBLE, STEP_TAKEN, STEP_COUNT };

static struct {
    uint8_t *area;
    _Atomic uint64_t taken;
    struct ring_writer writer;
    struct ring_reader reader;
    struct lane lane;
    uint64_t written, read, failures;
    enum reading answer;
    bool damaged, stopped;
} ring;

static enum reading take_frame(struct link *link, const struct frame *frame)
{
    (void)link;
    REQUIRE(!ring.stopped, "a frame comes after the reader has stopped");
    REQUIRE(frame->body > ring.area && frame->size <= (size_t)(ring.area + AREA - frame->body),
            "a frame of %zu bytes lies outside the ring", frame->size);
    REQUIRE(ring.damaged || frame->word == (ring.read << 16 | frame->size),
            "a frame is lost, repeated or made up");
    REQUIRE(ring.damaged || frame->size == 0 || frame->body[frame->size - 1] == frame->body[0],
            "a frame has been overwritten");
    ring.read++;
    ring.stopped = ring.answer == READ_STOP;
    return ring.answer;
}

static void fail_lane(struct lane *lane, plait_status status, const char *cause)
{
    (void)lane;
    REQUIRE(ring.damaged && !ring.stopped && status == PLAIT_ERR_PROTOCOL,
            "the lane fails twice or for no fault: %s", cause);
    ring.stopped = true;
}

static bool may_grow(struct ring_writer *writer)
{
    return writer->capacity < AREA && ring.written % 2;
}

/* Its payload is made of what may be labels of the next laps. */
static bool write_frame(size_t size, unsigned type)
{
    if (!pl_ring_reserve(&ring.writer, size))
        return false;
    uint8_t *body = ring.writer.outlet.body;
    memset(body, (int)type, size);
    for (size_t at = CACHE_LINE - FRAME_HEADER; at + 8 < size; at += 16 * CACHE_LINE)
        pl_store(body + at, 8, ring.writer.lap + ((uint64_t)(1 + type % 2) << 32));
    pl_ring_commit(&ring.writer, type % RING_WRAP, ring.written++ << 16 | size, size);
    return true;
}

static void read_frames(enum reading answer)
{
    ring.answer = answer;
    REQUIRE((pl_ring_read(&ring.reader, &ring.lane) == READ_STOP) == ring.stopped,
            "the reader hides that it has stopped");
}

static void take_step(struct reader *input)
{
    unsigned byte = next_byte(input);
    enum step step = (enum step)(byte % STEP_COUNT);
    size_t number = pl_read(input, 2);
    size_t size = number % (RING_PAYLOAD_MAX + FRAME_EXTRA_MAX + 1);
    ring.damaged |= step >= STEP_LABEL;
    if (step == STEP_WRITE) {
        write_frame(size, byte);
    } else if (step == STEP_FILL) {
        for (unsigned i = 0; i < 16 && write_frame(size, byte); i++)
            continue;
    } else if (step == STEP_READ) {
        read_frames(number == UINT16_MAX ? READ_STOP : (enum reading)(number % 2));
    } else if (step == STEP_LABEL) {
        size_t line = (size_t)(ring.reader.next - ring.area) + (number & ~(size_t)(CACHE_LINE - 1));
        pl_store(ring.area + line % AREA, 8,
                 ring.reader.lap + ((uint64_t)(number % 4) << 32) + pl_read(input, 4));
    } else if (step == STEP_SCRIBBLE) {
        pl_store(ring.area + number % (AREA - 8), 8, pl_read(input, 8));
    } else {
        ring.taken = (byte < 128 ? ring.taken : 0) + (uint64_t)(int16_t)number * (1U << byte % 32);
    }
}

void fuzz_run(struct reader *input)
{
    static const struct lane_handlers handlers = {.failed = fail_lane};
    static struct site site = {.handlers = &handlers};
    static uint8_t *area;
    for (size_t type = 0; type < FRAME_TYPE_COUNT; type++)
        site.frame_handlers[type] = take_frame;
    area = area ? area : uncleared(AREA);
    memset(&ring, 0, sizeof ring);
    ring.area = memset(area, 0, AREA);
    ring.lane = (struct lane){.site = &site, .counters = site.uncounted};
    pl_ring_writer_init(&ring.writer, ring.area, RING_SMALLEST, &ring.taken);
    pl_ring_reader_init(&ring.reader, ring.area, AREA, &ring.taken);
    ring.writer.may_grow = may_grow;
    for (unsigned i = 0; i < STEPS_MAX && input->left > 0; i++)
        take_step(input);
    for (unsigned i = 0; !ring.stopped && pl_ring_readable(&ring.reader); i++) {
        REQUIRE(i < AREA / CACHE_LINE, "a ring that nobody writes to never runs dry");
        read_frames(READ_ON);
    }
    REQUIRE(ring.damaged || ring.stopped || ring.read == ring.written, "a frame never comes");
}

void fuzz_give_seeds(void)
{
    static const uint8_t laps[] = {STEP_FILL, 0, 9,  STEP_READ, 0, 0, STEP_FILL, 99, 0,
                                   STEP_FILL, 0, 31, STEP_READ, 0, 0, STEP_FILL, 0,  20};
    static const uint8_t too_long[] = {STEP_LABEL, 0, 0, 0xf0, 0xff, 0, 1};
    fuzz_seed(laps, sizeof laps);
    fuzz_seed(too_long, sizeof too_long);
    fuzz_seed_at_random(50, 60);
}
