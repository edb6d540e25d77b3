/* Regions and keys: opening and describing them, the packed form, and mappings of a peer's
 * memory. */
#include "support/support.h"
#include "support/target.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ALL_RIGHTS = PLAIT_RIGHT_GET | PLAIT_RIGHT_PUT | PLAIT_RIGHT_ATOMIC };

static plait_region_info query_region(const plait_region *region)
{
    plait_region_info info = {.struct_size = sizeof info};
    assert_ok(plait_region_query(region, &info));
    return info;
}

static bool runs_over(const struct role *me, const char *transport)
{
    return strcmp(me->setup->transport, transport) == 0;
}

/* What /proc/self/maps says of the mappings that hold an address, or that show a file. */
struct mappings {
    unsigned count;
    unsigned long file;
    bool writable;
};

static struct mappings find_mappings(const void *address, unsigned long file)
{
    struct mappings found = {0};
    FILE *maps = fopen("/proc/self/maps", "re");
    assert_non_null(maps);
    for (char line[4400]; fgets(line, sizeof line, maps);) {
        char *at = line;
        uintptr_t start = strtoull(at, &at, 16);
        uintptr_t end = strtoull(at + 1, &at, 16);
        bool writable = at[2] == 'w';
        /* The rights, the offset and the device come before the file's number. */
        for (int field = 0; field < 3; field++)
            at += 1 + strcspn(at + 1, " ");
        unsigned long number = strtoul(at, NULL, 10);
        bool holds = start <= (uintptr_t)address && (uintptr_t)address < end;
        if (address ? holds : number == file && strstr(at, "memfd:"))
            found = (struct mappings){found.count + 1, number, writable};
    }
    assert_int_equal(fclose(maps), 0);
    return found;
}

static void a_region_and_its_key_describe_the_memory(struct role *me)
{
    uint64_t earlier = 0;
    for (unsigned i = 0; i < BACKINGS * (ALL_RIGHTS + 1); i++) {
        struct target *target = open_target(
            me, (struct target){.backing = i % BACKINGS, .size = 5000 + i, .rights = i / BACKINGS});
        unsigned rights = target->rights ? target->rights : ALL_RIGHTS;
        uint64_t address = (uintptr_t)target->data;
        share(me, OWNER, &address, sizeof address);
        if (me->index == OWNER) {
            plait_region_info info = query_region(target->region);
            assert_ptr_equal(info.data, target->data);
            assert_int_equal(info.size, target->size);
            assert_int_equal(info.rights, rights);
            assert_memory_equal(plait_region_key(target->region, NULL), target->packed,
                                target->packed_size);
        } else {
            plait_key_info info = query_key(target->key);
            assert_int_equal(info.address, address);
            assert_int_equal(info.size, target->size);
            assert_int_equal(info.rights, rights);
            assert_int_not_equal(info.region, earlier);
            earlier = info.region;
            assert_int_equal(info.data != NULL, target->backing == ALLOCATED &&
                                                    !runs_over(me, "tcp") &&
                                                    !runs_over(me, "verbs"));
        }
        close_target(me, target);
    }
}

static void allocated_memory_is_zeroed_and_given_back(struct role *me)
{
    static const unsigned char zeros[70001];
    unsigned descriptors = count_descriptors().open;
    for (int round = 0; round < 3; round++) {
        plait_region *region = NULL;
        assert_ok(plait_region_allocate(me->context, sizeof zeros, NULL, &region));
        void *data = query_region(region).data;
        assert_memory_equal(data, zeros, sizeof zeros);
        memset(data, 0xff, sizeof zeros);
        assert_int_equal(count_descriptors().open, descriptors + 1);
        unsigned long file = find_mappings(data, 0).file;
        assert_ok(plait_region_close(region));
        assert_int_equal(find_mappings(NULL, file).count, 0);
        assert_int_equal(count_descriptors().open, descriptors);
    }
}

static void memory_is_allocated_at_a_fixed_address(struct role *me)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char *area =
        mmap(NULL, 6 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(area, MAP_FAILED);
    payload_fill(area, 6 * page, 1);
    plait_region_options options = {.struct_size = sizeof options, .address = area + 2 * page};
    plait_region *region = NULL;
    assert_refused(plait_region_allocate(me->context, page, &options, &region), PLAIT_ERR_BUSY);
    payload_check(area, 6 * page, 1);

    /* The hole has room for the region's own pages, and for nothing beside them. */
    assert_int_equal(munmap(options.address, 2 * page), 0);
    assert_refused(plait_region_allocate(me->context, 2 * page + 1, &options, &region),
                   PLAIT_ERR_BUSY);
    for (int round = 0; round < 2; round++) {
        assert_ok(plait_region_allocate(me->context, 2 * page, &options, &region));
        assert_ptr_equal(query_region(region).data, options.address);
        memset(options.address, 1, 2 * page);
        assert_ok(plait_region_close(region));
    }
    payload_check(area, 2 * page, 1);
    options.address = area + 2 * page + 8;
    assert_invalid(plait_region_allocate(me->context, page, &options, &region));
    assert_int_equal(munmap(area, 6 * page), 0);
}

