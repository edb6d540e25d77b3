/* The protocol of echo_server.c and echo_client.c. A request is an active message, and its reply is
 * another with the same header and payload. */
#ifndef ECHO_H
#define ECHO_H

/* A client's private data. The server rejects a call with any other. */
#define ECHO_PROTOCOL "echo 1"

enum { ECHO_REQUEST = 1, ECHO_REPLY = 2 };

/* The server hangs up on a client that sends more. */
enum { ECHO_SIZE_MAX = 16 << 20 };

#endif
