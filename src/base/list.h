/* A circular, intrusive, doubly linked list. A node that is in no list points at itself. */
#ifndef PLAIT_BASE_LIST_H
#define PLAIT_BASE_LIST_H

#include "base/common.h"

struct list {
    struct list *next, *previous;
};

static inline void pl_list_init(struct list *list)
{
    list->next = list;
    list->previous = list;
}

static inline bool pl_list_empty(const struct list *list)
{
    return list->next == list;
}

static inline bool pl_list_linked(const struct list *node)
{
    return node->next != node;
}

/* Puts `node` before `list`: at the end, if that is the head. */
static inline void pl_list_append(struct list *list, struct list *node)
{
    node->next = list;
    node->previous = list->previous;
    list->previous->next = node;
    list->previous = node;
}

/* Harmless on a node that is in no list. */
static inline void pl_list_remove(struct list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    pl_list_init(node);
}

/* Removes and returns the first node of a list that is not empty. */
static inline struct list *pl_list_pop(struct list *list)
{
    struct list *node = list->next;
    list->next = node->next;
    list->next->previous = list;
    pl_list_init(node);
    return node;
}

static inline size_t pl_list_count(const struct list *list)
{
    size_t count = 0;
    for (const struct list *node = list->next; node != list; node = node->next)
        count++;
    return count;
}

/* Moves every node to the uninitialised head `to`. */
static inline void pl_list_move(struct list *to, struct list *from)
{
    pl_list_append(from, to);
    pl_list_remove(from);
}

/* The body may remove `node`, but not the node after it. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is a name that it declares */
#define LIST_EACH(node, head)                                                              \
    for (struct list *node = (head)->next, *node##_after = (node)->next; (node) != (head); \
         (node) = node##_after, node##_after = (node)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
