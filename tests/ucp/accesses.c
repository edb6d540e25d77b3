/* Mapped memory, keys, puts, gets and atomics. */
#include "pair.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* Memory of the far side, and the near side's key to it. */
struct window {
    ucp_mem_h memory;
    unsigned char *data;
    uint64_t address;
    ucp_rkey_h key;
    unsigned char *own; /* if it was registered */
};

static ucs_status_t map(void *address, size_t length, unsigned flags, ucp_mem_h *memory)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .address = address,
                                   .length = length,
                                   .flags = flags};
    return ucp_mem_map(far.context, &params, memory);
}

/* The key is passed without its length, and not aligned. */
static ucp_rkey_h key_to(ucp_mem_h memory)
{
    void *packed;
    size_t size;
    ucp_rkey_h key;
    assert_ucs(ucp_rkey_pack(far.context, memory, &packed, &size), UCS_OK);
    char *copy = allocate(1, size + 1);
    assert_ucs(ucp_ep_rkey_unpack(near.ep, memcpy(copy + 1, packed, size), &key), UCS_OK);
    ucp_rkey_buffer_release(packed);
    free(copy);
    return key;
}

static struct window open_window(size_t length, bool allocated)
{
    struct window window = {.own = allocated ? NULL : allocate(1, length)};
    ucp_mem_attr_t attr = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH};
    assert_ucs(map(window.own, length, allocated ? UCP_MEM_MAP_ALLOCATE : 0, &window.memory),
               UCS_OK);
    assert_ucs(ucp_mem_query(window.memory, &attr), UCS_OK);
    assert_int_equal(attr.length, length);
    window.data = attr.address;
    window.address = (uintptr_t)attr.address;
    window.key = key_to(window.memory);
    return window;
}

static void close_window(struct window *window)
{
    ucp_rkey_destroy(window->key);
    assert_ucs(ucp_mem_unmap(far.context, window->memory), UCS_OK);
    free(window->own);
}

TEST(puts_and_gets_reach_remote_addresses)
{
    static const size_t sizes[] = SIZES;
    unsigned char *buffer = filled(LARGE, 0);
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        size_t size = sizes[i / 2];
        struct window window = open_window(size + 5, i % 2);
        payload_fill(buffer, size, i);
        assert_true(ucp_put_nbi(near.ep, buffer, size, window.address + 5, window.key) >= 0);
        assert_done(ucp_ep_flush_nb(near.ep, 0, NULL));
        payload_check(window.data + 5, size, i);
        payload_fill(window.data, size, ~i);
        assert_true(ucp_get_nbi(near.ep, buffer, size, window.address, window.key) >= 0);
        assert_done(ucp_worker_flush_nb(near.worker, 0, NULL));
        payload_check(buffer, size, ~i);
        close_window(&window);
    }
    free(buffer);
}

TEST(a_flush_does_not_wait_for_a_send_to_be_matched)
{
    struct window window = open_window(8, false);
    unsigned char *out = filled(LARGE, 1);
    void *send = ucp_tag_send_nbx(near.ep, out, LARGE, 1, &plain);
    assert_done(ucp_put_nbx(near.ep, "written", 8, window.address, window.key, &plain));
    assert_done(ucp_ep_flush_nbx(near.ep, &plain));
    assert_done(ucp_worker_flush_nbx(near.worker, &plain));
    assert_string_equal(window.data, "written");
    assert_ucs(complete(ucp_tag_recv_nbx(far.worker, NULL, 0, 0, 0, &plain)),
               UCS_ERR_MESSAGE_TRUNCATED);
    assert_done(send);
    close_window(&window);
    free(out);
}

/* Open MPI takes the atomic's end for that of the get. */
TEST(an_atomic_behind_a_fence_ends_after_the_get_before_it)
{
    struct window window = open_window(LARGE, false);
    unsigned char *in = filled(LARGE, 1);
    uint64_t word;
    payload_fill(window.data, LARGE, 2);
    assert_true(ucp_get_nbi(near.ep, in, LARGE, window.address, window.key) >= 0);
    assert_ucs(ucp_worker_fence(near.worker), UCS_OK);
    assert_done(ucp_atomic_fetch_nb(near.ep, UCP_ATOMIC_FETCH_OP_FADD, 0, &word, sizeof word,
                                    window.address, window.key, NULL));
    payload_check(in, LARGE, 2);
    assert_done(ucp_worker_flush_nbx(near.worker, &plain));
    close_window(&window);
    free(in);
}

