#include "../terminal/figures.h"
#include "../widgets/tree_grid.h"
#include "process_tree.h"
#include "views.h"

#include <symtop/clock.h>

/* How long a thread is marked as new. */
#define NEW_FOR_NS (10 * NS_PER_S)

struct threads_view {
    struct tree_grid tree_grid;
    struct process_tree tree;
};

static const struct task_node *task_at(const struct tree_grid *tree_grid, uint32_t index)
{
    return &((const struct threads_view *)tree_grid)->tree.nodes.items[index];
}

static bool is_group(const struct task_node *task)
{
    return task->kind == TASK_THREAD_GROUP || task->kind == TASK_PROCESS_GROUP;
}

static bool has_exited(const struct view *view, const struct task_node *task)
{
    return task->ended <= view->totals.window.to;
}

/* At the window's end or its own; of a group, the mean lifetime. Negative where unknown. */
static int64_t age_of(const struct view *view, const struct task_node *task)
{
    if (is_group(task))
        return task->lifetime_count ? (int64_t)(task->lifetimes_ns / task->lifetime_count) : -1;
    if (task->row->born == INT64_MIN)
        return -1;
    return MAX((int64_t)MIN(task->ended, view->totals.window.to) - task->row->born, 0);
}

static struct tree_grid_node shape(const struct tree_grid *tree_grid, uint32_t index)
{
    const struct task_node *task = task_at(tree_grid, index);
    return (struct tree_grid_node){task->first_child, task->next_sibling, task->key,
                                   task->subtree_weight > 0 || !task->parent};
}

static struct measures measures_of(const struct task_node *task)
{
    return (struct measures){task->amount,          task->amount,          task->amount,
                             task->baseline_weight, task->baseline_weight, task->trend};
}

static struct sort_key rank(const struct tree_grid *tree_grid, uint32_t index)
{
    const struct grid *grid = &tree_grid->grid;
    const struct task_node *task = task_at(tree_grid, index);
    struct measures measures = measures_of(task);
    /* An idle parent rises with its busy children. */
    if (grid->sort != COLUMN_CHANGE)
        measures.self.weight = measures.lead.weight = task->subtree_weight;
    struct sort_key rank = grid_sort_key(grid, &measures, index);
    if (grid->sort == COLUMN_NAME)
        rank.text = task->name;
    else if (grid->sort == COLUMN_HOTTEST)
        rank.text = task->hottest ? task->hottest->short_name : "\x7f";
    else if (grid->sort == COLUMN_AGE)
        rank.number = (double)age_of(&grid->view, task);
    else if (grid->sort == COLUMN_STATES)
        rank.number = (double)task->states[STATE_RUNNING];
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
    return measures_of(task_at(tree_grid, tree_grid->lines.items[row].node));
}

static struct figure spawn_rate(const struct view *view, const struct task_node *group)
{
    double seconds = clock_seconds(view->totals.window.to - view->totals.window.from);
    return figure_rounded(seconds > 0 ? (double)group->births / seconds : 0);
}

static void draw_name(const struct view *view, const struct task_node *task, struct pen *pen)
{
    const struct thread_row *row = task->row;
    bool exited = !is_group(task) && has_exited(view, task);
    bool is_process = task->kind == TASK_PROCESS || task->kind == TASK_PROCESS_GROUP;
    pen_text(pen,
             exited       ? ROLE_FAINT
             : is_process ? ROLE_TITLE
                          : ROLE_TEXT,
             *task->name ? task->name : "?");
    if (is_group(task)) {
        pen_printf(pen, ROLE_ZOOM, " ×%s", figure_count(task->count).text);
        if (task->births)
            pen_printf(pen, ROLE_FAINT, " %s/s", spawn_rate(view, task).text);
        return;
    }
    int32_t id = is_process ? row->pid : row->tid;
    const char *mark = exited                                                         ? " exited"
                       : row->born_in_run && age_of(view, task) < (int64_t)NEW_FOR_NS ? " new"
                                                                                      : "";
    char number[16] = "";
    if (id >= 0)
        snprintf(number, sizeof number, " %d", id);
    if (pen_room(pen) >= canvas_width(number) + canvas_width(mark))
        pen_text(pen, ROLE_FAINT, number);
    pen_text(pen, exited ? ROLE_WARNING : ROLE_GOOD, mark);
}

static void draw_states(const struct task_node *task, struct pen *pen)
{
    static const enum role roles[THREAD_STATE_COUNT] = {ROLE_GRAPH, ROLE_RUNNABLE, ROLE_BLOCKED};
    const uint64_t *states = task->states;
    uint64_t whole = states[STATE_RUNNING] + states[STATE_RUNNABLE] + states[STATE_BLOCKED];
    for (size_t i = 0; whole && i < THREAD_STATE_COUNT; i++)
        pen_printf(pen, states[i] ? roles[i] : ROLE_FAINT, "%*.0f", i ? 4 : 3,
                   100 * (double)states[i] / (double)whole);
}

