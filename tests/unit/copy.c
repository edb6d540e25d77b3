/* The slots of copies between processes, on a lane whose sender is played by hand. */
#include "unit.h"

#include "transport/shm/shm.h"

#define WRITING (UINT64_C(1) << 45)

static struct side side;
static struct shm_lane lane = {.mine = &side, .can_read = true, .hung_up = true};

static struct copy begin(void)
{
    struct copy copy = {.size = 4 * MIB};
    assert_int_equal(pl_shm_direct_ops.begin(&lane.lane, &copy), COPY_RUNNING);
    return copy;
}

static size_t slot_of(const struct copy *copy)
{
    return (copy->ticket - 1) % COPY_SLOTS;
}

TEST(a_stopped_writer_keeps_its_slot_until_it_goes_on)
{
    struct copy given_up = begin();
    struct copy_slot *slot = &side.slots[slot_of(&given_up)];
    slot->claims |= WRITING;
    assert_false(pl_shm_direct_ops.end(&lane.lane, &given_up));
    struct copy next = begin();
    assert_int_not_equal(slot_of(&next), slot_of(&given_up));
    slot->claims -= WRITING;
    struct copy last = begin();
    assert_int_equal(slot_of(&last), slot_of(&given_up));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stopped_writer_keeps_its_slot_until_it_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
