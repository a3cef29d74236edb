#include "tree_grid.h"

#define NO_LINE SIZE_MAX
#define INDENT_WIDTH 2
/* Guides give way rather than leave a name less room than this. */
#define NAME_ROOM 20

struct tree_grid_walk {
    VEC(struct tree_grid_line) pending; /* the next line is last */
    VEC(struct sort_key) siblings;
};

static bool is_open(struct tree_grid *tree_grid, uint64_t identity, bool opens_itself)
{
    enum fold fold = (enum fold)map_get(&tree_grid->folds, identity);
    if (fold == FOLD_AUTOMATIC)
        fold = tree_grid->usual_fold;
    /* What opened itself stays open, or rows would jump as shares waver. */
    if (fold == FOLD_AUTOMATIC && opens_itself) {
        map_put(&tree_grid->folds, identity, FOLD_OPEN);
        return true;
    }
    return fold == FOLD_OPEN;
}

static void push_children(const struct tree_grid *tree_grid, struct tree_grid_walk *walk,
                          const struct tree_grid_line *parent, size_t parent_row)
{
    const struct tree_grid_type *type = tree_grid->type;
    walk->siblings.count = 0;
    for (uint32_t child = type->node(tree_grid, parent->node).first_child; child;) {
        struct tree_grid_node node = type->node(tree_grid, child);
        struct sort_key rank = type->rank(tree_grid, child);
        rank.tie = node.key;
        vec_push(&walk->siblings, rank);
        child = node.next_sibling;
    }
    size_t count = walk->siblings.count;
    sort_keys_sort(walk->siblings.items, count);
    bool branches = parent_row != NO_LINE && (count > 1 || !type->straight_chains);
    for (size_t i = count; i--;) {
        const struct sort_key *rank = &walk->siblings.items[i];
        vec_push(&walk->pending,
                 (struct tree_grid_line){
                     (uint32_t)rank->item, child_identity(parent->identity, rank->tie), parent_row,
                     parent->indent + branches, branches, .last = i + 1 == count});
    }
}

void tree_grid_arrange(struct tree_grid *tree_grid, const struct tree_grid_type *type, bool empty)
{
    struct tree_grid_walk walk = {0};
    struct tree_grid_line root = {.parent = NO_LINE};
    tree_grid->type = type;
    tree_grid->lines.count = 0;
    if (!empty && type->shows_root)
        vec_push(&walk.pending, root);
    else if (!empty)
        push_children(tree_grid, &walk, &root, NO_LINE);
    while (walk.pending.count) {
        struct tree_grid_line line = walk.pending.items[--walk.pending.count];
        struct tree_grid_node node = type->node(tree_grid, line.node);
        line.has_children = node.first_child;
        line.open = line.has_children &&
                    (!line.node || is_open(tree_grid, line.identity, node.opens_itself));
        if (line.open)
            push_children(tree_grid, &walk, &line, tree_grid->lines.count);
        vec_push(&tree_grid->lines, line);
        vec_push(&tree_grid->grid.list.identities, line.identity);
    }
    vec_free(&walk.pending);
    vec_free(&walk.siblings);
}

void tree_grid_release(struct tree_grid *tree_grid)
{
    vec_free(&tree_grid->lines);
    map_free(&tree_grid->folds);
    grid_release(&tree_grid->grid);
}

const struct tree_grid_line *tree_grid_selected(const struct tree_grid *tree_grid)
{
    return tree_grid->lines.count ? &tree_grid->lines.items[tree_grid->grid.list.cursor] : NULL;
}

void tree_grid_draw_prefix(const struct tree_grid *tree_grid, size_t row, struct pen *pen)
{
    const struct tree_grid_line *lines = tree_grid->lines.items, *line = &lines[row];
    unsigned fitting = (unsigned)MAX((pen_room(pen) - NAME_ROOM) / INDENT_WIDTH, 2);
    unsigned selected = tree_grid_selected(tree_grid)->indent;
    unsigned hidden = selected > fitting ? selected - fitting : 0;
    for (size_t at = row; at != NO_LINE && lines[at].indent > hidden; at = lines[at].parent) {
        struct pen guide = *pen;
        pen_take(&guide, (int)(lines[at].indent - hidden - 1) * INDENT_WIDTH);
        if (lines[at].branches && at == row)
            pen_text(&guide, ROLE_BORDER, line->last ? "└─" : "├─");
        else if (lines[at].branches && !lines[at].last)
            pen_text(&guide, ROLE_BORDER, "│");
    }
    if (line->indent < hidden)
        pen_text(pen, ROLE_FAINT, "‹");
    else
        pen_take(pen, (int)(line->indent - hidden) * INDENT_WIDTH);
    if (line->has_children)
        pen_text(pen, line->open ? ROLE_FAINT : ROLE_KEY, line->open ? "▾ " : "▸ ");
    else
        pen_text(pen, ROLE_BORDER, line->branches ? "─ " : "· ");
}

static void fold_all(struct tree_grid *tree_grid, enum fold fold)
{
    const struct tree_grid_line *lines = tree_grid->lines.items;
    size_t row = tree_grid->grid.list.cursor;
    while (fold == FOLD_CLOSED && lines[row].parent != NO_LINE && lines[lines[row].parent].node)
        row = lines[row].parent;
    list_select(&tree_grid->grid.list, row);
    map_clear(&tree_grid->folds);
    tree_grid->usual_fold = fold;
}

void tree_grid_act(struct view *view, enum action action)
{
    struct tree_grid *tree_grid = (struct tree_grid *)view;
    struct list *list = &tree_grid->grid.list;
    const struct tree_grid_line *line = tree_grid_selected(tree_grid);
    bool opens = action == ACTION_OPEN || action == ACTION_RIGHT;
    bool closes = action == ACTION_CLOSE || action == ACTION_LEFT;
    if (!line || !(opens || closes || action == ACTION_OPEN_ALL || action == ACTION_CLOSE_ALL)) {
        grid_act(view, action);
        return;
    }
    list_hold(list);
    if (opens && line->open)
        list_select(list, list->cursor + 1);
    else if (closes && !line->open)
        list_select(list, line->parent);
    else if (opens || closes)
        map_put(&tree_grid->folds, line->identity, opens ? FOLD_OPEN : FOLD_CLOSED);
    else
        fold_all(tree_grid, action == ACTION_OPEN_ALL ? FOLD_OPEN : FOLD_CLOSED);
    grid_arrange(&tree_grid->grid);
}
