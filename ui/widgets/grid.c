#include "grid.h"

#include "../terminal/figures.h"

#include <math.h>
#include <string.h>

#define GAP 2
/* On a narrower screen, names have more use for the room. */
#define BAR_FROM_WIDTH 120

static const struct column known_columns[COLUMN_COUNT] = {
    [COLUMN_CHANGE] = {.title = "CHANGE", .width = 7, .priority = 19},
    [COLUMN_INTERVAL] = {.title = "LOW  HIGH", .width = 11, .priority = 16, .unsortable = true},
    [COLUMN_TOTAL_CHANGE] = {.title = "IN TOTAL", .width = 8, .priority = 4},
    [COLUMN_BASELINE] = {.title = "WAS%", .width = 5, .priority = 11},
    [COLUMN_SELF] = {.title = "SELF%", .width = 6, .priority = 15},
    [COLUMN_TOTAL] = {.title = "TOTAL%", .width = 6, .priority = 14},
    [COLUMN_SAMPLES] = {.title = "SAMPLES", .width = 9, .priority = 13},
    [COLUMN_LOAD] = {.title = "CPU%", .width = 6, .priority = 6},
    [COLUMN_BAR] = {.title = "", .width = 12, .priority = 1, .is_text = true, .unsortable = true},
    [COLUMN_TREND] = {.title = "TREND", .width = TREND_POINTS, .priority = 5, .is_text = true},
    [COLUMN_STATES] = {.title = "RUN RDY BLK", .width = 11, .priority = 12},
    [COLUMN_AGE] = {.title = "AGE", .width = 6, .priority = 8},
    [COLUMN_MEMORY] = {.title = "MEMORY", .width = 6, .priority = 12},
    [COLUMN_SERVICE] =
        {.title = "SERVICE", .width = 16, .growth = 1, .priority = 18, .is_text = true},
    [COLUMN_USER] = {.title = "USER", .width = 8, .priority = 11, .is_text = true},
    [COLUMN_TITLE] = {.title = "TITLE", .width = 22, .growth = 3, .priority = 18, .is_text = true},
    [COLUMN_CPU] = {.title = "CPU", .width = 4, .priority = 17},
    [COLUMN_PID] = {.title = "PID", .width = 7, .priority = 17},
    [COLUMN_TID] = {.title = "TID", .width = 7, .priority = 17},
    [COLUMN_REASON] = {.title = "REASON", .width = 11, .priority = 18, .is_text = true},
    [COLUMN_THREAD] = {.title = "THREAD", .width = 15, .priority = 18, .is_text = true},
    [COLUMN_NAME] =
        {.title = "FUNCTION", .width = 22, .growth = 3, .priority = 20, .is_text = true},
    [COLUMN_SOURCE] =
        {.title = "SOURCE", .width = 16, .growth = 2, .priority = 18, .is_text = true},
    [COLUMN_MODULE] =
        {.title = "OBJECT", .width = 14, .growth = 1, .priority = 10, .is_text = true},
    [COLUMN_HOTTEST] =
        {.title = "HOTTEST", .width = 14, .growth = 3, .priority = 9, .is_text = true},
};

void grid_begin(struct grid *grid, const struct grid_type *type, const struct totals *totals)
{
    grid->type = type;
    grid->view.totals = *totals;
    grid->columns.count = 0;
}

static const char *load_title(const struct grid *grid)
{
    const struct event_info *event = ui_event(grid->view.ui);
    if (event->wall)
        return "TIME";
    return event->weight_is_time ? "CPU%" : "EVENTS";
}

void grid_add(struct grid *grid, enum column_id id, const char *title)
{
    const struct ui *ui = grid->view.ui;
    bool compares = id == COLUMN_CHANGE || id == COLUMN_TOTAL_CHANGE || id == COLUMN_BASELINE;
    if ((compares && !ui->period.has_baseline) ||
        (id == COLUMN_SAMPLES && !ui->style.show_samples) ||
        (id == COLUMN_BAR && ui->body.width < BAR_FROM_WIDTH) ||
        (id == COLUMN_TREND && (!ui_has_times(ui) || ui_is_diff(ui))) ||
        (id == COLUMN_STATES && !ui_event(ui)->wall))
        return;
    struct column column = known_columns[id];
    column.id = id;
    column.title = title ? title : id == COLUMN_LOAD ? load_title(grid) : column.title;
    vec_push(&grid->columns, column);
    if (id == COLUMN_CHANGE && ui_is_diff(ui)) {
        column = known_columns[COLUMN_INTERVAL];
        column.id = COLUMN_INTERVAL;
        vec_push(&grid->columns, column);
    }
}

