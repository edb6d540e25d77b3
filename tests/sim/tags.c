/* Tagged messages. Each has a receive posted for it, which with a wildcard may take another; the
 * message then gets a new one. A tag is the message's number above a small class. */
#include "sim/model.h"

#include <inttypes.h>

enum { CLASS_BITS = 2, CLASS_MASK = (1 << CLASS_BITS) - 1 };

static void post(void *subject);

static bool fits(const struct pattern *pattern, const struct message *message)
{
    return ((pattern->tag ^ message->tag) & pattern->mask) == 0 &&
           (!pattern->source || pattern->source == message->from->other->peer);
}

static void take(struct actor *actor, const struct pattern *pattern, const plait_tag_info *info)
{
    struct message *message = message_numbered(info->tag >> CLASS_BITS);
    message_take(message, actor, info->source);
    REQUIRE(!message->active && info->tag == message->tag && info->size == message->size &&
                fits(pattern, message),
            "message %" PRIu64 " does not fit receive %" PRIu64, message->number, pattern->number);
    message->taker = *pattern;
    access_check_witness(message);
}

static void check_unmatched(const struct operation *operation, plait_status status)
{
    const struct side *side = operation->side;
    bool was_closed = side && (side->state != SIDE_OPEN || side->opened > operation->number);
    REQUIRE(status < 0, "receive %" PRIu64 " succeeds without a message", operation->number);
    if (!(status == PLAIT_ERR_CANCELED && was_closed) &&
        !(side && side_is_hung_up_on(side, status)))
        operation_expect_success(operation, status);
}

static void received(struct operation *operation, plait_status status)
{
    const plait_tag_info *info = plait_request_tag_info(&operation->request);
    if (info->tag) {
        take(operation->actor, &operation->pattern, info);
        message_received(operation, message_numbered(info->tag >> CLASS_BITS), status);
    } else {
        check_unmatched(operation, status);
    }
    if (operation->message && operation->message->tag != info->tag)
        chore_soon(operation->actor, post, operation->message);
}

static struct operation *open_receive(struct message *message, struct side *source,
                                      void (*ended)(struct operation *, plait_status))
{
    struct operation *operation =
        operation_open(message->from->other->actor, source, "receive", ended);
    size_t size = one_in(16) ? below(message->size + 1) : message->size + below(64);
    memory_open(&operation->memory, size, NULL);
    operation->message = message;
    return operation;
}

static void claim_received(struct operation *operation, plait_status status)
{
    message_received(operation, operation->message, status);
}

static void receive_claimed(void *subject)
{
    struct message *message = subject;
    struct operation *operation = open_receive(message, NULL, claim_received);
    operation_started(operation,
                      plait_message_receive(operation->actor->worker, message->claimed,
                                            operation->memory.buffer, &operation->request));
}

static bool claim(struct actor *actor, plait_endpoint *source, const struct pattern *pattern)
{
    plait_tag_info info;
    plait_message *claimed;
    if (plait_tag_claim(actor->worker, source, pattern->tag, pattern->mask, &info, &claimed) !=
        PLAIT_OK)
        return false;
    take(actor, pattern, &info);
    struct message *message = message_numbered(info.tag >> CLASS_BITS);
    message->claimed = claimed;
    chore_soon(actor, receive_claimed, message);
    return true;
}

static void post(void *subject)
{
    static const uint64_t masks[] = {PLAIT_TAG_EXACT, PLAIT_TAG_EXACT, CLASS_MASK, PLAIT_TAG_ANY};
    struct message *message = subject;
    struct side *to = message->from->other;
    if (!message->owed && (message->taken || !message->sending))
        return;
    bool named = to->state == SIDE_OPEN && !to->bond->winding && one_in(3);
    plait_endpoint *source = named ? to->endpoint : NULL;
    struct pattern pattern = {++world.count, message->tag, masks[below(COUNT_OF(masks))],
                              named ? to->peer : 0};
    if (one_in(4) && claim(to->actor, source, &pattern)) {
        chore_soon(to->actor, post, message);
        return;
    }
    struct operation *operation = open_receive(message, named ? to : NULL, received);
    operation->pattern = pattern;
    operation->waits = true;
    operation_started(operation,
                      plait_tag_receive(to->actor->worker, source, pattern.tag, pattern.mask,
                                        operation->memory.buffer, &operation->request));
}

void tag_expect(struct message *message)
{
    message->tag = message->number << CLASS_BITS | below(CLASS_MASK + 1);
    chore_soon(message->from->other->actor, post, message);
}

void tag_watch(struct side *side)
{
    struct operation *operation = operation_open(side->actor, side, "watch", received);
    operation->pattern = (struct pattern){operation->number, 0, PLAIT_TAG_EXACT, side->peer};
    operation->waits = true;
    operation_started(operation,
                      plait_tag_receive(side->actor->worker, side->endpoint, 0, PLAIT_TAG_EXACT,
                                        plait_bytes(NULL, 0), &operation->request));
}

bool tag_may_be_matched(const struct message *message)
{
    const struct actor *to = message->from->other->actor;
    if (message->taken || to->leaving)
        return true;
    LIST_EACH (node, &world.operations) {
        const struct operation *operation = operation_at(node);
        if (operation->actor == to && operation->pattern.number &&
            fits(&operation->pattern, message))
            return true;
    }
    return false;
}

bool tag_is_held(const struct message *message)
{
    plait_worker *worker = message->from->other->actor->worker;
    return plait_tag_probe(worker, NULL, message->tag, PLAIT_TAG_EXACT, NULL) == PLAIT_OK;
}

static void sent(struct operation *operation, plait_status status)
{
    const struct message *message = operation->message;
    message_sent(operation, status);
    REQUIRE(status != PLAIT_OK || !message->synchronous || tag_may_be_matched(message),
            "synchronous send %" PRIu64 " ends before it has matched", message->number);
}

void tag_send(struct side *side)
{
    struct operation *operation = operation_open(side->actor, side, "send", sent);
    struct message *message = message_open(operation, draw_size());
    message->synchronous = one_in(5);
    memory_open(&operation->memory, message->size, message->content);
    access_find_witness(message);
    tag_expect(message);
    operation_started(operation, (message->synchronous ? plait_tag_send_sync : plait_tag_send)(
                                     side->endpoint, message->tag, operation->memory.buffer,
                                     &operation->request));
}

/* A receive takes the oldest message that fits, so each earlier one went to an earlier receive. */
static void check_nothing_overtaken(const struct message *message)
{
    LIST_EACH (node, &world.messages) {
        const struct message *earlier = message_at(node);
        if (earlier == message)
            return;
        if (!message_precedes(earlier, message) || !fits(&message->taker, earlier))
            continue;
        REQUIRE(earlier->taken ? earlier->taker.number < message->taker.number
                               : earlier->withdrawn || earlier->optional,
                "message %" PRIu64 " overtook %" PRIu64, message->number, earlier->number);
    }
}

void tags_check_order(void)
{
    LIST_EACH (node, &world.messages)
        if (message_at(node)->taken && !message_at(node)->active)
            check_nothing_overtaken(message_at(node));
}
