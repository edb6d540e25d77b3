/* Seeing the lanes to a peer, and hearing when one goes down or comes back. Nothing has to be done
 * about either: operations go on by themselves (docs/reliability.md). */
#ifndef PLAIT_LANE_H
#define PLAIT_LANE_H

#include <plait/status.h>
#include <plait/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum plait_lane_change {
    PLAIT_LANE_DOWN = 1,
    PLAIT_LANE_BACK = 2 /**< After it was down. */
} plait_lane_change;

/** Plait makes these, and may add fields at the end. */
typedef struct plait_lane_event {
    plait_lane_change change;
    plait_id peer;
    const char *transport;
    const char *device;
    const char *cause; /**< Why it went down. */
} plait_lane_event;

/** Runs as a request's callback does. The event is valid during the call. A peer that dies takes
 *  its network lanes down first; one that closes does not. */
typedef void (*plait_lane_callback)(plait_worker *worker, const plait_lane_event *event,
                                    void *user_data);

/** Sets the worker's callback, or with NULL removes it. */
plait_status plait_worker_set_lane_callback(plait_worker *worker, plait_lane_callback callback,
                                            void *user_data);

typedef enum plait_lane_state {
    PLAIT_LANE_IS_DOWN = 0,    /**< It has worked, and is being dialed again. */
    PLAIT_LANE_IS_MAIN = 1,    /**< It carries the messages, and its share of bulk data. */
    PLAIT_LANE_IS_UP = 2,      /**< It carries its share of bulk data. */
    PLAIT_LANE_IS_RESERVE = 3, /**< It has flapped, and is used only if no other is left. */
    /** A TCP lane that sets up RDMA lanes. It takes over from them, if the settings allow. */
    PLAIT_LANE_IS_AUXILIARY = 4
} plait_lane_state;

/** The names stay valid until the context closes. */
typedef struct plait_lane_info {
    size_t struct_size;
    plait_lane_state state;
    const char *transport;
    const char *device;
    char remote[80];   /**< Words for its other end, such as an IP address and a port, or "". */
    char cause[160];   /**< Why it last went down, or "". */
    uint64_t failures; /**< How often it has. */
} plait_lane_info;

/** Describes one of the endpoint's lanes, or returns PLAIT_NONE for an index past the last. It has
 *  none before it has connected or after it has failed. plait_endpoint_query gives its protocols'
 *  thresholds, which hold on all of them. */
plait_status plait_endpoint_query_lane(const plait_endpoint *endpoint, size_t index,
                                       plait_lane_info *info);

#ifdef __cplusplus
}
#endif

#endif
