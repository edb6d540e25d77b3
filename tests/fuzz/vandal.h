/* Ways in which a process damages its own connected link, for peers.c. */
#ifndef FUZZ_VANDAL_H
#define FUZZ_VANDAL_H

#include <plait/plait.h>

/* The peer must make no progress during the first. It is for shared memory, and the last two are
 * for the network. */
void write_overlong_record(plait_endpoint *endpoint);
void write_unknown_frame(plait_endpoint *endpoint);
void write_stray_fragment(plait_endpoint *endpoint);
void write_overlong_frame(plait_endpoint *endpoint);
void write_unknown_packet(plait_endpoint *endpoint);

#endif