static void check_atomics(const struct window *window, size_t size)
{
    static const struct {
        ucp_atomic_op_t opcode;
        uint32_t operand, reply, after;
    } steps[] = {{UCP_ATOMIC_OP_SWAP, 0xf0, 0, 0xf0},  {UCP_ATOMIC_OP_ADD, 0x0c, 0, 0xfc},
                 {UCP_ATOMIC_OP_AND, 0x3f, 0, 0x3c},   {UCP_ATOMIC_OP_OR, 0x05, 0, 0x3d},
                 {UCP_ATOMIC_OP_XOR, 0x11, 0, 0x2c},   {UCP_ATOMIC_OP_CSWAP, 0x2b, 9, 0x2c},
                 {UCP_ATOMIC_OP_CSWAP, 0x2c, 7, 0x07}, {UCP_ATOMIC_OP_SWAP, 0, 0, 0}};
    for (size_t i = 0; i < COUNT(steps); i++) {
        uint32_t narrow[] = {steps[i].operand, steps[i].reply};
        uint64_t wide[] = {steps[i].operand, steps[i].reply};
        ucp_request_param_t param = typed(ucp_dt_make_contig(size));
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_REPLY_BUFFER;
        param.reply_buffer = size == 4 ? (void *)&narrow[1] : &wide[1];
        assert_done(ucp_atomic_op_nbx(near.ep, steps[i].opcode, size == 4 ? (void *)narrow : wide,
                                      1, window->address, window->key, &param));
        assert_int_equal(size == 4 ? narrow[1] : wide[1], i > 0 ? steps[i - 1].after : 0);
    }
}

TEST(every_atomic_works_on_both_sizes)
{
    for (int allocated = 0; allocated < 2; allocated++) {
        struct window window = open_window(8, allocated);
        check_atomics(&window, 4);
        check_atomics(&window, 8);
        close_window(&window);
    }
}

TEST(the_blocking_calls_work)
{
    struct window window = open_window(16, false);
    uint64_t first = window.address;
    uint64_t second = first + 8;
    uint64_t wide = 40;
    uint32_t narrow = 0;
    serve_far();
    assert_ucs(ucp_put(near.ep, &wide, 8, first, window.key), UCS_OK);
    assert_ucs(ucp_ep_flush(near.ep), UCS_OK);
    assert_ucs(ucp_atomic_add64(near.ep, 1, first, window.key), UCS_OK);
    assert_ucs(ucp_atomic_add32(near.ep, 6, second, window.key), UCS_OK);
    assert_ucs(ucp_atomic_post(near.ep, UCP_ATOMIC_POST_OP_XOR, 3, 4, second, window.key), UCS_OK);
    assert_ucs(ucp_worker_flush(near.worker), UCS_OK);
    assert_true(ucp_atomic_fadd64(near.ep, 1, first, window.key, &wide) == UCS_OK && wide == 41);
    assert_true(ucp_atomic_swap64(near.ep, 7, first, window.key, &wide) == UCS_OK && wide == 42);
    assert_true(ucp_atomic_cswap64(near.ep, 7, 9, first, window.key, &wide) == UCS_OK && wide == 7);
    assert_true(ucp_get(near.ep, &wide, 8, first, window.key) == UCS_OK && wide == 9);
    assert_true(!ucp_atomic_fadd32(near.ep, 1, second, window.key, &narrow) && narrow == 5);
    assert_true(!ucp_atomic_cswap32(near.ep, 6, 2, second, window.key, &narrow) && narrow == 6);
    assert_true(!ucp_atomic_swap32(near.ep, 0, second, window.key, &narrow) && narrow == 2);
    stop_serving();
    close_window(&window);
}

TEST(a_list_is_put_to_several_regions)
{
    struct window windows[] = {open_window(LARGE, false), open_window(6, true)};
    unsigned char *out = filled(LARGE, 1);
    char strided[] = "ab.cd.e";
    void *buffers[] = {out, strided};
    size_t lengths[] = {LARGE, 2};
    size_t counts[] = {1, 3};
    size_t strides[] = {0, 3};
    uint64_t addresses[] = {windows[0].address, windows[1].address};
    ucp_rkey_h keys[] = {windows[0].key, windows[1].key};
    struct later_local_list local = {LATER_LOCAL_BUFFERS_AND_LENGTHS | LATER_LOCAL_COUNTS |
                                         LATER_LOCAL_STRIDES,
                                     buffers,
                                     lengths,
                                     NULL,
                                     counts,
                                     strides};
    struct later_remote_list remote = {LATER_REMOTE_ADDRESSES_AND_KEYS | LATER_REMOTE_LENGTHS,
                                       addresses, lengths, keys};
    struct {
        ucp_request_param_t param;
        struct later_param_tail room;
    } put = {.param = typed(LATER_DATATYPE_SGL)};
    struct later_param_tail *tail = (void *)((char *)&put + LATER_PARAM_TAIL);
    assert_ucs(complete(ucp_put_nbx(near.ep, &local, 2, 0, NULL, &put.param)),
               UCS_ERR_INVALID_PARAM);
    put.param.op_attr_mask |= LATER_PARAM_REMOTE;
    *tail = (struct later_param_tail){LATER_DATATYPE_SGL, &remote, 2};
    assert_done(ucp_put_nbx(near.ep, &local, 2, UINT64_MAX, NULL, &put.param));
    free(out);
    assert_done(ucp_ep_flush_nbx(near.ep, &plain));
    payload_check(windows[0].data, LARGE, 1);
    assert_string_equal(windows[1].data, "abcde");
    close_window(&windows[0]);
    close_window(&windows[1]);
}

