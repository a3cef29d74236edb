/* A grid whose rows are the visible nodes of a tree. Node 0 is the root. */
#ifndef UI_WIDGETS_TREE_GRID_H
#define UI_WIDGETS_TREE_GRID_H

#include "grid.h"

#include <symtop/map.h>

struct tree_grid;

struct tree_grid_node {
    uint32_t first_child, next_sibling; /* 0 for none */
    uint64_t key;                       /* tells it from its siblings, in every answer */
    bool opens_itself;
};

struct tree_grid_type {
    struct tree_grid_node (*node)(const struct tree_grid *tree_grid, uint32_t node);
    struct sort_key (*rank)(const struct tree_grid *tree_grid, uint32_t node);
    bool shows_root;
    bool straight_chains; /* an only child is not indented */
};

struct tree_grid_line {
    uint32_t node;
    uint64_t identity;
    size_t parent; /* its line; SIZE_MAX for none */
    unsigned indent;
    bool branches, last, has_children, open;
};

struct tree_grid {
    struct grid grid;
    const struct tree_grid_type *type;
    VEC(struct tree_grid_line) lines;
    struct map folds; /* by identity */
    enum fold {
        FOLD_AUTOMATIC,
        FOLD_OPEN,
        FOLD_CLOSED,
    } usual_fold;
};

/* The grid's `arrange`. */
void tree_grid_arrange(struct tree_grid *tree_grid, const struct tree_grid_type *type, bool empty);
void tree_grid_release(struct tree_grid *tree_grid);
/* Draws the guides and the fold mark, leaving the pen at the name. */
void tree_grid_draw_prefix(const struct tree_grid *tree_grid, size_t row, struct pen *pen);
void tree_grid_act(struct view *view, enum action action);
/* NULL without rows. */
const struct tree_grid_line *tree_grid_selected(const struct tree_grid *tree_grid);

#endif
