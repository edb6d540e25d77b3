/* Giving up a link's lanes when neither side uses them, without losing a message.
 *
 * Closing an endpoint cannot close the lane, since the peer may still send. So a side that is left
 * with nothing proposes to retire, and holds new messages back until the answer. The other side
 * agrees if it has nothing either; otherwise it declines, and proposes in its turn later. These
 * steps are frames, so all that either side sent has arrived by the time the proposer closes. */
#include "link/bulk.h"
#include "link/link.h"

bool pl_link_is_unused(const struct link *link)
{
    return link->users + link->holds == 0 && pl_list_empty(&link->queue) &&
           pl_list_empty(&link->connection->urgent) && pl_bulk_is_idle(link);
}

static void enter(struct link *link, enum link_state state)
{
    link->state = state;
    link->inline_limit = 0;
    pl_link_review(link);
}

void pl_retire_consider(struct link *link)
{
    if (link->state != LINK_CONNECTED || !link->connection->should_retire ||
        !pl_link_is_unused(link))
        return;
    link->connection->should_retire = false;
    enter(link, LINK_RETIRING);
    pl_link_tell(link, FRAME_RETIRE, RETIRE_PROPOSE);
}

enum reading pl_retire_frame(struct link *link, const struct frame *frame)
{
    bool may_answer = link->state == LINK_CONNECTED || link->state == LINK_RETIRING;
    /* When both propose, this side may have agreed before its own answer comes. */
    bool has_proposed = link->state == LINK_RETIRING || link->state == LINK_AGREED;
    if (frame->word == RETIRE_PROPOSE && may_answer && pl_link_is_unused(link)) {
        enter(link, LINK_AGREED);
        pl_link_tell(link, FRAME_RETIRE, RETIRE_AGREE);
    } else if (frame->word == RETIRE_PROPOSE && may_answer) {
        link->connection->should_retire = true;
        pl_link_tell(link, FRAME_RETIRE, RETIRE_DECLINE);
    } else if (frame->word == RETIRE_AGREE && has_proposed) {
        enter(link, LINK_RETIRED);
        return READ_STOP;
    } else if (frame->word == RETIRE_DECLINE && has_proposed) {
        if (link->state == LINK_RETIRING)
            enter(link, LINK_CONNECTED);
    } else if (link->state != LINK_RETIRED) {
        return pl_link_refuse(link, "a step of retiring out of turn");
    }
    return link->state < LINK_RETIRED ? READ_ON : READ_STOP;
}
