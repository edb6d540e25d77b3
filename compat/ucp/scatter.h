/* A put whose two sides are lists. */
#ifndef DROPIN_SCATTER_H
#define DROPIN_SCATTER_H

#include "operation.h"

/* Starts and concludes an operation that has begun. */
ucs_status_ptr_t dropin_scatter(struct operation *operation, ucp_ep_h ep,
                                const struct later_local_list *local, size_t count,
                                const ucp_request_param_t *param);

#endif