/* The message behind the accesses shows that the owner has begun to serve them. */
static void a_closed_regions_address_is_free_while_accesses_go_on(struct role *me)
{
    enum { HALF = 4 << 20, SIZE = 2 * HALF };
    connect_roles(me);
    struct target *target = open_target(me, (struct target){.backing = ALLOCATED, .size = SIZE});
    if (me->index == INITIATOR) {
        struct transfer *get = start_get(target, 0, HALF);
        struct transfer *put = start_put(target, HALF, HALF);
        send_message(me, (struct message){0});
        meet_idle(me);
        end_get(me, target, get, 0);
        assert_ok(end_transfer(me, put));
        meet(me);
    } else {
        receive_message(me, (struct message){0});
        assert_ok(plait_region_close(target->region));
        plait_region_options options = {.struct_size = sizeof options, .address = target->data};
        assert_ok(plait_region_allocate(me->context, SIZE, &options, &target->region));
        payload_fill(target->data, SIZE, 1);
        meet(me);
        meet(me);
        payload_check(target->data, SIZE, 1);
    }
    close_target(me, target);
}

static void a_region_may_be_empty(struct role *me)
{
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing});
        if (me->index == INITIATOR) {
            assert_int_equal(query_key(target->key).size, 0);
            put_bytes(me, target, 0, 0);
            get_bytes(me, target, 0, 0);
            assert_status(end_transfer(me, start_get(target, 0, 1)), PLAIT_ERR_ACCESS);
        }
        check_target(me, target);
        close_target(me, target);
    }
    plait_region *region = NULL;
    assert_ok(plait_region_register(me->context, NULL, 0, NULL, &region));
    assert_ok(plait_region_close(region));
}

static void regions_may_overlap(struct role *me)
{
    struct target *target = open_target(me, (struct target){.size = 4000});
    plait_region *inner = NULL;
    unsigned char packed[PLAIT_KEY_MAX] = {0};
    if (me->index == OWNER) {
        size_t size = 0;
        assert_ok(plait_region_register(me->context, target->data + 1001, 500, NULL, &inner));
        const void *key = plait_region_key(inner, &size);
        memcpy(packed, key, size);
    }
    share(me, OWNER, packed, sizeof packed);
    if (me->index == INITIATOR) {
        struct target part = *target;
        part.model += 1001;
        assert_ok(plait_key_open(me->endpoint, packed, sizeof packed, &part.key));
        assert_int_not_equal(query_key(part.key).region, query_key(target->key).region);
        put_bytes(me, &part, 0, 500);
        assert_status(end_transfer(me, start_get(&part, 0, 501)), PLAIT_ERR_ACCESS);
        plait_key_close(part.key);
    }
    check_target(me, target);
    assert_ok(plait_region_close(inner));
    meet(me);
    if (me->index == INITIATOR)
        get_bytes(me, target, 900, 700);
    close_target(me, target);
}

/* Each copy is a block of its own, so that a sanitizer sees a read past its end. */
static plait_status open_copy(const struct target *target, size_t size, size_t misalignment,
                              plait_key **key)
{
    unsigned char *block = allocate(1, misalignment + size + (misalignment + size == 0));
    memcpy(block + misalignment, target->packed, size);
    size_t stated = 0;
    plait_status status = plait_key_size(block + misalignment, size, &stated);
    if (status == PLAIT_OK)
        assert_int_equal(stated, target->packed_size);
    assert_status(plait_key_open(target->endpoint, block + misalignment, size, key), status);
    explicit_bzero(block, misalignment + size);
    free(block);
    return status;
}

static void a_packed_key_may_be_padded_or_unaligned(struct role *me)
{
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = 100});
        memset(target->packed + target->packed_size, 0xff, PLAIT_KEY_MAX - target->packed_size);
        for (size_t i = 0; me->index == INITIATOR && i < 16; i++) {
            struct target copy = *target;
            assert_ok(
                open_copy(target, i % 2 ? PLAIT_KEY_MAX : target->packed_size, i / 2, &copy.key));
            assert_int_equal(query_key(copy.key).region, query_key(target->key).region);
            get_bytes(me, &copy, i, 50);
            plait_key_close(copy.key);
        }
        close_target(me, target);
    }
}

