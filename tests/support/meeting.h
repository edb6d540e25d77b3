/* How roles wait for each other and signal each other, by means that do not involve Plait. */
#ifndef SUPPORT_MEETING_H
#define SUPPORT_MEETING_H

#include <plait/plait.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct role;

enum { ROLES_MAX = 32, NOTES_SIZE = 16384, COMMONS_SIZE = 256 << 20 };

enum role_state { ROLE_RUNNING, ROLE_STOPPED, ROLE_ENDED };

/* What the other roles know of one. */
struct seat {
    pid_t process;
    plait_id id;
    unsigned char address[PLAIT_ADDRESS_MAX];
    _Atomic enum role_state state;
    atomic_uint meetings; /* How many it has arrived at. */
    atomic_bool doomed;   /* The scenario kills it on purpose. */
    int bell;             /* An eventfd, written whenever any seat's state or meetings change. */
    sem_t turn;           /* With one worker: posted when this role may run. */
};

/* Memory that the supervisor and every role share. A meeting orders the plain fields. */
struct board {
    unsigned roles;
    bool one_worker;
    struct seat seats[ROLES_MAX];
    unsigned char notes[NOTES_SIZE];
    _Alignas(64) unsigned char commons[COMMONS_SIZE];
};

struct board *board_open(unsigned roles, bool one_worker);
void board_close(struct board *board);
void board_announce(struct board *board, unsigned index, enum role_state state);

/* With one worker, a role runs only between these two calls, and within them wherever it waits. */
void take_turn(struct role *me);
void give_turn(struct role *me);

/* Makes progress once or, if there is nothing to do, sleeps until the worker has work or another
 * role has moved on. Call it in a loop around a condition. */
void advance(struct role *me);

/* A meeting is a barrier of the roles that have not ended. Each attends it in one of three ways:
 * making progress while it waits, making no Plait call, or not waiting at all. */
void meet(struct role *me);
void meet_idle(struct role *me);
void arrive(struct role *me);

/* Passes through the worker's lock, and makes no progress. A role and its progress thread take
 * turns at a region as the peer's messages say, an order that ThreadSanitizer cannot follow without
 * this. Meetings do it under a threaded setup. */
void catch_up(const struct role *me);

/* Copies one role's data to the others. They make progress meanwhile. */
void share(struct role *me, unsigned owner, void *data, size_t size);

/* Zeroed memory that all roles see, if each makes the same calls. It lasts for the scenario. */
void *take_commons(struct role *me, size_t size);

/* Each role in turn makes progress once, `steps` times over, and none at any other time. */
void progress_in_lockstep(struct role *me, unsigned steps);

/* These make no Plait call, and return once the other process has changed state. */
void await_end(struct role *me, unsigned other);
void await_sleep(struct role *me, unsigned other);
void await_thread_sleep(pid_t thread);
void kill_role(struct role *me, unsigned other);
void stop_role(struct role *me, unsigned other);
void resume_role(struct role *me, unsigned other);

/* Arrives at a meeting and does nothing more. */
_Noreturn void wait_to_be_killed(struct role *me);

#endif
