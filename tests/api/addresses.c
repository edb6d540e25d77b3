/* Addresses as bytes and as text: what is accepted, and that damage never is. */
#include "support/support.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct address {
    const unsigned char *bytes;
    size_t size;
    char text[PLAIT_ADDRESS_TEXT_MAX];
};

static struct address own_address(const struct role *me)
{
    struct address address;
    address.bytes = plait_worker_address(me->worker, &address.size);
    assert_ok(
        plait_address_to_text(address.bytes, address.size, address.text, sizeof address.text));
    return address;
}

/* A copy that ends where its allocation ends, so that a sanitizer sees any read beyond it. */
static unsigned char *copy_at(const struct address *address, size_t offset, size_t size)
{
    unsigned char *block = allocate(1, offset + size);
    memcpy(block + offset, address->bytes, size);
    return block;
}

static void assert_reads_as(const char *text, const struct address *address)
{
    unsigned char bytes[PLAIT_ADDRESS_MAX];
    size_t size = 0;
    assert_ok(plait_address_from_text(text, bytes, sizeof bytes, &size));
    assert_int_equal(size, address->size);
    assert_memory_equal(bytes, address->bytes, size);
}

static void assert_text_refused(const char *text)
{
    unsigned char bytes[PLAIT_ADDRESS_MAX];
    assert_refused(plait_address_from_text(text, bytes, sizeof bytes, NULL), PLAIT_ERR_INVALID);
}

static void assert_bytes_refused(struct role *me, const void *bytes, size_t limit)
{
    size_t size;
    char text[PLAIT_ADDRESS_TEXT_MAX];
    plait_endpoint *endpoint = NULL;
    assert_refused(plait_address_size(bytes, limit, &size), PLAIT_ERR_INVALID);
    assert_refused(plait_address_to_text(bytes, limit, text, sizeof text), PLAIT_ERR_INVALID);
    assert_refused(plait_endpoint_open(me->worker, bytes, limit, NULL, &endpoint),
                   PLAIT_ERR_INVALID);
}

static void text_is_plain_and_reads_back(struct role *me)
{
    struct address address = own_address(me);
    assert_ptr_equal(plait_worker_address(me->worker, NULL), address.bytes);
    assert_memory_equal(address.text, "plait:", 6);
    for (const char *letter = address.text + 6; *letter; letter++)
        assert_true(isalnum((unsigned char)*letter));
    assert_reads_as(address.text, &address);
}

static void case_and_white_space_do_not_matter(struct role *me)
{
    struct address address = own_address(me);
    char upper[PLAIT_ADDRESS_TEXT_MAX] = "";
    char lower[PLAIT_ADDRESS_TEXT_MAX] = "";
    char spaced[2 * PLAIT_ADDRESS_TEXT_MAX] = " ";
    for (size_t i = 0; address.text[i]; i++) {
        upper[i] = (char)toupper((unsigned char)address.text[i]);
        lower[i] = (char)tolower((unsigned char)address.text[i]);
        spaced[2 * i + 1] = address.text[i];
        spaced[2 * i + 2] = " \t\r\n"[i % 4];
    }
    assert_reads_as(upper, &address);
    assert_reads_as(lower, &address);
    assert_reads_as(spaced, &address);
}

static void an_address_passed_as_text_reaches_the_peer(struct role *me)
{
    struct address address = own_address(me);
    share(me, RECEIVER, address.text, sizeof address.text);
    if (me->index == SENDER) {
        unsigned char bytes[PLAIT_ADDRESS_MAX];
        assert_ok(plait_address_from_text(address.text, bytes, sizeof bytes, NULL));
        assert_ok(plait_endpoint_open(me->worker, bytes, sizeof bytes, NULL, &me->endpoint));
        explicit_bzero(bytes, sizeof bytes);
    }
    pass_message(me, (struct message){.size = 100});
}

static void assert_accepted(struct role *me, const void *bytes, size_t limit, size_t expected_size)
{
    size_t size = 0;
    assert_ok(plait_address_size(bytes, limit, &size));
    assert_int_equal(size, expected_size);
    plait_endpoint *endpoint = NULL;
    assert_ok(plait_endpoint_open(me->worker, bytes, limit, NULL, &endpoint));
    assert_int_equal(query(endpoint).peer, plait_worker_id(me->worker));
    close_endpoint(me, endpoint);
}

