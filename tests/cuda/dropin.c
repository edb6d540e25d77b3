/* UCP's types of memory through the drop-in, on whichever driver is found. */
#include "perf/gpu.h"
#include "ucp/pair.h"

static const size_t sizes[] = SIZES;

static void *on_device(size_t size, uint64_t seed, bool managed)
{
    void *memory = NULL;
    unsigned char *bytes = filled(size, seed);
    assert_null(gpu_allocate(&memory, size, managed));
    assert_null(gpu_copy(memory, bytes, size));
    free(bytes);
    return memory;
}

static void check_and_free(void *memory, size_t size, uint64_t seed)
{
    unsigned char *bytes = allocate(size, 1);
    assert_null(gpu_copy(bytes, memory, size));
    payload_check(bytes, size, seed);
    free(bytes);
    gpu_free(memory);
}

static ucp_request_param_t stating(ucs_memory_type_t type)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                 .memory_type = type};
}

static void pass_every_size(ucp_request_param_t param, bool managed)
{
    for (size_t i = 0; i < COUNT(sizes); i++) {
        void *from = on_device(sizes[i], i + 1, managed);
        void *to = on_device(sizes[i], 0, managed);
        ucs_status_ptr_t sent = ucp_tag_send_nbx(near.ep, from, sizes[i], 1, &param);
        assert_done(ucp_tag_recv_nbx(far.worker, to, sizes[i], 1, EVERY_BIT, &param));
        assert_done(sent);
        check_and_free(to, sizes[i], i + 1);
        gpu_free(from);
    }
}

static uint64_t types_of_memory(void)
{
    ucp_context_attr_t attr = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    assert_ucs(ucp_context_query(near.context, &attr), UCS_OK);
    return attr.memory_types;
}

TEST(a_type_that_is_not_stated_is_found)
{
    assert_int_equal(types_of_memory(), UCS_BIT(UCS_MEMORY_TYPE_HOST) |
                                            UCS_BIT(UCS_MEMORY_TYPE_CUDA) |
                                            UCS_BIT(UCS_MEMORY_TYPE_CUDA_MANAGED));
    pass_every_size(plain, false);
    pass_every_size(stating(UCS_MEMORY_TYPE_UNKNOWN), true);
}

TEST(a_stated_type_needs_no_detection)
{
    setenv("PLAIT_DETECT_MEMORY", "off", 1);
    close_pair(NULL);
    open_pair(NULL);
    unsetenv("PLAIT_DETECT_MEMORY");
    assert_int_equal(types_of_memory(), UCS_BIT(UCS_MEMORY_TYPE_HOST));
    pass_every_size(stating(UCS_MEMORY_TYPE_CUDA), false);
    pass_every_size(stating(UCS_MEMORY_TYPE_CUDA_MANAGED), true);

    ucp_dt_iov_t pieces[] = {{on_device(64, 1, false), 64}, {on_device(64, 2, false), 64}};
    unsigned char bytes[128];
    ucp_request_param_t param = typed(ucp_dt_make_iov());
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    param.memory_type = UCS_MEMORY_TYPE_CUDA;
    ucs_status_ptr_t sent = ucp_tag_send_nbx(near.ep, pieces, 2, 1, &param);
    assert_done(ucp_tag_recv_nbx(far.worker, bytes, sizeof bytes, 1, EVERY_BIT, &plain));
    assert_done(sent);
    for (size_t i = 0; i < 2; i++) {
        payload_check(bytes + 64 * i, 64, i + 1);
        gpu_free(pieces[i].buffer);
    }
}

static ucs_status_t keep(void *kept, const void *header, size_t header_size, void *data,
                         size_t size, const ucp_am_recv_param_t *param)
{
    (void)header, (void)header_size, (void)size, (void)param;
    *(void **)kept = data;
    return UCS_INPROGRESS;
}

TEST(an_active_message_is_received_into_a_device)
{
    void *kept = NULL;
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .flags = UCP_AM_FLAG_PERSISTENT_DATA,
        .cb = keep,
        .arg = &kept};
    assert_ucs(ucp_worker_set_am_recv_handler(far.worker, &handler), UCS_OK);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        void *from = on_device(sizes[i], i + 1, false);
        void *to = on_device(sizes[i], 0, false);
        kept = NULL;
        ucs_status_ptr_t sent = ucp_am_send_nbx(near.ep, 0, NULL, 0, from, sizes[i], &plain);
        AWAIT(kept);
        assert_done(ucp_am_recv_data_nbx(far.worker, kept, to, sizes[i], &plain));
        assert_done(sent);
        check_and_free(to, sizes[i], i + 1);
        gpu_free(from);
    }
}

