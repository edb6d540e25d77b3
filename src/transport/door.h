/* What clients and servers need of TCP beyond a transport's usual services: lanes on sockets that
 * were accepted at a listener of the user's, and that move from one worker to another. `tcp` is a
 * worker's TCP transport, which is open even if the settings leave it out. */
#ifndef PLAIT_TRANSPORT_DOOR_H
#define PLAIT_TRANSPORT_DOOR_H

#include "base/socket.h"
#include "transport/transport.h"

/* Writes the TCP address entry for a socket address, and returns its size. */
size_t pl_door_entry(const union socket_address *address, unsigned rail, uint8_t *entry);
/* The other way, for an entry that is sound. */
union socket_address pl_door_address(const uint8_t *entry, size_t size);

/* Makes a lane of a connected socket, which it takes over even if it fails. The lane has no device
 * if the settings leave its address out. */
plait_status pl_door_adopt(struct transport *tcp, int fd, struct lane **lane);
/* Takes the socket out of a lane that has not started, and that is closed next. */
int pl_door_release(struct lane *lane);
void pl_door_ends(struct lane *lane, union socket_address *local, union socket_address *remote);
/* Sends a last greeting on a released socket, and closes it. */
void pl_door_dismiss(int fd, const void *greeting, size_t size);

#endif