void grid_release(struct grid *grid)
{
    list_free(&grid->list);
    vec_free(&grid->columns);
}

/* Gives the spare room to the columns whose texts are cut, and returns what is left. */
static int grow_columns(struct grid *grid, int spare)
{
    for (int before = 0; spare > 0 && spare != before;) {
        before = spare;
        vec_each (column, &grid->columns) {
            int lacking = column->x ? 0 : MAX(grid->widest[column->id] - column->width, 0);
            int extra = MIN(MIN(column->growth, lacking), spare);
            column->width += extra;
            spare -= extra;
        }
    }
    return spare;
}

static void measure_texts(struct grid *grid, size_t end)
{
    vec_each (column, &grid->columns) {
        int *widest = &grid->widest[column->id];
        *widest = MAX(*widest, canvas_width(column->title) + 1);
        for (size_t row = grid->list.top; column->growth && row < end; row++) {
            struct pen unseen = {.y = -1, .end = grid->list.area.width};
            grid->type->draw_cell(grid, row, column->id, &unseen);
            *widest = MAX(*widest, unseen.x);
        }
    }
}

static void lay_out(struct grid *grid, int width)
{
    int spare = width - 1 + GAP, x = 1;
    vec_each (column, &grid->columns) {
        column->x = 0;
        column->width = known_columns[column->id].width;
        spare -= column->width + GAP;
    }
    while (spare < 0) {
        struct column *least = NULL;
        vec_each (column, &grid->columns)
            if (!column->x && column->id != grid->sort &&
                (!least || column->priority < least->priority))
                least = column;
        if (!least)
            break;
        least->x = -1;
        spare += least->width + GAP;
    }
    spare = grow_columns(grid, spare);
    struct column *last = NULL;
    vec_each (column, &grid->columns) {
        if (column->x)
            continue;
        column->x = x;
        x += column->width + GAP;
        last = column;
    }
    if (last && last->is_text)
        last->width += spare;
}

void grid_arrange(struct grid *grid)
{
    grid->list.identities.count = 0;
    grid->type->arrange(grid);
    list_settle(&grid->list);
    grid->lead_peak = grid->trend_peak = 0;
    for (size_t row = 0; row < list_count(&grid->list); row++) {
        struct measures measures = grid->type->measure(grid, row);
        grid->lead_peak = MAX(grid->lead_peak, measures.lead.weight);
        for (size_t i = 0; measures.trend && i < TREND_POINTS; i++)
            grid->trend_peak = MAX(grid->trend_peak, measures.trend[i]);
    }
}

void grid_finish(struct grid *grid, enum column_id usual_sort)
{
    bool compares = grid->view.ui->period.has_baseline, sort_exists = false;
    if (compares && !grid->compared)
        grid->sort = COLUMN_CHANGE;
    grid->compared = compares;
    vec_each (column, &grid->columns)
        sort_exists |= column->id == grid->sort;
    if (!sort_exists)
        grid->sort = usual_sort;
    /* In another table, the cursor's place means nothing; only its row does. */
    if (view_is_outdated(&grid->view))
        grid->list.cursor = 0;
    lay_out(grid, grid->view.ui->body.width);
    grid_arrange(grid);
}

static double trend_slope(const uint64_t *trend)
{
    double slope = 0;
    for (size_t i = 0; trend && i < TREND_POINTS; i++)
        slope += (i < TREND_POINTS / 2 ? -1 : 1) * (double)trend[i];
    return slope;
}

static struct change change_of(const struct view *view, enum column_id id,
                               const struct measures *measures)
{
    return id == COLUMN_TOTAL_CHANGE
               ? view_change(view, measures->total.weight, measures->baseline_total)
               : view_change(view, measures->lead.weight, measures->baseline_lead);
}