static void assert_every_damage_is_refused(struct role *me, struct target *target)
{
    plait_key *key = NULL;
    for (size_t size = 0; size < target->packed_size; size++)
        assert_invalid(open_copy(target, size, 0, &key));
    for (size_t bit = 0; bit < 8 * target->packed_size; bit++) {
        target->packed[bit / 8] ^= (unsigned char)(1U << bit % 8);
        assert_invalid(open_copy(target, target->packed_size, 0, &key));
        assert_invalid(open_copy(target, PLAIT_KEY_MAX, 0, &key));
        assert_contains(plait_last_error(), "key");
        target->packed[bit / 8] ^= (unsigned char)(1U << bit % 8);
    }
    static const unsigned char zeros[PLAIT_KEY_MAX];
    assert_invalid(plait_key_open(me->endpoint, zeros, sizeof zeros, &key));
    assert_invalid(plait_key_open(me->endpoint, address_of(me, OWNER), PLAIT_ADDRESS_MAX, &key));
}

static void a_cut_or_damaged_key_is_refused(struct role *me)
{
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = 100});
        if (me->index == INITIATOR)
            assert_every_damage_is_refused(me, target);
        check_target(me, target);
        close_target(me, target);
    }
}

static void a_key_serves_every_endpoint_and_outlives_them(struct role *me)
{
    struct target *targets[BACKINGS];
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = 100});
        targets[backing] = target;
        if (me->index == INITIATOR) {
            close_endpoint(me, me->endpoint);
            target->endpoint = me->endpoint = open_endpoint(me, OWNER, NULL);
            put_bytes(me, target, 10, 80);
        }
        check_target(me, target);
    }
    if (me->index == INITIATOR) {
        assert_ok(leave(me, PLAIT_FOREVER));
        assert_int_equal(query_key(targets[ALLOCATED]->key).size, 100);
    } else {
        abort_endpoint(me, me->endpoint);
    }
    for (enum backing backing = 0; backing < BACKINGS; backing++)
        close_target(me, targets[backing]);
}

struct serving {
    plait_worker *worker;
    atomic_bool stop;
};

static void *serve(void *argument)
{
    struct serving *serving = argument;
    while (!serving->stop)
        assert_ok(plait_wait(serving->worker, NULL, PLAIT_FOREVER));
    return NULL;
}

/* The owner's first worker makes no progress, while its thread opens and closes other regions. */
static void any_worker_of_the_context_serves_a_region(struct role *me)
{
    struct target *target = open_target(me, (struct target){.size = MIB});
    struct serving serving = {0};
    unsigned char address[PLAIT_ADDRESS_MAX] = {0};
    pthread_t thread = pthread_self();
    if (me->index == OWNER) {
        assert_ok(plait_worker_open(me->context, NULL, &serving.worker));
        size_t size = 0;
        const void *bytes = plait_worker_address(serving.worker, &size);
        memcpy(address, bytes, size);
        assert_int_equal(pthread_create(&thread, NULL, serve, &serving), 0);
    }
    share(me, OWNER, address, sizeof address);
    if (me->index == OWNER) {
        static plait_region *others[3000];
        for (size_t i = 0; i < COUNT(others); i++)
            assert_ok(plait_region_register(me->context, target->data + i, 1, NULL, &others[i]));
        for (size_t i = 0; i < COUNT(others); i++)
            assert_ok(plait_region_close(others[i]));
        meet_idle(me);
        serving.stop = true;
        plait_worker_wake(serving.worker);
        assert_int_equal(pthread_join(thread, NULL), 0);
        assert_holds_model(target);
        assert_ok(plait_worker_close(serving.worker, PLAIT_FOREVER));
    } else {
        plait_key_close(target->key);
        assert_ok(
            plait_endpoint_open(me->worker, address, sizeof address, NULL, &target->endpoint));
        assert_ok(plait_key_open(target->endpoint, target->packed, PLAIT_KEY_MAX, &target->key));
        for (size_t size = MIB; size > 0; size /= 2) {
            put_bytes(me, target, 0, size);
            assert_ok(flush_endpoint(me, target->endpoint));
            get_bytes(me, target, size / 2, size / 2);
        }
        close_endpoint(me, target->endpoint);
        meet(me);
    }
    close_target(me, target);
}

