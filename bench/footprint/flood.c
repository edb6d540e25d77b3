/* A sender with 2 GiB of messages, and a receiver that makes progress but takes none until the
 * sender has stalled. */
#include "footprint/footprint.h"

#include <stdlib.h>

#define TOTAL (2048 * MIB)

/* The sender has stalled once this many of its waits have timed out, with no news at the receiver.
 */
enum { STALLED_WAITS = 20, WAIT_MS = 10, WORDS_MAX = 512 };

struct flood {
    atomic_size_t sent, vain_waits;
    struct address receiver; /* It keeps those, which change, a long way from the rest. */
    const char *transport, *setting;
    size_t size;
};

static uint64_t word_of(size_t message, size_t index)
{
    return message * WORDS_MAX + index;
}

static void send_all(struct flood *flood)
{
    static plait_request requests[IN_FLIGHT];
    static uint64_t words[IN_FLIGHT][WORDS_MAX];
    plait_worker *worker = open_worker(open_context(flood->setting), NULL);
    plait_endpoint *endpoint = open_endpoint(worker, &flood->receiver);
    size_t count = TOTAL / flood->size;
    for (size_t message = 0; message < count + IN_FLIGHT; message++) {
        size_t slot = message % IN_FLIGHT;
        while (plait_wait(worker, &requests[slot], WAIT_MS) == PLAIT_PENDING)
            flood->vain_waits++;
        finish(worker, &requests[slot]);
        atomic_store_explicit(&flood->sent, message, memory_order_relaxed);
        for (size_t i = 0; i < flood->size / 8; i++)
            words[slot][i] = word_of(message, i);
        if (message < count)
            plait_tag_send(endpoint, message, plait_bytes(words[slot], flood->size),
                           &requests[slot]);
    }
    check(plait_worker_close(worker, PATIENCE_MS) == PLAIT_OK, NULL);
}

static void await_stall(struct flood *flood, plait_worker *worker)
{
    size_t sent = 0;
    size_t waits = 0;
    while (flood->sent < TOTAL / flood->size) {
        if (plait_wait(worker, NULL, WAIT_MS) == PLAIT_OK || flood->sent != sent ||
            sent < IN_FLIGHT) {
            sent = flood->sent;
            waits = flood->vain_waits;
        } else if (flood->vain_waits >= waits + STALLED_WAITS) {
            return;
        }
    }
}

static void receive_all(struct flood *flood, plait_worker *worker)
{
    plait_request request = PLAIT_REQUEST_INIT;
    uint64_t words[WORDS_MAX] = {0};
    for (size_t message = 0; message < TOTAL / flood->size; message++) {
        plait_tag_receive(worker, NULL, 0, PLAIT_TAG_ANY, plait_bytes(words, sizeof words),
                          &request);
        finish(worker, &request);
        const plait_tag_info *info = plait_request_tag_info(&request);
        bool sound = info->tag == message && info->size == flood->size;
        for (size_t i = 0; i < flood->size / 8; i++)
            sound &= words[i] == word_of(message, i);
        check(sound, "a message is damaged, or out of order");
    }
}

static void suffer(struct flood *flood)
{
    plait_worker *worker = open_worker(open_context(flood->setting), &flood->receiver);
    if (start_child() == 0) {
        send_all(flood);
        _Exit(EXIT_SUCCESS);
    }
    await_stall(flood, worker);
    receive_all(flood, worker);
    check(plait_worker_close(worker, PATIENCE_MS) == PLAIT_OK, NULL);
    await_children();
    report((double)usage_status("VmHWM:") / MIB, 128, "MiB",
           "a receiver's peak under 2 GiB of %zu B messages, %s", flood->size, flood->transport);
}

void measure_floods(void)
{
    for (size_t i = 0; i < 4; i++) {
        if (start_child() == 0) {
            struct flood *flood = share(sizeof *flood);
            flood->transport = i < 2 ? "shm" : "TCP";
            flood->setting = i < 2 ? "TRANSPORTS=shm" : "TRANSPORTS=tcp";
            flood->size = i % 2 ? 4 * KIB : 64;
            suffer(flood);
            _Exit(EXIT_SUCCESS);
        }
        await_children();
    }
}