TEST(an_address_outside_the_region_is_refused)
{
    struct window window = open_window(8, false);
    uint64_t addresses[] = {window.address - 1, window.address + 1};
    for (size_t i = 0; i < COUNT(addresses); i++)
        assert_ucs(complete(ucp_put_nbx(near.ep, "12345678", 8, addresses[i], window.key, &plain)),
                   UCS_ERR_INVALID_ADDR);
    assert_ucs(complete(ucp_put_nbx(near.ep, "1", 1, 0, NULL, &plain)), UCS_ERR_INVALID_PARAM);
    assert_ucs(ucp_atomic_post(near.ep, UCP_ATOMIC_POST_OP_ADD, 1, 2, window.address, window.key),
               UCS_ERR_INVALID_PARAM);
    close_window(&window);
}

TEST(empty_maps_and_accesses_succeed)
{
    for (unsigned flags = 0; flags <= UCP_MEM_MAP_ALLOCATE; flags += UCP_MEM_MAP_ALLOCATE) {
        ucp_mem_h memory;
        assert_ucs(map(NULL, 0, flags, &memory), UCS_OK);
        ucp_rkey_destroy(key_to(memory));
        assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
    }
    assert_null(ucp_put_nbx(near.ep, NULL, 0, 0, NULL, &plain));
    assert_null(ucp_get_nbx(near.ep, NULL, 0, 0, NULL, &plain));
}

TEST(a_fixed_map_replaces_a_reservation)
{
    ucp_mem_h memory;
    char *place = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ucs(map(place, MIB, UCP_MEM_MAP_FIXED, &memory), UCS_ERR_INVALID_PARAM);
    assert_ucs(map(NULL, MIB, 0, &memory), UCS_ERR_INVALID_PARAM);
    assert_ucs(map(place, MIB, UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_FIXED, &memory), UCS_OK);
    ucp_rkey_h key = key_to(memory);
    assert_done(ucp_put_nbx(near.ep, "here", 5, (uintptr_t)place + 9, key, &plain));
    assert_done(ucp_ep_flush_nbx(near.ep, &plain));
    assert_string_equal(place + 9, "here");

    void *pointer = NULL;
    bool remote = strcmp(transport, "tcp") == 0;
    assert_ucs(ucp_rkey_ptr(key, (uintptr_t)place + 9, &pointer),
               remote ? UCS_ERR_UNREACHABLE : UCS_OK);
    if (!remote)
        assert_string_equal(pointer, "here");
    ucp_mem_advise_params_t advice = {UINT64_MAX, place + 9, 100, UCP_MADV_WILLNEED};
    assert_ucs(ucp_mem_advise(far.context, memory, &advice), UCS_OK);
    advice.length = MIB;
    assert_ucs(ucp_mem_advise(far.context, memory, &advice), UCS_ERR_INVALID_PARAM);
    ucp_rkey_destroy(key);
    assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
}

TEST(keys_compare_by_their_regions)
{
    struct window windows[] = {open_window(8, false), open_window(8, false)};
    struct later_pack_options options = {LATER_PACK_HAS_FLAGS, LATER_PACK_EXPORT};
    void *packed;
    size_t size;
    ucp_rkey_h twin;
    assert_ucs(later_memory_pack(windows[0].memory, &options, &packed, &size), UCS_ERR_UNSUPPORTED);
    options.flags = 0;
    assert_ucs(later_memory_pack(windows[0].memory, &options, &packed, &size), UCS_OK);
    assert_ucs(ucp_ep_rkey_unpack(near.ep, packed, &twin), UCS_OK);
    later_packed_release(packed, &options);

    const uint64_t none = 0;
    int orders[3];
    assert_ucs(later_key_compare(near.worker, twin, windows[0].key, &none, &orders[0]), UCS_OK);
    assert_ucs(later_key_compare(near.worker, twin, windows[1].key, &none, &orders[1]), UCS_OK);
    assert_ucs(later_key_compare(near.worker, windows[1].key, twin, &none, &orders[2]), UCS_OK);
    assert_true(orders[0] == 0 && orders[1] * orders[2] < 0);
    ucp_rkey_destroy(twin);
    close_window(&windows[0]);
    close_window(&windows[1]);
}

