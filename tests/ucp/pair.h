/* Two workers with an endpoint to each other, which every test starts with. They are in one
 * process, each with a context of its own. Over self they are one and the same.
 *
 *     test_ucp_requests TRANSPORT[+multi|+thread] [PATTERN]
 *
 * With the first variant every worker is MULTI, and with the second it has a progress thread. */
#ifndef UCP_PAIR_H
#define UCP_PAIR_H

#include "support/check.h"
#include "support/payload.h"
#include "ucp/later.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Sizes that go inline, in one frame, in fragments, and by rendezvous, on every transport. */
#define SIZES                   \
    {                           \
        8, 1000, 12000, 3 * MIB \
    }
#define LARGE (3 * MIB)
#define EVERY_BIT UINT64_MAX

struct side {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h ep;
    unsigned failures; /* what the endpoint's error handler has heard */
    ucs_status_t failure;
};

extern struct side near, far;
extern const char *transport;
extern bool always_multi, progress_threads;

/* The program's area of every pooled request. */
struct area {
    unsigned initialised;
    unsigned char room[60];
};
extern atomic_int live_areas;

/* What the callbacks of `noting` have been told. */
struct note {
    unsigned calls;
    ucs_status_t status;
    ucp_tag_recv_info_t info;
    void *request;
};

enum noting { SENDS, RECEIVES_TAG, RECEIVES_BYTES };
ucp_request_param_t noting(struct note *note, enum noting what, uint32_t more);
extern const ucp_request_param_t plain;
ucp_request_param_t typed(ucp_datatype_t datatype);
ucp_request_param_t flagged(uint32_t flags);

/* Opens the pair again, with these for both workers. */
void reopen_pair(const ucp_worker_params_t *params);
ucp_ep_h open_ep(struct side *from, const struct side *to, ucp_err_handling_mode_t mode);
/* An error handler, whose argument is a side. */
void note_failure(void *argument, ucp_ep_h ep, ucs_status_t status);
/* Destroys the side's worker and context before the test ends. */
void close_side(struct side *side);
void assert_carried_by(ucp_ep_h ep, const char *expected);

/* Makes progress once on both sides. A test that does not end is failed by an alarm. */
void progress(void);
#define AWAIT(condition) \
    while (!(condition)) \
    progress()

/* Waits for what a call has returned, frees it, and gives its status. */
ucs_status_t complete(ucs_status_ptr_t request);
#define assert_ucs(actual, expected) assert_int_equal((int)(actual), (int)(expected))
#define assert_done(request) assert_ucs(complete(request), UCS_OK)

/* Passes a message from near to far, after which their link is up. */
void connect_pair(void);
void await_tag(ucp_tag_t tag);

void set_am_handler(struct side *side, unsigned id, ucp_am_recv_callback_t handler, void *argument,
                    uint32_t flags);
/* Maps memory on the far side, and packs its key. */
ucp_mem_h map_far(void *data, size_t size, void **packed);

/* For blocking calls on the near side: between these, a thread makes the far side's progress. */
void serve_far(void);
void stop_serving(void);

/* Memory from malloc with a payload in it. */
unsigned char *filled(size_t size, uint64_t seed);

int open_pair(void **state);
int close_pair(void **state);
#define TEST(name) static void name(void **state __attribute__((unused)))
#define PAIRED(name) cmocka_unit_test_setup_teardown(name, open_pair, close_pair)

/* Reads a test program's arguments. */
void choose_transport(int argc, char **argv);

#endif
