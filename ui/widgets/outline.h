/* A grid whose rows are the visible nodes of a tree. Node 0 is the root. */
#ifndef UI_WIDGETS_OUTLINE_H
#define UI_WIDGETS_OUTLINE_H

#include "grid.h"

#include <symtop/map.h>

struct outline;

struct outline_node {
    uint32_t first_child, next_sibling; /* 0 for none */
    uint64_t key;                       /* tells it from its siblings, in every answer */
    bool opens_itself;
};

struct outline_type {
    struct outline_node (*node)(const struct outline *outline, uint32_t node);
    struct rank (*rank)(const struct outline *outline, uint32_t node);
    bool shows_root;
    bool straight_chains; /* an only child is not indented */
};

struct outline_line {
    uint32_t node;
    uint64_t identity;
    size_t parent; /* its line; SIZE_MAX for none */
    unsigned indent;
    bool branches, last, has_children, open;
};

struct outline {
    struct grid grid;
    const struct outline_type *type;
    VEC(struct outline_line) lines;
    struct map folds; /* by identity */
    enum fold {
        FOLD_AUTOMATIC,
        FOLD_OPEN,
        FOLD_CLOSED,
    } usual_fold;
};

/* The grid's `arrange`. */
void outline_arrange(struct outline *outline, const struct outline_type *type, bool empty);
void outline_release(struct outline *outline);
/* Draws the guides and the fold mark, leaving the pen at the name. */
void outline_draw_prefix(const struct outline *outline, size_t row, struct pen *pen);
void outline_act(struct view *view, enum action action);
/* NULL without rows. */
const struct outline_line *outline_selected(const struct outline *outline);

#endif
