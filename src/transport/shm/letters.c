/* A shared-memory lane's Unix socket. It carries the greetings, the memory files and wake-ups, and
 * its closing is how the peer's death shows: there is no timeout. */
#include "base/bytes.h"
#include "transport/shm/shm.h"

#include <errno.h>
#include <stdlib.h>

enum { LETTER_MAX = 1 + INTRO_SIZE + GREETING_MAX, LETTERS_PER_RUN = 64, WAKE_TRIES = 4 };

#define RETRY_DELAY (10 * MILLISECOND)

union file_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(INTRO_FILES_MAX * sizeof(int))];
};

struct letter {
    uint8_t bytes[LETTER_MAX];
    size_t size;
    int files[INTRO_FILES_MAX];
    size_t file_count;
};

static ssize_t post(const struct shm_lane *lane, struct letter *letter)
{
    union file_space space = {0};
    struct iovec piece = {letter->bytes, letter->size};
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1};
    if (letter->file_count > 0) {
        size_t size = letter->file_count * sizeof(int);
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(size);
        space.header.cmsg_len = CMSG_LEN(size);
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(space.bytes + CMSG_LEN(0), letter->files, size);
    }
    return pl_sys_send(lane->watch.fd, &message);
}

/* A socket that is full will wake its reader anyway, and a closed one has none. A kernel that lacks
 * memory for the letter is asked again: first at once, since the timer needs a progress that a
 * sender whose send has ended need not make. */
void pl_shm_send_wake(struct shm_lane *lane)
{
    uint8_t kind = LETTER_WAKE;
    struct iovec piece = {&kind, 1};
    for (int i = 0; i < WAKE_TRIES; i++) {
        ssize_t sent =
            pl_sys_send(lane->watch.fd, &(struct msghdr){.msg_iov = &piece, .msg_iovlen = 1});
        if (sent != -ENOMEM && sent != -ENOBUFS)
            return;
    }
    pl_timer_start(&lane->lane.site->loop, &lane->rewake, RETRY_DELAY);
}

/* Not at the dial, or each that waits for a busy peer would hold a second descriptor. */
static int make_segment(struct shm_lane *lane)
{
    lane->segment_file = pl_segment_create("plait-rings", sizeof(struct segment));
    return lane->segment_file < 0 ? lane->segment_file : pl_shm_attach(lane, lane->segment_file);
}

static int write_intro(struct shm_lane *lane, struct letter *letter)
{
    /* The cookie is new, so the parent of a forked worker cannot pass for it. */
    int result = pl_sys_random(&lane->cookie);
    if (result == 0)
        result = pl_shm_bell_open(lane->shm);
    if (result == 0 && lane->dialed && !lane->segment)
        result = make_segment(lane);
    uint8_t *at = pl_write(letter->bytes, 1, LETTER_INTRO);
    at = pl_write(at, 1, lane->bit);
    at = pl_write(at, 1, lane->shm->has_barrier);
    at = pl_write(at, 8, (uintptr_t)&lane->cookie);
    pl_write(at, 8, lane->cookie);
    letter->size = 1 + INTRO_SIZE;
    letter->files[0] = lane->shm->bell_file;
    letter->files[1] = lane->segment_file;
    letter->file_count = lane->dialed ? 2 : 1;
    return result;
}

static void keep_for_retry(struct shm_lane *lane, const void *greeting, size_t size)
{
    if (greeting != lane->unsent) {
        free(lane->unsent);
        lane->unsent = malloc(size);
        lane->unsent_size = size;
        if (!lane->unsent) {
            pl_shm_break(lane, ENOMEM);
            return;
        }
        memcpy(lane->unsent, greeting, size);
    }
    pl_timer_start(&lane->lane.site->loop, &lane->retry, RETRY_DELAY);
}

/* These are said only to a peer that has proven itself, so the files go with them. */
static bool introduces(const uint8_t *greeting, size_t size)
{
    return size > 0 && (greeting[0] == GREETING_HELLO || greeting[0] == GREETING_WELCOME);
}

/* A greeting may have to wait for busy peers: for room in this one's backlog, or for any to
 * take in their files, since a user may have only RLIMIT_NOFILE of those on the way (unix(7)). */
void pl_shm_greet(struct lane *base, const void *greeting, size_t size)
{
    struct shm_lane *lane = pl_shm_lane(base);
    struct letter letter = {.bytes = {LETTER_GREETING}, .size = 1};
    bool is_intro = introduces(greeting, size);
    ssize_t result = is_intro ? write_intro(lane, &letter) : 0;
    memcpy(letter.bytes + letter.size, greeting, size);
    letter.size += size;
    if (result == 0 && lane->connected)
        result = post(lane, &letter);
    if ((result == 0 && !lane->connected) || result == -ETOOMANYREFS) {
        keep_for_retry(lane, greeting, size);
        return;
    }
    free(lane->unsent);
    lane->unsent = NULL;
    pl_timer_stop(&lane->retry);
    if (is_intro)
        pl_sys_close(&lane->segment_file);
    /* If the peer has gone, reading will tell, after what it sent. */
    if (result < 0 && result != -EPIPE && result != -ECONNRESET)
        pl_shm_break(lane, (int)-result);
}

