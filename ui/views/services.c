/* Cgroups by their unit or container name, and below each its processes. */
#include "../terminal/figures.h"
#include "../widgets/tree_grid.h"
#include "views.h"

#include <symtop/map.h>

#include <string.h>

/* Few enough to be read at a glance. */
#define MOST_OPEN_SERVICES 3

enum service_node_kind {
    NODE_SERVICE,
    NODE_PROCESS,
    NODE_EXITED, /* the processes of one name that have ended */
};

struct service_node {
    enum service_node_kind kind;
    uint64_t key;
    uint32_t first_child, next_sibling;
    const struct thread_row *row; /* one of its threads */
    uint64_t processes, resident_bytes;
    bool has_several_users;
    struct amount amount;
    uint64_t baseline_weight, trend[TREND_POINTS];
    const struct function *hottest;
    uint64_t hottest_weight;
};

struct services_table {
    struct tree_grid tree_grid;
    VEC(struct service_node) nodes; /* the root is first */
    size_t service_count;
};

struct service_builder {
    struct services_table *view;
    struct map nodes;            /* by the parent's index and the key */
    struct map living, counted;  /* sets of process serials */
    struct map function_weights; /* by a node's index and a function's id */
};

static const struct service_node *node_at(const struct tree_grid *tree_grid, uint32_t index)
{
    return &((const struct services_table *)tree_grid)->nodes.items[index];
}