static double value_of(const struct view *view, enum column_id id, const struct measures *measures)
{
    double lead = view_percent(view, measures->lead.weight);
    switch (id) {
    case COLUMN_BASELINE:
        return view_baseline_percent(view, measures->baseline_lead);
    case COLUMN_SELF:
        return view_percent(view, measures->self.weight);
    case COLUMN_TOTAL:
        return view_percent(view, measures->total.weight);
    case COLUMN_TREND:
        return trend_slope(measures->trend);
    default:
        return lead;
    }
}

struct sort_key grid_sort_key(const struct grid *grid, const struct measures *measures, size_t item)
{
    double number = value_of(&grid->view, grid->sort, measures);
    /* The risers, then the fallers, then the many that hardly changed. */
    if (grid->sort == COLUMN_CHANGE || grid->sort == COLUMN_TOTAL_CHANGE) {
        struct change change = change_of(&grid->view, grid->sort, measures);
        number = fabs(change.points);
        if (view_change_is_notable(&grid->view, change))
            number += change.points > 0 ? 200 : 100;
        else if (ui_is_diff(grid->view.ui))
            number = 0;
    }
    return (struct sort_key){
        .number = number, .weight = measures->lead.weight, .tie = item, .item = item};
}

static int compare_ranks(const void *first, const void *second)
{
    const struct sort_key *a = first, *b = second;
    int order = a->text && b->text ? strverscmp(a->text, b->text) : ORDER(b->number, a->number);
    if (!order)
        order = ORDER(b->weight, a->weight);
    return order ? order : ORDER(a->tie, b->tie);
}

void sort_keys_sort(struct sort_key *ranks, size_t count)
{
    /* Tables mostly arrive in the order that is wanted. */
    size_t ordered = 1;
    while (ordered < count && compare_ranks(&ranks[ordered - 1], &ranks[ordered]) <= 0)
        ordered++;
    if (ordered < count)
        qsort(ranks, count, sizeof *ranks, compare_ranks);
}

static void draw_change(const struct view *view, enum column_id id, struct change change,
                        struct pen *pen)
{
    char text[48];
    double size = fabs(change.points);
    enum role role = ROLE_FAINT;
    if (id == COLUMN_INTERVAL) {
        snprintf(text, sizeof text, "%+.1f %+5.1f", change.low, change.high);
    } else if (view_change_is_notable(view, change)) {
        snprintf(text, sizeof text, "%s%5.1f", change.points > 0 ? "▲" : "▼", size);
        role = change.points > 0 ? ROLE_RISE : ROLE_FALL;
    } else if (ui_is_diff(view->ui)) {
        snprintf(text, sizeof text, "~");
    } else {
        snprintf(text, sizeof text, size < 0.05 ? "%.1f" : "%+.1f",
                 size < 0.05 ? 0 : change.points);
    }
    pen_right(pen, role, text);
}

static struct figure load_figure(const struct view *view, struct amount amount)
{
    const struct event_info *event = ui_event(view->ui);
    double cpu = totals_cpu_percent(&view->totals, amount);
    if (event->wall)
        return figure_duration(amount.weight);
    return cpu >= 0 ? figure_percent(cpu) : figure_rounded((double)amount.weight);
}

/* One scale for all rows, with a root that keeps the small ones legible. */
static void draw_trend(const struct grid *grid, const uint64_t *trend, struct pen *pen)
{
    for (size_t i = 0; trend && grid->trend_peak && i < TREND_POINTS; i++) {
        double height = 7 * sqrt((double)trend[i] / (double)grid->trend_peak);
        pen_level(pen, ROLE_GRAPH, trend[i] ? MAX((int)lround(height), 1) : 0);
    }
}