static ucp_rkey_h key_of(ucp_mem_h memory)
{
    void *packed;
    size_t size;
    ucp_rkey_h key;
    assert_ucs(ucp_rkey_pack(far.context, memory, &packed, &size), UCS_OK);
    assert_ucs(ucp_ep_rkey_unpack(near.ep, packed, &key), UCS_OK);
    ucp_rkey_buffer_release(packed);
    return key;
}

static ucs_status_t map(void *address, unsigned flags, ucs_memory_type_t type, ucp_mem_h *memory)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
        .address = address,
        .length = LARGE,
        .flags = flags,
        .memory_type = type};
    return ucp_mem_map(far.context, &params, memory);
}

TEST(a_device_is_mapped_for_puts_and_gets)
{
    static const ucs_memory_type_t types[] = {UCS_MEMORY_TYPE_UNKNOWN, UCS_MEMORY_TYPE_CUDA,
                                              UCS_MEMORY_TYPE_CUDA_MANAGED};
    for (size_t i = 0; i < COUNT(types); i++) {
        void *window = on_device(LARGE, 0, i == 2);
        void *from = on_device(LARGE, 1, false);
        void *to = on_device(LARGE, 2, false);
        ucp_mem_h memory;
        ucp_mem_attr_t attr = {.field_mask = UCP_MEM_ATTR_FIELD_MEM_TYPE};
        assert_ucs(map(window, 0, types[i], &memory), UCS_OK);
        assert_ucs(ucp_mem_query(memory, &attr), UCS_OK);
        assert_int_equal(attr.mem_type, i == 0 ? UCS_MEMORY_TYPE_CUDA : types[i]);
        ucp_rkey_h key = key_of(memory);
        ucp_request_param_t param = stating(types[i]);
        assert_done(ucp_put_nbx(near.ep, from, 0, 0, NULL, &param));
        assert_done(ucp_put_nbx(near.ep, from, LARGE, (uintptr_t)window, key, &param));
        assert_done(ucp_ep_flush_nbx(near.ep, &plain));
        assert_done(ucp_get_nbx(near.ep, to, LARGE, (uintptr_t)window, key, &param));
        assert_done(ucp_ep_flush_nbx(near.ep, &plain));
        ucp_rkey_destroy(key);
        assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
        check_and_free(to, LARGE, 1);
        check_and_free(window, LARGE, 1);
        gpu_free(from);
    }
}

TEST(what_would_touch_a_device_directly_is_refused)
{
    void *word = on_device(8, 1, false);
    uint64_t operand = 1;
    ucp_mem_h memory;
    assert_ucs(map(NULL, UCP_MEM_MAP_ALLOCATE, UCS_MEMORY_TYPE_CUDA, &memory), UCS_ERR_UNSUPPORTED);
    ucp_request_param_t forced = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    assert_ucs(complete(ucp_tag_send_nbx(near.ep, word, 8, 1, &forced)), UCS_ERR_NO_RESOURCE);

    void *window = allocate(LARGE, 1);
    assert_ucs(map(window, 0, UCS_MEMORY_TYPE_UNKNOWN, &memory), UCS_OK);
    ucp_rkey_h key = key_of(memory);
    ucp_request_param_t param = typed(ucp_dt_make_contig(8));
    for (int fetches = 0; fetches <= 1; fetches++) {
        param.op_attr_mask |= fetches ? UCP_OP_ATTR_FIELD_REPLY_BUFFER : 0;
        param.reply_buffer = word;
        assert_ucs(complete(ucp_atomic_op_nbx(near.ep, UCP_ATOMIC_OP_ADD, fetches ? &operand : word,
                                              1, (uintptr_t)window, key, &param)),
                   UCS_ERR_UNSUPPORTED);
    }
    ucp_rkey_destroy(key);
    assert_ucs(ucp_mem_unmap(far.context, memory), UCS_OK);
    free(window);
    check_and_free(word, 8, 1);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(a_type_that_is_not_stated_is_found),
        PAIRED(a_stated_type_needs_no_detection),
        PAIRED(an_active_message_is_received_into_a_device),
        PAIRED(a_device_is_mapped_for_puts_and_gets),
        PAIRED(what_would_touch_a_device_directly_is_refused),
    };
    choose_transport(argc, argv);
    const char *failure = gpu_open();
    if (failure)
        skip_because(failure);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
