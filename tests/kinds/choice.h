/* The kind under test, which the environment names: TEST_KIND=NAME, or NAME:WORD,... with the words
 * of disguise.c. Without it, that is the fixture. */
#ifndef KINDS_CHOICE_H
#define KINDS_CHOICE_H

#include "memory/kind.h"

struct test_kind {
    const char *name;
    /* Gives the kind's number, in a process that will not fork again; or else why to skip. */
    const char *(*open)(plait_memory *memory);
    void *(*allocate)(size_t size);
    void (*free)(void *data);
};

struct chosen {
    const struct test_kind *test;
    const struct kind *kind;
    plait_memory memory;
};

/* The first call opens the kind, or ends the process as skipped. */
const struct chosen *chosen_kind(void);
bool fixture_is_chosen(void);
bool choice_has(const char *word);

/* In relay.c: registers a kind with the fixture's addresses, whose every copy goes through memory
 * of the chosen kind and by that kind's own functions. */
plait_memory relay_open(void);

#endif
