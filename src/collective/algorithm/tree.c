/* K-nomial trees.
 *
 * The members are cut into aligned runs of 1, k, k * k and so on. A run's head is the root if that
 * is in it, and otherwise its first member; its children are the heads of the next shorter runs in
 * it. So whatever the root, a subtree is a run of neighbours: its pieces are one range of bytes,
 * and its operands can be reduced in order. */
#include "collective/algorithm/algorithm.h"

/* A wide tree has fewer steps, and in a narrow one a parent moves fewer bytes. */
enum { WIDE = 4, NARROW = 2, WIDE_LEVELS_MAX = 8, CHILDREN_MAX = (WIDE - 1) * WIDE_LEVELS_MAX };
_Static_assert(PLAIT_TEAM_MAX <= 1 << 2 * WIDE_LEVELS_MAX, "a node has room for its children");

struct run {
    unsigned head, first, end;
};

/* This member's part of a tree. Each child's run adjoins those of the children before it. */
struct node {
    unsigned parent; /* Or NOBODY. */
    struct run own;
    unsigned count;
    struct run children[CHILDREN_MAX];
};

static struct run run_around(const struct group *group, unsigned member, size_t length)
{
    unsigned first = (unsigned)(member - member % length);
    unsigned end = (unsigned)pl_min(first + length, group->size);
    return (struct run){group->root >= first && group->root < end ? group->root : first, first,
                        end};
}

static void find_node(const struct group *group, size_t message_size, struct node *node)
{
    size_t radix = message_size <= SHORT_MESSAGE ? WIDE : NARROW;
    node->parent = NOBODY;
    node->own = run_around(group, group->me, 1);
    node->count = 0;
    for (size_t length = 1; length < group->size; length *= radix) {
        struct run whole = run_around(group, group->me, length * radix);
        if (whole.head != group->me) {
            node->parent = whole.head;
            return;
        }
        while (node->own.first > whole.first || node->own.end < whole.end) {
            bool leftward = node->own.first > whole.first;
            struct run child =
                run_around(group, leftward ? node->own.first - 1 : node->own.end, length);
            node->children[node->count++] = child;
            if (leftward)
                node->own.first = child.first;
            else
                node->own.end = child.end;
        }
    }
}

/* The root's later tasks run once every member has started. */
void pl_tree_converge(const struct group *group)
{
    struct node node;
    find_node(group, 0, &node);
    for (unsigned i = 0; i < node.count; i++)
        pl_receive_from(group, node.children[i].head, pl_output(0), 0);
    pl_build_fence(group->plan->builder);
    if (node.parent != NOBODY)
        pl_send_to(group, node.parent, pl_output(0), 0);
}

/* No member ends before the root's earlier tasks have. */
void pl_tree_release(const struct group *group)
{
    struct node node;
    find_node(group, 0, &node);
    if (node.parent != NOBODY)
        pl_receive_from(group, node.parent, pl_output(0), 0);
    pl_build_fence(group->plan->builder);
    for (unsigned i = node.count; i-- > 0;)
        pl_send_to(group, node.children[i].head, pl_output(0), 0);
}

/* The largest subtree has the furthest to go, so it is served first. */
void pl_tree_broadcast(const struct group *group, plait_place data, size_t size)
{
    struct node node;
    find_node(group, size, &node);
    if (node.parent != NOBODY)
        pl_receive_from(group, node.parent, data, size);
    for (unsigned i = node.count; i-- > 0;)
        pl_send_to(group, node.children[i].head, data, size);
}

void pl_tree_reduce(const struct group *group, plait_place to, plait_place from, size_t size)
{
    struct node node;
    find_node(group, size, &node);
    for (unsigned i = 0; i < node.count; i++) {
        to = pl_room(group, to, size);
        pl_absorb_from(group, node.children[i].head, to, from, size);
        from = to;
    }
    if (node.parent != NOBODY)
        pl_send_to(group, node.parent, from, size);
    else
        pl_build_copy(group->plan->builder, to, from, size);
}

typedef void move(const struct group *group, unsigned member, plait_place place, size_t size);

static void move_run(move *how, const struct group *group, unsigned member, struct run run,
                     plait_place pieces, const size_t *starts)
{
    how(group, member, pl_past(pieces, starts[run.first]), starts[run.end] - starts[run.first]);
}

/* The root moves each byte once in any tree, so these two are always wide. */
void pl_tree_gather(const struct group *group, plait_place pieces, const size_t *starts)
{
    struct node node;
    find_node(group, 0, &node);
    for (unsigned i = 0; i < node.count; i++)
        move_run(pl_receive_from, group, node.children[i].head, node.children[i], pieces, starts);
    if (node.parent != NOBODY)
        move_run(pl_send_to, group, node.parent, node.own, pieces, starts);
}

void pl_tree_scatter(const struct group *group, plait_place pieces, const size_t *starts)
{
    struct node node;
    find_node(group, 0, &node);
    if (node.parent != NOBODY)
        move_run(pl_receive_from, group, node.parent, node.own, pieces, starts);
    for (unsigned i = node.count; i-- > 0;)
        move_run(pl_send_to, group, node.children[i].head, node.children[i], pieces, starts);
}
