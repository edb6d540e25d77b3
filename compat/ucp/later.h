/* UCP's headers, and what its releases from 1.14 to 1.22 have added to the interface.
 *
 * The additions have names of their own here, so that this compiles against any release's headers.
 * Against those of 1.22, the end of this file checks each number and offset. */
#ifndef DROPIN_LATER_H
#define DROPIN_LATER_H

#include <stddef.h>
#include <ucp/api/ucp.h>

#if UCP_API_VERSION < UCP_VERSION(1, 13)
#error "the drop-in needs the headers of UCX 1.13 or later"
#endif

enum { LATER_MAJOR = 1, LATER_MINOR = 22 };

enum {
    LATER_FEATURE_EXPORTED_MEMORY = 1 << 7,
    LATER_FEATURE_DEVICE = 1 << 8,
    LATER_CONTEXT_COUNTER_SIZE = 1 << 4,
    LATER_ERROR_MODE_FAILOVER = 2,
    LATER_ENDPOINT_TRANSPORTS = 1 << 3,
    LATER_ENDPOINT_USER_DATA = 1 << 4,
    LATER_AM_COPY_HEADER = 1 << 3,
    LATER_MAP_EXPORTED = 1 << 5,
    LATER_MEMORY_RDMA = 5,
    LATER_MEMORY_ZE_DEVICE = 7,
    LATER_MEMORY_ZE_MANAGED = 8,
    LATER_MEMORY_GAUDI = 9,
    LATER_PACK_HAS_FLAGS = 1 << 0,
    LATER_PACK_EXPORT = 1 << 0,
    LATER_QUERY_PACKED_SIZE = 1 << 0,
    LATER_QUERY_BUFFER = 1 << 1,
    LATER_QUERY_COUNT = 1 << 2,
    LATER_DATATYPE_SGL = 4,
    LATER_PARAM_REMOTE = 7 << 9, /* all three fields of later_param_tail */
    LATER_LOCAL_BUFFERS_AND_LENGTHS = 3,
    LATER_LOCAL_COUNTS = 1 << 3,
    LATER_LOCAL_STRIDES = 1 << 4,
    LATER_REMOTE_ADDRESSES_AND_KEYS = 5,
    LATER_REMOTE_LENGTHS = 1 << 1
};

/* Three structs have grown by fields that matter here. These say where those fields begin. A
 * program that was built with older headers has none of them, and no mask that names one. */
#define LATER_CONTEXT_TAIL (offsetof(ucp_context_attr_t, name) + UCP_ENTITY_NAME_MAX)
#define LATER_ENDPOINT_TAIL \
    (offsetof(ucp_ep_attr_t, remote_sockaddr) + sizeof(struct sockaddr_storage))
#define LATER_PARAM_TAIL (offsetof(ucp_request_param_t, memh) + sizeof(ucp_mem_h))

struct later_transport {
    const char *transport, *device;
};

struct later_endpoint_tail {
    struct later_transport *transports;
    unsigned transport_count;
    size_t transport_size;
    void *user_data;
};

struct later_param_tail {
    ucp_datatype_t remote_datatype;
    const void *remote;
    size_t remote_count;
};

struct later_local_list {
    uint64_t mask;
    void *const *buffers;
    const size_t *lengths;
    const void *memory_handles;
    const size_t *counts, *strides;
};

struct later_remote_list {
    uint64_t mask;
    const uint64_t *addresses;
    const size_t *lengths;
    struct ucp_rkey *const *keys;
};

struct later_datatype_query {
    uint64_t mask;
    size_t packed_size;
    const void *buffer;
    size_t count;
};

struct later_pack_options {
    uint64_t mask, flags;
};

/* Each label is the name that programs link with. `options` starts with a mask of its fields. */
ucs_status_t later_datatype_query(ucp_datatype_t datatype,
                                  struct later_datatype_query *query) __asm__("ucp_dt_query");
ucs_status_t later_memory_pack(ucp_mem_h memory, const struct later_pack_options *options,
                               void **packed, size_t *size) __asm__("ucp_memh_pack");
void later_packed_release(void *packed, const void *options) __asm__("ucp_memh_buffer_release");
ucs_status_t later_key_compare(ucp_worker_h worker, ucp_rkey_h first, ucp_rkey_h second,
                               const uint64_t *options, int *order) __asm__("ucp_rkey_compare");

