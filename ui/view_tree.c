#include "outline.h"
#include "screen.h"

/* Branches with this share of what is shown start open. */
#define OPEN_PERCENT 5

struct tree_view {
    struct outline outline;
    struct tree tree;
};

static const struct tree_node *node_at(const struct outline *outline, uint32_t node)
{
    return &((const struct tree_view *)outline)->tree.nodes.items[node];
}

static struct outline_node shape(const struct outline *outline, uint32_t index)
{
    const struct tree_node *node = node_at(outline, index);
    /* Bottom-up, every leaf would unroll its whole stack and push the next off the screen. */
    bool hot = !outline->grid.view.ui->bottom_up &&
               amount_percent(node->total, node_at(outline, 0)->total) >= OPEN_PERCENT;
    uint64_t direction = (uint64_t)outline->grid.view.ui->bottom_up << 32;
    return (struct outline_node){node->first_child, node->next_sibling,
                                 direction | (node->function ? node->function->id : 0), hot};
}

static struct measures measures_of(const struct tree_node *node)
{
    return (struct measures){
        node->self, node->total, node->total, node->baseline_weight, node->baseline_weight, NULL};
}

static struct rank rank(const struct outline *outline, uint32_t index)
{
    const struct tree_node *node = node_at(outline, index);
    struct measures measures = measures_of(node);
    struct rank rank = grid_rank(&outline->grid, &measures, index);
    if (outline->grid.sort == COLUMN_NAME)
        rank.text = node->function->short_name;
    else if (outline->grid.sort == COLUMN_MODULE)
        rank.text = node->function->module;
    return rank;
}

static void arrange(struct grid *grid)
{
    static const struct outline_type type = {shape, rank, true, true};
    const struct tree *tree = &((struct tree_view *)grid)->tree;
    outline_arrange((struct outline *)grid, &type, tree->nodes.count < 2);
}

static struct measures measure(const struct grid *grid, size_t row)
{
    const struct outline *outline = (const struct outline *)grid;
    return measures_of(node_at(outline, outline->lines.items[row].node));
}

static void draw_cell(const struct grid *grid, size_t row, enum column_id id, struct pen *pen)
{
    const struct outline *outline = (const struct outline *)grid;
    const struct tree_node *node = node_at(outline, outline->lines.items[row].node);
    const struct function *function = node->function;
    if (id == COLUMN_MODULE) {
        pen_text(pen, ROLE_LIBRARY, function ? function->module : "");
        return;
    }
    outline_draw_prefix(outline, row, pen);
    if (function)
        draw_function(pen, function_role(function), function);
    else
        pen_text(pen, ROLE_FAINT, "all");
    if (node->pruned)
        pen_text(pen, ROLE_FAINT, " …");
}

static void load(struct view *base, const struct query *query)
{
    static const struct grid_type type = {arrange, measure, draw_cell};
    struct tree_view *view = (struct tree_view *)base;
    struct grid *grid = &view->outline.grid;
    tree_free(&view->tree);
    query_tree(base->ui->profile, query, base->ui->bottom_up, &view->tree);
    grid_begin(grid, &type, &view->tree.totals);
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
    const struct outline *outline = (const struct outline *)base;
    const struct outline_line *line = outline_selected(outline);
    if (line)
        describe_frame(pen, base, node_at(outline, line->node));
}

static void subject(struct view *base, struct subject *subject)
{
    struct tree_view *view = (struct tree_view *)base;
    const struct outline_line *line = outline_selected(&view->outline);
    list_hold(&view->outline.grid.list);
    if (line)
        subject_set_frame(subject, base, &view->tree, line->node);
}

static void release(struct view *base)
{
    struct tree_view *view = (struct tree_view *)base;
    tree_free(&view->tree);
    outline_release(&view->outline);
}

const struct view_type tree_view = {
    .title = "Tree",
    .size = sizeof(struct tree_view),
    .load = load,
    .draw = grid_draw,
    .describe = describe,
    .act = outline_act,
    .click = grid_click,
    .subject = subject,
    .release = release,
    .hints = {ACTION_FILTER, ACTION_ZOOM, ACTION_BACK, ACTION_OPEN, ACTION_REVERSE, ACTION_OPEN_ALL,
              ACTION_EARLIER, ACTION_ANNOTATE, ACTION_BASELINE, ACTION_SAVE, ACTION_FREEZE},
};
