/* Accepted lanes that have yet to prove themselves. None is timed out, since a dialer may be
 * computing. Instead one makes way for each newcomer, and a real dialer that is turned away comes
 * again. It is picked at random: dialers that wake in turn would each displace the next, if it were
 * the oldest. Those that have knocked are counted apart, so that no amount of junk displaces them.
 */
#include "base/hash.h"
#include "link/admission.h"
#include "link/greeting.h"

#include <unistd.h>

enum { SILENT_MAX = 256, CHALLENGED_MAX = 1024 };

static void turn_away(struct list *node)
{
    pl_greet_refuse(pl_lane_at(node), REFUSAL_LATER,
                    "the peer has too many connections that have not greeted it");
}

void pl_strangers_add(struct lane *lane)
{
    bool challenged = lane->admission.stage == ADMISSION_CHALLENGED;
    struct links *links = pl_lane_links(lane);
    struct list *lanes = challenged ? &links->challenged : &links->silent;
    pl_list_remove(&lane->node);
    size_t share = (size_t)sysconf(_SC_OPEN_MAX) / 4;
    size_t count = pl_list_count(lanes);
    if (count > 0 && count >= pl_min(challenged ? CHALLENGED_MAX : SILENT_MAX, share)) {
        struct list *node = lanes->next;
        for (size_t skipped = pl_hash(++links->nonces) % count; skipped > 0; skipped--)
            node = node->next;
        turn_away(node);
    }
    pl_list_append(lanes, &lane->node);
}

bool pl_strangers_include(const struct link *link)
{
    LIST_EACH (node, &link->links->challenged) {
        const struct admission *admission = &pl_lane_at(node)->admission;
        if (admission->target && admission->name == pl_link_peer(link))
            return true;
    }
    return false;
}

void pl_strangers_shed(struct site *site)
{
    LIST_EACH (node, &CONTAINER_OF(site, struct links, site)->silent)
        turn_away(node);
}

void pl_strangers_close(struct links *links, const struct listener *listener)
{
    struct list *lists[] = {&links->silent, &links->challenged};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH (node, lists[i]) {
            struct lane *lane = pl_lane_at(node);
            if (!listener)
                pl_link_close_lane(lane);
            else if (lane->listener == listener)
                pl_greet_refuse(lane, REFUSAL_REJECTED, "the listener has closed");
        }
}
