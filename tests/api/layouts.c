/* Buffers that are not contiguous: every pairing of layouts in every protocol, and callbacks that
 * give little or fail. */
#include "support/shape.h"
#include "support/support.h"

enum { TAG = 3 };

struct trial {
    enum shape from, to;
    size_t size, capacity;
    bool expected, synchronous;
    size_t pack_failure, unpack_failure; /* One past the offset, or 0 for none. */
};

/* Returns how this role's operation ended. */
static plait_status run_trial(struct role *me, struct trial trial)
{
    bool sends = me->index == SENDER;
    struct shaped *shaped =
        shaped_new(sends ? trial.from : trial.to, sends ? trial.size : trial.capacity);
    shaped->failure = (sends ? trial.pack_failure : trial.unpack_failure) - 1;
    if (sends) {
        shaped_fill(shaped);
        meet(me);
        (trial.synchronous ? plait_tag_send_sync : plait_tag_send)(
            me->endpoint, TAG, shaped_buffer(shaped), &shaped->request);
        return shaped_end(me, shaped, 0);
    }
    if (!trial.expected) {
        meet(me);
        assert_int_equal(await_message(me, TAG).size, trial.size);
    }
    plait_tag_receive(me->worker, NULL, TAG, PLAIT_TAG_EXACT, shaped_buffer(shaped),
                      &shaped->request);
    if (trial.expected)
        meet(me);
    size_t received = trial.size < trial.capacity ? trial.size : trial.capacity;
    return shaped_end(me, shaped, trial.pack_failure || trial.unpack_failure ? 0 : received);
}

/* A multiple of SHAPE_BLOCK that goes by the protocol. */
static size_t size_for(const struct sizes *sizes, enum protocol protocol)
{
    size_t size = protocol == RENDEZVOUS ? sizes->of[FRAGMENTS] + 300 * KIB : sizes->of[protocol];
    return size - size % SHAPE_BLOCK;
}

static void every_pairing_in_every_protocol(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned i = 0; i < SHAPES * SHAPES * (PROTOCOLS + 1) * 2; i++) {
        unsigned protocol = i / (SHAPES * SHAPES) % (PROTOCOLS + 1);
        size_t size = protocol < PROTOCOLS ? size_for(&sizes, protocol) : 0;
        assert_ok(run_trial(me, (struct trial){.from = i % SHAPES,
                                               .to = i / SHAPES % SHAPES,
                                               .size = size,
                                               .capacity = size + SHAPE_BLOCK,
                                               .expected = i < SHAPES * SHAPES * (PROTOCOLS + 1),
                                               .synchronous = i % 7 == 0}));
    }
}

static void every_pairing_can_be_truncated(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned i = 0; i < SHAPES * SHAPES * PROTOCOLS; i++) {
        size_t size = size_for(&sizes, i / (SHAPES * SHAPES));
        assert_status(run_trial(me, (struct trial){.from = i % SHAPES,
                                                   .to = i / SHAPES % SHAPES,
                                                   .size = size,
                                                   .capacity = size / SHAPE_BLOCK / 2 * SHAPE_BLOCK,
                                                   .expected = i % 2}),
                      me->index == SENDER ? PLAIT_OK : PLAIT_ERR_TRUNCATED);
    }
}

static void a_failed_unpack_fails_only_the_receive(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned i = 0; i < 2 * PROTOCOLS; i++) {
        size_t size = size_for(&sizes, i / 2);
        assert_status(run_trial(me, (struct trial){.to = PACKED,
                                                   .size = size,
                                                   .capacity = size,
                                                   .expected = i % 2,
                                                   .unpack_failure = size / 4}),
                      me->index == SENDER ? PLAIT_OK : PLAIT_ERR_CALLBACK);
        pass_message(me, (struct message){.tag = TAG, .size = size});
    }
}

