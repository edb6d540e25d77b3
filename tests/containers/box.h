/* Boxes: the namespaces and mounts of a container, around a role; and checking which paths its
 * endpoint takes, and what it says of them. */
#ifndef CONTAINERS_BOX_H
#define CONTAINERS_BOX_H

#include "support/support.h"

#include <sched.h>

/* Directories that every role of a scenario can mount. They start empty. */
#define VOLUME "/run/volume"
#define OTHER_VOLUME "/run/other"

#define BOXED(function) SCENARIO(function), .bare = true, .prepare = make_volumes

/* For main, and for each scenario. Nothing that they make is seen outside the test. */
void leave_the_host(void);
void make_volumes(void);

struct box {
    int namespaces; /* Any of CLONE_NEWUSER, _NEWPID and _NEWIPC. It has its own mounts anyway. */
    uid_t user;     /* Its id in a new user namespace. */
    const char *volume; /* If set, it is mounted */
    const char *at;     /* here, which is directly under /dev. */
};

/* A box sees no other volume. That of an even role has no /dev/shm, and of an odd one a page of it.
 */
void enter_box(const struct role *me, struct box box);

/* A child goes on as process 1, and mounts its /proc. The parent waits, and ends as the child does.
 */
void enter_pid_namespace(void);

/* A new user namespace, in which the caller's user has this id. */
void enter_user_namespace(uid_t user);

/* Mounts a file system, such as tmpfs or proc, over a directory. */
void cover(const char *directory, const char *type, const char *options);
/* The harness and the sanitizers need the role's /proc back before it ends. */
void uncover(const char *directory);

/* As join, with PLAIT_LOG=info and another setting or NULL. The roles then connect. */
void join_and_connect(struct role *me, const char *setting);

/* What a role should find. A phrase is part of a sentence; NULL means that there is none. */
struct paths {
    const char *device;   /* TCP's, or NULL for shared memory. */
    const char *detour;   /* From the endpoint, and in the log. */
    const char *unmapped; /* From a key to an allocated region. */
    const char *obstacle; /* From the context, and in the log. */
};

/* Runs every kind of operation both ways, and checks the counters and the sentences. */
void assert_paths(struct role *me, struct paths paths);

#endif
