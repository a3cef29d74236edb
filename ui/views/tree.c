#include "../screen.h"
#include "../widgets/outline.h"

/* Branches with this share of what is shown start open. */
#define OPEN_PERCENT 5

static const struct tree *tree_of(const struct view *view)
{
    return &view->answered->answer.tree;
}

static const struct tree_node *node_at(const struct outline *outline, uint32_t node)
{
    return &tree_of(&outline->grid.view)->nodes.items[node];
}

static struct outline_node shape(const struct outline *outline, uint32_t index)
{
    const struct tree_node *node = node_at(outline, index);
    bool bottom_up = outline->grid.view.answered->bottom_up;
    /* Bottom-up, every leaf would unroll its whole stack and push the next off the screen. */
    bool hot =
        !bottom_up && amount_percent(node->total, node_at(outline, 0)->total) >= OPEN_PERCENT;
    uint64_t direction = (uint64_t)bottom_up << 32;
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
    outline_arrange((struct outline *)grid, &type, tree_of(&grid->view)->nodes.count < 2);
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
    const struct outline *outline = (const struct outline *)base;
    const struct outline_line *line = outline_selected(outline);
    if (line)
        describe_frame(pen, base, node_at(outline, line->node));
}

static void subject(struct view *base, struct subject *subject)
{
    struct outline *outline = (struct outline *)base;
    const struct outline_line *line = outline_selected(outline);
    list_hold(&outline->grid.list);
    if (line)
        subject_set_frame(subject, base, tree_of(base), line->node);
}

static void release(struct view *base)
{
    outline_release((struct outline *)base);
}

const struct view_type tree_view = {
    .title = "Tree",
    .size = sizeof(struct outline),
    .ask = ask_for_tree,
    .take = take,
    .draw = grid_draw,
    .describe = describe,
    .act = outline_act,
    .click = grid_click,
    .subject = subject,
    .release = release,
    .hints = {ACTION_FILTER, ACTION_ZOOM, ACTION_BACK, ACTION_OPEN, ACTION_REVERSE, ACTION_OPEN_ALL,
              ACTION_EARLIER, ACTION_ANNOTATE, ACTION_BASELINE, ACTION_SAVE, ACTION_FREEZE},
};
