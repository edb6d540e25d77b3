/* The environment in which UCP programs load the drop-in, and MPI libraries choose it. */
#include "run.h"

#include "failure.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    const char *value;
} choices[] = {
    /* MPICH: some builds prefer libfabric, and their own shared memory between local ranks. */
    {"MPIR_CVAR_CH4_NETMOD", "ucx"},
    {"MPIR_CVAR_NOLOCAL", "1"},
    /* Open MPI takes UCX by itself only where it sees certain network cards. */
    {"OMPI_MCA_pml", "ucx"},
    {"OMPI_MCA_pml_ucx_tls", "any"},
    {"OMPI_MCA_pml_ucx_devices", "any"},
    /* Its UCX component cannot make shared windows before version 5. `sm`, at 100, makes those. */
    {"OMPI_MCA_osc", "ucx,sm"},
    {"OMPI_MCA_osc_ucx_priority", "101"},
    {"OMPI_MCA_spml", "ucx"},
    /* Plait needs no hooks in the allocator, and Debian's OpenSHMEM crashes at exit with them. */
    {"OMPI_MCA_memory", "^patcher"},
};

/* The drop-in lies in a folder beside the libplait that this process has loaded, both in the build
 * tree and wherever the installed one has been moved. */
static bool find_drop_in(char path[PATH_MAX])
{
    Dl_info library;
    char folder[PATH_MAX];
    if (!dladdr(plait_version(), &library) || !realpath(library.dli_fname, folder))
        return fail("cannot tell where libplait is, and so where the UCX drop-in is");
    *strrchr(folder, '/') = '\0';
    if (snprintf(path, PATH_MAX, "%s/plait/libucp.so.0", folder) >= PATH_MAX)
        return fail("the path of the UCX drop-in under %s is too long", folder);
    if (access(path, R_OK) != 0)
        return fail("cannot read the UCX drop-in %s: %s; it is built only where UCX's headers "
                    "(libucx-dev) are installed",
                    path, strerror(errno));
    if (strpbrk(path, " :"))
        return fail("cannot preload %s: LD_PRELOAD cannot hold a path with a space or a colon; "
                    "install Plait elsewhere",
                    path);
    return true;
}

/* What the user preloads stays in front: a sanitizer's runtime has to be first. */
static bool preload(const char *path)
{
    const char *others = getenv("LD_PRELOAD");
    if (!others)
        others = "";
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", others, others[0] ? ":" : "", path) < 0)
        return false;
    bool ok = setenv("LD_PRELOAD", list, true) == 0;
    free(list);
    return ok;
}

bool run_choose_drop_in(void)
{
    char path[PATH_MAX];
    if (!find_drop_in(path))
        return false;
    bool ok = preload(path);
    for (size_t i = 0; ok && i < sizeof choices / sizeof choices[0]; i++)
        ok = setenv(choices[i].name, choices[i].value, false) == 0;
    return ok || fail("cannot set the environment: %s", strerror(errno));
}
