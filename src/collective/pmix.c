/* The exchange of pmix.h. libpmix is loaded at run time, so that Plait starts where it is absent.
 *
 * PMIx's calls block, and a launcher need not honour PMIX_TIMEOUT. So they run on a thread, which
 * the caller can stop waiting for.
 *
 * PMIx stays open until the process exits. A server takes a client that leaves for one that need
 * not be waited for, so leaving sooner could end the others' next fence early, even one of MPI's.
 */
#include "collective/pmix.h"

#include "base/library.h"
#include "base/thread.h"
#include "link/address.h"

#include <errno.h>
#include <plait/team.h>
#include <plait/worker.h>
#include <pmix.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define AT(member) offsetof(struct pmix_calls, member)

static struct pmix_calls {
    __typeof__(PMIx_Init) *init;
    __typeof__(PMIx_Finalize) *finalize;
    __typeof__(PMIx_Put) *put;
    __typeof__(PMIx_Commit) *commit;
    __typeof__(PMIx_Fence) *fence;
    __typeof__(PMIx_Get) *get;
    __typeof__(PMIx_Error_string) *error_string;
} pmix;

/* Fences are matched by their order, so a process has one exchange at a time. The thread owns what
 * follows `ended` until it posts that. */
static struct {
    atomic_flag taken; /* by a caller */
    bool running;      /* the thread has not been joined */
    pthread_t thread;
    sem_t ended;
    pid_t client; /* the process that has called PMIx_Init, or 0 */
    pmix_status_t initialized;
    pmix_proc_t member;
    unsigned number; /* PMIx cannot take a key back, so each exchange has its own */
    char own[PLAIT_ADDRESS_MAX];
    size_t own_size;
    struct job job;
    plait_status status;
    char error[512];
} exchange = {.taken = ATOMIC_FLAG_INIT};

static plait_status load(void)
{
    static const struct symbol symbols[] = {
        {"PMIx_Init", AT(init)},   {"PMIx_Finalize", AT(finalize)},
        {"PMIx_Put", AT(put)},     {"PMIx_Commit", AT(commit)},
        {"PMIx_Fence", AT(fence)}, {"PMIx_Error_string", AT(error_string)},
        {"PMIx_Get", AT(get)},
    };
    _Static_assert(COUNT_OF(symbols) * sizeof(void *) == sizeof pmix, "every call is looked up");
    char buffer[256];
    struct text fault = pl_text(buffer, sizeof buffer);
    if (pl_library_load("libpmix.so.2", symbols, COUNT_OF(symbols), &pmix, &fault))
        return PLAIT_OK;
    return FAIL(PLAIT_ERR_UNREACHABLE,
                "PMIx's library %s; install it, or add the launcher's folder of libraries to "
                "LD_LIBRARY_PATH",
                buffer);
}

static plait_status outcome(pmix_status_t result, const char *action)
{
    if (result == PMIX_SUCCESS)
        return PLAIT_OK;
    return FAIL(PLAIT_ERR_UNREACHABLE, "cannot %s: PMIx reports %s", action,
                pmix.error_string(result));
}

/* PMIx's macro for releasing a value needs a call that older libraries lack. These two types need
 * only free, and one of any other type is an error that leaks its content. */
static plait_status get_size(pmix_proc_t all, unsigned *size)
{
    pmix_value_t *value = NULL;
    pmix_key_t key = PMIX_JOB_SIZE;
    all.rank = PMIX_RANK_WILDCARD;
    plait_status status = outcome(pmix.get(&all, key, NULL, 0, &value), "get the job's size");
    if (status != PLAIT_OK)
        return status;
    *size = value->type == PMIX_UINT32 ? value->data.uint32 : 0;
    free(value);
    if (*size < 1 || *size > PLAIT_TEAM_MAX)
        return FAIL(PLAIT_ERR_INVALID, "the job has %u processes, and a team has 1 to %d members",
                    *size, PLAIT_TEAM_MAX);
    return PLAIT_OK;
}

static plait_status get_address(const pmix_proc_t *member, const char *key, void **address)
{
    pmix_value_t *value = NULL;
    pmix_status_t result = pmix.get(member, key, NULL, 0, &value);
    if (result != PMIX_SUCCESS)
        return FAIL(PLAIT_ERR_UNREACHABLE,
                    "rank %u has given no address: PMIx reports %s; every process of the job has "
                    "to call plait_team_open_pmix",
                    member->rank, pmix.error_string(result));
    pmix_byte_object_t bytes =
        value->type == PMIX_BYTE_OBJECT ? value->data.bo : (pmix_byte_object_t){0};
    free(value);
    *address = bytes.bytes;
    struct address parsed;
    return pl_address_parse(bytes.bytes, bytes.size, &parsed);
}

