/* Sealed memory files. */
#include "memory/segment.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

size_t pl_page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics in shared memory must not use a lock");

int pl_segment_create(const char *name, size_t size)
{
    /* Past this limit, ftruncate would raise a signal that ends the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return -EFBIG;
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && TEMP_FAILURE_RETRY(ftruncate(fd, (off_t)size)) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return fd;
    int error = errno;
    pl_sys_close(&fd);
    return -error;
}

int pl_segment_map(int fd, size_t size, void **memory)
{
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || fstat(fd, &status) != 0)
        return -errno;
    if (!(seals & F_SEAL_SHRINK) || status.st_size != (off_t)size)
        return -EPROTO;
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    *memory = mapping;
    return 0;
}

void pl_segment_unmap(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

void pl_segment_release(uint8_t *start, uint8_t *end)
{
    size_t page = pl_page_size();
    start += -(uintptr_t)start & (page - 1);
    end -= (uintptr_t)end & (page - 1);
    if (start < end)
        madvise(start, (size_t)(end - start), MADV_REMOVE);
}