static void a_failed_pack_withdraws_the_message(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned i = 2 * FRAGMENTS; i < 2 * PROTOCOLS; i++) {
        size_t size = size_for(&sizes, i / 2);
        assert_status(run_trial(me, (struct trial){.from = PACKED,
                                                   .size = size,
                                                   .capacity = size,
                                                   .expected = true,
                                                   .synchronous = i % 2,
                                                   .pack_failure = size - SHAPE_BLOCK + 1}),
                      me->index == SENDER ? PLAIT_ERR_CALLBACK : PLAIT_ERR_PEER_CLOSED);
    }
    /* One that fails before any of it has left is never seen. */
    for (unsigned protocol = 0; me->index == SENDER && protocol < RENDEZVOUS; protocol++) {
        struct shaped *shaped = shaped_new(PACKED, size_for(&sizes, protocol));
        shaped->failure = 0;
        plait_tag_send(me->endpoint, TAG, shaped_buffer(shaped), &shaped->request);
        assert_status(shaped_end(me, shaped, 0), PLAIT_ERR_CALLBACK);
    }
    pass_message(me, (struct message){.tag = TAG, .size = 100});
    assert_ok(flush_endpoint(me, me->endpoint));
}

static void bad_layouts_are_refused(struct role *me)
{
    char bytes[8];
    const struct iovec nowhere = {NULL, 1};
    const struct iovec huge[] = {{bytes, SIZE_MAX / 2}, {bytes, SIZE_MAX / 2}};
    const size_t size = sizeof(plait_layout);
    const plait_layout bad[] = {
        {.struct_size = 0, .kind = PLAIT_LAYOUT_IOV},
        {.struct_size = size - 8, .kind = PLAIT_LAYOUT_IOV},
        {.struct_size = size},
        {.struct_size = size, .kind = PLAIT_LAYOUT_IOV, .reserved = 1},
        {.struct_size = size, .kind = PLAIT_LAYOUT_IOV, .count = 1},
        {.struct_size = size, .kind = PLAIT_LAYOUT_IOV, .count = 1, .iov = &nowhere},
        {.struct_size = size, .kind = PLAIT_LAYOUT_IOV, .count = 2, .iov = huge},
        {.struct_size = size, .kind = PLAIT_LAYOUT_STRIDED, .count = 1, .block = 1},
        {.struct_size = size,
         .kind = PLAIT_LAYOUT_STRIDED,
         .count = SIZE_MAX,
         .block = 2,
         .base = bytes},
        {.struct_size = size, .kind = PLAIT_LAYOUT_PACKED, .count = 1},
    };
    plait_request request = PLAIT_REQUEST_INIT;
    for (size_t i = 0; i <= COUNT(bad); i++) {
        plait_buffer buffer = plait_laid_out(i < COUNT(bad) ? &bad[i] : NULL);
        assert_refused(plait_tag_send(me->endpoint, TAG, buffer, &request), PLAIT_ERR_INVALID);
        assert_refused(plait_tag_receive(me->worker, NULL, TAG, 0, buffer, &request),
                       PLAIT_ERR_INVALID);
    }
    const plait_layout overlapping = {.struct_size = size,
                                      .kind = PLAIT_LAYOUT_STRIDED,
                                      .count = 2,
                                      .base = bytes,
                                      .block = 4,
                                      .stride = 2};
    assert_refused(
        plait_tag_receive(me->worker, NULL, TAG, 0, plait_laid_out(&overlapping), &request),
        PLAIT_ERR_INVALID);
    assert_contains(plait_request_error(&request), "overlap");
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SCENARIO(every_pairing_in_every_protocol), .settings = {"FRAGMENT_SIZE=2k"}},
        {SCENARIO(every_pairing_can_be_truncated)},
        {SCENARIO(a_failed_unpack_fails_only_the_receive)},
        {SCENARIO(a_failed_pack_withdraws_the_message), .settings = {"FRAGMENT_SIZE=1k"}},
        {SCENARIO(bad_layouts_are_refused)},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}
