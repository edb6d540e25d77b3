/* Lane choice between made-up hosts, and thresholds from made-up costs. Nothing is dialed. */
#include "unit.h"

#include "link/route.h"

#include <arpa/inet.h>

static const struct costs costs = {1000, 2000, 300, 100, 8192, .has_views = true};

static size_t parse_ip(const char *text, uint8_t *bytes)
{
    bool v6 = strchr(text, ':');
    assert_int_equal(inet_pton(v6 ? AF_INET6 : AF_INET, text, bytes), 1);
    return v6 ? 16 : 4;
}

static void add_interface(struct inventory *inventory, const char *name, const char *ip,
                          unsigned prefix)
{
    struct device *device = pl_inventory_add(inventory, &pl_tcp_transport, name, &costs);
    device->ip.size = parse_ip(ip, device->ip.bytes);
    device->ip.prefix = prefix;
}

/* "device>route; ..." for the usable routes, then " | " and the rejected ones with their reasons.
 */
static const char *choose(struct location peer_location, const char *const *peer_ips)
{
    static struct inventory inventory;
    static char answer[ERROR_MAX];
    inventory = (struct inventory){.enabled = {true, true, true}};
    pl_inventory_add(&inventory, &pl_self_transport, "memory", &costs);
    pl_inventory_add(&inventory, &pl_shm_transport, "memory", &costs);
    add_interface(&inventory, "lo", "127.0.0.1", 8);
    add_interface(&inventory, "docker0", "172.17.0.1", 16);
    add_interface(&inventory, "eth0", "198.51.100.130", 25);

    /* Entries for self, for shm, and for a transport of some later release. */
    uint8_t bytes[PLAIT_ADDRESS_MAX] = {[ADDRESS_HEAD + 2] = TRANSPORT_SHM, 0, 99, 1, 7};
    uint8_t *at = bytes + ADDRESS_HEAD + 7;
    for (; *peer_ips; peer_ips++) {
        size_t size = parse_ip(*peer_ips, at + 5);
        at = pl_write(pl_write(pl_write(at, 1, TRANSPORT_TCP), 1, 3 + size), 3, 7) + size;
    }
    struct address own = {.worker = 1, .location = {1, 1}};
    struct address peer = {bytes, (size_t)(at - bytes) + RECORD_CHECK, 2, peer_location};
    struct routes routes;
    pl_routes_find(&inventory, &own, &peer, &routes);
    struct text text = pl_text(answer, sizeof answer);
    for (size_t i = 0; i < routes.usable; i++)
        pl_route_explain(&routes.list[i], routes.list[i].route.device->name, &text);
    pl_text_add(&text, " |");
    pl_routes_explain_rejected(&routes, &text);
    return answer;
}

TEST(a_local_peer_gets_shared_memory_and_then_only_loopback)
{
    const char *answer =
        choose((struct location){1, 1}, (const char *[]){"198.51.100.130", "127.0.0.1", NULL});
    assert_contains(answer, "shm: memory; tcp 127.0.0.1:7: lo |");
    assert_contains(answer, "tcp 198.51.100.130:7: not needed on the same host");
    assert_contains(answer, "self: the peer is another worker");
}

TEST(a_remote_peer_is_tried_by_subnet_before_router)
{
    const char *answer =
        choose((struct location){2, 1}, (const char *[]){"127.0.0.1", "172.17.0.1", "198.51.100.5",
                                                         "2001:db8::1", "198.51.100.200", NULL});
    assert_contains(answer, "tcp 198.51.100.200:7: eth0; tcp 198.51.100.5:7: docker0 |");
    assert_contains(answer, "shm: the peer is on another host");
    assert_contains(answer, "tcp 127.0.0.1:7: a loopback address");
    assert_contains(answer, "tcp 172.17.0.1:7: this host has the same address");
    assert_contains(answer, "tcp [2001:db8::1]:7: no interface in use here can reach it");
}

TEST(another_namespace_shares_neither_loopback_nor_sockets)
{
    const char *answer = choose((struct location){1, 2}, (const char *[]){"127.0.0.1", NULL});
    assert_int_equal(answer[1], '|');
    assert_contains(answer, "shm: the peer is in another network namespace");
    assert_contains(choose((struct location){2, 2}, (const char *[]){NULL}),
                    "tcp: the peer does not offer it");
}

TEST(thresholds_follow_costs_unless_they_are_set)
{
    struct settings settings = {
        .number = {
            [SETTING_FRAGMENT_SIZE] = SETTING_AUTO, [SETTING_RENDEZVOUS_THRESHOLD] = SETTING_AUTO}};
    struct thresholds limits = pl_thresholds(&settings, &costs);
    assert_int_equal(limits.eager_max, 8192);
    assert_int_equal(limits.fragments_max, 20 * KIB);

    struct costs far = costs;
    far.latency *= 10;
    assert_int_equal(pl_thresholds(&settings, &far).fragments_max, 110 * KIB);
    far.bulk_kib = far.eager_kib;
    assert_int_equal(pl_thresholds(&settings, &far).fragments_max, SIZE_MAX);

    assert_int_equal(limits.viewed_min, SIZE_MAX);
    settings.number[SETTING_SHM_DIRECT] = true;
    assert_int_equal(pl_thresholds(&settings, &costs).viewed_min, 10 * KIB);

    settings.number[SETTING_RENDEZVOUS_THRESHOLD] = 10;
    limits = pl_thresholds(&settings, &costs);
    assert_int_equal(limits.viewed_min, SIZE_MAX);
    assert_true(limits.inline_max == 9 && limits.eager_max == 9 && limits.fragments_max == 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_local_peer_gets_shared_memory_and_then_only_loopback),
        cmocka_unit_test(a_remote_peer_is_tried_by_subnet_before_router),
        cmocka_unit_test(another_namespace_shares_neither_loopback_nor_sockets),
        cmocka_unit_test(thresholds_follow_costs_unless_they_are_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
