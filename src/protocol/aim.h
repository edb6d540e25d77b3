/* An access as its initiator keeps it, and the part of it that says where it goes. */
#ifndef PLAIT_PROTOCOL_AIM_H
#define PLAIT_PROTOCOL_AIM_H

#include "base/bytes.h"
#include "transport/wire.h"

#include <plait/access.h>

struct aim {
    uint64_t region, secret, offset;
    uint32_t origin;
    uint16_t flags;
    uint8_t atomic_kind, atomic_size;
};

struct access {
    struct aim aim;
    struct mapping *mapping; /* NULL unless the initiator applies it */
    struct errand *errand;   /* NULL unless the cards may */
    union {
        struct {
            const plait_range *ranges; /* with AIM_LISTED */
            size_t count, listed;      /* the latter have been written */
        };
        struct {
            uint64_t operand, expected;
        };
    };
    uint64_t serial;     /* of a get or a fetching atomic, once it has been written */
    uint8_t right;       /* which tells a put, a get and an atomic apart */
    bool loose;          /* the target may apply it after frames that follow it */
    bool burdens;        /* it is counted in the peer's `burden` */
    bool signal_follows; /* as a message, since the peer is full */
};

static inline uint8_t *pl_aim_write(uint8_t *at, const struct aim *aim)
{
    at = pl_write(at, 8, aim->region);
    at = pl_write(at, 8, aim->secret);
    at = pl_write(at, 8, aim->offset);
    at = pl_write(at, 4, aim->origin);
    at = pl_write(at, 2, aim->flags);
    return pl_write(pl_write(at, 1, aim->atomic_kind), 1, aim->atomic_size);
}

/* Reads AIM_SIZE bytes. */
static inline struct aim pl_aim_read(const uint8_t *at)
{
    return (struct aim){.region = pl_load(at, 8),
                        .secret = pl_load(at + 8, 8),
                        .offset = pl_load(at + 16, 8),
                        .origin = (uint32_t)pl_load(at + 24, 4),
                        .flags = (uint16_t)pl_load(at + 28, 2),
                        .atomic_kind = at[30],
                        .atomic_size = at[31]};
}

#endif
