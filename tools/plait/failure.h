/* Why this process is failing. A function that returns false has recorded the reason here, and
 * only the first reason is kept: later ones are its consequences. */
#ifndef FAILURE_H
#define FAILURE_H

#include <plait/plait.h>
#include <stdbool.h>

/* These three record a reason and return false. Any thread may call them. */

/* Something went wrong while running: exit status 1. */
__attribute__((cold, format(printf, 1, 2))) bool fail(const char *format, ...);

/* The user asked for something meaningless: exit status 2. */
__attribute__((cold, format(printf, 1, 2))) bool fail_usage(const char *format, ...);

/* A Plait call has just returned `status`. An invalid setting counts as bad usage. */
__attribute__((cold)) bool fail_call(plait_status status);

/* Drops the recorded reason, for a caller that has learned what lay behind it. */
void failure_forget(void);

const char *failure_reason(void);

/* Prints the reason, and returns the exit status that goes with it. */
int failure_report(void);

#endif
