/* Barriers, turns and signals between roles. */
#include "support/meeting.h"

#include "support/check.h"
#include "support/role.h"
#include "support/setup.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

struct board *board_open(unsigned roles, bool one_worker)
{
    assert_in_range(roles, 1, ROLES_MAX);
    struct board *board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(board, MAP_FAILED);
    board->roles = roles;
    board->one_worker = one_worker;
    for (unsigned i = 0; i < roles; i++) {
        board->seats[i].bell = eventfd(0, EFD_CLOEXEC);
        assert_true(board->seats[i].bell >= 0);
        sem_init(&board->seats[i].turn, 0, i == 0);
    }
    return board;
}

void board_close(struct board *board)
{
    for (unsigned i = 0; i < board->roles; i++)
        close(board->seats[i].bell);
    munmap(board, sizeof *board);
}

static void ring_bells(struct board *board)
{
    for (unsigned i = 0; i < board->roles; i++)
        eventfd_write(board->seats[i].bell, 1);
}

void board_announce(struct board *board, unsigned index, enum role_state state)
{
    board->seats[index].state = state;
    ring_bells(board);
}

void take_turn(struct role *me)
{
    while (sem_wait(&me->board->seats[me->index].turn) != 0)
        continue;
}

void give_turn(struct role *me)
{
    struct board *board = me->board;
    unsigned next = (me->index + 1) % board->roles;
    while (board->seats[next].state == ROLE_ENDED && next != me->index)
        next = (next + 1) % board->roles;
    sem_post(&board->seats[next].turn);
}

/* Lets the other roles run, until one moves on or the descriptor, unless it is -1, is readable. */
static void rest(struct role *me, int descriptor)
{
    if (me->board->one_worker) {
        give_turn(me);
        take_turn(me);
        return;
    }
    struct pollfd watched[] = {{.fd = me->board->seats[me->index].bell, .events = POLLIN},
                               {.fd = descriptor, .events = POLLIN}};
    eventfd_t rings;
    if (poll(watched, COUNT(watched), -1) > 0 && watched[0].revents)
        eventfd_read(watched[0].fd, &rings);
}

void advance(struct role *me)
{
    if (!me->worker)
        rest(me, -1);
    else if (plait_progress(me->worker) == 0 && plait_worker_arm(me->worker) == PLAIT_OK)
        rest(me, plait_worker_fd(me->worker));
}

void catch_up(const struct role *me)
{
    uint64_t value;
    if (me->worker)
        assert_ok(plait_worker_counter(me->worker, "links.opened", &value));
}

void arrive(struct role *me)
{
    if (me->setup->threaded)
        catch_up(me);
    me->board->seats[me->index].meetings++;
    ring_bells(me->board);
}

static bool all_arrived(const struct role *me)
{
    const struct seat *seats = me->board->seats;
    for (unsigned i = 0; i < me->board->roles; i++)
        if (seats[i].state != ROLE_ENDED && seats[i].meetings < seats[me->index].meetings)
            return false;
    return true;
}

void meet(struct role *me)
{
    arrive(me);
    while (!all_arrived(me))
        advance(me);
    if (me->setup->threaded)
        catch_up(me);
}

void meet_idle(struct role *me)
{
    arrive(me);
    while (!all_arrived(me))
        rest(me, -1);
    if (me->setup->threaded)
        catch_up(me);
}

void share(struct role *me, unsigned owner, void *data, size_t size)
{
    assert_true(size <= NOTES_SIZE);
    if (me->index == owner)
        memcpy(me->board->notes, data, size);
    meet(me);
    memcpy(data, me->board->notes, size);
    meet_idle(me);
}

void *take_commons(struct role *me, size_t size)
{
    void *memory = me->board->commons + me->commons_taken;
    me->commons_taken += (size + 63) / 64 * 64;
    assert_true(me->commons_taken <= COMMONS_SIZE);
    return memory;
}

void progress_in_lockstep(struct role *me, unsigned steps)
{
    meet_idle(me);
    for (unsigned turn = 0; turn < steps * me->board->roles; turn++) {
        if (turn % me->board->roles == me->index) {
            /* A worker that has been armed looks at every lane in its next progress. */
            plait_worker_arm(me->worker);
            plait_progress(me->worker);
        }
        meet_idle(me);
    }
}

static void await_state(struct role *me, unsigned other, enum role_state state)
{
    while (me->board->seats[other].state != state)
        rest(me, -1);
}

void await_end(struct role *me, unsigned other)
{
    await_state(me, other, ROLE_ENDED);
}

static bool is_asleep(pid_t process)
{
    char path[64];
    /* qemu-user makes up what a process finds in its own /proc/PID/stat. */
    assert_true(snprintf(path, sizeof path, "/proc/%d/task/%d/stat", process, process) > 0);
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    char state = 0;
    assert_int_equal(fscanf(file, "%*d (%*[^)]) %c", &state), 1);
    assert_int_equal(fclose(file), 0);
    return state == 'S';
}

void await_thread_sleep(pid_t thread)
{
    /* The kernel has no event for this. */
    while (!is_asleep(thread))
        usleep(100);
}

void await_sleep(struct role *me, unsigned other)
{
    await_thread_sleep(me->board->seats[other].process);
}

static void signal_role(struct role *me, unsigned other, int signal_number)
{
    pid_t process = me->board->seats[other].process;
    assert_true(process > 0);
    assert_int_equal(kill(process, signal_number), 0);
}

void kill_role(struct role *me, unsigned other)
{
    me->board->seats[other].doomed = true;
    signal_role(me, other, SIGKILL);
    await_end(me, other);
}

void stop_role(struct role *me, unsigned other)
{
    signal_role(me, other, SIGSTOP);
    await_state(me, other, ROLE_STOPPED);
}

void resume_role(struct role *me, unsigned other)
{
    me->board->seats[other].state = ROLE_RUNNING;
    signal_role(me, other, SIGCONT);
}

void wait_to_be_killed(struct role *me)
{
    arrive(me);
    for (;;)
        pause();
}
