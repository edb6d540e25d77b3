/* Packed keys: what is read back, what is refused, and what a later release may add. */
#include "unit.h"

#include "memory/key.h"

static const struct key allocated = {.region = UINT64_C(3) << 32 | 7,
                                     .secret = UINT64_C(0xfedcba9876543210),
                                     .address = UINT64_C(0x7f0000001000),
                                     .length = 5 * GIB,
                                     .rights = PLAIT_RIGHT_GET | PLAIT_RIGHT_ATOMIC,
                                     .file = {4321, 9, UINT64_C(1) << 40}};
static const struct record_format format = {"key", KEY_VERSION, KEY_HEAD, PLAIT_KEY_MAX};

/* From a block of exactly `limit` bytes, at an odd address, so that a sanitizer sees any overrun.
 */
static plait_status parse(const uint8_t *bytes, size_t limit, struct key *key)
{
    uint8_t *block = malloc(limit + 1);
    assert_non_null(block);
    pl_copy(block + 1, bytes, limit);
    plait_status status = pl_key_parse(block + 1, limit, key);
    free(block);
    return status;
}

static void assert_reads_as(const uint8_t *bytes, const struct key *expected)
{
    struct key key = {0};
    assert_int_equal(parse(bytes, pl_record_size(bytes), &key), PLAIT_OK);
    assert_int_equal(key.region, expected->region);
    assert_int_equal(key.secret, expected->secret);
    assert_int_equal(key.address, expected->address);
    assert_int_equal(key.length, expected->length);
    assert_int_equal(key.rights, expected->rights);
    assert_memory_equal(&key.file, &expected->file, sizeof key.file);
    assert_int_equal(key.cards.present, expected->cards.present);
    assert_int_equal(key.cards.run_atomics, expected->cards.run_atomics);
    assert_memory_equal(key.cards.keys, expected->cards.keys, sizeof key.cards.keys);
}

static void assert_refused(const uint8_t *bytes, size_t limit, const char *cause)
{
    struct key key;
    assert_int_equal(parse(bytes, limit, &key), PLAIT_ERR_INVALID);
    assert_contains(plait_last_error(), cause);
}

TEST(a_key_reads_back_as_it_was_packed)
{
    uint8_t bytes[PLAIT_KEY_MAX] = {0};
    struct key registered = allocated;
    registered.file = (struct key_file){0};
    pl_key_pack(&allocated, bytes);
    assert_memory_equal(bytes, "\x81\x3a\0\7\0\0\0\3\0\0\0\x10\x32", 13);
    assert_reads_as(bytes, &allocated);
    pl_key_pack(&registered, bytes);
    assert_int_equal(pl_record_size(bytes), 40);
    assert_reads_as(bytes, &registered);
}

TEST(every_cut_and_every_flipped_bit_is_refused)
{
    uint8_t bytes[PLAIT_KEY_MAX] = {0};
    pl_key_pack(&allocated, bytes);
    size_t size = pl_record_size(bytes);
    for (size_t limit = 0; limit < size; limit++)
        assert_refused(bytes, limit, "the key is cut short");
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_refused(bytes, size, "the key ");
        assert_refused(bytes, sizeof bytes, bit < 8 ? "version" : "damaged");
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

TEST(fields_that_make_no_sense_are_refused_despite_their_check)
{
    struct key keys[] = {allocated, allocated, allocated, allocated, allocated};
    keys[0].region = 0;
    keys[1].secret = 0;
    keys[2].length = (size_t)PTRDIFF_MAX + 1;
    keys[3].rights = 0;
    keys[4].rights = PLAIT_RIGHT_NONE | PLAIT_RIGHT_PUT;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        uint8_t bytes[PLAIT_KEY_MAX] = {0};
        pl_key_pack(&keys[i], bytes);
        assert_refused(bytes, sizeof bytes, "damaged");
    }
}

/* The key, with an entry of another transport first, and its own entry at another size. */
static uint8_t *with_entries(uint8_t *bytes, size_t file_size)
{
    uint8_t own[PLAIT_KEY_MAX] = {0};
    pl_key_pack(&allocated, own);
    uint8_t *at = pl_write_bytes(bytes, own, KEY_HEAD);
    at = pl_write_bytes(at, "\x77\x10sixteen of other", 18);
    at = pl_write(pl_write(at, 1, KEY_FILE_ENTRY), 1, file_size);
    at = pl_write_bytes(at, own + KEY_HEAD + 2, file_size);
    pl_record_finish(&format, bytes, at);
    return at;
}

TEST(the_cards_entry_reads_back)
{
    for (int atomics = 0; atomics < 2; atomics++) {
        uint8_t bytes[PLAIT_KEY_MAX] = {0};
        struct key key = allocated;
        key.cards = (struct key_cards){true, atomics, {0x1234, [CARDS_MAX - 1] = UINT32_MAX}};
        pl_key_pack(&key, bytes);
        assert_int_equal(pl_record_size(bytes), KEY_WRITTEN_MAX);
        assert_reads_as(bytes, &key);
    }
}

TEST(entries_that_this_release_does_not_know_are_skipped)
{
    uint8_t bytes[PLAIT_KEY_MAX] = {0};
    struct key unmappable = allocated;
    unmappable.file = (struct key_file){0};
    with_entries(bytes, KEY_FILE_SIZE + 8);
    assert_reads_as(bytes, &allocated);
    uint8_t *end = with_entries(bytes, KEY_FILE_SIZE - 1);
    assert_reads_as(bytes, &unmappable);
    pl_record_finish(&format, bytes, end - 1);
    assert_refused(bytes, sizeof bytes, "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_reads_back_as_it_was_packed),
        cmocka_unit_test(every_cut_and_every_flipped_bit_is_refused),
        cmocka_unit_test(fields_that_make_no_sense_are_refused_despite_their_check),
        cmocka_unit_test(the_cards_entry_reads_back),
        cmocka_unit_test(entries_that_this_release_does_not_know_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
