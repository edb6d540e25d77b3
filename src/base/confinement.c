/* The trials of confinement.h. None changes anything. */
#include "base/confinement.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

bool pl_is_denial(int error)
{
    return error == EPERM || error == EACCES || error == ENOSYS || error == EAFNOSUPPORT;
}

/* For a call that gives a descriptor, or sets errno. */
static bool cannot_open(int fd)
{
    if (fd < 0)
        return pl_is_denial(errno);
    close(fd);
    return false;
}

bool pl_memory_files_are_denied(void)
{
    return cannot_open(memfd_create("plait-trial", MFD_CLOEXEC | MFD_ALLOW_SEALING));
}

size_t pl_obstacles_find(const char **sentences)
{
    size_t count = 0;
    struct location location;
    if (pl_sys_location(&location) != 0 || location.network == 0)
        sentences[count++] =
            "/proc does not show this process, so peers' regions are not mapped, and a local peer "
            "is known only by its shared-memory socket; mount the /proc of this pid namespace";
    if (pl_memory_files_are_denied())
        sentences[count++] = "memfd_create is denied, so local peers are reached by TCP; allow it "
                             "in the seccomp filter";
    if ((process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) < 0 ||
         process_vm_writev(getpid(), NULL, 0, NULL, 0, 0) < 0) &&
        pl_is_denial(errno))
        sentences[count++] =
            "process_vm_readv or process_vm_writev is denied, so large local messages may be "
            "copied twice; allow both in the seccomp filter";
    if (prctl(PR_GET_DUMPABLE, 0L, 0L, 0L, 0L) != 1)
        sentences[count++] =
            "this process is not dumpable, so local peers can neither copy straight from it nor "
            "map its regions; give them CAP_SYS_PTRACE, or call prctl(PR_SET_DUMPABLE, 1)";
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) < 0)
        sentences[count++] = "membarrier is denied, so each message in shared memory costs a "
                             "fence; allow it in the seccomp filter";
    if (vmsplice(-1, NULL, 0, 0) < 0 && pl_is_denial(errno))
        sentences[count++] = "vmsplice is denied, so TCP copies large messages into the kernel; "
                             "allow it in the seccomp filter";
    if (cannot_open(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)))
        sentences[count++] =
            "netlink is denied, so only IPv4 addresses are found, and an interface that goes down "
            "is noticed only by its silence; allow sockets of AF_NETLINK";
    return count;
}

/* A file that cannot be read counts as empty. */
static const char *read_start(const char *path, char *text, size_t capacity)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : TEMP_FAILURE_RETRY(read(fd, text, capacity - 1));
    if (fd >= 0)
        close(fd);
    text[size < 0 ? 0 : size] = '\0';
    return text;
}

/* Only a namespace that maps every id leaves no user without one (user_namespaces(7)). */
bool pl_user_is_ambiguous(uid_t user)
{
    enum { USUAL_OVERFLOW = 65534 };
    char text[64];
    read_start("/proc/sys/kernel/overflowuid", text, sizeof text);
    return user == (text[0] ? strtoul(text, NULL, 10) : USUAL_OVERFLOW) &&
           !strstr(read_start("/proc/self/uid_map", text, sizeof text), " 4294967295\n");
}
