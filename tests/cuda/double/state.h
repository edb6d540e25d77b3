/* What the double's files share. One lock guards it all. */
#ifndef DOUBLE_STATE_H
#define DOUBLE_STATE_H

#include "base/list.h"
#include "double.h"

#include <pthread.h>

struct CUctx_st {
    int ordinal;
    unsigned long long id; /* 0 while it is destroyed */
};

/* Addresses that the driver knows. */
struct range {
    struct list node;
    enum sort { DEVICE, MANAGED, POOLED, IMPORTED, PINNED } sort;
    cuda_pointer start;
    size_t size;
    uint8_t *bytes; /* where the double itself reaches them */
    cuda_context context;
    unsigned long long id;
    bool is_synchronous;
    size_t openings; /* of an import */
    size_t copies;   /* those that have yet to run */
};

extern pthread_mutex_t lock;
extern struct census census;

enum need {
    NEEDS_CONTEXT = 1,
    SPOILS_CAPTURE = 2,
    FAILS_IF_LOST = 4 /* and for no other reason */
};

/* Takes the lock, which `unlock` gives back. Returns the error that the call has to give. */
cuda_result begin(const char *name, enum call call, unsigned needs);
void unlock(const cuda_result *ignored);

#define BEGIN(call, needs)                                                               \
    __attribute__((cleanup(unlock))) cuda_result refusal = begin(__func__, call, needs); \
    if (refusal != CUDA_OK)                                                              \
    return refusal

_Noreturn void misused(const char *rule);

static inline void demand(bool is_kept, const char *rule)
{
    if (!is_kept)
        misused(rule);
}

cuda_context current(void);

void start_memory(void);
/* The one that overlaps these addresses, or NULL. */
struct range *range_at(cuda_pointer start, size_t size);
void destroy_ranges(cuda_context context);

void start_streams(void);
void drop_copies(cuda_result error);
void destroy_streams(cuda_context context);

#endif
