/* One message beyond 4 GiB, in a few MiB of real memory.
 *
 * The middle of each buffer is one tile mapped many times. The head, and a tail that spans the
 * 4 GiB mark, are memory of their own with payloads of their own: a size or an offset that wraps at
 * 32 bits leaves the tail unwritten, fills it from the head, or overwrites the head. */
#include "support/support.h"

#include <sys/mman.h>
#include <unistd.h>

/* Whole pages of any size up to 64 KiB. The tile does not divide 4 GiB. */
#define HEAD_SIZE (8 * MIB)
#define TILE_SIZE (3 * MIB + 64 * KIB)
#define TILES ((4096 * MIB - HEAD_SIZE) / TILE_SIZE)
#define TAIL_START (HEAD_SIZE + TILES * TILE_SIZE)
#define MESSAGE_SIZE (4096 * MIB + 5 * MIB + 3)

static const struct part {
    size_t start;
    size_t size;
} parts[] = {{0, HEAD_SIZE}, {HEAD_SIZE, TILE_SIZE}, {TAIL_START, MESSAGE_SIZE - TAIL_START}};

static unsigned char *map_buffer(void)
{
    unsigned char *data = mmap(NULL, MESSAGE_SIZE + 1, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(data, MAP_FAILED);
    int tile = memfd_create("tile", MFD_CLOEXEC);
    assert_int_equal(ftruncate(tile, TILE_SIZE), 0);
    for (size_t start = HEAD_SIZE; start < TAIL_START; start += TILE_SIZE)
        assert_ptr_equal(mmap(data + start, TILE_SIZE, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_FIXED | MAP_POPULATE, tile, 0),
                         data + start);
    close(tile);
    return data;
}

static void a_message_beyond_four_gibibytes(struct role *me)
{
    unsigned char *data = map_buffer();
    plait_buffer buffer = plait_bytes(data, MESSAGE_SIZE);
    plait_request request = PLAIT_REQUEST_INIT;
    if (me->index == SENDER) {
        for (size_t i = 0; i < COUNT(parts); i++)
            payload_fill(data + parts[i].start, parts[i].size, i);
        data[MESSAGE_SIZE] = 1;
        assert_ok(finish_call(me, plait_tag_send(me->endpoint, 1, buffer, &request), &request));
        assert_int_equal(counter(me, "protocols.rendezvous.sent_bytes"), MESSAGE_SIZE);
    } else {
        assert_int_equal(await_message(me, 1).size, MESSAGE_SIZE);
        plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, buffer, &request);
        assert_ok(finish(me, &request));
        assert_int_equal(plait_request_tag_info(&request)->size, MESSAGE_SIZE);
        assert_int_equal(counter(me, "protocols.rendezvous.received_bytes"), MESSAGE_SIZE);
        for (size_t i = 0; i < COUNT(parts); i++)
            payload_check(data + parts[i].start, parts[i].size, i);
        assert_int_equal(data[MESSAGE_SIZE], 0);
    }
    munmap(data, MESSAGE_SIZE + 1);
}

static const struct scenario scenarios[] = {
    {SCENARIO(a_message_beyond_four_gibibytes)},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
