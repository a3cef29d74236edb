#include "outline.h"

#define NO_LINE SIZE_MAX
#define INDENT_WIDTH 2
/* Guides give way rather than leave a name less room than this. */
#define NAME_ROOM 20

struct walk {
    VEC(struct outline_line) pending; /* the next line is last */
    VEC(struct rank) siblings;
};

static bool is_open(struct outline *outline, uint64_t identity, bool opens_itself)
{
    enum fold fold = (enum fold)map_get(&outline->folds, identity);
    if (fold == FOLD_AUTOMATIC)
        fold = outline->usual_fold;
    /* What opened itself stays open, or rows would jump as shares waver. */
    if (fold == FOLD_AUTOMATIC && opens_itself) {
        map_put(&outline->folds, identity, FOLD_OPEN);
        return true;
    }
    return fold == FOLD_OPEN;
}

static void push_children(const struct outline *outline, struct walk *walk,
                          const struct outline_line *parent, size_t parent_row)
{
    const struct outline_type *type = outline->type;
    walk->siblings.count = 0;
    for (uint32_t child = type->node(outline, parent->node).first_child; child;) {
        struct outline_node node = type->node(outline, child);
        struct rank rank = type->rank(outline, child);
        rank.tie = node.key;
        vec_push(&walk->siblings, rank);
        child = node.next_sibling;
    }
    size_t count = walk->siblings.count;
    ranks_sort(walk->siblings.items, count);
    bool branches = parent_row != NO_LINE && (count > 1 || !type->straight_chains);
    for (size_t i = count; i--;) {
        const struct rank *rank = &walk->siblings.items[i];
        vec_push(&walk->pending, (struct outline_line){(uint32_t)rank->item,
                                                       child_identity(parent->identity, rank->tie),
                                                       parent_row, parent->indent + branches,
                                                       branches, .last = i + 1 == count});
    }
}

void outline_arrange(struct outline *outline, const struct outline_type *type, bool empty)
{
    struct walk walk = {0};
    struct outline_line root = {.parent = NO_LINE};
    outline->type = type;
    outline->lines.count = 0;
    if (!empty && type->shows_root)
        vec_push(&walk.pending, root);
    else if (!empty)
        push_children(outline, &walk, &root, NO_LINE);
    while (walk.pending.count) {
        struct outline_line line = walk.pending.items[--walk.pending.count];
        struct outline_node node = type->node(outline, line.node);
        line.has_children = node.first_child;
        line.open =
            line.has_children && (!line.node || is_open(outline, line.identity, node.opens_itself));
        if (line.open)
            push_children(outline, &walk, &line, outline->lines.count);
        vec_push(&outline->lines, line);
        vec_push(&outline->grid.list.identities, line.identity);
    }
    vec_free(&walk.pending);
    vec_free(&walk.siblings);
}

void outline_release(struct outline *outline)
{
    vec_free(&outline->lines);
    map_free(&outline->folds);
    grid_release(&outline->grid);
}

const struct outline_line *outline_selected(const struct outline *outline)
{
    return outline->lines.count ? &outline->lines.items[outline->grid.list.cursor] : NULL;
}

void outline_draw_prefix(const struct outline *outline, size_t row, struct pen *pen)
{
    const struct outline_line *lines = outline->lines.items, *line = &lines[row];
    unsigned fitting = (unsigned)MAX((pen_room(pen) - NAME_ROOM) / INDENT_WIDTH, 2);
    unsigned selected = outline_selected(outline)->indent;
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

static void fold_all(struct outline *outline, enum fold fold)
{
    const struct outline_line *lines = outline->lines.items;
    size_t row = outline->grid.list.cursor;
    while (fold == FOLD_CLOSED && lines[row].parent != NO_LINE && lines[lines[row].parent].node)
        row = lines[row].parent;
    list_select(&outline->grid.list, row);
    map_clear(&outline->folds);
    outline->usual_fold = fold;
}

void outline_act(struct view *view, enum action action)
{
    struct outline *outline = (struct outline *)view;
    struct list *list = &outline->grid.list;
    const struct outline_line *line = outline_selected(outline);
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
        map_put(&outline->folds, line->identity, opens ? FOLD_OPEN : FOLD_CLOSED);
    else
        fold_all(outline, action == ACTION_OPEN_ALL ? FOLD_OPEN : FOLD_CLOSED);
    grid_arrange(&outline->grid);
}
