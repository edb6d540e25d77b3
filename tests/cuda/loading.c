/* Finding the driver. The double lies on this program's search path, and each test has a process of
 * its own, since a driver stays once it is loaded. */
#include "base/fork.h"
#include "memory/cuda.h"
#include "perf/gpu.h"
#include "unit/unit.h"

#include <dlfcn.h>
#include <plait/plait.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct kind *const kind = &pl_cuda_kind;
static uint8_t host[8];

static void *open_and_allocate(void)
{
    void *memory = NULL;
    assert_null(gpu_open());
    assert_null(gpu_allocate(&memory, sizeof host, false));
    return memory;
}

static void plait_never_loads_the_driver(void)
{
    plait_context *context;
    const char *settings[] = {"DEVICES=lo", NULL};
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    assert_int_equal(plait_context_open(&options, &context), PLAIT_OK);
    kind->is_possible();
    assert_false(kind->recognise(host));
    assert_null(dlerror());
    plait_memory stated = PLAIT_MEMORY_CUDA;
    assert_int_equal(pl_kind_resolve(&stated, host, true), PLAIT_ERR_DEVICE);
    assert_contains(plait_last_error(), "the program has not loaded libcuda.so.1");
    plait_context_close(context);
    assert_null(dlopen(CUDA_LIBRARY, RTLD_NOW | RTLD_NOLOAD));
    assert_non_null(dlopen(CUDA_LIBRARY, RTLD_NOW));
}

static void a_driver_that_is_loaded_later_is_found(void)
{
    assert_false(kind->recognise(host));
    void *memory = open_and_allocate();
    assert_true(kind->recognise(memory));
    assert_true(kind->is_possible());
    assert_null(kind->attach());
}

static void a_driver_that_is_not_initialised_stays_so(void)
{
    assert_non_null(dlopen(CUDA_LIBRARY, RTLD_NOW));
    assert_false(kind->recognise(host));
    assert_string_equal(kind->copy_now(host, host + 4, 4, COPY_TO_HOST),
                        "CUDA_ERROR_NOT_INITIALIZED");
    assert_true(kind->recognise(open_and_allocate()));
}

static void the_memory_of_an_old_driver_gives_an_error(void)
{
    assert_non_null(dlopen(OLD_DRIVER, RTLD_NOW));
    void *memory = open_and_allocate();
    assert_true(kind->recognise(memory));
    assert_contains(kind->attach(), "lacks cuCtxGetId; Plait needs one for CUDA 12.0");
    assert_string_equal(kind->copy_now(host, memory, sizeof host, COPY_TO_HOST), kind->attach());
}

static void *take_the_locks(void *unused)
{
    for (enum process_lock lock = LOCK_CUDA_IMPORTS; lock < PROCESS_LOCK_COUNT; lock++)
        pl_process_lock(lock);
    return unused;
}

static void a_fork_does_not_wait_for_the_driver_and_frees_its_locks(void)
{
    pthread_t thread;
    int status = -1;
    assert_true(pl_fork_prepare());
    assert_int_equal(pthread_create(&thread, NULL, take_the_locks, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    alarm(120);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        take_the_locks(NULL);
        _exit(EXIT_SUCCESS);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

struct body {
    void (*run)(void);
};

static void in_a_child(void **state)
{
    assert_int_equal(fflush(NULL), 0);
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        ((struct body *)*state)->run();
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

#define APART(body_)                                                             \
    {                                                                            \
        .name = #body_, .test_func = in_a_child, .initial_state = &(struct body) \
        {                                                                        \
            body_                                                                \
        }                                                                        \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        APART(plait_never_loads_the_driver),
        APART(a_driver_that_is_loaded_later_is_found),
        APART(a_driver_that_is_not_initialised_stays_so),
        APART(the_memory_of_an_old_driver_gives_an_error),
        APART(a_fork_does_not_wait_for_the_driver_and_frees_its_locks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
