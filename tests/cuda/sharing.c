/* The CUDA kind's handles between two processes, against the double. */
#include "rig.h"

#include <pthread.h>

enum { SIZE = 5000, OFFERED = SIZE - OFFER_OFFSET, THREADS = 4, MANY = CUDA_IMPORTS_MAX + 8 };

static const struct kind *const kind = &pl_cuda_kind;
static struct offer offers[MANY];

/* Imports, copies and checks. Returns the import, which is still in use. */
static void *fetch(const struct offer *offer, uint64_t seed, uint8_t *near)
{
    void *imported = kind->import(offer->handle, OFFERED, near);
    assert_non_null(imported);
    assert_null(kind->copy_now(near, imported, OFFERED, COPY_WITHIN));
    assert_true(has_bytes(near, OFFERED, seed, OFFER_OFFSET));
    return imported;
}

/* Returns how many handles it has opened. */
static size_t fetch_and_release(const struct offer *offer, uint64_t seed, uint8_t *near)
{
    size_t before = double_calls(CALL_open_handle);
    kind->release(fetch(offer, seed, near));
    return double_calls(CALL_open_handle) - before;
}

static void make_offers(void)
{
    for (size_t i = 0; i < MANY; i++)
        offers[i] = owner_allocate(SIZE, i + 1);
}

TEST(a_handle_is_opened_once_for_each_device)
{
    struct offer offer = owner_allocate(SIZE, 1);
    cuda_context own = double_create_context(0);
    assert_int_equal(fetch_and_release(&offer, 1, allocate_on(0, SIZE, 0)), 1);
    assert_int_equal(fetch_and_release(&offer, 1, allocate_in(own, PLAIN, SIZE, 0)), 0);
    assert_int_equal(fetch_and_release(&offer, 1, allocate_in(own, MANAGED, SIZE, 0)), 0);
    assert_int_equal(fetch_and_release(&offer, 1, allocate_on(1, SIZE, 0)), 1);
    assert_int_equal(double_census().imports, 2);
}

TEST(a_freed_and_reused_address_is_noticed)
{
    uint8_t *near = allocate_on(0, SIZE, 0);
    struct offer first = owner_allocate(SIZE, 1);
    fetch_and_release(&first, 1, near);
    owner_free(&first);
    struct offer second = owner_allocate(SIZE + 8, 2);
    assert_ptr_equal(second.memory, first.memory);
    void *in_use = fetch(&second, 2, near);
    assert_int_equal(double_census().imports, 1);

    owner_free(&second);
    struct offer third = owner_allocate(SIZE, 3);
    assert_ptr_equal(third.memory, first.memory);
    assert_int_equal(fetch_and_release(&third, 3, near), 1);
    assert_int_equal(double_census().imports, 2);
    kind->release(in_use);
    assert_int_equal(double_census().imports, 1);
    assert_null(kind->import(first.handle, OFFERED, near));
}

TEST(the_cache_is_bounded_and_drops_the_least_recent)
{
    uint8_t *near = allocate_on(0, SIZE, 0);
    make_offers();
    for (size_t i = 0; i < MANY; i++) {
        assert_int_equal(fetch_and_release(&offers[i], i + 1, near), 1);
        assert_int_equal(fetch_and_release(&offers[0], 1, near), 0);
        assert_int_equal(double_census().imports, pl_min(i + 1, CUDA_IMPORTS_MAX));
    }
    assert_int_equal(fetch_and_release(&offers[MANY - 1], MANY, near), 0);
    assert_int_equal(fetch_and_release(&offers[1], 2, near), 1);
}

TEST(an_import_in_use_is_never_closed)
{
    uint8_t *near = allocate_on(0, SIZE, 0);
    void *held[CUDA_IMPORTS_MAX];
    make_offers();
    for (size_t i = 0; i < CUDA_IMPORTS_MAX; i++)
        held[i] = fetch(&offers[i], i + 1, near);
    assert_null(kind->import(offers[MANY - 1].handle, OFFERED, near));
    kind->release(fetch(&offers[3], 4, near));
    kind->close(kind->open(NULL, NULL));
    assert_int_equal(double_census().imports, CUDA_IMPORTS_MAX);
    for (size_t i = 0; i < CUDA_IMPORTS_MAX; i++)
        kind->release(held[i]);
    assert_int_equal(fetch_and_release(&offers[MANY - 1], MANY, near), 1);
}

