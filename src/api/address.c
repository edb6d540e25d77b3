/* The public calls on addresses. The text form is "plait:" and the bytes in base 32 (RFC 4648, in
 * lower case and without padding), which survives shells, URLs, JSON and being read aloud. */
#include "api/handles.h"

static const char prefix[] = "plait:";
static const char digits[] = "abcdefghijklmnopqrstuvwxyz234567";

_Static_assert(sizeof prefix + (8 * PLAIT_ADDRESS_MAX + 4) / 5 <= PLAIT_ADDRESS_TEXT_MAX,
               "the longest address has a text form");

plait_status plait_address_size(const void *address, size_t limit, size_t *size)
{
    if (!size)
        return pl_fail_null(__func__, "the place of the size");
    struct addresses parsed;
    plait_status status = pl_addresses_parse(address, limit, &parsed);
    if (status == PLAIT_OK)
        *size = parsed.size;
    return status;
}

plait_status plait_address_id(const void *address, size_t limit, plait_id *id)
{
    if (!id)
        return pl_fail_null(__func__, "the place of the id");
    struct address parsed;
    plait_status status = pl_address_parse_first(address, limit, &parsed);
    if (status == PLAIT_OK)
        *id = parsed.worker;
    return status;
}

plait_status plait_address_to_text(const void *address, size_t limit, char *text, size_t capacity)
{
    if (!text)
        return pl_fail_null(__func__, "the text");
    size_t size = 0;
    plait_status status = plait_address_size(address, limit, &size);
    if (status != PLAIT_OK)
        return status;
    size_t count = (8 * size + 4) / 5;
    if (capacity < sizeof prefix + count)
        return FAIL(PLAIT_ERR_INVALID, "the address's text needs %zu bytes, and there are %zu",
                    sizeof prefix + count, capacity);
    const uint8_t *from = address;
    char *to = stpcpy(text, prefix);
    for (size_t bit = 0; bit < 5 * count; bit += 5) {
        unsigned pair = (unsigned)from[bit / 8] << 8 | (bit / 8 + 1 < size ? from[bit / 8 + 1] : 0);
        *to++ = digits[pair >> (11 - bit % 8) & 31];
    }
    *to = '\0';
    return PLAIT_OK;
}

static plait_status decode(const char *text, uint8_t *bytes, size_t *size)
{
    unsigned bits = 0;
    unsigned bit_count = 0;
    for (*size = 0; *text; text++) {
        if (pl_is_space(*text))
            continue;
        const char *digit = strchr(digits, pl_lower(*text));
        if (!digit)
            return FAIL(PLAIT_ERR_INVALID,
                        "the address has '%c' in it, but is made of letters and the digits 2 to 7",
                        *text & 0x80 ? '?' : *text);
        bits = (bits << 5 | (unsigned)(digit - digits)) & 0xfff;
        bit_count += 5;
        if (bit_count < 8)
            continue;
        if (*size == (*size && bytes[0] == POOL_ADDRESS_VERSION ? PLAIT_POOL_ADDRESS_MAX
                                                                : PLAIT_ADDRESS_MAX))
            return FAIL(PLAIT_ERR_INVALID, "the text is longer than any address");
        bit_count -= 8;
        bytes[(*size)++] = (uint8_t)(bits >> bit_count);
    }
    if (bit_count >= 5 || (bits & ((1U << bit_count) - 1)) != 0)
        return FAIL(PLAIT_ERR_INVALID, "the address is cut short or damaged; copy all of it again");
    return PLAIT_OK;
}

/* `bytes` has room for as many as there are letters. */
static plait_status read_letters(const char *letters, uint8_t *bytes, void *address,
                                 size_t capacity, size_t *size)
{
    size_t decoded = 0;
    size_t stated = 0;
    plait_status status = decode(letters, bytes, &decoded);
    if (status == PLAIT_OK)
        status = plait_address_size(bytes, decoded, &stated);
    if (status != PLAIT_OK)
        return status;
    if (stated < decoded)
        return FAIL(PLAIT_ERR_INVALID, "the text goes on after the address");
    if (stated > capacity)
        return FAIL(PLAIT_ERR_INVALID, "the address needs %zu bytes, and there are %zu", stated,
                    capacity);
    memcpy(address, bytes, stated);
    if (size)
        *size = stated;
    return PLAIT_OK;
}

plait_status plait_address_from_text(const char *text, void *address, size_t capacity, size_t *size)
{
    if (!text || !address)
        return pl_fail_null(__func__, text ? "the address" : "the text");
    const char *colon = strchr(text, ':');
    if (!colon || !pl_spells(text, (size_t)(colon + 1 - text), prefix))
        return FAIL(PLAIT_ERR_INVALID, "'%.40s' is not an address: it does not start with '%s'",
                    text, prefix);
    uint8_t *bytes = malloc(strlen(colon));
    plait_status status = bytes ? read_letters(colon + 1, bytes, address, capacity, size)
                                : pl_fail_memory("an address");
    free(bytes);
    return status;
}
