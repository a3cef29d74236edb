/* Functions and Libraries: one table, by different keys. */
#include "../terminal/figures.h"
#include "../widgets/grid.h"
#include "details.h"
#include "views.h"

#include <string.h>

struct table_view {
    struct grid grid;
    unsigned keys;
    const struct table *table;
    VEC(struct sort_key) order;
    size_t left_out; /* rows without self time */
};

static const struct row *row_at(const struct table_view *view, size_t index)
{
    return &view->table->rows.items[view->order.items[index].item];
}

static const struct row *selected_row(const struct table_view *view)
{
    return view->order.count ? row_at(view, view->grid.list.cursor) : NULL;
}

static struct measures measures_of(const struct row *row)
{
    return (struct measures){
        row->self, row->total, row->self, row->baseline_self.weight, row->baseline_total.weight,
        row->trend};
}

static struct measures measure(const struct grid *grid, size_t index)
{
    return measures_of(row_at((const struct table_view *)grid, index));
}

static const char *module_of(const struct row *row)
{
    return row->module ? row->module : row->function ? row->function->module : "";
}

/* For the columns that hold text; NULL for the others. */
static const char *text_of(const struct table_view *view, const struct row *row, enum column_id id)
{
    const char *function = row->function ? row->function->short_name : "";
    switch (id) {
    case COLUMN_NAME:
        return view->keys & KEY_SYMBOL ? function : *module_of(row) ? module_of(row) : "[none]";
    case COLUMN_SOURCE:
        return row->file ? basename(row->file) : view->keys & KEY_SYMBOL ? "" : function;
    case COLUMN_MODULE:
        return module_of(row);
    case COLUMN_THREAD:
        return row->thread_name;
    case COLUMN_SERVICE:
        return row->facts.service;
    case COLUMN_USER:
        return row->facts.user;
    case COLUMN_TITLE:
        return row->facts.title;
    case COLUMN_REASON:
        return row_reason_name(row);
    case COLUMN_HOTTEST:
        return row->hottest_thread.name;
    default:
        return NULL;
    }
}

/* Negative where unknown. */
static int64_t id_of(const struct row *row, enum column_id id)
{
    return id == COLUMN_PID ? row->pid : id == COLUMN_TID ? row->tid : (int32_t)row->cpu;
}

static bool passes_limit(const struct table_view *view, const struct row *row)
{
    const struct view *base = &view->grid.view;
    const struct table_style *style = &base->ui->style;
    struct amount now = style->hide_total ? row->self : row->total;
    struct amount before = style->hide_total ? row->baseline_self : row->baseline_total;
    return (now.weight && view_percent(base, now.weight) >= style->percent_limit) ||
           (before.weight && view_baseline_percent(base, before.weight) >= style->percent_limit);
}

/* Callers have no place in an order by self time, unless a filter asks for them. A script's
 * functions stay, since the user's own often spend all their time in native code. */
static bool is_only_a_caller(const struct table_view *view, const struct row *row)
{
    const struct ui *ui = view->grid.view.ui;
    return view->keys & KEY_SYMBOL && view->grid.sort == COLUMN_SELF && !row->self.weight &&
           !(row->function && row->function->script) && !row->baseline_self.weight &&
           !*ui->selection.filter && !ui->selection.switches.symbols;
}

static void arrange(struct grid *grid)
{
    struct table_view *view = (struct table_view *)grid;
    size_t max_rows = grid->view.ui->style.max_rows;
    view->order.count = view->left_out = 0;
    vec_each (row, &view->table->rows) {
        if (!passes_limit(view, row))
            continue;
        if (is_only_a_caller(view, row)) {
            view->left_out++;
            continue;
        }
        struct measures measures = measures_of(row);
        struct sort_key rank =
            grid_sort_key(grid, &measures, (size_t)(row - view->table->rows.items));
        rank.text = text_of(view, row, grid->sort);
        if (grid->sort == COLUMN_PID || grid->sort == COLUMN_TID || grid->sort == COLUMN_CPU)
            rank.number = -(double)id_of(row, grid->sort);
        vec_push(&view->order, rank);
    }
    sort_keys_sort(view->order.items, view->order.count);
    if (max_rows)
        view->order.count = MIN(view->order.count, max_rows);
    for (size_t i = 0; i < view->order.count; i++)
        vec_push(&grid->list.identities, row_at(view, i)->identity);
}