/* Returns the letter's size, 0 at the end, or a negated errno value. */
static ssize_t fetch(const struct shm_lane *lane, struct letter *letter)
{
    union file_space space;
    struct iovec piece = {letter->bytes, sizeof letter->bytes};
    struct msghdr message = {
        .msg_iov = &piece, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
    ssize_t size = pl_sys_receive(lane->watch.fd, &message);
    letter->file_count = 0;
    if (size < 0)
        return size;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        letter->file_count =
            pl_min((header->cmsg_len - CMSG_LEN(0)) / sizeof(int), INTRO_FILES_MAX);
        memcpy(letter->files, space.bytes + CMSG_LEN(0), letter->file_count * sizeof(int));
    }
    letter->size = (size_t)size;
    /* The kernel drops the files that this process has no descriptors for. */
    return message.msg_flags & MSG_CTRUNC  ? -EMFILE
           : message.msg_flags & MSG_TRUNC ? -EPROTO
                                           : size;
}

static int read_intro(struct shm_lane *lane, const struct letter *letter, struct reader *reader)
{
    lane->their_bit = (unsigned)pl_read(reader, 1) % BELL_BITS;
    lane->peer_has_barrier = pl_read(reader, 1);
    uint64_t place = pl_read(reader, 8);
    uint64_t cookie = pl_read(reader, 8);
    if (reader->overrun || letter->file_count != (lane->dialed ? 1 : 2))
        return -EPROTO;
    int result = pl_shm_bell_open(lane->shm);
    if (result == 0)
        result = pl_segment_map(letter->files[0], sizeof(struct bell), (void **)&lane->their_bell);
    if (result == 0 && !lane->dialed)
        result = pl_shm_attach(lane, letter->files[1]);
    if (result == 0)
        pl_shm_probe(lane, place, cookie);
    return result;
}

static int open_letter(struct shm_lane *lane, const struct letter *letter)
{
    struct reader reader = pl_reader(letter->bytes, letter->size);
    uint64_t kind = pl_read(&reader, 1);
    if (kind == LETTER_WAKE)
        return 0;
    if (kind == LETTER_INTRO ? lane->their_bell != NULL
                             : kind != LETTER_GREETING || introduces(reader.at, reader.left))
        return -EPROTO;
    int result = kind == LETTER_INTRO ? read_intro(lane, letter, &reader) : 0;
    if (result == 0)
        lane->lane.site->handlers->greeting(&lane->lane, reader.at, reader.left);
    return result;
}

/* What the peer published before it went is still delivered. A ring holds a bounded amount, so
 * one that keeps giving has a writer that is not Plait. */
static void hang_up(struct shm_lane *lane)
{
    enum reading reading = READ_ON;
    uint64_t limit = lane->reader.position + RING_LARGEST;
    lane->hung_up = true;
    pl_watch_set(&lane->lane.site->loop, &lane->watch, 0);
    while (pl_list_linked(&lane->group_node) && reading != READ_STOP &&
           lane->reader.position <= limit && pl_ring_readable(&lane->reader))
        reading = pl_ring_read(&lane->reader, &lane->lane);
    lane->lane.site->handlers->failed(
        &lane->lane, PLAIT_ERR_PEER_LOST,
        lane->dialed && !lane->their_bell
            ? "the peer has gone, or has turned it down and says why with PLAIT_LOG=info"
            : "the peer's end was closed");
}

void pl_shm_read_letters(struct watch *watch, uint32_t events)
{
    struct shm_lane *lane = CONTAINER_OF(watch, struct shm_lane, watch);
    for (int i = 0; i < LETTERS_PER_RUN && !lane->closed && !lane->error; i++) {
        struct letter letter;
        ssize_t size = fetch(lane, &letter);
        ssize_t result = size > 0 ? open_letter(lane, &letter) : size;
        for (size_t file = 0; file < letter.file_count; file++)
            pl_sys_close(&letter.files[file]);
        if (size == 0) {
            hang_up(lane);
            return;
        }
        if (size == -EAGAIN || (size == 1 && result == 0 && !(events & EPOLLHUP)))
            return;
        /* A peer that left wake-ups unread causes one ECONNRESET, ahead of its last letters. */
        if (result < 0 && result != -ECONNRESET)
            pl_shm_break(lane, (int)-result);
    }
}
