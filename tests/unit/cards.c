/* Made-up RDMA cards: choosing GIDs, pairing with a peer's cards, and what pins ask of the kinds of
 * card that Soft-RoCE is not. */
#include "unit.h"

#include "transport/pin.h"
#include "transport/verbs/cards.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#define NONE "no card in use here"

struct host {
    struct inventory inventory;
    struct cards cards;
};

static struct host here, there;

static union ibv_gid gid_of(const char *text)
{
    union ibv_gid gid = {.raw = {[10] = 0xff, 0xff}};
    bool v6 = strchr(text, ':');
    assert_int_equal(inet_pton(v6 ? AF_INET6 : AF_INET, text, gid.raw + (v6 ? 0 : 12)), 1);
    return gid;
}

/* Each word is a GID, after "vN/" for RoCE v1 or "LID/" for InfiniBand. Cards are named a, b, ...
 */
static void make_host(struct host *host, const char *words)
{
    memset(host, 0, sizeof *host);
    char word[64];
    for (int used; sscanf(words, "%63s%n", word, &used) == 1; words += used) {
        const char *slash = strchr(word, '/');
        size_t index = host->cards.count++;
        struct card *card = &host->cards.list[index];
        card->layer = !slash ? LAYER_ROCE_V2 : word[0] == 'v' ? LAYER_ROCE_V1 : LAYER_INFINIBAND;
        card->lid = slash ? (uint16_t)strtoul(word, NULL, 10) : 0;
        card->gid = gid_of(slash ? slash + 1 : word);
        card->prefix = strchr(word, ':') ? 64 : 120;
        struct device *device = pl_inventory_add(&host->inventory, &pl_verbs_transport,
                                                 (char[]){(char)('a' + index), 0}, NULL);
        device->card = card;
        device->rail = RAIL_CARD + (unsigned)index;
    }
}

/* For each of the peer's cards, the own one with the rank, or the reason. */
static const char *pair(const char *own, const char *peers, enum distance distance)
{
    static char answer[ERROR_MAX];
    struct text text = pl_text(answer, sizeof answer);
    make_host(&here, own);
    make_host(&there, peers);
    for (size_t i = 0; i < there.cards.count; i++) {
        uint8_t entry[ADDRESS_ENTRY_MAX];
        struct route route = {.entry = entry};
        pl_verbs_advertise(NULL, &there.inventory.devices[i], entry, &route.entry_size);
        const char *reason = pl_verbs_judge(&here.inventory, distance, &route);
        assert_int_equal(route.rail, RAIL_CARD + i);
        if (reason)
            pl_text_add(&text, "%s%.19s", i ? " " : "", reason);
        else
            pl_text_add(&text, "%s%s%u", i ? " " : "", route.device->name, route.rank);
    }
    return answer;
}

