#include "../widgets/tree_grid.h"
#include "views.h"

/* Branches with this share of what is shown start open. */
#define OPEN_PERCENT 5

static const struct tree *tree_of(const struct view *view)
{
    return &view->answered->answer.tree;
}

static const struct tree_node *node_at(const struct tree_grid *tree_grid, uint32_t node)
{
    return &tree_of(&tree_grid->grid.view)->nodes.items[node];
}

static struct tree_grid_node shape(const struct tree_grid *tree_grid, uint32_t index)
{
    const struct tree_node *node = node_at(tree_grid, index);
    bool bottom_up = tree_grid->grid.view.answered->bottom_up;
    /* Bottom-up, every leaf would unroll its whole stack and push the next off the screen. */
    bool hot =
        !bottom_up && amount_percent(node->total, node_at(tree_grid, 0)->total) >= OPEN_PERCENT;
    uint64_t direction = (uint64_t)bottom_up << 32;
    return (struct tree_grid_node){node->first_child, node->next_sibling,
                                   direction | (node->function ? node->function->id : 0), hot};
}

static struct measures measures_of(const struct tree_node *node)
{
    return (struct measures){
        node->self, node->total, node->total, node->baseline_weight, node->baseline_weight, NULL};
}

static struct sort_key rank(const struct tree_grid *tree_grid, uint32_t index)
{
    const struct tree_node *node = node_at(tree_grid, index);
    struct measures measures = measures_of(node);
    struct sort_key rank = grid_sort_key(&tree_grid->grid, &measures, index);
    if (tree_grid->grid.sort == COLUMN_NAME)
        rank.text = node->function->short_name;
    else if (tree_grid->grid.sort == COLUMN_MODULE)
        rank.text = node->function->module;
    return rank;
}

static void arrange(struct grid *grid)
{
    static const struct tree_grid_type type = {shape, rank, true, true};
    tree_grid_arrange((struct tree_grid *)grid, &type, tree_of(&grid->view)->nodes.count < 2);
}

static struct measures measure(const struct grid *grid, size_t row)
{
    const struct tree_grid *tree_grid = (const struct tree_grid *)grid;
    return measures_of(node_at(tree_grid, tree_grid->lines.items[row].node));
}

static void draw_cell(const struct grid *grid, size_t row, enum column_id id, struct pen *pen)
{
    const struct tree_grid *tree_grid = (const struct tree_grid *)grid;
    const struct tree_node *node = node_at(tree_grid, tree_grid->lines.items[row].node);
    const struct function *function = node->function;
    if (id == COLUMN_MODULE) {
        pen_text(pen, ROLE_LIBRARY, function ? function->module : "");
        return;
    }
    tree_grid_draw_prefix(tree_grid, row, pen);
    if (function)
        draw_function(pen, function_role(function), function);
    else
        pen_text(pen, ROLE_FAINT, "all");
    if (node->pruned)
        pen_text(pen, ROLE_FAINT, " …");
}

static void take(struct view *base)
{
    static const struct grid_type type = {arrange, measure, draw_cell};
    struct grid *grid = (struct grid *)base;
    grid_begin(grid, &type, &tree_of(base)->totals);
    grid_add(grid, COLUMN_CHANGE, NULL);
    grid_add(grid, COLUMN_BASELINE, NULL);
    grid_add(grid, COLUMN_TOTAL, NULL);
    if (!base->ui->bottom_up)
        grid_add(grid, COLUMN_SELF, NULL);
    grid_add(grid, COLUMN_SAMPLES, NULL);
    grid_add(grid, COLUMN_BAR, NULL);
    grid_add(grid, COLUMN_NAME, base->ui->bottom_up ? "FUNCTION, THEN ITS CALLERS" : NULL);
    grid_add(grid, COLUMN_MODULE, NULL);
    grid_finish(grid, COLUMN_TOTAL);
}

static void describe(struct view *base, struct pen *pen)
{
    const struct tree_grid *tree_grid = (const struct tree_grid *)base;
    const struct tree_grid_line *line = tree_grid_selected(tree_grid);
    if (line)
        describe_frame(pen, base, node_at(tree_grid, line->node));
}

static void subject(struct view *base, struct subject *subject)
{
    struct tree_grid *tree_grid = (struct tree_grid *)base;
    const struct tree_grid_line *line = tree_grid_selected(tree_grid);
    list_hold(&tree_grid->grid.list);
    if (line)
        subject_set_frame(subject, base, tree_of(base), line->node);
}

static void release(struct view *base)
{
    tree_grid_release((struct tree_grid *)base);
}

const struct view_type tree_view = {
    .title = "Tree",
    .size = sizeof(struct tree_grid),
    .ask = ask_for_tree,
    .take = take,
    .draw = grid_draw,
    .describe = describe,
    .act = tree_grid_act,
    .click = grid_click,
    .subject = subject,
    .release = release,
    .hints = {ACTION_FILTER, ACTION_ZOOM, ACTION_BACK, ACTION_OPEN, ACTION_REVERSE, ACTION_OPEN_ALL,
              ACTION_EARLIER, ACTION_ANNOTATE, ACTION_BASELINE, ACTION_SAVE, ACTION_FREEZE},
};
