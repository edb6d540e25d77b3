/* A pair: two child processes on the testbed, of which one sends numbered messages as fast as it
 * can and the other checks every byte. Their parent breaks rails, and watches them through shared
 * memory. Whatever goes wrong ends the program, with a sentence. */
#ifndef RAILS_PAIR_H
#define RAILS_PAIR_H

#include "testbed/testbed.h"

#include <plait/plait.h>
#include <stdatomic.h>
#include <sys/types.h>

enum { SENDER, RECEIVER, RAILS = 2, CAUSE_SIZE = 200 };

/* Times are in seconds. The receiver writes all that follows `main_rail`. */
struct pair {
    pid_t processes[HOSTS];
    unsigned char addresses[HOSTS][PLAIT_ADDRESS_MAX];
    atomic_uint ready;
    atomic_bool stopping, doomed;

    atomic_uint main_rail;               /* The sender's, or 0. */
    atomic_ullong messages, bytes;       /* Delivered in order, and checked. */
    atomic_ullong rail_bytes[RAILS + 1]; /* Received on each rail. */
    atomic_uint downs, backs;            /* Lane events. */
    char cause[CAUSE_SIZE];              /* Of the first lane that went down. */
    _Atomic double longest_pause;        /* Between two messages. The parent may clear it. */
    _Atomic double lost_at;              /* When a doomed sender was reported, or 0. */
};

double now(void);
void rest(double seconds);

/* For the result of a testbed's function. */
void require(bool succeeded);

/* Makes a fresh testbed. Returns false, as its functions do, if that is not possible here. */
bool make_rails(unsigned first_megabits, unsigned second_megabits);

/* The receiver is on host 1, and the sender on the host given. Returns once messages arrive, over
 * both rails if the hosts differ. */
struct pair *pair_start(unsigned sender_host);

/* Waits until a rail has brought the receiver another 1 MiB, and returns the time. */
double pair_await_rail(struct pair *pair, unsigned rail);

/* Waits until messages arrive that were sent after this call. */
void pair_await_flow(struct pair *pair);

/* Ends the pair by killing the sender, and returns how long the receiver took to learn that. */
double pair_kill_sender(struct pair *pair);

/* Ends the transfer, which the receiver checks for completeness. Returns the number of messages. */
uint64_t pair_stop(struct pair *pair);

#endif