TEST(an_unmap_that_was_put_off_spares_a_later_fixed_map)
{
    struct rlimit limit;
    connect_pair();
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    ucp_mem_h memory;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    ucs_status_t status = map(NULL, LARGE, UCP_MEM_MAP_ALLOCATE, &memory);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_ucs(status, UCS_OK);
    ucp_mem_attr_t attr = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    assert_ucs(ucp_mem_query(memory, &attr), UCS_OK);
    ucp_rkey_h key = key_to(memory);
    unsigned char *in = filled(LARGE, 1);

    /* The message behind the get shows that the far side has begun to serve it. */
    void *get = ucp_get_nbx(near.ep, in, LARGE, (uintptr_t)attr.address, key, &plain);
    void *send = ucp_tag_send_nbx(near.ep, NULL, 0, 1, &plain);
    await_tag(1);
    ucp_rkey_destroy(key);
    assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
    assert_ucs(map(attr.address, LARGE, UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_FIXED, &memory), UCS_OK);
    payload_fill(attr.address, LARGE, 2);
    assert_done(send);
    complete(get);
    connect_pair();
    struct window other = open_window(8, false);
    payload_check(attr.address, LARGE, 2);
    close_window(&other);
    assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
    free(in);
}

TEST(operations_refuse_a_type_of_memory_that_plait_lacks)
{
    static const struct {
        ucs_memory_type_t type;
        ucs_status_t status;
    } cases[] = {{UCS_MEMORY_TYPE_HOST, UCS_OK},
                 {UCS_MEMORY_TYPE_UNKNOWN, UCS_OK},
                 {UCS_MEMORY_TYPE_ROCM, UCS_ERR_UNSUPPORTED}};
    struct window window = open_window(8, false);
    uint64_t word = 0;
    for (size_t i = 0; i < COUNT(cases); i++) {
        ucp_request_param_t param = typed(ucp_dt_make_contig(sizeof word));
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
        param.memory_type = cases[i].type;
        ucs_status_t status = cases[i].status;
        assert_ucs(complete(ucp_tag_send_nbx(near.ep, &word, 1, 1, &param)), status);
        assert_ucs(complete(ucp_tag_recv_nbx(far.worker, &word, 1, 1, EVERY_BIT, &param)), status);
        assert_ucs(complete(ucp_put_nbx(near.ep, &word, 1, window.address, window.key, &param)),
                   status);
        assert_ucs(complete(ucp_atomic_op_nbx(near.ep, UCP_ATOMIC_OP_ADD, &word, 1, window.address,
                                              window.key, &param)),
                   status);
    }
    assert_done(ucp_ep_flush_nbx(near.ep, &plain));
    close_window(&window);
}

static ucs_status_t map_as(unsigned minor_version, unsigned type)
{
    ucp_context_h context;
    ucp_mem_h memory;
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                   .memory_type = (ucs_memory_type_t)type};
    assert_ucs(ucp_init_version(1, minor_version, &(ucp_params_t){0}, NULL, &context), UCS_OK);
    ucs_status_t status = ucp_mem_map(context, &params, &memory);
    if (status == UCS_OK)
        ucp_mem_unmap(context, memory);
    ucp_cleanup(context);
    return status;
}

TEST(types_of_memory_are_numbered_as_in_the_programs_release)
{
    assert_ucs(map_as(13, LATER_MEMORY_RDMA), UCS_OK);
    assert_ucs(map_as(13, UCS_MEMORY_TYPE_ROCM), UCS_ERR_UNSUPPORTED);
    assert_ucs(map_as(LATER_MINOR, LATER_MEMORY_RDMA), UCS_ERR_UNSUPPORTED);
    assert_ucs(map_as(LATER_MINOR, LATER_MEMORY_ZE_DEVICE), UCS_ERR_UNSUPPORTED);
    assert_ucs(map_as(LATER_MINOR, LATER_MEMORY_GAUDI), UCS_ERR_UNSUPPORTED);
    assert_ucs(map_as(LATER_MINOR, LATER_MEMORY_GAUDI + 1), UCS_OK);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(puts_and_gets_reach_remote_addresses),
        PAIRED(a_flush_does_not_wait_for_a_send_to_be_matched),
        PAIRED(an_atomic_behind_a_fence_ends_after_the_get_before_it),
        PAIRED(every_atomic_works_on_both_sizes),
        PAIRED(the_blocking_calls_work),
        PAIRED(a_list_is_put_to_several_regions),
        PAIRED(an_address_outside_the_region_is_refused),
        PAIRED(empty_maps_and_accesses_succeed),
        PAIRED(a_fixed_map_replaces_a_reservation),
        PAIRED(keys_compare_by_their_regions),
        PAIRED(an_unmap_that_was_put_off_spares_a_later_fixed_map),
        PAIRED(operations_refuse_a_type_of_memory_that_plait_lacks),
        PAIRED(types_of_memory_are_numbered_as_in_the_programs_release),
    };
    choose_transport(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
