/* Closing by force at every stage of every protocol. Each send's buffer is overwritten or unmapped
 * the moment that it ends, so a receive that succeeds with late bytes fails its payload check. */
#include "support/support.h"

#include <sys/mman.h>

enum { VICTIMS_MAX = 1000, UNMAP_STEPS_MAX = 3 };

/* Sent on another endpoint, before and after the sends that are aborted. */
static const struct message before = {.tag = VICTIMS_MAX, .size = 300 * KIB};
static const struct message after = {.tag = VICTIMS_MAX + 1, .size = 100};

struct trial {
    struct message victim; /* Sent `count` times, with tags from 0. */
    size_t count;
    bool posted;    /* The receives are waiting. */
    bool racing;    /* The receiver makes progress freely. Otherwise it is away at the abort. */
    unsigned steps; /* Of progress before the abort. */
    unsigned lone_steps; /* That the sender makes after those. */
};

static struct message victim(const struct trial *trial, size_t index)
{
    struct message message = trial->victim;
    message.tag = index;
    return message;
}

static void abort_sends(struct role *me, const struct trial *trial)
{
    plait_endpoint *endpoint = open_endpoint(me, RECEIVER, NULL);
    struct transfer *sends[VICTIMS_MAX] = {NULL};
    meet_idle(me);
    struct transfer *first = start_send(me->endpoint, before);
    for (size_t i = 0; i < trial->count; i++)
        sends[i] = start_send(endpoint, victim(trial, i));
    struct transfer *last = start_send(me->endpoint, after);
    if (trial->racing)
        for (unsigned i = 0; i < trial->steps; i++)
            plait_progress(me->worker);
    else
        progress_in_lockstep(me, trial->steps);
    for (unsigned i = 0; i < trial->lone_steps; i++)
        plait_progress(me->worker);

    plait_endpoint_abort(endpoint);
    bool completed[VICTIMS_MAX] = {false};
    for (size_t i = 0; i < trial->count; i++) {
        plait_status status = end_transfer(me, sends[i]);
        completed[i] = status == PLAIT_OK;
        assert_ok_or(status, PLAIT_ERR_CANCELED);
    }
    meet(me);
    assert_ok(end_transfer(me, first));
    assert_ok(end_transfer(me, last));
    share(me, SENDER, completed, sizeof completed);
}

/* Whether the message came whole. It may also have come in part, or not at all. */
static bool settle_receive(struct role *me, struct transfer *receive, struct message message)
{
    if (plait_cancel(me->worker, &receive->request) != PLAIT_OK)
        return end_receive_unless(me, receive, message, PLAIT_ERR_PEER_CLOSED);
    assert_status(end_transfer(me, receive), PLAIT_ERR_CANCELED);
    return false;
}

static void receive_aborted_sends(struct role *me, const struct trial *trial)
{
    struct transfer *receives[VICTIMS_MAX] = {NULL};
    for (size_t i = 0; trial->posted && i < trial->count; i++)
        receives[i] = expect_message(me, victim(trial, i));
    meet_idle(me);
    if (trial->racing) {
        meet(me);
    } else {
        progress_in_lockstep(me, trial->steps);
        meet_idle(me);
    }
    receive_message(me, before);
    receive_message(me, after);

    bool completed[VICTIMS_MAX];
    share(me, SENDER, completed, sizeof completed);
    for (size_t i = 0; i < trial->count; i++) {
        struct message message = victim(trial, i);
        struct transfer *receive = receives[i] ? receives[i] : expect_message(me, message);
        assert_true(settle_receive(me, receive, message) || !completed[i]);
    }
}

static void run_trial(struct role *me, struct trial trial)
{
    if (me->index == SENDER)
        abort_sends(me, &trial);
    else
        receive_aborted_sends(me, &trial);
    meet(me);
}

static void abort_at_each_stage(struct role *me, enum protocol protocol, bool synchronous)
{
    static const struct trial stages[] = {
        {.steps = 0},
        {.steps = 2},
        {.steps = 0, .posted = true},
        {.steps = 1, .posted = true},
        {.steps = 2, .posted = true},
        {.steps = 3, .posted = true},
        {.steps = 5, .posted = true},
        {.steps = 3, .posted = true, .racing = true},
        {.steps = 100, .posted = true, .racing = true},
        {.steps = 100, .racing = true},
    };
    size_t size = connect_roles(me).of[protocol];
    size_t count = 1 + 3 * MIB / size;
    for (size_t i = 0; i < COUNT(stages); i++) {
        struct trial trial = stages[i];
        trial.victim = (struct message){.size = size, .serial = i, .synchronous = synchronous};
        trial.count = count < VICTIMS_MAX ? count : VICTIMS_MAX;
        run_trial(me, trial);
    }
}

