/* The report of `plait info --connect`. */
#ifndef INFO_LANES_H
#define INFO_LANES_H

#include <plait/plait.h>
#include <stdbool.h>

/* The endpoint has not failed. If it has yet to connect, there are only rejections to show. */
void lanes_print(const plait_endpoint *endpoint, bool json);

#endif
