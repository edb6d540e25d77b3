/* What the rest of the drop-in needs of endpoints. All of it is called with the worker's turn. */
#ifndef DROPIN_ENDPOINT_H
#define DROPIN_ENDPOINT_H

#include "objects.h"

/* NULL for one of the native worker's own. */
struct ucp_ep *dropin_endpoint_of(const plait_endpoint *native);

/* An endpoint for replying to a peer to which the program has none. It lasts until some time after
 * that peer has gone, unless the program claims it by making one to that peer. An error leaves
 * NULL. */
plait_status dropin_unclaimed_endpoint(struct ucp_worker *worker, plait_id peer,
                                       struct ucp_ep **found);

/* After the native worker has closed. */
void dropin_free_endpoints(struct ucp_worker *worker);

/* In listener.c: opens the native endpoint of a client, or of a server that accepts its call. */
ucs_status_t dropin_connect(struct ucp_ep *ep, const ucp_ep_params_t *params,
                            const plait_endpoint_options *options);
/* In listener.c: the socket addresses of ucp_ep_query. */
ucs_status_t dropin_query_sockets(const struct ucp_ep *ep, ucp_ep_attr_t *attr);

#endif
