/* Loads a library, opens a context and a worker, and prints what that cost. It is linked with
 * neither library, and bench_footprint runs it.
 *
 *     bench_opening plait|ucp LIBRARY */
#include "footprint/usage.h"

#include <dlfcn.h>
#include <plait/plait.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef HAS_UCP
#include <ucp/api/ucp.h>
#endif

#define FIND(library, name) (__extension__(__typeof__(name) *) dlsym(library, #name))

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static bool open_plait(void *library)
{
    static plait_context *context;
    static plait_worker *worker;
    return FIND(library, plait_context_open)(NULL, &context) == PLAIT_OK &&
           FIND(library, plait_worker_open)(context, NULL, &worker) == PLAIT_OK;
}

static bool open_ucp(void *library)
{
#ifdef HAS_UCP
    static ucp_context_h context;
    static ucp_worker_h worker;
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    return FIND(library, ucp_init_version)(UCP_API_MAJOR, UCP_API_MINOR, &params, NULL, &context) ==
               UCS_OK &&
           FIND(library, ucp_worker_create)(context, &(ucp_worker_params_t){0}, &worker) == UCS_OK;
#else
    (void)library;
    return false;
#endif
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    milliseconds();
    usage_status("VmRSS:"); /* These bring in pages of their own. */
    size_t before = usage_status("VmRSS:");
    double start = milliseconds();
    void *library = dlopen(argv[2], RTLD_NOW);
    double loaded = milliseconds();
    if (!library || !(strcmp(argv[1], "plait") == 0 ? open_plait : open_ucp)(library)) {
        fprintf(stderr, "bench_opening: %s\n", library ? "cannot open a worker" : dlerror());
        return EXIT_FAILURE;
    }
    double opened = milliseconds();
    size_t added = usage_status("VmRSS:") - before;
    printf("%f %f %zu %zu\n", loaded - start, opened - loaded, added / 1024,
           usage_field("/proc/self/status", "Threads:") - 1);
    fflush(stdout);
    _Exit(EXIT_SUCCESS);
}