static void draw_cell(const struct grid *grid, size_t row, enum column_id id, struct pen *pen)
{
    const struct tree_grid *tree_grid = (const struct tree_grid *)grid;
    const struct task_node *task = task_at(tree_grid, tree_grid->lines.items[row].node);
    int64_t age = age_of(&grid->view, task);
    if (id == COLUMN_NAME) {
        tree_grid_draw_prefix(tree_grid, row, pen);
        draw_name(&grid->view, task, pen);
    } else if (id == COLUMN_STATES) {
        draw_states(task, pen);
    } else if (id == COLUMN_AGE && age >= 0) {
        pen_right(pen, ROLE_FAINT, figure_duration((uint64_t)age).text);
    } else if (id == COLUMN_HOTTEST && task->hottest) {
        draw_function(pen, function_role(task->hottest), task->hottest);
    }
}

static void ask(const struct view *view __attribute__((unused)), struct query_job *job)
{
    job->kind = JOB_THREADS;
}

static void take(struct view *base)
{
    static const struct grid_type type = {arrange, measure, draw_cell};
    struct threads_view *view = (struct threads_view *)base;
    struct grid *grid = &view->tree_grid.grid;
    const struct thread_table *table = &base->answered->answer.threads;
    process_tree_build(&view->tree, table, base->ui->period.now);
    grid_begin(grid, &type, &table->totals);
    grid_add(grid, COLUMN_CHANGE, NULL);
    grid_add(grid, COLUMN_BASELINE, NULL);
    grid_add(grid, COLUMN_SELF, "SHARE%");
    grid_add(grid, COLUMN_SAMPLES, NULL);
    grid_add(grid, COLUMN_LOAD, NULL);
    grid_add(grid, COLUMN_STATES, NULL);
    grid_add(grid, COLUMN_BAR, NULL);
    grid_add(grid, COLUMN_TREND, NULL);
    grid_add(grid, COLUMN_AGE, NULL);
    grid_add(grid, COLUMN_NAME, "PROCESS OR THREAD");
    grid_add(grid, COLUMN_HOTTEST, NULL);
    grid_finish(grid, COLUMN_SELF);
}

static void describe(struct view *view, struct pen *pen)
{
    const struct tree_grid_line *line = tree_grid_selected((struct tree_grid *)view);
    if (!line)
        return;
    const struct task_node *task = task_at((struct tree_grid *)view, line->node);
    const struct thread_row *row = task->row;
    pen_text(pen, ROLE_TITLE, task->kind == TASK_PROCESS ? row->facts.title : task->name);
    if (is_group(task))
        pen_printf(pen, ROLE_FAINT, ": %s short-lived %s, %s started a second",
                   figure_count(task->count).text,
                   task->kind == TASK_THREAD_GROUP ? "threads" : "processes",
                   spawn_rate(view, task).text);
    else if (row->pid >= 0 && task->kind == TASK_THREAD)
        pen_printf(pen, ROLE_FAINT, ": thread %d of process %d", row->tid, row->pid);
    else if (row->pid >= 0)
        pen_printf(pen, ROLE_FAINT, ": process %d, %s thread%s in this window", row->pid,
                   figure_count(task->count).text, plural(task->count, "s"));
    if (task->subtree_weight > task->amount.weight)
        pen_printf(pen, ROLE_FAINT, "; %s%% with descendants",
                   figure_percent(view_percent(view, task->subtree_weight)).text);
}

static void subject(struct view *view, struct subject *subject)
{
    struct tree_grid *tree_grid = (struct tree_grid *)view;
    const struct tree_grid_line *line = tree_grid_selected(tree_grid);
    if (!line)
        return;
    const struct task_node *task = task_at(tree_grid, line->node);
    const struct thread_row *row = task->row;
    list_hold(&tree_grid->grid.list);
    subject->function = task->hottest;
    subject->module = task->hottest ? task->hottest->module : NULL;
    subject_set_thread(subject, task->kind == TASK_THREAD ? row->thread : 0, row->tid, task->name);
    if (is_group(task))
        subject_zoom_to_name(subject);
    else if (task->kind == TASK_THREAD)
        subject_zoom_to_thread(subject);
    else
        subject_set_process(subject, row->process, row->pid, task->name);
}

static void release(struct view *base)
{
    struct threads_view *view = (struct threads_view *)base;
    process_tree_free(&view->tree);
    tree_grid_release(&view->tree_grid);
}

const struct view_type threads_view = {
    .title = "Threads",
    .size = sizeof(struct threads_view),
    .ask = ask,
    .take = take,
    .draw = grid_draw,
    .describe = describe,
    .act = tree_grid_act,
    .click = grid_click,
    .subject = subject,
    .release = release,
    .hints = {ACTION_FILTER, ACTION_ZOOM, ACTION_BACK, ACTION_ZOOM_NAME, ACTION_OPEN,
              ACTION_EARLIER, ACTION_SORT_PREVIOUS, ACTION_BASELINE, ACTION_SAVE, ACTION_FREEZE},
};
