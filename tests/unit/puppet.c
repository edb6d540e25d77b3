/* The puppet of puppet.h. It writes the wire format from its description, with no code of the
 * library's but for integers and hashes. */
#include "puppet.h"

#include "base/siphash.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

enum { PATIENCE_MS = 20000 };

static uint16_t port_of(const plait_worker *worker)
{
    struct reader entries = pl_address_entries(&worker->engine.links.address);
    struct record_entry entry;
    while (pl_record_next(&entries, &entry))
        if (entry.transport == TRANSPORT_TCP)
            return (uint16_t)pl_load(entry.bytes, 2);
    return 0;
}

int puppet_dial(void **state)
{
    static const char *const settings[] = {"TRANSPORTS=tcp", "DEVICES=lo", "TCP_FAMILY=ipv4", NULL};
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    struct puppet *puppet = *state = calloc(1, sizeof *puppet);
    clearenv();
    assert_int_equal(plait_context_open(&options, &puppet->context), PLAIT_OK);
    assert_int_equal(plait_worker_open(puppet->context, NULL, &puppet->worker), PLAIT_OK);
    const uint8_t *address = plait_worker_address(puppet->worker, NULL);
    pl_siphash(address + ADDRESS_SECRET_AT, (const uint8_t[8]){PUPPET_ID}, 8, puppet->pass);
    return puppet_redial(puppet);
}

int puppet_redial(struct puppet *puppet)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(port_of(puppet->worker)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    puppet->fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(pl_sys_set_option(puppet->fd, IPPROTO_TCP, TCP_NODELAY, 1), 0);
    return connect(puppet->fd, (struct sockaddr *)&address, sizeof address);
}

int puppet_connect(void **state)
{
    assert_int_equal(puppet_dial(state), 0);
    struct puppet *puppet = *state;
    puppet_knock(puppet, WIRE_VERSION, plait_worker_id(puppet->worker));
    puppet_take_challenge(puppet);
    puppet_hello(puppet, PUPPET_ID);
    assert_int_equal(puppet_read(puppet).kind, PACKET_GREETING);
    assert_int_equal(puppet->body[0], GREETING_WELCOME);
    assert_int_equal(plait_endpoint_open_id(puppet->worker, PUPPET_ID, NULL, &puppet->endpoint),
                     PLAIT_OK);
    puppet_send(puppet, (struct packet){.size = 1, .kind = PACKET_GREETING},
                (uint8_t[]){GREETING_START});
    while (puppet->endpoint->flow.link->state != LINK_CONNECTED)
        assert_int_equal(plait_wait(puppet->worker, NULL, PATIENCE_MS), PLAIT_OK);
    return 0;
}

int puppet_close(void **state)
{
    struct puppet *puppet = *state;
    close(puppet->fd);
    plait_worker_close(puppet->worker, 0);
    plait_status status = plait_context_close(puppet->context);
    free(puppet);
    return status;
}

void puppet_write(struct puppet *puppet, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t part = puppet->cut ? pl_min(puppet->cut, size - done) : size - done;
        ssize_t written =
            send(puppet->fd, (const uint8_t *)bytes + done, part, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (written < 0 && errno != EAGAIN)
            return; /* the worker has hung up, as the test will find */
        done += written > 0 ? (size_t)written : 0;
        plait_progress(puppet->worker);
    }
}

void puppet_send(struct puppet *puppet, struct packet packet, const void *body)
{
    uint8_t *bytes = malloc(PACKET_HEADER + packet.size);
    uint8_t *at =
        pl_write(pl_write(pl_write(bytes, 4, packet.size), 2, packet.kind), 2, packet.flags);
    at = pl_write(pl_write(at, 8, packet.acknowledged), 8, packet.credit);
    at = pl_write(pl_write(at, 8, packet.position), 8, packet.fetch);
    pl_write_bytes(at, body, packet.size);
    puppet_write(puppet, bytes, PACKET_HEADER + packet.size);
    free(bytes);
}

uint8_t *puppet_prove(struct puppet *puppet, enum proof_purpose purpose, uint8_t *proof)
{
    puppet->claim[0] = (uint8_t)purpose;
    memset(proof, 0, PROOF_SIZE);
    pl_siphash(puppet->pass, puppet->claim, sizeof puppet->claim, proof);
    return proof + PROOF_SIZE;
}

void puppet_greet(struct puppet *puppet, const uint8_t *greeting, const uint8_t *end)
{
    puppet_send(puppet, (struct packet){.size = (size_t)(end - greeting), .kind = PACKET_GREETING},
                greeting);
}

