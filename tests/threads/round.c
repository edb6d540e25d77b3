/* The steps of a strand's round, each of which checks all that it moves. */
#include "strand.h"

#include <stdlib.h>
#include <string.h>

enum { BURST = 4 };

/* What a message is for. With the strand's index it makes a tag, and no tag is 0. */
enum purpose { NUMBERED = 1, QUESTION, ANSWER, STREAMED, PUT, RACING, PARTING, UNWANTED };

struct question {
    unsigned strand, round;
};

/* A question whose answer is on its way. */
struct answer {
    plait_request request;
    struct loom *loom;
    plait_worker *worker;
    const plait_am *am;
    struct question question;
    unsigned char bytes[];
};

static uint64_t tag_of(unsigned strand, enum purpose purpose)
{
    return (uint64_t)purpose << 8 | strand;
}

static uint64_t seed_of(unsigned role, uint64_t tag, uint64_t number)
{
    return number << 24 | tag << 8 | role;
}

static const struct role *role_of(const struct strand *strand)
{
    return strand->loom->party.me;
}

/* Every protocol of both transports comes up, and the short ones most. */
static size_t next_size(struct strand *strand)
{
    static const size_t limits[] = {48,   48,   48,   48,   48,   48,   48,    48,
                                    1024, 1024, 1024, 1024, 8192, 8192, 65536, SIZE_LIMIT};
    size_t limit = limits[random_below(&strand->common, COUNT(limits))];
    return 1 + random_below(&strand->common, limit);
}

static struct operation *new_payload(struct strand *strand, enum purpose purpose, size_t size,
                                     uint64_t number)
{
    struct operation *operation = operation_new(strand, size);
    payload_fill(operation->bytes, size,
                 seed_of(role_of(strand)->index, tag_of(strand->index, purpose), number));
    return operation;
}

static void end_well(struct operation *operation)
{
    if (operation_await(operation) != PLAIT_OK)
        fail_msg("an operation failed: %s", plait_request_error(&operation->request));
    free(operation);
}

static void end_with_payload(struct operation *operation, unsigned author, enum purpose purpose,
                             uint64_t number)
{
    if (operation_await(operation) == PLAIT_OK)
        payload_check(operation->bytes, operation->buffer.size,
                      seed_of(author, tag_of(operation->strand->index, purpose), number));
    end_well(operation);
}

/* Tagged messages name their worker, which in a pool is seldom the receiving strand's own. */
static plait_worker *matching_worker(const struct strand *strand)
{
    return party_worker_at(&strand->loom->party, strand->index % strand->loom->seen_there);
}

static struct operation *send_on(struct strand *strand, plait_endpoint *endpoint,
                                 enum purpose purpose, size_t size, uint64_t number,
                                 bool synchronous)
{
    struct operation *send = new_payload(strand, purpose, size, number);
    send->started = (synchronous ? plait_tag_send_sync : plait_tag_send)(
        part_of(endpoint, strand->index % strand->loom->seen_here), tag_of(strand->index, purpose),
        send->buffer, &send->request);
    return send;
}

static struct operation *receive_at(struct strand *strand, plait_worker *worker,
                                    enum purpose purpose, size_t size)
{
    struct operation *receive = operation_new(strand, size);
    receive->started = plait_tag_receive(worker, NULL, tag_of(strand->index, purpose),
                                         PLAIT_TAG_EXACT, receive->buffer, &receive->request);
    return receive;
}

void exchange_tagged(struct strand *strand, void (*meanwhile)(struct strand *))
{
    struct operation *sends[BURST];
    struct operation *receives[BURST];
    uint64_t first = (uint64_t)strand->round * BURST;
    for (unsigned i = 0; i < BURST; i++) {
        size_t size = next_size(strand);
        sends[i] = send_on(strand, strand->loom->party.endpoint, NUMBERED, size, first + i,
                           random_below(&strand->own, 8) == 0);
        receives[i] = receive_at(strand, matching_worker(strand), NUMBERED, size);
    }
    meanwhile(strand);
    for (unsigned i = 0; i < BURST; i++) {
        end_with_payload(receives[i], role_of(strand)->partner, NUMBERED, first + i);
        end_well(sends[i]);
    }
}

static void answer_sent(plait_request *request, plait_status status)
{
    struct answer *answer = request->user_data;
    callback_begins(answer->loom);
    assert_ok(status);
    callback_ends(answer->loom);
    free(answer);
}

/* Sends the payload back, with the request that has fetched it or with a new one. */
static void send_answer(struct answer *answer)
{
    plait_worker *worker = answer->worker;
    const plait_am *am = answer->am;
    uint64_t tag = tag_of(answer->question.strand, ANSWER);
    plait_endpoint *back;
    assert_ok(plait_am_reply_endpoint(worker, am, &back));
    answer->request.callback = answer_sent;
    plait_status status =
        plait_tag_send(back, tag, plait_bytes(answer->bytes, am->size), &answer->request);
    if (status != PLAIT_PENDING)
        answer_sent(&answer->request, status);
    plait_am_release(worker, am);
}

static void question_fetched(plait_request *request, plait_status status)
{
    struct answer *answer = request->user_data;
    struct loom *loom = answer->loom;
    callback_begins(loom);
    assert_ok(status);
    send_answer(answer);
    callback_ends(loom);
}

void echo(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct loom *loom = user_data;
    callback_begins(loom);
    struct answer *answer = allocate(1, sizeof *answer + am->size);
    answer->loom = loom;
    answer->worker = worker;
    assert_int_equal(am->header_size, sizeof answer->question);
    memcpy(&answer->question, am->header, sizeof answer->question);
    assert_in_range(answer->question.strand, 0, THREADS - 1);
    assert_int_equal(loom->strands[answer->question.strand].active_messages++,
                     answer->question.round);

    assert_ok(plait_am_keep(worker, am, &answer->am));
    plait_request_init(&answer->request, question_fetched, answer);
    plait_status status = plait_am_receive(
        worker, answer->am, plait_bytes(answer->bytes, answer->am->size), &answer->request);
    if (status != PLAIT_PENDING)
        question_fetched(&answer->request, status);
    callback_ends(loom);
}