static void draw_measure(const struct grid *grid, enum column_id id,
                         const struct measures *measures, struct pen *pen)
{
    const struct view *view = &grid->view;
    double value = value_of(view, id, measures);
    enum role plain = measures->lead.weight ? ROLE_TEXT : ROLE_FAINT;
    if (id == COLUMN_CHANGE || id == COLUMN_INTERVAL || id == COLUMN_TOTAL_CHANGE)
        draw_change(view, id, change_of(view, id, measures), pen);
    else if (id == COLUMN_SAMPLES)
        pen_right(pen, plain, figure_count(amount_count(measures->lead, ui_event(view->ui))).text);
    else if (id == COLUMN_LOAD)
        pen_right(pen, plain, load_figure(view, measures->lead).text);
    else if (id == COLUMN_BAR)
        pen_bar(pen, ROLE_GRAPH, (double)measures->lead.weight / (double)MAX(grid->lead_peak, 1));
    else if (id == COLUMN_TREND)
        draw_trend(grid, measures->trend, pen);
    else if (id == COLUMN_SELF)
        pen_right(pen, share_role(value), figure_percent(value).text);
    else
        pen_right(pen, id == COLUMN_BASELINE ? ROLE_BASELINE : ROLE_TEXT,
                  figure_percent(value).text);
}

static struct pen cell_pen(struct pen row, const struct column *column)
{
    row.x = MIN(column->x, row.end);
    return pen_take(&row, column->width);
}

static void draw_headings(const struct grid *grid, struct pen row)
{
    pen_paint(&row, ROLE_HEADING, " ");
    vec_each (column, &grid->columns) {
        if (column->x < 0)
            continue;
        enum role role = column->id == grid->sort ? ROLE_HEADING_SORTED : ROLE_HEADING;
        struct pen pen = cell_pen(row, column);
        if (!column->is_text)
            pen_take(&pen, column->width - canvas_width(column->title));
        pen.end = MIN(pen.end + 1, row.end);
        pen_printf(&pen, role, "%s%s", column->title, column->id == grid->sort ? "▾" : "");
    }
}

void grid_draw(struct view *view, struct area area)
{
    struct grid *grid = (struct grid *)view;
    grid->headings_y = area.y;
    struct pen headings = pen_at(area_take_top(&area, 1), 0);
    size_t end = list_place(&grid->list, area);
    measure_texts(grid, end);
    lay_out(grid, area.width);
    draw_headings(grid, headings);
    for (size_t row = grid->list.top; row < end; row++) {
        struct pen row_pen = list_pen(&grid->list, row);
        struct measures measures = grid->type->measure(grid, row);
        vec_each (column, &grid->columns) {
            struct pen pen = cell_pen(row_pen, column);
            if (column->x >= 0 && column->id <= COLUMN_TREND)
                draw_measure(grid, column->id, &measures, &pen);
            else if (column->x >= 0)
                grid->type->draw_cell(grid, row, column->id, &pen);
        }
    }
    if (!list_count(&grid->list))
        view_explain_emptiness(view, area);
}

/* A new order is for seeing what comes first. */
static void sort_by(struct grid *grid, enum column_id id)
{
    grid->sort = id;
    grid->list.cursor = 0;
    grid->list.anchored = false;
    grid_arrange(grid);
}

static void sort_by_neighbour(struct grid *grid, bool next)
{
    enum column_id ids[COLUMN_COUNT];
    size_t count = 0, sorted = 0;
    vec_each (column, &grid->columns) {
        if (column->id == grid->sort)
            sorted = count;
        if (column->x >= 0 && !column->unsortable)
            ids[count++] = column->id;
    }
    if (count)
        sort_by(grid, ids[(sorted + (next ? 1 : count - 1)) % count]);
}

void grid_act(struct view *view, enum action action)
{
    struct grid *grid = (struct grid *)view;
    if (action == ACTION_SORT_NEXT || action == ACTION_SORT_PREVIOUS)
        sort_by_neighbour(grid, action == ACTION_SORT_NEXT);
    else
        list_move(&grid->list, action);
}

bool grid_click(struct view *view, int x, int y)
{
    struct grid *grid = (struct grid *)view;
    vec_each (column, &grid->columns)
        if (column->x >= 0 && !column->unsortable &&
            area_holds((struct area){column->x, grid->headings_y, column->width + 1, 1}, x, y))
            sort_by(grid, column->id);
    return list_click(&grid->list, x, y);
}
