/* Regions are memory that a context has opened to peers, and keys let a peer reach one. Any of the
 * context's workers serves a region, inside its progress. Any thread may open and close regions. */
#ifndef PLAIT_REGION_H
#define PLAIT_REGION_H

#include <plait/buffer.h>
#include <plait/status.h>
#include <plait/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_region plait_region;
typedef struct plait_key plait_key;

/** What peers may do. 0 stands for all three rights. */
enum {
    PLAIT_RIGHT_GET = 1,
    PLAIT_RIGHT_PUT = 2,
    PLAIT_RIGHT_ATOMIC = 4,
    PLAIT_RIGHT_NONE = 8 /**< Alone: peers may do nothing. */
};

/** A region's flags. */
enum {
    /** RDMA cards run its atomics, which then need no progress here, and nothing else may: see
     *  plait_atomic. It is PLAIT_ERR_INVALID unless the context has cards, and all of them can. */
    PLAIT_REGION_HARDWARE_ATOMICS = 1
};

typedef struct plait_region_options {
    size_t struct_size;
    unsigned rights;
    /** For plait_region_allocate: exactly where, on a page boundary. It is PLAIT_ERR_BUSY if
     *  anything is mapped there. */
    void *address;
    uint64_t flags;
    /** A device's memory can be registered, but not allocated, and takes no
     *  atomics: its rights are at most PLAIT_RIGHT_GET and _PUT, which 0 then stands for. */
    plait_memory memory;
    uint32_t reserved; /**< Must be 0. */
} plait_region_options;

/** Opens the caller's memory to peers. It must stay mapped, and writable if peers may write, until
 *  the region is closed. Regions may overlap, and may be empty. */
plait_status plait_region_register(plait_context *context, void *data, size_t size,
                                   const plait_region_options *options, plait_region **region);

/** Allocates zeroed memory that peers on this host map, so that their accesses are plain
 *  instructions and need no progress here. They also read large messages from it in place. It takes
 *  one file descriptor, and must not be unmapped or mapped over. */
plait_status plait_region_allocate(plait_context *context, size_t size,
                                   const plait_region_options *options, plait_region **region);

/** After this, no access touches the memory, and allocated memory is freed. Accesses that come
 *  later fail at their initiator with PLAIT_ERR_ACCESS. While a worker is still moving a large put
 *  or get of registered memory, it returns PLAIT_ERR_BUSY: the region takes no new access, and has
 *  to be closed again after that worker has made progress. NULL is ignored.
 *
 *  The owner has no request that tells when a peer is done. Have the peer say so in a message, such
 *  as an RPC's reply, after its gets have ended and its puts have been flushed, and close then.
 *
 *  RDMA cards know a region only by its address and a number that their driver may use again. Over
 *  them, a closed region's key could reach a later region at the same address. */
plait_status plait_region_close(plait_region *region);

typedef struct plait_region_info {
    size_t struct_size;
    void *data;
    size_t size;
    unsigned rights;
    plait_memory memory; /**< As it was stated or found. */
} plait_region_info;

plait_status plait_region_query(const plait_region *region, plait_region_info *info);

/** No packed key is longer than this. */
#define PLAIT_KEY_MAX 256

/** The packed key, valid until the region closes. `size` may be NULL. */
const void *plait_region_key(const plait_region *region, size_t *size);

/** A packed key states its own length and needs no alignment, and `limit` is how many bytes you
 * have there, which may be more than the key. This call checks one and gives its size. */
plait_status plait_key_size(const void *packed, size_t limit, size_t *size);

/** Unpacks a key for an endpoint to a worker of the region's context, and maps the region if it was
 *  allocated and shared memory reaches that worker. It does not wait for the peer. The key serves
 *  every endpoint of this worker to that peer.
 *
 *  Mapping is tried only here. A key that is opened before an endpoint from plait_endpoint_connect
 *  has connected works, but stays unmapped. */
plait_status plait_key_open(plait_endpoint *endpoint, const void *packed, size_t limit,
                            plait_key **key);

/** Operations that were started with the key go on. It may be closed after its endpoint and its
 *  worker. NULL is ignored. */
void plait_key_close(plait_key *key);

typedef struct plait_key_info {
    size_t struct_size;
    uint64_t region;  /**< The same in all keys of one region, and in no other's. */
    uint64_t address; /**< Where the region starts in its owner's process. */
    size_t size;
    unsigned rights;
    /** Where it is mapped here until the key is closed, or NULL. Nothing checks what goes through
     *  this pointer, except that it is read-only if the rights allow no change. */
    void *data;
    const char *why_unmapped; /**< With the remedy, or "" if it is mapped. It stays valid. */
} plait_key_info;

plait_status plait_key_query(const plait_key *key, plait_key_info *info);

#ifdef __cplusplus
}
#endif

#endif
