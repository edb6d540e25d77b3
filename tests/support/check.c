/* Assertions that explain a failure in Plait's words. */
#include "support/check.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void check_status(plait_status actual, plait_status expected, const char *file, int line)
{
    if (actual == expected)
        return;
    print_error("latest error: %s\n", plait_last_error());
    print_error("got \"%s\", expected \"%s\"\n", plait_status_text(actual),
                plait_status_text(expected));
    _fail(file, line);
}

void check_ok_or(plait_status actual, plait_status excuse, const char *file, int line)
{
    if (actual != PLAIT_OK)
        check_status(actual, excuse, file, line);
}

void check_refused(plait_status actual, plait_status expected, const char *file, int line)
{
    check_status(actual, expected, file, line);
    check_contains(plait_last_error(), " ", file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strcasestr(text, part))
        return;
    print_error("\"%s\" is not in \"%s\"\n", part, text);
    _fail(file, line);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        abort();
    return memory;
}

void skip_because(const char *reason)
{
    const char *ci = getenv("CI");
    bool required = ci && strcmp(ci, "true") == 0;
    print_error("%s: %s\n", required ? "Cannot skip in CI" : "Skipped", reason);
    _exit(required ? EXIT_FAILURE : EXIT_SKIPPED);
}