TEST(roce_cards_pair_by_subnet_and_then_in_order)
{
    static const char *const cases[][3] = {
        {"192.0.2.1 198.51.100.1", "192.0.2.2 198.51.100.2", "a1 b1"},
        {"192.0.2.1 198.51.100.1", "198.51.100.2 192.0.2.2", "b1 a1"},
        {"192.0.2.1 192.0.2.2", "192.0.2.3 192.0.2.4 192.0.2.5 192.0.2.6", "a1 b1 a1 b1"},
        {"192.0.2.1 198.51.100.1", "203.0.113.1 203.0.113.2 192.0.2.9", "a2 b2 a1"},
        {"192.0.2.1 2001:db8::1", "2001:db8:1::1 2001:db8::2", "b2 b1"},
        {"192.0.2.1", "2001:db8::2", NONE},
        {"2001:db8::1", "fe80::2", NONE},
        {"fe80::1", "fe80::2 v1/fe80::2", "a1 " NONE},
        {"v1/192.0.2.1", "v1/192.0.2.2 v1/203.0.113.1", "a1 " NONE},
        {"192.0.2.1", "192.0.2.1", "this host has the s"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(pair(cases[i][0], cases[i][1], OTHER_HOST), cases[i][2]);
}

TEST(infiniband_cards_pair_within_a_subnet_only)
{
    assert_string_equal(pair("1/fe80::1 2/fe80::2", "3/fe80::3 4/fe80::4", OTHER_HOST), "a1 b1");
    assert_string_equal(pair("1/fec0::1 1/fec1::2", "2/fec1::3 2/fec0::4 2/fec2::5", OTHER_HOST),
                        "b1 a1 " NONE);
    assert_string_equal(pair("fe80::1 1/fe80::2", "2/fe80::3 fe80::4", OTHER_HOST), "b1 a1");
}

TEST(on_one_host_a_card_pairs_with_itself)
{
    assert_string_equal(pair("192.0.2.1 192.0.2.2", "192.0.2.2 192.0.2.3", SAME_NETWORK_STACK),
                        "b0 b1");
    assert_string_equal(pair("1/fe80::1 2/fe80::2", "2/fe80::2", SAME_HOST), "b0");
}

TEST(an_entry_is_described_and_a_damaged_one_is_refused)
{
    char words[128];
    struct text text = pl_text(words, sizeof words);
    uint8_t entry[ADDRESS_ENTRY_MAX];
    size_t size = 0;
    struct card_address address;
    make_host(&here, "192.0.2.1 v1/fe80::1 515/fe80::2");
    for (size_t i = 0; i < 3; i++) {
        pl_verbs_advertise(NULL, &here.inventory.devices[i], entry, &size);
        pl_verbs_describe(entry, size, &text);
    }
    assert_string_equal(words, " RoCE v2 192.0.2.1 RoCE v1 fe80::1 InfiniBand LID 515");
    assert_true(pl_verbs_read_entry(entry, size, &address));
    assert_false(pl_verbs_read_entry(entry, size - 1, &address));
    static const uint8_t heads[][2] = {
        {RAIL_CARD - 1, 0}, {RAIL_CARD + CARDS_MAX, 0}, {RAIL_CARD, 3}};
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        assert_false(pl_verbs_read_entry(memcpy(entry, heads[i], 2), size, &address));
}

TEST(the_best_gid_is_roce_v2_over_ipv4)
{
    const uint32_t v1 = IBV_GID_TYPE_ROCE_V1;
    const uint32_t v2 = IBV_GID_TYPE_ROCE_V2;
    /* Each of the first five is better than those before it. */
    const struct ibv_gid_entry table[] = {
        {gid_of("fe80::1"), 0, 1, v1, 0},   {gid_of("192.0.2.1"), 1, 1, v1, 0},
        {gid_of("fe80::1"), 2, 1, v2, 0},   {gid_of("2001:db8::1"), 3, 1, v2, 0},
        {gid_of("192.0.2.1"), 7, 1, v2, 0}, {gid_of("192.0.2.2"), 8, 1, v2, 0},
        {gid_of("fe80::2"), 0, 2, v2, 0}};
    for (size_t count = 1; count <= COUNT_OF(table); count++)
        assert_ptr_equal(pl_gid_choose(table, count, 1, SETTING_AUTO),
                         &table[pl_min(count - 1, 4)]);
    assert_ptr_equal(pl_gid_choose(table, COUNT_OF(table), 2, SETTING_AUTO), &table[6]);
    assert_ptr_equal(pl_gid_choose(table, COUNT_OF(table), 1, 8), &table[5]);
    assert_null(pl_gid_choose(table, COUNT_OF(table), 1, 5));
}

TEST(the_gid_index_is_a_plain_number)
{
    static const char *const options[] = {"VERBS_GID_INDEX=3", "VERBS_GID_INDEX=256",
                                          "VERBS_GID_INDEX=0k"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct settings settings;
        plait_status status = pl_settings_open(&settings, (const char *[]){options[i], NULL});
        assert_int_equal(status, i == 0 ? PLAIT_OK : PLAIT_ERR_INVALID);
        assert_true(i > 0 || settings.number[SETTING_VERBS_GID_INDEX] == 3);
        pl_settings_close(&settings);
    }
    assert_contains(plait_last_error(), "auto or a number from 0 to 255");
}

TEST(a_card_is_near_the_cores_of_its_list)
{
    struct card card;
    struct device device = {.card = &card};
    pl_read_cores("0-2,9,64-65,99999999\n", &card.near_cores);
    assert_int_equal(CPU_COUNT(&card.near_cores), 6);
    assert_true(CPU_ISSET(2, &card.near_cores) && CPU_ISSET(9, &card.near_cores) &&
                CPU_ISSET(65, &card.near_cores));
    pl_read_cores("0-99999", &card.near_cores);
    assert_int_equal(pl_verbs_remoteness(&device), 0);
    pl_read_cores("", &card.near_cores);
    assert_int_equal(pl_verbs_remoteness(&device), 1);
}

static struct {
    int access, refused_access;
    uint32_t keys;
    size_t live;
    int dma_buf;
    bool has_no_dma_buf;
} fake;

static struct ibv_mr *fake_register(struct ibv_pd *domain, void *data, size_t size, int access)
{
    errno = EOPNOTSUPP;
    if (access & fake.refused_access)
        return NULL;
    struct ibv_mr *region = malloc(sizeof *region);
    *region = (struct ibv_mr){.pd = domain, .addr = data, .length = size, .lkey = ++fake.keys};
    fake.access = access;
    fake.live++;
    return region;
}

/* The offset is one that the card can check. */
static int fake_open_dma_buf(const void *data, size_t size, uint64_t *offset)
{
    *offset = (uintptr_t)data + size;
    return fake.dma_buf = fake.has_no_dma_buf ? -1 : memfd_create("dma-buf", MFD_CLOEXEC);
}

static struct ibv_mr *fake_register_dma_buf(struct ibv_pd *domain, uint64_t offset, size_t size,
                                            uint64_t address, int fd, int access)
{
    assert_int_equal(offset, address + size);
    assert_true(fd == fake.dma_buf && fcntl(fd, F_GETFD) >= 0);
    return fake_register(domain, (void *)address, size, access);
}

static int fake_deregister(struct ibv_mr *region)
{
    fake.live--;
    free(region);
    return 0;
}

static struct site site;

/* Two ports of one device, and a third of another. There is no monitor. */
static void open_fakes(size_t paging_on_demand)
{
    static const struct verbs_calls calls = {.reg_mr = fake_register,
                                             .reg_dmabuf_mr = fake_register_dma_buf,
                                             .dereg_mr = fake_deregister};
    static struct ibv_pd domains[2];
    memset(&fake, 0, sizeof fake);
    make_host(&here, "192.0.2.1 192.0.2.2 192.0.2.3");
    for (size_t i = 0; i < 3; i++) {
        here.cards.list[i].calls = &calls;
        here.cards.list[i].domain = &domains[i / 2];
        here.cards.list[i].pages_on_demand = i < paging_on_demand;
    }
    here.inventory.settings.number[SETTING_VERBS_ON_DEMAND] = 1;
    here.inventory.cards = &here.cards;
    here.cards.pins = pl_pins_open(&here.cards, &here.inventory);
    site.inventory = &here.inventory;
}

static void close_fakes(void)
{
    pl_pins_close(here.cards.pins);
    assert_int_equal(fake.live, 0);
}

static uint8_t buffer[2048];

static uint32_t use(size_t offset)
{
    struct pin *pin = pl_pin_borrow(&site, NULL, buffer + offset, 1, PIN_PEER_READ);
    assert_non_null(pin);
    assert_true(pin->local[0] == pin->local[1] && pin->local[1] != pin->local[2]);
    uint32_t key = pin->local[0];
    pl_pin_return(pin);
    return key;
}

TEST(cards_that_page_on_demand_keep_a_bounded_number_of_pins)
{
    open_fakes(3);
    uint32_t key = use(0);
    assert_int_equal(fake.access, IBV_ACCESS_ON_DEMAND | IBV_ACCESS_REMOTE_READ);
    for (size_t offset = 1; offset < sizeof buffer; offset++) {
        use(offset);
        assert_int_equal(use(0), key);
    }
    assert_int_equal(fake.live, 2 * 1024);
    close_fakes();
}

TEST(buffers_are_pinned_unless_every_card_pages_them_on_demand)
{
    for (size_t able = 2; able <= 3; able++) {
        open_fakes(able);
        fake.refused_access = able == 3 ? IBV_ACCESS_ON_DEMAND : 0;
        use(0);
        assert_int_equal(fake.access, IBV_ACCESS_REMOTE_READ);
        assert_int_equal(fake.live, 0);
        close_fakes();
    }
}

TEST(a_card_without_atomics_is_not_asked_for_them)
{
    open_fakes(0);
    here.cards.list[0].limits.atomic_cap = here.cards.list[1].limits.atomic_cap = IBV_ATOMIC_HCA;
    assert_false(pl_pin_has_atomics(&here.inventory));
    pl_pin_close(pl_pin_open(&here.inventory, NULL, buffer, 8, PIN_PEER_ATOMIC));
    assert_int_equal(fake.access, IBV_ACCESS_LOCAL_WRITE);
    here.cards.list[2].limits.atomic_cap = IBV_ATOMIC_GLOB;
    assert_true(pl_pin_has_atomics(&here.inventory));
    pl_pin_close(pl_pin_open(&here.inventory, NULL, buffer, 8, PIN_PEER_ATOMIC));
    assert_int_equal(fake.access, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
    close_fakes();
}

static const struct kind device_kind = {.cards_min = 1024, .open_dma_buf = fake_open_dma_buf};

/* The key that a transfer gets, or 0. */
static uint32_t use_device(size_t size, unsigned rights)
{
    struct pin *pin = pl_pin_borrow(&site, &device_kind, buffer, size, rights);
    uint32_t key = pin ? pin->local[0] : 0;
    pl_pin_return(pin);
    assert_true(fake.dma_buf <= 0 || fcntl(fake.dma_buf, F_GETFD) < 0);
    return key;
}

TEST(a_large_buffer_of_a_device_is_registered_for_each_transfer)
{
    open_fakes(3);
    pl_pin_return(pl_pin_borrow(&site, NULL, buffer, 1024, PIN_PEER_READ));
    assert_int_equal(fake.live, 2); /* Host memory that was at the address serves no device. */
    assert_int_equal(use_device(1023, PIN_PEER_READ), 0);
    assert_int_equal(use_device(1024, PIN_PEER_READ), 3);
    assert_int_equal(fake.access, IBV_ACCESS_REMOTE_READ);
    assert_int_equal(use_device(1024, PIN_PEER_READ), 5);
    assert_int_equal(fake.live, 2);
    close_fakes();
}

TEST(a_region_of_a_device_keeps_its_registrations_until_it_closes)
{
    open_fakes(3);
    struct pin *region = pl_pin_open(&here.inventory, &device_kind, buffer, 64, PIN_PEER_WRITE);
    assert_int_equal(use_device(8, PIN_WRITE), region->local[0]);
    assert_int_equal(use_device(8, PIN_PEER_READ), 3);
    assert_int_equal(use_device(64, PIN_PEER_READ), 3);
    pl_pin_close(region);
    assert_int_equal(fake.live, 0);
    assert_int_equal(use_device(8, PIN_PEER_READ), 0);
    close_fakes();
}

TEST(a_device_or_a_card_without_dma_bufs_gives_no_pin)
{
    for (int has_none = 0; has_none <= 1; has_none++) {
        open_fakes(3);
        fake.has_no_dma_buf = has_none;
        fake.refused_access = has_none ? 0 : IBV_ACCESS_REMOTE_READ;
        assert_int_equal(use_device(1024, PIN_PEER_READ), 0);
        assert_null(pl_pin_open(&here.inventory, &device_kind, buffer, 64, PIN_PEER_READ));
        close_fakes();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(roce_cards_pair_by_subnet_and_then_in_order),
        cmocka_unit_test(infiniband_cards_pair_within_a_subnet_only),
        cmocka_unit_test(on_one_host_a_card_pairs_with_itself),
        cmocka_unit_test(an_entry_is_described_and_a_damaged_one_is_refused),
        cmocka_unit_test(the_best_gid_is_roce_v2_over_ipv4),
        cmocka_unit_test(the_gid_index_is_a_plain_number),
        cmocka_unit_test(a_card_is_near_the_cores_of_its_list),
        cmocka_unit_test(cards_that_page_on_demand_keep_a_bounded_number_of_pins),
        cmocka_unit_test(buffers_are_pinned_unless_every_card_pages_them_on_demand),
        cmocka_unit_test(a_card_without_atomics_is_not_asked_for_them),
        cmocka_unit_test(a_large_buffer_of_a_device_is_registered_for_each_transfer),
        cmocka_unit_test(a_region_of_a_device_keeps_its_registrations_until_it_closes),
        cmocka_unit_test(a_device_or_a_card_without_dma_bufs_gives_no_pin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
