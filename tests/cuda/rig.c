/* The memory and the owner of rig.h. */
#include "rig.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct order {
    uint8_t *to_free; /* NULL to allocate */
    size_t size;
    uint64_t seed;
};

static pid_t owner;
static int line;

cuda_context primary(int ordinal)
{
    int device = 0;
    cuda_context context = NULL;
    assert_int_equal(cuDeviceGet(&device, ordinal), CUDA_OK);
    assert_int_equal(cuDevicePrimaryCtxRetain(&context, device), CUDA_OK);
    return context;
}

static uint8_t byte_at(uint64_t seed, size_t offset)
{
    return (uint8_t)pl_hash(seed << 32 | offset);
}

uint8_t *allocate_in(cuda_context context, enum variety variety, size_t size, uint64_t seed)
{
    cuda_pointer memory = 0;
    assert_int_equal(cuCtxSetCurrent(context), CUDA_OK);
    if (variety == POOLED)
        memory = (uintptr_t)double_allocate_pooled(size);
    else if (variety == MANAGED)
        assert_int_equal(cuMemAllocManaged(&memory, size, GPU_ATTACH_GLOBAL), CUDA_OK);
    else
        assert_int_equal(cuMemAlloc_v2(&memory, size), CUDA_OK);
    uint8_t *bytes = malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = byte_at(seed, i);
    assert_int_equal(cuMemcpy(memory, (uintptr_t)bytes, size), CUDA_OK);
    free(bytes);
    cuCtxSetCurrent(NULL);
    return (uint8_t *)(uintptr_t)memory;
}

uint8_t *allocate_on(int ordinal, size_t size, uint64_t seed)
{
    return allocate_in(primary(ordinal), PLAIN, size, seed);
}

void free_memory(void *memory)
{
    cuCtxSetCurrent(primary(0));
    assert_int_equal(cuMemFree_v2((uintptr_t)memory), CUDA_OK);
    cuCtxSetCurrent(NULL);
}

bool has_bytes(const void *memory, size_t size, uint64_t seed, size_t offset)
{
    uint8_t *bytes = malloc(size);
    cuCtxSetCurrent(primary(0));
    assert_int_equal(cuMemcpy((uintptr_t)bytes, (uintptr_t)memory, size), CUDA_OK);
    cuCtxSetCurrent(NULL);
    size_t same = 0;
    while (same < size && bytes[same] == byte_at(seed, offset + same))
        same++;
    free(bytes);
    return same == size;
}

/* It ends when its line closes. */
static _Noreturn void own(void)
{
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    assert_int_equal(cuInit(0), CUDA_OK);
    for (struct order order; recv(line, &order, sizeof order, 0) == sizeof order;) {
        struct offer offer = {0};
        if (order.to_free) {
            free_memory(order.to_free);
        } else {
            offer.memory = allocate_on(0, order.size, order.seed);
            assert_true(pl_cuda_kind.export(offer.memory + OFFER_OFFSET, order.size - OFFER_OFFSET,
                                            offer.handle));
        }
        assert_int_equal(send(line, &offer, sizeof offer, MSG_NOSIGNAL), sizeof offer);
    }
    _exit(EXIT_SUCCESS);
}

static struct offer ask_owner(struct order order)
{
    struct offer offer;
    assert_int_equal(send(line, &order, sizeof order, MSG_NOSIGNAL), sizeof order);
    assert_int_equal(recv(line, &offer, sizeof offer, 0), sizeof offer);
    return offer;
}

struct offer owner_allocate(size_t size, uint64_t seed)
{
    return ask_owner((struct order){NULL, size, seed});
}

void owner_free(const struct offer *offer)
{
    ask_owner((struct order){.to_free = offer->memory});
}

int rig_open(void **state)
{
    (void)state;
    int ends[2];
    if (fflush(NULL) != 0 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
        return -1;
    owner = fork();
    line = ends[owner == 0];
    close(ends[owner != 0]);
    if (owner == 0)
        own();
    return owner > 0 && cuInit(0) == CUDA_OK ? 0 : -1;
}

int rig_close(void **state)
{
    (void)state;
    int status = -1;
    close(line);
    return waitpid(owner, &status, 0) == owner && status == 0 ? 0 : -1;
}

int rig_check(void **state)
{
    (void)state;
    struct census left = double_census();
    double_hold(false);
    double_capture(false);
    pl_cuda_forget_imports();
    for (int ordinal = 0; ordinal < 2; ordinal++)
        double_destroy_context(primary(ordinal));
    assert_int_equal(left.depth, 0);
    assert_int_equal(left.capture_mode, 0);
    assert_int_equal(left.pins, 0);
    return 0;
}