#if UCP_API_VERSION >= UCP_VERSION(1, 22)
#define SAME(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #ours)
#define AT(type, field) offsetof(struct later_##type, field)
SAME(LATER_FEATURE_EXPORTED_MEMORY, UCP_FEATURE_EXPORTED_MEMH);
SAME(LATER_FEATURE_DEVICE, UCP_FEATURE_DEVICE);
SAME(LATER_CONTEXT_COUNTER_SIZE, UCP_ATTR_FIELD_DEVICE_COUNTER_SIZE);
SAME(LATER_ERROR_MODE_FAILOVER, UCP_ERR_HANDLING_MODE_FAILOVER);
SAME(LATER_ENDPOINT_TRANSPORTS, UCP_EP_ATTR_FIELD_TRANSPORTS);
SAME(LATER_ENDPOINT_USER_DATA, UCP_EP_ATTR_FIELD_USER_DATA);
SAME(LATER_AM_COPY_HEADER, UCP_AM_SEND_FLAG_COPY_HEADER);
SAME(LATER_MAP_EXPORTED, UCP_MEM_MAP_PARAM_FIELD_EXPORTED_MEMH_BUFFER);
SAME(LATER_MEMORY_RDMA, UCS_MEMORY_TYPE_RDMA);
SAME(LATER_MEMORY_ZE_DEVICE, UCS_MEMORY_TYPE_ZE_DEVICE);
SAME(LATER_MEMORY_ZE_MANAGED, UCS_MEMORY_TYPE_ZE_MANAGED);
SAME(LATER_MEMORY_GAUDI, UCS_MEMORY_TYPE_GAUDI);
SAME(LATER_PACK_HAS_FLAGS, UCP_MEMH_PACK_PARAM_FIELD_FLAGS);
SAME(LATER_PACK_EXPORT, UCP_MEMH_PACK_FLAG_EXPORT);
SAME(LATER_QUERY_PACKED_SIZE, UCP_DATATYPE_ATTR_FIELD_PACKED_SIZE);
SAME(LATER_QUERY_BUFFER, UCP_DATATYPE_ATTR_FIELD_BUFFER);
SAME(LATER_QUERY_COUNT, UCP_DATATYPE_ATTR_FIELD_COUNT);
SAME(LATER_DATATYPE_SGL, UCP_DATATYPE_SGL);
SAME(LATER_PARAM_REMOTE,
     UCP_OP_ATTR_FIELD_REMOTE_DATATYPE | UCP_OP_ATTR_FIELD_REMOTE | UCP_OP_ATTR_FIELD_REMOTE_COUNT);
SAME(LATER_LOCAL_BUFFERS_AND_LENGTHS,
     UCP_DT_LOCAL_SGL_FIELD_BUFFERS | UCP_DT_LOCAL_SGL_FIELD_LENGTHS);
SAME(LATER_LOCAL_COUNTS, UCP_DT_LOCAL_SGL_FIELD_COUNTS);
SAME(LATER_LOCAL_STRIDES, UCP_DT_LOCAL_SGL_FIELD_STRIDES);
SAME(LATER_REMOTE_ADDRESSES_AND_KEYS,
     UCP_DT_REMOTE_SGL_FIELD_REMOTE_ADDRS | UCP_DT_REMOTE_SGL_FIELD_RKEYS);
SAME(LATER_REMOTE_LENGTHS, UCP_DT_REMOTE_SGL_FIELD_LENGTHS);
SAME(LATER_CONTEXT_TAIL, offsetof(ucp_context_attr_t, device_counter_size));
SAME(AT(transport, device), offsetof(ucp_transport_entry_t, device_name));
SAME(LATER_ENDPOINT_TAIL, offsetof(ucp_ep_attr_t, transports.entries));
SAME(AT(endpoint_tail, transport_count), offsetof(ucp_transports_t, num_entries));
SAME(AT(endpoint_tail, transport_size), offsetof(ucp_transports_t, entry_size));
SAME(LATER_ENDPOINT_TAIL + AT(endpoint_tail, user_data), offsetof(ucp_ep_attr_t, user_data));
SAME(LATER_PARAM_TAIL, offsetof(ucp_request_param_t, remote_datatype));
SAME(LATER_PARAM_TAIL + AT(param_tail, remote), offsetof(ucp_request_param_t, remote));
SAME(LATER_PARAM_TAIL + AT(param_tail, remote_count), offsetof(ucp_request_param_t, remote_count));
SAME(AT(local_list, buffers), offsetof(ucp_dt_local_sgl_t, buffers));
SAME(AT(local_list, lengths), offsetof(ucp_dt_local_sgl_t, lengths));
SAME(AT(local_list, counts), offsetof(ucp_dt_local_sgl_t, counts));
SAME(AT(local_list, strides), offsetof(ucp_dt_local_sgl_t, strides));
SAME(AT(remote_list, addresses), offsetof(ucp_dt_remote_sgl_t, remote_addrs));
SAME(AT(remote_list, lengths), offsetof(ucp_dt_remote_sgl_t, lengths));
SAME(AT(remote_list, keys), offsetof(ucp_dt_remote_sgl_t, rkeys));
SAME(AT(datatype_query, packed_size), offsetof(ucp_datatype_attr_t, packed_size));
SAME(AT(datatype_query, buffer), offsetof(ucp_datatype_attr_t, buffer));
SAME(AT(datatype_query, count), offsetof(ucp_datatype_attr_t, count));
SAME(AT(pack_options, flags), offsetof(ucp_memh_pack_params_t, flags));
#undef AT
#undef SAME
#endif

#endif
