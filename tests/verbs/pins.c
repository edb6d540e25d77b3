/* Pins on Soft-RoCE. What a pin shows is found by reading through its keys, as a peer would. */
#include "reader.h"

#include <dirent.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (64 * KIB)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define ALL_RIGHTS (PIN_WRITE | PIN_PEER_READ | PIN_PEER_WRITE)

static struct reader_context context;

static void open_with(const char *setting)
{
    reader_open(&context, setting);
}

static int close_context(void **state)
{
    (void)state;
    reader_close(&context);
    return 0;
}

static uint8_t *map(void *address, size_t size, int flags, int fill)
{
    void *data = mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    assert_ptr_not_equal(data, MAP_FAILED);
    return memset(data, fill, size);
}

/* The cards must see in the buffer what the processor does. */
static void check_in(struct reader_context *in, const uint8_t *data, size_t size)
{
    struct pin *pin = pl_pin_borrow(&in->site, NULL, data, size, PIN_PEER_READ);
    assert_non_null(pin);
    assert_true(reader_sees(in, pin, data, size));
    pl_pin_return(pin);
}

static void check(const uint8_t *data, size_t size)
{
    check_in(&context, data, size);
}

#define assert_counts(made, reused, refused)                                              \
    do {                                                                                  \
        const uint64_t *got = context.site.counters.groups[COUNTERS_REGISTRATION].values; \
        assert_int_equal(got[REGISTRATION_MADE], made);                                   \
        assert_int_equal(got[REGISTRATION_REUSED], reused);                               \
        assert_int_equal(got[REGISTRATION_REFUSED], refused);                             \
    } while (0)

static size_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;
    assert_non_null(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static size_t pinned_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    char line[256];
    assert_non_null(status);
    while (fgets(line, sizeof line, status) && strncmp(line, "VmPin:", 6) != 0)
        continue;
    fclose(status);
    return strtoul(line + 6, NULL, 10) * KIB;
}

/* A thread that has been joined is listed for a moment longer. */
static void await_threads(size_t count)
{
    for (int i = 0; i < 30000 && count_entries("/proc/self/task") != 2 + count; i++)
        usleep(1000);
    assert_int_equal(count_entries("/proc/self/task"), 2 + count);
}

TEST(a_reused_buffer_is_registered_once)
{
    open_with(NULL);
    uint8_t *data = map(NULL, SIZE, ANONYMOUS, 1);
    for (int round = 0; round < 3; round++)
        check(memset(data, round, SIZE), SIZE);
    check(data + 100, SIZE - 200);
    pl_pin_return(pl_pin_borrow(&context.site, NULL, data, SIZE, PIN_WRITE));
    assert_counts(1, 4, 0);
    /* The keys that a peer has for reading must not come to allow writing, nor the other way. */
    pl_pin_return(pl_pin_borrow(&context.site, NULL, data, SIZE, PIN_PEER_WRITE));
    assert_counts(2, 4, 0);
    munmap(data, SIZE);
}

static void unmap_all(uint8_t *data)
{
    assert_int_equal(munmap(data, SIZE), 0);
    map(data, SIZE, ANONYMOUS | MAP_FIXED_NOREPLACE, 0);
}

static void unmap_a_page(uint8_t *data)
{
    size_t page = (size_t)getpagesize();
    assert_int_equal(munmap(data + SIZE - page, page), 0);
    map(data + SIZE - page, page, ANONYMOUS | MAP_FIXED_NOREPLACE, 0);
}

static void map_over(uint8_t *data)
{
    map(data, SIZE, ANONYMOUS | MAP_FIXED, 0);
}

static void discard(uint8_t *data)
{
    assert_int_equal(madvise(data, SIZE, MADV_DONTNEED), 0);
}

static void move_another_over(uint8_t *data)
{
    uint8_t *other = map(NULL, SIZE, ANONYMOUS, 0);
    assert_ptr_equal(mremap(other, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, data), data);
}

static void move_pages_away(uint8_t *data)
{
    uint8_t *other = map(NULL, SIZE, ANONYMOUS, 0);
    assert_ptr_equal(
        mremap(data, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, other), other);
    munmap(other, SIZE);
}

static void move_away(uint8_t *data)
{
    uint8_t *other = map(NULL, SIZE, ANONYMOUS, 0);
    assert_ptr_equal(mremap(data, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, other), other);
    map(data, SIZE, ANONYMOUS | MAP_FIXED_NOREPLACE, 0);
    munmap(other, SIZE);
}

