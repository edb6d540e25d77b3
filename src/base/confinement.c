/* The trials of confinement.h. None changes anything. */
#include "base/confinement.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/membarrier.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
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

static bool every_user_is_mapped(void)
{
    char text[64];
    return strstr(read_start("/proc/self/uid_map", text, sizeof text), " 4294967295\n");
}

static bool is_capable(unsigned capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

/* The ranks of a job are siblings, which even scope 1 keeps apart. Scope 3 spares nobody. */
static bool yama_denies_copy(void)
{
    char scope[8];
    read_start("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    return scope[0] == '3' || (scope[0] > '0' && !is_capable(CAP_SYS_PTRACE));
}

/* Plait leaves the buffers to the kernel, which grows them up to the last of three numbers. */
static bool buffers_are_small(const char *path)
{
    char text[64];
    const char *most = strrchr(read_start(path, text, sizeof text), '\t');
    return most && strtoul(most, NULL, 10) < 4 * MIB;
}

/* The capability lifts the limit only in the host's own user namespace. */
static bool locked_memory_is_scarce(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur < GIB &&
           !(is_capable(CAP_IPC_LOCK) && every_user_is_mapped());
}

size_t pl_obstacles_find(struct obstacle *found, bool has_tcp, bool has_cards)
{
    size_t count = 0;
    struct location location;
    if (pl_sys_location(&location) != 0 || location.network == 0)
        found[count++] = (struct obstacle){
            "proc",
            "/proc does not show this process, so peers' regions are not mapped, and a local peer "
            "is known only by its shared-memory socket; mount the /proc of this pid namespace"};
    if (pl_memory_files_are_denied())
        found[count++] = (struct obstacle){
            "memfd", "memfd_create is denied, so local peers are reached by TCP; allow it "
                     "in the seccomp filter"};
    if ((process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) < 0 ||
         process_vm_writev(getpid(), NULL, 0, NULL, 0, 0) < 0) &&
        pl_is_denial(errno))
        found[count++] = (struct obstacle){
            "copy-filter",
            "process_vm_readv or process_vm_writev is denied, so large local messages may be "
            "copied twice; allow both in the seccomp filter"};
    if (yama_denies_copy())
        found[count++] = (struct obstacle){
            "copy-yama",
            "Yama denies cross-process copy, so large local messages may be copied twice; set the "
            "sysctl kernel.yama.ptrace_scope to 0, or name the launcher with "
            "prctl(PR_SET_PTRACER)"};
    if (prctl(PR_GET_DUMPABLE, 0L, 0L, 0L, 0L) != 1)
        found[count++] = (struct obstacle){
            "dumpable",
            "this process is not dumpable, so local peers can neither copy straight from it nor "
            "map its regions; give them CAP_SYS_PTRACE, or call prctl(PR_SET_DUMPABLE, 1)"};
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) < 0)
        found[count++] = (struct obstacle){
            "membarrier", "membarrier is denied, so each message in shared memory costs a "
                          "fence; allow it in the seccomp filter"};
    if (vmsplice(-1, NULL, 0, 0) < 0 && pl_is_denial(errno))
        found[count++] = (struct obstacle){
            "vmsplice", "vmsplice is denied, so TCP copies large messages into the kernel; "
                        "allow it in the seccomp filter"};
    if (cannot_open(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)))
        found[count++] = (struct obstacle){
            "netlink",
            "netlink is denied, so only IPv4 addresses are found, and an interface that goes down "
            "is noticed only by its silence; allow sockets of AF_NETLINK"};
    if (has_tcp && (buffers_are_small("/proc/sys/net/ipv4/tcp_rmem") ||
                    buffers_are_small("/proc/sys/net/ipv4/tcp_wmem")))
        found[count++] = (struct obstacle){
            "socket-buffers",
            "socket buffers cannot grow to 4 MiB, so TCP may not fill a fast or long path; raise "
            "the last number of the sysctls net.ipv4.tcp_rmem and net.ipv4.tcp_wmem"};
    if (has_cards && locked_memory_is_scarce())
        found[count++] = (struct obstacle){
            "locked-memory",
            "locked memory is limited to under 1 GiB, so RDMA may copy large messages, or fail to "
            "set a card up; use ulimit -l unlimited, or memlock in /etc/security/limits.conf"};
    return count;
}

/* Only a namespace that maps every id leaves no user without one (user_namespaces(7)). */
bool pl_user_is_ambiguous(uid_t user)
{
    enum { USUAL_OVERFLOW = 65534 };
    char text[64];
    read_start("/proc/sys/kernel/overflowuid", text, sizeof text);
    return user == (text[0] ? strtoul(text, NULL, 10) : USUAL_OVERFLOW) && !every_user_is_mapped();
}