static uint64_t text_key(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static uint32_t child_of(struct service_builder *builder, uint32_t parent,
                         struct service_node model)
{
    uint64_t key = hash_mix(model.key) + parent;
    uint32_t index = (uint32_t)map_get(&builder->nodes, key);
    if (index)
        return index;
    struct services_table *view = builder->view;
    index = (uint32_t)view->nodes.count;
    model.next_sibling = view->nodes.items[parent].first_child;
    view->nodes.items[parent].first_child = index;
    view->service_count += !parent;
    vec_push(&view->nodes, model);
    map_put(&builder->nodes, key, index);
    return index;
}

static void count_row(struct service_builder *builder, uint32_t index, const struct thread_row *row,
                      bool is_new_process)
{
    struct service_node *node = &builder->view->nodes.items[index];
    amount_add(&node->amount, row->amount);
    node->baseline_weight += row->baseline.weight;
    for (size_t i = 0; i < TREND_POINTS; i++)
        node->trend[i] += row->trend[i];
    node->has_several_users |= strcmp(node->row->facts.user, row->facts.user) != 0;
    if (is_new_process) {
        node->processes += row->process ? 1 : row->merged;
        if (map_get(&builder->living, row->process))
            node->resident_bytes += row->facts.resident_bytes;
    }
    if (!row->hottest || !row->hottest_weight)
        return;
    uint64_t key = (uint64_t)index << 32 | row->hottest->id;
    uint64_t weight = map_get(&builder->function_weights, key) + row->hottest_weight;
    map_put(&builder->function_weights, key, weight);
    if (weight > node->hottest_weight) {
        node->hottest = row->hottest;
        node->hottest_weight = weight;
    }
}

static void add_row(struct service_builder *builder, const struct thread_row *row)
{
    bool lives = map_get(&builder->living, row->process);
    bool is_new_process = !row->process || !map_get(&builder->counted, row->process);
    map_put(&builder->counted, row->process, true);
    uint32_t service = child_of(
        builder, 0, (struct service_node){NODE_SERVICE, text_key(row->facts.cgroup), .row = row});
    uint32_t process = child_of(
        builder, service,
        (struct service_node){lives ? NODE_PROCESS : NODE_EXITED,
                              lives ? row->process : text_key(row->process_name), .row = row});
    count_row(builder, service, row, is_new_process);
    count_row(builder, process, row, is_new_process);
}

static void build(struct services_table *view, const struct thread_table *table)
{
    struct service_builder builder = {.view = view};
    view->nodes.count = view->service_count = 0;
    vec_push(&view->nodes, (struct service_node){0});
    vec_each (row, &table->rows)
        if (row->process && row->pid >= 0 && row->ended > table->totals.window.to)
            map_put(&builder.living, row->process, true);
    vec_each (row, &table->rows)
        if (row->amount.weight || row->baseline.weight)
            add_row(&builder, row);
    map_free(&builder.nodes);
    map_free(&builder.living);
    map_free(&builder.counted);
    map_free(&builder.function_weights);
}

static struct tree_grid_node shape(const struct tree_grid *tree_grid, uint32_t index)
{
    const struct service_node *node = node_at(tree_grid, index);
    const struct view *view = &tree_grid->grid.view;
    bool opens = ((const struct services_table *)view)->service_count <= MOST_OPEN_SERVICES;
    return (struct tree_grid_node){node->first_child, node->next_sibling, node->key, opens};
}

static struct measures measures_of(const struct service_node *node)
{
    return (struct measures){node->amount,          node->amount,          node->amount,
                             node->baseline_weight, node->baseline_weight, node->trend};
}

static const char *name_of(const struct service_node *node)
{
    if (node->kind == NODE_SERVICE)
        return node->row->facts.service;
    return node->processes > 1 ? node->row->process_name : node->row->facts.title;
}

static struct sort_key rank(const struct tree_grid *tree_grid, uint32_t index)
{
    const struct grid *grid = &tree_grid->grid;
    const struct service_node *node = node_at(tree_grid, index);
    struct measures measures = measures_of(node);
    struct sort_key rank = grid_sort_key(grid, &measures, index);
    if (grid->sort == COLUMN_NAME)
        rank.text = name_of(node);
    else if (grid->sort == COLUMN_USER)
        rank.text = node->row->facts.user;
    else if (grid->sort == COLUMN_HOTTEST)
        rank.text = node->hottest ? node->hottest->short_name : "\x7f";
    else if (grid->sort == COLUMN_MEMORY)
        rank.number = (double)node->resident_bytes;
    return rank;
}

static void arrange(struct grid *grid)
{
    static const struct tree_grid_type type = {shape, rank, false, false};
    tree_grid_arrange((struct tree_grid *)grid, &type, false);
}

static struct measures measure(const struct grid *grid, size_t row)
{
    const struct tree_grid *tree_grid = (const struct tree_grid *)grid;
    return measures_of(node_at(tree_grid, tree_grid->lines.items[row].node));
}

static void draw_name(const struct service_node *node, struct pen *pen)
{
    if (node->kind == NODE_PROCESS)
        pen_printf(pen, ROLE_FAINT, "%d ", node->row->pid);
    pen_text(pen,
             node->kind == NODE_SERVICE   ? ROLE_TITLE
             : node->kind == NODE_PROCESS ? ROLE_TEXT
                                          : ROLE_FAINT,
             name_of(node));
    if (node->processes > 1)
        pen_printf(pen, ROLE_ZOOM, " ×%s", figure_count(node->processes).text);
    if (node->kind == NODE_EXITED && node->row->ended != UINT64_MAX)
        pen_text(pen, ROLE_WARNING, " exited");
}

static void draw_cell(const struct grid *grid, size_t row, enum column_id id, struct pen *pen)
{
    const struct tree_grid *tree_grid = (const struct tree_grid *)grid;
    const struct service_node *node = node_at(tree_grid, tree_grid->lines.items[row].node);
    if (id == COLUMN_NAME) {
        tree_grid_draw_prefix(tree_grid, row, pen);
        draw_name(node, pen);
    } else if (id == COLUMN_USER) {
        pen_text(pen, ROLE_FAINT, node->has_several_users ? "several" : node->row->facts.user);
    } else if (id == COLUMN_MEMORY && node->resident_bytes) {
        pen_right(pen, ROLE_TEXT, figure_bytes(node->resident_bytes).text);
    } else if (id == COLUMN_HOTTEST && node->hottest) {
        draw_function(pen, function_role(node->hottest), node->hottest);
    }
}

static void ask(const struct view *view __attribute__((unused)), struct query_job *job)
{
    job->kind = JOB_THREADS;
}

static void take(struct view *base)
{
    static const struct grid_type type = {arrange, measure, draw_cell};
    struct services_table *view = (struct services_table *)base;
    struct grid *grid = &view->tree_grid.grid;
    const struct thread_table *table = &base->answered->answer.threads;
    build(view, table);
    grid_begin(grid, &type, &table->totals);
    grid_add(grid, COLUMN_CHANGE, NULL);
    grid_add(grid, COLUMN_BASELINE, NULL);
    grid_add(grid, COLUMN_SELF, "SHARE%");
    grid_add(grid, COLUMN_SAMPLES, NULL);
    grid_add(grid, COLUMN_LOAD, NULL);
    grid_add(grid, COLUMN_BAR, NULL);
    grid_add(grid, COLUMN_TREND, NULL);
    grid_add(grid, COLUMN_MEMORY, NULL);
    grid_add(grid, COLUMN_USER, NULL);
    grid_add(grid, COLUMN_NAME, "SERVICE OR PROCESS");
    grid_add(grid, COLUMN_HOTTEST, NULL);
    grid_finish(grid, COLUMN_SELF);
}

static const struct service_node *selected_node(const struct view *view)
{
    const struct tree_grid *tree_grid = (const struct tree_grid *)view;
    const struct tree_grid_line *line = tree_grid_selected(tree_grid);
    return line ? node_at(tree_grid, line->node) : NULL;
}

static void describe(struct view *view, struct pen *pen)
{
    const struct service_node *node = selected_node(view);
    if (!node)
        return;
    pen_text(pen, ROLE_TITLE, name_of(node));
    if (strcmp(node->row->facts.cgroup, UNKNOWN_FACT) == 0)
        pen_text(pen, ROLE_FAINT, ": gone before its cgroup was read, or the input has none");
    else
        pen_printf(pen, ROLE_FAINT, " in %s", node->row->facts.cgroup);
}

static void subject(struct view *view, struct subject *subject)
{
    const struct service_node *node = selected_node(view);
    if (!node)
        return;
    const struct thread_row *row = node->row;
    list_hold(&((struct grid *)view)->list);
    subject->function = node->hottest;
    subject->module = node->hottest ? node->hottest->module : NULL;
    if (node->kind == NODE_SERVICE)
        subject_set_zoom(subject, (struct zoom){ZOOM_CGROUP, .name = row->facts.cgroup}, "%s",
                         row->facts.service);
    else if (node->processes > 1)
        subject_set_zoom(subject, (struct zoom){ZOOM_THREAD_NAME, .name = row->process_name},
                         "every %s", row->process_name);
    else
        subject_set_process(subject, row->process, row->pid, row->process_name);
}

static void release(struct view *base)
{
    struct services_table *view = (struct services_table *)base;
    vec_free(&view->nodes);
    tree_grid_release(&view->tree_grid);
}

const struct view_type services_view = {
    .title = "Services",
    .size = sizeof(struct services_table),
    .ask = ask,
    .take = take,
    .draw = grid_draw,
    .describe = describe,
    .act = tree_grid_act,
    .click = grid_click,
    .subject = subject,
    .release = release,
    .hints = {ACTION_FILTER, ACTION_ZOOM, ACTION_BACK, ACTION_OPEN, ACTION_EARLIER,
              ACTION_SORT_PREVIOUS, ACTION_BASELINE, ACTION_SAVE, ACTION_FREEZE},
};