static void padding_and_alignment_do_not_matter(struct role *me)
{
    struct address address = own_address(me);
    for (size_t offset = 0; offset < 16; offset++) {
        unsigned char *block = copy_at(&address, offset, address.size);
        assert_accepted(me, block + offset, address.size, address.size);
        assert_accepted(me, block + offset, PLAIT_ADDRESS_MAX, address.size);
        free(block);
    }
    unsigned char padded[2 * PLAIT_ADDRESS_MAX];
    payload_fill(padded, sizeof padded, 1);
    memcpy(padded, address.bytes, address.size);
    assert_accepted(me, padded, sizeof padded, address.size);
}

static void text_in_place_of_bytes_is_pointed_out(struct role *me)
{
    struct address address = own_address(me);
    const char *texts[] = {address.text, "127.0.0.1:4000", "[::1]:4000", ":4000", "node7:4000"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        assert_bytes_refused(me, texts[i], strlen(texts[i]) + 1);
        assert_contains(plait_last_error(), "plait_address_from_text");
        assert_contains(plait_last_error(), "plait_endpoint_connect");
    }
}

static void every_truncation_is_refused(struct role *me)
{
    struct address address = own_address(me);
    for (size_t size = 0; size < address.size; size++) {
        unsigned char *block = copy_at(&address, 1, size);
        assert_bytes_refused(me, block + 1, size);
        free(block);
    }
    for (size_t length = strlen(address.text); length-- > 0;) {
        address.text[length] = '\0';
        assert_text_refused(address.text);
    }
}

static void every_flipped_bit_is_refused(struct role *me)
{
    struct address address = own_address(me);
    for (size_t bit = 0; bit < 8 * address.size; bit++) {
        unsigned char padded[PLAIT_ADDRESS_MAX] = {0};
        unsigned char *exact = copy_at(&address, 0, address.size);
        exact[bit / 8] ^= (unsigned char)(1U << bit % 8);
        memcpy(padded, exact, address.size);
        assert_bytes_refused(me, exact, address.size);
        assert_bytes_refused(me, padded, sizeof padded);
        free(exact);
    }
}

static void mistyped_text_is_refused(struct role *me)
{
    struct address address = own_address(me);
    /* The last letter is left alone, because some of its bits may be padding. */
    for (char *letter = address.text; letter[1]; letter++) {
        char right = *letter;
        *letter = tolower((unsigned char)right) == 'c' ? 'd' : 'c';
        assert_text_refused(address.text);
        *letter = '!';
        assert_text_refused(address.text);
        *letter = right;
    }
    assert_text_refused("localhost:4000");

    char endless[4 * PLAIT_ADDRESS_TEXT_MAX] = "plait:";
    memset(endless + 6, 'c', sizeof endless - 7);
    assert_text_refused(endless);
}

static void results_must_fit_their_capacity(struct role *me)
{
    struct address address = own_address(me);
    size_t text_size = strlen(address.text) + 1;
    for (size_t missing = 0; missing <= 1; missing++) {
        plait_status expected = missing ? PLAIT_ERR_INVALID : PLAIT_OK;
        char *text = allocate(1, text_size - missing);
        void *bytes = allocate(1, address.size - missing);
        assert_status(plait_address_to_text(address.bytes, address.size, text, text_size - missing),
                      expected);
        assert_status(plait_address_from_text(address.text, bytes, address.size - missing, NULL),
                      expected);
        free(text);
        free(bytes);
    }
}

static void an_address_names_its_worker(struct role *me)
{
    plait_id id = 0;
    assert_ok(plait_address_id(address_of(me, me->partner), PLAIT_ADDRESS_MAX, &id));
    assert_int_equal(id, id_of(me, me->partner));
    assert_refused(plait_address_id(address_of(me, me->partner), 5, &id), PLAIT_ERR_INVALID);
}

static const struct scenario scenarios[] = {
    {SCENARIO(an_address_names_its_worker)},
    {SCENARIO(text_is_plain_and_reads_back), .roles = 1},
    {SCENARIO(case_and_white_space_do_not_matter), .roles = 1},
    {SCENARIO(an_address_passed_as_text_reaches_the_peer)},
    {SCENARIO(padding_and_alignment_do_not_matter), .roles = 1},
    {SCENARIO(text_in_place_of_bytes_is_pointed_out), .roles = 1},
    {SCENARIO(every_truncation_is_refused), .roles = 1},
    {SCENARIO(every_flipped_bit_is_refused), .roles = 1},
    {SCENARIO(mistyped_text_is_refused), .roles = 1},
    {SCENARIO(results_must_fit_their_capacity), .roles = 1},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