static plait_status publish(const char *key)
{
    pmix_value_t own = {.type = PMIX_BYTE_OBJECT, .data.bo = {exchange.own, exchange.own_size}};
    pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                           .value = {.type = PMIX_BOOL, .data.flag = true}};
    plait_status status = outcome(pmix.put(PMIX_GLOBAL, key, &own), "publish the address");
    if (status == PLAIT_OK)
        status = outcome(pmix.commit(), "send the address to the launcher");
    if (status == PLAIT_OK)
        status = outcome(pmix.fence(NULL, 0, &collect, 1), "meet the job's other processes");
    return status;
}

static plait_status gather(pmix_proc_t member, struct job *job)
{
    pmix_key_t key = "";
    snprintf(key, sizeof key, "plait.address.%u", exchange.number++);
    unsigned size = 0;
    plait_status status = get_size(member, &size);
    if (status != PLAIT_OK)
        return status;
    job->addresses = calloc(size, sizeof *job->addresses);
    if (!job->addresses)
        return pl_fail_memory("the job's addresses");
    job->count = size;
    status = publish(key);
    for (member.rank = 0; member.rank < size && status == PLAIT_OK; member.rank++)
        status = get_address(&member, key, &job->addresses[member.rank]);
    return status;
}

/* Returns whether the thread has ended, and then joins it. */
static bool await(int timeout_ms)
{
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    uint64_t time = (uint64_t)end.tv_nsec + (uint64_t)timeout_ms * MILLISECOND;
    end = (struct timespec){end.tv_sec + (time_t)(time / SECOND), (long)(time % SECOND)};
    while (timeout_ms < 0 ? sem_wait(&exchange.ended)
                          : sem_clockwait(&exchange.ended, CLOCK_MONOTONIC, &end))
        if (errno != EINTR)
            return false;
    pthread_join(exchange.thread, NULL);
    sem_destroy(&exchange.ended);
    exchange.running = false;
    return true;
}

/* A launcher fails the job of a process that exits without this. That is right for one that is
 * still in an exchange. A child of fork has no thread of PMIx's to answer. */
static void finalize(void)
{
    if (getpid() == exchange.client && !atomic_flag_test_and_set(&exchange.taken) &&
        (!exchange.running || await(0)))
        pmix.finalize(NULL, 0);
}

static plait_status initialize(void)
{
    if (exchange.client == 0) {
        exchange.initialized = pmix.init(&exchange.member, NULL, 0);
        exchange.client = getpid();
        if (exchange.initialized == PMIX_SUCCESS)
            atexit(finalize);
    }
    return outcome(exchange.initialized, "reach the launcher's PMIx server");
}

static void *run(void *unused)
{
    exchange.status = initialize();
    if (exchange.status == PLAIT_OK)
        exchange.status = gather(exchange.member, &exchange.job);
    snprintf(exchange.error, sizeof exchange.error, "%s", plait_last_error());
    sem_post(&exchange.ended);
    return unused;
}

static plait_status fail_busy(void)
{
    return FAIL(PLAIT_ERR_BUSY, "an earlier plait_team_open_pmix of this process still waits for "
                                "the job's other processes");
}

static plait_status take_turn(const void *own, size_t size, int timeout_ms, struct job *job)
{
    if (exchange.running && !await(0))
        return fail_busy();
    pl_job_free(&exchange.job);
    if (exchange.client != 0 && exchange.client != getpid())
        return FAIL(PLAIT_ERR_UNREACHABLE, "a child of fork cannot use its parent's PMIx");
    plait_status status = load();
    if (status != PLAIT_OK)
        return status;
    /* The thread may outlast the call, and PMIx is to be finalized at exit. */
    void *hold;
    if (!pl_library_hold(&hold))
        return pl_fail_memory("a thread for PMIx");
    memcpy(exchange.own, own, size);
    exchange.own_size = size;
    sem_init(&exchange.ended, 0, 0);
    int error = pl_thread_start(&exchange.thread, run, NULL);
    if (error)
        return pl_fail_system("start a thread for PMIx", error);
    exchange.running = true;
    if (!await(timeout_ms))
        return FAIL(PLAIT_ERR_TIMEOUT,
                    "the job's processes have not all met within %d ms; every one has to call "
                    "plait_team_open_pmix",
                    timeout_ms);
    if (exchange.status != PLAIT_OK)
        return FAIL(exchange.status, "%s", exchange.error);
    *job = exchange.job;
    exchange.job = (struct job){0};
    return PLAIT_OK;
}

plait_status pl_pmix_exchange(const void *own, size_t size, int timeout_ms, struct job *job)
{
    if (!secure_getenv("PMIX_NAMESPACE"))
        return FAIL(PLAIT_ERR_UNREACHABLE,
                    "no launcher with PMIx has started this process; use Open MPI's mpirun, or "
                    "srun --mpi=pmix");
    /* Pairs with the clear below, in the caller before this one. */
    if (atomic_flag_test_and_set_explicit(&exchange.taken, memory_order_acquire))
        return fail_busy();
    plait_status status = take_turn(own, size, timeout_ms, job);
    atomic_flag_clear_explicit(&exchange.taken, memory_order_release);
    return status;
}