void puppet_knock(struct puppet *puppet, unsigned version, plait_id target)
{
    memset(puppet->claim, 0, sizeof puppet->claim);
    uint8_t *nonce = pl_write(pl_write(puppet->claim + 1, 8, target), 8, PUPPET_ID);
    memset(nonce, 'n', 16);
    uint8_t knock[128] = {GREETING_KNOCK, 'p', 'l', 'i', 't'};
    uint8_t *at = pl_write(pl_write(knock + 5, 2, version), 2, version);
    at = pl_write_bytes(at, puppet->claim + 1, 16 + 16);
    puppet_greet(puppet, knock, puppet_prove(puppet, PROOF_KNOCK, at));
}

void puppet_take_challenge(struct puppet *puppet)
{
    uint8_t proof[PROOF_SIZE];
    assert_int_equal(puppet_read(puppet).size, 3 + 16 + PROOF_SIZE);
    assert_int_equal(puppet->body[0], GREETING_CHALLENGE);
    memcpy(puppet->claim + 1 + 16 + 16, puppet->body + 3, 16);
    puppet_prove(puppet, PROOF_CHALLENGE, proof);
    assert_memory_equal(puppet->body + 3 + 16, proof, sizeof proof);
}

void puppet_hello(struct puppet *puppet, plait_id id)
{
    uint8_t hello[256] = {GREETING_HELLO};
    uint8_t *terms = puppet_prove(puppet, PROOF_ANSWER, hello + 1);
    uint8_t *rest =
        pl_write(pl_write(pl_write(pl_write(terms, 8, 0), 4, PUPPET_WINDOW), 8, 1), 1, 0);
    uint8_t *address = rest + 8 + 4 + 1;
    pl_write(pl_write(pl_write(address, 1, 1), 2, ADDRESS_HEAD + RECORD_CHECK), 8, id);
    puppet_greet(puppet, hello,
                 pl_write(address + ADDRESS_HEAD, 4, pl_hash_bytes(address, ADDRESS_HEAD)));
}

void puppet_expect_refusal(struct puppet *puppet, const char *reason)
{
    struct packet packet = puppet_read(puppet);
    assert_int_equal(packet.kind, PACKET_GREETING);
    assert_int_equal(puppet->body[0], GREETING_REFUSE);
    puppet->body[packet.size] = '\0';
    assert_contains((const char *)puppet->body, reason);
    assert_int_equal(puppet_read(puppet).kind, 0);
}

void puppet_frame(struct puppet *puppet, unsigned type, uint64_t word, const uint64_t *words,
                  size_t count)
{
    uint8_t frame[FRAME_HEADER + 64];
    uint8_t *at = pl_write(pl_write(pl_write(frame, 4, 8 * count), 4, type), 8, word);
    for (size_t i = 0; i < count; i++)
        at = pl_write(at, 8, words[i]);
    struct packet packet = {.size = (size_t)(at - frame),
                            .kind = PACKET_FRAMES,
                            .credit = PUPPET_WINDOW,
                            .position = puppet->sent};
    puppet->sent += packet.size;
    puppet_send(puppet, packet, frame);
}

/* Runs the worker until the puppet's socket is readable, or neither has done anything for so long.
 */
static bool await_bytes(struct puppet *puppet, int timeout_ms)
{
    struct pollfd fds[] = {{puppet->fd, POLLIN, 0}, {plait_worker_fd(puppet->worker), POLLIN, 0}};
    do {
        do
            plait_progress(puppet->worker);
        while (plait_worker_arm(puppet->worker) == PLAIT_PENDING);
    } while (poll(fds, 2, timeout_ms) > 0 && !fds[0].revents);
    return fds[0].revents;
}

static bool read_bytes(struct puppet *puppet, uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        assert_true(await_bytes(puppet, PATIENCE_MS));
        ssize_t got = read(puppet->fd, bytes + done, size - done);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

struct packet puppet_read(struct puppet *puppet)
{
    uint8_t header[PACKET_HEADER];
    if (!read_bytes(puppet, header, sizeof header))
        return (struct packet){0};
    struct packet packet = {.size = pl_load(header, 4),
                            .kind = (enum packet_kind)pl_load(header + 4, 2),
                            .flags = (unsigned)pl_load(header + 6, 2),
                            .acknowledged = pl_load(header + 8, 8),
                            .credit = pl_load(header + 16, 8),
                            .position = pl_load(header + 24, 8),
                            .fetch = pl_load(header + 32, 8)};
    assert_true(packet.size <= sizeof puppet->body &&
                read_bytes(puppet, puppet->body, packet.size));
    if (packet.kind == PACKET_FRAMES) {
        assert_int_equal(packet.position, puppet->received);
        puppet->received += packet.size;
    }
    return packet;
}

bool puppet_hears_nothing(struct puppet *puppet)
{
    return !await_bytes(puppet, 50);
}
