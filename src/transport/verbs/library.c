/* Loading libibverbs at run time, so that Plait starts where it is absent. */
#include "transport/verbs/cards.h"

#include "base/library.h"

#define AT(member) offsetof(struct verbs_library, member)

static const struct symbol symbols[] = {
    {"ibv_open_device", AT(calls.open_device)},
    {"ibv_close_device", AT(calls.close_device)},
    {"ibv_query_port", AT(calls.query_port)},
    {"ibv_get_async_event", AT(calls.get_async_event)},
    {"ibv_ack_async_event", AT(calls.ack_async_event)},
    {"ibv_reg_mr", AT(calls.reg_mr)},
    {"ibv_reg_dmabuf_mr", AT(calls.reg_dmabuf_mr)},
    {"ibv_dereg_mr", AT(calls.dereg_mr)},
    {"ibv_create_comp_channel", AT(calls.create_comp_channel)},
    {"ibv_destroy_comp_channel", AT(calls.destroy_comp_channel)},
    {"ibv_create_cq", AT(calls.create_cq)},
    {"ibv_destroy_cq", AT(calls.destroy_cq)},
    {"ibv_get_cq_event", AT(calls.get_cq_event)},
    {"ibv_ack_cq_events", AT(calls.ack_cq_events)},
    {"ibv_create_srq", AT(calls.create_srq)},
    {"ibv_destroy_srq", AT(calls.destroy_srq)},
    {"ibv_create_qp", AT(calls.create_qp)},
    {"ibv_modify_qp", AT(calls.modify_qp)},
    {"ibv_destroy_qp", AT(calls.destroy_qp)},
    {"ibv_wc_status_str", AT(calls.wc_status_str)},
    {"ibv_get_device_list", AT(get_device_list)},
    {"ibv_free_device_list", AT(free_device_list)},
    {"ibv_query_device", AT(query_device)},
    {"_ibv_query_gid_table", AT(query_gid_table)},
    {"ibv_alloc_pd", AT(alloc_pd)},
    {"ibv_dealloc_pd", AT(dealloc_pd)},
    {"ibv_is_fork_initialized", AT(is_fork_initialized)},
    {"ibv_fork_init", AT(fork_init)},
};

_Static_assert(COUNT_OF(symbols) * sizeof(void *) == sizeof(struct verbs_library),
               "every call is looked up");

bool pl_verbs_load(struct verbs_library *library, struct text *reason)
{
    char buffer[256];
    struct text fault = pl_text(buffer, sizeof buffer);
    if (pl_library_load("libibverbs.so.1", symbols, COUNT_OF(symbols), library, &fault))
        return true;
    pl_text_add(reason, "rdma-core's library %s; Plait needs release 35 or later", buffer);
    return false;
}