static void shrink_and_grow(uint8_t *data)
{
    assert_ptr_equal(mremap(data, SIZE, SIZE / 2, 0), data);
    assert_ptr_equal(mremap(data, SIZE / 2, SIZE, 0), data);
}

/* The buffer's own loss is followed by more than the monitor remembers. */
static void discard_among_many(uint8_t *data)
{
    discard(data);
    for (int i = 0; i < 1100; i++)
        discard(data + SIZE);
}

TEST(memory_that_is_replaced_shows_its_new_contents)
{
    static void (*const ways[])(uint8_t *) = {unmap_all, unmap_a_page,      map_over,
                                              discard,   move_another_over, move_pages_away,
                                              move_away, shrink_and_grow,   discard_among_many};
    open_with(NULL);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        uint8_t *data = map(NULL, 2 * SIZE, ANONYMOUS, 1);
        check(data, SIZE);
        check(data, SIZE);
        ways[i](data);
        check(memset(data, 2, SIZE), SIZE);
        check(data, SIZE);
        assert_counts(2 * i + 2, 2 * i + 2, 0);
        munmap(data, 2 * SIZE);
    }
}

TEST(a_heap_that_shrinks_and_grows_shows_its_new_contents)
{
    open_with(NULL);
    /* The allocator must not move the break meanwhile, so it is given room first. */
    void *volatile room = malloc(SIZE);
    free(room);
    uint8_t *data = sbrk(2 * SIZE);
    check(memset(data + SIZE, 1, SIZE), SIZE);
    check(data + SIZE, SIZE);
    assert_ptr_equal(sbrk(-(intptr_t)SIZE), data + 2 * SIZE);
    assert_ptr_equal(sbrk(SIZE), data + SIZE);
    check(memset(data + SIZE, 2, SIZE), SIZE);
    assert_counts(2, 1, 0);
}

TEST(memory_that_is_freed_shows_its_new_contents)
{
    open_with(NULL);
    for (int round = 1; round <= 6; round++) {
        size_t size = round % 2 ? 40 * MIB : 200 * KIB;
        uint8_t *data = malloc(size);
        assert_non_null(data);
        check(memset(data + size - SIZE, round, SIZE), SIZE);
        free(data);
    }
}

TEST(a_mapping_can_still_be_moved_after_a_part_of_it_was_sent)
{
    open_with(NULL);
    uint8_t *data = map(NULL, 3 * SIZE, ANONYMOUS, 1);
    check(data + SIZE, SIZE);
    data = mremap(data, 3 * SIZE, 300 * SIZE, MREMAP_MAYMOVE);
    assert_ptr_not_equal(data, MAP_FAILED);
    check(memset(data + SIZE, 2, SIZE), SIZE);
    munmap(data, 300 * SIZE);
}

static pthread_barrier_t mapped_again;

/* A thread's end may map memory, so it waits until the hole has been filled. */
static void *unmap(void *data)
{
    munmap(data, SIZE);
    pthread_barrier_wait(&mapped_again);
    return NULL;
}

/* The address is free before the monitor has heard of it, and before munmap returns. */
TEST(an_address_that_another_thread_is_unmapping_can_be_used_at_once)
{
    open_with(NULL);
    uint8_t *data = map(NULL, 3 * SIZE, ANONYMOUS, 1) + SIZE;
    pthread_barrier_init(&mapped_again, NULL, 2);
    for (int round = 0; round < 50; round++) {
        check(data, SIZE);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, unmap, data), 0);
        while (mmap(data, SIZE, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) !=
               data)
            sched_yield();
        data[0] = (uint8_t)(round + 2);
        check(data, SIZE);
        pthread_barrier_wait(&mapped_again);
        pthread_join(thread, NULL);
    }
    munmap(data - SIZE, 3 * SIZE);
}

TEST(a_file_is_registered_for_each_transfer_since_it_loses_pages_unheard)
{
    open_with(NULL);
    int fd = memfd_create("pins", MFD_CLOEXEC);
    for (int shared = 0; shared < 2; shared++) {
        uint8_t *data =
            mmap(NULL, SIZE, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE, fd, 0);
        for (int round = 1; round <= 2; round++) {
            assert_true(ftruncate(fd, 0) == 0 && ftruncate(fd, SIZE) == 0);
            check(memset(data, round, SIZE), SIZE);
        }
        munmap(data, SIZE);
    }
    close(fd);
    assert_counts(4, 0, 0);
}

