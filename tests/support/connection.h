/* Servers that keep the calls they hear, and connections that stand in for a role's endpoint. */
#ifndef SUPPORT_CONNECTION_H
#define SUPPORT_CONNECTION_H

#include <plait/plait.h>

struct failure;
struct role;

enum { SERVER = 0, CLIENT = 1, CALLS_MAX = 64 };

struct server {
    char address[PLAIT_SOCKET_TEXT_MAX];
    unsigned port;
    plait_listener *listener; /* At SERVER, until a scenario closes it. */
    plait_call *calls[CALLS_MAX];
    unsigned heard, taken;
    void (*on_call)(struct server *server); /* If set, it runs in the handler, after the keeping. */
    void *user_data;
};

/* The loopback address of the setup's family, with port 0. */
const char *any_loopback_port(const struct role *me);

/* A meeting: SERVER listens, and every role learns where and gives up its own endpoint. */
struct server *open_server(struct role *me, const char *address);

void stop_listening(struct server *server);

/* A meeting. Every call that was heard must have been taken. */
void close_server(struct role *me, struct server *server);

/* Makes progress until there is a call, and takes the oldest. */
plait_call *await_call(struct role *me, struct server *server);

plait_call_info query_call(const plait_call *call);

/* These make the role's own endpoint, and do not wait. */
void call_server(struct role *me, const char *address, const void *data, size_t size);
void accept_call(struct role *me, plait_call *call);

/* Waits until the role's endpoint has connected. Its partner then goes by the connection's id. */
void await_connection(struct role *me);

/* A send on the role's endpoint fails as that does, with these words. It is then aborted. */
void assert_call_fails(struct role *me, plait_status status, const char *words);

/* For a listener that nobody calls. */
void never_called(plait_listener *listener, plait_call *call, void *user_data);

/* CLIENT calls the address and SERVER accepts, and both wait until they are connected. */
void connect_to(struct role *me, struct server *server, const char *address);

/* SERVER and CLIENT each use every kind of operation on the other, short and long. */
void use_every_operation(struct role *me);

/* A meeting. CLIENT closes its endpoint, and SERVER sees that. */
void hang_up(struct role *me);

struct socket_text {
    char text[PLAIT_SOCKET_TEXT_MAX];
};

struct socket_text spell(const struct sockaddr_storage *address);

#endif