/* All of a message this short can be on its way, by reference, when its buffer is taken back. */
static void abort_a_short_rendezvous_that_is_under_way(struct role *me)
{
    connect_roles(me);
    for (unsigned step = 0; step < 12; step++) {
        struct message message = {.size = 256 * KIB, .serial = step};
        run_trial(me, (struct trial){.victim = message,
                                     .count = 1,
                                     .posted = true,
                                     .steps = step % 3,
                                     .lone_steps = 10});
    }
}

static void abort_inline_sends(struct role *me)
{
    abort_at_each_stage(me, INLINE, false);
}

static void abort_eager_sends(struct role *me)
{
    abort_at_each_stage(me, EAGER, false);
}

static void abort_fragmented_sends(struct role *me)
{
    abort_at_each_stage(me, FRAGMENTS, false);
}

static void abort_synchronous_sends(struct role *me)
{
    abort_at_each_stage(me, FRAGMENTS, true);
}

static void abort_rendezvous(struct role *me)
{
    abort_at_each_stage(me, RENDEZVOUS, false);
}

static void abort_while_connecting(struct role *me)
{
    run_trial(me, (struct trial){.victim.size = 100, .count = 10, .posted = true});
}

static void abort_and_unmap(struct role *me, size_t size, unsigned steps)
{
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(data, MAP_FAILED);
    payload_fill(data, size, steps);
    plait_endpoint *endpoint = open_endpoint(me, RECEIVER, NULL);
    plait_request request = PLAIT_REQUEST_INIT;
    assert_status(plait_tag_send(endpoint, 0, plait_bytes(data, size), &request), PLAIT_PENDING);
    progress_in_lockstep(me, steps);
    /* The last trial also fills the lane, so that the abort finds a write half done. */
    while (steps == UNMAP_STEPS_MAX && plait_progress(me->worker) != 0)
        continue;
    plait_endpoint_abort(endpoint);
    assert_ok_or(finish(me, &request), PLAIT_ERR_CANCELED);
    assert_int_equal(munmap(data, size), 0);
}

/* A copy that finds the sender's memory gone fails that receive, and not the link. */
static void the_buffer_is_unmapped_after_an_abort(struct role *me)
{
    size_t size = connect_roles(me).of[RENDEZVOUS] + 24 * MIB;
    for (unsigned steps = 0; steps <= UNMAP_STEPS_MAX; steps++) {
        if (me->index == SENDER) {
            abort_and_unmap(me, size, steps);
            meet_idle(me);
            send_message(me, after);
        } else {
            struct transfer *receive = start_receive(me, NULL, 0, PLAIT_TAG_EXACT, size);
            progress_in_lockstep(me, steps);
            meet_idle(me);
            receive_message(me, after);
            bool canceled = plait_cancel(me->worker, &receive->request) == PLAIT_OK;
            if (finish(me, &receive->request) == PLAIT_OK)
                payload_check(receive->buffer.data, size, steps);
            else
                assert_status(plait_request_status(&receive->request),
                              canceled ? PLAIT_ERR_CANCELED : PLAIT_ERR_PEER_CLOSED);
            end_transfer(me, receive);
        }
        meet(me);
    }
}

static void an_abort_cancels_flushes_and_named_receives(struct role *me)
{
    connect_roles(me);
    if (me->index == SENDER) {
        struct transfer *any = start_receive(me, NULL, 1, PLAIT_TAG_EXACT, 8);
        struct transfer *pending[] = {
            start_receive(me, me->endpoint, 1, PLAIT_TAG_EXACT, 8),
            start_send(me->endpoint, (struct message){.tag = 2, .synchronous = true}),
            start_flush(me->endpoint),
        };
        abort_endpoint(me, me->endpoint);
        for (size_t i = 0; i < COUNT(pending); i++)
            assert_int_equal(pending[i]->callbacks, 0);
        for (size_t i = 0; i < COUNT(pending); i++)
            assert_status(end_transfer(me, pending[i]), PLAIT_ERR_CANCELED);
        cancel_receive(me, any);
        assert_int_equal(me->failure.calls, 0);
    }
    meet_idle(me);
}

static const struct scenario scenarios[] = {
    {SCENARIO(abort_a_short_rendezvous_that_is_under_way)},
    {SCENARIO(abort_inline_sends)},
    {SCENARIO(abort_eager_sends)},
    {SCENARIO(abort_fragmented_sends)},
    {SCENARIO(abort_synchronous_sends)},
    {SCENARIO(abort_rendezvous)},
    {SCENARIO(abort_while_connecting)},
    {SCENARIO(the_buffer_is_unmapped_after_an_abort)},
    {SCENARIO(an_abort_cancels_flushes_and_named_receives)},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