static void draw_cell(const struct grid *grid, size_t index, enum column_id id, struct pen *pen)
{
    const struct table_view *view = (const struct table_view *)grid;
    const struct row *row = row_at(view, index);
    const char *text = text_of(view, row, id);
    char number[24];
    if (id == COLUMN_SOURCE && row->file) {
        snprintf(number, sizeof number, ":%u", row->line);
        struct pen name =
            pen_take(pen, MIN(canvas_width(text), pen_room(pen) - (int)strlen(number)));
        pen_text(&name, ROLE_TEXT, text);
        pen_text(pen, ROLE_FAINT, number);
    } else if (id == COLUMN_NAME && view->keys & KEY_SYMBOL && row->function) {
        draw_function(pen, function_role(row->function), row->function);
    } else if (text) {
        pen_text(pen, id == COLUMN_MODULE || id == COLUMN_NAME ? ROLE_LIBRARY : ROLE_TEXT, text);
    } else if (id_of(row, id) >= 0) {
        snprintf(number, sizeof number, "%d", (int)id_of(row, id));
        pen_right(pen, ROLE_TEXT, number);
    }
}

static void add_key_columns(struct grid *grid, unsigned keys)
{
    if (keys & KEY_CGROUP)
        grid_add(grid, COLUMN_SERVICE, NULL);
    if (keys & KEY_USER)
        grid_add(grid, COLUMN_USER, NULL);
    if (keys & KEY_CPU)
        grid_add(grid, COLUMN_CPU, NULL);
    if (keys & KEY_PID)
        grid_add(grid, COLUMN_PID, NULL);
    if (keys & KEY_TID)
        grid_add(grid, COLUMN_TID, NULL);
    if (keys & (KEY_COMM | KEY_PID | KEY_TID))
        grid_add(grid, COLUMN_THREAD, NULL);
    if (keys & KEY_TITLE)
        grid_add(grid, COLUMN_TITLE, NULL);
    if (keys & KEY_REASON)
        grid_add(grid, COLUMN_REASON, NULL);
    if (keys & KEY_SYMBOL)
        grid_add(grid, COLUMN_NAME, NULL);
    if (keys & KEY_SRCLINE)
        grid_add(grid, COLUMN_SOURCE, NULL);
    if (keys == KEY_DSO) {
        grid_add(grid, COLUMN_NAME, "OBJECT");
        grid_add(grid, COLUMN_HOTTEST, "HOTTEST THREAD");
    } else if (keys & KEY_DSO) {
        grid_add(grid, COLUMN_MODULE, NULL);
    }
}

static void ask(const struct view *base, struct query_job *job)
{
    job->kind = JOB_TABLE;
    job->keys = base->type == &libraries_view ? KEY_DSO : base->ui->style.keys;
}

static void take(struct view *base)
{
    static const struct grid_type type = {arrange, measure, draw_cell};
    struct table_view *view = (struct table_view *)base;
    struct grid *grid = &view->grid;
    const struct ui *ui = base->ui;
    view->keys = base->answered->keys;
    view->table = &base->answered->answer.table;
    if (ui_is_diff(ui) && base->answered->query.has_baseline) {
        struct comparison comparison =
            comparison_of(&view->table->totals, ui_event(ui), ui->style.by, false);
        base->ui->needed_samples =
            comparison_judge(&comparison, view->table, NO_LIMIT).needed_samples;
    }
    grid_begin(grid, &type, &view->table->totals);
    grid_add(grid, COLUMN_CHANGE, NULL);
    grid_add(grid, COLUMN_BASELINE, NULL);
    grid_add(grid, COLUMN_SELF, NULL);
    if (!ui->style.hide_total && view->keys & (KEY_SYMBOL | KEY_DSO | KEY_SRCLINE)) {
        grid_add(grid, COLUMN_TOTAL, NULL);
        grid_add(grid, COLUMN_TOTAL_CHANGE, NULL);
    }
    grid_add(grid, COLUMN_SAMPLES, NULL);
    grid_add(grid, COLUMN_LOAD, NULL);
    grid_add(grid, COLUMN_BAR, NULL);
    grid_add(grid, COLUMN_TREND, NULL);
    add_key_columns(grid, view->keys);
    grid_finish(grid, COLUMN_SELF);
}

static int pane_height(const struct table_view *view, int height)
{
    if (!(view->keys & KEY_SYMBOL) || !view->order.count || height < 14)
        return 0;
    return MIN(height / 3, 12);
}