void exchange_active(struct strand *strand)
{
    const struct party *party = &strand->loom->party;
    struct question question = {strand->index, strand->round};
    size_t size = next_size(strand);
    struct operation *answer = receive_at(strand, party_worker(party), ANSWER, size);
    struct operation *send = new_payload(strand, QUESTION, size, strand->round);
    send->started = plait_am_send(party->endpoint, ECHO_ID, &question, sizeof question,
                                  send->buffer, &send->request);
    end_well(send);
    end_with_payload(answer, party->me->index, QUESTION, strand->round);
}

void exchange_on_stream(struct strand *strand)
{
    size_t size = next_size(strand);
    struct operation *send = new_payload(strand, STREAMED, size, strand->round);
    struct operation *receive = operation_new(strand, size);
    send->started = plait_stream_send(strand->stream, send->buffer, &send->request);
    receive->started = plait_stream_receive_all(strand->stream, receive->buffer, &receive->request);
    end_with_payload(receive, role_of(strand)->partner, STREAMED, strand->round);
    end_well(send);
}

static void flush_or_fence(struct strand *strand)
{
    const struct party *party = &strand->loom->party;
    /* A full flush waits for other strands' sends, and so for their partners. If both roles made
     * them, two could wait for each other. */
    size_t choice = random_below(&strand->own, party->me->index == 0 ? 3 : 2);
    if (choice == 0) {
        assert_ok(plait_endpoint_fence(party->endpoint));
        return;
    }
    struct operation *flush = operation_new(strand, 0);
    flush->started = choice == 1 ? plait_endpoint_flush_accesses(party->endpoint, &flush->request)
                                 : plait_endpoint_flush(party->endpoint, &flush->request);
    end_well(flush);
}

void put_and_get(struct strand *strand)
{
    const struct party *party = &strand->loom->party;
    const plait_key *key = strand->loom->keys[strand->round % REGIONS];
    /* Two of the target's workers never write one zone: their order would pass through this
     * process, where the target's ThreadSanitizer cannot follow it. */
    unsigned zone = strand->index * WORKERS_MAX + party_index(party, party_worker(party));
    size_t offset = ZONES_START + (size_t)zone * SIZE_LIMIT;
    size_t size = next_size(strand);
    struct operation *put = new_payload(strand, PUT, size, strand->round);
    put->started = plait_put(party->endpoint, key, offset, put->buffer, &put->request);
    flush_or_fence(strand);
    struct operation *get = operation_new(strand, size);
    get->started = plait_get(party->endpoint, key, offset, get->buffer, &get->request);
    end_with_payload(get, party->me->index, PUT, strand->round);
    end_well(put);
}

void add_one(struct strand *strand)
{
    for (unsigned region = 0; region < REGIONS; region++) {
        uint64_t word = 0;
        struct operation *add = operation_new(strand, 0);
        add->started = plait_atomic(strand->loom->party.endpoint, strand->loom->keys[region], 0,
                                    PLAIT_ATOMIC_ADD, sizeof word, 1, 0, &word, &add->request);
        end_well(add);
        strand->fetched[region] += word;
    }
}

/* A receive is canceled about when its message comes, which then goes to the next. */
static void race_a_receive(struct strand *strand)
{
    size_t size = next_size(strand);
    plait_worker *worker = matching_worker(strand);
    struct operation *receive = receive_at(strand, worker, RACING, size);
    struct operation *send =
        send_on(strand, strand->loom->party.endpoint, RACING, size, strand->round, false);
    plait_status status = plait_cancel(worker, &receive->request);
    assert_ok_or(status, PLAIT_ERR_BUSY);
    if (status == PLAIT_OK) {
        assert_status(operation_end(receive), PLAIT_ERR_CANCELED);
        receive = receive_at(strand, worker, RACING, size);
    }
    end_with_payload(receive, role_of(strand)->partner, RACING, strand->round);
    end_well(send);
}

void race_cancels(struct strand *strand)
{
    const struct party *party = &strand->loom->party;
    race_a_receive(strand);
    struct operation *send = send_on(strand, party->endpoint, UNWANTED, next_size(strand), 0, true);
    unsigned part = strand->index % strand->loom->seen_here;
    assert_ok_or(plait_cancel(party_worker_at(party, part % party->workers), &send->request),
                 PLAIT_PENDING);
    assert_status(operation_end(send), PLAIT_ERR_CANCELED);
}

void open_and_close(struct strand *strand)
{
    const struct party *party = &strand->loom->party;
    plait_endpoint *aborted = party_connect(party, party->me->partner, NULL);
    plait_endpoint *closed = party_connect(party, party->me->partner, NULL);
    size_t size = next_size(strand);
    struct operation *lost = send_on(strand, aborted, UNWANTED, next_size(strand), 0, true);
    struct operation *send = send_on(strand, closed, PARTING, size, strand->round, false);
    struct operation *receive = receive_at(strand, matching_worker(strand), PARTING, size);
    struct operation *close = operation_new(strand, 0);
    close->started = plait_endpoint_close(closed, PLAIT_FOREVER, &close->request);
    plait_endpoint_abort(aborted);
    assert_status(operation_end(lost), PLAIT_ERR_CANCELED);
    end_with_payload(receive, party->me->partner, PARTING, strand->round);
    end_well(close);
    end_well(send);
}