TEST(the_last_copier_closes_the_cache)
{
    struct offer offer = owner_allocate(SIZE, 1);
    struct copier *copiers[] = {kind->open(NULL, NULL), kind->open(NULL, NULL)};
    fetch_and_release(&offer, 1, allocate_on(0, SIZE, 0));
    kind->close(copiers[0]);
    assert_int_equal(double_census().imports, 1);
    kind->close(copiers[1]);
    assert_int_equal(double_census().imports, 0);
}

TEST(what_the_driver_would_refuse_is_not_tried)
{
    uint8_t handle[HANDLE_SIZE];
    uint8_t *memory = allocate_in(double_create_context(1), PLAIN, SIZE, 1);
    assert_false(kind->export(allocate_in(primary(0), MANAGED, SIZE, 1), SIZE, handle));
    assert_false(kind->export(allocate_in(primary(0), POOLED, SIZE, 1), SIZE, handle));
    assert_false(kind->export(handle, 8, handle));
    assert_false(kind->export(memory + 1, SIZE, handle));
    assert_true(kind->export(memory + 1, SIZE - 1, handle));
    size_t before = double_calls(CALL_open_handle);
    assert_null(kind->import(handle, 8, memory));
    assert_null(kind->import(owner_allocate(SIZE, 1).handle, 8, handle));
    assert_int_equal(double_calls(CALL_open_handle), before);
}

TEST(a_damaged_handle_reaches_nothing_outside_the_allocation)
{
    uint8_t *near = allocate_on(0, SIZE, 0);
    struct offer offer = owner_allocate(SIZE, 1);
    assert_null(kind->import(offer.handle, OFFERED + 1, near));
    assert_null(kind->import(offer.handle, SIZE_MAX, near));
    size_t refused = 0;
    /* The first 16 bytes tell the double which file to open, which has to stay the owner's. */
    for (size_t bit = 16 * 8; bit < HANDLE_SIZE * 8; bit++) {
        struct offer damaged = offer;
        damaged.handle[bit / 8] ^= (uint8_t)(1 << bit % 8);
        void *imported = kind->import(damaged.handle, OFFERED, near);
        refused += !imported;
        if (imported) {
            assert_null(kind->copy_now(near, imported, OFFERED, COPY_WITHIN));
            kind->release(imported);
        }
        pl_cuda_forget_imports();
    }
    assert_in_range(refused, (CUDA_HANDLE_SIZE - 16) * 8 + 1, HANDLE_SIZE * 8);
    assert_int_equal(double_census().imports, 0);
}

static void *fetch_many(void *number)
{
    uint64_t seed = (uintptr_t)number << 32;
    uint8_t *near = allocate_on((int)((uintptr_t)number % 2), SIZE, 0);
    for (int turn = 0; turn < 200; turn++) {
        size_t i = draw_below(&seed, MANY);
        kind->release(fetch(&offers[i], i + 1, near));
        assert_in_range(double_census().imports, 1, CUDA_IMPORTS_MAX);
    }
    return NULL;
}

TEST(several_threads_share_the_cache)
{
    pthread_t threads[THREADS];
    make_offers();
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, fetch_many, (void *)i), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pl_cuda_forget_imports();
    assert_int_equal(double_census().imports, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_handle_is_opened_once_for_each_device),
        RIGGED(a_freed_and_reused_address_is_noticed),
        RIGGED(the_cache_is_bounded_and_drops_the_least_recent),
        RIGGED(an_import_in_use_is_never_closed),
        RIGGED(the_last_copier_closes_the_cache),
        RIGGED(what_the_driver_would_refuse_is_not_tried),
        RIGGED(a_damaged_handle_reaches_nothing_outside_the_allocation),
        RIGGED(several_threads_share_the_cache),
    };
    return cmocka_run_group_tests(tests, rig_open, rig_close);
}
