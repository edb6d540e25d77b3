/* The table of the kinds that can be tested. */
#include "choice.h"

#include "fixture.h"
#include "perf/gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77 };

static const char *open_fixture(plait_memory *memory)
{
    *memory = pl_kind_register(&fixture.kind);
    return NULL;
}

/* The driver opens descriptors whenever it likes, and keeps them. */
static const char *open_cuda(plait_memory *memory)
{
    *memory = PLAIT_MEMORY_CUDA;
    setenv("TEST_FOREIGN_DESCRIPTORS", "1", 1);
    return gpu_open();
}

/* gpu_open gives this thread the device's context. */
static void *allocate_cuda(size_t size)
{
    void *data = NULL;
    if (!gpu_open())
        gpu_allocate(&data, size, false);
    return data;
}

static void free_cuda(void *data)
{
    if (!gpu_open())
        gpu_free(data);
}

static const struct test_kind kinds[] = {
    {"fixture", open_fixture, fixture_allocate, fixture_free},
    {"cuda", open_cuda, allocate_cuda, free_cuda},
};

static char choice[128] = "fixture";
static struct chosen chosen;

/* Before main, which may clear the environment. */
__attribute__((constructor)) static void read_choice(void)
{
    const char *given = getenv("TEST_KIND");
    if (given)
        snprintf(choice, sizeof choice, "%s", given);
}

static bool is_named(const char *name)
{
    return strcspn(choice, ":") == strlen(name) && strncmp(choice, name, strlen(name)) == 0;
}

bool fixture_is_chosen(void)
{
    return is_named("fixture");
}

bool choice_has(const char *word)
{
    return strstr(choice + strcspn(choice, ":"), word);
}

static void open_chosen(void)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (is_named(kinds[i].name))
            chosen.test = &kinds[i];
    if (!chosen.test) {
        fprintf(stderr, "TEST_KIND is '%s', which names no kind in this build\n", choice);
        exit(EXIT_FAILURE);
    }
    const char *lack = chosen.test->open(&chosen.memory);
    if (lack) {
        fprintf(stderr, "skipped: %s\n", lack);
        exit(SKIPPED);
    }
    chosen.kind = pl_kind(chosen.memory);
}

const struct chosen *chosen_kind(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_chosen);
    return &chosen;
}
