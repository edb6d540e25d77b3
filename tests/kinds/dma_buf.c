/* Lets Soft-RoCE's cards register the fixture's memory, which they otherwise refuse. The fixture's
 * "dma-buf" is any descriptor, whose offset is the host's address, and libibverbs's call for one is
 * replaced by its call for host memory that the card knows by another address. */
#include "choice.h"
#include "fixture.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/eventfd.h>

static void *(*register_as)(void *domain, void *data, size_t size, uint64_t known_as, int access);

static int open_dma_buf(const void *data, size_t size, uint64_t *offset)
{
    (void)size;
    *offset = (uintptr_t)undisguise(data);
    return eventfd(0, EFD_CLOEXEC);
}

static void *register_dma_buf(void *domain, uint64_t offset, size_t size, uint64_t known_as, int fd,
                              int access)
{
    (void)fd;
    return register_as(domain, (void *)(uintptr_t)offset, size, known_as, access);
}

/* The linker gives these names. NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
__typeof__(dlsym) __real_dlsym, __wrap_dlsym;

void *__wrap_dlsym(void *library, const char *name)
{
    if (strcmp(name, "ibv_reg_dmabuf_mr") != 0 || !choice_has("dma-buf"))
        return __real_dlsym(library, name);
    void *symbol = __real_dlsym(library, "ibv_reg_mr_iova");
    memcpy((void *)&register_as, (void *)&symbol, sizeof symbol);
    fixture.kind.open_dma_buf = open_dma_buf;
    __typeof__(register_dma_buf) *replacement = register_dma_buf;
    memcpy((void *)&symbol, (void *)&replacement, sizeof symbol);
    return symbol;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
