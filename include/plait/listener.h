/* Clients and servers: meeting at a socket address, with no other way to exchange anything.
 *
 * A client's call that the server accepts becomes a connection: two endpoints that are partners,
 * with a link of their own. It uses shared memory and every rail as any link does, and works if the
 * client can only dial out. Wherever a peer is named, as in a message's source, a connection has an
 * id of its own in place of the worker's. When one side has closed its endpoint, the other's fails
 * with PLAIT_ERR_PEER_CLOSED once all that was sent has arrived. What the program has not received
 * by then, it still can.
 *
 * Socket addresses are spelled "HOST:PORT", as in "10.0.0.7:4000", "[::1]:4000" or "node7:4000". */
#ifndef PLAIT_LISTENER_H
#define PLAIT_LISTENER_H

#include <plait/endpoint.h>
#include <sys/socket.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_listener plait_listener;
typedef struct plait_call plait_call;

#define PLAIT_CALL_DATA_MAX 1024
/** No numeric socket address with its final NUL is longer than this. */
#define PLAIT_SOCKET_TEXT_MAX 72

/** Runs as a request's callback does. The call is now the program's: it has to be accepted or
 *  rejected once, at any time and by any thread, even after the listener, its worker or the context
 *  has closed. Until then it holds memory and a socket, and the client waits. */
typedef void (*plait_call_handler)(plait_listener *listener, plait_call *call, void *user_data);

typedef struct plait_listener_options {
    size_t struct_size;
    plait_call_handler on_call; /**< Required. */
    void *user_data;
} plait_listener_options;

/** Listens at a socket address. An empty host stands for all of this host's addresses, and port 0
 *  for a free one. A host's name is looked up in this call. PLAIT_ERR_BUSY if the port is taken. */
plait_status plait_listener_open(plait_worker *worker, const char *address,
                                 const plait_listener_options *options, plait_listener **listener);

/** Frees the port at once. Calls that the handler has not seen are rejected, or find the server
 *  unreachable if its worker had not taken them in. Connections go on. Closing a worker closes its
 *  listeners. NULL is ignored. */
void plait_listener_close(plait_listener *listener);

typedef struct plait_listener_info {
    size_t struct_size;
    struct sockaddr_storage address;
    unsigned port;
    uint32_t reserved;
} plait_listener_info;

plait_status plait_listener_query(const plait_listener *listener, plait_listener_info *info);

typedef struct plait_call_info {
    size_t struct_size;
    plait_id client; /**< The worker that calls, which is not the connection's id. */
    struct sockaddr_storage address;
    const void *data; /**< The client's private data, valid as long as the call. */
    size_t data_size;
} plait_call_info;

plait_status plait_call_query(const plait_call *call, plait_call_info *info);

/** Makes an endpoint to the client, on the listener's worker or any other. Unless an argument is
 *  bad, the call is gone afterwards. If the client has gone, the endpoint fails soon. */
plait_status plait_call_accept(plait_worker *worker, plait_call *call,
                               const plait_endpoint_options *options, plait_endpoint **endpoint);

/** The client's endpoint fails with PLAIT_ERR_REJECTED, and its sentence quotes up to 200 bytes of
 *  `reason`, which may be NULL. A NULL call is ignored. */
void plait_call_reject(plait_call *call, const char *reason);

/** Calls a listener without blocking. Operations queue until the server accepts, which it may take
 *  any time to do. If nothing listens there, the endpoint fails with PLAIT_ERR_UNREACHABLE. An
 *  empty host is this one. A name is looked up by a thread that lives only for that, and its
 *  addresses are tried in turn. `data` is copied. To wait for the server's answer, repeat a
 *  plait_wait with no request while plait_endpoint_query shows PLAIT_ENDPOINT_CONNECTING. */
plait_status plait_endpoint_connect(plait_worker *worker, const char *address, const void *data,
                                    size_t data_size, const plait_endpoint_options *options,
                                    plait_endpoint **endpoint);

/** The two socket addresses of a connection's call, as this side sees them. Either may be NULL.
 *  PLAIT_NONE if the endpoint is no connection's, or has not begun to dial. */
plait_status plait_endpoint_sockets(const plait_endpoint *endpoint, struct sockaddr_storage *local,
                                    struct sockaddr_storage *remote);

/** Spells an IPv4 or IPv6 socket address, with a final NUL. */
plait_status plait_socket_to_text(const struct sockaddr *address, char *text, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
