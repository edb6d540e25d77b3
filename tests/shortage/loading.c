/* Loading and unloading the library, as a program does with a plug-in that needs it.
 *
 *     test_shortage_loading ROUNDS MODULE [DROPIN_MODULE]
 *
 * Each module holds an exchange. This program is not linked to the library. */
#include "shortage/exchange.h"
#include "shortage/process.h"
#include "support/check.h"

#include <dlfcn.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEADLINE_S = 240 };

static unsigned rounds;
static const char *module, *dropin_module;
static sem_t answer;

/* Sets a pointer to a function, which dlsym gives as one to an object. */
static void find(void *library, const char *name, void *pointer)
{
    void *symbol = dlsym(library, name);
    assert_non_null(symbol);
    memcpy(pointer, &symbol, sizeof symbol);
}

#define FIND(library, name)    \
    __typeof__(name) *name##_; \
    find(library, #name, (void *)&name##_)

/* The library finds this one first. It never asks a name server. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **list)
{
    FIND(RTLD_NEXT, getaddrinfo);
    if (strcmp(host, "slow.invalid") == 0)
        sem_wait(&answer);
    return getaddrinfo_("127.0.0.1", port, hints, list);
}

struct state {
    unsigned descriptors, threads;
    void (*handlers[NSIG])(int);
};

static struct state observe(void)
{
    struct state state = {.descriptors = count_open(), .threads = count_threads()};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        state.handlers[number] = action.sa_handler;
    }
    return state;
}

static void assert_unchanged(const struct state *before)
{
    struct state now = observe();
    assert_int_equal(now.descriptors, before->descriptors);
    assert_int_equal(now.threads, before->threads);
    assert_memory_equal(now.handlers, before->handlers, sizeof now.handlers);
}

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        fail_msg("%s", dlerror());
    assert_true(is_mapped("/libplait.so"));
    return library;
}

static void in_a_process(void (*body)(void))
{
    int status = -1;
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(DEADLINE_S);
        body();
        exit(EXIT_SUCCESS);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void do_nothing(void)
{
}

/* A handler for fork or exit that had stayed behind would crash at the end. */
static void come_and_go(const char *path)
{
    struct state before = observe();
    for (unsigned round = 0; round < rounds; round++) {
        struct desk desk = {0};
        assert_int_equal(sem_init(&desk.ready, 0, 0), 0);
        void *library = load(path);
        assert_unchanged(&before);
        FIND(library, exchange);
        exchange_((enum build)(round % (BUILD_POOL + 1)), &desk, &desk);
        assert_string_equal(desk.error, "");
        assert_true(desk.has_everything);
        assert_int_equal(dlclose(library), 0);
        assert_false(is_mapped("/libplait.so") || is_mapped("/libucp.so") ||
                     is_mapped("memfd:plait"));
        await_threads(before.threads);
        assert_unchanged(&before);
    }
    in_a_process(do_nothing);
}

static void the_library_comes_and_goes(void)
{
    come_and_go(module);
}

static void the_dropin_comes_and_goes(void)
{
    come_and_go(dropin_module);
}

static void a_look_up_that_was_given_up_keeps_the_library(void)
{
    unsigned threads = count_threads();
    void *library = load(module);
    FIND(library, plait_context_open);
    FIND(library, plait_worker_open);
    FIND(library, plait_endpoint_connect);
    FIND(library, plait_worker_abort);
    FIND(library, plait_context_close);
    plait_context *context = NULL;
    plait_worker *worker = NULL;
    plait_endpoint *endpoint = NULL;
    assert_int_equal(sem_init(&answer, 0, 0), 0);
    assert_int_equal(plait_context_open_(NULL, &context), PLAIT_OK);
    assert_int_equal(plait_worker_open_(context, NULL, &worker), PLAIT_OK);
    assert_int_equal(plait_endpoint_connect_(worker, "slow.invalid:1", NULL, 0, NULL, &endpoint),
                     PLAIT_OK);
    assert_int_equal(plait_worker_abort_(worker), PLAIT_OK);
    assert_int_equal(plait_context_close_(context), PLAIT_OK);
    assert_int_equal(dlclose(library), 0);
    assert_int_equal(count_threads(), threads + 1);
    assert_int_equal(sem_post(&answer), 0);
    await_threads(threads);
}

static void an_open_context_keeps_the_library(void)
{
    void *library = load(module);
    FIND(library, plait_context_open);
    plait_context *context = NULL;
    assert_int_equal(plait_context_open_(NULL, &context), PLAIT_OK);
    assert_int_equal(dlclose(library), 0);
    assert_true(is_mapped("/libplait.so"));
    library = load(module);
    FIND(library, plait_context_close);
    assert_int_equal(plait_context_close_(context), PLAIT_OK);
    assert_int_equal(dlclose(library), 0);
    assert_false(is_mapped("/libplait.so"));
}

/* The thread's first error must not be what makes the loader allocate its variables. */
static void the_first_error_needs_no_memory(void)
{
#ifndef SANITIZED
    static void *volatile taken;
    void *library = load(module);
    FIND(library, plait_context_open);
    FIND(library, plait_worker_open);
    plait_context *context = NULL;
    plait_worker *worker = NULL;
    assert_int_equal(plait_context_open_(NULL, &context), PLAIT_OK);
    freeze_address_space();
    do
        taken = malloc(1);
    while (taken);
    assert_int_equal(plait_worker_open_(context, NULL, &worker), PLAIT_ERR_NO_MEMORY);
#endif
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        print_error("usage: %s ROUNDS MODULE [DROPIN_MODULE]\n", argv[0]);
        return EXIT_FAILURE;
    }
    rounds = (unsigned)strtoul(argv[1], NULL, 10);
    module = argv[2];
    dropin_module = argv[3];
    enter_private_network();
    choose_settings("shm,tcp");
    in_a_process(the_library_comes_and_goes);
    if (dropin_module)
        in_a_process(the_dropin_comes_and_goes);
    in_a_process(a_look_up_that_was_given_up_keeps_the_library);
    in_a_process(an_open_context_keeps_the_library);
    in_a_process(the_first_error_needs_no_memory);
    return EXIT_SUCCESS;
}
