/* Connects a side's pool, and runs its strands. */
#include "perf/strands.h"

#include "failure.h"
#include "perf/cpus.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct job {
    struct side *side;
    run_step *step;
    const struct run *run;
    pthread_t thread;
    unsigned index;
    bool ok;
};

/* A pool's address may be too long for the control channel, so the pools' first workers carry it.
 * The buffer is static, since a receive that has timed out still refers to it. */
static bool connect_pool(struct side *side, plait_endpoint **endpoint)
{
    static unsigned char address[PLAIT_POOL_ADDRESS_MAX];
    size_t size;
    const void *own = plait_pool_address(side->pool, &size);
    if (!side_exchange(side, plait_bytes(own, size), plait_bytes(address, sizeof address)))
        return false;
    return plait_pool_endpoint_open(side->pool, address, sizeof address, NULL, endpoint) ==
               PLAIT_OK ||
           fail("%s", plait_last_error());
}

static bool open_strands(struct side *side)
{
    plait_endpoint *endpoint = NULL;
    side->strands = calloc(side->threads, sizeof *side->strands);
    if (!side->strands)
        return fail("cannot allocate the threads' state");
    bool ok = connect_pool(side, &endpoint);
    for (unsigned i = 0; ok && i < side->threads; i++)
        ok = side_open_strand(side, i, endpoint);
    return ok;
}

static void *do_job(void *argument)
{
    struct job *job = argument;
    const struct side *side = job->side;
    job->ok =
        (side->first_cpu < 0 || cpus_pin(0, (unsigned)side->first_cpu + job->index)) &&
        (plait_pool_bind(side->pool, job->index) == PLAIT_OK || fail("%s", plait_last_error())) &&
        job->step(&side->strands[job->index], job->run);
    return NULL;
}

bool strands_do(struct side *side, run_step *step, const struct run *run)
{
    if (!side->pool)
        return step(side, run);
    if (!side->strands && !open_strands(side))
        return false;
    struct job jobs[PLAIT_POOL_MAX];
    unsigned started = 0;
    bool ok = true;
    while (ok && started < side->threads) {
        struct job *job = &jobs[started];
        *job = (struct job){.side = side, .step = step, .run = run, .index = started};
        int error = pthread_create(&job->thread, NULL, do_job, job);
        ok = error == 0 || fail("cannot start a thread: %s", strerror(error));
        started += ok;
    }
    for (unsigned i = 0; i < started; i++) {
        pthread_join(jobs[i].thread, NULL);
        ok = ok && jobs[i].ok;
    }
    side->wait_ms = side->strands[0].wait_ms;
    return ok;
}