static void a_mapped_region_needs_nothing_of_its_owner(struct role *me)
{
    struct target *target = open_target(me, (struct target){.backing = ALLOCATED, .size = MIB});
    if (me->index == INITIATOR) {
        unsigned char *mapped = query_key(target->key).data;
        assert_memory_equal(mapped, target->model, MIB);
        payload_fill(mapped, 100, 7);
        payload_fill(target->model, 100, 7);
        put_bytes(me, target, 100, MIB - 100);
        assert_ok(plait_endpoint_fence(me->endpoint));
        get_bytes(me, target, 0, MIB);
        struct atomic swap = {8, PLAIT_ATOMIC_SWAP, 8, 42, .fetching = true};
        assert_int_equal(run_atomic(me, target, swap), load_word(target->model + 8, 8));
        store_word(target->model + 8, 8, 42);
        assert_ok(flush_endpoint(me, me->endpoint));
    }
    meet_idle(me);
    if (me->index == OWNER)
        assert_holds_model(target);
    close_target(me, target);
}

static void a_mapping_is_writable_only_if_the_rights_allow_a_change(struct role *me)
{
    for (unsigned rights = 1; rights <= PLAIT_RIGHT_NONE; rights++) {
        struct target *target =
            open_target(me, (struct target){.backing = ALLOCATED, .size = 100, .rights = rights});
        void *mapped = me->index == INITIATOR ? query_key(target->key).data : NULL;
        if (mapped)
            assert_int_equal(find_mappings(mapped, 0).writable,
                             (rights & (PLAIT_RIGHT_PUT | PLAIT_RIGHT_ATOMIC)) != 0);
        else
            assert_true(me->index == OWNER || rights == PLAIT_RIGHT_NONE);
        close_target(me, target);
    }
}

/* Leaves the initiator with no key, and returns the file whose mapping it should have kept. */
static unsigned long leave_in_cache(struct role *me, struct target *target)
{
    if (me->index == OWNER)
        return 0;
    void *mapped = query_key(target->key).data;
    unsigned long file = find_mappings(mapped, 0).file;
    unsigned count = find_mappings(NULL, file).count;
    for (int round = 0; round < 3; round++) {
        plait_key *earlier = target->key;
        if (round % 2)
            plait_key_close(earlier);
        assert_ok(plait_key_open(me->endpoint, target->packed, PLAIT_KEY_MAX, &target->key));
        assert_ptr_equal(query_key(target->key).data, mapped);
        if (round % 2 == 0)
            plait_key_close(earlier);
    }
    plait_key_close(target->key);
    target->key = NULL;
    assert_int_equal(find_mappings(NULL, file).count, count);
    return file;
}

static void await_unmapping(struct role *me, unsigned long file)
{
    while (find_mappings(NULL, file).count > 0)
        plait_wait(me->worker, NULL, 10);
}

static void a_cached_mapping_goes_with_its_region(struct role *me)
{
    connect_roles(me);
    struct target *target = open_target(me, (struct target){.backing = ALLOCATED, .size = MIB});
    unsigned long file = leave_in_cache(me, target);
    close_target(me, target);
    if (me->index == INITIATOR)
        await_unmapping(me, file);
}

static void a_cached_mapping_goes_with_its_peer(struct role *me)
{
    connect_roles(me);
    struct target *target = open_target(me, (struct target){.backing = ALLOCATED, .size = MIB});
    unsigned long file = leave_in_cache(me, target);
    if (me->index == OWNER)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, OWNER);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    await_unmapping(me, file);
    close_target(me, target);
}

static void a_pointer_stays_valid_until_its_key_closes(struct role *me)
{
    connect_roles(me);
    struct target *target = open_target(me, (struct target){.backing = ALLOCATED, .size = MIB});
    meet(me);
    release_region(me, target);
    if (me->index == OWNER)
        wait_to_be_killed(me);
    meet(me);
    kill_role(me, OWNER);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    void *mapped = query_key(target->key).data;
    unsigned long file = find_mappings(mapped, 0).file;
    payload_fill(mapped, MIB, 1);
    payload_check(mapped, MIB, 1);
    close_target(me, target);
    await_unmapping(me, file);
}

static void a_limit_on_file_sizes_gives_an_error_and_no_signal(struct role *me)
{
    struct rlimit limit;
    plait_region *region = NULL;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, limit.rlim_max}), 0);
    plait_status status = plait_region_allocate(me->context, MIB, NULL, &region);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_status(status, PLAIT_ERR_SYSTEM);
    assert_null(region);
}

static void hardware_atomics_need_cards(struct role *me)
{
    plait_region_options options = {.struct_size = sizeof options,
                                    .flags = PLAIT_REGION_HARDWARE_ATOMICS};
    plait_region *region = NULL;
    assert_invalid(plait_region_allocate(me->context, 8, &options, &region));
    assert_contains(plait_last_error(), "RDMA cards");
    assert_null(region);
}