TEST(read_only_memory_can_be_sent_but_not_written)
{
    static const uint8_t constant[SIZE] = {1, 2, 3};
    open_with(NULL);
    check(constant, SIZE);
    uint8_t *data = mmap(NULL, SIZE, PROT_READ, ANONYMOUS, -1, 0);
    check(data, SIZE);
    assert_null(pl_pin_borrow(&context.site, NULL, data, SIZE, PIN_WRITE));
    /* The untouched pages that were pinned must be the ones that a later write goes to. */
    assert_int_equal(mprotect(data, SIZE, PROT_READ | PROT_WRITE), 0);
    check(memset(data, 1, SIZE), SIZE);
    assert_counts(2, 1, 1);
    munmap(data, SIZE);
}

TEST(a_region_serves_its_buffers_until_it_is_closed)
{
    open_with("VERBS_CACHE_SIZE=0");
    size_t pinned = pinned_bytes();
    uint8_t *data = map(NULL, 2 * SIZE, ANONYMOUS, 1);
    struct pin *region = pl_pin_open(&context.inventory, NULL, data, 2 * SIZE, ALL_RIGHTS);
    assert_true(reader_sees(&context, region, data, SIZE));
    struct pin keys = *region;
    struct pin *local = pl_pin_borrow(&context.site, NULL, data + 1, SIZE, PIN_WRITE);
    assert_int_equal(local->local[0], keys.local[0]);
    struct pin *shown = pl_pin_borrow(&context.site, NULL, data, SIZE, PIN_PEER_READ);
    assert_int_not_equal(shown->remote[0], keys.remote[0]);
    check(data + SIZE, SIZE);
    assert_counts(1, 2, 0);

    pl_pin_close(region);
    assert_true(reader_sees(&context, shown, data, SIZE));
    assert_true(reader_is_refused(&context, &keys, data));
    pl_pin_return(local);
    pl_pin_return(shown);
    assert_int_equal(pinned_bytes(), pinned);
    munmap(data, 2 * SIZE);
}

TEST(the_setting_turns_the_cache_and_its_thread_off)
{
    open_with("VERBS_CACHE_SIZE=0");
    uint8_t *data = map(NULL, SIZE, ANONYMOUS, 1);
    check(data, SIZE);
    map_over(data);
    check(data, SIZE);
    check(data, SIZE);
    assert_counts(3, 0, 0);
    await_threads(1);
    munmap(data, SIZE);
}

TEST(the_cache_keeps_the_latest_buffers_that_fit)
{
    open_with("VERBS_CACHE_SIZE=128k");
    size_t pinned = pinned_bytes();
    uint8_t *data = map(NULL, 3 * SIZE, ANONYMOUS, 1);
    for (const char *order = "010201"; *order; order++)
        check(data + (size_t)(*order - '0') * SIZE, SIZE);
    assert_counts(4, 2, 0);
    assert_int_equal(pinned_bytes() - pinned, 2 * SIZE * context.card_count);
    munmap(data, 3 * SIZE);
}

