/* A role: one participant of a scenario, with its worker and an endpoint to its partner. */
#ifndef SUPPORT_ROLE_H
#define SUPPORT_ROLE_H

#include <plait/plait.h>
#include <stdbool.h>

/* Roles are numbered. Where traffic goes one way, the first two have these names. */
enum { SENDER = 0, RECEIVER = 1 };

/* What an endpoint's error callback has reported. */
struct failure {
    unsigned calls;
    plait_status status;
};

struct role {
    unsigned index;
    unsigned partner; /* Role 1 for role 0, and role 0 for every other. */
    plait_context *context;
    plait_worker *worker;
    plait_endpoint *endpoint; /* To the partner. It has not connected when the body starts. */
    struct failure failure;   /* Of that endpoint. */
    const struct scenario *scenario;
    const struct setup *setup;
    struct board *board;
    size_t commons_taken;
    unsigned calls; /* That it has made or accepted. */
};

/* Runs the scenario's body, and then checks that the setup's lane alone carried the traffic, that
 * an endpoint left open has not failed, that closing succeeds and that no descriptor is left. */
void role_run(struct role *me);

/* For a bare scenario: every role opens its worker, learns the others' addresses and opens its
 * endpoint, if a lane fits. The settings end with NULL, or are NULL. */
void join(struct role *me, const char *const *settings);

/* For a bare scenario that opens its worker itself. The settings are as for join. */
void open_context(struct role *me, const char *const *extra);

/* Closes the role's worker and context before the scenario ends. */
plait_status leave(struct role *me, int timeout_ms);

plait_id id_of(const struct role *me, unsigned other);
const void *address_of(const struct role *me, unsigned other);

/* Options that record an endpoint's failure, unless `failure` is NULL. */
plait_endpoint_options recording(struct failure *failure);

/* `failure` may be NULL. */
plait_endpoint *open_endpoint(struct role *me, unsigned other, struct failure *failure);

/* These take the role's own endpoint, or any other. A close must succeed. */
void close_endpoint(struct role *me, plait_endpoint *endpoint);
void abort_endpoint(struct role *me, plait_endpoint *endpoint);

/* Waits for the role's endpoint to fail, checks how and that it says so once, and aborts it. */
void await_failure(struct role *me, plait_status status);

/* Waits for a request, letting roles that share the worker run. */
plait_status finish(struct role *me, plait_request *request);

/* As finish, for a request that the call which returned `started` has just been given. */
plait_status finish_call(struct role *me, plait_status started, plait_request *request);

plait_status flush_endpoint(struct role *me, plait_endpoint *endpoint);

#endif
