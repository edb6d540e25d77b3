/* Keeps the first reason for failing until it is reported. */
#include "failure.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

static char reason[1536];
static _Atomic int exit_status = EXIT_SUCCESS;

__attribute__((format(printf, 2, 0))) static void record(int status, const char *format,
                                                         va_list arguments)
{
    if (atomic_compare_exchange_strong(&exit_status, &(int){EXIT_SUCCESS}, status))
        vsnprintf(reason, sizeof reason, format, arguments);
}

bool fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(EXIT_FAILURE, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(EXIT_USAGE, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_call(plait_status status)
{
    return (status == PLAIT_ERR_INVALID ? fail_usage : fail)("%s", plait_last_error());
}

void failure_forget(void)
{
    exit_status = EXIT_SUCCESS;
}

const char *failure_reason(void)
{
    return reason;
}

int failure_report(void)
{
    fprintf(stderr, "plait: %s\n", reason);
    if (exit_status == EXIT_USAGE)
        fputs("Try 'plait --help'.\n", stderr);
    return exit_status;
}
