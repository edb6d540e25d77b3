/* Makes the library's calls into libc fail. The linker sends them here, so it needs no hook. */
#ifndef SHORTAGE_FAULTS_H
#define SHORTAGE_FAULTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { PLACE_FRAMES = 3, PLACES_MAX = 1024 };

/* Where a call comes from. Forks of one process agree on that, however their timing differs. */
struct place {
    const char *function;
    void *frames[PLACE_FRAMES];
    unsigned calls;
};

enum mode {
    MODE_REHEARSE,  /* Nothing fails, and the places are recorded. */
    MODE_INTERRUPT, /* Every call that a signal can interrupt is, at its first try. */
    MODE_ONCE,      /* One call fails. */
    MODE_LASTING    /* So do all after it, for a while. */
};

/* It lies in memory that the supervisor shares. */
struct plan {
    enum mode mode;
    struct place place; /* The first call to fail is from here, and `calls` says which. */
    unsigned lasting_calls, lasting_ms; /* A shortage ends at whichever comes first. */
    atomic_uint failures;
    size_t place_count;
    struct place places[PLACES_MAX];
};

/* Before the process starts a thread. Until then, nothing fails. */
void faults_follow(struct plan *followed);

/* How many blocks, lists and streams libc has given out and not got back, and how many bytes are
 * mapped. */
long faults_blocks(void);
long faults_mapped(void);

#endif
