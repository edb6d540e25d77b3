/* Writes and checks the pattern a word at a time, in one byte order on every host. */
#include "perf/pattern.h"

#include "failure.h"
#include "perf/gpu.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WORD = sizeof(uint64_t) };

static uint64_t scramble(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return value ^ (value >> 32);
}

static uint64_t seed_of(plait_id sender, uint64_t number)
{
    return scramble(sender ^ scramble(number));
}

static uint64_t word_at(uint64_t seed, size_t offset)
{
    return htole64(scramble(seed + offset));
}

static unsigned char byte_at(uint64_t seed, size_t offset)
{
    uint64_t word = word_at(seed, offset - offset % WORD);
    return ((const unsigned char *)&word)[offset % WORD];
}

static void fill(plait_buffer buffer, plait_id sender, uint64_t number)
{
    unsigned char *bytes = buffer.data;
    uint64_t seed = seed_of(sender, number);
    size_t offset = 0;
    for (; buffer.size - offset >= WORD; offset += WORD) {
        uint64_t word = word_at(seed, offset);
        memcpy(bytes + offset, &word, WORD);
    }
    for (; offset < buffer.size; offset++)
        bytes[offset] = byte_at(seed, offset);
}

static bool check(plait_buffer buffer, plait_id sender, uint64_t number)
{
    const unsigned char *bytes = buffer.data;
    uint64_t seed = seed_of(sender, number);
    size_t offset = 0;
    for (; buffer.size - offset >= WORD; offset += WORD) {
        uint64_t word = word_at(seed, offset);
        if (memcmp(bytes + offset, &word, WORD) != 0)
            break;
    }
    for (; offset < buffer.size; offset++)
        if (bytes[offset] != byte_at(seed, offset))
            return fail("message %" PRIu64 " differs at byte %zu of %zu: 0x%02x instead of 0x%02x",
                        number, offset, buffer.size, bytes[offset], byte_at(seed, offset));
    return true;
}

static bool is_on_device(plait_buffer buffer)
{
    return buffer.size > PTRDIFF_MAX;
}

/* Room on the host for a device's buffer, to be freed. */
static bool make_room(plait_buffer buffer, plait_buffer *room)
{
    size_t size = buffer.size & (((size_t)1 << PLAIT_BUFFER_MEMORY_SHIFT) - 1);
    *room = (plait_buffer){malloc(size + 1), size};
    return room->data || fail("cannot allocate %zu bytes for a copy of the GPU's", size);
}

static bool copy(void *to, const void *from, size_t size)
{
    const char *failure = gpu_copy(to, from, size);
    return !failure || fail("%s", failure);
}

bool pattern_fill(plait_buffer buffer, plait_id sender, uint64_t number)
{
    plait_buffer room;
    if (!is_on_device(buffer)) {
        fill(buffer, sender, number);
        return true;
    }
    if (!make_room(buffer, &room))
        return false;
    fill(room, sender, number);
    bool ok = copy(buffer.data, room.data, room.size);
    free(room.data);
    return ok;
}

bool pattern_check(plait_buffer buffer, plait_id sender, uint64_t number)
{
    plait_buffer room;
    if (!is_on_device(buffer))
        return check(buffer, sender, number);
    bool ok = make_room(buffer, &room) && copy(room.data, buffer.data, room.size) &&
              check(room, sender, number);
    free(room.data);
    return ok;
}