static void bad_arguments_for_regions_and_keys(struct role *me)
{
    char bytes[8];
    plait_region *region = NULL;
    assert_invalid(plait_region_register(NULL, bytes, 8, NULL, &region));
    assert_invalid(plait_region_register(me->context, NULL, 8, NULL, &region));
    assert_invalid(plait_region_register(me->context, bytes, SIZE_MAX, NULL, &region));
    assert_invalid(plait_region_register(me->context, bytes, 8, NULL, NULL));
    assert_invalid(plait_region_allocate(NULL, 8, NULL, &region));
    assert_invalid(plait_region_allocate(me->context, 8, NULL, NULL));
    assert_true(plait_region_allocate(me->context, SIZE_MAX, NULL, &region) < 0);
    assert_true(plait_region_allocate(me->context, PTRDIFF_MAX, NULL, &region) < 0);
    const plait_region_options bad[] = {
        {.struct_size = 0},
        {.struct_size = sizeof(void *), .rights = PLAIT_RIGHT_GET},
        {.struct_size = sizeof bad[0], .rights = 16},
        {.struct_size = sizeof bad[0], .rights = PLAIT_RIGHT_NONE | PLAIT_RIGHT_GET},
        {.struct_size = sizeof bad[0], .flags = 2},
        {.struct_size = sizeof bad[0], .reserved = 1},
        {.struct_size = sizeof bad[0],
         .rights = PLAIT_RIGHT_GET,
         .flags = PLAIT_REGION_HARDWARE_ATOMICS}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_invalid(plait_region_register(me->context, bytes, 8, &bad[i], &region));
        assert_invalid(plait_region_allocate(me->context, 8, &bad[i], &region));
    }

    assert_ok(plait_region_register(me->context, bytes, 8, NULL, &region));
    const void *packed = plait_region_key(region, NULL);
    plait_key *key = NULL;
    size_t size = 0;
    assert_invalid(
        plait_region_query(NULL, &(plait_region_info){.struct_size = sizeof(plait_region_info)}));
    assert_invalid(plait_region_query(region, NULL));
    assert_invalid(plait_key_size(NULL, PLAIT_KEY_MAX, &size));
    assert_invalid(plait_key_open(NULL, packed, PLAIT_KEY_MAX, &key));
    assert_invalid(plait_key_open(me->endpoint, NULL, PLAIT_KEY_MAX, &key));
    assert_invalid(plait_key_open(me->endpoint, packed, PLAIT_KEY_MAX, NULL));
    assert_invalid(plait_key_query(NULL, &(plait_key_info){.struct_size = sizeof(plait_key_info)}));
    plait_key_close(NULL);
    assert_ok(plait_region_close(NULL));
    assert_ok(plait_region_close(region));
}

static const struct scenario scenarios[] = {
    {SCENARIO(a_region_and_its_key_describe_the_memory)},
    {SCENARIO(allocated_memory_is_zeroed_and_given_back), .roles = 1},
    {SCENARIO(memory_is_allocated_at_a_fixed_address), .roles = 1, .transport = "shm"},
    {SCENARIO(a_closed_regions_address_is_free_while_accesses_go_on), .transport = "tcp"},
    {SCENARIO(a_region_may_be_empty)},
    {SCENARIO(regions_may_overlap)},
    {SCENARIO(a_packed_key_may_be_padded_or_unaligned)},
    {SCENARIO(a_cut_or_damaged_key_is_refused)},
    {SCENARIO(a_key_serves_every_endpoint_and_outlives_them), .separate = true},
    {SCENARIO(any_worker_of_the_context_serves_a_region), .separate = true},
    {SCENARIO(a_mapped_region_needs_nothing_of_its_owner), .transport = "shm"},
    {SCENARIO(a_mapping_is_writable_only_if_the_rights_allow_a_change), .transport = "shm"},
    {SCENARIO(a_cached_mapping_goes_with_its_region), .transport = "shm"},
    {SCENARIO(a_cached_mapping_goes_with_its_peer), .transport = "shm"},
    {SCENARIO(a_pointer_stays_valid_until_its_key_closes), .transport = "shm"},
    {SCENARIO(a_limit_on_file_sizes_gives_an_error_and_no_signal), .roles = 1},
    {SCENARIO(hardware_atomics_need_cards), .roles = 1, .transport = "tcp"},
    {SCENARIO(bad_arguments_for_regions_and_keys), .roles = 1},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