static const struct function *detailed(const struct view *base)
{
    const struct table_view *view = (const struct table_view *)base;
    return pane_height(view, base->ui->body.height) ? selected_row(view)->function : NULL;
}

static void draw(struct view *base, struct area area)
{
    struct table_view *view = (struct table_view *)base;
    struct area pane = area_take_bottom(&area, pane_height(view, area.height));
    grid_draw(base, area);
    int free_row = 1 + (int)MIN(view->order.count - view->grid.list.top, (size_t)area.height);
    if (view->left_out && free_row < area.height) {
        struct pen pen = pen_at(area, free_row);
        pen_printf(&pen, ROLE_FAINT, "  and %s caller%s with no self time: %s sorts by total",
                   figure_count(view->left_out).text, plural(view->left_out, "s"),
                   ui_key(base->ui, ACTION_SORT_NEXT).text);
    }
    if (pane.height)
        details_draw(base, selected_row(view)->function, pane);
}

static void describe(struct view *base, struct pen *pen)
{
    const struct row *row = selected_row((struct table_view *)base);
    if (row && row->file)
        pen_printf(pen, ROLE_TITLE, "%s:%u", row->file, row->line);
    else if (row && row->function)
        describe_function(pen, row->function);
    else if (row)
        pen_text(pen, ROLE_TITLE, row->module ? row->module : row->thread_name);
}

static void subject(struct view *base, struct subject *subject)
{
    struct table_view *view = (struct table_view *)base;
    const struct row *row = selected_row(view);
    if (!row)
        return;
    list_hold(&view->grid.list);
    subject->module = row->module;
    subject_set_thread(subject, row->hottest_thread.serial, row->hottest_thread.tid,
                       row->hottest_thread.name);
    if (row->function) {
        subject_set_function(subject, row->function);
    } else if (row->reason) {
        subject_set_function(subject, row->reason);
    } else if (view->keys & KEY_TID) {
        subject_set_thread(subject, row->thread, row->tid, row->thread_name);
        subject_zoom_to_thread(subject);
    } else if (view->keys & KEY_PID) {
        subject_set_process(subject, row->process, row->pid, row->thread_name);
    } else if (view->keys & KEY_COMM) {
        subject_set_zoom(subject, (struct zoom){ZOOM_THREAD_NAME, .name = row->thread_name},
                         "every %s", row->thread_name);
    } else if (view->keys & KEY_TITLE) {
        subject_set_zoom(subject, (struct zoom){ZOOM_TITLE, .name = row->facts.title}, "%s",
                         row->facts.title);
    } else if (view->keys & KEY_CGROUP) {
        subject_set_zoom(subject, (struct zoom){ZOOM_CGROUP, .name = row->facts.cgroup}, "%s",
                         row->facts.service);
    } else if (view->keys & KEY_USER) {
        subject_set_zoom(subject, (struct zoom){ZOOM_USER, .name = row->facts.user}, "user %s",
                         row->facts.user);
    } else if (row->module) {
        subject_set_module(subject, row->module);
    } else if (view->keys & KEY_CPU) {
        subject_set_zoom(subject, (struct zoom){ZOOM_CPU, .id = row->cpu}, "CPU %d", (int)row->cpu);
    }
}

static void release(struct view *base)
{
    struct table_view *view = (struct table_view *)base;
    vec_free(&view->order);
    grid_release(&view->grid);
}

#define TABLE_OPERATIONS                                                                           \
    .size = sizeof(struct table_view), .ask = ask, .take = take, .detailed = detailed,             \
    .draw = draw, .describe = describe, .act = grid_act, .click = grid_click, .subject = subject,  \
    .release = release

const struct view_type functions_view = {
    .title = "Functions",
    TABLE_OPERATIONS,
    .hints = {ACTION_FILTER, ACTION_ZOOM, ACTION_BACK, ACTION_EARLIER, ACTION_ANNOTATE,
              ACTION_BASELINE, ACTION_SAVE, ACTION_FREEZE, ACTION_ZOOM_THREAD, ACTION_ZOOM_LIBRARY,
              ACTION_SORT_PREVIOUS, ACTION_HEALTH},
};

const struct view_type libraries_view = {
    .title = "Libraries",
    TABLE_OPERATIONS,
    .hints = {ACTION_FILTER, ACTION_ZOOM, ACTION_BACK, ACTION_EARLIER, ACTION_BASELINE, ACTION_SAVE,
              ACTION_FREEZE, ACTION_SORT_PREVIOUS},
};
