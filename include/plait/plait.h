/* Plait: messages between processes over shared memory, TCP and RDMA. Include this header alone.
 *
 * A context holds a process's settings and devices. A worker is one progress engine with an
 * address. An endpoint is a handle on a peer worker. */
#ifndef PLAIT_PLAIT_H
#define PLAIT_PLAIT_H

#include <plait/access.h>
#include <plait/am.h>
#include <plait/buffer.h>
#include <plait/collective.h>
#include <plait/context.h>
#include <plait/endpoint.h>
#include <plait/lane.h>
#include <plait/listener.h>
#include <plait/pool.h>
#include <plait/region.h>
#include <plait/request.h>
#include <plait/schedule.h>
#include <plait/status.h>
#include <plait/stream.h>
#include <plait/tag.h>
#include <plait/team.h>
#include <plait/types.h>
#include <plait/worker.h>

#endif