TEST(the_limit_of_locked_memory_evicts_and_then_refuses_with_one_warning)
{
    open_with("LOG=warn");
    struct rlimit before;
    getrlimit(RLIMIT_MEMLOCK, &before);
    struct rlimit limit = {pinned_bytes() + 2 * SIZE * context.card_count, before.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    uint8_t *data = map(NULL, 4 * SIZE, ANONYMOUS, 1);
    for (size_t i = 0; i < 4; i++)
        check(data + i * SIZE, SIZE);
    assert_counts(4, 0, 0);

    int log = memfd_create("log", MFD_CLOEXEC);
    int saved = dup(STDERR_FILENO);
    dup2(log, STDERR_FILENO);
    struct pin *held = pl_pin_borrow(&context.site, NULL, data, 2 * SIZE, PIN_PEER_READ);
    struct pin *more = pl_pin_borrow(&context.site, NULL, data + 2 * SIZE, SIZE, PIN_PEER_READ);
    struct pin *region = pl_pin_open(&context.inventory, NULL, data, SIZE, ALL_RIGHTS);
    dup2(saved, STDERR_FILENO);
    assert_true(held && !more && !region);
    assert_counts(5, 0, 1);
    char said[1024] = "";
    assert_true(pread(log, said, sizeof said - 1, 0) > 0);
    assert_contains(said, "ulimit -l");
    assert_string_equal(strchr(said, '\n'), "\n");

    pl_pin_return(held);
    check(data + 2 * SIZE, SIZE);
    setrlimit(RLIMIT_MEMLOCK, &before);
    close(saved);
    close(log);
    munmap(data, 4 * SIZE);
}

TEST(contexts_share_one_thread_which_ends_with_the_last)
{
    static struct reader_context other;
    size_t descriptors = count_entries("/proc/self/fd");
    open_with(NULL);
    reader_open(&other, NULL);
    await_threads(1);
    uint8_t *data = map(NULL, SIZE, ANONYMOUS, 1);
    check_in(&other, data, SIZE);
    check(data, SIZE);
    await_threads(2);
    map_over(data);
    check_in(&other, data, SIZE);
    reader_close(&other);
    check(data, SIZE);
    check(data, SIZE);
    assert_counts(2, 1, 0);
    reader_close(&context);
    await_threads(1);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    assert_int_equal(pinned_bytes(), 0);
    munmap(data, SIZE);
}

TEST(a_child_takes_neither_pinned_pages_nor_the_monitor)
{
    open_with(NULL);
    uint8_t *data = map(NULL, SIZE, ANONYMOUS, 1);
    check(data, SIZE);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    close(ends[child == 0]);
    if (child == 0)
        _exit(read(ends[0], data, 1) != 0 || data[SIZE - 1] != 1);
    check(memset(data, 2, SIZE), SIZE);
    assert_counts(1, 1, 0);
    reader_close(&context);
    munmap(data, SIZE); /* would wait for the child if that still held the monitor's descriptor */
    close(ends[1]);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* Starts the monitor from a thread that is denied the system call, as in a container, and one
 * request of ioctl's. */
static void *start_filtered(void *request)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_userfaultfd, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ioctl, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ, *(const unsigned *)request, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {COUNT_OF(rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        pl_pin_return(pl_pin_borrow(&context.site, NULL, rules, sizeof rules, PIN_PEER_READ));
    return NULL;
}

static void use_twice_when_denied(unsigned request)
{
    open_with(NULL);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, start_filtered, &request), 0);
    pthread_join(thread, NULL);
    uint8_t *data = map(NULL, SIZE, ANONYMOUS, 1);
    check(data, SIZE);
    check(data, SIZE);
    map_over(data);
    check(data, SIZE);
    munmap(data, SIZE);
}

TEST(the_device_file_serves_where_the_system_call_is_denied)
{
    use_twice_when_denied(0);
    assert_counts(3, 1, 0);
}

TEST(without_userfaultfd_each_transfer_is_registered)
{
    use_twice_when_denied(_IO(UFFDIO, 0));
    assert_counts(4, 0, 0);
}

#define CLOSING(test) cmocka_unit_test_teardown(test, close_context)

int main(int count, char **arguments)
{
    /* Root would be exempt from the limit of locked memory, and from those on userfaultfd. */
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0}};
    if (syscall(SYS_capset, &header, none) != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        CLOSING(a_reused_buffer_is_registered_once),
        CLOSING(memory_that_is_replaced_shows_its_new_contents),
        CLOSING(a_heap_that_shrinks_and_grows_shows_its_new_contents),
        CLOSING(memory_that_is_freed_shows_its_new_contents),
        CLOSING(a_mapping_can_still_be_moved_after_a_part_of_it_was_sent),
        CLOSING(an_address_that_another_thread_is_unmapping_can_be_used_at_once),
        CLOSING(a_file_is_registered_for_each_transfer_since_it_loses_pages_unheard),
        CLOSING(read_only_memory_can_be_sent_but_not_written),
        CLOSING(a_region_serves_its_buffers_until_it_is_closed),
        CLOSING(the_setting_turns_the_cache_and_its_thread_off),
        CLOSING(the_cache_keeps_the_latest_buffers_that_fit),
        CLOSING(the_limit_of_locked_memory_evicts_and_then_refuses_with_one_warning),
        CLOSING(contexts_share_one_thread_which_ends_with_the_last),
        CLOSING(a_child_takes_neither_pinned_pages_nor_the_monitor),
        CLOSING(the_device_file_serves_where_the_system_call_is_denied),
        CLOSING(without_userfaultfd_each_transfer_is_registered),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
